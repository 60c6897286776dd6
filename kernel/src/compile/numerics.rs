//! The crate behind decompositions and FFT. The worker links it, and the runtime only calls its symbols.
//!
//! So neither it nor its dependencies are among the crates whose metadata rustc loads for a cell.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Toolchain;
use super::cargo::Artifact;
use super::runtime::{extern_flags, search_flag};

pub const CRATE: &str = "tensorbook_numerics";

/// The flags that let rustc link it from where cargo built it.
pub fn link_flags(artifacts: &[Artifact]) -> Result<Vec<OsString>> {
    let library = artifacts.iter().find(|artifact| artifact.target.name == CRATE);
    let library =
        library.and_then(|artifact| artifact.file("rlib")).context("cargo did not build numerics")?;
    let libraries = artifacts.iter().filter(|artifact| artifact.target.name != super::runtime::CRATE);
    let folders: BTreeSet<_> =
        libraries.filter_map(|artifact| artifact.file("rlib").or(artifact.file("so"))?.parent()).collect();
    Ok(folders.into_iter().map(search_flag).chain(extern_flags(CRATE, library)).collect())
}

/// Drops the artifacts that only it needs, from a build of the workspace at `source`.
pub fn leave_out(
    mut artifacts: Vec<Artifact>,
    toolchain: &Toolchain,
    source: &Path,
) -> Result<Vec<Artifact>> {
    let mut command = toolchain.cargo();
    command.current_dir(source).args(["tree", "--package=tensorbook-runtime", "--prune=tensorbook-numerics"]);
    let output = command.args(["--edges=normal", "--prefix=none", "--format={lib}"]).output()?;
    ensure!(output.status.success(), "cargo tree failed: {}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout)?;
    let others: BTreeSet<_> = listing.split_whitespace().collect();
    artifacts.retain(|artifact| others.contains(artifact.target.name.as_str()));
    Ok(artifacts)
}
