//! Output that changes while a cell runs.

pub(super) mod handle;
pub(super) mod plot;
pub(super) mod progress;
