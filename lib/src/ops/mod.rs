//! The operations, as methods of [`Tensor`](crate::Tensor). Each checks its arguments, launches kernels through
//! a back end, and records how to differentiate itself.

mod along;
mod apply;
pub(crate) mod argument;
mod arrange;
mod check;
mod complex;
mod convert;
mod create;
mod einsum;
mod elementwise;
mod fft;
mod floats;
mod in_place;
pub(crate) mod index;
mod join;
mod linalg;
mod map;
mod matmul;
mod operators;
pub(crate) mod random;
mod rearrange;
pub(crate) mod record;
pub(crate) mod reduce;
mod sample;
mod statistics;
mod views;
mod window;

pub use argument::{Arg, Bound, Operand, OptionalTensor, Tensors};
pub use convert::Target;
pub use fft::FftNorm;
pub use join::Padding;
pub use linalg::MatrixNorm;
pub use random::{get_rng_state, manual_seed, set_rng_state};
pub use statistics::Fractions;
