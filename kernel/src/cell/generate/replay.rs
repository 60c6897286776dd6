//! Writes earlier cells' statements again, for rustc to read and never to run.
//!
//! That gives a closure or an iterator its type back, and a borrower its borrows. All other variables that those
//! statements use are only declared.

use std::collections::{BTreeMap, BTreeSet};

use super::{Part, Writer};
use crate::cell::syntax::names;
use crate::cell::variables::{Step, Variable, is_nameable, steps_behind};
use crate::protocol::VariableId;
use crate::source::Origin;

/// What some variables come from, by id, which is the order in time.
struct Past<'a> {
    steps: BTreeMap<VariableId, &'a Step>,
    /// The latest version of each.
    variables: BTreeMap<VariableId, &'a Variable>,
    /// Those that get their types from the steps that make them.
    inferred: BTreeSet<VariableId>,
}

impl<'a> Past<'a> {
    fn of(wanted: &[&'a Variable], follows: impl Fn(&Variable) -> bool) -> Self {
        let steps = steps_behind(wanted.iter().copied(), &follows);
        let versions: Vec<&Variable> =
            steps.values().flat_map(|step| &step.inputs).chain(wanted.iter().copied()).collect();
        let has_origin = |variable: &&&Variable| {
            follows(variable) && variable.history.iter().any(|step| step.made.contains(&variable.id))
        };
        Self {
            steps,
            inferred: versions.iter().filter(has_origin).map(|variable| variable.id).collect(),
            variables: versions.into_iter().map(|variable| (variable.id, variable)).collect(),
        }
    }

    fn ids(&self) -> BTreeSet<VariableId> {
        self.steps.keys().chain(self.variables.keys()).copied().collect()
    }

    /// The version of a variable that the first step after `time` uses.
    fn next_use(&self, id: VariableId, time: VariableId) -> Option<&'a Variable> {
        self.steps.range(time + 1..).flat_map(|(_, step)| &step.inputs).find(|input| input.id == id)
    }

    /// A macro for a variable, which goes on meaning it when another takes its name.
    fn alias(&self, id: VariableId) -> String {
        format!("__tb_earlier_{}!", self.variables.range(..id).count())
    }
}

impl Writer<'_> {
    /// Gives the slots of these bindings their types.
    pub(super) fn replay_types(&mut self, numbers: &[usize]) {
        let (bindings, private) = (&self.plan.bindings, &self.findings.private);
        let wanted: Vec<&Variable> =
            numbers.iter().filter_map(|&number| bindings[number].earlier()).collect();
        let past =
            Past::of(&wanted, |variable| !is_nameable(&variable.type_text) || private.contains(&variable.id));
        for id in past.ids() {
            self.declare_or_replay(&past, id);
            if let Some(&number) = numbers.iter().find(|&&number| bindings[number].id == id) {
                self.code.push(
                    &format!("__tb_{number}.has_type_of(&{});\n", bindings[number].name),
                    Origin::Type(id),
                );
            }
        }
        self.start(Part::Other);
    }

    /// Brings all earlier bindings into scope, as they are now.
    pub(super) fn replay_borrows(&mut self) {
        let (bindings, private) = (&self.plan.bindings, &self.findings.private);
        let wanted: Vec<&Variable> = bindings.iter().filter_map(|binding| binding.earlier()).collect();
        let past = Past::of(&wanted, |variable| variable.needs_history() || private.contains(&variable.id));
        let mut moved = BTreeSet::new();
        for id in past.ids() {
            self.declare_or_replay(&past, id);
            if let Some(variable) = past.variables.get(&id) {
                let alias = past.alias(id).replace('!', "");
                self.code.glue(&format!("macro_rules! {alias} {{ () => {{ {} }} }}\n", variable.name));
                if let Some(number) = bindings.iter().position(|binding| binding.id == id) {
                    self.alias(number, Origin::Probe(number));
                }
            }
            if let Some(step) = past.steps.get(&id) {
                moved.extend(self.after_step(&past, step, &wanted));
            }
        }
        for variable in wanted {
            for part in
                variable.moved_parts.iter().filter(|&part| !moved.contains(&(variable.id, part.clone())))
            {
                let fields = &part[variable.name.len()..];
                self.code.glue(&format!("::core::mem::forget({}(){fields});\n", past.alias(variable.id)));
            }
        }
    }

    fn declare_or_replay(&mut self, past: &Past, id: VariableId) {
        if let Some(step) = past.steps.get(&id) {
            self.start(Part::Replay(id));
            self.mentions.extend(step.mentions.iter().cloned());
            // A `let` that stopped half way has hidden nothing.
            self.code.glue(if step.made.is_empty() { "{" } else { "" });
            self.code.append(&step.code);
            self.code.glue(if step.made.is_empty() { "};\n" } else { "" });
        } else if !past.inferred.contains(&id) {
            let variable = past.variables[&id];
            let (mutable, ty) = (if variable.is_mutable { "mut " } else { "" }, self.type_text(variable));
            self.code.push(
                &format!("let {mutable}{}: {ty} = ::__tb::slot::unreachable();\n", variable.name),
                Origin::Type(id),
            );
        }
    }

    /// Stands in for what happened to a step's inputs in statements that are not replayed.
    /// Returns what stays moved.
    fn after_step(&mut self, past: &Past, step: &Step, wanted: &[&Variable]) -> Vec<(VariableId, String)> {
        let mut still_moved = Vec::new();
        for input in &step.inputs {
            let alias = past.alias(input.id);
            let next =
                past.next_use(input.id, step.id).or(wanted.iter().copied().find(|now| now.id == input.id));
            let moves: Vec<&String> =
                step.moved.iter().filter(|(id, _)| *id == input.id).map(|(_, path)| path).collect();
            for &path in &moves {
                if next.is_some_and(|next| !next.moved_parts.contains(path)) {
                    self.code.glue(&format!(
                        "{alias}(){} = ::__tb::slot::unreachable();\n",
                        &path[input.name.len()..]
                    ));
                } else {
                    still_moved.push((input.id, path.clone()));
                }
            }
            // A borrower that is gone has no destructor left to run.
            if next.is_none() && moves.is_empty() && input.borrows && input.moved_parts.is_empty() {
                self.code.glue(&format!("::core::mem::forget({alias}());\n"));
            }
        }
        still_moved
    }

    pub(super) fn type_text(&mut self, variable: &Variable) -> String {
        self.mentions.extend(names::path_roots(&variable.type_text));
        variable.type_text.replace('!', "::__tb::Never")
    }
}
