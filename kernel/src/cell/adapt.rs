//! rustc decides what persists: its errors about our own code correct the plan.
//!
//! Each correction only ever gives something up, so repeated compiling comes to an end.

use std::sync::Arc;

use super::plan::{Closure, Made};
use super::{Cell, Loss, Plan, Setting, Unit, names};
use crate::source::Origin;
use crate::source::diagnostic::{Diagnostic, Mark};

const MOVED: &str = "E0382";
const MOVES: [&str; 3] = [MOVED, "E0505", "E0507"];
const UNNAMEABLE: [&str; 8] = ["", "E0412", "E0425", "E0433", "E0573", "E0603", "E0658", "E0747"];
const UNRESOLVED: [&str; 5] = ["E0405", "E0412", "E0425", "E0433", "E0599"];
const CONFLICTS: [&str; 8] = ["E0034", "E0119", "E0201", "E0252", "E0254", "E0255", "E0428", "E0592"];
const BORROW_CHECKS: [&str; 17] = [
    "E0373", "E0381", "E0382", "E0384", "E0499", "E0500", "E0501", "E0502", "E0503", "E0505", "E0506",
    "E0507", "E0521", "E0594", "E0596", "E0597", "E0716",
];

/// One failed compile.
struct Attempt<'a> {
    cell: &'a Cell,
    setting: &'a Setting<'a>,
    unit: &'a Unit,
    errors: Vec<&'a Diagnostic>,
}

impl Plan {
    /// Corrects the plan. False means that the errors are the user's.
    pub fn adapt(&mut self, cell: &Cell, setting: &Setting, unit: &Unit, diagnostics: &[Diagnostic]) -> bool {
        let attempt =
            Attempt { cell, setting, unit, errors: diagnostics.iter().filter(|d| d.is_error()).collect() };
        // A later step may see errors that are only echoes of an earlier step's.
        let steps = [
            Self::prefer_own_globs,
            Self::add_unmentioned,
            Self::show_nothing,
            Self::set_aside_broken,
            Self::skip_unnameable,
            Self::share_tensors,
            Self::give_up_borrowers,
            Self::loosen_closures,
            Self::give_up_unblamed_borrowers,
            Self::give_up_moved,
            Self::give_up_others,
        ];
        if steps.iter().any(|step| step(self, &attempt)) {
            self.is_flat = false;
            return true;
        }
        let is_about_borrows = attempt.errors.iter().any(|error| BORROW_CHECKS.contains(&error.code()));
        is_about_borrows && !self.bindings.is_empty() && !std::mem::replace(&mut self.is_flat, true)
    }

    fn add_unmentioned(&mut self, attempt: &Attempt) -> bool {
        let is_left_out = |name: &&str| {
            let mut providers = attempt.setting.definitions.iter().filter(|d| d.provides.contains(*name));
            providers
                .any(|provider| attempt.unit.definitions.iter().all(|(title, _)| *title != provider.title))
        };
        let unresolved = attempt.errors.iter().filter(|error| UNRESOLVED.contains(&error.code()));
        let names = unresolved.filter_map(|error| error.subject()).filter(is_left_out);
        any_change(names.map(|name| self.unmentioned.insert(name.to_owned())))
    }

    /// A last expression that never ends, such as `{ loop {} }`, has no type to look up methods on.
    fn show_nothing(&mut self, attempt: &Attempt) -> bool {
        let is_in_showing = |mark: &Mark| match mark.origin(&attempt.unit.code) {
            Origin::Rewritten(span) => span.range.is_empty(),
            _ => false,
        };
        let is_untyped =
            attempt.errors.iter().any(|e| e.code() == "E0282" && e.spans.iter().any(is_in_showing));
        is_untyped && !std::mem::replace(&mut self.shows_nothing, true)
    }

    fn prefer_own_globs(&mut self, attempt: &Attempt) -> bool {
        let is_glob_clash = |error: &&&Diagnostic| {
            matches!(error.code(), "E0659" | "ambiguous_glob_imports")
                && error.children.iter().any(|note| note.message.contains("multiple glob"))
        };
        let names = attempt.errors.iter().filter(is_glob_clash).filter_map(|error| error.subject());
        any_change(names.map(|name| self.preferred.insert(name.to_owned())))
    }

