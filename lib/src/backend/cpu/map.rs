//! Evaluates a formula, tile by tile.

use super::tile::{Extent, Origins, SHORT_ROW, Scratch, Tile, Tiling, transfer};
use crate::DType;
use crate::backend::Operand;
use crate::formula::{Formula, INPUTS, Kind, dense};
use crate::layout::plan::{Axis, Plan, Steps};

pub fn map(formula: &'static Formula, compute: DType, plan: &Plan, operands: &[Operand]) {
    let tiling = Tiling::new(plan);
    let origins = Origins::new(operands, compute);
    let first = origins.tile(0, &tiling.rows, &tiling.cols);
    let result = if formula.kind == Kind::Test { DType::Bool } else { compute };
    tiling.for_groups(formula.program.cost, &|tiles, scratch| {
        let mut evaluator = Evaluator::new(formula, compute, &origins, [&tiling.rows, &tiling.cols], scratch);
        for (offsets, extent) in tiles {
            let target = first.shifted(offsets[0]);
            // SAFETY: the launch contract; tiles do not overlap one another, and a buffer holds a tile.
            unsafe {
                if target.dtype == result && target.has_usable_rows(extent) {
                    evaluator.write(target, &offsets, extent);
                } else {
                    let staged = Tile::packed(scratch.buffer(0), result, extent.cols);
                    evaluator.write(staged, &offsets, extent);
                    transfer(target, staged, extent, scratch);
                }
            }
        }
    });
}

/// Feeds the inputs of a kernel, which are its operands from 1 on, to the dense loop of a formula.
pub struct Evaluator<'a> {
    run: dense::Loop,
    compute: DType,
    /// The first tile of each input that the formula reads.
    inputs: [Option<Tile>; INPUTS],
    /// What each input's buffer holds, so that a broadcast is laid out only once.
    staged: [Option<(*mut u8, Extent)>; INPUTS],
    scratch: &'a Scratch,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        formula: &Formula,
        compute: DType,
        origins: &Origins,
        [rows, cols]: [&Axis; 2],
        scratch: &'a Scratch,
    ) -> Self {
        let uses = formula.program.uses;
        Self {
            run: (formula.dense)(compute).expect("ops choose a compute type that the formula has"),
            compute,
            inputs: std::array::from_fn(|input| uses[input].then(|| origins.tile(input + 1, rows, cols))),
            staged: [None; INPUTS],
            scratch,
        }
    }

    /// Computes one tile.
    ///
    /// # Safety
    /// The launch contract, with `target` valid for the result, of dense rows, and either apart from each input
    /// or the same as it.
    pub unsafe fn write(&mut self, target: Tile, offsets: &Steps, extent: Extent) {
        let mut sources = [target; INPUTS];
        for (input, source) in sources.iter_mut().enumerate() {
            *source = Tile::packed(self.scratch.buffer(input + 1), self.compute, extent.cols);
            let Some(tile) = self.inputs[input].map(|first| first.shifted(offsets[input + 1])) else {
                continue;
            };
            let is_computable =
                tile.dtype == self.compute || (tile.dtype, self.compute) == (DType::Bool, DType::U8);
            if is_computable && tile.has_usable_rows(extent) && tile.start != target.start {
                *source = tile;
            } else if self.staged[input].replace((tile.start, extent)) != Some((tile.start, extent)) {
                // SAFETY: the caller's promise, and the buffer holds a tile.
                unsafe { transfer(*source, tile, extent, self.scratch) };
            }
        }
        let packed =
            extent.cols < SHORT_ROW || sources.iter().chain([&target]).all(|tile| tile.is_packed(extent));
        let (runs, len) = if packed { (1, extent.len()) } else { (extent.rows, extent.cols) };
        for row in 0..runs {
            // SAFETY: each run is dense and valid, and an input that is the target has been copied.
            unsafe { (self.run)(target.row(row), &sources.map(|source| source.row(row).cast_const()), len) };
        }
    }
}
