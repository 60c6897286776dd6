//! Products of [views](crate::backend::cpu::view), for kernels that have no `unsafe` of their own.
//!
//! Each computes `output = left * right`, or adds that to the output if `accumulate` is set.

use super::tiles::{Batch, InCache, tile_cols};
use super::{Product, Sizes};
use crate::DType;
use crate::backend::cpu::prefetch::Prefetcher;
use crate::backend::cpu::strided::Grid;
use crate::backend::cpu::vector::Vectorized;
use crate::backend::cpu::view::{View, ViewMut};
use crate::base::simd::has_bf16;

/// Multiplies the matrices on the last two axes, where they lie. The output and the right one must have dense rows.
pub fn multiply_in_cache<T: Vectorized, const N: usize>(
    output: ViewMut<T, N>,
    left: View<T, N>,
    right: View<T, N>,
    accumulate: bool,
) {
    multiply_and_prefetch(output, left, right, accumulate, None);
}

/// As [`multiply_in_cache`], and asks for other memory meanwhile.
pub fn multiply_and_prefetch<T: Vectorized, const N: usize>(
    output: ViewMut<T, N>,
    left: View<T, N>,
    right: View<T, N>,
    accumulate: bool,
    ahead: Option<&Prefetcher>,
) {
    const { assert!(N == 2 || N == 3) };
    let (sizes, lefts, rights) = (output.shape(), left.shape(), right.shape());
    let (rows, cols, depth) = (sizes[N - 2], sizes[N - 1], lefts[N - 1]);
    assert!(
        lefts[..N - 1] == sizes[..N - 1]
            && rights[..N - 2] == sizes[..N - 2]
            && rights[N - 2..] == [depth, cols]
    );
    let batch = match N {
        2 => Batch { ahead, ..Batch::ONE },
        _ => Batch { count: sizes[0], strides: [output.stride(0), left.stride(0), right.stride(0)], ahead },
    };
    let (output, left, right) = (output.grid(), left.grid(), right.grid());
    assert!(output.col_stride == 1 && right.col_stride == 1);
    let product = Product { output, left, right, sizes: Sizes { rows, cols, depth }, accumulate };
    // SAFETY: the views have these sizes, and the output is borrowed mutably.
    unsafe { product.by_tiles(InCache, tile_cols::<T>(), batch) }
}

/// The left matrix of [`multiply_listed_rows`].
pub struct ListedLeft<'a, T> {
    pub values: &'a [T],
    /// The distance between its rows.
    pub pitch: usize,
    /// Whether each value of both matrices is two bf16 values, whose products are both added. The CPU must
    /// [have instructions](has_bf16) for that.
    pub is_paired: bool,
}

/// For each of the `steps`, which are pairs of offsets, row `r` of the output gains the value at `step[0]` in row `r` on
/// the left, times the run of `right` from `step[1]`.
pub fn multiply_listed_rows<T: Vectorized>(
    output: ViewMut<T, 2>,
    left: ListedLeft<T>,
    right: &[T],
    steps: &[[usize; 2]],
    accumulate: bool,
    ahead: Option<&Prefetcher>,
) {
    let ([rows, cols], ListedLeft { values, pitch, is_paired }) = (output.shape(), left);
    let last_row = &values[rows.saturating_sub(1).saturating_mul(pitch)..];
    let last_start = right.len().checked_sub(cols).expect("a row fits");
    assert!(steps.iter().all(|step| step[0] < last_row.len() && step[1] <= last_start));
    let (output, left, right) =
        (output.grid(), Grid::rows(values.as_ptr(), pitch), Grid::rows(right.as_ptr(), 0));
    assert!(output.col_stride == 1 && (!is_paired || (has_bf16() && T::DTYPE == DType::F32)));
    let (sizes, batch) = (Sizes { rows, cols, depth: steps.len() }, Batch { ahead, ..Batch::ONE });
    #[cfg(target_arch = "x86_64")]
    if is_paired {
        let [output, left, right] =
            [output, left, right].map(|grid| Grid::rows(grid.start.cast(), grid.row_stride as usize));
        let product = Product { output, left, right, sizes, accumulate };
        // SAFETY: as below, and `T` is `f32` on a CPU that has the instructions.
        return unsafe { super::tiles::by_bf16_pairs(&product, steps, tile_cols::<T>(), batch) };
    }
    // SAFETY: each step has been checked, and the output is borrowed mutably.
    unsafe { Product { output, left, right, sizes, accumulate }.by_tiles(steps, tile_cols::<T>(), batch) }
}

/// Column `c` of the right matrix is the run of `right` from `starts[c]`. The left one must have dense rows.
pub fn multiply_listed_columns<T: Vectorized>(
    output: ViewMut<T, 2>,
    left: View<T, 2>,
    right: &[T],
    starts: &[usize],
    accumulate: bool,
) {
    let [rows, depth] = left.shape();
    let last_start = right.len().checked_sub(depth).expect("a column fits");
    assert!(output.shape() == [rows, starts.len()] && starts.iter().all(|&start| start <= last_start));
    let (output, left, right) = (output.grid(), left.grid(), Grid::rows(right.as_ptr(), 1));
    assert!(left.col_stride == 1 && depth > 0);
    let product =
        Product { output, left, right, sizes: Sizes { rows, cols: starts.len(), depth }, accumulate };
    // SAFETY: each column has been checked, and the output is borrowed mutably.
    unsafe { product.by_dots(starts) }
}
