//! The one interface between ops and devices. A back end sees storage and plans, never a tensor.

pub(crate) mod accelerator;
mod complex;
pub(crate) mod cpu;
pub(crate) mod cuda;
mod fused;
mod kernel;
pub(crate) mod numerics;
pub(crate) mod sim;

pub(crate) use fused::*;
pub(crate) use kernel::*;

use crate::base::error::bail;
use crate::base::host::check_interrupt;
use crate::base::profiler;
use crate::storage::{Access, Locks, Storage};
use crate::{Device, Result};
use accelerator::{Accelerator, pinned};

/// What a device does for the library. Work may be queued, but it takes effect in the order of the calls.
pub(crate) trait Backend: Sync {
    /// Memory with unspecified contents.
    fn allocate(&'static self, nbytes: usize) -> Result<Storage>;

    /// Copies bytes from the host to `start` in `target`, and is done with `source` when it returns.
    fn upload(&'static self, source: &[u8], target: &Storage, start: usize) -> Result<()>;

    /// Waits for earlier work, and copies the bytes from `start` in `source` to the host.
    fn download(&'static self, source: &Storage, start: usize, target: &mut [u8]) -> Result<()>;

    /// Runs a kernel. The operands are as [`Kernel`] describes, on this device, and locked.
    fn launch(&'static self, kernel: &Kernel, operands: &[Operand]) -> Result<()>;

    /// Whether it has the [`Fused`] kernels. Without them, ops are composed of the others.
    fn runs_fused(&self) -> bool {
        false
    }

    /// Whether it has at least those of softmax and the norms, for rows of this length.
    fn fuses_rows(&self, _len: usize) -> bool {
        self.runs_fused()
    }

    /// Whether it has [`Fused::Updates`], which [`runs_fused`](Self::runs_fused) does not promise.
    fn fuses_updates(&self) -> bool {
        false
    }

    /// Whether [`Kernel::Matmul`] takes f16 and bf16. Where it does not, they are widened first.
    fn multiplies_halves(&self) -> bool {
        false
    }

    /// Waits for all earlier work.
    fn synchronize(&'static self) -> Result<()>;
}

/// The back end of a device.
#[inline]
pub(crate) fn of(device: Device) -> Result<&'static dyn Backend> {
    match device {
        Device::Cpu => Ok(&cpu::Cpu),
        Device::Sim(_) | Device::Cuda(_) => Ok(accelerator(device)?),
    }
}

/// The accelerator behind a device, started on first use.
pub(crate) fn accelerator(device: Device) -> Result<&'static Accelerator> {
    match device {
        Device::Cpu => {
            bail!("the CPU has no streams or memory of its own; use a Device::Sim or Device::Cuda")
        }
        Device::Sim(ordinal) => sim::start(ordinal),
        Device::Cuda(ordinal) => cuda::start(ordinal),
    }
}

/// The devices that have been started. This starts none.
pub(crate) fn started() -> impl Iterator<Item = &'static Accelerator> {
    sim::started().chain(cuda::started())
}

/// Waits for the devices that were given work since the last call. A broken one thus complains only when used.
pub(crate) fn synchronize_busy() -> Result<()> {
    let busy = started().filter(|device| device.take_busy());
    busy.map(Accelerator::wait_until_idle).fold(Ok(()), Result::and)
}

/// Pinned memory with unspecified contents. Its pages are locked only where there is a GPU to need that.
pub(crate) fn allocate_pinned(nbytes: usize) -> Result<Storage> {
    pinned::allocate(nbytes, |size| cuda::page_locked(size).unwrap_or_else(|| pinned::host_region(size)))
}

/// Locks the operands and runs `kernel` on the device of the first.
pub(crate) fn launch(kernel: &Kernel, operands: &[Operand]) -> Result<()> {
    check_interrupt();
    if complex::needs_parts(kernel, operands) {
        return complex::launch(kernel, operands);
    }
    let outputs = kernel.outputs();
    let access = |at| if at < outputs { Access::Write } else { Access::Read };
    let storages =
        operands.iter().enumerate().filter_map(|(at, operand)| Some((operand.storage()?, access(at))));
    let device = operands[0].array().storage.device();
    assert!(storages.clone().all(|(storage, _)| storage.device() == device), "operands on several devices");
    let _locks = Locks::new(storages)?;
    let backend = of(device)?;
    if profiler::is_active() {
        return launch_timed(backend, kernel, operands);
    }
    backend.launch(kernel, operands)
}

#[cold]
fn launch_timed(backend: &'static dyn Backend, kernel: &Kernel, operands: &[Operand]) -> Result<()> {
    let values = |operand: &Operand| {
        let Array { dtype, layout, .. } = operand.array();
        let count: usize = layout.axes().filter(|(_, stride)| *stride != 0).map(|(size, _)| size).product();
        let (shape, is_contiguous) = (layout.shape().to_vec(), layout.is_contiguous());
        profiler::Values { dtype: dtype.name(), shape, nbytes: count * dtype.size(), is_contiguous }
    };
    let describe = || {
        let arrays = operands[kernel.outputs()..].iter().filter(|operand| operand.storage().is_some());
        let (mut inputs, output): (Vec<_>, _) = (arrays.map(values).collect(), values(&operands[0]));
        if let Kernel::Gather { .. } = kernel {
            inputs[0].nbytes = inputs[0].nbytes.min(output.nbytes);
        }
        let is_on_cpu = operands[0].array().storage.device() == Device::Cpu;
        profiler::Work::Kernel { is_copy: matches!(kernel, Kernel::Copy { .. }), is_on_cpu, inputs, output }
    };
    profiler::measure(describe, |is_timed| {
        backend.launch(kernel, operands)?;
        if is_timed { backend.synchronize() } else { Ok(()) }
    })
}
