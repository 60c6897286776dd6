//! The Tensorbook kernel and the tools around it. docs/architecture.md maps the modules.

pub mod jupyter;
pub mod notebook;
