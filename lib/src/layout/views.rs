//! Every way to see the same memory through another layout.

use super::ints::wrap;
use super::{Dims, Index, Ints, Layout, Reshape, axis, axis_set, list};
use crate::Result;
use crate::base::error::{bail, ensure};

/// A view op with its arguments as the caller gave them.
#[derive(Clone, Copy)]
pub(crate) enum View<'a> {
    Reshape(&'a dyn Ints),
    Permute(&'a dyn Ints),
    Transpose(isize, isize),
    Move { from: isize, to: isize },
    Flip(&'a dyn Ints),
    Expand(&'a dyn Ints),
    Slice(&'a [Index]),
    Narrow { dim: isize, start: isize, len: isize },
    Select { dim: isize, index: isize },
    Squeeze(&'a dyn Ints),
    Unsqueeze(isize),
    Unfold { dim: isize, size: isize, step: isize },
    Diagonal { offset: isize, dims: [isize; 2] },
}

impl Layout {
    /// The layout that `view` makes of this one. It has yet to pass the validator.
    #[inline]
    pub(crate) fn view(&self, view: View) -> Result<Self> {
        let axis = |dim| axis(dim, &self.shape);
        match view {
            // As in PyTorch, these take a 0-d tensor to have one axis.
            View::Flip(_) | View::Squeeze(_) | View::Transpose(..) | View::Move { .. }
                if self.ndim() == 0 =>
            {
                self.on_imagined_axis(view)
            }
            View::Reshape(shape) => self.reshape_in_place(shape),
            View::Permute(dims) => self.permute(dims),
            View::Transpose(a, b) => Ok(self.transpose(axis(a)?, axis(b)?)),
            View::Move { from, to } => Ok(self.move_axis(axis(from)?, axis(to)?)),
            View::Flip(dims) => Ok(self.flip(axis_set(dims, &self.shape)?)),
            View::Expand(shape) => self.expand(&list(shape)),
            View::Slice(indices) => self.slice(indices),
            View::Narrow { dim, start, len } => self.narrow(axis(dim)?, start, len),
            View::Select { dim, index } => self.select(axis(dim)?, index),
            View::Squeeze(dims) => Ok(self.squeeze(axis_set(dims, &self.shape)?)),
            View::Unsqueeze(dim) => self.unsqueeze(dim),
            View::Unfold { dim, size, step } => self.unfold(axis(dim)?, size, step),
            View::Diagonal { offset, dims } => self.diagonal(offset, axis(dims[0])?, axis(dims[1])?),
        }
    }

    #[inline(never)]
    fn on_imagined_axis(&self, view: View) -> Result<Self> {
        self.unsqueeze(0)?.view(view).map(|_| self.clone())
    }

    fn reshape_in_place(&self, shape: &dyn Ints) -> Result<Self> {
        match self.reshape(shape)? {
            Reshape::View(layout) => Ok(layout),
            Reshape::Copy(conflict) => bail!(
                "shape {:?} with strides {:?} has no such view: {conflict}. Use reshape, which copies when \
                 it must",
                self.shape,
                self.strides
            ),
        }
    }

    fn permute(&self, dims: &dyn Ints) -> Result<Self> {
        let (order, shape) = (list(dims), &self.shape);
        ensure!(
            axis_set(dims, shape)?.count_ones() as usize == shape.len(),
            "{order:?} must name each of the {} axes of shape {shape:?}",
            shape.len()
        );
        Ok(self.pick(order.iter().filter_map(|&dim| wrap(dim, shape.len()))))
    }

    #[inline]
    fn transpose(&self, a: usize, b: usize) -> Self {
        let mut layout = self.clone();
        layout.shape.swap(a, b);
        layout.strides.swap(a, b);
        layout
    }

    fn move_axis(&self, from: usize, to: usize) -> Self {
        let mut order: Dims<usize> = (0..self.ndim()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.pick(order)
    }

    fn flip(&self, axes: u64) -> Self {
        let mut layout = self.clone();
        for (axis, (size, stride)) in self.axes().enumerate().filter(|(axis, _)| axes >> axis & 1 == 1) {
            layout.advance(size.saturating_sub(1), stride);
            layout.strides[axis] = stride.wrapping_neg();
        }
        layout
    }

    fn expand(&self, asked: &[isize]) -> Result<Self> {
        let old = &self.shape;
        let Some(added) = asked.len().checked_sub(old.len()) else {
            bail!("shape {old:?} has more axes than {asked:?}")
        };
        let mut layout = self.pick([]);
        for &size in &asked[..added] {
            ensure!(size >= 0, "in {asked:?} the new axes cannot have a negative size");
            layout.push(size as usize, 0);
        }
        for (axis, ((size, stride), &wanted)) in self.axes().zip(&asked[added..]).enumerate() {
            if wanted == -1 || wanted == size as isize {
                layout.push(size, stride);
            } else {
                ensure!(
                    size == 1 && wanted >= 0,
                    "shape {old:?} cannot become {asked:?}: axis {axis} has size {size}, and only an axis of \
                     size 1 can stretch. Shapes line up from the right: unsqueeze adds such an axis, and repeat \
                     tiles a longer one into a copy"
                );
                layout.push(wanted as usize, 0);
            }
        }
        Ok(layout)
    }

    fn narrow(&self, axis: usize, start: isize, len: isize) -> Result<Self> {
        let size = self.shape[axis] as isize;
        let first = if start < 0 { start + size } else { start };
        ensure!(
            first >= 0 && len >= 0 && len <= size - first,
            "{len} elements from position {start} do not fit in axis {axis} of shape {:?}",
            self.shape
        );
        let mut layout = self.clone();
        layout.shape[axis] = len as usize;
        layout.advance(if len == 0 { 0 } else { first as usize }, self.strides[axis]);
        Ok(layout)
    }

    fn select(&self, axis: usize, index: isize) -> Result<Self> {
        let mut layout = self.pick((0..self.ndim()).filter(|&other| other != axis));
        layout.advance(self.position(axis, index)?, self.strides[axis]);
        Ok(layout)
    }

    fn squeeze(&self, axes: u64) -> Self {
        self.pick((0..self.ndim()).filter(|&axis| axes >> axis & 1 == 0 || self.shape[axis] != 1))
    }

    fn unsqueeze(&self, dim: isize) -> Result<Self> {
        let (shape, rank) = (&self.shape, self.ndim());
        let Some(axis) = wrap(dim, rank + 1) else {
            bail!("a new axis of shape {shape:?} goes at 0 to {rank}, or -{} to -1, not {dim}", rank + 1)
        };
        let mut layout = self.clone();
        layout.shape.insert(axis, 1);
        layout.strides.insert(axis, self.stride_outside(axis));
        Ok(layout)
    }

    fn unfold(&self, axis: usize, size: isize, step: isize) -> Result<Self> {
        let (len, stride) = (self.shape[axis] as isize, self.strides[axis]);
        ensure!(step > 0, "the step between windows must be positive, not {step}");
        ensure!(
            (0..=len).contains(&size),
            "a window of {size} does not fit in axis {axis} of shape {:?}",
            self.shape
        );
        let mut layout = self.clone();
        layout.shape[axis] = ((len - size) / step + 1) as usize;
        layout.strides[axis] = stride.checked_mul(step).unwrap_or(stride);
        layout.push(size as usize, stride);
        Ok(layout)
    }

    fn diagonal(&self, offset: isize, rows: usize, cols: usize) -> Result<Self> {
        ensure!(rows != cols, "a diagonal needs two different axes, not axis {rows} twice");
        let (shifted, other) = if offset >= 0 { (cols, rows) } else { (rows, cols) };
        let len = self.shape[shifted].saturating_sub(offset.unsigned_abs()).min(self.shape[other]);
        let mut layout = self.pick((0..self.ndim()).filter(|&axis| axis != rows && axis != cols));
        layout.push(len, self.strides[rows].wrapping_add(self.strides[cols]));
        layout.advance(if len == 0 { 0 } else { offset.unsigned_abs() }, self.strides[shifted]);
        Ok(layout)
    }

    /// The layout of the listed axes alone.
    pub(crate) fn pick(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let mut layout = Self { shape: Dims::new(), strides: Dims::new(), offset: self.offset };
        axes.into_iter().for_each(|axis| layout.push(self.shape[axis], self.strides[axis]));
        layout
    }

    #[inline]
    pub(super) fn push(&mut self, size: usize, stride: isize) {
        self.shape.push(size);
        self.strides.push(stride);
    }

    /// Moves the offset. Only a layout without elements can fall short of 0 or overflow, and then it stays.
    #[inline]
    pub(super) fn advance(&mut self, steps: usize, stride: isize) {
        let moved = self.offset.checked_add_signed((steps as isize).saturating_mul(stride));
        self.offset = moved.filter(|&offset| offset <= super::MAX_ELEMENTS).unwrap_or(self.offset);
    }

    /// The natural stride for a new axis of size 1 just before `axis`.
    pub(super) fn stride_outside(&self, axis: usize) -> isize {
        self.axes().nth(axis).map_or(1, |(size, stride)| stride.saturating_mul(size as isize))
    }
}
