//! What a run did to the variables.

mod naming;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cell::definitions::{Definitions, Kind};
use crate::cell::generate::replayable;
use crate::cell::plan::{Access, Binding, Made, Plan};
use crate::cell::syntax::names::{self, Names};
use crate::cell::variables::{Loss, Step, TENSOR_TYPE, Variable, Variables, is_nameable, steps_behind};
use crate::protocol::{Held, VariableId};

/// A value with one of these may be shared, so a second one that looks the same is not the same.
const SHARED: [&str; 3] = ["Arc", "Rc", "Receiver"];

/// A cell that has run.
pub struct Run<'a> {
    pub name: &'a str,
    pub plan: &'a Plan,
    pub definitions: &'a Definitions,
    /// What the worker holds for each binding.
    pub held: &'a [Option<Held>],
    /// How code can write the types of new bindings, where it can.
    pub types: BTreeMap<usize, String>,
    /// Earlier variables whose types turned out to be private.
    pub private: &'a BTreeSet<VariableId>,
    /// How many statements started.
    pub started: usize,
    /// Whether the last of those failed.
    pub has_failed: bool,
}

/// Brings the variables in line with the worker's store, and returns what to tell the user.
pub fn record(run: &Run, variables: &mut Variables) -> Vec<String> {
    let bindings = &run.plan.bindings;
    let mut states: Vec<Option<Variable>> =
        bindings.iter().map(|binding| binding.earlier().cloned()).collect();
    (0..run.started).for_each(|position| run.apply(position, &mut states));
    for (binding, held) in bindings.iter().zip(run.held) {
        variables.reserve(binding.id, held.is_some());
    }
    for (binding, state) in bindings.iter().zip(&mut states) {
        let Some(variable) = state else { continue };
        if binding.earlier().is_none_or(|earlier| {
            earlier.history.len() != variable.history.len() || earlier.borrows != variable.borrows
        }) {
            run.depend_on_history(variable);
        }
        if binding.earlier().is_some() {
            variables.update(variable.clone());
        }
    }
    (0..run.started).for_each(|position| run.name_variables(position, &states, variables));

    run.share_hidden_types(&states, variables);

    // A variable that was declared without a value may have had one that never reached the store.
    for (number, loss) in run.plan.statements[..run.started].iter().flat_map(|planned| &planned.ends) {
        if states[*number].is_none() && variables.get(&bindings[*number].name).is_none() {
            variables.lose_name(&bindings[*number].name, loss.clone(), run.name);
        }
    }

    let mut notices = Vec::new();
    for (number, variable) in
        states.iter().enumerate().filter_map(|(number, state)| Some((number, state.as_ref()?)))
    {
        let Some((loss, is_news)) = run.loss(number, variable) else { continue };
        if is_news && variables.get(&variable.name).is_some_and(|named| named.id == variable.id) {
            notices.push(format!("Lost: {}.", loss.explain(&variable.name, run.name).0));
        }
        variables.lose(variable.id, loss, run.name);
    }
    notices
}

