//! Comparing whole tensors.

use super::Operand;
use super::argument::check_devices;
use super::record::{DETECTING, pause_recording};
use crate::base::error::OrPanic;
use crate::base::scoped::Restore;
use crate::layout::broadcast_shapes;
use crate::{DType, Tensor};

/// Whether the shapes and the values are the same, whatever the layouts, dtypes and devices.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let _paused = pause_recording();
        if self.dims() != other.dims() {
            return false;
        }
        // Promotion could round different values together.
        let dtype = self.dtype().promote(other.dtype());
        let dtype = if dtype.is_inexact() && self.dtype() != other.dtype() {
            dtype.promote(DType::F64)
        } else {
            dtype
        };
        Tensor::eq(&self.to(dtype), other.to(self.device()).to(dtype)).all().item()
    }
}

impl Tensor {
    /// Where `|self - other| <= atol + rtol * |other|`, or both are the same infinity. NaN is close to nothing.
    #[track_caller]
    pub fn isclose(&self, other: impl AsRef<Tensor>, rtol: f64, atol: f64) -> Self {
        self.close_to(other.as_ref(), rtol, atol)
    }

    #[track_caller]
    fn close_to(&self, other: &Self, rtol: f64, atol: f64) -> Self {
        let _quiet = (pause_recording(), Restore::set(&DETECTING, false));
        let dtype = self.dtype().promote(other.dtype());
        let dtype = if dtype.is_inexact() { dtype.compute() } else { DType::F64 };
        let (actual, expected) = (self.to(dtype), other.to(dtype));
        let equal = Self::apply("isclose", &crate::formula::table::EQ, &[self.arg(), other.arg()]);
        if rtol == 0.0 && atol == 0.0 {
            return equal;
        }
        let error = (&actual - &expected).abs();
        equal | (error.isfinite() & error.le(expected.abs() * rtol + atol))
    }

    /// Whether all elements are close by PyTorch's defaults, `rtol = 1e-5` and `atol = 1e-8`. Shapes broadcast.
    #[track_caller]
    pub fn allclose(&self, other: impl AsRef<Tensor>) -> bool {
        self.all_close_to(other.as_ref(), 1e-5, 1e-8)
    }

    /// Whether all elements are [close](Self::isclose).
    #[track_caller]
    pub fn allclose_with(&self, other: impl AsRef<Tensor>, rtol: f64, atol: f64) -> bool {
        self.all_close_to(other.as_ref(), rtol, atol)
    }

    #[track_caller]
    fn all_close_to(&self, other: &Self, rtol: f64, atol: f64) -> bool {
        check_devices("allclose", [self, other]);
        broadcast_shapes(self.dims(), other.dims()).or_panic("allclose");
        self.isclose(other, rtol, atol).all().item()
    }

    /// Panics, saying where and by how much, unless the shapes are equal and the values close.
    ///
    /// The tolerances are those of `torch.testing.assert_close` for the coarser dtype; integers must be equal.
    #[track_caller]
    pub fn assert_close(&self, expected: impl AsRef<Tensor>) {
        let (rtol, atol) = tolerances(self.dtype(), expected.as_ref().dtype());
        self.check_close(expected.as_ref(), rtol, atol);
    }

    /// As [`assert_close`](Self::assert_close), with the tolerances of [`isclose`](Self::isclose).
    #[track_caller]
    pub fn assert_close_with(&self, expected: impl AsRef<Tensor>, rtol: f64, atol: f64) {
        self.check_close(expected.as_ref(), rtol, atol)
    }

    #[track_caller]
    fn check_close(&self, expected: &Self, rtol: f64, atol: f64) {
        let _quiet = (pause_recording(), Restore::set(&DETECTING, false));
        let (shape, expected_shape) = (self.dims(), expected.dims());
        assert!(
            shape == expected_shape,
            "assert_close: the shape is {shape:?}, but {expected_shape:?} was expected"
        );
        let expected = expected.to(self.device());
        let wrong = !self.isclose(&expected, rtol, atol);
        let count: usize = wrong.sum().item();
        if count == 0 {
            return;
        }
        let wide = self.dtype().promote(expected.dtype()).promote(DType::F64);
        let errors = wrong.where_((self.to(wide) - expected.to(wide)).abs(), -1);
        let index = self.unravel(errors.argmax().item());
        let (found, wanted) = (self.scalar_at(&index), expected.scalar_at(&index));
        let error: f64 = errors.get(&index);
        panic!(
            "assert_close: {count} of {} elements differ by more than {atol:e} + {rtol:e} * |expected|. The worst \
             is at {index:?}: {} where {} was expected, off by {error:.3e} (relative {:.3e})",
            self.numel(),
            shortest(found, self.dtype()),
            shortest(wanted, expected.dtype()),
            error / wanted.to_f64().hypot(wanted.imag())
        );
    }
}

fn tolerances(a: DType, b: DType) -> (f64, f64) {
    let of = |dtype: DType| match dtype.to_real() {
        DType::BF16 => (1.6e-2, 1e-5),
        DType::F16 => (1e-3, 1e-5),
        DType::F32 => (1.3e-6, 1e-5),
        DType::F64 => (1e-7, 1e-7),
        _ => (0.0, 0.0),
    };
    if of(a) > of(b) { of(a) } else { of(b) }
}

/// A value without the digits that widening it to `f64` added.
fn shortest(value: crate::Scalar, dtype: DType) -> String {
    if dtype.compute() == DType::F32 { format!("{:?}", value.to_f64() as f32) } else { value.to_string() }
}
