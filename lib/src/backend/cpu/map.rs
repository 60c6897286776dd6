//! Evaluates a formula, tile by tile.

use super::GRAIN;
use super::tile::{Extent, Origins, SHORT_ROW, Scratch, Tile, Tiling, is_computable, transfer};
use crate::DType;
use crate::backend::Operand;
use crate::base::parallel;
use crate::formula::dense::{self, BLOCK_BYTES, Block, Input};
use crate::formula::{Formula, INPUTS, Kind};
use crate::layout::plan::{Axis, Plan, Steps};

pub fn map(formula: &'static Formula, compute: DType, plan: &Plan, operands: &[Operand]) {
    let dense = Dense::new(formula, compute);
    let cost = formula.program.cost * compute.size();
    if plan.axes.len() <= 1 && dense.run_flat(plan.axes.first().unwrap_or(&Axis::SINGLE), operands, cost) {
        return;
    }
    let tiling = Tiling::new(plan, compute.size());
    let origins = Origins::new(operands, compute);
    let first = origins.tile(0, &tiling.rows, &tiling.cols);
    tiling.for_groups(cost, &|tiles, scratch| {
        let mut evaluator = Evaluator::new(dense, &origins, [&tiling.rows, &tiling.cols], scratch);
        for (offsets, extent) in tiles {
            let target = first.shifted(offsets[0]);
            // SAFETY: the launch contract; tiles do not overlap one another, and a buffer holds a tile.
            unsafe {
                if target.dtype == dense.result && target.has_usable_rows(extent) {
                    evaluator.write(target, &offsets, extent);
                } else {
                    let staged = Tile::packed(scratch.buffer(0), dense.result, extent.cols);
                    evaluator.write(staged, &offsets, extent);
                    transfer(target, staged, extent, scratch);
                }
            }
        }
    });
}

/// The loop of a formula for one compute type.
#[derive(Clone, Copy)]
pub struct Dense {
    run: dense::Loop,
    compute: DType,
    result: DType,
    uses: [bool; INPUTS],
}

impl Dense {
    #[inline]
    pub fn new(formula: &Formula, compute: DType) -> Self {
        Self {
            run: (formula.dense)(compute).expect("ops choose a compute type that the formula has"),
            compute,
            result: if formula.kind == Kind::Test { DType::Bool } else { compute },
            uses: formula.program.uses,
        }
    }

    /// Runs along one axis with no tiles, unless an operand is strided or needs converting.
    #[inline]
    fn run_flat(&self, axis: &Axis, operands: &[Operand], cost: usize) -> bool {
        let (output, mut scalars) = (operands[0].array(), [0; INPUTS]);
        let mut sources = Shared([Source::Repeated(ZEROS.as_ptr().cast()); INPUTS]);
        for (at, (operand, scalar)) in operands[1..].iter().zip(&mut scalars).enumerate() {
            sources.0[at] = match (operand, axis.strides[at + 1]) {
                (Operand::Scalar(value), _) => {
                    *scalar = value.encode(self.compute);
                    Source::Repeated(std::ptr::from_ref(scalar).cast())
                }
                (Operand::Array(array), _) if !is_computable(array.dtype, self.compute) => return false,
                (Operand::Array(array), 0) => Source::Repeated(array.first()),
                (Operand::Array(array), 1) => Source::Run(array.first()),
                _ => return false,
            };
        }
        if output.dtype != self.result || (axis.strides[0] != 1 && axis.size > 1) {
            return false;
        }
        let (job, grain) = (&(*self, Shared(output.first::<u8>()), sources), 4 * GRAIN / cost);
        parallel::for_ranges(axis.size, grain.next_multiple_of(BLOCK_BYTES), &|range| {
            let (dense, Shared(output), Shared(sources)) = job;
            let sources = sources.map(|source| match source {
                Source::Run(start) => Source::Run(start.wrapping_add(range.start * dense.compute.size())),
                repeated => repeated,
            });
            // SAFETY: the launch contract; the ranges are apart.
            unsafe { dense.run(output.add(range.start * dense.result.size()), &sources, range.len()) };
        });
        true
    }

