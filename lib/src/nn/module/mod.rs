//! A model as a tree of named tensors.

mod capture;
#[doc(hidden)]
pub mod member;
mod state;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use member::{Identity, Member, Outline};
pub use state::Mismatch;
pub(crate) use state::{TensorKey, restore_leaves};

use crate::io::NamedTensors;
use crate::{Result, Target, Tensor};

/// A model or a part of one, as `torch.nn.Module`. Derive it.
///
/// A tensor field made [`with_grad`](Tensor::with_grad) is a parameter, and any other a buffer. Modules and tensors
/// are found in `Vec`s, arrays, tuples, `Option`s, `Box`es and maps. Fields of other types are passed over.
///
/// ```
/// use tensorbook::prelude::*;
///
/// #[derive(Module)]
/// struct Net { first: nn::Linear, rest: Vec<nn::Linear>, rate: f64 }
///
/// let net = Net { first: nn::Linear::new(4, 8), rest: vec![nn::Linear::new(8, 1).no_bias()], rate: 0.1 };
/// assert_eq!(net.state_dict().names(), ["first.weight", "first.bias", "rest.0.weight"]);
/// ```
pub trait Module: Member {
    /// The tensors that get a gradient, for an optimiser. One that is in two places comes once.
    fn parameters(&self) -> Vec<Tensor> {
        self.outline().parameters()
    }

    /// [`parameters`](Self::parameters) by their keys.
    fn named_parameters(&self) -> NamedTensors {
        self.outline().named_parameters()
    }

    /// Every parameter and buffer, under PyTorch's keys. They share the module's memory: `clone` takes a snapshot.
    fn state_dict(&self) -> NamedTensors {
        self.outline().state_dict()
    }

    /// Overwrites every parameter and buffer in place, keeping its dtype and device.
    ///
    /// If any key is missing, unexpected or of another shape, the error lists them and nothing changes.
    fn load_state_dict(&self, saved: &NamedTensors) -> Result<()> {
        self.outline().load(saved, true).map(drop)
    }

    /// Loads the tensors whose keys and shapes fit, and returns the keys of the others.
    fn load_state_dict_partial(&self, saved: &NamedTensors) -> Result<Mismatch> {
        self.outline().load(saved, false)
    }

    /// Moves every tensor to a device, or converts the floats to a dtype. Make the optimiser after this.
    #[track_caller]
    fn to(&mut self, target: impl Target + Copy)
    where
        Self: Sized,
    {
        state::convert(self, &|tensor| target.resolve(tensor));
    }

    /// Freezes the parameters, or makes every float that is not marked `#[module(buffer)]` one.
    #[track_caller]
    fn requires_grad_(&mut self, requires_grad: bool)
    where
        Self: Sized,
    {
        state::set_requires_grad(self, requires_grad);
    }

    /// Forgets the gradient of each parameter.
    fn zero_grad(&self) {
        self.outline().zero_grad();
    }

    /// Makes dropout, batch norm and every other [`Mode`] in the module train, as they do at first.
    fn train(&self) {
        self.outline().set_training(true);
    }

    /// Makes them infer. Gradients are still recorded: [`no_grad`](crate::no_grad) stops that.
    fn eval(&self) {
        self.outline().set_training(false);
    }

    /// Runs `body`, and returns its result with a copy of each activation whose key matches one of `patterns`.
    ///
    /// A `*` matches any text. The key of a layer's output is the layer's own, and its second output on this thread
    /// is `key#2`. A module of your own takes part through [`observed`](Self::observed) and
    /// [`observe`](Self::observe). It panics if a pattern matches nothing.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let net = nn::Sequential::new().then(nn::Linear::new(4, 8)).then(nn::ReLU::new());
    /// let (_, seen) = net.capture(["0"], || net.forward(Tensor::ones([2, 4])));
    /// assert_eq!(seen["0"].shape(), [2, 8]);
    /// ```
    #[track_caller]
    fn capture<'a, R>(&self, patterns: impl AsRef<[&'a str]>, body: impl FnOnce() -> R) -> (R, NamedTensors)
    where
        Self: Sized,
    {
        let capture = capture::Capture::start(&self.outline(), patterns.as_ref());
        (body(), capture.finish())
    }

    /// Returns `output`, and offers it to [`capture`](Self::capture) under this module's key.
    fn observed(&self, output: Tensor) -> Tensor {
        self.observe("", &output);
        output
    }

    /// Offers an intermediate result to [`capture`](Self::capture), under this module's key, a dot and `name`.
    fn observe(&self, name: &str, activation: &Tensor) {
        capture::offer(Identity::of(self), name, activation);
    }
}

impl<M: Module> Module for Vec<M> {}
impl<M: Module, const N: usize> Module for [M; N] {}

/// A module with one input and one output, which is what [`Sequential`](super::Sequential) takes.
pub trait Layer: Module + Send + Sync {
    /// The output for this input.
    #[track_caller]
    fn forward(&self, input: &Tensor) -> Tensor;
}

/// A field that follows its module's [`train`](Module::train) and [`eval`](Module::eval). It trains at first.
#[derive(Debug)]
pub struct Mode(Arc<AtomicBool>);

impl Mode {
    /// Whether the module is training.
    pub fn is_training(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn shared(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl Default for Mode {
    fn default() -> Self {
        Self(Arc::new(true.into()))
    }
}

/// The clone is switched apart from the original.
impl Clone for Mode {
    fn clone(&self) -> Self {
        Self(Arc::new(self.is_training().into()))
    }
}

impl Outline {
    fn set_training(self, training: bool) {
        for (_, member) in self.flattened() {
            if let Self::Mode(mode) = member {
                mode.0.store(training, Ordering::Relaxed);
            }
        }
    }
}
