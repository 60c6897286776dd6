//! How a statement gets at each variable that it uses.

use std::collections::BTreeSet;

use ra_ap_syntax::SyntaxKind::CLOSURE_EXPR;

use super::{Move, Plan, StatementFindings};
use crate::cell::parse::Statement;
use crate::cell::syntax::places;
use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// At its home, so that pointers to it stay good.
    InPlace,
    /// Through a second handle, which is the quickest to compile. For a tensor that cannot be assigned.
    Handle,
    /// As a local, which LLVM can keep in registers through a loop. It goes home even after a panic.
    Borrowed,
    /// The statement owns it, and puts it back at its end.
    Owned,
    /// The statement owns it, and keeps it. Of a tensor, it may get a second handle.
    Moved,
}

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub has_value: bool,
    /// Such as `pair.0`.
    pub moved_parts: Vec<String>,
}

impl State {
    pub fn is_whole(&self) -> bool {
        self.has_value && self.moved_parts.is_empty()
    }
}

pub struct Use {
    pub binding: usize,
    pub access: Access,
    pub before: State,
    pub after: State,
    pub is_assigned: bool,
    /// The expressions that move from it and are assigned again. Their moves are tracked while the cell runs.
    pub refills: Vec<Span>,
}

impl Use {
    /// Whether the code that runs hides a move from rustc.
    pub fn needs_check(&self) -> bool {
        !self.refills.is_empty() || !self.after.moved_parts.is_empty() || !self.before.moved_parts.is_empty()
    }
}

impl Plan {
    /// For the next statement. With `stays_home`, it borrows no variable as a local.
    pub(super) fn plan_uses(
        &self,
        statement: &Statement,
        used: &BTreeSet<usize>,
        stays_home: bool,
        findings: &StatementFindings,
    ) -> Vec<Use> {
        let has_closure = statement.node.descendants().any(|node| node.kind() == CLOSURE_EXPR);
        let repeats = statement.has_loop() || (has_closure && statement.as_let().is_none());
        let plan_use = |&number: &usize| {
            let binding = &self.bindings[number];
            let before = binding.state.clone();
            let is_assigned = !places::assigned(&statement.node, &binding.name).is_empty();
            let is_pointed_to =
                used.iter().any(|&other| other != number && self.bindings[other].owners.contains(&number));
            let can_leave = !(stays_home || self.has_pointers || is_pointed_to || binding.is_tensor());
            let unmoved = if repeats && can_leave && before.moved_parts.is_empty() {
                Access::Borrowed
            } else {
                Access::InPlace
            };
            let is_dropped = places::outer_places(&statement.node)
                .iter()
                .any(|place| place.path == binding.name && places::is_dropped(&place.node));
            let needs_only_handle = binding.is_tensor()
                && !(binding.is_mutable || is_assigned || is_dropped || stays_home || self.has_pointers);
            let full = |moved_parts: &[String]| State { has_value: true, moved_parts: moved_parts.to_vec() };
            let mut refills = Vec::new();
            let (access, after) = match findings.moves.get(&(self.statements.len(), number)) {
                None if !before.has_value => (Access::Owned, full(&[])),
                None if is_assigned && !before.moved_parts.is_empty() => (Access::Owned, full(&[])),
                None if needs_only_handle => (Access::Handle, before.clone()),
                None => (unmoved, before.clone()),
                Some(Move::Refills(moves)) => {
                    refills = moves.clone();
                    (unmoved, before.clone())
                }
                Some(Move::Parts(parts)) => (
                    Access::InPlace,
                    full(&Vec::from_iter(BTreeSet::from_iter(
                        before.moved_parts.iter().chain(parts).cloned(),
                    ))),
                ),
                Some(Move::Returns(parts)) => (Access::Owned, full(parts)),
                Some(Move::Whole) => {
                    let has_value = before.has_value && binding.is_tensor() && !is_dropped && !is_assigned;
                    (Access::Moved, State { has_value, moved_parts: Vec::new() })
                }
            };
            Use { binding: number, access, before, after, is_assigned, refills }
        };
        used.iter().map(plan_use).collect()
    }
}
