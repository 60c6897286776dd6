//! Launches of reductions: how many threads share a result, and in how many pieces.

use super::launch::Job;
use super::map::in_packs;
use super::source::{THREADS, Template, Term, WARP};
use crate::Result;
use crate::backend::Reduction;
use crate::layout::plan::{self, Axes, Axis};

/// About how many steps make a thread worth starting.
const STEPS_PER_THREAD: usize = 8;
/// How many times the blocks should fill the device, so that a last, partial wave costs little.
const WAVES: usize = 4;
/// The size of the largest fold in `kernels/folds.cuh`.
const PARTIAL_BYTES: usize = 16;

/// `axes` are in the memory order of the input, and those with an output stride of 0 are reduced.
pub(super) fn reduce(job: Job, reduction: &Reduction, axes: &[Axis]) -> Result<()> {
    let Reduction { fold, term, compute, divisor } = *reduction;
    let is_kept = |axis: &Axis| axis.strides[0] != 0;
    let by_columns = axes.first().is_some_and(is_kept);
    let (mut kept, mut reduced): (Axes, Axes) = axes.iter().copied().partition(is_kept);
    let template = Template::Reduce { term: Term::of(term), fold, by_columns };
    let mut launch = job.launch(template, compute, kept.len().max(reduced.len()));
    let width = launch.variant.width();
    let packed = if by_columns { &mut kept } else { &mut reduced };
    let run;
    (run, *packed) = in_packs(packed, width);

    let (groups, steps) = (plan::count(&kept), plan::count(&reduced));
    let blocks = |team: usize| groups.div_ceil(THREADS / team);
    let team = team_size(by_columns, groups, steps);
    let pieces =
        (WAVES * job.gpu.resident_blocks / blocks(team)).min(steps / (team * STEPS_PER_THREAD)).max(1);
    let partial_bytes = pieces * groups * if by_columns { width } else { 1 } * PARTIAL_BYTES;
    let partials = (pieces > 1).then(|| job.device.storage(partial_bytes)).transpose()?;

    launch.operands().axis(&run).size(groups).size(steps).walk(&kept).walk(&reduced);
    launch.word(divisor.to_bits()).scratch(partials.as_ref());
    if pieces == 1 {
        return launch.size(team).size(0).on_grid(blocks(team), 1);
    }
    launch.clone().size(team).size(0).on_grid(blocks(team), pieces)?;
    let team = team_size(by_columns, groups, pieces);
    launch.size(team).size(pieces).on_grid(blocks(team), 1)
}

/// A power of two, chosen so that the threads of a warp read neighbouring packs.
fn team_size(by_columns: bool, groups: usize, steps: usize) -> usize {
    let worthwhile = steps.div_ceil(STEPS_PER_THREAD).next_power_of_two();
    if by_columns {
        worthwhile.min(THREADS / groups.min(WARP).next_power_of_two())
    } else {
        worthwhile.clamp(steps.min(WARP).next_power_of_two(), THREADS)
    }
}
