//! The comms that the language has opened for its widgets, and the cell that each belongs to.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use super::CommEvent;
use super::iopub::Publisher;
use super::wire::Message;

const TARGET: &str = "jupyter.widget";
/// Of the widget protocol.
const VERSION: &str = "2.1.0";

#[derive(Clone)]
pub(super) struct Comms {
    publisher: Publisher,
    /// The cell of each open comm, by the comm's id.
    cells: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Comms {
    pub fn new(publisher: Publisher) -> Self {
        Self { publisher, cells: Arc::default() }
    }

    fn cells(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.cells.lock().expect("nothing panics while it holds the comms")
    }

    /// The cell that a request comes from: the front end's id for it, or failing that its code.
    pub fn cell_of(&self, request: &Message) -> Option<String> {
        match request.content["comm_id"].as_str() {
            Some(id) => self.cells().get(id).cloned(),
            None => {
                request.metadata["cellId"].as_str().or(request.content["code"].as_str()).map(str::to_owned)
            }
        }
    }

    /// Passes an event of the language's on to the front end, as an effect of `request`.
    pub fn send(&self, request: &Message, event: CommEvent) {
        let content = |id: &str, data: &str| json!({ "comm_id": id, "data": serde_json::from_str::<Value>(data).unwrap_or_default() });
        match event {
            CommEvent::Open { id, data } => {
                let (cell, mut content) = (self.cell_of(request).unwrap_or_default(), content(&id, &data));
                content["target_name"] = TARGET.into();
                self.cells().insert(id, cell);
                let message = self.publisher.message(request, "comm_open", content);
                self.publisher.send(&Message { metadata: json!({ "version": VERSION }), ..message });
            }
            CommEvent::Message { id, data, buffers } => {
                let buffers = buffers.iter().flat_map(|buffer| BASE64_STANDARD.decode(buffer)).collect();
                self.publisher.send(&Message {
                    buffers,
                    ..self.publisher.message(request, "comm_msg", content(&id, &data))
                });
            }
            CommEvent::Close { id } => {
                if self.cells().remove(&id).is_some() {
                    self.publisher.publish(request, "comm_close", content(&id, "{}"));
                }
            }
        }
    }

    /// What a `comm_msg` or a `comm_close` from the front end tells the language, if its comm is open.
    pub fn receive(&self, message: &Message) -> Option<CommEvent> {
        let id = message.content["comm_id"].as_str()?.to_owned();
        if message.kind() == "comm_close" {
            return self.cells().remove(&id).map(|_| CommEvent::Close { id });
        }
        let data = message.content["data"].to_string();
        self.cells().contains_key(&id).then(|| CommEvent::Message { id, data, buffers: Vec::new() })
    }

    /// The comms of the cell that `request` runs again, and of those that it reports as deleted.
    pub fn outdated_by(&self, request: &Message) -> Vec<String> {
        let deleted =
            request.metadata["deletedCells"].as_array().into_iter().flatten().flat_map(Value::as_str);
        let gone: Vec<String> = deleted.map(str::to_owned).chain(self.cell_of(request)).collect();
        self.cells().iter().filter(|(_, cell)| gone.contains(cell)).map(|(id, _)| id.clone()).collect()
    }

    /// The content of a `comm_info_reply`.
    pub fn info(&self, target: Option<&str>) -> Value {
        let mut comms = Map::new();
        if target.is_none_or(|target| target == TARGET) {
            comms.extend(self.cells().keys().map(|id| (id.clone(), json!({ "target_name": TARGET }))));
        }
        json!({ "status": "ok", "comms": comms })
    }
}

/// Whether a message is a move of the user's hand, which may be answered together with later ones.
pub(super) fn is_move(message: &Message) -> bool {
    message.kind() == "comm_msg"
        && matches!(message.content["data"]["method"].as_str(), Some("update" | "custom"))
}
