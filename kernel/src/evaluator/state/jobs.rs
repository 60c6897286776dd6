//! The notebook's worker: giving it jobs, and going on after it has ended.

use anyhow::{Result, bail};

use super::{Notebook, Running, quoted};
use crate::cell::{Loss, Variables};
use crate::compile::Compiler;
use crate::evaluator::failure::Failure;
use crate::jupyter::Frontend;
use crate::protocol::{CommEvent, Job, Report};
use crate::source::Units;
use crate::worker::{Death, Worker};

impl Notebook {
    /// Ends the worker, and with it all variables, statics and threads.
    pub fn restart(&mut self) {
        self.worker = None;
        self.variables = Variables::default();
    }

    /// Does a job that neither prints nor takes time, if there is a worker.
    pub fn ask(&mut self, job: Job) -> Option<Report> {
        self.worker.as_mut()?.ask(job)
    }

    /// Passes the front end's messages to the widgets, which end with their worker.
    pub fn deliver(&mut self, events: Vec<CommEvent>, frontend: &Frontend) {
        if let Some(worker) = &mut self.worker {
            worker.deliver(events, frontend, &self.interrupt);
        }
    }

    pub(super) fn forget(&mut self, names: Vec<String>) {
        if !names.is_empty() {
            self.ask(Job::Forget { names });
        }
    }

    pub(super) fn run(&mut self, job: Job, running: Running) -> Result<Report, Failure> {
        let worker = match &mut self.worker {
            Some(worker) => worker,
            None => self.worker.insert(Self::revive(&self.compiler, &self.units)?),
        };
        let outcome = worker.run(job, running.frontend, &self.interrupt);
        outcome.map_err(|death| Failure::text("WorkerEnded", self.bury(death, running)))
    }

    fn revive(Compiler { recipe, .. }: &Compiler, units: &Units) -> Result<Worker> {
        recipe.runtime.check_present()?;
        let mut worker = Worker::start(&recipe.runtime.worker(), units.clone())?;
        let settings =
            recipe.environment.clone().into_iter().map(|(name, value)| Job::SetEnv { name, value });
        for job in
            settings.chain(recipe.layer.iter().map(|layer| Job::Load { library: layer.library.clone() }))
        {
            if worker.ask(job).is_none_or(|report| report.stop.is_some()) {
                bail!("the worker cannot load the dependencies again: restart the kernel");
            }
        }
        Ok(worker)
    }

    /// Gives up the variables of a worker that has ended, and says so.
    pub(super) fn bury(&mut self, death: Death, running: Running) -> String {
        self.worker = None;
        let names: Vec<String> = self.variables.iter().map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| self.variables.lose(name, Loss::WorkerEnded, running.name));
        let cause = match death {
            Death::Killed => "was ended by a second interrupt".to_owned(),
            Death::Crashed(how) => how,
        };
        let lost = if names.is_empty() {
            String::new()
        } else {
            format!(" These variables are lost: {}.", quoted(&names))
        };
        format!("the process that runs cells {cause}. Definitions and dependencies are kept.{lost}")
    }
}
