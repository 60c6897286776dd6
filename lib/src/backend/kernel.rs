//! The work that a back end can be given.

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
}

impl Kernel {
    /// How many of the operands are written.
    pub fn outputs(&self) -> usize {
        1
    }
}
