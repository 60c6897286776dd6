//! What every display renders to, and how that becomes a MIME bundle or a file.

use std::io::Write;
use std::path::Path;

use serde_json::Value as Json;

use crate::base::host::Bundle;
use crate::base::replace::replace_file;
use crate::render::draw::html;
use crate::render::draw::number::brief;
use crate::render::draw::paint;
use crate::render::draw::picture::Picture;
use crate::render::summary::record;
use crate::{Error, Result, Tensor};

/// The bytes of HTML that a display may take.
pub(crate) const ROOM: usize = 96_000;

/// One display in all its forms.
#[derive(Default)]
pub struct Page {
    /// The kind of display, as the machine-readable form names it.
    pub(crate) view: &'static str,
    pub(crate) title: Option<String>,
    pub(crate) text: String,
    pub(crate) html: String,
    /// The labels and options that the user gave, which notebook tests compare. Text that could
    /// stand in two places starts with its role, as in `row: cat`.
    pub(crate) labels: Vec<String>,
    pub(crate) records: Vec<Json>,
    /// The drawing inside the HTML, if there is just one.
    pub(crate) picture: Option<Picture>,
    /// The small print under the drawing.
    pub(crate) notes: Vec<String>,
}

/// A value that can be shown alone or in a group. It cannot be named outside this crate.
pub trait Render {
    /// Renders to about `room` bytes of HTML at most.
    fn page(&self, room: usize) -> Page;

    /// Renders as one of several, in about `size` pixels if the user has set no other.
    fn panel(&self, room: usize, _size: (f64, f64)) -> Page {
        self.page(room)
    }

    /// The tensor and any name paired with it, if this value is no more than that.
    fn as_tensor(&self) -> Option<(Option<&str>, &Tensor)> {
        None
    }

    /// The bare pixels, as a PNG file, of a display that is made of them and has no words to add.
    fn png(&self) -> Option<Vec<u8>> {
        None
    }
}

impl<T: Render + ?Sized> Render for &T {
    fn page(&self, room: usize) -> Page {
        (**self).page(room)
    }

    fn as_tensor(&self) -> Option<(Option<&str>, &Tensor)> {
        (**self).as_tensor()
    }
}

impl Page {
    /// Puts the title above the text and the HTML, and a frame around the HTML.
    pub(crate) fn framed(mut self) -> Self {
        self.html = html::frame(&(html::heading(self.title.as_deref()) + &self.html));
        if let Some(title) = &self.title {
            self.text = format!("{title}\n{}", self.text);
            self.labels.insert(0, format!("title: {title}"));
        }
        self
    }

    /// Adds a line of small print to both the text and the HTML.
    pub(crate) fn note(&mut self, note: &str) {
        self.html += &html::note(note);
        self.text += &format!("\n{note}");
        self.notes.push(note.to_owned());
    }

    /// The drawing under its title.
    pub(crate) fn figure(&self) -> Option<Picture> {
        let picture = self.picture.as_ref()?;
        Some(self.title.as_ref().map_or_else(|| picture.clone(), |title| picture.titled(title)))
    }

    pub(crate) fn into_bundle(self) -> Bundle {
        let svg = self.figure().map(|figure| ("image/svg+xml".to_owned(), figure.svg()));
        let mut bundle = Bundle::text(self.text)
            .with("text/html", self.html)
            .with(record::TENSOR_MIME, record::document(self.view, self.labels, self.records));
        // For exports that take no HTML. Front ends prefer the HTML.
        bundle.forms.extend(svg);
        bundle
    }
}

/// A display in every form that a front end may want.
pub(crate) fn bundle(display: &dyn Render) -> Bundle {
    display.page(ROOM).into_bundle()
}

/// Calls `make` with ever less room, until the `size` of what it makes is within `room` or stops mattering.
pub(crate) fn fit<T>(room: usize, size: impl Fn(&T) -> usize, make: impl Fn(usize) -> T) -> T {
    const LEAST_ROOM: usize = 500;
    let mut offered = room;
    loop {
        let made = make(offered);
        if size(&made) <= room || offered <= LEAST_ROOM {
            return made;
        }
        offered = (offered as f64 * (room as f64 / size(&made) as f64).min(0.85)) as usize;
    }
}

