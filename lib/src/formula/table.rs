//! Every elementwise formula: its value, and the gradient of each argument from the result's gradient `g`.
//!
//! Derivatives follow PyTorch at kinks and ties, but a tensor that bounds a clamp takes all the gradient of a tie.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E, PI};
use std::sync::LazyLock;

use super::{Body, Formula, INPUTS, Kind, Number, Program, dense, formulas};

formulas! {
    ADD "add" Exact (a, b) => a + b, |g, _| [g, g];
    SUB "sub" Signed (a, b) => a - b, |g, _| [g, -g];
    MUL "mul" Exact (a, b) => a * b, |g, _| [g * b, g * a];
    DIV "div" Float (a, b) => a / b, |g, _| [g / b, -g * (a / b / b)];
    NEG "neg" Signed (x) => -x, |g, _| [-g];
    FMOD "fmod" Division (a, b) => a.fmod(b), |g, _| [g, -g * (a / b).trunc()];
    REMAINDER "remainder" Division (a, b) => floors(a.fmod(b), b).select(a.fmod(b) + b, a.fmod(b)),
        |g, _| [g, -g * floor_divide(a, b)];
    FLOOR_DIVIDE "floor_divide" Division (a, b) => floor_divide(a, b), |_, _| [zero(), zero()];
    POW "pow" Exact (a, b) => a.pow(b), |g, y| [
        g * b * a.pow(b.eq(zero()).select(zero(), b - 1.0)),
        (a.eq(zero()) * zero::<N>().le(b)).select(zero(), g * y * a.log())
    ];
    SQUARE "square" Exact (x) => x * x, |g, _| [g * x * 2.0];
    CUBE "pow" Exact (x) => x * x * x, |g, _| [g * x * x * 3.0];
    RECIPROCAL "reciprocal" Float (x) => one::<N>() / x, |g, y| [-g * y * y];
    ABS "abs" Signed (x) => x.abs(), |g, _| [g * sign(x)];
    SIGN "sign" Exact (x) => sign(x), |_, _| [zero()];
    FLOOR "floor" Signed (x) => x.floor(), |_, _| [zero()];
    CEIL "ceil" Signed (x) => x.ceil(), |_, _| [zero()];
    ROUND "round" Signed (x) => x.round(), |_, _| [zero()];
    TRUNC "trunc" Signed (x) => x.trunc(), |_, _| [zero()];
    ROUND_SCALED "round_decimals" Float (x, up, down) => round_scaled(x, up, down), |_, _| [zero()];
    COPYSIGN "copysign" Float (x, from) => x.copysign(from), |g, _| [g * sign(x) * one::<N>().copysign(from), zero()];
    PHASE_OF_REAL "angle" Float (x) => x.ne(x).select(x, x.lt(zero()) * PI), |_, _| [zero()];
    NAN_TO_NUM "nan_to_num" Float (x, nan, limit) => x.ne(x).select(nan, minimum(maximum(x, -limit), limit)),
        |g, _| [is_finite(x).select(g, zero())];

    SQRT "sqrt" Float (x) => x.sqrt(), |g, y| [g / (y * 2.0)];
    RSQRT "rsqrt" Float (x) => one::<N>() / x.sqrt(), |g, y| [g * y * y * y * -0.5];
    EXP "exp" Float (x) => x.exp(), |g, y| [g * y];
    EXPM1 "expm1" Float (x) => x.expm1(), |g, y| [g * (y + 1.0)];
    LOG "log" Float (x) => x.log(), |g, _| [g / x];
    LOG2 "log2" Float (x) => x.log2(), |g, _| [g * LOG2_E / x];
    LOG10 "log10" Float (x) => x.log10(), |g, _| [g * LOG10_E / x];
    LOG1P "log1p" Float (x) => x.log1p(), |g, _| [g / (x + 1.0)];
    SIN "sin" Periodic (x) => x.sin(), |g, _| [g * x.cos()];
    COS "cos" Periodic (x) => x.cos(), |g, _| [-g * x.sin()];
    TAN "tan" Periodic (x) => x.tan(), |g, _| [g * (x.tan() * x.tan() + 1.0)];
    ASIN "asin" Float (x) => x.atan2(other_leg(x)), |g, _| [g / other_leg(x)];
    ACOS "acos" Float (x) => other_leg(x).atan2(x), |g, _| [-g / other_leg(x)];
    ATAN "atan" Float (x) => x.atan2(one()), |g, _| [g / (x * x + 1.0)];
    ATAN2 "atan2" Float (y, x) => y.atan2(x), |g, _| [g * over_square(x, y), -g * over_square(y, x)];
    SINH "sinh" Float (x) => sinh(x), |g, _| [g * cosh(x)];
    COSH "cosh" Float (x) => cosh(x), |g, _| [g * sinh(x)];
    TANH "tanh" Float (x) => x.tanh(), |g, y| [g * (-y * y + 1.0)];
    ASINH "asinh" Float (x) => asinh(x), |g, _| [g / hypot(x, one())];
    ACOSH "acosh" Float (x) => acosh(x), |g, _| [g / ((x - 1.0).sqrt() * (x + 1.0).sqrt())];
    ATANH "atanh" Float (x) => ((x.abs() * 2.0 / (-x.abs() + 1.0)).log1p() * 0.5).copysign(x),
        |g, _| [g / ((-x + 1.0) * (x + 1.0))];
    HYPOT "hypot" Float (a, b) => hypot(a, b), |g, y| [g * (a / nonzero(y)), g * (b / nonzero(y))];
    LOGADDEXP "logaddexp" Float (a, b) => maximum(a, b) + a.eq(b).select(zero(), -(a - b).abs()).exp().log1p(),
        |g, _| [g * sigmoid(a - b), g * sigmoid(b - a)];
    ERF "erf" Float (x) => x.erf(), |g, _| [g * (-x * x).exp() * FRAC_2_SQRT_PI];

    SIGMOID "sigmoid" Float (x) => sigmoid(x), |g, y| [g * y * (-y + 1.0)];
    RELU "relu" Signed (x) => maximum(x, zero()), |g, y| [y.le(zero()).select(zero(), g)];
    LEAKY_RELU "leaky_relu" Float (x, slope) => zero::<N>().lt(x).select(x, x * slope),
        |g, _| [zero::<N>().lt(x).select(g, g * slope), zero::<N>().lt(x).select(zero(), g * x)];
    SOFTPLUS "softplus" Float (x) => maximum(x, zero()) + (-x.abs()).exp().log1p(), |g, _| [g * sigmoid(x)];
    SILU "silu" Float (x) => x * sigmoid(x), |g, _| [g * sigmoid(x) * (x * (-sigmoid(x) + 1.0) + 1.0)];
    GELU "gelu" Float (x) => x * normal_cdf(x), |g, _| [g * (normal_cdf(x) + x * normal_density(x))];
    GELU_TANH "gelu_tanh" Float (x) => x * tanh_cdf(x), |g, _| [
        g * tanh_cdf(x) * (x * (-tanh_cdf(x) + 1.0) * (x * x * (3.0 * GELU_CUBIC) + 1.0) * GELU_SCALE + 1.0)
    ];

    MINIMUM "minimum" Exact (a, b) => minimum(a, b), |g, _| [share(g, b, a), share(g, a, b)];
    MAXIMUM "maximum" Exact (a, b) => maximum(a, b), |g, _| [share(g, a, b), share(g, b, a)];
    CLAMP_MIN "clamp_min" Exact (x, low) => maximum(x, low),
        |g, _| [low.lt(x).select(g, zero()), x.le(low).select(g, zero())];
    CLAMP_MAX "clamp_max" Exact (x, high) => minimum(x, high),
        |g, _| [x.lt(high).select(g, zero()), high.le(x).select(g, zero())];
    CLAMP "clamp" Exact (x, low, high) => minimum(maximum(x, low), high), |g, _| [
        (low.lt(x) * x.lt(high)).select(g, zero()),
        (x.le(low) * low.lt(high)).select(g, zero()),
        (high.le(x) + high.le(low)).select(g, zero())
    ];
    WHERE "where_" Exact (test, a, b) => test.select(a, b),
        |g, _| [zero(), test.select(g, zero()), test.select(zero(), g)];

    EQ "eq" Test (a, b) => a.eq(b);
    NE "ne" Test (a, b) => a.ne(b);
    LT "lt" Test (a, b) => a.lt(b);
    LE "le" Test (a, b) => a.le(b);
    ISNAN "isnan" Test (x) => x.ne(x);
    ISINF "isinf" Test (x) => x.eq(x).and((x * 0.0).ne(zero()));
    ISFINITE "isfinite" Test (x) => is_finite(x);
    SIGNBIT "signbit" Test (x) => one::<N>().copysign(x).lt(zero());
    BITWISE_AND "bitwise_and" Bitwise (a, b) => a.and(b);
    BITWISE_OR "bitwise_or" Bitwise (a, b) => a.or(b);
    BITWISE_XOR "bitwise_xor" Bitwise (a, b) => a.xor(b);
    SHIFT_LEFT "bitwise_left_shift" Bitwise (x, count) => x.shift_left(count);
    SHIFT_RIGHT "bitwise_right_shift" Bitwise (x, count) => x.shift_right(count);
    NEXT_BITS "nextafter" Bitwise (x, target, unsigned, infinity) => next_bits(x, target, unsigned, infinity);

    // Parts of larger ops, fused to save passes over memory.
    LERP "lerp" Float (a, b, weight) => a + (b - a) * weight, |g, _| [g * (-weight + 1.0), g * weight, g * (b - a)];
    SQUARED_DIFFERENCE "sub" Float (a, b) => (a - b) * (a - b), |g, _| [g * (a - b) * 2.0, g * (b - a) * 2.0];
    EXP_DIFFERENCE "exp" Float (a, b) => (a - b).exp(), |g, _| [g * (a - b).exp(), -g * (a - b).exp()];
    UNLESS_NAN "nan_to_num" Float (x, other) => x.eq(x).select(x, other),
        |g, _| [x.eq(x).select(g, zero()), x.eq(x).select(zero(), g)];
    IS_NUMBER "isnan" Float (x) => x.eq(x).select(one(), zero());
    LENGTH "norm" Float (x) => x.sqrt(), |g, y| [y.eq(zero()).select(zero(), g / (y * 2.0))];
    DISTANCE "cdist" Float (square, noise) => square.le(noise).select(zero(), square).sqrt(),
        |g, y| [y.eq(zero()).select(zero(), g / (nonzero(y) * 2.0))];
    DROPOUT "dropout" Float (x, draw, rate) => draw.lt(rate).select(zero(), x / (-rate + 1.0)),
        |g, _| [draw.lt(rate).select(zero(), g / (-rate + 1.0))];
    MUL_ADD "mul" Float (a, b, c) => a * b + c, |g, _| [g * b, g * a, g];
    SCALED_DIFFERENCE "mul" Float (a, b, scale) => (a - b) * scale, |g, _| [g * scale, -g * scale, g * (a - b)];
    MINUS_SCALED_EXP "exp" Float (a, b, scale) => a - b.exp() * scale, |g, _| [g, -g * b.exp() * scale, -g * b.exp()];
    ADD_SCALED "add" Float (a, b, scale) => a + b * scale;
    LERP_SQUARE "adam" Float (mean, x, weight) => mean + (x * x - mean) * weight;
    ADAM_STEP "adam" Float (weight, mean, square, rate, eps) => weight - rate * mean / (square.sqrt() + eps);
}

