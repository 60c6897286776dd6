//! Displays that answer to the user's hand, over Jupyter's widget protocol.
//!
//! A widget lives on the thread that runs cells, from when it is shown until the front end closes one of its
//! models. The kernel does so when the widget's cell runs again.

mod controls;
mod explore;
mod frame;
pub(super) mod interact;
mod model;
mod playground;

use std::cell::RefCell;
use std::rc::Rc;

use serde_json::{Value as Json, json};

use crate::base::host::{Bundle, Comm, CommKind, host};
use crate::render::display;
use crate::render::draw::html;
use crate::render::live::capture;
pub use controls::{SliderValue, Ui};
use model::Model;

const VIEW_MIME: &str = "application/vnd.jupyter.widget-view+json";
/// The class that a widget's element has while it works.
const LIVE_CLASS: &str = "tensorbook-live";
/// What shows in place of a widget in a front end that has none.
const STILL_NOTE: &str =
    "A still display: to move it, run the cell in a Jupyter with ipywidgets and anywidget.";

trait Widget {
    /// The models that it has opened.
    fn models(&mut self) -> Vec<&mut Model>;

    /// Takes a message from the widget's own script.
    fn receive(&mut self, _content: &Json) {}

    /// Answers all that has happened since the last call.
    fn refresh(&mut self);
}

type Shared = Rc<RefCell<dyn Widget>>;

thread_local! {
    static WIDGETS: RefCell<Vec<Shared>> = const { RefCell::new(Vec::new()) };
}

/// Whether a widget shown now could work. One inside another is shown still.
fn is_available() -> bool {
    host().is_some_and(|host| host.has_comms()) && !capture::is_active()
}

/// Shows a widget, whose outermost model is `root`, and under it the display that stands in for it.
///
/// JupyterLab shows an error for a widget whose kernel is gone, whatever other forms its output has. So the
/// still display is an output of its own, with a style sheet that shows one of the two.
fn show(widget: Shared, root: &str, mut still: Bundle) {
    WIDGETS.with_borrow_mut(|widgets| widgets.push(widget));
    let view = json!({ "model_id": root, "version_major": 2, "version_minor": 0 });
    display(
        &Bundle::text(STILL_NOTE).with("text/html", html::note(STILL_NOTE)).with(VIEW_MIME, view.to_string()),
    );

    let (output, live, still_class) = (".jp-OutputArea-child", LIVE_CLASS, "tensorbook-still");
    let style = format!(
        "{output}:has(.{live})+{output}:has(.{still_class}),\
         {output}:has(>.lm-Panel):not(:has(.{live})):has(+{output} .{still_class})\
         {{display:none}}"
    );
    for (_, markup) in still.forms.iter_mut().filter(|(mime, _)| mime == "text/html") {
        *markup = format!("<style>{style}</style><div class=\"{still_class}\">{markup}</div>");
    }
    display(&still);
}

/// Hands messages from the front end to their widgets. Each widget then redraws once, so that moves which
/// were overtaken cost nothing.
#[doc(hidden)]
pub fn receive_comms(messages: Vec<Comm>) {
    let mut moved: Vec<Shared> = Vec::new();
    for Comm { id, kind, data, .. } in messages {
        let owns = |widget: &Shared| widget.borrow_mut().models().iter().any(|model| model.id == id);
        let Some(place) = WIDGETS.with_borrow(|widgets| widgets.iter().position(owns)) else { continue };
        if kind == CommKind::Close {
            // Dropping runs the user's code, so it waits until the list is free.
            drop(WIDGETS.with_borrow_mut(|widgets| widgets.remove(place)));
            continue;
        }
        let widget = WIDGETS.with_borrow(|widgets| widgets[place].clone());
        let has_moved =
            deliver(&mut *widget.borrow_mut(), &id, &serde_json::from_str(&data).unwrap_or_default());
        if has_moved && !moved.iter().any(|other| Rc::ptr_eq(other, &widget)) {
            moved.push(widget);
        }
    }
    for widget in moved {
        widget.borrow_mut().refresh();
    }
}

/// Returns whether the widget has something to answer.
fn deliver(widget: &mut dyn Widget, id: &str, data: &Json) -> bool {
    let Some(model) = widget.models().into_iter().find(|model| model.id == id) else { return false };
    match data["method"].as_str() {
        Some("update") => return model.accept(&data["state"]),
        Some("custom") => {
            widget.receive(&data["content"]);
            return true;
        }
        Some("request_state") => model.send_state(),
        _ => {}
    }
    false
}
