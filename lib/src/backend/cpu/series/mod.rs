//! The CPU's fast paths for ops that other devices compose of kernels. They work on plain slices.
#![deny(unsafe_code)]

mod positions;

pub use positions::{bounds, ravel, unravel};
