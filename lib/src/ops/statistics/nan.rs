//! Reductions that skip NaN, which is how a missing value is held.

use crate::backend::cpu::series::{self, with_ordered};
use crate::backend::{Fold, Reduction};
use crate::base::error::OrPanic;
use crate::formula::table;
use crate::layout::{Int, Ints};
use crate::ops::Operand as _;
use crate::ops::reduce::{Over, reductions};
use crate::{DType, Element, Tensor};

reductions! {
    /// The sum of the values that are not NaN.
    nansum nansum_dim nansum_keepdim (Ints) = nansum_over;
    /// The product of the values that are not NaN.
    nanprod nanprod_dim nanprod_keepdim (Ints) = nanprod_over;
    /// The mean of the values that are not NaN; NaN if there are none.
    nanmean nanmean_dim nanmean_keepdim (Ints) = nanmean_over;
    /// The sample variance of the values that are not NaN. Like [`var`](Self::var), it divides by `n - 1`.
    nanvar nanvar_dim nanvar_keepdim (Ints) = nanvar_over;
    /// The square root of [`nanvar`](Self::nanvar).
    nanstd nanstd_dim nanstd_keepdim (Ints) = nanstd_over;
    /// The smallest value that is not NaN; NaN if there is none.
    nanmin nanmin_dim nanmin_keepdim (Ints) = nanmin_over;
    /// The largest value that is not NaN; NaN if there is none.
    nanmax nanmax_dim nanmax_keepdim (Ints) = nanmax_over;
    /// The position of the first [`nanmin`](Self::nanmin), in row-major order. It panics if all are NaN.
    nanargmin nanargmin_dim nanargmin_keepdim (Int) = nanargmin_over;
    /// The position of the first [`nanmax`](Self::nanmax), in row-major order. It panics if all are NaN.
    nanargmax nanargmax_dim nanargmax_keepdim (Int) = nanargmax_over;
}

impl Tensor {
    #[track_caller]
    fn nansum_over(&self, over: Over) -> Self {
        if !self.dtype().is_float() {
            return self.unless_nan(over.op, 0.0).sum_over(over);
        }
        Self::sum_of(over, &table::UNLESS_NAN, &[self.arg(), 0.arg()], 1.0)
    }

    #[track_caller]
    fn nanprod_over(&self, over: Over) -> Self {
        self.unless_nan(over.op, 1.0).prod_over(over)
    }

    #[track_caller]
    fn unless_nan(&self, op: &'static str, stand_in: f64) -> Self {
        if !self.dtype().is_inexact() {
            return self.shallow_clone();
        }
        Self::apply(op, &table::UNLESS_NAN, &[self.arg(), stand_in.arg()])
    }

    /// How many of these floats are not NaN.
    #[track_caller]
    fn numbers_over(&self, over: Over) -> Self {
        Self::sum_of(over, &table::IS_NUMBER, &[self.arg()], 1.0)
    }

    #[track_caller]
    fn nanmean_over(&self, over: Over) -> Self {
        let x = self.widened();
        (x.nansum_over(over) / x.numbers_over(over)).to(self.dtype().to_float())
    }

    #[track_caller]
    fn nanvar_over(&self, over: Over) -> Self {
        self.wide_nanvar(over).to(self.dtype().to_float())
    }

    #[track_caller]
    fn nanstd_over(&self, over: Over) -> Self {
        Self::apply(over.op, &table::LENGTH, &[self.wide_nanvar(over).arg()]).to(self.dtype().to_float())
    }

    /// In `f64`, where no square of an `f32` overflows.
    #[track_caller]
    fn wide_nanvar(&self, over: Over) -> Self {
        let x = self.try_to(DType::F64).or_panic(over.op);
        let count = x.numbers_over(over.keeping());
        let mean = x.nansum_over(over.keeping()) / count.clamp_min(1);
        let filled = Self::apply(over.op, &table::UNLESS_NAN, &[x.arg(), mean.arg()]);
        let squares =
            Self::sum_of(over.keeping(), &table::SQUARED_DIFFERENCE, &[filled.arg(), mean.arg()], 1.0);
        (squares / (count - 1).clamp_min(0)).with_shape(over.op, &over.shape(self.dims()))
    }

    #[track_caller]
    fn nanmin_over(&self, over: Over) -> Self {
        self.nan_extreme(over, Fold::Min)
    }

    #[track_caller]
    fn nanmax_over(&self, over: Over) -> Self {
        self.nan_extreme(over, Fold::Max)
    }

    #[track_caller]
    fn nan_extreme(&self, over: Over, fold: Fold) -> Self {
        if !self.dtype().is_float() {
            return self.extreme(over, fold);
        }
        self.check_has_candidates(over);
        let loser = if fold == Fold::Min { f64::INFINITY } else { f64::NEG_INFINITY };
        let extreme = if self.is_recorded() {
            self.unless_nan(over.op, loser).extreme(over, fold)
        } else if self.is_plain() && over.count(self.dims()) == self.numel() {
            let shape = over.shape(self.dims());
            let extreme = with_ordered!(self.ordered_dtype(), T => {
                let start = T::from_scalar(loser.into()).unwrap_or_default();
                let extreme = self.read_as(over.op, |values| series::nan_extreme(values, start, fold == Fold::Max));
                Self::written(over.op, &shape, |result| result[0] = extreme)
            });
            extreme.to(self.dtype())
        } else {
            let (term, compute) = (Some(&table::UNLESS_NAN), self.dtype().compute());
            let reduction = Reduction { fold, term, compute, divisor: 1.0 };
            Self::reduced(over, reduction, self.dtype(), &[self.arg(), loser.arg()], self.dims())
                .or_panic(over.op)
        };
        // Only a result that equals the stand-in can have come from NaNs alone.
        if self.is_on_host() && !extreme.read_as(over.op, |results: &[f64]| results.contains(&loser)) {
            return extreme;
        }
        self.widened().numbers_over(over).eq(0).where_(f64::NAN, extreme)
    }

    #[track_caller]
    fn nanargmin_over(&self, over: Over) -> Self {
        self.nan_located(over, Fold::Min)
    }

    #[track_caller]
    fn nanargmax_over(&self, over: Over) -> Self {
        self.nan_located(over, Fold::Max)
    }

    #[track_caller]
    fn nan_located(&self, over: Over, fold: Fold) -> Self {
        let extreme = self.detach().nan_extreme(over.keeping(), fold);
        assert!(
            extreme.first_nan().is_none(),
            "{}: all the values of {} are NaN along the reduced axes, somewhere, so none has a position",
            over.op,
            self.describe()
        );
        self.eq(extreme).located(over, Fold::ArgMax)
    }
}
