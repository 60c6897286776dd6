//! How a cell ends early: by a panic, an interrupt or a `?`.

use std::any::Any;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use tensorbook::host::{self, Interrupted};

use crate::protocol::{Location, Stop};
use crate::{interrupt, process};

/// The value of a cell's statements.
pub type Flow = Result<(), Stopped>;

/// Says that the cell ended early. Why is kept aside, so that cells compile no code to move or drop it.
pub struct Stopped;

static STOP: Mutex<Option<Stop>> = Mutex::new(None);
static LAST_PANIC: Mutex<Option<(Option<Location>, Vec<usize>)>> = Mutex::new(None);
static STATEMENT: AtomicUsize = AtomicUsize::new(0);

/// Records which top-level statement starts.
pub(crate) fn set_statement(position: usize) {
    STATEMENT.store(position, Ordering::Relaxed);
}

/// Catches a panic. It is inlined, so that a loop inside it keeps outer variables in registers.
#[inline(always)]
pub fn guard(work: impl FnOnce() -> Flow) -> Flow {
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(flow) => flow,
        Err(payload) => Err(unwound(payload)),
    }
}

#[inline(never)]
fn unwound(payload: Box<dyn Any + Send>) -> Stopped {
    // An interrupt can also surface as the failure of a thread that the cell joins.
    if payload.is::<Interrupted>() || host::interrupt_requested() {
        // What follows only stores variables, and drops old ones.
        interrupt::withdraw();
        return stop(Stop::Interrupted);
    }
    let text = payload.downcast_ref::<&str>().copied();
    let text = text.or(payload.downcast_ref::<String>().map(String::as_str));
    let message = text.unwrap_or("a panic whose payload is not text").to_owned();
    let (location, addresses) = LAST_PANIC.lock().unwrap().take().unwrap_or_default();
    stop(Stop::Panic {
        message,
        location,
        calls: addresses.into_iter().filter_map(process::call_in_cell).collect(),
    })
}

fn stop(why: Stop) -> Stopped {
    STOP.lock().unwrap().get_or_insert(why);
    Stopped
}

/// Why the cell stopped, if it did, and in which statement.
pub(crate) fn finish_cell() -> (Option<Stop>, usize) {
    LAST_PANIC.lock().unwrap().take();
    (STOP.lock().unwrap().take(), STATEMENT.swap(0, Ordering::Relaxed))
}

/// Makes a panic on the calling thread the cell's error. Other threads report theirs on stderr.
pub(crate) fn catch_panics_here() {
    let cell_thread = std::thread::current().id();
    panic::set_hook(Box::new(move |info| {
        *LAST_PANIC.lock().unwrap() = Some((info.location().map(locate), process::return_addresses()));
        if std::thread::current().id() != cell_thread {
            eprintln!("a thread {info}");
        }
    }));
}

fn locate(location: &panic::Location) -> Location {
    Location { file: location.file().to_owned(), line: location.line(), column: location.column() }
}

/// A top-level `?`. It takes an `Option`, or a `Result` with any error, and gives the error's best text.
#[macro_export]
macro_rules! attempt {
    ($value:expr) => {
        match $crate::flow::Fallible::__tb_result($value) {
            ::core::result::Result::Ok(value) => value,
            ::core::result::Result::Err(error) => {
                use $crate::flow::Describe as _;
                return ::core::result::Result::Err((&&&&$crate::flow::Failed(&error)).stop());
            }
        }
    };
}

#[diagnostic::on_unimplemented(message = "`?` needs a `Result` or an `Option`, not `{Self}`")]
pub trait Fallible {
    type Value;
    type Error;
    fn __tb_result(self) -> Result<Self::Value, Self::Error>;
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;
    #[inline(always)]
    fn __tb_result(self) -> Self {
        self
    }
}

impl<T> Fallible for Option<T> {
    type Value = T;
    type Error = &'static str;
    #[inline(always)]
    fn __tb_result(self) -> Result<T, &'static str> {
        self.ok_or("`?` met a `None`")
    }
}

pub struct Failed<'a, E>(pub &'a E);

/// Method lookup takes the first of these impls that applies, from the most `&` to the fewest.
pub trait Describe {
    #[track_caller]
    fn stop(&self) -> Stopped;
}

impl<E: Error> Describe for &&&Failed<'_, E> {
    fn stop(&self) -> Stopped {
        fail_with_causes(self.0)
    }
}

impl<E: Display> Describe for &&Failed<'_, E> {
    fn stop(&self) -> Stopped {
        // The alternate form makes `anyhow` list its causes.
        fail(format_args!("{:#}", self.0))
    }
}

impl<E: Debug> Describe for &Failed<'_, E> {
    fn stop(&self) -> Stopped {
        fail(format_args!("{:?}", self.0))
    }
}

impl<E> Describe for Failed<'_, E> {
    fn stop(&self) -> Stopped {
        fail(format_args!("{}", std::any::type_name::<E>()))
    }
}

/// Serves a `?` inside a macro's arguments, which stays a `?`.
impl<E: Debug> From<E> for Stopped {
    #[track_caller]
    fn from(error: E) -> Self {
        fail(format_args!("{error:?}"))
    }
}

#[track_caller]
#[inline(never)]
fn fail_with_causes(error: &dyn Error) -> Stopped {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    fail(format_args!("{}", chain.map(ToString::to_string).collect::<Vec<_>>().join("\ncaused by: ")))
}

#[track_caller]
#[inline(never)]
fn fail(message: std::fmt::Arguments) -> Stopped {
    if host::interrupt_requested() {
        return stop(Stop::Interrupted);
    }
    stop(Stop::Error { message: message.to_string(), location: locate(panic::Location::caller()) })
}
