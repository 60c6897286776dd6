//! Output that changes while a cell runs.

pub(super) mod capture;
pub(super) mod handle;
pub(super) mod plot;
pub(super) mod progress;

/// Completes the live displays. A front end calls this when a cell ends.
#[doc(hidden)]
pub fn flush_live() {
    plot::finish_cell();
    progress::finish_cell();
}
