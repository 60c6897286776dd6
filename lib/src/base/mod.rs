//! What every layer may use. It knows nothing of tensors.

pub(crate) mod cache;
pub(crate) mod error;
pub mod host;
pub(crate) mod parallel;
pub(crate) mod profiler;
pub(crate) mod replace;
pub(crate) mod scoped;
pub(crate) mod sealed;
pub(crate) mod simd;
