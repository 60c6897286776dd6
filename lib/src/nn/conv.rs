//! Convolution and transposed convolution, of signals and of images.

use super::sliding::Sliding;
use crate::backend::{Conv, Fused, Kernel, Part, Slide};
use crate::base::error::OrPanic;
use crate::layout::Ints;
use crate::ops::argument::check_devices;
use crate::ops::record::{input, pause_recording};
use crate::{DType, OptionalTensor, Result, Tensor, s};

/// Which convolution a caller asked for.
#[derive(Clone, Copy)]
enum Kind<'a> {
    Plain,
    Transposed { output_padding: &'a dyn Ints },
}

impl Tensor {
    /// The convolution of images `[batch, channels, height, width]` with a weight
    /// `[outputs, channels, height, width]`. The bias may be `None`.
    /// `stride` and `padding` are one number, or one each for height and width.
    #[track_caller]
    pub fn conv2d(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
    ) -> Self {
        self.convolved(2, Kind::Plain, weight.as_ref(), bias.optional(), [&stride, &padding, &1], 1)
    }

    /// As [`conv2d`](Self::conv2d), with gaps between the taps, and channels in groups that do not mix.
    #[track_caller]
    pub fn conv2d_with(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
        dilation: impl Ints,
        groups: usize,
    ) -> Self {
        self.convolved(
            2,
            Kind::Plain,
            weight.as_ref(),
            bias.optional(),
            [&stride, &padding, &dilation],
            groups,
        )
    }

    /// The convolution of signals `[batch, channels, length]` with a weight
    /// `[outputs, channels, length]`. The bias may be `None`.
    #[track_caller]
    pub fn conv1d(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
    ) -> Self {
        self.convolved(1, Kind::Plain, weight.as_ref(), bias.optional(), [&stride, &padding, &1], 1)
    }

    /// As [`conv1d`](Self::conv1d), with gaps between the taps, and channels in groups that do not mix.
    #[track_caller]
    pub fn conv1d_with(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
        dilation: impl Ints,
        groups: usize,
    ) -> Self {
        self.convolved(
            1,
            Kind::Plain,
            weight.as_ref(),
            bias.optional(),
            [&stride, &padding, &dilation],
            groups,
        )
    }

    /// The transpose of [`conv2d`](Self::conv2d), which enlarges its input by `stride`. The weight is
    /// `[channels, outputs, height, width]`.
    #[track_caller]
    pub fn conv_transpose2d(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
    ) -> Self {
        let kind = Kind::Transposed { output_padding: &0 };
        self.convolved(2, kind, weight.as_ref(), bias.optional(), [&stride, &padding, &1], 1)
    }

    /// As [`conv_transpose2d`](Self::conv_transpose2d), with `output_padding` more results at the end of each
    /// axis, groups and dilation.
    #[track_caller]
    #[expect(clippy::too_many_arguments, reason = "PyTorch's arguments")]
    pub fn conv_transpose2d_with(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
        output_padding: impl Ints,
        groups: usize,
        dilation: impl Ints,
    ) -> Self {
        let kind = Kind::Transposed { output_padding: &output_padding };
        self.convolved(2, kind, weight.as_ref(), bias.optional(), [&stride, &padding, &dilation], groups)
    }

    /// The transpose of [`conv1d`](Self::conv1d), which enlarges its input by `stride`. The weight is
    /// `[channels, outputs, length]`.
    #[track_caller]
    pub fn conv_transpose1d(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
    ) -> Self {
        let kind = Kind::Transposed { output_padding: &0 };
        self.convolved(1, kind, weight.as_ref(), bias.optional(), [&stride, &padding, &1], 1)
    }

    /// As [`conv_transpose1d`](Self::conv_transpose1d), with `output_padding` more results at the end of each
    /// axis, groups and dilation.
    #[track_caller]
    #[expect(clippy::too_many_arguments, reason = "PyTorch's arguments")]
    pub fn conv_transpose1d_with(
        &self,
        weight: impl AsRef<Tensor>,
        bias: impl OptionalTensor,
        stride: impl Ints,
        padding: impl Ints,
        output_padding: impl Ints,
        groups: usize,
        dilation: impl Ints,
    ) -> Self {
        let kind = Kind::Transposed { output_padding: &output_padding };
        self.convolved(1, kind, weight.as_ref(), bias.optional(), [&stride, &padding, &dilation], groups)
    }

