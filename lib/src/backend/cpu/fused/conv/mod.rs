//! Convolution and its two gradients. This file picks the method:
//!
//! | Weight | Method |
//! |---|---|
//! | one input and one output to a group | a [stencil](super::stencil) |
//! | 3x3 in `f32`, with stride 1 and many channels | [`winograd`] |
//! | any other | [`direct`] |
#![deny(unsafe_code)]

mod direct;
mod staging;
mod transforms;
mod winograd;

use direct::Weights;

use super::Real;
use super::sampling::Sampling;
use super::stencil::{Stencil, WeightedSum};
use crate::backend::cpu::view::{View, ViewMut};
use crate::backend::cpu::workspace::{Workspace, odd_lines};
use crate::backend::{Conv, Part};
use crate::base::parallel;

/// Computes `part` from the other two.
pub fn run<T: Real>(conv: &Conv, part: Part, result: &mut [T], first: &[T], second: &[T]) {
    if T::DTYPE == crate::DType::F32 && winograd::suits(conv) {
        use bytemuck::{cast_slice, cast_slice_mut};
        // An infinity or a NaN spreads over a whole tile there, so such a result is computed again.
        if winograd::run(conv, part, cast_slice_mut(result), cast_slice(first), cast_slice(second)).is_ok() {
            return;
        }
    }
    match part {
        Part::Output => output(conv, result, first, second),
        Part::Input => input_gradient(conv, result, first, second),
        Part::Weight => weight_gradient(conv, result, first, second),
    }
}

impl Conv {
    fn is_depthwise(&self) -> bool {
        self.inputs == 1 && self.outputs == 1
    }

    fn taps(&self) -> usize {
        self.windows[0].kernel * self.windows[1].kernel
    }

    /// The same convolution, with a single row as a single column. The direct method cuts images between rows.
    fn upright(mut self) -> Self {
        let down = self.windows[0];
        if (down.input, down.output, down.kernel) == (1, 1, 1) {
            self.windows.reverse();
        }
        self
    }

    fn samplings(&self) -> [Sampling; 2] {
        let [down, across] = &self.windows;
        [Sampling::forward(down, across.kernel), Sampling::forward(across, 1)]
    }

    fn input_shape(&self) -> [usize; 5] {
        [self.batch, self.groups, self.inputs, self.windows[0].input, self.windows[1].input]
    }

    fn output_shape(&self) -> [usize; 5] {
        [self.batch, self.groups, self.outputs, self.windows[0].output, self.windows[1].output]
    }
}

fn output<T: Real>(conv: &Conv, output: &mut [T], input: &[T], weight: &[T]) {
    if conv.is_depthwise() {
        return depthwise(conv, conv.samplings(), output, input, weight);
    }
    let (conv, window) = (conv.upright(), conv.inputs * conv.taps());
    let weights = Weights { values: weight, output_stride: window, input_stride: conv.taps() };
    let (output, input) = (ViewMut::new(output, conv.output_shape()), View::new(input, conv.input_shape()));
    direct::correlate(&conv.samplings(), output, input, weights);
}

fn depthwise<T: Real>(conv: &Conv, samplings: [Sampling; 2], output: &mut [T], input: &[T], weight: &[T]) {
    let stencil = Stencil::<T, WeightedSum>::new(samplings);
    let [from, to] = stencil.planes();
    parallel::for_chunks(output, stencil.grain(), &|start, output| {
        let weights = weight.chunks_exact(conv.taps()).cycle().skip(start / to % conv.groups);
        let planes = output.chunks_exact_mut(to).zip(input[start / to * from..].chunks_exact(from));
        for ((output, input), weights) in planes.zip(weights) {
            stencil.fold(output, &mut [], input, weights);
        }
    });
}

/// With stride 2, the even and the odd inputs meet different taps. Each such phase is a convolution with stride 1.
fn input_gradient<T: Real>(conv: &Conv, result: &mut [T], weight: &[T], gradient: &[T]) {
    let [down, across] = &conv.windows;
    if conv.is_depthwise() && (down.stride, across.stride) == (1, 1) {
        let samplings = [Sampling::backward(down, across.kernel, 0), Sampling::backward(across, 1, 0)];
        return depthwise(conv, samplings, result, gradient, weight);
    }
    let conv @ Conv { groups, outputs, windows: [down, across], .. } = conv.upright();
    let (window, pitch) =
        (conv.inputs * conv.taps(), if outputs < 64 { outputs } else { odd_lines::<T>(outputs) });
    let (mut transposed, shape) = (Workspace::shared(groups * window * pitch), [groups, window, outputs]);
    let weight = View::new(weight, [groups, outputs, window]).swap(1, 2);
    let block = [
        (1usize << 15).div_ceil(window * outputs),
        (1usize << 15).div_ceil(outputs).next_multiple_of(16),
        outputs,
    ];
    ViewMut::with_strides(&mut transposed, shape, [window * pitch, pitch, 1]).for_blocks(
        block,
        &|corner, target| {
            let source = weight.block(corner, target.shape());
            target.copy_from(source);
        },
    );
    let weights = Weights { values: &transposed, output_stride: conv.taps() * pitch, input_stride: 1 };

    let phases = |slide: &crate::backend::Slide, weight_stride| -> Vec<Sampling> {
        (0..slide.stride.min(slide.input))
            .map(|phase| Sampling::backward(slide, weight_stride, phase))
            .collect()
    };
    let (rows, cols) = (phases(&down, across.kernel * pitch), phases(&across, pitch));
    if rows.iter().chain(&cols).any(|phase| phase.taps.is_empty()) {
        parallel::for_chunks(result, 1 << 15, &|_, values| values.fill(T::default()));
    }
    for (top, rows) in rows.iter().enumerate().filter(|(_, phase)| !phase.taps.is_empty()) {
        for (left, cols) in cols.iter().enumerate().filter(|(_, phase)| !phase.taps.is_empty()) {
            let phase = ViewMut::new(result, conv.input_shape());
            let phase =
                phase.sample(3, top, down.stride, rows.output).sample(4, left, across.stride, cols.output);
            direct::correlate(
                &[rows.clone(), cols.clone()],
                phase,
                View::new(gradient, conv.output_shape()),
                weights,
            );
        }
    }
}

fn weight_gradient<T: Real>(conv: &Conv, result: &mut [T], input: &[T], gradient: &[T]) {
    let conv = conv.upright();
    let (input, gradient) = (View::new(input, conv.input_shape()), View::new(gradient, conv.output_shape()));
    direct::weight_gradient(&conv.samplings(), result, input, gradient);
}

/// Sets `result` to the sum of `shares` arrays of its size, which `fill` writes one after another in its argument.
fn sum_of_shares<T: Real>(result: &mut [T], shares: usize, fill: impl FnOnce(&mut [T])) {
    if shares == 1 {
        return fill(result);
    }
    let mut all = Workspace::shared(shares * result.len());
    fill(&mut all);
    let (len, all) = (result.len(), &all[..]);
    parallel::for_chunks(result, 1 << 13, &|start, totals| {
        totals.fill(T::default());
        for share in all.chunks_exact(len) {
            totals.iter_mut().zip(&share[start..]).for_each(|(total, &part)| *total += part);
        }
    });
}
