//! Untyped bytes on a device, shared by the tensors that view them.
#![allow(unsafe_code)]

mod allocator;
mod crossed;
mod limits;
mod lock;
mod pool;

use std::any::Any;
use std::cell::UnsafeCell;
use std::fmt;
use std::ops::Range;
use std::sync::RwLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use triomphe::Arc;

pub use allocator::{Allocator, set_allocator};
pub(crate) use crossed::Export;
pub(crate) use lock::{Access, InFlight, Locks, SliceGuard};
pub(crate) use pool::{HostBuffer, check_available};
pub use pool::{pooled_bytes, release_pool};

use crate::base::error::ensure;
use crate::dtype::HostVec;
use crate::{Device, Result};

/// A handle to a block of memory. Cloning it shares the block, which is released with the last handle.
///
/// The unsafe code in this crate rests on these invariants:
/// 1. the address is valid for [`nbytes`](Self::nbytes) initialised bytes on the device, while a handle lives;
/// 2. the bytes are read only under the storage's lock, and written only under its exclusive lock;
/// 3. storages over the same bytes share that lock, unless the caller of an `unsafe` function vouches for them;
/// 4. taking the exclusive lock advances [`version`](Self::version).
#[derive(Clone)]
pub struct Storage(Arc<Shared>);

struct Shared {
    /// For imported memory. It comes first, so that the range is unlisted before the memory is released.
    crossed: Option<std::sync::Arc<crossed::Crossed>>,
    memory: Memory,
    nbytes: usize,
    device: Device,
    id: u64,
    version: AtomicU64,
    lock: RwLock<()>,
    /// How many threads are waiting to write.
    writers: AtomicU32,
}

const INLINE_BYTES: usize = 64;

enum Memory {
    /// A tiny tensor lives here, which saves it an allocation.
    Inline(UnsafeCell<[u64; INLINE_BYTES / 8]>),
    Pooled(HostBuffer),
    Adopted {
        address: *mut u8,
        writable: bool,
        owner: Box<dyn Any + Send + Sync>,
    },
}

// SAFETY: the bytes are reached only under the lock (invariant 2), and an owner is `Send + Sync`.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

/// Calls a function when dropped.
struct Release<F: FnOnce()>(std::sync::Mutex<Option<F>>);

impl<F: FnOnce()> Drop for Release<F> {
    fn drop(&mut self) {
        if let Ok(Some(release)) = self.0.get_mut().map(Option::take) {
            release();
        }
    }
}

