//! A simulated stream: a thread that does what it is sent, in order.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::Hardware;
use crate::backend::accelerator::{Marker, Queue, Transfer, concrete};
use crate::{Error, Result};

/// How far the host may run ahead before a launch blocks, as it does on a GPU.
const DEPTH: usize = 1024;

type Task = Box<dyn FnOnce(&Hardware) + Send>;

pub(super) struct SimQueue(SyncSender<Task>);

impl SimQueue {
    /// The thread ends when the queue is dropped and empty.
    pub fn spawn(hardware: Arc<Hardware>) -> Result<Self> {
        let (sender, tasks) = sync_channel::<Task>(DEPTH);
        let thread = std::thread::Builder::new().name("tensorbook-sim".into());
        thread.spawn(move || tasks.into_iter().for_each(|task| task(&hardware)))?;
        Ok(Self(sender))
    }

    pub fn push(&self, task: impl FnOnce(&Hardware) + Send + 'static) -> Result<()> {
        self.0.send(Box::new(task)).map_err(|_| Error::new("a simulated stream has stopped"))
    }
}

impl Queue for SimQueue {
    unsafe fn copy(&self, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller's promise lasts until this task has run.
        self.push(move |hardware| unsafe { hardware.copy(transfer) })
    }

    fn mark(&self, _timed: bool) -> Result<Arc<dyn Marker>> {
        let marker = Arc::new(SimMarker::default());
        let queued = marker.clone();
        self.push(move |_| _ = queued.0.set(Instant::now()))?;
        Ok(marker)
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        let marker = marker.clone();
        self.push(move |_| _ = marker.wait())
    }

    fn drain(&self) -> Result<()> {
        self.mark(false)?.wait()
    }
}

/// When the queue got here.
#[derive(Default)]
struct SimMarker(OnceLock<Instant>);

impl Marker for SimMarker {
    fn is_reached(&self) -> bool {
        self.0.get().is_some()
    }

    fn wait(&self) -> Result<()> {
        self.0.wait();
        Ok(())
    }

    fn since(&self, earlier: &dyn Marker) -> Result<Duration> {
        Ok(self.0.wait().saturating_duration_since(*concrete::<Self>(earlier).0.wait()))
    }
}
