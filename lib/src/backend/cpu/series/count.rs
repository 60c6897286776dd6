//! Counts of values in bins.

use super::Ordered;
use crate::backend::cpu::GRAIN;
use crate::base::parallel;
use crate::base::simd::simd;

/// Adds one to the count of each value's bin.
pub(super) fn tally<T: Copy + Sync>(counts: &mut [i64], values: &[T], bin: impl Fn(T) -> usize + Sync) {
    in_pieces(counts, values, &|counts, values| {
        for &value in values {
            counts[bin(value)] += 1;
        }
    });
}

/// Gives each piece of the values counts of its own, if they are few enough to pay for adding up.
fn in_pieces<T: Sync>(counts: &mut [i64], values: &[T], count: &(dyn Fn(&mut [i64], &[T]) + Sync)) {
    let (bins, piece) = (counts.len(), (GRAIN / 2).max(16 * counts.len()));
    if values.len() <= piece {
        return count(counts, values);
    }
    let parts = parallel::map_ranges(values.len(), piece.max(values.len() / 256), |range| {
        let mut part = vec![0; bins];
        count(&mut part, &values[range]);
        part
    });
    for part in parts {
        for (total, count) in counts.iter_mut().zip(part) {
            *total += count;
        }
    }
}

/// Counts ids that are all positions in `counts`.
pub fn bincount(counts: &mut [i64], ids: &[i64]) {
    tally(counts, ids, |id| id as usize);
}

/// Counts values between evenly spaced, rising `edges`, of which the last belongs to the last bin.
///
/// There is one count for each edge: the last is of the values that are outside, or NaN.
pub fn histogram<T: Ordered>(counts: &mut [i64], values: &[T], edges: &[T]) {
    let bins = edges.len() - 1;
    let (low, high) = (edges[0], edges[bins]);
    let scale = bins as f64 / (high.to_f64() - low.to_f64());
    in_pieces(counts, values, &|counts, values| {
        simd! {
            for &value in values {
                if !(low <= value && value <= high) {
                    counts[bins] += 1;
                    continue;
                }
                // The edges are rounded, so they have the last word.
                let mut bin = (((value.to_f64() - low.to_f64()) * scale) as i32 as usize).min(bins - 1);
                while value < edges[bin] {
                    bin -= 1;
                }
                while value >= edges[bin + 1] && bin + 1 < bins {
                    bin += 1;
                }
                counts[bin] += 1;
            }
        }
    });
}

pub fn count_nonzero<T: Copy + Default + PartialEq + Sync>(values: &[T]) -> usize {
    let count = |values: &[T]| {
        simd! {
            let mut total = 0;
            // Narrow counters fit more values in a vector.
            for block in values.chunks(u16::MAX.into()) {
                let mut count = 0u16;
                for &value in block {
                    count += u16::from(value != T::default());
                }
                total += usize::from(count);
            }
            total
        }
    };
    if values.len() <= 4 * GRAIN {
        return count(values);
    }
    parallel::map_ranges(values.len(), 4 * GRAIN, |range| count(&values[range])).into_iter().sum()
}
