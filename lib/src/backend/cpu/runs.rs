//! Folds one dense run of floats to a number, in an order that is the same for every instruction set.

use super::combine::{Combine, Compute, Sum};
use super::prefetch::prefetch;
use super::vector::{Vector, Vectorized, with_vector};

/// Shorter runs are quicker one value at a time.
const SHORT: usize = 8;
/// How many vectors ahead memory is asked for.
const AHEAD: usize = 40;

/// What is folded, from the values at one place of the runs and a constant.
trait Term {
    const IS_STREAMED: bool = false;

    fn of<V: Vector>(first: V, second: V, constant: V) -> V;
}

macro_rules! terms {
    ($($name:ident = |$first:ident, $second:pat_param, $constant:pat_param| $value:expr;)*) => {$(
        struct $name;

        impl Term for $name {
            #[inline(always)]
            fn of<V: Vector>($first: V, $second: V, $constant: V) -> V {
                $value
            }
        }
    )*};
}

terms! {
    Itself = |value, _, _| value;
    Product = |a, b, _| a.mul(b);
    SquaredDeviation = |value, _, centre| value.sub(centre).mul(value.sub(centre));
}

/// As `Itself`, with prefetching. That doubles the speed from main memory, but is 10% slower for data in cache.
struct Streamed;

impl Term for Streamed {
    const IS_STREAMED: bool = true;

    #[inline(always)]
    fn of<V: Vector>(value: V, _: V, _: V) -> V {
        value
    }
}

/// As [`fold`], for a run of a tensor that no cache can hold.
#[inline(always)]
pub(super) fn fold_streamed<T: Vectorized + Compute, C: Combine>(values: &[T]) -> T {
    fold_terms::<T, C, Streamed>(values, values, T::default())
}

#[inline(always)]
pub(super) fn fold<T: Vectorized + Compute, C: Combine>(values: &[T]) -> T {
    fold_terms::<T, C, Itself>(values, values, T::default())
}

#[inline(always)]
pub(super) fn dot<T: Vectorized + Compute>(a: &[T], b: &[T]) -> T {
    fold_terms::<T, Sum, Product>(a, b, T::default())
}

/// The sum of `(value - centre)²`.
#[inline(always)]
pub(super) fn squared_deviations<T: Vectorized + Compute>(values: &[T], centre: T) -> T {
    fold_terms::<T, Sum, SquaredDeviation>(values, values, centre)
}

#[inline(always)]
fn fold_terms<T: Vectorized + Compute, C: Combine, F: Term>(first: &[T], second: &[T], constant: T) -> T {
    let second = &second[..first.len()];
    if first.len() >= SHORT {
        return fold_long::<T, C, F>(first, second, constant);
    }
    let (lane, mut total) = (super::vector::Portable::<T, 1>::splat, C::identity());
    for (&a, &b) in first.iter().zip(second) {
        total = C::combine(total, F::of(lane(a), lane(b), lane(constant)).first());
    }
    total
}

#[inline(never)]
fn fold_long<T: Vectorized + Compute, C: Combine, F: Term>(first: &[T], second: &[T], constant: T) -> T {
    let (a, b, len, identity) = (first.as_ptr(), second.as_ptr(), first.len(), C::identity::<T>());
    // SAFETY: both runs have `len` values.
    unsafe { with_vector!(fold_vectors::<T, C, F>(a, b, len, constant, identity)) }
}

/// # Safety
/// `a` and `b` must each have `len` readable values.
#[inline(always)]
unsafe fn fold_vectors<V: Vector, C: Combine, F: Term>(
    a: *const V::Element,
    b: *const V::Element,
    len: usize,
    constant: V::Element,
    identity: V::Element,
) -> V::Element {
    let (constant, identity) = (V::splat(constant), V::splat(identity));
    // Four separate totals let the CPU start each step before the last has finished.
    let (mut totals, mut at) = ([identity; 4], 0);
    // SAFETY: every load is within the first `len` values.
    unsafe {
        while at + 4 * V::LANES <= len {
            for total in &mut totals {
                if F::IS_STREAMED {
                    prefetch(a.wrapping_add(at + AHEAD * V::LANES));
                }
                *total = C::vectors(*total, F::of(V::load(a.add(at)), V::load(b.add(at)), constant));
                at += V::LANES;
            }
        }
        for total in &mut totals {
            if at < len {
                let count = V::LANES.min(len - at);
                let terms = F::of(V::load_first(a.add(at), count), V::load_first(b.add(at), count), constant);
                *total = C::vectors(*total, terms.first_then(count, identity));
                at += count;
            }
        }
    }
    let mut total = C::vectors(C::vectors(totals[0], totals[1]), C::vectors(totals[2], totals[3]));
    if V::LANES == 16 {
        total = C::vectors(total, total.exchange(8));
    }
    total = C::vectors(total, total.exchange(4));
    total = C::vectors(total, total.exchange(2));
    C::vectors(total, total.exchange(1)).first()
}

/// Where a value that is among `values` first occurs.
#[inline(never)]
pub(super) fn position<T: Vectorized>(values: &[T], wanted: T) -> usize {
    if wanted.is_nan() {
        return values.iter().position(|value| value.is_nan()).unwrap_or(0);
    }
    // SAFETY: the level has the vector's instructions.
    unsafe { with_vector!(position_by_vectors::<T>(values, wanted)) }
}

/// # Safety
/// The CPU must have the instructions of `V`.
#[inline(always)]
unsafe fn position_by_vectors<V: Vector>(values: &[V::Element], wanted: V::Element) -> usize {
    let wanted = V::splat(wanted);
    // One test covers four vectors, so that there are fewer branches to mispredict.
    for (number, block) in values.chunks(4 * V::LANES).enumerate() {
        let mut found = 0;
        for start in [0, 1, 2, 3].map(|vector| vector * V::LANES) {
            let (from, len) =
                (block.as_ptr().wrapping_add(start), block.len().saturating_sub(start).min(V::LANES));
            // SAFETY: only lanes within the block are read. The zeros after it come after the wanted value.
            let lanes =
                unsafe { if block.len() == 4 * V::LANES { V::load(from) } else { V::load_first(from, len) } };
            found |= u64::from(lanes.equal(wanted)) << start;
        }
        if found != 0 {
            return number * 4 * V::LANES + found.trailing_zeros() as usize;
        }
    }
    0
}
