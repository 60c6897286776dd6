//! Optimisers, with PyTorch's update rules.

mod clip;
mod schedule;
mod state;
mod step;

use std::sync::Arc;

pub use clip::{clip_grad_norm, clip_grad_value};
pub use schedule::Schedule;
use smallvec::SmallVec;
use step::{Rule, Slot};

use crate::backend::Updates;
use crate::formula::{Formula, table};
use crate::ops::Arg;
use crate::ops::argument::tensor_list;
use crate::{Operand, Tensor, Tensors};

/// Stochastic gradient descent.
///
/// ```
/// # use tensorbook::prelude::*;
/// let w = Tensor::new([5.0f32]).with_grad();
/// let mut optimiser = Sgd::new([&w], 0.1).momentum(0.5);
/// for _ in 0..50 {
///     optimiser.zero_grad();
///     (&w - 2.0).square().sum().backward();
///     optimiser.step();
/// }
/// w.assert_close(Tensor::new([2.0f32]));
/// ```
pub struct Sgd {
    parameters: Vec<Slot>,
    lr: f64,
    momentum: f64,
    weight_decay: f64,
}

/// Adam, which scales each element's step by the recent size of its gradient.
pub struct Adam {
    parameters: Vec<Slot>,
    lr: f64,
    betas: (f64, f64),
    eps: f64,
    weight_decay: f64,
    decoupled_decay: f64,
}

macro_rules! optimiser {
    ($name:ident { $($field:ident: $default:expr),* }) => {
        impl $name {
            /// An optimiser for tensors made [`with_grad`](Tensor::with_grad), with a learning rate.
            #[track_caller]
            pub fn new(parameters: impl Tensors, lr: f64) -> Self {
                Self::checked(&parameters, lr)
            }

            #[track_caller]
            fn checked(parameters: &dyn Tensors, lr: f64) -> Self {
                let parameters = trainable(stringify!($name), parameters).into_iter().map(Slot::new);
                let lr = not_negative("the learning rate", lr);
                Self { parameters: parameters.collect(), lr, weight_decay: 0.0, $($field: $default),* }
            }

            /// Adds this multiple of each parameter to its gradient.
            #[must_use]
            #[track_caller]
            pub fn weight_decay(mut self, decay: f64) -> Self {
                self.weight_decay = not_negative("the weight decay", decay);
                self
            }

            /// The learning rate.
            pub fn lr(&self) -> f64 {
                self.lr
            }

            /// Changes the learning rate, as a schedule does.
            #[track_caller]
            pub fn set_lr(&mut self, lr: f64) {
                self.lr = not_negative("the learning rate", lr);
            }

            /// Forgets the gradient of each parameter.
            pub fn zero_grad(&self) {
                self.parameters.iter().for_each(|slot| slot.parameter.zero_grad());
            }

            /// Moves each parameter that has a gradient, in place. If this fails or is interrupted, either all of
            /// them have moved or none has.
            #[track_caller]
            pub fn step(&mut self) {
                let op = concat!(stringify!($name), "::step");
                self.parameters = step::take(op, self, &self.parameters, self.weight_decay);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                fields.field("parameters", &self.parameters.len()).field("lr", &self.lr);
                fields$(.field(stringify!($field), &self.$field))*.field("weight_decay", &self.weight_decay).finish()
            }
        }
    };
}

optimiser!(Sgd { momentum: 0.0 });
optimiser!(Adam { betas: (0.9, 0.999), eps: 1e-8, decoupled_decay: 0.0 });

impl Sgd {
    /// Keeps this fraction of the last step.
    #[must_use]
    #[track_caller]
    pub fn momentum(mut self, momentum: f64) -> Self {
        self.momentum = not_negative("the momentum", momentum);
        self
    }
}

/// Of the parameter, its velocity, its gradient, the momentum, and minus the learning rate.
static MOMENTUM: Updates =
    Updates { outputs: 2, steps: &[(&table::MUL_ADD, &[1, 3, 2]), (&table::ADD_SCALED, &[0, 1, 4])] };

impl Rule for Sgd {
    fn buffers(&self) -> usize {
        usize::from(self.momentum != 0.0)
    }

