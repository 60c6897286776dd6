//! The shared library that cells link against: the tensor library, the variable store and the channel to
//! the kernel. A worker process loads it once, so all cells share one random stream and thread pool.
//!
//! Its public items are for generated code. rustc compiles the generic ones again for every cell, so
//! they only hand over to concrete functions.

mod channel;
mod comms;
pub mod flow;
pub mod frame;
mod interrupt;
pub mod present;
mod process;
mod protocol;
mod serve;
pub mod slot;
pub mod statement;
mod store;
mod task;
mod timeit;

pub use flow::{Flow, guard};
pub use interrupt::{check, check_depth, check_turn, chunks, sleep, watched};
pub use serve::serve;
pub use task::{Wait, singleton};
pub use tensorbook::host::Never;
pub use timeit::timeit;
