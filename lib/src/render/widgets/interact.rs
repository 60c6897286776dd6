//! A closure that runs again whenever one of its controls moves.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::controls::Ui;
use super::model::{BASE, CONTROLS, Model};
use super::{LIVE_CLASS, Widget};
use crate::base::host::{Bundle, Interrupted, interrupt_requested};
use crate::render::draw::color::MUTED;
use crate::render::draw::html;
use crate::render::live::capture;
use crate::render::live::handle::failure;
use crate::render::summary::record::{TENSOR_MIME, document};
use crate::render::{Displayable, display};

type Body = Box<dyn FnMut(&mut Ui) -> Bundle>;

/// Shows what `body` prints, displays and returns, under the controls that it asks for, and runs it again
/// whenever one of them moves. A panic shows in place of the result.
///
/// The closure outlives its cell, so it owns what it uses: write `move`. Outside a notebook it runs once, with
/// every control at its first value.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let m = Tensor::arange(24).reshape([3, 8]);
/// interact(move |ui| {
///     let step = ui.slider("step", 1..=4);
///     m.slice(s![.., ..;step]).explain()
/// });
/// ```
pub fn interact<R: Displayable>(mut body: impl FnMut(&mut Ui) -> R + 'static) {
    start(Box::new(move |ui| body(ui).bundle()));
}

fn start(body: Body) {
    let has_widgets = super::is_available();
    let mut program = Program { body, ui: Ui::new(has_widgets) };
    let parts = program.run();
    if interrupt_requested() {
        resume_unwind(Box::new(Interrupted));
    }
    let still = still(&program.ui.settings(), &parts);
    if !has_widgets {
        display(&still);
        return;
    }
    let flow = Model::open(BASE, "Layout", json!({ "flex_flow": "row wrap", "max_width": "640px" }));
    let controls = Model::open(
        CONTROLS,
        "HBox",
        json!({ "children": program.ui.references(), "layout": flow.reference() }),
    );
    let output = Model::open(CONTROLS, "HTML", json!({ "value": markup(&parts) }));
    let children = [controls.reference(), output.reference()];
    let root = Model::open(CONTROLS, "VBox", json!({ "children": children, "_dom_classes": [LIVE_CLASS] }));
    let id = root.id.clone();
    super::show(Rc::new(RefCell::new(Interaction { root, controls, output, flow, program })), &id, still);
}

struct Program {
    body: Body,
    ui: Ui,
}

impl Program {
    /// All that the closure shows, in order.
    fn run(&mut self) -> Vec<Bundle> {
        let earlier = self.ui.begin();
        let (outcome, mut parts) =
            capture::collect(|| catch_unwind(AssertUnwindSafe(|| (self.body)(&mut self.ui))));
        match outcome {
            Ok(result) => parts.push(result),
            Err(payload) => {
                self.ui.keep(earlier);
                parts.push(failure(&describe_panic(&*payload)));
            }
        }
        parts.retain(|part| !part.forms.is_empty());
        parts
    }
}

pub(super) fn describe_panic(payload: &(dyn Any + Send)) -> String {
    if payload.is::<Interrupted>() {
        return "interrupted".into();
    }
    let text =
        payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    format!("panic: {}", text.unwrap_or("its payload is not text"))
}

/// The outermost model is first, so that it is closed before those that it holds.
struct Interaction {
    root: Model,
    controls: Model,
    output: Model,
    flow: Model,
    program: Program,
}

impl Widget for Interaction {
    fn models(&mut self) -> Vec<&mut Model> {
        let own = [&mut self.root, &mut self.controls, &mut self.output, &mut self.flow];
        own.into_iter().chain(self.program.ui.models()).collect()
    }

    fn refresh(&mut self) {
        let parts = self.program.run();
        self.controls.set(json!({ "children": self.program.ui.references() }));
        self.output.set(json!({ "value": markup(&parts) }));
    }
}

fn markup(parts: &[Bundle]) -> String {
    let markup = |part: &Bundle| {
        if let Some(markup) = part.get("text/html") {
            return format!("<div>{markup}</div>");
        } else if let Some(svg) = part.get("image/svg+xml") {
            return crate::render::draw::picture::img(svg, "figure", "max-width:100%");
        } else if let Some(png) = part.get("image/png") {
            return format!("<img alt=\"figure\" src=\"data:image/png;base64,{}\">", html::escape(png));
        }
        html::preformatted(part.get("text/plain").unwrap_or_default())
    };
    parts.iter().map(markup).collect()
}

/// One state, under the values of its controls.
fn still(settings: &[String], parts: &[Bundle]) -> Bundle {
    let (mut lines, mut labels, mut tensors) = (vec![settings.join(", ")], Vec::from(settings), Vec::new());
    for part in parts {
        let text = part.get("text/plain").unwrap_or_default();
        lines.push(text.to_owned());
        let Some(Ok(record)) = part.get(TENSOR_MIME).map(serde_json::from_str::<Json>) else {
            labels.push(text.to_owned());
            continue;
        };
        let listed = |field: &str| record[field].as_array().cloned().unwrap_or_default();
        labels.extend(
            [&record["view"]].into_iter().chain(&listed("labels")).flat_map(Json::as_str).map(String::from),
        );
        tensors.extend(listed("tensors"));
    }
    let chips: Vec<String> = settings.iter().map(|setting| html::chip(setting, MUTED)).collect();
    let chips =
        format!("<div class=\"{}\" style=\"margin-bottom:4px\">{}</div>", html::NO_MATH, chips.join(" "));
    let still = Bundle::text(lines.join("\n")).with("text/html", chips + &markup(parts));
    // Text alone is better compared as text, where numbers have a tolerance.
    if tensors.is_empty() { still } else { still.with(TENSOR_MIME, document("interact", labels, tensors)) }
}