    #[track_caller]
    fn convolved(
        &self,
        axes: usize,
        kind: Kind,
        weight: &Self,
        bias: Option<&Self>,
        [stride, padding, dilation]: [&dyn Ints; 3],
        groups: usize,
    ) -> Self {
        let is_transposed = matches!(kind, Kind::Transposed { .. });
        let op = [["conv1d", "conv2d"], ["conv_transpose1d", "conv_transpose2d"]][usize::from(is_transposed)]
            [axes - 1];
        check_devices(op, [self, weight]);
        let (shape, weights) = (self.dims(), weight.dims());
        assert!(
            weights.len() == axes + 2,
            "{op}: the weight has shape {weights:?}, not [{}, {}]",
            if is_transposed { "channels, outputs" } else { "outputs, channels" },
            if axes == 1 { "length" } else { "height, width" }
        );
        let sliding = Sliding { axes, kernel: &&weights[2..], stride, padding, dilation };
        let windows = match kind {
            Kind::Plain => sliding.over(shape),
            Kind::Transposed { output_padding } => sliding.giving(shape, output_padding),
        };
        let (windows, channels) = (windows.or_panic(op), shape[shape.len() - axes - 1]);
        let (split, per_group) = (weights[0], weights[1].saturating_mul(groups));
        let (reads, writes) = if is_transposed { (split, per_group) } else { (per_group, split) };
        assert!(
            groups > 0 && reads == channels && split.is_multiple_of(groups),
            "{op}: shape {shape:?} has {channels} channels, which do not suit a weight of shape {weights:?} in {groups} \
             group(s): it reads {reads} channels, and the groups must share its first axis equally"
        );
        let dtype = self.dtype().promote(weight.dtype());
        let can_fuse = self.can_fuse() && dtype.is_float() && weight.numel() > 0;
        // With single taps it is a plain product, which converts half precision in cache.
        let is_half_product = dtype.size() == 2
            && dtype.is_float()
            && !is_transposed
            && groups == 1
            && weights[2..].iter().all(|&size| size == 1);
        let compute = if can_fuse || is_half_product { dtype } else { dtype.compute() };
        let (images, weight) = (self.as_images(axes).to(compute), weight.as_images(axes).to(compute));
        let conv =
            Conv { batch: images.dims()[0], groups, inputs: weights[1], outputs: split / groups, windows };
        let output = match (can_fuse && !is_half_product, is_transposed) {
            (true, false) => fused(op, conv, Part::Output, [&images, &weight]),
            (true, true) => fused(op, conv, Part::Input, [&weight, &images]),
            (false, false) => composed(op, conv, &images, &weight),
            (false, true) => composed_transpose(op, conv, &images, &weight),
        };
        let bias = bias.map(|bias| bias.to(output.dtype().promote(bias.dtype())));
        output.with_bias(op, bias.as_ref(), writes, 2).to(dtype).with_axes_of(self, axes)
    }
}

/// Copies each window to a column, and multiplies.
#[track_caller]
fn composed(op: &'static str, conv: Conv, images: &Tensor, weight: &Tensor) -> Tensor {
    let Conv { batch, groups, inputs, outputs, windows: [down, across] } = conv;
    let window = inputs * down.kernel * across.kernel;
    let taps =
        images.windows(conv.windows, 0.0).slice(s![.., .., .., .., ..;down.dilation, ..;across.dilation]);
    let columns =
        taps.permute([0, 1, 4, 5, 2, 3]).reshape([batch, groups, window, down.output * across.output]);
    let product = weight.reshape([groups, outputs, window]).product(op, &columns);
    product.reshape([batch, groups * outputs, down.output, across.output])
}

/// The transpose of `conv`: puts zeros between the pixels, and convolves with the mirrored weight.
#[track_caller]
fn composed_transpose(op: &'static str, conv: Conv, images: &Tensor, weight: &Tensor) -> Tensor {
    let Conv { batch, groups, inputs, outputs, windows: [down, across] } = conv;
    let spread = images.reshape([batch, groups * outputs, down.output, 1, across.output, 1]);
    let spread = spread.pad([0, across.stride - 1, 0, 0, 0, down.stride - 1]);
    let spread =
        spread.reshape([batch, groups * outputs, down.output * down.stride, across.output * across.stride]);
    let margins = |slide: Slide| [slide.reach() - 1, slide.reach() + slide.dilation];
    let mut padded = spread.pad([margins(across), margins(down)].concat());
    let windows = conv.windows.map(|slide| Slide {
        input: slide.input + slide.reach() - 1,
        output: slide.input,
        stride: 1,
        padding: 0,
        ..slide
    });
    for (axis, (slide, original)) in (2..).zip(windows.iter().zip(conv.windows)) {
        padded = padded.narrow(axis, original.padding, slide.input);
    }
    let mirrored =
        weight.flip([2, 3]).reshape([groups, outputs, inputs, down.kernel, across.kernel]).transpose(1, 2);
    composed(op, Conv { inputs: outputs, outputs: inputs, windows, ..conv }, &padded, &mirrored)
}

/// One part of a convolution from the other two, which come in the order of [`Part`].
#[track_caller]
fn fused(op: &'static str, conv: Conv, part: Part, given: [&Tensor; 2]) -> Tensor {
    let others = |part| -> Vec<Part> {
        [Part::Input, Part::Weight, Part::Output].into_iter().filter(|other| *other != part).collect()
    };
    launch(conv, part, given).or_panic(op).record(op, &given, &[input(1), input(0)], move |backward, at| {
        // The gradient of one given part comes from the other, with this result's gradient in the result's place.
        let (wanted, other) = (others(part)[at], backward.input(1 - at));
        let given = if others(wanted)[0] == part { [backward.grad, &other] } else { [&other, backward.grad] };
        fused(op, conv, wanted, given)
    })
}

fn launch(conv: Conv, part: Part, [first, second]: [&Tensor; 2]) -> Result<Tensor> {
    let _paused = pause_recording();
    let Conv { batch, groups, inputs, outputs, windows: [down, across] } = conv;
    let shape: &[usize] = match part {
        Part::Input => &[batch, groups * inputs, down.input, across.input],
        Part::Weight => &[groups * outputs, inputs, down.kernel, across.kernel],
        Part::Output => &[batch, groups * outputs, down.output, across.output],
    };
    let (compute, kernel) = (first.dtype().compute(), Kernel::Fused(Fused::Conv(conv, part)));
    let stays_bf16 = part == Part::Output && [first.dtype(), second.dtype()] == [DType::BF16; 2];
    let dtype = if stays_bf16 { DType::BF16 } else { compute };
    first.blank(shape, compute)?.written_by(&kernel, &[&first.packed_as(dtype)?, &second.packed_as(dtype)?])
}
