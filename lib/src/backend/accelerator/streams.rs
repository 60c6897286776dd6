//! A device's streams, and which of them a thread's work goes to.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLockReadGuard};

use super::{Accelerator, Queue};
use crate::{Device, Result};

/// A queue of a device.
pub(crate) struct DeviceStream {
    /// Unique among all devices.
    pub id: u64,
    pub device: Device,
    pub name: Option<String>,
    pub queue: Box<dyn Queue>,
}

thread_local! {
    /// The streams that this thread has entered, the innermost last.
    static ENTERED: RefCell<Vec<Arc<DeviceStream>>> = const { RefCell::new(Vec::new()) };
}

/// Sends a thread's work for one device to a stream, until it is dropped.
pub(crate) struct Entered(());

impl Drop for Entered {
    fn drop(&mut self) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}

impl DeviceStream {
    pub(super) fn new(device: Device, name: Option<&str>, queue: Box<dyn Queue>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, device, name: name.map(str::to_owned), queue })
    }

    pub fn enter(self: &Arc<Self>) -> Entered {
        ENTERED.with_borrow_mut(|entered| entered.push(self.clone()));
        Entered(())
    }
}

impl Accelerator {
    pub fn current_stream(&self) -> Arc<DeviceStream> {
        ENTERED.with_borrow(|entered| {
            entered
                .iter()
                .rfind(|stream| stream.device == self.device)
                .unwrap_or(&self.default_stream)
                .clone()
        })
    }

    /// A new stream. It starts after the default stream's work so far, of which no memory kept a record.
    pub fn open_stream(&self, name: Option<&str>) -> Result<Arc<DeviceStream>> {
        let stream = DeviceStream::new(self.device, name, self.driver.new_queue()?);
        let mut streams = self.side_streams.write().unwrap_or_else(PoisonError::into_inner);
        stream.queue.wait_for(&self.default_stream.queue.mark(false)?)?;
        streams.push(stream.clone());
        Ok(stream)
    }

    /// Gives a stream up without blocking: the default stream waits for what it still holds.
    pub fn close_stream(&self, stream: &DeviceStream) -> Result<()> {
        let mut streams = self.side_streams.write().unwrap_or_else(PoisonError::into_inner);
        streams.retain(|open| open.id != stream.id);
        self.default_stream.queue.wait_for(&stream.queue.mark(false)?)
    }

    pub(super) fn side_streams(&self) -> RwLockReadGuard<'_, Vec<Arc<DeviceStream>>> {
        self.side_streams.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks until every stream is empty.
    pub(super) fn drain(&self) -> Result<()> {
        let streams = self.side_streams().clone();
        streams.iter().chain([&self.default_stream]).try_for_each(|stream| stream.queue.drain())
    }
}
