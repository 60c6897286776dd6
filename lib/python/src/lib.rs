//! The native half of the Python package: a tensor that speaks DLPack, and its displays.

mod capsule;
mod display;
mod tensor;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::display::{render, render_explanation, render_named};
    #[pymodule_export]
    use crate::tensor::{PyTensor, from_dlpack};

    #[pymodule_init]
    fn init(_module: &Bound<PyModule>) -> PyResult<()> {
        // Panics become exceptions, so printing them would say everything twice. The hook is this module's own.
        std::panic::set_hook(Box::new(|_| {}));
        Ok(())
    }
}

/// Runs tensor code, in which a mistake panics, and raises that as a `ValueError`.
fn raising<R>(body: impl FnOnce() -> PyResult<R>) -> PyResult<R> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(PyValueError::new_err(message.unwrap_or("the operation failed").to_owned()))
    })
}
