//! Which definitions a cell needs, and which it must do without.

use std::sync::Arc;

use super::Attempt;
use crate::cell::definitions::Definition;
use crate::cell::plan::Findings;
use crate::source::diagnostic::Diagnostic;

const UNRESOLVED: [&str; 5] = ["E0405", "E0412", "E0425", "E0433", "E0599"];
const CONFLICTS: [&str; 8] = ["E0034", "E0119", "E0201", "E0252", "E0254", "E0255", "E0428", "E0592"];
const COPY_WITH_DESTRUCTOR: &str = "E0184";

impl Attempt<'_> {
    /// A dependency's macro may use a name that the cell's own text does not have.
    pub(super) fn add_unmentioned(&self, findings: &mut Findings) -> bool {
        let is_left_out =
            |definition: &Definition| self.unit.definitions.iter().all(|used| used.title != definition.title);
        let mut has_learnt = false;
        for name in self.errors_with(&UNRESOLVED).into_iter().filter_map(Diagnostic::subject) {
            if self
                .setting
                .definitions
                .iter()
                .any(|definition| definition.provides.contains(name) && is_left_out(definition))
            {
                has_learnt |= findings.unmentioned.insert(name.to_owned());
            }
        }
        has_learnt
    }

    /// The prelude gives way to the user's own glob imports.
    pub(super) fn prefer_own_globs(&self, findings: &mut Findings) -> bool {
        let has_own_glob = self.unit.definitions.iter().any(|import| import.title.ends_with('*'));
        let mut has_learnt = false;
        for name in
            self.errors_with(&["E0659", "ambiguous_glob_imports"]).into_iter().filter_map(Diagnostic::subject)
        {
            has_learnt |= has_own_glob
                && self.setting.definitions.named(name).is_none()
                && findings.preferred.insert(name.to_owned());
        }
        has_learnt
    }

    /// An earlier definition may be broken by this cell's, or clash with one. The cell may do without it.
    pub(super) fn set_aside_broken(&self, findings: &mut Findings) -> bool {
        let mut has_learnt = false;
        for error in &self.errors {
            let blamed = self.blamed_definitions(error);
            let culprit = self.setting.definitions.iter().find(|old| {
                let is_new =
                    self.cell.definitions.iter().any(|new| Arc::ptr_eq(&new.span.source, &old.span.source));
                let is_old_destructor = || {
                    old.header.contains("Drop")
                        && blamed.iter().flat_map(|ty| &ty.name).any(|name| old.header.contains(name))
                };
                !is_new
                    && match error.code() {
                        COPY_WITH_DESTRUCTOR => is_old_destructor(),
                        _ => blamed.iter().any(|blamed| blamed.title == old.title),
                    }
            });
            has_learnt |= culprit.is_some_and(|old| findings.set_aside.insert(old.title.clone()));
        }
        has_learnt
    }

    /// Both sides of a conflict, and otherwise the definition that the error is in.
    fn blamed_definitions(&self, error: &Diagnostic) -> Vec<&Definition> {
        let is_conflict = CONFLICTS.contains(&error.code());
        let marks = error.marks().map(|(mark, _)| mark).filter(|mark| is_conflict || mark.is_primary);
        let marks = marks.take(if is_conflict { usize::MAX } else { 1 });
        // The outermost place: a mistake in a macro's expansion is its caller's.
        let spans =
            marks.filter_map(|mark| mark.ranges().filter_map(|range| self.unit.code.user_span(range)).last());
        spans.filter_map(|span| self.setting.definitions.holding(&span)).collect()
    }
}
