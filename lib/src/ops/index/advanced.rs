//! Indexing by lists, tensors and masks among ranges, by NumPy's rules.
//!
//! The ranges make a view. The axes that arrays index are then merged into one, and the arrays into one tensor of
//! positions on it, which leaves a gather or a scatter along a single axis.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Lookup;
use super::direct::Runs;
use super::subscript::{Arrays, Subscript, WHOLE, arrays_of};
use crate::backend::cpu::series;
use crate::layout::{Dims, Index, View, broadcast_shapes, same};
use crate::ops::argument::check_devices;
use crate::ops::{Arg, Operand};
use crate::{DType, Device, Tensor};

/// One array, and the axes of the view that it indexes: one, or as many as a mask has.
struct Group {
    axes: std::ops::Range<usize>,
    array: Tensor,
}

/// A view, and the arrays that index it.
struct Indexing {
    op: &'static str,
    view: Tensor,
    groups: SmallVec<[Group; 2]>,
    /// How many of the other axes come before those of the arrays in the result.
    place: usize,
}

/// A view whose indexed axes lie together from `axis` on, and row-major positions in them.
struct Merged {
    view: Tensor,
    axis: usize,
    /// The view's shape with those axes as one.
    shape: Dims<usize>,
    positions: Tensor,
}

impl Tensor {
    /// A copy of what lists, tensors and masks select, mixed with ranges, by NumPy's rules.
    ///
    /// Lists and tensors of positions broadcast together, and pick one element for each place of that shape. A mask
    /// stands for the positions at which it is set.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let m = Tensor::arange(12).reshape([3, 4]);
    /// assert_eq!(m.index(s![[2, 0], 1..3]).to_vec::<i64>(), [9, 10, 1, 2]);
    /// assert_eq!(m.index(s![[0, 1], [3, -2]]).to_vec::<i64>(), [3, 6]);
    /// assert_eq!(m.index(s![&m.gt(9)]).to_vec::<i64>(), [10, 11]);
    /// ```
    #[track_caller]
    pub fn index(&self, subscript: impl Subscript) -> Self {
        self.indexed("index", &subscript)
    }

    #[track_caller]
    pub(crate) fn indexed(&self, op: &'static str, subscript: &dyn Subscript) -> Self {
        let mut runs = Runs::default();
        if self.is_plain()
            && let Some(selected) = runs.select(self, subscript).and_then(|()| runs.read(self))
        {
            return selected;
        }
        let arrays = arrays_of(subscript);
        if arrays.is_empty() {
            return self.viewed(op, View::Slice(subscript.indices())).clone();
        }
        let Merged { view, axis, shape, positions } =
            Indexing::new(op, self, subscript.indices(), &arrays).merge();
        view.with_shape(op, &shape).taken(op, axis, &positions)
    }

    /// The slices at positions of any shape, whose axes take the place of `axis`.
    #[track_caller]
    pub(crate) fn taken(&self, op: &'static str, axis: usize, positions: &Self) -> Self {
        let listed = positions.with_shape(op, &[positions.numel()]);
        let picked = self.select_positions(Lookup::new(op), axis as isize, &listed);
        picked.with_shape(op, &replace_axis(self.dims(), axis, positions.dims()))
    }

    /// As `reshape`, without making a view where the shape is right already.
    #[track_caller]
    pub(crate) fn with_shape(&self, op: &'static str, shape: &[usize]) -> Self {
        if same(self.dims(), shape) { self.shallow_clone() } else { self.reshaped(op, &shape) }
    }

    /// Writes a number, or a tensor that broadcasts, where [`index`](Self::index) would read.
    ///
    /// Of several values for one place the last stays. On the CPU a bad index leaves the tensor as it was.
    #[track_caller]
    pub fn index_put_(&self, subscript: impl Subscript, values: impl Operand) -> Self {
        self.put("index_put_", &subscript, values.arg())
    }

    /// [`index_put_`](Self::index_put_) on a copy.
    #[track_caller]
    pub fn index_put(&self, subscript: impl Subscript, values: impl Operand) -> Self {
        self.clone().put("index_put", &subscript, values.arg())
    }

