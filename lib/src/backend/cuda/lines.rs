//! Launches of the kernels that work along whole lines: running sums and sorting.

use super::launch::{Job, Temporary};
use super::source::{THREADS, Template, WARP};
use crate::{DType, Result};

/// A shorter piece, in steps of its team, is not worth two more launches.
const SHORTEST_PIECE: usize = 16;

/// `[outer, len, inner]` is the shape of the operands.
pub(super) fn scan(job: Job, [outer, len, inner]: [usize; 3]) -> Result<()> {
    let (output, input) = (job.operands[0], job.operands[1]);
    let wide = if input.array().dtype.is_float() { DType::F64 } else { DType::I64 };
    // Across an inner axis, neighbouring threads read neighbours already.
    let team = if inner == 1 { len.min(WARP).next_power_of_two() } else { 1 };
    let room = job.gpu.resident_blocks * THREADS / (outer * inner * team);
    let piece_len = len.div_ceil(room.min(len / (team * SHORTEST_PIECE)).max(1)).next_multiple_of(team);
    let pieces = len.div_ceil(piece_len);
    let pass = |operands: &[_], totals| {
        let mut launch = Job { operands, ..job }.launch(Template::Scan { totals }, wide, 1);
        launch.operands().size(outer).size(len).size(inner).size(pieces).size(piece_len).size(team);
        launch.on_threads(outer * pieces * inner * team)
    };
    if pieces == 1 {
        return pass(&[output, input], false);
    }
    let temporary = || Temporary::new(job, wide, outer * pieces * inner);
    let (totals, carries) = (temporary()?, temporary()?);
    pass(&[totals.operand(), input], true)?;
    scan(Job { operands: &[carries.operand(), totals.operand()], ..job }, [outer, pieces, inner])?;
    pass(&[output, input, carries.operand()], false)
}

pub(super) fn argsort(job: Job, len: usize, keep: usize, descending: bool) -> Result<()> {
    let (output, input) = (job.operands[0], job.operands[1]);
    let (dtype, count) = (input.array().dtype, input.array().layout.numel());
    let buffer = || {
        Ok::<_, crate::Error>([Temporary::new(job, DType::I64, count)?, Temporary::new(job, dtype, count)?])
    };
    let buffers = [buffer()?, buffer()?];
    // The first pass reads no positions.
    let (mut sorted, mut run) = ([output, input], 1);
    for [positions, keys] in buffers.iter().cycle() {
        let ways = if run == 1 { 16 } else { 4 };
        let is_last = run * ways >= len;
        let merged = [if is_last { output } else { positions.operand() }, keys.operand()];
        let operands = [merged, sorted].concat();
        let mut launch = Job { operands: &operands, outputs: 2, ..job }.launch(Template::Sort, dtype, 1);
        launch.operands().size(count).size(len).word(descending.into()).size(run).size(ways);
        launch.size(if is_last { keep } else { len }).on_threads(count)?;
        if is_last {
            break;
        }
        (sorted, run) = (merged, run * ways);
    }
    Ok(())
}
