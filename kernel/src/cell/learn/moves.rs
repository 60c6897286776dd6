//! What each statement moves and borrows.

use std::collections::BTreeSet;

use ra_ap_syntax::SyntaxKind::*;

use super::Attempt;
use crate::cell::generate::Part;
use crate::cell::plan::{Access, Findings, Made, Move, Use};
use crate::cell::syntax::places::{self, Place};
use crate::cell::syntax::{names, rewrite};
use crate::source::diagnostic::Diagnostic;
use crate::source::{Origin, Span};

const HAS_NO_VALUE: [&str; 2] = ["E0381", "E0382"];
const CONFLICTS: [&str; 8] = ["E0499", "E0500", "E0501", "E0502", "E0503", "E0505", "E0506", "E0713"];
const OWNER_GONE: [&str; 2] = ["E0597", DROPPED_TEMPORARY];
const DROPPED_TEMPORARY: &str = "E0716";
/// "Lifetime may not live long enough" has no code.
const ESCAPES: [&str; 4] = ["", "E0373", "E0515", "E0521"];
const OTHER_BORROW_ERRORS: [&str; 7] = ["E0381", "E0382", "E0384", "E0507", "E0509", "E0594", "E0596"];
const NO_SUCH_FIELD: [&str; 3] = ["E0609", "E0610", "E0616"];
/// The store has a bit for each.
const REFILL_LIMIT: usize = u64::BITS as usize;

