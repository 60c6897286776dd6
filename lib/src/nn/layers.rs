//! Layers, with the meanings of `torch.nn.functional`.

use crate::formula::table;
use crate::layout::Ints;
use crate::ops::argument::check_devices;
use crate::ops::reduce::Over;
use crate::{Operand, OptionalTensor, Tensor};

impl Tensor {
    /// `self · weightᵀ + bias` over the last axis, for a weight of shape `[outputs, inputs]`. The bias may be `None`.
    #[track_caller]
    pub fn linear(&self, weight: impl AsRef<Tensor>, bias: impl OptionalTensor) -> Self {
        self.affine(weight.as_ref(), bias.optional())
    }

    #[track_caller]
    fn affine(&self, weight: &Self, bias: Option<&Self>) -> Self {
        let (shape, weights) = (self.dims(), weight.dims());
        assert!(
            weights.len() == 2 && shape.last() == Some(&weights[1]),
            "linear: the input has shape {shape:?}, so the weight must be [outputs, {}], not {weights:?}",
            shape.last().unwrap_or(&1)
        );
        self.product("linear", &weight.t()).with_bias("linear", bias, weights[0], 0)
    }

    /// Adds one value for each channel to a result that nothing else has seen. `after` axes follow the channels.
    #[track_caller]
    pub(super) fn with_bias(
        self,
        op: &'static str,
        bias: Option<&Self>,
        channels: usize,
        after: usize,
    ) -> Self {
        let Some(bias) = bias else { return self };
        assert!(
            bias.dims() == [channels],
            "{op}: the bias has shape {:?}, but there are {channels} outputs",
            bias.dims()
        );
        let bias = (0..after).fold(bias.shallow_clone(), |bias, _| bias.unsqueeze(-1));
        if bias.dtype() != self.dtype() {
            return Self::apply(op, &table::ADD, &[self.arg(), bias.arg()]);
        }
        // No rule has saved the result, so it can be written without a record of the write.
        let sum = Self::apply_in_place(op, &table::ADD, &[self.detach().arg(), bias.detach().arg()]);
        sum.record(op, &[&self, &bias], &[], |backward, _| backward.grad.shallow_clone())
    }

    /// The row of `weight` for each of these integers, as a new last axis.
    #[track_caller]
    pub fn embedding(&self, weight: impl AsRef<Tensor>) -> Self {
        self.embedded(weight.as_ref())
    }

    #[track_caller]
    fn embedded(&self, weight: &Tensor) -> Self {
        let &[_, width] = weight.dims() else {
            panic!(
                "embedding: the weight is {}, not a matrix; write ids.embedding(&weight)",
                weight.describe()
            )
        };
        weight.selected("embedding", 0, &self.flatten()).reshape([self.dims(), &[width]].concat())
    }

    /// Gives the last axes mean 0 and variance 1, then multiplies by `weight` and adds `bias`. Those say how many
    /// axes; with both `None` it is the last one. PyTorch's default `eps` is `1e-5`.
    #[track_caller]
    pub fn layer_norm(&self, weight: impl OptionalTensor, bias: impl OptionalTensor, eps: f64) -> Self {
        self.normalized_layer(weight.optional(), bias.optional(), eps)
    }

    #[track_caller]
    fn normalized_layer(&self, weight: Option<&Self>, bias: Option<&Self>, eps: f64) -> Self {
        const OP: &str = "layer_norm";
        let (shape, tensors) = (self.dims(), [Some(self), weight, bias].into_iter().flatten());
        check_devices(OP, tensors.clone());
        let last = weight.or(bias).map_or(&shape[self.axis(OP, -1)..], Self::dims);
        assert!(
            !last.is_empty() && shape.ends_with(last) && bias.is_none_or(|bias| bias.dims() == last),
            "{OP}: the weight and bias must both have the last axes of shape {shape:?}, not {:?} and {:?}",
            weight.map(Self::dims),
            bias.map(Self::dims)
        );
        self.normalized_rows(OP, last.len(), [weight, bias], eps, true)
    }

    /// Scales to Euclidean length 1 over `dims`. Zeros stay zero.
    #[track_caller]
    pub fn normalize(&self, dims: impl Ints) -> Self {
        self.unit_length(&dims)
    }

    #[track_caller]
    fn unit_length(&self, dims: &dyn Ints) -> Self {
        let x = self.widened();
        (&x / x.norm_over(Over::dims("normalize", self, dims, true)).clamp_min(1e-12))
            .to(self.dtype().to_float())
    }

    /// When training, zeros each element with probability `rate` and scales the rest to keep the mean.
    #[track_caller]
    pub fn dropout(&self, rate: f64, training: bool) -> Self {
        assert!((0.0..=1.0).contains(&rate), "dropout: the rate {rate} is not a probability");
        if !training || rate == 0.0 {
            return self.shallow_clone();
        }
        let draws = Self::uniform("dropout", &self.dims(), crate::DType::F32, self.device());
        Self::apply("dropout", &table::DROPOUT, &[self.arg(), draws.arg(), rate.arg()])
            .to(self.dtype().to_float())
    }
}
