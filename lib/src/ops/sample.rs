//! Random values that follow a tensor: its probabilities, or its place in memory.

use super::Operand as _;
use crate::formula::table;
use crate::layout::Int;
use crate::{DType, Scalar, Tensor};

impl Tensor {
    /// Fills the tensor from the normal distribution.
    #[track_caller]
    pub fn normal_(&self, mean: impl Into<Scalar>, std: impl Into<Scalar>) -> Self {
        self.refill_normal(mean.into().to_f64(), std.into().to_f64())
    }

    #[track_caller]
    fn refill_normal(&self, mean: f64, std: f64) -> Self {
        const OP: &str = "normal_";
        assert!(std >= 0.0, "{OP}: the standard deviation cannot be {std}");
        self.refill(OP, Self::normal(OP, &self.dims(), self.dtype(), self.device()), std, mean)
    }

    /// Fills the tensor with values that are uniform from `low` to `high`.
    #[track_caller]
    pub fn uniform_(&self, low: impl Into<Scalar>, high: impl Into<Scalar>) -> Self {
        self.refill_uniform(low.into().to_f64(), high.into().to_f64())
    }

    #[track_caller]
    fn refill_uniform(&self, low: f64, high: f64) -> Self {
        const OP: &str = "uniform_";
        assert!(
            low <= high && (high - low).is_finite(),
            "{OP}: the range from {low} to {high} is not finite and rising"
        );
        self.refill(OP, Self::uniform(OP, &self.dims(), self.dtype(), self.device()), high - low, low)
    }

    #[track_caller]
    fn refill(&self, op: &'static str, draws: Self, scale: f64, shift: f64) -> Self {
        self.overwrite(
            op,
            Self::apply_in_place(op, &table::MUL_ADD, &[draws.arg(), scale.arg(), shift.arg()]).arg(),
        )
    }

    /// For each probability, 1 with that chance and otherwise 0, in the same dtype.
    #[track_caller]
    pub fn bernoulli(&self) -> Self {
        const OP: &str = "bernoulli";
        let chances = self.detach().widened();
        let is_within = |bound: Self| (0.0..=1.0).contains(&bound.item::<f64>());
        assert!(
            self.numel() == 0 || (is_within(chances.min()) && is_within(chances.max())),
            "{OP}: {} has a value that is no probability from 0 to 1",
            self.describe()
        );
        Self::uniform(OP, &self.dims(), chances.dtype(), self.device()).lt(chances).to(self.dtype())
    }

    /// Draws `count` positions along the last axis, with chances in proportion to these weights.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let picks = Tensor::new([0.0, 3.0, 1.0]).multinomial(2, false);
    /// assert_eq!(picks.sort(0).0.to_vec::<i64>(), [1, 2]);
    /// ```
    #[track_caller]
    pub fn multinomial(&self, count: impl Int, replacement: bool) -> Self {
        self.drawn_by_weight(count.to_isize(), replacement)
    }

    #[track_caller]
    fn drawn_by_weight(&self, count: isize, replacement: bool) -> Self {
        const OP: &str = "multinomial";
        let (axis, mut shape) = (self.axis(OP, -1), self.shape().0);
        assert!(count >= 0, "{OP}: the count {count} is negative");
        assert!(shape[axis] > 0, "{OP}: shape {shape:?} has no weights to choose by");
        shape[axis] = count as usize;
        if self.numel() == 0 {
            return Self::constant(OP, &&*shape, 0.into(), DType::I64, self.device());
        }
        let weights = self.detach().to(DType::F64);
        let totals = weights.sum_keepdim(-1);
        assert!(
            weights.min().item::<f64>() >= 0.0 && totals.max().item::<f64>().is_finite(),
            "{OP}: a weight is negative, infinite or NaN; for logits, take softmax(-1) first"
        );
        assert!(totals.min().item::<f64>() > 0.0, "{OP}: all the weights of a row are 0");
        if replacement || count == 1 {
            let sums = weights.cumsum(-1);
            let draws = Self::uniform(OP, &&*shape, DType::F64, self.device());
            return sums.searchsorted_right(draws.mul_(sums.narrow(-1, -1, 1)));
        }
        let possible: isize = weights.count_nonzero_dim(-1).min().item();
        assert!(
            count <= possible,
            "{OP}: without replacement, {possible} weights above 0 cannot give {count} positions"
        );
        // The first to arrive, when each takes an exponential time at the rate of its weight.
        let times = Self::uniform(OP, &self.dims(), DType::F64, self.device()).log_().neg_();
        (weights / totals).div_(times).topk(count, -1).1
    }
}
