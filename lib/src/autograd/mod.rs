//! Reverse-mode differentiation: walks the graph that ops record.

mod custom;
mod engine;

pub use custom::{HookHandle, HookResult};
use engine::{Graph, propagate};

use crate::base::scoped;
use crate::ops::argument::tensor_list;
use crate::ops::record::DETECTING;
use crate::tensor::graph::RECORDING;
use crate::{Tensor, Tensors};

/// Runs `body` without recording its ops on this thread: for updating weights, and for inference.
///
/// ```
/// # use tensorbook::prelude::*;
/// let w = Tensor::new([1.0f32, 2.0]).with_grad();
/// (&w * &w).sum().backward();
/// no_grad(|| w.sub_(w.grad().unwrap() * 0.25));
/// assert_eq!(w.to_vec::<f32>(), [0.5, 1.0]);
/// ```
pub fn no_grad<R>(body: impl FnOnce() -> R) -> R {
    scoped::with(&RECORDING, false, body)
}

/// Whether ops on this thread are being recorded.
pub fn is_grad_enabled() -> bool {
    RECORDING.get()
}

/// Runs `body`, and panics at the first op that makes a NaN, forwards or backwards, naming it and its line.
pub fn detect_anomaly<R>(body: impl FnOnce() -> R) -> R {
    scoped::with(&DETECTING, true, body)
}

impl Tensor {
    /// Adds the gradient of this single value to [`grad`](Self::grad) of each leaf that it came from, and
    /// releases the values that the graph saved.
    #[track_caller]
    pub fn backward(&self) {
        self.accumulate(self.unit_seed("backward"), Graph::Release);
    }

    /// As [`backward`](Self::backward), but the graph can be used again.
    #[track_caller]
    pub fn backward_retain(&self) {
        self.accumulate(self.unit_seed("backward_retain"), Graph::Retain);
    }

    /// As [`backward_retain`](Self::backward_retain), and the gradients are recorded, so they have gradients
    /// too. A leaf and its gradient then hold each other until [`zero_grad`](Self::zero_grad); with
    /// [`gradients`](Self::gradients) they do not.
    #[track_caller]
    pub fn backward_create_graph(&self) {
        self.accumulate(self.unit_seed("backward_create_graph"), Graph::Extend);
    }

    /// As [`backward`](Self::backward) for a tensor of any shape, given its own gradient.
    #[track_caller]
    pub fn backward_with(&self, gradient: impl AsRef<Tensor>) {
        self.backward_from(gradient.as_ref())
    }

    #[track_caller]
    fn backward_from(&self, gradient: &Self) {
        let (shape, given) = (self.dims(), gradient.dims());
        assert!(shape == given, "backward_with: shape {shape:?} cannot have a gradient of shape {given:?}");
        self.accumulate(gradient.detach(), Graph::Release);
    }

    /// The gradient of this single value with respect to each input, leaving every [`grad`](Self::grad) alone.
    ///
    /// The graph is kept. Outside [`no_grad`] the results are recorded, which gives higher derivatives:
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let x = Tensor::new(2.0).with_grad();
    /// let derivative = &x.pow(3).gradients([&x])[0];
    /// assert_eq!(derivative.gradients([&x])[0].item::<f64>(), 12.0);
    /// ```
    #[track_caller]
    pub fn gradients(&self, inputs: impl Tensors) -> Vec<Self> {
        self.gradients_of(&inputs)
    }

    #[track_caller]
    fn gradients_of(&self, inputs: &dyn Tensors) -> Vec<Self> {
        let (inputs, mut wanted) = (tensor_list(inputs), Vec::new());
        for input in &inputs {
            wanted.push(input.tracked_node("gradients"));
        }
        let graph = if is_grad_enabled() { Graph::Extend } else { Graph::Retain };
        let found =
            propagate(self.tracked_node("gradients"), self.unit_seed("gradients"), graph, Some(&wanted));
        let gradient = |(input, node): (&&Self, &std::sync::Arc<_>)| {
            let found = found.iter().find(|(reached, _)| std::sync::Arc::ptr_eq(reached, node));
            found.map_or_else(|| input.zeros_like(), |(_, gradient)| gradient.contiguous())
        };
        inputs.iter().zip(&wanted).map(gradient).collect()
    }

    #[track_caller]
    fn unit_seed(&self, op: &str) -> Self {
        assert!(
            self.numel() == 1,
            "{op}: shape {:?} is not a single value; take its sum() or mean(), or use backward_with",
            self.dims()
        );
        assert!(!self.dtype().is_complex(), "{op}: a loss must be real; take abs() or real() of it");
        self.ones_like()
    }

    #[track_caller]
    pub(crate) fn tracked_node(&self, op: &str) -> std::sync::Arc<crate::tensor::graph::Node> {
        let Some(node) = self.node() else {
            panic!(
                "{op}: {} does not come from a tensor made with_grad(), or was computed in no_grad or after \
                 detach, so it has no gradient",
                self.describe()
            )
        };
        node
    }

    /// Gradients are stored only once all are known, so a failed or interrupted pass changes none.
    #[track_caller]
    fn accumulate(&self, seed: Self, graph: Graph) {
        let found = propagate(self.tracked_node("backward"), seed, graph, None);
        let _mode = scoped::Restore::set(&RECORDING, graph == Graph::Extend);
        loop {
            let (mut earlier, mut totals) = (Vec::new(), Vec::new());
            for (node, gradient) in &found {
                let stored = node.state().grad.as_ref().map(Self::shallow_clone);
                // A stored gradient can be written in place, so it must have memory of its own.
                totals.push(match &stored {
                    Some(stored) => stored + gradient,
                    None if !gradient.is_contiguous() => gradient.contiguous(),
                    None if gradient.is_unique() => gradient.shallow_clone(),
                    None => gradient.clone(),
                });
                earlier.push(stored);
            }
            // Every pass lists its nodes newest first, so these locks cannot deadlock.
            let mut states: Vec<_> = found.iter().map(|(node, _)| node.state()).collect();
            let identity = |grad: &Option<Self>| grad.as_ref().map(|grad| grad.raw_storage().id());
            if states.iter().zip(&earlier).any(|(state, earlier)| identity(&state.grad) != identity(earlier))
            {
                // Another thread has stored a gradient meanwhile, which the totals lack.
                continue;
            }
            for (state, total) in states.iter_mut().zip(totals) {
                state.grad = Some(total);
            }
            return;
        }
    }
}
