//! Gradient clipping.

use super::{not_negative, trainable};
use crate::base::host::defer_interrupts;
use crate::ops::record::pause_recording;
use crate::{Tensor, Tensors};

/// Scales the gradients so that their joint Euclidean length is `max_norm` at most, and returns what it was.
#[track_caller]
pub fn clip_grad_norm(parameters: impl Tensors, max_norm: f64) -> f64 {
    #[track_caller]
    fn clip(parameters: &dyn Tensors, max_norm: f64) -> f64 {
        let _paused = pause_recording();
        let gradients: Vec<_> =
            trainable("clip_grad_norm", parameters).iter().filter_map(Tensor::grad).collect();
        let norm =
            gradients.iter().map(|gradient| gradient.widened().norm().item::<f64>()).fold(0.0, f64::hypot);
        let scale = not_negative("the largest norm", max_norm) / (norm + 1e-6);
        if scale < 1.0 {
            let _whole = defer_interrupts();
            gradients.iter().for_each(|gradient| _ = gradient.mul_(scale));
        }
        norm
    }
    clip(&parameters, max_norm)
}

/// Limits each element of the gradients to `-limit..=limit`.
#[track_caller]
pub fn clip_grad_value(parameters: impl Tensors, limit: f64) {
    #[track_caller]
    fn clip(parameters: &dyn Tensors, limit: f64) {
        let (_paused, limit) = (pause_recording(), not_negative("the limit", limit));
        let _whole = defer_interrupts();
        for gradient in trainable("clip_grad_value", parameters).iter().filter_map(Tensor::grad) {
            gradient.clamp_(-limit, limit);
        }
    }
    clip(&parameters, limit);
}
