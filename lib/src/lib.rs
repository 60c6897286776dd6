//! Strided tensors with autograd that display themselves.

pub mod host;

/// The one import that a program needs. It is in scope in every cell.
pub mod prelude {
    pub use crate::host::Show;
}
