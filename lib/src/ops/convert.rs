//! Copies that change the layout, dtype or device but not the values.

use crate::base::error::OrPanic;
use crate::base::sealed::Sealed;
use crate::layout::View;
use crate::{DType, Device, Layout, Result, Tensor};

/// A [`DType`] or a [`Device`], for [`Tensor::to`].
pub trait Target: Sealed {
    #[doc(hidden)]
    fn resolve(self, tensor: &Tensor) -> (DType, Device);
}

impl Target for DType {
    fn resolve(self, tensor: &Tensor) -> (DType, Device) {
        (self, tensor.device())
    }
}

impl Target for Device {
    fn resolve(self, tensor: &Tensor) -> (DType, Device) {
        (tensor.dtype(), self)
    }
}

impl Tensor {
    /// The tensor as another dtype or on another device; itself if it is so already.
    ///
    /// Floats become integers by dropping the fraction. Complex numbers do not become real: take
    /// [`real`](Self::real) or [`abs`](Self::abs). A dense tensor keeps the order of its axes in memory.
    #[track_caller]
    pub fn to(&self, target: impl Target) -> Self {
        let (dtype, device) = target.resolve(self);
        self.converted(dtype, device)
    }

    /// As [`to`](Self::to), but a missing or full device is an error and not a panic.
    #[track_caller]
    pub fn try_to(&self, target: impl Target) -> Result<Self> {
        let (dtype, device) = target.resolve(self);
        self.try_converted(dtype, device)
    }

    #[track_caller]
    fn converted(&self, dtype: DType, device: Device) -> Self {
        self.try_converted(dtype, device).or_panic("to")
    }

    #[track_caller]
    fn try_converted(&self, dtype: DType, device: Device) -> Result<Self> {
        if dtype == DType::Bool && self.dtype().is_complex() {
            Ok(self.ne(0))
        } else if dtype.is_complex()
            && let Some(complex) = super::complex::from_real(self, dtype)?
        {
            Ok(complex.record_copy("to", self))
        } else if dtype != self.dtype() {
            Ok(self.copy_as(self.layout().compact(), dtype)?.record_copy("to", self))
        } else if device != self.device() {
            let moved = self.moved_to(device)?.record_copy("to", self);
            Ok(self.name().map_or_else(|| moved.shallow_clone(), |name| moved.named(name)))
        } else {
            Ok(self.shallow_clone())
        }
    }

    /// The tensor in row-major order: itself if it is so already, else a copy.
    #[track_caller]
    pub fn contiguous(&self) -> Self {
        if self.is_contiguous() {
            return self.shallow_clone();
        }
        self.packed_as(self.dtype()).or_panic("contiguous").record_copy("contiguous", self)
    }

    /// An `[N, C, H, W]` tensor with the same shape and the channels last in memory, copied if need be.
    #[track_caller]
    pub fn channels_last(&self) -> Self {
        assert!(self.ndim() == 4, "channels_last: shape {:?} is not [N, C, H, W]", self.dims());
        let reordered = self.layout().view(View::Permute(&[0, 2, 3, 1])).or_panic("channels_last");
        if reordered.is_contiguous() {
            return self.shallow_clone();
        }
        let layout =
            Layout::contiguous(reordered.shape()).and_then(|nhwc| nhwc.view(View::Permute(&[0, 3, 1, 2])));
        let copy = layout.and_then(|layout| self.copy_as(layout, self.dtype()));
        copy.or_panic("channels_last").record_copy("channels_last", self)
    }
}

/// Copies the elements, as cloning a `Vec` does. Gradients flow back to the original.
impl Clone for Tensor {
    #[track_caller]
    fn clone(&self) -> Self {
        self.copy_as(self.layout().compact(), self.dtype()).or_panic("clone").record_copy("clone", self)
    }
}
