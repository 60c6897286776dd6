//! Scaled dot-product attention.

use crate::base::error::OrPanic;
use crate::layout::broadcast_shapes;
use crate::ops::argument::check_devices;
use crate::{DType, Tensor};

const OP: &str = "scaled_dot_product_attention";

/// How scores are made from queries and keys.
#[derive(Clone, Copy)]
struct Scoring {
    scale: f64,
    is_causal: bool,
}

impl Tensor {
    /// `softmax(self · keyᵀ / √width + mask) · value`, for queries `[.., queries, width]`, keys `[.., keys, width]`
    /// and values `[.., keys, outputs]`.
    ///
    /// The mask may be `None`. A `Bool` mask says which keys each query may see, and a float one is added to the
    /// scores. With `is_causal`, query `i` sees only keys `0..=i`. A query that sees no key gives zeros. Keys and
    /// values may have fewer heads (axis -3) than the queries, which then share them in groups.
    #[track_caller]
    pub fn scaled_dot_product_attention<'a>(
        &self,
        key: &Tensor,
        value: &Tensor,
        mask: impl Into<Option<&'a Tensor>>,
        is_causal: bool,
    ) -> Self {
        self.attended([key, value], mask.into(), 0.0, is_causal, None)
    }

    /// As [`scaled_dot_product_attention`](Self::scaled_dot_product_attention), with dropout of the attention
    /// weights at `dropout_rate`, and a `scale` in place of `1 / √width` unless it is `None`.
    #[track_caller]
    pub fn scaled_dot_product_attention_with<'a>(
        &self,
        key: &Tensor,
        value: &Tensor,
        mask: impl Into<Option<&'a Tensor>>,
        dropout_rate: f64,
        is_causal: bool,
        scale: impl Into<Option<f64>>,
    ) -> Self {
        self.attended([key, value], mask.into(), dropout_rate, is_causal, scale.into())
    }

    #[track_caller]
    fn attended(
        &self,
        [key, value]: [&Self; 2],
        mask: Option<&Self>,
        dropout_rate: f64,
        is_causal: bool,
        scale: Option<f64>,
    ) -> Self {
        check_devices(OP, [self, key, value].into_iter().chain(mask));
        assert!(
            (0.0..=1.0).contains(&dropout_rate),
            "{OP}: the dropout rate {dropout_rate} is not a probability"
        );
        let shapes = [self.dims(), key.dims(), value.dims()];
        assert!(
            matches!(shapes, [[.., _, width], [.., keys, key_width], [.., values, _]] if width == key_width && keys == values),
            "{OP}: shapes {shapes:?} are not [.., queries, width], [.., keys, width] and [.., keys, outputs]"
        );
        let dtype = self.dtype().promote(key.dtype()).promote(value.dtype()).to_float();
        let query = self.to(dtype.compute());
        let (key, value) =
            (key.to(query.dtype()).for_heads_of(self), value.to(query.dtype()).for_heads_of(self));
        let leading = |tensor: &Self| tensor.dims()[..tensor.ndim() - 2].to_vec();
        let batch = broadcast_shapes(&leading(&query), &leading(&key))
            .and_then(|batch| broadcast_shapes(&batch, &leading(&value)))
            .map_err(|error| error.context(format_args!("the batch axes of shapes {shapes:?} do not fit")))
            .or_panic(OP);
        let scores = [&batch[..], &[query.size(-2), key.size(-2)]].concat();
        let bias = mask.map(|mask| mask.as_score_bias(&scores, query.dtype()));
        let scoring =
            Scoring { scale: scale.unwrap_or(1.0 / (query.size(-1).max(1) as f64).sqrt()), is_causal };
        scoring.weights(&query, &key, bias.as_ref()).dropout(dropout_rate, true).product(OP, &value).to(dtype)
    }

    /// Keys or values with each head repeated for the query heads that share it.
    #[track_caller]
    fn for_heads_of(self, query: &Self) -> Self {
        let (&[ref batch @ .., heads, rows, cols], &[.., wanted, _, _]) = (self.dims(), query.dims()) else {
            return self;
        };
        if heads <= 1 || wanted <= heads || !wanted.is_multiple_of(heads) {
            return self;
        }
        let repeated = self.unsqueeze(-3).expand([batch, &[heads, wanted / heads, rows, cols]].concat());
        repeated.reshape([batch, &[wanted, rows, cols]].concat())
    }

    /// A mask as what it adds to the scores.
    #[track_caller]
    fn as_score_bias(&self, scores: &[usize], dtype: DType) -> Self {
        assert!(
            broadcast_shapes(self.dims(), scores).is_ok_and(|shape| *shape == *scores),
            "{OP}: a mask of shape {:?} does not broadcast to the scores' shape {scores:?}",
            self.dims()
        );
        assert!(
            !self.dtype().is_integer(),
            "{OP}: the mask is {}, not bool or float; for ones and zeros, use mask.ne(0)",
            self.describe()
        );
        if self.dtype() == DType::Bool {
            self.where_(0.0, f32::NEG_INFINITY).to(dtype)
        } else {
            self.to(dtype)
        }
    }
}

impl Scoring {
    /// The whole matrix of attention weights.
    #[track_caller]
    fn weights(self, query: &Tensor, key: &Tensor, bias: Option<&Tensor>) -> Tensor {
        let mut scores = (query * self.scale).product(OP, &key.transpose(-1, -2));
        if let Some(bias) = bias {
            scores = &scores + bias;
        }
        if self.is_causal {
            let shape = [scores.size(-2), scores.size(-1)];
            let all = Tensor::constant(OP, &shape, true.into(), DType::Bool, scores.device());
            scores = scores.masked_fill(&all.triu(1), f64::NEG_INFINITY);
        }
        if bias.is_none() {
            return scores.softmax(-1);
        }
        let sees_nothing = scores.eq(f64::NEG_INFINITY).all_keepdim(-1);
        scores.masked_fill(&sees_nothing, 0).softmax(-1).masked_fill(&sees_nothing, 0)
    }
}
