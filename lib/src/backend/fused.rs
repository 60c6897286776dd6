//! Kernels that a device may leave out, because each op has a composed form too.

use crate::formula::Formula;

/// Every operand is contiguous, and of one dtype, `F32` or `F64`, unless stated.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fused {
    /// `[output, input]`: the softmax of each row of `len`, or its logarithm.
    Softmax { len: usize, log: bool },
    /// `[output, input]`, then perhaps a weight, then perhaps a bias: each row, standardized.
    Standardize(RowNorm),
    /// `[output, input, gradient]`: the gradient of the input of `Standardize` without weights.
    StandardizeGradient(RowNorm),
    /// `[result, the other two in the order of Part]`: one part of a convolution. For an `F32` output, the
    /// other two may be `BF16`.
    Conv(Conv, Part),
    /// `[output, input]`: the largest value of each window.
    MaxPool(Windows),
    /// `[output, positions, input]`: the first largest of each window, and as `I64` its place in its plane. A window
    /// has 2²⁴ taps at most.
    MaxPoolWithPositions(Windows),
    /// `[output, queries, keys, values]`, and for a bias two more: its matrices, and as `I64` the number of the one
    /// for each head. If a row of the output has room, it ends with the log of the sum of `exp(scores)`.
    Attention(Attention),
    /// `[gradients, queries, keys, values, output with those logs, gradient of the output]`, and a bias as above.
    /// For each head come the gradients of its queries, keys and values, one after another.
    AttentionGradients(Attention),
    /// `[indices, mask]`, `I64` and `Bool`: the index of each place where the mask is set, as far as there is room.
    Nonzero,
    /// The operands that [`Updates`] numbers. The arrays have one dense layout, and floats of one compute type.
    Updates(&'static Updates),
}

/// Gives each row of `len` variance 1 and mean 0, or else a mean square of 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowNorm {
    pub len: usize,
    pub eps: f64,
    pub is_centered: bool,
}

/// Elementwise formulas that are applied in place, one after another, as in an optimiser's step.
#[derive(Debug)]
pub(crate) struct Updates {
    /// How many of the first operands are written: three at most.
    pub outputs: usize,
    /// Each formula, and the numbers of its operands. Its value replaces the first.
    pub steps: &'static [(&'static Formula, &'static [usize])],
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
    Weight,
    Output,
}

/// The sizes and settings of attention. No size is 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attention {
    /// The heads of all items of the batch.
    pub heads: usize,
    pub queries: usize,
    pub keys: usize,
    /// The length of a query and of a key.
    pub width: usize,
    /// The length of a value.
    pub outputs: usize,
    /// The rows of a matrix of the bias: one for each query, or one for all.
    pub bias_rows: usize,
    pub scale: f64,
    pub is_causal: bool,
}
