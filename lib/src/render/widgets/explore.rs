//! The viewer's half in the kernel. `explore.js` is the other, which keeps the view and asks for frames.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::Widget;
use super::frame::{Landmark, Window, check_index};
use super::interact::describe_panic;
use super::model::{ANYWIDGET, Model};
use crate::base::host::Show;
use crate::render::display;
use crate::render::draw::color::Scale;
use crate::render::draw::number::ExactValue;
use crate::render::summary::facts::{Names, Summary};
use crate::render::summary::search::NAN;
use crate::render::summary::source::{Source, fetch};
use crate::{Error, Result, Tensor};

/// The most NaNs, and infinities of each sign, that show at any zoom. A device takes longer to find each.
const MAX_LANDMARKS: usize = 2048;
const MAX_REMOTE_LANDMARKS: usize = 16;

impl Tensor {
    /// Shows a viewer for a tensor of any rank, size and device: choose two axes, slide along the others, zoom
    /// down to the numbers, and jump to the extremes or to a NaN.
    ///
    /// The viewer reads the tensor's own memory, so it follows later writes. Where there are no widgets, the
    /// card shows in its place.
    pub fn explore(&self) {
        let still = self.show();
        if !super::is_available() || self.numel() == 0 {
            display(&still);
            return;
        }
        let state = json!({
            "_esm": include_str!("explore.js"),
            "_css": include_str!("explore.css"),
            "_anywidget_id": "tensorbook.explore",
            "shape": self.dims(),
        });
        let model = Model::open(ANYWIDGET, "Any", state);
        let (id, name) = (model.id.clone(), Names::in_notebook(self).own);
        let viewer = Viewer { model, tensor: self.detach(), name, overview: None, requests: Vec::new() };
        super::show(Rc::new(RefCell::new(viewer)), &id, still);
    }
}

struct Viewer {
    model: Model,
    tensor: Tensor,
    name: Option<String>,
    overview: Option<Overview>,
    /// The latest unanswered request of each view.
    requests: Vec<Json>,
}

/// What a view asks for. Each part is optional.
#[derive(Deserialize)]
struct Request {
    window: Option<Window>,
    /// The index under the pointer.
    probe: Option<Vec<usize>>,
    find: Option<Goal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Goal {
    Min,
    Max,
    /// The next NaN after an index, or else the first.
    Nan(Option<Vec<usize>>),
}

/// What takes a pass over the whole tensor. It holds until the storage is written.
struct Overview {
    version: u64,
    head: String,
    scale: Scale,
    extremes: Option<[Vec<usize>; 2]>,
    first_nan: Option<Vec<usize>>,
    landmarks: Vec<Landmark>,
}

impl Overview {
    fn new(tensor: &Tensor, name: Option<String>) -> Self {
        let version = tensor.raw_storage().version();
        let summary = Summary::new(tensor, Names { own: name, sharers: Vec::new() });
        let (Summary { source, stats, .. }, extremes) = (&summary, summary.extremes().cloned());
        let mut landmarks = Vec::new();
        for (index, value) in extremes.iter().flatten().zip(<[f64; 2]>::from(summary.extent())) {
            landmarks.push(Landmark { index: index.clone(), value });
        }
        let most = if source.remote().is_some() { MAX_REMOTE_LANDMARKS } else { MAX_LANDMARKS };
        for (tally, value) in
            [(stats.neg_inf, f64::NEG_INFINITY), (stats.pos_inf, f64::INFINITY), (stats.nan, f64::NAN)]
        {
            let Some(tally) = tally else { continue };
            let gap = if tally.count <= most { 1 } else { source.len().div_ceil(most) };
            let mut next = Some(tally.first);
            while let Some(place) = next {
                landmarks.push(Landmark { index: source.locate(place), value });
                next = source.find(ExactValue::Double(value), place + gap, &stats.spans);
            }
        }
        let first_nan = stats.nan.map(|nan| source.locate(nan.first));
        Self {
            version,
            head: summary.html(false),
            scale: summary.scale(None, None),
            extremes,
            first_nan,
            landmarks,
        }
    }

    fn find(&self, tensor: &Tensor, goal: Goal) -> Result<Option<Vec<usize>>> {
        Ok(match goal {
            Goal::Min => self.extremes.clone().map(|[min, _]| min),
            Goal::Max => self.extremes.clone().map(|[_, max]| max),
            Goal::Nan(Some(after)) if self.first_nan.is_some() => {
                check_index(&after, tensor.dims())?;
                let source = Source::new(tensor);
                let next = source.find(NAN, source.flat(&after) + 1, &[]);
                next.map(|place| source.locate(place)).or(self.first_nan.clone())
            }
            Goal::Nan(_) => self.first_nan.clone(),
        })
    }
}

impl Viewer {
    fn answer(&mut self, request: &Json) -> Result<(Json, Vec<Vec<u8>>)> {
        let Request { window, probe, find } =
            Request::deserialize(request).map_err(|error| Error::new(error.to_string()))?;
        let tensor = &self.tensor;
        self.overview.take_if(|overview| overview.version != tensor.raw_storage().version());
        let overview = self.overview.get_or_insert_with(|| Overview::new(tensor, self.name.clone()));

        let (mut answer, mut buffers) = (json!({ "version": overview.version }), Vec::new());
        if let Some(window) = window {
            let (frame, levels) = window.draw(tensor, &overview.scale, &overview.landmarks)?;
            answer["frame"] = frame;
            answer["head"] = overview.head.clone().into();
            answer["has_nan"] = overview.first_nan.is_some().into();
            buffers.push(levels);
        }
        if let Some(index) = probe {
            check_index(&index, tensor.dims())?;
            let (value, slot) =
                (fetch(tensor, std::slice::from_ref(&index))[0], tensor.layout().slot(&index));
            answer["probe"] = format!("{index:?} = {}, at slot {slot}", value.exact()).into();
        }
        if let Some(goal) = find {
            answer["found"] = json!(overview.find(tensor, goal)?);
        }
        Ok((answer, buffers))
    }
}

impl Widget for Viewer {
    fn models(&mut self) -> Vec<&mut Model> {
        vec![&mut self.model]
    }

    fn receive(&mut self, request: &Json) {
        self.requests.retain(|earlier| earlier["view"] != request["view"]);
        self.requests.push(request.clone());
    }

    fn refresh(&mut self) {
        for request in std::mem::take(&mut self.requests) {
            // A view waits for each answer, so it must get one even if the device fails or the user interrupts.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.answer(&request)));
            let outcome = outcome.unwrap_or_else(|payload| Err(Error::new(describe_panic(&*payload))));
            let (mut answer, buffers) =
                outcome.unwrap_or_else(|error| (json!({ "error": error.to_string() }), Vec::new()));
            answer["view"] = request["view"].clone();
            self.model.send_custom(answer, buffers);
        }
    }
}
