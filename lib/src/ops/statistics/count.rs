//! Counting: values that are not zero, ids, and values in bins.

use crate::backend::cpu::series::{self, with_ordered};
use crate::base::error::OrPanic;
use crate::layout::{Dims, Int, Ints};
use crate::ops::Operand as _;
use crate::ops::argument::check_devices;
use crate::ops::reduce::{Over, reductions};
use crate::{DType, OptionalTensor, Scalar, Tensor};

reductions! {
    /// How many elements are not zero.
    count_nonzero count_nonzero_dim count_nonzero_keepdim (Ints) = count_nonzero_over;
}

impl Tensor {
    #[track_caller]
    fn count_nonzero_over(&self, over: Over) -> Self {
        let is_whole = over.count(self.dims()) == self.numel() && self.is_plain();
        let count = match self.dtype() {
            DType::Bool if is_whole => self.with_bytes(series::count_nonzero).or_panic(over.op),
            dtype @ (DType::F32 | DType::F64 | DType::I32 | DType::I64) if is_whole => {
                with_ordered!(dtype, T => self.with_slice(series::count_nonzero::<T>))
            }
            _ => return self.to(DType::Bool).sum_over(over),
        };
        Self::written(over.op, &over.shape(self.dims()), |counts| counts[0] = count as i64)
    }

    /// How often each of `0..=max` occurs in a vector of integers.
    #[track_caller]
    pub fn bincount(&self) -> Self {
        self.counted_ids(None, 0)
    }

    /// As [`bincount`](Self::bincount), with at least `minlength` bins. With `weights`, each value adds its weight.
    #[track_caller]
    pub fn bincount_with(&self, weights: impl OptionalTensor, minlength: usize) -> Self {
        self.counted_ids(weights.optional(), minlength)
    }

    #[track_caller]
    fn counted_ids(&self, weights: Option<&Self>, minlength: usize) -> Self {
        const OP: &str = "bincount";
        assert!(self.ndim() == 1, "{OP}: shape {:?} is not a vector; flatten it", self.dims());
        let (ids, bins) = self.as_ids(OP);
        let Some(weights) = weights else { return ids.tallied(OP, bins.max(minlength)) };
        check_devices(OP, [self, weights]);
        let (shape, given) = (self.dims(), weights.dims());
        assert!(shape == given, "{OP}: values of shape {shape:?} cannot have weights of shape {given:?}");
        weights.summed_at(OP, &[bins.max(minlength)], 0, &ids).to(weights.total_dtype())
    }

    /// How often each of `0..bins` occurs in a vector of `i64` that holds nothing else.
    #[track_caller]
    fn tallied(&self, op: &'static str, bins: usize) -> Self {
        let counts = Self::constant(op, &bins, 0.into(), DType::I64, self.device());
        if !self.is_on_host() {
            return counts.scatter_into_self(op, 0, self, 1.arg(), true);
        }
        self.read_as(op, |ids| counts.with_slice_mut(|counts| series::bincount(counts, ids)));
        counts
    }

    /// These integers as `i64`, and one more than the greatest. None may be negative.
    #[track_caller]
    pub(in crate::ops) fn as_ids(&self, op: &str) -> (Self, usize) {
        assert!(
            !self.dtype().is_float(),
            "{op}: expected integers, not {}; convert them with .round().to(DType::I64)",
            self.describe()
        );
        let ids = self.to(DType::I64);
        let bounds = match self.is_on_host() {
            true => ids.read_as(op, series::bounds),
            false => (ids.numel() > 0).then(|| [ids.min().item(), ids.max().item()]),
        };
        let Some([least, greatest]) = bounds else { return (ids, 0) };
        assert!(least >= 0, "{op}: expected no negative value, but there is {least}");
        (ids, greatest as usize + 1)
    }

    /// For each class id, `classes` zeros with a one at that position, along a new last axis. The dtype is `i64`.
    #[track_caller]
    pub fn one_hot(&self, classes: impl Int) -> Self {
        self.encoded(classes.to_isize())
    }

