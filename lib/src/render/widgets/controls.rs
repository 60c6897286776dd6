//! Sliders, choices, checkboxes and text fields, as ipywidgets' standard models.

use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};

use serde_json::{Value as Json, json};

use super::model::{CONTROLS, Model};
use crate::render::draw::html::clip_label;

const MAX_CONTROLS: usize = 256;
const MAX_OPTIONS: usize = 10_000;
/// A browser holds whole numbers exactly up to this.
const MAX_WHOLE: f64 = (1u64 << 53) as f64;

/// The controls of [`interact`](crate::render::interact). Asking for a control's value is what shows it.
///
/// A control is known by its label, so it keeps its value while others come and go.
pub struct Ui {
    controls: Vec<Control>,
    /// The controls that the closure has asked for in this run, in order.
    asked: Vec<usize>,
    /// `None` where there are no widgets, and every control stays at its first value.
    style: Option<Model>,
}

struct Control {
    class: &'static str,
    label: String,
    /// The value, as the still display gives it.
    shown: String,
    model: Option<Model>,
}

/// The types of number that a slider gives: all integers up to 64 bits, `f32` and `f64`.
pub trait SliderValue: sealed::Number {}

mod sealed {
    pub trait Number: Copy {
        const IS_WHOLE: bool;
        fn widen(self) -> f64;
        fn narrow(value: f64) -> Self;
    }
}

