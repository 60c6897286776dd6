//! Statistics that depend on the order of the values: medians, quantiles and modes.

use crate::backend::cpu::series::{self, with_ordered};
use crate::base::sealed::Sealed;
use crate::layout::{Dims, Ints};
use crate::ops::reduce::{Over, reductions};
use crate::{DType, Tensor, TensorData};

/// A number from 0 to 1, or a list or a tensor of them.
pub trait Fractions: Sealed {
    #[doc(hidden)]
    fn to_tensor(&self) -> Tensor;
}

impl<D: TensorData> Fractions for D {
    fn to_tensor(&self) -> Tensor {
        Tensor::new(self)
    }
}

impl Fractions for Tensor {
    fn to_tensor(&self) -> Tensor {
        self.shallow_clone()
    }
}

impl Fractions for &Tensor {
    fn to_tensor(&self) -> Tensor {
        self.shallow_clone()
    }
}

reductions! {
    /// The middle value, or the mean of the middle two; NaN if there is one. Integers give `f64`.
    median median_dim median_keepdim (Ints) = median_over;
    /// As [`median`](Self::median), of the values that are not NaN.
    nanmedian nanmedian_dim nanmedian_keepdim (Ints) = nanmedian_over;
    /// The commonest value, and of several the smallest.
    mode mode_dim mode_keepdim (Ints) = mode_over;
}

macro_rules! quantiles {
    ($($(#[$doc:meta])* $all:ident $dim:ident $keepdim:ident = $skips_nan:literal;)*) => {
        impl Tensor {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $all(&self, q: impl Fractions) -> Self {
                self.quantile_over(Over::all(stringify!($all)), &q, $skips_nan)
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") over `dims`, which are dropped.")]
            #[track_caller]
            pub fn $dim(&self, q: impl Fractions, dims: impl Ints) -> Self {
                self.quantile_over(Over::dims(stringify!($dim), self, &dims, false), &q, $skips_nan)
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") over `dims`, which stay as size 1.")]
            #[track_caller]
            pub fn $keepdim(&self, q: impl Fractions, dims: impl Ints) -> Self {
                self.quantile_over(Over::dims(stringify!($keepdim), self, &dims, true), &q, $skips_nan)
            }
        )*}
    };
}

quantiles! {
    /// The value a fraction `q` of the way through the sorted values, interpolated linearly; NaN if there is one.
    ///
    /// A list of fractions adds an axis in front. Integers give `f64`.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let v = Tensor::new([4, 1, 2, 3, 9]);
    /// assert_eq!(v.quantile([0.0, 0.5, 0.875]).to_vec::<f64>(), [1.0, 3.0, 6.5]);
    /// ```
    quantile quantile_dim quantile_keepdim = false;
    /// As [`quantile`](Self::quantile), of the values that are not NaN.
    nanquantile nanquantile_dim nanquantile_keepdim = true;
}

impl Tensor {
    #[track_caller]
    fn median_over(&self, over: Over) -> Self {
        self.quantiles_at(over, &[0.5], &[], false)
    }

    #[track_caller]
    fn nanmedian_over(&self, over: Over) -> Self {
        self.quantiles_at(over, &[0.5], &[], true)
    }

    #[track_caller]
    fn quantile_over(&self, over: Over, q: &dyn Fractions, skips_nan: bool) -> Self {
        let (op, q) = (over.op, q.to_tensor());
        assert!(!q.is_recorded(), "{op}: q has no gradient here; detach() it");
        let fractions: Vec<f64> = q.to_vec();
        if let Some(odd) = fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
            panic!("{op}: q must be from 0 to 1, not {odd}; divide a percentile by 100");
        }
        self.quantiles_at(over, &fractions, q.dims(), skips_nan)
    }

    /// The axes of the result start with `leading`, which is the shape of the fractions.
    #[track_caller]
    fn quantiles_at(&self, over: Over, fractions: &[f64], leading: &[usize], skips_nan: bool) -> Self {
        let (op, dtype) = (over.op, self.between_dtype());
        let shape: Dims<usize> = leading.iter().copied().chain(over.shape(self.dims())).collect();
        let (rows, len) = (self.reduced_axes_last(over), over.count(self.dims()));
        if len == 0 {
            return Self::constant(op, &&*shape, f64::NAN.into(), dtype, self.device());
        }
        let count = self.numel() / len;
        let table = if self.is_on_host() && !self.is_recorded() {
            let shape = [count, fractions.len()];
            with_ordered!(self.ordered_dtype(), T => rows.read_as(op, |input: &[T]| {
                Self::written(op, &shape, |output| series::quantiles(output, input, len, fractions, skips_nan))
            }))
        } else {
            rows.with_shape(op, &[count, len]).composed_quantiles(op, fractions, skips_nan)
        };
        let table = if fractions.len() > 1 { table.t().contiguous() } else { table };
        table.with_shape(op, &shape).to(dtype)
    }

    /// The quantiles of each row of a matrix, side by side.
    #[track_caller]
    fn composed_quantiles(&self, op: &'static str, fractions: &[f64], skips_nan: bool) -> Self {
        let (sorted, len) = (self.sort(1).0, self.dims()[1]);
        let nans = sorted.isnan().sum_keepdim(1);
        let last = (-&nans + (len - 1)).clamp_min(0);
        let mut rank = last * Self::new(fractions).to(self.device());
        if !skips_nan {
            // NaN sorts last.
            rank = nans.gt(0).where_(len - 1, rank);
        }
        let at = |rank: Self| sorted.gathered(op, 1, &rank.to(DType::I64)).to(DType::F64);
        let (low, high, weight) = (at(rank.floor()), at(rank.ceil()), &rank - rank.floor());
        // An infinity times a weight of 0 would be NaN.
        weight.eq(0).where_(&low, &low * (1.0 - &weight) + high * &weight)
    }

    #[track_caller]
    fn mode_over(&self, over: Over) -> Self {
        self.check_has_candidates(over);
        let (op, len) = (over.op, over.count(self.dims()));
        let sorted = self.reduced_axes_last(over).with_shape(op, &[self.numel() / len, len]).sort(1).0;
        let positions = Self::arange(len).to(self.device());
        let run_starts = (sorted.starts_of_runs() * &positions).cummax(1).0;
        let longest = (positions - run_starts).argmax_keepdim(1);
        sorted.gathered(op, 1, &longest).with_shape(op, &over.shape(self.dims()))
    }

    /// Where a value differs from the one before it on the last axis, which is not empty. All NaNs are alike.
    #[track_caller]
    pub(super) fn starts_of_runs(&self) -> Self {
        let (values, len) = (self.detach(), self.size(-1));
        let (before, after) = (values.narrow(-1, 0, len - 1), values.narrow(-1, 1, len - 1));
        let starts = Self::constant("unique", &self.dims(), true.into(), DType::Bool, self.device());
        starts.narrow(-1, 1, len - 1).copy_(before.ne(&after) & !before.isnan());
        starts
    }
}
