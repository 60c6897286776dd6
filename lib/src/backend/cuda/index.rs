//! Launches of gathers and scatters, and the report of an index that was outside its axis.

use std::sync::atomic::{AtomicU64, Ordering};

use super::context::Context;
use super::launch::{Job, as_bits};
use super::source::Template;
use crate::backend::accelerator::{Region, fault};
use crate::backend::{Indexed, Operand};
use crate::layout::plan::{self, Plan};
use crate::{DType, Device, Result};

/// As in `kernels/index.cu`.
#[derive(Clone, Copy, PartialEq)]
enum Action {
    Gather,
    Accumulate,
    Put,
    Clear,
    Bid,
    PutWinner,
}

pub(super) fn gather(job: Job, axis: Indexed, plan: &Plan) -> Result<()> {
    launch(job, axis, plan, &[Action::Gather])
}

pub(super) fn scatter(job: Job, axis: Indexed, add: bool, plan: &Plan) -> Result<()> {
    let may_repeat = plan.axes.iter().any(|axis| axis.strides[0] == 0);
    let actions: &[Action] = match (add, may_repeat) {
        (true, _) => &[Action::Accumulate],
        (false, false) => &[Action::Put],
        (false, true) => &[Action::Clear, Action::Bid, Action::PutWinner],
    };
    launch(job, axis, plan, actions)
}

fn launch(job: Job, axis: Indexed, plan: &Plan, actions: &[Action]) -> Result<()> {
    let [mut output, mut source, index] = [0, 1, 2].map(|operand| job.operands[operand].array());
    if actions != [Action::Accumulate] {
        (output, source) = (as_bits(output), as_bits(source));
    }
    let slots = output.storage.nbytes() / output.dtype.size();
    let winners = (actions.len() > 1).then(|| job.device.storage(slots * DType::I64.size())).transpose()?;
    let job = Job { operands: &[output, source, index].map(Operand::Array), ..job };
    let (count, mut launch) =
        (plan::count(&plan.axes), job.launch(Template::Index, output.dtype, plan.axes.len()));
    launch.operands().size(count).walk(&plan.axes).size(axis.size).word(axis.stride as u64);
    launch.size(job.gpu.fault.0.address).scratch(winners.as_ref()).size(output.layout.offset());
    actions.iter().try_for_each(|&action| launch.clone().word(action as u64).on_threads(count))
}

/// Main memory that kernels write a `Fault` to. Unlike a trap, that leaves the GPU and its tensors usable.
pub(super) struct FaultBox(Region);

impl FaultBox {
    pub fn new(context: Context) -> Result<Self> {
        context.allocate_page_locked(size_of::<[u64; 3]>()).map(Self)
    }

    pub fn take(&self, device: Device) -> Result<()> {
        // SAFETY: the region is that large, aligned and initialised, and is never borrowed otherwise.
        let [size, index, action] = unsafe { &*(self.0.address as *const [AtomicU64; 3]) };
        let axis = Indexed { size: size.load(Ordering::Acquire) as usize, stride: 0 };
        if axis.size == 0 {
            return Ok(());
        }
        let kernel =
            if action.load(Ordering::Relaxed) == Action::Gather as u64 { "gather" } else { "scatter" };
        let cause = axis.outside(index.load(Ordering::Relaxed) as i64);
        size.store(0, Ordering::Release);
        Err(fault(device, kernel, cause))
    }
}
