//! Losses, with the meanings of `torch.nn.functional`. Each gives the mean, and has a `_with` form for another
//! [`Reduction`].

use crate::formula::table;
use crate::ops::argument::check_devices;
use crate::ops::record::input;
use crate::ops::reduce::Over;
use crate::{Device, Operand, Tensor};

/// The class that [`Tensor::cross_entropy`] and [`Tensor::nll_loss`] leave out.
const IGNORED_CLASS: i64 = -100;

/// How the losses of single elements become the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// They stay as they are, to be weighted or masked.
    None,
    /// Their mean.
    Mean,
    /// Their sum.
    Sum,
    /// Their sum over the size of the first axis, which is what makes [`Tensor::kl_div`] a divergence.
    BatchMean,
}

macro_rules! losses {
    ($($(#[$doc:meta])* $name:ident, $with:ident $(($setting:ident))? = $loss:ident;)*) => {
        impl Tensor {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, target: impl AsRef<Tensor> $(, $setting: f64)?) -> Self {
                self.$with(target.as_ref() $(, $setting)?, Reduction::Mean)
            }

            #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") with any reduction.")]
            #[track_caller]
            pub fn $with(&self, target: &Tensor $(, $setting: f64)?, reduction: Reduction) -> Self {
                check_devices(stringify!($name), [self, target]);
                let loss = $loss(Loss { op: stringify!($name), input: self, target, reduction } $(, $setting)?);
                let dtype = if target.dtype().is_float() { self.dtype().promote(target.dtype()) } else { self.dtype() };
                loss.to(dtype.to_float())
            }
        )*}
    };
}

losses! {
    /// The mean cross entropy of these logits, `[classes]` or `[batch, classes, ..]`.
    ///
    /// The target holds class numbers and lacks the class axis, or holds probabilities in the logits' shape. Class
    /// -100 is left out, as in PyTorch.
    cross_entropy, cross_entropy_with = cross_entropy;
    /// As [`cross_entropy`](Self::cross_entropy), for logarithms of probabilities and a target of class numbers.
    nll_loss, nll_loss_with = negative_log_likelihood;
    /// The mean squared difference from a target of the same shape.
    mse_loss, mse_loss_with = squared_error;
    /// The mean absolute difference from a target of the same shape.
    l1_loss, l1_loss_with = absolute_error;
    /// Half the squared difference up to `delta`, and a straight line beyond. PyTorch's default is 1.
    huber_loss, huber_loss_with(delta) = huber;
    /// [`huber_loss`](Self::huber_loss) divided by its `delta`, which is called `beta` here.
    smooth_l1_loss, smooth_l1_loss_with(beta) = smooth_absolute_error;
    /// The mean cross entropy of these probabilities of a yes. A logarithm counts as -100 at least.
    binary_cross_entropy, binary_cross_entropy_with = binary_cross_entropy;
    /// [`binary_cross_entropy`](Self::binary_cross_entropy) of the sigmoid of these logits, which is more exact.
    binary_cross_entropy_with_logits, binary_cross_entropy_with_logits_with = binary_cross_entropy_of_logits;
    /// The mean of `target * (log(target) - self)`, for logarithms of probabilities and a target of probabilities.
    /// That is PyTorch's default. The Kullback-Leibler divergence itself needs [`Reduction::BatchMean`].
    kl_div, kl_div_with = divergence;
}

#[derive(Clone, Copy)]
struct Loss<'a> {
    op: &'static str,
    input: &'a Tensor,
    target: &'a Tensor,
    reduction: Reduction,
}

impl Loss<'_> {
    #[track_caller]
    fn check_same_shape(self) {
        let (op, shape, given) = (self.op, self.input.dims(), self.target.dims());
        assert!(
            shape == given,
            "{op}: shapes {shape:?} and {given:?} differ, and broadcasting them would compare the wrong pairs; \
             reshape or expand the target"
        );
    }

    /// The input and the target of an elementwise loss, in the dtype to compute in.
    #[track_caller]
    fn pair(self) -> (Tensor, Tensor) {
        self.check_same_shape();
        let dtype = self.input.dtype().promote(self.target.dtype()).to_float().compute();
        (self.input.to(dtype), self.target.to(dtype))
    }

    #[track_caller]
    fn reduce(self, losses: Tensor) -> Tensor {
        match self.reduction {
            Reduction::None => losses,
            Reduction::Mean => losses.mean(),
            Reduction::Sum => losses.sum(),
            Reduction::BatchMean => losses.sum() / *losses.dims().first().unwrap_or(&1),
        }
    }

    /// The axis of classes, and the shape without it.
    #[track_caller]
    fn classes(self) -> (usize, Vec<usize>) {
        let (shape, axis) = (self.input.dims(), self.input.axis(self.op, isize::from(self.input.ndim() > 1)));
        (axis, [&shape[..axis], &shape[axis + 1..]].concat())
    }

    /// The loss of the target's classes, given the logarithms of the probabilities.
    #[track_caller]
    fn of_classes(self, logs: &Tensor, axis: usize) -> Tensor {
        let counts = self.target.ne(IGNORED_CLASS).unsqueeze(axis);
        let picked = logs.gathered(self.op, axis as isize, &(self.target.unsqueeze(axis) * &counts));
        let kept = counts.where_(picked, 0);
        if self.reduction == Reduction::Mean {
            return -kept.sum() / counts.sum();
        }
        self.reduce(-kept.squeeze_dim(axis))
    }
}

