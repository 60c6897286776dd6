//! The prebuilt shared library that cells link against, with the worker that loads it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::cargo::{self, Artifact, Progress};
use super::{Toolchain, numerics};
use crate::digest::digest;
use crate::interrupt::Interrupt;

const MANIFEST: &str = "runtime.json";
pub const CRATE: &str = "tensorbook_runtime";
/// The crates of the runtime that cells can name.
pub const BUILT_IN: [&str; 3] = ["tensorbook", "half", "plotters"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Runtime {
    #[serde(skip)]
    pub folder: PathBuf,
    /// Differs between any two builds that differ.
    pub id: String,
    pub toolchain: Toolchain,
    /// The file of each crate that cells can name.
    crates: BTreeMap<String, PathBuf>,
    /// How the worker links the numerics crate, while the folder that it was built in lasts.
    #[serde(skip)]
    numerics: Vec<OsString>,
}

impl Runtime {
    pub fn open(folder: &Path) -> Result<Self> {
        let manifest = fs::read(folder.join(MANIFEST))
            .with_context(|| format!("no runtime in {}: run `tensorbook install`", folder.display()))?;
        let mut runtime = Self { folder: folder.canonicalize()?, ..serde_json::from_slice(&manifest)? };
        // An installation's own copy of Rust is named from there, so that the whole can be moved.
        if runtime.toolchain.sysroot.is_relative() {
            let home = runtime.folder.parent().context("a runtime is in a folder")?;
            runtime.toolchain = runtime.toolchain.moved_to(&home.join(&runtime.toolchain.sysroot));
        }
        Ok(runtime)
    }

    /// Builds the workspace at `source` in `target`, and fills the empty `folder`.
    pub fn build(
        toolchain: Toolchain,
        source: &Path,
        target: &Path,
        folder: &Path,
        progress: Progress,
        interrupt: Option<&Interrupt>,
    ) -> Result<Self> {
        let mut command = toolchain.cargo();
        command.current_dir(source).args(["rustc", "--package=tensorbook-runtime", "--crate-type=dylib"]);
        cargo::configure(&mut command, target);
        command.args(["--", "-Cprefer-dynamic"]);
        let artifacts = cargo::build(command, progress, interrupt).context("the runtime did not build")?;

        let numerics = numerics::link_flags(&artifacts)?;
        let artifacts = numerics::leave_out(artifacts, &toolchain, source)?;

        let mut crates = BTreeMap::new();
        // A user's settings may leave the library unoptimised, like the crates of build scripts.
        let is_needed = |artifact: &&Artifact| {
            artifact.is_needed_downstream() || BUILT_IN.contains(&artifact.target.name.as_str())
        };
        for artifact in artifacts.iter().filter(is_needed) {
            // The shared library has the code of all the others, so their metadata is enough.
            let file = artifact.file("so").or(artifact.file("rmeta")).context("cargo built no library")?;
            let name = file.file_name().context("a library has a name")?;
            fs::copy(file, folder.join(name))?;
            if artifact.target.name == CRATE
                && let Some(metadata) = separate_metadata(file, target)?
            {
                fs::copy(metadata, folder.join(name).with_extension("rmeta"))?;
            }
            if artifact.target.name == CRATE || BUILT_IN.contains(&artifact.target.name.as_str()) {
                crates.insert(artifact.target.name.clone(), PathBuf::from(name));
            }
        }
        let library = fs::read(folder.join(crates.get(CRATE).context("cargo did not build the runtime")?))?;
        let runtime = Self { folder: folder.to_owned(), id: digest([library]), toolchain, crates, numerics };
        fs::write(runtime.mark(), "")?;
        runtime.link_worker(&runtime.toolchain.shared_std)?;
        runtime.write_manifest()?;
        Ok(runtime)
    }

    /// From now on it runs with a copy of its toolchain, in the folder of this name beside its own.
    pub fn use_copy_of_toolchain(&mut self, name: &str) -> Result<()> {
        let copy = self.toolchain.moved_to(Path::new(name));
        self.link_worker(&Path::new("$ORIGIN/..").join(&copy.shared_std))?;
        self.toolchain = copy;
        self.write_manifest()
    }

    fn write_manifest(&self) -> Result<()> {
        Ok(fs::write(self.folder.join(MANIFEST), serde_json::to_vec_pretty(self)?)?)
    }

    /// A file that only this build has. pip puts another build in the same folder.
    fn mark(&self) -> PathBuf {
        self.folder.join(&self.id)
    }

    /// `shared_std` is where the worker will find that library when it runs.
    fn link_worker(&self, shared_std: &Path) -> Result<()> {
        let main = self.folder.join("worker.rs");
        fs::write(&main, format!("extern crate {};\nfn main() {{ {CRATE}::serve() }}\n", numerics::CRATE))?;
        let mut search = OsString::from("-Clink-arg=-Wl,-rpath,$ORIGIN:");
        search.push(shared_std.parent().context("a file has a folder")?);
        let output = Command::new(self.toolchain.rustc())
            .args(["--edition=2024", "-Cprefer-dynamic", "-Cstrip=symbols", "-o"])
            .args([self.worker(), main.clone(), search.into()])
            .args(self.flags(&[CRATE]))
            .args(&self.numerics)
            .output()?;
        ensure!(
            output.status.success(),
            "the worker did not link: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(fs::remove_file(main)?)
    }

    pub fn worker(&self) -> PathBuf {
        self.folder.join("tensorbook-worker")
    }

    /// What `tensorbook warm` compiled. It goes when the runtime does.
    pub fn warmed_cells(&self) -> PathBuf {
        self.folder.join("cells")
    }

    /// The flags that let rustc find these of the runtime's crates.
    pub fn flags(&self, names: &[&str]) -> Vec<OsString> {
        let named = self.crates.iter().filter(|(name, _)| names.contains(&name.as_str()));
        let externs = named.flat_map(|(name, file)| extern_flags(name, &self.folder.join(file)));
        externs.chain([search_flag(&self.folder)]).collect()
    }

    pub fn check_present(&self) -> Result<()> {
        ensure!(self.mark().exists(), "Tensorbook was reinstalled while this kernel ran: restart the kernel");
        ensure!(self.toolchain.is_present(), "Rust was updated while this kernel ran: restart the kernel");
        Ok(())
    }
}

/// The metadata of a library that does not embed it, as with nightly cargo. Cargo names only a link to the
/// library, in another folder.
fn separate_metadata(library: &Path, target: &Path) -> Result<Option<PathBuf>> {
    let inode = library.metadata()?.ino();
    let stem = format!("lib{CRATE}");
    for entry in WalkDir::new(target.join("release")).into_iter().flatten() {
        let is_link = entry.file_name().as_encoded_bytes().starts_with(stem.as_bytes())
            && entry.metadata()?.ino() == inode;
        if is_link && entry.path().with_extension("rmeta").exists() {
            return Ok(Some(entry.path().with_extension("rmeta")));
        }
    }
    Ok(None)
}

/// Names a crate's file, and its metadata if that is in a file beside it.
pub fn extern_flags(name: &str, file: &Path) -> Vec<OsString> {
    let flag = |file: &Path| [format!("--extern={name}=").as_ref(), file.as_os_str()].into_iter().collect();
    let mut flags = vec![flag(file)];
    let metadata = file.with_extension("rmeta");
    if metadata != file && metadata.exists() {
        flags.push(flag(&metadata));
    }
    flags
}

pub fn search_flag(folder: &Path) -> OsString {
    ["-Ldependency=".as_ref(), folder.as_os_str()].into_iter().collect()
}
