//! Kernels that a device may leave out, because each op has a composed form too.

/// Every operand is contiguous, and of one dtype, `F32` or `F64`, unless stated.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fused {
    /// `[output, input]`: the softmax of each row of `len`, or its logarithm.
    Softmax { len: usize, log: bool },
    /// `[output, input]` or `[output, input, weight, bias]`: each row of `len` with mean 0 and variance 1.
    Standardize { len: usize, eps: f64 },
    /// `[output, input, gradient]`: the gradient of the input of `Standardize` without weights.
    StandardizeSlope { len: usize, eps: f64 },
    /// `[result, the other two in the order of Part]`: one part of a convolution.
    Conv(Conv, Part),
    /// `[output, positions, input]`: the first largest of each window, and as `I64` its place in its plane.
    MaxPool(Windows),
    /// `[indices, mask]`, `I64` and `Bool`: the index of each place where the mask is set, as far as there is room.
    Nonzero,
}

/// How windows slide along one axis of an image.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slide {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Slide {
    /// How many places a window spans, with the gaps between its taps.
    pub fn reach(&self) -> usize {
        self.dilation * (self.kernel - 1) + 1
    }

    /// The outputs whose window has `tap` inside the input, and where that tap is for the first of them.
    pub fn inside(&self, tap: usize) -> (std::ops::Range<usize>, usize) {
        let reach = tap * self.dilation;
        let first = self.padding.saturating_sub(reach).div_ceil(self.stride).min(self.output);
        let end = (self.input + self.padding).saturating_sub(reach).div_ceil(self.stride);
        (first..end.clamp(first, self.output), (first * self.stride + reach).saturating_sub(self.padding))
    }
}

/// How windows slide down and across an image.
pub(crate) type Windows = [Slide; 2];

/// The sizes of a two-dimensional convolution.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conv {
    pub batch: usize,
    pub groups: usize,
    /// The input channels of one group.
    pub inputs: usize,
    /// The output channels of one group.
    pub outputs: usize,
    pub windows: Windows,
}

/// A convolution ties three tensors together, and each follows from the other two: the output forwards, and the
/// gradients of the input and the weight from that of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Input,
    /// Comes as partial sums over pieces of the batch, along an extra first axis.
    Weight,
    Output,
}
