//! A notebook's state, and how a cell changes it. Nothing changes until the cell has compiled.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use tensorbook_protocol::{BindingState, Held, Job, Report, Stop};

use super::build::{self, Built};
use super::failure::Failure;
use super::progress::Progress;
use crate::assist::Assist;
use crate::cell::{
    Cell, Definitions, Ending, Kind, Loss, Made, Setting, Span, TENSOR_TYPE, Units, Variable, Variables, mir,
};
use crate::compile::dependencies::Dependencies;
use crate::compile::{Compiler, Layer, Runtime, Scratch};
use crate::install::Installation;
use crate::interrupt::Interrupt;
use crate::jupyter::{Forms, Frontend};
use crate::worker::{Death, Worker};

pub struct Notebook {
    /// Where the kernel was started, which is where the notebook's file is.
    pub folder: PathBuf,
    pub definitions: Definitions,
    pub variables: Variables,
    pub dependencies: Dependencies,
    pub compiler: Compiler,
    pub assist: Assist,
    /// Why completion failed. Only a cell's output can tell the user, so the next cell does, once.
    pub assist_problem: Arc<OnceLock<String>>,
    has_told_assist_problem: bool,
    pub library_source: PathBuf,
    pub interrupt: Interrupt,
    pub shows_timing: bool,
    /// For `:explain`.
    pub last_error_code: Option<String>,
    /// `None` from a worker's end until the next is needed.
    worker: Option<Worker>,
    units: Units,
}

/// The cell that is running.
#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub name: &'a str,
    pub frontend: &'a Frontend,
}

impl Notebook {
    pub fn new(
        installation: &Installation,
        runtime: Runtime,
        scratch: Arc<Scratch>,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let units = Units::default();
        Ok(Self {
            folder: std::env::current_dir().context("the notebook's folder is gone")?,
            definitions: Definitions::default(),
            variables: Variables::default(),
            dependencies: Dependencies::default(),
            assist: Assist::new(installation.assist(), runtime.toolchain.clone(), scratch.clone()),
            assist_problem: Arc::default(),
            has_told_assist_problem: false,
            library_source: installation.source().join("lib"),
            interrupt,
            shows_timing: false,
            last_error_code: None,
            worker: Some(Worker::start(&runtime.worker(), units.clone())?),
            compiler: Compiler::new(Arc::new(runtime), scratch)?,
            units,
        })
    }

    /// Compiles and runs the Rust in a span.
    pub fn evaluate(
        &mut self,
        rust: &Span,
        ending: Ending,
        running: Running,
    ) -> Result<Option<Forms>, Failure> {
        if let Some(death) = self.worker.as_mut().and_then(Worker::death) {
            running.frontend.notice(self.bury(death, running));
        }
        if let Some(problem) = self.assist_problem.get()
            && !std::mem::replace(&mut self.has_told_assist_problem, true)
        {
            running.frontend.notice(format!("Only the notebook's own names can be completed: {problem}."));
        }
        let cell = Cell::parse(rust.clone(), ending, &self.folder, &self.definitions)
            .map_err(|error| build::refuse(error, rust, &mut self.compiler, &self.interrupt))?;
        if cell.definitions.is_empty() && cell.statements.is_empty() {
            return Ok(None);
        }
        let built =
            self.build(&cell, running).inspect_err(|failure| self.last_error_code = failure.code.clone())?;
        for warning in build::warnings(&cell, &built) {
            running.frontend.notice(warning.render());
        }
        if cell.statements.is_empty() {
            return Ok(None);
        }

        self.units.insert(built.compiled.unit.clone(), built.unit.code.clone());
        let (library, unit) = (built.library.clone(), built.compiled.unit.clone());
        let report =
            self.run(Job::Run { library, unit, exports_statics: built.unit.exports_statics }, running)?;
        self.record(&built, &report, running);
        match report.stop {
            None => Ok(report.result),
            Some(stop) => {
                let statement =
                    cell.statements.get(report.statement).map(|statement| cell.tree.span(statement));
                Err(Failure::stopped(stop, statement, &self.units))
            }
        }
    }