    fn apply(&self, Slot { parameter, buffers, .. }: &Slot, gradient: &Tensor) {
        let rate = -self.lr;
        match buffers.first().filter(|_| self.momentum != 0.0) {
            Some(velocity) => {
                step::update(
                    &MOMENTUM,
                    &[parameter.arg(), velocity.arg(), gradient.arg(), self.momentum.arg(), rate.arg()],
                );
            }
            None => {
                _ = Tensor::apply_in_place(
                    "step",
                    &table::ADD_SCALED,
                    &[parameter.arg(), gradient.arg(), rate.arg()],
                )
            }
        }
    }
}

impl Adam {
    /// How slowly the mean and the mean square of the gradient change. The defaults are 0.9 and 0.999.
    #[must_use]
    #[track_caller]
    pub fn betas(mut self, mean: f64, square: f64) -> Self {
        assert!(
            [mean, square].iter().all(|beta| (0.0..1.0).contains(beta)),
            "Adam: betas ({mean}, {square}) are not in [0, 1)"
        );
        self.betas = (mean, square);
        self
    }

    /// What is added to the divisor of a step. The default is `1e-8`.
    #[must_use]
    #[track_caller]
    pub fn eps(mut self, eps: f64) -> Self {
        self.eps = not_negative("eps", eps);
        self
    }

    /// Shrinks each parameter by `lr * decay` at every step, apart from its gradient: this is AdamW.
    #[must_use]
    #[track_caller]
    pub fn decoupled_decay(mut self, decay: f64) -> Self {
        self.decoupled_decay = not_negative("the weight decay", decay);
        self
    }
}

/// Of the parameter, its two moments, its gradient, the moments' two weights, the rate, eps, and what decay leaves.
static ADAM_STEPS: [(&Formula, &[usize]); 4] = [
    (&table::MUL, &[0, 8]),
    (&table::LERP, &[1, 3, 4]),
    (&table::LERP_SQUARE, &[2, 3, 5]),
    (&table::ADAM_STEP, &[0, 1, 2, 6, 7]),
];
static ADAM_W: Updates = Updates { outputs: 3, steps: &ADAM_STEPS };
static ADAM: Updates = Updates { outputs: 3, steps: ADAM_STEPS.split_at(1).1 };

impl Rule for Adam {
    fn buffers(&self) -> usize {
        2
    }

    fn apply(&self, Slot { parameter, buffers, steps }: &Slot, gradient: &Tensor) {
        let ((mean_beta, square_beta), mean, square) = (self.betas, &buffers[0], &buffers[1]);
        // Both bias corrections are folded into the two scalars.
        let correction = (1.0 - square_beta.powi(*steps)).sqrt();
        let (rate, eps) = (self.lr * correction / (1.0 - mean_beta.powi(*steps)), self.eps * correction);
        let numbers = [1.0 - mean_beta, 1.0 - square_beta, rate, eps, 1.0 - self.lr * self.decoupled_decay];
        let tensors = [parameter, mean, square, gradient];
        let args: SmallVec<[Arg; 9]> =
            tensors.map(Tensor::arg).into_iter().chain(numbers.iter().map(f64::arg)).collect();
        step::update(if self.decoupled_decay == 0.0 { &ADAM } else { &ADAM_W }, &args);
    }
}

/// The parameters, if each can get a gradient of its own.
#[track_caller]
fn trainable(op: &str, parameters: &dyn Tensors) -> Vec<Tensor> {
    let (parameters, mut seen) = (tensor_list(parameters), std::collections::HashSet::new());
    assert!(!parameters.is_empty(), "{op}: there are no parameters");
    for (at, parameter) in parameters.iter().enumerate() {
        let problem = match parameter.node() {
            None => "was not made with_grad()".into(),
            Some(node) => match node.op {
                Some(maker) => format!(
                    "is the result of {maker}; call with_grad() last, after scaling, reshaping or moving"
                ),
                None if seen.insert(Arc::as_ptr(&node)) => continue,
                None => panic!("{op}: parameter {at}, {}, is listed twice", parameter.describe()),
            },
        };
        panic!("{op}: parameter {at}, {}, can get no gradient: it {problem}", parameter.describe());
    }
    parameters.into_iter().map(Tensor::shallow_clone).collect()
}

#[track_caller]
fn not_negative(name: &str, value: f64) -> f64 {
    assert!(value >= 0.0, "{name} must be 0 or more, not {value}");
    value
}
