//! NVIDIA GPUs. The libraries are loaded, and each kernel is compiled, when first needed.
#![allow(unsafe_code)]

mod cache;
pub(crate) mod compiler;
mod context;
mod cublas;
mod function;
mod fused;
mod index;
mod launch;
mod libraries;
mod lines;
mod map;
mod matmul;
mod probe;
mod reduce;
mod report;
mod source;

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Mutex, OnceLock};

use context::{Context, CudaStream, Handle, explain};
use cudarc::driver::result as cu;
use cudarc::driver::sys::{CUdevice, CUdevice_attribute};
pub(crate) use function::Function;
pub use function::Geometry;
use index::FaultBox;
use launch::Job;
pub use report::report;
use source::{THREADS, Term, Variant};

use super::accelerator::{Accelerator, Driver, Queue, Region, Slot, concrete, lock};
use super::{Kernel, Operand};
use crate::base::error::bail;
use crate::{Device, Error, Result};

static DEVICES: OnceLock<Vec<Slot>> = OnceLock::new();

/// How many GPUs the driver sees, or 0 without one.
pub(crate) fn count() -> usize {
    libraries::driver().ok().and_then(|_| cu::device::get_count().ok()).unwrap_or(0) as usize
}

/// Whether this is simply a machine without a GPU.
pub(crate) fn is_absent() -> bool {
    libraries::driver().is_err_and(|problem| problem.is_absence)
}

pub(crate) fn start(ordinal: usize) -> Result<&'static Accelerator> {
    let device = Device::Cuda(ordinal);
    let unavailable = |error: Error| {
        error.context(format_args!("{device} is not available")).with_kind(crate::ErrorKind::Device)
    };
    if DEVICES.get().is_none() {
        libraries::driver().map_err(|problem| unavailable(problem.into()))?;
    }
    let slots = DEVICES.get_or_init(|| (0..count()).map(|_| Slot::new()).collect());
    let Some(slot) = slots.get(ordinal) else {
        bail!("there is no {device}; the driver sees {} GPU(s), numbered from cuda:0", slots.len())
    };
    slot.get_or_start(|| Gpu::start(ordinal).map_err(unavailable))
}

pub(crate) fn started() -> impl Iterator<Item = &'static Accelerator> {
    DEVICES.get().into_iter().flatten().filter_map(Slot::get)
}

/// Page-locked main memory, if there is a GPU to use it.
pub(crate) fn page_locked(nbytes: usize) -> Option<Result<Region>> {
    let device = started().next().or_else(|| start(0).ok())?;
    Some(Gpu::of(device).context.allocate_page_locked(nbytes))
}

/// What can be known of a GPU without starting it.
pub(crate) struct Description {
    raw: CUdevice,
    pub name: String,
    /// Such as 86 for 8.6.
    pub capability: i32,
    pub memory: usize,
    resident_threads: usize,
}

impl Description {
    /// `ordinal` is below [`count`].
    pub fn of(ordinal: usize) -> Result<Self> {
        use CUdevice_attribute::*;
        let describe = || {
            let raw = cu::device::get(ordinal as i32)?;
            // SAFETY: the driver gave `raw`.
            let (attribute, memory) = unsafe {
                (|attribute| cu::device::get_attribute(raw, attribute), cu::device::total_mem(raw)?)
            };
            let capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let threads = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                * attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
            Ok(Self {
                raw,
                name: cu::device::get_name(raw)?,
                capability,
                memory,
                resident_threads: threads as usize,
            })
        };
        describe().map_err(|error| explain(Device::Cuda(ordinal), error))
    }
}

pub(crate) struct Gpu {
    context: Context,
    description: Description,
    /// What its kernels are compiled for.
    pub architecture: i32,
    /// How many blocks it runs at once.
    resident_blocks: usize,
    fault: FaultBox,
    functions: Mutex<HashMap<Variant, Function>>,
    cublas: Mutex<Option<Handle<cudarc::cublas::sys::cublasHandle_t>>>,
}

impl Gpu {
    fn start(ordinal: usize) -> Result<Accelerator> {
        let (device, description) = (Device::Cuda(ordinal), Description::of(ordinal)?);
        let (capacity, architecture) = (description.memory, compiler::architecture(description.capability)?);
        let context = Context::retain(device, description.raw)?;
        probe::run(context, architecture)?;
        let gpu = Self {
            architecture,
            context,
            fault: FaultBox::new(context)?,
            resident_blocks: description.resident_threads / THREADS,
            description,
            functions: Mutex::default(),
            cublas: Mutex::default(),
        };
        Accelerator::new(device, Box::new(gpu), capacity)
    }

    /// The driver of a CUDA device.
    pub fn of(device: &Accelerator) -> &Self {
        concrete(&*device.driver)
    }

    /// Loads a cubin that was compiled for [`architecture`](Self::architecture).
    pub fn load(&self, cubin: &[u8], name: &CStr) -> Result<Function> {
        Function::load(self.context, cubin, name)
    }

    fn function(&self, variant: &Variant) -> Result<Function> {
        if let Some(function) = lock(&self.functions).get(variant) {
            return Ok(*function);
        }
        // Fusing a product into a sum would round otherwise than the CPU does.
        let cubin = compiler::compile(&variant.source(), self.architecture, &["-fmad=false"])?;
        let function = self.load(&cubin, c"kernel")?;
        lock(&self.functions).insert(variant.clone(), function);
        Ok(function)
    }
}

impl Driver for Gpu {
    fn name(&self) -> &str {
        &self.description.name
    }

    fn total_memory(&self) -> Option<usize> {
        Some(self.description.memory)
    }

    fn allocate(&self, nbytes: usize) -> Result<Option<Region>> {
        self.context.allocate(nbytes)
    }

    fn default_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CudaStream::legacy_default(self.context)))
    }

    fn new_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CudaStream::new(self.context)?))
    }

    fn launch(&self, device: &'static Accelerator, kernel: &Kernel, operands: &[Operand]) -> Result<()> {
        let job = Job { device, gpu: self, name: kernel.name(), operands, outputs: kernel.outputs() };
        match kernel {
            Kernel::Copy { plan } => map::copy(job, plan),
            Kernel::Map { formula, compute, plan } => map::map(job, Term::of(Some(formula)), *compute, plan),
            Kernel::Reduce { reduction, plan } => reduce::reduce(job, reduction, &plan.axes),
            Kernel::Matmul { batch } => matmul::matmul(job, batch),
            Kernel::Random { distribution, key } => map::random(job, *distribution, *key),
            Kernel::Gather { axis, plan } => index::gather(job, *axis, plan),
            Kernel::Scatter { axis, fold, plan } => index::scatter(job, *axis, *fold, plan),
            Kernel::Scan { outer, len, inner } => lines::scan(job, [*outer, *len, *inner]),
            Kernel::ArgSort { len, keep, descending } => lines::argsort(job, *len, *keep, *descending),
            Kernel::Fused(kernel) => fused::launch(job, kernel),
        }
    }

    fn fuses_rows(&self, len: usize) -> bool {
        len <= fused::LONGEST_ROW
    }

    fn fuses_updates(&self) -> bool {
        true
    }

    fn multiplies_halves(&self) -> bool {
        true
    }

    fn take_fault(&self) -> Result<()> {
        self.fault.take(self.context.device)
    }
}
