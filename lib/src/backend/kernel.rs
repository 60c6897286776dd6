//! The work that a back end can be given.

use super::Fused;
use crate::formula::Formula;
use crate::layout::plan::Plan;
use crate::{DType, Layout, Scalar, Storage};

/// Typed, strided elements in a storage. The layout fits the storage, which is aligned for the dtype.
#[derive(Clone, Copy)]
pub(crate) struct Array<'a> {
    pub storage: &'a Storage,
    pub dtype: DType,
    pub layout: &'a Layout,
}

/// An output or input of a kernel.
#[derive(Clone, Copy)]
pub(crate) enum Operand<'a> {
    Array(Array<'a>),
    /// The same value at every place.
    Scalar(Scalar),
}

impl<'a> Operand<'a> {
    /// The array, for an operand that cannot be a scalar.
    pub fn array(&self) -> Array<'a> {
        match self {
            Self::Array(array) => *array,
            Self::Scalar(_) => unreachable!("this operand is always an array"),
        }
    }

    pub fn storage(&self) -> Option<&'a Storage> {
        if let Self::Array(array) = self { Some(array.storage) } else { None }
    }

    pub fn layout(&self) -> Option<&'a Layout> {
        if let Self::Array(array) = self { Some(array.layout) } else { None }
    }
}

/// One piece of work. It owns its description, so a device can queue it.
///
/// The outputs come first among the operands. They have elements, repeat no slot, and overlap no input unless
/// the variant says so.
#[derive(Clone, Debug)]
pub(crate) enum Kernel {
    /// `[output, input]`: copies, converting the dtype.
    Copy { plan: Plan },
    /// `[output, inputs..]`: evaluates a formula on inputs converted to `compute`. An input may be the output.
    Map { formula: &'static Formula, compute: DType, plan: Plan },
    /// `[output, inputs..]`: folds over the axes of the plan on which the output's stride is 0.
    Reduce { reduction: Reduction, plan: Plan },
    /// `[output, left, right]`, all `F32`, `F64` or `I64`: multiplies the matrices on the last two axes. CUDA
    /// takes the half types too.
    Matmul { batch: Plan },
    /// `[output]`, contiguous: fills it from the words `random_word(key, 0..)`.
    Random { distribution: Distribution, key: u64 },
    /// `[output, source, index]`: copies to each place the source element that is `index` steps further along
    /// `axis`. The index is `I64`, and one outside the axis is an error. The plan does not walk that axis.
    Gather { axis: Indexed, plan: Plan },
    /// `[target, source, index]`: the reverse of `Gather`, with `axis` in the target. Of several writes to one
    /// place the last wins, unless there is a `fold`: `Sum`, `Prod`, `Min` or `Max`, of `F32`, `F64` or `I64`.
    Scatter { axis: Indexed, fold: Option<Fold>, plan: Plan },
    /// `[output, input]`, contiguous `[outer, len, inner]` of `F32`, `F64` or `I64`: running sums along `len`.
    Scan { outer: usize, len: usize, inner: usize },
    /// `[positions, input]`, contiguous `[rows, keep]` of `I64` and `[rows, len]` of a compute type but `U8`: where
    /// the first values of each sorted row are. Equal values keep their order, and NaN is the largest.
    ArgSort { len: usize, keep: usize, descending: bool },
    /// Only for a back end that [runs fused kernels](super::Backend::runs_fused).
    Fused(Fused),
}

/// The axis that an index tensor selects along.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Indexed {
    pub size: usize,
    pub stride: isize,
    /// Whether a negative index counts from the end. Otherwise it is outside.
    pub from_end: bool,
    /// What the user called, for an error that a device reports later.
    pub op: &'static str,
}

impl Indexed {
    /// The place on the axis that `index` means, if there is one.
    #[inline(always)]
    pub fn position(self, index: i64) -> Option<usize> {
        if (index as u64) < self.size as u64 {
            return Some(index as usize);
        }
        let wrapped = index.wrapping_add(self.size as i64);
        (self.from_end && index < 0 && wrapped >= 0).then_some(wrapped as usize)
    }

    #[cold]
    pub fn outside(self, index: i64) -> crate::Error {
        crate::Error::new(format!("index {index} is outside an axis of size {}", self.size))
    }
}

impl Kernel {
    /// How many of the operands are written.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Fused(Fused::MaxPoolWithPositions(_)) => 2,
            Self::Fused(Fused::Updates(updates)) => updates.outputs,
            _ => 1,
        }
    }

    /// What to blame if it fails.
    pub fn op(&self) -> &'static str {
        match self {
            Self::Gather { axis, .. } | Self::Scatter { axis, .. } => axis.op,
            _ => self.name(),
        }
    }

    /// What it does, in a word.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Copy { .. } => "copy",
            Self::Map { formula, .. } => formula.name,
            Self::Reduce { reduction, .. } => {
                ["sum", "prod", "min", "max", "argmin", "argmax"][reduction.fold as usize]
            }
            Self::Matmul { .. } => "matmul",
            Self::Random { .. } => "random",
            Self::Gather { .. } => "gather",
            Self::Scatter { .. } => "scatter",
            Self::Scan { .. } => "cumsum",
            Self::ArgSort { .. } => "sort",
            Self::Fused(Fused::Updates(_)) => "step",
            Self::Fused(Fused::Softmax { .. }) => "softmax",
            Self::Fused(Fused::Standardize(_) | Fused::StandardizeGradient(_)) => "norm",
            Self::Fused(_) => "fused",
        }
    }
}

/// What [`Kernel::Reduce`] computes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reduction {
    pub fold: Fold,
    /// Makes the value to fold from the inputs. Without it, that is the only input.
    pub term: Option<&'static Formula>,
    /// The type that inputs are converted to. For a sum or product of integers it is `I64`.
    pub compute: DType,
    /// Divides a float result.
    pub divisor: f64,
}

/// How values are combined. A NaN beats every number, and of equals the first wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fold {
    Sum,
    Prod,
    Min,
    Max,
    /// Gives a position, on the only axis that is reduced.
    ArgMin,
    ArgMax,
}

/// What [`Kernel::Random`] draws. A pair of `F32`s takes the halves of one word, and other dtypes a word each.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Distribution {
    /// `F32` or `F64` in `[0, 1)`, from the top `bits` bits.
    Uniform { bits: u32 },
    /// `F32` or `F64`, in pairs by the Box-Muller method.
    Normal,
    /// `I64`: `low` plus the high half of `word * count`.
    Integer { low: i64, count: u64 },
}

/// Word `position` of the SplitMix64 sequence that starts at `key`. No word depends on another, so any thread or
/// device can make any part.
#[inline(always)]
pub(crate) fn random_word(key: u64, position: u64) -> u64 {
    let word = key.wrapping_add(position.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}
