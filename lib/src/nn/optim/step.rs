//! One step of any optimiser. All that can fail comes before the first write, and no interrupt stops the writes.

use smallvec::SmallVec;

use crate::backend::{self, Fused, Kernel, Updates};
use crate::base::error::OrPanic;
use crate::base::host::{check_interrupt, defer_interrupts};
use crate::base::scoped::Restore;
use crate::formula::table;
use crate::ops::Arg;
use crate::ops::record::{DETECTING, pause_recording};
use crate::{DType, Operand, Tensor};

/// A parameter and what an optimiser remembers of it.
pub(super) struct Slot {
    pub parameter: Tensor,
    /// Empty before the parameter's first step.
    pub buffers: SmallVec<[Tensor; 2]>,
    pub steps: i32,
}

impl Slot {
    pub fn new(parameter: Tensor) -> Self {
        Self { parameter, buffers: SmallVec::new(), steps: 0 }
    }

    fn map(&self, change: fn(&Tensor) -> Tensor) -> Self {
        Self {
            parameter: change(&self.parameter),
            buffers: self.buffers.iter().map(change).collect(),
            steps: self.steps,
        }
    }
}

pub(super) trait Rule {
    /// How many buffers it keeps for each parameter.
    fn buffers(&self) -> usize;

    /// Updates a parameter and its buffers in place. The slot's count includes this step.
    #[track_caller]
    fn apply(&self, slot: &Slot, gradient: &Tensor);
}

/// Takes a step, and returns the slots as they are after it.
#[track_caller]
pub(super) fn take(op: &str, rule: &dyn Rule, slots: &[Slot], weight_decay: f64) -> Vec<Slot> {
    let _paused = pause_recording();
    let (mut next, mut gradients) =
        (Vec::from_iter(slots.iter().map(|slot| slot.map(Tensor::shallow_clone))), Vec::new());
    for (at, slot) in next.iter_mut().enumerate() {
        let Some(mut gradient) = slot.parameter.grad() else { continue };
        let refusal =
            |error: crate::Error| error.context(format!("parameter {at}, {}", slot.parameter.describe()));
        slot.parameter.check_writable().map_err(refusal).or_panic(op);
        if weight_decay != 0.0 {
            let args = [gradient.arg(), slot.parameter.arg(), weight_decay.arg()];
            gradient = Tensor::apply("step", &table::ADD_SCALED, &args);
        }
        while slot.buffers.len() < rule.buffers() {
            slot.buffers.push(gradient.zeros_like().widened());
        }
        slot.steps = slot.steps.saturating_add(1);
        if DETECTING.get() {
            // A rehearsal on copies meets any NaN first.
            let copy = slot.map(Tensor::clone);
            rule.apply(&copy, &gradient);
            copy.parameter.check_for_new_nan(op, &[&slot.parameter, &gradient]);
        }
        gradients.push((at, gradient));
    }
    assert!(
        !gradients.is_empty(),
        "{op}: no parameter has a gradient. Call backward after zero_grad and before step; if the parameters have \
         been made anew, so must the optimiser be"
    );
    check_interrupt();
    let _whole = (defer_interrupts(), Restore::set(&DETECTING, false));
    for (at, gradient) in gradients {
        rule.apply(&next[at], &gradient);
    }
    next
}

/// Applies the updates of a rule: as one kernel where the device has that, and else one by one.
#[track_caller]
pub(super) fn update(updates: &'static Updates, args: &[Arg]) {
    if can_fuse(args) {
        let operands: SmallVec<[_; 9]> = args.iter().map(|arg| arg.operand()).collect();
        return backend::launch(&Kernel::Fused(Fused::Updates(updates)), &operands).or_panic("step");
    }
    for (formula, numbers) in updates.steps {
        let own: SmallVec<[Arg; 5]> = numbers.iter().map(|&number| args[number]).collect();
        Tensor::apply_in_place("step", formula, &own);
    }
}

fn can_fuse(args: &[Arg]) -> bool {
    let tensors: SmallVec<[&Tensor; 4]> = args.iter().filter_map(|arg| arg.tensor()).collect();
    let (first, compute) = (tensors[0], tensors[0].dtype().compute());
    let is_alike = |tensor: &&Tensor| {
        (tensor.device(), tensor.dtype().compute()) == (first.device(), compute)
            && (tensor.dims(), tensor.strides()) == (first.dims(), first.strides())
    };
    backend::of(first.device()).is_ok_and(|backend| backend.fuses_updates())
        && !DETECTING.get()
        && matches!(compute, DType::F32 | DType::F64)
        && first.numel() > 0
        && first.layout().is_dense()
        && first.strides().iter().all(|&stride| stride >= 0)
        && tensors.iter().all(is_alike)
        && !tensors[1..].iter().any(|tensor| tensor.overlaps(first))
}
