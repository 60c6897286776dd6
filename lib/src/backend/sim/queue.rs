//! A simulated stream: a thread that does what it is sent, in order.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::Hardware;
use crate::backend::accelerator::{Marker, Queue, Transfer, concrete, lock};
use crate::{Error, Result};

/// How far the host may run ahead before a launch blocks, as it does on a GPU.
const DEPTH: usize = 1024;
/// The same limit in bytes of operands, so that what an interrupt must wait for is short.
const MAX_BACKLOG: usize = 512 << 20;

type Task = Box<dyn FnOnce(&Hardware) + Send>;

pub(super) struct SimQueue {
    tasks: SyncSender<Task>,
    /// The bytes that queued kernels will touch, and the signal that they have shrunk.
    backlog: Arc<(Mutex<usize>, Condvar)>,
}

impl SimQueue {
    /// The thread ends when the queue is dropped and empty.
    pub fn spawn(hardware: Arc<Hardware>) -> Result<Self> {
        let (sender, tasks) = sync_channel::<Task>(DEPTH);
        let thread = std::thread::Builder::new().name("tensorbook-sim".into());
        thread.spawn(move || tasks.into_iter().for_each(|task| task(&hardware)))?;
        Ok(Self { tasks: sender, backlog: Arc::default() })
    }

    /// Queues a kernel that touches `nbytes`, once the backlog allows.
    pub fn push_kernel(&self, nbytes: usize, kernel: impl FnOnce(&Hardware) + Send + 'static) -> Result<()> {
        let (backlog, nbytes) = (self.backlog.clone(), nbytes.min(MAX_BACKLOG / 4));
        let room = backlog.1.wait_while(lock(&backlog.0), |queued| *queued >= MAX_BACKLOG);
        *room.unwrap_or_else(PoisonError::into_inner) += nbytes;
        self.push(move |hardware| {
            kernel(hardware);
            *lock(&backlog.0) -= nbytes;
            backlog.1.notify_all();
        })
    }

    fn push(&self, task: impl FnOnce(&Hardware) + Send + 'static) -> Result<()> {
        self.tasks.send(Box::new(task)).map_err(|_| Error::new("a simulated stream has stopped"))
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
