//! Quantiles and distinct values, which need the values in order but not their positions.

use super::Ordered;
use super::count::tally;
use crate::backend::cpu::GRAIN;
use crate::backend::cpu::sort::sort_keys;
use crate::base::host::check_interrupt;
use crate::base::parallel;
use crate::base::simd::simd;

/// Writes the quantiles at `fractions` of each row of `len`, which is not 0. Unless it is skipped, a NaN gives NaN.
pub fn quantiles<T: Ordered>(
    output: &mut [f64],
    input: &[T],
    len: usize,
    fractions: &[f64],
    skips_nan: bool,
) {
    let count = fractions.len();
    parallel::for_chunks(output, (GRAIN / 16).div_ceil(len) * count, &|start, output| {
        let mut keys = vec![T::Key::default(); len];
        for (results, row) in
            output.chunks_exact_mut(count).zip(input[start / count * len..].chunks_exact(len))
        {
            let numbers = write_keys(&mut keys, row);
            if numbers == 0 || (numbers < len && !skips_nan) {
                results.fill(f64::NAN);
                continue;
            }
            let is_sorted = len <= 16 || count > 4;
            if is_sorted {
                sort_keys(&mut keys);
            }
            for (result, fraction) in results.iter_mut().zip(fractions) {
                let rank = fraction * (numbers - 1) as f64;
                let (below, weight) = (rank as usize, rank - (rank as usize) as f64);
                let [low, high] =
                    neighbours(&mut keys, below, is_sorted).map(|key| T::from_key(key.into()).to_f64());
                *result =
                    if weight == 0.0 || low == high { low } else { low * (1.0 - weight) + high * weight };
            }
        }
    });
}

/// Returns how many of the values are not NaN.
fn write_keys<T: Ordered>(keys: &mut [T::Key], values: &[T]) -> usize {
    simd! {
        let mut numbers = 0;
        for (key, value) in keys.iter_mut().zip(values) {
            *key = value.key();
            numbers += usize::from(!value.is_nan());
        }
        numbers
    }
}

/// The key of a rank and the next one, or the same again if it is the last.
fn neighbours<K: Copy + Ord>(keys: &mut [K], rank: usize, is_sorted: bool) -> [K; 2] {
    if is_sorted {
        return [keys[rank], keys[(rank + 1).min(keys.len() - 1)]];
    }
    let (_, &mut key, above) = keys.select_nth_unstable(rank);
    [key, simd!(above.iter().copied().reduce(Ord::min)).unwrap_or(key)]
}

/// The distinct values in order, and with `counted` how often each occurs.
pub fn unique<T: Ordered>(values: &[T], counted: bool) -> (Vec<T>, Vec<i64>) {
    let Some(first) = values.first() else { return Default::default() };
    let (low, high): (u64, u64) = simd! {
        let (mut low, mut high) = (first.key(), first.key());
        for value in values {
            (low, high) = (low.min(value.key()), high.max(value.key()));
        }
        (low.into(), high.into())
    };
    if high - low < 2 * values.len() as u64 {
        let mut counts = vec![0; (high - low) as usize + 1];
        tally(&mut counts, values, |value| (value.key().into() - low) as usize);
        let present = (0..).zip(&counts).filter(|(_, count)| **count > 0);
        return present.map(|(offset, &count)| (T::from_key(low + offset), count)).unzip();
    }
    let mut keys = vec![T::Key::default(); values.len()];
    write_keys(&mut keys, values);
    if size_of::<T>() == 4 && keys.len() > 512 {
        radix_sort(&mut keys)
    } else {
        sort_keys(&mut keys)
    }

    // Each key is written, and kept only if it is new, which takes no branch that could be mispredicted.
    let mut ends = vec![0; if counted { keys.len() } else { 0 }];
    let (mut last, mut previous) = (0, keys[0]);
    for at in 0..keys.len() {
        let key = keys[at];
        last += usize::from(key != previous);
        (keys[last], previous) = (key, key);
        if counted {
            ends[last] = at as i64 + 1;
        }
    }
    ends.truncate(last + 1);
    for at in (1..ends.len()).rev() {
        ends[at] -= ends[at - 1];
    }
    keys.truncate(last + 1);
    (keys.into_iter().map(|key| T::from_key(key.into())).collect(), ends)
}

/// Sorts keys of 32 bits by three digits, the lowest first.
fn radix_sort<K: Copy + Default + Into<u64>>(keys: &mut Vec<K>) {
    const BITS: usize = 11;
    let digit = |key: K, pass: usize| (key.into() >> (BITS * pass)) as usize % (1 << BITS);
    let mut places = [[0usize; 1 << BITS]; 3];
    for &key in keys.iter() {
        for (pass, counts) in places.iter_mut().enumerate() {
            counts[digit(key, pass)] += 1;
        }
    }
    let mut sorted = vec![K::default(); keys.len()];
    for (pass, places) in places.iter_mut().enumerate() {
        check_interrupt();
        let mut total = 0;
        for place in places.iter_mut() {
            (*place, total) = (total, total + *place);
        }
        for &key in keys.iter() {
            let place = &mut places[digit(key, pass)];
            sorted[*place] = key;
            *place += 1;
        }
        std::mem::swap(keys, &mut sorted);
    }
}

/// The greatest value that is not NaN, or the least, if it beats `start`.
pub fn nan_extreme<T: Ordered>(values: &[T], start: T, greatest: bool) -> T {
    let of = |values: &[T]| match greatest {
        true => best(values, start, |new, best| new > best),
        false => best(values, start, |new, best| new < best),
    };
    if values.len() <= 2 * GRAIN {
        return of(values);
    }
    of(&parallel::map_ranges(values.len(), 2 * GRAIN, |range| of(&values[range])))
}

fn best<T: Ordered>(values: &[T], start: T, wins: impl Fn(T, T) -> bool) -> T {
    simd! {
        let mut lanes = [start; 64];
        let (blocks, rest) = values.as_chunks::<64>();
        for block in blocks {
            for (lane, &value) in lanes.iter_mut().zip(block) {
                *lane = if wins(value, *lane) { value } else { *lane };
            }
        }
        lanes.iter().chain(rest).fold(start, |best, &value| if wins(value, best) { value } else { best })
    }
}
