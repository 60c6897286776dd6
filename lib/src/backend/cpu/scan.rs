//! Running sums. Those of `f32` are kept in `f64`.

use super::GRAIN;
use super::combine::{Combine, Compute, Sum};
use crate::DType;
use crate::backend::Operand;
use crate::base::parallel::{self, SharedPtr};
use crate::base::simd::simd;

/// How many columns are summed side by side.
const WIDTH: usize = 1024;
/// Fewer columns do not fill a vector.
const NARROW: usize = 8;

pub fn cumsum(outer: usize, len: usize, inner: usize, operands: &[Operand]) {
    match operands[0].array().dtype {
        DType::F32 => run::<f32>([outer, len, inner], operands, |sum| sum as f32),
        DType::F64 => run::<f64>([outer, len, inner], operands, |sum| sum),
        _ => run::<i64>([outer, len, inner], operands, |sum| sum),
    }
}

fn run<T: Compute + Send + Sync>(
    [outer, len, inner]: [usize; 3],
    operands: &[Operand],
    narrow: impl Fn(T::Wide) -> T + Copy + Sync,
) {
    // SAFETY: the launch contract.
    let (output, input) = unsafe { (operands[0].values_mut::<T>(), operands[1].values::<T>()) };
    if inner < NARROW {
        let sheet = len * inner;
        return parallel::for_chunks(output, (GRAIN / 4).div_ceil(sheet) * sheet, &|start, sheets| {
            let sheets = sheets.chunks_exact_mut(sheet).zip(input[start..].chunks_exact(sheet));
            match inner {
                1 => sheets.for_each(|(output, input)| scan_row(output, input, narrow)),
                _ => sheets.for_each(|(output, input)| scan_columns(output, input, inner, narrow)),
            }
        });
    }
    let (output, strips) = (SharedPtr(output.as_mut_ptr()), inner.div_ceil(WIDTH));
    let output = &output;
    parallel::for_ranges(outer * strips, GRAIN / (len * inner.min(WIDTH)), &|tasks| {
        let mut sums = [Sum::identity::<T::Wide>(); WIDTH];
        simd! {
            for task in tasks {
                let (corner, left) = (task / strips * len * inner, task % strips * WIDTH);
                let sums = &mut sums[..WIDTH.min(inner - left)];
                sums.fill(Sum::identity());
                for start in (0..len).map(|row| corner + row * inner + left) {
                    // SAFETY: the launch contract; each task has its own strip.
                    let output = unsafe { output.slice_mut(start..start + sums.len()) };
                    for ((output, sum), value) in output.iter_mut().zip(&mut *sums).zip(&input[start..]) {
                        *sum = Sum::combine(*sum, value.widen());
                        *output = narrow(*sum);
                    }
                }
            }
        }
    });
}

/// Takes a band of rows one column at a time, so that the sum stays in a register.
fn scan_columns<T: Compute>(output: &mut [T], input: &[T], cols: usize, narrow: impl Fn(T::Wide) -> T) {
    const BAND: usize = 16;
    let mut sums = [Sum::identity::<T::Wide>(); NARROW];
    for (output, input) in output.chunks_mut(BAND * cols).zip(input.chunks(BAND * cols)) {
        for (col, kept) in sums[..cols].iter_mut().enumerate() {
            let (mut sum, mut at) = (*kept, col);
            while at < output.len().min(input.len()) {
                sum = Sum::combine(sum, input[at].widen());
                output[at] = narrow(sum);
                at += cols;
            }
            *kept = sum;
        }
    }
}

/// Sums in pairs, which halves the chain of dependent additions.
fn scan_row<T: Compute>(output: &mut [T], input: &[T], narrow: impl Fn(T::Wide) -> T) {
    let mut sum = Sum::identity::<T::Wide>();
    let ((output_pairs, odd_output), (pairs, odd)) = (output.as_chunks_mut::<2>(), input.as_chunks::<2>());
    for (output, [first, second]) in output_pairs.iter_mut().zip(pairs) {
        let between = Sum::combine(sum, first.widen());
        sum = Sum::combine(sum, Sum::combine(first.widen(), second.widen()));
        *output = [narrow(between), narrow(sum)];
    }
    if let ([output], [last]) = (odd_output, odd) {
        *output = narrow(Sum::combine(sum, last.widen()));
    }
}
