//! Where a tensor's elements lie in its storage. This is arithmetic only: nothing here touches memory.

mod indices;
mod ints;
pub(crate) mod plan;
mod reshape;
mod slice;
mod views;

use std::cmp::Reverse;
use std::ops::Range;

pub use indices::{Indices, Position};
pub(crate) use ints::{Dims, axis, axis_set, dims, list, same, sizes, zeros};
pub use ints::{Int, Ints, Shape, Strides};
pub use reshape::{Reshape, ReshapeConflict};
pub use slice::{Index, IntoIndex, IntoRange};
pub(crate) use views::View;

use crate::Result;
use crate::base::error::{bail, ensure};

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 64;
/// The most elements that a tensor can have, so that its size in bytes is a `usize` for every dtype.
pub const MAX_ELEMENTS: usize = isize::MAX as usize / 8;

/// A shape, signed strides and an offset, all counted in elements.
///
/// The element at `[i, j, ..]` lies in slot `offset + i * strides[0] + j * strides[1] + ..`.
///
/// Every tensor's layout has passed [`Layout::check_fits`], which guarantees that:
/// 1. there are as many strides as sizes, and at most [`MAX_RANK`];
/// 2. the product of the sizes that are not zero is at most [`MAX_ELEMENTS`];
/// 3. every element's slot is in the storage, so computing it cannot overflow.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Dims<usize>,
    strides: Dims<isize>,
    offset: usize,
}

impl Layout {
    /// A layout with any strides, checked for everything but the size of a storage.
    pub fn new(shape: &[usize], strides: &[isize], offset: usize) -> Result<Self> {
        Self::within(shape, strides, offset, MAX_ELEMENTS)
    }

    /// A layout with any strides, checked against a storage of `slots` elements.
    pub(crate) fn within(shape: &[usize], strides: &[isize], offset: usize, slots: usize) -> Result<Self> {
        let layout = Self { shape: dims(shape), strides: dims(strides), offset };
        layout.check_fits(slots)?;
        Ok(layout)
    }

