//! Whether a new shape can be laid over the same memory.

use std::fmt;

use super::{Dims, Ints, Layout, Shape, check_shape, list};
use crate::Result;
use crate::base::error::ensure;

/// What reshaping a layout takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reshape {
    /// This layout reads the same memory in the new shape.
    View(Layout),
    /// No strides can, so the elements must be copied.
    Copy(ReshapeConflict),
}

/// Two axes that a new shape would merge, though no single stride walks both. It prints as the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReshapeConflict {
    /// The new shape, with any -1 worked out.
    pub shape: Shape,
    /// The slower of the two axes.
    pub outer: usize,
    /// The faster one.
    pub inner: usize,
    /// The stride that the outer axis has.
    pub outer_stride: isize,
    /// The size of the inner axis.
    pub inner_size: usize,
    /// The stride of the inner axis. Merging needs `outer_stride == inner_size * inner_stride`.
    pub inner_stride: isize,
}

impl fmt::Display for ReshapeConflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, outer, inner, outer_stride, inner_size, inner_stride } = self;
        write!(
            f,
            "shape {shape} merges axes {outer} and {inner}, which needs the stride of axis {outer} to be {} \
             (size {inner_size} × stride {inner_stride} of axis {inner}), but it is {outer_stride}",
            *inner_size as isize * inner_stride
        )
    }
}

impl Layout {
    /// Says whether `shape`, in which one size may be -1, can be a view, and if not, which axes forbid it.
    ///
    /// It is an error if the numbers of elements differ.
    pub fn reshape(&self, shape: &dyn Ints) -> Result<Reshape> {
        let shape = self.infer_shape(&list(shape))?;
        let mut viewed = Self::packed(&shape, 0..shape.len());
        viewed.offset = self.offset;
        if self.is_contiguous() {
            return Ok(Reshape::View(viewed));
        }
        // From the last axis on, cut each new axis off a run of old axes that one stride walks.
        let mut old = self.axes().enumerate().rev().filter(|(_, (size, _))| *size != 1);
        let (mut run_size, mut run_stride, mut inner) = (1usize, 1isize, 0);
        for (&size, stride) in shape.iter().zip(&mut viewed.strides).rev() {
            while !run_size.is_multiple_of(size) {
                let (outer, (outer_size, outer_stride)) = old.next().expect("the element counts are equal");
                if run_size == 1 {
                    run_stride = outer_stride;
                } else if outer_stride != run_size as isize * run_stride {
                    return Ok(Reshape::Copy(ReshapeConflict {
                        shape: Shape::from(&*shape),
                        outer,
                        inner,
                        outer_stride,
                        inner_size: self.shape[inner],
                        inner_stride: self.strides[inner],
                    }));
                }
                run_size *= outer_size;
                inner = outer;
            }
            *stride = run_stride;
            run_stride *= size as isize;
            run_size /= size;
        }
        Ok(Reshape::View(viewed))
    }

    fn infer_shape(&self, asked: &[isize]) -> Result<Dims<usize>> {
        let (old, numel) = (&self.shape, self.numel());
        let unknown = asked.iter().position(|&size| size == -1);
        ensure!(
            asked.iter().enumerate().all(|(axis, &size)| size >= 0 || Some(axis) == unknown),
            "in shape {asked:?} only one size can be negative, and it must be -1"
        );
        let mut shape: Dims<usize> = asked.iter().map(|size| size.unsigned_abs()).collect();
        let known = check_shape(&shape)?;
        match unknown {
            Some(axis) => {
                ensure!(known != 0, "the -1 in {asked:?} could be any size, since another size is 0");
                ensure!(
                    numel.is_multiple_of(known),
                    "shape {old:?} has {numel} elements, which {asked:?} cannot hold: {numel} is not a \
                     multiple of {known}"
                );
                shape[axis] = numel / known;
            }
            None => ensure!(known == numel, "shape {old:?} has {numel} elements, but {asked:?} has {known}"),
        }
        Ok(shape)
    }
}
