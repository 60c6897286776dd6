//! Has rustc check the project against the installed runtime, which takes no build of the library.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::program::Program;
use crate::compile::{BUILT_IN, Compiler, Layer, Recipe, Scratch};
use crate::installation::Installation;
use crate::interrupt::Interrupt;
use crate::source::Units;
use crate::source::diagnostic::Diagnostic;

pub struct Checker {
    recipe: Recipe,
    crates: Vec<OsString>,
}

impl Checker {
    pub fn new(installation: &Installation, program: &Program) -> Result<Self> {
        let (scratch, interrupt) = (Arc::new(Scratch::new()?), Interrupt::default());
        let progress = &mut |line: &str| eprintln!("   {line}");
        let runtime = Arc::new(installation.runtime(&scratch, progress, &interrupt)?);
        let mut recipe = Compiler::new(runtime, scratch)?.recipe;
        recipe.environment = program.environment.clone();

        let own: Vec<String> =
            program.dependencies.table().keys().map(|name| name.replace('-', "_")).collect();
        let built_in: Vec<&str> =
            BUILT_IN.into_iter().filter(|name| !own.iter().any(|own| own == name)).collect();
        let mut crates = recipe.runtime.flags(&built_in);
        if !own.is_empty() {
            let layer = Layer::build(&program.dependencies, &recipe, progress, &interrupt);
            let mut layer = layer.context("the notebook's dependencies did not build")?;
            layer.keep_only_direct_crates()?;
            crates.extend(layer.flags());
        }
        Ok(Self { recipe, crates })
    }

    pub fn errors(&self, project: &Path) -> Result<Vec<Diagnostic>> {
        let scratch = self.recipe.scratch.folder()?;
        let output = Command::new(self.recipe.runtime.toolchain.rustc())
            .current_dir(project)
            .envs(&self.recipe.environment)
            .args(["src/main.rs", "--edition=2024", "--emit=metadata", "--error-format=json", "-Awarnings"])
            .arg(format!("--remap-path-prefix=src/main.rs={}", Units::fresh_name()))
            .args(&self.crates)
            .arg("--out-dir")
            .arg(scratch.path())
            .output()
            .context("cannot run rustc")?;
        let said = String::from_utf8_lossy(&output.stderr);
        let diagnostics = said.lines().filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok());
        let errors: Vec<_> =
            diagnostics.filter(|found| found.is_error() && !found.spans.is_empty()).collect();
        ensure!(output.status.success() || !errors.is_empty(), "rustc failed\n{said}");
        Ok(errors)
    }
}
