//! Writing whole slices at listed positions, and scatters that combine values.

use super::Lookup;
use super::advanced::replace_axis;
use crate::backend::cpu::series;
use crate::backend::{Fold, Indexed, Kernel};
use crate::base::error::OrPanic;
use crate::layout::Int;
use crate::ops::argument::check_devices;
use crate::ops::record::{DETECTING, RESULT, input};
use crate::ops::{Arg, Operand};
use crate::{DType, Device, Layout, Scalar, Tensor};

impl Tensor {
    /// Adds the slices of `source` to those at the positions that a vector lists: for `dim` 0,
    /// `self[index[i]] += source[i]`. A repeated position gets each of its values. The source may be a number.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let totals = Tensor::zeros([2]);
    /// totals.index_add_(0, Tensor::new([1, 0, 1]), Tensor::new([10.0, 5.0, 20.0]));
    /// assert_eq!(totals.to_vec::<f32>(), [5.0, 30.0]);
    /// ```
    #[track_caller]
    pub fn index_add_(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.write_listed("index_add_", dim.to_isize(), index.as_ref(), source.arg(), Some(Fold::Sum))
    }

    /// [`index_add_`](Self::index_add_) on a copy.
    #[track_caller]
    pub fn index_add(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.clone().write_listed("index_add", dim.to_isize(), index.as_ref(), source.arg(), Some(Fold::Sum))
    }

    /// As [`index_add_`](Self::index_add_), but overwrites. Of several values for one place the last stays.
    #[track_caller]
    pub fn index_copy_(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.write_listed("index_copy_", dim.to_isize(), index.as_ref(), source.arg(), None)
    }

    /// Sets the slices at the positions that a vector lists to one value.
    #[track_caller]
    pub fn index_fill_(&self, dim: impl Int, index: impl AsRef<Tensor>, value: impl Operand) -> Self {
        self.write_listed("index_fill_", dim.to_isize(), index.as_ref(), value.arg(), None)
    }

    #[track_caller]
    fn write_listed(
        &self,
        op: &'static str,
        dim: isize,
        index: &Self,
        source: Arg,
        fold: Option<Fold>,
    ) -> Self {
        check_devices(op, [self, index].into_iter().chain(source.tensor()));
        let target = self.with_an_axis();
        let axis = target.axis(op, dim);
        assert!(index.ndim() <= 1, "{op}: the index has shape {:?}, not one axis; flatten it", index.dims());
        self.check_holds(op, source);
        let values = match source {
            Arg::Scalar(value) => Self::constant(op, &[], value, self.dtype(), self.device()),
            Arg::Tensor(values) => values.to(self.dtype()),
        };
        let values = values.fitted(op, &replace_axis(target.dims(), axis, &[index.numel()]));
        target.write_slices(op, axis, &index.as_index(op).with_an_axis(), &values, fold);
        self.shallow_clone()
    }

    /// Writes, or with `Fold::Sum` adds, the slices of `values` at a vector of `i64` positions along an axis.
    #[track_caller]
    pub(super) fn write_slices(
        &self,
        op: &'static str,
        axis: usize,
        positions: &Self,
        values: &Self,
        fold: Option<Fold>,
    ) {
        let is_recorded = self.check_destination(op, &[]) || values.is_recorded();
        positions.check_positions(op, self.dims()[axis]);
        let apart =
            |tensor: &Self| if tensor.overlaps(self) { tensor.clone() } else { tensor.shallow_clone() };
        let index = apart(positions).spread_along(op, self.dims(), axis);
        let has_kernel = fold.is_none() || self.dtype() == self.total_dtype().compute();
        if is_recorded || !has_kernel || DETECTING.get() {
            self.overwrite(op, self.scattered(op, axis as isize, &index, values.arg(), fold.is_some()).arg());
            return;
        }
        let kernel = |axis, plan| Kernel::Scatter { axis, fold, plan };
        self.launch_indexed(Lookup::new(op), axis, kernel, [self, &apart(values), &index], 0).or_panic(op);
    }

    /// Panics unless these `i64` positions are all on an axis of `size`. A device checks them when it uses them.
    #[track_caller]
    pub(super) fn check_positions(&self, op: &'static str, size: usize) {
        if self.device() != Device::Cpu {
            return;
        }
        let axis = Indexed { size, stride: 1, from_end: true, op };
        let bounds = self.read_as(op, series::bounds);
        if let Some(outside) = bounds.into_iter().flatten().find(|&index| axis.position(index).is_none()) {
            panic!("{op}: {}", axis.outside(outside));
        }
    }

    /// As [`scatter`](Self::scatter), but combines all the values for a place with the one that is there.
    /// `reduce` is `"sum"`, `"prod"`, `"mean"`, `"amin"` or `"amax"`.
    #[track_caller]
    pub fn scatter_reduce(
        &self,
        dim: impl Int,
        index: impl AsRef<Tensor>,
        source: impl AsRef<Tensor>,
        reduce: &str,
    ) -> Self {
        self.scatter_reduced(dim.to_isize(), index.as_ref(), source.as_ref(), reduce, true)
    }