    #[track_caller]
    fn put(&self, op: &'static str, subscript: &dyn Subscript, values: Arg) -> Self {
        let mut runs = Runs::default();
        if self.is_plain() && runs.select(self, subscript).and_then(|()| runs.write(self, values)).is_some() {
            return self.shallow_clone();
        }
        let values = match values {
            Arg::Scalar(value) => Self::constant(op, &[], value, self.dtype(), self.device()),
            Arg::Tensor(values) => values.to(self.device()).to(self.dtype()),
        };
        let arrays = arrays_of(subscript);
        if arrays.is_empty() {
            let view = self.viewed(op, View::Slice(subscript.indices()));
            view.overwrite(op, values.fitted(op, view.dims()).arg());
            return self.shallow_clone();
        }
        let indexing = Indexing::new(op, self, subscript.indices(), &arrays);
        if let Some(mask) = indexing.lone_mask().filter(|_| values.ndim() == 0) {
            // This needs no positions, and so does not wait for a device to count them.
            indexing.view.overwrite(op, indexing.view.filled_where(op, &mask, values.arg()).arg());
            return self.shallow_clone();
        }
        let Merged { view, axis, shape, positions } = indexing.merge();
        view.check_destination(op, &[]);
        let values = values.fitted(op, &replace_axis(&shape, axis, positions.dims()));
        let values = values.with_shape(op, &replace_axis(&shape, axis, &[positions.numel()]));
        let merged = view.with_shape(op, &shape);
        merged.write_slices(op, axis, &positions.flatten(), &values, None);
        if !merged.shares_storage(&view) {
            view.overwrite(op, merged.reshaped(op, &view.dims()).arg());
        }
        self.shallow_clone()
    }

    /// These values, broadcast to the shape of a selection.
    #[track_caller]
    pub(super) fn fitted(&self, op: &'static str, shape: &[usize]) -> Self {
        let (extra, own) = self.dims().split_at(self.ndim().saturating_sub(shape.len()));
        assert!(
            extra.iter().all(|&size| size == 1)
                && broadcast_shapes(own, shape).is_ok_and(|both| *both == *shape),
            "{op}: values of shape {:?} do not broadcast to the shape {shape:?} that the index selects",
            self.dims()
        );
        self.with_shape(op, own).viewed(op, View::Expand(&shape))
    }
}

pub(super) fn replace_axis(shape: &[usize], axis: usize, sizes: &[usize]) -> Dims<usize> {
    shape[..axis].iter().chain(sizes).chain(&shape[axis + 1..]).copied().collect()
}

impl Indexing {
    #[track_caller]
    fn new(op: &'static str, source: &Tensor, indices: &[Index], arrays: &Arrays) -> Self {
        let array_at =
            |entry: usize| arrays.iter().find(|(place, _)| *place == entry).map(|(_, array)| *array);
        let axes_used = |entry: usize| match (array_at(entry), indices[entry]) {
            (Some(mask), _) if mask.dtype() == DType::Bool => mask.ndim(),
            (_, Index::NewAxis | Index::Ellipsis) => 0,
            _ => 1,
        };
        let (shape, used) = (source.dims(), (0..indices.len()).map(axes_used).sum::<usize>());
        assert!(
            used <= shape.len(),
            "{op}: {used} indices are too many for shape {shape:?}; a mask counts one for each of its axes"
        );

        let (mut ranges, mut groups) = (Dims::<Index>::new(), SmallVec::<[Group; 2]>::new());
        // Beside an array, an integer counts as one too. These are their entries, and the first one's axis.
        let (mut advanced, mut first_axis) = (Dims::<usize>::new(), None);
        let (mut source_axis, mut axis) = (0, 0);
        for (entry, &index) in indices.iter().enumerate() {
            let (array, mut used_here) = (array_at(entry), axes_used(entry));
            if array.is_some() || matches!(index, Index::At(_)) {
                advanced.push(entry);
                first_axis.get_or_insert(axis);
            }
            if let Some(array) = array {
                let array = array.as_subscript(op, source, source_axis);
                // A 0-d mask indexes a new axis of size 1.
                let (index, count) = if used_here == 0 { (Index::NewAxis, 1) } else { (WHOLE, used_here) };
                ranges.extend(std::iter::repeat_n(index, count));
                groups.push(Group { axes: axis..axis + count, array });
                axis += count;
            } else {
                ranges.push(index);
                if index == Index::Ellipsis {
                    used_here = shape.len() - used;
                }
                axis += match index {
                    Index::At(_) => 0,
                    Index::Ellipsis => used_here,
                    _ => 1,
                };
            }
            source_axis = shape.len().min(source_axis + used_here);
        }
        let is_whole = ranges.iter().all(|index| *index == WHOLE);
        let view = if is_whole { source.shallow_clone() } else { source.viewed(op, View::Slice(&ranges)) };
        // The arrays' axes stay where they are, unless something stands between them.
        let is_together = advanced.windows(2).all(|pair| pair[1] == pair[0] + 1);
        Self { op, view, groups, place: first_axis.filter(|_| is_together).unwrap_or(0) }
    }

