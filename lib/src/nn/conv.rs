//! Two-dimensional convolution, and the sliding windows that pooling shares with it.

use crate::backend::{Conv, Fused, Kernel, Part, Slide, Windows};
use crate::base::error::{OrPanic, bail, ensure};
use crate::layout::{Ints, list};
use crate::ops::Padding;
use crate::ops::argument::check_devices;
use crate::ops::record::{input, pause_recording};
use crate::{Result, Tensor, s};

const OP: &str = "conv2d";
/// The most partial sums of a weight's gradient. It is fixed, so the result does not depend on the threads.
const MAX_PIECES: usize = 8;

/// The settings of sliding windows as callers give them: one number, or one each for height and width.
pub(super) struct Sliding<'a> {
    pub kernel: &'a dyn Ints,
    pub stride: &'a dyn Ints,
    pub padding: &'a dyn Ints,
    pub dilation: &'a dyn Ints,
}

impl Sliding<'_> {
    /// The windows over images of `shape`.
    pub fn over(&self, shape: &[usize]) -> Result<Windows> {
        ensure!(
            matches!(shape.len(), 3 | 4),
            "shape {shape:?} is not [batch, channels, height, width] or one image"
        );
        let pair = |name: &str, values: &dyn Ints, least: isize| match *list(values) {
            [both] if (least..1 << 31).contains(&both) => Ok([both as usize; 2]),
            [a, b] if a.min(b) >= least && a.max(b) < 1 << 31 => Ok([a as usize, b as usize]),
            ref values => bail!("the {name} must be one or two numbers from {least} up, not {values:?}"),
        };
        let (kernel, stride) = (pair("kernel size", self.kernel, 1)?, pair("stride", self.stride, 1)?);
        let (padding, dilation) = (pair("padding", self.padding, 0)?, pair("dilation", self.dilation, 1)?);
        let slide = |at: usize| {
            let (input, reach) = (shape[shape.len() - 2 + at], dilation[at] * (kernel[at] - 1) + 1);
            let padded = input + 2 * padding[at];
            ensure!(
                input > 0 && reach <= padded,
                "a window of {kernel:?} does not fit in shape {shape:?} with padding {padding:?}"
            );
            let output = (padded - reach) / stride[at] + 1;
            Ok(Slide {
                input,
                output,
                kernel: kernel[at],
                stride: stride[at],
                padding: padding[at],
                dilation: dilation[at],
            })
        };
        Ok([slide(0)?, slide(1)?])
    }
}

