//! What the kernel knows of the worker's variables, and of those that are gone.

mod loss;
mod variable;

use std::collections::{BTreeMap, BTreeSet};

pub use loss::Loss;
pub use variable::{Step, TENSOR_TYPE, Variable, is_nameable, steps_behind};

use super::definitions::Definitions;
use super::syntax::names::{self, Names};
use crate::protocol::VariableId;
use crate::source::Span;

#[derive(Clone, Default)]
pub struct Variables {
    /// With those whose names have been taken, but that others still borrow.
    alive: BTreeMap<VariableId, Variable>,
    named: BTreeMap<String, VariableId>,
    lost: BTreeMap<String, Lost>,
    /// Oldest first.
    undecided: Vec<Undecided>,
    /// All that has a home in the worker: variables, alive or not, and statements' temporaries.
    homes: BTreeSet<VariableId>,
    next_id: VariableId,
}

#[derive(Clone)]
struct Lost {
    loss: Loss,
    /// The name of the cell where it happened.
    cell: String,
    /// For a `mut` variable that was moved: a `let` that declares it again, so that it can be assigned.
    declaration: Option<String>,
}

/// A `let` with no effects whose types a later cell may decide, or a change to its variable. That cell runs it.
#[derive(Clone)]
pub struct Undecided {
    pub span: Span,
    pub names: Names,
    /// The variables that its value is made of.
    pub inputs: Names,
    /// It has run with the types that literals get by default. Otherwise its variables do not exist yet.
    pub has_run: bool,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.alive.get(self.named.get(name)?)
    }

    pub fn by_id(&self, id: VariableId) -> Option<&Variable> {
        self.alive.get(&id)
    }

    /// Those that have names, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Variable)> {
        self.named.iter().map(|(name, id)| (name, &self.alive[id]))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Variable> {
        self.alive.values_mut()
    }

    pub fn borrowers(&self) -> impl Iterator<Item = &Variable> {
        self.alive.values().filter(|variable| variable.borrows)
    }

    pub fn undecided(&self) -> &[Undecided] {
        &self.undecided
    }

    /// The first id that no variable has had.
    pub fn next_id(&self) -> VariableId {
        self.next_id
    }

    /// Records that an id is in use, by a variable or by a statement's temporaries.
    pub fn reserve(&mut self, id: VariableId, has_home: bool) {
        self.next_id = self.next_id.max(id + 1);
        self.homes.extend(has_home.then_some(id));
    }

    /// Adds a variable, which takes over its name.
    pub fn bind(&mut self, variable: Variable) {
        self.hide(&variable.name);
        self.named.insert(variable.name.clone(), variable.id);
        self.update(variable);
    }

    pub fn update(&mut self, variable: Variable) {
        self.alive.insert(variable.id, variable);
    }

    /// Takes a name from its variable, which lives on while others borrow it.
    pub fn hide(&mut self, name: &str) {
        self.named.remove(name);
        self.lost.remove(name);
        self.decide(name);
    }

    pub fn lose(&mut self, id: VariableId, loss: Loss, cell: &str) {
        let Some(variable) = self.alive.remove(&id) else { return };
        let Variable { name, type_text, .. } = &variable;
        if self.named.get(name) != Some(&id) {
            return;
        }
        let can_assign =
            variable.is_mutable && matches!(loss, Loss::Moved | Loss::Ended(_) | Loss::Unfinished);
        let declaration = can_assign.then(|| match is_nameable(type_text) {
            true => format!("let mut {name}: {type_text};"),
            false => format!("let mut {name};"),
        });
        self.lose_name(name, loss, cell);
        self.lost.entry(name.clone()).and_modify(|lost| lost.declaration = declaration);
    }

    /// Records why a name means nothing now.
    pub fn lose_name(&mut self, name: &str, loss: Loss, cell: &str) {
        self.hide(name);
        self.replace_input(name, cell);
        self.lost.insert(name.to_owned(), Lost { loss, cell: cell.to_owned(), declaration: None });
    }

    /// Gives up all variables, for a worker that has ended. Returns their names.
    pub fn lose_all(&mut self, cell: &str) -> Vec<String> {
        let named = self.named.clone();
        named.values().for_each(|&id| self.lose(id, Loss::WorkerEnded, cell));
        self.alive.clear();
        self.homes.clear();
        named.into_keys().collect()
    }

    pub fn leave_undecided(&mut self, undecided: Undecided) {
        if !undecided.has_run {
            undecided.names.iter().for_each(|name| self.hide(name));
        }
        self.undecided.push(undecided);
    }

    /// Records that the `let` of a variable must not run again.
    pub fn decide(&mut self, name: &str) {
        self.undecided.retain(|undecided| !undecided.names.contains(name));
    }

    /// Records that a name has a new meaning, so that a `let` which used the old one cannot run any more.
    pub fn replace_input(&mut self, input: &str, cell: &str) {
        let outdated: Vec<Undecided> =
            self.undecided.extract_if(.., |undecided| undecided.inputs.contains(input)).collect();
        for Undecided { names, has_run, .. } in outdated {
            for name in names {
                // The other statements that made its value cannot run again without this one.
                self.decide(&name);
                if !has_run {
                    let loss = Loss::Undecided(input.to_owned());
                    self.lost.insert(name, Lost { loss, cell: cell.to_owned(), declaration: None });
                }
            }
        }
    }

    /// Why a name that once was a variable is not one now, and the way out.
    pub fn explain_loss(&self, name: &str) -> Option<(String, String)> {
        self.lost.get(name).map(|lost| lost.loss.explain(name, &lost.cell))
    }

    /// A `let` for a variable that has no value but can be assigned one.
    pub fn declaration(&self, name: &str) -> Option<&str> {
        self.lost.get(name)?.declaration.as_deref()
    }

    /// All that a variable may point into, directly or through other borrows.
    pub fn owners(&self, borrower: &Variable) -> BTreeSet<VariableId> {
        let mut owners = BTreeSet::new();
        let mut unvisited = vec![borrower];
        while let Some(borrower) = unvisited.pop() {
            for step in steps_behind([borrower], |variable| variable.borrows).into_values() {
                owners.insert(step.id);
                for input in step.inputs.iter().filter(|input| step.lends || input.borrows) {
                    // An owner may have taken borrows of its own since.
                    if owners.insert(input.id) {
                        unvisited.extend(self.alive.get(&input.id));
                    }
                }
            }
        }
        owners
    }

    /// Forgets what has no name and is not borrowed. The worker must drop what this returns.
    pub fn take_garbage(&mut self) -> Vec<VariableId> {
        let mut needed: BTreeSet<VariableId> = self.named.values().copied().collect();
        for (_, borrower) in self.iter().filter(|(_, variable)| variable.borrows) {
            needed.extend(self.owners(borrower));
        }
        self.alive.retain(|id, _| needed.contains(id));
        self.homes.extract_if(.., |id| !needed.contains(id)).collect()
    }

    /// The variables that mean something else under `definitions`, each with the title that has changed.
    pub fn outdated_by(&self, definitions: &Definitions) -> Vec<(Variable, String)> {
        let outdated =
            |variable: &Variable| Some((variable.fingerprint.first_change(definitions)?, variable.clone()));
        self.alive.values().filter_map(outdated).map(|(title, variable)| (variable, title)).collect()
    }

    /// The variables whose types may have parts from these crates.
    pub fn built_on(&self, crates: &[&str], definitions: &Definitions) -> Vec<Variable> {
        let is_built_on = |variable: &&Variable| {
            // A notebook's own type may hold one under any name, by way of a glob or another crate.
            let own = definitions.reachable(names::path_roots(&variable.type_text), |_| false);
            let has_own = own.iter().any(|own| {
                own.name.as_ref().is_some_and(|name| variable.fingerprint.mentions(|word| word == name))
            });
            variable.fingerprint.mentions(|name| crates.contains(&name))
                || has_own
                    && own.iter().flat_map(|own| &own.mentions).any(|name| crates.contains(&name.as_str()))
        };
        self.alive.values().filter(is_built_on).cloned().collect()
    }

    /// The variables that call code which `definitions` has replaced, each with that code's title.
    /// Each is reported once.
    pub fn take_callers_of_edits(&mut self, definitions: &Definitions) -> Vec<(Variable, String)> {
        let mut callers = Vec::new();
        for id in self.named.values() {
            let variable = self.alive.get_mut(id).expect("a named variable is alive");
            let is_edited = |title: &String, digest: &mut String| {
                definitions.titled(title).is_none_or(|now| now.digest != *digest)
            };
            let edited: Vec<_> = variable.calls.extract_if(.., is_edited).collect();
            callers.extend(edited.into_iter().next().map(|(title, _)| (variable.clone(), title)));
        }
        callers
    }
}
