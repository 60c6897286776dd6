//! Shares matrix products between threads, by batch or by blocks of the result.

use std::ops::Range;

use super::gemm::{Multiply, Product, Sizes};
use super::strided::Grid;
use crate::DType;
use crate::backend::{Array, Operand};
use crate::base::parallel;
use crate::layout::plan::{self, Cursor, Plan};

/// About how many multiply-adds are worth handing to another thread.
const GRAIN: usize = 1 << 19;
/// The most multiply-adds between two looks at the interrupt flag.
const MAX_BLOCK: usize = 1 << 34;
/// Columns are shared out in multiples of this, and rows in multiples of that.
const COLUMN_UNIT: usize = 64;
const ROW_UNIT: usize = 6;

pub fn matmul(batch: &Plan, operands: &[Operand]) {
    let arrays = [0, 1, 2].map(|operand| operands[operand].array());
    match arrays[0].dtype {
        DType::F32 => multiply_batches::<f32>(batch, arrays),
        DType::F64 => multiply_batches::<f64>(batch, arrays),
        _ => multiply_batches::<std::num::Wrapping<i64>>(batch, arrays),
    }
}

fn multiply_batches<T: Multiply>(batch: &Plan, arrays: [Array; 3]) {
    let last_two = |array: Array| *array.layout.shape().last_chunk().expect("a matrix has two axes");
    let ([rows, depth], [_, cols]) = (last_two(arrays[1]), last_two(arrays[2]));
    let (sizes, matrices) = (Sizes { rows, cols, depth }, plan::count(&batch.axes));
    // A thin product takes as long as a wider one.
    let effort = (rows.max(8) * cols.max(16)).saturating_mul(depth.max(16));
    let [row_blocks, col_blocks] = blocks(sizes, effort, matrices);
    let blocks = row_blocks * col_blocks;
    parallel::for_ranges(matrices * blocks, GRAIN / effort, &|tasks| {
        let [output, left, right] = arrays.map(matrix::<T>);
        let (mut cursor, mut block) = (Cursor::at(&batch.axes, tasks.start / blocks), tasks.start % blocks);
        for _ in tasks {
            let moved = |grid: Grid<T>, operand: usize| Grid {
                start: grid.start.wrapping_offset(cursor.offsets[operand]),
                ..grid
            };
            let (output, left, right) = (moved(output, 0), moved(left, 1), moved(right, 2));
            let mut product = Product { output, left, right, sizes, accumulate: false };
            if blocks > 1 {
                let (rows, cols) = (
                    share(rows, ROW_UNIT, block % row_blocks, row_blocks),
                    share(cols, COLUMN_UNIT, block / row_blocks, col_blocks),
                );
                product = product
                    .part([rows.start, cols.start, 0], Sizes { rows: rows.len(), cols: cols.len(), depth });
            }
            // SAFETY: the launch contract; the blocks of the output are apart.
            unsafe { T::multiply(&product) };
            block += 1;
            if block == blocks {
                block = 0;
                cursor.advance();
            }
        }
    });
}

/// Into how many blocks of rows and of columns one result is cut.
///
/// Each block of rows packs the right matrix again, so columns are cut first, as long as that is fair to the threads.
fn blocks(Sizes { rows, cols, .. }: Sizes, effort: usize, matrices: usize) -> [usize; 2] {
    let threads = parallel::num_threads();
    let threads = if matrices < 4 * threads { threads.min(effort / GRAIN).max(1) } else { 1 };
    if threads == 1 && effort <= MAX_BLOCK {
        return [1, 1];
    }
    let units = cols.div_ceil(COLUMN_UNIT);
    let natural = if rows <= ROW_UNIT { 1 } else { units.div_ceil(4) };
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

fn matrix<T>(array: Array) -> Grid<T> {
    let [row_stride, col_stride] = *array.layout.strides().last_chunk().expect("a matrix has two axes");
    let [rows, cols] = *array.layout.shape().last_chunk().expect("a matrix has two axes");
    // An axis of size 1 may have any stride, and counts as dense.
    let stride = |size, stride| if size == 1 { 1 } else { stride };
    Grid { start: array.first(), row_stride: stride(rows, row_stride), col_stride: stride(cols, col_stride) }
}
