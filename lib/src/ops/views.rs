//! Ops that show the same memory through another layout. They copy nothing.

use super::window::Window;
use crate::base::error::OrPanic;
use crate::layout::{Dims, Int, Ints, Reshape, View, list, sizes};
use crate::{Layout, Subscript, Tensor};

impl Tensor {
    /// The same elements in another shape, in which one size may be -1: a view if strides allow, else a copy.
    #[track_caller]
    pub fn reshape(&self, shape: impl Ints) -> Self {
        self.reshaped("reshape", &shape)
    }

    #[track_caller]
    pub(crate) fn reshaped(&self, op: &'static str, shape: &dyn Ints) -> Self {
        match self.layout().reshape(shape).or_panic(op) {
            Reshape::View(layout) => self.viewed_as(op, View::Reshape(shape), layout),
            Reshape::Copy(_) => self.contiguous().viewed(op, View::Reshape(shape)),
        }
    }

    /// As [`reshape`](Self::reshape), but panics with the reason where that would copy.
    #[track_caller]
    pub fn view(&self, shape: impl Ints) -> Self {
        self.viewed("view", View::Reshape(&shape))
    }

    /// All the elements along one axis.
    #[track_caller]
    pub fn flatten(&self) -> Self {
        self.reshaped("flatten", &self.numel())
    }

    /// Merges the axes from `first` to `last`, both included: `flatten_dims(1, -1)` keeps a batch axis.
    #[track_caller]
    pub fn flatten_dims(&self, first: impl Int, last: impl Int) -> Self {
        self.flattened(first.to_isize(), last.to_isize())
    }

    #[track_caller]
    fn flattened(&self, first: isize, last: isize) -> Self {
        if self.ndim() == 0 {
            return self.unsqueeze(0).flattened(first, last);
        }
        let (first, last, old) =
            (self.axis("flatten_dims", first), self.axis("flatten_dims", last), self.dims());
        assert!(first <= last, "flatten_dims: axis {first} comes after axis {last} in shape {old:?}");
        let merged = [old[first..=last].iter().product()];
        self.reshaped("flatten_dims", &[&old[..first], &merged, &old[last + 1..]].concat())
    }

    /// The transpose of a matrix. A tensor with fewer axes is returned as it is.
    #[track_caller]
    pub fn t(&self) -> Self {
        let shape = self.dims();
        assert!(shape.len() <= 2, "t: shape {shape:?} is not a matrix; use transpose(-1, -2) or permute");
        if shape.len() < 2 { self.shallow_clone() } else { self.viewed("t", View::Transpose(0, 1)) }
    }

    /// Swaps two axes.
    #[track_caller]
    pub fn transpose(&self, a: impl Int, b: impl Int) -> Self {
        self.viewed("transpose", View::Transpose(a.to_isize(), b.to_isize()))
    }

    /// Reorders the axes: axis `i` of the result is axis `dims[i]` of this tensor.
    #[track_caller]
    pub fn permute(&self, dims: impl Ints) -> Self {
        self.viewed("permute", View::Permute(&dims))
    }

    /// Moves one axis to another place.
    #[track_caller]
    pub fn movedim(&self, from: impl Int, to: impl Int) -> Self {
        self.viewed("movedim", View::Move { from: from.to_isize(), to: to.to_isize() })
    }

    /// Reverses one or more axes, by negating their strides.
    #[track_caller]
    pub fn flip(&self, dims: impl Ints) -> Self {
        self.viewed("flip", View::Flip(&dims))
    }

    /// Stretches axes of size 1, and adds axes in front, with stride 0. A size of -1 is left as it is.
    #[track_caller]
    pub fn expand(&self, shape: impl Ints) -> Self {
        self.viewed("expand", View::Expand(&shape))
    }

    /// Expands to the shape of another tensor.
    #[track_caller]
    pub fn expand_as(&self, other: impl AsRef<Tensor>) -> Self {
        self.viewed("expand_as", View::Expand(&other.as_ref().dims()))
    }

    /// Selects positions and ranges, written with [`s!`](crate::s). Axes left out are kept whole.
    #[track_caller]
    pub fn slice(&self, subscript: impl Subscript) -> Self {
        self.sliced(&subscript)
    }

    #[track_caller]
    fn sliced(&self, subscript: &dyn Subscript) -> Self {
        assert!(
            subscript.array(0).is_none(),
            "slice: no view can follow a list, a tensor or a mask; index(..) copies what they select, and \
             index_put_(..) writes there"
        );
        self.viewed("slice", View::Slice(subscript.indices()))
    }

