//! Tensors by name, in order.

use std::ops::Index;
use std::path::Path;

use indexmap::IndexMap;

use super::save::{Content, save};
use crate::base::error::{OrPanic, ensure};
use crate::{Error, Result, Tensor};

/// Tensors by name, in the order of their file. `all["w"]` panics where [`get`](Self::get) is an error.
///
/// `clone` copies the elements, as it does for a tensor, so a clone is a snapshot.
#[derive(Default)]
pub struct NamedTensors {
    tensors: IndexMap<String, Tensor>,
    /// What the file holds that is no tensor of ours, and why.
    pub(crate) left_out: IndexMap<String, Error>,
}

impl NamedTensors {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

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
    pub fn insert(&mut self, name: impl AsRef<str>, tensor: impl AsRef<Tensor>) {
        self.put(name.as_ref(), tensor.as_ref());
    }

    fn put(&mut self, name: &str, tensor: &Tensor) {
        self.left_out.shift_remove(name);
        self.tensors.insert(name.to_owned(), tensor.named(name));
    }

    /// Adds a handle to each of `others`, under `prefix` and a dot. [`prefix`](Self::prefix) gives them back.
    pub fn insert_all(&mut self, prefix: &str, others: &Self) {
        for (name, tensor) in others {
            self.put(&dotted(prefix.trim_end_matches('.'), name), tensor);
        }
    }

    /// Takes out the tensor of this name.
    pub fn remove(&mut self, name: &str) -> Option<Tensor> {
        self.tensors.shift_remove(name)
    }

    /// Handles to the tensors under `prefix`, named without it. It panics if there is none.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let all = NamedTensors::from_iter([("h.1.weight", Tensor::eye(2)), ("h.10.weight", Tensor::eye(3))]);
    /// assert_eq!(all.prefix("h.1").names(), ["weight"]);
    /// ```
    #[track_caller]
    pub fn prefix(&self, prefix: &str) -> Self {
        let (start, mut view) = (&format!("{}.", prefix.trim_end_matches('.')), Self::new());
        for (name, tensor) in self {
            if let Some(rest) = name.strip_prefix(start) {
                view.put(rest, tensor);
            }
        }
        for (name, reason) in &self.left_out {
            view.left_out.extend(name.strip_prefix(start).map(|rest| (rest.to_owned(), reason.clone())));
        }
        assert!(!view.is_empty(), "prefix: {}", unknown_name(&format!("{start}*"), self.names()));
        view
    }

    /// Saves them all, as [`Tensor::save`] does one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save(Content::Many(self), path.as_ref())
    }

    /// The names, in order.
    pub fn names(&self) -> Vec<&str> {
        self.tensors.keys().map(String::as_str).collect()
    }

    /// Each name with its tensor, in order.
    pub fn iter(&self) -> std::vec::IntoIter<(&str, &Tensor)> {
        Vec::from_iter(self.tensors.iter().map(|(name, tensor)| (name.as_str(), tensor))).into_iter()
    }

    pub(crate) fn tensors_mut(&mut self) -> impl Iterator<Item = &mut Tensor> {
        self.tensors.values_mut()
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

/// The name of a part of `parent`. Either may be empty.
pub(crate) fn dotted(parent: &str, name: &str) -> String {
    if parent.is_empty() || name.is_empty() { format!("{parent}{name}") } else { format!("{parent}.{name}") }
}

pub(crate) fn unknown_name(name: &str, names: Vec<&str>) -> Error {
    Error::new(format!("no tensor is named {name:?}; {}", nearest_names(name, names)))
}

pub(super) fn nearest_names(name: &str, mut names: Vec<&str>) -> String {
    const SUGGESTED: usize = 5;
    let lead = if names.len() > SUGGESTED { "the nearest names are" } else { "the names are" };
    let wanted = name.trim_end_matches('*').to_lowercase();
    names.sort_by_cached_key(|known| {
        let known = known.to_lowercase();
        (!known.contains(&wanted), strsim::levenshtein(&wanted, &known))
    });
    names.truncate(SUGGESTED);
    format!("{lead} {names:?}")
}

impl Clone for NamedTensors {
    #[track_caller]
    fn clone(&self) -> Self {
        let mut copy = Self { tensors: IndexMap::new(), left_out: self.left_out.clone() };
        for (name, tensor) in self {
            copy.insert(name, tensor.clone());
        }
        copy
    }
}

impl<N: AsRef<str>, T: AsRef<Tensor>> Extend<(N, T)> for NamedTensors {
    fn extend<I: IntoIterator<Item = (N, T)>>(&mut self, pairs: I) {
        for (name, tensor) in pairs {
            self.insert(name, tensor);
        }
    }
}

impl<N: AsRef<str>, T: AsRef<Tensor>> FromIterator<(N, T)> for NamedTensors {
    fn from_iter<I: IntoIterator<Item = (N, T)>>(pairs: I) -> Self {
        let mut all = Self::new();
        all.extend(pairs);
        all
    }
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
