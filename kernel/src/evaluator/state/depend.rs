//! What `:dep` does to a notebook.

use std::sync::Arc;

use crate::protocol::{Job, Stop};

use super::{Notebook, Running, quoted};
use crate::cell::Loss;
use crate::compile::Layer;
use crate::compile::dependencies::Dependencies;
use crate::evaluator::failure::Failure;
use crate::evaluator::progress::Progress;

impl Notebook {
    /// Builds and loads a new set of dependencies. If that fails, the old set stays.
    pub fn depend(&mut self, dependencies: Dependencies, running: Running) -> Result<(), Failure> {
        let mut progress = Progress::new(running.frontend);
        let layer = Layer::build(
            &dependencies,
            &self.compiler.recipe,
            &mut |line| progress.show(line),
            &self.interrupt,
        )?;
        drop(progress);
        self.load(&layer, running)?;
        let earlier = self.compiler.recipe.layer.clone();
        let rebuilt = earlier.as_ref().map(|earlier| layer.rebuilt_since(earlier)).unwrap_or_default();
        if let Some(first) = rebuilt.first() {
            let outdated = self.variables.built_on(&rebuilt, &self.definitions);
            let mut names: Vec<&String> = outdated.iter().map(|variable| &variable.name).collect();
            names.sort();
            let dropped =
                if names.is_empty() { String::new() } else { format!(" Dropped {}.", quoted(&names)) };
            running
                .frontend
                .notice(format!("Rebuilt {}, whose statics start afresh.{dropped}", quoted(&rebuilt)));
            for variable in &outdated {
                self.variables.lose(variable.id, Loss::Rebuilt((*first).to_owned()), running.name);
            }
            self.drop_garbage(running)?;
        }
        self.compiler.recipe.layer = Some(Arc::new(layer));
        self.dependencies = dependencies;
        Ok(())
    }

    fn load(&mut self, layer: &Layer, running: Running) -> Result<(), Failure> {
        match self.run(Job::Load { library: layer.library.clone() }, running)?.stop {
            Some(Stop::Interrupted) | None => Ok(()),
            Some(stop) => Err(Failure::stopped(stop, None, &self.units)),
        }
    }
}
