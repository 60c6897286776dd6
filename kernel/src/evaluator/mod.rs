//! Rust as a Jupyter language: a notebook's state, and what each request does to it.

mod build;
pub(crate) mod commands;
mod failure;
mod help;
mod progress;
mod state;
mod traceback;
mod vars;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use jupyter_protocol::{CodeMirrorMode, LanguageInfo, ReplyStatus};

use crate::cell;
use crate::compile::Scratch;
use crate::installation::Installation;
use crate::interrupt::Interrupt;
use crate::jupyter::wire::PROTOCOL_VERSION;
use crate::jupyter::{
    CommEvent, Completeness, Completions, Deferred, Forms, Frontend, KernelInfoReply, Language, ReplyError,
};
use crate::worker::Farewell;
use failure::Failure;
use progress::Progress;
use state::Notebook;

pub struct Evaluator {
    installation: Installation,
    interrupt: Interrupt,
    farewell: Farewell,
    scratch: Result<Arc<Scratch>>,
    /// Made on first use, so that a broken installation or cache is an error in a cell and not a dead kernel.
    notebook: Option<Notebook>,
}

impl Evaluator {
    pub fn new(installation: Installation, interrupt: Interrupt) -> Self {
        Self {
            installation,
            interrupt,
            farewell: Farewell::default(),
            scratch: Scratch::new().map(Arc::new),
            notebook: None,
        }
    }

    /// What to call when the process ends without dropping this.
    pub fn clean_up(&self) -> impl Fn() + Clone + Send + use<> {
        let (farewell, scratch) =
            (self.farewell.clone(), self.scratch.as_ref().ok().map(|scratch| scratch.path().to_owned()));
        move || {
            farewell.wait();
            drop(scratch.as_ref().map(std::fs::remove_dir_all));
        }
    }

    fn notebook(&mut self, frontend: &Frontend) -> Result<&mut Notebook> {
        if self.notebook.is_none() {
            let scratch = self.scratch.as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let mut progress = Progress::new(frontend);
            let runtime =
                self.installation.runtime(scratch, &mut |line| progress.show(line), &self.interrupt)?;
            self.notebook = Some(Notebook::new(
                &self.installation,
                runtime,
                scratch.clone(),
                self.interrupt.clone(),
                self.farewell.clone(),
            )?);
        }
        Ok(self.notebook.as_mut().expect("it was just made"))
    }
}

impl Language for Evaluator {
    fn info(&self) -> KernelInfoReply {
        let rust = || Some("rust".to_owned());
        KernelInfoReply {
            status: ReplyStatus::Ok,
            protocol_version: PROTOCOL_VERSION.to_owned(),
            implementation: "tensorbook".to_owned(),
            implementation_version: env!("CARGO_PKG_VERSION").to_owned(),
            language_info: LanguageInfo {
                name: "rust".to_owned(),
                // The edition: rustc's version would change every notebook that is saved after an update.
                version: "2024".to_owned(),
                mimetype: Some("text/rust".to_owned()),
                file_extension: Some(".rs".to_owned()),
                pygments_lexer: rust(),
                codemirror_mode: rust().map(CodeMirrorMode::Simple),
                nbconvert_exporter: None,
            },
            banner: "Tensorbook: Rust with tensors. Type :help for the commands.".to_owned(),
            help_links: Vec::new(),
            debugger: false,
            error: None,
        }
    }

    fn execute(
        &mut self,
        code: &str,
        number: Option<usize>,
        to: &Frontend,
    ) -> Result<Option<Forms>, ReplyError> {
        let name = number.map_or("cell".to_owned(), |number| format!("cell [{number}]"));
        let source = Arc::new(crate::source::Source { name, text: code.to_owned() });
        // A fault of ours must not cost the user the worker, and the variables in it.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let notebook = self.notebook(to)?;
            let outcome = commands::run_cell(notebook, source, to, number.is_some());
            outcome.map_err(|failure| help::add_hints(notebook, failure))
        }));
        let fault = "Tensorbook failed on this cell, which is a bug: Jupyter's log has the details";
        outcome
            .unwrap_or_else(|_| Err(Failure::text("KernelError", fault.to_owned())))
            .map_err(|failure| failure.reply)
    }

    fn deliver(&mut self, events: Vec<CommEvent>, to: &Frontend) {
        if let Some(notebook) = &mut self.notebook {
            notebook.deliver(events, to);
        }
    }

    fn complete(&mut self, code: &str, cursor: usize) -> Deferred<Completions> {
        match self.notebook(&Frontend::silent()) {
            Ok(notebook) => help::complete(notebook, code, cursor),
            Err(_) => Box::new(Completions::default),
        }
    }

    fn inspect(&mut self, code: &str, cursor: usize) -> Deferred<Option<Forms>> {
        match self.notebook(&Frontend::silent()) {
            Ok(notebook) => help::inspect(notebook, code, cursor),
            Err(_) => Box::new(|| None),
        }
    }

    fn completeness(&self, code: &str) -> Completeness {
        match cell::completeness(&code[commands::split(code).1..]) {
            cell::Completeness::Complete => Completeness::Complete,
            cell::Completeness::Incomplete => Completeness::Incomplete,
            cell::Completeness::Invalid => Completeness::Invalid,
        }
    }
}