    /// `len` positions of one axis, from `start`.
    #[track_caller]
    pub fn narrow(&self, dim: impl Int, start: impl Int, len: impl Int) -> Self {
        self.viewed(
            "narrow",
            View::Narrow { dim: dim.to_isize(), start: start.to_isize(), len: len.to_isize() },
        )
    }

    /// One position of an axis, which is dropped.
    #[track_caller]
    pub fn select(&self, dim: impl Int, index: impl Int) -> Self {
        self.viewed("select", View::Select { dim: dim.to_isize(), index: index.to_isize() })
    }

    /// Drops every axis of size 1.
    #[track_caller]
    pub fn squeeze(&self) -> Self {
        let all: Dims<usize> = (0..self.ndim()).collect();
        self.viewed("squeeze", View::Squeeze(&&*all))
    }

    /// Drops those of the given axes that have size 1.
    #[track_caller]
    pub fn squeeze_dim(&self, dims: impl Ints) -> Self {
        self.viewed("squeeze_dim", View::Squeeze(&dims))
    }

    /// Inserts an axis of size 1, so that it is axis `dim` of the result.
    #[track_caller]
    pub fn unsqueeze(&self, dim: impl Int) -> Self {
        self.viewed("unsqueeze", View::Unsqueeze(dim.to_isize()))
    }

    /// Windows of `size` along an axis, `step` apart. The positions in a window become a new last axis.
    #[track_caller]
    pub fn unfold(&self, dim: impl Int, size: impl Int, step: impl Int) -> Self {
        self.viewed(
            "unfold",
            View::Unfold { dim: dim.to_isize(), size: size.to_isize(), step: step.to_isize() },
        )
    }

    /// Replaces two axes by their diagonal, as the last axis. A positive `offset` is above the main diagonal.
    #[track_caller]
    pub fn diagonal(&self, offset: impl Int, rows: impl Int, cols: impl Int) -> Self {
        let dims = [rows.to_isize(), cols.to_isize()];
        self.viewed("diagonal", View::Diagonal { offset: offset.to_isize(), dims })
    }

    /// Any layout that fits in the storage. The offset counts from the start of the storage.
    #[track_caller]
    pub fn as_strided(&self, shape: impl Ints, strides: impl Ints, offset: impl Int) -> Self {
        self.strided(&shape, &strides, offset.to_isize())
    }

    #[track_caller]
    fn strided(&self, shape: &dyn Ints, strides: &dyn Ints, offset: isize) -> Self {
        assert!(offset >= 0, "as_strided: the offset {offset} is before the start of the storage");
        let layout = sizes(shape)
            .and_then(|shape| Layout::within(&shape, &list(strides), offset as usize, self.slots()));
        self.restrided(layout.or_panic("as_strided"))
    }

    /// Pieces of `size` along an axis; the last may be smaller.
    #[track_caller]
    pub fn split(&self, size: impl Int, dim: impl Int) -> Vec<Self> {
        self.split_evenly("split", size.to_isize(), dim.to_isize())
    }

    /// At most `count` pieces of equal size along an axis; the last may be smaller.
    #[track_caller]
    pub fn chunk(&self, count: impl Int, dim: impl Int) -> Vec<Self> {
        self.chunked(count.to_isize(), dim.to_isize())
    }

    /// As many equal pieces as a pattern has names: `let [q, k, v] = x.chunks(-1);`.
    #[track_caller]
    pub fn chunks<const N: usize>(&self, dim: impl Int) -> [Self; N] {
        let pieces = self.equal_pieces(N, dim.to_isize());
        std::array::from_fn(|at| pieces[at].shallow_clone())
    }

    #[track_caller]
    fn equal_pieces(&self, count: usize, dim: isize) -> Vec<Self> {
        let (axis, shape) = (self.axis("chunks", dim), self.dims());
        assert!(
            count > 0 && shape[axis].is_multiple_of(count),
            "chunks: axis {axis} of shape {shape:?} does not divide into {count} equal pieces; chunk allows a \
             smaller last one"
        );
        self.pieces("chunks", &vec![shape[axis] / count; count], dim)
    }