    /// As [`scatter_reduce`](Self::scatter_reduce). Without `include_self`, a place that gets values forgets its own.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let (groups, values) = (Tensor::new([0, 1, 0]), Tensor::new([2.0, 5.0, 4.0]));
    /// let means = values.new_zeros(2).scatter_reduce_with(0, groups, values, "mean", false);
    /// assert_eq!(means.to_vec::<f64>(), [3.0, 5.0]);
    /// ```
    #[track_caller]
    pub fn scatter_reduce_with(
        &self,
        dim: impl Int,
        index: impl AsRef<Tensor>,
        source: impl AsRef<Tensor>,
        reduce: &str,
        include_self: bool,
    ) -> Self {
        self.scatter_reduced(dim.to_isize(), index.as_ref(), source.as_ref(), reduce, include_self)
    }

    #[track_caller]
    fn scatter_reduced(
        &self,
        dim: isize,
        index: &Self,
        source: &Self,
        reduce: &str,
        include_self: bool,
    ) -> Self {
        const OP: &str = "scatter_reduce";
        let is_float = self.dtype().is_float();
        let (fold, identity) = match reduce {
            "sum" | "mean" => (Fold::Sum, Scalar::Int(0)),
            "prod" => (Fold::Prod, Scalar::Int(1)),
            "amin" | "min" => (Fold::Min, if is_float { f64::INFINITY.into() } else { i64::MAX.into() }),
            "amax" | "max" => (Fold::Max, if is_float { f64::NEG_INFINITY.into() } else { i64::MIN.into() }),
            _ => panic!("{OP}: {reduce:?} is not \"sum\", \"prod\", \"mean\", \"amin\" or \"amax\""),
        };
        check_devices(OP, [self, index, source]);
        self.check_holds(OP, source.arg());
        let mut target = self.with_an_axis().to(self.total_dtype().compute());
        let (_, index) = target.checked_index(OP, dim, &index.with_an_axis());
        let source = source.with_an_axis().covering(OP, &index).to(target.dtype());
        if !include_self {
            target = target.scattered(OP, dim, &index, identity.arg(), false);
        }
        let result = match fold {
            Fold::Sum => target.scattered(OP, dim, &index, source.arg(), true),
            _ => target.scatter_folded(dim, &index, &source, fold),
        };
        if reduce != "mean" {
            return result.to(self.dtype()).with_shape(OP, self.dims());
        }
        let counts = index.new_full(target.dims(), include_self).scattered(OP, dim, &index, 1.arg(), true);
        (result / counts.clamp_min(1)).to(self.dtype().to_float()).with_shape(OP, self.dims())
    }

    /// A product, minimum or maximum, of operands that are checked and of one dtype.
    #[track_caller]
    fn scatter_folded(&self, dim: isize, index: &Self, source: &Self, fold: Fold) -> Self {
        const OP: &str = "scatter_reduce";
        let result = Layout::contiguous(self.dims())
            .and_then(|layout| self.copy_as(layout, self.dtype()))
            .or_panic(OP);
        let kernel = |axis, plan| Kernel::Scatter { axis, fold: Some(fold), plan };
        result
            .launch_indexed(Lookup::new(OP), self.axis(OP, dim), kernel, [&result, source, index], 0)
            .or_panic(OP);
        let needs = input(0) | input(1) | input(2) | if fold == Fold::Prod { 0 } else { RESULT };
        result.record(OP, &[self, source, index], &[needs; 2], move |backward, input| {
            let (values, index) = ([backward.input(0), backward.input(1)], backward.input(2));
            // Something that each place of the result has, as each value of an input sees it.
            let seen = |of_places: &Self, input: usize| match input {
                0 => of_places.shallow_clone(),
                _ => of_places.gather(dim, &index),
            };
            let total = |[own, given]: &[Self; 2]| seen(&own.scatter_add(dim, &index, given), input);
            let grad = seen(backward.grad, input);
            if fold != Fold::Prod {
                // Ties share the gradient.
                let wins = [0, 1].map(|at| values[at].eq(seen(&backward.result(), at)).to(grad.dtype()));
                return grad * &wins[input] / total(&wins).clamp_min(1);
            }
            // The product of the others, found as for `prod`, without dividing by a zero.
            let is_zero = values.each_ref().map(|x| x.eq(0).to(DType::I64));
            let nonzero = [0, 1].map(|at| values[at].masked_fill(is_zero[at].eq(1), 1));
            let zeros = [0, 1].map(|at| values[at].masked_fill(is_zero[at].eq(0), 0));
            let other_zeros = total(&is_zero) - &is_zero[input];
            let lone_zero = (total(&zeros) - &zeros[input]) * other_zeros.eq(1) + other_zeros.eq(0);
            let product = nonzero[0].scatter_folded(dim, &index, &nonzero[1], Fold::Prod);
            grad * (seen(&product, input) / &nonzero[input]) * lone_zero
        })
    }
}