    /// Runs the loop on any length.
    ///
    /// # Safety
    /// The output and each run that the formula reads must have `len` elements, and be the same or apart.
    #[inline]
    unsafe fn run(&self, output: *mut u8, sources: &[Source; INPUTS], len: usize) {
        let (size, mut blocks) = (self.compute.size(), [const { Block::uninit() }; INPUTS]);
        let (is_short, mut inputs) =
            (len * size < BLOCK_BYTES, [Input { start: ZEROS.as_ptr().cast(), mask: 0 }; INPUTS]);
        // SAFETY: the caller gives valid runs of `len`, and a short one is padded to a block.
        unsafe {
            for at in (0..INPUTS).filter(|&at| self.uses[at]) {
                inputs[at] = match sources[at] {
                    Source::Run(start) if !is_short => Input { start, mask: usize::MAX },
                    Source::Run(start) => {
                        let padded = blocks[at].write(ZEROS).as_mut_ptr().cast::<u8>();
                        padded.copy_from_nonoverlapping(start, len * size);
                        Input { start: padded, mask: 0 }
                    }
                    Source::Repeated(element) => {
                        Input { start: blocks[at].write([spread(element, size); _]).as_ptr().cast(), mask: 0 }
                    }
                };
            }
            if !is_short {
                return (self.run)(output, &inputs, len);
            }
            let mut results = Block::uninit();
            (self.run)(results.as_mut_ptr().cast(), &inputs, BLOCK_BYTES >> size.trailing_zeros());
            output.copy_from_nonoverlapping(results.as_ptr().cast(), len * self.result.size());
        }
    }
}

static ZEROS: [u64; BLOCK_BYTES / 8] = [0; _];

/// The values of one input.
#[derive(Clone, Copy)]
enum Source {
    Run(*const u8),
    /// The same element at every place.
    Repeated(*const u8),
}

/// Addresses that threads share.
struct Shared<T>(T);

// SAFETY: those who read and write through them keep the launch contract.
unsafe impl<T> Sync for Shared<T> {}

/// A word full of the element of `size` bytes at `address`.
///
/// # Safety
/// `address` must be that of an element of `size` bytes: 1, 4 or 8.
#[inline]
unsafe fn spread(address: *const u8, size: usize) -> u64 {
    // SAFETY: the caller gives the address of such an element.
    unsafe {
        match size {
            1 => u64::from_ne_bytes([*address; 8]),
            4 => bytemuck::cast([*address.cast::<u32>(); 2]),
            _ => *address.cast(),
        }
    }
}

/// Feeds tiles of the inputs of a kernel, which are its operands from 1 on, to a dense loop.
pub struct Evaluator<'a> {
    dense: Dense,
    /// The first tile of each input that the formula reads.
    inputs: [Option<Tile>; INPUTS],
    /// What each input's buffer holds, so that a broadcast is laid out only once.
    staged: [Option<(*mut u8, Extent)>; INPUTS],
    scratch: &'a Scratch,
}

impl<'a> Evaluator<'a> {
    #[inline]
    pub fn new(dense: Dense, origins: &Origins, [rows, cols]: [&Axis; 2], scratch: &'a Scratch) -> Self {
        let inputs =
            std::array::from_fn(|input| dense.uses[input].then(|| origins.tile(input + 1, rows, cols)));
        Self { dense, inputs, staged: [None; INPUTS], scratch }
    }

    /// Computes one tile.
    ///
    /// # Safety
    /// The launch contract, with `target` valid for the result, of usable rows, and either apart from each input or
    /// the same as it.
    pub unsafe fn write(&mut self, target: Tile, offsets: &Steps, extent: Extent) {
        let (mut sources, mut all_packed) = ([target; INPUTS], target.is_packed(extent));
        for (input, first) in self.inputs.iter().enumerate() {
            let Some(tile) = first.map(|first| first.shifted(offsets[input + 1])) else { continue };
            let repeats = tile.col_stride == 0 && extent.cols > 1;
            // A short row that is broadcast is copied into a whole tile once, so that one call computes each tile.
            let is_usable = match (tile.row_stride == 0 && extent.rows > 1, repeats) {
                (true, false) => tile.col_stride == 1 && extent.cols >= 16 * SHORT_ROW,
                (false, true) => extent.rows == 1 || extent.cols >= 2 * SHORT_ROW,
                (true, true) => true,
                (false, false) => tile.has_usable_rows(extent),
            };
            if is_usable && is_computable(tile.dtype, self.dense.compute) {
                sources[input] = tile;
                all_packed &=
                    tile.is_packed(extent) || (repeats && (tile.row_stride == 0 || extent.rows == 1));
                continue;
            }
            sources[input] = Tile::packed(self.scratch.buffer(input + 1), self.dense.compute, extent.cols);
            if self.staged[input].replace((tile.start, extent)) != Some((tile.start, extent)) {
                // SAFETY: the caller's promise, and the buffer holds a tile.
                unsafe { transfer(sources[input], tile, extent, self.scratch) };
            }
        }
        let (runs, len) = if all_packed { (1, extent.len()) } else { (extent.rows, extent.cols) };
        for row in 0..runs {
            // SAFETY: each run is valid, and dense or of one value.
            unsafe {
                let source = |tile: Tile| match tile.col_stride == 0 && extent.cols > 1 {
                    true => Source::Repeated(tile.row(row)),
                    false => Source::Run(tile.row(row)),
                };
                self.dense.run(target.row(row), &sources.map(source), len);
            }
        }
    }
}
