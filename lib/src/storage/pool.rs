//! Main memory in blocks that are recycled, since fresh pages cost more than most ops do.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use memmap2::MmapMut;

use super::limits::{available_bytes, memory_limit};
use crate::{Error, Result};

/// The system allocator is quick enough below this size.
const SMALLEST_POOLED: usize = 1 << 10;
static MAX_POOLED_BYTES: LazyLock<usize> = LazyLock::new(|| share_of_limit(8, 1 << 30));
const MAX_POOLED_BLOCKS: usize = 256;
/// A block that lies unused for one to two of these goes back to the system.
const SWEEP_INTERVAL: Duration = Duration::from_secs(2);
const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Asking the system how much memory is left takes time, so it is done only for sizes that matter.
static SMALLEST_CHECKED: LazyLock<usize> = LazyLock::new(|| share_of_limit(64, 256 << 20));

/// One of `parts` of the control group's memory, but no more than `most`.
fn share_of_limit(parts: usize, most: usize) -> usize {
    memory_limit().map_or(most, |limit| most.min(limit / parts))
}

/// Initialised, aligned bytes that return to the pool when dropped.
pub(crate) struct HostBuffer(ManuallyDrop<Allocation>);

impl HostBuffer {
    /// At least `nbytes`, which hold what their last user left unless `zeroed`.
    pub fn new(nbytes: usize, zeroed: bool) -> Result<Self> {
        let capacity = size_class(nbytes);
        let recycled = if capacity >= SMALLEST_POOLED { pool().take(capacity) } else { None };
        let allocation = match recycled {
            Some(allocation) if zeroed => {
                // SAFETY: the allocation has `capacity >= nbytes` bytes and no other user.
                unsafe { allocation.start.write_bytes(0, nbytes) };
                allocation
            }
            Some(allocation) => allocation,
            None => {
                check_available(nbytes)?;
                Allocation::new(capacity).ok_or_else(|| out_of_memory(nbytes))?
            }
        };
        Ok(Self(ManuallyDrop::new(allocation)))
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.0.start.as_ptr()
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let allocation = unsafe { ManuallyDrop::take(&mut self.0) };
        if (SMALLEST_POOLED..=*MAX_POOLED_BYTES).contains(&allocation.capacity) {
            pool().put(allocation);
        }
    }
}

/// Rounds up by an eighth at most, so that similar sizes share blocks.
fn size_class(nbytes: usize) -> usize {
    let step = 1 << nbytes.max(64).ilog2().saturating_sub(3);
    nbytes.max(1).checked_next_multiple_of(step).unwrap_or(nbytes)
}

struct Allocation {
    source: Source,
    start: NonNull<u8>,
    capacity: usize,
}

enum Source {
    Heap(NonNull<u8>, Layout),
    /// Fresh from the system. `calloc` would at times clear it first, on one thread and in small pages.
    Mapped {
        _map: MmapMut,
    },
}

// SAFETY: an allocation is plain memory with one owner.
unsafe impl Send for Allocation {}

impl Allocation {
    fn new(capacity: usize) -> Option<Self> {
        let align = if capacity >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        // Aligning by hand keeps this a `calloc`, which gets fresh memory zeroed for free.
        let layout = Layout::from_size_align(capacity.checked_add(align)?, 8).ok()?;
        let (base, source) = if align == HUGE_PAGE {
            let mut map = MmapMut::map_anon(layout.size()).ok()?;
            #[cfg(target_os = "linux")]
            let _ = map.advise_range(memmap2::Advice::HugePage, map.as_ptr().align_offset(align), capacity);
            (NonNull::new(map.as_mut_ptr())?, Source::Mapped { _map: map })
        } else {
            // SAFETY: the size is not zero.
            let base = NonNull::new(unsafe { alloc_zeroed(layout) })?;
            (base, Source::Heap(base, layout))
        };
        // SAFETY: the padding is less than the `align` extra bytes.
        let start = unsafe { base.add(base.addr().get().wrapping_neg() % align) };
        Some(Self { source, start, capacity })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Source::Heap(base, layout) = self.source {
            // SAFETY: `base` came from `alloc_zeroed` with this layout.
            unsafe { dealloc(base.as_ptr(), layout) };
        }
    }
}

struct Pool {
    /// Oldest first, each with the number of sweeps that had run when it came.
    free: VecDeque<(Allocation, u64)>,
    bytes: usize,
    sweeps: u64,
    sweeping: bool,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> =
        Mutex::new(Pool { free: VecDeque::new(), bytes: 0, sweeps: 0, sweeping: false });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    /// The newest block of this capacity, which is the likeliest to be in cache.
    fn take(&mut self, capacity: usize) -> Option<Allocation> {
        let at = self.free.iter().rposition(|(block, _)| block.capacity == capacity)?;
        self.bytes -= capacity;
        self.free.remove(at).map(|(block, _)| block)
    }

    fn put(&mut self, block: Allocation) {
        self.bytes += block.capacity;
        self.free.push_back((block, self.sweeps));
        self.release_while(|pool| pool.bytes > *MAX_POOLED_BYTES || pool.free.len() > MAX_POOLED_BLOCKS);
        if !self.sweeping && self.bytes >= HUGE_PAGE {
            self.sweeping = std::thread::Builder::new().name("tensorbook-pool".into()).spawn(sweep).is_ok();
        }
    }

    fn release_while(&mut self, condition: impl Fn(&Self) -> bool) {
        while condition(self)
            && let Some((block, _)) = self.free.pop_front()
        {
            self.bytes -= block.capacity;
        }
    }
}

/// Releases idle blocks until there are none, so that a resting program holds no spare memory.
fn sweep() {
    loop {
        std::thread::sleep(SWEEP_INTERVAL);
        let mut pool = pool();
        pool.release_while(|pool| pool.free.front().is_some_and(|(_, came)| *came < pool.sweeps));
        pool.sweeps += 1;
        if pool.free.is_empty() {
            pool.sweeping = false;
            return;
        }
    }
}

/// How many bytes of dropped tensors are being kept for reuse: 1 GiB at most, for a few seconds.
pub fn pooled_bytes() -> usize {
    pool().bytes
}

/// Returns those bytes to the system now.
pub fn release_pool() {
    pool().release_while(|_| true);
}

/// Refuses a size that the system would grant but could not back, which would get the process killed.
pub(crate) fn check_available(nbytes: usize) -> Result<()> {
    let fits = || nbytes < *SMALLEST_CHECKED || available_bytes().is_none_or(|available| nbytes <= available);
    if !fits() {
        release_pool();
        if !fits() {
            return Err(out_of_memory(nbytes));
        }
    }
    Ok(())
}

fn out_of_memory(nbytes: usize) -> Error {
    let gigabytes = |bytes: usize| format!("{:.2} GB", bytes as f64 / 1e9);
    let available = available_bytes().map(|bytes| format!(" and {} is free", gigabytes(bytes)));
    Error::new(format!(
        "not enough memory: {} is needed{}. Use a smaller shape or dtype, or expand, which stores nothing",
        gigabytes(nbytes),
        available.unwrap_or_default()
    ))
    .with_kind(crate::ErrorKind::OutOfMemory)
}
