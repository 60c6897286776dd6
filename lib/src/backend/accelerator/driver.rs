//! The primitives that a kind of device supplies. All bookkeeping is done above them, once.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use super::Accelerator;
use crate::backend::{Kernel, Operand};
use crate::{Device, Error, Result};

/// One device of some kind.
pub(crate) trait Driver: Any + Send + Sync {
    /// What the device is, for people.
    fn name(&self) -> &str;

    /// The bytes of memory that the device has, or `None` if the only limit is the one set for it.
    fn total_memory(&self) -> Option<usize>;

    /// New memory, or `None` if the device is full.
    fn allocate(&self, nbytes: usize) -> Result<Option<Region>>;

    /// The queue that work goes to unless a stream is chosen. It is asked for once.
    fn default_queue(&self) -> Result<Box<dyn Queue>>;

    /// A queue that runs independently of the others.
    fn new_queue(&self) -> Result<Box<dyn Queue>>;

    /// Queues a kernel, through [`Accelerator::submit`].
    fn launch(&self, device: &'static Accelerator, kernel: &Kernel, operands: &[Operand]) -> Result<()>;

    /// See [`Backend::fuses_rows`](crate::backend::Backend::fuses_rows).
    fn fuses_rows(&self, _len: usize) -> bool {
        false
    }

    /// See [`Backend::fuses_updates`](crate::backend::Backend::fuses_updates).
    fn fuses_updates(&self) -> bool {
        false
    }

    /// See [`Backend::multiplies_halves`](crate::backend::Backend::multiplies_halves).
    fn multiplies_halves(&self) -> bool {
        false
    }

    /// Reports, once, the first failure of work that has run.
    fn take_fault(&self) -> Result<()>;
}

/// Work that runs in order, while the host goes on.
pub(crate) trait Queue: Any + Send + Sync {
    /// # Safety
    /// Both ranges must stay valid, and free of other writers, until the copy has run.
    unsafe fn copy(&self, transfer: Transfer) -> Result<()>;

    /// Marks the end of the work queued so far. Only `timed` markers can be compared.
    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>>;

    /// Holds later work back until a marker of the same device is reached.
    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()>;

    /// Blocks until the queue is empty.
    fn drain(&self) -> Result<()>;
}

/// A point in a queue.
pub(crate) trait Marker: Any + Send + Sync {
    fn is_reached(&self) -> bool;

    /// Blocks until it is reached.
    fn wait(&self) -> Result<()>;

    /// The time from `earlier`, or zero if that came later. Both are timed, reached and of one device.
    fn since(&self, earlier: &dyn Marker) -> Result<Duration>;
}

/// Memory that is freed when this is dropped.
pub(crate) struct Region {
    pub address: usize,
    pub nbytes: usize,
    pub _owner: Box<dyn Send + Sync>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

/// A copy between two addresses, one on the host and one on the device.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub direction: Direction,
    pub host: usize,
    pub device: usize,
    pub nbytes: usize,
}

/// A queue, marker or driver as the type that its own driver made it.
pub(crate) fn concrete<T: Any>(value: &dyn Any) -> &T {
    value.downcast_ref().expect("a driver is only given what it made")
}

/// The error for a kernel that failed after its launch had returned.
pub(crate) fn fault(device: Device, kernel: &str, cause: impl Display) -> Error {
    Error::new(format!(
        "an earlier {kernel} on {device} failed: {cause}. Its result, and all that was computed from that, \
         holds unspecified values"
    ))
    .with_kind(crate::ErrorKind::Device)
}
