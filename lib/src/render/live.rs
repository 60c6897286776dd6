//! Displays that change while a cell runs.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::color::SERIES;
use super::html::{self, clip_label, escape};
use super::number::{grouped, significant};
use super::page::{Page, Render};
use super::plot::Plot;
use crate::Tensor;
use crate::host::{Bundle, Show, check_interrupt, host};

/// Shows `value` now, in the middle of a cell. Outside a notebook it prints the text form.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let state = Tensor::zeros([2, 2]);
/// let shown = display(&state);
/// state.fill_(1);
/// shown.update(&state);
/// ```
pub fn display(value: &(impl Displayable + ?Sized)) -> DisplayHandle {
    DisplayHandle::open(value.bundle())
}

/// What [`display`] takes: anything that shows itself, or text.
pub trait Displayable {
    #[doc(hidden)]
    fn bundle(&self) -> Bundle;
}

impl<T: Show + ?Sized> Displayable for T {
    fn bundle(&self) -> Bundle {
        self.show()
    }
}

macro_rules! displayed_as_text {
    ($($type:ty),*) => {$(
        impl Displayable for $type {
            fn bundle(&self) -> Bundle {
                Bundle::text(self.to_string())
            }
        }
    )*};
}

displayed_as_text!(str, &str, String, bool, i32, i64, usize, f32, f64);

impl Show for Bundle {
    fn show(&self) -> Bundle {
        self.clone()
    }
}

/// A display that can be replaced in place, also from a later cell.
#[derive(Clone, Copy)]
pub struct DisplayHandle {
    id: u64,
}

impl DisplayHandle {
    fn open(bundle: Bundle) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        match host() {
            Some(host) => host.display(id, bundle),
            None => print(&bundle),
        }
        Self { id }
    }

    /// Replaces what is shown.
    pub fn update(&self, value: &(impl Displayable + ?Sized)) {
        self.replace(value.bundle());
    }

    fn replace(&self, bundle: Bundle) {
        match host() {
            Some(host) => host.update_display(self.id, bundle),
            None => print(&bundle),
        }
    }
}

/// Leaves out the number, which differs from run to run.
impl std::fmt::Debug for DisplayHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("DisplayHandle")
    }
}

fn print(bundle: &Bundle) {
    println!("{}", bundle.get("text/plain").unwrap_or_default());
}

/// A display that is redrawn at most ten times a second, and takes at most a twentieth of the time.
#[derive(Default)]
struct Throttle {
    handle: Option<DisplayHandle>,
    next: Option<Instant>,
}

impl Throttle {
    fn is_due(&self) -> bool {
        self.next.is_none_or(|next| Instant::now() >= next)
    }

    fn timed(&mut self, draw: impl FnOnce(&mut Self)) {
        let start = Instant::now();
        draw(self);
        self.next = Some(start + Duration::from_millis(100).max(start.elapsed() * 20));
    }

    fn publish(&mut self, bundle: Bundle) {
        match self.handle {
            Some(handle) => handle.replace(bundle),
            None => self.handle = Some(DisplayHandle::open(bundle)),
        }
    }
}

/// A plot that grows as a loop runs, such as a loss curve.
///
/// It appears with its first point and is complete when the cell ends. Outside a notebook it prints once,
/// when it is dropped.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let mut curve = LivePlot::new("Training").log_y();
/// for step in 1..=100 {
///     curve.push("loss", 1.0 / f64::from(step));
/// }
/// ```
pub struct LivePlot {
    curves: Arc<Mutex<Curves>>,
}

#[derive(Default)]
struct Curves {
    title: String,
    log_y: bool,
    /// The name, x and y of each.
    series: Vec<(String, Vec<f64>, Vec<f64>)>,
    throttle: Throttle,
    /// Whether there are points that have not been shown.
    stale: bool,
}

static LIVE_PLOTS: Mutex<Vec<Weak<Mutex<Curves>>>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Brings every live plot up to date. A front end calls this when a cell ends; points that a later cell adds
/// appear in a new display under that cell.
pub fn flush_live() {
    lock(&LIVE_PLOTS).retain(|plot| plot.upgrade().map(|curves| lock(&curves).finish()).is_some());
}

impl LivePlot {
    /// An empty plot.
    pub fn new(title: &str) -> Self {
        let curves = Arc::new(Mutex::new(Curves { title: title.to_owned(), ..Curves::default() }));
        let mut plots = lock(&LIVE_PLOTS);
        plots.retain(|plot| plot.strong_count() > 0);
        plots.push(Arc::downgrade(&curves));
        Self { curves }
    }

