//! Joins our graph and torch's, so that gradients cross the border in both directions.
//!
//! A recorded tensor of ours becomes a leaf of torch's graph. A result that torch recorded becomes a node of ours,
//! whose rule runs torch's backward pass and collects the gradients of those leaves.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::Handle;
use super::bridge::{self, BridgeValue};
use super::handle::Memory;
use crate::base::error::OrPanic;
use crate::tensor::graph::{Backward, Node, Rule};
use crate::{Layout, Result, Tensor, is_grad_enabled, no_grad};

/// What a recorded torch tensor was computed from.
#[derive(Default)]
pub(super) struct Lineage {
    parents: Vec<Arc<Lineage>>,
    /// The memory that torch may have saved for the backward pass.
    memories: Vec<Arc<Memory>>,
    border: Option<Border>,
    /// Whether this or an ancestor is a border.
    has_border: bool,
}

/// A node of our graph, and the leaf that stands for it in torch's.
struct Border {
    node: Arc<Node>,
    leaf: Handle,
}

impl Lineage {
    pub fn of_border(node: Arc<Node>, leaf: Handle) -> Arc<Self> {
        let border = Some(Border { node, leaf });
        Arc::new(Self { parents: Vec::new(), memories: Vec::new(), border, has_border: true })
    }

    pub fn of_call<'a>(inputs: impl Iterator<Item = &'a Handle> + Clone, result: &'a Handle) -> Arc<Self> {
        let parents: Vec<_> = inputs.clone().filter_map(|input| input.lineage.clone()).collect();
        let memories = inputs.chain([result]).filter_map(|handle| handle.memory.clone()).collect();
        let has_border = parents.iter().any(|parent| parent.has_border);
        Arc::new(Self { parents, memories, border: None, has_border })
    }
}

/// Takes a chain apart in a loop, where the derived drop would overflow the stack.
impl Drop for Lineage {
    fn drop(&mut self) {
        while let Some(parent) = self.parents.pop() {
            if let Some(mut parent) = Arc::into_inner(parent) {
                self.parents.append(&mut parent.parents);
            }
        }
    }
}

/// The gradients from one backward pass through torch, which our engine asks for one at a time.
struct Pending {
    /// The storage, version and layout of the gradient that they came from.
    seed: (u64, u64, Layout),
    gradients: Vec<Option<Tensor>>,
}

impl Handle {
    /// Runs torch's backward pass from this single value. Gradients accumulate in the handles made
    /// [`with_grad`](Self::with_grad), and flow on into any tensors of ours that it was computed from.
    #[track_caller]
    pub fn backward(&self) -> Result<()> {
        let gradients = self.pull_back(None, false).map_err(|error| error.context("backward"))?;
        if self.reaches_our_graph() {
            let root = Tensor::new(0.0f32);
            attach(&root, "torch", self.border_nodes(), move |_, at| gradients[at].shallow_clone());
            root.backward();
        }
        Ok(())
    }

    pub(super) fn reaches_our_graph(&self) -> bool {
        self.lineage.as_ref().is_some_and(|lineage| lineage.has_border)
    }

    /// Gives `tensor`, which has the values of this recorded handle, a node called `label` in our graph.
    pub(super) fn join_graph(&self, tensor: &Tensor, label: &'static str) {
        let mut inputs = self.border_nodes();
        if inputs.is_empty() {
            // The engine visits a node only for the sake of its inputs.
            inputs.extend(Tensor::new(0.0f32).with_grad().node());
        }
        let (root, pending) = (self.clone(), Mutex::new(None));
        attach(tensor, label, inputs, move |backward, at| {
            let mut pending = pending.lock().unwrap_or_else(PoisonError::into_inner);
            let gradient = root.gradient_of_border(at, backward.grad, &mut pending);
            once_only(gradient.map_err(|error| error.context(label)).or_panic("backward"), backward)
        });
    }

