//! Running products and extremes, and differences, along one axis.

use crate::backend::cpu::series::{self, Lines, with_ordered};
use crate::base::error::OrPanic;
use crate::layout::Int;
use crate::ops::record::{input, pause_recording};
use crate::{DType, Tensor};

impl Tensor {
    /// The running products along an axis. Integers and `bool` multiply as `i64`.
    #[track_caller]
    pub fn cumprod(&self, dim: impl Int) -> Self {
        self.running_products(dim.to_isize())
    }

    #[track_caller]
    fn running_products(&self, dim: isize) -> Self {
        const OP: &str = "cumprod";
        let ((axis, lines), dtype) = (self.lines(OP, dim), self.total_dtype());
        if self.is_on_host() && !self.is_recorded() && !dtype.is_complex() {
            let products = with_ordered!(dtype.compute(), T => self.read_as(OP, |input: &[T]| {
                Self::written(OP, self.dims(), |output| series::cumprod(output, input, lines))
            }));
            return products.to(dtype);
        }
        // Each step doubles the factors in a product. Nothing is divided, so the gradient is right at zeros too.
        let mut products = self.to(if dtype.is_float() { DType::F64 } else { dtype }).clone();
        for step in doublings(lines.len) {
            let rest = lines.len - step;
            let longer = products.narrow(axis, step, rest) * products.narrow(axis, 0, rest);
            products = Self::cat([products.narrow(axis, 0, step), longer], axis);
        }
        products.to(dtype)
    }

    /// The largest value so far along an axis, and the last position that has it. From a NaN on, it is NaN.
    #[track_caller]
    pub fn cummax(&self, dim: impl Int) -> (Self, Self) {
        self.running_extremes("cummax", dim.to_isize(), true)
    }

    /// As [`cummax`](Self::cummax), for the smallest.
    #[track_caller]
    pub fn cummin(&self, dim: impl Int) -> (Self, Self) {
        self.running_extremes("cummin", dim.to_isize(), false)
    }

    #[track_caller]
    fn running_extremes(&self, op: &'static str, dim: isize, greatest: bool) -> (Self, Self) {
        let (axis, lines) = self.lines(op, dim);
        let positions = self.blank(self.dims(), DType::I64).or_panic(op);
        let paused = pause_recording();
        let values = if self.is_on_host() {
            with_ordered!(self.ordered_dtype(), T => self.read_as(op, |input: &[T]| {
                Self::written(op, self.dims(), |values| positions.with_slice_mut(|positions| {
                    series::running_extreme(values, positions, input, lines, greatest)
                }))
            }))
        } else {
            positions.with_an_axis().movedim(axis, -1).copy_(Self::arange(lines.len));
            let values = self.clone();
            for step in doublings(lines.len) {
                let earlier = |tensor: &Self| tensor.narrow(axis, 0, lines.len - step);
                let later = |tensor: &Self| tensor.narrow(axis, step, lines.len - step);
                let (old, new) = (earlier(&values), later(&values));
                let wins = (if greatest { new.ge(old) } else { new.le(old) }) | new.isnan();
                for tensor in [&values, &positions] {
                    later(tensor).copy_(wins.where_(later(tensor), earlier(tensor)));
                }
            }
            values
        };
        let values = values.to(self.dtype());
        drop(paused);
        let values = values.record(op, &[self, &positions], &[input(1)], move |backward, _| {
            backward.grad.zeros_like().scatter_add(dim, backward.input(1), backward.grad)
        });
        (values, positions)
    }

    /// The axis that `dim` means, and how elements in row-major order lie along it. A 0-d tensor has one.
    #[track_caller]
    fn lines(&self, op: &str, dim: isize) -> (usize, Lines) {
        let shape = if self.ndim() == 0 { &[1] } else { self.dims() };
        let axis = crate::layout::axis(dim, shape).or_panic(op);
        (axis, Lines { len: shape[axis], inner: shape[axis + 1..].iter().product() })
    }

    /// Each element less the one before it along an axis, which gets one shorter. For `bool`, whether they differ.
    #[track_caller]
    pub fn diff(&self, dim: impl Int) -> Self {
        self.differences(dim.to_isize())
    }

    #[track_caller]
    fn differences(&self, dim: isize) -> Self {
        let len = self.dims()[self.axis("diff", dim)];
        let rest = len.saturating_sub(1);
        let (earlier, later) = (self.narrow(dim, 0, rest), self.narrow(dim, len - rest, rest));
        if self.dtype() == DType::Bool { later ^ earlier } else { later - earlier }
    }
}

/// 1, 2, 4 and so on, below `len`.
fn doublings(len: usize) -> impl Iterator<Item = usize> {
    (0..usize::BITS).map(|power| 1 << power).take_while(move |&step| step < len)
}
