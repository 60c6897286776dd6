//! The Jupyter messaging protocol. Knows nothing of Rust.

pub mod wire;
