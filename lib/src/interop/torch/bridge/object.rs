//! References to libtorch's objects, and the crossing of memory in both directions.

use std::ffi::c_void;
use std::slice::from_raw_parts;

use super::abi::Strided;
use super::{Pointer, Tensors};
use crate::base::error::ensure;
use crate::interop::forward_strides;
use crate::interop::torch::codes;
use crate::storage::Export;
use crate::{Device, Error, Layout, Result, Storage, Tensor};

/// A counted reference to a tensor, a storage or a model.
pub struct Object(pub(super) Pointer);

// SAFETY: the count is atomic, and libtorch lets any thread use its objects.
unsafe impl Send for Object {}
// SAFETY: as above.
unsafe impl Sync for Object {}

fn bridge() -> &'static Tensors {
    super::tensors().expect("objects come from the loaded bridge")
}

impl Clone for Object {
    fn clone(&self) -> Self {
        Self::retained(self.0)
    }
}

impl Drop for Object {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that `self` holds.
        unsafe { (bridge().release)(self.0) };
    }
}

impl Object {
    fn retained(pointer: Pointer) -> Self {
        // SAFETY: both callers hold a reference that keeps the object alive.
        unsafe { (bridge().retain)(pointer) };
        Self(pointer)
    }

    /// A torch tensor over the memory of `tensor`, which must not run backwards. With a `sibling` that was lent
    /// the same storage, torch knows that the two alias.
    pub fn lend(tensor: &Tensor, sibling: Option<&Self>, requires_grad: bool) -> Result<Self> {
        /// # Safety
        /// `owner` is the boxed export below, and is not used again.
        unsafe extern "C" fn release(owner: *mut c_void) {
            // SAFETY: this is the box made below, which torch gives back once.
            drop(unsafe { Box::from_raw(owner.cast::<Export>()) });
        }

        let (lend, storage) = (super::tensors()?.lend, tensor.raw_storage());
        let (sizes, strides) = (tensor.dims(), forward_strides(tensor.layout()));
        let view = Strided {
            data: storage.as_ptr(),
            nbytes: storage.nbytes(),
            sizes: sizes.as_ptr(),
            strides: strides.as_ptr(),
            ndim: sizes.len(),
            offset: if tensor.numel() == 0 { 0 } else { tensor.offset() as i64 },
            scalar_type: codes::of_dtype(tensor.dtype()),
            cuda: codes::cuda_ordinal(storage.device())?.unwrap_or(-1),
            requires_grad,
            ..Strided::EMPTY
        };
        let owner = match sibling {
            Some(_) => std::ptr::null_mut(),
            None => Box::into_raw(Box::new(storage.export())).cast(),
        };
        // SAFETY: the layout fits the storage, which the owner or the sibling keeps alive.
        Ok(Self(unsafe { lend(&view, sibling.map(|sibling| sibling.0), owner, release) }))
    }

    /// Describes a tensor as it is now.
    #[inline]
    pub fn inspect(&self) -> Inspected<'_> {
        let mut view = Strided::EMPTY;
        // SAFETY: the object is alive, and only tensors are inspected.
        unsafe { (bridge().inspect)(self.0, &mut view) };
        Inspected { view, _tensor: self }
    }

    /// Tells torch's autograd that this tensor's memory has changed.
    pub fn mark_written(&self) {
        // SAFETY: as above.
        unsafe { (bridge().mark_written)(self.0) };
    }
}

/// The description of a torch tensor, good until torch next runs an operator on it.
pub struct Inspected<'a> {
    view: Strided,
    _tensor: &'a Object,
}

impl Inspected<'_> {
    pub fn requires_grad(&self) -> bool {
        self.view.requires_grad
    }

    /// Whether the values differ from those in memory, being negated, conjugated or all zero.
    pub fn is_lazy(&self) -> bool {
        self.view.is_lazy
    }

    pub fn scalar_type(&self) -> i8 {
        self.view.scalar_type
    }

    /// How often torch has written to the tensor.
    pub fn version(&self) -> u32 {
        self.view.version
    }

    pub fn lies_in(&self, storage: &Storage) -> bool {
        let Strided { has_memory, data, nbytes, .. } = self.view;
        has_memory
            && nbytes == storage.nbytes()
            && (nbytes == 0 || data == storage.as_ptr())
            && self.device() == storage.device()
    }

    fn device(&self) -> Device {
        usize::try_from(self.view.cuda).map_or(Device::Cpu, Device::Cuda)
    }

    /// Shares the whole of the tensor's storage, if it has an ordinary one.
    #[inline]
    pub fn adopt(&self) -> Option<Storage> {
        let owner = Box::new(Object::retained(self.view.storage?));
        // SAFETY: the owner keeps the storage alive, and inspecting has pinned it to this address.
        Some(
            unsafe { Storage::from_owner(self.view.data, self.view.nbytes, self.device(), true, owner) }
                .imported(),
        )
    }

    /// The tensor of ours over the same memory: in `storage` if that is known, and as a view of `viewed` if it can be.
    pub fn to_tensor(&self, storage: Option<&Storage>, viewed: Option<&Tensor>) -> Result<Tensor> {
        let (dtype, layout) = (codes::to_dtype(self.view.scalar_type)?, self.layout()?);
        ensure!(!self.is_lazy(), "the values are not those in memory");
        if let Some(base) =
            viewed.filter(|base| base.dtype() == dtype && base.requires_grad() == self.requires_grad())
        {
            return base.try_alias(layout, true);
        }
        let storage = storage.cloned().or_else(|| self.adopt());
        Tensor::from_storage(storage.ok_or_else(|| Error::new("the tensor has no storage"))?, dtype, layout)
    }

    #[inline]
    pub fn layout(&self) -> Result<Layout> {
        let Strided { has_memory, sizes, strides, ndim, offset, .. } = self.view;
        ensure!(
            has_memory,
            "the tensor is sparse, nested, or on a device other than the CPU and CUDA; torch's to_dense or to \
             converts it"
        );
        // SAFETY: both lists have `ndim` items and belong to the tensor, and no size is negative.
        let (shape, strides) = unsafe { (from_raw_parts(sizes, ndim), from_raw_parts(strides, ndim)) };
        Layout::new(shape, strides, offset as usize)
    }
}
