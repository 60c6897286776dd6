//! Kernels of your own in CUDA C, and a report on the CUDA installation.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::CString;
use std::fmt;
use std::sync::Mutex;

use crate::backend::accelerator::{Work, lock};
use crate::backend::cuda::{self, Description, Function, Gpu, compiler};
pub use crate::backend::cuda::{Geometry, report};
use crate::base::error::{bail, ensure};
use crate::base::sealed::Sealed;
use crate::storage::{Access, Locks};
use crate::{DType, Device, Element, Error, Result, Scalar, Tensor};

/// What a kernel is checked against where there is no GPU: the A100.
const DEFAULT_CAPABILITY: i32 = 80;

/// A `__global__` function in CUDA C.
///
/// ```no_run
/// use tensorbook::cuda::{CudaKernel, Geometry};
/// use tensorbook::prelude::*;
///
/// let scale = CudaKernel::new("scale", r#"
///     extern "C" __global__ void scale(float* y, const float* x, float factor, int n) {
///         int i = blockIdx.x * blockDim.x + threadIdx.x;
///         if (i < n) y[i] = factor * x[i];
///     }"#)?;
/// let x = Tensor::ones([1000]).to(Device::Cuda(0));
/// let y = x.zeros_like();
/// // SAFETY: both tensors hold 1000 floats.
/// unsafe { scale.launch(Geometry::covering(1000), &[&y], &[&x, &2.0f32, &1000i32]) }?;
/// # Ok::<(), tensorbook::Error>(())
/// ```
pub struct CudaKernel {
    name: String,
    source: String,
    loaded: Mutex<HashMap<usize, Function>>,
}

/// A tensor, which a kernel receives as a pointer to its first element, or a number.
pub trait Argument: Sealed {
    #[doc(hidden)]
    fn value(&self) -> RawArgument<'_>;
}

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum RawArgument<'a> {
    Tensor(&'a Tensor),
    Number(Scalar, DType),
}

impl Argument for Tensor {
    fn value(&self) -> RawArgument<'_> {
        RawArgument::Tensor(self)
    }
}

impl<T: Element> Argument for T {
    fn value(&self) -> RawArgument<'_> {
        // A `u32` is held in tensors as an `I64`, but is passed as the four bytes that it is.
        RawArgument::Number(
            (*self).into(),
            if size_of::<T>() == 4 && T::DTYPE == DType::I64 { DType::I32 } else { T::DTYPE },
        )
    }
}

impl<'a> RawArgument<'a> {
    fn tensor(self) -> Option<&'a Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    fn size(self) -> usize {
        if let Self::Number(_, dtype) = self { dtype.size() } else { size_of::<u64>() }
    }

    fn word(self) -> u64 {
        match self {
            Self::Tensor(tensor) => tensor.data_ptr() as u64,
            Self::Number(value, dtype) => value.encode(dtype),
        }
    }
}

impl CudaKernel {
    /// Compiles `source`, which declares `name` as `extern "C" __global__`. This needs NVRTC but no GPU.
    pub fn new(name: &str, source: &str) -> Result<Self> {
        let capability = if cuda::count() > 0 { Description::of(0)?.capability } else { DEFAULT_CAPABILITY };
        compiler::compile(source, compiler::architecture(capability)?, &[])?;
        Ok(Self { name: name.into(), source: source.into(), loaded: Mutex::default() })
    }

    /// Queues the kernel on the current stream. Its parameters are the `outputs`, then the `inputs`.
    ///
    /// The tensors are contiguous and on one GPU; `storage()` gives the memory behind any view. No gradient is
    /// recorded.
    ///
    /// # Safety
    /// The arguments must have the types of the parameters. The kernel must keep within its tensors, and write
    /// only the `outputs`.
    pub unsafe fn launch(
        &self,
        geometry: Geometry,
        outputs: &[&Tensor],
        inputs: &[&dyn Argument],
    ) -> Result<()> {
        let values =
            outputs.iter().map(|tensor| tensor.value()).chain(inputs.iter().map(|input| input.value()));
        // SAFETY: the caller's promise.
        unsafe { self.queue(geometry, &values.collect::<Vec<_>>(), outputs.len()) }
            .map_err(|error| error.context(&self.name))
    }

    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn queue(&self, geometry: Geometry, values: &[RawArgument], outputs: usize) -> Result<()> {
        let tensors: Vec<_> = values.iter().filter_map(|value| value.tensor()).collect();
        let ordinal = common_gpu(&tensors)?;
        let function = self.function(ordinal)?;
        if let Some(sizes) = function.parameter_sizes()? {
            check_sizes(&sizes, values)?;
        }
        let threads: u128 = geometry.block.iter().map(|&size| u128::from(size)).product();
        ensure!(
            (1..=1024).contains(&threads),
            "a block has from 1 to 1024 threads, not {:?}",
            geometry.block
        );
        if geometry.grid.contains(&0) {
            return Ok(());
        }
        let access = |at| if at < outputs { Access::Write } else { Access::Read };
        let storages: Vec<_> =
            tensors.iter().enumerate().map(|(at, tensor)| (tensor.raw_storage(), access(at))).collect();
        let _locks = Locks::new(storages.iter().copied())?;
        let mut words: Vec<_> = values.iter().map(|value| value.word()).collect();
        let mut parameters: Vec<_> = words.iter_mut().map(|word| std::ptr::from_mut(word).cast()).collect();
        // SAFETY: the caller's promise, and the queue contract.
        cuda::start(ordinal)?.submit(Work::Kernel(self.name.clone().into()), &storages, &mut |queue| unsafe {
            function.launch(queue, geometry, &mut parameters)
        })
    }

    fn function(&self, ordinal: usize) -> Result<Function> {
        let mut loaded = lock(&self.loaded);
        if let Some(function) = loaded.get(&ordinal) {
            return Ok(*function);
        }
        let gpu = Gpu::of(cuda::start(ordinal)?);
        let name = CString::new(&*self.name).map_err(|_| Error::new("the name holds a NUL character"))?;
        let function = gpu.load(&compiler::compile(&self.source, gpu.architecture, &[])?, &name)?;
        Ok(*loaded.entry(ordinal).or_insert(function))
    }
}

fn common_gpu(tensors: &[&Tensor]) -> Result<usize> {
    let Some(first) = tensors.first() else { bail!("a kernel needs a tensor, which tells it its GPU") };
    let device = first.device();
    let Device::Cuda(ordinal) = device else {
        bail!(
            "CUDA C runs only on a GPU, but {} is on {device}; move it with .to(Device::Cuda(0))",
            first.describe()
        )
    };
    for tensor in tensors {
        let (subject, own) = (tensor.describe(), tensor.device());
        ensure!(own == device, "{subject} is on {own}, not {device}; move it with .to(Device::{device:?})");
        ensure!(
            tensor.is_contiguous(),
            "{subject} has strides {:?}; pass contiguous() and copy_ back what the kernel writes, or pass \
             storage() if the kernel follows strides itself",
            tensor.strides()
        );
    }
    Ok(ordinal)
}

fn check_sizes(sizes: &[usize], values: &[RawArgument]) -> Result<()> {
    ensure!(sizes.len() == values.len(), "the kernel has {} parameters, not {}", sizes.len(), values.len());
    for (at, (size, value)) in sizes.iter().zip(values).enumerate() {
        ensure!(
            *size == value.size(),
            "parameter {at} takes {size} bytes, not {}; a float is an f32, an int an i32, and a pointer a tensor",
            value.size()
        );
    }
    Ok(())
}

impl fmt::Debug for CudaKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CudaKernel({:?})", self.name)
    }
}
