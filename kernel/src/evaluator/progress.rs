//! A line of progress that is gone when the work is done, so that saved outputs do not depend on the cache.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::jupyter::{Forms, Frontend, plain};

pub struct Progress<'a> {
    frontend: &'a Frontend,
    display: Option<String>,
}

impl<'a> Progress<'a> {
    pub fn new(frontend: &'a Frontend) -> Self {
        Self { frontend, display: None }
    }

    pub fn show(&mut self, text: &str) {
        match &self.display {
            Some(id) => self.frontend.update_display(id, plain(text)),
            None => self
                .frontend
                .display(Some(self.display.insert(uuid::Uuid::new_v4().to_string())), plain(text)),
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if let Some(id) = &self.display {
            self.frontend.update_display(id, Forms::new());
        }
    }
}

/// Does some work, and says so if it takes over a second.
pub fn if_slow<T>(frontend: &Frontend, text: &str, work: impl FnOnce() -> T) -> T {
    let (is_working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if finished.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                let mut progress = Progress::new(frontend);
                progress.show(text);
                let _ = finished.recv();
            }
        });
        let _until_done = is_working;
        work()
    })
}
