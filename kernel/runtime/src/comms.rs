//! Widgets' messages, between the library's form and the socket's.

use base64::prelude::{BASE64_STANDARD, Engine};
use tensorbook::host::{Comm, CommKind};

use crate::channel;
use crate::protocol::{CommEvent, Event};

pub(crate) fn send(Comm { id, kind, data, buffers }: Comm) {
    let buffers = buffers.iter().map(|buffer| BASE64_STANDARD.encode(buffer)).collect();
    channel::send(&Event::Comm(match kind {
        CommKind::Open => CommEvent::Open { id, data },
        CommKind::Message => CommEvent::Message { id, data, buffers },
        CommKind::Close => CommEvent::Close { id },
    }));
}

/// None of our widgets takes buffers from the front end.
pub(crate) fn receive(events: Vec<CommEvent>) {
    let comm = |event| {
        let (kind, id, data) = match event {
            CommEvent::Open { id, data } => (CommKind::Open, id, data),
            CommEvent::Message { id, data, .. } => (CommKind::Message, id, data),
            CommEvent::Close { id } => (CommKind::Close, id, String::new()),
        };
        Comm { id, kind, data, buffers: Vec::new() }
    };
    tensorbook::render::receive_comms(events.into_iter().map(comm).collect());
}
