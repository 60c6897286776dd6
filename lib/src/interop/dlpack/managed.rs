//! Ownership of a DLPack tensor.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::abi::*;
use crate::Result;
use crate::base::error::ensure;

/// Owns a [`DLManagedTensorVersioned`]: it calls the deleter when dropped, unless it is passed on.
#[derive(Debug)]
pub struct Managed(NonNull<DLManagedTensorVersioned>);

// SAFETY: DLPack lets the deleter run on any thread, and the header is only read.
unsafe impl Send for Managed {}
// SAFETY: as above.
unsafe impl Sync for Managed {}

/// A header of ours, followed by what keeps its view valid.
#[repr(C)]
struct Owning<Header, Owner> {
    header: Header,
    owner: Owner,
}

impl<Header, Owner> Owning<Header, Owner> {
    fn leak(self) -> NonNull<Header> {
        NonNull::from(Box::leak(Box::new(self))).cast()
    }

    /// # Safety
    /// `header` came from `leak`, and is not used again.
    unsafe extern "C" fn delete(header: *mut Header) {
        // SAFETY: this is the deleter only of headers from `leak`, and a deleter is called once.
        drop(unsafe { Box::from_raw(header.cast::<Self>()) });
    }
}

/// Owns a tensor in the old form.
struct Legacy(NonNull<DLManagedTensor>);

impl Drop for Legacy {
    fn drop(&mut self) {
        // SAFETY: the header is valid until this one call of its deleter.
        unsafe { self.0.as_ref().deleter.map(|deleter| deleter(self.0.as_ptr())) };
    }
}

impl Managed {
    /// Wraps a view that is valid while `owner` lives.
    pub(super) fn new<Owner>(dl_tensor: DLTensor, flags: u64, owner: Owner) -> Self {
        let header = DLManagedTensorVersioned {
            version: VERSION,
            manager_ctx: std::ptr::null_mut(),
            deleter: Some(Owning::<_, Owner>::delete),
            flags,
            dl_tensor,
        };
        Self(Owning { header, owner }.leak())
    }

    /// Takes over a tensor from its producer.
    ///
    /// # Safety
    /// The header, its `shape` and `strides`, and the memory that they span must be valid until the deleter is
    /// called, which no one else may do. Nothing else may write that memory while an op uses it.
    pub unsafe fn from_raw(header: NonNull<DLManagedTensorVersioned>) -> Self {
        Self(header)
    }

    /// Takes over a tensor in the form used before DLPack 1.0.
    ///
    /// # Safety
    /// As for [`from_raw`](Self::from_raw), and the memory must be writable.
    pub unsafe fn from_legacy(header: NonNull<DLManagedTensor>) -> Self {
        // SAFETY: the caller's promise.
        Self::new(unsafe { header.as_ref() }.dl_tensor, 0, Legacy(header))
    }

    /// Hands the tensor to a consumer, which must call its deleter.
    pub fn into_raw(self) -> NonNull<DLManagedTensorVersioned> {
        ManuallyDrop::new(self).0
    }

    /// As [`into_raw`](Self::into_raw), for a consumer older than DLPack 1.0.
    pub fn into_legacy(self) -> Result<NonNull<DLManagedTensor>> {
        let DLManagedTensorVersioned { flags, dl_tensor, .. } = *self.header()?;
        ensure!(
            flags & (READ_ONLY | IS_COPIED) != READ_ONLY,
            "the tensor is read-only, which DLPack before 1.0 cannot say; export a copy"
        );
        let deleter = Some(Owning::<DLManagedTensor, Self>::delete as _);
        let header = DLManagedTensor { dl_tensor, manager_ctx: std::ptr::null_mut(), deleter };
        Ok(Owning { header, owner: self }.leak())
    }

    /// The header, unless it is of another major version, in which only the deleter may be used.
    pub fn header(&self) -> Result<&DLManagedTensorVersioned> {
        // SAFETY: every version starts with this field.
        let DLPackVersion { major, minor } = unsafe { (*self.0.as_ptr()).version };
        ensure!(major == VERSION.major, "the tensor is of version {major}.{minor}, and only 1.x is known");
        // SAFETY: the header is valid until the deleter is called.
        Ok(unsafe { self.0.as_ref() })
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: every version has its deleter in this place, and this is its one call.
        unsafe { (*self.0.as_ptr()).deleter.map(|deleter| deleter(self.0.as_ptr())) };
    }
}