    /// The only array, if it is a mask, in a shape that broadcasts to the view.
    fn lone_mask(&self) -> Option<Tensor> {
        let [Group { axes, array }] = self.groups.as_slice() else { return None };
        let mut shape = Dims::from_slice(array.dims());
        shape.resize(self.view.ndim() - axes.start, 1);
        (array.dtype() == DType::Bool).then(|| array.with_shape(self.op, &shape))
    }

    #[track_caller]
    fn merge(self) -> Merged {
        let Self { op, view, mut groups, place } = self;
        // In the order of memory, the axes of a transposed tensor merge without a copy too.
        groups.sort_by_key(|group| Reverse(view.layout().strides()[group.axes.start].unsigned_abs()));
        let indexed: Dims<usize> = groups.iter().flat_map(|group| group.axes.clone()).collect();
        let mut order: Dims<usize> = (0..view.ndim()).filter(|axis| !indexed.contains(axis)).collect();
        let mut shape: Dims<usize> = order.iter().map(|&axis| view.dims()[axis]).collect();
        order.insert_from_slice(place, &indexed);
        shape.insert(place, indexed.iter().map(|&axis| view.dims()[axis]).product());

        let mut parts = SmallVec::<[(Tensor, usize); 2]>::new();
        for Group { axes, array } in groups {
            let positions =
                if array.dtype() == DType::Bool { array.flatten().set_positions(op) } else { array };
            parts.push((positions, view.dims()[axes].iter().product()));
        }
        let positions = match parts.as_slice() {
            [(positions, _)] => positions.shallow_clone(),
            parts => Tensor::raveled(op, parts),
        };
        let view = if order.is_sorted() { view } else { view.viewed(op, View::Permute(&&*order)) };
        Merged { view, axis: place, shape, positions }
    }
}

impl Tensor {
    /// This array as a mask or as `i64` positions, for the axes of `source` from `axis` on, and on its device.
    #[track_caller]
    fn as_subscript(&self, op: &str, source: &Self, axis: usize) -> Self {
        let array =
            if self.device() == Device::Cpu { self.to(source.device()) } else { self.shallow_clone() };
        check_devices(op, [source, &array]);
        if self.dtype() != DType::Bool {
            return array.as_index(op);
        }
        let (shape, own) = (source.dims(), self.dims());
        assert!(
            shape[axis..].starts_with(own),
            "{op}: a mask of shape {own:?} does not match shape {shape:?} from axis {axis} on"
        );
        array
    }

    /// Row-major positions in axes of the given sizes, from the positions on each, which broadcast together.
    #[track_caller]
    fn raveled(op: &'static str, parts: &[(Self, usize)]) -> Self {
        let mut shape = Dims::new();
        for (positions, _) in parts {
            let Ok(both) = broadcast_shapes(&shape, positions.dims()) else {
                panic!(
                    "{op}: indices of shapes {shape:?} and {:?} do not broadcast. They are taken in pairs; for \
                     every row with every column, give the rows the shape [n, 1]",
                    positions.dims()
                )
            };
            shape = both;
        }
        let device = parts[0].0.device();
        let total = Self::constant(op, &&*shape, 0.into(), DType::I64, device);
        for (positions, size) in parts.iter().filter(|_| total.numel() > 0) {
            if device != Device::Cpu {
                // A lookup wraps and checks the positions without waiting for the device.
                total.mul_(*size).add_(Self::arange(*size).to(device).taken(op, 0, positions));
                continue;
            }
            positions.check_positions(op, *size);
            let is_whole = same(positions.dims(), &shape);
            let spread = if is_whole { positions.shallow_clone() } else { positions.expand(&*shape) };
            spread.read_as(op, |positions| {
                total.with_slice_mut(|total| series::ravel(total, positions, *size))
            });
        }
        total
    }
}
