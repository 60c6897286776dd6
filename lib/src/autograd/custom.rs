//! Gradients that the user defines or changes.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::Tensor;
use crate::base::sealed::Sealed;
use crate::ops::record::{Needs, input};
use crate::tensor::graph::{Backward, Hook, Node};

/// As many as a rule can save.
const MAX_INPUTS: usize = 7;

/// From the gradient of a result and the inputs, the gradient of each input.
type Derivative = dyn Fn(&Tensor, &[Tensor]) -> Vec<Tensor> + Send + Sync;

/// What a gradient hook may return: nothing, a gradient to go on with, or an `Option` of one.
pub trait HookResult: Sealed {
    #[doc(hidden)]
    fn replacement(self) -> Option<Tensor>;
}

impl HookResult for () {
    fn replacement(self) -> Option<Tensor> {
        None
    }
}

impl HookResult for Tensor {
    fn replacement(self) -> Option<Tensor> {
        Some(self)
    }
}

impl HookResult for Option<Tensor> {
    fn replacement(self) -> Option<Tensor> {
        self
    }
}

/// What [`Tensor::register_hook`] returns. Dropping it leaves the hook in place.
pub struct HookHandle {
    node: Weak<Node>,
    hook: Weak<Hook>,
}

impl HookHandle {
    /// Takes the hook off its tensor.
    pub fn remove(&self) {
        if let (Some(node), Some(hook)) = (self.node.upgrade(), self.hook.upgrade()) {
            node.state().hooks.retain(|other| !Arc::ptr_eq(other, &hook));
        }
    }
}

impl std::fmt::Debug for HookHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("HookHandle")
    }
}

impl Tensor {
    /// These values as a function of `inputs`, with a gradient of your own in place of the recorded one.
    ///
    /// `derivative` gets the gradient of the result and the inputs, and returns the gradient of each input. If it is
    /// made of tensor ops, it has derivatives in turn. There can be 7 inputs.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let x = Tensor::new([0.3f32, 1.6]).with_grad();
    /// let rounded = x.round().custom_gradient([&x], |grad, [x]| [grad * x.abs().le(1)]);
    /// rounded.sum().backward();
    /// assert_eq!(x.grad().unwrap().to_vec::<f32>(), [1.0, 0.0]);
    /// ```
    #[track_caller]
    pub fn custom_gradient<const N: usize>(
        &self,
        inputs: [&Tensor; N],
        derivative: impl Fn(&Tensor, [&Tensor; N]) -> [Tensor; N] + Send + Sync + 'static,
    ) -> Self {
        let listed = move |grad: &Self, inputs: &[Self]| {
            derivative(grad, std::array::from_fn(|at| &inputs[at])).into()
        };
        self.derived_by(&inputs, Box::new(listed))
    }

    #[track_caller]
    fn derived_by(&self, inputs: &[&Self], derivative: Box<Derivative>) -> Self {
        const OP: &str = "custom_gradient";
        let (count, location) = (inputs.len(), std::panic::Location::caller());
        assert!(count <= MAX_INPUTS, "{OP}: there can be {MAX_INPUTS} inputs, not {count}");
        assert!(self.dtype().is_float(), "{OP}: only floats have gradients, and this is {}", self.describe());
        let all: Needs = (0..count).map(input).sum();
        // A pass asks for one input at a time, with the same gradient, and one call answers for all.
        let answered = Mutex::new(None::<(Self, Vec<Self>)>);
        self.detach().record(OP, inputs, &vec![all; count], move |backward: &Backward, at| {
            let earlier = answered.lock().unwrap_or_else(PoisonError::into_inner).take();
            let gradients = match earlier {
                Some((grad, gradients)) if grad.is_same_handle(backward.grad) => gradients,
                _ => derivative(backward.grad, &Vec::from_iter((0..count).map(|at| backward.input(at)))),
            };
            let (gradient, shape) = (gradients[at].shallow_clone(), backward.shape(at));
            assert!(
                gradient.dims() == shape,
                "{OP} at {location}: input {at} has shape {shape:?}, so its gradient cannot have shape {:?}",
                gradient.dims()
            );
            if backward.node.inputs[at + 1..].iter().any(Option::is_some) {
                *answered.lock().unwrap_or_else(PoisonError::into_inner) =
                    Some((backward.grad.shallow_clone(), gradients));
            }
            gradient
        })
    }

    /// Calls `hook` with this tensor's gradient in each backward pass. If it returns a tensor, the pass goes on with
    /// that. It must not change the gradient in place. Hooks run in the order in which they were added.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let w = Tensor::new([3.0f32]).with_grad();
    /// w.register_hook(|grad| grad.clamp(-1, 1));
    /// w.square().sum().backward();
    /// assert_eq!(w.grad().unwrap().to_vec::<f32>(), [1.0]);
    /// ```
    #[track_caller]
    pub fn register_hook<R: HookResult>(
        &self,
        hook: impl Fn(&Tensor) -> R + Send + Sync + 'static,
    ) -> HookHandle {
        self.hooked(Box::new(move |grad| hook(grad).replacement()))
    }

    #[track_caller]
    fn hooked(&self, hook: Box<Hook>) -> HookHandle {
        let (node, hook) = (self.tracked_node("register_hook"), Arc::from(hook));
        let handle = HookHandle { node: Arc::downgrade(&node), hook: Arc::downgrade(&hook) };
        node.state().hooks.push(hook);
        handle
    }
}

/// The complete gradient of `node`, after its hooks.
#[track_caller]
pub(super) fn run_hooks(node: &Node, mut grad: Tensor) -> Tensor {
    // A hook may use the tensor, so the node is not locked while it runs.
    let hooks = node.state().hooks.clone();
    for hook in hooks {
        let Some(new) = hook(&grad) else { continue };
        assert!(
            new.dims() == grad.dims(),
            "backward: a hook was given a gradient of shape {:?}, and returned one of shape {:?}",
            grad.dims(),
            new.dims()
        );
        grad = new.to(grad.dtype()).to(grad.device());
    }
    grad
}
