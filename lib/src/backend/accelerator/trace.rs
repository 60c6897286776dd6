//! Records when one thread's launches, copies and waits happen.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Accelerator, DeviceStream, Marker, Work};
use crate::{Device, Result};

/// Later work is counted but not timed.
const MAX_SPANS: usize = 10_000;

/// What happened during a block of code. Times count from its start.
pub(crate) struct Trace {
    /// In the order that the host issued them.
    pub spans: Vec<Span>,
    pub untimed: usize,
    /// When the block returned.
    pub returned: Duration,
}

pub(crate) struct Span {
    pub device: Device,
    pub activity: Activity,
    pub issued: Duration,
    pub start: Duration,
    pub end: Duration,
}

#[derive(Clone)]
pub(crate) enum Activity {
    /// The host was blocked, for this reason.
    Wait(&'static str),
    Work {
        stream: u64,
        stream_name: Option<String>,
        work: Work,
    },
}

enum Clock {
    Host { end: Instant },
    Device { start: Arc<dyn Marker>, end: Arc<dyn Marker> },
}

struct Entry {
    device: &'static Accelerator,
    activity: Activity,
    issued: Instant,
    clock: Clock,
}

#[derive(Default)]
struct Recording {
    entries: Vec<Entry>,
    untimed: usize,
}

thread_local! {
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Puts the enclosing recording back, also after a panic.
struct Nested(Option<Recording>);

impl Drop for Nested {
    fn drop(&mut self) {
        RECORDING.set(self.0.take());
    }
}

/// Runs `body`, then waits for the work that it queued.
pub(crate) fn record(body: &mut dyn FnMut()) -> Result<Trace> {
    let _nested = Nested(RECORDING.replace(Some(Recording::default())));
    let origin = Instant::now();
    body();
    let returned = origin.elapsed();
    let Recording { entries, untimed } = RECORDING.take().unwrap_or_default();
    let mut references: Vec<Reference> = Vec::new();
    let mut spans = Vec::new();
    for Entry { device, activity, issued, clock } in entries {
        if references.iter().all(|reference| reference.device != device.device) {
            references.push(Reference::new(device, origin)?);
        }
        let reference = references.iter().find(|known| known.device == device.device).expect("just added");
        let issued = issued - origin;
        let (start, end) = match clock {
            Clock::Host { end } => (issued, end - origin),
            Clock::Device { start, end } => (reference.time(&*start)?, reference.time(&*end)?),
        };
        spans.push(Span { device: device.device, activity, issued, start, end });
    }
    Ok(Trace { spans, untimed, returned })
}

/// One moment on both a device's clock and the host's, after all the work.
struct Reference {
    device: Device,
    marker: Arc<dyn Marker>,
    at: Duration,
}

impl Reference {
    fn new(device: &'static Accelerator, origin: Instant) -> Result<Self> {
        device.wait_until_idle()?;
        let marker = device.default_stream.queue.mark(true)?;
        marker.wait()?;
        Ok(Self { device: device.device, marker, at: origin.elapsed() })
    }

    fn time(&self, marker: &dyn Marker) -> Result<Duration> {
        Ok(self.at.saturating_sub(self.marker.since(marker)?))
    }
}

/// Whether the next piece of work is to be timed.
fn has_room() -> bool {
    RECORDING.with_borrow_mut(|recording| {
        let Some(recording) = recording else { return false };
        let full = recording.entries.len() >= MAX_SPANS;
        recording.untimed += usize::from(full);
        !full
    })
}

fn push(entry: Entry) {
    RECORDING.with_borrow_mut(|recording| recording.as_mut().map(|recording| recording.entries.push(entry)));
}

/// Calls `enqueue`, between two markers if a recording is on.
pub(super) fn work(
    device: &'static Accelerator,
    stream: &DeviceStream,
    work: &Work,
    enqueue: &mut dyn FnMut() -> Result<()>,
) -> Result<()> {
    if !has_room() {
        return enqueue();
    }
    let (issued, start) = (Instant::now(), stream.queue.mark(true)?);
    enqueue()?;
    let clock = Clock::Device { start, end: stream.queue.mark(true)? };
    let activity = Activity::Work { stream: stream.id, stream_name: stream.name.clone(), work: work.clone() };
    push(Entry { device, activity, issued, clock });
    Ok(())
}

/// Calls `wait`, and notes how long it took if a recording is on.
pub(super) fn wait(
    device: &'static Accelerator,
    why: &'static str,
    wait: &dyn Fn() -> Result<()>,
) -> Result<()> {
    if !has_room() {
        return wait();
    }
    let issued = Instant::now();
    wait()?;
    push(Entry { device, activity: Activity::Wait(why), issued, clock: Clock::Host { end: Instant::now() } });
    Ok(())
}
