//! The Tensorbook kernel and the tools around it. docs/architecture.md maps the modules.

mod assist;
mod cell;
pub mod compile;
pub mod course;
mod digest;
pub mod evaluator;
pub mod export;
mod hints;
pub mod install;
pub mod installation;
pub mod interrupt;
pub mod jupyter;
pub mod runner;
mod source;
mod text;
mod worker;

// As files and not crates, so that the kernel's package needs no other.
#[allow(dead_code)]
#[path = "../bundled/lib/src/storage/limits.rs"]
mod memory;
#[path = "../bundled/kernel/runtime/src/protocol.rs"]
pub mod protocol;
#[path = "../bundled/lib/src/base/cache.rs"]
mod user_cache;
