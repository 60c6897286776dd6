//! Matrix products: cuBLAS for floats, and a sum of products for what it cannot do.

use std::ffi::c_void;

use cudarc::cublas::result::CublasError;
use cudarc::cublas::sys::{self, cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType_t};

use super::Gpu;
use super::context::{CudaStream, Handle};
use super::cublas::Cublas;
use super::launch::{Job, address};
use super::reduce::reduce;
use crate::backend::accelerator::{Work, accesses, concrete, lock};
use crate::backend::{Array, Fold, Reduction};
use crate::formula::table;
use crate::layout::plan::{self, Axis, Cursor, Plan};
use crate::{DType, Error, Result, Scalar};

/// The sizes and strides of the last two axes.
#[derive(Clone, Copy)]
struct Matrix {
    rows: (usize, isize),
    cols: (usize, isize),
}

impl Matrix {
    fn of(array: Array) -> Self {
        let mut axes = array.layout.axes().rev();
        let mut next = || axes.next().expect("a matrix has two axes");
        Self { cols: next(), rows: next() }
    }

    /// How cuBLAS, whose matrices are column-major, reads the transpose of this one, and the pitch.
    fn transposed(self) -> Option<(cublasOperation_t, i32)> {
        let pitch = |(len, step): (usize, isize), (count, pitch): (usize, isize)| {
            let pitch = if count == 1 { len as isize } else { pitch };
            i32::try_from(pitch).ok().filter(|_| (len == 1 || step == 1) && pitch >= len as isize)
        };
        let row_major = pitch(self.cols, self.rows).map(|pitch| (cublasOperation_t::CUBLAS_OP_N, pitch));
        row_major.or_else(|| Some((cublasOperation_t::CUBLAS_OP_T, pitch(self.rows, self.cols)?)))
    }
}

/// A product in cuBLAS's terms. It computes `outputᵀ = rightᵀ leftᵀ`.
struct Gemm {
    data: cudaDataType_t,
    compute: cublasComputeType_t,
    /// Columns, rows and depth.
    sizes: [i32; 3],
    /// Of the output, the left and the right.
    matrices: [(cublasOperation_t, i32); 3],
}

impl Gemm {
    fn new(dtype: DType, [output, left, right]: [Matrix; 3]) -> Option<Self> {
        // These compute types never round to TF32.
        let (data, compute) = match dtype {
            DType::F16 => (cudaDataType_t::CUDA_R_16F, cublasComputeType_t::CUBLAS_COMPUTE_32F),
            DType::BF16 => (cudaDataType_t::CUDA_R_16BF, cublasComputeType_t::CUBLAS_COMPUTE_32F),
            DType::F32 => (cudaDataType_t::CUDA_R_32F, cublasComputeType_t::CUBLAS_COMPUTE_32F),
            DType::F64 => (cudaDataType_t::CUDA_R_64F, cublasComputeType_t::CUBLAS_COMPUTE_64F),
            _ => return None,
        };
        let size = |(size, _): (usize, isize)| i32::try_from(size).ok();
        let stored = output.transposed().filter(|(order, _)| *order == cublasOperation_t::CUBLAS_OP_N)?;
        let matrices = [stored, left.transposed()?, right.transposed()?];
        Some(Self { data, compute, sizes: [size(right.cols)?, size(left.rows)?, size(left.cols)?], matrices })
    }
}

