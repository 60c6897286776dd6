//! Top-level `.await`, as a blocking call.

use std::any::Any;
use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tensorbook::host;

pub trait Wait: IntoFuture + Sized {
    /// Stands in for `.await`.
    fn __tb_await(self) -> Self::Output {
        let waker = unparker();
        let mut future = pin!(self.into_future());
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(value) => return value,
                Poll::Pending => park(),
            }
        }
    }
}

impl<F: IntoFuture> Wait for F {}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

#[inline(never)]
fn unparker() -> Waker {
    Arc::new(Unpark(thread::current())).into()
}

#[inline(never)]
fn park() {
    host::check_interrupt();
    thread::park_timeout(Duration::from_millis(50));
}

/// The one `T` that all cells share, such as tokio's runtime.
pub fn singleton<T: Any>(make: fn() -> T) -> &'static T {
    thread_local! {
        static VALUES: RefCell<Vec<&'static dyn Any>> = RefCell::default();
    }
    VALUES.with_borrow_mut(|values| {
        values.iter().find_map(|value| value.downcast_ref()).unwrap_or_else(|| {
            let value: &T = Box::leak(Box::new(make()));
            values.push(value);
            value
        })
    })
}
