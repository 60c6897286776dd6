//! What every device with its own memory has in common: a pool, streams, transfers and counters.
//!
//! Drivers are given bare addresses. They stay valid and free of races because all work goes through
//! [`Accelerator::submit`], which keeps the *queue contract*: work is ordered after earlier work that
//! conflicts with it, and its memory is not freed until it has run.
#![allow(unsafe_code)]

mod driver;
mod memory;
mod order;
pub(crate) mod pinned;
mod streams;
pub(crate) mod trace;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};

pub(crate) use driver::{Direction, Driver, Marker, Queue, Region, Transfer, concrete, fault};
pub use memory::Stats;
pub(crate) use memory::binary_size;
use memory::{Lease, Memory};
use order::{Use, Uses};
pub(crate) use streams::DeviceStream;

use super::{Backend, Kernel, Operand};
use crate::base::profiler;
use crate::storage::{Access, Locks};
use crate::{Device, Result, Storage};

/// A device that has been started. It lasts as long as the process.
pub(crate) struct Accelerator {
    pub device: Device,
    pub driver: Box<dyn Driver>,
    memory: Mutex<Memory>,
    default_stream: Arc<DeviceStream>,
    /// While there are none, the default stream's own order is enough, and uses are not recorded.
    side_streams: RwLock<Vec<Arc<DeviceStream>>>,
    /// The uses of all adopted memory together, since two adopted storages may be the same bytes.
    adopted_uses: Uses,
    /// Adopted storages, kept from their owners until the work on them ends.
    adopted: Mutex<VecDeque<(Arc<dyn Marker>, Storage)>>,
    /// Whether work was queued since the last [`take_busy`](Self::take_busy).
    busy: AtomicBool,
}

