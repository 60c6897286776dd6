//! Temporary memory for kernels.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use crate::base::error::OrPanic;
use crate::storage::HostBuffer;

/// Each thread keeps a block of this size, since memory that another core has used is slow to write. Only the pages
/// that are touched take up room.
const KEPT_BYTES: usize = 8 << 20;

thread_local!(static KEPT: Cell<Option<HostBuffer>> = const { Cell::new(None) });

/// Values that start on a cache line and hold whatever their last user left.
pub struct Workspace<T> {
    /// `None` only while it is dropped.
    block: Option<HostBuffer>,
    is_kept: bool,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Workspace<T> {
    fn for_task(len: usize) -> Self {
        if len * size_of::<T>() > KEPT_BYTES {
            return Self::shared(len);
        }
        let block = KEPT.take().unwrap_or_else(|| allocate(KEPT_BYTES));
        Self { block: Some(block), is_kept: true, len, element: PhantomData }
    }

    /// For what several tasks read.
    pub fn shared(len: usize) -> Self {
        let block = allocate(len.saturating_mul(size_of::<T>()).max(1 << 10));
        Self { block: Some(block), is_kept: false, len, element: PhantomData }
    }

    fn start(&self) -> *mut T {
        self.block.as_ref().expect("it has not been dropped").as_ptr().cast()
    }
}

fn allocate(nbytes: usize) -> HostBuffer {
    HostBuffer::new(nbytes, false).or_panic("a kernel's temporary memory")
}

impl<T: Pod> Deref for Workspace<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the block is aligned and initialised, it holds `len` values, and any bytes are a `T`.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T: Pod> DerefMut for Workspace<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and nothing else has the block.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T> Drop for Workspace<T> {
    fn drop(&mut self) {
        if self.is_kept {
            KEPT.set(self.block.take());
        }
    }
}

/// Lends one task buffers of the given lengths. Each starts on a cache line.
pub fn with_buffers<T: Pod, R, const N: usize>(lens: [usize; N], body: impl FnOnce([&mut [T]; N]) -> R) -> R {
    let mut workspace = Workspace::for_task(lens.into_iter().map(odd_lines::<T>).sum());
    let mut rest = &mut workspace[..];
    body(lens.map(|len| &mut rest.split_off_mut(..odd_lines::<T>(len)).expect("the sum has room")[..len]))
}

/// Rounds a number of values up to an odd number of cache lines. Rows that far apart do not compete for cache sets.
pub fn odd_lines<T>(len: usize) -> usize {
    let line = 64 / size_of::<T>();
    (len.div_ceil(line) | 1) * line
}
