//! Strided views of slices, checked when they are made, so that kernels built on them need no `unsafe`.
//!
//! Invariants:
//! 1. Every index within the shape is an element of the borrowed slice.
//! 2. In a [`ViewMut`], no two indices are the same element.

mod copy;

use std::marker::PhantomData;
use std::ops::Range;

use super::prefetch::Prefetcher;
use super::strided::Grid;
use super::vector::Vector;
use crate::base::parallel;

/// `N` axes over the elements that `B` borrows.
#[derive(Clone, Copy)]
pub struct Strided<T, B, const N: usize> {
    start: *mut T,
    shape: [usize; N],
    strides: [usize; N],
    borrow: PhantomData<B>,
}

pub type View<'a, T, const N: usize> = Strided<T, &'a [T], N>;
pub type ViewMut<'a, T, const N: usize> = Strided<T, &'a mut [T], N>;

// SAFETY: a view allows only what its borrow does.
unsafe impl<T, B: Sync, const N: usize> Sync for Strided<T, B, N> {}

/// The strides of a row-major shape.
fn dense_strides<const N: usize>(shape: [usize; N]) -> [usize; N] {
    let mut strides = [1; N];
    for axis in (1..N).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

impl<T, B, const N: usize> Strided<T, B, N> {
    /// Checks invariant 1 for `len` elements from `start`. Axes must come slowest first, which gives invariant 2.
    #[inline]
    fn checked(start: *mut T, len: usize, shape: [usize; N], strides: [usize; N]) -> Self {
        let mut span = 1usize;
        for axis in (0..N).rev().filter(|&axis| shape[axis] > 1) {
            assert!(strides[axis] >= span || shape.contains(&0), "the axes of a view overlap");
            span = span.saturating_add((shape[axis] - 1).saturating_mul(strides[axis]));
        }
        assert!(span <= len || shape.contains(&0), "a view is larger than its slice");
        Self { start, shape, strides, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    #[inline(always)]
    pub fn narrow(mut self, axis: usize, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.shape[axis]);
        self.start = self.start.wrapping_add(range.start * self.strides[axis]);
        self.shape[axis] = range.end - range.start;
        self
    }

    /// The block of a shape from a corner.
    pub fn block(mut self, corner: [usize; N], shape: [usize; N]) -> Self {
        for axis in 0..N {
            self = self.narrow(axis, corner[axis]..corner[axis] + shape[axis]);
        }
        self
    }

    /// Whether the axes from this one on are one dense run.
    pub fn is_dense_from(&self, axis: usize) -> bool {
        let dense = dense_strides(self.shape);
        (axis..N).all(|axis| self.shape[axis] == 1 || self.strides[axis] == dense[axis])
    }

    /// `count` places along an axis, `step` apart, from `first`.
    #[inline(always)]
    pub fn sample(self, axis: usize, first: usize, step: usize, count: usize) -> Self {
        assert!(step > 0);
        let range =
            if count == 0 { 0..0 } else { first..first.saturating_add((count - 1).saturating_mul(step)) + 1 };
        let mut view = self.narrow(axis, range);
        (view.shape[axis], view.strides[axis]) = (count, view.strides[axis].wrapping_mul(step));
        view
    }

    #[inline(always)]
    pub fn swap(mut self, a: usize, b: usize) -> Self {
        self.shape.swap(a, b);
        self.strides.swap(a, b);
        self
    }

    /// The view at one place along an axis, without that axis.
    #[inline(always)]
    pub fn at<const M: usize>(self, axis: usize, place: usize) -> Strided<T, B, M> {
        const { assert!(M + 1 == N) };
        let view = self.narrow(axis, place..place + 1);
        let (mut shape, mut strides) = ([0; M], [0; M]);
        for kept in 0..M {
            let from = kept + usize::from(kept >= axis);
            (shape[kept], strides[kept]) = (view.shape[from], view.strides[from]);
        }
        Strided { start: view.start, shape, strides, borrow: PhantomData }
    }

    /// Whether an axis and the next can be walked as one.
    #[inline(always)]
    fn can_merge(&self, axis: usize) -> bool {
        let (outer, inner) = (self.shape[axis], self.shape[axis + 1]);
        outer <= 1 || inner <= 1 || self.strides[axis] == inner * self.strides[axis + 1]
    }

    /// An axis and the next as one.
    #[inline(always)]
    pub fn merge<const M: usize>(mut self, axis: usize) -> Strided<T, B, M> {
        self.merge_into_next(axis);
        self.at(axis, 0)
    }

    /// Leaves `axis` with size 1.
    #[inline(always)]
    fn merge_into_next(&mut self, axis: usize) {
        assert!(self.can_merge(axis));
        if self.shape[axis + 1] == 1 {
            self.strides[axis + 1] = self.strides[axis];
        }
        self.shape[axis + 1] *= std::mem::replace(&mut self.shape[axis], 1);
    }

    /// The address and strides of the last two axes, for the kernels that this module checks for.
    #[inline(always)]
    pub(super) fn grid(&self) -> Grid<T> {
        // An axis of size 1 counts as dense.
        let stride = |axis: usize| if self.shape[axis] == 1 { 1 } else { self.strides[axis] as isize };
        Grid { start: self.start, row_stride: stride(N - 2), col_stride: stride(N - 1) }
    }

    #[inline(always)]
    pub fn stride(&self, axis: usize) -> usize {
        self.strides[axis]
    }

    /// Asks for the densest run of the view at each place along the next axis in memory, which is usually all of it.
    #[inline]
    pub fn prefetcher(&self) -> Prefetcher {
        let mut axes: [usize; N] = std::array::from_fn(|axis| axis);
        axes.sort_unstable_by_key(|&axis| self.strides[axis]);
        let mut len = 1;
        for axis in axes.into_iter().filter(|&axis| self.shape[axis] != 1) {
            if self.strides[axis] != len {
                return Prefetcher::new(self.start, self.shape[axis], len, self.strides[axis]);
            }
            len *= self.shape[axis];
        }
        Prefetcher::new(self.start, 1, len, 0)
    }

    /// The same elements with four axes.
    #[inline(always)]
    fn four_axes(self) -> Strided<T, B, 4> {
        let (mut shape, mut strides) = ([1; 4], [0; 4]);
        shape[4 - N..].copy_from_slice(&self.shape);
        strides[4 - N..].copy_from_slice(&self.strides);
        Strided { start: self.start, shape, strides, borrow: PhantomData }
    }
}

impl<'a, T, const N: usize> View<'a, T, N> {
    #[inline]
    pub fn new(values: &'a [T], shape: [usize; N]) -> Self {
        Self::with_strides(values, shape, dense_strides(shape))
    }

    #[inline]
    pub fn with_strides(values: &'a [T], shape: [usize; N], strides: [usize; N]) -> Self {
        Self::checked(values.as_ptr().cast_mut(), values.len(), shape, strides)
    }

    /// Repeats an axis of size 1. An axis that has the size already stays as it is.
    pub fn broadcast(mut self, axis: usize, size: usize) -> Self {
        if self.shape[axis] != size {
            assert!(self.shape[axis] == 1);
            (self.shape[axis], self.strides[axis]) = (size, 0);
        }
        self
    }
}

impl<'a, T, const N: usize> ViewMut<'a, T, N> {
    #[inline]
    pub fn new(values: &'a mut [T], shape: [usize; N]) -> Self {
        Self::with_strides(values, shape, dense_strides(shape))
    }

    #[inline]
    pub fn with_strides(values: &'a mut [T], shape: [usize; N], strides: [usize; N]) -> Self {
        Self::checked(values.as_mut_ptr(), values.len(), shape, strides)
    }

    #[inline(always)]
    pub fn reborrow(&mut self) -> ViewMut<'_, T, N> {
        Strided { start: self.start, shape: self.shape, strides: self.strides, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn shared(&self) -> View<'_, T, N> {
        Strided { start: self.start, shape: self.shape, strides: self.strides, borrow: PhantomData }
    }

    /// Cuts the view into blocks of at most `size`, and calls `work` on each in parallel, with the index of its corner.
    pub fn for_blocks(self, size: [usize; N], work: &(dyn Fn([usize; N], ViewMut<T, N>) + Sync))
    where
        T: Send + Sync,
    {
        let counts: [usize; N] = std::array::from_fn(|axis| self.shape[axis].div_ceil(size[axis]));
        let whole = &self;
        parallel::for_ranges(counts.iter().product(), 1, &|tasks| {
            // Each task has its own block, and by invariant 2 blocks share no element.
            let mut block: ViewMut<T, N> = Strided { borrow: PhantomData, ..*whole };
            let (mut corner, mut rest) = ([0; N], tasks.start);
            for axis in (0..N).rev() {
                (corner[axis], rest) = (rest % counts[axis] * size[axis], rest / counts[axis]);
                block = block.narrow(axis, corner[axis]..whole.shape[axis].min(corner[axis] + size[axis]));
            }
            work(corner, block);
        });
    }
}

impl<T, B> Strided<T, B, 2> {
    /// Where a row starts that is as long as a vector.
    #[inline(always)]
    fn vector_at<V: Vector<Element = T>>(&self, row: usize) -> *mut T {
        assert!(row < self.shape[0] && self.shape[1] == V::LANES && self.strides[1] == 1);
        self.start.wrapping_add(row * self.strides[0])
    }

    /// A row that is as long as a vector.
    #[inline(always)]
    pub fn load<V: Vector<Element = T>>(&self, row: usize) -> V {
        // SAFETY: the row is dense and within the view.
        unsafe { V::load(self.vector_at::<V>(row)) }
    }
}

impl<T> ViewMut<'_, T, 2> {
    /// Overwrites a row that is as long as a vector.
    #[inline(always)]
    pub fn store<V: Vector<Element = T>>(&mut self, row: usize, values: V) {
        // SAFETY: the row is dense and within the view.
        unsafe { values.store(self.vector_at::<V>(row)) }
    }
}

/// The ranges of at most `piece` that cover `0..len`.
#[inline(always)]
pub fn pieces(len: usize, piece: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next;
        next += piece;
        (start < len).then(|| start..len.min(next))
    })
}

/// The size of the fewest equal pieces of at most `most` that cover `len`.
pub fn even_piece(len: usize, most: usize) -> usize {
    len.div_ceil(len.div_ceil(most.max(1)).max(1)).max(1)
}
