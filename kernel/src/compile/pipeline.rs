//! One rustc process and one linker. Both start before the source is known.
//!
//! The linker is given no libraries: the dynamic loader finds the runtime's symbols in the worker.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::runtime::{BUILT_IN, CRATE};
use super::{Compiled, Layer, Runtime, Scratch};
use crate::digest::digest;
use crate::interrupt::Interrupt;
use crate::source::Units;
use crate::source::diagnostic::Diagnostic;

const STDIN: &str = "/dev/stdin";
const PRELUDE: &str = "extern crate tensorbook_runtime as __tb; use tensorbook::prelude::*;";

// A type's identity depends on its crate's name, so every cell has the same one.
// Without aligned loops, the same loop is up to 1.7 times slower in one cell than in another.
const RUSTC_FLAGS: &str = "--crate-name=notebook --crate-type=cdylib --edition=2024 --error-format=json \
    --json=artifacts -Cprefer-dynamic -Ccodegen-units=1 -Cembed-bitcode=no \
    -Cllvm-args=-align-loops=64 -Coverflow-checks=on -Cdebug-assertions=off -Aunused -Anonstandard_style -Aprivate_interfaces \
    -Aprivate_bounds -Ahidden_glob_reexports -Aunexpected_cfgs -Aambiguous_glob_reexports \
    -Amismatched_lifetime_syntaxes -Dambiguous_glob_imports -Wunused_must_use -Wunreachable_patterns";

// Functions bind within the cell, so that a redefined `#[no_mangle]` one runs its new body. Statics do not.
const LINKER_FLAGS: &str = "-flavor gnu -shared --threads=1 --eh-frame-hdr --gc-sections -Bsymbolic-functions \
    -z noexecstack -z norelro --no-rosegment -o cell.so";

/// How source is compiled.
#[derive(Clone)]
pub struct Recipe {
    pub runtime: Arc<Runtime>,
    pub layer: Option<Arc<Layer>>,
    pub opt_level: String,
    /// They let a panic show its calls, and add a tenth to a small cell's time.
    pub has_line_tables: bool,
    /// Not part of the identity: a cell that reads the environment is never cached.
    pub environment: BTreeMap<String, String>,
    pub scratch: Arc<Scratch>,
}

impl Recipe {
    pub fn identity(&self) -> String {
        let layer = self.layer.as_ref().map_or("", |layer| &layer.id);
        digest([
            &self.runtime.id,
            layer,
            &self.opt_level,
            self.debug_info(),
            PRELUDE,
            RUSTC_FLAGS,
            LINKER_FLAGS,
        ])
    }

    fn debug_info(&self) -> &'static str {
        if self.has_line_tables { "-Cdebuginfo=line-tables-only" } else { "-Cdebuginfo=none" }
    }

    fn rustc(&self, entry: Entry, folder: &TempDir) -> Result<Command> {
        if entry == Entry::Included {
            fs::write(folder.path().join("root.rs"), format!("{PRELUDE} include!({STDIN:?});"))?;
        }
        let is_overridden =
            |name: &str| self.layer.as_ref().is_some_and(|layer| layer.crates.contains_key(name));
        let built_in: Vec<&str> =
            BUILT_IN.into_iter().chain([CRATE]).filter(|name| !is_overridden(name)).collect();
        let mut rustc = Command::new(self.runtime.toolchain.rustc());
        rustc.arg(if entry == Entry::Included { "root.rs" } else { STDIN }).envs(&self.environment);
        rustc.args(RUSTC_FLAGS.split_whitespace()).arg(format!("-Copt-level={}", self.opt_level));
        rustc
            .arg(self.debug_info())
            .args(self.runtime.flags(&built_in))
            .args(self.layer.iter().flat_map(|layer| layer.flags()));
        Ok(rustc)
    }
}

/// How rustc gets to the source.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    /// Through `include!`, which it reaches only after it has loaded the runtime's metadata.
    Included,
    Direct,
}

impl Entry {
    fn input(self, source: &str) -> Vec<u8> {
        format!("{source}\n{}", if self == Self::Direct { PRELUDE } else { "" }).into_bytes()
    }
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
        let folder = recipe.scratch.folder()?;
        let unit = Units::fresh_name();
        let mut rustc = recipe.rustc(entry, &folder)?;
        rustc.args(["--emit=obj=cell.o,dep-info=cell.d", &format!("--remap-path-prefix={STDIN}={unit}")]);
        let rustc = Process::spawn(&mut rustc, &folder)?;

