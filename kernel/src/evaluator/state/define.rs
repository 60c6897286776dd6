//! What a cell's definitions do to earlier definitions and variables.

use std::sync::Arc;

use super::{Notebook, Running};
use crate::cell::{Cell, Definitions, Kind, Loss, Setting, Variable, is_cell_type, is_nameable};
use crate::evaluator::build::{self, Built};
use crate::evaluator::failure::Failure;
use crate::evaluator::progress;
use crate::protocol::VariableId;

impl Notebook {
    /// Compiles a cell, and if that succeeds, adopts its definitions.
    pub(super) fn build(&mut self, cell: &Cell, running: Running) -> Result<Built, Failure> {
        let mut definitions = self.definitions.with(&cell.definitions);
        // A function hides the variable of its name, as a later `let` hides the function.
        let values = cell.definitions.iter().filter(|definition| definition.kind == Kind::Value);
        let hidden: Vec<&String> = values.flat_map(|value| &value.name).collect();
        let mut variables = std::borrow::Cow::Borrowed(&self.variables);
        if !cell.definitions.is_empty() {
            for (variable, title) in self.variables.outdated_by(&definitions) {
                variables.to_mut().lose(variable.id, Loss::Redefined(title), running.name);
            }
            for name in hidden.iter().filter(|name| self.variables.get(name).is_some()) {
                variables.to_mut().hide(name);
            }
        }

        let layer = self.compiler.recipe.layer.clone();
        let setting = Setting {
            definitions: &definitions,
            variables: &variables,
            dependencies: &|names| {
                let builds = layer.iter().flat_map(|layer| &layer.builds);
                builds.filter(|(name, _)| names.contains(name)).map(|(_, build)| build.as_str()).collect()
            },
            // A cell that runs again exports again, since the cache has it in that form.
            is_loaded: &|identity| {
                self.exporters.get(identity).is_some_and(|exporter| exporter != cell.span.text())
            },
            opt_level: &self.compiler.recipe.opt_level.clone(),
            tokio: self.dependencies.tokio(),
        };
        let build = || build::build(cell, &setting, &self.compiler, &self.interrupt);
        let built = if running.is_watched {
            progress::if_slow(running.frontend, "Compiling…", build)
        } else {
            build()
        }?;

        // These come into cells unasked, so a broken one would slow every later cell.
        let is_unasked = |kind| matches!(kind, Kind::Import | Kind::Block | Kind::MacroCall);
        for broken in self
            .definitions
            .iter()
            .filter(|d| built.findings.set_aside.contains(&d.title) && is_unasked(d.kind))
        {
            let (title, from) = (&broken.title, &broken.span.source.name);
            running
                .frontend
                .notice(format!("Removed `{title}` of {from}: it does not compile beside this cell."));
            definitions.remove(title);
        }
        let earlier = std::mem::replace(&mut self.definitions, definitions);
        hidden.iter().for_each(|name| self.variables.hide(name));
        if !cell.definitions.is_empty() || !built.findings.set_aside.is_empty() {
            self.tell_of_edits(&earlier, &built, running);
        }
        for &id in &built.findings.stale {
            self.drop_variable(id, Loss::Stale, "the code that made it no longer compiles", &built, running);
        }
        Ok(built)
    }

    fn tell_of_edits(&mut self, earlier: &Definitions, built: &Built, running: Running) {
        for (variable, title) in self.variables.outdated_by(&self.definitions) {
            let why = format!("`{title}` has changed");
            self.drop_variable(variable.id, Loss::Redefined(title), &why, built, running);
        }
        for (variable, title) in self.variables.take_callers_of_edits(&self.definitions) {
            let Variable { name, type_text, .. } = &variable;
            if !built.plan.binds(name) {
                // A closure is compiled again in each cell, but what is behind a pointer is not.
                running.frontend.notice(
                    match is_nameable(type_text) || variable.fingerprint.mentions(|word| word == "dyn") {
                        true => format!("`{name}` keeps the old `{title}` until you make it again."),
                        false => format!("`{name}` now calls the new `{title}`."),
                    },
                );
            }
        }
        for holder in self.definitions.restarted_since(earlier) {
            let can_change = holder.span.text().contains("static mut")
                || holder.mentions.iter().any(|name| is_cell_type(name));
            if can_change
                || earlier
                    .titled(&holder.title)
                    .is_some_and(|old| Arc::ptr_eq(&old.span.source, &holder.span.source))
            {
                let what = if holder.title.ends_with(')') || holder.kind != Kind::Value {
                    "The statics of"
                } else {
                    "The static"
                };
                running.frontend.notice(format!("{what} `{}` started afresh.", holder.title));
            }
        }
    }

    fn drop_variable(&mut self, id: VariableId, loss: Loss, why: &str, built: &Built, running: Running) {
        let Some(Variable { name, .. }) = self.variables.by_id(id) else { return };
        // It is no news when the cell makes the variable again.
        if self.variables.get(name).is_some_and(|named| named.id == id) && !built.plan.binds(name) {
            running.frontend.notice(format!("Dropped `{name}`, because {why}."));
        }
        self.variables.lose(id, loss, running.name);
    }
}
