//! Device memory through DLPack.

use tensorbook::dlpack::DLDevice;
use tensorbook::prelude::*;

use crate::{assert_mentions, device};

#[test]
fn only_cuda_memory_is_exported_and_it_comes_back_with_no_copy() -> tensorbook::Result<()> {
    let (device, _turn) = device();
    let x = (Tensor::arange(12).to(device) * 2).view([3, 4]).slice(s![1.., ..;-2]);
    if device != Device::Cuda(0) {
        assert_mentions(x.to_dlpack().unwrap_err(), &["sim:0", "Device::Cpu"]);
        return Ok(());
    }
    let exported = x.to_dlpack()?;
    assert_eq!(exported.header()?.dl_tensor.device, DLDevice { device_type: 2, device_id: 0 });
    let back = Tensor::from_dlpack(exported)?;
    assert_eq!((back.device(), back.data_ptr(), back.strides()), (device, x.data_ptr(), x.strides()));
    drop(x);
    assert_eq!((back + 1).to_vec::<i64>(), [15, 11, 23, 19]);
    Ok(())
}
