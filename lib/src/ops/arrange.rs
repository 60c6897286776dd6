//! Views and copies that are made of simpler ones: grids, broadcasts, rotations and repeats.

use super::argument::{check_devices, tensor_list};
use super::index::direct::{MOST_PLACES, Runs};
use super::{Arg, Operand, Tensors};
use crate::backend::cpu::series;
use crate::base::error::OrPanic;
use crate::layout::{Dims, Int, Ints, View, broadcast_shapes, dims, list, sizes};
use crate::{DType, Device, Scalar, Shape, Tensor};

impl Tensor {
    /// [`expand`](Self::expand) under the name that the array API standard has for it.
    #[track_caller]
    pub fn broadcast_to(&self, shape: impl Ints) -> Self {
        self.viewed("broadcast_to", View::Expand(&shape))
    }

    /// Views of the tensors, all expanded to the shape that they broadcast to.
    #[track_caller]
    pub fn broadcast_tensors(tensors: impl Tensors) -> Vec<Self> {
        Self::broadcast_together(&tensors)
    }

    #[track_caller]
    fn broadcast_together(tensors: &dyn Tensors) -> Vec<Self> {
        const OP: &str = "broadcast_tensors";
        let (tensors, mut shape) = (tensor_list(tensors), Dims::new());
        for tensor in &tensors {
            shape = broadcast_shapes(&shape, tensor.dims()).or_panic(OP);
        }
        tensors.iter().map(|tensor| tensor.viewed(OP, View::Expand(&&*shape))).collect()
    }

    /// The shape that two shapes broadcast to.
    #[track_caller]
    pub fn broadcast_shapes(a: impl Ints, b: impl Ints) -> Shape {
        Self::joint_shape(&a, &b)
    }

    #[track_caller]
    fn joint_shape(a: &dyn Ints, b: &dyn Ints) -> Shape {
        let joint = || broadcast_shapes(&sizes(a)?, &sizes(b)?);
        Shape(joint().or_panic("broadcast_shapes"))
    }

    /// The coordinates of a grid, as views: vector `i` runs along axis `i`, and repeats along the others.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let grid = Tensor::meshgrid([Tensor::new([0, 10]), Tensor::new([1, 2, 3])]);
    /// assert_eq!((&grid[0] + &grid[1]).to_vec::<i64>(), [1, 2, 3, 11, 12, 13]);
    /// ```
    #[track_caller]
    pub fn meshgrid(vectors: impl Tensors) -> Vec<Self> {
        Self::grid(&vectors)
    }

    #[track_caller]
    fn grid(vectors: &dyn Tensors) -> Vec<Self> {
        const OP: &str = "meshgrid";
        let (vectors, mut views) = (tensor_list(vectors), Vec::new());
        let shape: Dims<usize> = vectors.iter().map(|vector| vector.numel()).collect();
        for (axis, vector) in vectors.iter().enumerate() {
            assert!(
                vector.ndim() <= 1,
                "{OP}: tensor {axis} has shape {:?}, and is not a vector",
                vector.dims()
            );
            let mut own = Dims::from_elem(1, shape.len() - axis);
            own[0] = shape[axis];
            views.push(vector.with_shape(OP, &own).viewed(OP, View::Expand(&&*shape)));
        }
        views
    }

    /// A view that is turned `turns` quarter turns from the first of two axes towards the second. For a matrix
    /// and `[0, 1]`, that is anticlockwise.
    #[track_caller]
    pub fn rot90(&self, turns: impl Int, dims: impl Ints) -> Self {
        self.turned(turns.to_isize(), &dims)
    }

    #[track_caller]
    fn turned(&self, turns: isize, dims: &dyn Ints) -> Self {
        const OP: &str = "rot90";
        let dims = list(dims);
        let &[from, to] = dims.as_slice() else {
            panic!("{OP}: expected two axes, such as [0, 1], not {dims:?}")
        };
        assert!(self.axis(OP, from) != self.axis(OP, to), "{OP}: {dims:?} names one axis twice");
        match turns.rem_euclid(4) {
            0 => self.shallow_clone(),
            1 => self.flip(to).transpose(from, to),
            2 => self.flip([from, to]),
            _ => self.flip(from).transpose(from, to),
        }
    }

    /// Splits one axis into several, of which one size may be -1.
    #[track_caller]
    pub fn unflatten(&self, dim: impl Int, sizes: impl Ints) -> Self {
        self.unflattened(dim.to_isize(), &sizes)
    }

    #[track_caller]
    fn unflattened(&self, dim: isize, sizes: &dyn Ints) -> Self {
        const OP: &str = "unflatten";
        let axis = self.axis(OP, dim);
        let split = self.layout().pick([axis]).view(View::Reshape(sizes)).or_panic(OP);
        self.reshaped(OP, &[&self.dims()[..axis], split.shape(), &self.dims()[axis + 1..]].concat())
    }

    /// Exactly `count` views along an axis, whose sizes differ by one at most, as NumPy's `array_split` gives.
    #[track_caller]
    pub fn tensor_split(&self, count: impl Int, dim: impl Int) -> Vec<Self> {
        self.split_nearly_evenly(count.to_isize(), dim.to_isize())
    }

