//! Which variables may borrow from which. It may see borrows that are not there: rustc has the last word.

use std::collections::BTreeSet;

use ra_ap_syntax::{AstNode, ast};

use super::{Access, Binding, Plan, Planned, StatementFindings};
use crate::cell::parse::Statement;
use crate::cell::syntax::{names, rewrite};
use crate::cell::variables::{Loss, Variables};

impl Plan {
    pub(super) fn link_earlier_borrowers(&mut self, variables: &Variables) {
        let ids: Vec<_> = self.bindings.iter().map(|binding| binding.id).collect();
        for binding in &mut self.bindings {
            let owners = binding.earlier().map(|variable| variables.owners(variable)).unwrap_or_default();
            binding.owners = (0..ids.len()).filter(|&number| owners.contains(&ids[number])).collect();
        }
    }

    /// Works out what the next statement does to borrowers. `rest` is the cell from that statement on.
    pub(super) fn follow_borrows(
        &mut self,
        planned: &mut Planned,
        rest: &[Statement],
        findings: &StatementFindings,
    ) {
        if planned.is_deferred {
            return;
        }
        let position = self.statements.len();
        let used: Vec<usize> = planned.uses.iter().map(|used| used.binding).collect();
        for used in &planned.uses {
            let binding = &self.bindings[used.binding];
            if binding.borrows && used.before.is_whole() {
                planned.probes[0].push(used.binding);
            }
            let changes_owner = |other: &usize| {
                *other != used.binding && self.bindings[*other].is_mutable && planned.is_using(*other)
            };
            if used.is_assigned
                && matches!(used.access, Access::InPlace | Access::Borrowed)
                && binding.owners.iter().any(changes_owner)
            {
                planned.endangered.push(used.binding);
            }
        }

        let inherited: BTreeSet<usize> =
            used.iter().flat_map(|&number| self.bindings[number].owners.clone()).collect();
        let sources: Vec<usize> =
            used.iter().copied().filter(|&number| planned.lends || self.bindings[number].borrows).collect();
        // A statement can store a borrow in what it makes, in what it uses, and in what those point to.
        for number in inherited.iter().chain(&used).chain(&planned.makes).copied().collect::<BTreeSet<_>>() {
            let binding = &mut self.bindings[number];
            if binding.can_receive() && (planned.lends || sources.iter().any(|&source| source != number)) {
                binding.borrows = true;
                binding.owners.extend(inherited.iter().chain(&sources));
                planned.receivers.push(number);
            }
        }

        for (&(_, borrower), owner) in findings.endings.range((position, 0)..(position + 1, 0)) {
            planned.ends.push((borrower, Loss::Ended(owner.clone())));
        }
        let released = (0..self.bindings.len()).filter(|&number| self.is_released(number, planned, rest));
        planned.ends.extend(released.map(|number| (number, Loss::Released)).collect::<Vec<_>>());
        planned.ends.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        for (number, _) in &planned.ends {
            self.bindings[*number].state.has_value = false;
        }
        let refilled = planned.uses.iter().filter(|used| !used.refills.is_empty()).map(|used| used.binding);
        planned.probes[1] = used
            .iter()
            .chain(&planned.makes)
            .copied()
            .filter(|&number| self.bindings[number].is_live_borrower())
            .chain(refilled)
            .collect();
    }

    /// Whether a statement would wait for ever, or panic, for an earlier cell's guard that this cell does not use.
    fn is_released(&self, number: usize, planned: &Planned, rest: &[Statement]) -> bool {
        let binding = &self.bindings[number];
        let Some(guard) = binding.earlier().filter(|_| binding.is_live_borrower()) else { return false };
        let is_made_again = planned.makes.iter().any(|&made| self.bindings[made].name == binding.name);
        let blocked: &[&str] =
            match guard.type_text.split('<').next().and_then(|path| path.rsplit("::").next()) {
                Some("MutexGuard") => &["lock"],
                Some("RwLockWriteGuard") => &["read", "write"],
                Some("RwLockReadGuard") => &["write"],
                Some("Ref" | "RefMut") if is_made_again => &["borrow", "borrow_mut"],
                _ => return false,
            };
        let node = &planned.statement.node;
        let calls = node
            .descendants()
            .filter_map(ast::MethodCallExpr::cast)
            .filter(|call| rewrite::is_top_level(call.syntax(), node));
        let in_macros =
            node.descendants().filter_map(ast::MacroCall::cast).flat_map(|call| names::tokens(call.syntax()));
        let mut methods = calls.filter_map(|call| call.name_ref()?.ident_token()).chain(in_macros);
        let uses_guard = |statement: &Statement| statement.variables().contains(&binding.name);
        binding.owners.iter().any(|&owner| planned.is_using(owner))
            && methods.any(|method| blocked.contains(&method.text()))
            && !rest[..if is_made_again { 1 } else { rest.len() }].iter().any(uses_guard)
    }
}

impl Binding {
    pub fn is_live_borrower(&self) -> bool {
        self.borrows && self.state.is_whole()
    }

    /// The type of a variable that the cell makes is not known yet.
    fn can_receive(&self) -> bool {
        !self.is_tensor()
            && self.earlier().is_none_or(|variable| variable.can_borrow() && variable.can_change())
    }
}
