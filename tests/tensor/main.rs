//! Tests of the tensor library, as a plain Cargo project uses it.

mod autograd;

/// The message with which `mistake` panics.
#[track_caller]
fn panic_message<R>(mistake: impl FnOnce() -> R) -> String {
    let Err(payload) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(mistake)) else {
        panic!("no panic")
    };
    payload
        .downcast::<String>()
        .map_or_else(|payload| payload.downcast::<&str>().unwrap().to_string(), |text| *text)
}

/// Checks that `mistake` panics with a message that has all of `words`.
#[track_caller]
fn assert_refused<R>(words: &[&str], mistake: impl FnOnce() -> R) {
    let message = panic_message(mistake);
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
