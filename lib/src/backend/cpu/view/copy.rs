//! Copies between views, a vector at a time.

use super::{View, ViewMut, pieces};
use crate::backend::cpu::strided::{Grid, copy_each};
use crate::backend::cpu::vector::{Vector, Vectorized, with_vector};

impl<T: Vectorized, const N: usize> ViewMut<'_, T, N> {
    /// Copies a view of the same shape, with four axes at most. The last two should include each view's densest.
    #[inline]
    pub fn copy_from(self, source: View<T, N>) {
        assert!(self.shape == source.shape);
        copy(self.four_axes(), source.four_axes());
    }
}

#[inline(never)]
fn copy<T: Vectorized>(mut target: ViewMut<T, 4>, mut source: View<T, 4>) {
    if target.shape.contains(&0) {
        return;
    }
    // Longer inner loops are quicker, so axes move inwards and merge where they can.
    for axis in [2, 1, 0, 2, 1, 2] {
        if target.can_merge(axis) && source.can_merge(axis) {
            target.merge_into_next(axis);
            source.merge_into_next(axis);
        }
    }
    if target.strides[3] != 1 && target.strides[2] == 1 {
        (target, source) = (target.swap(2, 3), source.swap(2, 3));
    }
    // SAFETY: each instruction set is used only at its level.
    unsafe { with_vector!(copy_matrices::<T>(target, source)) }
}

#[inline(always)]
fn copy_matrices<V: Vector>(target: ViewMut<V::Element, 4>, source: View<V::Element, 4>) {
    let [blocks, matrices, rows, cols] = target.shape;
    let (mut to, mut from) = (target.grid(), source.grid());
    for block in 0..blocks {
        for matrix in 0..matrices {
            to.start = target.start.wrapping_add(block * target.strides[0] + matrix * target.strides[1]);
            from.start = source.start.wrapping_add(block * source.strides[0] + matrix * source.strides[1]);
            // SAFETY: invariant 1, and the target is borrowed mutably, so it does not overlap the source.
            unsafe {
                match (to.col_stride, from.col_stride, from.row_stride) {
                    (1, 1, _) => copy_rows::<V, 1>(to, from, rows, cols),
                    (1, 2, _) => copy_rows::<V, 2>(to, from, rows, cols),
                    (1, _, 1) if rows > 1 => copy_transposed::<V>(to, from, rows, cols),
                    (2, 1, _) => spread_rows::<V>(to, from, rows, cols),
                    _ => copy_each(to, from, 0..rows, 0..cols),
                }
            }
        }
    }
}

/// Fills dense rows from rows whose elements are `STRIDE` apart, 1 or 2.
///
/// # Safety
/// Both grids must be valid for the size, which is not empty, and must not overlap.
#[inline(always)]
unsafe fn copy_rows<V: Vector, const STRIDE: usize>(
    target: Grid<V::Element>,
    source: Grid<V::Element>,
    rows: usize,
    cols: usize,
) {
    let last = (cols - 1) / V::LANES * V::LANES;
    let span = (cols - last - 1) * STRIDE + 1;
    for row in 0..rows {
        let (to, from) = (target.at(row, 0), source.at(row, 0));
        // SAFETY: nothing is touched before the first element of a row or after its last.
        unsafe {
            for col in (0..last).step_by(V::LANES) {
                let mut values = V::load(from.add(col * STRIDE));
                if STRIDE == 2 {
                    values = values.deinterleave(V::load(from.add(col * STRIDE + V::LANES)))[0];
                }
                values.store(to.add(col));
                // Keeps the compiler from turning a short loop into a call of `memcpy`.
                std::hint::black_box(());
            }
            let mut values = V::load_first(from.add(last * STRIDE), span.min(V::LANES));
            if STRIDE == 2 {
                let second =
                    V::load_first(from.wrapping_add(last * STRIDE + V::LANES), span.saturating_sub(V::LANES));
                values = values.deinterleave(second)[0];
            }
            values.store_first(to.add(last), cols - last);
        }
    }
}

/// Copies dense rows to every other place of the target's rows.
///
/// # Safety
/// Both grids must be valid for the size, and must not overlap.
#[inline(always)]
unsafe fn spread_rows<V: Vector>(
    target: Grid<V::Element>,
    source: Grid<V::Element>,
    rows: usize,
    cols: usize,
) {
    for row in 0..rows {
        for part in pieces(cols, V::LANES) {
            // SAFETY: the part is within the row.
            unsafe {
                V::load_first(source.at(row, part.start), part.len())
                    .store_spread(target.at(row, part.start), part.len())
            };
        }
    }
}

/// Fills dense rows from dense columns, a square of vectors at a time.
///
/// # Safety
/// Both grids must be valid for the size, and must not overlap.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "these loops unroll into registers")]
unsafe fn copy_transposed<V: Vector>(
    target: Grid<V::Element>,
    source: Grid<V::Element>,
    rows: usize,
    cols: usize,
) {
    for col in (0..cols).step_by(V::LANES) {
        for row in (0..rows).step_by(V::LANES) {
            let (height, width) = (V::LANES.min(rows - row), V::LANES.min(cols - col));
            let (mut lines, mut from) = ([V::zero(); 16], source.at(row, col));
            for line in 0..V::LANES {
                // SAFETY: the first `height` elements of a column within the grid, or none.
                lines[line] = unsafe { V::load_first(from, if line < width { height } else { 0 }) };
                from = from.wrapping_offset(source.col_stride);
            }
            // Each round rotates the bits of an element's place by one, so that row and column change places.
            for _ in 0..V::LANES.ilog2() {
                let before = lines;
                for line in 0..V::LANES / 2 {
                    [lines[2 * line], lines[2 * line + 1]] =
                        before[line].interleave(before[line + V::LANES / 2]);
                }
            }
            let mut to = target.at(row, col);
            for line in 0..V::LANES {
                // SAFETY: the first `width` elements of a row within the grid.
                unsafe {
                    if line < height && (V::IS_ONE_REGISTER || width < V::LANES) {
                        lines[line].store_first(to, width);
                    } else if line < height {
                        lines[line].store(to);
                    }
                }
                to = to.wrapping_offset(target.row_stride);
            }
        }
    }
}
