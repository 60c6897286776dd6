//! Copies a tile between two sets of strides. Only the size of an element matters here.

use super::tile::{Extent, Tile};
use super::transpose;
use crate::Element;
use crate::base::simd::simd;

/// Rows shorter than this are copied a column at a time, which makes the inner loop the long one.
const TINY_ROW: usize = 8;

/// # Safety
/// Both tiles must be valid for `extent`, have one dtype, and not overlap.
pub unsafe fn copy(target: Tile, source: Tile, extent: Extent) {
    // SAFETY: the caller's promise.
    unsafe {
        match target.dtype.size() {
            1 => copy_words::<u8>(target.into(), source.into(), extent),
            2 => copy_words::<u16>(target.into(), source.into(), extent),
            4 => copy_words::<u32>(target.into(), source.into(), extent),
            8 => copy_words::<u64>(target.into(), source.into(), extent),
            _ => copy_each::<[u64; 2]>(target.into(), source.into(), 0..extent.rows, 0..extent.cols),
        }
    }
}

/// As [`copy`], for elements of a known type.
///
/// # Safety
/// As for [`copy`].
pub unsafe fn copy_grid<T: Element>(target: Grid<T>, source: Grid<T>, extent: Extent) {
    let tile = |Grid { start, row_stride, col_stride }: Grid<T>| Tile {
        start: start.cast(),
        dtype: T::DTYPE,
        row_stride,
        col_stride,
    };
    if extent.len() > 0 {
        // SAFETY: the caller's promise.
        unsafe { copy(tile(target), tile(source), extent) }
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
    /// Dense rows that start `pitch` apart.
    pub fn rows(start: *const T, pitch: usize) -> Self {
        Self { start: start.cast_mut(), row_stride: pitch as isize, col_stride: 1 }
    }

    #[inline(always)]
    pub fn at(&self, row: usize, col: usize) -> *mut T {
        self.start.wrapping_offset(row as isize * self.row_stride + col as isize * self.col_stride)
    }

    /// The part from an element on.
    #[inline(always)]
    pub fn corner(self, row: usize, col: usize) -> Self {
        Self { start: self.at(row, col), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { start: self.start, row_stride: self.col_stride, col_stride: self.row_stride }
    }
}

/// # Safety
/// As for [`copy`], with `T` of the size of an element.
unsafe fn copy_words<T: Copy>(mut target: Grid<T>, mut source: Grid<T>, extent: Extent) {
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
        let has_dense_columns = target.row_stride == 1 && target.col_stride != 1 && source.col_stride == 1;
        if has_dense_columns && transpose::copy(target.transposed(), source.transposed(), cols, rows) {
            return;
        }
        if cols < TINY_ROW && rows > cols && (cols == 1 || (target.col_stride, source.col_stride) != (1, 1)) {
            (target, source, rows, cols) = (target.transposed(), source.transposed(), cols, rows);
        }
        match (target.col_stride, source.col_stride) {
            (1, 1) if cols * size_of::<T>() > 1024 || rows == 1 => {
                (0..rows).for_each(|row| target.at(row, 0).copy_from_nonoverlapping(source.at(row, 0), cols));
            }
            (1, 1) if cols >= 16 => copy_in_blocks::<T, 1, 16>(target, source, rows, cols),
            (1, 1) if cols >= 8 => copy_in_blocks::<T, 1, 8>(target, source, rows, cols),
            (1, 1) if cols >= 4 => copy_in_blocks::<T, 1, 4>(target, source, rows, cols),
            (1, 1) if cols >= 2 => copy_in_blocks::<T, 1, 2>(target, source, rows, cols),
            (1, 0) if cols >= 16 => copy_in_blocks::<T, 0, 16>(target, source, rows, cols),
            (1, 2) if cols >= 16 => copy_in_blocks::<T, 2, 16>(target, source, rows, cols),
            (1, -1) if cols >= 16 => copy_in_blocks::<T, -1, 16>(target, source, rows, cols),
            (1, -2) if cols >= 16 => copy_in_blocks::<T, -2, 16>(target, source, rows, cols),
            (1, 3) => copy_rows::<T, 3>(target, source, rows, cols),
            (1, 4) => copy_rows::<T, 4>(target, source, rows, cols),
            _ => copy_each(target, source, 0..rows, 0..cols),
        }
    }
}

/// Fills dense rows a block at a time, without a call or a scalar tail: the last block overlaps.
///
/// # Safety
/// As for [`copy`]. Rows must have `BLOCK` elements at least, and those of the source must be `STRIDE` apart.
unsafe fn copy_in_blocks<T: Copy, const STRIDE: isize, const BLOCK: usize>(
    target: Grid<T>,
    source: Grid<T>,
    rows: usize,
    cols: usize,
) {
    simd! {
        for row in 0..rows {
            let (target, source, mut col) = (target.at(row, 0), source.at(row, 0), 0);
            while col < cols {
                let at = col.min(cols - BLOCK);
                // SAFETY: the promise made to `copy`; the block is within the row.
                unsafe {
                    let first = source.offset(at as isize * STRIDE);
                    let mut block = [*first; BLOCK];
                    for (lane, value) in block.iter_mut().enumerate() {
                        *value = *first.offset(lane as isize * STRIDE);
                    }
                    *target.add(at).cast::<[T; BLOCK]>() = block;
                }
                // Keeps the compiler from vectorising across blocks, with gathers.
                std::hint::black_box(());
                col += BLOCK;
            }
        }
    }
}

/// Fills dense rows from a source whose stride the compiler knows, and so can vectorise.
///
/// # Safety
/// As for [`copy`], for a source whose columns are `STRIDE` apart.
unsafe fn copy_rows<T: Copy, const STRIDE: isize>(
    target: Grid<T>,
    source: Grid<T>,
    rows: usize,
    cols: usize,
) {
    /// # Safety
    /// The source must have as many elements as the target, `STRIDE` apart.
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
