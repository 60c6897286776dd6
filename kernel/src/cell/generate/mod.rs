//! Writes the crate for a cell. It has up to three parts:
//!
//! - `items`: the definitions that the cell needs.
//! - `run`: the function that the worker calls, with a closure for each statement that uses a variable in place.
//! - `check`: if borrows outlive statements, the same statements as one plain function. It never runs: it is there
//!   for rustc to check what the closures hide.

mod check;
mod items;
mod replay;
mod run;
mod text;

use std::collections::BTreeSet;

use items::Items;
pub use text::replayable;

use super::definitions::Definition;
use super::parse::Cell;
use super::plan::{Findings, Plan, Setting};
use super::syntax::names::Names;
use crate::protocol::VariableId;
use crate::source::Code;
use crate::source::diagnostic::{Diagnostic, Mark};

/// The traits of the methods that statements are rewritten to call.
const TRAITS: &str = "use ::__tb::{Wait as _, flow::Fallible as _};\n";

#[derive(Default)]
pub struct Unit {
    pub code: Code,
    pub definitions: Vec<Definition>,
    /// The identities of the definitions whose functions later cells can link to.
    pub exports: BTreeSet<String>,
    /// Whether it has the body of any of the notebook's functions.
    pub has_functions: bool,
    /// Where each part starts in the code.
    parts: Vec<(usize, Part)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Other,
    /// The statement at this position, as it runs.
    Run(usize),
    /// The statement at this position, as it is checked.
    Check(usize),
    /// A statement of an earlier cell.
    Replay(VariableId),
}

impl Unit {
    /// Whether later cells must see its symbols.
    pub fn has_exports(&self) -> bool {
        !self.exports.is_empty() || self.definitions.iter().any(|definition| definition.statics > 0)
    }

    /// The part that a diagnostic is about.
    pub fn part(&self, diagnostic: &Diagnostic) -> Part {
        let primary = diagnostic.spans.iter().find(|mark| mark.is_primary);
        // The outermost place: a mistake in a macro's expansion is its caller's.
        let Some(place) = primary.map(Mark::ranges).and_then(Iterator::last) else { return Part::Other };
        self.parts.iter().rfind(|(start, _)| *start <= place.start).map_or(Part::Other, |(_, part)| *part)
    }
}

struct Writer<'a> {
    cell: &'a Cell,
    plan: &'a Plan,
    findings: &'a Findings,
    code: Code,
    parts: Vec<(usize, Part)>,
    /// The names that the code refers to.
    mentions: Names,
}

impl Writer<'_> {
    fn start(&mut self, part: Part) {
        self.parts.push((self.code.text().len(), part));
    }
}

pub fn generate(cell: &Cell, setting: &Setting, findings: &Findings, plan: &Plan) -> Unit {
    let mentions = plan.statements.iter().flat_map(|planned| planned.statement.mentions()).collect();
    let mut writer = Writer { cell, plan, findings, code: Code::default(), parts: Vec::new(), mentions };
    writer.run_function(setting.tokio);
    if plan.is_checked {
        writer.check_function();
    }
    let Items { mut code, definitions, exports, has_functions } =
        items::items(cell, setting, findings, writer.mentions);
    let parts = writer.parts.into_iter().map(|(start, part)| (start + code.text().len(), part)).collect();
    code.append(&writer.code);
    Unit { code, definitions, exports, has_functions, parts }
}
