//! From generated source to a shared library: rustc, the linker, the cache and dependencies.

mod cache;
pub mod cargo;
pub mod dependencies;
mod folders;
mod layer;
mod mir;
mod numerics;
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

pub use folders::Scratch;
pub use layer::Layer;
pub use runtime::{BUILT_IN, Runtime};
pub use toolchain::Toolchain;

use crate::digest::digest;
use crate::interrupt::Interrupt;
use crate::source::diagnostic::Diagnostic;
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
}

pub struct Compiler {
    pub recipe: Recipe,
    cache: Cache,
    standby: Standby,
}

impl Compiler {
    pub const DEFAULT_OPT_LEVEL: &str = "3";

    pub fn new(runtime: Arc<Runtime>, scratch: Arc<Scratch>) -> Result<Self> {
        let cache = Cache::open(runtime.warmed_cells())?;
        let opt_level = Self::DEFAULT_OPT_LEVEL.to_owned();
        let recipe = Recipe {
            runtime,
            layer: None,
            opt_level,
            has_line_tables: false,
            environment: BTreeMap::new(),
            scratch,
        };
        Ok(Self { recipe, cache, standby: Standby::start() })
    }

    /// `recipe` is this compiler's, or a variant of it.
    pub fn compile(&self, source: &str, recipe: &Recipe, interrupt: &Interrupt) -> Result<Compiled> {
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

    /// How code can write the types of a compiled cell's values, given each binding's `type_name`.
    ///
    /// A `type_name` may have private paths. MIR has the public ones, but makes every cell a fifth slower,
    /// so it is asked for only when a type has not been met before.
    pub fn public_types(
        &self,
        source: &str,
        names: &BTreeMap<usize, &str>,
    ) -> Result<BTreeMap<usize, String>> {
        let recipe = self.recipe.identity();
        // A `type_name` leaves out the lifetimes in signatures, so those types are known only by their cell.
        let key = |binding: usize, name: &str| match name.contains("dyn ") || name.contains("fn(") {
            true => digest([&recipe, source, &binding.to_string()]),
            false => digest([&recipe, name]),
        };
        let known =
            |(&binding, name): (&usize, &&str)| Some((binding, self.cache.get_type(&key(binding, name))?));
        if let Some(types) = names.iter().map(known).collect() {
            return Ok(types);
        }
        // To write MIR, rustc also generates code, which need not be good.
        let unoptimised = Recipe { opt_level: "0".to_owned(), ..self.recipe.clone() };
        let types = mir::variable_types(&pipeline::mir(&unoptimised, source)?);
        for (binding, name) in names {
            let _ = types.get(binding).map(|text| self.cache.put_type(&key(*binding, name), text));
        }
        Ok(types)
    }
}
