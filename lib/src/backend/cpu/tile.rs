//! Cuts a plan into two-dimensional tiles that fit in cache, and moves tiles between layouts and dtypes.

use std::cell::Cell;

use super::{GRAIN, cast, strided};
use crate::DType;
use crate::backend::Operand;
use crate::base::parallel;
use crate::layout::plan::{self, Axes, Axis, Cursor, MAX_OPERANDS, Plan, Steps};

/// The most elements in a tile.
pub const MAX_TILE: usize = 1 << 14;
/// The bytes in a tile that is read in memory order. Two or three fit in the first-level cache.
const STREAMED_BYTES: usize = 1 << 14;
/// Shorter rows are copied together first, since a loop's start would cost more than such a row does.
pub const SHORT_ROW: usize = 32;

/// The size of a tile.
#[derive(Clone, Copy, PartialEq)]
pub struct Extent {
    pub rows: usize,
    pub cols: usize,
}

impl Extent {
    pub fn len(self) -> usize {
        self.rows * self.cols
    }

    /// The size of the tile at a place in a grid of such tiles that covers `whole`.
    #[inline]
    pub fn within(self, whole: Self, down: usize, across: usize) -> Self {
        let rows = self.rows.min(whole.rows - down * self.rows);
        Self { rows, cols: self.cols.min(whole.cols - across * self.cols) }
    }
}

/// Where the elements of one operand's tile lie. Strides count elements.
#[derive(Clone, Copy, PartialEq)]
pub struct Tile {
    pub start: *mut u8,
    pub dtype: DType,
    pub row_stride: isize,
    pub col_stride: isize,
}

// SAFETY: a tile is only an address; those who read and write through it keep the launch contract.
unsafe impl Sync for Tile {}

impl Tile {
    /// Rows of `cols` elements, one after another.
    pub fn packed(start: *mut u8, dtype: DType, cols: usize) -> Self {
        Self { start, dtype, row_stride: cols as isize, col_stride: 1 }
    }

    /// The same tile, `slots` further on.
    pub fn shifted(self, slots: isize) -> Self {
        Self { start: self.start.wrapping_offset(slots * self.dtype.size() as isize), ..self }
    }

    /// The part from an element on.
    pub fn corner(self, row: usize, col: usize) -> Self {
        self.shifted(row as isize * self.row_stride + col as isize * self.col_stride)
    }

    pub fn transposed(self) -> Self {
        Self { row_stride: self.col_stride, col_stride: self.row_stride, ..self }
    }

    pub fn row(self, row: usize) -> *mut u8 {
        self.shifted(row as isize * self.row_stride).start
    }

    pub fn has_dense_rows(self, extent: Extent) -> bool {
        self.col_stride == 1 || extent.cols == 1
    }

    /// Whether a dense loop can run on the tile where it lies: over all of it, or over rows worth a call each.
    pub fn has_usable_rows(self, extent: Extent) -> bool {
        self.is_packed(extent) || (self.col_stride == 1 && extent.cols >= SHORT_ROW)
    }

    pub fn is_packed(self, extent: Extent) -> bool {
        self.has_dense_rows(extent) && (extent.rows == 1 || self.row_stride == extent.cols as isize)
    }
}

/// Whether a loop in `compute` can read elements of `dtype` as they are.
pub fn is_computable(dtype: DType, compute: DType) -> bool {
    dtype == compute || (dtype, compute) == (DType::Bool, DType::U8)
}

/// Copies a tile to another of any strides and dtype.
///
/// # Safety
/// Both must be valid for `extent`, of at most [`MAX_TILE`] elements, and must not overlap.
pub unsafe fn transfer(target: Tile, source: Tile, extent: Extent, scratch: &Scratch) {
    // SAFETY: the caller's promise; the two staging buffers hold a tile each and serve only here.
    unsafe {
        if target.dtype == source.dtype {
            return strided::copy(target, source, extent);
        }
        let staged = |tile: Tile, buffer| match tile.has_usable_rows(extent) {
            true => tile,
            false => Tile::packed(scratch.buffer(buffer), tile.dtype, extent.cols),
        };
        let (from, to) = (staged(source, MAX_OPERANDS), staged(target, MAX_OPERANDS + 1));
        if from != source {
            strided::copy(from, source, extent);
        }
        if from.is_packed(extent) && to.is_packed(extent) {
            cast::convert(to.start, to.dtype, from.start, from.dtype, extent.len());
        } else {
            (0..extent.rows)
                .for_each(|row| cast::convert(to.row(row), to.dtype, from.row(row), from.dtype, extent.cols));
        }
        if to != target {
            strided::copy(target, to, extent);
        }
    }
}

/// One thread's buffers: a tile for each operand, two for [`transfer`], and a spare.
pub struct Scratch(*mut Line);

/// A cache line, as the unit of aligned buffers.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line(#[expect(dead_code, reason = "reached through pointers")] [u8; 64]);

impl Line {
    pub const ZERO: Self = Self([0; 64]);
}

/// The extra lines keep the buffers from competing for the same cache sets.
const BUFFER_LINES: usize = MAX_TILE * 8 / 64 + 9;

impl Scratch {
    /// Lends this thread's buffers.
    pub fn with<R>(body: impl FnOnce(&Self) -> R) -> R {
        thread_local!(static LINES: Cell<Vec<Line>> = const { Cell::new(Vec::new()) });
        let mut lines = LINES.take();
        lines.resize((MAX_OPERANDS + 3) * BUFFER_LINES, Line::ZERO);
        let result = body(&Self(lines.as_mut_ptr()));
        LINES.set(lines);
        result
    }

