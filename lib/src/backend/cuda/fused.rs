//! Launches of the fused kernels that a GPU has.

use super::launch::Job;
use super::source::{ByAddress, THREADS, Template, WARP};
use crate::Result;
use crate::backend::Fused;

/// One block takes a whole row, so a few longer ones would leave the device idle.
pub(super) const LONGEST_ROW: usize = 1 << 16;
/// Up to here a warp takes a row, and needs no barrier.
const LONGEST_ROW_OF_A_WARP: usize = 1024;

pub(super) fn launch(job: Job, fused: &Fused) -> Result<()> {
    match *fused {
        Fused::Softmax { len, log } => rows(job, "softmax", log, len, 0.0),
        Fused::Standardize(norm) => rows(job, "standardize", norm.is_centered, norm.len, norm.eps),
        Fused::StandardizeGradient(norm) => {
            rows(job, "standardize_gradient", norm.is_centered, norm.len, norm.eps)
        }
        Fused::Updates(updates) => {
            let first = job.operands[0].array();
            let mut launch = job.launch(Template::Updates(ByAddress(updates)), first.dtype.compute(), 1);
            let (size, width) = (first.layout.numel(), launch.variant.width());
            launch.operands().size(size).on_threads(size.div_ceil(width))
        }
        _ => unreachable!("this back end asks for no other fused kernel"),
    }
}

/// `function` is in `kernels/rows.cu`, and `option` is its template's argument.
fn rows(job: Job, function: &'static str, option: bool, len: usize, eps: f64) -> Result<()> {
    let output = job.operands[0].array();
    let count = output.layout.numel() / len;
    let team = if len > LONGEST_ROW_OF_A_WARP { THREADS } else { len.next_power_of_two().min(WARP) };
    let mut launch = job.launch(Template::Rows { function, option }, output.dtype, 1);
    launch.operands().size(count).size(len).size(team).word(eps.to_bits()).on_threads(count * team)
}