impl Tensor {
    /// The convolution of images `[batch, channels, height, width]` with a weight `[outputs, channels, height,
    /// width]`. The bias may be `None`. `stride` and `padding` are one number, or one each for height and width.
    #[track_caller]
    pub fn conv2d<'a>(
        &self,
        weight: &Tensor,
        bias: impl Into<Option<&'a Tensor>>,
        stride: impl Ints,
        padding: impl Ints,
    ) -> Self {
        self.convolved(weight, bias.into(), [&stride, &padding, &1], 1)
    }

    /// As [`conv2d`](Self::conv2d), with gaps between the taps, and channels in groups that do not mix.
    #[track_caller]
    pub fn conv2d_with<'a>(
        &self,
        weight: &Tensor,
        bias: impl Into<Option<&'a Tensor>>,
        stride: impl Ints,
        padding: impl Ints,
        dilation: impl Ints,
        groups: usize,
    ) -> Self {
        self.convolved(weight, bias.into(), [&stride, &padding, &dilation], groups)
    }

    #[track_caller]
    fn convolved(
        &self,
        weight: &Self,
        bias: Option<&Self>,
        [stride, padding, dilation]: [&dyn Ints; 3],
        groups: usize,
    ) -> Self {
        check_devices(OP, [self, weight]);
        let (shape, weights) = (self.dims(), weight.dims());
        let &[outputs, inputs, height, width] = weights else {
            panic!("{OP}: the weight has shape {weights:?}, not [outputs, channels, height, width]")
        };
        let windows =
            Sliding { kernel: &[height, width], stride, padding, dilation }.over(shape).or_panic(OP);
        let channels = shape[shape.len() - 3];
        assert!(
            groups > 0 && inputs.checked_mul(groups) == Some(channels) && outputs.is_multiple_of(groups),
            "{OP}: shape {shape:?} has {channels} channels, which do not suit a weight of shape {weights:?} in {groups} \
             group(s): each group reads {inputs}, and the groups share the {outputs} outputs equally"
        );
        let dtype = self.dtype().promote(weight.dtype());
        let images = if self.ndim() == 3 { self.unsqueeze(0) } else { self.shallow_clone() };
        let (images, weight) = (images.to(dtype.compute()), weight.to(dtype.compute()));
        let conv = Conv { batch: images.dims()[0], groups, inputs, outputs: outputs / groups, windows };
        let output = match images.can_fuse() && dtype.is_float() && weight.numel() > 0 {
            true => fused(conv, Part::Output, [&images, &weight]),
            false => composed(conv, &images, &weight),
        };
        let output = output.with_bias(OP, bias, outputs, 2).to(dtype);
        if self.ndim() == 3 { output.squeeze_dim(0) } else { output }
    }

    /// The windows of padded images, as two more axes.
    #[track_caller]
    pub(super) fn windows(&self, [down, across]: Windows, filling: f64) -> Self {
        let margins = [across.padding, across.padding, down.padding, down.padding];
        let mut view = if margins == [0; 4] {
            self.shallow_clone()
        } else {
            self.pad_with(margins, Padding::Constant(filling))
        };
        for (axis, slide) in (self.ndim() - 2..).zip([down, across]) {
            view = view.unfold(axis, slide.dilation * (slide.kernel - 1) + 1, slide.stride);
        }
        view
    }
}

#[track_caller]
fn composed(conv: Conv, images: &Tensor, weight: &Tensor) -> Tensor {
    let Conv { batch, groups, inputs, outputs, windows: [down, across] } = conv;
    let window = inputs * down.kernel * across.kernel;
    let taps =
        images.windows(conv.windows, 0.0).slice(s![.., .., .., .., ..;down.dilation, ..;across.dilation]);
    let columns =
        taps.permute([0, 1, 4, 5, 2, 3]).reshape([batch, groups, window, down.output * across.output]);
    let product = weight.reshape([groups, outputs, window]).product(OP, &columns);
    product.reshape([batch, groups * outputs, down.output, across.output])
}

/// One part of a convolution from the other two, which come in the order of [`Part`].
#[track_caller]
fn fused(conv: Conv, part: Part, given: [&Tensor; 2]) -> Tensor {
    let others = |part| -> Vec<Part> {
        [Part::Input, Part::Weight, Part::Output].into_iter().filter(|other| *other != part).collect()
    };
    launch(conv, part, given).or_panic(OP).record(OP, &given, &[input(1), input(0)], move |backward, at| {
        // The gradient of one given part comes from the other, with this result's gradient in the result's place.
        let (wanted, other) = (others(part)[at], backward.input(1 - at));
        let given = if others(wanted)[0] == part { [backward.grad, &other] } else { [&other, backward.grad] };
        fused(conv, wanted, given)
    })
}

fn launch(conv: Conv, part: Part, [first, second]: [&Tensor; 2]) -> Result<Tensor> {
    let _paused = pause_recording();
    let Conv { batch, groups, inputs, outputs, windows: [down, across] } = conv;
    let shape: &[usize] = match part {
        Part::Input => &[batch, groups * inputs, down.input, across.input],
        Part::Weight => &[batch.min(MAX_PIECES), groups * outputs, inputs, down.kernel, across.kernel],
        Part::Output => &[batch, groups * outputs, down.output, across.output],
    };
    let (dtype, kernel) = (first.dtype(), Kernel::Fused(Fused::Conv(conv, part)));
    let result = first
        .blank(shape, dtype)?
        .written_by(&kernel, &[&first.packed_as(dtype)?, &second.packed_as(dtype)?])?;
    Ok(if part == Part::Weight { result.sum_dim(0) } else { result })
}
