//! A chain of layers.

use std::fmt;

use crate::Tensor;
use crate::nn::{Layer, Module};

/// Layers that each take the output of the one before. Their keys are their positions.
///
/// ```
/// # use tensorbook::prelude::*;
/// let net = nn::Sequential::new().then(nn::Linear::new(4, 8)).then_fn(|x| x.relu()).then(nn::Linear::new(8, 1));
/// assert_eq!(net.state_dict().names(), ["0.weight", "0.bias", "2.weight", "2.bias"]);
/// ```
#[derive(Default, Module)]
pub struct Sequential {
    /// The layers, in order.
    #[module(rename = "")]
    pub layers: Vec<Box<dyn Layer>>,
}

type Transform = dyn Fn(&Tensor) -> Tensor + Send + Sync;

#[derive(Module)]
struct Function(#[module(skip)] Box<Transform>);

impl Layer for Function {
    fn forward(&self, input: &Tensor) -> Tensor {
        self.observed((self.0)(input))
    }
}

impl Sequential {
    /// With no layer yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The chain with one more layer.
    #[must_use]
    pub fn then(mut self, layer: impl Layer + 'static) -> Self {
        self.layers.push(Box::new(layer));
        self
    }

    /// The chain with a function as one more layer. Tensors that the function holds are no parameters.
    #[must_use]
    pub fn then_fn(self, function: impl Fn(&Tensor) -> Tensor + Send + Sync + 'static) -> Self {
        self.then(Function(Box::new(function)))
    }

    /// The output for this input.
    #[track_caller]
    pub fn forward(&self, input: impl AsRef<Tensor>) -> Tensor {
        Layer::forward(self, input.as_ref())
    }
}

impl Layer for Sequential {
    fn forward(&self, input: &Tensor) -> Tensor {
        let mut output = input.shallow_clone();
        for layer in &self.layers {
            output = layer.forward(&output);
        }
        self.observed(output)
    }
}

impl fmt::Debug for Sequential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequential").field("layers", &self.layers.len()).finish()
    }
}
