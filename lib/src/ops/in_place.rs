//! Writes through a tensor, which every view of its storage sees.

use super::{Arg, Operand};
use crate::Tensor;
use crate::error::OrPanic;
use crate::layout::broadcast_shapes;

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
    fn overwrite(&self, op: &'static str, source: Arg) -> Self {
        self.check_destination(op, &[source]);
        match source {
            Arg::Scalar(value) => value.check_fits(self.dtype()).and_then(|()| self.assign(source.operand())),
            Arg::Tensor(source) => {
                source.moved_to(self.device()).and_then(|source| match source.overlaps(self) {
                    true => self.assign(source.copy_as(source.layout().compact(), source.dtype())?.operand()),
                    false => self.assign(source.operand()),
                })
            }
        }
        .or_panic(op);
        self.shallow_clone()
    }

    /// Panics unless a result computed from `sources` can be written here.
    #[track_caller]
    fn check_destination(&self, op: &str, sources: &[Arg]) {
        let shape = self.dims();
        assert!(
            !self.layout().repeats_slots(),
            "{op}: shape {shape:?} with strides {:?} has several elements in one slot, so a write is \
             ambiguous; clone() it first",
            self.strides()
        );
        for source in sources.iter().filter_map(|source| source.tensor()) {
            let result = broadcast_shapes(shape, source.dims()).or_panic(op);
            assert!(
                *result == *shape,
                "{op}: shapes {shape:?} and {:?} give {result:?}, which does not fit in the first; use the \
                 op without the underscore",
                source.dims()
            );
        }
    }
}
