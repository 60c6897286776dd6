//! From a cell's text to the crate that runs it, and from rustc's answers back to the cell.
//! Starts no process; the only files it reads are those of `mod name;` and `include!`.

mod adapt;
mod code;
mod definition;
mod definitions;
pub mod diagnostic;
mod files;
mod generate;
mod loops;
pub mod mir;
mod names;
mod parse;
mod plan;
mod rewrite;
pub mod snippet;
mod units;
mod variables;

pub use code::{Code, Origin, Source, Span};
pub use definition::Kind;
pub use definitions::Definitions;
pub use generate::{Unit, generate};
pub use parse::{Cell, Ending, ParseError, completeness, open_brackets};
pub use plan::{Binding, Made, Plan, Setting, Tokio};
pub use units::Units;
pub use variables::{Loss, TENSOR_TYPE, Variable, Variables};
