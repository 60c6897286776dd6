//! Saving, for every format: a file is replaced in one step, or not at all.

use std::path::Path;

use super::format::Sink;
use super::{NamedTensors, format};
use crate::base::error::bail;
use crate::base::replace::replace_file;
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
    replace_file(path, &|sink| write(&extension, sink))
        .map_err(|error| error.context(format!("cannot save {}", path.display())))
}
