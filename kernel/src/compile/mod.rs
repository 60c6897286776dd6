//! From generated source to a shared library: rustc, the linker, the cache and dependencies.

mod cache;
pub mod cargo;
pub mod dependencies;
mod folders;
mod layer;
mod pipeline;
mod runtime;
mod standby;
mod toolchain;
pub mod wrapper;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use folders::{Scratch, cache_folder};
pub use layer::Layer;
pub use runtime::Runtime;
pub use toolchain::Toolchain;

use crate::cell::diagnostic::Diagnostic;
use crate::digest::digest;
use crate::interrupt::Interrupt;
use cache::Cache;
pub use pipeline::Recipe;
use pipeline::{Entry, Pipeline};
use standby::Standby;

/// What rustc made of a cell.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    /// `None` if there were errors.
    pub library: Option<PathBuf>,
    /// The name of its source file, in diagnostics and panics.
    pub unit: String,
    pub diagnostics: Vec<Diagnostic>,
    /// The type of each binding that it keeps.
    pub types: BTreeMap<usize, String>,
}

pub struct Compiler {
    pub recipe: Recipe,
    cache: Cache,
    standby: Standby,
}

impl Compiler {
    pub const DEFAULT_OPT_LEVEL: &str = "3";

    pub fn new(runtime: Arc<Runtime>, scratch: Arc<Scratch>) -> Result<Self> {
        let opt_level = Self::DEFAULT_OPT_LEVEL.to_owned();
        let recipe = Recipe { runtime, layer: None, opt_level, environment: BTreeMap::new(), scratch };
        Ok(Self { recipe, cache: Cache::open()?, standby: Standby::start() })
    }

    pub fn compile(&mut self, source: &str, interrupt: &Interrupt) -> Result<Compiled> {
        let recipe = &self.recipe;
        let key = digest([&recipe.identity(), source]);
        if let Some(compiled) = self.cache.get(&key) {
            return Ok(compiled);
        }
        recipe.runtime.check_present()?;
        let mut output = self.standby.take(recipe)?.finish(source, interrupt)?;
        if output.compiled.diagnostics.iter().any(pipeline::is_due_to_inclusion) {
            output = Pipeline::start(recipe, Entry::Direct)?.finish(source, interrupt)?;
        }
        // A full disk costs speed, not the cell.
        if output.is_self_contained && self.cache.put(&key, &mut output.compiled).is_ok() {
            return Ok(output.compiled);
        }
        output.folder.disable_cleanup(true);
        Ok(output.compiled)
    }
}