impl Run<'_> {
    fn has_completed(&self, position: usize) -> bool {
        position + 1 < self.started || !self.has_failed
    }

    /// Updates what is known of each variable that a statement uses or makes.
    fn apply(&self, position: usize, states: &mut [Option<Variable>]) {
        let planned = &self.plan.statements[position];
        if planned.is_deferred {
            return;
        }
        let step = Arc::new(self.step(position, states));
        for &number in &planned.makes {
            states[number] = self.held[number].as_ref().map(|held| self.new_variable(number, held));
        }
        for (number, state) in states.iter_mut().enumerate() {
            let is_receiver = planned.receivers.contains(&number);
            let Some(variable) = state.as_mut().filter(|_| is_receiver || planned.touches(number)) else {
                continue;
            };
            let used = planned.uses.iter().find(|used| used.binding == number);
            let is_changed = planned.makes.contains(&number)
                || variable.can_change()
                || used.is_some_and(|used| used.access == Access::Owned);
            let has_source =
                step.lends || step.inputs.iter().any(|input| input.borrows && input.id != variable.id);
            let is_new = self.plan.bindings[number].earlier().is_none();
            let takes_borrow = is_receiver && is_changed && has_source && variable.can_borrow();
            if takes_borrow && !is_new && !variable.needs_history() && !self.private.contains(&variable.id) {
                variable.history.clear();
            }
            variable.borrows |= takes_borrow;
            // Any statement of its own cell may have had a part in its type. Only a path can be private.
            let may_need_history = !variable.is_tensor()
                && (variable.can_borrow() || variable.type_text.contains(char::is_uppercase));
            if takes_borrow || (is_new && may_need_history && planned.touches(number)) {
                variable.history.push(step.clone());
            }
            if is_changed {
                self.take_in(variable, &step);
            }
            if let Some(used) =
                used.filter(|used| self.has_completed(position) || used.access == Access::InPlace)
            {
                variable.moved_parts = used.after.moved_parts.clone();
            }
        }
    }

    fn step(&self, position: usize, states: &[Option<Variable>]) -> Step {
        let (planned, bindings) = (&self.plan.statements[position], &self.plan.bindings);
        let mut moved = Vec::new();
        for used in &planned.uses {
            let Binding { id, name, .. } = &bindings[used.binding];
            let parts = used.after.moved_parts.iter().filter(|part| !used.before.moved_parts.contains(part));
            moved.extend(
                parts.chain((used.access == Access::Moved).then_some(name)).map(|path| (*id, path.clone())),
            );
        }
        Step {
            id: bindings[planned.own_binding].id,
            code: replayable(self.plan, position),
            mentions: planned.statement.mentions(),
            inputs: planned.uses.iter().filter_map(|used| states[used.binding].clone()).collect(),
            made: planned
                .makes
                .iter()
                .filter(|_| self.has_completed(position))
                .map(|&made| bindings[made].id)
                .collect(),
            moved,
            lends: planned.lends,
        }
    }

    fn new_variable(&self, number: usize, held: &Held) -> Variable {
        let Binding { id, name, is_mutable, .. } = &self.plan.bindings[number];
        let type_text = match self.types.get(&number) {
            _ if held.is_tensor => TENSOR_TYPE.to_owned(),
            Some(public) => public.clone(),
            _ => held.type_name.replace("notebook::", ""),
        };
        let words = names::words(&type_text)
            .map(|word| if word == "fn" { "dyn" } else { word })
            .map(str::to_owned)
            .collect();
        Variable {
            id: *id,
            name: name.clone(),
            fingerprint: self.definitions.fingerprint(names::path_roots(&type_text), words),
            type_text,
            is_mutable: *is_mutable,
            cell: self.name.to_owned(),
            borrows: false,
            history: Vec::new(),
            moved_parts: Vec::new(),
            calls: BTreeMap::new(),
        }
    }

    /// Notes the code and the hidden types that a statement may have put into a variable.
    fn take_in(&self, variable: &mut Variable, step: &Step) {
        let mut mentions = step.mentions.clone();
        mentions.extend(step.inputs.iter().flat_map(|input| input.fingerprint.names().iter().cloned()));
        self.definitions.add_hidden_types(&mut variable.fingerprint, mentions);
        if !is_nameable(&variable.type_text) || variable.fingerprint.mentions(|name| name == "dyn") {
            let mut mentions = step.mentions.clone();
            mentions.extend(step.inputs.iter().flat_map(|input| names::path_roots(&input.type_text)));
            let called = self.definitions.reachable(mentions, |_| false).into_iter();
            let called = called.filter(|called| {
                called.kind != Kind::Import && (called.kind != Kind::Type || !called.declares.is_empty())
            });
            let inherited = step.inputs.iter().flat_map(|input| input.calls.clone());
            variable
                .calls
                .extend(inherited.chain(called.map(|called| (called.title.clone(), called.digest.clone()))));
        }
    }

    /// What goes into a channel or an `Rc` comes out of variables that the cell does not name.
    fn share_hidden_types(&self, states: &[Option<Variable>], variables: &mut Variables) {
        let is_shared = |variable: &Variable| {
            variable.fingerprint.mentions(|name| name == "Sender" || SHARED.contains(&name))
        };
        let shared = states.iter().flatten().filter(|variable| is_shared(variable));
        let names: Names = shared.flat_map(|variable| variable.fingerprint.names().iter().cloned()).collect();
        for variable in variables.iter_mut().filter(|variable| !names.is_empty() && is_shared(variable)) {
            self.definitions.add_hidden_types(&mut variable.fingerprint, names.clone());
        }
    }

    /// A history that later cells check again must go on meaning the same.
    fn depend_on_history(&self, variable: &mut Variable) {
        let mut mentions = Names::new();
        for step in steps_behind([&*variable], Variable::needs_history).into_values() {
            mentions.extend(step.mentions.iter().cloned());
            mentions.extend(step.inputs.iter().flat_map(|input| names::path_roots(&input.type_text)));
        }
        if !mentions.is_empty() {
            self.definitions.add_interfaces(&mut variable.fingerprint, mentions);
        }
    }

    /// Why a binding has no value now, if it has none, and whether the user could not have known.
    fn loss(&self, number: usize, variable: &Variable) -> Option<(Loss, bool)> {
        let has_value = self.held[number].as_ref().is_some_and(|held| held.has_value);
        if has_value {
            // rustc cannot be asked whether a part of a borrower is still usable.
            return (variable.borrows && !variable.moved_parts.is_empty()).then_some((Loss::Moved, false));
        }
        for planned in self.plan.statements[..self.started].iter().rev() {
            if let Some((_, loss)) = planned.ends.iter().find(|(ended, _)| *ended == number) {
                return Some((loss.clone(), *loss == Loss::Released || planned.makes.contains(&number)));
            }
            if let Some(used) = planned.uses.iter().find(|used| used.binding == number) {
                if used.access == Access::Moved {
                    return Some((Loss::Moved, false));
                }
                break;
            }
        }
        Some((Loss::Unfinished, matches!(self.plan.bindings[number].made, Made::Earlier { .. })))
    }
}
