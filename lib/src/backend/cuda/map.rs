//! Launches of copies, formulas and random numbers.

use super::launch::{Job, address, as_bits};
use super::source::{Template, Term};
use crate::backend::{Distribution, Operand};
use crate::layout::plan::{self, Axes, Axis, Plan};
use crate::{DType, Result};

/// A tile would be mostly empty along a shorter axis.
const SHORTEST_TILED: usize = 16;

pub(super) fn map(job: Job, term: Term, compute: DType, plan: &Plan) -> Result<()> {
    let mut launch = job.launch(Template::Map(term), compute, plan.axes.len());
    let (run, packs) = in_packs(&plan.axes, launch.variant.width());
    let count = plan::count(&packs);
    launch.operands().axis(&run).size(count).walk(&packs).on_threads(count)
}

/// The fastest axis, and the loops with that one going in steps of `width`.
pub(super) fn in_packs(axes: &[Axis], width: usize) -> (Axis, Axes) {
    let (run, outer) = axes.split_first().unwrap_or((&Axis::SINGLE, &[]));
    (*run, [run.blocks(width)].into_iter().chain(outer.iter().copied()).collect())
}

pub(super) fn copy(job: Job, plan: &Plan) -> Result<()> {
    let (output, source) = (job.operands[0].array(), job.operands[1]);
    let Operand::Array(input) = source else { return map(job, Term::of(None), output.dtype, plan) };
    let arrays = if output.dtype == input.dtype { [output, input].map(as_bits) } else { [output, input] };
    let job = Job { operands: &arrays.map(Operand::Array), ..job };
    match dense_axis_of_input(&plan.axes) {
        Some(read) => transpose(job, plan, read),
        None => map(job, Term::of(None), arrays[0].dtype, plan),
    }
}

/// The axis along which the input is dense, if that is not the output's and both are long enough to tile.
fn dense_axis_of_input(axes: &[Axis]) -> Option<usize> {
    let written = axes.first().filter(|axis| axis.size >= SHORTEST_TILED && axis.strides[1].abs() > 1);
    written.and(axes.iter().position(|axis| axis.size >= SHORTEST_TILED && axis.strides[1].abs() == 1))
}

fn transpose(job: Job, plan: &Plan, read: usize) -> Result<()> {
    let dtype = job.operands[0].array().dtype;
    let tile = if dtype.size() == 8 { 32 } else { 64 };
    let mut others = plan.axes.clone();
    let read = others.remove(read);
    let ((written, others), tiles_read) = (in_packs(&others, tile), read.size.div_ceil(tile));
    let mut launch = job.launch(Template::Transpose { tile }, dtype, others.len());
    launch.operands().axis(&written).axis(&read).size(tiles_read).walk(&others);
    launch.on_grid(tiles_read * plan::count(&others), 1)
}

pub(super) fn random(job: Job, distribution: Distribution, key: u64) -> Result<()> {
    let (distribution, parameter, count) = match distribution {
        Distribution::Uniform { bits } => ("Uniform", bits.into(), 0),
        Distribution::Normal => ("Normal", 0, 0),
        Distribution::Integer { low, count } => ("Integer", low as u64, count),
    };
    let output = job.operands[0].array();
    let (numel, mut launch) =
        (output.layout.numel(), job.launch(Template::Random { distribution }, output.dtype, 1));
    launch
        .word(address(&output))
        .size(numel)
        .word(key)
        .word(parameter)
        .word(count)
        .on_threads(numel.div_ceil(2))
}