    /// Compiles a cell, and if that succeeds, adopts its definitions.
    fn build(&mut self, cell: &Cell, running: Running) -> Result<Built, Failure> {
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

    /// Brings the table of variables in line with the worker's store.
    fn record(&mut self, built: &Built, report: &Report, running: Running) {
        let new_values = report.bindings.iter().filter_map(|BindingState { binding, held }| match held {
            Held::Value(name) if matches!(built.plan.bindings[*binding].made, Made::Here(_)) => {
                Some((*binding, name.as_str()))
            }
            _ => None,
        });
        let nameable = new_values.filter(|(_, name)| mir::namelessness(name).is_none()).collect();
        let types = self.compiler.public_types(built.unit.code.text(), &nameable);
        let types = types.inspect_err(|error| running.frontend.notice(error)).unwrap_or_default();

        let mut useless = Vec::new();
        for BindingState { binding: number, held } in &report.bindings {
            let binding = &built.plan.bindings[*number];
            let name = &binding.name;
            let type_text = match held {
                Held::Nothing if binding.is_tensor && report.stop.is_none() => Err(Loss::Moved),
                Held::Nothing => Err(binding.loss.clone().unwrap_or(Loss::Unfinished)),
                Held::Tensor => Ok(TENSOR_TYPE),
                Held::Value(name) => match (&binding.made, types.get(number)) {
                    (Made::Earlier(variable), _) => Ok(variable.type_text.as_str()),
                    (_, Some(text)) => mir::namelessness(text).map_or(Ok(text.as_str()), Err),
                    (_, None) => Err(mir::namelessness(name).unwrap_or(Loss::Unnameable)),
                },
            };
            match (type_text, &binding.made) {
                (Ok(_), Made::Earlier(_)) => {}
                (Ok(type_text), Made::Here(_)) => {
                    let holds_code = type_text.contains("dyn ") || type_text.contains("fn(");
                    let variable = Variable {
                        type_text: type_text.to_owned(),
                        is_mutable: binding.is_mutable,
                        cell: running.name.to_owned(),
                        fingerprint: self.definitions.fingerprint(type_text),
                        holds_code_of: if holds_code { built.unit.definitions.clone() } else { Vec::new() },
                    };
                    self.variables.insert(name, variable);
                }
                (Err(loss), made) => {
                    if matches!(made, Made::Earlier(_)) && loss != Loss::Moved {
                        running.frontend.notice(format!("Lost: {}.", loss.explain(name, running.name).0));
                    }
                    useless.extend((*held != Held::Nothing).then(|| name.clone()));
                    self.variables.lose(name, loss, running.name);
                }
            }
        }
        self.forget(useless);
    }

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
            let dropped =
                if outdated.is_empty() { String::new() } else { format!(" Dropped {}.", quoted(&outdated)) };
            running
                .frontend
                .notice(format!("Rebuilt {}, whose statics start afresh.{dropped}", quoted(&rebuilt)));
            outdated
                .iter()
                .for_each(|name| self.variables.lose(name, Loss::Rebuilt((*first).to_owned()), running.name));
            self.forget(outdated);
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

    /// Ends the worker, and with it all variables, statics and threads.
    pub fn restart(&mut self) {
        self.worker = None;
        self.variables = Variables::default();
    }

    /// Does a job that neither prints nor takes time, if there is a worker.
    pub fn ask(&mut self, job: Job) -> Option<Report> {
        self.worker.as_mut()?.ask(job)
    }

    fn forget(&mut self, names: Vec<String>) {
        if !names.is_empty() {
            self.ask(Job::Forget { names });
        }
    }

    fn run(&mut self, job: Job, running: Running) -> Result<Report, Failure> {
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
    fn bury(&mut self, death: Death, running: Running) -> String {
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

fn quoted(names: &[impl std::fmt::Display]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
