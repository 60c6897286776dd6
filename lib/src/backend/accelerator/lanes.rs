//! A device's streams, and which of them a thread's work goes to.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLockReadGuard};

use super::{Accelerator, Queue};
use crate::{Device, Result};

/// A queue of a device.
pub(crate) struct Lane {
    /// Unique among all devices.
    pub id: u64,
    pub device: Device,
    pub name: Option<String>,
    pub queue: Box<dyn Queue>,
}

thread_local! {
    /// The lanes that this thread has entered, the innermost last.
    static ENTERED: RefCell<Vec<Arc<Lane>>> = const { RefCell::new(Vec::new()) };
}

/// Sends a thread's work for one device to a lane, until it is dropped.
pub(crate) struct Entered(());

impl Drop for Entered {
    fn drop(&mut self) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}

impl Lane {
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
    pub fn current_lane(&self) -> Arc<Lane> {
        ENTERED.with_borrow(|entered| {
            entered.iter().rfind(|lane| lane.device == self.device).unwrap_or(&self.default_lane).clone()
        })
    }

    /// A new lane. It starts after the default lane's work so far, of which no memory kept a record.
    pub fn open_lane(&self, name: Option<&str>) -> Result<Arc<Lane>> {
        let lane = Lane::new(self.device, name, self.driver.new_queue()?);
        let mut lanes = self.side_lanes.write().unwrap_or_else(PoisonError::into_inner);
        lane.queue.wait_for(&self.default_lane.queue.mark(false)?)?;
        lanes.push(lane.clone());
        Ok(lane)
    }

    /// Gives a lane up without blocking: the default lane waits for what it still holds.
    pub fn close_lane(&self, lane: &Lane) -> Result<()> {
        let mut lanes = self.side_lanes.write().unwrap_or_else(PoisonError::into_inner);
        lanes.retain(|open| open.id != lane.id);
        self.default_lane.queue.wait_for(&lane.queue.mark(false)?)
    }

    pub(super) fn side_lanes(&self) -> RwLockReadGuard<'_, Vec<Arc<Lane>>> {
        self.side_lanes.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Blocks until every lane is empty.
    pub(super) fn drain(&self) -> Result<()> {
        let lanes = self.side_lanes().clone();
        lanes.iter().chain([&self.default_lane]).try_for_each(|lane| lane.queue.drain())
    }
}
