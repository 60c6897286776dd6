//! Writes through a tensor, which every view of its storage sees.

use smallvec::SmallVec;

use super::apply::Types;
use super::argument::check_devices;
use super::record::DETECTING;
use super::{Arg, Operand};
use crate::base::error::{OrPanic, ensure};
use crate::formula::{Formula, INPUTS};
use crate::layout::broadcast_shapes;
use crate::storage::{Access, Locks};
use crate::{Result, Tensor};

impl Tensor {
    /// Sets every element to a number, or to the value of a 0-d tensor.
    #[track_caller]
    pub fn fill_(&self, value: impl Operand) -> Self {
        self.overwrite("fill_", value.arg())
    }

    /// Sets every element to zero.
    #[track_caller]
    pub fn zero_(&self) -> Self {
        self.overwrite("zero_", 0.arg())
    }

    /// Overwrites the elements from a source of any dtype and device that broadcasts to this shape.
    #[track_caller]
    pub fn copy_(&self, source: impl Operand) -> Self {
        self.overwrite("copy_", source.arg())
    }

    #[track_caller]
    pub(super) fn overwrite(&self, op: &'static str, source: Arg) -> Self {
        let recorded = self.check_destination(op, &[source]);
        let value = source.tensor().filter(|_| recorded).and_then(Self::node);
        let written = match source {
            Arg::Scalar(value) => value.check_fits(self.dtype()).and_then(|()| self.assign(source.operand())),
            Arg::Tensor(source) => self.assign_from(source),
        };
        written.or_panic(op);
        if recorded {
            self.record_write(op, value);
        }
        self.shallow_clone()
    }

    fn assign_from(&self, source: &Self) -> Result<()> {
        let source = source.moved_to(self.device())?;
        if source.overlaps(self) {
            self.assign(source.snapshot()?.operand())
        } else {
            self.assign(source.operand())
        }
    }

    fn snapshot(&self) -> Result<Self> {
        self.copy_as(self.layout().compact(), self.dtype())
    }

    /// Overwrites the first argument with `formula` of all of them.
    #[track_caller]
    pub(crate) fn apply_in_place(op: &'static str, formula: &'static Formula, args: &[Arg]) -> Self {
        let target = args[0].tensor().expect("the destination is a tensor");
        check_devices(op, args.iter().filter_map(|arg| arg.tensor()));
        let recorded = target.check_destination(op, &args[1..]);
        let types = Types::of(formula, args).or_panic(op);
        assert!(
            types.result.can_cast(target.dtype()),
            "{op}: the result is {}, which {} cannot hold; use the op without the underscore",
            types.result,
            target.describe()
        );
        // The gradient may need the old values, and a NaN is traced to the op by comparing with them.
        let keeps_old = recorded || DETECTING.get();
        let is_same = |tensor: &Self| {
            tensor.data_ptr() == target.data_ptr()
                && tensor.dtype() == target.dtype()
                && tensor.layout() == target.layout()
        };
        let mut copies: [Option<Self>; INPUTS] = Default::default();
        for (copy, tensor) in copies.iter_mut().zip(args.iter().map(|arg| arg.tensor())) {
            if let Some(tensor) =
                tensor.filter(|tensor| (keeps_old || !is_same(tensor)) && tensor.overlaps(target))
            {
                *copy = Some(tensor.clone());
            }
        }
        let args: SmallVec<[Arg; INPUTS]> =
            args.iter().zip(&copies).map(|(arg, copy)| copy.as_ref().map_or(*arg, Arg::Tensor)).collect();
        if keeps_old || types.compute.is_complex() {
            return target.overwrite(op, Self::apply(op, formula, &args).arg());
        }
        target.write_formula(formula, types, &args).or_panic(op);
        target.shallow_clone()
    }

    #[inline]
    fn check_distinct_slots(&self) -> Result<()> {
        ensure!(
            !self.layout().repeats_slots(),
            "shape {:?} with strides {:?} has several elements in one slot, so a write is ambiguous; clone() it first",
            self.dims(),
            self.strides()
        );
        Ok(())
    }

    /// Meets whatever would stop a write or make it wait, for a change of several tensors that must not stop midway.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.check_distinct_slots()?;
        Locks::new([(self.raw_storage(), Access::Write)].into_iter()).map(drop)
    }

    /// Panics unless a result computed from `sources` can be written here. Says whether to record the write.
    #[track_caller]
    pub(super) fn check_destination(&self, op: &str, sources: &[Arg]) -> bool {
        let shape = self.dims();
        self.check_distinct_slots().or_panic(op);
        for source in sources.iter().filter_map(|source| source.tensor()) {
            let result = broadcast_shapes(shape, source.dims()).or_panic(op);
            assert!(
                *result == *shape,
                "{op}: shapes {shape:?} and {:?} give {result:?}, which does not fit in the first; write into \
                 its expand({result:?}).clone()",
                source.dims()
            );
        }
        let tracked =
            self.is_recorded() || sources.iter().any(|source| source.tensor().is_some_and(Self::is_recorded));
        let recorded = tracked && self.dtype().is_inexact();
        if recorded {
            self.check_rewritable(op);
        }
        recorded
    }
}
