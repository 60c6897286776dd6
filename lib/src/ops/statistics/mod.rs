//! Order statistics, reductions that skip NaN, counts, sets, searches and running values.
//!
//! Each is composed of kernels that every device has. Most also have a quicker path for the CPU.

mod count;
mod nan;
mod quantile;
mod running;
mod sets;

pub use quantile::Fractions;

use crate::base::error::OrPanic;
use crate::{DType, Device, Stored, Tensor};

impl Tensor {
    /// The dtype that values of this tensor are compared in, which holds them all exactly.
    fn ordered_dtype(&self) -> DType {
        self.dtype().compute().promote(DType::I32)
    }

    /// The dtype of a value that lies between two of this tensor's. Integers get one that is exact for them.
    fn between_dtype(&self) -> DType {
        if self.dtype().is_float() { self.dtype() } else { DType::F64 }
    }

    fn is_on_host(&self) -> bool {
        self.device() == Device::Cpu
    }

    /// Lends the elements of a CPU tensor in row-major order, converted to `T` if need be.
    #[track_caller]
    pub(super) fn read_as<T: Stored, R>(&self, op: &str, reader: impl FnOnce(&[T]) -> R) -> R {
        self.packed_as(T::DTYPE).or_panic(op).with_slice(reader)
    }

    /// A new CPU tensor of numbers, all of which `writer` sets. It is not called if there are none.
    #[track_caller]
    pub(super) fn written<T: Stored>(op: &str, shape: &[usize], writer: impl FnOnce(&mut [T])) -> Self {
        let tensor = Self::allocated(op, &shape, T::DTYPE, Device::Cpu);
        if tensor.numel() > 0 {
            tensor.with_slice_mut(writer);
        }
        tensor
    }
}
