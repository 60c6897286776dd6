//! Kernels that make several passes over each row while it is in cache.

use super::Real;
use crate::backend::RowNorm;
use crate::backend::cpu::GRAIN;
use crate::backend::cpu::combine::{Max, Sum};
use crate::backend::cpu::runs;
use crate::base::parallel;
use crate::base::simd::simd;
use crate::formula::math;

/// Runs this long are summed in their own type, and then combined in `f64`.
const RUN: usize = 4096;

/// The elements in a block of whole rows that is worth a task.
fn block_of_rows(len: usize) -> usize {
    (GRAIN / 8).div_ceil(len) * len
}

/// The sum of `of_run` over the runs of a row.
#[inline(always)]
fn in_runs<T: Real>(row: &[T], of_run: impl Fn(&[T]) -> T) -> f64 {
    if row.len() <= RUN {
        return of_run(row).into();
    }
    row.chunks(RUN).map(|run| of_run(run).into()).sum()
}

#[inline(always)]
fn sum<T: Real>(row: &[T]) -> f64 {
    in_runs(
        row,
        #[inline(always)]
        |run| runs::fold::<T, Sum>(run),
    )
}

pub fn softmax<T: Real>(output: &mut [T], input: &[T], len: usize, log: bool) {
    parallel::for_chunks(output, block_of_rows(len), &|start, block| {
        let input = &input[start..][..block.len()];
        simd! {
            for (shifted, row) in block.chunks_exact_mut(len).zip(input.chunks_exact(len)) {
                let max = runs::fold::<T, Max>(row);
                shifted.iter_mut().zip(row).for_each(|(shifted, &value)| *shifted = value - max);
            }
            // One loop over the block fills the vectors even when rows are short.
            for value in block.iter_mut() {
                *value = math::exp(*value);
            }
            for (row, input) in block.chunks_exact_mut(len).zip(input.chunks_exact(len)) {
                let total = T::of(sum(row));
                if log {
                    let (max, log_total) = (runs::fold::<T, Max>(input), math::log(total));
                    row.iter_mut().zip(input).for_each(|(output, &value)| *output = value - max - log_total);
                } else {
                    let scale = T::of(1.0) / total;
                    row.iter_mut().for_each(|value| *value = *value * scale);
                }
            }
        }
    });
}

/// The mean of a row, and one over its standard deviation. Unless it is centered, the mean counts as 0.
#[inline(always)]
fn moments<T: Real>(row: &[T], RowNorm { eps, is_centered, .. }: RowNorm) -> (T, T) {
    let share = 1.0 / row.len() as f64;
    let mean = T::of(if is_centered { sum(row) * share } else { 0.0 });
    let variance = in_runs(
        row,
        #[inline(always)]
        |run| runs::squared_deviations(run, mean),
    ) * share;
    (mean, T::of(1.0) / T::of(variance + eps).sqrt())
}

pub fn standardize<T: Real>(
    output: &mut [T],
    input: &[T],
    weight: Option<&[T]>,
    bias: Option<&[T]>,
    norm: RowNorm,
) {
    let len = norm.len;
    parallel::for_chunks(output, 2 * block_of_rows(len), &|start, block| {
        simd! {
            for (output, row) in block.chunks_exact_mut(len).zip(input[start..].chunks_exact(len)) {
                let (mean, scale) = moments(row, norm);
                if let (Some(weight), Some(bias)) = (weight, bias) {
                    let (weight, bias) = (&weight[..len], &bias[..len]);
                    for at in 0..len {
                        output[at] = ((row[at] - mean) * scale).mul_add(weight[at], bias[at]);
                    }
                } else if let Some(weight) = weight {
                    let weight = &weight[..len];
                    for at in 0..len {
                        output[at] = (row[at] - mean) * scale * weight[at];
                    }
                } else {
                    output.iter_mut().zip(row).for_each(|(output, &value)| *output = (value - mean) * scale);
                }
            }
        }
    });
}

pub fn standardize_gradient<T: Real>(output: &mut [T], input: &[T], gradient: &[T], norm: RowNorm) {
    let len = norm.len;
    parallel::for_chunks(output, 2 * block_of_rows(len), &|start, block| {
        let rows = input[start..].chunks_exact(len).zip(gradient[start..].chunks_exact(len));
        simd! {
            for (output, (row, gradient)) in block.chunks_exact_mut(len).zip(rows) {
                let (mean, scale) = moments(row, norm);
                for at in 0..len {
                    output[at] = gradient[at] * (row[at] - mean);
                }
                let along = T::of(sum(output) / len as f64) * scale * scale;
                let mean_gradient = T::of(if norm.is_centered { sum(gradient) / len as f64 } else { 0.0 });
                for at in 0..len {
                    output[at] = (gradient[at] - mean_gradient - (row[at] - mean) * along) * scale;
                }
            }
        }
    });
}
