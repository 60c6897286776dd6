//! The commands that make, warm, check and remove an installation.

pub mod doctor;
mod rust;
mod setup;
mod shared;
pub(crate) mod source;

pub use setup::{Options, install, uninstall};
pub use shared::warm;
