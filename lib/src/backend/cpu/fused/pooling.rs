//! Max pooling.

use super::Real;
use super::sampling::Sampling;
use super::stencil::{Largest, LargestAndTap, Stencil};
use crate::backend::Windows;
use crate::base::parallel::{self, SharedPtr};

pub fn max_pool<T: Real>(windows: &Windows, output: &mut [T], input: &[T]) {
    let stencil = Stencil::<T, Largest>::new(windows.map(|slide| Sampling::forward(&slide, 0)));
    let [plane, pooled] = stencil.planes();
    parallel::for_chunks(output, stencil.grain(), &|start, output| {
        let planes = input[start / pooled * plane..].chunks_exact(plane);
        for (output, input) in output.chunks_exact_mut(pooled).zip(planes) {
            stencil.fold(output, &mut [], input, &[T::default()]);
        }
    });
}

pub fn max_pool_with_positions<T: Real>(
    windows: &Windows,
    output: &mut [T],
    positions: &mut [i64],
    input: &[T],
) {
    let [down, across] = *windows;
    let samplings = [Sampling::forward(&down, across.kernel), Sampling::forward(&across, 1)];
    let stencil = Stencil::<T, LargestAndTap>::new(samplings);
    let [plane, pooled] = stencil.planes();
    // The "weight" of a tap is its number, so the stencil gives the number of the tap that wins.
    let numbers: Vec<T> = (0..down.kernel * across.kernel).map(|tap| T::of(tap as f64)).collect();
    let offset = |tap: usize| [tap / across.kernel, tap % across.kernel].map(|offset| offset as isize);
    let offsets: Vec<_> = (0..numbers.len()).map(offset).collect();
    assert!(positions.len() == output.len());
    let positions = SharedPtr(positions.as_mut_ptr());
    parallel::for_chunks(output, stencil.grain(), &|start, output| {
        // SAFETY: there are as many positions as outputs, and each task has its own.
        let positions = unsafe { positions.slice_mut(start..start + output.len()) };
        let (mut taps, planes) =
            (vec![T::default(); pooled], input[start / pooled * plane..].chunks_exact(plane));
        for ((output, positions), input) in
            output.chunks_exact_mut(pooled).zip(positions.chunks_exact_mut(pooled)).zip(planes)
        {
            stencil.fold(output, &mut taps, input, &numbers);
            let rows = positions.chunks_exact_mut(across.output).zip(taps.chunks_exact(across.output));
            for (row, (positions, taps)) in rows.enumerate() {
                let top = (row * down.stride) as isize - down.padding as isize;
                for (col, (position, &tap)) in positions.iter_mut().zip(taps).enumerate() {
                    let left = (col * across.stride) as isize - across.padding as isize;
                    // A window of -inf gives its corner, which may be padding.
                    let [y, x] = offsets[tap.into() as i32 as usize];
                    *position = ((top + y).max(0) * across.input as isize + (left + x).max(0)) as i64;
                }
            }
        }
    });
}