macro_rules! slider_values {
    ($is_whole:literal: $($type:ty),*) => {$(
        impl SliderValue for $type {}

        impl sealed::Number for $type {
            const IS_WHOLE: bool = $is_whole;

            fn widen(self) -> f64 {
                // By way of its shortest spelling, so that 0.1f32 stays 0.1.
                self.to_string().parse().expect("a number's own spelling parses")
            }

            fn narrow(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

slider_values!(true: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
slider_values!(false: f32, f64);

impl Ui {
    /// A slider over `range`, which starts at its low end. One for floats has 100 to 250 steps.
    #[track_caller]
    pub fn slider<T: SliderValue>(&mut self, label: &str, range: impl RangeBounds<T>) -> T {
        T::narrow(self.number(label, ends(&range), T::IS_WHOLE, f64::NEG_INFINITY))
    }

    /// A slider that starts at `start`.
    #[track_caller]
    pub fn slider_at<T: SliderValue>(&mut self, label: &str, range: impl RangeBounds<T>, start: T) -> T {
        T::narrow(self.number(label, ends(&range), T::IS_WHOLE, start.widen()))
    }

    /// One of `options` from a menu, at first the first.
    #[track_caller]
    pub fn choice<T: Debug>(&mut self, label: &str, options: impl IntoIterator<Item = T>) -> T {
        let mut options: Vec<T> = options.into_iter().take(MAX_OPTIONS + 1).collect();
        let names = options.iter().map(|option| format!("{option:?}")).collect();
        options.swap_remove(self.chosen(label, names))
    }

    /// Whether a box is ticked.
    #[track_caller]
    pub fn checkbox(&mut self, label: &str, start: bool) -> bool {
        let control = self.control("Checkbox", label);
        let ticked = self.current(control, "value").as_bool().unwrap_or(start);
        self.publish(control, json!({ "value": ticked }), ticked.to_string());
        ticked
    }

    /// The text of a field.
    #[track_caller]
    pub fn text(&mut self, label: &str, start: &str) -> String {
        let control = self.control("Text", label);
        let text = self.current(control, "value").as_str().unwrap_or(start).to_owned();
        self.publish(control, json!({ "value": text, "continuous_update": true }), format!("{text:?}"));
        text
    }

    #[track_caller]
    fn number(&mut self, label: &str, ends: [Bound<f64>; 2], is_whole: bool, start: f64) -> f64 {
        let [Bound::Included(low), Bound::Included(end) | Bound::Excluded(end)] = ends else {
            panic!("slider {label:?}: the range needs both ends, as in 0..=10");
        };
        let step = if is_whole { 1.0 } else { float_step(end - low) };
        let high = if ends[1] == Bound::Excluded(end) { end - step } else { end };
        assert!(low <= high, "slider {label:?}: the range from {low} to {end} is empty");
        let limit = if is_whole { MAX_WHOLE } else { f64::MAX / 2.0 };
        assert!(-limit <= low && high <= limit, "slider {label:?}: the range must lie within ±{limit:e}");

        let control = self.control(if is_whole { "IntSlider" } else { "FloatSlider" }, label);
        let value = self.current(control, "value").as_f64().unwrap_or(start).max(low).min(high);
        let value = if is_whole { value.round() } else { value };
        let number = |x: f64| if is_whole { json!(x as i64) } else { json!(x) };
        let state = json!({
            "min": number(low),
            "max": number(high),
            "step": number(step),
            "value": number(value),
            "readout_format": if is_whole { "d" } else { ".6~g" },
            "continuous_update": true,
        });
        self.publish(control, state, value.to_string());
        value
    }

    /// `names` are in their `Debug` form.
    #[track_caller]
    fn chosen(&mut self, label: &str, names: Vec<String>) -> usize {
        assert!(!names.is_empty(), "choice {label:?}: there are no options");
        assert!(names.len() <= MAX_OPTIONS, "choice {label:?}: there are more than {MAX_OPTIONS} options");
        let unquoted = |name: String| clip_label(&serde_json::from_str::<String>(&name).unwrap_or(name));
        let names: Vec<String> = names.into_iter().map(unquoted).collect();
        let control = self.control("Dropdown", label);
        let index = self.current(control, "index").as_u64().map_or(0, |index| index as usize);
        let index = if index < names.len() { index } else { 0 };
        self.publish(control, json!({ "_options_labels": names, "index": index }), names[index].clone());
        index
    }

    /// The place of the control that is being asked for. A label that a run uses twice names two.
    #[track_caller]
    fn control(&mut self, class: &'static str, label: &str) -> usize {
        assert!(self.asked.len() < MAX_CONTROLS, "interact: there are more than {MAX_CONTROLS} controls");
        let is_it = |(place, control): &(usize, &Control)| {
            control.class == class && control.label == label && !self.asked.contains(place)
        };
        let place =
            self.controls.iter().enumerate().find(is_it).map_or(self.controls.len(), |(place, _)| place);
        if place == self.controls.len() {
            self.controls.push(Control { class, label: label.to_owned(), shown: String::new(), model: None });
        }
        self.asked.push(place);
        place
    }

    /// Null for a new control.
    fn current(&self, control: usize, key: &str) -> &Json {
        self.controls[control].model.as_ref().map_or(&Json::Null, |model| model.get(key))
    }

    fn publish(&mut self, control: usize, mut state: Json, shown: String) {
        let control = &mut self.controls[control];
        control.shown = shown;
        match (&mut control.model, &self.style) {
            (Some(model), _) => model.set(state),
            (None, Some(style)) => {
                state["description"] = clip_label(&control.label).into();
                // Short labels keep the standard width, which lines their controls up.
                if control.label.chars().count() > 11 {
                    state["style"] = style.reference().into();
                }
                control.model = Some(Model::open(CONTROLS, control.class, state));
            }
            (None, None) => {}
        }
    }

    pub(super) fn new(has_widgets: bool) -> Self {
        let style = || Model::open(CONTROLS, "DescriptionStyle", json!({ "description_width": "initial" }));
        Self { controls: Vec::new(), asked: Vec::new(), style: has_widgets.then(style) }
    }

    /// Starts a run, and returns the controls of the last.
    pub(super) fn begin(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.asked)
    }

    /// Keeps the controls of an earlier run that this one did not reach.
    pub(super) fn keep(&mut self, earlier: Vec<usize>) {
        for place in earlier {
            if !self.asked.contains(&place) {
                self.asked.push(place);
            }
        }
    }

    /// The models of this run's controls, as another model's state names them.
    pub(super) fn references(&self) -> Vec<String> {
        self.asked
            .iter()
            .filter_map(|&place| Some(self.controls[place].model.as_ref()?.reference()))
            .collect()
    }

    /// Such as `step = 2`, for each of this run's controls.
    pub(super) fn settings(&self) -> Vec<String> {
        let setting =
            |control: &Control| format!("{} = {}", clip_label(&control.label), clip_label(&control.shown));
        self.asked.iter().map(|&place| setting(&self.controls[place])).collect()
    }

    pub(super) fn models(&mut self) -> impl Iterator<Item = &mut Model> {
        self.controls.iter_mut().flat_map(|control| &mut control.model).chain(&mut self.style)
    }
}

fn ends<T: SliderValue>(range: &impl RangeBounds<T>) -> [Bound<f64>; 2] {
    [range.start_bound().map(|end| end.widen()), range.end_bound().map(|end| end.widen())]
}

/// A round step that cuts `span` into 100 to 250.
fn float_step(span: f64) -> f64 {
    if !(span.is_normal() && span > 0.0) {
        return 1.0;
    }
    let unit = 10f64.powi(span.log10().floor() as i32 - 2);
    [5.0, 2.0].into_iter().find(|factor| span / (factor * unit) >= 99.5).unwrap_or(1.0) * unit
}
