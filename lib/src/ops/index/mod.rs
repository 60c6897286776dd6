//! Ops that read or write at positions given by another tensor.

mod advanced;
pub(super) mod direct;
mod scatter;
pub mod subscript;
mod take;

use self::direct::Runs;
use super::argument::check_devices;
use super::record::input;
use super::{Arg, Operand};
use crate::backend::{self, Fold, Fused, Indexed, Kernel};
use crate::base::error::OrPanic;
use crate::layout::plan::Plan;
use crate::layout::{Int, View, broadcast_shapes, dims, same, zeros};
use crate::{DType, Layout, Result, Tensor};

/// Who reads an index, and whether a negative one counts from the end.
#[derive(Clone, Copy)]
pub(super) struct Lookup {
    op: &'static str,
    from_end: bool,
}

impl Lookup {
    pub fn new(op: &'static str) -> Self {
        Self { op, from_end: true }
    }
}

impl Tensor {
    /// The slices at the positions that a vector lists along one axis.
    #[track_caller]
    pub fn index_select(&self, dim: impl Int, index: impl AsRef<Tensor>) -> Self {
        self.select_positions(Lookup::new("index_select"), dim.to_isize(), index.as_ref())
    }

    /// As [`index_select`](Self::index_select), for ids, of which none may be negative.
    #[track_caller]
    pub(crate) fn selected(&self, op: &'static str, dim: isize, index: &Self) -> Self {
        self.select_positions(Lookup { op, from_end: false }, dim, index)
    }

    #[track_caller]
    pub(super) fn select_positions(&self, lookup: Lookup, dim: isize, index: &Self) -> Self {
        let op = lookup.op;
        if self.ndim() == 0 {
            return self.unsqueeze(0).select_positions(lookup, dim, index).squeeze();
        }
        let axis = self.axis(op, dim);
        assert!(
            index.ndim() <= 1,
            "{op}: the index has shape {:?}, not one axis; use index(..), which takes any shape",
            index.dims()
        );
        self.gather_positions(lookup, dim, &index.as_index(op).spread_along(op, self.dims(), axis))
    }

    /// This vector of positions along one axis, repeated over the other axes of `shape`.
    #[track_caller]
    fn spread_along(&self, op: &str, shape: &[usize], axis: usize) -> Self {
        let (mut shape, mut strides) = (dims(shape), zeros(shape.len()));
        shape[axis] = self.numel();
        strides[axis] = self.layout().strides().first().copied().unwrap_or(0);
        Layout::new(&shape, &strides, self.offset())
            .and_then(|layout| self.try_alias(layout, false))
            .or_panic(op)
    }

    /// A tensor of the index's shape: for `dim` 1, `result[i][j] = self[i][index[i][j]]`.
    #[track_caller]
    pub fn gather(&self, dim: impl Int, index: impl AsRef<Tensor>) -> Self {
        self.gather_positions(Lookup::new("gather"), dim.to_isize(), index.as_ref())
    }

    /// As [`gather`](Self::gather), for ids, of which none may be negative.
    #[track_caller]
    pub(crate) fn gathered(&self, op: &'static str, dim: isize, index: &Self) -> Self {
        self.gather_positions(Lookup { op, from_end: false }, dim, index)
    }

    #[track_caller]
    pub(super) fn gather_positions(&self, lookup: Lookup, dim: isize, index: &Self) -> Self {
        let op = lookup.op;
        if self.ndim().min(index.ndim()) == 0 {
            return self
                .with_an_axis()
                .gather_positions(lookup, dim, &index.with_an_axis())
                .reshape(index.dims());
        }
        let (axis, index) = self.checked_index(op, dim, index);
        let gathered = self.blank(index.dims(), self.dtype()).or_panic(op);
        let kernel = |axis, plan| Kernel::Gather { axis, plan };
        self.launch_indexed(lookup, axis, kernel, [&gathered, self, &index], 1).or_panic(op);
        gathered.record(op, &[self, &index], &[input(1)], move |backward, _| {
            backward.grad.summed_at(op, backward.shape(0), dim, &backward.input(1))
        })
    }

    /// Zeros of `shape` plus these values at the places of `index`: the gradient of a gather.
    pub(crate) fn summed_at(&self, op: &'static str, shape: &[usize], dim: isize, index: &Self) -> Self {
        let zeros = Self::constant(op, &shape, 0.into(), self.dtype().compute(), self.device());
        zeros.scatter_into_self(op, dim, index, self.arg(), true)
    }

    /// A copy with values put at the places of `index`: for `dim` 1, `result[i][index[i][j]] = source[i][j]`.
    /// The source may be a number. Of several values for one place the last stays.
    #[track_caller]
    pub fn scatter(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.scattered("scatter", dim.to_isize(), index.as_ref(), source.arg(), false)
    }

