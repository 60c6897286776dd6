//! Positions and ranges, and the layouts that they select.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use super::ints::wrap;
use super::{Dims, Int, Layout};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::base::sealed::Sealed;

/// What a slice takes from one axis. [`s!`](crate::s) builds these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// One position; the axis is dropped.
    At(isize),
    /// Every `step`th position of a range, from its end if `step` is negative.
    Range {
        /// The lowest position.
        start: isize,
        /// One past the highest position.
        end: isize,
        /// The distance between positions.
        step: isize,
    },
    /// Inserts an axis of size 1.
    NewAxis,
    /// Keeps whole as many axes as the other indices leave.
    Ellipsis,
}

/// Something that can stand alone in [`s!`](crate::s).
pub trait IntoIndex: Sealed {
    /// The index that it means.
    fn into_index(self) -> Index;
}

/// Something that can stand before a `;` in [`s!`](crate::s).
pub trait IntoRange: Sealed {
    /// The index that it means with this step.
    fn with_step(self, step: isize) -> Index;
}

impl IntoIndex for Index {
    #[inline]
    fn into_index(self) -> Index {
        self
    }
}

impl<D: Int> IntoIndex for D {
    fn into_index(self) -> Index {
        Index::At(self.to_isize())
    }
}

/// The exclusive end for an inclusive one.
#[inline]
fn after(last: isize) -> isize {
    if last == -1 { isize::MAX } else { last.saturating_add(1) }
}

macro_rules! ranges {
    ($($range:ident $(<$int:ident>)?: |$this:pat_param| $bounds:expr;)*) => {$(
        impl $(<$int: Int>)? IntoRange for $range $(<$int>)? {
            #[inline]
            fn with_step(self, step: isize) -> Index {
                let $this = self;
                let (start, end) = $bounds;
                Index::Range { start, end, step }
            }
        }

        impl $(<$int: Int>)? IntoIndex for $range $(<$int>)? {
            #[inline]
            fn into_index(self) -> Index {
                self.with_step(1)
            }
        }
    )*};
}

ranges! {
    RangeFull: |_| (0, isize::MAX);
    Range<D>: |range| (range.start.to_isize(), range.end.to_isize());
    RangeFrom<D>: |range| (range.start.to_isize(), isize::MAX);
    RangeTo<D>: |range| (0, range.end.to_isize());
    RangeInclusive<D>: |range| (range.start().to_isize(), after(range.end().to_isize()));
    RangeToInclusive<D>: |range| (0, after(range.end.to_isize()));
}

impl Layout {
    #[inline]
    pub(super) fn slice(&self, indices: &[Index]) -> Result<Self> {
        let used = indices.iter().filter(|index| matches!(index, Index::At(_) | Index::Range { .. })).count();
        ensure!(used <= self.ndim(), "{used} indices are too many for shape {:?}", self.shape);
        let mut skipped = Some(self.ndim() - used);
        let mut sliced = Self { shape: Dims::new(), strides: Dims::new(), offset: self.offset };
        let mut axis = 0;
        for &index in indices {
            match index {
                Index::At(position) => {
                    sliced.advance(self.position(axis, position)?, self.strides[axis]);
                    axis += 1;
                }
                Index::Range { start, end, step } => {
                    let (first, len) = resolve_range(start, end, step, self.shape[axis])?;
                    let stride = self.strides[axis];
                    sliced.advance(first, stride);
                    sliced.push(len, stride.checked_mul(step).unwrap_or(stride));
                    axis += 1;
                }
                Index::NewAxis => sliced.push(1, self.stride_outside(axis)),
                Index::Ellipsis => {
                    let Some(count) = skipped.take() else { bail!("a slice can have one Ellipsis at most") };
                    self.axes().skip(axis).take(count).for_each(|(size, stride)| sliced.push(size, stride));
                    axis += count;
                }
            }
        }
        self.axes().skip(axis).for_each(|(size, stride)| sliced.push(size, stride));
        Ok(sliced)
    }

    /// The place on `axis` that a possibly negative index means.
    pub(crate) fn position(&self, axis: usize, index: isize) -> Result<usize> {
        let (shape, size) = (&self.shape, self.shape[axis]);
        match wrap(index, size) {
            Some(position) => Ok(position),
            None => bail!("index {index} is outside axis {axis} of shape {shape:?}, which has size {size}"),
        }
    }
}

/// The first position visited, and how many are.
#[inline]
fn resolve_range(start: isize, end: isize, step: isize, size: usize) -> Result<(usize, usize)> {
    let size = size as isize;
    let clamp = |bound: isize| (if bound < 0 { bound + size } else { bound }).clamp(0, size) as usize;
    let (low, high) = (clamp(start), clamp(end));
    ensure!(step != 0, "a step cannot be 0");
    ensure!(
        step > 0 || low <= high,
        "{start}..{end};{step} is NumPy's way to go backwards. Here a range is written low to high and a \
         negative step walks it from its end: write {}..={};{step}",
        if end < -size { 0 } else { high + 1 },
        low.min(size as usize - 1)
    );
    Ok(match high.saturating_sub(low) {
        0 => (0, 0),
        len if step == 1 => (low, len),
        len => (if step > 0 { low } else { high - 1 }, len.div_ceil(step.unsigned_abs())),
    })
}
