//! Reads displays back, and stands in for a front end.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use base64::Engine;
use serde_json::Value as Json;
use tensorbook::host::{Bundle, Host, set_host};
use tensorbook::prelude::*;
use tensorbook::render::TENSOR_MIME;

pub fn html(display: &dyn Show) -> String {
    display.show().get("text/html").unwrap().to_owned()
}

pub fn text(display: &dyn Show) -> String {
    display.show().get("text/plain").unwrap().to_owned()
}

pub fn json(display: &dyn Show) -> Json {
    serde_json::from_str(display.show().get(TENSOR_MIME).unwrap()).unwrap()
}

/// Each stretch of `text` between `start` and the next `end`.
pub fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    text.split(start).skip(1).map(|rest| rest.split(end).next().unwrap()).collect()
}

/// The last drawing of a display.
pub fn svg(display: &dyn Show) -> String {
    let html = html(display);
    let encoded = between(&html, "data:image/svg+xml,", "\"").pop().unwrap();
    percent_encoding::percent_decode_str(encoded).decode_utf8().unwrap().into_owned()
}

/// Rows of RGB pixels.
pub type Pixels = Vec<Vec<[u8; 3]>>;

pub fn decode_png(file: &[u8]) -> Pixels {
    let mut decoder = png::Decoder::new(std::io::Cursor::new(file));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut bytes).unwrap();
    let depth = info.color_type.samples();
    let rgb = |pixel: &[u8]| [0, 1, 2].map(|channel| pixel[channel % depth]);
    bytes.chunks(info.line_size).map(|row| row.chunks(depth).map(rgb).collect()).collect()
}

/// The rasters inside a display's drawing.
pub fn rasters(display: &dyn Show) -> Vec<Pixels> {
    let decode = |data: &&str| decode_png(&base64::prelude::BASE64_STANDARD.decode(data).unwrap());
    between(&svg(display), "base64,", "'").iter().map(decode).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

pub fn panic_message<R>(work: impl FnOnce() -> R) -> String {
    *catch_unwind(AssertUnwindSafe(work)).err().expect("it should panic").downcast().unwrap()
}

/// Seeded numbers from -1 to 1.
pub fn noise(shape: &[usize], mut seed: u64) -> Tensor {
    let next = |_| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 40) as f32 / (1 << 23) as f32 - 1.0
    };
    Tensor::from_vec((0..shape.iter().product()).map(next).collect::<Vec<f32>>(), shape)
}

thread_local! {
    static VARIABLES: RefCell<Vec<(&'static str, Tensor)>> = const { RefCell::new(Vec::new()) };
    static MESSAGES: RefCell<Vec<Message>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub struct Message {
    pub id: u64,
    pub is_update: bool,
    pub bundle: Bundle,
}

/// A front end with a notebook for each test's thread.
struct FrontEnd;

impl Host for FrontEnd {
    fn display(&self, id: u64, bundle: Bundle) {
        MESSAGES.with_borrow_mut(|messages| messages.push(Message { id, is_update: false, bundle }));
    }

    fn update_display(&self, id: u64, bundle: Bundle) {
        MESSAGES.with_borrow_mut(|messages| messages.push(Message { id, is_update: true, bundle }));
    }

    fn clear_output(&self, _: bool) {}

    fn visit_variables(&self, visit: &mut dyn FnMut(&str, &dyn Any)) {
        VARIABLES.with_borrow(|variables| variables.iter().for_each(|(name, tensor)| visit(name, tensor)));
    }
}

/// Runs `cell` in a notebook with `variables`, and returns what it published.
pub fn in_notebook(variables: &[(&'static str, &Tensor)], cell: impl FnOnce()) -> Vec<Message> {
    set_host(&FrontEnd);
    VARIABLES.set(variables.iter().map(|(name, tensor)| (*name, tensor.shallow_clone())).collect());
    cell();
    VARIABLES.take();
    MESSAGES.take()
}