/// Writes a display in the format that the extension of `path` names.
pub(crate) fn save(display: &dyn Render, path: &Path) -> Result<()> {
    let refusal = |why: &str| Error::new(format!("cannot save {}: {why}", path.display()));
    let figure = || {
        display.page(ROOM).figure().ok_or_else(|| refusal("this display is not a drawing; use .html or .txt"))
    };
    let content = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => html::document(&display.page(ROOM).html).into_bytes(),
        Some("txt") => (display.page(ROOM).text + "\n").into_bytes(),
        Some("svg") => figure()?.svg().into_bytes(),
        Some("png") => match display.png() {
            Some(pixels) => pixels,
            None => paint::png(&figure()?).map_err(|error| refusal(&error.to_string()))?,
        },
        _ => return Err(refusal("the name must end in .html, .svg, .png or .txt")),
    };
    replace_file(path, &|file| Ok(file.write_all(&content)?)).map_err(|error| refusal(&error.to_string()))
}

/// Checks a range that the user gave.
#[track_caller]
pub(crate) fn checked_range(low: f64, high: f64) -> (f64, f64) {
    assert!(
        low < high && low.is_finite() && high.is_finite(),
        "range: expected two finite numbers, the lower first, but got {low} and {high}"
    );
    (low, high)
}

/// A range as a label of the machine-readable form: rounded, since it is often computed from the data.
pub(crate) fn describe_range((low, high): (f64, f64)) -> String {
    format!("range {} to {}", brief(low), brief(high))
}

/// Checks a size in pixels that the user gave.
#[track_caller]
pub(crate) fn checked_size(width: usize, height: usize) -> (f64, f64) {
    assert!(
        [width, height].iter().all(|side| (80..=4000).contains(side)),
        "size: expected a width and a height of 80 to 4000 pixels, but got {width} and {height}"
    );
    (width as f64, height as f64)
}

pub(crate) fn describe_size((width, height): (f64, f64)) -> String {
    format!("size: {width} by {height}")
}

/// The user's names for the two axes of a drawing.
#[derive(Clone, Default)]
pub(crate) struct AxisLabels {
    pub x: Option<String>,
    pub y: Option<String>,
}

impl AxisLabels {
    /// As labels of the machine-readable form.
    pub fn described(&self) -> Vec<String> {
        let x = self.x.iter().map(|label| format!("x label: {label}"));
        x.chain(self.y.iter().map(|label| format!("y label: {label}"))).collect()
    }
}

/// Gives a builder the options that all drawings have. It holds `axes` and `size`, itself or in a field.
macro_rules! drawing_options {
    ($name:ty $(, $field:ident)?) => {
        impl $name {
            /// Names the x axis.
            pub fn x_label(mut self, label: &str) -> Self {
                self$(.$field)?.axes.x = Some($crate::render::draw::html::clip_label(label));
                self
            }

            /// Names the y axis.
            pub fn y_label(mut self, label: &str) -> Self {
                self$(.$field)?.axes.y = Some($crate::render::draw::html::clip_label(label));
                self
            }

            /// Sets the drawing's width and height, each from 80 to 4000 pixels.
            #[track_caller]
            pub fn size(mut self, width: usize, height: usize) -> Self {
                self$(.$field)?.size = Some($crate::render::displays::page::checked_size(width, height));
                self
            }
        }
    };
}

/// Gives a builder that has a `title` field and implements [`Render`] all that builders have in common.
macro_rules! builder {
    ($name:ty) => {
        impl $name {
            /// Sets the title.
            pub fn title(mut self, title: impl AsRef<str>) -> Self {
                self.title = Some($crate::render::draw::html::clip_title(title.as_ref()));
                self
            }

            /// Writes this display to a file ending in `.html` or `.txt`; for a drawing also `.svg` or
            /// `.png`. An existing file is replaced in one step, or not at all.
            pub fn save(&self, path: impl AsRef<std::path::Path>) -> $crate::Result<()> {
                $crate::render::displays::page::save(self, path.as_ref())
            }
        }

        impl $crate::base::host::Show for $name {
            fn show(&self) -> $crate::base::host::Bundle {
                $crate::render::displays::page::bundle(self)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(&self.page($crate::render::displays::page::ROOM).text)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
