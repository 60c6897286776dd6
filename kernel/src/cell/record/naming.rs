//! Gives new variables their names, and notes the statements whose types a later cell may still decide.

use super::{Run, SHARED};
use crate::cell::plan::{Planned, Use};
use crate::cell::syntax::names::{self, Names};
use crate::cell::syntax::{places, purity};
use crate::cell::variables::{Undecided, Variable, Variables};

impl Run<'_> {
    pub(super) fn name_variables(
        &self,
        position: usize,
        states: &[Option<Variable>],
        variables: &mut Variables,
    ) {
        let (planned, bindings) = (&self.plan.statements[position], &self.plan.bindings);
        variables.reserve(bindings[planned.own_binding].id, planned.holds_temporaries());
        self.note_changes(position, states, variables);

        let made: Vec<&Variable> =
            planned.makes.iter().filter_map(|&number| states[number].as_ref()).collect();
        let has_run = !made.is_empty();
        if !has_run && !self.has_completed(position) {
            return;
        }
        let names: Names = planned.makes.iter().map(|&number| bindings[number].name.clone()).collect();
        if !planned.is_from_earlier_cell {
            names.iter().for_each(|name| variables.replace_input(name, self.name));
        }
        made.iter().for_each(|&variable| variables.bind(variable.clone()));

        let inputs = self.inputs(planned);
        let is_open = match has_run {
            true => inputs.is_disjoint(&names) && self.can_make_again(planned, &made, states),
            false => !names.is_empty() && (planned.is_deferred || planned.is_declaration()),
        };
        if is_open {
            variables.leave_undecided(Undecided { span: planned.statement.span(), names, inputs, has_run });
        }
    }

    /// A change such as `v.push(1)` can be made again after the `let` of `v`. Any other decides the type for good.
    fn note_changes(&self, position: usize, states: &[Option<Variable>], variables: &mut Variables) {
        let planned = &self.plan.statements[position];
        let node = &planned.statement.node;
        for used in &planned.uses {
            let binding = &self.plan.bindings[used.binding];
            if !binding.is_mutable || places::only_shows(node, &binding.name) {
                continue;
            }
            let (names, mut inputs) = (Names::from([binding.name.clone()]), self.inputs(planned));
            inputs.remove(&binding.name);
            let is_standard = |variable: &Variable| {
                !names::path_roots(&variable.type_text)
                    .iter()
                    .any(|root| self.definitions.named(root).is_some())
            };
            let can_repeat = self.has_completed(position)
                && purity::only_stores(node, |name| self.definitions.has_effects(name))
                && states[used.binding].as_ref().is_some_and(is_standard)
                && planned
                    .uses
                    .iter()
                    .all(|other| other.binding == used.binding || is_constant(other, states))
                && variables.undecided().iter().any(|open| open.has_run && open.names == names);
            if can_repeat {
                variables.leave_undecided(Undecided {
                    span: planned.statement.span(),
                    names,
                    inputs,
                    has_run: true,
                });
            } else {
                variables.decide(&binding.name);
            }
        }
    }

    /// Whether a `let` gave literals their default types, and no one could tell if it ran again.
    fn can_make_again(&self, planned: &Planned, made: &[&Variable], states: &[Option<Variable>]) -> bool {
        let mentions =
            |test: &dyn Fn(&str) -> bool| made.iter().any(|variable| variable.fingerprint.mentions(test));
        let has_destructor = |name: &str| {
            self.definitions.iter().any(|block| block.header.contains("Drop") && block.header.contains(name))
        };
        let declaration = planned.statement.as_let();
        declaration
            .is_some_and(|declaration| declaration.ty().is_none() && declaration.initializer().is_some())
            && made
                .iter()
                .any(|variable| names::words(&variable.type_text).any(|word| word == "i32" || word == "f64"))
            && !mentions(&|name| names::is_cell_type(name) || SHARED.contains(&name) || has_destructor(name))
            && purity::only_constructs(&planned.statement.node, |name| self.definitions.has_effects(name))
            && planned.uses.iter().all(|used| is_constant(used, states))
    }

    fn inputs(&self, planned: &Planned) -> Names {
        planned.uses.iter().map(|used| self.plan.bindings[used.binding].name.clone()).collect()
    }
}

fn is_constant(used: &Use, states: &[Option<Variable>]) -> bool {
    used.after.is_whole() && states[used.binding].as_ref().is_some_and(|input| !input.can_change())
}
