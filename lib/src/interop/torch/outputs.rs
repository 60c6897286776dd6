//! The results of a call.

use std::borrow::Cow;
use std::fmt;
use std::ops::Index;
use std::sync::Once;

use smallvec::SmallVec;

use super::Handle;
use super::bridge::{Replies, Reply};
use super::crossing::Crossing;
use crate::base::error::{OrPanic, ensure};
use crate::base::host::{Bundle, Show};
use crate::{Error, Result, Scalar, Storage, Tensor};

/// What an operator or a model returned, with lists, tuples and dictionaries flattened.
///
/// Indexing by position or by name gives the tensors, which share torch's memory.
#[derive(Default)]
pub struct Outputs {
    /// The name of the call in our graph.
    label: &'static str,
    tensors: SmallVec<[Slot; 1]>,
    scalars: Vec<Scalar>,
    strings: Vec<String>,
}

/// A place for a tensor. The name is empty if it has none.
struct Slot {
    name: Cow<'static, str>,
    /// `None` where the tensor says it all.
    handle: Option<Handle>,
    tensor: Result<Tensor>,
    /// A recorded result joins our graph only when it is asked for, since that walks all of torch's.
    joining: Option<Once>,
}

impl Slot {
    fn storage(&self) -> Option<&Storage> {
        self.tensor.as_ref().ok().map(Tensor::raw_storage).or_else(|| self.handle.as_ref()?.storage())
    }
}

impl Outputs {
    /// Reads the replies of a call, whose top-level items are called `names`.
    #[inline]
    pub(super) fn gather(
        replies: Replies,
        names: &'static [String],
        label: &'static str,
        call: &Crossing,
    ) -> Self {
        let mut outputs = Self { label, ..Self::default() };
        let (mut replies, mut names) = (replies.into_iter(), names.iter());
        while replies.len() > 0 {
            outputs.read_item(&mut replies, names.next().map(Cow::from).unwrap_or_default(), call);
        }
        outputs
    }

    fn read_item(
        &mut self,
        replies: &mut impl Iterator<Item = Reply>,
        name: Cow<'static, str>,
        call: &Crossing,
    ) {
        match replies.next() {
            Some(Reply::Tensor(object)) => {
                let (tensor, handle) = call.receive(object, self.tensors.last().and_then(Slot::storage));
                let joining = handle.as_ref().filter(|handle| handle.is_recorded()).map(|_| Once::new());
                self.tensors.push(Slot { name, handle, tensor, joining });
            }
            Some(Reply::None) => {
                let tensor = Err(Error::new("this result is None"));
                self.tensors.push(Slot { name, handle: None, tensor, joining: None });
            }
            Some(Reply::Scalar(scalar)) => self.scalars.push(scalar),
            Some(Reply::Text(text)) => self.strings.push(text),
            Some(Reply::Name(key)) if name.is_empty() => self.read_item(replies, key.into(), call),
            Some(Reply::Name(key)) => self.read_item(replies, format!("{name}.{key}").into(), call),
            Some(Reply::List(len)) => {
                for _ in 0..len {
                    self.read_item(replies, name.clone(), call);
                }
            }
            Some(Reply::Object(_) | Reply::Error(_)) | None => {}
        }
    }

    /// The number of tensor results.
    pub fn len(&self) -> usize {
        self.tensors.len()
    }

    /// Whether there is no tensor result.
    pub fn is_empty(&self) -> bool {
        self.tensors.is_empty()
    }

    /// One tensor result, or an error where indexing would panic.
    pub fn get(&self, at: usize) -> Result<Tensor> {
        self.tensor(at).map(Tensor::shallow_clone)
    }

    /// All the tensor results.
    pub fn tensors(&self) -> Result<Vec<Tensor>> {
        (0..self.len()).map(|at| self.get(at)).collect()
    }

