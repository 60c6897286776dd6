//! One matrix product on one thread.
//!
//! This file picks a method by the shapes and strides. In the general one, the right matrix is taken in blocks that
//! stay in the second-level cache, and rows of the left one are read where they lie.

mod checked;
mod dots;
mod panels;
mod tiles;

pub use checked::{
    ListedLeft, multiply_and_prefetch, multiply_in_cache, multiply_listed_columns, multiply_listed_rows,
};
pub use panels::Matrices;
use tiles::{Batch, InCache, StreamingRight, TILE_ROWS, tile_cols};

use super::strided::{Grid, copy_grid};
use super::tile::Extent;
use super::vector::{Vector, Vectorized};
use super::view::{even_piece, pieces};
use crate::Element;
use crate::base::simd::simd;

/// The most depth in a block.
const BLOCK_DEPTH: usize = 384;
/// The width of a block, in vectors.
const BLOCK_VECTORS: usize = 16;
/// How many rows of a transposed left matrix are turned at a time.
const PACKED_ROWS: usize = 48;

/// The sizes of a product: `[rows, depth]` times `[depth, cols]`. None is 0.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
}

impl Sizes {
    /// Whether the right matrix is used so little that it is best read where it lies, at the speed of memory.
    pub fn has_few_rows(self) -> bool {
        self.rows <= 12 && self.depth >= 64
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.cols, cols: self.rows, ..self }
    }
}

/// `output = left * right`, or `output += left * right`. The right matrix may be of a half type `S`.
#[derive(Clone, Copy)]
pub struct Product<T, S = T> {
    /// Its rows are dense.
    pub output: Grid<T>,
    pub left: Grid<T>,
    pub right: Grid<S>,
    pub sizes: Sizes,
    pub accumulate: bool,
}

/// An element type that matrices can be multiplied in.
pub trait Multiply: Copy + 'static {
    /// # Safety
    /// The matrices must be valid for their sizes, and the output must overlap no input.
    unsafe fn multiply(product: &Product<Self>);
}

impl<T: Vectorized> Multiply for T {
    unsafe fn multiply(product: &Product<T>) {
        let Product { output, left, right, sizes: Sizes { rows, cols, .. }, .. } = *product;
        let transposed = || Product {
            output: output.transposed(),
            left: right.transposed(),
            right: left.transposed(),
            sizes: product.sizes.transposed(),
            ..*product
        };
        // SAFETY: the caller's promise, which holds for the transposed product too.
        unsafe {
            if left.col_stride == 1
                && right.row_stride == 1
                && (product.sizes.has_few_rows() || product.sizes.transposed().has_few_rows())
            {
                if rows <= cols { *product } else { transposed() }.by_dots(dots::Streamed);
            } else if cols == 1 && rows > 1 && left.row_stride == 1 && output.row_stride == 1 {
                transposed().by_blocks();
            } else {
                product.by_blocks();
            }
        }
    }
}

impl<T: Copy, S: Copy> Product<T, S> {
    /// The product for part of the result and part of the depth, from the given corner.
    #[inline(always)]
    pub fn part(&self, [row, col, step]: [usize; 3], sizes: Sizes) -> Self {
        let (left, right) = (self.left.corner(row, step), self.right.corner(step, col));
        Self {
            output: self.output.corner(row, col),
            left,
            right,
            sizes,
            accumulate: self.accumulate || step > 0,
        }
    }
}

impl<T: Vectorized, S: Element> Product<T, S> {
    /// For few rows on the left, and dense rows on the right, which are read once, in the order of memory.
    ///
    /// # Safety
    /// As for [`Multiply::multiply`].
    unsafe fn by_streaming(&self) {
        let Sizes { rows, cols, depth } = self.sizes;
        // The sums stay in the first-level cache.
        for cols in pieces(cols, (4096 / rows).next_multiple_of(64)) {
            for steps in pieces(depth, 16) {
                let part = self
                    .part([0, cols.start, steps.start], Sizes { rows, cols: cols.len(), depth: steps.len() });
                // SAFETY: the caller's promise.
                unsafe { part.by_tiles(StreamingRight, tile_cols::<T>(), Batch::ONE) };
            }
        }
    }
}

