//! Neural networks: layers and losses as methods of [`Tensor`](crate::Tensor), and optimisers.

mod attention;
mod batch_norm;
mod conv;
mod layers;
mod optim;
mod pool;
mod sliding;

pub use optim::{Adam, Sgd, clip_grad_norm, clip_grad_value};
