//! Reads values out of a tensor of any layout, dtype and device.
#![allow(unsafe_code)]

use super::Tensor;
use crate::backend::Operand;
use crate::base::error::OrPanic;
use crate::dtype::HostVec;
use crate::layout::{Ints, list};
use crate::storage::check_available;
use crate::{DType, Device, Element, Error, Layout, Result, Scalar, Shape, Storage};

impl Tensor {
    /// The elements in row-major order, converted to `T`.
    #[track_caller]
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        match T::take(self.to_host_vec(T::DTYPE)) {
            Ok(values) => values,
            Err(value) => does_not_fit("to_vec", Scalar::Int(value), std::any::type_name::<T>()),
        }
    }

    #[track_caller]
    fn to_host_vec(&self, dtype: DType) -> HostVec {
        self.try_to_host_vec(dtype).or_panic("to_vec")
    }

    fn try_to_host_vec(&self, dtype: DType) -> Result<HostVec> {
        let (source, nbytes) = (self.moved_to(Device::Cpu)?, self.numel() * dtype.size());
        check_available(nbytes)?;
        let mut values = HostVec::zeros(dtype, self.numel())
            .ok_or_else(|| Error::new("not enough memory").with_kind(crate::ErrorKind::OutOfMemory))?;
        // SAFETY: `values` outlives the storage, and is not touched until that is dropped.
        let storage = unsafe { Storage::adopt(values.parts().1, nbytes, Device::Cpu, || {}) };
        // Converting from bytes makes each `bool` 0 or 1, whatever a foreign writer left.
        let source = match source.operand() {
            Operand::Array(array) if array.dtype == DType::Bool && dtype == DType::Bool => {
                Operand::Array(crate::backend::Array { dtype: DType::U8, ..array })
            }
            source => source,
        };
        Self::from_storage(storage, dtype, Layout::contiguous(self.dims())?)?.assign(source)?;
        Ok(values)
    }

    /// The value of a tensor with one element, converted to `T`.
    #[track_caller]
    pub fn item<T: Element>(&self) -> T {
        convert("item", self.only_scalar())
    }

    #[track_caller]
    fn only_scalar(&self) -> Scalar {
        assert!(
            self.numel() == 1,
            "item: shape {:?} has {} elements, not 1; use get for one of them, or to_vec for all",
            self.dims(),
            self.numel()
        );
        self.scalar_in(self.offset()).or_panic("item")
    }

    /// The element at `index`, converted to `T`. Negative positions count from the end.
    #[track_caller]
    pub fn get<T: Element>(&self, index: impl Ints) -> T {
        convert("get", self.scalar_at(&index))
    }

    /// The element at `index`, whatever the dtype.
    #[track_caller]
    pub fn scalar_at(&self, index: &dyn Ints) -> Scalar {
        let (index, layout) = (list(index), self.layout());
        assert!(
            index.len() == self.ndim(),
            "get: shape {:?} needs {} indices, not {index:?}; slice takes fewer",
            self.dims(),
            self.ndim()
        );
        let mut slot = layout.offset();
        for (axis, (&at, stride)) in index.iter().zip(layout.strides()).enumerate() {
            let steps = layout.position(axis, at).or_panic("get") as isize;
            slot = slot.wrapping_add_signed(steps.wrapping_mul(*stride));
        }
        self.scalar_in(slot).or_panic("get")
    }

    fn scalar_in(&self, slot: usize) -> Result<Scalar> {
        let dtype = self.dtype();
        if self.device() != Device::Cpu {
            return self.try_alias(Layout::new(&[], &[], slot)?, false)?.moved_to(Device::Cpu)?.scalar_in(0);
        }
        self.raw_storage().read(|bytes| Scalar::decode(&bytes[slot * dtype.size()..][..dtype.size()], dtype))
    }

    /// The values in row-major order, as they are now.
    #[track_caller]
    pub fn iter<T: Element>(&self) -> std::vec::IntoIter<T> {
        self.to_vec().into_iter()
    }

    /// Each index with its value, in row-major order.
    #[track_caller]
    pub fn indexed_iter<T: Element>(&self) -> impl ExactSizeIterator<Item = (Shape, T)> + use<T> {
        self.indices().map(|position| position.index).zip(self.iter())
    }

    /// The elements on the CPU in row-major order as `dtype`, copied only if they are not so already.
    pub(crate) fn on_host_as(&self, dtype: DType) -> Result<Self> {
        self.packed_as(dtype)?.moved_to(Device::Cpu)
    }
}

#[track_caller]
fn convert<T: Element>(op: &str, scalar: Scalar) -> T {
    match T::from_scalar(scalar) {
        Some(value) => value,
        None => does_not_fit(op, scalar, std::any::type_name::<T>()),
    }
}

#[cold]
#[track_caller]
fn does_not_fit(op: &str, value: Scalar, target: &str) -> ! {
    let wider =
        if value.dtype().is_complex() { "Complex<f64>, or take abs() or real() first" } else { "i64" };
    panic!("{op}: the value {value} does not fit in a {target}; ask for {wider}")
}