/// Something that a queue does.
#[derive(Clone)]
pub(crate) enum Work {
    Kernel(Cow<'static, str>),
    Copy(Direction, usize),
}

impl Work {
    /// `blocks` says whether the host waits for it.
    fn profiled(&self, blocks: bool) -> profiler::Work {
        match *self {
            Self::Kernel(_) => profiler::Work::Custom,
            Self::Copy(direction, nbytes) => {
                profiler::Work::Transfer { is_upload: direction == Direction::Upload, nbytes, blocks }
            }
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holds a device once it has started. A failure is not kept, so that the user can mend it and try again.
pub(crate) struct Slot {
    device: std::sync::OnceLock<Accelerator>,
    starting: Mutex<()>,
}

impl Slot {
    pub const fn new() -> Self {
        Self { device: std::sync::OnceLock::new(), starting: Mutex::new(()) }
    }

    pub fn get(&self) -> Option<&Accelerator> {
        self.device.get()
    }

    pub fn get_or_start(&self, start: impl FnOnce() -> Result<Accelerator>) -> Result<&Accelerator> {
        let _starting = self.get().is_none().then(|| lock(&self.starting));
        match self.get() {
            Some(device) => Ok(device),
            None => start().map(|device| self.device.get_or_init(|| device)),
        }
    }
}

impl Accelerator {
    pub fn new(device: Device, driver: Box<dyn Driver>, capacity: usize) -> Result<Self> {
        let mut memory = Memory::default();
        memory.stats.capacity = capacity;
        Ok(Self {
            device,
            default_stream: DeviceStream::new(device, Some("default"), driver.default_queue()?),
            driver,
            memory: Mutex::new(memory),
            side_streams: RwLock::default(),
            adopted_uses: Uses::default(),
            adopted: Mutex::default(),
            busy: AtomicBool::new(false),
        })
    }

    /// Whether work was queued since the last call.
    pub fn take_busy(&self) -> bool {
        self.busy.swap(false, Ordering::Relaxed)
    }

    /// Has `enqueue` add `work` to the current stream. `storages` are all that it touches, and are locked.
    pub fn submit(
        &'static self,
        work: Work,
        storages: &[(&Storage, Access)],
        enqueue: &mut dyn FnMut(&dyn Queue) -> Result<()>,
    ) -> Result<()> {
        let stream = self.current_stream();
        let all_pooled = storages.iter().all(|(storage, _)| storage.owner::<Lease>().is_some());
        if !all_pooled {
            self.return_adopted();
        }
        // Held throughout, so that no stream opens between the decision to keep no record and the work.
        let side_streams = self.side_streams();
        let recorded = !(all_pooled && side_streams.is_empty());
        if recorded {
            storages
                .iter()
                .try_for_each(|(storage, access)| self.uses(storage).order(*access, self, &stream))?;
        }
        self.busy.store(true, Ordering::Relaxed);
        let queued = |_| trace::work(self, &stream, &work, &mut || enqueue(&*stream.queue));
        profiler::measure(|| work.profiled(false), queued)?;
        if recorded {
            self.record_uses(&stream, storages)?;
        }
        self.count(&work);
        Ok(())
    }

    fn uses<'a>(&'a self, storage: &'a Storage) -> &'a Uses {
        let pooled = storage.owner::<Lease>().and_then(|lease| lease.block.as_ref());
        pooled.map(|block| &block.uses).or_else(|| pinned::uses(storage)).unwrap_or(&self.adopted_uses)
    }

    fn record_uses(&'static self, stream: &DeviceStream, storages: &[(&Storage, Access)]) -> Result<()> {
        let end = stream.queue.mark(false)?;
        for (storage, access) in storages {
            let uses = self.uses(storage);
            uses.record(*access, Use { device: self, stream: stream.id, end: end.clone() });
            if std::ptr::eq(uses, &self.adopted_uses) {
                lock(&self.adopted).push_back((end.clone(), (*storage).clone()));
            }
        }
        Ok(())
    }

    /// Lets go of the adopted storages that no work needs any more.
    fn return_adopted(&self) {
        let mut adopted = lock(&self.adopted);
        let finished = adopted.iter().take_while(|(end, _)| end.is_reached()).count();
        let released: Vec<_> = adopted.drain(..finished).collect();
        // An owner's release callback may call back into the library.
        drop(adopted);
        drop(released);
    }

    fn count(&self, work: &Work) {
        let stats = &mut lock(&self.memory).stats;
        let (count, total, nbytes) = match *work {
            Work::Kernel(_) => return stats.launches += 1,
            Work::Copy(Direction::Upload, nbytes) => (&mut stats.uploads, &mut stats.uploaded_bytes, nbytes),
            Work::Copy(Direction::Download, nbytes) => {
                (&mut stats.downloads, &mut stats.downloaded_bytes, nbytes)
            }
        };
        *count += 1;
        *total += nbytes;
    }

    /// Blocks the host in `wait`, then reports a failure of the work that has run.
    pub fn block_on(&'static self, why: &'static str, wait: &dyn Fn() -> Result<()>) -> Result<()> {
        profiler::measure(|| profiler::Work::Wait, |_| trace::wait(self, why, wait))?;
        self.return_adopted();
        self.driver.take_fault()
    }

    pub fn wait_until_idle(&'static self) -> Result<()> {
        self.block_on("synchronize", &|| self.drain())
    }

    /// Queues a copy between pinned memory and this device, each given as a storage and a first byte.
    pub fn copy_async(
        &'static self,
        direction: Direction,
        (host, host_start): (&Storage, usize),
        (device, device_start): (&Storage, usize),
        nbytes: usize,
    ) -> Result<()> {
        assert!(pinned::is_pinned(host) && device.device() == self.device, "a copy between the wrong places");
        let storages = match direction {
            Direction::Upload => [(host, Access::Read), (device, Access::Write)],
            Direction::Download => [(host, Access::Write), (device, Access::Read)],
        };
        let _locks = Locks::for_queueing(storages.into_iter())?;
        let (host, device) = (address(host, host_start, nbytes), address(device, device_start, nbytes));
        let transfer = Transfer { direction, host, device, nbytes };
        // SAFETY: the queue contract, which covers pinned memory too.
        self.submit(Work::Copy(direction, nbytes), &storages, &mut |queue| unsafe { queue.copy(transfer) })
    }

    /// Copies between `storage` and the host's `bytes`, and is done with those when it returns.
    fn copy_blocking(
        &'static self,
        direction: Direction,
        bytes: *const [u8],
        storage: &Storage,
        start: usize,
    ) -> Result<()> {
        let (nbytes, stream) = (bytes.len(), self.current_stream());
        if nbytes == 0 {
            return Ok(());
        }
        let host = bytes.cast::<u8>() as usize;
        let transfer = Transfer { direction, host, device: address(storage, start, nbytes), nbytes };
        let (access, why) = match direction {
            Direction::Upload => (Access::Write, "wait for upload"),
            Direction::Download => (Access::Read, "wait for download"),
        };
        // A driver may block in the copy itself, so that counts as waiting too.
        let copy = || {
            // SAFETY: the queue contract, and the stream is drained before the host's bytes are let go.
            let mut enqueue = |queue: &dyn Queue| unsafe { queue.copy(transfer) };
            let queued = self.submit(Work::Copy(direction, nbytes), &[(storage, access)], &mut enqueue);
            stream.queue.drain().and(queued)
        };
        profiler::measure(|| Work::Copy(direction, nbytes).profiled(true), |_| self.block_on(why, &copy))
    }
}

fn address(storage: &Storage, start: usize, nbytes: usize) -> usize {
    assert!(start + nbytes <= storage.nbytes(), "a copy past the end of a storage");
    storage.as_ptr() as usize + start
}

/// The storages among a kernel's operands, of which the first `outputs` are written.
pub(crate) fn accesses<'a>(
    operands: &[Operand<'a>],
    outputs: usize,
) -> smallvec::SmallVec<[(&'a Storage, Access); 6]> {
    let access = |at| if at < outputs { Access::Write } else { Access::Read };
    operands.iter().enumerate().filter_map(|(at, operand)| Some((operand.storage()?, access(at)))).collect()
}

impl Backend for Accelerator {
    fn allocate(&'static self, nbytes: usize) -> Result<Storage> {
        self.storage(nbytes)
    }

    fn upload(&'static self, source: &[u8], target: &Storage, start: usize) -> Result<()> {
        self.copy_blocking(Direction::Upload, source, target, start)
    }

    fn download(&'static self, source: &Storage, start: usize, target: &mut [u8]) -> Result<()> {
        self.copy_blocking(Direction::Download, std::ptr::from_mut(target), source, start)
    }

    fn launch(&'static self, kernel: &Kernel, operands: &[Operand]) -> Result<()> {
        self.driver.launch(self, kernel, operands)
    }

    fn fuses_rows(&self, len: usize) -> bool {
        self.driver.fuses_rows(len)
    }

    fn fuses_updates(&self) -> bool {
        self.driver.fuses_updates()
    }

    fn multiplies_halves(&self) -> bool {
        self.driver.multiplies_halves()
    }

    fn synchronize(&'static self) -> Result<()> {
        self.wait_until_idle()
    }
}
