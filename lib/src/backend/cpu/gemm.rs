//! One matrix product on one thread.
//!
//! A tile of the result stays in registers while the depth is walked. The right matrix is taken in blocks that
//! stay in the second-level cache, and rows of the left one are read where they lie.

use std::cell::Cell;

use super::combine::Value;
use super::runs;
use super::strided::{Grid, copy_grid};
use super::tile::{Extent, Line};
use super::vector::{Vector, Vectorized, prefetch, with_vector};
use crate::base::simd::{Level, level, simd};

/// The rows of a tile.
const TILE_ROWS: usize = 6;
/// The most depth in a block.
const BLOCK_DEPTH: usize = 384;
/// The width of a block, in vectors.
const BLOCK_VECTORS: usize = 16;
/// How many rows of a transposed left matrix are turned at a time.
const PACKED_ROWS: usize = 48;
/// With no more rows than this, each element of the right matrix is used about once, and is best just streamed.
const FEW_ROWS: usize = 4;

/// The sizes of a product: `[rows, depth]` times `[depth, cols]`. None is 0.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub rows: usize,
    pub cols: usize,
    pub depth: usize,
}

/// `output = left * right`, or `output += left * right`.
#[derive(Clone, Copy)]
pub struct Product<T> {
    /// Its rows are dense.
    pub output: Grid<T>,
    pub left: Grid<T>,
    pub right: Grid<T>,
    pub sizes: Sizes,
    pub accumulate: bool,
}

/// An element type that matrices can be multiplied in.
pub trait Multiply: Copy + 'static {
    /// # Safety
    /// The matrices must be valid for their sizes, and the output must overlap no input.
    unsafe fn multiply(product: &Product<Self>);
}

impl<T: Vectorized + Value> Multiply for T {
    unsafe fn multiply(product: &Product<T>) {
        let Product { output, left, right, sizes: Sizes { rows, cols, depth }, .. } = *product;
        // SAFETY: the caller's promise, which holds for the transposed product too.
        unsafe {
            if left.col_stride == 1 && right.row_stride == 1 && rows.min(cols) <= FEW_ROWS && depth >= 64 {
                product.by_dots();
            } else if cols == 1 && rows > 1 && left.row_stride == 1 && output.row_stride == 1 {
                let (output, left, right) = (output.transposed(), right.transposed(), left.transposed());
                Product { output, left, right, sizes: Sizes { rows: 1, cols: rows, depth }, ..*product }
                    .by_blocks();
            } else {
                product.by_blocks();
            }
        }
    }
}

impl<T: Copy> Product<T> {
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

impl<T: Vectorized + Value> Product<T> {
    /// For dense rows on the left and dense columns on the right, few of one or the other.
    unsafe fn by_dots(&self) {
        let Sizes { rows, cols, depth } = self.sizes;
        for outer in 0..rows.max(cols) {
            for inner in 0..rows.min(cols) {
                let (row, col) = if rows > cols { (outer, inner) } else { (inner, outer) };
                // SAFETY: the promise made to `multiply`.
                unsafe {
                    let line = |start: *mut T| std::slice::from_raw_parts(start, depth).chunks(1 << 14);
                    let pieces = line(self.left.at(row, 0)).zip(line(self.right.at(0, col)));
                    let sum = T::of(pieces.map(|(a, b)| runs::dot(a, b).into()).sum::<f64>());
                    let output = &mut *self.output.at(row, col);
                    *output = if self.accumulate { *output + sum } else { sum };
                }
            }
        }
    }

