//! The library's error type, and how a mistake becomes a panic at the caller's line.

use std::fmt;

use super::profiler;

/// What went wrong with a file, a device, a foreign library or a layout.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    /// One pointer, so that a `Result` stays small.
    parts: Box<(ErrorKind, String)>,
}

/// The kind of an [`Error`], for code that handles some and not others.
///
/// ```
/// use tensorbook::{ErrorKind, Tensor};
///
/// let error = Tensor::load("absent.npy").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Io(std::io::ErrorKind::NotFound));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument, such as a shape or a name, does not fit.
    InvalidInput,
    /// A file is damaged, or holds what cannot be loaded.
    InvalidFile,
    /// The operating system refused to read or write.
    Io(std::io::ErrorKind),
    /// The host or a device has too little memory.
    OutOfMemory,
    /// A device is not available, or has failed.
    Device,
    /// libtorch could not be loaded, or has raised an error.
    Torch,
}

/// A result whose error is [`Error`] unless stated.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error that says `message`, which should name the cause and the way out.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self { parts: Box::new((ErrorKind::InvalidInput, message.into())) }
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.parts.0
    }

    /// Gives it a kind, unless it has a more telling one than [`ErrorKind::InvalidInput`].
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        if self.kind() == ErrorKind::InvalidInput {
            self.parts.0 = kind;
        }
        self
    }

    /// Puts what was being worked on, such as a file's name, before the message.
    #[must_use]
    pub fn context(self, subject: impl fmt::Display) -> Self {
        Self::new(format!("{subject}: {self}")).with_kind(self.kind())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.1)
    }
}

/// Prints the message, since that is what `unwrap` and `main` show to a person.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string()).with_kind(ErrorKind::Io(error.kind()))
    }
}

/// Returns a formatted [`Error`].
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format!($($message)*))) };
}

/// Returns a formatted [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            $crate::base::error::bail!($($message)*);
        }
    };
}

pub(crate) use {bail, ensure};

/// Turns an error into the panic that a mistake in an op is.
pub(crate) trait OrPanic<T> {
    /// The value, or a panic that names `op`, at the line of the user's call. A profile learns both here.
    #[track_caller]
    fn or_panic(self, op: &str) -> T;
}

impl<T> OrPanic<T> for Result<T> {
    #[inline]
    fn or_panic(self, op: &str) -> T {
        if profiler::is_active() {
            profiler::end_step(op);
        }
        match self {
            Ok(value) => value,
            Err(error) => fail(op, error),
        }
    }
}

#[cold]
#[track_caller]
fn fail(op: &str, error: Error) -> ! {
    panic!("{op}: {error}")
}
