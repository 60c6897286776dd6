//! Which inputs each output reads, along one axis. A convolution and the gradient of its input both have this form.

use std::ops::Range;

use crate::backend::Slide;

/// For each tap, output `i` reads input `tap.start + i * stride`. Places outside the input are padding.
#[derive(Clone)]
pub struct Sampling {
    pub input: usize,
    pub output: usize,
    pub stride: usize,
    /// In the order of their starts.
    pub taps: Vec<Tap>,
}

#[derive(Clone, Copy)]
pub struct Tap {
    pub start: isize,
    /// The offset of its weight.
    pub weight: usize,
}

impl Sampling {
    /// For weights that are `weight_stride` apart along this axis.
    pub fn forward(slide: &Slide, weight_stride: usize) -> Self {
        let tap = |at: usize| Tap {
            start: (at * slide.dilation) as isize - slide.padding as isize,
            weight: at * weight_stride,
        };
        Self {
            input: slide.input,
            output: slide.output,
            stride: slide.stride,
            taps: (0..slide.kernel).map(tap).collect(),
        }
    }

    /// How the gradients of the inputs `phase`, `phase + stride` and so on read the gradient of the output.
    pub fn backward(slide: &Slide, weight_stride: usize, phase: usize) -> Self {
        let (mut taps, stride) = (Vec::new(), slide.stride as isize);
        for tap in Self::forward(slide, weight_stride).taps.into_iter().rev() {
            let distance = phase as isize - tap.start;
            if distance % stride == 0 {
                taps.push(Tap { start: distance / stride, ..tap });
            }
        }
        Self { input: slide.output, output: (slide.input - phase).div_ceil(slide.stride), stride: 1, taps }
    }

    /// Of `count` places that are `stride` apart from `start`, those within the input, and where the first of them is.
    pub fn inside(&self, start: isize, count: usize) -> (Range<usize>, usize) {
        let places_before = |limit: isize| ((limit - start).max(0) as usize).div_ceil(self.stride).min(count);
        let (first, end) = (places_before(0), places_before(self.input as isize));
        (first..end, (start + (first * self.stride) as isize).max(0) as usize)
    }
}
