//! Loads libtorch and the C++ bridge to it, and wraps the bridge's functions.
//!
//! libtorch's C interface cannot pass a `Scalar`, read a gradient or load a model, and its C++ interface changes
//! with each release. So the bridge is compiled on first use against the user's own headers.
#![allow(unsafe_code)]

mod abi;
mod compile;
mod locate;
mod object;

use std::ffi::c_void;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY, RTLD_LOCAL, RTLD_NOW};

pub(super) use abi::{Autograd, BridgeValue, Replies, Reply};
use abi::{Request, Strided};
use compile::Part;
use locate::Installation;
pub use locate::{is_available, report};
pub(super) use object::Object;

use crate::{Error, Result};

/// A function of the bridge that takes and gives values. Its C++ comment says which.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Entry(unsafe extern "C" fn(*mut Request));

impl Entry {
    /// Calls it in our current gradient mode. What the arguments point at must be alive, and be what it expects.
    pub fn call(self, arguments: &[BridgeValue]) -> Result<Replies> {
        self.call_with(Autograd::current(), arguments)
    }

    #[inline]
    pub fn call_with(self, autograd: Autograd, arguments: &[BridgeValue]) -> Result<Replies> {
        let mut replies = Replies::new();
        // SAFETY: the request is valid throughout, and the bridge lets no exception out.
        unsafe { self.0(&mut Request::new(arguments, autograd, &mut replies)) };
        match replies.last() {
            Some(Reply::Error(message)) => Err(Error::new(message.trim()).with_kind(crate::ErrorKind::Torch)),
            _ => Ok(replies),
        }
    }
}

/// Declares the functions of one part of the bridge, and a function that loads it on first use.
macro_rules! functions {
    ($load:ident, $table:ident, $part:expr, { $($visibility:vis $name:ident: $type:ty,)* }) => {
        pub(super) struct $table {
            $($visibility $name: $type,)*
        }

        #[inline]
        pub(super) fn $load() -> Result<&'static $table> {
            static LOADED: OnceLock<$table> = OnceLock::new();
            once(&LOADED, || {
                let library = load($part)?;
                // SAFETY: the types are those of the C++ functions of these names.
                Ok(unsafe { $table { $($name: symbol(library, concat!("tb_", stringify!($name)))?,)* } })
            })
        }
    };
}

type Pointer = NonNull<c_void>;

functions!(tensors, Tensors, &compile::TENSORS, {
    retain: unsafe extern "C" fn(Pointer),
    release: unsafe extern "C" fn(Pointer),
    lend: unsafe extern "C" fn(&Strided, Option<Pointer>, *mut c_void, unsafe extern "C" fn(*mut c_void)) -> Pointer,
    inspect: unsafe extern "C" fn(Pointer, &mut Strided),
    mark_written: unsafe extern "C" fn(Pointer),
    pub operator_names: Entry,
    pub find_operator: Entry,
    pub call: Entry,
    pub backward: Entry,
    pub grad: Entry,
    pub new_leaf: Entry,
    pub manual_seed: Entry,
});

functions!(models, Models, &compile::MODELS, {
    pub load_script: Entry,
    pub run_script: Entry,
    pub script_parameters: Entry,
    pub load_package: Entry,
    pub run_package: Entry,
});

/// Fills `cell` on the first success. A failure is tried again, since the user may have mended its cause.
#[inline]
fn once<T>(cell: &'static OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&'static T> {
    #[cold]
    fn fill<T>(cell: &'static OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&'static T> {
        make().map(|made| cell.get_or_init(|| made))
    }
    cell.get().map_or_else(|| fill(cell, make), Ok)
}

/// Loads libtorch, then a part of the bridge. A process keeps to the first libtorch that it loads.
fn load(part: &Part) -> Result<&'static Library> {
    static LOADED: OnceLock<Installation> = OnceLock::new();
    let torch = once(&LOADED, || {
        let torch = Installation::find()?;
        // MKL and CUDA load parts of themselves later, which need each other's symbols.
        let dependencies = torch.libraries.join("libtorch_global_deps.so");
        if dependencies.exists() {
            open(&dependencies, RTLD_LAZY | RTLD_GLOBAL)?;
        }
        open(&torch.libraries.join("libtorch.so"), RTLD_LAZY | RTLD_LOCAL)?;
        Ok(torch)
    })?;
    open(&part.compiled_for(torch)?, RTLD_NOW | RTLD_LOCAL)
}

/// Opens a library for good: tensors and threads outlive any scope that could close it.
fn open(path: &Path, flags: i32) -> Result<&'static Library> {
    // SAFETY: this runs the initialisers of the libtorch that the user chose, or of our own bridge.
    let library = unsafe { Library::open(Some(path), flags) };
    Ok(Box::leak(Box::new(library.map_err(|error| failure(path.display(), error))?)))
}

/// # Safety
/// `T` must be the type of the function.
unsafe fn symbol<T: Copy>(library: &'static Library, name: &str) -> Result<T> {
    // SAFETY: the caller's promise, and the library is never closed.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).map_err(|error| failure(name, error))
}

fn failure(what: impl std::fmt::Display, error: libloading::Error) -> Error {
    let cause = std::error::Error::source(&error).unwrap_or(&error);
    Error::new(format!("cannot load {what}: {cause}")).with_kind(crate::ErrorKind::Torch)
}
