//! Launches of gathers and scatters, and the report of an index that was outside its axis.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::context::Context;
use super::launch::{Job, as_bits};
use super::source::Template;
use crate::backend::accelerator::{Region, fault, lock};
use crate::backend::{Fold, Indexed, Operand};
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
    Multiply,
    Least,
    Greatest,
}

/// The ops that have launched these kernels. A fault names one by its place here.
static OPS: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());

fn number_of(op: &'static str) -> usize {
    let mut ops = lock(&OPS);
    if !ops.contains(&op) {
        ops.push(op);
    }
    ops.iter().position(|known| *known == op).expect("it is listed")
}

pub(super) fn gather(job: Job, axis: Indexed, plan: &Plan) -> Result<()> {
    launch(job, axis, plan, &[Action::Gather])
}

pub(super) fn scatter(job: Job, axis: Indexed, fold: Option<Fold>, plan: &Plan) -> Result<()> {
    let may_repeat = plan.axes.iter().any(|axis| axis.strides[0] == 0);
    let actions: &[Action] = match (fold, may_repeat) {
        (Some(Fold::Prod), _) => &[Action::Multiply],
        (Some(Fold::Min), _) => &[Action::Least],
        (Some(Fold::Max), _) => &[Action::Greatest],
        (Some(_), _) => &[Action::Accumulate],
        (None, false) => &[Action::Put],
        (None, true) => &[Action::Clear, Action::Bid, Action::PutWinner],
    };
    launch(job, axis, plan, actions)
}

fn launch(job: Job, axis: Indexed, plan: &Plan, actions: &[Action]) -> Result<()> {
    let [mut output, mut source, index] = [0, 1, 2].map(|operand| job.operands[operand].array());
    if matches!(actions[0], Action::Gather | Action::Put | Action::Clear) {
        (output, source) = (as_bits(output), as_bits(source));
    }
    let slots = output.storage.nbytes() / output.dtype.size();
    let winners = (actions.len() > 1).then(|| job.device.storage(slots * DType::I64.size())).transpose()?;
    let job = Job { operands: &[output, source, index].map(Operand::Array), ..job };
    let (count, mut launch) =
        (plan::count(&plan.axes), job.launch(Template::Index, output.dtype, plan.axes.len()));
    launch.operands().size(count).walk(&plan.axes).size(axis.size).word(axis.stride as u64);
    launch.size(job.gpu.fault.0.address).scratch(winners.as_ref()).size(output.layout.offset());
    launch.word(axis.from_end.into()).size(number_of(axis.op));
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
        let [size, index, op] = unsafe { &*(self.0.address as *const [AtomicU64; 3]) };
        let len = size.load(Ordering::Acquire) as usize;
        if len == 0 {
            return Ok(());
        }
        let op = lock(&OPS)[op.load(Ordering::Relaxed) as usize];
        let axis = Indexed { size: len, stride: 0, from_end: false, op };
        let cause = axis.outside(index.load(Ordering::Relaxed) as i64);
        size.store(0, Ordering::Release);
        Err(fault(device, op, cause))
    }
}
