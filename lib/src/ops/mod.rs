//! The operations, as methods of [`Tensor`](crate::Tensor). Each checks its arguments, launches kernels through
//! a back end, and records how to differentiate itself.

mod argument;
mod convert;
mod create;
mod in_place;
mod views;

pub use argument::{Arg, Operand, Tensors};
pub use convert::Target;