#[track_caller]
fn cross_entropy(loss: Loss) -> Tensor {
    let (Loss { op, input, target, .. }, (axis, samples)) = (loss, loss.classes());
    let (shape, is_soft) = (input.dims(), target.dtype().is_float() && target.dims() == input.dims());
    assert!(
        is_soft || (target.dtype().is_integer() && target.dims() == samples),
        "{op}: logits of shape {shape:?} need integer classes of shape {samples:?} or probabilities of shape \
         {shape:?}, not {}",
        target.describe()
    );
    let logs = input.widened().normalized_exp(op, axis as isize, true);
    if !is_soft {
        return loss.of_classes(&logs, axis);
    }
    let over = Over::dims(op, &logs, &axis, false);
    loss.reduce(Tensor::sum_of(over, &table::MUL, &[logs.arg(), target.arg()], -1.0))
}

#[track_caller]
fn negative_log_likelihood(loss: Loss) -> Tensor {
    let (Loss { op, input, target, .. }, (axis, samples)) = (loss, loss.classes());
    assert!(
        target.dtype().is_integer() && target.dims() == samples,
        "{op}: an input of shape {:?} needs integer classes of shape {samples:?}, not {}",
        input.dims(),
        target.describe()
    );
    loss.of_classes(&input.widened(), axis)
}

#[track_caller]
fn squared_error(loss: Loss) -> Tensor {
    loss.check_same_shape();
    let args = [loss.input.arg(), loss.target.arg()];
    if loss.reduction == Reduction::Mean {
        return Tensor::sum_of(
            Over::all(loss.op),
            &table::SQUARED_DIFFERENCE,
            &args,
            loss.input.numel() as f64,
        );
    }
    loss.reduce(Tensor::apply(loss.op, &table::SQUARED_DIFFERENCE, &args))
}

#[track_caller]
fn absolute_error(loss: Loss) -> Tensor {
    let (input, target) = loss.pair();
    loss.reduce((input - target).abs())
}

#[track_caller]
fn huber(loss: Loss, delta: f64) -> Tensor {
    assert!(delta > 0.0, "{}: the threshold must be above 0, not {delta}", loss.op);
    let (input, target) = loss.pair();
    let difference = input - target;
    let distance = difference.abs();
    loss.reduce(distance.lt(delta).where_(difference.square() * 0.5, (&distance - 0.5 * delta) * delta))
}

#[track_caller]
fn smooth_absolute_error(loss: Loss, beta: f64) -> Tensor {
    if beta == 0.0 { absolute_error(loss) } else { huber(loss, beta) / beta }
}

#[track_caller]
fn binary_cross_entropy(loss: Loss) -> Tensor {
    let (yes, target) = loss.pair();
    let (p, t) = (yes.detach(), target.detach());
    // On a device the check would make the host wait, and the loss is NaN in its place.
    assert!(
        p.device() != Device::Cpu || !(p.lt(0) | p.gt(1)).any().item::<bool>(),
        "{}: the input has values outside 0 to 1; for logits, use binary_cross_entropy_with_logits",
        loss.op
    );
    let losses = (&t - 1) * (-&p).log1p().clamp_min(-100) - &t * p.log().clamp_min(-100);
    // PyTorch's derivative, which stays finite at 0 and 1.
    loss.reduce(losses.record(loss.op, &[&yes, &target], &[input(0) | input(1), input(0)], |backward, at| {
        let p = backward.input(0);
        match at {
            0 => backward.grad * (&p - backward.input(1)) / (&p * (1 - &p)).clamp_min(1e-12),
            _ => backward.grad * ((-&p).log1p() - p.log()),
        }
    }))
}

#[track_caller]
fn binary_cross_entropy_of_logits(loss: Loss) -> Tensor {
    let (logits, target) = loss.pair();
    loss.reduce((1 - target) * &logits + (-&logits).softplus())
}

#[track_caller]
fn divergence(loss: Loss) -> Tensor {
    let (logs, target) = loss.pair();
    loss.reduce(&target * target.eq(0).where_(1, &target).log() - &target * logs)
}
