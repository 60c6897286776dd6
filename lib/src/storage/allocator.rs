//! Lets a program supply the main memory of its tensors.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use super::Storage;
use crate::base::error::ensure;
use crate::{Device, Result};

/// A source of main memory, such as an arena or a shared-memory segment.
pub trait Allocator: Send + Sync {
    /// A new, writable CPU storage of at least `nbytes`, aligned to 8 bytes: see [`Storage::adopt`].
    fn allocate(&self, nbytes: usize) -> Result<Storage>;
}

static ALLOCATOR: RwLock<Option<Arc<dyn Allocator>>> = RwLock::new(None);
/// Spares the usual case the lock.
static IS_SET: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Lets an allocator wrap the built-in one by calling [`Storage::zeroed`].
    static INSIDE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Makes `allocator` the source of the memory that CPU ops allocate, or with `None` goes back to the built-in pool.
pub fn set_allocator(allocator: Option<Arc<dyn Allocator>>) {
    let mut current = ALLOCATOR.write().unwrap_or_else(PoisonError::into_inner);
    IS_SET.store(allocator.is_some(), Ordering::Relaxed);
    *current = allocator;
}

/// Storage from the program's allocator, if it has set one.
#[inline]
pub(super) fn allocate(nbytes: usize, zeroed: bool) -> Result<Option<Storage>> {
    if IS_SET.load(Ordering::Relaxed) && !INSIDE.get() { allocate_custom(nbytes, zeroed) } else { Ok(None) }
}

fn allocate_custom(nbytes: usize, zeroed: bool) -> Result<Option<Storage>> {
    let Some(allocator) = ALLOCATOR.read().unwrap_or_else(PoisonError::into_inner).clone() else {
        return Ok(None);
    };
    let storage = crate::base::scoped::with(&INSIDE, true, || allocator.allocate(nbytes))?;
    let usable = storage.device() == Device::Cpu && storage.is_writable() && storage.handles() == 1;
    ensure!(
        usable && storage.nbytes() >= nbytes && storage.as_ptr().cast::<u64>().is_aligned(),
        "the allocator gave {storage:?} for {nbytes} bytes; it must be large enough, on the CPU, writable, \
         aligned to 8 bytes and not shared"
    );
    if zeroed {
        storage.write(|bytes| bytes.fill(0))?;
    }
    Ok(Some(storage))
}
