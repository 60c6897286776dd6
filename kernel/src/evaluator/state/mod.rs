//! A notebook's state, and how a cell changes it. Nothing changes until the cell has compiled.

mod define;
mod depend;
mod jobs;
mod run;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::build;
use super::failure::Failure;
use crate::assist::Assist;
use crate::cell::{Cell, Definitions, Ending, Variables};
use crate::compile::dependencies::Dependencies;
use crate::compile::{Compiler, Runtime, Scratch};
use crate::installation::Installation;
use crate::interrupt::Interrupt;
use crate::jupyter::{Forms, Frontend};
use crate::source::{Span, Units};
use crate::worker::{Farewell, Worker};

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
    /// For each definition whose functions the worker has, by identity: the text of the cell that exported it.
    exporters: HashMap<String, String>,
    units: Units,
    farewell: Farewell,
}

/// The cell that is running.
#[derive(Clone, Copy)]
pub struct Running<'a> {
    pub name: &'a str,
    pub frontend: &'a Frontend,
    /// False for a tool that keeps no history, such as nbval, which would take a line of progress for output.
    pub is_watched: bool,
}

impl Notebook {
    pub fn new(
        installation: &Installation,
        runtime: Runtime,
        scratch: Arc<Scratch>,
        interrupt: Interrupt,
        farewell: Farewell,
    ) -> Result<Self> {
        let units = Units::default();
        Ok(Self {
            folder: std::env::current_dir().context("the notebook's folder is gone")?,
            definitions: Definitions::default(),
            variables: Variables::default(),
            dependencies: Dependencies::default(),
            assist: Assist::new(installation.clone(), runtime.toolchain.clone(), scratch.clone()),
            assist_problem: Arc::default(),
            has_told_assist_problem: false,
            library_source: installation.outline().join("lib"),
            interrupt,
            shows_timing: false,
            last_error_code: None,
            worker: Some(Worker::start(&runtime.worker(), units.clone(), &farewell)?),
            compiler: Compiler::new(Arc::new(runtime), scratch)?,
            exporters: HashMap::new(),
            units,
            farewell,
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
            running.frontend.notice(format!(
                "Only the library and the notebook's own names can be completed: {problem}."
            ));
        }
        let cell = Cell::parse(rust.clone(), ending, &self.folder, &self.definitions)
            .map_err(|error| build::refuse(error, rust, &self.compiler, &self.interrupt))?;
        if cell.definitions.is_empty() && cell.statements.is_empty() {
            return Ok(None);
        }
        let built =
            self.build(&cell, running).inspect_err(|failure| self.last_error_code = failure.code.clone())?;
        for warning in build::warnings(&cell, &built) {
            running.frontend.notice(warning.render());
        }
        self.drop_garbage(running)?;
        if cell.statements.is_empty() {
            return Ok(None);
        }
        let report = self.run_cell(&cell, &built, running)?;
        self.drop_garbage(running)?;
        match report.stop {
            None => Ok(report.result),
            Some(stop) => {
                let statement =
                    built.plan.statements.get(report.statement).map(|planned| planned.statement.span());
                Err(Failure::stopped(stop, statement, &self.units))
            }
        }
    }
}

fn quoted(names: &[impl std::fmt::Display]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
