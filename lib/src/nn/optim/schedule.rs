//! Learning rates that change with the step.

use std::f64::consts::PI;

use super::not_negative;

/// A learning rate as a function of the step. It has no state, so a resumed run needs only its step.
///
/// ```
/// # use tensorbook::prelude::*;
/// let schedule = nn::Schedule::cosine(0.1, 0.0, 100).warmup(10);
/// assert_eq!([4, 10, 110].map(|step| schedule.at(step)), [0.05, 0.1, 0.0]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    lr: f64,
    decay: Decay,
    warmup: usize,
}

#[derive(Clone, Debug, PartialEq)]
enum Decay {
    Every { steps: usize, gamma: f64 },
    Milestones { steps: Vec<usize>, gamma: f64 },
    Linear { end: f64, steps: usize },
    Cosine { end: f64, steps: usize },
}

impl Schedule {
    #[track_caller]
    fn new(lr: f64, decay: Decay) -> Self {
        match decay {
            Decay::Every { steps: 0, .. }
            | Decay::Linear { steps: 0, .. }
            | Decay::Cosine { steps: 0, .. } => {
                panic!("Schedule: the number of steps must be 1 or more")
            }
            Decay::Every { gamma, .. } | Decay::Milestones { gamma, .. } => not_negative("gamma", gamma),
            Decay::Linear { end, .. } | Decay::Cosine { end, .. } => not_negative("the last rate", end),
        };
        Self { lr: not_negative("the learning rate", lr), decay, warmup: 0 }
    }

    /// Always `lr`, after any [`warmup`](Self::warmup).
    #[track_caller]
    pub fn constant(lr: f64) -> Self {
        Self::exponential(lr, 1.0)
    }

    /// Multiplies by `gamma` at each step, as `ExponentialLR`.
    #[track_caller]
    pub fn exponential(lr: f64, gamma: f64) -> Self {
        Self::step(lr, 1, gamma)
    }

    /// Multiplies by `gamma` every so many `steps`, as `StepLR`.
    #[track_caller]
    pub fn step(lr: f64, steps: usize, gamma: f64) -> Self {
        Self::new(lr, Decay::Every { steps, gamma })
    }

    /// Multiplies by `gamma` at each of the `milestones`, as `MultiStepLR`.
    #[track_caller]
    pub fn multi_step(lr: f64, milestones: &[usize], gamma: f64) -> Self {
        Self::new(lr, Decay::Milestones { steps: milestones.to_vec(), gamma })
    }

    /// Goes from `lr` to `end` in a straight line over `steps`, and stays there.
    #[track_caller]
    pub fn linear(lr: f64, end: f64, steps: usize) -> Self {
        Self::new(lr, Decay::Linear { end, steps })
    }

    /// Goes from `lr` to `end` along half a cosine over `steps`, as `CosineAnnealingLR`, and stays there.
    #[track_caller]
    pub fn cosine(lr: f64, end: f64, steps: usize) -> Self {
        Self::new(lr, Decay::Cosine { end, steps })
    }

    /// First rises to `lr` in this many equal steps. The decay's own steps count from then.
    #[must_use]
    pub fn warmup(self, steps: usize) -> Self {
        Self { warmup: steps, ..self }
    }

    /// The rate for a step, counted from 0. Give it to the optimiser's `set_lr`.
    pub fn at(&self, step: usize) -> f64 {
        let Some(step) = step.checked_sub(self.warmup) else {
            return self.lr * (step + 1) as f64 / self.warmup as f64;
        };
        let fraction = |steps: usize| step.min(steps) as f64 / steps as f64;
        match &self.decay {
            Decay::Every { steps, gamma } => self.lr * gamma.powf((step / steps) as f64),
            Decay::Milestones { steps, gamma } => {
                self.lr * gamma.powf(steps.iter().filter(|milestone| **milestone <= step).count() as f64)
            }
            Decay::Linear { end, steps } => end + (self.lr - end) * (1.0 - fraction(*steps)),
            Decay::Cosine { end, steps } => {
                end + (self.lr - end) * (1.0 + (PI * fraction(*steps)).cos()) / 2.0
            }
        }
    }
}
