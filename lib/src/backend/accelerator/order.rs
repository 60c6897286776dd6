//! Keeps streams from racing: memory remembers the queued work that touches it, and later work waits for that.

use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::{Accelerator, DeviceStream, Marker, lock};
use crate::Result;
use crate::storage::Access;

/// The end of one piece of queued work.
#[derive(Clone)]
pub(super) struct Use {
    pub device: &'static Accelerator,
    pub stream: u64,
    pub end: Arc<dyn Marker>,
}

/// The last write of some memory, and each stream's last read since then.
#[derive(Default)]
pub(super) struct Uses(Mutex<SmallVec<[(Access, Use); 2]>>);

impl Uses {
    /// The work that must end before the memory is accessed so.
    fn blocking(&self, access: Access) -> SmallVec<[Use; 2]> {
        let uses = lock(&self.0);
        let conflicting = uses.iter().filter(|(earlier, _)| access.min(*earlier) == Access::Write);
        conflicting.map(|(_, work)| work.clone()).collect()
    }

    /// Makes the next work on `stream` wait until it may access the memory.
    pub fn order(&self, access: Access, device: &Accelerator, stream: &DeviceStream) -> Result<()> {
        for work in self.blocking(access).iter().filter(|work| work.stream != stream.id) {
            if std::ptr::eq(work.device, device) {
                stream.queue.wait_for(&work.end)?;
            } else {
                work.end.wait()?;
            }
        }
        Ok(())
    }

    /// Notes work that was queued after a call of [`order`](Self::order).
    pub fn record(&self, access: Access, work: Use) {
        let mut uses = lock(&self.0);
        uses.retain(|(earlier, old)| {
            access == Access::Read
                && (*earlier == Access::Write || old.stream != work.stream && !old.end.is_reached())
        });
        uses.push((access, work));
    }

    /// Blocks until the host may access the memory.
    pub fn settle(&self, access: Access) -> Result<()> {
        let blocking = self.blocking(access);
        blocking.iter().try_for_each(|work| work.device.block_on("wait for copy", &|| work.end.wait()))?;
        lock(&self.0).retain(|(_, work)| !blocking.iter().any(|done| Arc::ptr_eq(&done.end, &work.end)));
        Ok(())
    }

    /// Whether work on `stream` could overwrite the memory without waiting.
    pub fn is_free_for(&self, stream: Option<u64>) -> bool {
        lock(&self.0).iter().all(|(_, work)| Some(work.stream) == stream || work.end.is_reached())
    }

    /// Blocks until all the work has ended. A fault is left for the device's next wait to report.
    pub fn finish(&self) {
        for work in self.blocking(Access::Write) {
            // Waiting fails only on a device that has stopped for good, and so touches no memory.
            let _ = work.end.wait();
        }
    }
}
