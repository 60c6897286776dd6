//! Copies that join, repeat, pad or mask tensors.

use super::argument::{check_devices, tensor_list};
use super::{Operand, Tensors};
use crate::base::error::OrPanic;
use crate::layout::{Dims, Int, Ints, View, list, sizes};
use crate::{DType, Scalar, Tensor};

/// What [`Tensor::pad_with`] puts around a tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Padding {
    /// One value.
    Constant(f64),
    /// The mirror image, without repeating the edge.
    Reflect,
    /// The value at the edge.
    Replicate,
    /// The values from the opposite side.
    Circular,
}

impl Tensor {
    /// Joins tensors along an existing axis. Their other sizes must agree, and their dtypes promote.
    #[track_caller]
    pub fn cat(tensors: impl Tensors, dim: impl Int) -> Self {
        Self::joined("cat", &tensors, dim.to_isize(), false)
    }

    /// Joins tensors of one shape along a new axis.
    #[track_caller]
    pub fn stack(tensors: impl Tensors, dim: impl Int) -> Self {
        Self::joined("stack", &tensors, dim.to_isize(), true)
    }

    #[track_caller]
    fn joined(op: &'static str, tensors: &dyn Tensors, dim: isize, new_axis: bool) -> Self {
        let parts = tensor_list(tensors);
        let Some(first) = parts.first() else { panic!("{op}: there are no tensors to join") };
        check_devices(op, parts.iter().copied());
        let model = if new_axis {
            first.layout().view(View::Unsqueeze(dim)).or_panic(op)
        } else {
            first.layout().clone()
        };
        let axis = crate::layout::axis(dim, model.shape()).or_panic(op);
        let agrees = |part: &Tensor| {
            let mut sizes = part.dims().iter().zip(first.dims()).enumerate();
            part.ndim() == first.ndim() && sizes.all(|(at, (a, b))| a == b || (at == axis && !new_axis))
        };
        if let Some(odd) = parts.iter().position(|part| !agrees(part)) {
            let (ours, theirs) = (first.dims(), parts[odd].dims());
            let rule = if new_axis { "be equal".into() } else { format!("differ only in axis {axis}") };
            panic!(
                "{op}: tensor 0 has shape {ours:?} and tensor {odd} has {theirs:?}, but shapes must {rule}"
            );
        }
        let mut starts = vec![0usize];
        for part in &parts {
            starts.push(starts[starts.len() - 1].saturating_add(if new_axis {
                1
            } else {
                part.dims()[axis]
            }));
        }
        let piece = move |at: usize, starts: &[usize]| match new_axis {
            true => View::Select { dim, index: at as isize },
            false => {
                View::Narrow { dim, start: starts[at] as isize, len: (starts[at + 1] - starts[at]) as isize }
            }
        };
        let mut shape = Dims::from_slice(model.shape());
        shape[axis] = starts[parts.len()];
        let dtype = parts.iter().fold(first.dtype(), |dtype, part| dtype.promote(part.dtype()));
        let joined = first.blank(&shape, dtype).or_panic(op);
        for (at, part) in parts.iter().enumerate() {
            joined.viewed(op, piece(at, &starts)).assign(part.operand()).or_panic(op);
        }
        joined.record(op, &parts, &[], move |backward, at| backward.grad.viewed(op, piece(at, &starts)))
    }

    /// Tiles the tensor so many times along each axis. Extra counts add axes in front.
    #[track_caller]
    pub fn repeat(&self, counts: impl Ints) -> Self {
        self.tiled(&counts)
    }

    #[track_caller]
    fn tiled(&self, counts: &dyn Ints) -> Self {
        let (counts, shape) = (sizes(counts).or_panic("repeat"), self.dims());
        assert!(
            counts.len() >= shape.len(),
            "repeat: shape {shape:?} needs a count for each axis, not {counts:?}"
        );
        let sizes = || std::iter::repeat_n(1, counts.len() - shape.len()).chain(shape.iter().copied());
        let spaced: Vec<_> = sizes().flat_map(|size| [1, size]).collect();
        let stretched: Vec<_> = sizes().zip(&counts).flat_map(|(size, &count)| [count, size]).collect();
        let copies = self.reshaped("repeat", &spaced).viewed("repeat", View::Expand(&stretched));
        let copies = if copies.is_contiguous() { copies.clone() } else { copies.contiguous() };
        copies.reshape(sizes().zip(&counts).map(|(size, count)| size * count).collect::<Vec<_>>())
    }

    /// Adds zeros around the last axes: `[before, after]` for the last, then for the one before it, and so on.
    /// A negative amount crops.
    #[track_caller]
    pub fn pad(&self, amounts: impl Ints) -> Self {
        self.padded(&amounts, Padding::Constant(0.0))
    }

    /// As [`pad`](Self::pad), with another filling.
    #[track_caller]
    pub fn pad_with(&self, amounts: impl Ints, padding: Padding) -> Self {
        self.padded(&amounts, padding)
    }