    /// All the tensor results, to take apart: `let [q, r] = torch::call("linalg_qr", (&x,))?.unpack()?`.
    pub fn unpack<const N: usize>(&self) -> Result<[Tensor; N]> {
        let mut tensors = self.exactly(N)?.into_iter();
        Ok(std::array::from_fn(|_| tensors.next().expect("they were counted")))
    }

    fn exactly(&self, count: usize) -> Result<Vec<Tensor>> {
        ensure!(self.len() == count, "expected {count} tensor results, but {}", self.census());
        self.tensors()
    }

    /// One tensor result as torch has it, which may be of a kind that we lack: sparse or quantized.
    pub fn handle(&self, at: usize) -> Result<Handle> {
        self.slot(at)?.handle.clone().map_or_else(|| Handle::new(self.tensor(at)?), Ok)
    }

    /// The results that are numbers or truth values.
    pub fn scalars(&self) -> &[Scalar] {
        &self.scalars
    }

    /// The results that are strings, and the printed form of any other.
    pub fn strings(&self) -> &[String] {
        &self.strings
    }

    fn slot(&self, at: usize) -> Result<&Slot> {
        self.tensors
            .get(at)
            .ok_or_else(|| Error::new(format!("there is no tensor result {at}: {}", self.census())))
    }

    fn tensor(&self, at: usize) -> Result<&Tensor> {
        let slot = self.slot(at)?;
        let tensor = slot.tensor.as_ref().map_err(Error::clone)?;
        if let (Some(handle), Some(joining)) = (&slot.handle, &slot.joining) {
            joining.call_once(|| handle.join_graph(tensor, self.label));
        }
        Ok(tensor)
    }

    fn census(&self) -> String {
        let names: Vec<_> =
            self.tensors.iter().map(|slot| &slot.name).filter(|name| !name.is_empty()).collect();
        let named = if names.is_empty() { String::new() } else { format!(", named {names:?}") };
        let others = if self.scalars.is_empty() { "" } else { "; scalars() has its numbers" };
        format!("the call gave {}{named}{others}", self.len())
    }

    /// The tensors that can be displayed, under their names or positions.
    fn for_display(&self) -> Option<Vec<Tensor>> {
        let labelled = |(at, slot): (usize, &Slot)| {
            let tensor = self.get(at).ok()?;
            let label = if slot.name.is_empty() && self.len() > 1 {
                format!("[{at}]")
            } else {
                slot.name.to_string()
            };
            Some(if label.is_empty() || tensor.name().is_some() { tensor } else { tensor.named(label) })
        };
        let only_tensors = !self.is_empty() && self.scalars.is_empty() && self.strings.is_empty();
        only_tensors.then(|| self.tensors.iter().enumerate().map(labelled).collect())?
    }
}

impl Index<usize> for Outputs {
    type Output = Tensor;

    #[track_caller]
    fn index(&self, at: usize) -> &Tensor {
        self.tensor(at).or_panic("torch")
    }
}

/// By the name in the operator's signature, or by the key in a model's dictionary.
impl Index<&str> for Outputs {
    type Output = Tensor;

    #[track_caller]
    fn index(&self, name: &str) -> &Tensor {
        let at = self.tensors.iter().position(|slot| slot.name == name);
        let at =
            at.ok_or_else(|| Error::new(format!("there is no tensor result {name:?}: {}", self.census())));
        at.and_then(|at| self.tensor(at)).or_panic("torch")
    }
}

impl Show for Outputs {
    fn show(&self) -> Bundle {
        match self.for_display().as_deref() {
            Some([only]) => only.show(),
            Some(several) => several.show(),
            None => Bundle::text(format!("{self:?}")),
        }
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut list = f.debug_list();
        for at in 0..self.len() {
            match self.handle(at) {
                Ok(handle) => list.entry(&handle),
                Err(_) => list.entry(&format_args!("None")),
            };
        }
        for scalar in &self.scalars {
            list.entry(&format_args!("{scalar}"));
        }
        list.entries(&self.strings).finish()
    }
}