impl<T: Vectorized> Product<T> {
    /// # Safety
    /// As for [`Multiply::multiply`].
    unsafe fn by_blocks(&self) {
        let Sizes { rows, cols, depth } = self.sizes;
        let (lanes, strip) = (T::Portable::LANES, tile_cols::<T>());
        let pitch = self.right.row_stride.unsigned_abs();
        let (pitch_bytes, right_bytes) = (pitch * size_of::<T>(), depth * pitch * size_of::<T>());
        let is_scattered = pitch > strip && right_bytes > 32 << 10;
        // Packing the right matrix costs one copy, and speeds up each tile of rows that reads it. It gains most,
        // and so needs fewer rows to repay the copy, if the matrix outgrows the cache or its rows share cache sets.
        let gains_most = pitch_bytes.is_multiple_of(512) || right_bytes > 640 << 10;
        let enough_rows = if gains_most { 8 * TILE_ROWS } else { 16 * TILE_ROWS };
        let packs_right = (self.right.col_stride != 1 && cols > 1) || (is_scattered && rows > enough_rows);
        let packs_left = self.left.col_stride != 1 && rows >= 16 && depth >= 16;
        if !(packs_right || packs_left || is_scattered) && depth <= BLOCK_DEPTH {
            // SAFETY: the caller's promise.
            return unsafe { self.by_tiles(InCache, strip, Batch::ONE) };
        }
        if !packs_right && is_scattered && rows <= enough_rows.min(8 * TILE_ROWS) && cols >= strip {
            // SAFETY: the caller's promise.
            return unsafe { self.by_streaming() };
        }
        let height = if packs_left { PACKED_ROWS } else { rows };
        with_packing_buffers(|right_buffer: *mut T, left_buffer| {
            for cols in pieces(cols, BLOCK_VECTORS * lanes) {
                for steps in pieces(depth, even_piece(depth, BLOCK_DEPTH)) {
                    let sizes = Sizes { rows, cols: cols.len(), depth: steps.len() };
                    let mut block = self.part([0, cols.start, steps.start], sizes);
                    // SAFETY: the caller's promise, and the buffers hold a block each.
                    unsafe {
                        let strip_step =
                            if packs_right { block.pack_right(right_buffer, strip) } else { strip };
                        for rows in pieces(rows, height) {
                            let mut band =
                                block.part([rows.start, 0, 0], Sizes { rows: rows.len(), ..sizes });
                            if packs_left {
                                let packed = Grid::rows(left_buffer, BLOCK_DEPTH + lanes);
                                copy_grid(packed, band.left, Extent { rows: rows.len(), cols: steps.len() });
                                band.left = packed;
                            }
                            band.by_tiles(InCache, strip_step, Batch::ONE);
                        }
                    }
                }
            }
        });
    }

    /// Copies the right matrix as strips of `strip` columns, one after another, and says how far apart they are.
    ///
    /// # Safety
    /// The right matrix must be valid, and the buffer must have room for its strips.
    unsafe fn pack_right(&mut self, buffer: *mut T, strip: usize) -> usize {
        let Sizes { cols, depth, .. } = self.sizes;
        for cols in pieces(cols, strip) {
            let packed = Grid::rows(buffer.wrapping_add(cols.start * depth), strip);
            // SAFETY: the caller's promise.
            unsafe {
                copy_grid(packed, self.right.corner(0, cols.start), Extent { rows: depth, cols: cols.len() })
            };
        }
        self.right = Grid::rows(buffer, strip);
        strip * depth
    }
}

/// Lends this thread's room for a block of the right matrix and a band of the left.
fn with_packing_buffers<T: Vectorized>(body: impl FnOnce(*mut T, *mut T)) {
    let lanes = T::Portable::LANES;
    let lens = [BLOCK_DEPTH * BLOCK_VECTORS * lanes, PACKED_ROWS * (BLOCK_DEPTH + lanes)];
    super::workspace::with_buffers(lens, |[right, left]| body(right.as_mut_ptr(), left.as_mut_ptr()));
}

impl Multiply for std::num::Wrapping<i64> {
    unsafe fn multiply(product: &Product<Self>) {
        let Product { output, left, right, sizes: Sizes { rows, cols, depth }, accumulate } = *product;
        for row in 0..rows {
            crate::base::host::check_interrupt();
            // SAFETY: the caller's promise.
            unsafe {
                let sums = std::slice::from_raw_parts_mut(output.at(row, 0), cols);
                if !accumulate {
                    sums.fill(Self(0));
                }
                simd! {
                    for step in 0..depth {
                        let factor = *left.at(row, step);
                        for (col, sum) in sums.iter_mut().enumerate() {
                            *sum += factor * *right.at(step, col);
                        }
                    }
                }
            }
        }
    }
}
