//! What a tensor remembers of how it was made.
//!
//! Nodes point only at older nodes, and hold values only through detached tensors, so the graph has no cycles.

use std::cell::Cell;
use std::panic::Location;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use smallvec::SmallVec;

use super::{Inner, Tensor};
use crate::layout::Dims;
use crate::{DType, Device};

thread_local! {
    /// Whether ops on this thread are recorded.
    pub(crate) static RECORDING: Cell<bool> = const { Cell::new(true) };
}

/// A tensor's place in the graph.
#[derive(Default)]
pub(super) struct History {
    /// Whether there is a node, which spares untracked tensors the lock.
    tracked: AtomicBool,
    node: Mutex<Option<Arc<Node>>>,
    /// For a view, the tensor whose node stands for the whole memory.
    pub base: Option<Tensor>,
    /// For a base, how many recorded writes it has had. For a view, how many of those its node knows of.
    rewrites: AtomicU64,
    twin: Twin,
}

/// What stands for a tensor in another library, kept from one call to the next.
pub(crate) type Twin = std::sync::OnceLock<Box<dyn std::any::Any + Send + Sync>>;

impl History {
    #[inline]
    pub fn view_of(parent: &Tensor) -> Self {
        if !RECORDING.get() && parent.requires_grad() {
            return Self::default();
        }
        let base = parent.base().unwrap_or(parent);
        let rewrites = base.inner().history.rewrites.load(Ordering::Relaxed).into();
        Self { base: Some(base.shallow_clone()), rewrites, ..Self::default() }
    }
}

/// One value in the graph: a leaf, or the result of an op.
pub(crate) struct Node {
    /// `None` for a leaf.
    pub op: Option<&'static str>,
    pub location: &'static Location<'static>,
    /// Later nodes have higher numbers.
    pub number: u64,
    pub shape: Dims<usize>,
    pub dtype: DType,
    pub device: Device,
    /// The node of each input that needs a gradient.
    pub inputs: SmallVec<[Option<Arc<Node>>; 3]>,
    pub state: Mutex<NodeState>,
}

#[derive(Default)]
pub(crate) struct NodeState {
    /// Gone once `backward` has released what it saved.
    pub rule: Option<Arc<Rule>>,
    pub grad: Option<Tensor>,
    pub retains_grad: bool,
    pub hooks: Vec<Arc<Hook>>,
    /// The name that a handle to this value was last given.
    pub name: Option<Box<str>>,
}

/// Sees a node's gradient, and may give another in its place.
pub(crate) type Hook = dyn Fn(&Tensor) -> Option<Tensor> + Send + Sync;

/// The gradient of the input with the given number. It may keep the broadcast shape and dtype of the result.
pub(crate) type Derivative = dyn Fn(&Backward, usize) -> Tensor + Send + Sync;

/// How to send a gradient through an op.
pub(crate) struct Rule {
    pub saved: SmallVec<[Saved; 2]>,
    pub derivative: Box<Derivative>,
}

/// A value that a rule needs, and the version that its storage had.
pub(crate) struct Saved {
    /// The number of the input, or `None` for the result.
    pub input: Option<usize>,
    pub value: Tensor,
    pub version: u64,
}

/// What a rule is given.
pub(crate) struct Backward<'a> {
    /// The gradient of the result.
    pub grad: &'a Tensor,
    pub node: &'a Arc<Node>,
    pub rule: &'a Rule,
}

impl Backward<'_> {
    /// An input that the op asked to keep.
    pub fn input(&self, input: usize) -> Tensor {
        self.saved(Some(input), self.node.inputs[input].as_ref())
    }

    /// The result, if the op asked to keep it.
    pub fn result(&self) -> Tensor {
        self.saved(None, Some(self.node))
    }

    /// The shape of an input that needs a gradient.
    pub fn shape(&self, input: usize) -> &[usize] {
        &self.node.inputs[input].as_ref().expect("the input needs a gradient").shape
    }

    fn saved(&self, input: Option<usize>, node: Option<&Arc<Node>>) -> Tensor {
        let saved =
            self.rule.saved.iter().find(|saved| saved.input == input).expect("the op kept this value");
        if !RECORDING.get() {
            return saved.value.shallow_clone();
        }
        let value = saved.value.detach();
        value.set_node(node.cloned());
        value
    }
}

