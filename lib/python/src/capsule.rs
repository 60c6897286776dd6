//! DLPack's capsules. A capsule owns its tensor until a consumer renames it.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::ptr::NonNull;

use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tensorbook::dlpack::Managed;

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

pub fn buffer_error(error: tensorbook::Error) -> PyErr {
    PyBufferError::new_err(error.to_string())
}

pub fn wrap(py: Python<'_>, managed: Managed, versioned: bool) -> PyResult<Bound<'_, PyCapsule>> {
    let (header, name) = match versioned {
        true => (managed.into_raw().cast(), VERSIONED),
        false => (managed.into_legacy().map_err(buffer_error)?.cast(), LEGACY),
    };
    // SAFETY: the header is of the form that the name says, and valid until its deleter is called.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, header, name, Some(destroy)) }
}

pub fn consume(capsule: &Bound<PyCapsule>) -> PyResult<Managed> {
    // SAFETY: the capsule is alive, and this thread is attached to Python.
    let managed = unsafe { take(capsule.as_ptr()) };
    managed
        .ok_or_else(|| PyValueError::new_err("the capsule holds no DLPack tensor, or has been used already"))
}

/// # Safety
/// As for [`take`].
unsafe extern "C" fn destroy(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this on an attached thread, while the capsule can still be read.
    drop(unsafe { take(capsule) });
}

/// Takes the tensor out of a capsule that still owns it. It raises nothing, as a destructor must not.
///
/// # Safety
/// `capsule` must be a live capsule, and the thread attached to Python.
unsafe fn take(capsule: *mut ffi::PyObject) -> Option<Managed> {
    // SAFETY: the caller's promise; the new names are static, and the old say what the capsule points at.
    unsafe {
        let claim = |name: &CStr, used: &'static CStr| {
            (ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0).then_some(())?;
            let header = NonNull::new(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()));
            ffi::PyCapsule_SetName(capsule, used.as_ptr());
            header
        };
        let versioned =
            claim(VERSIONED, c"used_dltensor_versioned").map(|header| Managed::from_raw(header.cast()));
        versioned
            .or_else(|| claim(LEGACY, c"used_dltensor").map(|header| Managed::from_legacy(header.cast())))
    }
}
