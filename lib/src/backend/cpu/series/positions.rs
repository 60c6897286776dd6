//! Arithmetic on positions.

use crate::backend::cpu::GRAIN;
use crate::base::parallel;
use crate::base::simd::simd;

/// The least and the greatest, if there are any.
pub fn bounds(values: &[i64]) -> Option<[i64; 2]> {
    let join = |[low, high]: [i64; 2], other: [i64; 2]| [low.min(other[0]), high.max(other[1])];
    let of = |values: &[i64]| {
        simd! {
            let (mut low, mut high) = (i64::MAX, i64::MIN);
            for &value in values {
                (low, high) = (low.min(value), high.max(value));
            }
            [low, high]
        }
    };
    match values.len() {
        0 => None,
        len if len <= 2 * GRAIN => Some(of(values)),
        len => parallel::map_ranges(len, 2 * GRAIN, |range| of(&values[range])).into_iter().reduce(join),
    }
}

/// Extends row-major positions by one more axis of `size`. The `positions` are on it, and may count from its end.
pub fn ravel(totals: &mut [i64], positions: &[i64], size: usize) {
    let size = size as i64;
    parallel::for_chunks(totals, GRAIN, &|start, totals| {
        simd! {
            for (total, &position) in totals.iter_mut().zip(&positions[start..]) {
                *total = *total * size + position + if position < 0 { size } else { 0 };
            }
        }
    });
}

/// The index in `shape`, which has axes, of each row-major position. The positions may count from its end.
pub fn unravel(indices: &mut [i64], positions: &[i64], shape: &[usize]) {
    let (rank, numel) = (shape.len(), shape.iter().product::<usize>() as i64);
    parallel::for_chunks(indices, GRAIN / 8 * rank, &|start, indices| {
        for (index, &position) in indices.chunks_exact_mut(rank).zip(&positions[start / rank..]) {
            let mut rest = (position + if position < 0 { numel } else { 0 }) as usize;
            for (at, &size) in index.iter_mut().zip(shape).skip(1).rev() {
                (*at, rest) = ((rest % size) as i64, rest / size);
            }
            index[0] = rest as i64;
        }
    });
}

/// Writes each position as often as its count says. The counts add up to the length of `output`.
#[inline]
pub fn repeat_positions<T: Copy>(
    output: &mut [T],
    counts: impl Iterator<Item = i64>,
    convert: impl Fn(usize) -> T,
) {
    let mut start = 0;
    counts.enumerate().for_each(|(position, count)| {
        // A short run is written as four, without a branch on its length. The next one overwrites the rest.
        match output[start..].first_chunk_mut::<4>() {
            Some(run) if count <= 4 => *run = [convert(position); 4],
            _ => output[start..][..count as usize].fill(convert(position)),
        }
        start += count as usize;
    });
}
