//! The operations, as methods of [`Tensor`](crate::Tensor). Each checks its arguments, launches kernels through
//! a back end, and records how to differentiate itself.

mod along;
mod apply;
pub(crate) mod argument;
mod check;
mod convert;
mod create;
mod einsum;
mod elementwise;
mod in_place;
pub(crate) mod index;
mod join;
mod matmul;
mod operators;
mod random;
pub(crate) mod record;
pub(crate) mod reduce;
mod views;
mod window;

pub use argument::{Arg, Operand, Tensors};
pub use convert::Target;
pub use join::Padding;
pub use random::manual_seed;
