//! Users' text, the generated code that is made of it, and the way back from rustc's messages to a cell.

mod code;
pub mod diagnostic;
pub mod snippet;
mod units;

pub use code::{Code, Edit, Origin, Source, Span};
pub use units::Units;
