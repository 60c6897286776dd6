//! Ends a worker in good order, so that destructors run and buffered files are written.

use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::protocol::FAREWELL;

/// The socket of a notebook's current worker, for the thread that shuts the kernel down.
#[derive(Clone, Default)]
pub struct Farewell(Arc<Mutex<Option<UnixStream>>>);

impl Farewell {
    pub(super) fn attach(&self, socket: UnixStream) {
        *self.0.lock().unwrap() = Some(socket);
    }

    pub fn wait(&self) {
        if let Some(socket) = &*self.0.lock().unwrap() {
            hang_up(socket);
        }
    }
}

/// Tells a worker that no more jobs will come, and waits until it has gone or its time is up.
pub(super) fn hang_up(socket: &UnixStream) {
    let _ = socket.shutdown(Shutdown::Write);
    let limit = Timespec::try_from(FAREWELL).ok();
    let _ = rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], limit.as_ref()));
}
