//! Pinned memory, and copies between the host and a device that the host does not wait for.

use crate::backend;
use crate::backend::accelerator::{Direction, pinned};
use crate::base::error::{OrPanic, bail, ensure};
use crate::{Device, Layout, Result, Tensor};

impl Tensor {
    /// A CPU tensor in pinned memory, which a device can copy while the host goes on; itself if it is so already.
    #[track_caller]
    pub fn pin_memory(&self) -> Self {
        if self.is_pinned() {
            return self.shallow_clone();
        }
        self.pinned_copy().or_panic("pin_memory").record_copy("pin_memory", self)
    }

    /// Whether the tensor lies in pinned memory.
    pub fn is_pinned(&self) -> bool {
        pinned::is_pinned(self.raw_storage())
    }

    /// As [`to`](Self::to), but only queues the copy, on the current stream of the device involved.
    ///
    /// A CPU tensor that is not pinned is first copied to pinned memory. A result on the CPU is pinned, and
    /// reading it waits for the copy.
    #[track_caller]
    pub fn to_async(&self, device: Device) -> Self {
        if self.device() == device {
            return self.shallow_clone();
        }
        let moved = self.moved_async(device).or_panic("to_async").record_copy("to_async", self);
        self.name().map_or_else(|| moved.shallow_clone(), |name| moved.named(name))
    }

    /// Queues a copy into this tensor, between pinned memory and a device, with no new memory.
    ///
    /// Both tensors have the same dtype, shape and strides, no gaps and no gradient.
    #[track_caller]
    pub fn copy_async_(&self, source: impl AsRef<Tensor>) -> Self {
        self.queue_copy_from(source.as_ref())
    }

    #[track_caller]
    fn queue_copy_from(&self, source: &Self) -> Self {
        self.check_twin(source).and_then(|()| self.queue_copy(source)).or_panic("copy_async_");
        self.shallow_clone()
    }

    fn check_twin(&self, source: &Self) -> Result<()> {
        let steps = |tensor: &Self| tensor.layout().axes().filter(|(size, _)| *size > 1).collect::<Vec<_>>();
        let alike = self.dtype() == source.dtype() && self.dims() == source.dims();
        ensure!(
            alike && (self.numel() == 0 || steps(self) == steps(source) && self.layout().is_dense()),
            "{} with strides {:?} and {} with strides {:?} are not the same run of bytes; copy_ takes any pair",
            self.describe(),
            self.strides(),
            source.describe(),
            source.strides()
        );
        ensure!(!self.requires_grad() && !source.requires_grad(), "no gradient is recorded; detach() first");
        Ok(())
    }

    fn moved_async(&self, device: Device) -> Result<Self> {
        let source = match (self.device(), device) {
            (Device::Cpu, _) if self.is_pinned() && self.layout().is_dense() => self.detach(),
            (Device::Cpu, _) => self.pinned_copy()?,
            (_, Device::Cpu) if self.layout().is_dense() => self.detach(),
            (_, Device::Cpu) => self.copy_as(self.layout().compact(), self.dtype())?,
            _ => return self.moved_async(Device::Cpu)?.moved_async(device),
        };
        let target = source.twin_on(device)?;
        target.queue_copy(&source)?;
        Ok(target)
    }

    fn pinned_copy(&self) -> Result<Self> {
        let source = self.moved_to(Device::Cpu)?;
        let copy = source.twin_on(Device::Cpu)?;
        copy.assign(source.operand())?;
        Ok(copy)
    }

    /// Room for the elements, pinned if on the CPU, with the same strides if they leave no gaps.
    fn twin_on(&self, device: Device) -> Result<Self> {
        let storage = match device {
            Device::Cpu => backend::allocate_pinned(self.nbytes())?,
            _ => backend::accelerator(device)?.storage(self.nbytes())?,
        };
        let layout: Layout = match self.layout() {
            layout if layout.numel() > 0 && layout.is_dense() => {
                layout.at_offset(layout.offset() - layout.span().start)
            }
            layout => layout.compact(),
        };
        Self::from_storage(storage, self.dtype(), layout)
    }

    fn queue_copy(&self, source: &Self) -> Result<()> {
        let (direction, host, device) = match (source.device(), self.device()) {
            (Device::Cpu, to) if to != Device::Cpu => (Direction::Upload, source, self),
            (from, Device::Cpu) if from != Device::Cpu => (Direction::Download, self, source),
            (from, to) => bail!("one side must be the CPU and one a device, not {from} and {to}; use copy_"),
        };
        ensure!(host.is_pinned(), "the CPU tensor is not pinned; make it with pin_memory()");
        if self.numel() == 0 {
            return Ok(());
        }
        let [host_start, device_start] =
            [host, device].map(|side| (side.raw_storage(), side.byte_span().start));
        backend::accelerator(device.device())?.copy_async(direction, host_start, device_start, self.nbytes())
    }
}
