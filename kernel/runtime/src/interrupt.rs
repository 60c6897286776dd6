//! The places where a cell's own code notices an interrupt.

use std::ops::Range;
use std::panic::Location;
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tensorbook::host;

/// The thread that runs cells, and the unit that it is running.
static RUNNING: Mutex<Option<(ThreadId, String)>> = Mutex::new(None);

pub(crate) fn set_running(unit: String) {
    *RUNNING.lock().unwrap() = Some((thread::current().id(), unit));
}

/// Unwinds if the cell is interrupted.
#[inline(always)]
#[track_caller]
pub fn check() {
    if host::interrupt_requested() {
        unwind_if_running(Location::caller());
    }
}

/// A thread that an earlier cell left running executes that cell's code, and goes on.
#[cold]
#[inline(never)]
fn unwind_if_running(caller: &Location) {
    let is_running = |(id, unit): &(ThreadId, String)| *id == thread::current().id() || unit == caller.file();
    if RUNNING.lock().unwrap().as_ref().is_some_and(is_running) {
        host::check_interrupt();
    }
}

/// `std::thread::sleep`, cut short by an interrupt.
#[track_caller]
pub fn sleep(duration: Duration) {
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        check();
        thread::sleep(left.min(Duration::from_millis(50)));
    }
}

/// Splits the range of an arithmetic loop, so that it is checked between runs that LLVM can vectorise.
#[inline(always)]
pub fn chunks<T>(range: Range<T>) -> Chunks<T> {
    Chunks(range)
}

pub struct Chunks<T>(Range<T>);

impl<T: Copy + PartialOrd> Iterator for Chunks<T>
where
    Range<T>: Iterator<Item = T>,
{
    type Item = Range<T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<T>> {
        let Range { start, end } = self.0;
        self.0.start = (start..end).nth(1 << 16).unwrap_or(end);
        if start < end { Some(start..self.0.start) } else { None }
    }
}
