//! Copies a tile between two sets of strides. Only the size of an element matters here.

use super::tile::{Extent, Tile};
use super::transpose;
use crate::simd::simd;

/// Below this length the loop over a row is better made the outer one.
const TINY_ROW: usize = 8;

/// # Safety
/// Both tiles must be valid for `extent`, have one dtype, and not overlap.
pub unsafe fn copy(target: Tile, source: Tile, extent: Extent) {
    // SAFETY: the caller's promise.
    unsafe {
        match target.dtype.size() {
            1 => copy_as::<u8>(target.into(), source.into(), extent),
            2 => copy_as::<u16>(target.into(), source.into(), extent),
            4 => copy_as::<u32>(target.into(), source.into(), extent),
            _ => copy_as::<u64>(target.into(), source.into(), extent),
        }
    }
}

/// A [`Tile`] whose element type is known.
pub struct Grid<T> {
    pub start: *mut T,
    pub row_stride: isize,
    pub col_stride: isize,
}

impl<T> Clone for Grid<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Grid<T> {}

impl<T> From<Tile> for Grid<T> {
    fn from(tile: Tile) -> Self {
        Self { start: tile.start.cast(), row_stride: tile.row_stride, col_stride: tile.col_stride }
    }
}

impl<T> Grid<T> {
    #[inline(always)]
    pub fn at(&self, row: usize, col: usize) -> *mut T {
        self.start.wrapping_offset(row as isize * self.row_stride + col as isize * self.col_stride)
    }

    /// The part from an element on.
    pub fn corner(self, row: usize, col: usize) -> Self {
        Self { start: self.at(row, col), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { start: self.start, row_stride: self.col_stride, col_stride: self.row_stride }
    }
}

unsafe fn copy_as<T: Copy>(mut target: Grid<T>, mut source: Grid<T>, extent: Extent) {
    let Extent { mut rows, mut cols } = extent;
    let is_one_row = |grid: &Grid<T>| grid.row_stride == grid.col_stride * cols as isize;
    if is_one_row(&target) && is_one_row(&source) {
        (rows, cols) = (1, rows * cols);
    }
    // SAFETY: the caller's promise; each branch visits exactly the elements of the extent.
    unsafe {
        if target.col_stride == 1 && source.row_stride == 1 && transpose::copy(target, source, rows, cols) {
            return;
        }
        if cols < TINY_ROW && rows > cols {
            (target, source, rows, cols) = (target.transposed(), source.transposed(), cols, rows);
        }
        match (target.col_stride, source.col_stride) {
            (1, 1) => copy_rows::<T, 1>(target, source, rows, cols),
            (1, 0) => copy_rows::<T, 0>(target, source, rows, cols),
            (1, -1) => copy_rows::<T, -1>(target, source, rows, cols),
            (1, 2) => copy_rows::<T, 2>(target, source, rows, cols),
            (1, 3) => copy_rows::<T, 3>(target, source, rows, cols),
            (1, 4) => copy_rows::<T, 4>(target, source, rows, cols),
            _ => copy_each(target, source, 0..rows, 0..cols),
        }
    }
}

/// Fills dense rows from a source whose stride the compiler knows, and so can vectorise.
unsafe fn copy_rows<T: Copy, const STRIDE: isize>(
    target: Grid<T>,
    source: Grid<T>,
    rows: usize,
    cols: usize,
) {
    #[inline(always)]
    unsafe fn copy_row<T: Copy, const STRIDE: isize>(target: &mut [T], source: *const T) {
        for (col, value) in target.iter_mut().enumerate() {
            // SAFETY: the source row has as many elements as the target row.
            *value = unsafe { *source.offset(col as isize * STRIDE) };
        }
    }
    simd! {
        for row in 0..rows {
            // SAFETY: the promise made to `copy`.
            unsafe { copy_row::<T, STRIDE>(std::slice::from_raw_parts_mut(target.at(row, 0), cols), source.at(row, 0)) };
        }
    }
}

/// Copies part of a tile, one element at a time.
///
/// # Safety
/// As for [`copy`].
#[inline(never)]
pub unsafe fn copy_each<T: Copy>(
    target: Grid<T>,
    source: Grid<T>,
    rows: std::ops::Range<usize>,
    cols: std::ops::Range<usize>,
) {
    for row in rows {
        for col in cols.clone() {
            // SAFETY: the caller's promise.
            unsafe { *target.at(row, col) = *source.at(row, col) };
        }
    }
}
