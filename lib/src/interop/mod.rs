//! Sharing tensors with other libraries in the same process.

pub mod dlpack;
pub mod torch;

use crate::layout::Dims;
use crate::storage::Access;
use crate::{Device, Layout, Result, Storage, Tensor};

/// Waits for our queued work on `storage`, so that another library may use it.
fn settle(storage: &Storage) -> Result<()> {
    match storage.device() {
        Device::Cpu => storage.settle(Access::Write),
        device => device.synchronize(),
    }
}

/// Whether an axis runs backwards through memory, which PyTorch cannot express.
fn runs_backwards(layout: &Layout) -> bool {
    layout.numel() > 0 && layout.axes().any(|(size, stride)| size > 1 && stride < 0)
}

/// The strides, in which one that is never stepped along has lost its sign, for PyTorch's sake.
fn forward_strides(layout: &Layout) -> Dims<isize> {
    let is_empty = layout.numel() == 0;
    layout.axes().map(|(size, stride)| if size > 1 && !is_empty { stride } else { stride.abs() }).collect()
}

/// Makes a fresh copy refuse writes, since they would not reach the tensor that it stands in for.
#[allow(unsafe_code)]
fn stand_in(copy: Tensor) -> Result<Tensor> {
    let storage = copy.raw_storage().clone();
    let (address, nbytes, device) = (storage.as_ptr(), storage.nbytes(), storage.device());
    // SAFETY: the owner keeps the bytes alive, and nothing else refers to the fresh copy.
    let frozen = unsafe { Storage::from_owner(address, nbytes, device, false, Box::new(storage)) };
    Tensor::from_storage(frozen, copy.dtype(), copy.layout().clone())
}