        let toolchain = &recipe.runtime.toolchain;
        let mut linker = Command::new(&toolchain.linker);
        linker.args(LINKER_FLAGS.split_whitespace()).arg(&toolchain.compiler_builtins).arg(STDIN);
        Ok(Self { entry, unit, rustc, linker: Process::spawn(&mut linker, &folder)?, folder })
    }

    /// False if the user has cleared the cache since it started.
    pub fn is_intact(&self) -> bool {
        self.folder.path().exists()
    }

    pub fn finish(mut self, source: &str, interrupt: &Interrupt) -> Result<Output> {
        let lines = self.rustc.feed(&self.entry.input(source));
        let mut has_object = false;
        let is_before_object = |line: &String| {
            has_object = line.ends_with(r#""emit":"obj"}"#);
            !has_object
        };
        let said: Vec<String> =
            interrupt.supervise(&mut self.rustc.0, |_| lines.take_while(is_before_object).collect())?;
        let is_informative =
            |d: &Diagnostic| !d.spans.is_empty() || (d.is_error() && !d.message.starts_with("aborting"));
        let diagnostics = said.iter().filter_map(|line| serde_json::from_str(line).ok());
        let diagnostics: Vec<Diagnostic> = diagnostics.filter(is_informative).collect();
        ensure!(
            has_object || diagnostics.iter().any(Diagnostic::is_error),
            "rustc failed\n{}",
            said.join("\n")
        );

        let path = self.folder.path();
        if has_object {
            let complaints: Vec<String> = self.linker.feed(&fs::read(path.join("cell.o"))?).collect();
            ensure!(self.linker.0.wait()?.success(), "the cell did not link: {}", complaints.join("\n"));
        }
        // An error without a code may be about a file that could not be read, which no list has.
        let is_definite = diagnostics.iter().all(|d| !d.is_error() || d.code().starts_with('E'));
        let read = fs::read_to_string(path.join("cell.d"));
        let is_self_contained = is_definite && read.is_ok_and(|read| reads_only_source(&read));
        let compiled =
            Compiled { library: has_object.then(|| path.join("cell.so")), unit: self.unit, diagnostics };
        // rustc takes milliseconds to give its memory back.
        std::thread::spawn(|| drop(self.rustc));
        Ok(Output { compiled, is_self_contained, folder: self.folder })
    }
}

/// The MIR of a cell that has run. An interrupt does not stop this, since it would cost the cell its variables.
pub fn mir(recipe: &Recipe, source: &str) -> Result<String> {
    let folder = recipe.scratch.folder()?;
    let mut rustc =
        Process::spawn(recipe.rustc(Entry::Direct, &folder)?.arg("--emit=mir=cell.mir"), &folder)?;
    let said: Vec<String> = rustc.feed(&Entry::Direct.input(source)).collect();
    ensure!(rustc.0.wait()?.success(), "rustc failed\n{}", said.join("\n"));
    Ok(fs::read_to_string(folder.path().join("cell.mir"))?)
}

/// In a dep-info file, each input has a line `path:`, and each environment variable `# env-dep:NAME`.
fn reads_only_source(dep_info: &str) -> bool {
    let is_input = |line: &str| line.ends_with(':') || line.starts_with("# env-dep:");
    dep_info.lines().filter(|line| is_input(line)).all(|line| ["root.rs:", "/dev/stdin:"].contains(&line))
}

/// A child that ends when it is dropped, and that a signal to the kernel's process group does not reach.
struct Process(Child);

impl Process {
    fn spawn(command: &mut Command, folder: &TempDir) -> Result<Self> {
        command.current_dir(folder).process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        Ok(Self(child.with_context(|| format!("cannot run {}", command.get_program().display()))?))
    }

    /// Gives it all of its input, and returns the lines that it writes to stderr.
    fn feed(&mut self, input: &[u8]) -> impl Iterator<Item = String> + use<> {
        // If it has failed already, what it said tells more than the broken pipe.
        let _ = self.0.stdin.take().expect("stdin is piped").write_all(input);
        let lines = BufReader::new(self.0.stderr.take().expect("stderr is piped")).split(b'\n');
        lines.map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}
