//! Elementwise ops that depend on the limits or the bits of a float type.

use super::apply::promote;
use super::{Arg, Operand};
use crate::base::error::OrPanic;
use crate::formula::table::{NAN_TO_NUM, NEXT_BITS, ROUND_SCALED};
use crate::layout::Int;
use crate::{DType, Scalar, Tensor};

impl Tensor {
    /// The tensor itself, as unary `+` gives in Python.
    pub fn positive(&self) -> Self {
        self.shallow_clone()
    }

    /// The dtype that arithmetic on this tensor and the operand promotes to.
    pub fn result_type(&self, other: impl Operand) -> DType {
        self.promoted_with(other.arg())
    }

    fn promoted_with(&self, other: Arg) -> DType {
        promote(&[self.arg(), other])
    }

    /// Replaces NaN by `nan`, and each infinity by the nearest finite number.
    #[track_caller]
    pub fn nan_to_num(&self, nan: impl Into<Scalar>) -> Self {
        self.made_finite(nan.into().to_f64())
    }

    #[track_caller]
    fn made_finite(&self, nan: f64) -> Self {
        self.on_float_parts(&|x| {
            Self::apply("nan_to_num", &NAN_TO_NUM, &[x.arg(), nan.arg(), x.dtype().finfo().max.arg()])
        })
    }

    /// Replaces NaN, infinity and negative infinity by a number each.
    #[track_caller]
    pub fn nan_to_num_with(&self, nan: f64, posinf: f64, neginf: f64) -> Self {
        self.on_float_parts(&|x| {
            let below = x.eq(f64::NEG_INFINITY).where_(neginf, x);
            x.isnan().where_(nan, x.eq(f64::INFINITY).where_(posinf, below))
        })
    }

    /// Rounds to so many digits after the point, and halves to the even digit. A negative count rounds to tens,
    /// hundreds and so on.
    #[track_caller]
    pub fn round_decimals(&self, decimals: impl Int) -> Self {
        self.rounded(decimals.to_isize())
    }

    #[track_caller]
    fn rounded(&self, decimals: isize) -> Self {
        if self.dtype().is_integer() && decimals < 0 {
            return self.rounded_to_multiple(10i64.checked_pow(decimals.unsigned_abs().min(99) as u32));
        }
        self.on_float_parts(&|x| {
            let power = 10f64.powi(decimals.unsigned_abs().min(999) as i32);
            let (up, down) =
                if decimals < 0 { (1.0, power.min(x.dtype().compute().finfo().max)) } else { (power, 1.0) };
            Self::apply("round_decimals", &ROUND_SCALED, &[x.arg(), up.arg(), down.arg()])
        })
    }

    /// In integers, since a float would lose the low digits of a large one. No unit is one beyond `i64`.
    #[track_caller]
    fn rounded_to_multiple(&self, unit: Option<i64>) -> Self {
        let Some(unit) = unit else { return self.zeros_like() };
        let x = self.to(DType::I64);
        let (count, rest) = (x.floor_divide(unit), x.remainder(unit));
        let goes_up = (rest + (&count & 1)).gt(unit / 2);
        ((count + goes_up) * unit).to(self.dtype())
    }

    /// A function of floats, on both parts of complex numbers. Other dtypes are copied as they are.
    #[track_caller]
    fn on_float_parts(&self, function: &dyn Fn(&Self) -> Self) -> Self {
        match self.dtype() {
            dtype if dtype.is_complex() => function(&self.view_as_real()).view_as_complex(),
            dtype if dtype.is_float() => function(self),
            _ => self.clone(),
        }
    }

    /// The next number of the dtype in the direction of `toward`.
    #[track_caller]
    pub fn nextafter(&self, toward: impl Operand) -> Self {
        self.next_toward(toward.arg())
    }

    #[track_caller]
    fn next_toward(&self, toward: Arg) -> Self {
        const OP: &str = "nextafter";
        let dtype = self.promoted_with(toward).to_float();
        let words = match dtype {
            DType::F16 | DType::BF16 => DType::I16,
            DType::F32 => DType::I32,
            DType::F64 => DType::I64,
            _ => panic!("{OP}: complex numbers have no order; take real() or imag() first"),
        };
        let retyped = |x: Self, dtype| x.retyped(dtype, x.layout().clone()).or_panic(OP);
        let target = match toward {
            Arg::Tensor(toward) => toward.to(dtype),
            Arg::Scalar(toward) => Self::constant(OP, &[], toward, dtype, self.device()),
        };
        let (from, target) = (self.to(dtype), retyped(target, words));
        let (unsigned, infinity) = (words.iinfo().max, Scalar::Float(f64::INFINITY).encode(dtype) as i64);
        let bits = retyped(from.detach(), words);
        let next = Self::apply(OP, &NEXT_BITS, &[bits.arg(), target.arg(), unsigned.arg(), infinity.arg()]);
        let next = retyped(next, dtype);
        if !from.is_recorded() {
            return next;
        }
        from.ne(toward).where_(next.detach().record_copy(OP, &from), next)
    }
}
