//! The source of the runtime, which the program carries so that it can install itself with no checkout.
//!
//! `kernel/bundled` links to it. Its manifests have another name there, since `cargo package` leaves out
//! every folder that has a `Cargo.toml`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::Dir;

const MEMBERS: [&str; 2] = ["lib", "kernel/runtime"];

/// Writes it to a new folder, as a workspace of the library and the runtime.
pub fn unpack(bundled: &Dir, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    bundled.extract(folder)?;
    for package in MEMBERS.into_iter().chain([""]).map(|member| folder.join(member)) {
        fs::rename(package.join("Cargo.manifest"), package.join("Cargo.toml"))?;
    }
    let path = folder.join("Cargo.toml");
    let mut manifest: toml::Table = fs::read_to_string(&path)?.parse()?;
    manifest.get_mut("workspace").context("it is a workspace")?["members"] = MEMBERS.to_vec().into();
    Ok(fs::write(path, manifest.to_string())?)
}