    #[track_caller]
    fn encoded(&self, classes: isize) -> Self {
        const OP: &str = "one_hot";
        let (ids, needed) = self.as_ids(OP);
        // As in PyTorch, -1 asks for as many as it takes.
        let classes = if classes == -1 { needed.to_isize() } else { classes };
        assert!(needed.to_isize() <= classes, "{OP}: these ids need {needed} classes, not {classes}");
        let shape: Dims<usize> = self.dims().iter().copied().chain([classes as usize]).collect();
        let zeros = Self::constant(OP, &&*shape, 0.into(), DType::I64, self.device());
        zeros.scatter_into_self(OP, -1, &ids.unsqueeze(-1), 1.arg(), false)
    }

    /// The `i64` counts of the values in `bins` equal bins from the least to the greatest, and the edges of the bins.
    ///
    /// A bin holds its lower edge, and the last one its upper edge too. NaN is not counted.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let (counts, edges) = Tensor::new([0.0, 1.0, 1.5, 4.0]).histogram(2);
    /// assert_eq!((counts.to_vec::<i64>(), edges.to_vec::<f64>()), (vec![3, 1], vec![0.0, 2.0, 4.0]));
    /// ```
    #[track_caller]
    pub fn histogram(&self, bins: impl Int) -> (Self, Self) {
        self.binned(bins.to_isize(), None)
    }

    /// As [`histogram`](Self::histogram), from `low` to `high`. Values outside are not counted.
    #[track_caller]
    pub fn histogram_with(
        &self,
        bins: impl Int,
        low: impl Into<Scalar>,
        high: impl Into<Scalar>,
    ) -> (Self, Self) {
        self.binned(bins.to_isize(), Some([low.into().to_f64(), high.into().to_f64()]))
    }

    #[track_caller]
    fn binned(&self, bins: isize, range: Option<[f64; 2]>) -> (Self, Self) {
        const OP: &str = "histogram";
        assert!((1..=i32::MAX as isize).contains(&bins), "{OP}: there cannot be {bins} bins");
        let (bins, values) =
            (bins as usize, self.detach().try_to(self.between_dtype().compute()).or_panic(OP));
        let [low, high] = range.unwrap_or_else(|| values.range_of_numbers());
        assert!(
            low <= high && (high - low).is_finite(),
            "{OP}: the range from {low} to {high} is not finite and rising; give one with histogram_with"
        );
        let [low, high] = if low == high { [low - 0.5, high + 0.5] } else { [low, high] };
        let step = (high - low) / bins as f64;
        let edges = Self::written(OP, &[bins + 1], |edges: &mut [f64]| {
            for (at, edge) in edges.iter_mut().enumerate() {
                *edge = if at == bins { high } else { low + step * at as f64 };
            }
        });
        let edges = edges.to(values.dtype()).to(self.device());
        // One more bin takes the values that are outside.
        let counts = if self.is_on_host() {
            let counts = Self::constant(OP, &(bins + 1), 0.into(), DType::I64, self.device());
            with_ordered!(values.dtype(), T => values.read_as(OP, |values: &[T]| {
                edges.with_slice(|edges| counts.with_slice_mut(|counts| series::histogram(counts, values, edges)))
            }));
            counts
        } else {
            let values = values.flatten();
            let is_inside = values.ge(edges.select(0, 0)) & values.le(edges.select(0, -1));
            let bin = edges.narrow(0, 1, bins - 1).searchsorted_right(&values);
            is_inside.where_(bin, bins).tallied(OP, bins + 1)
        };
        (counts.narrow(0, 0, bins), edges)
    }

    /// The least and the greatest value that is not NaN, or else 0 and 1.
    #[track_caller]
    fn range_of_numbers(&self) -> [f64; 2] {
        if self.numel() == 0 {
            return [0.0, 1.0];
        }
        let mut range: [f64; 2] = [self.min().item(), self.max().item()];
        if range[0].is_nan() {
            range = [self.nanmin().item(), self.nanmax().item()];
        }
        if range[0].is_nan() { [0.0, 1.0] } else { range }
    }
}