    /// The row-major layout of `shape`.
    #[inline]
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        check_shape(shape)?;
        Ok(Self::packed(shape, 0..shape.len()))
    }

    /// A layout without gaps, whose axes lie in memory in the given order, slowest first.
    #[inline]
    fn packed(shape: &[usize], order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut strides: Dims<isize> = zeros(shape.len());
        let mut stride = 1;
        for axis in order.rev() {
            strides[axis] = stride;
            stride *= shape[axis].max(1) as isize;
        }
        Self { shape: dims(shape), strides, offset: 0 }
    }

    /// The layout for a copy: no gaps, with the axes in this layout's order in memory.
    #[inline]
    pub(crate) fn compact(&self) -> Self {
        let repeats = || self.axes().any(|(size, stride)| size > 1 && stride == 0);
        if self.is_contiguous() || repeats() {
            return Self::packed(&self.shape, 0..self.ndim());
        }
        let mut order: Dims<usize> = (0..self.ndim()).collect();
        order.sort_by_key(|&axis| Reverse(self.strides[axis].unsigned_abs()));
        Self::packed(&self.shape, order.into_iter())
    }

    /// The validator: checks the invariants above for a storage of `slots` elements.
    pub fn check_fits(&self, slots: usize) -> Result<()> {
        let Self { shape, strides, offset } = self;
        ensure!(
            shape.len() == strides.len(),
            "shape {shape:?} needs {} strides, not {strides:?}",
            shape.len()
        );
        if check_shape(shape)? == 0 {
            ensure!(*offset <= MAX_ELEMENTS, "offset {offset} is too large");
            return Ok(());
        }
        let (first, last) = self.extremes();
        ensure!(
            first >= 0 && last < slots as i128,
            "shape {shape:?} with strides {strides:?} and offset {offset} reaches slot {}, outside a storage \
             of {slots} elements",
            if first < 0 { first } else { last }
        );
        Ok(())
    }

    /// The lowest and highest slot of a layout that has elements.
    fn extremes(&self) -> (i128, i128) {
        self.axes().fold((self.offset as i128, self.offset as i128), |(first, last), (size, stride)| {
            let reach = (size as i128 - 1) * stride as i128;
            (first + reach.min(0), last + reach.max(0))
        })
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many slots one step along each axis moves.
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The slot of the first element.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of axes.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size and stride of each axis.
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + '_ {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The slot of the element at `index`, which must be within the shape.
    pub fn slot(&self, index: &[usize]) -> usize {
        let steps = index.iter().zip(&self.strides).map(|(&at, stride)| at as isize * stride);
        self.offset.wrapping_add_signed(steps.sum())
    }

    /// The smallest range of slots that holds every element.
    pub fn span(&self) -> Range<usize> {
        if self.numel() == 0 {
            return 0..0;
        }
        let (first, last) = self.extremes();
        first as usize..last as usize + 1
    }

    /// Whether the elements follow one another in row-major order. Axes of size 1 may have any stride.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        for (size, stride) in self.axes().rev() {
            if size != 1 && stride != expected {
                return self.numel() == 0;
            }
            expected *= size as isize;
        }
        true
    }

    /// Whether this is a contiguous layout of `shape`.
    #[inline]
    pub(crate) fn is_contiguous_as(&self, shape: &[usize]) -> bool {
        same(&self.shape, shape) && self.is_contiguous()
    }

    /// Whether the elements fill their span exactly, in any order.
    pub fn is_dense(&self) -> bool {
        self.is_contiguous() || (self.span().len() == self.numel() && self.is_nested())
    }

    /// Whether two elements share a slot, as in a broadcast or in overlapping windows.
    pub fn repeats_slots(&self) -> bool {
        if self.is_contiguous() || self.is_nested() {
            return false;
        }
        let span = self.span();
        if self.numel() > span.len() || self.axes().any(|(size, stride)| size > 1 && stride == 0) {
            return true;
        }
        // Interleaved axes, which only `as_strided` makes, have no closed form.
        let mut slots: Vec<usize> = self.indices().map(|position| self.slot(&position.index)).collect();
        slots.sort_unstable();
        slots.windows(2).any(|pair| pair[0] == pair[1])
    }

    /// Whether each axis steps over all that the axes with smaller strides reach.
    pub(crate) fn is_nested(&self) -> bool {
        let moving = self.axes().filter(|(size, _)| *size > 1);
        let mut axes: Dims<(usize, usize)> =
            moving.map(|(size, stride)| (stride.unsigned_abs(), size)).collect();
        axes.sort_unstable();
        let mut reach = 0;
        axes.iter().all(|&(stride, size)| {
            let clears = stride > reach;
            reach += stride * (size - 1);
            clears
        })
    }

    /// Every index of the shape, in row-major order.
    pub fn indices(&self) -> Indices {
        Indices::new(&self.shape)
    }

    /// Where the real parts (0) or the imaginary parts (1) of complex elements lie, counted in parts.
    pub(crate) fn part(&self, part: usize) -> Result<Self> {
        let strides: Dims<isize> = self.strides.iter().map(|stride| stride.wrapping_mul(2)).collect();
        Self::new(&self.shape, &strides, 2 * self.offset + part)
    }

    /// The same shape and strides from another offset.
    pub(crate) fn at_offset(&self, offset: usize) -> Self {
        Self { offset, ..self.clone() }
    }
}

/// Copies the lists whole, which the derived form would do element by element.
impl Clone for Layout {
    #[inline]
    fn clone(&self) -> Self {
        let Self { shape, strides, offset } = self;
        Self { shape: dims(shape), strides: dims(strides), offset: *offset }
    }
}

/// The number of elements of `shape`, if it is within the limits.
#[inline]
fn check_shape(shape: &[usize]) -> Result<usize> {
    ensure!(shape.len() <= MAX_RANK, "a tensor can have {MAX_RANK} axes at most, not {}", shape.len());
    match shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1))) {
        Some(count) if count <= MAX_ELEMENTS => Ok(shape.iter().product()),
        _ => bail!("shape {shape:?} has more elements than any memory can hold"),
    }
}

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Dims<usize>> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = dims(long);
    for (back, (size, &other)) in shape.iter_mut().rev().zip(short.iter().rev()).enumerate() {
        if *size == 1 {
            *size = other;
        }
        ensure!(
            other == *size || other == 1,
            "shapes {a:?} and {b:?} do not broadcast: axis -{} has sizes {} and {}. Shapes are lined up from \
             the right, and sizes must be equal or 1; unsqueeze adds an axis of size 1",
            back + 1,
            a[a.len() - 1 - back],
            b[b.len() - 1 - back]
        );
    }
    Ok(shape)
}
