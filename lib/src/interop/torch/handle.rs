//! A tensor that lives in libtorch.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::arguments::Arguments;
use super::bridge::{self, BridgeValue, Entry, Object, Reply};
use super::gradient::Lineage;
use super::{codes, operator};
use crate::base::host::{Bundle, Show};
use crate::interop::{runs_backwards, settle, stand_in};
use crate::{Error, Result, Storage, Tensor, no_grad};

/// A torch tensor: of any dtype or layout that torch has, and with torch's own autograd.
///
/// Cloning it gives another handle to the same tensor.
///
/// ```no_run
/// use tensorbook::prelude::*;
///
/// let w = torch::Handle::new(&Tensor::new([1.0f32, 2.0]))?.with_grad()?;
/// w.call("mul", (&w,))?.call("sum", ())?.backward()?;
/// assert_eq!(w.grad()?.unwrap().to_vec::<f32>(), [2.0, 4.0]);
/// # Ok::<(), tensorbook::Error>(())
/// ```
#[derive(Clone)]
pub struct Handle {
    object: Object,
    /// `None` for a tensor without ordinary memory, such as a sparse one.
    pub(super) memory: Option<Arc<Memory>>,
    /// `None` unless a recorded call made it, or it stands for a recorded tensor of ours.
    pub(super) lineage: Option<Arc<Lineage>>,
}

/// A storage that both libraries use. Each counts writes for its own autograd, and is told of the other's.
pub(super) struct Memory {
    storage: Storage,
    /// A torch tensor in this memory, whose count of writes all its views share.
    witness: Object,
    /// Our count when torch last knew of every write.
    seen: AtomicU64,
}

impl Memory {
    fn new(storage: Storage, witness: &Object) -> Arc<Self> {
        Arc::new(Self { seen: storage.version().into(), storage, witness: witness.clone() })
    }

    pub fn report_our_writes(&self) {
        let version = self.storage.version();
        if self.seen.load(Ordering::Relaxed) != version {
            self.seen.store(version, Ordering::Relaxed);
            self.witness.mark_written();
        }
    }
}

impl Handle {
    /// The torch tensor over the same memory as `tensor`. Gradients flow back to `tensor`.
    ///
    /// torch has no negative strides, so a tensor that has one goes as a read-only copy.
    pub fn new(tensor: &Tensor) -> Result<Self> {
        if runs_backwards(tensor.layout()) { Self::lend_copy(tensor) } else { Self::lend(tensor, None) }
    }

    /// The tensor of ours over the same memory. Gradients flow back into torch's graph.
    pub fn to_tensor(&self) -> Result<Tensor> {
        let tensor = self.values()?;
        if self.is_recorded() {
            self.join_graph(&tensor, "torch");
        }
        Ok(tensor)
    }

    /// Calls an operator with this tensor before the other arguments, and gives its first tensor result.
    pub fn call(&self, name: &str, arguments: impl Arguments) -> Result<Self> {
        self.call_with(name, &arguments)
    }

    fn call_with(&self, name: &str, arguments: &dyn Arguments) -> Result<Self> {
        operator::call(name, &[&self, arguments])?.handle(0)
    }

    /// A new leaf of torch's graph over the same memory.
    pub fn with_grad(&self) -> Result<Self> {
        let leaf = self.ask(bridge::tensors()?.new_leaf, BridgeValue::NONE)?;
        leaf.ok_or_else(|| Error::new("with_grad: torch gave no tensor"))
    }

    /// Whether torch records what is computed from this tensor.
    pub fn requires_grad(&self) -> bool {
        self.object.inspect().requires_grad()
    }

    /// The gradient that `backward` has accumulated in this leaf.
    pub fn grad(&self) -> Result<Option<Tensor>> {
        self.gradient(false)
    }

    /// Forgets the gradient.
    pub fn zero_grad(&self) -> Result<()> {
        self.gradient(true).map(drop)
    }

    pub(super) fn gradient(&self, forget: bool) -> Result<Option<Tensor>> {
        let Some(gradient) = self.ask(bridge::tensors()?.grad, BridgeValue::scalar(forget))? else {
            return Ok(None);
        };
        let dense = if gradient.memory.is_some() { gradient } else { gradient.call("to_dense", ())? };
        dense.values().map(Some)
    }

