//! Layers that hold their parameters, with PyTorch's names, keys and initialisation.

/// Defines a layer from its fields and the body of its `forward`.
macro_rules! layer {
    (
        $(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $visible:vis $field:ident: $type:ty),* $(,)? }
        |$layer:pat_param, $input:ident| $output:expr
    ) => {
        $(#[$doc])*
        #[derive(Debug, $crate::nn::Module)]
        pub struct $name { $($(#[$attribute])* $visible $field: $type),* }

        impl $crate::nn::Layer for $name {
            fn forward(&self, $input: &$crate::Tensor) -> $crate::Tensor {
                let $layer = self;
                $crate::nn::Module::observed(self, $output)
            }
        }

        impl $name {
            /// The output for this input.
            #[track_caller]
            pub fn forward(&self, input: impl AsRef<$crate::Tensor>) -> $crate::Tensor {
                $crate::nn::Layer::forward(self, input.as_ref())
            }
        }

        /// The clone has parameters of its own, with the same values.
        impl Clone for $name {
            fn clone(&self) -> Self {
                let copy = || Self { $($field: Clone::clone(&self.$field)),* };
                let mut copy = $crate::base::scoped::with(&$crate::tensor::graph::RECORDING, true, copy);
                $crate::nn::module::restore_leaves(&mut copy);
                copy
            }
        }
    };
}

/// Defines methods that each set one field to their argument, or to an expression of it.
macro_rules! options {
    ($name:ident: $($(#[$doc:meta])* $field:ident: $type:ty $(= $value:expr)?;)*) => {
        impl $name {$(
            $(#[$doc])*
            #[must_use]
            #[track_caller]
            pub fn $field(self, $field: $type) -> Self {
                $(let $field = $value;)?
                Self { $field, ..self }
            }
        )*}
    };
}

/// Defines `no_bias` for layers with an optional one.
macro_rules! optional_bias {
    ($($name:ident),*) => {$(
        impl $name {
            /// The layer without its bias.
            #[must_use]
            pub fn no_bias(self) -> Self {
                Self { bias: None, ..self }
            }
        }
    )*};
}

mod conv;
mod dense;
mod norm;
mod sequential;
mod stateless;

pub use conv::*;
pub use dense::*;
pub use norm::*;
pub use sequential::Sequential;
pub use stateless::*;

use crate::Tensor;
use crate::base::error::OrPanic;
use crate::layout::{Ints, sizes};

/// A parameter drawn uniformly from ±1/√`fan_in`, as PyTorch starts weights and biases.
#[track_caller]
fn uniform_parameter(shape: &[usize], fan_in: usize) -> Tensor {
    let bound = 1.0 / (fan_in.max(1) as f64).sqrt();
    (Tensor::rand(shape) * (2.0 * bound) - bound).with_grad()
}

/// One size for each of `axes`, from one for all or one for each.
#[track_caller]
fn per_axis(name: &str, values: &dyn Ints, axes: usize) -> Vec<usize> {
    match &sizes(values).or_panic(name)[..] {
        [all] => vec![*all; axes],
        each if each.len() == axes => each.to_vec(),
        other => panic!("{name}: expected one number or one for each of {axes} axes, not {other:?}"),
    }
}