    unsafe fn by_blocks(&self) {
        let Sizes { rows, cols, depth } = self.sizes;
        let (lanes, pitch) = (T::Portable::LANES, self.right.row_stride.unsigned_abs());
        let strip = if level() == Level::Avx512 { 4 * lanes } else { lanes };
        let is_scattered = pitch > strip && depth * pitch * size_of::<T>() > 32 << 10;
        // Packing pays soon where rows compete for cache sets or the matrix is large, and otherwise late.
        let is_awkward =
            (pitch * size_of::<T>()).is_multiple_of(512) || depth * pitch * size_of::<T>() > 640 << 10;
        let enough_rows = if is_awkward { 4 * TILE_ROWS } else { 16 * TILE_ROWS };
        let packs_right = (self.right.col_stride != 1 && cols > 1) || (is_scattered && rows > enough_rows);
        let packs_left = self.left.col_stride != 1 && rows >= 16 && depth >= 16;
        if !(packs_right || packs_left || is_scattered) && depth <= BLOCK_DEPTH {
            // SAFETY: the promise made to `multiply`.
            return unsafe { self.by_tiles(strip, strip) };
        }
        // Few rows of the right matrix at a time are few enough streams for the prefetcher.
        let is_streamed = !packs_right && is_scattered && rows <= TILE_ROWS;
        let (width, most_depth) =
            if is_streamed { (cols.min(4096), 8) } else { (BLOCK_VECTORS * lanes, BLOCK_DEPTH) };
        let block_depth = depth.div_ceil(depth.div_ceil(most_depth));
        let height = if packs_left { PACKED_ROWS } else { rows };
        with_buffers(|right_buffer: *mut T, left_buffer| {
            for (col, cols) in pieces(cols, width) {
                for (step, depth) in pieces(depth, block_depth) {
                    let mut block = self.part([0, col, step], Sizes { rows, cols, depth });
                    // SAFETY: the promise made to `multiply`, and the buffers hold a block each.
                    unsafe {
                        let strip_step =
                            if packs_right { block.pack_right(right_buffer, strip) } else { strip };
                        for (row, rows) in pieces(rows, height) {
                            let mut band = block.part([row, 0, 0], Sizes { rows, cols, depth });
                            if packs_left {
                                let packed = Grid::rows(left_buffer, BLOCK_DEPTH + lanes);
                                copy_grid(packed, band.left, Extent { rows, cols: depth });
                                band.left = packed;
                            }
                            band.by_tiles(strip, strip_step);
                        }
                    }
                }
            }
        });
    }

    /// Copies the right matrix as strips of `strip` columns, one after another, and says how far apart they are.
    unsafe fn pack_right(&mut self, buffer: *mut T, strip: usize) -> usize {
        let Sizes { cols, depth, .. } = self.sizes;
        for (col, cols) in pieces(cols, strip) {
            let packed = Grid::rows(buffer.wrapping_add(col * depth), strip);
            // SAFETY: the caller's promise.
            unsafe { copy_grid(packed, self.right.corner(0, col), Extent { rows: depth, cols }) };
        }
        self.right = Grid::rows(buffer, strip);
        strip * depth
    }

    /// For a right matrix of dense rows, whose strips of `strip` columns start `strip_step` apart.
    unsafe fn by_tiles(&self, strip: usize, strip_step: usize) {
        // SAFETY: the caller's promise.
        unsafe { with_vector!(tiles::<T>(self, strip, strip_step)) }
    }
}

/// The start and length of each piece of `len`.
#[inline(always)]
fn pieces(len: usize, piece: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        next += piece;
        (start < len).then(|| (start, piece.min(len - start)))
    })
}

/// Lends this thread's room for a block of the right matrix and a band of the left.
fn with_buffers<T>(body: impl FnOnce(*mut T, *mut T)) {
    thread_local!(static LINES: Cell<Vec<Line>> = const { Cell::new(Vec::new()) });
    const RIGHT: usize = BLOCK_DEPTH * BLOCK_VECTORS;
    let mut lines = LINES.take();
    lines.resize(RIGHT + PACKED_ROWS * (BLOCK_DEPTH / 8 + 1), Line::ZERO);
    let start = lines.as_mut_ptr();
    body(start.cast(), start.wrapping_add(RIGHT).cast());
    LINES.set(lines);
}

