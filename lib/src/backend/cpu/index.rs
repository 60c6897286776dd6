//! Reads and writes at the positions in an index tensor.

use std::sync::OnceLock;

use super::GRAIN;
use super::combine::{Combine, Compute, Max, Min, Prod, Sum};
use crate::backend::{Fold, Indexed, Operand};
use crate::base::parallel;
use crate::base::simd::simd;
use crate::layout::plan::{self, Axes, Axis, Cursor, Plan};
use crate::{DType, Result};

/// One line of a plan: the first element of the output, the source and the index, and the steps from there.
///
/// Only [`run`] makes one, so the launch contract holds for it, and lines in use at one time write different elements.
struct Line<'a, T> {
    output: *mut T,
    source: *const T,
    index: *const i64,
    axis: &'a Axis,
}

pub fn gather(axis: Indexed, plan: &Plan, operands: &[Operand]) -> Result<()> {
    match operands[0].array().dtype.size() {
        1 => run::<u8>(gather_line, axis, plan, operands),
        2 => run::<u16>(gather_line, axis, plan, operands),
        4 => run::<u32>(gather_line, axis, plan, operands),
        _ => run::<u64>(gather_line, axis, plan, operands),
    }
}

pub fn scatter(axis: Indexed, fold: Option<Fold>, plan: &Plan, operands: &[Operand]) -> Result<()> {
    let dtype = operands[0].array().dtype;
    match (fold, dtype, dtype.size()) {
        (Some(fold), DType::F32, _) => scatter_folding::<f32>(fold, axis, plan, operands),
        (Some(fold), DType::F64, _) => scatter_folding::<f64>(fold, axis, plan, operands),
        (Some(fold), ..) => scatter_folding::<i64>(fold, axis, plan, operands),
        (None, _, 1) => run::<u8>(put_line, axis, plan, operands),
        (None, _, 2) => run::<u16>(put_line, axis, plan, operands),
        (None, _, 4) => run::<u32>(put_line, axis, plan, operands),
        (None, ..) => run::<u64>(put_line, axis, plan, operands),
    }
}

fn scatter_folding<T: Compute>(fold: Fold, axis: Indexed, plan: &Plan, operands: &[Operand]) -> Result<()> {
    match fold {
        Fold::Prod => run::<T>(fold_line::<T, Prod>, axis, plan, operands),
        Fold::Min => run::<T>(fold_line::<T, Min>, axis, plan, operands),
        Fold::Max => run::<T>(fold_line::<T, Max>, axis, plan, operands),
        _ => run::<T>(fold_line::<T, Sum>, axis, plan, operands),
    }
}

fn run<T>(
    walk: impl Fn(Line<T>, Indexed) -> Result<(), i64> + Sync,
    indexed: Indexed,
    plan: &Plan,
    operands: &[Operand],
) -> Result<()> {
    let [output, source, index] = [0, 1, 2].map(|operand| operands[operand].array());
    let outside = OnceLock::new();
    for_sheets(plan, &|offsets, rows, cols| {
        let (output, source, index) = (output.first::<T>(), source.first::<T>(), index.first::<i64>());
        for row in 0..rows.size as isize {
            let moved = |operand: usize| offsets[operand] + row * rows.strides[operand];
            let (output, source) = (output.wrapping_offset(moved(0)), source.wrapping_offset(moved(1)));
            if let Err(index) =
                walk(Line { output, source, index: index.wrapping_offset(moved(2)), axis: cols }, indexed)
            {
                outside.get_or_init(|| index);
            }
        }
    });
    outside.get().map_or(Ok(()), |&index| Err(indexed.outside(index)))
}

/// Visits the plan in sheets of rows and columns. Loops that leave the output in place, as a scatter's can, run
/// in order on one thread.
fn for_sheets(plan: &Plan, visit: &(dyn Fn([isize; 3], &Axis, &Axis) + Sync)) {
    let mut others = Axes::from_slice(&plan.axes);
    // Elements that share an index are best taken together, however few.
    let enough = if others.first().is_some_and(|axis| axis.strides[2] == 0) { 1 } else { 8 };
    let (cols, rows) = (plan::take_long_axis(&mut others, enough), plan::take_long_axis(&mut others, 8));
    let piece =
        |axis: &Axis, most: usize| if axis.strides[0] == 0 { axis.size } else { axis.size.min(most.max(1)) };
    let width = piece(&cols, GRAIN / 4);
    let height = piece(&rows, GRAIN / 4 / width);
    if others.is_empty() && (height, width) == (rows.size, cols.size) {
        return visit([0; 3], &rows, &cols);
    }
    let (mut shared, ordered): (Axes, Axes) = others.into_iter().partition(|axis| axis.strides[0] != 0);
    shared.insert_from_slice(0, &[cols.blocks(width), rows.blocks(height)]);
    let repeats = plan::count(&ordered);
    parallel::for_ranges(plan::count(&shared), GRAIN / 2 / (width * height * repeats), &|range| {
        let (mut outer, mut step) = (Cursor::at(&shared, range.start), Cursor::at(&ordered, 0));
        for _ in range {
            let [mut rows, mut cols] = [rows, cols];
            cols.size = width.min(cols.size - outer.index[0] * width);
            rows.size = height.min(rows.size - outer.index[1] * height);
            for _ in 0..repeats {
                visit(
                    std::array::from_fn(|operand| outer.offsets[operand] + step.offsets[operand]),
                    &rows,
                    &cols,
                );
                step.advance();
            }
            outer.advance();
        }
    });
}

