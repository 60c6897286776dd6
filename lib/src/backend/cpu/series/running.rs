//! Running products and extremes.

use std::hint::select_unpredictable;

use super::Ordered;
use crate::backend::cpu::GRAIN;
use crate::base::parallel;
use crate::base::simd::simd;

/// Contiguous sheets of `len` rows and `inner` columns, neither 0. A running value goes down each column.
#[derive(Clone, Copy)]
pub struct Lines {
    pub len: usize,
    pub inner: usize,
}

impl Lines {
    fn sheet(self) -> usize {
        self.len * self.inner
    }

    /// How many elements make a task: some whole sheets.
    fn grain(self) -> usize {
        (GRAIN / 4).div_ceil(self.sheet()) * self.sheet()
    }
}

pub fn cumprod<T: Ordered>(output: &mut [T], input: &[T], lines: Lines) {
    let (sheet, inner) = (lines.sheet(), lines.inner);
    parallel::for_chunks(output, lines.grain(), &|start, sheets| {
        for (output, input) in sheets.chunks_exact_mut(sheet).zip(input[start..].chunks_exact(sheet)) {
            output[..inner].copy_from_slice(&input[..inner]);
            if inner == 1 {
                let mut product = input[0];
                for (output, &value) in output.iter_mut().zip(input).skip(1) {
                    product = product.times(value);
                    *output = product;
                }
                continue;
            }
            simd! {
                for start in (inner..sheet).step_by(inner) {
                    let (above, row) = output[start - inner..start + inner].split_at_mut(inner);
                    for ((product, above), &value) in row.iter_mut().zip(above).zip(&input[start..]) {
                        *product = above.times(value);
                    }
                }
            }
        }
    });
}

/// Writes the greatest value so far, or the least, and its row. A NaN wins, and so does the later of two equals.
pub fn running_extreme<T: Ordered>(
    values: &mut [T],
    rows: &mut [i64],
    input: &[T],
    lines: Lines,
    greatest: bool,
) {
    let grain = lines.grain();
    let mut tasks: Vec<_> =
        values.chunks_mut(grain).zip(rows.chunks_mut(grain)).zip(input.chunks(grain)).collect();
    parallel::for_chunks(&mut tasks, 1, &|_, task| {
        let ((values, rows), input) = &mut task[0];
        if greatest {
            scan(values, rows, input, lines, |new, best| (new >= best) | new.is_nan());
        } else {
            scan(values, rows, input, lines, |new, best| (new <= best) | new.is_nan());
        }
    });
}

#[inline(always)]
fn scan<T: Ordered>(
    values: &mut [T],
    rows: &mut [i64],
    input: &[T],
    lines: Lines,
    wins: impl Fn(T, T) -> bool + Copy,
) {
    let (sheet, inner) = (lines.sheet(), lines.inner);
    let sheets =
        values.chunks_exact_mut(sheet).zip(rows.chunks_exact_mut(sheet)).zip(input.chunks_exact(sheet));
    simd! {
        for ((values, rows), input) in sheets {
            if inner == 1 {
                let (mut best, mut best_row) = (input[0], 0);
                for (at, ((value, row), &new)) in values.iter_mut().zip(rows).zip(input).enumerate() {
                    if wins(new, best) {
                        // A branch keeps each step from waiting for the last.
                        std::hint::cold_path();
                        (best, best_row) = (new, at as i64);
                    }
                    (*value, *row) = (best, best_row);
                }
                continue;
            }
            values[..inner].copy_from_slice(&input[..inner]);
            rows[..inner].fill(0);
            for (at, start) in (1..).zip((inner..sheet).step_by(inner)) {
                let (bests, values) = values[start - inner..start + inner].split_at_mut(inner);
                let (best_rows, rows) = rows[start - inner..start + inner].split_at_mut(inner);
                let input = &input[start..start + inner];
                for col in 0..inner {
                    let is_better = wins(input[col], bests[col]);
                    values[col] = select_unpredictable(is_better, input[col], bests[col]);
                    rows[col] = select_unpredictable(is_better, at, best_rows[col]);
                }
            }
        }
    }
}
