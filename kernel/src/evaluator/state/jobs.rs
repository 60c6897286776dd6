//! The notebook's worker: giving it jobs, and going on after it has ended.

use anyhow::{Result, bail};

use super::{Notebook, Running, quoted};
use crate::cell::Variables;
use crate::compile::Compiler;
use crate::evaluator::failure::Failure;
use crate::jupyter::Frontend;
use crate::protocol::{CommEvent, Job, Report, Stop};
use crate::source::Units;
use crate::worker::{Death, Farewell, Worker};

impl Notebook {
    /// Drops all variables, and ends the worker with its statics and threads.
    pub fn restart(&mut self, frontend: &Frontend) {
        if let Some(worker) = self.worker.take() {
            worker.close(frontend);
        }
        self.variables = Variables::default();
        self.exporters.clear();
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

    /// Drops the variables that have no name and that nothing borrows.
    pub(super) fn drop_garbage(&mut self, running: Running) -> Result<(), Failure> {
        let variables = self.variables.take_garbage();
        if !variables.is_empty()
            && let Some(Stop::Panic { message, .. }) = self.run(Job::Drop { variables }, running)?.stop
        {
            running.frontend.notice(format!("A destructor panicked: {message}"));
        }
        Ok(())
    }

    pub(super) fn run(&mut self, job: Job, running: Running) -> Result<Report, Failure> {
        let worker = match &mut self.worker {
            Some(worker) => worker,
            None => self.worker.insert(Self::revive(&self.compiler, &self.units, &self.farewell)?),
        };
        let outcome = worker.run(job, running.frontend, &self.interrupt);
        outcome.map_err(|death| Failure::text("WorkerEnded", self.bury(death, running)))
    }

    fn revive(Compiler { recipe, .. }: &Compiler, units: &Units, farewell: &Farewell) -> Result<Worker> {
        recipe.runtime.check_present()?;
        let mut worker = Worker::start(&recipe.runtime.worker(), units.clone(), farewell)?;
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
        self.exporters.clear();
        let names = self.variables.lose_all(running.name);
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
