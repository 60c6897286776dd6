//! Numbers as the CPU computes them: one lane of a loop that the compiler vectorises.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::float::Coefficients;
use super::number::arithmetic;
use super::{Number, math};

/// A value of a compute type. Huge angles and quotients give NaN, unless it is `THOROUGH` and so asks the C library.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Lane<T, const THOROUGH: bool = false>(pub T);

/// Methods of the form `name(arguments) => value of the wrapped type`.
macro_rules! methods {
    ($($method:ident($this:pat_param $(, $argument:ident)*) => $value:expr;)*) => {$(
        #[inline(always)]
        fn $method(self $(, Self($argument): Self)*) -> Self {
            let $this = self.0;
            Self($value)
        }
    )*};
}

macro_rules! lane {
    ($lane:ty, $type:ty; operators { $($operator:ident { $($method:tt)* })* } $($methods:tt)*) => {
        $(impl $operator for $lane {
            type Output = Self;
            methods!($($method)*;);
        })*

        arithmetic!($lane);

        impl Number for $lane {
            #[inline(always)]
            fn constant(value: f64) -> Self {
                Self(value as $type)
            }

            methods! {
                select(test, then, otherwise) => if test != <$type>::default() { then } else { otherwise };
                lt(a, b) => (a < b).into();
                le(a, b) => (a <= b).into();
                eq(a, b) => (a == b).into();
                ne(a, b) => (a != b).into();
            }

            $($methods)*
        }
    };
}

macro_rules! never_compiled {
    ($($method:ident($($argument:tt)?))*) => {$(
        fn $method(self $(, $argument: Self)?) -> Self {
            unreachable!("formulas that use this are not compiled for this type")
        }
    )*};
}

macro_rules! float_lanes {
    ($($type:ty, $thorough:literal;)*) => {$(
        lane! {
            Lane<$type, $thorough>, $type;
            operators {
                Add { add(a, b) => a + b }
                Sub { sub(a, b) => a - b }
                Mul { mul(a, b) => a * b }
                Div { div(a, b) => a / b }
                Neg { neg(a) => -a }
            }
            methods! {
                and(a, b) => ((a != 0.0) & (b != 0.0)).into();
                or(a, b) => ((a != 0.0) | (b != 0.0)).into();
                xor(a, b) => ((a != 0.0) ^ (b != 0.0)).into();
                copysign(x, sign) => x.copysign(sign);
                abs(x) => x.abs();
                floor(x) => x.floor();
                ceil(x) => x.ceil();
                round(x) => x.round_ties_even();
                trunc(x) => x.trunc();
                fmod(a, b) => if $thorough { a % b } else { math::fmod(a, b) };
                pow(a, b) => a.power(b);
                sqrt(x) => x.sqrt();
                exp(x) => math::exp(x);
                expm1(x) => math::expm1(x);
                log(x) => math::log(x);
                log2(x) => math::log2(x);
                log10(x) => math::log10(x);
                log1p(x) => math::log1p(x);
                tanh(x) => math::tanh(x);
                erf(x) => math::erf(x);
                sin(x) => if $thorough { x.sin() } else { math::sin_cos(x).0 };
                cos(x) => if $thorough { x.cos() } else { math::sin_cos(x).1 };
                tan(x) => if $thorough { x.tan() } else { math::tan(x) };
                atan2(y, x) => math::atan2(y, x);
            }
            never_compiled!(shift_left(_) shift_right(_));
        }
    )*};
}

float_lanes!(f32, false; f32, true; f64, false; f64, true;);

macro_rules! integer_lanes {
    ($($type:ty),*) => {$(
        lane! {
            Lane<$type>, $type;
            operators {
                Add { add(a, b) => a.wrapping_add(b) }
                Sub { sub(a, b) => a.wrapping_sub(b) }
                Mul { mul(a, b) => a.wrapping_mul(b) }
                Div { div(a, b) => if b == 0 { 0 } else { a.wrapping_div(b) } }
                Neg { neg(a) => a.wrapping_neg() }
            }
            methods! {
                and(a, b) => a & b;
                or(a, b) => a | b;
                xor(a, b) => a ^ b;
                shift_left(x, count) => x.unbounded_shl(i64::from(count).cast_unsigned().min(64) as u32);
                shift_right(x, count) => x.unbounded_shr(i64::from(count).cast_unsigned().min(64) as u32);
                copysign(x, sign) => if (i64::from(x) < 0) == (i64::from(sign) < 0) { x } else { x.wrapping_neg() };
                abs(x) => x.abs_diff(0) as $type;
                floor(x) => x;
                ceil(x) => x;
                round(x) => x;
                trunc(x) => x;
                fmod(a, b) => a.checked_rem(b).unwrap_or(0);
                pow(a, b) => integer_power(a.into(), b.into()) as $type;
            }
            never_compiled! {
                sqrt() exp() expm1() log() log2() log10() log1p() tanh() erf() sin() cos() tan() atan2(_)
            }
        }
    )*};
}

integer_lanes!(u8, i32, i64);

/// Wraps on overflow, and truncates the result of a negative exponent.
fn integer_power(mut base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let (mut bits, mut power) = (exponent.unsigned_abs(), 1i64);
    while bits != 0 {
        power = power.wrapping_mul(if bits & 1 == 1 { base } else { 1 });
        (base, bits) = (base.wrapping_mul(base), bits >> 1);
    }
    power
}
