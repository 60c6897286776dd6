//! Transposes a tile in square blocks that are turned in registers.

use super::strided::{Grid, copy_each};

/// Copies a tile whose source is dense along columns and whose target is dense along rows, unless it is too
/// narrow for a block.
///
/// # Safety
/// As for [`strided::copy`](super::strided::copy).
pub unsafe fn copy<T: Copy>(target: Grid<T>, source: Grid<T>, rows: usize, cols: usize) -> bool {
    // SAFETY: the caller's promise, and each instruction set is used only at its level.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if x86::copy(target, source, rows, cols) {
            return true;
        }
        in_blocks::<T, 8>(target, source, rows, cols, |row, col| {
            copy_each(target, source, row..row + 8, col..col + 8);
        })
    }
}

/// Calls `block` at the corner of each block. The last of a row or column overlaps the one before it.
#[inline(always)]
fn in_blocks<T, const SIDE: usize>(
    _: Grid<T>,
    _: Grid<T>,
    rows: usize,
    cols: usize,
    block: impl Fn(usize, usize),
) -> bool {
    if rows < SIDE || cols < SIDE {
        return false;
    }
    for col in (0..cols).step_by(SIDE) {
        for row in (0..rows).step_by(SIDE) {
            block(row.min(rows - SIDE), col.min(cols - SIDE));
        }
    }
    true
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::Grid;

    pub unsafe fn copy<T: Copy>(_: Grid<T>, _: Grid<T>, _: usize, _: usize) -> bool {
        false
    }
}