impl Storage {
    #[inline]
    fn new(memory: Memory, nbytes: usize, device: Device) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self(Arc::new(Shared {
            crossed: None,
            memory,
            nbytes,
            device,
            id,
            version: AtomicU64::new(0),
            lock: RwLock::new(()),
            writers: AtomicU32::new(0),
        }))
    }

    /// Zeroed main memory.
    pub fn zeroed(nbytes: usize) -> Result<Self> {
        Self::on_host(nbytes, true)
    }

    /// Main memory that is zeroed only if asked: otherwise it may hold the bytes of a dropped tensor.
    #[inline]
    pub(crate) fn on_host(nbytes: usize, zeroed: bool) -> Result<Self> {
        if let Some(storage) = allocator::allocate(nbytes, zeroed)? {
            return Ok(storage);
        }
        let memory = match nbytes {
            0..=INLINE_BYTES => Memory::Inline(UnsafeCell::default()),
            _ => Memory::Pooled(HostBuffer::new(nbytes, zeroed)?),
        };
        Ok(Self::new(memory, nbytes, Device::Cpu))
    }

    /// Zeroed main memory that `fill` writes first, as a file reader does.
    pub fn filled(nbytes: usize, fill: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<Self> {
        let storage = Self::zeroed(nbytes)?;
        storage.write(fill)??;
        Ok(storage)
    }

    /// Takes over the memory of a `Vec`.
    pub(crate) fn from_vec(mut values: HostVec) -> Self {
        let (dtype, address, len) = values.parts();
        let memory = Memory::Adopted { address, writable: true, owner: Box::new(values) };
        Self::new(memory, len * dtype.size(), Device::Cpu)
    }

    /// Adopts outside memory without copying it. `release` runs once, on any thread, when the last handle goes.
    ///
    /// # Safety
    /// Until then `address` must be valid on `device` for reading and writing `nbytes` initialised bytes, and
    /// nothing else may write them while an op reads them, or touch them while an op writes them.
    pub unsafe fn adopt(
        address: *mut u8,
        nbytes: usize,
        device: Device,
        release: impl FnOnce() + Send + 'static,
    ) -> Self {
        // SAFETY: the caller's promise is the same.
        unsafe { Self::from_owner(address, nbytes, device, true, Box::new(Release(Some(release).into()))) }
    }

    /// Adopts memory that stays valid while `owner` lives. Unless it is `writable`, in-place ops refuse it.
    ///
    /// # Safety
    /// As for [`adopt`](Self::adopt), though memory that is not `writable` need only be valid for reading.
    pub unsafe fn from_owner(
        address: *mut u8,
        nbytes: usize,
        device: Device,
        writable: bool,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Self {
        // Foreign libraries give null for no bytes, which a slice cannot start at.
        let address = if nbytes == 0 { std::ptr::dangling_mut::<u64>().cast() } else { address };
        Self::new(Memory::Adopted { address, writable, owner }, nbytes, device)
    }

    /// The owner given to [`from_owner`](Self::from_owner), if it is a `T`.
    pub fn owner<T: Any>(&self) -> Option<&T> {
        match &self.0.memory {
            Memory::Adopted { owner, .. } => owner.downcast_ref(),
            _ => None,
        }
    }

    /// The address of the first byte, on the storage's device. Access through it bypasses the lock.
    pub fn as_ptr(&self) -> *mut u8 {
        match &self.0.memory {
            Memory::Inline(bytes) => bytes.get().cast(),
            Memory::Pooled(block) => block.as_ptr(),
            Memory::Adopted { address, .. } => *address,
        }
    }

    /// The size in bytes.
    pub fn nbytes(&self) -> usize {
        self.0.nbytes
    }

    /// Where the bytes are.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// A number that no other storage of this process has or will have.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// A counter that every write advances.
    pub fn version(&self) -> u64 {
        self.keeper().0.version.load(Ordering::Relaxed)
    }

    /// Advances the version, for a write made through [`as_ptr`](Self::as_ptr).
    pub fn mark_written(&self) {
        self.keeper().0.version.fetch_add(1, Ordering::Relaxed);
    }

    /// Whether ops may write here.
    pub fn is_writable(&self) -> bool {
        !matches!(self.0.memory, Memory::Adopted { writable: false, .. })
    }

    /// How many handles there are.
    pub(crate) fn handles(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    /// Whether some of `bytes` are also among `other_bytes` of `other`. Adopted memory can be in two storages.
    pub(crate) fn overlaps(&self, bytes: Range<usize>, other: &Self, other_bytes: Range<usize>) -> bool {
        let (ours, theirs) = (self.as_ptr().addr(), other.as_ptr().addr());
        let start = (ours + bytes.start).max(theirs + other_bytes.start);
        start < (ours + bytes.end).min(theirs + other_bytes.end) && self.device() == other.device()
    }

    /// Lends the bytes of a CPU storage. Other readers go on, and writers wait.
    pub fn read<R>(&self, reader: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let _guard = self.lend(Access::Read)?;
        // SAFETY: invariant 1, and the guard holds the lock.
        Ok(reader(unsafe { std::slice::from_raw_parts(self.as_ptr(), self.nbytes()) }))
    }

    /// Lends the bytes of a CPU storage for writing. Everyone else waits.
    pub fn write<R>(&self, writer: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        let _guard = self.lend(Access::Write)?;
        // SAFETY: invariant 1, and the guard holds the exclusive lock.
        Ok(writer(unsafe { std::slice::from_raw_parts_mut(self.as_ptr(), self.nbytes()) }))
    }

    /// Locks the storage for code that may itself call ops.
    pub(crate) fn lend(&self, access: Access) -> Result<SliceGuard<'_>> {
        let device = self.device();
        ensure!(
            device == Device::Cpu,
            "the data is on {device}; {}",
            match access {
                Access::Read => "bring it here with .to(Device::Cpu)",
                Access::Write => "change a copy made with .to(Device::Cpu), and copy_ that back",
            }
        );
        SliceGuard::new(self, access)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Storage({} bytes on {})", self.nbytes(), self.device())
    }
}
