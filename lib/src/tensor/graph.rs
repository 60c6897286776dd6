//! What a tensor remembers of how it was made.

use std::sync::Arc;

use super::Tensor;

#[derive(Default)]
pub(super) struct History {}

pub(crate) struct Node {}

impl History {
    pub fn view_of(_: &Tensor) -> Self {
        Self {}
    }
}

impl Tensor {
    pub(crate) fn node(&self) -> Option<Arc<Node>> {
        None
    }

    pub(crate) fn set_node(&self, _: Option<Arc<Node>>) {}

    /// Whether gradients flow to or through this tensor.
    pub fn requires_grad(&self) -> bool {
        self.node().is_some()
    }

    /// Whether no recorded op made this tensor.
    pub fn is_leaf(&self) -> bool {
        self.grad_fn().is_none()
    }

    /// The name of the recorded op that made this tensor.
    pub fn grad_fn(&self) -> Option<&'static str> {
        None
    }

    /// The gradient that `backward` has accumulated.
    pub fn grad(&self) -> Option<Tensor> {
        None
    }

    /// The same memory, cut off from the graph.
    pub fn detach(&self) -> Self {
        Self::from_inner(self.alias(self.layout().clone(), false))
    }
}
