//! A compiled kernel, loaded on one GPU.

use std::ffi::{CStr, c_void};

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result as cu};

use super::context::{Context, CudaStream, Handle};
use super::libraries::driver_function;
use crate::backend::accelerator::{Queue, concrete};
use crate::{Error, Result};

/// How many threads run a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The number of blocks along x, y and z.
    pub grid: [u32; 3],
    /// The number of threads in a block along x, y and z.
    pub block: [u32; 3],
    /// The bytes of `extern __shared__` memory for each block.
    pub shared_bytes: u32,
}

impl Geometry {
    /// `blocks` blocks of `threads` threads, both along x.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }

    /// At least `count` threads along x, in blocks of 256.
    pub fn covering(count: usize) -> Self {
        Self::new(count.div_ceil(256).try_into().unwrap_or(u32::MAX), 256)
    }
}

/// Its module is never unloaded, since a stream may still be running it.
#[derive(Clone, Copy)]
pub(crate) struct Function {
    context: Context,
    raw: Handle<sys::CUfunction>,
}

impl Function {
    /// `cubin` is what NVRTC made for this GPU.
    pub(super) fn load(context: Context, cubin: &[u8], name: &CStr) -> Result<Self> {
        // SAFETY: the image is whole, and the module stays loaded.
        let found = context.call(|| unsafe {
            match cu::module::get_function(cu::module::load_data(cubin.as_ptr().cast())?, name.into()) {
                Err(DriverError(CUresult::CUDA_ERROR_NOT_FOUND)) => Ok(None),
                outcome => outcome.map(Some),
            }
        })?;
        let missing =
            || Error::new(format!("there is no kernel {name:?}; declare it extern \"C\" __global__"));
        Ok(Self { context, raw: Handle(found.ok_or_else(missing)?) })
    }

    /// The size of each parameter. Drivers before CUDA 12.4 cannot tell.
    pub fn parameter_sizes(&self) -> Result<Option<Vec<usize>>> {
        type Info = unsafe extern "C" fn(sys::CUfunction, usize, *mut usize, *mut usize) -> CUresult;
        // SAFETY: that is the function's type.
        let info = unsafe { driver_function::<Info>("cuFuncGetParamInfo") };
        let size_of = |info: Info, at| {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the function is loaded; a position past its parameters gives an error.
            unsafe { info(self.raw.0, at, &mut offset, &mut size) }.result().ok().map(|()| size)
        };
        self.context.call(|| Ok(info.map(|info| (0..).map_while(|at| size_of(info, at)).collect())))
    }

    /// # Safety
    /// `parameters` point to a value for each of the kernel's, with which it keeps within memory that stays
    /// valid, and free of races, until it has run.
    pub unsafe fn launch(
        &self,
        queue: &dyn Queue,
        geometry: Geometry,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let (Geometry { grid, block, shared_bytes }, stream) =
            (geometry, concrete::<CudaStream>(queue).raw());
        // SAFETY: the caller's promise.
        self.context.call(|| unsafe {
            cu::launch_kernel(self.raw.0, grid.into(), block.into(), shared_bytes, stream, parameters)
        })
    }
}