    /// Makes the y axis logarithmic.
    pub fn log_y(self) -> Self {
        lock(&self.curves).log_y = true;
        self
    }

    /// Adds a point to the series called `name`, one step after its last.
    pub fn push(&mut self, name: &str, y: impl Into<f64>) {
        self.add(name, None, y.into());
    }

    /// Adds a point at `step`, for a series that is measured less often than the others.
    pub fn push_at(&mut self, name: &str, step: impl Into<crate::Scalar>, y: impl Into<f64>) {
        self.add(name, Some(step.into().to_f64()), y.into());
    }

    /// The points so far, as a plot that takes options and can be saved.
    pub fn plot(&self) -> Plot {
        lock(&self.curves).plot()
    }

    fn add(&mut self, name: &str, x: Option<f64>, y: f64) {
        let curves = &mut *lock(&self.curves);
        let place = curves.series.iter().position(|series| series.0 == name).unwrap_or_else(|| {
            curves.series.push((name.to_owned(), Vec::new(), Vec::new()));
            curves.series.len() - 1
        });
        let (_, xs, ys) = &mut curves.series[place];
        xs.push(x.unwrap_or_else(|| xs.last().map_or(0.0, |last| last + 1.0)));
        ys.push(y);
        curves.stale = true;
        if host().is_some() && curves.throttle.is_due() {
            let plot = curves.plot();
            curves.throttle.timed(|throttle| throttle.publish(plot.show()));
            curves.stale = false;
        }
    }
}

impl Curves {
    fn plot(&self) -> Plot {
        let empty = Plot::default().title(&self.title).x_label("step");
        let plot = self.series.iter().fold(empty, |plot, (name, xs, ys)| {
            plot.line_at(name, &Tensor::new(xs.as_slice()), &Tensor::new(ys.as_slice()))
        });
        if self.log_y { plot.log_y() } else { plot }
    }

    fn finish(&mut self) {
        if std::mem::take(&mut self.stale) {
            let bundle = self.plot().show();
            self.throttle.publish(bundle);
        }
        self.throttle = Throttle::default();
    }
}

impl Drop for LivePlot {
    fn drop(&mut self) {
        // Tensor ops unwind while an interrupt is pending, which a destructor must not.
        if !crate::host::interrupt_requested() || std::thread::panicking() {
            lock(&self.curves).finish();
        }
    }
}

impl Render for LivePlot {
    fn page(&self, room: usize) -> Page {
        self.plot().page(room)
    }
}

impl Show for LivePlot {
    fn show(&self) -> Bundle {
        self.plot().show()
    }
}

/// Wraps a loop's items in a progress bar.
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

struct Bar {
    label: String,
    /// The items handed out so far.
    taken: usize,
    total: Option<usize>,
    start: Instant,
    throttle: Throttle,
}

impl Bar {
    fn new((least, most): (usize, Option<usize>)) -> Self {
        let total = most.filter(|&most| most == least);
        Self { label: String::new(), taken: 0, total, start: Instant::now(), throttle: Throttle::default() }
    }

    fn advance(&mut self, more: bool) {
        check_interrupt();
        if !more {
            self.total = Some(self.taken);
            return;
        }
        if self.throttle.is_due() {
            let rate = self.taken as f64 / self.start.elapsed().as_secs_f64();
            let status = match self.total {
                _ if self.taken == 0 => String::new(),
                Some(total) => {
                    let left = total.saturating_sub(self.taken) as f64 / rate;
                    format!("{}/s, {left:.0} s left", significant(rate, 3))
                }
                None => format!("{}/s", significant(rate, 3)),
            };
            self.draw(&status, "");
        }
        self.taken += 1;
    }

    /// `end` follows the line in a terminal.
    fn draw(&mut self, status: &str, end: &str) {
        let fraction = self.total.map_or(0.0, |total| (self.taken as f64 / total as f64).min(1.0));
        let count = grouped(self.taken)
            + &self.total.map_or_else(String::new, |total| format!("/{}", grouped(total)));
        let blocks = "█".repeat((fraction * 24.0) as usize);
        let text = format!("{} {blocks:░<24} {count} {status}", self.label).trim().to_owned();
        let markup = format!(
            "<div class=\"tensorbook tex2jax_ignore mathjax_ignore\" style=\"font-size:12px\">{} <span \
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
        self.draw(if self.total.is_some_and(|total| self.taken < total) { "stopped" } else { "" }, "\n");
    }
}
