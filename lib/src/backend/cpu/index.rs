//! Reads and writes at the positions in an index tensor.

use std::ops::Range;
use std::sync::OnceLock;

use super::GRAIN;
use crate::backend::{Indexed, Operand};
use crate::layout::plan::{self, Axes, Axis, Cursor, Plan};
use crate::simd::simd;
use crate::{DType, Result, parallel};

/// One line of a plan: the first element of the output, the source and the index, and the steps from there.
struct Line<T> {
    output: *mut T,
    source: *const T,
    index: *const i64,
    axis: Axis,
}

/// Works along a line, and stops at the first index that is outside the axis.
type Walk<T> = unsafe fn(Line<T>, Indexed) -> Result<(), i64>;

pub fn gather(axis: Indexed, plan: &Plan, operands: &[Operand]) -> Result<()> {
    match operands[0].array().dtype.size() {
        1 => run::<u8>(gather_line, axis, plan, operands),
        2 => run::<u16>(gather_line, axis, plan, operands),
        4 => run::<u32>(gather_line, axis, plan, operands),
        _ => run::<u64>(gather_line, axis, plan, operands),
    }
}

pub fn scatter(axis: Indexed, add: bool, plan: &Plan, operands: &[Operand]) -> Result<()> {
    let dtype = operands[0].array().dtype;
    match (add, dtype, dtype.size()) {
        (true, DType::F32, _) => run::<f32>(add_line, axis, plan, operands),
        (true, DType::F64, _) => run::<f64>(add_line, axis, plan, operands),
        (true, ..) => run::<std::num::Wrapping<i64>>(add_line, axis, plan, operands),
        (false, _, 1) => run::<u8>(put_line, axis, plan, operands),
        (false, _, 2) => run::<u16>(put_line, axis, plan, operands),
        (false, _, 4) => run::<u32>(put_line, axis, plan, operands),
        (false, ..) => run::<u64>(put_line, axis, plan, operands),
    }
}

fn run<T>(walk: Walk<T>, indexed: Indexed, plan: &Plan, operands: &[Operand]) -> Result<()> {
    let [output, source, index] = [0, 1, 2].map(|operand| operands[operand].array());
    let outside = OnceLock::new();
    for_lines(plan, &|offsets, axis| {
        let line = Line {
            output: output.first::<T>().wrapping_offset(offsets[0]),
            source: source.first::<T>().wrapping_offset(offsets[1]),
            index: index.first::<i64>().wrapping_offset(offsets[2]),
            axis,
        };
        // SAFETY: the launch contract; lines that run at the same time write different elements.
        if let Err(index) = unsafe { walk(line, indexed) } {
            outside.get_or_init(|| index);
        }
    });
    outside.get().map_or(Ok(()), |&index| Err(indexed.outside(index)))
}

/// Visits the plan in lines. Loops that leave the output in place, as a scatter's can, run in order on one thread.
fn for_lines(plan: &Plan, visit: &(dyn Fn([isize; 3], Axis) + Sync)) {
    let mut others = plan.axes.clone();
    let longest = (0..others.len()).max_by_key(|&at| others[at].size);
    let inner = others.iter().position(|axis| axis.size >= 8).or(longest);
    let inner = inner.map_or(Axis::SINGLE, |at| others.remove(at));
    let (mut shared, ordered): (Axes, Axes) = others.into_iter().partition(|axis| axis.strides[0] != 0);
    let piece = if inner.strides[0] == 0 { inner.size } else { inner.size.min(GRAIN / 4) };
    shared.insert(0, inner.blocks(piece));
    let repeats = plan::count(&ordered);
    parallel::for_ranges(plan::count(&shared), GRAIN / 2 / (piece * repeats), &|range: Range<usize>| {
        let (mut outer, mut step) = (Cursor::at(&shared, range.start), Cursor::at(&ordered, 0));
        for _ in range {
            let mut line = inner;
            line.size = piece.min(inner.size - outer.index[0] * piece);
            for _ in 0..repeats {
                visit(std::array::from_fn(|operand| outer.offsets[operand] + step.offsets[operand]), line);
                step.advance();
            }
            outer.advance();
        }
    });
}

impl<T> Line<T> {
    /// How far the index at `step` moves along the indexed axis.
    #[inline(always)]
    unsafe fn jump(&self, step: isize, indexed: Indexed) -> Result<isize, i64> {
        // SAFETY: the step is within the line.
        let index = unsafe { *self.index.offset(step * self.axis.strides[2]) };
        if (index as u64) < indexed.size as u64 { Ok(index as isize * indexed.stride) } else { Err(index) }
    }

    /// Whether one index serves a dense run, as for a row of an embedding.
    fn is_one_run(&self) -> bool {
        self.axis.strides[..3] == [1, 1, 0]
    }
}

unsafe fn gather_line<T: Copy>(line: Line<T>, indexed: Indexed) -> Result<(), i64> {
    let [output_stride, source_stride, ..] = line.axis.strides;
    // SAFETY: the launch contract, and `jump` stays within the indexed axis.
    unsafe {
        if line.is_one_run() {
            line.output.copy_from_nonoverlapping(line.source.offset(line.jump(0, indexed)?), line.axis.size);
            return Ok(());
        }
        for step in 0..line.axis.size as isize {
            let from = step * source_stride + line.jump(step, indexed)?;
            *line.output.offset(step * output_stride) = *line.source.offset(from);
        }
    }
    Ok(())
}

unsafe fn put_line<T: Copy>(line: Line<T>, indexed: Indexed) -> Result<(), i64> {
    // SAFETY: the caller's promise.
    unsafe { scatter_line(line, indexed, |target, value| *target = value) }
}

unsafe fn add_line<T: Copy + std::ops::AddAssign>(line: Line<T>, indexed: Indexed) -> Result<(), i64> {
    // SAFETY: the caller's promise.
    unsafe { scatter_line(line, indexed, |target, value| *target += value) }
}

#[inline(always)]
unsafe fn scatter_line<T: Copy>(
    line: Line<T>,
    indexed: Indexed,
    write: impl Fn(&mut T, T),
) -> Result<(), i64> {
    let [output_stride, source_stride, ..] = line.axis.strides;
    // SAFETY: the launch contract, and `jump` stays within the indexed axis.
    unsafe {
        if line.is_one_run() {
            let (output, source, len) =
                (line.output.offset(line.jump(0, indexed)?), line.source, line.axis.size);
            simd!((0..len).for_each(|step| write(&mut *output.add(step), *source.add(step))));
            return Ok(());
        }
        for step in 0..line.axis.size as isize {
            let to = step * output_stride + line.jump(step, indexed)?;
            write(&mut *line.output.offset(to), *line.source.offset(step * source_stride));
        }
    }
    Ok(())
}
