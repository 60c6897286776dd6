//! Tests of the tensor library, as a plain Cargo project uses it.

mod autograd;
mod complex;
mod errors;
mod linalg;
mod low_level;
mod modules;
mod process;
mod reference;
mod views;

// For a build of the library without its default feature, which is the one that the runtime has.
extern crate tensorbook_numerics;

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tensorbook::Device;

/// Where the reference tests run: `TENSORBOOK_TEST_DEVICE` is `cpu`, `sim` or `cuda`.
fn device() -> Device {
    match std::env::var("TENSORBOOK_TEST_DEVICE").as_deref() {
        Ok("cpu") | Err(_) => Device::Cpu,
        Ok("sim") => Device::Sim(0),
        Ok("cuda") => Device::Cuda(0),
        Ok(other) => panic!("TENSORBOOK_TEST_DEVICE is {other:?}, not cpu, sim or cuda"),
    }
}

fn message_of(panic: Box<dyn Any + Send>) -> String {
    panic
        .downcast::<String>()
        .map_or_else(|panic| panic.downcast::<&str>().unwrap().to_string(), |text| *text)
}

/// Checks that `mistake` panics with a message that has all of `words`.
#[track_caller]
fn assert_refused<R>(words: &[&str], mistake: impl FnOnce() -> R) {
    let Err(panic) = catch_unwind(AssertUnwindSafe(mistake)) else { panic!("no panic with {words:?}") };
    let message = message_of(panic);
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
