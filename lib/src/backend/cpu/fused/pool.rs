//! Max pooling.

use super::Real;
use crate::backend::Windows;
use crate::backend::cpu::GRAIN;
use crate::parallel::{self, SharedPtr};

pub fn max_pool<T: Real>(&[down, across]: &Windows, output: &mut [T], positions: &mut [i64], input: &[T]) {
    let (plane, pooled) = (down.input * across.input, down.output * across.output);
    let positions = SharedPtr(positions.as_mut_ptr());
    let taps = |slide: crate::backend::Slide, at: usize| {
        let start = at * slide.stride;
        start.saturating_sub(slide.padding)..(start + slide.kernel - slide.padding).min(slide.input)
    };
    parallel::for_chunks(output, (GRAIN / 4).div_ceil(plane) * pooled, &|start, planes| {
        // SAFETY: there are as many positions as outputs, and each task has its own.
        let positions = unsafe { positions.slice_mut(start..start + planes.len()) };
        let mut results = planes.iter_mut().zip(positions);
        for image in input[start / pooled * plane..].chunks_exact(plane).take(results.len() / pooled) {
            for rows in (0..down.output).map(|at| taps(down, at)) {
                for (cols, (output, position)) in
                    (0..across.output).map(|at| taps(across, at)).zip(&mut results)
                {
                    let (mut best, mut place) =
                        (T::of(f64::NEG_INFINITY), rows.start * across.input + cols.start);
                    for row in rows.clone() {
                        let start = row * across.input + cols.start;
                        for (at, &value) in (start..).zip(&image[start..][..cols.len()]) {
                            let wins = (value > best) | value.is_nan();
                            (best, place) = std::hint::select_unpredictable(wins, (value, at), (best, place));
                        }
                    }
                    (*output, *position) = (best, place as i64);
                }
            }
        }
    });
}