    /// As [`scatter`](Self::scatter), but adds each value.
    #[track_caller]
    pub fn scatter_add(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.scattered("scatter_add", dim.to_isize(), index.as_ref(), source.arg(), true)
    }

    /// [`scatter`](Self::scatter) in place. A bad index leaves the tensor as it was.
    #[track_caller]
    pub fn scatter_(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.overwrite(
            "scatter_",
            self.scattered("scatter_", dim.to_isize(), index.as_ref(), source.arg(), false).arg(),
        )
    }

    /// [`scatter_add`](Self::scatter_add) in place. A bad index leaves the tensor as it was.
    #[track_caller]
    pub fn scatter_add_(&self, dim: impl Int, index: impl AsRef<Tensor>, source: impl Operand) -> Self {
        self.overwrite(
            "scatter_add_",
            self.scattered("scatter_add_", dim.to_isize(), index.as_ref(), source.arg(), true).arg(),
        )
    }

    #[track_caller]
    fn scattered(&self, op: &'static str, dim: isize, index: &Self, source: Arg, add: bool) -> Self {
        if self.ndim().min(index.ndim()) == 0 {
            let values = source.tensor().map(Self::with_an_axis);
            let source = values.as_ref().map_or(source, Arg::Tensor);
            return self
                .with_an_axis()
                .scattered(op, dim, &index.with_an_axis(), source, add)
                .reshape(self.dims());
        }
        let dtype = if add { self.total_dtype().compute() } else { self.dtype() };
        self.check_holds(op, source);
        let copy =
            Layout::contiguous(self.dims()).and_then(|layout| self.copy_as(layout, dtype)).or_panic(op);
        copy.record_copy(op, self).scatter_into_self(op, dim, index, source, add).to(self.dtype())
    }

    #[track_caller]
    fn check_holds(&self, op: &str, source: Arg) {
        assert!(
            source.tensor().is_none() || source.dtype().category() <= self.dtype().category(),
            "{op}: {} cannot hold {} values; convert one with .to",
            self.describe(),
            source.dtype()
        );
    }

    /// Scatters into a tensor that nothing else has seen yet.
    #[track_caller]
    pub(super) fn scatter_into_self(
        self,
        op: &'static str,
        dim: isize,
        index: &Self,
        source: Arg,
        add: bool,
    ) -> Self {
        let (axis, index) = self.checked_index(op, dim, index);
        let source = match source {
            Arg::Scalar(value) => {
                Self::constant(op, &[], value, self.dtype(), self.device()).expand(index.dims())
            }
            Arg::Tensor(source) => source.to(self.dtype()).covering(op, &index),
        };
        check_devices(op, [&self, &source]);
        let kernel = |axis, plan| Kernel::Scatter { axis, fold: add.then_some(Fold::Sum), plan };
        self.launch_indexed(Lookup::new(op), axis, kernel, [&self, &source, &index], 0).or_panic(op);
        self.detach().record(op, &[&self, &source, &index], &[input(2), input(2)], move |backward, input| {
            let (grad, index) = (backward.grad, backward.input(2));
            match (input, add) {
                (0, true) => grad.shallow_clone(),
                (0, false) => grad.scatter(dim, &index, 0),
                (_, true) => grad.gather(dim, &index),
                (_, false) => grad.gather(dim, &index).masked_fill(&index.overwritten(dim, grad.dims()), 0),
            }
        })
    }

    /// Which entries of this index lose their place to a later one.
    fn overwritten(&self, dim: isize, target: &[usize]) -> Self {
        let order = Self::arange(self.numel()).to(self.device()).reshape(self.dims());
        self.new_zeros(target).scatter(dim, self, &order).gather(dim, self).ne(&order)
    }

    /// The corner of this source that has the shape of `index`.
    #[track_caller]
    fn covering(&self, op: &str, index: &Self) -> Self {
        let (shape, needed) = (self.dims(), index.dims());
        assert!(
            shape.len() == needed.len() && shape.iter().zip(needed).all(|(size, needed)| size >= needed),
            "{op}: a source of shape {shape:?} has no value for some places of an index of shape {needed:?}"
        );
        let longer = needed.iter().enumerate().filter(|(axis, needed)| shape[*axis] > **needed);
        longer.fold(self.shallow_clone(), |source, (axis, &len)| source.narrow(axis, 0, len))
    }

    /// A 0-d tensor as a vector, which is how PyTorch takes it here.
    pub(super) fn with_an_axis(&self) -> Self {
        if self.ndim() == 0 { self.unsqueeze(0) } else { self.shallow_clone() }
    }