impl Attempt<'_> {
    pub(super) fn find_moves_and_loans(&self, findings: &mut Findings) -> bool {
        let findings = &mut findings.statements;
        let new_tensors: BTreeSet<(usize, String)> = self
            .errors_with(&HAS_NO_VALUE)
            .into_iter()
            .filter_map(|error| self.moved_tensor(error))
            .filter(|tensor| !findings.tensors.contains(tensor))
            .collect();
        let mut has_learnt = !new_tensors.is_empty();
        for error in &self.errors {
            let Some(position) = self.position(error) else { continue };
            let is_run = self.unit.part(error) == Part::Run(position);
            let used = |number: usize| {
                self.plan.statements[position].uses.iter().find(|used| used.binding == number)
            };
            let code = error.code();
            let next_move = match *self.origin(error) {
                Origin::Keep(number) if new_tensors.iter().any(|(tensor, _)| *tensor == number) => None,
                Origin::Keep(number) if HAS_NO_VALUE.contains(&code) => {
                    used(number).map(|used| (number, self.next_move(error, position, used)))
                }
                Origin::Keep(number) if NO_SUCH_FIELD.contains(&code) => {
                    used(number).map(|_| (number, Move::Whole))
                }
                // The statement may end with nothing refilled.
                Origin::Probe(number) if HAS_NO_VALUE.contains(&code) => used(number)
                    .filter(|used| !used.refills.is_empty())
                    .map(|_| (number, Move::Returns(Vec::new()))),
                _ => None,
            };
            if let Some((number, next)) = next_move {
                let current = findings.moves.get(&(position, number));
                if current.is_none_or(|current| next.comes_after(current)) {
                    findings.moves.insert((position, number), next);
                    has_learnt = true;
                }
            } else if is_run && [&CONFLICTS[..], &OWNER_GONE, &ESCAPES].concat().contains(&code) {
                has_learnt |= findings.lending.insert(position);
            }
        }
        findings.tensors.extend(new_tensors);
        has_learnt
    }

    /// A move error tells the type of what was moved.
    fn moved_tensor(&self, error: &Diagnostic) -> Option<(usize, String)> {
        let is_tensor = |ty: &str| match ty {
            "Tensor" => self.setting.definitions.named("Tensor").is_none(),
            _ => ty.starts_with("tensorbook::") && ty.ends_with("::Tensor"),
        };
        let (path, _) = error.quoted_pairs().find(|(_, ty)| is_tensor(ty))?;
        let number = self.plan.used(self.position(error)?, places::variable_of(path))?.binding;
        // The name could also be that of a variable inside the statement.
        let mut origins = error.marks().map(|(mark, _)| mark.origin(&self.unit.code));
        let is_ours =
            origins.any(|origin| matches!(*origin, Origin::Load(n) | Origin::Keep(n) if n == number));
        is_ours.then(|| (number, path.to_owned()))
    }

    /// What to try for a variable that a statement has left without a value.
    fn next_move(&self, error: &Diagnostic, position: usize, used: &Use) -> Move {
        let binding = &self.plan.bindings[used.binding];
        let is_new_part = |path: &&str| {
            path.strip_prefix(&binding.name).is_some_and(|fields| fields.starts_with('.'))
                && !used.after.moved_parts.iter().any(|part| part == path)
        };
        let part = error.quoted_pairs().map(|(path, _)| path).find(is_new_part);
        let parts =
            part.map(|part| used.after.moved_parts.iter().cloned().chain([part.to_owned()]).collect());
        match used.access {
            Access::Owned => parts.map_or(Move::Whole, Move::Returns),
            Access::InPlace | Access::Borrowed if used.is_assigned => {
                match self.refilled_move(error, position, used) {
                    Some(span) => Move::Refills(used.refills.iter().cloned().chain([span]).collect()),
                    None => Move::Returns(Vec::new()),
                }
            }
            // A closure takes the whole of a `Box`, so only a variable inside it shows which field was moved.
            Access::InPlace | Access::Borrowed
                if parts.is_none() && self.uses_only_fields(position, &binding.name) =>
            {
                Move::Returns(Vec::new())
            }
            _ => parts.map_or(Move::Whole, Move::Parts),
        }
    }

    fn uses_only_fields(&self, position: usize, variable: &str) -> bool {
        let mut places = places::outer_places(&self.plan.statements[position].statement.node);
        places.retain(|place| place.variable() == variable);
        !places.is_empty() && places.iter().all(|place| place.path != variable)
    }

    /// The expression that an error blames for a move, if we can see all that assigns to it.
    fn refilled_move(&self, error: &Diagnostic, position: usize, used: &Use) -> Option<Span> {
        let (statement, binding) =
            (&self.plan.statements[position].statement, &self.plan.bindings[used.binding]);
        let (tree, node) = (&statement.tree, &statement.node);
        // After a lone `v = step(v);` nothing can go wrong.
        let has_more = node.descendants().any(|inner| inner.kind() == STMT_LIST);
        let may_assign_unseen =
            names::tokens(node).filter(|token| token.text() == binding.name).any(|token| {
                token.parent().is_some_and(|group| {
                    group.kind() == TOKEN_TREE && names::tokens(&group).any(|t| t.kind() == EQ)
                })
            });
        if !has_more
            || may_assign_unseen
            || !statement.macros.is_empty()
            || binding.is_tensor()
            || used.refills.len() == REFILL_LIMIT
        {
            return None;
        }
        let is_blamed = |place: &Place| {
            let span = tree.span(&place.node);
            let mut marked = error.spans.iter().filter_map(|mark| mark.user_span(&self.unit.code));
            marked.any(|mark| mark.range == span.range && span.contains(&mark))
        };
        let moved = places::outer_places(node)
            .into_iter()
            .find(|place| place.variable() == binding.name && is_blamed(place))?;
        let is_by_value = places::is_moved(&moved.node) || moved.node.parent()?.kind() == METHOD_CALL_EXPR;
        let mut assigned = places::assigned(node, &binding.name);
        assigned.retain(|place| place.overlaps(&moved.path));
        let is_plain = |place: &Place| {
            place.path == moved.path
                && rewrite::is_top_level(&place.node, node)
                && place.node.parent().is_some_and(|parent| parent.kind() == BIN_EXPR)
        };
        let is_tracked = is_by_value
            && rewrite::is_top_level(&moved.node, node)
            && !assigned.is_empty()
            && assigned.iter().all(is_plain);
        is_tracked.then(|| tree.span(&moved.node))
    }

    /// The borrower whose probe is the later use that an error is about.
    pub(super) fn probed(&self, error: &Diagnostic) -> Option<usize> {
        if !CONFLICTS.contains(&error.code()) && !OWNER_GONE.contains(&error.code()) {
            return None;
        }
        error.spans.iter().filter(|mark| !mark.is_primary).find_map(|mark| {
            match *mark.origin(&self.unit.code) {
                Origin::Probe(number) => Some(number),
                _ => None,
            }
        })
    }

    pub(super) fn end_borrows(&self, findings: &mut Findings) -> bool {
        let mut ended = BTreeSet::new();
        for error in &self.errors {
            let Some(number) = self.probed(error) else { continue };
            // To put a local's borrow into an earlier variable would cost the notebook that variable's data.
            if OWNER_GONE.contains(&error.code())
                && matches!(self.plan.bindings[number].made, Made::Earlier { .. })
            {
                continue;
            }
            // Errors come in the order of the code, and the first conflict is the one that ends it.
            let key = (self.position(error).unwrap_or(0), number);
            if !findings.statements.endings.contains_key(&key) && ended.insert(number) {
                let subject = error.subject().filter(|_| error.code() != DROPPED_TEMPORARY);
                let owner = subject.and_then(|place| names::words(place).next()).map(str::to_owned);
                findings.statements.endings.insert(key, owner);
                // Only a variable inside the statement can hold a borrow of another one there.
                if OWNER_GONE.contains(&error.code()) {
                    findings.statements.moves.insert(key, Move::Whole);
                }
            }
        }
        !ended.is_empty()
    }

    pub(super) fn check_plainly(&self, findings: &mut Findings) -> bool {
        let has_learnt = !self.plan.is_checked && !self.errors_with(&OTHER_BORROW_ERRORS).is_empty();
        findings.statements.is_checked |= has_learnt;
        has_learnt
    }
}
