//! The vocabulary that formulas are written in.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::trace::Expr;
use super::{Formula, table};

macro_rules! primitives {
    (operators: $($operator:ident $operator_formula:ident),*;
     $($(#[$doc:meta])* $variant:ident $formula:ident fn $method:ident($($argument:ident),*);)*) => {
        /// A step that each device provides itself. It means what the method of [`Number`] does.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Primitive {
            $($operator,)*
            $($variant,)*
        }

        impl Primitive {
            /// The formula that is this step alone.
            pub fn formula(self) -> &'static Formula {
                match self {
                    $(Self::$operator => &table::$operator_formula,)*
                    $(Self::$variant => &table::$formula,)*
                }
            }
        }

        /// A value in a formula. A truth is the number 0 or 1. Integers wrap, their `/` truncates, and their
        /// division by zero gives 0. Only formulas on floats use the steps from `sqrt` on.
        pub(crate) trait Number: Arithmetic {
            fn constant(value: f64) -> Self;
            $($(#[$doc])* fn $method(self $(, $argument: Self)*) -> Self;)*
        }

        impl Number for Expr {
            fn constant(value: f64) -> Self {
                Self::constant_step(value)
            }

            $(fn $method(self $(, $argument: Self)*) -> Self {
                Self::apply(Primitive::$variant, &[self $(, $argument)*])
            })*
        }
    };
}

primitives! {
    operators: Add ADD, Sub SUB, Mul MUL, Div DIV, Neg NEG;
    /// `then` unless this is 0.
    Select WHERE fn select(then, otherwise);
    Lt LT fn lt(other);
    Le LE fn le(other);
    Eq EQ fn eq(other);
    Ne NE fn ne(other);
    /// Bitwise on integers; on floats, only for truths.
    And BITWISE_AND fn and(other);
    Or BITWISE_OR fn or(other);
    Xor BITWISE_XOR fn xor(other);
    /// Only on integers. A count that is negative or too large shifts every bit out.
    ShiftLeft SHIFT_LEFT fn shift_left(count);
    ShiftRight SHIFT_RIGHT fn shift_right(count);
    Copysign COPYSIGN fn copysign(sign);
    Abs ABS fn abs();
    Floor FLOOR fn floor();
    Ceil CEIL fn ceil();
    /// Halves go to the even neighbour.
    Round ROUND fn round();
    Trunc TRUNC fn trunc();
    /// The remainder with the sign of `self`.
    Fmod FMOD fn fmod(divisor);
    Pow POW fn pow(exponent);
    Sqrt SQRT fn sqrt();
    Exp EXP fn exp();
    Expm1 EXPM1 fn expm1();
    Log LOG fn log();
    Log2 LOG2 fn log2();
    Log10 LOG10 fn log10();
    Log1p LOG1P fn log1p();
    Tanh TANH fn tanh();
    Erf ERF fn erf();
    Sin SIN fn sin();
    Cos COS fn cos();
    Tan TAN fn tan();
    Atan2 ATAN2 fn atan2(x);
}

/// The operators of a [`Number`], which also take a literal on the right.
pub(crate) trait Arithmetic:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
}

/// Implements [`Arithmetic`] for a type that has the operators on itself.
macro_rules! arithmetic {
    ($type:ty) => {
        impl $crate::formula::number::Arithmetic for $type {}
        arithmetic!($type: Add add, Sub sub, Mul mul);
    };
    ($type:ty: $($operator:ident $method:ident),*) => {$(
        impl $operator<f64> for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, literal: f64) -> Self {
                self.$method(<Self as $crate::formula::Number>::constant(literal))
            }
        }
    )*};
}

pub(super) use arithmetic;
