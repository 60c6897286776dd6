//! What is learnt from reading a tensor: its statistics, excerpts and machine-readable form.

mod digest;
pub(super) mod downsample;
pub(super) mod excerpt;
pub(super) mod facts;
mod lanes;
pub(super) mod readers;
pub(super) mod record;
pub(super) mod remote;
pub(super) mod scan;
pub(super) mod search;
pub(super) mod source;
pub(super) mod stats;
mod weights;
