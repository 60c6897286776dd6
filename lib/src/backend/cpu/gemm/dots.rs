//! Products whose operands are both dense along the depth, as inner products of their lines. Nothing is packed.

use super::{Product, Sizes, pieces};
use crate::Element;
use crate::backend::cpu::prefetch::prefetch;
use crate::backend::cpu::vector::{Vector, Vectorized, with_vector};

/// The longest run that one vector sums, which bounds the rounding error.
const MOST_DEPTH: usize = 1 << 14;

/// Where the columns of the right matrix start.
pub trait Columns: Copy {
    /// Whether they come from main memory, and so are asked for ahead.
    const IS_STREAMED: bool;

    fn offset(self, col: usize, stride: isize) -> isize;
}

/// At even distances.
#[derive(Clone, Copy)]
pub struct Streamed;

impl Columns for Streamed {
    const IS_STREAMED: bool = true;

    #[inline(always)]
    fn offset(self, col: usize, stride: isize) -> isize {
        col as isize * stride
    }
}

/// At the listed offsets.
impl Columns for &[usize] {
    const IS_STREAMED: bool = false;

    #[inline(always)]
    fn offset(self, col: usize, _: isize) -> isize {
        self[col] as isize
    }
}

impl<T: Vectorized, S: Element> Product<T, S> {
    /// For dense rows on the left, which should be in cache, and dense columns on the right.
    ///
    /// # Safety
    /// As for [`Multiply::multiply`](super::Multiply::multiply), with the columns where `columns` says. The output
    /// may have any strides.
    pub(super) unsafe fn by_dots<C: Columns>(&self, columns: C) {
        for steps in pieces(self.sizes.depth, MOST_DEPTH) {
            let part = &self.part([0, 0, steps.start], Sizes { depth: steps.len(), ..self.sizes });
            // SAFETY: the caller's promise.
            unsafe { with_vector!(dots::<T, S, C>(part, columns)) }
        }
    }
}

/// # Safety
/// As for [`Product::by_dots`].
#[inline(always)]
unsafe fn dots<V: Vector, S: Element, C: Columns>(product: &Product<V::Element, S>, columns: C) {
    let Sizes { rows, cols, .. } = product.sizes;
    let (height, width) = if V::IS_ONE_REGISTER { (4, 6) } else { (2, 3) };
    for cols in pieces(cols, width) {
        for rows in pieces(rows, height) {
            let (corner, size) = ([rows.start, cols.start], [rows.len(), cols.len()]);
            // SAFETY: the caller's promise.
            unsafe {
                match (V::IS_ONE_REGISTER, rows.len()) {
                    (true, 1) => block::<V, S, C, 1, 6>(product, columns, corner, size),
                    (true, 2) => block::<V, S, C, 2, 6>(product, columns, corner, size),
                    (true, _) => block::<V, S, C, 4, 6>(product, columns, corner, size),
                    (false, 1) => block::<V, S, C, 1, 3>(product, columns, corner, size),
                    (false, _) => block::<V, S, C, 2, 3>(product, columns, corner, size),
                }
            }
        }
    }
}

/// Computes a block of at most `ROWS` by `COLS` results, which is 24 at most.
///
/// # Safety
/// As for [`Product::by_dots`], and the block must be within the result.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "these loops unroll into registers")]
unsafe fn block<V: Vector, S: Element, C: Columns, const ROWS: usize, const COLS: usize>(
    product: &Product<V::Element, S>,
    columns: C,
    [top, first]: [usize; 2],
    [rows, cols]: [usize; 2],
) {
    let Product { output, left, right, sizes: Sizes { depth, .. }, accumulate } = *product;
    // A missing line repeats the last one, and its results are not stored.
    let (mut lefts, mut rights) = ([left.start; ROWS], [right.start; COLS]);
    for row in 0..ROWS {
        lefts[row] = left.at(top + row.min(rows - 1), 0);
    }
    for col in 0..COLS {
        rights[col] =
            right.start.wrapping_offset(columns.offset(first + col.min(cols - 1), right.col_stride));
    }
    let (mut sums, whole) = ([V::zero(); 24], depth / V::LANES * V::LANES);
    let ahead = COLS as isize * right.col_stride;
    // SAFETY: the caller's promise; each load is within the depth.
    unsafe {
        for at in (0..whole).step_by(V::LANES) {
            if C::IS_STREAMED {
                (0..COLS).for_each(|col| prefetch(rights[col].wrapping_offset(ahead).wrapping_add(at)));
            }
            add_products(&mut sums, &lefts, &rights, at, None);
        }
        if whole < depth {
            add_products(&mut sums, &lefts, &rights, whole, Some(depth - whole));
        }
    }
    // Adding neighbouring lanes halves the number of vectors, until each lane is the total of one of them.
    let mut count = ROWS * COLS;
    for _ in 0..V::LANES.ilog2() {
        count = count.div_ceil(2);
        for at in 0..count {
            let [even, odd] = sums[2 * at].deinterleave(sums[2 * at + 1]);
            sums[at] = even.add(odd);
        }
    }
    let mut totals = [V::Element::default(); 32];
    for at in 0..count {
        sums[at].write(&mut totals[at * V::LANES..]);
    }
    for row in 0..rows {
        for col in 0..cols {
            // SAFETY: the caller's promise.
            let slot = unsafe { &mut *output.at(top + row, first + col) };
            *slot = if accumulate { *slot + totals[row * COLS + col] } else { totals[row * COLS + col] };
        }
    }
}

/// # Safety
/// Each line must have a vector, or `len` values, from `at`.
#[inline(always)]
unsafe fn add_products<V: Vector, S: Element, const ROWS: usize, const COLS: usize>(
    sums: &mut [V; 24],
    lefts: &[*mut V::Element; ROWS],
    rights: &[*mut S; COLS],
    at: usize,
    len: Option<usize>,
) {
    let mut factors = [V::zero(); ROWS];
    // SAFETY: the caller's promise.
    unsafe {
        for row in 0..ROWS {
            factors[row] = V::load_widened(lefts[row].add(at), len);
        }
        for col in 0..COLS {
            let values = V::load_widened(rights[col].add(at), len);
            for row in 0..ROWS {
                sums[row * COLS + col] = factors[row].mul_add(values, sums[row * COLS + col]);
            }
        }
    }
}
