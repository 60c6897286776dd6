//! Neural networks: layers and losses as methods of [`Tensor`](crate::Tensor), layers as [`Module`](trait@Module)s, and what
//! trains them.

mod activations;
mod attention;
mod batch_norm;
mod batches;
mod conv;
mod interpolate;
mod layer_types;
mod layers;
mod losses;
mod module;
mod norms;
mod optim;
mod pooling;
mod sliding;

pub use batches::{Batches, batches};
pub use interpolate::Interpolation;
pub use layer_types::*;
pub use losses::Reduction;
pub(crate) use module::TensorKey;
#[doc(hidden)]
pub use module::member;
pub use module::{Layer, Mismatch, Mode, Module};
pub use optim::{Adam, Schedule, Sgd, clip_grad_norm, clip_grad_value};
pub use tensorbook_derive::Module;
