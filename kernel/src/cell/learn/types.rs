//! Types that cannot be named, and types that are not decided yet.

use std::collections::BTreeSet;

use ra_ap_syntax::{AstNode, ast};

use super::Attempt;
use crate::cell::generate::Part;
use crate::cell::plan::{Findings, Planned, StatementFindings};
use crate::cell::syntax::purity;
use crate::cell::variables::{Variable, steps_behind};
use crate::protocol::VariableId;
use crate::source::Origin;
use crate::source::diagnostic::Diagnostic;

const UNNAMEABLE: [&str; 9] = ["", "E0412", "E0425", "E0432", "E0433", "E0573", "E0603", "E0658", "E0747"];
const AMBIGUOUS: [&str; 4] = ["E0282", "E0283", "E0284", TOO_LARGE];
const TOO_LARGE: &str = "overflowing_literals";
const MISMATCHES: [&str; 6] = ["E0271", "E0277", "E0308", "E0599", "E0604", "E0631"];

impl Attempt<'_> {
    /// A last expression that never ends, such as `{ loop {} }`, has no type to look up methods on.
    pub(super) fn show_nothing(&self, findings: &mut Findings) -> bool {
        let is_in_showing = |error: &&Diagnostic| matches!(self.origin(error), Origin::Rewritten(span) if span.range.is_empty());
        let has_learnt = !findings.shows_nothing && self.errors_with(&["E0282"]).iter().any(is_in_showing);
        findings.shows_nothing |= has_learnt;
        has_learnt
    }

    pub(super) fn find_unbound(&self, findings: &mut Findings) -> bool {
        let mut has_learnt = false;
        for error in self.errors_with(&["E0423", "E0425"]) {
            if let Origin::Keep(number) = *self.origin(error) {
                has_learnt |= findings.statements.unbound.insert(number);
            }
        }
        has_learnt
    }

    pub(super) fn find_private_types(&self, findings: &mut Findings) -> bool {
        let mut has_learnt = false;
        for error in self.errors_with(&UNNAMEABLE) {
            if let Origin::Type(id) = *self.origin(error) {
                has_learnt |= findings.private.insert(id);
            }
        }
        has_learnt
    }

    /// The cell goes on without an earlier variable whose history does not compile.
    pub(super) fn find_stale_histories(&self, findings: &mut Findings) -> bool {
        let mut broken = BTreeSet::new();
        for error in self.errors.iter().filter(|error| self.probed(error).is_none()) {
            match (self.origin(error), self.unit.part(error)) {
                (&Origin::Type(id), _) | (_, Part::Replay(id)) => broken.insert(id),
                _ => false,
            };
        }
        let follows =
            |variable: &Variable| variable.needs_history() || findings.private.contains(&variable.id);
        let is_stale = |variable: &&Variable| {
            let steps = steps_behind([*variable], follows);
            let inputs = steps.values().flat_map(|step| &step.inputs).map(|input| &input.id);
            inputs.chain(steps.keys()).chain([&variable.id]).any(|id| broken.contains(id))
        };
        let earlier = self.plan.bindings.iter().filter_map(|binding| binding.earlier());
        let stale: Vec<VariableId> = earlier.filter(is_stale).map(|variable| variable.id).collect();
        if stale.is_empty() {
            return false;
        }
        findings.stale.extend(stale);
        findings.statements = StatementFindings::default();
        true
    }

    /// A `let` whose type is still open waits for the cell that uses it, if no one can tell the difference.
    pub(super) fn defer_undecided(&self, findings: &mut Findings) -> bool {
        let statements = &self.plan.statements;
        let mut has_learnt = false;
        for error in self.errors_with(&AMBIGUOUS) {
            let Some(first) =
                self.position(error).filter(|&first| self.may_be_decided_later(error, &statements[first]))
            else {
                continue;
            };
            let (mut waiting, mut untyped) = (vec![first], statements[first].makes.clone());
            for (position, later) in statements.iter().enumerate().skip(first + 1) {
                if untyped.iter().any(|&number| later.is_using(number)) {
                    waiting.push(position);
                    untyped.extend(&later.makes);
                }
            }
            if waiting.iter().all(|&position| self.can_wait(&statements[position])) {
                has_learnt |= !findings.statements.deferred.contains(&first);
                findings.statements.deferred.extend(waiting);
            }
        }
        has_learnt
    }

    fn may_be_decided_later(&self, error: &Diagnostic, planned: &Planned) -> bool {
        let (tree, node) = (&planned.statement.tree, &planned.statement.node);
        let marked: Vec<_> = error.spans.iter().filter_map(|mark| mark.user_span(&self.unit.code)).collect();
        if error.code() == TOO_LARGE {
            let has_type = planned.statement.as_let().is_some_and(|declaration| declaration.ty().is_some());
            return !has_type && marked.iter().all(|literal| !literal.text().contains(['i', 'u']));
        }
        // In `|s| s.len()` the type is needed on the spot.
        let needs_type = node.descendants().filter_map(ast::Expr::cast).filter(|expression| {
            matches!(
                expression,
                ast::Expr::MethodCallExpr(_) | ast::Expr::FieldExpr(_) | ast::Expr::IndexExpr(_)
            ) && expression.syntax().ancestors().any(|outer| ast::ClosureExpr::can_cast(outer.kind()))
        });
        !needs_type
            .map(|expression| tree.span(expression.syntax()))
            .any(|span| marked.iter().any(|mark| span.contains(mark)))
    }

    fn can_wait(&self, planned: &Planned) -> bool {
        let has_effects = |name: &str| self.setting.definitions.has_effects(name);
        !planned.makes.is_empty()
            && planned.statement.as_let().is_some_and(|declaration| declaration.let_else().is_none())
            && purity::only_constructs(&planned.statement.node, has_effects)
            && planned.uses.iter().all(|used| {
                let input = &self.plan.bindings[used.binding];
                !input.is_mutable
                    && planned.makes.iter().all(|&made| self.plan.bindings[made].name != input.name)
            })
    }

    /// `let n = 3;` has run as an `i32`. If that does not fit, it runs again as a part of this cell.
    pub(super) fn reopen_literals(&self, findings: &mut Findings) -> bool {
        let mut has_learnt = false;
        for position in self.errors_with(&MISMATCHES).into_iter().filter_map(|error| self.position(error)) {
            for variable in self.earlier_inputs(position) {
                let is_open =
                    self.setting.variables.undecided().iter().any(|open| open.names.contains(&variable.name));
                has_learnt |= is_open && findings.reopened.insert(variable.name.clone());
            }
        }
        if has_learnt {
            findings.statements = StatementFindings::default();
        }
        has_learnt
    }

    /// The earlier variables that a statement uses, directly or through the cell's own variables.
    fn earlier_inputs(&self, position: usize) -> Vec<&Variable> {
        let statements = &self.plan.statements;
        let mut inputs: BTreeSet<usize> = statements[position].uses.iter().map(|used| used.binding).collect();
        for earlier in statements[..position].iter().rev() {
            if earlier.makes.iter().any(|made| inputs.contains(made)) {
                inputs.extend(earlier.uses.iter().map(|used| used.binding));
            }
        }
        inputs.into_iter().filter_map(|number| self.plan.bindings[number].earlier()).collect()
    }
}