#[inline(always)]
unsafe fn tiles<V: Vector>(product: &Product<V::Element>, strip: usize, strip_step: usize) {
    let Sizes { rows, cols, depth } = product.sizes;
    for (row, rows) in pieces(rows, TILE_ROWS) {
        let mut right = product.right;
        for (col, cols) in pieces(cols, strip) {
            let part = &Product { right, ..product.part([row, col, 0], Sizes { rows, cols, depth }) };
            // SAFETY: the caller's promise. Only AVX-512 has the registers for strips of several vectors.
            unsafe {
                match (V::IS_ONE_REGISTER, cols.div_ceil(V::LANES), cols == strip) {
                    (true, _, true) if rows <= 2 => tile::<V, 2, 4, false>(part),
                    (true, _, true) => tile::<V, TILE_ROWS, 4, false>(part),
                    (true, 4, _) => tile::<V, TILE_ROWS, 4, true>(part),
                    (true, 3, _) => tile::<V, TILE_ROWS, 3, true>(part),
                    (true, 2, _) => tile::<V, TILE_ROWS, 2, true>(part),
                    (false, _, true) if rows <= 2 => tile::<V, 2, 1, false>(part),
                    (false, _, true) => tile::<V, TILE_ROWS, 1, false>(part),
                    _ => tile::<V, TILE_ROWS, 1, true>(part),
                }
            }
            right.start = right.start.wrapping_add(strip_step);
        }
    }
}

/// Computes up to `ROWS` rows of `VECTORS` vectors, of which the last may be `RAGGED`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "these loops unroll into registers")]
unsafe fn tile<V: Vector, const ROWS: usize, const VECTORS: usize, const RAGGED: bool>(
    product: &Product<V::Element>,
) {
    let Product { output, left, right, sizes: Sizes { rows, cols, depth }, accumulate } = *product;
    let (zero, last_len) = (V::splat(V::Element::default()), cols - (VECTORS - 1) * V::LANES);
    let mut sums = [[zero; VECTORS]; ROWS];
    // A missing row repeats the last one, and is not stored.
    let mut starts = [left.start; ROWS];
    for row in 0..ROWS {
        starts[row] = left.at(row.min(rows - 1), 0);
    }
    // SAFETY: the caller's promise; only the first `last_len` lanes of a ragged vector are touched.
    unsafe {
        if depth >= 64 {
            for row in 0..rows {
                (0..VECTORS).for_each(|vector| prefetch(output.at(row, vector * V::LANES)));
            }
        }
        for step in 0..depth {
            let mut line = [zero; VECTORS];
            for vector in 0..VECTORS {
                line[vector] = load::<V>(
                    right.at(step, 0),
                    vector,
                    (RAGGED && vector + 1 == VECTORS).then_some(last_len),
                );
            }
            for row in 0..ROWS {
                let factor = V::splat(*starts[row].offset(step as isize * left.col_stride));
                for vector in 0..VECTORS {
                    sums[row][vector] = factor.mul_add(line[vector], sums[row][vector]);
                }
            }
        }
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                if row < rows {
                    let (start, len) =
                        (output.at(row, 0), (RAGGED && vector + 1 == VECTORS).then_some(last_len));
                    let sum = if accumulate {
                        sums[row][vector].add(load(start, vector, len))
                    } else {
                        sums[row][vector]
                    };
                    match len {
                        Some(len) => sum.store_first(start.add(vector * V::LANES), len),
                        None => sum.store(start.add(vector * V::LANES)),
                    }
                }
            }
        }
    }
}

/// One vector of a row, or its first `len` lanes.
#[inline(always)]
unsafe fn load<V: Vector>(row: *const V::Element, vector: usize, len: Option<usize>) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            Some(len) => V::load_first(row.add(vector * V::LANES), len),
            None => V::load(row.add(vector * V::LANES)),
        }
    }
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
