//! Where compiled code is kept between runs. The kernel compiles this file too.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{Error, Result};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};

const REMEDY: &str = "set TENSORBOOK_CACHE_DIR to a new folder of your own";
const PRIVATE: u32 = 0o700;

fn root() -> Result<PathBuf> {
    let chosen = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let caches = || chosen("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let root = chosen("TENSORBOOK_CACHE_DIR").or_else(|| Some(caches()?.join("tensorbook")));
    std::path::absolute(root.ok_or_else(|| Error::other(format!("there is no home folder: {REMEDY}")))?)
}

/// The place of a folder in the user's cache, which may not exist yet.
pub(crate) fn path(name: &str) -> Result<PathBuf> {
    Ok(root()?.join(name))
}

/// Creates that folder if need be. What is in it gets run and holds the user's code, so it is private.
pub(crate) fn folder(name: &str) -> Result<PathBuf> {
    let folder = path(name)?;
    let made = make_private(&root()?, &folder);
    made.map_err(|error| Error::other(format!("{}: {error}: {REMEDY}", folder.display())))?;
    Ok(folder)
}

fn make_private(root: &Path, folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(folder)?;
    let metadata = folder.metadata()?;
    let mut is_open = metadata.uid() != geteuid().as_raw() || metadata.mode() & 0o022 != 0;
    for above in folder.ancestors().skip(1).take_while(|above| above.starts_with(root)) {
        is_open |= others_can_rename_in(above)?;
    }
    if is_open {
        return Err(Error::other("other users can write to it"));
    }
    match metadata.mode() & 0o077 {
        0 => Ok(()),
        _ => fs::set_permissions(folder, Permissions::from_mode(PRIVATE)),
    }
}

/// If so, they could put a folder of theirs in the place of ours.
fn others_can_rename_in(folder: &Path) -> Result<bool> {
    const STICKY: u32 = 0o1000;
    let metadata = folder.metadata()?;
    // Many systems give each user a group of their own, and let it write.
    let writers = if metadata.gid() == getegid().as_raw() { 0o002 } else { 0o022 };
    let is_open = metadata.mode() & writers != 0 && metadata.mode() & STICKY == 0;
    Ok(is_open || ![0, geteuid().as_raw()].contains(&metadata.uid()))
}
