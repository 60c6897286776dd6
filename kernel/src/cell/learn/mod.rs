//! rustc decides: its errors about generated code add to the [`Findings`], and the cell is planned again.
//!
//! This goes by error codes, by places and by names in backquotes, never by the wording of a message.

mod definitions;
mod moves;
mod types;

use super::generate::{Part, Unit};
use super::parse::Cell;
use super::plan::{Findings, Plan, Setting};
use crate::source::Origin;
use crate::source::diagnostic::Diagnostic;

/// One failed compile.
struct Attempt<'a> {
    cell: &'a Cell,
    setting: &'a Setting<'a>,
    plan: &'a Plan,
    unit: &'a Unit,
    errors: Vec<&'a Diagnostic>,
}

/// Adds to the findings. False means that the errors are the user's.
pub fn learn(
    findings: &mut Findings,
    cell: &Cell,
    setting: &Setting,
    plan: &Plan,
    unit: &Unit,
    diagnostics: &[Diagnostic],
) -> bool {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
    let attempt = Attempt { cell, setting, plan, unit, errors };
    // A later lesson may see errors that are only echoes of an earlier one's.
    let lessons = [
        Attempt::prefer_own_globs,
        Attempt::add_unmentioned,
        Attempt::show_nothing,
        Attempt::set_aside_broken,
        Attempt::find_unbound,
        Attempt::find_private_types,
        Attempt::find_stale_histories,
        Attempt::defer_undecided,
        Attempt::reopen_literals,
        Attempt::find_moves_and_loans,
        Attempt::end_borrows,
        Attempt::check_plainly,
    ];
    lessons.iter().any(|lesson| lesson(&attempt, findings))
}

impl Attempt<'_> {
    fn errors_with(&self, codes: &[&str]) -> Vec<&Diagnostic> {
        self.errors.iter().copied().filter(|error| codes.contains(&error.code())).collect()
    }

    /// What made the code that an error is mainly about.
    fn origin(&self, error: &Diagnostic) -> &Origin {
        let primary = error.spans.iter().find(|mark| mark.is_primary);
        primary.map_or(&Origin::Glue, |mark| mark.origin(&self.unit.code))
    }

    /// The position of the cell's statement that an error is in.
    fn position(&self, error: &Diagnostic) -> Option<usize> {
        match self.unit.part(error) {
            Part::Run(position) | Part::Check(position) => Some(position),
            Part::Replay(_) | Part::Other => None,
        }
    }
}
