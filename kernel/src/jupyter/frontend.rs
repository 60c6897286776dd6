//! The client that sent a request, as a running cell sees it.

use std::sync::{Arc, Mutex};

pub use jupyter_protocol::Stdio;
use jupyter_protocol::{ClearOutput, InputRequest, StreamContent};
use serde_json::{Value, json};

use super::comms::Comms;
use super::iopub::Publisher;
use super::wire::{Message, Session};
use super::{CommEvent, Forms};
use crate::interrupt::Interrupt;

/// What a front end sends for Ctrl-D.
const END_OF_INPUT: &str = "\x04";

#[derive(Clone)]
pub struct Frontend {
    pub(super) request: Arc<Message>,
    /// `None` for a silent request.
    pub(super) publisher: Option<Publisher>,
    /// `None` if the client takes no input requests.
    pub(super) stdin: Option<(Session, Arc<Mutex<zmq::Socket>>)>,
    pub(super) comms: Option<Comms>,
}

impl Frontend {
    /// One that shows nothing and has no input.
    pub fn silent() -> Self {
        Self { request: Arc::default(), publisher: None, stdin: None, comms: None }
    }

    pub fn stream(&self, name: Stdio, text: impl Into<String>) {
        self.publish("stream", StreamContent { name, text: text.into() });
    }

    /// Tells the user something, on a line of stderr.
    pub fn notice(&self, text: impl std::fmt::Display) {
        self.stream(Stdio::Stderr, format!("{text}\n"));
    }

    /// Shows forms. With an `id` they can be updated later.
    pub fn display(&self, id: Option<&str>, forms: Forms) {
        self.publish("display_data", display_content(id, forms));
    }

    pub fn update_display(&self, id: &str, forms: Forms) {
        self.publish("update_display_data", display_content(Some(id), forms));
    }

    pub fn clear_output(&self, wait: bool) {
        self.publish("clear_output", ClearOutput { wait });
    }

    /// Opens, uses or closes a widget's comm.
    pub fn comm(&self, event: CommEvent) {
        if let Some(comms) = &self.comms {
            comms.send(&self.request, event);
        }
    }

    /// Asks for a line. `None` is the end of input: the client has none, or the user interrupted.
    pub fn input(&self, request: InputRequest, interrupt: &Interrupt) -> Option<String> {
        let (session, socket) = self.stdin.as_ref()?;
        let socket = socket.lock().ok()?;
        // An answer to an interrupted request is not an answer to this one.
        while socket.recv_multipart(zmq::DONTWAIT).is_ok() {}
        session.send(&socket, &session.reply(&self.request, "input_request", json!(request))).ok()?;
        while interrupt.check().is_ok() {
            if socket.poll(zmq::POLLIN, 50) == Ok(1)
                && let Ok(reply) = session.receive(&socket)
            {
                return reply.content["value"]
                    .as_str()
                    .filter(|line| *line != END_OF_INPUT)
                    .map(str::to_owned);
            }
        }
        None
    }

    pub(super) fn publish(&self, kind: &str, content: impl serde::Serialize) {
        if let Some(publisher) = &self.publisher {
            publisher.publish(&self.request, kind, content);
        }
    }
}

fn display_content(id: Option<&str>, forms: Forms) -> Value {
    let transient = id.map_or(json!({}), |id| json!({ "display_id": id }));
    json!({ "data": mime_bundle(forms), "metadata": {}, "transient": transient })
}

/// Forms as the `data` of a message, where JSON is not text.
pub(super) fn mime_bundle(forms: Forms) -> Value {
    let entry = |(mime, content): (String, String)| {
        let parsed = mime.ends_with("json").then(|| serde_json::from_str(&content).ok()).flatten();
        (mime, parsed.unwrap_or(Value::String(content)))
    };
    Value::Object(forms.into_iter().map(entry).collect())
}