    #[track_caller]
    fn chunked(&self, count: isize, dim: isize) -> Vec<Self> {
        assert!(count > 0, "chunk: the number of pieces must be positive, not {count}");
        match self.dims()[self.axis("chunk", dim)] {
            0 => self.pieces("chunk", &vec![0; count as usize], dim),
            len => self.split_evenly("chunk", len.div_ceil(count as usize) as isize, dim),
        }
    }

    #[track_caller]
    fn split_evenly(&self, op: &'static str, size: isize, dim: isize) -> Vec<Self> {
        assert!(size > 0, "{op}: the size of a piece must be positive, not {size}");
        let len = self.dims()[self.axis(op, dim)] as isize;
        let sizes: Vec<_> =
            (0..len.max(1)).step_by(size as usize).map(|start| size.min(len - start)).collect();
        self.pieces(op, &sizes, dim)
    }

    /// Pieces of the given sizes along an axis.
    #[track_caller]
    pub fn split_with_sizes(&self, sizes: impl Ints, dim: impl Int) -> Vec<Self> {
        self.pieces("split_with_sizes", &sizes, dim.to_isize())
    }

    #[track_caller]
    fn pieces(&self, op: &'static str, lens: &dyn Ints, dim: isize) -> Vec<Self> {
        let (lens, axis, shape) = (sizes(lens).or_panic(op), self.axis(op, dim), self.dims());
        let total = lens.iter().fold(0usize, |total, &len| total.saturating_add(len));
        assert!(total == shape[axis], "{op}: sizes {lens:?} do not add up to axis {axis} of shape {shape:?}");
        let (mut pieces, mut start) = (Vec::new(), 0);
        for len in lens {
            pieces.push(self.viewed(op, View::Narrow { dim, start, len: len as isize }));
            start += len as isize;
        }
        pieces
    }

    /// Every position of an axis, each without that axis.
    #[track_caller]
    pub fn unbind(&self, dim: impl Int) -> Vec<Self> {
        self.unbound(dim.to_isize())
    }

    #[track_caller]
    fn unbound(&self, dim: isize) -> Vec<Self> {
        let len = self.dims()[self.axis("unbind", dim)] as isize;
        (0..len).map(|index| self.viewed("unbind", View::Select { dim, index })).collect()
    }

    #[track_caller]
    pub(crate) fn viewed(&self, op: &'static str, view: View) -> Self {
        self.viewed_as(op, view, self.layout().view(view).or_panic(op))
    }

    #[track_caller]
    #[inline]
    fn viewed_as(&self, op: &'static str, view: View, layout: Layout) -> Self {
        let viewed = self.try_alias(layout, true).or_panic(op);
        if self.is_recorded() { viewed.record_view(op, self, view) } else { viewed }
    }

    #[track_caller]
    fn record_view(self, op: &'static str, source: &Self, view: View) -> Self {
        // A reordering or a broadcast is undone without touching memory.
        match view {
            View::Expand(_) => self.record_copy(op, source),
            View::Transpose(a, b) => {
                self.record(op, &[source], &[], move |back, _| back.grad.transpose(a, b))
            }
            View::Move { from, to } => {
                self.record(op, &[source], &[], move |back, _| back.grad.movedim(to, from))
            }
            View::Permute(dims) => {
                let (dims, rank) = (list(dims), self.ndim() as isize);
                let mut inverse: Vec<usize> = (0..dims.len()).collect();
                inverse.sort_by_key(|&axis| dims[axis].rem_euclid(rank));
                self.record(op, &[source], &[], move |back, _| back.grad.permute(&inverse))
            }
            _ => self.record_window(op, source, Window::of_view(source.dims(), view).or_panic(op)),
        }
    }

    #[track_caller]
    fn record_window(self, op: &'static str, source: &Self, window: Window) -> Self {
        self.record(op, &[source], &[], move |backward, _| window.carry(backward.grad))
    }

    #[track_caller]
    fn restrided(&self, layout: Layout) -> Self {
        let viewed = self.try_alias(layout, true).or_panic("as_strided");
        // The layout may reach beyond this view, to other elements of its base.
        let base = viewed.base().map_or_else(|| self.shallow_clone(), Self::shallow_clone);
        if !base.is_recorded() {
            return viewed;
        }
        assert!(
            !base.layout().repeats_slots(),
            "as_strided: a broadcast leaf has no gradient by slot; clone() it"
        );
        let window = Window::between(viewed.layout(), base.layout());
        viewed.record_window("as_strided", &base, window)
    }
}
