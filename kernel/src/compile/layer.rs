//! A notebook's dependencies, built by cargo into one shared library above the runtime.
//!
//! Each `:dep` makes a new layer with all of them. The worker loads every layer into one namespace, where
//! the first copy of a symbol wins, so a crate that two layers hold still has one set of statics.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::cargo::{self, Artifact, Progress};
use super::dependencies::Dependencies;
use super::folders::{remove_unused, touch};
use super::runtime::{BUILT_IN, extern_flags, search_flag};
use super::{Recipe, wrapper};
use crate::digest::digest;
use crate::interrupt::Interrupt;
use crate::user_cache;

pub struct Layer {
    pub id: String,
    pub library: PathBuf,
    /// The file of each crate that cells can name: the dependencies, and theirs, which types may lead to.
    pub crates: BTreeMap<String, PathBuf>,
    /// Each crate's name, and what identifies this build of it.
    pub builds: Vec<(String, String)>,
    /// Never changes, unlike cargo's own.
    folder: PathBuf,
    lock_file: PathBuf,
}

impl Layer {
    pub fn build(
        dependencies: &Dependencies,
        recipe: &Recipe,
        progress: Progress,
        interrupt: &Interrupt,
    ) -> Result<Self> {
        let all_runtimes = user_cache::folder("dependencies")?;
        let home = all_runtimes.join(&recipe.runtime.id);
        fs::create_dir_all(home.join("layers"))?;
        touch(&home)?;
        let _lock = lock(&home, progress, interrupt)?;
        remove_unused(&all_runtimes, 1);
        remove_unused(&home.join("layers"), 32);

        let project = write_project(&home, dependencies, recipe.layer.as_deref())?;
        let mut command = recipe.runtime.toolchain.cargo();
        command.current_dir(&project).envs(&recipe.environment);
        command.args(["build", "--target", &recipe.runtime.toolchain.host]);
        cargo::configure(&mut command, &home.join("target"));
        wrapper::wrap(&mut command, &recipe.runtime)?;
        let mut artifacts = cargo::build(command, progress, Some(interrupt))?;
        artifacts.retain(|artifact| artifact.is_needed_downstream() && artifact.target.name != "tensorbook");
        Self::preserve(&artifacts, &home, &project)
    }

    fn preserve(artifacts: &[Artifact], home: &Path, project: &Path) -> Result<Self> {
        let mut built = Vec::new();
        for artifact in artifacts {
            let file = artifact.file("rlib").or(artifact.file("so")).context("cargo built no library")?;
            let build = format!("{} {:?}", file.display(), file.metadata()?.modified()?);
            built.push((artifact.target.name.replace('-', "_"), build, file));
        }
        built.sort();
        let id = digest(built.iter().map(|(_, build, _)| build));
        let folder = home.join("layers").join(&id);
        fs::create_dir_all(&folder)?;
        touch(&folder)?;
        let preserved = |file: &Path| folder.join(file.file_name().unwrap_or_default());
        // rustc and the linker replace a file, and never write into one.
        for (_, _, library) in &built {
            for file in [library, &library.with_extension("rmeta")] {
                if file.exists() && !preserved(file).exists() {
                    fs::hard_link(file, preserved(file))?;
                }
            }
        }

        let root = built.iter().position(|(name, ..)| name.starts_with(wrapper::ROOT_PREFIX));
        let (_, _, library) = built.remove(root.context("cargo did not link the dependencies")?);
        let transitive = built.iter().filter(|(name, ..)| !BUILT_IN.contains(&name.as_str()));
        let mut crates: BTreeMap<_, _> =
            transitive.map(|(name, _, file)| (name.clone(), preserved(file))).collect();
        crates.extend(
            wrapper::direct_crates(project)?.into_iter().map(|(name, file)| (name, preserved(&file))),
        );
        let builds = built.into_iter().map(|(name, build, _)| (name, build)).collect();
        Ok(Self {
            id,
            library: preserved(library),
            crates,
            builds,
            lock_file: project.join("Cargo.lock"),
            folder,
        })
    }

    /// Leaves only the crates that a Cargo project with these dependencies could name.
    pub fn keep_only_direct_crates(&mut self) -> Result<()> {
        let direct = wrapper::direct_crates(self.lock_file.parent().context("a file has a folder")?)?;
        self.crates.retain(|name, _| direct.contains_key(name));
        Ok(())
    }

    pub fn flags(&self) -> Vec<OsString> {
        self.crates
            .iter()
            .flat_map(|(name, file)| extern_flags(name, file))
            .chain([search_flag(&self.folder)])
            .collect()
    }

    /// The crates of an `earlier` layer that this one has another build of, or none.
    pub fn rebuilt_since<'a>(&self, earlier: &'a Layer) -> Vec<&'a str> {
        earlier
            .builds
            .iter()
            .filter(|build| !self.builds.contains(build))
            .map(|(name, _)| name.as_str())
            .collect()
    }
}

/// Kernels share cargo's output folder, and must not rebuild what another is about to preserve.
fn lock(home: &Path, progress: Progress, interrupt: &Interrupt) -> Result<File> {
    let file = File::create(home.join("lock"))?;
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        progress("Waiting for another kernel's build");
        interrupt.check()?;
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(file)
}

fn write_project(home: &Path, dependencies: &Dependencies, earlier: Option<&Layer>) -> Result<PathBuf> {
    let name = format!("{}{}", wrapper::ROOT_PREFIX, digest([dependencies.commands()]));
    let project = home.join("projects").join(&name);
    if project.join("Cargo.toml").exists() {
        return Ok(project);
    }
    // A user's crate that depends on tensorbook gets the runtime's, so cargo need only build this stand-in.
    let stand_in = project.join("tensorbook");
    for folder in [&stand_in, &project.join(".cargo")] {
        fs::create_dir_all(folder)?;
    }
    let package = |name: &str, version: &str| {
        format!(
            "[package]\nname = {name:?}\nversion = {version:?}\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n"
        )
    };
    fs::write(
        stand_in.join("Cargo.toml"),
        package("tensorbook", env!("CARGO_PKG_VERSION")) + "[workspace]\n",
    )?;
    fs::write(stand_in.join("lib.rs"), "")?;
    fs::write(project.join(".cargo/config.toml"), "paths = [\"tensorbook\"]\n")?;
    fs::write(project.join("lib.rs"), "")?;
    // Versions that are loaded already stay as they are, where they can.
    if let Some(earlier) = earlier.filter(|earlier| earlier.lock_file.exists()) {
        fs::copy(&earlier.lock_file, project.join("Cargo.lock"))?;
    }
    let table = toml::Table::from_iter([("dependencies".to_owned(), dependencies.table().clone().into())]);
    let settings = "crate-type = [\"dylib\"]\n[workspace]\nexclude = [\"tensorbook\"]\n[patch.crates-io]\ntensorbook = { path = \"tensorbook\" }\n";
    fs::write(project.join("Cargo.toml"), format!("{}{settings}{table}", package(&name, "0.0.0")))?;
    Ok(project)
}
