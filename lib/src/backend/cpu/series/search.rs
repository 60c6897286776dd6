//! Binary search for many values at once.

use std::hint::select_unpredictable;

use super::Ordered;
use crate::backend::cpu::GRAIN;
use crate::base::parallel;

/// How many searches go side by side, so that their reads overlap.
const BATCH: usize = 8;

/// Writes how many of its sorted row, of `len` that is not 0, come before each value, or with `right` not after it.
///
/// The values are divided evenly among the rows.
pub fn searchsorted<T: Ordered>(output: &mut [i64], sorted: &[T], len: usize, values: &[T], right: bool) {
    let per_row = values.len() / (sorted.len() / len);
    parallel::for_chunks(output, GRAIN / 32, &|mut start, mut output| {
        while !output.is_empty() {
            let (part, rest) = output.split_at_mut(output.len().min(per_row - start % per_row));
            let (row, values) = (&sorted[start / per_row * len..][..len], &values[start..][..part.len()]);
            if right {
                search(part, row, values, |known, value| known <= value);
            } else {
                search(part, row, values, |known, value| known < value);
            }
            // NaN sorts last, and no comparison says so.
            for (position, _) in part.iter_mut().zip(values).filter(|(_, value)| value.is_nan()) {
                *position = row.partition_point(|known| right || !known.is_nan()) as i64;
            }
            (start, output) = (start + values.len(), rest);
        }
    });
}

fn search<T: Ordered>(output: &mut [i64], row: &[T], values: &[T], precedes: impl Fn(T, T) -> bool) {
    for (output, values) in output.chunks_mut(BATCH).zip(values.chunks(BATCH)) {
        let values: [T; BATCH] = std::array::from_fn(|at| values.get(at).copied().unwrap_or_default());
        let (mut starts, mut len) = ([0; BATCH], row.len());
        while len > 1 {
            let half = len / 2;
            for (start, &value) in starts.iter_mut().zip(&values) {
                *start = select_unpredictable(precedes(row[*start + half], value), *start + half, *start);
            }
            len -= half;
        }
        for ((position, start), value) in output.iter_mut().zip(starts).zip(values) {
            *position = start as i64 + i64::from(precedes(row[start], value));
        }
    }
}

/// Writes whether each value is in `set`, whose least and greatest are `bounds`, by a table of all between them.
pub fn members(output: &mut [u8], values: &[i64], set: &[i64], [least, greatest]: [i64; 2]) {
    // The last entry stands for every value that is outside.
    let outside = greatest.abs_diff(least) + 1;
    let mut table = vec![0; outside as usize + 1];
    for value in set {
        table[value.abs_diff(least) as usize] = 1;
    }
    parallel::for_chunks(output, GRAIN, &|start, output| {
        for (flag, value) in output.iter_mut().zip(&values[start..]) {
            *flag = table[(value.wrapping_sub(least) as u64).min(outside) as usize];
        }
    });
}
