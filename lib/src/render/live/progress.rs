//! A progress bar around an iterator.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::Instant;

use super::handle::Throttle;
use crate::base::host::{Bundle, check_interrupt, host};
use crate::render::draw::color::SERIES;
use crate::render::draw::html::{self, NO_MATH, clip_label, escape};
use crate::render::draw::number::{grouped, significant};

/// Wraps a loop's items in a progress bar.
///
/// A step counts as done when the loop asks for the next. The bars of an inner loop share one line.
///
/// The bar gives the rate and the time left while it runs. Its last state has no timing, so that a notebook's
/// output is repeatable. Outside a notebook it is drawn on standard error, if that is a terminal.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let total: u32 = progress(0..100).label("adding").sum();
/// assert_eq!(total, 4950);
/// ```
pub fn progress<I: IntoIterator>(items: I) -> Progress<I::IntoIter> {
    let items = items.into_iter();
    Progress { bar: Bar::new(items.size_hint()), items }
}

/// An iterator that shows how far it has got. Made by [`progress`].
#[must_use = "a progress bar moves only as its items are taken"]
pub struct Progress<I> {
    items: I,
    bar: Bar,
}

impl<I> Progress<I> {
    /// Says what the loop is doing.
    pub fn label(mut self, label: &str) -> Self {
        self.bar.label = clip_label(label);
        self
    }
}

impl<I: Iterator> Progress<I> {
    /// As [`Iterator::take`], but the bar learns that the last of these steps is done.
    pub fn take(self, steps: usize) -> Progress<std::iter::Take<I>> {
        Progress { items: self.items.take(steps), bar: self.bar }
    }
}

impl<I: Iterator> Iterator for Progress<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        let item = self.items.next();
        self.bar.advance(item.is_some());
        item
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for Progress<I> {}

/// The loops that are running on a thread.
#[derive(Default)]
struct Nest {
    depth: usize,
    /// The displays of inner loops that have ended, for the next ones to take over. The outermost is last.
    spare: Vec<Throttle>,
}

impl Nest {
    fn leave(&mut self, display: Throttle) {
        self.depth = self.depth.saturating_sub(1);
        match self.depth {
            0 => self.spare.clear(),
            _ => self.spare.push(display),
        }
    }
}

thread_local! {
    static NEST: RefCell<Nest> = RefCell::default();
}

/// A loop that a cell leaves unfinished does not enclose those of later cells.
pub(super) fn finish_cell() {
    NEST.take();
}

struct Bar {
    label: String,
    done: usize,
    /// Whether an item has been handed out, and the next not yet asked for.
    in_step: bool,
    has_started: bool,
    total: Option<usize>,
    start: Instant,
    throttle: Throttle,
}

impl Bar {
    fn new((least, most): (usize, Option<usize>)) -> Self {
        let total = most.filter(|&most| most == least);
        Self {
            label: String::new(),
            done: 0,
            in_step: false,
            has_started: false,
            total,
            start: Instant::now(),
            throttle: Throttle::default(),
        }
    }

    fn advance(&mut self, more: bool) {
        if !self.has_started {
            self.has_started = true;
            NEST.with_borrow_mut(|nest| {
                nest.depth += 1;
                self.throttle = nest.spare.pop().unwrap_or_default();
            });
        }
        self.done += usize::from(self.in_step);
        self.in_step = false;
        check_interrupt();
        if !more {
            self.total.get_or_insert(self.done);
            return;
        }
        if self.throttle.is_due() {
            let rate = self.done as f64 / self.start.elapsed().as_secs_f64();
            let status = match self.total {
                _ if self.done == 0 => String::new(),
                Some(total) => {
                    let left = total.saturating_sub(self.done) as f64 / rate;
                    format!("{}/s, {left:.0} s left", significant(rate, 3))
                }
                None => format!("{}/s", significant(rate, 3)),
            };
            self.draw(&status, "");
        }
        self.in_step = true;
    }

    /// `end` follows the line in a terminal.
    fn draw(&mut self, status: &str, end: &str) {
        let fraction = self.total.map_or(0.0, |total| (self.done as f64 / total as f64).min(1.0));
        let count =
            grouped(self.done) + &self.total.map_or_else(String::new, |total| format!("/{}", grouped(total)));
        let blocks = "█".repeat((fraction * 24.0) as usize);
        let text = format!("{} {blocks:░<24} {count} {status}", self.label).trim().to_owned();
        let markup = format!(
            "<div class=\"tensorbook {NO_MATH}\" style=\"font-size:12px\">{} <span \
             style=\"display:inline-block;width:260px;height:8px;margin:0 6px;border-radius:4px;\
             overflow:hidden;background:rgba(128,128,128,0.25)\"><span style=\"display:block;height:8px;\
             width:{:.0}%;background:{}\"></span></span> {count} {}</div>",
            escape(&self.label),
            fraction * 100.0,
            SERIES[0],
            html::dim(status),
        );
        self.throttle.timed(|throttle| match host() {
            Some(_) => throttle.publish(Bundle::text(text).with("text/html", markup)),
            None if std::io::stderr().is_terminal() => eprint!("\r{text}\x1b[K{end}"),
            None => {}
        });
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        let is_stopped = self.in_step || self.total.is_some_and(|total| self.done < total);
        self.draw(if is_stopped { "stopped" } else { "" }, "\n");
        if self.has_started {
            // The thread's own storage is gone if the thread is ending.
            let _ = NEST.try_with(|nest| nest.borrow_mut().leave(std::mem::take(&mut self.throttle)));
        }
    }
}
