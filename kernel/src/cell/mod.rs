//! From a cell's text to the crate that runs it, and from rustc's answers back to the cell.
//! Starts no process; the only files it reads are those of `mod name;` and `include!`.
//!
//! Each module uses only those above it in this list:
//!
//! - `syntax` reads and edits Rust.
//! - `definitions` holds the notebook's items, and finds what a stored value depends on.
//! - `parse` splits a cell into definitions and statements.
//! - `variables` is what the kernel knows of the worker's variables.
//! - `plan` decides how each statement gets at its variables.
//! - `generate` writes the crate for a plan.
//! - `learn` corrects the plan from rustc's errors.
//! - `record` brings the variables up to date after a run.

mod definitions;
mod generate;
mod learn;
mod parse;
mod plan;
mod record;
mod syntax;
#[cfg(test)]
mod tests;
mod variables;

pub use definitions::{Definition, Definitions, Kind};
pub use generate::{Part, Unit, generate};
pub use learn::learn;
pub use parse::{Cell, Ending};
pub use plan::{Findings, Plan, Setting};
pub use record::{Run, record};
pub use syntax::names::is_cell_type;
pub use syntax::tree::{Completeness, ParseError, completeness, open_brackets, syntax_check};
pub use variables::{Loss, Variable, Variables, is_nameable};
