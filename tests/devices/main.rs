//! Tests of devices. Most run on the one that `TENSORBOOK_TEST_DEVICE` names: `cuda`, or else `sim`.
//!
//! test_devices.py runs them on the emulated GPU, and the bundle on a real one.

mod context;
mod custom;
mod displays;
mod dlpack;
mod fused;
mod kernels;
mod memory;
mod simulated;
mod streams;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tensorbook::prelude::*;

/// The device under test, idle and with fresh counters, for this test alone.
fn device() -> (Device, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let is_cuda = std::env::var("TENSORBOOK_TEST_DEVICE").is_ok_and(|name| name == "cuda");
    let device = if is_cuda { Device::Cuda(0) } else { Device::Sim(0) };
    device.synchronize().and_then(|()| device.empty_cache()).and_then(|()| device.reset_stats()).unwrap();
    (device, turn)
}

#[track_caller]
fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

/// The message with which `body` panics.
#[track_caller]
fn panic_of<R>(body: impl FnOnce() -> R) -> String {
    let Err(payload) = catch_unwind(AssertUnwindSafe(body)) else { panic!("it did not panic") };
    *payload.downcast().expect("a panic with a formatted message")
}