    /// An earlier definition may be broken by this cell's, or clash with one. The cell may do without it.
    fn set_aside_broken(&mut self, attempt: &Attempt) -> bool {
        let definitions = attempt.setting.definitions;
        let culprit = |error: &&Diagnostic| {
            let marks =
                error.marks().filter(|(mark, _)| mark.is_primary || CONFLICTS.contains(&error.code()));
            let marks = marks.take(if CONFLICTS.contains(&error.code()) { usize::MAX } else { 1 });
            // The outermost place: a mistake in a macro's expansion is its caller's.
            let spans = marks
                .filter_map(|(mark, _)| mark.ranges().filter_map(|r| attempt.unit.code.user_span(r)).last());
            let holders: Vec<&str> =
                spans.filter_map(|span| Some(definitions.holding(&span)?.title.as_str())).collect();
            let is_new =
                |source| attempt.cell.definitions.iter().any(|new| Arc::ptr_eq(&new.span.source, source));
            definitions.iter().find(|old| holders.contains(&old.title.as_str()) && !is_new(&old.span.source))
        };
        any_change(
            attempt.errors.iter().filter_map(culprit).map(|old| self.set_aside.insert(old.title.clone())),
        )
    }

    fn skip_unnameable(&mut self, attempt: &Attempt) -> bool {
        let errors = attempt.errors.iter().filter(|error| UNNAMEABLE.contains(&error.code()));
        let primary_marks = errors.flat_map(|error| &error.spans).filter(|mark| mark.is_primary);
        any_change(primary_marks.map(|mark| match *mark.origin(&attempt.unit.code) {
            Origin::Load(number) => self.give_up(number, Loss::Unnameable),
            _ => false,
        }))
    }

    /// A move error tells the type of a binding that the cell itself makes.
    fn share_tensors(&mut self, attempt: &Attempt) -> bool {
        let is_own_type = attempt.setting.definitions.named("Tensor").is_some();
        let is_tensor = |label: &str| match label.split('`').nth(3) {
            Some("Tensor") => !is_own_type,
            path => path.is_some_and(|path| path.starts_with("tensorbook::") && path.ends_with("::Tensor")),
        };
        let marks =
            attempt.errors.iter().filter(|error| error.code() == MOVED).flat_map(|error| error.marks());
        let declarations = marks.filter(|(_, label)| label.starts_with("move occurs") && is_tensor(label));
        any_change(declarations.filter_map(|(mark, _)| mark.user_span(&attempt.unit.code)).map(|span| {
            let declared =
                self.bindings.iter_mut().find(|b| matches!(&b.made, Made::Here(at) if at.contains(&span)));
            declared.is_some_and(|binding| !std::mem::replace(&mut binding.is_tensor, true))
        }))
    }

    fn give_up_borrowers(&mut self, attempt: &Attempt) -> bool {
        let mut borrowers = attempt.keeps(|_, label| label.contains("'static"));
        // Putting a borrow into an earlier variable is an error: giving that one up would lose its data.
        borrowers.retain(|&number| matches!(self.bindings[number].made, Made::Here(_)));
        any_change(borrowers.into_iter().map(|number| {
            let captures = self.bindings[number].closure.as_ref().map(|closure| &closure.captures);
            let can_move =
                captures.is_some_and(|captures| captures.iter().all(|&n| !self.bindings[n].is_mutable));
            match &mut self.bindings[number].closure {
                Some(closure) if can_move && !closure.is_move && !closure.is_made_move => {
                    closure.is_made_move = true;
                    true
                }
                _ => self.give_up(number, Loss::Borrows),
            }
        }))
    }

