//! Tensor files, against the Python libraries that own their formats. Source tests/env.sh first.

mod broken;
mod checkpoints;
mod peer;
mod reading;
mod table;
mod text;
mod writing;

/// The message of an error that has to occur.
#[track_caller]
fn message<T>(result: tensorbook::Result<T>) -> String {
    result.err().expect("it should fail").to_string()
}

#[track_caller]
fn assert_says<T>(result: tensorbook::Result<T>, cause: &str) {
    let message = message(result);
    assert!(message.contains(cause), "expected {cause:?} in {message:?}");
}
