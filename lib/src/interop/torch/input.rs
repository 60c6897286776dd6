//! The checks on one tensor argument, before and after a call.

use std::borrow::Cow;
use std::sync::Arc;

use super::Handle;
use crate::base::error::ensure;
use crate::storage::Access;
use crate::{Result, Storage, Tensor};

/// What libtorch does with a tensor argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
    /// It is written, but no gradient flows into it.
    Statistics,
    /// It goes to a model, which does not say what it writes.
    Unknown,
}

/// A tensor argument.
pub(super) struct Input<'a> {
    pub handle: Cow<'a, Handle>,
    /// The tensor of ours that the handle stands for.
    pub ours: Option<&'a Tensor>,
    pub usage: Use,
}

impl Use {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Statistics)
    }
}

impl Input<'_> {
    /// Checks that it can be used as it will be, and hands its memory over.
    #[inline]
    pub fn prepare(&self) -> Result<()> {
        ensure!(
            !self.usage.writes() || self.handle.storage().is_none_or(Storage::is_writable),
            "it writes to a tensor that is read-only, or is a copy made of one with negative strides; pass a clone"
        );
        self.handle.hand_over()
    }

    pub fn access(&self) -> Option<(&Storage, Access)> {
        Some((self.handle.storage()?, if self.usage.writes() { Access::Write } else { Access::Read }))
    }

    /// torch refuses to write over part of what it reads, but cannot see that in memory that was lent twice.
    pub fn check_overlap(&self, other: &Self) -> Result<()> {
        let (Some(written), Some(read)) = (&self.handle.memory, &other.handle.memory) else { return Ok(()) };
        if Arc::ptr_eq(written, read)
            || self.handle.storage().map(Storage::id) != other.handle.storage().map(Storage::id)
        {
            return Ok(());
        }
        let (Ok(written), Ok(read)) = (self.handle.values(), other.handle.values()) else { return Ok(()) };
        let overlaps =
            written.raw_storage().overlaps(written.byte_span(), read.raw_storage(), read.byte_span());
        ensure!(
            !(overlaps && written.layout().is_dense() && read.layout().is_dense())
                || written.layout() == read.layout(),
            "it writes to part of the memory that another argument reads; pass a clone of that one"
        );
        Ok(())
    }

    /// The layout of our tensor is fixed, so a change to that of its twin would be lost.
    pub fn check_layout(&self) -> Result<()> {
        let Some(ours) = self.ours else { return Ok(()) };
        let theirs = self.handle.object().inspect();
        let layout = theirs.layout()?;
        let same_steps = layout.axes().zip(ours.layout().axes()).all(|(new, old)| new.0 <= 1 || new == old);
        let same_place = theirs.lies_in(ours.raw_storage()) && layout.offset() == ours.offset() && same_steps;
        ensure!(
            layout.shape() == ours.dims() && (same_place || ours.numel() == 0),
            "it would change the shape or strides of {}, which are fixed; call the form that returns a new tensor",
            ours.describe()
        );
        Ok(())
    }

    /// Accounts for what a model wrote to an input that had `version`.
    pub fn check_model_write(&self, version: u32) -> Result<()> {
        let (theirs, Some(storage)) = (self.handle.object().inspect(), self.handle.storage()) else {
            return Ok(());
        };
        let was_written = theirs.version() != version;
        if was_written {
            storage.mark_written();
            self.handle.note_torch_wrote();
        }
        let Some(ours) = self.ours else { return Ok(()) };
        ensure!(
            ours.requires_grad() || !theirs.requires_grad(),
            "the model wrote a value with a gradient into its input {}; call it inside no_grad",
            ours.describe()
        );
        // Compiled models write without counting a version.
        let is_copy = storage.id() != ours.raw_storage().id();
        ensure!(
            !is_copy || !(was_written || self.handle.values()?.to_bytes() != ours.to_bytes()),
            "the model writes to its input {}, which is read-only or has negative strides; pass a clone",
            ours.describe()
        );
        Ok(())
    }
}
