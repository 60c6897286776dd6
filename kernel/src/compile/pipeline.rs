//! One rustc process, piped into one linker. Both start before the source is known.
//!
//! The linker is given no libraries: the dynamic loader finds the runtime's symbols in the worker.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::runtime::{BUILT_IN, CRATE};
use super::{Compiled, Layer, Runtime, Scratch};
use crate::cell::diagnostic::Diagnostic;
use crate::cell::{Units, mir};
use crate::digest::digest;
use crate::interrupt::Interrupt;

const STDIN: &str = "/dev/stdin";
const PRELUDE: &str = "extern crate tensorbook_runtime as __tb; use tensorbook::prelude::*;";

// A type's identity depends on its crate's name, so every cell has the same one.
const RUSTC_FLAGS: &str = "--crate-name=notebook --crate-type=cdylib --edition=2024 --error-format=json \
    --emit=obj=-,mir=cell.mir,dep-info=cell.d -Cprefer-dynamic -Ccodegen-units=1 -Cembed-bitcode=no \
    -Coverflow-checks=on -Cdebug-assertions=off -Aunused -Anonstandard_style -Aprivate_interfaces \
    -Aprivate_bounds -Ahidden_glob_reexports -Aunexpected_cfgs -Aambiguous_glob_reexports \
    -Amismatched_lifetime_syntaxes -Dambiguous_glob_imports -Wunused_must_use -Wunreachable_patterns";

// Functions bind within the cell, so that a redefined `#[no_mangle]` one runs its new body. Statics do not.
const LINKER_FLAGS: &str = "-flavor gnu -shared --threads=1 --eh-frame-hdr --gc-sections -Bsymbolic-functions \
    --strip-all -z noexecstack -z norelro --no-rosegment -o cell.so";

/// How source is compiled.
#[derive(Clone)]
pub struct Recipe {
    pub runtime: Arc<Runtime>,
    pub layer: Option<Arc<Layer>>,
    pub opt_level: String,
    /// Not part of the identity: a cell that reads the environment is never cached.
    pub environment: BTreeMap<String, String>,
    pub scratch: Arc<Scratch>,
}

impl Recipe {
    pub fn identity(&self) -> String {
        let layer = self.layer.as_ref().map_or("", |layer| &layer.id);
        digest([&self.runtime.id, layer, &self.opt_level, PRELUDE, RUSTC_FLAGS, LINKER_FLAGS])
    }
}

/// How rustc gets to the source.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    /// Through `include!`, which it reaches only after it has loaded the runtime's metadata.
    Included,
    Direct,
}

/// Whether rustc objects only because included items count as made by a macro.
pub fn is_due_to_inclusion(diagnostic: &Diagnostic) -> bool {
    let mut messages = std::iter::once(diagnostic).chain(&diagnostic.children).map(|d| d.message.as_str());
    diagnostic.is_error()
        && messages.any(|text| {
            text.contains("macro-expanded")
                || text.starts_with("expected item")
                || text.starts_with("non-item macro")
        })
}

pub struct Pipeline {
    entry: Entry,
    unit: String,
    rustc: Process,
    linker: Process,
    folder: TempDir,
}

pub struct Output {
    pub compiled: Compiled,
    /// rustc read no file or environment variable, so the source alone decides the result.
    pub is_self_contained: bool,
    /// Holds the library.
    pub folder: TempDir,
}