impl Node {
    /// A node for a value like `tensor`, made at the caller's line.
    #[track_caller]
    pub fn new(
        op: Option<&'static str>,
        tensor: &Tensor,
        inputs: SmallVec<[Option<Arc<Node>>; 3]>,
        rule: Option<Rule>,
    ) -> Arc<Self> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            op,
            location: Location::caller(),
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            shape: Dims::from_slice(tensor.dims()),
            dtype: tensor.dtype(),
            device: tensor.device(),
            inputs,
            state: Mutex::new(NodeState { rule: rule.map(Arc::new), ..NodeState::default() }),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, NodeState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Takes a chain apart in a loop, where the derived drop would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.inputs);
        while let Some(input) = orphans.pop() {
            if let Some(mut node) = input.and_then(Arc::into_inner) {
                orphans.append(&mut node.inputs);
            }
        }
    }
}

impl Tensor {
    /// For a view, the tensor whose node stands for the whole memory.
    pub(crate) fn base(&self) -> Option<&Self> {
        self.inner().history.base.as_ref()
    }

    pub(crate) fn twin(&self) -> &Twin {
        &self.inner().history.twin
    }

    /// The base, if a recorded write has changed it since this view's node was made.
    fn rewritten_base(&self) -> Option<&Self> {
        let rewrites = |tensor: &Self| tensor.inner().history.rewrites.load(Ordering::Acquire);
        self.base().filter(|base| rewrites(base) != rewrites(self))
    }

    #[track_caller]
    pub(crate) fn node(&self) -> Option<Arc<Node>> {
        let history = &self.inner().history;
        if let Some(base) = self.rewritten_base() {
            // The count comes last, so that another thread never takes the old node for the new.
            let rewrites = base.inner().history.rewrites.load(Ordering::Acquire);
            self.set_node(Some(self.node_within(base)));
            history.rewrites.store(rewrites, Ordering::Release);
        }
        let tracked = history.tracked.load(Ordering::Relaxed);
        tracked.then(|| history.node.lock().unwrap_or_else(PoisonError::into_inner).clone()).flatten()
    }

    pub(crate) fn set_node(&self, node: Option<Arc<Node>>) {
        let history = &self.inner().history;
        history.tracked.store(node.is_some(), Ordering::Relaxed);
        *history.node.lock().unwrap_or_else(PoisonError::into_inner) = node;
    }

    /// Gives a base the node of a recorded write, which its views then follow.
    pub(crate) fn rewrite_node(&self, node: Arc<Node>) {
        self.set_node(Some(node));
        self.inner().history.rewrites.fetch_add(1, Ordering::Relaxed);
    }

    /// Whether gradients flow to or through this tensor.
    #[inline]
    pub fn requires_grad(&self) -> bool {
        self.inner().history.tracked.load(Ordering::Relaxed) || self.rewritten_base().is_some()
    }

    /// Whether no recorded op made this tensor.
    pub fn is_leaf(&self) -> bool {
        self.grad_fn().is_none()
    }

    /// The name of the recorded op that made this tensor.
    pub fn grad_fn(&self) -> Option<&'static str> {
        self.node()?.op
    }

    /// The gradient that `backward` has accumulated in a leaf, or in a tensor that asked to `retain_grad`.
    pub fn grad(&self) -> Option<Tensor> {
        self.node()?.state().grad.as_ref().map(Self::shallow_clone)
    }

    /// Forgets the gradient, so that the next `backward` starts from nothing.
    pub fn zero_grad(&self) {
        let _forgotten = self.node().and_then(|node| node.state().grad.take());
    }

    /// Asks `backward` to keep the gradient of this intermediate result too.
    #[track_caller]
    pub fn retain_grad(&self) {
        let Some(node) = self.node() else {
            panic!("retain_grad: {} does not come from a tensor made with_grad()", self.describe())
        };
        node.state().retains_grad = true;
    }

    /// A new leaf over the same memory: `backward` will compute its gradient.
    #[must_use = "this returns the tracked tensor and leaves the original as it is"]
    #[track_caller]
    pub fn with_grad(&self) -> Self {
        assert!(
            self.dtype().is_inexact(),
            "with_grad: only floats have gradients, and this is {}; use .to(DType::F32) first",
            self.describe()
        );
        let name = self.inner().name.clone();
        let leaf = Self::from_inner(Inner { name, ..self.alias(self.layout().clone(), false) });
        let node = Node::new(None, &leaf, SmallVec::new(), None);
        node.state().name = leaf.name().map(Box::from);
        leaf.set_node(Some(node));
        leaf
    }

    /// The same memory, cut off from the graph.
    pub fn detach(&self) -> Self {
        Self::from_inner(self.alias(self.layout().clone(), false))
    }
}
