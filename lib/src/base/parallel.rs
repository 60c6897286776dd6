//! Spreads an op over the cores.
//!
//! The caller starts on the work at once and never waits for a helper to wake, so a split costs about a
//! microsecond where a fork and join costs tens. Nested calls, concurrent calls and a forked process just
//! get no help.
#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::base::host::{check_interrupt, interrupt_requested};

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

struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    shares: &'a [Share],
    stopped: AtomicBool,
    interrupted_at: OnceLock<Instant>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Where the one job that helpers may join is posted. It is a single cache line, since each line that crosses
/// between cores costs as much as a tiny op.
#[repr(align(64))]
struct Posting {
    /// How many helpers have joined, then the bits below, then how many jobs there have been.
    state: AtomicU64,
    /// On the stack of its caller, who stays while it is open or a helper has joined.
    job: AtomicPtr<Job<'static>>,
}

const JOINED_HELPERS: u64 = TAKEN - 1;
const TAKEN: u64 = 1 << 16;
const OPEN: u64 = 1 << 17;
const ONE_JOB: u64 = 1 << 18;

static POSTED: Posting = Posting { state: AtomicU64::new(0), job: AtomicPtr::new(std::ptr::null_mut()) };
static HELPERS: LazyLock<Vec<JoinHandle<()>>> = LazyLock::new(|| {
    let spawn =
        |worker| std::thread::Builder::new().name(format!("tensorbook-{worker}")).spawn(move || help(worker));
    (1..num_threads()).filter_map(|worker| spawn(worker).ok()).collect()
});

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(tasks: usize, task: &(dyn Fn(usize) + Sync)) {
    let workers = num_threads().min(tasks);
    let boundary = |worker: usize| tasks / workers * worker + worker.min(tasks % workers);
    let mut shares = SmallVec::<[Share; 4]>::new();
    shares.extend(
        (0..workers).map(|worker| Share { next: boundary(worker).into(), end: boundary(worker + 1) }),
    );
    let job = Job {
        task,
        shares: &shares,
        stopped: false.into(),
        interrupted_at: OnceLock::new(),
        panic: None.into(),
    };
    let helpers = &HELPERS[..HELPERS.len().min(workers - 1)];
    let is_posted = POSTED.state.fetch_or(TAKEN, Ordering::Acquire) & TAKEN == 0;
    if is_posted {
        POSTED.job.store((&raw const job).cast_mut().cast(), Ordering::Relaxed);
        POSTED.state.fetch_add(OPEN + ONE_JOB, Ordering::Release);
        helpers.iter().for_each(|helper| helper.thread().unpark());
    }
    // The caller is worker 0, and the helpers are the others.
    job.work(0);
    if is_posted {
        let (mut state, mut spins) = (POSTED.state.fetch_and(!OPEN, Ordering::Acquire), 0);
        while state & JOINED_HELPERS != 0 {
            pause(&mut spins);
            state = POSTED.state.load(Ordering::Acquire);
        }
        POSTED.state.fetch_and(!TAKEN, Ordering::Release);
    }
    if let Some(payload) = job.panic.into_inner().unwrap_or_else(PoisonError::into_inner) {
        resume_unwind(payload);
    }
}

impl Job<'_> {
    /// Does tasks until none is left. It never unwinds.
    fn work(&self, worker: usize) {
        let _busy = crate::base::scoped::Restore::set(&BUSY, true);
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| self.claim_tasks(worker))) {
            self.stopped.store(true, Ordering::Relaxed);
            lock(&self.panic).get_or_insert(payload);
        }
    }

    fn claim_tasks(&self, worker: usize) {
        for share in self.shares.iter().cycle().skip(worker).take(self.shares.len()) {
            while share.next.load(Ordering::Relaxed) < share.end && !self.stopped.load(Ordering::Relaxed) {
                if interrupt_requested()
                    && self.interrupted_at.get_or_init(Instant::now).elapsed() > INTERRUPT_GRACE
                {
                    check_interrupt();
                }
                let task = share.next.fetch_add(1, Ordering::Relaxed);
                if task < share.end {
                    (self.task)(task);
                }
            }
        }
    }
}

fn help(worker: usize) {
    let (mut last_job, mut idle_since, mut spins) = (0, Instant::now(), 0usize);
    loop {
        let join = |state: u64| (state & OPEN != 0 && state / ONE_JOB != last_job).then_some(state + 1);
        if let Ok(state) = POSTED.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, join) {
            // SAFETY: this thread joined while the job was open, so its caller waits.
            let job = unsafe { &*POSTED.job.load(Ordering::Relaxed) };
            if worker < job.shares.len() {
                job.work(worker);
            }
            POSTED.state.fetch_sub(1, Ordering::Release);
            (last_job, idle_since, spins) = (state / ONE_JOB, Instant::now(), 1);
        } else if spins.is_multiple_of(64) && idle_since.elapsed() > LINGER {
            std::thread::park();
            idle_since = Instant::now();
        } else {
            pause(&mut spins);
        }
    }
}

/// Waits a moment, and now and then lets another thread have the core.
fn pause(spins: &mut usize) {
    *spins += 1;
    if spins.is_multiple_of(256) { std::thread::yield_now() } else { std::hint::spin_loop() }
}
