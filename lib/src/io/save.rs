//! Saving, for every format: a file is replaced in one step, or not at all.

use std::fs::{self, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::format::Sink;
use super::{NamedTensors, format};
use crate::base::error::{bail, ensure};
use crate::{Result, Tensor};

/// What is to be saved.
#[derive(Clone, Copy)]
pub(super) enum Content<'a> {
    One(&'a Tensor),
    Many(&'a NamedTensors),
}

impl<'a> Content<'a> {
    /// For a format without names.
    pub fn one(self) -> Result<&'a Tensor> {
        match self.named("").as_slice() {
            [(_, tensor)] => Ok(tensor),
            all => bail!("this format holds one tensor, not {}; use .safetensors, .npz or .pt", all.len()),
        }
    }

    /// For a format that needs names.
    pub fn named(self, fallback: &'a str) -> Vec<(&'a str, &'a Tensor)> {
        match self {
            Self::One(tensor) => vec![(tensor.name().unwrap_or(fallback), tensor)],
            Self::Many(tensors) => tensors.iter().collect(),
        }
    }
}

pub(super) fn save(content: Content, path: &Path) -> Result<()> {
    save_with(path, &|extension, sink| format::writer(extension)?(content, sink))
}

/// Replaces a file by what `write` makes for its extension.
pub(super) fn save_with(path: &Path, write: &dyn Fn(&str, &mut Sink) -> Result<()>) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    replace(path, &|sink| write(&extension, sink))
        .map_err(|error| error.context(format!("cannot save {}", path.display())))
}

fn replace(path: &Path, write: &dyn Fn(&mut Sink) -> Result<()>) -> Result<()> {
    // A link stays a link.
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    ensure!(folder.is_dir(), "the folder {} does not exist", folder.display());
    let old = fs::metadata(&path).ok().map(|old| old.permissions());
    ensure!(!old.as_ref().is_some_and(Permissions::readonly), "the file is read-only");

    let permissions = old.clone().unwrap_or(Permissions::from_mode(0o666));
    let temporary = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    let mut sink = BufWriter::new(temporary.as_file());
    write(&mut sink)?;
    sink.flush()?;
    drop(sink);
    if let Some(old) = old {
        temporary.as_file().set_permissions(old)?;
        // The old content may go only once the new is on the disk.
        temporary.as_file().sync_data()?;
    }
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
