//! The planner: turns several layouts over one shape into the fewest, best ordered loops.

use smallvec::SmallVec;

use super::{Dims, Layout};

/// The most operands that a plan walks together, the output included.
pub(crate) const MAX_OPERANDS: usize = 6;

/// A number of slots for each operand.
pub(crate) type Steps = [isize; MAX_OPERANDS];

/// One loop of a plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub size: usize,
    /// 0 for an operand that is broadcast along this axis, or reduced over it.
    pub strides: Steps,
}

impl Axis {
    /// A loop that runs once.
    pub const SINGLE: Self = Self { size: 1, strides: [0; MAX_OPERANDS] };

    /// Whether one longer loop can do the work of this one inside `outer`.
    fn continues_into(&self, outer: &Self) -> bool {
        self.strides.iter().zip(outer.strides).all(|(stride, outer)| stride * self.size as isize == outer)
    }

    /// The loop over blocks of `len` steps of this one.
    #[inline]
    pub fn blocks(&self, len: usize) -> Self {
        Self {
            size: if len >= self.size { 1 } else { self.size.div_ceil(len) },
            strides: self.strides.map(|stride| stride * len as isize),
        }
    }
}

pub(crate) type Axes = SmallVec<[Axis; 3]>;

/// Loops that visit each element of a shape once, from each operand's own offset.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    /// The fastest loop first. None has size 1, so a single element has none.
    pub axes: Axes,
}

impl Plan {
    /// Plans a walk over `shape`, which has elements, in the memory order of operand `lead`.
    ///
    /// Each layout must broadcast to `shape`; `None` stands for a scalar.
    #[inline]
    pub fn new<'a>(shape: &[usize], layouts: impl Iterator<Item = Option<&'a Layout>>, lead: usize) -> Self {
        let mut listed = [None; MAX_OPERANDS];
        let (mut flat, mut is_flat) = (Axis { size: shape.iter().product(), ..Axis::SINGLE }, true);
        for (operand, layout) in layouts.enumerate() {
            listed[operand] = layout;
            match layout {
                Some(layout) if layout.is_contiguous_as(shape) => flat.strides[operand] = 1,
                Some(layout) => is_flat &= layout.numel() == 1,
                None => {}
            }
        }
        if is_flat {
            return Self {
                axes: Axes::from_buf_and_len([flat, Axis::SINGLE, Axis::SINGLE], usize::from(flat.size > 1)),
            };
        }
        Self::reordered(shape, &listed, lead)
    }

    fn reordered(shape: &[usize], layouts: &[Option<&Layout>], lead: usize) -> Self {
        let mut axes = Axes::new();
        shape.iter().rev().for_each(|&size| axes.push(Axis { size, ..Axis::SINGLE }));
        for (operand, layout) in layouts.iter().enumerate() {
            let Some(layout) = layout else { continue };
            assert!(layout.ndim() <= shape.len(), "an operand does not broadcast");
            for (axis, (size, stride)) in axes.iter_mut().zip(layout.axes().rev()) {
                assert!(size == 1 || size == axis.size, "an operand does not broadcast");
                axis.strides[operand] = if size == 1 { 0 } else { stride };
            }
        }
        // Stride 0 wraps around and so comes last.
        axes.sort_by_key(|axis| axis.strides[lead].unsigned_abs().wrapping_sub(1));
        let mut merged = 0;
        for at in 0..axes.len() {
            let axis = axes[at];
            match axes[..merged].last_mut() {
                _ if axis.size == 1 => {}
                Some(inner) if inner.continues_into(&axis) => {
                    inner.size *= axis.size;
                }
                _ => {
                    axes[merged] = axis;
                    merged += 1;
                }
            }
        }
        axes.truncate(merged);
        Self { axes }
    }
}

/// How many steps the loops take together.
pub(crate) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

/// Removes the fastest axis that has `enough` steps, or else the longest.
#[inline]
pub(crate) fn take_long_axis(axes: &mut Axes, enough: usize) -> Axis {
    let longest = || (0..axes.len()).max_by_key(|&at| axes[at].size);
    match axes.iter().position(|axis| axis.size >= enough).or_else(longest) {
        Some(at) if at + 1 < axes.len() => axes.remove(at),
        _ => axes.pop().unwrap_or(Axis::SINGLE),
    }
}

/// A place in a nest of loops.
pub(crate) struct Cursor<'a> {
    axes: &'a [Axis],
    /// The counter of each loop.
    pub index: Dims<usize>,
    /// How far each operand has moved.
    pub offsets: Steps,
}

impl<'a> Cursor<'a> {
    /// The place after `steps` steps.
    #[inline]
    pub fn at(axes: &'a [Axis], mut steps: usize) -> Self {
        let mut cursor = Self { axes, index: super::zeros(axes.len()), offsets: Steps::default() };
        for (axis, at) in axes.iter().zip(&mut cursor.index) {
            if steps == 0 {
                break;
            }
            (*at, steps) = (steps % axis.size, steps / axis.size);
            shift(&mut cursor.offsets, axis, *at as isize);
        }
        cursor
    }

    /// Takes one step; after the last it is back at the start.
    #[inline]
    pub fn advance(&mut self) {
        for (axis, at) in self.axes.iter().zip(&mut self.index) {
            if *at + 1 < axis.size {
                *at += 1;
                return shift(&mut self.offsets, axis, 1);
            }
            shift(&mut self.offsets, axis, -(*at as isize));
            *at = 0;
        }
    }
}

#[inline]
fn shift(offsets: &mut Steps, axis: &Axis, steps: isize) {
    offsets.iter_mut().zip(axis.strides).for_each(|(offset, stride)| *offset += stride * steps);
}
