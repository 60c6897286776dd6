//! Neural networks: layers and losses as methods of [`Tensor`](crate::Tensor), and optimisers.

mod conv;
mod layers;
mod optim;
mod pool;

pub use optim::{Adam, Sgd, clip_grad_norm, clip_grad_value};
