//! Reductions over any axes. A tile spans one kept axis and one reduced axis.
//!
//! How the work is cut depends only on the shape and strides, so results do not depend on the threads.

use std::ops::Range;

use super::GRAIN;
use super::fold::{Folder, MAX_WIDTH, Partials};
use super::map::{Dense, Evaluator};
use super::tile::{Extent, MAX_TILE, Origins, Scratch, Tile, is_computable, transfer};
use crate::DType;
use crate::backend::{Fold, Operand, Reduction};
use crate::base::parallel;
use crate::layout::plan::{self, Axes, Axis, Cursor, Plan, Steps};

/// A shorter axis does not fill a vector, so a longer one runs along the tile's rows even if it is strided.
const SHORT_AXIS: usize = 16;
/// How many values one lane adds in the compute type before they go to the wide one.
const MAX_DEPTH: usize = 64;
/// With fewer groups of results than this, the reduced axes are shared between threads too.
const ENOUGH_TASKS: usize = 16;
/// An input larger than this is taken to come from main memory.
const CACHED_BYTES: usize = 24 << 20;

pub fn reduce(reduction: &Reduction, plan: &Plan, operands: &[Operand]) {
    let job = Job::new(reduction, plan, operands);
    let (groups, steps) = (plan::count(&job.kept_loops), plan::count(&job.reduced_loops));
    let cost = reduction.term.map_or(1, |term| 1 + term.program.cost);
    // Reading is about twice as quick as reading and writing.
    let work = (job.width * job.depth * cost).saturating_mul(steps) / 2;
    let pieces = if groups < ENOUGH_TASKS { (work / GRAIN).clamp(1, steps.min(ENOUGH_TASKS)) } else { 1 };
    if steps == 1 && job.is_direct(operands) {
        parallel::for_ranges(groups, GRAIN / work.max(64), &|groups| job.direct_groups(groups));
    } else if pieces == 1 {
        parallel::for_ranges(groups, GRAIN / work.max(64), &|groups| job.whole_groups(groups, steps));
    } else {
        (0..groups).for_each(|group| job.shared_group(group, steps, steps.div_ceil(pieces)));
    }
}

struct Job<'a> {
    reduction: &'a Reduction,
    folder: Folder,
    origins: Origins<'a>,
    kept: Axis,
    reduced: Axis,
    /// Whether the kept axis runs along a tile's rows, so that each column gives a result.
    by_columns: bool,
    /// The size of a whole tile along the kept axis.
    width: usize,
    /// Its size along the reduced axis.
    depth: usize,
    /// A result that no further value can change, as in `any` and `all`.
    decisive: Option<u64>,
    /// Over groups of `width` results.
    kept_loops: Axes,
    /// Over the tiles of one group.
    reduced_loops: Axes,
}