#[inline(always)]
fn zero<N: Number>() -> N {
    N::constant(0.0)
}

#[inline(always)]
fn one<N: Number>() -> N {
    N::constant(1.0)
}

/// NaN if either is.
#[inline(always)]
pub(crate) fn maximum<N: Number>(a: N, b: N) -> N {
    a.ne(a).select(a, b.lt(a).select(a, b))
}

/// NaN if either is.
#[inline(always)]
pub(crate) fn minimum<N: Number>(a: N, b: N) -> N {
    a.ne(a).select(a, a.lt(b).select(a, b))
}

/// All of `g` unless `ours` is below `theirs`, and half in a tie.
#[inline(always)]
fn share<N: Number>(g: N, ours: N, theirs: N) -> N {
    ours.lt(theirs).select(zero(), ours.eq(theirs).select(g * 0.5, g))
}

#[inline(always)]
fn sign<N: Number>(x: N) -> N {
    zero::<N>().lt(x) - x.lt(zero())
}

/// Whether a truncated division with this remainder came out above the floor.
#[inline(always)]
fn floors<N: Number>(remainder: N, divisor: N) -> N {
    remainder.ne(zero()) * remainder.lt(zero()).ne(divisor.lt(zero()))
}

#[inline(always)]
fn floor_divide<N: Number>(a: N, b: N) -> N {
    let remainder = a.fmod(b);
    b.eq(zero()).select(a / b, ((a - remainder) / b).round() - floors(remainder, b))
}

