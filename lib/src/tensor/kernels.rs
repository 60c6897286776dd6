//! Tensors as a back end sees them, and the copies that everything else is built on. Nothing here is recorded.

use std::ops::Range;

use super::Tensor;
use crate::backend::{self, Array, Kernel, Operand};
use crate::layout::plan::Plan;
use crate::storage::{Access, Locks};
use crate::{DType, Device, Layout, Result, Storage};

impl Tensor {
    pub(crate) fn operand(&self) -> Operand<'_> {
        self.operand_with(self.layout())
    }

    /// The storage through a layout that the caller has derived from this tensor's own.
    pub(crate) fn operand_with<'a>(&'a self, layout: &'a Layout) -> Operand<'a> {
        debug_assert!(layout.check_fits(self.slots()).is_ok());
        Operand::Array(Array { storage: self.raw_storage(), dtype: self.dtype(), layout })
    }

    /// A contiguous tensor with unspecified values, on this tensor's device.
    #[inline]
    pub(crate) fn blank(&self, shape: &[usize], dtype: DType) -> Result<Self> {
        Self::allocate(Layout::contiguous(shape)?, dtype, self.device())
    }

    /// Runs a kernel that writes this tensor, unless it has no elements.
    pub(crate) fn written_by(self, kernel: &Kernel, others: &[&Self]) -> Result<Self> {
        if self.numel() > 0 {
            let operands = std::iter::once(&self).chain(others.iter().copied()).map(Self::operand);
            backend::launch(kernel, &operands.collect::<smallvec::SmallVec<[_; 4]>>())?;
        }
        Ok(self)
    }

    /// Whether an op on this tensor can use a fused kernel.
    pub(crate) fn can_fuse(&self) -> bool {
        self.numel() > 0 && backend::of(self.device()).is_ok_and(|backend| backend.runs_fused())
    }

    /// The same for softmax and the norms, over rows of `len`.
    pub(crate) fn can_fuse_rows(&self, len: usize) -> bool {
        self.numel() > 0 && backend::of(self.device()).is_ok_and(|backend| backend.fuses_rows(len))
    }

    /// Overwrites the elements from a source on the same device, which broadcasts and lies elsewhere.
    pub(crate) fn assign(&self, source: Operand) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        let operands = [self.operand(), source];
        let plan = Plan::new(self.dims(), operands.iter().map(Operand::layout), 0);
        backend::launch(&Kernel::Copy { plan }, &operands)
    }

    /// A copy in a packed layout of the same shape.
    #[inline]
    pub(crate) fn copy_as(&self, layout: Layout, dtype: DType) -> Result<Self> {
        let copy = Self::allocate(layout, dtype, self.device())?;
        copy.assign(self.operand())?;
        Ok(copy)
    }

    /// The elements in row-major order as `dtype`, copied only if they are not so already.
    pub(crate) fn packed_as(&self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype && self.is_contiguous() {
            return Ok(self.shallow_clone());
        }
        self.copy_as(Layout::contiguous(self.dims())?, dtype)
    }

    /// The elements on `device`, copied only if they are elsewhere. A dense tensor keeps its strides.
    pub(crate) fn moved_to(&self, device: Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.shallow_clone());
        }
        let target = backend::of(device)?;
        if !self.layout().is_dense() {
            return self.copy_as(self.layout().compact(), self.dtype())?.moved_to(device);
        }
        let (bytes, source) = (self.byte_span(), self.raw_storage());
        let storage = match self.device() {
            Device::Cpu => {
                let storage = target.allocate(bytes.len())?;
                source.read(|host| target.upload(&host[bytes], &storage, 0))??;
                storage
            }
            from if device == Device::Cpu => {
                let storage = Storage::on_host(bytes.len(), false)?;
                let _locks = Locks::new([(source, Access::Read)].into_iter())?;
                storage.write(|host| {
                    backend::of(from)?.download(source, bytes.start, &mut host[..bytes.len()])
                })??;
                storage
            }
            _ => return self.moved_to(Device::Cpu)?.moved_to(device),
        };
        let offset = if self.numel() == 0 { 0 } else { self.offset() - self.layout().span().start };
        Self::from_storage(storage, self.dtype(), self.layout().at_offset(offset))
    }

    /// The bytes of the storage from the lowest element to the highest.
    pub(crate) fn byte_span(&self) -> Range<usize> {
        let (span, size) = (self.layout().span(), self.dtype().size());
        span.start * size..span.end * size
    }

    /// Whether the address ranges of the two tensors meet.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.raw_storage().overlaps(self.byte_span(), other.raw_storage(), other.byte_span())
    }
}
