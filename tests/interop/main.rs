//! DLPack and libtorch. Source tests/env.sh first, which provides PyTorch.

mod autograd;
mod dlpack;
mod models;
mod operators;
mod sharing;

#[track_caller]
fn assert_says<T>(result: tensorbook::Result<T>, cause: &str) {
    let message = result.err().expect("it should fail").to_string();
    assert!(message.contains(cause), "expected {cause:?} in {message:?}");
}

#[track_caller]
fn assert_panics(body: impl FnOnce(), cause: &str) {
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).expect_err("it should panic");
    let message = payload.downcast_ref::<String>().expect("a message");
    assert!(message.contains(cause), "expected {cause:?} in {message:?}");
}

/// A tensor of the values 0, 1, 2.. over memory of its own, and a test of whether that has been released.
#[allow(unsafe_code)]
fn watched(len: usize, writable: bool) -> (tensorbook::Tensor, impl Fn() -> bool) {
    use std::sync::Arc;
    use tensorbook::{DType, Device, Layout, Storage, Tensor};

    let (mut values, alive) = ((0..len).map(|value| value as f32).collect::<Vec<_>>(), Arc::new(()));
    let (address, watcher) = (values.as_mut_ptr().cast(), Arc::downgrade(&alive));
    // SAFETY: the owner holds the values.
    let storage =
        unsafe { Storage::from_owner(address, 4 * len, Device::Cpu, writable, Box::new((values, alive))) };
    let tensor = Tensor::from_storage(storage, DType::F32, Layout::contiguous(&[len]).unwrap()).unwrap();
    (tensor, move || watcher.strong_count() == 0)
}
