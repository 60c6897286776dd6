//! Collects what a closure prints and displays, so that a widget can show it in place.

use std::cell::RefCell;

use crate::base::host::{Bundle, host};

/// What has been shown, with the number of each display. Printed text has none.
type Outputs = Vec<(Option<u64>, Bundle)>;

const MAX_OUTPUTS: usize = 100;

thread_local! {
    static CAPTURED: RefCell<Option<Outputs>> = const { RefCell::new(None) };
}

pub(crate) fn is_active() -> bool {
    CAPTURED.with_borrow(Option::is_some)
}

/// Runs `body`, which must not unwind, and returns all that it showed on this thread or printed.
pub(crate) fn collect<R>(body: impl FnOnce() -> R) -> (R, Vec<Bundle>) {
    take_printed(true);
    let outer = CAPTURED.replace(Some(Vec::new()));
    let result = body();
    take_printed(outer.is_some());
    let outputs = CAPTURED.replace(outer).unwrap_or_default();
    (result, outputs.into_iter().map(|(_, bundle)| bundle).collect())
}

/// Keeps a new display, or gives it back if nothing is being collected.
pub(super) fn keep(id: u64, bundle: Bundle) -> Option<Bundle> {
    if !is_active() {
        return Some(bundle);
    }
    take_printed(true);
    push(Some(id), bundle);
    None
}

/// Replaces a display that was kept, or gives the new content back.
pub(super) fn replace(id: u64, bundle: Bundle) -> Option<Bundle> {
    CAPTURED.with_borrow_mut(|outputs| {
        let Some(kept) = outputs.iter_mut().flatten().find(|(kept, _)| *kept == Some(id)) else {
            return Some(bundle);
        };
        kept.1 = bundle;
        None
    })
}

fn take_printed(keep_holding: bool) {
    let printed = host().map(|host| host.hold_printed(keep_holding)).unwrap_or_default();
    if !printed.is_empty() {
        push(None, Bundle::text(printed.trim_end_matches('\n')));
    }
}

fn push(id: Option<u64>, bundle: Bundle) {
    CAPTURED.with_borrow_mut(|outputs| match outputs {
        Some(outputs) if outputs.len() < MAX_OUTPUTS => outputs.push((id, bundle)),
        Some(outputs) if outputs.len() == MAX_OUTPUTS => {
            outputs.push((None, Bundle::text(format!("Showing the first {MAX_OUTPUTS} outputs."))));
        }
        _ => {}
    });
}
