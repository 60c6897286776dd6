//! Matrix products: `gemm` on each thread, over batches or blocks of the result.

use super::strided::Grid;
use crate::backend::{Array, Operand};
use crate::layout::plan::{self, Cursor, Plan};
use crate::simd::simd;
use crate::{DType, parallel};

/// About how many multiply-adds are worth handing to another thread.
const GRAIN: usize = 1 << 19;
/// The most multiply-adds between two looks at the interrupt flag.
const MAX_BLOCK: usize = 1 << 35;

/// The sizes of a product: `[rows, depth]` times `[depth, cols]`.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
}

/// An element type that matrices can be multiplied in.
pub trait Multiply: Copy + 'static {
    /// Writes `left * right` to `output`, or adds it if `accumulate`, on this thread.
    ///
    /// # Safety
    /// The matrices must be valid for `sizes`, and the output must have dense rows and overlap no input.
    unsafe fn multiply(
        output: Grid<Self>,
        left: Grid<Self>,
        right: Grid<Self>,
        sizes: Sizes,
        accumulate: bool,
    );
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Multiply for $type {
            unsafe fn multiply(output: Grid<Self>, left: Grid<Self>, right: Grid<Self>, sizes: Sizes, accumulate: bool) {
                // SAFETY: the caller's promise.
                unsafe {
                    gemm::gemm(
                        sizes.rows, sizes.cols, sizes.depth,
                        output.start, output.col_stride, output.row_stride, accumulate,
                        left.start, left.col_stride, left.row_stride,
                        right.start, right.col_stride, right.row_stride,
                        1.0, 1.0, false, false, false, gemm::Parallelism::None,
                    );
                }
            }
        }
    )*};
}

floats!(f32, f64);

impl Multiply for i64 {
    unsafe fn multiply(
        output: Grid<Self>,
        left: Grid<Self>,
        right: Grid<Self>,
        sizes: Sizes,
        accumulate: bool,
    ) {
        for row in 0..sizes.rows {
            crate::host::check_interrupt();
            // SAFETY: the caller's promise.
            unsafe {
                let sums = std::slice::from_raw_parts_mut(output.at(row, 0), sizes.cols);
                if !accumulate {
                    sums.fill(0);
                }
                simd! {
                    for step in 0..sizes.depth {
                        let factor = *left.at(row, step);
                        for (col, sum) in sums.iter_mut().enumerate() {
                            *sum = sum.wrapping_add(factor.wrapping_mul(*right.at(step, col)));
                        }
                    }
                }
            }
        }
    }
}

pub fn matmul(batch: &Plan, operands: &[Operand]) {
    let arrays = [0, 1, 2].map(|operand| operands[operand].array());
    match arrays[0].dtype {
        DType::F32 => multiply_batches::<f32>(batch, arrays),
        DType::F64 => multiply_batches::<f64>(batch, arrays),
        _ => multiply_batches::<i64>(batch, arrays),
    }
}

fn multiply_batches<T: Multiply>(batch: &Plan, arrays: [Array; 3]) {
    let last_two = |array: Array| *array.layout.shape().last_chunk().expect("a matrix has two axes");
    let ([rows, depth], [_, cols]) = (last_two(arrays[1]), last_two(arrays[2]));
    let (matrices, work) = (plan::count(&batch.axes), (rows * cols).saturating_mul(depth));
    // Each block packs the other operand again, so there are as few as keep the threads busy.
    let wanted = if matrices < 4 * parallel::num_threads() { parallel::num_threads() } else { 1 };
    // A thin product is bound by memory, and takes as long as a wider one.
    let effort = (rows.max(8) * cols.max(8)).saturating_mul(depth).max(GRAIN / 256);
    let blocks = wanted.min(effort / GRAIN).max(work.div_ceil(MAX_BLOCK)).max(1);
    let by_rows = rows >= cols;
    let long_side = rows.max(cols);
    let block_len = long_side.div_ceil(blocks).next_multiple_of(if by_rows { 1 } else { 16 });
    let blocks = long_side.div_ceil(block_len);
    parallel::for_ranges(matrices * blocks, GRAIN / effort, &|tasks| {
        for task in tasks {
            let offsets = Cursor::at(&batch.axes, task / blocks).offsets;
            let [output, left, right] =
                [0, 1, 2].map(|operand| matrix::<T>(arrays[operand], offsets[operand]));
            let start = task % blocks * block_len;
            let len = block_len.min(long_side - start);
            let (row, col, rows, cols) = if by_rows { (start, 0, len, cols) } else { (0, start, rows, len) };
            let (output, left, right) = (output.corner(row, col), left.corner(row, 0), right.corner(0, col));
            // SAFETY: the launch contract; the blocks of the output are apart.
            unsafe { T::multiply(output, left, right, Sizes { rows, cols, depth }, false) };
        }
    });
}

fn matrix<T>(array: Array, offset: isize) -> Grid<T> {
    let [row_stride, col_stride] = *array.layout.strides().last_chunk().expect("a matrix has two axes");
    let [rows, cols] = *array.layout.shape().last_chunk().expect("a matrix has two axes");
    // An axis of size 1 may have any stride, and `gemm` chooses its method by them.
    let (row_stride, col_stride) = match (rows, cols) {
        (1, 1) => (1, 1),
        (1, _) => (cols as isize * col_stride, col_stride),
        (_, 1) => (row_stride, rows as isize * row_stride),
        _ => (row_stride, col_stride),
    };
    Grid { start: array.first::<T>().wrapping_offset(offset), row_stride, col_stride }
}