    #[track_caller]
    fn padded(&self, amounts: &dyn Ints, padding: Padding) -> Self {
        let (amounts, shape) = (list(amounts), self.dims());
        let (pairs, odd) = amounts.as_chunks::<2>();
        assert!(
            odd.is_empty() && pairs.len() <= shape.len(),
            "pad: {amounts:?} must be pairs [before, after] for the last axes of shape {shape:?}, last axis first"
        );
        let (mut kept, mut margins) = (self.shallow_clone(), Vec::new());
        for (axis, &[before, after]) in (0..shape.len()).rev().zip(pairs) {
            let len = (shape[axis] as isize).saturating_add(before.min(0)).saturating_add(after.min(0));
            assert!(len >= 0, "pad: {amounts:?} crops more than axis {axis} of shape {shape:?} has");
            kept = kept.narrow(axis, -before.min(0), len);
            margins.push((axis, before.max(0) as usize, after.max(0) as usize));
        }
        let Padding::Constant(value) = padding else {
            for (axis, before, after) in margins {
                kept = kept.extended(axis, before, after, padding);
            }
            return if pairs.is_empty() { kept.clone() } else { kept };
        };
        kept.framed(margins, value)
    }

    /// A copy with `value` in the margins `(axis, before, after)`.
    #[track_caller]
    fn framed(&self, margins: Vec<(usize, usize, usize)>, value: f64) -> Self {
        let mut shape = Dims::from_slice(self.dims());
        for &(axis, before, after) in &margins {
            shape[axis] = shape[axis].saturating_add(before).saturating_add(after);
        }
        let framed = self.blank(&shape, self.dtype()).or_panic("pad");
        Scalar::Float(value).check_fits(self.dtype()).or_panic("pad");
        let mut inside = framed.shallow_clone();
        for &(axis, before, after) in margins.iter().rev() {
            inside.narrow(axis, 0, before).fill_(value);
            inside.narrow(axis, shape[axis] - after, after).fill_(value);
            inside = inside.narrow(axis, before, self.dims()[axis]);
        }
        inside.assign(self.operand()).or_panic("pad");
        framed.record("pad", &[self], &[], move |backward, _| {
            let crop = |grad: Self, &(axis, before, _): &(usize, usize, usize)| {
                grad.narrow(axis, before, backward.shape(0)[axis])
            };
            margins.iter().fold(backward.grad.shallow_clone(), crop)
        })
    }

    /// A copy with margins on one axis that are taken from the tensor itself.
    #[track_caller]
    fn extended(&self, axis: usize, before: usize, after: usize, padding: Padding) -> Self {
        let (shape, len) = (self.dims(), self.dims()[axis]);
        let limit = match padding {
            Padding::Reflect => len.saturating_sub(1),
            Padding::Replicate if len > 0 => usize::MAX,
            _ => len,
        };
        assert!(
            before.max(after) <= limit,
            "pad: axis {axis} of shape {shape:?} can take {limit} at most on a side with {padding:?}"
        );
        let margin = |view: &Self, count: usize| match padding {
            _ if count == 0 => view.narrow(axis, 0, 0),
            Padding::Reflect => view.narrow(axis, 1, count).flip(axis),
            Padding::Circular => view.narrow(axis, len - count, count),
            _ => view.narrow(axis, 0, 1).expand([&shape[..axis], &[count], &shape[axis + 1..]].concat()),
        };
        Self::cat([&margin(self, before), self, &margin(&self.flip(axis), after).flip(axis)], axis)
    }

    /// Shifts elements towards the end of each of `dims`; those that fall off come back at the start.
    #[track_caller]
    pub fn roll(&self, shifts: impl Ints, dims: impl Ints) -> Self {
        self.rolled(&shifts, &dims)
    }

    #[track_caller]
    fn rolled(&self, shifts: &dyn Ints, dims: &dyn Ints) -> Self {
        let (shifts, dims) = (list(shifts), list(dims));
        assert!(
            shifts.len() == dims.len() && !dims.is_empty(),
            "roll: shifts {shifts:?} need one axis each, not {dims:?}"
        );
        let mut rolled = self.shallow_clone();
        for (shift, dim) in shifts.into_iter().zip(dims) {
            let len = self.dims()[self.axis("roll", dim)] as isize;
            let wrapped = shift.rem_euclid(len.max(1));
            rolled = Self::cat(
                [rolled.narrow(dim, len - wrapped, wrapped), rolled.narrow(dim, 0, len - wrapped)],
                dim,
            );
        }
        rolled
    }

    /// Zeros all above a diagonal of the last two axes. 0 is the main one, and 1 the one above it.
    #[track_caller]
    pub fn tril(&self, diagonal: impl Int) -> Self {
        self.triangle("tril", diagonal.to_isize(), true)
    }

    /// Zeros all below a diagonal of the last two axes.
    #[track_caller]
    pub fn triu(&self, diagonal: impl Int) -> Self {
        self.triangle("triu", diagonal.to_isize(), false)
    }

    #[track_caller]
    fn triangle(&self, op: &'static str, diagonal: isize, lower: bool) -> Self {
        let Some(&[rows, cols]) = self.dims().last_chunk() else {
            panic!("{op}: shape {:?} has no matrix", self.dims())
        };
        // The mask is constant along diagonals, so one flag for each serves as all of it.
        let flags = Self::constant(op, &(rows + cols), Scalar::Bool(!lower), DType::Bool, self.device());
        let boundary = (rows as isize).saturating_add(diagonal).saturating_add(lower.into());
        flags.narrow(0, 0, boundary.clamp(0, (rows + cols) as isize)).fill_(lower);
        let mask = flags.as_strided([rows, cols], [-1, 1], rows);
        Self::apply(op, &crate::formula::table::WHERE, &[mask.arg(), self.arg(), false.arg()])
    }
}
