//! The innermost loop of a product: a tile of the result stays in registers while the depth is walked.

use super::{Product, Sizes};
use crate::Element;
use crate::backend::cpu::prefetch::{Prefetcher, prefetch, prefetch_to_write};
use crate::backend::cpu::vector::{Vector, Vectorized, with_vector};
use crate::base::simd::{Level, level};

/// The rows of a tile.
pub const TILE_ROWS: usize = 6;

/// The columns of a tile. Only AVX-512 has the registers for several vectors.
pub fn tile_cols<T: Vectorized>() -> usize {
    T::Portable::LANES * if level() == Level::Avx512 { 4 } else { 1 }
}

/// How a tile walks the depth.
pub trait Walk: Copy {
    /// Where a step is in a row of the left matrix, and in a column of the right one.
    ///
    /// # Safety
    /// The step must be within the depth that the walk was made for.
    #[inline(always)]
    unsafe fn offsets(self, step: usize, [left, right]: [isize; 2]) -> [isize; 2] {
        [step as isize * left, step as isize * right]
    }

    /// Asks for memory that a later tile will read.
    #[inline(always)]
    fn look_ahead<T, S>(_tile: &Product<T, S>, _step: usize) {}

    #[inline(always)]
    fn mul_add<V: Vector>(left: V, right: V, sum: V) -> V {
        left.mul_add(right, sum)
    }
}

/// By the matrices' strides.
#[derive(Clone, Copy)]
pub struct InCache;

impl Walk for InCache {}

/// By a list of offsets.
impl Walk for &[[usize; 2]] {
    #[inline(always)]
    unsafe fn offsets(self, step: usize, _: [isize; 2]) -> [isize; 2] {
        // SAFETY: the caller's promise.
        let [left, right] = unsafe { *self.get_unchecked(step) };
        [left as isize, right as isize]
    }
}

/// For a right matrix that comes from main memory, a few rows at a time.
#[derive(Clone, Copy)]
pub struct StreamingRight;

impl Walk for StreamingRight {
    #[inline(always)]
    fn look_ahead<T, S>(tile: &Product<T, S>, step: usize) {
        for line in 0..size_of::<S>().min(4) {
            prefetch(tile.right.at(step + tile.sizes.depth, 0).wrapping_byte_add(64 * line));
        }
    }
}

/// For a left matrix that comes from main memory.
#[derive(Clone, Copy)]
pub struct StreamingLeft;

impl Walk for StreamingLeft {
    #[inline(always)]
    fn look_ahead<T, S>(tile: &Product<T, S>, step: usize) {
        prefetch(tile.left.at(TILE_ROWS + step % 8, 0).wrapping_add(step));
    }
}

/// Products with the same sizes and strides.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub count: usize,
    /// From one output, left matrix and right matrix to the next.
    pub strides: [usize; 3],
    /// Memory that is asked for meanwhile.
    pub ahead: Option<&'a Prefetcher>,
}

impl Batch<'_> {
    pub const ONE: Self = Self { count: 1, strides: [0; 3], ahead: None };
}

impl<T: Vectorized, S: Element> Product<T, S> {
    /// For a right matrix of dense rows, in strips of [`tile_cols`] columns that start `strip_step` apart.
    ///
    /// # Safety
    /// As for [`Multiply::multiply`](super::Multiply::multiply), for each product of the batch, at the offsets
    /// that `walk` gives.
    pub(super) unsafe fn by_tiles<W: Walk>(&self, walk: W, strip_step: usize, batch: Batch) {
        // SAFETY: the caller's promise.
        unsafe { with_vector!(tiles::<T, S, W>(self, walk, strip_step, batch)) }
    }
}

/// As [`Product::by_tiles`], where each element of the inputs is two bf16 values that are neighbours in depth.
///
/// # Safety
/// As for that, on a CPU that [has bf16 instructions](crate::base::simd::has_bf16).
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512bf16,bmi2")]
pub unsafe fn by_bf16_pairs<W: Walk>(product: &Product<f32>, walk: W, strip_step: usize, batch: Batch) {
    use std::arch::x86_64::{__m512, _mm512_dpbf16_ps};
    use std::mem::transmute_copy;

    #[derive(Clone, Copy)]
    struct Pairs<W>(W);

    impl<W: Walk> Walk for Pairs<W> {
        #[inline(always)]
        unsafe fn offsets(self, step: usize, strides: [isize; 2]) -> [isize; 2] {
            // SAFETY: the caller's promise.
            unsafe { self.0.offsets(step, strides) }
        }

        #[inline(always)]
        fn look_ahead<T, S>(tile: &Product<T, S>, step: usize) {
            W::look_ahead(tile, step);
        }

        #[inline(always)]
        fn mul_add<V: Vector>(left: V, right: V, sum: V) -> V {
            // SAFETY: this walk is used only below, where `V` is `__m512` and the CPU has the instruction.
            unsafe {
                transmute_copy(&_mm512_dpbf16_ps(
                    transmute_copy(&sum),
                    transmute_copy(&left),
                    transmute_copy(&right),
                ))
            }
        }
    }

    // SAFETY: the caller's promise.
    unsafe { tiles::<__m512, f32, Pairs<W>>(product, Pairs(walk), strip_step, batch) }
}

