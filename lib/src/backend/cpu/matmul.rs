//! Shares matrix products between threads, by batch or by blocks of the result.

use std::ops::Range;

use super::gemm::{Matrices, Multiply, Product, Sizes};
use super::tile::Tile;
use crate::DType;
use crate::backend::{Array, Operand};
use crate::base::parallel;
use crate::layout::plan::{self, Axis, Cursor, Plan};

/// About how many multiply-adds are worth handing to another thread.
const GRAIN: usize = 1 << 19;
/// The most multiply-adds between two looks at the interrupt flag.
const MAX_BLOCK: usize = 1 << 34;
/// Columns are shared out in multiples of this, and rows in multiples of that.
const COLUMN_UNIT: usize = 64;
const ROW_UNIT: usize = 6;
/// The most rows that one packing of the panels serves.
const PANEL_ROWS: usize = 1024;
/// A matrix with this many elements is not expected to be in a core's own cache.
const LARGE: usize = 1 << 17;

pub fn matmul(batch: &Plan, operands: &[Operand]) {
    let arrays = [0, 1, 2].map(|operand| operands[operand].array());
    let last_two = |array: Array| *array.layout.shape().last_chunk().expect("a matrix has two axes");
    let ([rows, depth], [_, cols]) = (last_two(arrays[1]), last_two(arrays[2]));
    let [output, left, right] = arrays.map(matrix);
    // SAFETY: the launch contract.
    unsafe {
        multiply_batches(&batch.axes, Matrices { output, left, right, sizes: Sizes { rows, cols, depth } })
    }
}

/// # Safety
/// The matrices must be valid at each place of the batch, and the outputs must overlap nothing else.
unsafe fn multiply_batches(batch: &[Axis], mut first: Matrices) {
    let (dtype, Sizes { rows, cols, depth }) = (first.output.dtype, first.sizes);
    let is_half = matches!(dtype, DType::F16 | DType::BF16);
    // As in a linear layer, whose weights are better read where they lie than packed.
    let right_is_larger =
        first.right.row_stride == 1 && !first.sizes.has_few_rows() && cols > rows && cols * depth >= LARGE;
    let by_panels = is_half || (dtype == DType::F32 && right_is_larger);
    let is_transposed =
        by_panels && (right_is_larger || (first.sizes.transposed().has_few_rows() && rows > cols));
    let mut operands = [0, 1, 2];
    if is_transposed {
        (first, operands) = (first.transposed(), [0, 2, 1]);
    }
    let multiply = match dtype {
        _ if by_panels => Matrices::by_panels,
        DType::F32 => multiply_as::<f32>,
        DType::F64 => multiply_as::<f64>,
        _ => multiply_as::<std::num::Wrapping<i64>>,
    };
    let (sizes @ Sizes { rows, cols, .. }, matrices) = (first.sizes, plan::count(batch));
    // A product smaller than one tile of registers takes as long as a whole tile.
    let effort = (rows.max(8) * cols.max(16)).saturating_mul(depth.max(16));
    let threads = parallel::num_threads();
    let threads = if matrices < 4 * threads { threads.min(effort / GRAIN).max(1) } else { 1 };
    let [row_blocks, col_blocks] = if by_panels && !sizes.has_few_rows() {
        panel_blocks(sizes, effort, threads)
    } else {
        blocks(sizes, effort, threads)
    };
    let (blocks, size) = (row_blocks * col_blocks, dtype.size() as isize);
    parallel::for_ranges(matrices * blocks, GRAIN / effort, &|tasks| {
        let (mut cursor, mut block) = (Cursor::at(batch, tasks.start / blocks), tasks.start % blocks);
        for _ in tasks {
            let moved = |matrix: Tile, operand: usize| Tile {
                start: matrix.start.wrapping_offset(cursor.offsets[operand] * size),
                ..matrix
            };
            let (left, right) = (moved(first.left, operands[1]), moved(first.right, operands[2]));
            let mut part = Matrices { output: moved(first.output, 0), left, right, sizes };
            if blocks > 1 {
                let rows = share(rows, ROW_UNIT, block % row_blocks, row_blocks);
                part = part.block(rows, share(cols, COLUMN_UNIT, block / row_blocks, col_blocks));
            }
            // SAFETY: the caller's promise; the blocks of the output are apart.
            unsafe { multiply(&part) };
            block += 1;
            if block == blocks {
                block = 0;
                cursor.advance();
            }
        }
    });
}

/// # Safety
/// As for [`Multiply::multiply`], with `T` the matrices' dtype.
unsafe fn multiply_as<T: Multiply>(&Matrices { output, left, right, sizes }: &Matrices) {
    let (output, left, right) = (output.into(), left.into(), right.into());
    // SAFETY: the caller's promise.
    unsafe { T::multiply(&Product { output, left, right, sizes, accumulate: false }) }
}

/// As [`blocks`], for a product by panels. Its left matrix is the larger, so the threads share out the rows.
fn panel_blocks(Sizes { rows, cols, .. }: Sizes, effort: usize, threads: usize) -> [usize; 2] {
    let col_blocks = cols.div_ceil(4 * COLUMN_UNIT);
    let mut row_blocks = rows.div_ceil(PANEL_ROWS).max(effort.div_ceil(col_blocks).div_ceil(MAX_BLOCK));
    if col_blocks < 4 * threads && !col_blocks.is_multiple_of(threads) {
        row_blocks = row_blocks.next_multiple_of(threads);
    }
    [row_blocks.min(rows.div_ceil(ROW_UNIT)), col_blocks]
}

/// Into how many blocks of rows and of columns one result is cut.
///
/// Each block of rows packs the right matrix again, so columns are cut first, if the threads then get equal shares.
fn blocks(Sizes { rows, cols, .. }: Sizes, effort: usize, threads: usize) -> [usize; 2] {
    if threads == 1 && effort <= MAX_BLOCK {
        return [1, 1];
    }
    let units = cols.div_ceil(COLUMN_UNIT);
    let natural = if rows <= 2 * ROW_UNIT { 1 } else { units.div_ceil(4) };
    let is_fair = units >= 4 * threads || units.is_multiple_of(threads) || rows < 16 * threads;
    let col_blocks = if is_fair { natural.next_multiple_of(threads).min(units) } else { natural };
    let row_blocks = if col_blocks.is_multiple_of(threads) { 1 } else { threads };
    [row_blocks.max(effort.div_ceil(col_blocks).div_ceil(MAX_BLOCK)).min(rows.div_ceil(ROW_UNIT)), col_blocks]
}

/// One of `count` nearly equal shares of `len`, in whole units.
fn share(len: usize, unit: usize, number: usize, count: usize) -> Range<usize> {
    let boundary = |number: usize| (len.div_ceil(unit) * number / count * unit).min(len);
    boundary(number)..boundary(number + 1)
}

fn matrix(array: Array) -> Tile {
    let [row_stride, col_stride] = *array.layout.strides().last_chunk().expect("a matrix has two axes");
    let [rows, cols] = *array.layout.shape().last_chunk().expect("a matrix has two axes");
    // An axis of size 1 may have any stride, and counts as dense.
    let stride = |size, stride| if size == 1 { 1 } else { stride };
    Tile {
        start: array.first(),
        dtype: array.dtype,
        row_stride: stride(rows, row_stride),
        col_stride: stride(cols, col_stride),
    }
}
