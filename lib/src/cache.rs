//! Where compiled code is kept between runs.
#![allow(unsafe_code)]

use std::env;
use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::error::ensure;
use crate::{Error, Result};

const REMEDY: &str = "set TENSORBOOK_CACHE_DIR to a folder of your own";

/// The place of a folder in the user's cache, which may not exist yet.
pub(crate) fn path(name: &str) -> Result<PathBuf> {
    let chosen = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let caches = || chosen("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    let root = chosen("TENSORBOOK_CACHE_DIR").or_else(|| Some(caches()?.join("tensorbook")));
    let root = root.ok_or_else(|| Error::new(format!("there is no home folder; {REMEDY}")))?;
    Ok(std::path::absolute(root.join(name))?)
}

/// Creates that folder if need be. What is in it gets run, so nobody else may write to it.
pub(crate) fn folder(name: &str) -> Result<PathBuf> {
    let folder = path(name)?;
    make_private(&folder).map_err(|error| Error::new(format!("{}: {error}; {REMEDY}", folder.display())))?;
    Ok(folder)
}

fn make_private(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // SAFETY: it takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    let metadata = folder.metadata()?;
    ensure!(metadata.uid() == user && metadata.mode() & 0o022 == 0, "other users can write to it");
    Ok(())
}
