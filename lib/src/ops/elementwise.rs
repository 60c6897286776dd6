//! The elementwise methods. The maths is in the formula table.

use super::{Arg, Bound, Operand};
use crate::formula::{Formula, table::*};
use crate::{DType, Scalar, Tensor};

/// Defines a method for each row `name(arguments), name_of_in_place_form = FORMULA;`.
macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident $arguments:tt $(, $in_place:ident)? = $formula:ident;)*) => {
        impl Tensor {$(
            methods!(@one $(#[$doc])* $name $arguments apply $formula);
            $(methods! {
                @one #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") in place.")]
                $in_place $arguments apply_in_place $formula
            })?
        )*}
    };
    (@one $(#[$doc:meta])* $name:ident ($($argument:ident),*) $apply:ident $formula:ident) => {
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self $(, $argument: impl Operand)*) -> Self {
            Self::$apply(stringify!($name), &$formula, &[self.arg() $(, $argument.arg())*])
        }
    };
}

methods! {
    /// The sum, as `+` gives.
    add(other), add_ = ADD;
    /// The difference, as `-` gives.
    sub(other), sub_ = SUB;
    /// The elementwise product, as `*` gives.
    mul(other), mul_ = MUL;
    /// The true quotient, as `/` gives: integers divide to `f32`.
    div(other), div_ = DIV;
    /// The negation, as `-` gives.
    neg(), neg_ = NEG;
    /// One over each element.
    reciprocal(), reciprocal_ = RECIPROCAL;
    /// The absolute value, which for a complex number is real.
    abs(), abs_ = ABS;
    /// -1, 0 or 1; for a complex number, `z / |z|`.
    sign(), sign_ = SIGN;
    /// Rounds down.
    floor(), floor_ = FLOOR;
    /// Rounds up.
    ceil(), ceil_ = CEIL;
    /// Rounds to the nearest whole number, and halves to the even one.
    round(), round_ = ROUND;
    /// Rounds towards zero.
    trunc(), trunc_ = TRUNC;
    /// The square root.
    sqrt(), sqrt_ = SQRT;
    /// One over the square root.
    rsqrt(), rsqrt_ = RSQRT;
    /// e to the power of each element.
    exp(), exp_ = EXP;
    /// `exp(x) - 1`, accurate near 0.
    expm1() = EXPM1;
    /// The natural logarithm.
    log(), log_ = LOG;
    /// The logarithm to base 2.
    log2() = LOG2;
    /// The logarithm to base 10.
    log10() = LOG10;
    /// `log(1 + x)`, accurate near 0.
    log1p() = LOG1P;
    /// The sine of radians.
    sin(), sin_ = SIN;
    /// The cosine of radians.
    cos(), cos_ = COS;
    /// The tangent of radians.
    tan() = TAN;
    /// The inverse sine.
    asin() = ASIN;
    /// The inverse cosine.
    acos() = ACOS;
    /// The inverse tangent.
    atan() = ATAN;
    /// The angle of the point `(x, self)`, from -π to π.
    atan2(x) = ATAN2;
    /// The hyperbolic sine.
    sinh() = SINH;
    /// The hyperbolic cosine.
    cosh() = COSH;
    /// The hyperbolic tangent.
    tanh(), tanh_ = TANH;
    /// The inverse hyperbolic sine.
    asinh() = ASINH;
    /// The inverse hyperbolic cosine.
    acosh() = ACOSH;
    /// The inverse hyperbolic tangent.
    atanh() = ATANH;
    /// `sqrt(x² + y²)`, without overflow.
    hypot(other) = HYPOT;
    /// `log(exp(x) + exp(y))`, without overflow.
    logaddexp(other) = LOGADDEXP;
    /// The size of this element with the sign of the other.
    copysign(sign) = COPYSIGN;
    /// Where the sign is negative, as it also is in -0.0.
    signbit() = SIGNBIT;
    /// The error function.
    erf() = ERF;
    /// `1 / (1 + exp(-x))`.
    sigmoid(), sigmoid_ = SIGMOID;
    /// `max(x, 0)`.
    relu(), relu_ = RELU;
    /// `x` where it is positive, else `x * slope`.
    leaky_relu(slope) = LEAKY_RELU;
    /// `log(1 + exp(x))`, without overflow.
    softplus() = SOFTPLUS;
    /// `x * sigmoid(x)`.
    silu() = SILU;
    /// `x` times the normal distribution function of `x`.
    gelu() = GELU;
    /// The approximation of [`gelu`](Self::gelu) by `tanh`.
    gelu_tanh() = GELU_TANH;
    /// The smaller of each pair; NaN if either is.
    minimum(other) = MINIMUM;
    /// The larger of each pair; NaN if either is.
    maximum(other) = MAXIMUM;
    /// Raises elements below `low` to it.
    clamp_min(low), clamp_min_ = CLAMP_MIN;
    /// Lowers elements above `high` to it.
    clamp_max(high), clamp_max_ = CLAMP_MAX;
    /// The point a fraction `weight` of the way to `end`.
    lerp(end, weight), lerp_ = LERP;
    /// Where the elements are equal. The operator `==` compares whole tensors.
    eq(other) = EQ;
    /// Where the elements differ.
    ne(other) = NE;
    /// Where this element is less.
    lt(other) = LT;
    /// Where this element is less or equal.
    le(other) = LE;
    /// Where the element is NaN.
    isnan() = ISNAN;
    /// Where the element is infinite.
    isinf() = ISINF;
    /// Where the element is neither NaN nor infinite.
    isfinite() = ISFINITE;
    /// The bits set in both, as `&` gives.
    bitwise_and(other), bitwise_and_ = BITWISE_AND;
    /// The bits set in either, as `|` gives.
    bitwise_or(other), bitwise_or_ = BITWISE_OR;
    /// The bits set in just one, as `^` gives.
    bitwise_xor(other), bitwise_xor_ = BITWISE_XOR;
    /// The bits moved up, as `<<` gives. A count that is negative or too large gives 0.
    bitwise_left_shift(count), bitwise_left_shift_ = SHIFT_LEFT;
    /// The bits moved down, as `>>` gives, with copies of the sign coming in.
    bitwise_right_shift(count), bitwise_right_shift_ = SHIFT_RIGHT;
}

impl Tensor {
    /// Where this element is greater.
    #[track_caller]
    pub fn gt(&self, other: impl Operand) -> Self {
        Self::apply("gt", &LT, &[other.arg(), self.arg()])
    }

    /// Where this element is greater or equal.
    #[track_caller]
    pub fn ge(&self, other: impl Operand) -> Self {
        Self::apply("ge", &LE, &[other.arg(), self.arg()])
    }

    /// Limits each element to `low..=high`. Either may be `None`.
    #[track_caller]
    pub fn clamp(&self, low: impl Bound, high: impl Bound) -> Self {
        self.clamped(low.bound(), high.bound(), false)
    }

    /// [`clamp`](Self::clamp) in place.
    #[track_caller]
    pub fn clamp_(&self, low: impl Bound, high: impl Bound) -> Self {
        self.clamped(low.bound(), high.bound(), true)
    }

    #[track_caller]
    fn clamped(&self, low: Option<Arg>, high: Option<Arg>, in_place: bool) -> Self {
        let op = if in_place { "clamp_" } else { "clamp" };
        let (formula, args): (_, &[Arg]) = match (low, high) {
            (Some(low), Some(high)) => (&CLAMP, &[self.arg(), low, high]),
            (Some(low), None) => (&CLAMP_MIN, &[self.arg(), low]),
            (None, Some(high)) => (&CLAMP_MAX, &[self.arg(), high]),
            (None, None) => panic!("{op}: both limits are None"),
        };
        if in_place { Self::apply_in_place(op, formula, args) } else { Self::apply(op, formula, args) }
    }

    /// Each element times itself.
    #[track_caller]
    pub fn square(&self) -> Self {
        self.power("square", 2.arg())
    }

    /// Each element to a power.
    #[track_caller]
    pub fn pow(&self, exponent: impl Operand) -> Self {
        self.power("pow", exponent.arg())
    }

    #[track_caller]
    fn power(&self, op: &'static str, exponent: Arg) -> Self {
        let args = [self.arg(), exponent];
        let Arg::Scalar(literal) = exponent else { return Self::apply(op, &POW, &args) };
        let is_float = self.dtype().is_inexact() || literal.dtype().is_inexact();
        assert!(
            is_float || literal.to_i64() >= 0,
            "pow: {} to the power {literal} is not an integer; write the exponent as {literal}.0",
            self.describe()
        );
        let shortcut = match literal.to_f64() {
            _ if super::apply::promote(&args) != self.dtype() || literal.imag() != 0.0 => None,
            2.0 => Some(&SQUARE),
            3.0 => Some(&CUBE),
            0.5 => Some(&SQRT),
            -0.5 => Some(&RSQRT),
            -1.0 => Some(&RECIPROCAL),
            _ => None,
        };
        Self::apply(op, shortcut.unwrap_or(&POW), &args[..if shortcut.is_some() { 1 } else { 2 }])
    }

    /// The remainder with the sign of the divisor, as in Python. The operator `%` gives it too.
    #[track_caller]
    pub fn remainder(&self, divisor: impl Operand) -> Self {
        Self::divide("remainder", &REMAINDER, &[self.arg(), divisor.arg()])
    }

    /// The remainder with the sign of the dividend, as Rust's `%` on numbers.
    #[track_caller]
    pub fn fmod(&self, divisor: impl Operand) -> Self {
        Self::divide("fmod", &FMOD, &[self.arg(), divisor.arg()])
    }

    /// The quotient rounded down, which keeps integers integers.
    #[track_caller]
    pub fn floor_divide(&self, divisor: impl Operand) -> Self {
        Self::divide("floor_divide", &FLOOR_DIVIDE, &[self.arg(), divisor.arg()])
    }

    #[track_caller]
    pub(super) fn divide(op: &'static str, formula: &'static Formula, args: &[Arg; 2]) -> Self {
        let result = Self::apply(op, formula, args);
        let has_zero = || match args[1] {
            Arg::Scalar(divisor) => divisor.to_i64() == 0,
            Arg::Tensor(divisor) => !divisor.all().item::<bool>(),
        };
        assert!(
            result.dtype().is_float() || result.numel() == 0 || !has_zero(),
            "{op}: integer division by zero; with floats the result would be NaN or infinite"
        );
        result
    }

    /// Takes `then` where this mask is set and `otherwise` elsewhere, as `torch.where(mask, then, otherwise)`.
    #[track_caller]
    pub fn where_(&self, then: impl Operand, otherwise: impl Operand) -> Self {
        self.check_mask("where_");
        Self::apply("where_", &WHERE, &[self.arg(), then.arg(), otherwise.arg()])
    }

    /// A copy with `value` where the mask is set.
    #[track_caller]
    pub fn masked_fill(&self, mask: impl AsRef<Tensor>, value: impl Operand) -> Self {
        self.filled_where("masked_fill", mask.as_ref(), value.arg())
    }

    /// [`masked_fill`](Self::masked_fill) in place.
    #[track_caller]
    pub fn masked_fill_(&self, mask: impl AsRef<Tensor>, value: impl Operand) -> Self {
        self.overwrite("masked_fill_", self.filled_where("masked_fill_", mask.as_ref(), value.arg()).arg())
    }

    #[track_caller]
    pub(super) fn filled_where(&self, op: &'static str, mask: &Tensor, value: Arg) -> Self {
        mask.check_mask(op);
        let value = match value {
            Arg::Scalar(value) => Self::constant(op, &[], value, self.dtype(), self.device()),
            Arg::Tensor(value) => value.to(self.dtype()),
        };
        Self::apply(op, &WHERE, &[mask.arg(), value.arg(), self.arg()])
    }

    #[track_caller]
    pub(super) fn check_mask(&self, op: &str) {
        assert!(
            self.dtype() == DType::Bool,
            "{op}: the mask must be bool, not {}; make one with a comparison, such as x.gt(0)",
            self.describe()
        );
    }

    /// Where both elements are not zero.
    #[track_caller]
    pub fn logical_and(&self, other: impl AsRef<Tensor>) -> Self {
        self.logical("logical_and", &BITWISE_AND, other.as_ref())
    }

    /// Where either element is not zero.
    #[track_caller]
    pub fn logical_or(&self, other: impl AsRef<Tensor>) -> Self {
        self.logical("logical_or", &BITWISE_OR, other.as_ref())
    }

    /// Where just one of the elements is not zero.
    #[track_caller]
    pub fn logical_xor(&self, other: impl AsRef<Tensor>) -> Self {
        self.logical("logical_xor", &BITWISE_XOR, other.as_ref())
    }

    #[track_caller]
    fn logical(&self, op: &'static str, formula: &'static Formula, other: &Tensor) -> Self {
        Self::apply(op, formula, &[self.to(DType::Bool).arg(), other.to(DType::Bool).arg()])
    }

    /// Where the element is zero.
    #[track_caller]
    pub fn logical_not(&self) -> Self {
        Self::apply("logical_not", &EQ, &[self.arg(), false.arg()])
    }

    /// Flips every bit, as `!` does.
    #[track_caller]
    pub fn bitwise_not(&self) -> Self {
        let ones = match self.dtype() {
            DType::Bool => Scalar::Bool(true),
            DType::U8 => Scalar::Int(u8::MAX.into()),
            _ => Scalar::Int(-1),
        };
        Self::apply("bitwise_not", &BITWISE_XOR, &[self.arg(), ones.arg()])
    }
}