#[inline(always)]
fn is_finite<N: Number>(x: N) -> N {
    (x * 0.0).eq(zero())
}

/// `x`, with 1 for 0, as a divisor.
#[inline(always)]
fn nonzero<N: Number>(x: N) -> N {
    x.eq(zero()).select(one(), x)
}

/// Rounds to a multiple of `down / up`. A number that is too large to scale has no digits to lose.
#[inline(always)]
fn round_scaled<N: Number>(x: N, up: N, down: N) -> N {
    let scaled = x * up / down;
    is_finite(scaled).select(scaled.round() * down / up, x)
}

/// The bits of the float after `x` towards `target`. `unsigned` masks the sign off.
#[inline(always)]
fn next_bits<N: Number>(x: N, target: N, unsigned: N, infinity: N) -> N {
    let (size, target_size) = (x.and(unsigned), target.and(unsigned));
    let (rank, target_rank) =
        (x.lt(zero()).select(-size, size), target.lt(zero()).select(-target_size, target_size));
    let moved = rank.lt(target_rank).eq(x.lt(zero())).select(x - 1.0, x + 1.0);
    let next = rank.eq(target_rank).select(target, size.select(moved, target - target_size + 1.0));
    infinity.lt(size).select(x, infinity.lt(target_size).select(target, next))
}