pub(super) fn matmul(job: Job, batch: &Plan) -> Result<()> {
    let arrays = [0, 1, 2].map(|operand| job.operands[operand].array());
    let (dtype, matrices) = (arrays[0].dtype, arrays.map(Matrix::of));
    // cuBLAS takes bf16 only from Ampere on.
    let is_supported = dtype != DType::BF16 || job.gpu.architecture >= 80;
    let Some(gemm) = Gemm::new(dtype, matrices).filter(|_| is_supported) else {
        return sum_of_products(job, batch, dtype.compute(), matrices);
    };
    // One call covers the longest batch axis that runs forwards.
    let mut outer = batch.axes.clone();
    let suits =
        |axis: &Axis| axis.strides.iter().all(|&stride| stride >= 0) && i32::try_from(axis.size).is_ok();
    let longest = (0..outer.len()).filter(|&at| suits(&outer[at])).max_by_key(|&at| outer[at].size);
    let inner = longest.map_or(Axis::SINGLE, |at| outer.remove(at));

    let cublas = Cublas::load()?;
    let mut slot = lock(&job.gpu.cublas);
    let Handle(handle) = slot.map_or_else(|| start_cublas(cublas, job.gpu), Ok)?;
    *slot = Some(Handle(handle));
    let [one, zero] = [1, 0].map(|factor| Scalar::Int(factor).encode(dtype.compute()));
    let enqueue = |stream: &CudaStream| {
        // SAFETY: the handle and the stream are alive, and the lock keeps other threads from the handle.
        unsafe { (cublas.set_stream)(handle, stream.raw().cast()) }.result()?;
        (0..plan::count(&outer)).try_for_each(|step| {
            let offsets = Cursor::at(&outer, step).offsets;
            let first = |at: usize| {
                address(&arrays[at]).wrapping_add_signed(offsets[at] as i64 * dtype.size() as i64)
                    as *mut c_void
            };
            let Gemm { data, compute, sizes: [cols, rows, depth], matrices: [output, left, right] } = gemm;
            let stride = |at: usize| inner.strides[at] as i64;
            // SAFETY: the queue contract, and the pitches and strides are those of validated layouts.
            #[rustfmt::skip]
            let status = unsafe {
                (cublas.gemm)(
                    handle, right.0, left.0, cols, rows, depth, (&raw const one).cast(),
                    first(2), data, right.1, stride(2),
                    first(1), data, left.1, stride(1), (&raw const zero).cast(),
                    first(0), data, output.1, stride(0),
                    inner.size as i32, compute, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                )
            };
            status.result()
        })
    };
    job.device.submit(Work::Kernel(job.name.into()), &accesses(job.operands, 1), &mut |queue| {
        job.gpu.context.call(|| Ok(enqueue(concrete(queue))))?.map_err(failure)
    })
}

fn start_cublas(cublas: &Cublas, gpu: &Gpu) -> Result<Handle<sys::cublasHandle_t>> {
    // Otherwise the partial sums of a product of halves may be added in half precision.
    let mode = sys::cublasMath_t::CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    let mut handle = std::ptr::null_mut();
    // SAFETY: the handle is used only once it has been created.
    let mut start = || unsafe {
        (cublas.create)(&mut handle).result()?;
        (cublas.set_math_mode)(handle, mode).result().map(|()| Handle(handle))
    };
    gpu.context.call(|| Ok(start()))?.map_err(failure)
}

fn failure(CublasError(status): CublasError) -> Error {
    let advice = match status {
        sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED
        | sys::cublasStatus_t::CUBLAS_STATUS_NOT_INITIALIZED => {
            "; the GPU may be full, so drop some tensors and call empty_cache()"
        }
        sys::cublasStatus_t::CUBLAS_STATUS_ARCH_MISMATCH => {
            "; a GPU before sm_75 needs cuBLAS 12, so run `pip install nvidia-cublas-cu12` and restart"
        }
        _ => "",
    };
    Error::new(format!("cuBLAS failed on this cuda device ({status:?}){advice}"))
        .with_kind(crate::ErrorKind::Device)
}

fn sum_of_products(job: Job, batch: &Plan, compute: DType, [output, left, right]: [Matrix; 3]) -> Result<()> {
    let axis = |size: usize, strides: [isize; 3]| Axis {
        size,
        strides: std::array::from_fn(|at| strides.get(at).copied().unwrap_or(0)),
    };
    let axes = [
        axis(output.cols.0, [output.cols.1, 0, right.cols.1]),
        axis(left.cols.0, [0, left.cols.1, right.rows.1]),
        axis(output.rows.0, [output.rows.1, left.rows.1, 0]),
    ];
    let axes: Vec<_> =
        axes.into_iter().filter(|axis| axis.size > 1).chain(batch.axes.iter().copied()).collect();
    reduce(job, &Reduction { fold: Fold::Sum, term: Some(&table::MUL), compute, divisor: 1.0 }, &axes)
}
