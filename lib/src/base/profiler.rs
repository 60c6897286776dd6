//! Records the work that ops do on this thread, for `profile`.
//!
//! Back ends report each piece of work, but know nothing of ops. Every op then checks its result with `or_panic`,
//! which has the op's name and the user's line, and so gives both to the work since the last check.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

/// Steps that differ from this many earlier ones are only counted.
const MAX_STEPS: usize = 20_000;

pub(crate) type Place = &'static Location<'static>;

/// An operand of a piece of work.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Values {
    pub dtype: &'static str,
    pub shape: Vec<usize>,
    /// Without what a broadcast repeats.
    pub nbytes: usize,
    pub is_contiguous: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    Kernel {
        is_copy: bool,
        is_on_cpu: bool,
        inputs: Vec<Values>,
        output: Values,
    },
    /// A kernel of the user's own.
    Custom,
    Transfer {
        is_upload: bool,
        nbytes: usize,
        blocks: bool,
    },
    Wait,
}

/// What an op did between two checks.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub op: String,
    pub place: Place,
    /// The op whose gradient this is a part of.
    pub backward_of: Option<&'static str>,
    pub work: Vec<Work>,
}

/// How often a step was taken.
pub(crate) struct Tally {
    pub calls: usize,
    /// In all, for each piece of its work.
    pub times: Vec<Duration>,
}

#[derive(Default)]
pub(crate) struct Recording {
    /// In the order of their first calls.
    pub steps: IndexMap<Step, Tally>,
    /// The ops that each line ran, and whether each did any work. A view does none.
    pub ops_at: HashMap<Place, IndexMap<String, bool>>,
    pub unlisted: usize,
    pub elapsed: Duration,
    pending: Vec<(Work, Duration)>,
    last_place: Option<Place>,
    backward_of: Option<&'static str>,
}

/// How many threads are recording, which spares all ops a look at thread-local storage.
static ACTIVE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

#[inline]
pub(crate) fn is_active() -> bool {
    ACTIVE.load(Ordering::Relaxed) > 0
}

/// Sets this thread's recording aside, and puts it back when dropped.
struct Swap(Option<Recording>);

impl Swap {
    fn to(recording: Option<Recording>) -> Self {
        ACTIVE.fetch_add(1, Ordering::Relaxed);
        Self(RECORDING.replace(recording))
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        RECORDING.set(self.0.take());
        ACTIVE.fetch_sub(1, Ordering::Relaxed);
    }
}

#[track_caller]
pub(crate) fn record(body: &mut dyn FnMut()) -> Recording {
    let _outer = Swap::to(Some(Recording { last_place: Some(Location::caller()), ..Recording::default() }));
    let start = Instant::now();
    body();
    end_step(UNNAMED);
    Recording { elapsed: start.elapsed(), ..RECORDING.take().unwrap_or_default() }
}

/// Runs `work`, and times it if this thread is recording. It is told whether it is. Work within it is part of it.
#[inline]
pub(crate) fn measure<R>(describe: impl FnOnce() -> Work, work: impl FnOnce(bool) -> R) -> R {
    let mut aside = is_active().then(|| Swap::to(None));
    let Some(Swap(Some(recording))) = &mut aside else { return work(false) };
    let start = Instant::now();
    let result = work(true);
    let time = start.elapsed();
    recording.pending.push((describe(), time));
    result
}

/// The name of work that no op claims.
const UNNAMED: &str = "other";

/// Gives the work since the last call to `op`, at the caller's line.
#[cold]
#[track_caller]
pub(crate) fn end_step(op: &str) {
    let place = Location::caller();
    RECORDING.with_borrow_mut(|recording| recording.as_mut().map(|recording| recording.end_step(op, place)));
}

/// Counts work towards the gradient of an op, until this is dropped.
pub(crate) struct BackwardOf(Option<Option<Place>>);

impl BackwardOf {
    #[inline]
    pub fn start(op: &'static str, place: Place) -> Self {
        Self(is_active().then(|| switch(Some(op), Some(place))))
    }
}

impl Drop for BackwardOf {
    fn drop(&mut self) {
        if let Some(place) = self.0 {
            switch(None, place);
        }
    }
}

/// Returns the place that was current.
fn switch(backward_of: Option<&'static str>, place: Option<Place>) -> Option<Place> {
    RECORDING.with_borrow_mut(|recording| {
        let recording = recording.as_mut()?;
        recording.backward_of = backward_of;
        std::mem::replace(&mut recording.last_place, place)
    })
}

/// A closure hides its caller's line, so some checks name a line of the library.
pub(crate) fn is_in_library(place: Place) -> bool {
    place.file().starts_with(file!().trim_end_matches("base/profiler.rs"))
}

impl Recording {
    fn end_step(&mut self, op: &str, place: Place) {
        if self.backward_of.is_none() && !is_in_library(place) {
            self.last_place = Some(place);
        }
        let place = self.last_place.unwrap_or(place);
        if self.backward_of.is_none() && op != UNNAMED {
            let ops = self.ops_at.entry(place).or_default();
            let at = ops.get_index_of(op).unwrap_or_else(|| ops.insert_full(op.to_owned(), false).0);
            ops[at] |= !self.pending.is_empty();
        }
        if self.pending.is_empty() {
            return;
        }
        let (work, times): (_, Vec<_>) = self.pending.drain(..).unzip();
        let step = Step { op: op.to_owned(), place, backward_of: self.backward_of, work };
        if let Some(tally) = self.steps.get_mut(&step) {
            tally.calls += 1;
            tally.times.iter_mut().zip(times).for_each(|(total, time)| *total += time);
        } else if self.steps.len() < MAX_STEPS {
            self.steps.insert(step, Tally { calls: 1, times });
        } else {
            self.unlisted += 1;
        }
    }
}
