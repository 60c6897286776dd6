//! Scaled dot-product attention.

use crate::backend::{Attention, Fused, Kernel};
use crate::base::error::OrPanic;
use crate::layout::broadcast_shapes;
use crate::ops::argument::check_devices;
use crate::ops::record::input;
use crate::{DType, Layout, OptionalTensor, Tensor, is_grad_enabled};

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
    pub fn scaled_dot_product_attention(
        &self,
        key: impl AsRef<Tensor>,
        value: impl AsRef<Tensor>,
        mask: impl OptionalTensor,
        is_causal: bool,
    ) -> Self {
        self.attended([key.as_ref(), value.as_ref()], mask.optional(), 0.0, is_causal, None)
    }

    /// As [`scaled_dot_product_attention`](Self::scaled_dot_product_attention), with dropout of the attention
    /// weights at `dropout_rate`, and a `scale` in place of `1 / √width` unless it is `None`.
    #[track_caller]
    pub fn scaled_dot_product_attention_with(
        &self,
        key: impl AsRef<Tensor>,
        value: impl AsRef<Tensor>,
        mask: impl OptionalTensor,
        dropout_rate: f64,
        is_causal: bool,
        scale: impl Into<Option<f64>>,
    ) -> Self {
        self.attended([key.as_ref(), value.as_ref()], mask.optional(), dropout_rate, is_causal, scale.into())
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
        // The kernel fills its vectors with queries. With few of them, the scores are few too.
        let can_fuse = [&query, &key, &value].iter().all(|tensor| tensor.can_fuse()) && query.size(-2) > 4;
        if can_fuse && dropout_rate == 0.0 && !bias.as_ref().is_some_and(Self::is_recorded) {
            return scoring.fused(&batch, [&query, &key, &value], bias).to(dtype);
        }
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
    /// Attention by the device's own kernel, which stores no scores.
    #[track_caller]
    fn fused(self, batch: &[usize], inputs: [&Tensor; 3], bias: Option<Tensor>) -> Tensor {
        let in_batch = |rows: usize, cols: usize| [batch, &[rows, cols]].concat();
        let (queries, keys, width, outputs) =
            (inputs[0].size(-2), inputs[1].size(-2), inputs[0].size(-1), inputs[2].size(-1));
        let query = inputs[0].expand(in_batch(queries, width)).contiguous();
        let key = inputs[1].expand(in_batch(keys, width)).contiguous();
        let value = inputs[2].expand(in_batch(keys, outputs)).contiguous();
        let is_recorded = inputs.iter().any(|input| input.is_recorded());
        let bias_operands = bias.as_ref().map_or(Vec::new(), |bias| bias_operands(bias, batch, keys));
        let bias_rows = bias_operands.first().map_or(1, |matrices| matrices.size(-2));
        let (heads, Self { scale, is_causal }) = (batch.iter().product(), self);
        let sizes = Attention { heads, queries, keys, width, outputs, bias_rows, scale, is_causal };

        let operands: Vec<&Tensor> = [&query, &key, &value].into_iter().chain(&bias_operands).collect();
        let kept =
            query.blank(&in_batch(queries, outputs + usize::from(is_recorded)), query.dtype()).or_panic(OP);
        let kept = kept.written_by(&Kernel::Fused(Fused::Attention(sizes)), &operands).or_panic(OP);
        if !is_recorded {
            return kept;
        }

        // One kernel gives all three gradients, so the graph has one node that stands for the three inputs together.
        let lens = [queries * width, keys * width, keys * outputs];
        let joined = query.new_zeros([1]).expand([heads, lens.iter().sum()]).detach();
        let joined = joined.record(OP, &[&query, &key, &value], &[], move |backward, at| {
            backward.grad.narrow(1, lens[..at].iter().sum::<usize>(), lens[at]).reshape(backward.shape(at))
        });
        let saved = [&joined, &query.detach(), &key.detach(), &value.detach()];
        kept.narrow(-1, 0, outputs).clone().record(
            OP,
            &saved,
            &[input(1) | input(2) | input(3)],
            move |backward, _| {
                if is_grad_enabled() {
                    let gradients =
                        self.gradients([&query, &key, &value], bias_operands.first(), backward.grad);
                    return Tensor::cat(gradients.map(|gradient| gradient.reshape((heads, -1))), 1);
                }
                let gradient = backward.grad.contiguous();
                let operands: Vec<&Tensor> =
                    [&query, &key, &value, &kept, &gradient].into_iter().chain(&bias_operands).collect();
                let gradients = query.blank(backward.shape(0), query.dtype()).or_panic(OP);
                gradients.written_by(&Kernel::Fused(Fused::AttentionGradients(sizes)), &operands).or_panic(OP)
            },
        )
    }

    /// The gradients of the three inputs as recorded ops, for a second derivative.
    fn gradients(
        self,
        [query, key, value]: [&Tensor; 3],
        bias: Option<&Tensor>,
        gradient: &Tensor,
    ) -> [Tensor; 3] {
        let weights = self.weights(query, key, bias);
        let of_weights = gradient.matmul(value.transpose(-1, -2));
        let of_products = (&of_weights - (&of_weights * &weights).sum_keepdim(-1)) * &weights * self.scale;
        [
            of_products.matmul(key),
            of_products.transpose(-1, -2).matmul(query),
            weights.transpose(-1, -2).matmul(gradient),
        ]
    }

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

/// A bias as the kernel takes it: its matrices with a column for each key, and the number of the one for each head.
#[track_caller]
fn bias_operands(bias: &Tensor, batch: &[usize], keys: usize) -> Vec<Tensor> {
    let mut shape = [&vec![1; batch.len() + 2 - bias.ndim()], bias.dims()].concat();
    shape[batch.len() + 1] = keys;
    let own_batch = &shape[..batch.len()];
    let numbers = Tensor::arange(own_batch.iter().product::<usize>()).view(own_batch).expand(batch);
    // A copy, so that a later change of the caller's mask cannot reach the backward pass.
    let matrices =
        bias.detach().expand(&shape).copy_as(Layout::contiguous(&shape).or_panic(OP), bias.dtype());
    vec![matrices.or_panic(OP), numbers.contiguous().to(bias.device())]
}
