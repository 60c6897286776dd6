//! What a notebook does for its cells.

use std::error::Error;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;

use tensorbook::prelude::{Show, display};

/// Prints a value as the result of a cell: by its `Show`, else its `Debug`, else the name of its type.
macro_rules! show {
    ($value:expr) => {{
        use $crate::notebook::Print as _;
        (&&&$crate::notebook::Shown(&$value)).print()
    }};
}

pub struct Shown<'a, T: ?Sized>(pub &'a T);

/// A call takes the first of these impls that applies, from the most `&` to the fewest.
pub trait Print {
    fn print(&self);
}

impl<T: Show + ?Sized> Print for &&Shown<'_, T> {
    fn print(&self) {
        display(self.0);
    }
}

impl<T: Debug + ?Sized> Print for &Shown<'_, T> {
    fn print(&self) {
        if std::any::type_name::<T>() != "()" {
            println!("{:?}", self.0);
        }
    }
}

impl<T: ?Sized> Print for Shown<'_, T> {
    fn print(&self) {
        println!("<{}, which has no Debug>", std::any::type_name::<T>());
    }
}

/// Runs statements that failed in the notebook. A panic or an error is printed, and the program goes on.
pub fn may_fail(statements: impl FnOnce() -> Result<(), Box<dyn Error>>) {
    if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(statements)) {
        eprintln!("Error: {error}");
    }
}

/// Runs a `!command`.
pub fn shell(command: &str) -> Result<(), Box<dyn Error>> {
    let status = std::process::Command::new("sh").args(["-c", command]).status()?;
    if status.success() { Ok(()) } else { Err(format!("`{command}` ended with {status}").into()) }
}

/// Waits for a future, as `.await` does at the top of a cell.
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}
