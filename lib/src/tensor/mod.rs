//! The tensor handle, and how data gets into and out of it.

pub(crate) mod graph;
mod handle;
mod kernels;
mod nested;
mod raw;
mod read;

use handle::Inner;
pub use handle::Tensor;
pub use nested::TensorData;
pub use raw::Descriptor;

use crate::base::error::OrPanic;
use crate::layout::{Indices, Int, axis};
use crate::{DType, Device, Layout, Shape, Storage, Strides};

impl Tensor {
    /// The size of each axis.
    pub fn shape(&self) -> Shape {
        self.layout().shape().into()
    }

    /// The size of one axis, which may be counted from the end.
    #[track_caller]
    pub fn size(&self, dim: impl Int) -> usize {
        self.dims()[self.axis("size", dim.to_isize())]
    }

    /// How many slots of the storage one step along each axis moves.
    pub fn strides(&self) -> Strides {
        self.layout().strides().into()
    }

    /// The slot of the storage that holds the first element.
    pub fn offset(&self) -> usize {
        self.layout().offset()
    }

    /// The shape, strides and offset together.
    pub fn layout(&self) -> &Layout {
        &self.inner().layout
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.layout().ndim()
    }

    /// The number of axes, under PyTorch's other name for it.
    pub fn dim(&self) -> usize {
        self.ndim()
    }

    /// The number of elements.
    pub fn numel(&self) -> usize {
        self.layout().numel()
    }

    /// The bytes that a copy would take. A view may use fewer, or lie in a larger storage.
    pub fn nbytes(&self) -> usize {
        self.numel() * self.dtype().size()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.inner().dtype
    }

    /// Where the elements are.
    pub fn device(&self) -> Device {
        self.raw_storage().device()
    }

    /// Whether the elements lie one after another in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.layout().is_contiguous()
    }

    /// Whether both tensors are views of one storage, or of the same adopted memory.
    pub fn shares_storage(&self, other: impl AsRef<Tensor>) -> bool {
        let (ours, theirs) = (self.raw_storage(), other.as_ref().raw_storage());
        ours.id() == theirs.id() || ours.overlaps(0..ours.nbytes(), theirs, 0..theirs.nbytes())
    }

    /// The untyped memory behind this tensor.
    pub fn raw_storage(&self) -> &Storage {
        &self.inner().storage
    }

    /// The name that displays and files use.
    pub fn name(&self) -> Option<&str> {
        self.inner().name.as_deref()
    }

    /// The same tensor, with its memory and its gradient, under a name.
    #[must_use = "this returns a named handle and leaves the original as it is"]
    pub fn named(&self, name: impl AsRef<str>) -> Self {
        self.with_name(name.as_ref())
    }

    fn with_name(&self, name: &str) -> Self {
        let named =
            Self::from_inner(Inner { name: Some(name.into()), ..self.alias(self.layout().clone(), true) });
        named.set_node(self.node().inspect(|node| node.state().name = Some(name.into())));
        named
    }

    /// Every index in row-major order, each with the number of axes that end there.
    pub fn indices(&self) -> Indices {
        self.layout().indices()
    }

    /// The shape, borrowed.
    #[inline]
    pub(crate) fn dims(&self) -> &[usize] {
        self.layout().shape()
    }

    /// The axis that `dim` means.
    #[track_caller]
    pub(crate) fn axis(&self, op: &str, dim: isize) -> usize {
        axis(dim, self.dims()).or_panic(op)
    }

    /// The dtype and shape as errors give them, such as `f32 [2, 3]`.
    pub(crate) fn describe(&self) -> String {
        let name = self.name().map(|name| format!("{name:?} ")).unwrap_or_default();
        format!("{name}{} {:?}", self.dtype(), self.dims())
    }
}

impl AsRef<Tensor> for Tensor {
    fn as_ref(&self) -> &Self {
        self
    }
}