    #[track_caller]
    fn split_nearly_evenly(&self, count: isize, dim: isize) -> Vec<Self> {
        assert!(count > 0, "tensor_split: the number of pieces must be positive, not {count}");
        let (len, count) = (self.dims()[self.axis("tensor_split", dim)], count as usize);
        let lens: Vec<usize> =
            (0..count).map(|piece| len / count + usize::from(piece < len % count)).collect();
        self.split_with_sizes(lens, dim)
    }

    /// As [`repeat`](Self::repeat), but axes in front that have no count are kept as they are.
    #[track_caller]
    pub fn tile(&self, counts: impl Ints) -> Self {
        self.tiled_from_the_end(&counts)
    }

    #[track_caller]
    fn tiled_from_the_end(&self, counts: &dyn Ints) -> Self {
        let mut counts = sizes(counts).or_panic("tile");
        counts.insert_many(0, std::iter::repeat_n(1, self.ndim().saturating_sub(counts.len())));
        self.repeat(&*counts)
    }

    /// Repeats each slice along an axis, as NumPy's `repeat` does. `repeats` is one count, or a vector of them.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let v = Tensor::new([7, 8]);
    /// assert_eq!(v.repeat_interleave(2, 0).to_vec::<i64>(), [7, 7, 8, 8]);
    /// assert_eq!(v.repeat_interleave(Tensor::new([1, 3]), 0).to_vec::<i64>(), [7, 8, 8, 8]);
    /// ```
    #[track_caller]
    pub fn repeat_interleave(&self, repeats: impl Operand, dim: impl Int) -> Self {
        self.interleaved(repeats.arg(), dim.to_isize())
    }

    #[track_caller]
    fn interleaved(&self, repeats: Arg, dim: isize) -> Self {
        const OP: &str = "repeat_interleave";
        let (axis, mut shape) = (self.axis(OP, dim), dims(self.dims()));
        if let Some(repeated) = self.few_repeats(axis, repeats) {
            return repeated;
        }
        let count = match repeats {
            Arg::Tensor(repeats) if repeats.numel() == 1 => repeats.as_ids(OP).1 - 1,
            Arg::Tensor(repeats) => {
                check_devices(OP, [self, repeats]);
                let (len, given) = (shape[axis], repeats.dims());
                assert!(
                    given == [len],
                    "{OP}: axis {axis} of shape {shape:?} needs {len} counts, not shape {given:?}"
                );
                return self.selected(OP, dim, &repeats.repeated_positions(OP));
            }
            Arg::Scalar(count) => {
                assert!(count.dtype().is_integer() && count.to_i64() >= 0, "{OP}: {count} is not a count");
                count.to_i64() as usize
            }
        };
        shape.insert(axis + 1, count);
        let copies = self.unsqueeze(axis + 1).viewed(OP, View::Expand(&&*shape));
        let copies = if copies.is_contiguous() { copies.clone() } else { copies.contiguous() };
        shape[axis] *= shape.remove(axis + 1);
        copies.with_shape(OP, &shape)
    }

    /// The short cut for a small result, if it applies.
    fn few_repeats(&self, axis: usize, repeats: Arg) -> Option<Self> {
        let (len, outer) = (self.dims()[axis], self.dims()[..axis].iter().product::<usize>());
        let mut runs = Runs { axes: axis + 1, shape: dims(&self.dims()[..=axis]), ..Runs::default() };
        match repeats {
            _ if !self.is_plain() || outer * len > MOST_PLACES => return None,
            Arg::Scalar(Scalar::Int(count)) => {
                list_repeats(&mut runs, outer, std::iter::repeat_n(count, len))?
            }
            Arg::Tensor(counts) if counts.is_short_index(DType::I64) && counts.dims() == [len] => {
                counts.with_slice(|counts: &[i64]| list_repeats(&mut runs, outer, counts.iter().copied()))?
            }
            _ => return None,
        }
        runs.shape[axis] = runs.numbers.len() / outer;
        runs.read(self)
    }

    /// Each position of this vector, as often as its value says.
    #[track_caller]
    fn repeated_positions(&self, op: &'static str) -> Self {
        let (counts, limit) = self.as_ids(op);
        assert!(
            limit.checked_mul(self.numel()).is_some_and(|most| most <= i64::MAX as usize),
            "{op}: the counts are too large"
        );
        let total: usize = counts.sum().item();
        if self.device() != Device::Cpu {
            return counts.cumsum(0).searchsorted_right(Self::arange(total).to(self.device()));
        }
        counts.read_as(op, |counts: &[i64]| {
            Self::written(op, &[total], |positions: &mut [i64]| {
                series::repeat_positions(positions, counts.iter().copied(), |position| position as i64)
            })
        })
    }
}

/// Lists each run as often as its count says, going through the counts `outer` times. It gives up on many.
fn list_repeats(runs: &mut Runs, outer: usize, counts: impl Iterator<Item = i64> + Clone) -> Option<()> {
    let (total, is_small) = counts.clone().fold((0usize, true), |(total, is_small), count| {
        (total.wrapping_add(count as usize), is_small & (count as usize <= MOST_PLACES))
    });
    if !is_small || total * outer > MOST_PLACES {
        return None;
    }
    runs.numbers.insert_from_slice(0, &[0; MOST_PLACES][..total * outer]);
    series::repeat_positions(&mut runs.numbers, std::iter::repeat_n(counts, outer).flatten(), |position| {
        position as u32
    });
    Some(())
}
