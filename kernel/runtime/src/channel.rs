//! The worker's end of the socket to the kernel.

use std::any::Any;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::Receiver;
use std::sync::{Mutex, OnceLock};

use tensorbook::host::{self, Bundle, Comm, Host};

use crate::protocol::{self, Event};
use crate::{comms, store};

struct Channel {
    socket: UnixStream,
    acknowledgements: Receiver<Option<String>>,
}

static CHANNEL: OnceLock<Mutex<Channel>> = OnceLock::new();

pub fn open(socket: UnixStream, acknowledgements: Receiver<Option<String>>) {
    CHANNEL.get_or_init(|| Mutex::new(Channel { socket, acknowledgements }));
    host::set_host(&Notebook);
}

/// Sends an event after all that was printed, and returns the kernel's answer.
pub fn send(event: &Event) -> Option<String> {
    // A cell may have closed its stdout; the event matters all the same.
    let _ = std::io::stdout().flush();
    let channel = CHANNEL.get()?.lock().ok()?;
    protocol::send(&channel.socket, event).ok()?;
    match event {
        Event::Done(_) => None,
        _ => channel.acknowledgements.recv().ok()?,
    }
}

struct Notebook;

impl Host for Notebook {
    fn display(&self, id: u64, bundle: Bundle) {
        send(&Event::Display { id, forms: bundle.forms, update: false });
    }

    fn update_display(&self, id: u64, bundle: Bundle) {
        send(&Event::Display { id, forms: bundle.forms, update: true });
    }

    fn clear_output(&self, wait: bool) {
        send(&Event::ClearOutput { wait });
    }

    fn visit_variables(&self, visit: &mut dyn FnMut(&str, &dyn Any)) {
        store::visit_tensors(visit);
    }

    fn has_comms(&self) -> bool {
        std::thread::current().name() == Some(crate::serve::CELL_THREAD)
    }

    fn send_comm(&self, comm: Comm) {
        comms::send(comm);
    }

    fn hold_printed(&self, hold: bool) -> String {
        send(&Event::HoldPrinted(hold)).unwrap_or_default()
    }
}
