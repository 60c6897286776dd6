//! Maths functions without branches or tables, so that loops over them vectorise.
//!
//! Every `if` here becomes a select. Multiply-adds are explicit, so results are the same on every CPU.

use std::f64::consts::{FRAC_2_PI, LOG2_E, LOG10_E};

use super::Float;

#[inline(always)]
fn polynomial<T: Float>(x: T, coefficients: &[T]) -> T {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// The even and odd terms side by side, which halves the chain of dependent steps.
#[inline(always)]
fn long_polynomial<T: Float>(x: T, coefficients: &[T]) -> T {
    let mut sums = [coefficients[0], coefficients[1]];
    for at in 2..coefficients.len() {
        sums[at % 2] = sums[at % 2].mul_add(x * x, coefficients[at]);
    }
    sums[coefficients.len() % 2].mul_add(x, sums[(coefficients.len() - 1) % 2])
}

/// Keeps a NaN.
#[inline(always)]
fn clamp<T: Float>(x: T, low: T, high: T) -> T {
    let x = if low > x { low } else { x };
    if high < x { high } else { x }
}

/// `(k, p)` with `exp(x) = 2^k * (1 + p)`.
#[inline(always)]
fn reduced_exp<T: Float>(x: T) -> (T, T) {
    let k = x.mul_add(T::of(LOG2_E), T::ROUNDER) - T::ROUNDER;
    let r = k.mul_add(-T::LN_2[1], k.mul_add(-T::LN_2[0], x));
    (k, (r * r).mul_add(polynomial(r, T::EXP), r))
}

#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    let (k, p) = reduced_exp(clamp(x, T::EXP_RANGE[0], T::EXP_RANGE[1]));
    // Two factors reach the subnormal and infinite results that one cannot.
    let half = k.mul_add(T::of(0.5), T::ROUNDER) - T::ROUNDER;
    let first = half.two_to_the();
    first.mul_add(p, first) * (k - half).two_to_the()
}

#[inline(always)]
pub fn expm1<T: Float>(x: T) -> T {
    let (k, p) = reduced_exp(clamp(x, T::of(-40.0), T::EXP_RANGE[1]));
    let half = (k - T::of(1.0)).two_to_the();
    if k == T::of(0.0) { p.copysign(x) } else { half.mul_add(p, half - T::of(0.5)) * T::of(2.0) }
}

/// [`expm1`] for `|x| <= 40`, where an error of the low part of `ln(2)` in `exp(x)` cannot show in the result.
#[inline(always)]
fn quick_expm1<T: Float>(x: T) -> T {
    let k = x.mul_add(T::of(LOG2_E), T::ROUNDER) - T::ROUNDER;
    let (r, scale) = (k.mul_add(-T::LN_2[0], x), k.two_to_the());
    scale.mul_add((r * r).mul_add(polynomial(r, T::EXP), r), scale - T::of(1.0))
}

#[inline(always)]
pub fn tanh<T: Float>(x: T) -> T {
    let doubled = x.abs() * T::of(2.0);
    let grown = quick_expm1(if T::of(40.0) < doubled { T::of(40.0) } else { doubled });
    (grown / (grown + T::of(2.0))).copysign(x)
}

/// `(k, l)` with `ln(x) = k * ln(2) + l`, for a positive, finite `x`.
#[inline(always)]
pub fn reduced_log<T: Float>(x: T) -> (T, T) {
    let (k, mantissa) = x.split();
    let f = mantissa - T::of(1.0);
    let s = f / (f + T::of(2.0));
    // 2 atanh(s), with its first term 2s written as f - sf so that most of the result is exact.
    (k, s.mul_add((s * s).mul_add(polynomial(s * s, T::LOG), -f), f))
}

/// `logarithm`, unless `x` is outside the domain of [`reduced_log`].
#[inline(always)]
fn or_log_limit<T: Float>(logarithm: T, x: T) -> T {
    let finite = if x < T::of(f64::INFINITY) { logarithm } else { x };
    let positive = if x == T::of(0.0) { T::of(f64::NEG_INFINITY) } else { finite };
    if x < T::of(0.0) { T::of(f64::NAN) } else { positive }
}

#[inline(always)]
pub fn log<T: Float>(x: T) -> T {
    let (k, l) = reduced_log(x);
    or_log_limit(k.mul_add(T::LN_2[0], k.mul_add(T::LN_2[1], l)), x)
}