impl<'a> Job<'a> {
    #[inline]
    fn new(reduction: &'a Reduction, plan: &Plan, operands: &'a [Operand<'a>]) -> Self {
        let is_kept = |axis: &Axis| axis.strides[0] != 0;
        let (mut kept_loops, mut reduced_loops) = (Axes::new(), Axes::new());
        plan.axes
            .iter()
            .for_each(|axis| if is_kept(axis) { kept_loops.push(*axis) } else { reduced_loops.push(*axis) });
        let (kept, reduced) = (
            plan::take_long_axis(&mut kept_loops, SHORT_AXIS),
            plan::take_long_axis(&mut reduced_loops, SHORT_AXIS),
        );
        let by_columns = match plan.axes.first() {
            Some(fastest) if fastest.size >= SHORT_AXIS => is_kept(fastest),
            _ => kept.size > reduced.size,
        };
        let inner = if by_columns { kept } else { reduced };
        let in_place = reduction.term.is_none() && inner.strides[1] == 1;
        let in_place = in_place && is_computable(operands[1].array().dtype, reduction.compute);
        let capacity = if in_place { MAX_WIDTH * MAX_DEPTH } else { MAX_TILE / 2 };
        let (width, depth) = if by_columns {
            let width = kept.size.min(MAX_WIDTH).min(capacity / reduced.size.min(8));
            (width, reduced.size.min(MAX_DEPTH * 4).min(capacity / width))
        } else {
            let depth = reduced.size.min(64 * MAX_DEPTH).min(if in_place {
                capacity
            } else {
                capacity / kept.size.min(4)
            });
            (kept.size.min(MAX_WIDTH).min(capacity.min(2 * GRAIN) / depth), depth)
        };
        let decisive = match (reduction.fold, operands[0].array().dtype) {
            (Fold::Max, DType::Bool) => Some(1),
            (Fold::Min, DType::Bool) => Some(0),
            _ => None,
        };
        kept_loops.insert(0, kept.blocks(width));
        reduced_loops.insert(0, reduced.blocks(depth));
        let (mut folder, origins) =
            (Folder::new(reduction.fold, reduction.compute), Origins::new(operands, reduction.compute));
        if in_place && plan::count(&plan.axes) > CACHED_BYTES / reduction.compute.size() {
            folder.rows = folder.streamed_rows;
        }
        Self {
            reduction,
            folder,
            origins,
            kept,
            reduced,
            by_columns,
            width,
            depth,
            decisive,
            kept_loops,
            reduced_loops,
        }
    }

    /// Whether the columns of a tile can be folded where they lie, straight into the output.
    fn is_direct(&self, operands: &[Operand]) -> bool {
        let Reduction { compute, term, .. } = self.reduction;
        let is_plain = compute.is_float() && term.is_none() && !self.locates();
        let is_dense =
            |operand: usize| operands[operand].array().dtype == *compute && self.kept.strides[operand] == 1;
        self.by_columns && is_plain && is_dense(0) && is_dense(1)
    }

    /// For groups of a single tile, which need no partial results.
    fn direct_groups(&self, groups: Range<usize>) {
        let mut group = Cursor::at(&self.kept_loops, groups.start);
        let [output, input] = [0, 1].map(|operand| self.origins.tile(operand, &self.reduced, &self.kept));
        for _ in groups {
            let (output, input) = (output.shifted(group.offsets[0]), input.shifted(group.offsets[1]));
            let extent = Extent { rows: self.reduced.size, cols: self.width_of(&group) };
            // SAFETY: the launch contract; groups have different results.
            unsafe { (self.folder.whole_columns)(output.start, input, extent, self.reduction.divisor) };
            group.advance();
        }
    }

    /// Folds and stores some groups on this thread.
    fn whole_groups(&self, groups: Range<usize>, steps: usize) {
        let mut group = Cursor::at(&self.kept_loops, groups.start);
        Scratch::with(|scratch| {
            for _ in groups {
                // SAFETY: the buffer holds a tile of words, more than twice the width, and serves only here.
                let words = unsafe {
                    std::slice::from_raw_parts_mut(scratch.spare().cast(), 2 * self.width_of(&group))
                };
                let mut partials = partials_in(words);
                self.fold(&mut partials, &group, 0..steps, scratch);
                self.store(&mut partials, &group, scratch);
                group.advance();
            }
        });
    }

    /// Folds pieces of one group in parallel, then merges them in order and stores the results.
    fn shared_group(&self, group: usize, steps: usize, tiles_in_a_piece: usize) {
        let group = Cursor::at(&self.kept_loops, group);
        let mut pieces = parallel::map_ranges(steps, tiles_in_a_piece, |steps| {
            let mut words = vec![0; 2 * self.width_of(&group)];
            Scratch::with(|scratch| self.fold(&mut partials_in(&mut words), &group, steps, scratch));
            words
        });
        let (first, later) = pieces.split_first_mut().expect("there is a step");
        let mut partials = partials_in(first);
        later.iter_mut().for_each(|piece| (self.folder.merge)(&mut partials, &partials_in(piece)));
        Scratch::with(|scratch| self.store(&mut partials, &group, scratch));
    }

    fn width_of(&self, group: &Cursor) -> usize {
        self.width.min(self.kept.size - group.index[0] * self.width)
    }

    fn locates(&self) -> bool {
        matches!(self.reduction.fold, Fold::ArgMin | Fold::ArgMax)
    }

    fn fold(&self, partials: &mut Partials, group: &Cursor, steps: Range<usize>, scratch: &Scratch) {
        let (compute, width) = (self.reduction.compute, partials.values.len());
        let axes = if self.by_columns { [&self.reduced, &self.kept] } else { [&self.kept, &self.reduced] };
        let fold_tile = if self.by_columns { self.folder.columns } else { self.folder.rows };
        let mut term = self
            .reduction
            .term
            .map(|term| Evaluator::new(Dense::new(term, compute), &self.origins, axes, scratch));
        let input = self.origins.tile(1, axes[0], axes[1]);
        partials.values.fill(self.folder.identity);
        if self.locates() {
            partials.positions.fill(0);
        }
        let mut step = Cursor::at(&self.reduced_loops, steps.start);
        for count in 0..steps.len() {
            let first = step.index[0] * self.depth;
            let depth = self.depth.min(self.reduced.size - first);
            let (rows, cols) = if self.by_columns { (depth, width) } else { (width, depth) };
            let extent = Extent { rows, cols };
            let offsets: Steps =
                std::array::from_fn(|operand| group.offsets[operand] + step.offsets[operand]);
            let (source, mut tile) =
                (input.shifted(offsets[1]), Tile::packed(scratch.buffer(0), compute, cols));
            // SAFETY: the launch contract. Only a tile that is folded where it lies can exceed a buffer.
            unsafe {
                match &mut term {
                    Some(term) => term.write(tile, &offsets, extent),
                    None if is_computable(source.dtype, compute) && source.has_dense_rows(extent) => {
                        tile = source
                    }
                    None => transfer(tile, source, extent, scratch),
                }
                fold_tile(partials, tile, extent, first);
            }
            if self.decisive.is_some_and(|value| partials.values.iter().all(|&partial| partial == value)) {
                return;
            }
            step.advance();
            if count % 1024 == 1023 {
                crate::base::host::check_interrupt();
            }
        }
    }

    fn store(&self, partials: &mut Partials, group: &Cursor, scratch: &Scratch) {
        let is_float = self.reduction.compute.is_float() && !self.locates();
        let results = if self.locates() { &mut *partials.positions } else { &mut *partials.values };
        let divisor = self.reduction.divisor;
        if is_float && divisor != 1.0 {
            bytemuck::cast_slice_mut(results).iter_mut().for_each(|result: &mut f64| *result /= divisor);
        }
        let source =
            Tile::packed(results.as_mut_ptr().cast(), if is_float { DType::F64 } else { DType::I64 }, 0);
        let target = self.origins.tile(0, &Axis::SINGLE, &self.kept).shifted(group.offsets[0]);
        // SAFETY: the launch contract; groups have different results.
        unsafe { transfer(target, source, Extent { rows: 1, cols: results.len() }, scratch) };
    }
}

fn partials_in(words: &mut [u64]) -> Partials<'_> {
    let (values, positions) = words.split_at_mut(words.len() / 2);
    Partials { values, positions }
}