    #[track_caller]
    pub(super) fn as_index(&self, op: &str) -> Self {
        assert!(
            self.dtype() != DType::Bool,
            "{op}: an index must hold integers, not the mask {}; index(..) takes a mask, as in \
             x.index(s![&mask]) for rows or x.index(s![.., &mask]) for columns",
            self.describe()
        );
        assert!(
            self.dtype().is_integer(),
            "{op}: an index must hold integers, not {}; convert it with .round().to(DType::I64)",
            self.describe()
        );
        self.to(DType::I64)
    }

    #[track_caller]
    fn checked_index(&self, op: &str, dim: isize, index: &Self) -> (usize, Self) {
        check_devices(op, [self, index]);
        let (axis, shape, given) = (self.axis(op, dim), self.dims(), index.dims());
        assert!(
            given.len() == shape.len() && (0..shape.len()).all(|at| at == axis || given[at] <= shape[at]),
            "{op}: an index of shape {given:?} does not suit shape {shape:?}: it needs as many axes, and only axis \
             {axis} can be longer"
        );
        (axis, index.as_index(op))
    }

    /// Launches a kernel over the shape of the index. This tensor is operand `indexed`.
    fn launch_indexed(
        &self,
        Lookup { op, from_end }: Lookup,
        axis: usize,
        kernel: impl Fn(Indexed, Plan) -> Kernel,
        tensors: [&Self; 3],
        indexed: usize,
    ) -> Result<()> {
        let (shape, mut strides) = (tensors[2].dims(), self.strides().0);
        if shape.contains(&0) {
            return Ok(());
        }
        let along =
            Indexed { size: self.dims()[axis], stride: std::mem::take(&mut strides[axis]), from_end, op };
        let context = |error: crate::Error| {
            crate::Error::new(format!("{error} (axis {axis} of shape {:?})", self.dims()))
        };
        if along.size == 0 {
            return Err(context(along.outside(tensors[2].flatten().get(0))));
        }
        let lines = Layout::new(shape, &strides, self.offset())?;
        let mut operands = tensors.map(Self::operand);
        operands[indexed] = self.operand_with(&lines);
        let plan = Plan::new(shape, operands.iter().map(backend::Operand::layout), 1 - indexed);
        backend::launch(&kernel(along, plan), &operands).map_err(context)
    }

    /// The elements where a mask is set, as a vector in row-major order. The shapes broadcast.
    #[track_caller]
    pub fn masked_select(&self, mask: impl AsRef<Tensor>) -> Self {
        self.masked(mask.as_ref())
    }

    #[track_caller]
    fn masked(&self, mask: &Self) -> Self {
        const OP: &str = "masked_select";
        mask.check_mask(OP);
        let mut runs = Runs::default();
        if self.is_plain()
            && self.ndim() == mask.ndim()
            && let Some(selected) = runs.select_masked(self, mask).and_then(|()| runs.read(self))
        {
            return selected;
        }
        let shape = broadcast_shapes(self.dims(), mask.dims()).or_panic(OP);
        let flat = |tensor: &Self| match same(tensor.dims(), &shape) {
            true => tensor.flatten(),
            false => tensor.viewed(OP, View::Expand(&&*shape)).flatten(),
        };
        flat(self).gathered(OP, 0, &flat(mask).set_positions(OP))
    }

    /// The index of each element that is not zero, as the rows of an `i64` matrix.
    #[track_caller]
    pub fn nonzero(&self) -> Self {
        let mask = self.to(DType::Bool);
        if mask.can_fuse() {
            return mask.set_indices(&[self.ndim()]).or_panic("nonzero");
        }
        mask.flatten().set_positions("nonzero").unraveled("nonzero", self.dims())
    }

    /// Where a one-dimensional mask is set.
    #[track_caller]
    pub(super) fn set_positions(&self, op: &str) -> Self {
        if self.can_fuse() {
            return self.set_indices(&[]).or_panic(op);
        }
        // Each set element goes to its rank, and all the others to a spare place in front.
        let (all, count) = (Self::arange(self.numel()).to(self.device()), self.sum().item::<usize>());
        all.new_zeros(count + 1).scatter(0, &(self.cumsum(0) * self), &all).narrow(0, 1, count)
    }

    /// The indices at which a mask is set, by the fused kernel. Each has the shape `index`.
    #[track_caller]
    fn set_indices(&self, index: &[usize]) -> Result<Self> {
        let (mask, mut shape) = (self.contiguous(), dims(index));
        shape.insert(0, mask.count_nonzero().item());
        mask.blank(&shape, DType::I64)?.written_by(&Kernel::Fused(Fused::Nonzero), &[&mask])
    }
}
