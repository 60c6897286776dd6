//! The shared handle that a tensor is.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

// It has no weak count, which saves an atomic step when a tensor goes.
use triomphe::Arc;

use super::graph::History;
use crate::base::error::ensure;
use crate::{DType, Device, Layout, Result, Storage, backend};

/// A strided view of typed elements in a shared storage.
///
/// Views alias: a write through one is seen by all. [`clone`](Clone::clone) copies the elements, and
/// [`shallow_clone`](Self::shallow_clone) gives another handle. A mistake in shape, dtype or device panics at
/// the caller's line.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let m = Tensor::arange(6).reshape([2, 3]);
/// m.slice(s![.., 1]).fill_(9);
/// assert_eq!(m.t().to_vec::<i64>(), [0, 3, 9, 9, 2, 5]);
/// ```
// `ManuallyDrop` keeps the code that drops a tensor in this crate, so that no notebook cell compiles it.
pub struct Tensor(ManuallyDrop<Arc<Inner>>);

/// Invariant: `layout` fits `storage`, which is aligned for `dtype`.
pub(super) struct Inner {
    pub storage: Storage,
    pub layout: Layout,
    pub dtype: DType,
    pub name: Option<Box<str>>,
    pub history: History,
}

impl Drop for Tensor {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) };
    }
}

// An op that unwinds leaves every tensor usable.
impl std::panic::UnwindSafe for Tensor {}
impl std::panic::RefUnwindSafe for Tensor {}

impl Tensor {
    #[inline]
    pub(super) fn from_inner(inner: Inner) -> Self {
        Self(ManuallyDrop::new(Arc::new(inner)))
    }

    #[inline]
    pub(super) fn inner(&self) -> &Inner {
        &self.0
    }

    /// Another handle to the same tensor.
    #[inline(never)]
    pub fn shallow_clone(&self) -> Self {
        Self(ManuallyDrop::new(Arc::clone(&self.0)))
    }

    /// Lays typed elements over a storage, checking that they fit in it and that it is aligned for `dtype`.
    pub fn from_storage(storage: Storage, dtype: DType, layout: Layout) -> Result<Self> {
        layout.check_fits(storage.nbytes() / dtype.size())?;
        ensure!(
            storage.as_ptr().addr().is_multiple_of(dtype.alignment()),
            "{dtype} data must start at a multiple of {} bytes; from_bytes copies it there",
            dtype.alignment()
        );
        Ok(Self::from_inner(Inner { storage, layout, dtype, name: None, history: History::default() }))
    }

    /// A tensor with a packed layout and unspecified values, for a kernel to write.
    #[inline]
    pub(crate) fn allocate(layout: Layout, dtype: DType, device: Device) -> Result<Self> {
        let storage = backend::of(device)?.allocate(layout.numel() * dtype.size());
        let storage = storage.map_err(|error| error.context(format_args!("{dtype} {:?}", layout.shape())))?;
        debug_assert!(layout.span().end <= layout.numel());
        Ok(Self::from_inner(Inner { storage, layout, dtype, name: None, history: History::default() }))
    }

    /// The same memory through another layout, with no gradient of its own yet.
    ///
    /// If `linked`, a recorded write through either tensor reaches the gradient of the other.
    #[inline]
    pub(crate) fn try_alias(&self, layout: Layout, linked: bool) -> Result<Self> {
        layout.check_fits(self.slots())?;
        Ok(Self::from_inner(self.alias(layout, linked)))
    }

    #[inline]
    pub(super) fn alias(&self, layout: Layout, linked: bool) -> Inner {
        let history = if linked { History::view_of(self) } else { History::default() };
        Inner { storage: self.0.storage.clone(), layout, dtype: self.0.dtype, name: None, history }
    }

    /// The same memory as another dtype, cut off from the graph.
    pub(crate) fn retyped(&self, dtype: DType, layout: Layout) -> Result<Self> {
        Self::from_storage(self.0.storage.clone(), dtype, layout)
    }

    /// How many elements the storage holds.
    pub(crate) fn slots(&self) -> usize {
        self.0.storage.nbytes() >> self.0.dtype.size().trailing_zeros()
    }

    pub(crate) fn is_same_handle(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether no other handle or view reaches this tensor's memory.
    pub(crate) fn is_unique(&self) -> bool {
        let base = self.0.history.base.as_ref();
        Arc::strong_count(&self.0) == 1
            && base.is_none_or(|base| Arc::strong_count(&base.0) == 1)
            && self.0.storage.handles() == 1 + usize::from(base.is_some())
    }
}