    /// Whether what is computed from this tensor is recorded now.
    pub(super) fn is_recorded(&self) -> bool {
        is_grad_enabled() && self.requires_grad()
    }

    fn gradient_of_border(&self, at: usize, grad: &Tensor, pending: &mut Option<Pending>) -> Result<Tensor> {
        let seed = (grad.raw_storage().id(), grad.raw_storage().version(), grad.layout().clone());
        let current = pending.as_mut().filter(|pending| pending.seed == seed);
        if let Some(gradient) = current.and_then(|pending| pending.gradients.get_mut(at)?.take()) {
            return Ok(gradient);
        }
        let mut gradients: Vec<_> = self.pull_back(Some(grad), true)?.into_iter().map(Some).collect();
        let gradient = gradients.get_mut(at).and_then(Option::take);
        *pending = Some(Pending { seed, gradients });
        Ok(gradient.unwrap_or_else(|| Tensor::new(0.0f32)))
    }

    /// Runs torch's backward pass, and takes the gradient of each border.
    fn pull_back(&self, grad: Option<&Tensor>, keep_graph: bool) -> Result<Vec<Tensor>> {
        let ancestors = self.ancestors();
        for memory in ancestors.iter().flat_map(|lineage| &lineage.memories) {
            memory.report_our_writes();
        }
        // torch may keep the gradient that it is given, and add to it later.
        let seed = grad.map(|grad| Self::new(&grad.detach().clone())).transpose()?;
        seed.iter().chain([self]).try_for_each(Self::hand_over)?;
        let seed_value = seed.as_ref().map_or(BridgeValue::NONE, |seed| BridgeValue::tensor(seed.object()));
        let arguments = [BridgeValue::tensor(self.object()), seed_value, BridgeValue::scalar(keep_graph)];
        let outcome = bridge::tensors()?.backward.call(&arguments);

        // Even a failed pass must leave no gradient behind for the next.
        let borders = ancestors.iter().filter_map(|lineage| lineage.border.as_ref());
        let gradients: Vec<_> = borders.map(Border::take_gradient).collect();
        outcome.and_then(|_| gradients.into_iter().collect())
    }

    fn border_nodes(&self) -> Vec<Arc<Node>> {
        self.ancestors().iter().filter_map(|lineage| Some(lineage.border.as_ref()?.node.clone())).collect()
    }

    /// This tensor's lineage and all before it, each once, and always in the same order.
    fn ancestors(&self) -> Vec<&Lineage> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let mut waiting: Vec<_> = self.lineage.iter().collect();
        while let Some(lineage) = waiting.pop() {
            if seen.insert(Arc::as_ptr(lineage)) {
                found.push(&**lineage);
                waiting.extend(&lineage.parents);
            }
        }
        found
    }
}

impl Border {
    fn take_gradient(&self) -> Result<Tensor> {
        match no_grad(|| self.leaf.gradient(true))? {
            Some(gradient) => Ok(gradient),
            None => Ok(self.leaf.values()?.zeros_like()),
        }
    }
}

fn attach(
    tensor: &Tensor,
    label: &'static str,
    inputs: Vec<Arc<Node>>,
    derivative: impl Fn(&Backward, usize) -> Tensor + Send + Sync + 'static,
) {
    let rule = Rule { saved: Default::default(), derivative: Box::new(derivative) };
    tensor.set_node(Some(Node::new(Some(label), tensor, inputs.into_iter().map(Some).collect(), Some(rule))));
}

/// Where the backward pass is itself recorded, makes a second derivative an error, and not a silent zero.
fn once_only(gradient: Tensor, backward: &Backward) -> Tensor {
    if is_grad_enabled() {
        let label = backward.node.op.unwrap_or_default();
        attach(&gradient, "torch backward", vec![backward.node.clone()], move |_, _| {
            panic!(
                "backward: second derivatives do not cross into {label}; write that step with tensor methods"
            )
        });
    }
    gradient
}
