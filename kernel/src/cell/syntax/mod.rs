//! Reading and editing Rust's syntax. It knows nothing of a notebook's state.

pub mod files;
pub mod loading;
pub mod loops;
pub mod macros;
pub mod names;
pub mod places;
pub mod purity;
pub mod rewrite;
pub mod tree;
