//! Low-level access: the storage, bytes and typed slices.
#![allow(unsafe_code)]

use super::Tensor;
use crate::base::error::{OrPanic, ensure};
use crate::dtype::{HostSlice, Stored};
use crate::layout::{Ints, sizes};
use crate::storage::Access;
use crate::{DType, Device, Element, Layout, Result, Scalar, Shape, Storage};

/// What a tensor is, without its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Descriptor {
    /// The name, if it has one.
    pub name: Option<String>,
    /// The size of each axis.
    pub shape: Shape,
    /// The type of the elements.
    pub dtype: DType,
    /// Where the elements are.
    pub device: Device,
}

impl Descriptor {
    /// Describes a named tensor.
    #[track_caller]
    pub fn new(name: &str, shape: impl Ints, dtype: DType, device: Device) -> Self {
        Self {
            name: Some(name.to_owned()),
            shape: Shape(sizes(&shape).or_panic("Descriptor")),
            dtype,
            device,
        }
    }

    /// The bytes that the tensor takes.
    pub fn nbytes(&self) -> Result<usize> {
        Ok(Layout::contiguous(&self.shape)?.numel() * self.dtype.size())
    }

    /// A contiguous tensor of zeros, or an error if the device is missing or full.
    pub fn allocate(&self) -> Result<Tensor> {
        let tensor = Tensor::allocate(Layout::contiguous(&self.shape)?, self.dtype, self.device)?;
        tensor.assign(crate::backend::Operand::Scalar(Scalar::Int(0)))?;
        Ok(self.name.as_ref().map_or_else(|| tensor.shallow_clone(), |name| tensor.named(name)))
    }
}

impl Tensor {
    /// The name, shape, dtype and device.
    pub fn descriptor(&self) -> Descriptor {
        let name = self.name().map(str::to_owned);
        Descriptor { name, shape: self.shape(), dtype: self.dtype(), device: self.device() }
    }

    /// The whole storage as a one-dimensional view, cut off from the graph.
    pub fn storage(&self) -> Self {
        Layout::contiguous(&[self.slots()]).and_then(|flat| self.try_alias(flat, false)).or_panic("storage")
    }

    /// The address of the first element, on the tensor's device. Access through it bypasses the lock.
    pub fn data_ptr(&self) -> *mut u8 {
        self.raw_storage().as_ptr().wrapping_add(self.offset() * self.dtype().size())
    }

    /// Copies elements in row-major order and the machine's byte order.
    pub fn from_bytes(bytes: &[u8], shape: impl Ints, dtype: DType) -> Result<Self> {
        Self::copied_from_bytes(bytes, &shape, dtype)
    }

    fn copied_from_bytes(bytes: &[u8], shape: &dyn Ints, dtype: DType) -> Result<Self> {
        let shape = sizes(shape)?;
        let needed = Layout::contiguous(&shape)?.numel() * dtype.size();
        ensure!(bytes.len() == needed, "{dtype} {shape:?} takes {needed} bytes, not {}", bytes.len());
        Self::from_filled(&shape, dtype, &mut |target| {
            target.copy_from_slice(bytes);
            Ok(())
        })
    }

    /// A contiguous CPU tensor whose zeroed bytes `fill` writes first, as a file reader does.
    pub fn from_filled(
        shape: &[usize],
        dtype: DType,
        fill: &mut dyn FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        let nbytes = layout.numel() * dtype.size();
        let storage = Storage::filled(nbytes, &mut |bytes| {
            fill(&mut bytes[..nbytes])?;
            if dtype == DType::Bool {
                bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
            }
            Ok(())
        })?;
        Self::from_storage(storage, dtype, layout)
    }

    /// The elements in row-major order and the machine's byte order.
    #[track_caller]
    pub fn to_bytes(&self) -> Vec<u8> {
        self.with_bytes(<[u8]>::to_vec).or_panic("to_bytes")
    }

