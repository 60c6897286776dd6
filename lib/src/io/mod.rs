//! Tensor files: NumPy's, PyTorch's, safetensors, tables of text and images. Loading never runs code.
//!
//! ```
//! use tensorbook::prelude::*;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("model.safetensors");
//!
//! Tensor::save_multi([("w", Tensor::eye(2)), ("b", Tensor::zeros([2]))], &path)?;
//! let model = Tensor::load_multi(&path)?;
//! assert_eq!(model["w"].to_vec::<f32>(), [1.0, 0.0, 0.0, 1.0]);
//! # Ok::<(), tensorbook::Error>(())
//! ```

mod archive;
mod block;
mod catalog;
mod exif;
mod file;
mod float8;
mod format;
mod gzip;
mod idx;
mod image;
mod map;
mod named;
mod npy;
mod safetensors;
mod save;
mod shards;
mod table;
mod text;
mod torch;

use std::borrow::Borrow;
use std::path::Path;

pub use file::TensorFile;
pub use named::NamedTensors;
pub(crate) use named::{dotted, unknown_name};
pub(crate) use table::Column;
pub use table::Table;
pub use text::Csv;

use crate::{Error, Result, Tensor};
use save::Content;

impl Tensor {
    /// The only tensor of a file. Its content tells the format, whatever its name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        TensorFile::open(path)?.only()
    }

    /// Every tensor of a file, a model's folder or an index of shards, by name and in order. [`TensorFile`] lists
    /// or picks them without reading all.
    pub fn load_multi(path: impl AsRef<Path>) -> Result<NamedTensors> {
        TensorFile::open(path)?.load()
    }

    /// Saves in the format that the extension names. An existing file is replaced in one step, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save::save(Content::One(self), path.as_ref())
    }

    /// As [`save`](Self::save), for pairs of a name and a tensor.
    pub fn save_multi(
        tensors: impl IntoIterator<Item = (impl AsRef<str>, impl Borrow<Self>)>,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        let mut named = NamedTensors::default();
        for (name, tensor) in tensors {
            named.add_for_saving(name.as_ref(), tensor.borrow(), path.as_ref())?;
        }
        named.save(path)
    }
}

/// Turns another library's error into ours.
fn foreign(error: impl std::fmt::Display) -> Error {
    Error::new(error.to_string())
}
