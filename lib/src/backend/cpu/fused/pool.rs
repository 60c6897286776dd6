//! Max pooling.

use super::{Real, sampling};
use crate::backend::Windows;
use crate::backend::cpu::GRAIN;
use crate::backend::cpu::strided::{Grid, copy_grid};
use crate::backend::cpu::tile::Extent;
use crate::base::parallel::{self, SharedPtr};
use crate::base::simd::simd;

/// Takes one tap of every window at a time, so that the comparisons run over dense memory.
pub fn max_pool<T: Real>(windows: &Windows, output: &mut [T], positions: &mut [i64], input: &[T]) {
    let [down, across] = *windows;
    let (plane, pooled) = (down.input * across.input, down.output * across.output);
    // For each window: where its first tap would be without padding, and its first element that is not padding.
    let places = |clamp: fn(i64) -> i64| -> Vec<i64> {
        let starts = |slide: crate::backend::Slide| {
            (0..slide.output).map(move |at| clamp((at * slide.stride) as i64 - slide.padding as i64))
        };
        starts(down)
            .flat_map(|top| starts(across).map(move |left| top * across.input as i64 + left))
            .collect()
    };
    let (corners, firsts) = (&places(|start| start), &places(|start| start.max(0)));
    let positions = SharedPtr(positions.as_mut_ptr());
    parallel::for_chunks(output, (GRAIN / 4).div_ceil(plane) * pooled, &|start, best| {
        // SAFETY: there are as many positions as outputs, and each task has its own.
        let positions = unsafe { positions.slice_mut(start..start + best.len()) };
        let lowest = T::of(f64::NEG_INFINITY);
        let mut values = vec![lowest; best.len()];
        best.fill(lowest);
        positions.chunks_exact_mut(pooled).for_each(|positions| positions.copy_from_slice(firsts));
        for (row, col) in (0..down.kernel).flat_map(|row| (0..across.kernel).map(move |col| (row, col))) {
            let ((rows, top), (cols, left)) = (down.inside(row), across.inside(col));
            let extent = Extent { rows: rows.len(), cols: cols.len() };
            if extent.len() < pooled {
                values.fill(lowest);
            }
            for (values, image) in
                values.chunks_exact_mut(pooled).zip(input[start / pooled * plane..].chunks_exact(plane))
            {
                let target = Grid::rows(values.as_mut_ptr(), across.output).corner(rows.start, cols.start);
                // SAFETY: `inside` keeps the extent within both planes.
                unsafe {
                    copy_grid(
                        target,
                        sampling(image.as_ptr().wrapping_add(top * across.input + left), windows),
                        extent,
                    )
                };
            }
            keep_larger(best, positions, &values, corners, (row * across.input + col) as i64);
        }
    });
}

/// Takes each value that beats the best so far, with its place: that of its window's corner plus `offset`.
fn keep_larger<T: Real>(best: &mut [T], positions: &mut [i64], values: &[T], corners: &[i64], offset: i64) {
    let pooled = corners.len();
    simd! {
        let planes = best.chunks_exact_mut(pooled).zip(positions.chunks_exact_mut(pooled));
        for ((best, positions), values) in planes.zip(values.chunks_exact(pooled)) {
            for at in 0..pooled {
                let wins = (values[at] > best[at]) | values[at].is_nan();
                best[at] = std::hint::select_unpredictable(wins, values[at], best[at]);
                positions[at] = std::hint::select_unpredictable(wins, corners[at] + offset, positions[at]);
            }
        }
    }
}
