//! The types that reductions compute in, and the operations that combine their values.

use std::marker::PhantomData;

use super::runs;
use super::vector::Vector;
use crate::formula::table::{maximum, minimum};
use crate::formula::{Lane, Number};

/// A compute type.
pub(super) trait Compute: bytemuck::Pod + PartialEq {
    type Wide: Compute<Wide = Self::Wide>;
    type Lane: Number;

    fn widen(self) -> Self::Wide;
    fn lane(self) -> Self::Lane;
    fn from_lane(lane: Self::Lane) -> Self;
    fn fold_run<C: Combine>(values: &[Self], is_streamed: bool) -> Self;
    /// Where a value that is among `values` first occurs.
    fn position(values: &[Self], wanted: Self) -> usize;

    /// Equality under which NaN is itself.
    #[inline(always)]
    #[expect(clippy::eq_op, reason = "finds NaN")]
    fn same(self, other: Self) -> bool {
        (self == other) | ((self != self) & (other != other))
    }
}

macro_rules! values {
    ($($type:ty => $wide:ty: $runs:ident),*) => {$(
        impl Compute for $type {
            type Wide = $wide;
            type Lane = Lane<Self>;

            #[inline(always)]
            fn widen(self) -> $wide {
                self.into()
            }

            #[inline(always)]
            fn lane(self) -> Lane<Self> {
                Lane(self)
            }

            #[inline(always)]
            fn from_lane(lane: Lane<Self>) -> Self {
                lane.0
            }

            #[inline(always)]
            fn fold_run<C: Combine>(values: &[Self], is_streamed: bool) -> Self {
                if is_streamed { $runs::fold_streamed::<Self, C>(values) } else { $runs::fold::<Self, C>(values) }
            }

            #[inline(always)]
            fn position(values: &[Self], wanted: Self) -> usize {
                $runs::position(values, wanted)
            }
        }
    )*};
}

values!(u8 => i64: integers, i32 => i64: integers, i64 => i64: integers, f32 => f64: runs, f64 => f64: runs);

/// What [`runs`] does for floats. The compiler may reorder a fold of integers, and so vectorises these.
mod integers {
    pub use self::fold as fold_streamed;
    use super::{Combine, Compute};

    #[inline(always)]
    pub fn fold<T: Compute, C: Combine>(values: &[T]) -> T {
        let mut total = C::identity();
        for &value in values {
            total = C::combine(total, value);
        }
        total
    }

    #[inline(always)]
    pub fn position<T: Compute>(values: &[T], wanted: T) -> usize {
        for (number, block) in values.chunks(256).enumerate() {
            let mut first = u32::MAX;
            for (at, value) in (0..).zip(block) {
                first = first.min(if *value == wanted { at } else { u32::MAX });
            }
            if first != u32::MAX {
                return number * 256 + first as usize;
            }
        }
        0
    }
}

/// An associative operation.
pub(super) trait Combine {
    /// Whether the result is where the winning value is.
    const LOCATES: bool = false;

    fn identity<T: Compute>() -> T;
    fn combine<T: Compute>(a: T, b: T) -> T;
    fn vectors<V: Vector>(a: V, b: V) -> V;
}

macro_rules! combiners {
    ($($name:ident: $identity:expr, $combine:path, $vectors:ident;)*) => {$(
        pub struct $name;

        impl Combine for $name {
            #[inline(always)]
            fn identity<T: Compute>() -> T {
                T::from_lane(Number::constant($identity))
            }

            #[inline(always)]
            fn combine<T: Compute>(a: T, b: T) -> T {
                T::from_lane($combine(a.lane(), b.lane()))
            }

            #[inline(always)]
            fn vectors<V: Vector>(a: V, b: V) -> V {
                a.$vectors(b)
            }
        }
    )*};
}

combiners! {
    Sum: 0.0, std::ops::Add::add, add;
    Prod: 1.0, std::ops::Mul::mul, mul;
    Min: f64::INFINITY, minimum, min;
    Max: f64::NEG_INFINITY, maximum, max;
}

/// Finds where the winner of `C` is.
pub struct Arg<C>(PhantomData<C>);

impl<C: Combine> Combine for Arg<C> {
    const LOCATES: bool = true;

    #[inline(always)]
    fn identity<T: Compute>() -> T {
        C::identity()
    }

    #[inline(always)]
    fn combine<T: Compute>(a: T, b: T) -> T {
        C::combine(a, b)
    }

    #[inline(always)]
    fn vectors<V: Vector>(a: V, b: V) -> V {
        C::vectors(a, b)
    }
}
