//! From a cell's text to the crate that runs it, and from rustc's answers back to the cell.
//! Starts no process; the only files it reads are those of `mod name;` and `include!`.

mod adapt;
mod definition;
mod definitions;
mod files;
mod generate;
mod loops;
mod names;
mod parse;
mod plan;
mod rewrite;
mod variables;

pub use definition::{Definition, Kind};
pub use definitions::Definitions;
pub use generate::{Unit, generate};
pub use parse::{Cell, Completeness, Ending, ParseError, completeness, open_brackets};
pub use plan::{Binding, Made, Plan, Setting};
pub use variables::{Loss, TENSOR_TYPE, Variable, Variables, namelessness};
