//! What a cell's definitions do to earlier definitions and variables.

use super::{Notebook, Running};
use crate::cell::{Cell, Kind, Loss, Setting};
use crate::evaluator::build::{self, Built};
use crate::evaluator::failure::Failure;

impl Notebook {
    /// Compiles a cell, and if that succeeds, adopts its definitions.
    pub(super) fn build(&mut self, cell: &Cell, running: Running) -> Result<Built, Failure> {
        let mut definitions = self.definitions.with(&cell.definitions);
        let outdated =
            if cell.definitions.is_empty() { Vec::new() } else { self.variables.outdated_by(&definitions) };
        // A function hides the variable of its name, as a later `let` hides the function.
        let values = cell.definitions.iter().filter(|definition| definition.kind == Kind::Value);
        let hidden: Vec<String> =
            values.filter_map(|d| d.name.clone()).filter(|n| self.variables.get(n).is_some()).collect();
        let mut variables = std::borrow::Cow::Borrowed(&self.variables);
        outdated.iter().for_each(|(name, loss)| variables.to_mut().lose(name, loss.clone(), running.name));
        hidden.iter().for_each(|name| variables.to_mut().remove(name));

        let layer = self.compiler.recipe.layer.clone();
        let setting = Setting {
            definitions: &definitions,
            variables: &variables,
            dependencies: &|names| {
                let builds = layer.iter().flat_map(|layer| &layer.builds);
                builds.filter(|(name, _)| names.contains(name)).map(|(_, build)| build.as_str()).collect()
            },
            tokio: self.dependencies.tokio(),
        };
        let built = build::build(cell, &setting, &mut self.compiler, &self.interrupt)?;

        // These come into cells unasked, so a broken one would slow every later cell.
        let is_unasked = |kind| matches!(kind, Kind::Import | Kind::Block | Kind::MacroCall);
        for broken in
            self.definitions.iter().filter(|d| built.plan.set_aside.contains(&d.title) && is_unasked(d.kind))
        {
            let (title, from) = (&broken.title, &broken.span.source.name);
            running
                .frontend
                .notice(format!("Removed `{title}` of {from}: it does not compile beside this cell."));
            definitions.remove(title);
        }
        self.definitions = definitions;
        hidden.iter().for_each(|name| self.variables.remove(name));
        self.forget(hidden);
        if !cell.definitions.is_empty() || !built.plan.set_aside.is_empty() {
            self.drop_outdated(self.variables.outdated_by(&self.definitions), &built, running);
        }
        Ok(built)
    }

    fn drop_outdated(&mut self, outdated: Vec<(String, Loss)>, built: &Built, running: Running) {
        // It is no news when the cell makes the variable again.
        let is_news = |name: &str| built.plan.bindings.iter().all(|binding| binding.name != name);
        for (name, loss) in &outdated {
            if let (Loss::Redefined(title), true) = (loss, is_news(name)) {
                running.frontend.notice(format!("Dropped `{name}`, because `{title}` has changed."));
            }
            self.variables.lose(name, loss.clone(), running.name);
        }
        self.forget(outdated.into_iter().map(|(name, _)| name).collect());
        for (name, title) in self.variables.take_old_code_holders(&self.definitions) {
            if is_news(&name) {
                running.frontend.notice(format!("`{name}` keeps the old `{title}` until you make it again."));
            }
        }
    }
}
