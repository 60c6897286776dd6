//! Reading by flat positions, and by positions along an axis that broadcast.

use super::Lookup;
use super::direct::Runs;
use crate::backend::cpu::series;
use crate::base::error::OrPanic;
use crate::layout::{Dims, Int, Ints, broadcast_shapes, dims, sizes};
use crate::ops::argument::check_devices;
use crate::{DType, Device, Layout, Tensor};

impl Tensor {
    /// The elements at row-major positions, in the shape of `index`.
    #[track_caller]
    pub fn take(&self, index: impl AsRef<Tensor>) -> Self {
        self.taken_flat(index.as_ref())
    }

    #[track_caller]
    fn taken_flat(&self, index: &Self) -> Self {
        let mut runs = Runs { axes: self.ndim(), ..Runs::default() };
        if self.is_plain()
            && let Some(taken) = runs.extend(self.numel(), index).and_then(|()| runs.read(self))
        {
            return taken;
        }
        self.flatten().taken("take", 0, index)
    }

    /// As [`gather`](Self::gather), but the other axes broadcast. It takes what `argsort` and `argmax_keepdim` give.
    #[track_caller]
    pub fn take_along_dim(&self, index: impl AsRef<Tensor>, dim: impl Int) -> Self {
        self.taken_along(index.as_ref(), dim.to_isize())
    }

    #[track_caller]
    fn taken_along(&self, index: &Self, dim: isize) -> Self {
        const OP: &str = "take_along_dim";
        check_devices(OP, [self, index]);
        let (axis, shape, given) = (self.axis(OP, dim), self.dims(), index.dims());
        assert!(
            given.len() == shape.len(),
            "{OP}: an index of shape {given:?} needs as many axes as shape {shape:?}; a _keepdim reduction keeps them"
        );
        let mut both = dims(shape);
        both[axis] = given[axis];
        let Ok(mut both) = broadcast_shapes(&both, given) else {
            panic!("{OP}: apart from axis {axis}, shapes {shape:?} and {given:?} do not broadcast")
        };
        let stretched = |tensor: &Self, shape: &[usize]| {
            if tensor.dims() == shape { tensor.shallow_clone() } else { tensor.expand(shape) }
        };
        let index = stretched(index, &both);
        both[axis] = shape[axis];
        stretched(self, &both).gather_positions(Lookup::new(OP), dim, &index)
    }

    /// The index in `shape` of each of these row-major positions, along a new last axis.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let m = Tensor::new([[1, 2, 3], [9, 5, 6]]);
    /// assert_eq!(m.argmax().unravel_index(m.shape()).to_vec::<i64>(), [1, 0]);
    /// ```
    #[track_caller]
    pub fn unravel_index(&self, shape: impl Ints) -> Self {
        self.checked_unravel(&shape)
    }

    #[track_caller]
    fn checked_unravel(&self, shape: &dyn Ints) -> Self {
        const OP: &str = "unravel_index";
        let shape = sizes(shape).or_panic(OP);
        let (positions, numel) = (self.as_index(OP), Layout::contiguous(&shape).or_panic(OP).numel());
        positions.to(Device::Cpu).check_positions(OP, numel);
        positions.unraveled(OP, &shape)
    }

    /// As [`unravel_index`](Self::unravel_index), for `i64` positions that are known to be in the shape.
    #[track_caller]
    pub(super) fn unraveled(&self, op: &str, shape: &[usize]) -> Self {
        let result_shape: Dims<usize> = self.dims().iter().copied().chain([shape.len()]).collect();
        let indices = self.blank(&result_shape, DType::I64).or_panic(op);
        if indices.numel() == 0 {
            return indices;
        }
        if self.device() == Device::Cpu {
            self.read_as(op, |positions| {
                indices.with_slice_mut(|indices| series::unravel(indices, positions, shape))
            });
            return indices;
        }
        // Division rounds down, so a negative position comes out as counted from the end.
        let mut positions = self.shallow_clone();
        for (axis, &size) in shape.iter().enumerate().rev() {
            indices.select(-1, axis).copy_(positions.remainder(size));
            positions = positions.floor_divide(size);
        }
        indices
    }
}
