//! The activations that are made of simpler ops. The others are formulas.

use crate::Tensor;
use crate::layout::Int;

impl Tensor {
    /// `x` limited to `0..=6`.
    #[track_caller]
    pub fn relu6(&self) -> Self {
        self.clamp(0, 6)
    }

    /// `x` limited to `low..=high`. PyTorch's defaults are -1 and 1.
    #[track_caller]
    pub fn hardtanh(&self, low: f64, high: f64) -> Self {
        self.clamp(low, high)
    }

    /// `x` where it is positive, else `alpha * (exp(x) - 1)`. PyTorch's default is 1.
    #[track_caller]
    pub fn elu(&self, alpha: f64) -> Self {
        let positive = self.gt(0);
        // The branch that is not taken must stay finite, or its zero gradient becomes NaN.
        positive.where_(self, positive.where_(0, self).expm1() * alpha)
    }

    /// [`elu`](Self::elu) with the constants that keep a mean of 0 and a variance of 1.
    #[track_caller]
    pub fn selu(&self) -> Self {
        self.elu(1.673_263_242_354_377_2) * 1.050_700_987_355_480_5
    }

    /// `x * tanh(softplus(x))`.
    #[track_caller]
    pub fn mish(&self) -> Self {
        self * self.softplus().tanh()
    }

    /// `relu6(x + 3) / 6`.
    #[track_caller]
    pub fn hardsigmoid(&self) -> Self {
        ((self.widened() + 3.0).relu6() / 6.0).to(self.dtype().to_float())
    }

    /// `x * hardsigmoid(x)`.
    #[track_caller]
    pub fn hardswish(&self) -> Self {
        let x = self.widened();
        (&x * x.hardsigmoid()).to(self.dtype().to_float())
    }

    /// `log(sigmoid(x))`, without underflow.
    #[track_caller]
    pub fn logsigmoid(&self) -> Self {
        -(self * -1.0).softplus()
    }

    /// The first half along `dim`, times the sigmoid of the second.
    #[track_caller]
    pub fn glu(&self, dim: impl Int) -> Self {
        self.gated(dim.to_isize())
    }

    #[track_caller]
    fn gated(&self, dim: isize) -> Self {
        let len = self.dims()[self.axis("glu", dim)];
        assert!(len.is_multiple_of(2), "glu: axis {dim} of shape {:?} has no two equal halves", self.dims());
        self.narrow(dim, 0, len / 2) * self.narrow(dim, len / 2, len / 2).sigmoid()
    }

    /// [`leaky_relu`](Self::leaky_relu) with a `weight` of one slope, or of one for each channel on axis 1.
    #[track_caller]
    pub fn prelu(&self, weight: impl AsRef<Tensor>) -> Self {
        self.leaky_by_channel(weight.as_ref())
    }

    #[track_caller]
    fn leaky_by_channel(&self, weight: &Tensor) -> Self {
        if weight.numel() == 1 {
            return self.leaky_relu(weight.reshape([]));
        }
        self.leaky_relu(self.per_channel("prelu", "weight", weight))
    }
}