    fn ask(&self, entry: Entry, option: BridgeValue) -> Result<Option<Self>> {
        match entry.call(&[BridgeValue::tensor(&self.object), option])?.pop() {
            Some(Reply::Tensor(object)) => Ok(Some(Self::adopt(object, [self], None))),
            _ => Ok(None),
        }
    }

    /// Shares the memory of `tensor`, which must not run backwards. A `sibling` is in the same storage.
    pub(super) fn lend(tensor: &Tensor, sibling: Option<&Self>) -> Result<Self> {
        Self::standing_for(tensor, tensor, sibling)
    }

    pub(super) fn lend_copy(tensor: &Tensor) -> Result<Self> {
        Self::standing_for(tensor, &stand_in(tensor.detach().clone())?, None)
    }

    fn standing_for(original: &Tensor, values: &Tensor, sibling: Option<&Self>) -> Result<Self> {
        let node = if original.is_recorded() { original.node() } else { None };
        let object = Object::lend(values, sibling.map(Self::object), node.is_some())?;
        let shared = sibling.and_then(|sibling| sibling.memory.clone());
        let memory = Some(shared.unwrap_or_else(|| Memory::new(values.raw_storage().clone(), &object)));
        let mut handle = Self { object, memory, lineage: None };
        handle.lineage = node.map(|node| Lineage::of_border(node, handle.clone()));
        Ok(handle)
    }

    /// The handle that `tensor` keeps for operators that only read it. It must never reach the user, who could
    /// change its layout.
    #[inline]
    pub(super) fn twin_of(tensor: &Tensor) -> Result<&Self> {
        let twin = match tensor.twin().get() {
            Some(twin) => twin,
            None => Self::lend(tensor, None).map(|twin| tensor.twin().get_or_init(|| Box::new(twin)))?,
        };
        Ok(twin.downcast_ref().expect("only this function makes twins"))
    }

    /// Wraps a tensor from torch, which may be a view of one of its `relatives`, or lie in a known `storage`.
    pub(super) fn adopt<'a>(
        object: Object,
        relatives: impl IntoIterator<Item = &'a Self>,
        storage: Option<&Storage>,
    ) -> Self {
        let view = object.inspect();
        let mut memories = relatives.into_iter().filter_map(|relative| relative.memory.as_ref());
        let shared = memories.find(|memory| view.lies_in(&memory.storage)).cloned();
        let memory =
            shared.or_else(|| Some(Memory::new(storage.cloned().or_else(|| view.adopt())?, &object)));
        Self { object, memory, lineage: None }
    }

    /// The values as a tensor of ours, outside the graph.
    pub(super) fn values(&self) -> Result<Tensor> {
        let view = self.object.inspect();
        if view.is_lazy() && codes::to_dtype(view.scalar_type()).is_ok() {
            return stand_in(no_grad(|| self.call("clone", ()))?.values()?);
        }
        // An operator such as `set_` may have moved the tensor to another storage.
        view.to_tensor(self.storage().filter(|storage| view.lies_in(storage)), None)
    }

    pub(super) fn object(&self) -> &Object {
        &self.object
    }

    pub(super) fn storage(&self) -> Option<&Storage> {
        self.memory.as_ref().map(|memory| &memory.storage)
    }

    /// Waits for our work on the memory, and tells torch's autograd of our writes to it.
    #[inline]
    pub(super) fn hand_over(&self) -> Result<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        memory.report_our_writes();
        settle(&memory.storage)
    }

    /// Notes that the latest write that we counted was torch's own.
    pub(super) fn note_torch_wrote(&self) {
        if let Some(memory) = &self.memory {
            memory.seen.store(memory.storage.version(), Ordering::Relaxed);
        }
    }
}

impl Show for Handle {
    fn show(&self) -> Bundle {
        self.to_tensor().map_or_else(|_| Bundle::text(format!("{self:?}")), |tensor| tensor.show())
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_tensor() {
            Ok(tensor) => tensor.fmt(f),
            Err(error) => write!(f, "torch::Handle ({error})"),
        }
    }
}
