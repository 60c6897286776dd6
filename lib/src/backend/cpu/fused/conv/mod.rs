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
use crate::backend::cpu::prefetch::Prefetcher;
use crate::backend::cpu::view::{View, ViewMut};
use crate::backend::cpu::workspace::{Workspace, odd_lines, with_buffers};
use crate::backend::{Conv, Part, Slide, Windows};
use crate::base::parallel;
use crate::base::simd::{has_bf16, simd};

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
    direct_output(conv, output, input, weight, false);
}

fn direct_output<T: Real>(conv: &Conv, output: &mut [T], input: &[T], weight: &[T], is_paired: bool) {
    let (conv, window) = (conv.upright(), conv.inputs * conv.taps());
    let weights = Weights { values: weight, output_stride: window, input_stride: conv.taps(), is_paired };
    let (output, input) = (ViewMut::new(output, conv.output_shape()), View::new(input, conv.input_shape()));
    direct::correlate(&conv.samplings(), output, input, weights);
}

/// The output for an input and a weight of bf16, given as bits.
pub fn output_from_bf16(conv: &Conv, output: &mut [f32], input: &[u16], weight: &[u16]) {
    let [.., height, width] = conv.input_shape();
    if has_bf16() && conv.inputs > 1 && !winograd::suits(conv) {
        let (input, weight) =
            (paired(input, conv.inputs, height * width), paired(weight, conv.inputs, conv.taps()));
        return direct_output(
            &Conv { inputs: conv.inputs.div_ceil(2), ..*conv },
            output,
            &input,
            &weight,
            true,
        );
    }
    // A word whose low half is zero is the `f32` of its high half.
    let widened = |values: &[u16]| paired(values, 1, values.len());
    run(conv, Part::Output, output, &widened(input), &widened(weight));
}

/// Values `[.., channels, len]` with two channels in each word: an even one in the high half, and the next, or else
/// zero, in the low half.
fn paired(values: &[u16], channels: usize, len: usize) -> Workspace<f32> {
    let pairs = channels.div_ceil(2);
    let mut words = Workspace::shared(values.len() / channels * pairs);
    parallel::for_chunks(&mut words, 1 << 14, &|start, mut words| {
        let (mut outer, mut pair, mut at) = (start / len / pairs, start / len % pairs, start % len);
        simd! {
            while let Some(run) = words.split_off_mut(..words.len().min(len - at)) && !run.is_empty() {
                let high = &values[(outer * channels + 2 * pair) * len + at..];
                let (low, mask) = if 2 * pair + 1 < channels { (&high[len..], u16::MAX) } else { (high, 0) };
                for (word, (&high, &low)) in run.iter_mut().zip(high.iter().zip(low)) {
                    *word = f32::from_bits(u32::from(high) << 16 | u32::from(low & mask));
                }
                (outer, pair, at) = if pair + 1 < pairs { (outer, pair + 1, 0) } else { (outer + 1, 0, 0) };
            }
        }
    });
    words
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

/// With stride 2, the even and the odd inputs of an axis meet different taps. Each such phase is a convolution with
/// stride 1.
struct Phase {
    /// Its first row and column.
    corner: [usize; 2],
    samplings: [Sampling; 2],
}

impl Phase {
    /// The phases that any tap meets, for weights whose taps are `tap_stride` apart. If there are others, this zeros the
    /// gradient of the input.
    fn all<T: Real>([down, across]: &Windows, tap_stride: usize, result: &mut [T]) -> Vec<Self> {
        let along = |slide: &Slide, weight_stride| -> Vec<(usize, Sampling)> {
            let phases = (0..slide.stride.min(slide.input))
                .map(|phase| (phase, Sampling::backward(slide, weight_stride, phase)));
            phases.filter(|(_, sampling)| !sampling.taps.is_empty()).collect()
        };
        let (cols, mut phases) = (along(across, tap_stride), Vec::new());
        for (top, rows) in along(down, across.kernel * tap_stride) {
            for (left, cols) in &cols {
                phases.push(Self { corner: [top, *left], samplings: [rows.clone(), cols.clone()] });
            }
        }
        if phases.len() < down.stride.min(down.input) * across.stride.min(across.input) {
            parallel::for_chunks(result, 1 << 15, &|_, values| values.fill(T::default()));
        }
        phases
    }

    /// Its part of some images, whose rows and columns are the last two axes.
    fn of<'a, T, const N: usize>(
        &self,
        images: ViewMut<'a, T, N>,
        [down, across]: &Windows,
    ) -> ViewMut<'a, T, N> {
        let ([top, left], [rows, cols]) = (self.corner, &self.samplings);
        images.sample(N - 2, top, down.stride, rows.output).sample(N - 1, left, across.stride, cols.output)
    }
}

fn depthwise_input_gradient<T: Real>(conv: &Conv, result: &mut [T], weight: &[T], gradient: &[T]) {
    let [down, across] = &conv.windows;
    if (down.stride, across.stride) == (1, 1) {
        let samplings = [Sampling::backward(down, across.kernel, 0), Sampling::backward(across, 1, 0)];
        return depthwise(conv, samplings, result, gradient, weight);
    }
    let phases = Phase::all(&conv.windows, 1, result);
    let stencils: Vec<Stencil<T, WeightedSum>> =
        phases.iter().map(|phase| Stencil::new(phase.samplings.clone())).collect();
    let (plane, from) = (down.input * across.input, down.output * across.output);
    parallel::for_chunks(result, (1usize << 15).div_ceil(plane) * plane, &|start, result| {
        with_buffers([plane], |[sums]| {
            for (number, result) in (start / plane..).zip(result.chunks_exact_mut(plane)) {
                let (gradient, weights) =
                    (&gradient[number * from..][..from], &weight[number % conv.groups * conv.taps()..]);
                let mut ahead =
                    Prefetcher::new(result.as_ptr_range().end, 1, plane, 0).for_writing().over(phases.len());
                for (phase, stencil) in phases.iter().zip(&stencils) {
                    ahead.step();
                    let target = phase.of(ViewMut::new(result, [down.input, across.input]), &conv.windows);
                    let (shape, sums) = (target.shape(), &mut sums[..stencil.planes()[1]]);
                    stencil.fold(sums, &mut [], gradient, weights);
                    target.copy_from(View::new(sums, shape));
                }
            }
        });
    });
}

fn input_gradient<T: Real>(conv: &Conv, result: &mut [T], weight: &[T], gradient: &[T]) {
    if conv.is_depthwise() {
        return depthwise_input_gradient(conv, result, weight, gradient);
    }
    let conv @ Conv { groups, outputs, .. } = conv.upright();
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
    let weights = Weights {
        values: &transposed,
        output_stride: conv.taps() * pitch,
        input_stride: 1,
        is_paired: false,
    };
    for phase in Phase::all(&conv.windows, pitch, result) {
        let target = phase.of(ViewMut::new(result, conv.input_shape()), &conv.windows);
        direct::correlate(&phase.samplings, target, View::new(gradient, conv.output_shape()), weights);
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
