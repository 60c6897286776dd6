//! The kernel's half of one model of the widget protocol, version 2.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Map, Value as Json, json};

use crate::base::host::{Comm, CommKind, host};

/// A front end's package of models and views, and the versions of it that will do.
pub(super) type Module = (&'static str, &'static str);

pub(super) const BASE: Module = ("@jupyter-widgets/base", "2.0.0");
pub(super) const CONTROLS: Module = ("@jupyter-widgets/controls", "2.0.0");
pub(super) const ANYWIDGET: Module = ("anywidget", ">=0.9.0");

/// State that is kept the same here and in the front end, until it is dropped.
pub(super) struct Model {
    pub id: String,
    state: Map<String, Json>,
}

impl Model {
    /// Opens a model of the class `name`, such as `IntSlider`. `state` is an object.
    pub fn open((module, version): Module, name: &str, state: Json) -> Self {
        // A saved notebook must never name a model of a later session.
        let id = format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1));
        let is_style = name.ends_with("Style");
        let mut model = Self { id, state: Map::new() };
        model.accept(&json!({
            "_model_module": module,
            "_model_module_version": version,
            "_model_name": format!("{name}Model"),
            "_view_module": if is_style { BASE.0 } else { module },
            "_view_module_version": version,
            "_view_name": if is_style { "StyleView".into() } else { format!("{name}View") },
        }));
        model.accept(&state);
        model.send(CommKind::Open, json!({ "state": model.state, "buffer_paths": [] }), Vec::new());
        model
    }

    /// How another model's state names this one.
    pub fn reference(&self) -> String {
        format!("IPY_MODEL_{}", self.id)
    }

    pub fn get(&self, key: &str) -> &Json {
        self.state.get(key).unwrap_or(&Json::Null)
    }

    /// Changes the state, and tells the front end what differs.
    pub fn set(&mut self, changes: Json) {
        let Json::Object(mut changes) = changes else { return };
        changes.retain(|key, value| !is_same(self.get(key), value));
        if !changes.is_empty() {
            self.send_update(&changes);
            self.state.extend(changes);
        }
    }

    /// Takes changes that the front end knows already, and returns whether there were any.
    pub fn accept(&mut self, changes: &Json) -> bool {
        let Some(changes) = changes.as_object() else { return false };
        self.state.extend(changes.clone());
        !changes.is_empty()
    }

    /// Answers a front end that has lost the state, as after a reload.
    pub fn send_state(&self) {
        self.send_update(&self.state);
    }

    /// Sends a message to the model's own script.
    pub fn send_custom(&self, content: Json, buffers: Vec<Vec<u8>>) {
        self.send(CommKind::Message, json!({ "method": "custom", "content": content }), buffers);
    }

    fn send_update(&self, state: &Map<String, Json>) {
        self.send(
            CommKind::Message,
            json!({ "method": "update", "state": state, "buffer_paths": [] }),
            Vec::new(),
        );
    }

    fn send(&self, kind: CommKind, data: Json, buffers: Vec<Vec<u8>>) {
        if let Some(host) = host() {
            host.send_comm(Comm { id: self.id.clone(), kind, data: data.to_string(), buffers });
        }
    }
}

/// JavaScript writes 1.0 as 1.
fn is_same(a: &Json, b: &Json) -> bool {
    a == b || (a.is_number() && a.as_f64() == b.as_f64())
}

impl Drop for Model {
    fn drop(&mut self) {
        self.send(CommKind::Close, json!({}), Vec::new());
    }
}