impl Pipeline {
    pub fn start(recipe: &Recipe, entry: Entry) -> Result<Self> {
        let Recipe { runtime, layer, opt_level, environment, scratch } = recipe;
        let folder = scratch.folder()?;
        let unit = Units::fresh_name();
        let mut rustc = Command::new(runtime.toolchain.rustc());
        if entry == Entry::Included {
            fs::write(folder.path().join("root.rs"), format!("{PRELUDE} include!({STDIN:?});"))?;
        }
        rustc
            .arg(if entry == Entry::Included { "root.rs" } else { STDIN })
            .args(RUSTC_FLAGS.split_whitespace());
        rustc.args([format!("-Copt-level={opt_level}"), format!("--remap-path-prefix={STDIN}={unit}")]);
        let is_overridden = |name: &str| layer.as_ref().is_some_and(|layer| layer.crates.contains_key(name));
        let built_in: Vec<&str> =
            BUILT_IN.into_iter().chain([CRATE]).filter(|name| !is_overridden(name)).collect();
        rustc.args(runtime.flags(&built_in)).args(layer.iter().flat_map(|layer| layer.flags()));
        rustc.envs(environment);
        let mut rustc = Process::spawn(rustc.stdin(Stdio::piped()).stdout(Stdio::piped()), &folder)?;

        let mut linker = Command::new(&runtime.toolchain.linker);
        linker.args(LINKER_FLAGS.split_whitespace()).arg(&runtime.toolchain.compiler_builtins).arg(STDIN);
        linker.stdin(rustc.0.stdout.take().context("stdout is piped")?).stdout(Stdio::null());
        Ok(Self { entry, unit, rustc, linker: Process::spawn(&mut linker, &folder)?, folder })
    }

    /// False if the user has cleared the cache since it started.
    pub fn is_intact(&self) -> bool {
        self.folder.path().exists()
    }

    pub fn finish(mut self, source: &str, interrupt: &Interrupt) -> Result<Output> {
        let prelude = if self.entry == Entry::Direct { PRELUDE } else { "" };
        let said = interrupt.supervise(&mut self.rustc.0, |rustc| {
            // If rustc has failed already, what it said tells more than the broken pipe.
            let _ = rustc
                .stdin
                .take()
                .expect("stdin is piped")
                .write_all(format!("{source}\n{prelude}").as_bytes());
            read_stderr(rustc)
        })??;
        let is_informative =
            |d: &Diagnostic| !d.spans.is_empty() || (d.is_error() && !d.message.starts_with("aborting"));
        let diagnostics = said.lines().filter_map(|line| serde_json::from_str(line).ok());
        let diagnostics: Vec<Diagnostic> = diagnostics.filter(is_informative).collect();

        let path = self.folder.path();
        let mut compiled =
            Compiled { library: None, unit: self.unit, diagnostics, types: Default::default() };
        if !compiled.diagnostics.iter().any(Diagnostic::is_error) {
            let status = self.rustc.0.wait()?;
            ensure!(status.success(), "rustc ended with {status}\n{said}");
            let complaint = read_stderr(&mut self.linker.0)?;
            ensure!(self.linker.0.wait()?.success(), "the cell did not link: {complaint}");
            compiled.library = Some(path.join("cell.so"));
            compiled.types = mir::kept_types(&fs::read_to_string(path.join("cell.mir"))?);
        }
        // An error without a code may be about a file that could not be read, which no list has.
        let is_definite = compiled.diagnostics.iter().all(|d| !d.is_error() || d.code().starts_with('E'));
        let read = fs::read_to_string(path.join("cell.d"));
        let is_self_contained = is_definite && read.is_ok_and(|read| reads_only_source(&read));
        Ok(Output { compiled, is_self_contained, folder: self.folder })
    }
}

/// In a dep-info file, each input has a line `path:`, and each environment variable `# env-dep:NAME`.
fn reads_only_source(dep_info: &str) -> bool {
    let is_input = |line: &str| line.ends_with(':') || line.starts_with("# env-dep:");
    dep_info.lines().filter(|line| is_input(line)).all(|line| ["root.rs:", "/dev/stdin:"].contains(&line))
}

fn read_stderr(child: &mut Child) -> Result<String> {
    let mut bytes = Vec::new();
    child.stderr.take().context("stderr is piped")?.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A child that ends when it is dropped, and that a signal to the kernel's process group does not reach.
struct Process(Child);

impl Process {
    fn spawn(command: &mut Command, folder: &TempDir) -> Result<Self> {
        let child = command.current_dir(folder).stderr(Stdio::piped()).process_group(0).spawn();
        Ok(Self(child.with_context(|| format!("cannot run {}", command.get_program().display()))?))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}
