//! The places where a cell's own code notices an interrupt, or that its stack is running out.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use tensorbook::host;

/// The thread that runs cells, and the unit that it is running.
static RUNNING: Mutex<Option<(ThreadId, String)>> = Mutex::new(None);

/// The size of the cell thread's stack. Only the pages that cells touch cost memory.
pub(crate) const STACK: usize = 288 << 20;
const STACK_RESERVE: usize = 32 << 20;
static STACK_END: AtomicUsize = AtomicUsize::new(0);

/// Called at the start of the cell thread.
pub(crate) fn measure_stack() {
    STACK_END.store(stack_position() - STACK, Ordering::Relaxed);
}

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

/// Starts a recursive function: a panic keeps the variables, where an overflow of the stack would not.
#[inline(always)]
#[track_caller]
pub fn check_depth() {
    check();
    if stack_position().wrapping_sub(STACK_END.load(Ordering::Relaxed)) < STACK_RESERVE {
        too_deep();
    }
}

#[inline(always)]
fn stack_position() -> usize {
    let local = MaybeUninit::<u8>::uninit();
    local.as_ptr().addr()
}

#[cold]
#[inline(never)]
#[track_caller]
fn too_deep() -> ! {
    panic!(
        "the recursion has used up {} MiB of stack: does it have a base case?",
        (STACK - STACK_RESERVE) >> 20
    )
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
