//! Main memory that a device can copy to and from while the host goes on.

use std::any::Any;
use std::sync::Mutex;

use super::memory::{Cache, DeviceBuffer, block_size};
use super::order::Uses;
use super::{Region, lock};
use crate::storage::{self, Access, InFlight};
use crate::{Device, Result, Storage};

/// Locking pages is slow, so this many bytes of dropped blocks are kept.
const MAX_CACHED_BYTES: usize = 256 << 20;

static CACHE: Mutex<Cache> = Mutex::new(Cache::new());

struct Pinned(Option<DeviceBuffer>);

impl InFlight for Pinned {
    fn settle(&self, access: Access) -> Result<()> {
        self.0.iter().try_for_each(|block| block.uses.settle(access))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let mut cache = lock(&CACHE);
        self.0.take().into_iter().for_each(|block| cache.put(block));
        if cache.nbytes() > MAX_CACHED_BYTES {
            let evicted = std::mem::take(&mut *cache);
            drop(cache);
            evicted.blocks().for_each(|block| block.uses.finish());
        }
    }
}

/// Pinned memory with unspecified contents. `new_region` is asked when no dropped block fits.
pub(crate) fn allocate(nbytes: usize, new_region: fn(usize) -> Result<Region>) -> Result<Storage> {
    let size = block_size(nbytes);
    let cached = lock(&CACHE).take(size, None);
    let region = match cached {
        Some(block) => block.region,
        None => {
            storage::check_available(size)?;
            new_region(size)?
        }
    };
    let address = region.address as *mut u8;
    let owner: Box<dyn InFlight> = Box::new(Pinned(Some(DeviceBuffer { region, uses: Uses::default() })));
    // SAFETY: the region is initialised and large enough, and a lock waits for the copies in flight.
    Ok(unsafe { Storage::from_owner(address, nbytes, Device::Cpu, true, Box::new(owner)) })
}

/// Ordinary main memory.
pub(crate) fn host_region(nbytes: usize) -> Result<Region> {
    let block = storage::HostBuffer::new(nbytes, false)?;
    Ok(Region { address: block.as_ptr() as usize, nbytes, _owner: Box::new(Mutex::new(block)) })
}

pub(crate) fn is_pinned(storage: &Storage) -> bool {
    uses(storage).is_some()
}

/// The copies that touch a storage, if it is pinned.
pub(super) fn uses(storage: &Storage) -> Option<&Uses> {
    let owner: &dyn Any = &**storage.owner::<Box<dyn InFlight>>()?;
    owner.downcast_ref::<Pinned>()?.0.as_ref().map(|block| &block.uses)
}
