//! Sorts rows. Each value becomes an integer with its position in the low bits, so any sort is stable.

use super::GRAIN;
use super::series::Ordered;
use crate::DType;
use crate::backend::Operand;
use crate::base::parallel;

pub fn argsort(len: usize, keep: usize, descending: bool, operands: &[Operand]) {
    let rows = Rows { len, keep, descending, operands };
    let short = u32::try_from(len).is_ok();
    match operands[1].array().dtype {
        DType::F32 if short => rows.sort::<f32, u64>(),
        DType::F32 => rows.sort::<f32, u128>(),
        DType::I32 if short => rows.sort::<i32, u64>(),
        DType::I32 => rows.sort::<i32, u128>(),
        DType::F64 => rows.sort::<f64, u128>(),
        _ => rows.sort::<i64, u128>(),
    }
}

/// A rank in the high half and a position in the low half.
trait Key: Copy + Ord + Send {
    fn new(rank: u64, position: usize) -> Self;
    fn rank(self) -> u64;
    fn position(self) -> i64;
}

macro_rules! keys {
    ($($key:ty: $half:ty),*) => {$(
        impl Key for $key {
            #[inline(always)]
            fn new(rank: u64, position: usize) -> Self {
                Self::from(rank as $half) << <$half>::BITS | position as Self
            }

            #[inline(always)]
            fn rank(self) -> u64 {
                (self >> <$half>::BITS) as u64
            }

            #[inline(always)]
            fn position(self) -> i64 {
                self as $half as i64
            }
        }
    )*};
}

keys!(u64: u32, u128: u64);

struct Rows<'a> {
    len: usize,
    keep: usize,
    descending: bool,
    operands: &'a [Operand<'a>],
}

impl Rows<'_> {
    fn sort<T: Ordered, K: Key>(&self) {
        let Self { len, keep, .. } = *self;
        // SAFETY: the launch contract.
        let (output, input) =
            unsafe { (self.operands[0].values_mut::<i64>(), self.operands[1].values::<T>()) };
        let flip = if self.descending { u64::MAX } else { 0 };
        parallel::for_chunks(output, (GRAIN / 16).div_ceil(len) * keep, &|start, rows| {
            let mut keys = Vec::new();
            for (positions, row) in
                rows.chunks_exact_mut(keep).zip(input[start / keep * len..].chunks_exact(len))
            {
                let key = |value: T, at| K::new(value.key().into() ^ flip, at);
                match len {
                    ..=4 => by_counting::<4, _, _>(positions, row, key),
                    5..=8 => by_counting::<8, _, _>(positions, row, key),
                    _ => {
                        select_smallest(&mut keys, row, keep, key);
                        sort_keys(&mut keys);
                        positions
                            .iter_mut()
                            .zip(&keys)
                            .for_each(|(position, key)| *position = key.position());
                    }
                }
            }
        });
    }
}

/// A key's place is the number of smaller ones, which takes no branch that could be mispredicted.
#[inline(always)]
fn by_counting<const MOST: usize, T: Copy, K: Key>(
    positions: &mut [i64],
    row: &[T],
    key: impl Fn(T, usize) -> K,
) {
    let keys: [K; MOST] =
        std::array::from_fn(|at| row.get(at).map_or(K::new(u64::MAX, at), |&value| key(value, at)));
    let mut order = [0; MOST];
    for (at, key) in keys.iter().enumerate() {
        order[keys.iter().filter(|&other| other < key).count() % MOST] = at as u8;
    }
    positions.iter_mut().zip(order).for_each(|(position, at)| *position = at.into());
}

/// Leaves the `keep` smallest keys, at least, in `keys`. Most blocks have none below the largest so far, and are skipped.
fn select_smallest<T: Copy, K: Key>(keys: &mut Vec<K>, row: &[T], keep: usize, key: impl Fn(T, usize) -> K) {
    const BLOCK: usize = 32;
    let (head, rest) = row.split_at(row.len().min(keep.saturating_mul(2).max(8)));
    keys.clear();
    keys.extend(head.iter().enumerate().map(|(at, &value)| key(value, at)));
    if row.len() == keep {
        return;
    }
    let mut bound = cut(keys, keep);
    crate::base::simd::simd! {
        for (start, block) in (head.len()..).step_by(BLOCK).zip(rest.chunks(BLOCK)) {
            // A later position loses a tie, so the rank alone decides.
            let (limit, mut wins) = (bound.rank(), 0u32);
            for (at, &value) in block.iter().enumerate() {
                wins |= u32::from(key(value, 0).rank() < limit) << at;
            }
            while wins != 0 {
                let at = wins.trailing_zeros() as usize;
                keys.push(key(block[at], start + at));
                wins &= wins - 1;
            }
            if keys.len() >= 2 * keep {
                bound = cut(keys, keep);
            }
        }
        cut(keys, keep);
    }
}

/// Keeps the `keep` smallest, and returns the largest of them.
#[inline(never)]
fn cut<K: Key>(keys: &mut Vec<K>, keep: usize) -> K {
    let bound = *keys.select_nth_unstable(keep - 1).1;
    keys.truncate(keep);
    bound
}

/// Splits a long row at its median, so that threads can share it and an interrupt is noticed.
pub(super) fn sort_keys<K: Ord + Send>(keys: &mut [K]) {
    if keys.len() < GRAIN || (keys.len() < GRAIN << 7 && parallel::is_busy()) {
        return keys.sort_unstable();
    }
    crate::base::host::check_interrupt();
    let half = keys.len().div_ceil(2);
    keys.select_nth_unstable(half);
    parallel::for_chunks(keys, half, &|_, half| sort_keys(half));
}
