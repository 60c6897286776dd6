//! Copying and removing, in ways that are safe while kernels run.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// Copies a file, or a folder with all that is in it. The umask decides who may read the copy.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let target =
                if entry.depth() == 0 { to.to_owned() } else { to.join(entry.path().strip_prefix(from)?) };
            copy_file(entry.path(), &target).with_context(|| format!("cannot write {}", target.display()))?;
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().context("a file has a folder")?;
    fs::create_dir_all(folder)?;
    let mut original = fs::File::open(from)?;
    let is_program = original.metadata()?.permissions().mode() & 0o100 != 0;
    let permissions = PermissionsExt::from_mode(if is_program { 0o777 } else { 0o666 });
    // A running program cannot be written to, but it can be replaced.
    let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    std::io::copy(&mut original, draft.as_file_mut())?;
    Ok(draft.into_temp_path().persist(to)?)
}

/// Removes a file or folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
