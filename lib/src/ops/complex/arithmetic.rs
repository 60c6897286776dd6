//! What each elementwise formula means for complex arguments.

use std::f64::consts::{LOG2_E, LOG10_E};

use super::functions::{self as f, Parts};
use super::fused;
use crate::formula::{Formula, table::*};
use crate::ops::{Arg, Operand};
use crate::{DType, Scalar, Tensor};

/// `formula` of arguments that promote to the complex `dtype`.
#[track_caller]
pub fn apply(op: &'static str, formula: &'static Formula, args: &[Arg], dtype: DType) -> Tensor {
    let device = args.iter().find_map(|arg| arg.tensor()).expect("one argument is a tensor").device();
    let converted = |at: usize, dtype| match args[at] {
        Arg::Tensor(tensor) => tensor.to(dtype),
        Arg::Scalar(value) => Tensor::constant(op, &[], value, dtype, device),
    };
    let z = |at| converted(at, dtype);
    let is = |other: &Formula| std::ptr::eq(formula, other);
    let is_real_number =
        |at: usize| !args[at].dtype().is_complex() && args[at].tensor().is_none_or(|x| x.numel() == 1);
    // These treat both parts alike, so they run on the pairs as they lie.
    let on_pairs = |args: &[Tensor]| {
        Tensor::apply(op, formula, &args.iter().map(Tensor::arg).collect::<Vec<_>>()).view_as_complex()
    };
    let pairs = |at| z(at).view_as_real();
    let factor = |at| converted(at, dtype.to_real()).unsqueeze(-1);
    let on_parts = |part: fn(&Tensor) -> Tensor| {
        let parts: Vec<Tensor> = (0..args.len()).map(|at| part(&z(at))).collect();
        Tensor::apply(op, formula, &parts.iter().map(Tensor::arg).collect::<Vec<_>>())
    };
    match () {
        _ if is(&ADD)
            && let Some(sum) = fused::add(op, &z(0), &z(1)) =>
        {
            sum
        }
        _ if is(&ADD) || is(&SUB) => on_pairs(&[pairs(0), pairs(1)]),
        _ if is(&NEG) || is(&ROUND) => on_pairs(&[pairs(0)]),
        _ if is(&WHERE) => on_pairs(&[converted(0, DType::Bool).unsqueeze(-1), pairs(1), pairs(2)]),
        _ if (is(&MUL) || is(&DIV)) && is_real_number(1) => on_pairs(&[pairs(0), factor(1)]),
        _ if is(&MUL) && is_real_number(0) => on_pairs(&[pairs(1), factor(0)]),
        _ if is(&MUL) => multiply(op, &z(0), &z(1)),
        _ if is(&SQUARE) => multiply(op, &z(0), &z(0)),
        _ if is(&CUBE) => z(0).square() * z(0),
        _ if is(&DIV) => divide(op, &z(0), &z(1)),
        _ if is(&RECIPROCAL) => 1 / z(0),
        _ if is(&RSQRT) => 1 / z(0).sqrt(),
        _ if is(&POW) => power(&z(0), &z(1)),
        _ if is(&LERP) => z(0) + (z(1) - z(0)) * z(2),
        _ if is(&ABS)
            && let Some(size) = fused::abs(op, &z(0)) =>
        {
            size
        }
        _ if is(&ABS) => Tensor::apply(op, &HYPOT, &[z(0).real().arg(), z(0).imag().arg()]),
        _ if is(&SIGN) => z(0) / f::nonzero(&z(0).abs()),
        _ if is(&LOG2) => z(0).log() * LOG2_E,
        _ if is(&LOG10) => z(0).log() * LOG10_E,
        _ if is(&SIGMOID) => 1 / ((-z(0)).exp() + 1),
        _ if is(&UNLESS_NAN) => z(0).isnan().where_(z(1), z(0)),
        _ if is(&IS_NUMBER) => (!z(0).isnan()).to(dtype.to_real()),
        _ if is(&EQ) || is(&ISFINITE) => on_parts(Tensor::real) & on_parts(Tensor::imag),
        _ if is(&NE) || is(&ISNAN) || is(&ISINF) => on_parts(Tensor::real) | on_parts(Tensor::imag),
        _ => match FUNCTIONS.iter().find(|(known, _)| is(known)) {
            Some((_, function)) => joined(op, function(parts(&z(0)))),
            None => panic!("{op}: it is not defined for complex numbers; take abs(), real() or imag() first"),
        },
    }
}

type Function = fn(Parts) -> Parts;

static FUNCTIONS: [(&Formula, Function); 17] = [
    (&SQRT, f::sqrt),
    (&EXP, f::exp),
    (&EXPM1, f::expm1),
    (&LOG, f::log),
    (&LOG1P, f::log1p),
    (&SINH, f::sinh),
    (&COSH, f::cosh),
    (&TANH, f::tanh),
    (&ASIN, f::asin),
    (&ACOS, f::acos),
    (&ACOSH, f::acosh),
    (&ATANH, f::atanh),
    (&COS, |(x, y)| f::cosh((-y, x))),
    (&SIN, |z| f::swapped(f::sinh, z)),
    (&TAN, |z| f::swapped(f::tanh, z)),
    (&ATAN, |z| f::swapped(f::atanh, z)),
    (&ASINH, |z| f::swapped(f::asin, z)),
];

#[track_caller]
fn parts(z: &Tensor) -> Parts {
    (z.real(), z.imag())
}

#[track_caller]
fn joined(op: &'static str, (re, im): Parts) -> Tensor {
    Tensor::from_parts(op, &re, &im)
}

#[track_caller]
fn multiply(op: &'static str, z: &Tensor, w: &Tensor) -> Tensor {
    if let Some(product) = fused::multiply(op, z, w) {
        return product;
    }
    let ((a, b), (c, d)) = (parts(z), parts(w));
    joined(op, (&a * &c - &b * &d, a * d + b * c))
}

#[track_caller]
fn divide(op: &'static str, z: &Tensor, w: &Tensor) -> Tensor {
    if let Some(quotient) = fused::divide(op, z, w) {
        return quotient;
    }
    let ((a, b), (c, d)) = (parts(z), parts(w));
    // Scaling the divisor keeps its square in range. A zero one divides each part, which gives infinities.
    let scale = c.detach().abs().maximum(d.detach().abs());
    let (p, q) = (scale.eq(0).where_(1, &c / &scale), &d / f::nonzero(&scale));
    let square = c * &p + d * &q;
    joined(op, ((&a * &p + &b * &q) / &square, (b * p - a * q) / square))
}

#[track_caller]
fn power(base: &Tensor, exponent: &Tensor) -> Tensor {
    let is_zero = base.eq(0);
    let of_zero = exponent.eq(0).where_(1.0, exponent.real().gt(0).where_(0.0, Scalar::Float(f64::INFINITY)));
    is_zero.where_(of_zero, (exponent * is_zero.where_(1, base).log()).exp())
}
