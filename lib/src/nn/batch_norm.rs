//! Batch normalisation.

use crate::formula::table;
use crate::ops::argument::check_devices;
use crate::ops::record::{input, pause_recording};
use crate::ops::reduce::Over;
use crate::{Operand, OptionalTensor, Tensor, is_grad_enabled};

const OP: &str = "batch_norm";

impl Tensor {
    /// Gives each channel of `[batch, channels, ..]` mean 0 and variance 1, then multiplies it by its `weight` and
    /// adds its `bias`. Any of the four tensors may be `None`.
    ///
    /// When `training`, it uses the statistics of this batch, and moves the running ones towards them by `momentum`,
    /// in place. Otherwise it uses the running ones. PyTorch's defaults are `momentum = 0.1` and `eps = 1e-5`.
    #[track_caller]
    #[expect(clippy::too_many_arguments, reason = "PyTorch's arguments")]
    pub fn batch_norm(
        &self,
        running_mean: impl OptionalTensor,
        running_var: impl OptionalTensor,
        weight: impl OptionalTensor,
        bias: impl OptionalTensor,
        training: bool,
        momentum: f64,
        eps: f64,
    ) -> Self {
        let given = [running_mean.optional(), running_var.optional(), weight.optional(), bias.optional()];
        self.normalized_batch(given, training, momentum, eps)
    }

    #[track_caller]
    fn normalized_batch(&self, given: [Option<&Self>; 4], training: bool, momentum: f64, eps: f64) -> Self {
        check_devices(OP, given.into_iter().flatten().chain([self]));
        let shape = self.dims();
        assert!(shape.len() >= 2, "{OP}: shape {shape:?} is not [batch, channels, ..]");
        let x = self.widened();
        let mut per_channel = [None, None, None, None];
        for (at, name) in ["running mean", "running variance", "weight", "bias"].into_iter().enumerate() {
            let Some(values) = given[at] else { continue };
            assert!(
                values.dims() == [shape[1]],
                "{OP}: the {name} has shape {:?}, but shape {shape:?} has {} channels",
                values.dims(),
                shape[1]
            );
            per_channel[at] =
                Some(values.to(x.dtype()).reshape([vec![shape[1]], vec![1; shape.len() - 2]].concat()));
        }
        let [mean, variance, weight, bias] = per_channel;
        let result = if training {
            let others: Vec<usize> = (0..shape.len()).filter(|&axis| axis != 1).collect();
            let over = Over::dims(OP, self, &others, true);
            let count = over.count(shape) as f64;
            assert!(
                count != 1.0,
                "{OP}: training needs more than one value per channel, and shape {shape:?} has one"
            );
            let batch = Statistics::of(&x.detach(), over);
            if count > 0.0 {
                move_towards(given[0], &batch.mean, momentum);
                move_towards(given[1], &(&batch.variance * (count / (count - 1.0))), momentum);
            }
            by_own_statistics(&x, batch, [weight.as_ref(), bias.as_ref()], over, eps)
        } else {
            let (Some(mean), Some(variance)) = (mean, variance) else {
                panic!("{OP}: outside training, it needs the running mean and variance")
            };
            Statistics { mean, variance }.normalize(&x, [weight.as_ref(), bias.as_ref()], eps)
        };
        result.to(self.dtype().to_float())
    }
}

/// One value for each channel, in a shape that broadcasts over the input.
struct Statistics {
    mean: Tensor,
    variance: Tensor,
}

impl Statistics {
    #[track_caller]
    fn of(x: &Tensor, over: Over) -> Self {
        let (mean, count) = (x.mean_over(over), over.count(x.dims()) as f64);
        Self {
            variance: Tensor::sum_of(over, &table::SQUARED_DIFFERENCE, &[x.arg(), mean.arg()], count),
            mean,
        }
    }

    /// Takes one pass over `x`.
    #[track_caller]
    fn normalize(&self, x: &Tensor, [weight, bias]: [Option<&Tensor>; 2], eps: f64) -> Tensor {
        let mut scale = (&self.variance + eps).rsqrt();
        if let Some(weight) = weight {
            scale = &scale * weight;
        }
        let Some(bias) = bias else {
            return Tensor::apply(OP, &table::SCALED_DIFFERENCE, &[x.arg(), self.mean.arg(), scale.arg()]);
        };
        Tensor::apply(OP, &table::MUL_ADD, &[x.arg(), scale.arg(), (bias - &self.mean * &scale).arg()])
    }
}

#[track_caller]
fn move_towards(running: Option<&Tensor>, batch: &Tensor, momentum: f64) {
    let _paused = pause_recording();
    if let Some(running) = running {
        running.copy_(running.to(batch.dtype()) * (1.0 - momentum) + batch.flatten() * momentum);
    }
}

/// Normalises `x` by `batch`, its own statistics, as one step of the graph.
#[track_caller]
fn by_own_statistics(
    x: &Tensor,
    batch: Statistics,
    affine: [Option<&Tensor>; 2],
    over: Over,
    eps: f64,
) -> Tensor {
    let result = crate::no_grad(|| batch.normalize(x, affine, eps));
    let has_weight = affine[0].is_some();
    let needs = [input(0) | input(1), input(0), 0];
    result.record(OP, &[Some(x), affine[0], affine[1]], &needs, move |backward, wanted| {
        let grad = backward.grad;
        if wanted == 2 {
            return grad.shallow_clone();
        }
        let x = backward.input(0);
        // A second derivative must see how the statistics depend on the input.
        let recorded = is_grad_enabled().then(|| Statistics::of(&x, over));
        let Statistics { mean, variance } = recorded.as_ref().unwrap_or(&batch);
        let inverse = (variance + eps).rsqrt();
        let covariance =
            Tensor::sum_of(over, &table::SCALED_DIFFERENCE, &[x.arg(), mean.arg(), grad.arg()], 1.0);
        if wanted == 1 {
            return (covariance * inverse).reshape(backward.shape(1));
        }
        let scale = if has_weight { &inverse * backward.input(1) } else { inverse.shallow_clone() };
        let along = covariance * inverse.square() * &scale / -(over.count(x.dims()) as f64);
        let shift = -(grad.mean_over(over) * &scale + mean * &along);
        let correction = Tensor::apply(OP, &table::MUL_ADD, &[x.arg(), along.arg(), shift.arg()]);
        Tensor::apply(OP, &table::MUL_ADD, &[grad.arg(), scale.arg(), correction.arg()])
    })
}
