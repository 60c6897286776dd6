//! Tensors by name, in order.

use std::ops::Index;
use std::path::Path;

use indexmap::IndexMap;

use crate::base::error::{OrPanic, ensure};
use crate::{Error, Result, Tensor};

/// Tensors by name, in the order of their file. `all["w"]` panics where [`get`](Self::get) is an error.
#[derive(Default)]
pub struct NamedTensors {
    tensors: IndexMap<String, Tensor>,
    /// What the file holds that is no tensor of ours, and why.
    pub(crate) left_out: IndexMap<String, Error>,
}

impl NamedTensors {
    /// The tensor of this name, or an error that suggests names like it.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.tensors.get(name).ok_or_else(|| match self.left_out.get(name) {
            Some(reason) => reason.clone().context(format!("`{name}` could not be loaded")),
            None => unknown_name(name, self.names()),
        })
    }

    /// Whether there is a tensor of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    /// Adds a handle to `tensor`, or replaces the one of that name.
    pub fn insert(&mut self, name: &str, tensor: &Tensor) {
        self.tensors.insert(name.to_owned(), tensor.named(name));
    }

    /// The names, in order.
    pub fn names(&self) -> Vec<&str> {
        self.tensors.keys().map(String::as_str).collect()
    }

    /// Each name with its tensor, in order.
    pub fn iter(&self) -> std::vec::IntoIter<(&str, &Tensor)> {
        Vec::from_iter(self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor))).into_iter()
    }

    /// The number of tensors.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    pub(super) fn add_for_saving(&mut self, name: &str, tensor: &Tensor, path: &Path) -> Result<()> {
        ensure!(!self.contains(name), "cannot save {}: two tensors are named `{name}`", path.display());
        self.insert(name, tensor);
        Ok(())
    }
}

pub(super) fn unknown_name(name: &str, names: Vec<&str>) -> Error {
    Error::new(format!("no tensor is named {name:?}; {}", nearest_names(name, names)))
}

pub(super) fn nearest_names(name: &str, mut names: Vec<&str>) -> String {
    const SUGGESTED: usize = 5;
    let lead = if names.len() > SUGGESTED { "the nearest names are" } else { "the names are" };
    let wanted = name.to_lowercase();
    names.sort_by_cached_key(|known| {
        let known = known.to_lowercase();
        (!known.contains(&wanted), strsim::levenshtein(&wanted, &known))
    });
    names.truncate(SUGGESTED);
    format!("{lead} {names:?}")
}

impl Index<&str> for NamedTensors {
    type Output = Tensor;

    #[track_caller]
    fn index(&self, name: &str) -> &Tensor {
        self.get(name).or_panic("index")
    }
}

impl<'a> IntoIterator for &'a NamedTensors {
    type Item = (&'a str, &'a Tensor);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl IntoIterator for NamedTensors {
    type Item = (String, Tensor);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        Vec::from_iter(self.tensors).into_iter()
    }
}
