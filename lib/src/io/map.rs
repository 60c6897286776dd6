//! Tensors that lie in their file's own pages, for those who can promise that the file stays as it is.
#![allow(unsafe_code)]

use std::fs::File;

use memmap2::MmapOptions;

use super::block::StoredElements;
use super::{NamedTensors, TensorFile};
use crate::{Device, Result, Storage};

/// A process can have only so many mappings, and a block below this is as quick to read.
const SMALLEST_MAPPED: usize = 1 << 20;

impl TensorFile {
    /// As [`load`](Self::load), but large tensors are mapped, and read from the disk only when used.
    ///
    /// Writing to a tensor leaves the file as it is. Data that must be converted, or is not aligned, is read as
    /// usual. The checksums of mapped data are not checked.
    ///
    /// # Safety
    /// Nothing may write to or truncate the file while the tensors live. Replacing it, as saving does, is fine.
    pub unsafe fn load_mapped(&self) -> Result<NamedTensors> {
        // SAFETY: the caller's promise is the same.
        self.load_with(&|block, file| unsafe { map_or_read(block, file) })
    }
}

/// # Safety
/// The file must not change while the storage lives.
unsafe fn map_or_read(block: &StoredElements, file: &File) -> Result<Storage> {
    let Some(start) = block.verbatim_start().filter(|_| block.nbytes() >= SMALLEST_MAPPED) else {
        return block.load(file);
    };
    // SAFETY: the block is within the file, which does not change.
    let mut pages = unsafe { MmapOptions::new().offset(start).len(block.nbytes()).map_copy(file)? };
    // SAFETY: the mapping is private to this storage, and stays where it is until its owner is dropped.
    Ok(unsafe { Storage::from_owner(pages.as_mut_ptr(), pages.len(), Device::Cpu, true, Box::new(pages)) })
}
