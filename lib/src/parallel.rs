//! Spreads an op over the cores.
//!
//! The caller starts on the work at once and never waits for a helper to wake, so a split costs about a
//! microsecond where a fork and join costs tens. Nested calls, concurrent calls and a forked process all just
//! get less help.
#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use crate::host::{check_interrupt, interrupt_requested};

/// How long a helper looks for the next op before it sleeps.
const LINGER: Duration = Duration::from_micros(300);
/// How long an interrupted op may still run, so that a short write is not left half done.
const INTERRUPT_GRACE: Duration = Duration::from_millis(200);

/// How many threads an op may use: `TENSORBOOK_THREADS`, or else the number of cores.
pub fn num_threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| {
        let asked = std::env::var("TENSORBOOK_THREADS").ok().and_then(|count| count.trim().parse().ok());
        asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from).min(256)
    });
    *THREADS
}

/// Calls `work` on consecutive ranges of `grain` that cover `0..len`, in parallel, and notices interrupts.
///
/// The ranges do not depend on the number of threads. One should be worth a few microseconds at least.
#[inline]
pub(crate) fn for_ranges(len: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    let grain = grain.max(1);
    if len > grain {
        run(len.div_ceil(grain), &|task| work(task * grain..len.min((task + 1) * grain)));
    } else if len > 0 {
        work(0..len);
    }
}

/// As [`for_ranges`], and collects the results in order.
pub(crate) fn map_ranges<R: Send>(
    len: usize,
    grain: usize,
    work: impl Fn(Range<usize>) -> R + Sync,
) -> Vec<R> {
    let grain = grain.max(1);
    let results: Vec<_> = (0..len.div_ceil(grain)).map(|_| Mutex::new(None)).collect();
    for_ranges(len, grain, &|range| *lock(&results[range.start / grain]) = Some(work(range.clone())));
    results.iter().filter_map(|result| lock(result).take()).collect()
}

/// As [`for_ranges`], over the chunks of a slice. `work` also gets the position of its chunk.
pub(crate) fn for_chunks<T: Send>(values: &mut [T], grain: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    let start = SharedPtr(values.as_mut_ptr());
    // SAFETY: the ranges are disjoint and within the slice, which is borrowed throughout.
    for_ranges(values.len(), grain, &|range| work(range.start, unsafe { start.slice_mut(range) }));
}

/// A pointer that threads share, each to write its own part.
pub(crate) struct SharedPtr<T>(pub *mut T);

// SAFETY: whoever makes slices from it keeps them apart.
unsafe impl<T: Send> Sync for SharedPtr<T> {}

impl<T> SharedPtr<T> {
    /// # Safety
    /// The range must be valid, and nothing else may use it while the slice lives.
    #[inline(always)]
    pub unsafe fn slice_mut<'a>(&self, range: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(range.start), range.len()) }
    }
}

/// Whether this thread is doing one task of several, so that splitting it further would gain nothing.
pub(crate) fn is_busy() -> bool {
    BUSY.get()
}

thread_local! {
    static BUSY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// A run of tasks that one thread does first, so that it meets the same memory in consecutive ops.
#[repr(align(64))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

struct Job {
    /// Borrowed from the caller, who stays until `active` is 0 and no task can be claimed.
    task: *const (dyn Fn(usize) + Sync),
    shares: Box<[Share]>,
    active: AtomicUsize,
    stopped: AtomicBool,
    interrupted_at: OnceLock<Instant>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `task` points to a `Sync` closure and is called only while its owner waits.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

static JOB: Mutex<Option<Arc<Job>>> = Mutex::new(None);
static JOBS_POSTED: AtomicUsize = AtomicUsize::new(0);
static HELPERS: LazyLock<Vec<Thread>> = LazyLock::new(|| {
    let spawn =
        |seat| std::thread::Builder::new().name(format!("tensorbook-{seat}")).spawn(move || help(seat));
    (1..num_threads()).filter_map(|seat| spawn(seat).ok()).map(|helper| helper.thread().clone()).collect()
});

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    let seats = num_threads().min(tasks);
    let boundary = |seat: usize| tasks / seats * seat + seat.min(tasks % seats);
    let job = Arc::new(Job {
        // SAFETY: this only erases the lifetime; see the field.
        task: unsafe {
            std::mem::transmute::<&(dyn Fn(usize) + Sync), &'static (dyn Fn(usize) + Sync)>(task)
        },
        shares: (0..seats)
            .map(|seat| Share { next: boundary(seat).into(), end: boundary(seat + 1) })
            .collect(),
        active: AtomicUsize::new(0),
        stopped: AtomicBool::new(false),
        interrupted_at: OnceLock::new(),
        panic: Mutex::new(None),
    });
    let helpers = &HELPERS[..HELPERS.len().min(seats - 1)];
    *lock(&JOB) = Some(job.clone());
    JOBS_POSTED.fetch_add(1, Ordering::Release);
    helpers.iter().for_each(Thread::unpark);
    job.work(0);
    let mut spins = 0;
    while job.active.load(Ordering::SeqCst) != 0 {
        pause(&mut spins);
    }
    if let Some(payload) = lock(&job.panic).take() {
        resume_unwind(payload);
    }
}

impl Job {
    fn work(&self, seat: usize) {
        let _busy = crate::scoped::Restore::set(&BUSY, true);
        self.active.fetch_add(1, Ordering::SeqCst);
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| self.claim_tasks(seat))) {
            self.stopped.store(true, Ordering::SeqCst);
            lock(&self.panic).get_or_insert(payload);
        }
        self.active.fetch_sub(1, Ordering::SeqCst);
    }

    fn claim_tasks(&self, seat: usize) {
        for share in self.shares.iter().cycle().skip(seat).take(self.shares.len()) {
            while !self.stopped.load(Ordering::SeqCst) {
                let task = share.next.fetch_add(1, Ordering::SeqCst);
                if task >= share.end {
                    break;
                }
                if interrupt_requested()
                    && self.interrupted_at.get_or_init(Instant::now).elapsed() > INTERRUPT_GRACE
                {
                    check_interrupt();
                }
                // SAFETY: this thread counted itself active before it claimed the task, so the caller waits.
                unsafe { (*self.task)(task) };
            }
        }
    }
}

fn help(seat: usize) {
    let mut seen = 0;
    loop {
        let (idle_since, mut spins) = (Instant::now(), 0);
        while JOBS_POSTED.load(Ordering::Acquire) == seen {
            if idle_since.elapsed() < LINGER { pause(&mut spins) } else { std::thread::park() }
        }
        seen = JOBS_POSTED.load(Ordering::Acquire);
        let job = lock(&JOB).clone();
        if let Some(job) = job.filter(|job| seat < job.shares.len()) {
            job.work(seat);
        }
    }
}

/// Waits a moment, and now and then lets another thread have the core.
fn pause(spins: &mut usize) {
    *spins += 1;
    if spins.is_multiple_of(128) { std::thread::yield_now() } else { std::hint::spin_loop() }
}
