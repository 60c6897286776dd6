//! Thread-local settings that last for one closure.

use std::cell::Cell;
use std::thread::LocalKey;

/// Puts a setting back when dropped, so also after a panic.
pub(crate) struct Restore {
    setting: &'static LocalKey<Cell<bool>>,
    previous: bool,
}

impl Restore {
    pub fn set(setting: &'static LocalKey<Cell<bool>>, value: bool) -> Self {
        Self { setting, previous: setting.replace(value) }
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        self.setting.set(self.previous);
    }
}

/// Runs `body` with `setting` at `value`.
pub(crate) fn with<R>(setting: &'static LocalKey<Cell<bool>>, value: bool, body: impl FnOnce() -> R) -> R {
    let _restore = Restore::set(setting, value);
    body()
}