    /// rustc blames one link in the chain from a borrow to its keep, and that may be the user's own text,
    /// such as a type annotation. The borrower is then what that statement makes, or else what it changes.
    fn give_up_unblamed_borrowers(&mut self, attempt: &Attempt) -> bool {
        let Cell { tree, statements, .. } = attempt.cell;
        let suspects = |error: &&Diagnostic| -> Option<Vec<usize>> {
            let (mark, _) = error.marks().find(|(_, label)| label.contains("'static"))?;
            let blamed = mark.user_span(&attempt.unit.code)?;
            let index = statements.iter().position(|statement| tree.span(statement).contains(&blamed))?;
            let made_here = |number: &usize| matches!(self.bindings[*number].made, Made::Here(_));
            let is_kept = |number: &usize| made_here(number) && self.bindings[*number].needs_keeping();
            let made = (0..self.bindings.len()).filter(|&number| self.bindings[number].start == index + 1);
            let made: Vec<usize> = made.filter(is_kept).collect();
            let used = names::outer_variables(&statements[index]);
            let others = used.iter().filter(|name| error.subject() != Some(name));
            let changed = others.filter_map(|name| self.visible(name, index)).filter(is_kept);
            let changed = changed.filter(|&number| self.bindings[number].is_mutable).collect();
            Some(if made.is_empty() { changed } else { made })
        };
        let suspects: Vec<usize> = attempt.errors.iter().filter_map(suspects).flatten().collect();
        any_change(suspects.into_iter().map(|number| self.give_up(number, Loss::Borrows)))
    }

    fn loosen_closures(&mut self, attempt: &Attempt) -> bool {
        let refused = attempt.keeps(|error, _| !MOVES.contains(&error.code()));
        let moves = attempt
            .errors
            .iter()
            .filter(|error| MOVES.contains(&error.code()))
            .flat_map(|error| error.marks());
        let moves: Vec<_> = moves.filter_map(|(mark, _)| mark.user_span(&attempt.unit.code)).collect();
        any_change((0..self.bindings.len()).map(|number| match &mut self.bindings[number].closure {
            // Our `move` would cost the notebook a variable.
            Some(closure) if closure.is_made_move && moves.iter().any(|span| closure.span.contains(span)) => {
                self.give_up(number, Loss::Borrows)
            }
            Some(closure) if refused.contains(&number) && closure.form + 1 < Closure::FORMS.len() => {
                closure.form += 1;
                true
            }
            _ => false,
        }))
    }

    fn give_up_moved(&mut self, attempt: &Attempt) -> bool {
        any_change(attempt.keeps(|error, _| error.code() == MOVED).into_iter().map(|number| {
            let binding = &mut self.bindings[number];
            let refilled = binding.after_last_assignment(&attempt.cell.statements);
            match refilled {
                // As in `s = s + "a"`: it has a value again after that statement.
                Some(position) if position > binding.settled => {
                    binding.settled = position;
                    true
                }
                _ => {
                    // The store's handle to a tensor would be to a value from before the assignment.
                    binding.is_visible &= refilled.is_none();
                    self.give_up(number, Loss::Moved)
                }
            }
        }))
    }

    fn give_up_others(&mut self, attempt: &Attempt) -> bool {
        let is_about_static = |error: &&Diagnostic| error.marks().any(|(_, label)| label.contains("'static"));
        if attempt.errors.iter().any(is_about_static) {
            return false;
        }
        let marks = attempt.errors.iter().flat_map(|error| &error.spans).filter(|mark| mark.is_primary);
        any_change(marks.map(|mark| match *mark.origin(&attempt.unit.code) {
            Origin::Keep(number) if self.bindings[number].closure.is_some() => {
                self.give_up(number, Loss::Closure)
            }
            Origin::Keep(number) => self.give_up(number, Loss::Borrows),
            Origin::Bound(number) => {
                std::mem::take(&mut self.bindings[number].is_visible) | self.give_up(number, Loss::Unfinished)
            }
            _ => false,
        }))
    }

    fn give_up(&mut self, number: usize, loss: Loss) -> bool {
        let binding = &mut self.bindings[number];
        binding.closure = None;
        binding.loss.is_none() && binding.loss.replace(loss).is_none()
    }
}

impl Attempt<'_> {
    /// The bindings whose keeps are marked by an error and a label that `blames` accepts, each once.
    fn keeps(&self, blames: impl Fn(&Diagnostic, &str) -> bool) -> Vec<usize> {
        let marks =
            self.errors.iter().flat_map(|error| error.marks().map(move |(mark, label)| (error, mark, label)));
        let numbers = marks.filter_map(|(error, mark, label)| match *mark.origin(&self.unit.code) {
            Origin::Keep(number) if blames(error, label) => Some(number),
            _ => None,
        });
        numbers.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

/// Makes every change, and says whether there was one.
fn any_change(changes: impl Iterator<Item = bool>) -> bool {
    changes.filter(|&changed| changed).count() > 0
}