#[inline(always)]
pub(crate) fn hypot<N: Number>(a: N, b: N) -> N {
    let (large, infinity) = (maximum(a.abs(), b.abs()), N::constant(f64::INFINITY));
    // Between these the squares fit in an f32. Not scaling there keeps whole results exact.
    let fits = N::constant(1e-15).lt(large) * large.lt(N::constant(1e15));
    let scale = fits.select(one(), nonzero(large));
    let (p, q) = (a / scale, b / scale);
    (a.abs().eq(infinity) + b.abs().eq(infinity)).select(infinity, (p * p + q * q).sqrt() * scale)
}

/// Above this, `asinh(x)` and `acosh(x)` are `log(2x)`.
const FAR: f64 = 1e9;

#[inline(always)]
fn asinh<N: Number>(x: N) -> N {
    let (size, is_far) = (x.abs(), N::constant(FAR).lt(x.abs()));
    let excess = is_far.select(size - 1.0, size + x * x / ((x * x + 1.0).sqrt() + 1.0));
    (excess.log1p() + is_far * LN_2).copysign(x)
}

#[inline(always)]
fn acosh<N: Number>(x: N) -> N {
    let is_far = N::constant(FAR).lt(x);
    is_far.select(x - 1.0, x - 1.0 + (x - 1.0).sqrt() * (x + 1.0).sqrt()).log1p() + is_far * LN_2
}

/// `sqrt(1 - x²)`, accurate near ±1.
#[inline(always)]
fn other_leg<N: Number>(x: N) -> N {
    ((-x + 1.0) * (x + 1.0)).sqrt()
}

/// `a / (a² + b²)`, and 0 at the origin.
#[inline(always)]
fn over_square<N: Number>(a: N, b: N) -> N {
    let square = a * a + b * b;
    square.eq(zero()).select(zero(), a / square)
}

/// `exp(|x|) / 2`, which stays finite a little longer than `exp` does.
#[inline(always)]
fn half_exp<N: Number>(x: N) -> N {
    let root = (x.abs() * 0.5).exp();
    root * 0.5 * root
}

#[inline(always)]
fn sinh<N: Number>(x: N) -> N {
    // Not `abs`, whose derivative at 0 would spoil the second derivative of `cosh`.
    let grown = x.lt(zero()).select(-x, x).expm1();
    let magnitude = x.abs().lt(N::constant(80.0)).select((grown + grown / (grown + 1.0)) * 0.5, half_exp(x));
    x.lt(zero()).select(-magnitude, magnitude)
}

#[inline(always)]
fn cosh<N: Number>(x: N) -> N {
    half_exp(x) + N::constant(0.25) / half_exp(x)
}

#[inline(always)]
fn sigmoid<N: Number>(x: N) -> N {
    one::<N>() / ((-x).exp() + 1.0)
}

#[inline(always)]
fn normal_cdf<N: Number>(x: N) -> N {
    (x * FRAC_1_SQRT_2).erf() * 0.5 + 0.5
}

#[inline(always)]
fn normal_density<N: Number>(x: N) -> N {
    (x * x * -0.5).exp() * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2)
}

const GELU_CUBIC: f64 = 0.044715;
const GELU_SCALE: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// `(1 + tanh(u)) / 2` of the approximate GELU, as the sigmoid of `2u`, which does not cancel.
#[inline(always)]
fn tanh_cdf<N: Number>(x: N) -> N {
    sigmoid(x * (x * x * GELU_CUBIC + 1.0) * GELU_SCALE)
}
