//! A device's pool of memory, and its counters.
//!
//! A dropped tensor's block is cached at once, though queued work may still touch it. That is safe because
//! later work is ordered after it, and because the cache is freed only when the device is idle.

use std::collections::BTreeMap;

use super::order::Uses;
use super::{Accelerator, Region, lock};
use crate::base::error::bail;
use crate::{Result, Storage};

/// Blocks are multiples of this, so that similar sizes share them.
const GRANULE: usize = 512;

/// What a device holds, and what it has done since [`Device::reset_stats`](crate::Device::reset_stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The bytes that the library may take.
    pub capacity: usize,
    /// The bytes in living tensors.
    pub allocated: usize,
    /// The most that `allocated` has been.
    pub peak: usize,
    /// The bytes taken from the device: the tensors, and the blocks cached for the next ones.
    pub reserved: usize,
    /// How many kernels were launched.
    pub launches: usize,
    /// How many copies went from the host to the device.
    pub uploads: usize,
    /// Their size in all.
    pub uploaded_bytes: usize,
    /// How many copies went from the device to the host.
    pub downloads: usize,
    /// Their size in all.
    pub downloaded_bytes: usize,
}

pub(super) struct DeviceBuffer {
    pub region: Region,
    pub uses: Uses,
}

/// Unused blocks by size.
#[derive(Default)]
pub(super) struct Cache(BTreeMap<usize, Vec<DeviceBuffer>>);

impl Cache {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// The smallest block that fits `nbytes`, wastes at most an eighth, and needs no wait on `stream`.
    pub fn take(&mut self, nbytes: usize, stream: Option<u64>) -> Option<DeviceBuffer> {
        let mut fitting = self.0.range_mut(nbytes..=nbytes.saturating_add(nbytes / 8));
        let (block, was_last) = fitting.find_map(|(_, blocks)| {
            let at = blocks.iter().rposition(|block| block.uses.is_free_for(stream))?;
            Some((blocks.swap_remove(at), blocks.is_empty()))
        })?;
        if was_last {
            self.0.remove(&block.region.nbytes);
        }
        Some(block)
    }

    pub fn put(&mut self, block: DeviceBuffer) {
        self.0.entry(block.region.nbytes).or_default().push(block);
    }

    pub fn blocks(&self) -> impl Iterator<Item = &DeviceBuffer> {
        self.0.values().flatten()
    }

    pub fn nbytes(&self) -> usize {
        self.blocks().map(|block| block.region.nbytes).sum()
    }
}

pub(super) fn block_size(nbytes: usize) -> usize {
    nbytes.max(1).checked_next_multiple_of(GRANULE).unwrap_or(nbytes)
}

/// A size as messages give it.
pub(crate) fn binary_size(nbytes: usize) -> String {
    let power = (nbytes.max(1).ilog2() as usize / 10).min(4);
    let tenths = (nbytes as f64 / (1u64 << (10 * power)) as f64 * 10.0).round();
    format!("{} {}", tenths / 10.0, ["B", "KiB", "MiB", "GiB", "TiB"][power])
}

#[derive(Default)]
pub(super) struct Memory {
    pub stats: Stats,
    cache: Cache,
}

/// The owner of a device's storage.
pub(super) struct Lease {
    device: &'static Accelerator,
    nbytes: usize,
    pub block: Option<DeviceBuffer>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut memory = lock(&self.device.memory);
        memory.stats.allocated -= self.nbytes;
        self.block.take().into_iter().for_each(|block| memory.cache.put(block));
    }
}

impl Accelerator {
    /// Memory with unspecified contents.
    pub fn storage(&'static self, nbytes: usize) -> Result<Storage> {
        let block = match self.find_block(nbytes)? {
            Some(block) => block,
            None => {
                self.empty_cache()?;
                self.find_block(nbytes)?.map_or_else(|| self.out_of_memory(nbytes), Ok)?
            }
        };
        let address = block.region.address as *mut u8;
        let lease = Box::new(Lease { device: self, nbytes, block: Some(block) });
        // SAFETY: the block has at least `nbytes`, and the lease keeps it from other storages.
        Ok(unsafe { Storage::from_owner(address, nbytes, self.device, true, lease) })
    }

    fn find_block(&self, nbytes: usize) -> Result<Option<DeviceBuffer>> {
        let (size, stream) = (block_size(nbytes), self.current_stream().id);
        let Memory { stats, cache } = &mut *lock(&self.memory);
        let block = match cache.take(size, Some(stream)) {
            Some(block) => block,
            None if size > stats.capacity.saturating_sub(stats.reserved) => return Ok(None),
            None => {
                let Some(region) = self.driver.allocate(size)? else { return Ok(None) };
                stats.reserved += size;
                DeviceBuffer { region, uses: Uses::default() }
            }
        };
        stats.allocated += nbytes;
        stats.peak = stats.peak.max(stats.allocated);
        Ok(Some(block))
    }

    #[cold]
    fn out_of_memory(&self, nbytes: usize) -> Result<DeviceBuffer> {
        let Stats { capacity, allocated, reserved, .. } = self.stats();
        let others = if block_size(nbytes) <= capacity.saturating_sub(reserved) {
            " and other programs or libraries hold the rest"
        } else {
            ""
        };
        let [wanted, used, capacity] = [nbytes, allocated, capacity].map(binary_size);
        let message = format!(
            "{} is out of memory: {wanted} more is needed, but tensors hold {used} of its {capacity}{others}; \
             drop some, move them with .to(Device::Cpu), or work in smaller batches",
            self.device
        );
        Err(crate::Error::new(message).with_kind(crate::ErrorKind::OutOfMemory))
    }

    /// Gives the cached blocks back to the device, once no queued work can touch them.
    pub fn empty_cache(&self) -> Result<()> {
        let cache = std::mem::take(&mut lock(&self.memory).cache);
        let (nbytes, drained) = (cache.nbytes(), self.drain());
        drop(cache);
        lock(&self.memory).stats.reserved -= nbytes;
        drained
    }

    pub fn stats(&self) -> Stats {
        lock(&self.memory).stats
    }

    pub fn reset_stats(&self) {
        let stats = &mut lock(&self.memory).stats;
        let Stats { capacity, allocated, reserved, .. } = *stats;
        *stats = Stats { capacity, allocated, reserved, peak: allocated, ..Stats::default() };
    }

    /// Limits the bytes that the library takes.
    pub fn set_capacity(&self, nbytes: usize) -> Result<()> {
        self.empty_cache()?;
        let stats = &mut lock(&self.memory).stats;
        let (device, asked) = (self.device, binary_size(nbytes));
        if let Some(total) = self.driver.total_memory().filter(|total| nbytes > *total) {
            bail!("{device} has {}, so its capacity cannot be {asked}", binary_size(total));
        }
        if nbytes < stats.allocated {
            bail!(
                "tensors hold {} on {device}, more than {asked}; drop some first",
                binary_size(stats.allocated)
            );
        }
        stats.capacity = nbytes;
        Ok(())
    }
}
