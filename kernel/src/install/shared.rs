//! An installation that other users run: who may read it, and cells that are compiled once for all.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::fs::Mode;

use crate::installation::{Installation, files};

/// From here on, everyone may read what this process writes, and nobody else may change it.
pub fn write_for_everyone() {
    rustix::process::umask(Mode::from_raw_mode(0o022));
}

/// The outermost folder that keeps other users from `path`.
pub fn barrier(path: &Path) -> Option<&Path> {
    let is_closed = |folder: &&Path| folder.metadata().is_ok_and(|m| m.permissions().mode() & 0o001 == 0);
    path.ancestors().filter(is_closed).last()
}

/// Runs notebooks, and keeps their compiled cells in the installation.
pub fn warm(notebooks: &[PathBuf]) -> Result<()> {
    let installation = Installation::current()?;
    let runtime = installation.installed_runtime()?;
    ensure!(runtime.toolchain.is_present(), "Rust has been updated: run `tensorbook install` first");
    if installation.is_shared() || installation.is_wheel() {
        write_for_everyone();
    }
    let cache = tempfile::tempdir_in(installation.home())
        .with_context(|| format!("only the owner of {} can warm it", installation.prefix.display()))?;
    let status = Command::new(installation.program())
        .args(["test", "--lax", "--kernel", "tensorbook", "--"])
        .args(notebooks)
        .env("TENSORBOOK_CACHE_DIR", cache.path())
        .env("JUPYTER_PATH", installation.jupyter_data())
        .status()?;
    let cells = cache.path().join("cells");
    if cells.exists() {
        files::copy(&cells, &runtime.warmed_cells())?;
    }
    ensure!(status.success(), "only the cells that ran are warm");
    println!("Their compiled cells are in {}", runtime.warmed_cells().display());
    Ok(())
}
