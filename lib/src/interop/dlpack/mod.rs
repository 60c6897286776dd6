//! DLPack 1.x, the standard by which array libraries share memory.
//!
//! ```
//! use tensorbook::prelude::*;
//!
//! let x = Tensor::arange(6).reshape([2, 3]).t();
//! let back = Tensor::from_dlpack(x.to_dlpack()?)?;
//! assert_eq!((back.data_ptr(), back.strides()), (x.data_ptr(), x.strides()));
//! # Ok::<(), tensorbook::Error>(())
//! ```
#![allow(unsafe_code)]

mod abi;
mod managed;

pub use abi::*;
pub use managed::Managed;

use super::{forward_strides, runs_backwards, settle, stand_in};
use crate::base::error::{bail, ensure};
use crate::layout::{MAX_ELEMENTS, MAX_RANK};
use crate::{DType, Device, Error, Layout, Result, Storage, Tensor};

/// When an export copies the tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copying {
    /// The memory is shared, whatever the strides.
    Never,
    /// A tensor with a negative stride, which PyTorch cannot take, goes as a read-only copy.
    IfReversed,
    /// The consumer gets a writable copy of its own.
    Always,
}

impl Tensor {
    /// Shares the tensor's memory with another library, keeping its strides.
    ///
    /// It waits for queued work on the device. A tensor that requires a gradient must be detached first.
    pub fn to_dlpack(&self) -> Result<Managed> {
        self.to_dlpack_copying(Copying::Never)
    }

    /// As [`to_dlpack`](Self::to_dlpack), with a choice of when to copy.
    pub fn to_dlpack_copying(&self, copying: Copying) -> Result<Managed> {
        export(self, copying).map_err(|error| error.context("to_dlpack"))
    }

    /// Shares another library's memory, keeping its strides. The deleter runs when the last view of it goes, or
    /// at once on an error.
    ///
    /// Memory that is not aligned for its dtype is copied, and the copy is read-only.
    pub fn from_dlpack(managed: Managed) -> Result<Self> {
        import(managed).map_err(|error| error.context("from_dlpack"))
    }
}

fn export(tensor: &Tensor, copying: Copying) -> Result<Managed> {
    ensure!(
        !tensor.requires_grad(),
        "{} requires a gradient, which DLPack cannot carry; export its detach()",
        tensor.describe()
    );
    let device = tensor.device().try_into()?;
    let (tensor, flags) = match copying {
        Copying::Always => (tensor.clone(), IS_COPIED),
        Copying::IfReversed if runs_backwards(tensor.layout()) => (tensor.clone(), IS_COPIED | READ_ONLY),
        _ => (tensor.shallow_clone(), if tensor.raw_storage().is_writable() { 0 } else { READ_ONLY }),
    };
    settle(tensor.raw_storage())?;

    let mut shape: Vec<i64> = tensor.dims().iter().map(|&size| size as i64).collect();
    let mut strides: Vec<i64> =
        forward_strides(tensor.layout()).iter().map(|&stride| stride as i64).collect();
    let view = DLTensor {
        data: if tensor.numel() == 0 { std::ptr::null_mut() } else { tensor.data_ptr().cast() },
        device,
        ndim: shape.len() as i32,
        dtype: tensor.dtype().into(),
        shape: shape.as_mut_ptr(),
        strides: strides.as_mut_ptr(),
        byte_offset: 0,
    };
    Ok(Managed::new(view, flags, (tensor.raw_storage().export(), shape, strides)))
}

fn import(managed: Managed) -> Result<Tensor> {
    let DLManagedTensorVersioned { flags, dl_tensor: view, .. } = *managed.header()?;
    let (dtype, device) = (DType::try_from(view.dtype)?, Device::try_from(view.device)?);
    // SAFETY: a `Managed` has valid lists.
    let layout = unsafe { layout_of(&view) }?;
    let nbytes = layout.span().len() * dtype.size();
    let start = start_of(&view, layout.offset() * dtype.size(), nbytes)?;

    let owner = Box::new(managed);
    // SAFETY: these are the bytes that the view spans, which are valid while the `Managed` lives.
    let storage =
        unsafe { Storage::from_owner(start, nbytes, device, flags & READ_ONLY == 0, owner) }.imported();
    if device == Device::Cpu && !storage.as_ptr().addr().is_multiple_of(dtype.alignment()) {
        let aligned = Storage::filled(nbytes, &mut |copy| storage.read(|bytes| copy.copy_from_slice(bytes)))?;
        return stand_in(Tensor::from_storage(aligned, dtype, layout)?);
    }
    Tensor::from_storage(storage, dtype, layout)
}

/// The view's layout, over a storage that starts at its lowest element.
///
/// # Safety
/// `shape` and `strides` must each be null or point at `ndim` numbers.
unsafe fn layout_of(view: &DLTensor) -> Result<Layout> {
    let ndim = match usize::try_from(view.ndim) {
        Ok(0) => return Layout::contiguous(&[]),
        Ok(ndim @ ..=MAX_RANK) => ndim,
        _ => bail!("a tensor can have 0 to {MAX_RANK} axes, not {}", view.ndim),
    };
    ensure!(!view.shape.is_null(), "the tensor has {ndim} axes but no shape");
    // SAFETY: the caller's promise.
    let read =
        |list: *mut i64| (0..ndim).map(move |axis| unsafe { list.add(axis).read_unaligned() } as isize);
    let sizes: Vec<isize> = read(view.shape).collect();
    ensure!(sizes.iter().all(|&size| size >= 0), "shape {sizes:?} has a negative size");
    let shape: Vec<usize> = sizes.iter().map(|size| size.unsigned_abs()).collect();
    let packed = Layout::contiguous(&shape)?;
    if view.strides.is_null() || packed.numel() == 0 {
        return Ok(packed);
    }

    let strides: Vec<isize> = read(view.strides).collect();
    ensure!(
        strides.iter().all(|stride| stride.unsigned_abs() <= MAX_ELEMENTS),
        "strides {strides:?} are larger than any memory"
    );
    let below = |(&size, &stride): (&usize, &isize)| (size - 1).saturating_mul(stride.min(0).unsigned_abs());
    Layout::new(&shape, &strides, shape.iter().zip(&strides).map(below).fold(0, usize::saturating_add))
}

/// The address of the `nbytes` that the view spans, of which `before` lie before its first element.
fn start_of(view: &DLTensor, before: usize, nbytes: usize) -> Result<*mut u8> {
    let data = view.data.cast::<u8>();
    if nbytes == 0 {
        return Ok(data);
    }
    ensure!(!data.is_null(), "the tensor has elements but its data is null");
    let first = data.addr().checked_add(view.byte_offset as usize);
    let start = first.and_then(|first| first.checked_sub(before));
    let start = start.filter(|&start| start > 0 && start.checked_add(nbytes).is_some());
    let start = start.ok_or_else(|| Error::new("the strides or the offset lead out of the address space"))?;
    Ok(data.with_addr(start))
}
