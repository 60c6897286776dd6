//! Linear maps, embeddings and attention.

use super::uniform_parameter;
use crate::Tensor;
use crate::nn::Module;

layer! {
    /// [`Tensor::linear`] with its parameters.
    Linear {
        /// `[outputs, inputs]`.
        pub weight: Tensor,
        /// `[outputs]`.
        pub bias: Option<Tensor>,
    }
    |layer, x| x.linear(&layer.weight, &layer.bias)
}

optional_bias!(Linear);

impl Linear {
    /// A map from so many `inputs` on the last axis to so many `outputs`.
    #[track_caller]
    pub fn new(inputs: usize, outputs: usize) -> Self {
        let weight = uniform_parameter(&[outputs, inputs], inputs);
        Self { weight, bias: Some(uniform_parameter(&[outputs], inputs)) }
    }
}

layer! {
    /// [`Tensor::embedding`] with its table.
    Embedding {
        /// `[count, width]`.
        pub weight: Tensor,
    }
    |layer, ids| ids.embedding(&layer.weight)
}

impl Embedding {
    /// A row of `width` standard normal values for each of `count` ids.
    #[track_caller]
    pub fn new(count: usize, width: usize) -> Self {
        Self { weight: Tensor::randn([count, width]).with_grad() }
    }
}

layer! {
    /// Attention with several heads over `[.., tokens, width]`, as PyTorch's with `batch_first=True`.
    /// `forward` lets the tokens attend to each other.
    MultiheadAttention {
        /// The maps to queries, keys and values, stacked as `[3 * width, width]`.
        pub in_proj_weight: Tensor,
        /// `[3 * width]`.
        pub in_proj_bias: Tensor,
        /// The map from the joined heads to the output.
        pub out_proj: Linear,
        heads: usize,
        causal: bool,
    }
    |layer, x| layer.unobserved([x; 3], None)
}

options! { MultiheadAttention:
    /// Whether a token sees only itself and those before it.
    causal: bool;
}

impl MultiheadAttention {
    /// The `heads` share the `width` equally.
    #[track_caller]
    pub fn new(width: usize, heads: usize) -> Self {
        assert!(
            heads > 0 && width.is_multiple_of(heads),
            "MultiheadAttention: {heads} heads cannot share a width of {width}"
        );
        let xavier = (6.0 / (4 * width) as f64).sqrt();
        Self {
            in_proj_weight: ((Tensor::rand([3 * width, width]) * 2.0 - 1.0) * xavier).with_grad(),
            in_proj_bias: Tensor::zeros([3 * width]).with_grad(),
            out_proj: Linear { bias: Some(Tensor::zeros([width]).with_grad()), ..Linear::new(width, width) },
            heads,
            causal: false,
        }
    }

    /// Lets `query` attend to other tokens. The mask is that of [`Tensor::scaled_dot_product_attention`], where
    /// `true` lets a key be seen. In PyTorch's layer it hides the key.
    #[track_caller]
    pub fn attend(&self, query: &Tensor, key: &Tensor, value: &Tensor, mask: Option<&Tensor>) -> Tensor {
        self.observed(self.unobserved([query, key, value], mask))
    }

    #[track_caller]
    fn unobserved(&self, inputs: [&Tensor; 3], mask: Option<&Tensor>) -> Tensor {
        let (weights, biases, mut parts) =
            (self.in_proj_weight.chunk(3, 0), self.in_proj_bias.chunk(3, 0), Vec::new());
        for (at, input) in inputs.into_iter().enumerate() {
            let (projected, last) = (input.linear(&weights[at], &biases[at]), input.ndim() - 1);
            let split = [&input.dims()[..last], &[self.heads, input.dims()[last] / self.heads]].concat();
            parts.push(projected.reshape(split).transpose(-3, -2));
        }
        let mixed = parts[0].scaled_dot_product_attention(&parts[1], &parts[2], mask, self.causal);
        self.out_proj.forward(mixed.transpose(-3, -2).flatten_dims(-2, -1))
    }
}