#[inline(always)]
fn checked(index: i64, indexed: Indexed) -> Result<usize, i64> {
    indexed.position(index).ok_or(index)
}

impl<T> Line<'_, T> {
    /// How far the index at `step` moves along the indexed axis.
    ///
    /// # Safety
    /// The step must be within the line.
    #[inline(always)]
    unsafe fn jump(&self, step: isize, stride: isize, indexed: Indexed) -> Result<isize, i64> {
        // SAFETY: the step is within the line.
        let index = unsafe { *self.index.offset(step * stride) };
        Ok(checked(index, indexed)? as isize * indexed.stride)
    }

    /// Whether the index and the operand `walked` are dense, and the other is one dense row that they look into.
    fn is_lookup(&self, walked: usize, indexed: Indexed) -> bool {
        let strides = &self.axis.strides;
        (strides[walked], strides[1 - walked], strides[2], indexed.stride) == (1, 0, 1, 1)
    }

    /// The indices of a line along which they are dense.
    ///
    /// # Safety
    /// The index's stride must be 1.
    unsafe fn indices(&self) -> &[i64] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.index, self.axis.size) }
    }

    /// Whether one index serves a dense run, as for a row of an embedding.
    fn is_one_run(&self) -> bool {
        matches!(self.axis.strides, [1, 1, 0, ..])
    }
}

#[inline(always)]
fn gather_line<T: Copy>(line: Line<T>, indexed: Indexed) -> Result<(), i64> {
    let [output_stride, source_stride, index_stride, ..] = line.axis.strides;
    // SAFETY: the launch contract, and `jump` stays within the indexed axis.
    unsafe {
        if line.is_one_run() {
            line.output
                .copy_from_nonoverlapping(line.source.offset(line.jump(0, 0, indexed)?), line.axis.size);
            return Ok(());
        }
        if line.is_lookup(0, indexed) {
            for (step, &index) in line.indices().iter().enumerate() {
                *line.output.add(step) = *line.source.add(checked(index, indexed)?);
            }
            return Ok(());
        }
        for step in 0..line.axis.size as isize {
            let from = step * source_stride + line.jump(step, index_stride, indexed)?;
            *line.output.offset(step * output_stride) = *line.source.offset(from);
        }
    }
    Ok(())
}

#[inline(always)]
fn put_line<T: Copy>(line: Line<T>, indexed: Indexed) -> Result<(), i64> {
    scatter_line(line, indexed, |target, value| *target = value)
}

#[inline(always)]
fn fold_line<T: Compute, C: Combine>(line: Line<T>, indexed: Indexed) -> Result<(), i64> {
    scatter_line(line, indexed, |target, value| *target = C::combine(*target, value))
}

#[inline(always)]
fn scatter_line<T: Copy>(line: Line<T>, indexed: Indexed, write: impl Fn(&mut T, T)) -> Result<(), i64> {
    let [output_stride, source_stride, index_stride, ..] = line.axis.strides;
    // SAFETY: the launch contract, and `jump` stays within the indexed axis.
    unsafe {
        if line.is_one_run() {
            let (output, source, len) =
                (line.output.offset(line.jump(0, 0, indexed)?), line.source, line.axis.size);
            simd!((0..len).for_each(|step| write(&mut *output.add(step), *source.add(step))));
            return Ok(());
        }
        if line.is_lookup(1, indexed) {
            for (step, &index) in line.indices().iter().enumerate() {
                write(&mut *line.output.add(checked(index, indexed)?), *line.source.add(step));
            }
            return Ok(());
        }
        for step in 0..line.axis.size as isize {
            let to = step * output_stride + line.jump(step, index_stride, indexed)?;
            write(&mut *line.output.offset(to), *line.source.offset(step * source_stride));
        }
    }
    Ok(())
}
