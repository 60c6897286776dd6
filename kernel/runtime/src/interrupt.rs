//! The places where a cell's own code notices an interrupt, or that its stack is running out.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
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

/// Sets the lowest address of the stack that cells now run on, and returns the last one.
pub(crate) fn swap_stack_end(end: usize) -> usize {
    STACK_END.swap(end, Ordering::Relaxed)
}

pub(crate) fn set_running(unit: String) {
    *RUNNING.lock().unwrap() = Some((thread::current().id(), unit));
}

/// How long a cell's own loop may take to come to its next turn, where no variable is half updated.
const GRACE: Duration = Duration::from_millis(500);
static STOPS_AT_TURN: AtomicBool = AtomicBool::new(false);
/// Keeps the end of a grace from undoing a withdrawal.
static REQUEST: Mutex<()> = Mutex::new(());

/// Stops the cell at its next turn, and from anywhere if it has no loop or the grace is over.
pub(crate) fn request(has_loops: bool) {
    STOPS_AT_TURN.store(true, Ordering::Relaxed);
    thread::spawn(move || {
        thread::sleep(if has_loops { GRACE } else { Duration::ZERO });
        let _request = REQUEST.lock().unwrap();
        host::request_interrupt(STOPS_AT_TURN.load(Ordering::Relaxed));
    });
}

pub(crate) fn withdraw() {
    let _request = REQUEST.lock().unwrap();
    STOPS_AT_TURN.store(false, Ordering::Relaxed);
    host::request_interrupt(false);
}

/// Starts a statement, or a turn of a loop that is not inside a function.
#[inline(always)]
pub fn check_turn() {
    if STOPS_AT_TURN.load(Ordering::Relaxed) {
        stop_at_turn();
    }
}

#[cold]
#[inline(never)]
fn stop_at_turn() {
    host::request_interrupt(true);
    host::check_interrupt();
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

/// Checks at each turn of an arithmetic loop only if it is very long. LLVM makes a copy of the loop for each case.
#[inline(always)]
pub fn watched<I: IntoIterator>(iterable: I) -> Watched<I::IntoIter> {
    let turns = iterable.into_iter();
    Watched { is_long: turns.size_hint().0 > 1 << 28, turns }
}

pub struct Watched<I> {
    turns: I,
    is_long: bool,
}

impl<I: Iterator> Iterator for Watched<I> {
    type Item = I::Item;

    #[inline(always)]
    #[track_caller]
    fn next(&mut self) -> Option<I::Item> {
        if self.is_long {
            check();
        }
        self.turns.next()
    }
}