/// # Safety
/// As for [`Product::by_tiles`].
#[inline(always)]
unsafe fn tiles<V: Vector, S: Element, W: Walk>(
    product: &Product<V::Element, S>,
    walk: W,
    strip_step: usize,
    batch: Batch,
) {
    let (mut product, Sizes { rows, cols, depth }) = (*product, product.sizes);
    let strip = if V::IS_ONE_REGISTER { 4 * V::LANES } else { V::LANES };
    let count = batch.count * rows.div_ceil(TILE_ROWS) * cols.div_ceil(strip);
    let mut ahead = batch.ahead.map(|ahead| ahead.over(count));
    for _ in 0..batch.count {
        for band in super::pieces(rows, TILE_ROWS) {
            let mut right = product.right;
            for part in super::pieces(cols, strip) {
                if let Some(ahead) = &mut ahead {
                    ahead.step();
                }
                let (rows, cols) = (band.len(), part.len());
                let part = &Product {
                    right,
                    ..product.part([band.start, part.start, 0], Sizes { rows, cols, depth })
                };
                // SAFETY: the caller's promise.
                unsafe {
                    match (V::IS_ONE_REGISTER, cols.div_ceil(V::LANES), cols == strip) {
                        (true, _, true) if rows <= 2 => tile::<V, S, W, 2, 4, false>(part, walk),
                        (true, _, true) if rows <= 4 => tile::<V, S, W, 4, 4, false>(part, walk),
                        (true, _, true) => tile::<V, S, W, TILE_ROWS, 4, false>(part, walk),
                        (true, 4, _) => tile::<V, S, W, TILE_ROWS, 4, true>(part, walk),
                        (true, 3, _) => tile::<V, S, W, TILE_ROWS, 3, true>(part, walk),
                        (true, 2, _) => tile::<V, S, W, TILE_ROWS, 2, true>(part, walk),
                        (false, _, true) if rows <= 2 => tile::<V, S, W, 2, 1, false>(part, walk),
                        (false, _, true) => tile::<V, S, W, TILE_ROWS, 1, false>(part, walk),
                        _ => tile::<V, S, W, TILE_ROWS, 1, true>(part, walk),
                    }
                }
                right.start = right.start.wrapping_add(strip_step);
            }
        }
        product.output.start = product.output.start.wrapping_add(batch.strides[0]);
        product.left.start = product.left.start.wrapping_add(batch.strides[1]);
        product.right.start = product.right.start.wrapping_add(batch.strides[2]);
    }
}

/// Computes up to `ROWS` rows of `VECTORS` vectors, of which the last may be `RAGGED`.
///
/// # Safety
/// As for [`Product::by_tiles`], and the columns must reach into the last vector, or fill it unless `RAGGED`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "these loops unroll into registers")]
unsafe fn tile<
    V: Vector,
    S: Element,
    W: Walk,
    const ROWS: usize,
    const VECTORS: usize,
    const RAGGED: bool,
>(
    product: &Product<V::Element, S>,
    walk: W,
) {
    let Product { output, left, right, sizes: Sizes { rows, cols, depth }, accumulate } = *product;
    let len_of = |vector: usize| (RAGGED && vector + 1 == VECTORS).then(|| cols - vector * V::LANES);
    let mut sums = [[V::zero(); VECTORS]; ROWS];
    // A missing row repeats the last one, and is not stored.
    let mut starts = [left.start; ROWS];
    for row in 0..ROWS {
        starts[row] = left.at(row.min(rows - 1), 0);
    }
    // SAFETY: the caller's promise; only the first lanes of a ragged vector are touched.
    unsafe {
        if depth >= 32 {
            for row in 0..ROWS {
                (0..VECTORS)
                    .for_each(|vector| prefetch_to_write(output.at(row.min(rows - 1), vector * V::LANES)));
            }
        }
        for step in 0..depth {
            let [along, down] = walk.offsets(step, [left.col_stride, right.row_stride]);
            W::look_ahead(product, step);
            let mut line = [V::zero(); VECTORS];
            for vector in 0..VECTORS {
                line[vector] =
                    V::load_widened(right.start.offset(down).add(vector * V::LANES), len_of(vector));
            }
            for row in 0..ROWS {
                let factor = V::splat(*starts[row].offset(along));
                for vector in 0..VECTORS {
                    sums[row][vector] = W::mul_add(factor, line[vector], sums[row][vector]);
                }
            }
        }
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                if row < rows {
                    let (start, mut sum) = (output.at(row, 0).add(vector * V::LANES), sums[row][vector]);
                    if accumulate {
                        sum = sum.add(V::load_widened(start, len_of(vector)));
                    }
                    match len_of(vector) {
                        Some(len) => sum.store_first(start, len),
                        None => sum.store(start),
                    }
                }
            }
        }
    }
}
