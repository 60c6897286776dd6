//! The CPU's fast paths for ops that other devices compose of kernels. They work on plain slices.
#![deny(unsafe_code)]

mod count;
mod order;
mod positions;
mod running;
mod search;

pub use count::{bincount, count_nonzero, histogram};
pub use order::{nan_extreme, quantiles, unique};
pub use positions::{bounds, ravel, repeat_positions, unravel};
pub use running::{Lines, cumprod, running_extreme};
pub use search::{members, searchsorted};

use crate::Stored;

/// A type that values are compared in.
pub trait Ordered: Stored + PartialOrd {
    type Key: Copy + Ord + Default + Send + Sync + Into<u64>;

    /// An integer in the same order, with both zeros equal and NaN last.
    fn key(self) -> Self::Key;
    fn from_key(key: u64) -> Self;
    fn to_f64(self) -> f64;
    /// The product, which wraps for integers.
    fn times(self, other: Self) -> Self;

    #[inline(always)]
    #[expect(clippy::eq_op, reason = "finds NaN")]
    fn is_nan(self) -> bool {
        self != self
    }
}

macro_rules! ordered {
    ($($float:ty, $integer:ty, $key:ty;)*) => {$(
        impl Ordered for $float {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                let (bits, sign) = ((self + 0.0).to_bits(), 1 << (<$key>::BITS - 1));
                let key = if bits & sign == 0 { bits | sign } else { !bits };
                if self.is_nan() { <$key>::MAX } else { key }
            }

            #[inline(always)]
            fn from_key(key: u64) -> Self {
                let (key, sign) = (key as $key, 1 << (<$key>::BITS - 1));
                Self::from_bits(if key & sign == 0 { !key } else { key ^ sign })
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }
        }

        impl Ordered for $integer {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                (self ^ Self::MIN) as $key
            }

            #[inline(always)]
            fn from_key(key: u64) -> Self {
                key as Self ^ Self::MIN
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }
    )*};
}

ordered!(f32, i32, u32; f64, i64, u64;);

/// Evaluates `$body` with `$type` as the [`Ordered`] type of a dtype that is one of the four.
macro_rules! with_ordered {
    ($dtype:expr, $type:ident => $body:expr) => {
        match $dtype {
            $crate::DType::F32 => {
                type $type = f32;
                $body
            }
            $crate::DType::F64 => {
                type $type = f64;
                $body
            }
            $crate::DType::I32 => {
                type $type = i32;
                $body
            }
            _ => {
                type $type = i64;
                $body
            }
        }
    };
}

pub(crate) use with_ordered;