    /// Lends what [`to_bytes`](Self::to_bytes) would return, with no copy for a contiguous CPU tensor.
    pub fn with_bytes<R>(&self, reader: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let packed = self.on_host_as(self.dtype())?;
        packed.raw_storage().read(|bytes| reader(&bytes[packed.byte_span()]))
    }

    /// Overwrites the elements, in row-major order, with bytes in the machine's order.
    #[track_caller]
    pub fn copy_from_bytes(&self, bytes: &[u8]) {
        self.copy_(Self::from_bytes(bytes, self.dims(), self.dtype()).or_panic("copy_from_bytes"));
    }

    /// Overwrites the elements in row-major order, converting the values.
    #[track_caller]
    pub fn copy_from_slice<T: Element>(&self, values: &[T]) {
        self.copy_from_host(T::lend(values));
    }

    #[track_caller]
    fn copy_from_host(&self, values: HostSlice) {
        self.check_len("copy_from_slice", values.bytes.len() / values.dtype.size());
        self.copy_(Self::from_host_slice(values, &self.dims()));
    }

    /// Copies the elements out in row-major order, converting them.
    #[track_caller]
    pub fn copy_to_slice<T: Element>(&self, target: &mut [T]) {
        self.check_len("copy_to_slice", target.len());
        target.copy_from_slice(&self.to_vec());
    }

    #[track_caller]
    fn check_len(&self, op: &str, len: usize) {
        let numel = self.numel();
        assert!(len == numel, "{op}: shape {:?} has {numel} elements, but the slice has {len}", self.dims());
    }

    /// Lends the elements of a contiguous CPU tensor of exactly this type. Writers wait until it returns.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let x = Tensor::new([1.0f32, 2.0]);
    /// x.with_slice_mut(|values: &mut [f32]| values[0] = 5.0);
    /// assert_eq!(x.with_slice(|values: &[f32]| values.iter().sum::<f32>()), 7.0);
    /// ```
    #[track_caller]
    pub fn with_slice<T: Stored, R>(&self, reader: impl FnOnce(&[T]) -> R) -> R {
        let (_guard, start) = self.lend(T::DTYPE, Access::Read).or_panic("with_slice");
        // SAFETY: `lend` checked that these are valid, aligned `T`s, and the guard holds the lock.
        reader(unsafe { std::slice::from_raw_parts(start.cast(), self.numel()) })
    }

    /// As [`with_slice`](Self::with_slice), for writing. The write is not recorded for gradients.
    #[track_caller]
    pub fn with_slice_mut<T: Stored, R>(&self, writer: impl FnOnce(&mut [T]) -> R) -> R {
        let (_guard, start) = self.lend(T::DTYPE, Access::Write).or_panic("with_slice_mut");
        // SAFETY: as above, with the exclusive lock.
        writer(unsafe { std::slice::from_raw_parts_mut(start.cast(), self.numel()) })
    }

    fn lend(&self, dtype: DType, access: Access) -> Result<(crate::storage::SliceGuard<'_>, *mut u8)> {
        // A write to a converted or contiguous copy would be lost.
        let [converts, packs] = match access {
            Access::Read => ["to_vec converts", "call contiguous() first"],
            Access::Write => ["copy_from_slice converts", "change its contiguous(), and copy_ that back"],
        };
        ensure!(self.dtype() == dtype, "the tensor holds {}, not {dtype}; {converts}", self.dtype());
        ensure!(
            self.is_contiguous(),
            "shape {:?} with strides {:?} is not one run of memory; {packs}",
            self.dims(),
            self.strides()
        );
        let guard = self.raw_storage().lend(access)?;
        let start = self.raw_storage().as_ptr().wrapping_add(self.byte_span().start);
        if dtype == DType::Bool {
            // SAFETY: the elements are in the storage, and the guard holds the lock.
            let bytes = unsafe { std::slice::from_raw_parts(start, self.numel()) };
            ensure!(bytes.iter().all(|&byte| byte <= 1), "the memory holds bytes other than 0 and 1");
        }
        Ok((guard, start))
    }
}