    pub fn spare(&self) -> *mut u8 {
        self.buffer(MAX_OPERANDS + 2)
    }

    pub fn buffer(&self, number: usize) -> *mut u8 {
        self.0.wrapping_add(number * BUFFER_LINES).cast()
    }
}

/// The first element of each operand. A scalar is stored here.
pub struct Origins<'a> {
    operands: &'a [Operand<'a>],
    scalars: [u64; MAX_OPERANDS],
    scalar_dtype: DType,
}

impl<'a> Origins<'a> {
    pub fn new(operands: &'a [Operand<'a>], scalar_dtype: DType) -> Self {
        let mut scalars = [0; MAX_OPERANDS];
        for (bits, operand) in scalars.iter_mut().zip(operands) {
            if let Operand::Scalar(scalar) = operand {
                *bits = scalar.encode(scalar_dtype);
            }
        }
        Self { operands, scalars, scalar_dtype }
    }

    /// The first tile of an operand, along two axes of a plan.
    pub fn tile(&self, operand: usize, rows: &Axis, cols: &Axis) -> Tile {
        let (start, dtype) = match &self.operands[operand] {
            Operand::Array(array) => (array.first(), array.dtype),
            Operand::Scalar(_) => ((&raw const self.scalars[operand]).cast_mut().cast(), self.scalar_dtype),
        };
        Tile { start, dtype, row_stride: rows.strides[operand], col_stride: cols.strides[operand] }
    }
}

impl crate::backend::Array<'_> {
    /// The address of the first element.
    pub(super) fn first<T>(&self) -> *mut T {
        self.storage.as_ptr().wrapping_add(self.layout.offset() * self.dtype.size()).cast()
    }
}

/// A plan as a sequence of tiles.
pub struct Tiling {
    pub rows: Axis,
    pub cols: Axis,
    /// The size of a whole tile; those at the edges are smaller.
    pub full: Extent,
    /// Over tiles of columns, tiles of rows, and then the other axes. Empty if one tile is all.
    loops: Axes,
}

impl Tiling {
    /// Tiles for elements of `size` bytes.
    pub fn new(plan: &Plan, size: usize) -> Self {
        let mut others = Axes::from_slice(plan.axes.get(1..).unwrap_or_default());
        let cols = plan.axes.first().copied().unwrap_or(Axis::SINGLE);
        // An operand that is transposed is read along its own fastest axis, as the rows of the tile.
        let transposed = (1..MAX_OPERANDS)
            .filter(|&operand| cols.strides[operand].unsigned_abs() > 1)
            .find_map(|operand| {
                let stride = |axis: &Axis| axis.strides[operand].unsigned_abs();
                let moving = others.iter().enumerate().filter(|(_, axis)| stride(axis) != 0);
                moving.min_by_key(|(_, axis)| stride(axis)).filter(|(_, axis)| stride(axis) < stride(&cols))
            });
        let is_transposed = transposed.is_some();
        let mut at = transposed.map_or(0, |(at, _)| at);
        if others.get(at).is_some_and(|axis| axis.size * cols.size < 2 * SHORT_ROW) {
            at = (0..others.len()).max_by_key(|&at| others[at].size).unwrap_or(at);
        }
        let rows = if others.is_empty() { Axis::SINGLE } else { others.remove(at) };
        // With a transposed operand, a tile has enough rows to use two whole cache lines of each of its columns.
        let (capacity, least_rows) = if is_transposed {
            (MAX_TILE, (128 >> size.trailing_zeros()).max(16))
        } else {
            (STREAMED_BYTES >> size.trailing_zeros(), 1)
        };
        let mut full = Extent { rows: rows.size, cols: cols.size };
        if full.len() > capacity {
            full.cols = cols.size.min(capacity / rows.size.min(least_rows) / 16 * 16);
            full.rows = rows.size.min(capacity / full.cols);
            // Whole blocks of a transpose are quicker than overlapping ones.
            full.rows -= if is_transposed && full.rows < rows.size { full.rows % 16 } else { 0 };
        }
        if !others.is_empty() || full.len() < rows.size * cols.size {
            others.insert_from_slice(0, &[cols.blocks(full.cols), rows.blocks(full.rows)]);
        }
        Self { rows, cols, full, loops: others }
    }

    /// Calls `run` on groups of tiles in parallel. `cost` is that of an element, in bytes of a plain copy.
    #[inline]
    pub fn for_groups(&self, cost: usize, run: &(dyn Fn(Tiles, &Scratch) + Sync)) {
        let grain =
            if self.loops.is_empty() { 1 } else { 4 * GRAIN / (cost * self.full.len().max(SHORT_ROW)) };
        parallel::for_ranges(plan::count(&self.loops), grain, &|range| {
            let cursor = Cursor::at(&self.loops, range.start);
            Scratch::with(|scratch| run(Tiles { tiling: self, cursor, left: range.len() }, scratch));
        });
    }
}

/// Consecutive tiles: how far each operand has moved from its first tile, and the size.
pub struct Tiles<'a> {
    tiling: &'a Tiling,
    cursor: Cursor<'a>,
    left: usize,
}

impl Iterator for Tiles<'_> {
    type Item = (Steps, Extent);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let Tiling { rows, cols, full, .. } = self.tiling;
        let whole = Extent { rows: rows.size, cols: cols.size };
        let extent = if let [across, down, ..] = self.cursor.index[..] {
            full.within(whole, down, across)
        } else {
            whole
        };
        let offsets = self.cursor.offsets;
        self.cursor.advance();
        Some((offsets, extent))
    }
}
