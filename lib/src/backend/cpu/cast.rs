//! Converts dense runs of elements between dtypes, as PyTorch does.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use crate::DType;
use crate::base::simd::simd;
use crate::dtype::half_floats::{narrow_to_f16, widen_f16};

/// A `bool` in memory that a foreign writer may have left at any value.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Flag(u8);

/// A value in the widest form of its kind. After inlining only the direct conversion is left.
#[derive(Clone, Copy)]
enum Wide {
    Int(i64),
    Single(f32),
    Double(f64),
}

trait Cast: Copy {
    fn widen(self) -> Wide;
    fn narrow(wide: Wide) -> Self;
}

/// Truncates a float; NaN and values out of range give the type's minimum, as x86 does.
macro_rules! truncate {
    ($value:ident: $float:ty => $int:ty) => {{
        let lowest = <$int>::MIN as $float;
        let in_range = if $value.abs() < -lowest { $value } else { lowest };
        // SAFETY: the value is finite and within the integer's range.
        unsafe { in_range.to_int_unchecked::<$int>() }
    }};
}

macro_rules! integer_casts {
    ($($type:ty: $through:ty),*) => {$(
        impl Cast for $type {
            #[inline(always)]
            fn widen(self) -> Wide {
                Wide::Int(self.into())
            }

            #[inline(always)]
            fn narrow(wide: Wide) -> Self {
                match wide {
                    Wide::Int(value) => value as Self,
                    Wide::Single(value) => truncate!(value: f32 => $through) as Self,
                    Wide::Double(value) => truncate!(value: f64 => $through) as Self,
                }
            }
        }
    )*};
}

integer_casts!(u8: i32, i8: i32, i16: i32, i32: i32, i64: i64);

macro_rules! float_casts {
    ($($type:ty: $kind:ident),*) => {$(
        impl Cast for $type {
            #[inline(always)]
            fn widen(self) -> Wide {
                Wide::$kind(self)
            }

            #[inline(always)]
            fn narrow(wide: Wide) -> Self {
                match wide {
                    Wide::Int(value) => value as Self,
                    Wide::Single(value) => value as Self,
                    Wide::Double(value) => value as Self,
                }
            }
        }
    )*};
}

float_casts!(f32: Single, f64: Double);

impl Cast for Flag {
    #[inline(always)]
    fn widen(self) -> Wide {
        Wide::Int((self.0 != 0).into())
    }

    #[inline(always)]
    fn narrow(wide: Wide) -> Self {
        Self(u8::from(match wide {
            Wide::Int(value) => value != 0,
            Wide::Single(value) => value != 0.0,
            Wide::Double(value) => value != 0.0,
        }))
    }
}

/// Evaluates `$body` with `$name` as the type of a dtype that is not half precision.
macro_rules! with_full_type {
    ($dtype:expr, $name:ident => $body:expr) => {
        with_full_type!($dtype, $name => $body; Bool Flag, U8 u8, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64)
    };
    ($dtype:expr, $name:ident => $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $(DType::$variant => {
                type $name = $type;
                $body
            })*
            DType::F16 | DType::BF16 => unreachable!("half precision goes through f32"),
            DType::C64 | DType::C128 => unreachable!("complex numbers are converted a part at a time"),
        }
    };
}

/// Converts `len` elements.
///
/// # Safety
/// Both runs must be valid, aligned and apart.
pub unsafe fn convert(target: *mut u8, to: DType, source: *const u8, from: DType, len: usize) {
    use DType::{BF16, F16, F32};
    // SAFETY: the caller's promise; each arm names the types of its two dtypes.
    unsafe {
        match (from, to) {
            _ if from == to => target.copy_from_nonoverlapping(source, len * to.size()),
            (F32, F16) => {
                narrow_to_f16(from_raw_parts_mut(target.cast(), len), from_raw_parts(source.cast(), len))
            }
            (F16, F32) => {
                widen_f16(from_raw_parts_mut(target.cast(), len), from_raw_parts(source.cast(), len))
            }
            (F32, BF16) => map(target, source, len, round_to_bf16),
            (BF16, F32) => map(target, source, len, |bits: u16| u32::from(bits) << 16),
            (F16 | BF16, _) | (_, F16 | BF16) => {
                let mut singles = [0f32; 256];
                for done in (0..len).step_by(singles.len()) {
                    let (count, middle) = (singles.len().min(len - done), singles.as_mut_ptr().cast());
                    convert(middle, F32, source.add(done * from.size()), from, count);
                    convert(target.add(done * to.size()), to, middle, F32, count);
                }
            }
            _ => with_full_type!(from, S => with_full_type!(to, T => {
                map(target, source, len, |value: S| T::narrow(value.widen()))
            })),
        }
    }
}

/// # Safety
/// The source must have `len` values of `S`, and the target room apart from it for as many of `T`.
#[inline(never)]
unsafe fn map<S: Copy, T>(target: *mut u8, source: *const u8, len: usize, convert: impl Fn(S) -> T) {
    // SAFETY: the promise made to `convert`.
    let (target, source) =
        unsafe { (from_raw_parts_mut(target.cast(), len), from_raw_parts(source.cast(), len)) };
    simd! {
        for (target, source) in target.iter_mut().zip(source) {
            *target = convert(*source);
        }
    }
}

/// Rounds to nearest, ties to even, without the branches that keep `bf16::from_f32` from vectorising.
#[inline(always)]
fn round_to_bf16(value: f32) -> u16 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    (if value.is_nan() { bits | 0x40_0000 } else { rounded } >> 16) as u16
}
