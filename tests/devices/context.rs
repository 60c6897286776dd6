//! The thread's current context is also PyTorch's current device, so the library must leave it alone.
#![allow(unsafe_code)]

use cudarc::driver::result as cu;
use tensorbook::prelude::*;

use crate::device;

#[test]
#[ignore = "needs CUDA"]
fn work_on_a_gpu_leaves_the_current_context_as_it_was() {
    let (device, _turn) = device();
    let work = || {
        let x = Tensor::eye(2).to(device) + 1.0;
        let product = Stream::new(device).unwrap().run(|| x.matmul(&x));
        assert_eq!(product.to_vec::<f32>(), [5.0, 4.0, 4.0, 5.0]);
        device.empty_cache().unwrap();
    };
    work();
    assert_eq!(cu::ctx::get_current(), Ok(None));

    let last = cu::device::get(cu::device::get_count().unwrap() - 1).unwrap();
    // SAFETY: the driver gave the device, and its context is never released.
    let theirs =
        unsafe { cu::primary_ctx::retain(last).inspect(|&context| cu::ctx::set_current(context).unwrap()) };
    work();
    assert_eq!(cu::ctx::get_current(), theirs.map(Some));
}