#[inline(always)]
pub fn log2<T: Float>(x: T) -> T {
    let (k, l) = reduced_log(x);
    or_log_limit(l.mul_add(T::of(LOG2_E), k), x)
}

#[inline(always)]
pub fn log10<T: Float>(x: T) -> T {
    let (k, l) = reduced_log(x);
    or_log_limit(k.mul_add(T::LOG10_2[0], l.mul_add(T::of(LOG10_E), k * T::LOG10_2[1])), x)
}

#[inline(always)]
pub fn log1p<T: Float>(x: T) -> T {
    let sum = x + T::of(1.0);
    let (k, l) = reduced_log(sum);
    let lost = (x - (sum - T::of(1.0))) / sum;
    or_log_limit(k.mul_add(T::LN_2[0], k.mul_add(T::LN_2[1], lost) + l).copysign(x), sum)
}

#[inline(always)]
pub fn erf<T: Float>(x: T) -> T {
    let a = if T::ERF_IS_ONE < x.abs() { T::ERF_IS_ONE } else { x.abs() };
    quick_expm1((-a).mul_add(long_polynomial(a, T::ERF), -a)).copysign(x)
}

/// NaN for an angle beyond `T::MAX_ANGLE`.
#[inline(always)]
pub fn sin_cos<T: Float>(x: T) -> (T, T) {
    let x = if x.abs() <= T::MAX_ANGLE { x } else { T::of(f64::NAN) };
    let quadrant = x.mul_add(T::of(FRAC_2_PI), T::ROUNDER);
    let k = quadrant - T::ROUNDER;
    let r = k.mul_add(-T::HALF_PI[2], k.mul_add(-T::HALF_PI[1], k.mul_add(-T::HALF_PI[0], x)));
    let square = r * r;
    let sin = (r * square).mul_add(polynomial(square, T::SIN), r);
    let cos = square.mul_add(polynomial(square, T::COS), T::of(1.0));
    let (sin, cos) = if quadrant.bit(0) { (cos, -sin) } else { (sin, cos) };
    if quadrant.bit(1) { (-sin, -cos) } else { (sin, cos) }
}

#[inline(always)]
pub fn tan<T: Float>(x: T) -> T {
    let (sin, cos) = sin_cos(x);
    sin / cos
}

#[inline(always)]
pub fn atan2<T: Float>(y: T, x: T) -> T {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let on_diagonal = if large == T::of(0.0) { T::of(0.0) } else { T::of(1.0) };
    let t = if small == large { on_diagonal } else { small / large };
    let angle = (t * t * t).mul_add(polynomial(t * t, T::ATAN), t);
    let angle = if steep { T::HALF_PI[0] - (angle - T::HALF_PI[1]) } else { angle };
    let mirrored = T::HALF_PI[0] * T::of(2.0) - (angle - T::HALF_PI[1] * T::of(2.0));
    if x.is_sign_negative() { mirrored } else { angle }.copysign(y)
}

/// The exact remainder with the sign of `a`, or NaN for a huge quotient or an infinite divisor.
#[inline(always)]
pub fn fmod<T: Float>(a: T, b: T) -> T {
    let (dividend, divisor) = (a.abs(), b.abs());
    let quotient = (dividend / divisor).trunc();
    let rest = if quotient < T::ROUNDER { quotient.mul_add(-divisor, dividend) } else { T::of(f64::NAN) };
    // The quotient may have been rounded up to the next whole number.
    if rest < T::of(0.0) { rest + divisor } else { rest }.copysign(a)
}

/// `base^exponent` from `|base|^exponent`, with the special cases of C's `pow`.
#[inline(always)]
pub fn signed_power<T: Float>(base: T, exponent: T, magnitude: T) -> T {
    let (one, half) = (T::of(1.0), exponent * T::of(0.5));
    let whole = exponent.trunc() == exponent;
    let magnitude =
        if (exponent == T::of(0.0)) | (base == one) | ((base == -one) & whole) { one } else { magnitude };
    let signed = if whole & (half.trunc() != half) { magnitude.copysign(base) } else { magnitude };
    if (base < T::of(0.0)) & (base > T::of(f64::NEG_INFINITY)) & !whole { T::of(f64::NAN) } else { signed }
}
