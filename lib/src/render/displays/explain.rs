//! Views drawn beside the flat storage that they read.

use std::collections::BTreeSet;

use super::page::{Page, Render, fit};
use super::table::{self, Labels};
use super::text::{self, print_options};
use crate::base::error::OrPanic;
use crate::layout::{Ints, Reshape};
use crate::render::draw::color::{Colormap, Rgb, SERIES};
use crate::render::draw::html::{self, MONO, ROW, escape};
use crate::render::draw::number::{Format, bytes, counted, grouped};
use crate::render::draw::terminal::columns;
use crate::render::summary::excerpt::{Excerpt, Picks, with_gaps};
use crate::render::summary::facts::{Names, facts_html, facts_text, identity_html, kind};
use crate::render::summary::readers::{Readers, readers, slots_used};
use crate::render::summary::record::record_of;
use crate::render::summary::source::fetch;
use crate::{Layout, Tensor};

/// A view with at most this many elements, and a storage with at most this many slots, is drawn whole.
const MAX_WHOLE: usize = 96;
/// The result of a reshape that copies is drawn only up to this many elements.
const MAX_COPIED: usize = 1 << 20;
const MAX_VIEWS: usize = 8;

/// Tensors drawn beside their storage. Made by [`Tensor::explain`].
///
/// ```
/// use tensorbook::prelude::*;
///
/// let m = Tensor::arange(6).reshape([2, 3]);
/// assert!(m.t().explain().to_string().contains("slot = 0 + i*1 + j*3"));
/// assert!(m.t().explain().reshape([6]).to_string().contains("must copy"));
/// ```
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Explain {
    tensors: Vec<Tensor>,
    title: Option<String>,
    /// For each reshape, whether it is a view, and why.
    verdicts: Vec<(bool, String)>,
}

impl Tensor {
    /// Draws the tensor beside its flat storage, with each element tied to its slot by colour and number.
    pub fn explain(&self) -> Explain {
        Explain { tensors: vec![self.shallow_clone()], title: None, verdicts: Vec::new() }
    }
}

builder!(Explain);

impl Explain {
    /// Adds a tensor: over the same storage if it shares one, and otherwise over its own, to compare layouts.
    pub fn with(self, other: impl AsRef<Tensor>) -> Self {
        self.paired_with(other.as_ref())
    }

    #[track_caller]
    fn paired_with(mut self, other: &Tensor) -> Self {
        self.tensors.push(other.shallow_clone());
        self
    }

    /// Says whether reshaping the first tensor gives a view or a copy, and why, and adds the result.
    #[track_caller]
    pub fn reshape(self, shape: impl Ints) -> Self {
        self.reshaped(&shape)
    }

    #[track_caller]
    fn reshaped(mut self, shape: &dyn Ints) -> Self {
        let tensor = self.tensors[0].detach();
        let (is_view, verdict) = match tensor.layout().reshape(shape).or_panic("reshape") {
            Reshape::View(layout) => {
                let why = match tensor.is_contiguous() {
                    true => "the elements lie in row-major order",
                    false => "one stride walks each run of axes that it merges",
                };
                let (shape, strides) = (layout.shape(), layout.strides());
                (true, format!("reshape to {shape:?} is a view with strides {strides:?}: {why}."))
            }
            Reshape::Copy(conflict) => (false, format!("reshape must copy, and view fails: {conflict}.")),
        };
        if is_view || tensor.numel() <= MAX_COPIED {
            self.tensors.push(tensor.reshaped("reshape", shape).named("reshaped"));
        }
        self.verdicts.push((is_view, verdict));
        self
    }
}

impl Render for Explain {
    fn page(&self, room: usize) -> Page {
        let shown = &self.tensors[..self.tensors.len().min(MAX_VIEWS)];
        let names: Vec<Option<String>> = shown.iter().map(|tensor| Names::in_notebook(tensor).own).collect();
        let mut groups: Vec<Vec<(String, &Tensor)>> = Vec::new();
        for (place, tensor) in shown.iter().enumerate() {
            let unnamed = || {
                if names.iter().filter(|name| name.is_none()).count() == 1 {
                    "view".to_owned()
                } else {
                    format!("view {}", place + 1)
                }
            };
            let view = (names[place].clone().unwrap_or_else(unnamed), tensor);
            let same = |other: &Tensor| {
                other.raw_storage().id() == tensor.raw_storage().id() && other.dtype() == tensor.dtype()
            };
            match groups.iter_mut().find(|group| same(group[0].1)) {
                Some(group) => group.push(view),
                None => groups.push(vec![view]),
            }
        }
        let draw = |room: usize| {
            let cells = (room / shown.len() / 450).clamp(1, MAX_WHOLE);
            let number = |place| (groups.len() > 1).then_some(place);
            let sections: Vec<Section> = groups
                .iter()
                .enumerate()
                .map(|(place, views)| Section::new(views, number(place), cells))
                .collect();
            let html: String = sections.iter().map(|section| html::beside(&section.html())).collect();
            let text = sections.iter().map(Section::text).collect::<Vec<_>>().join("\n\n");
            let legend = legend(&sections.iter().flat_map(Section::marks).collect::<String>());
            (html + &html::note(&legend), format!("{text}\n{legend}"))
        };
        let (html, text) = fit(room.saturating_sub(2000), |(html, _)| html.len(), draw);

        let mut page = Page { view: "explain", title: self.title.clone(), ..Page::default() };
        for (is_view, verdict) in &self.verdicts {
            let chip = if *is_view { html::chip("view", SERIES[2]) } else { html::chip("copy", SERIES[1]) };
            page.html += &format!("<div style=\"max-width:640px\">{chip} {}</div>", escape(verdict));
            page.text += &format!("{verdict}\n\n");
            page.labels.push(verdict.clone());
        }
        page.html += &html;
        page.text += &text;
        for group in &groups {
            page.labels.push(format!("{} on one storage", counted(group.len(), "view")));
            page.records.extend(group.iter().map(|(_, tensor)| record_of(tensor)));
            page.records.push(record_of(&group[0].1.storage()));
        }
        if shown.len() < self.tensors.len() {
            page.note(&format!("Showing the first {MAX_VIEWS} of {} tensors.", self.tensors.len()));
        }
        page.framed()
    }
}

/// One storage and the views of it.
struct Section<'a> {
    views: Vec<View<'a>>,
    storage: Tensor,
    /// Which storage this is, if the display has several.
    number: Option<usize>,
    /// The slots that are drawn, in order, with `None` for a gap.
    strip: Picks,
    /// The same slots with their values.
    slots: Vec<(usize, String)>,
}

struct View<'a> {
    name: &'a str,
    tensor: &'a Tensor,
    /// `None` for a tensor with no elements.
    excerpt: Option<Excerpt>,
}

impl<'a> Section<'a> {
    /// A section that draws at most `cells` elements of each view.
    fn new(views: &'a [(String, &'a Tensor)], number: Option<usize>, cells: usize) -> Self {
        let view = |(name, tensor): &'a (String, &'a Tensor)| {
            let excerpt = match tensor.numel() {
                0 => None,
                numel if numel <= cells => Some(Excerpt::whole(tensor.dims())),
                _ => Some(Excerpt::new(
                    tensor.dims(),
                    cells.min(24),
                    4,
                    if tensor.ndim() == 1 { 8 } else { 4 },
                )),
            };
            View { name, tensor, excerpt }
        };
        let views: Vec<View> = views.iter().map(view).collect();
        let storage = views[0].tensor.storage();
        let len = storage.numel();

        let mut drawn = BTreeSet::new();
        if len <= cells {
            drawn.extend(0..len);
        } else {
            // Each slot comes with the next, which shows whether the view skips it.
            let read = views
                .iter()
                .flat_map(|view| view.indices().into_iter().map(|index| view.layout().slot(&index)));
            drawn.extend(read.flat_map(|slot| [slot, (slot + 1).min(len - 1)]).chain([0, len - 1]));
        }
        let strip = with_gaps(drawn.iter().copied(), len);
        let values = fetch(&storage, &drawn.iter().map(|&slot| vec![slot]).collect::<Vec<_>>());
        let format = Format::new(&values, print_options().precision);
        let slots = drawn.into_iter().zip(values).map(|(slot, value)| (slot, format.spell(value))).collect();
        Self { views, storage, number, strip, slots }
    }

    /// The value and the colour of a slot that is drawn.
    fn slot(&self, slot: usize) -> (&str, Rgb) {
        let place = self.slots.partition_point(|(drawn, _)| *drawn < slot);
        let along = place as f64 / (self.slots.len() - 1).max(1) as f64;
        // Each storage has hues of its own, so that a copy does not look like its source.
        let Rgb(color) = match self.number.unwrap_or(0) % 3 {
            0 => Colormap::Viridis.at(1.0 - along * 0.8),
            1 => Colormap::Magma.at(0.88 - along * 0.48),
            _ => Colormap::Gray.at(0.85 - along * 0.6),
        };
        (&self.slots[place].1, Rgb(color.map(|channel| 255 - ((255 - u16::from(channel)) * 9 / 16) as u8)))
    }

    /// All that stands under the slots.
    fn marks(&self) -> Vec<String> {
        let marks = |view: &View| {
            view.readers(&self.strip).iter().map(|readers| view.mark(readers.as_ref())).collect()
        };
        self.views.iter().map(marks).collect()
    }

    /// Such as `storage B`, where there are several.
    fn name(&self) -> String {
        self.number.map_or("storage".into(), |number| format!("storage {}", char::from(b'A' + number as u8)))
    }

    fn heading(&self) -> String {
        let size = bytes(self.storage.nbytes() as f64);
        format!("{} of {}, {size}", counted(self.storage.numel(), "slot"), self.storage.dtype())
    }

    /// The strip, cut into lines that fit the page.
    fn lines(&self) -> impl Iterator<Item = &[Option<usize>]> {
        let widest =
            self.slots.iter().map(|(slot, value)| value.len().max(slot.to_string().len())).max().unwrap_or(0);
        let widest = self.views.iter().map(|view| 2 * view.tensor.ndim()).fold(widest, usize::max);
        let most = (108 / (widest + 2)).clamp(4, 18);
        self.strip.chunks(super::heatmap::balanced(self.strip.len().max(1), most))
    }

    fn html(&self) -> String {
        let mut out: String = self.views.iter().map(|view| html::beside(&self.view_html(view))).collect();
        out += &format!(
            "<div style=\"margin-top:8px\"><b>{}</b> {}</div>{}",
            self.name(),
            html::dim(&self.heading()),
            html::table(2)
        );
        let gap = "<td style=\"padding:0\"></td>";

        for line in self.lines() {
            let readers: Vec<Vec<Option<Readers>>> =
                self.views.iter().map(|view| view.readers(line)).collect();
            out += &format!("{ROW}{}", html::header("slot"));
            out.extend(
                line.iter()
                    .map(|slot| centred(&slot.map_or("⋯".into(), |slot| slot.to_string()), "opacity:0.65")),
            );
            out += &format!("</tr>{ROW}{}", html::header("value"));
            for (place, slot) in line.iter().enumerate() {
                let used = readers.iter().filter_map(|view| view[place].as_ref()).any(Readers::may_exist);
                out += &match slot.map(|slot| (slot, self.slot(slot))) {
                    None => gap.into(),
                    Some((slot, (value, color))) if used => cell(value, &format!("slot {slot}"), color),
                    Some((slot, (value, _))) => format!(
                        "<td title=\"slot {slot}: unused\" style=\"padding:3px 7px;text-align:center;\
                         border-radius:4px;border:1px dashed #888;opacity:0.55\">{value}</td>"
                    ),
                };
            }
            for (view, readers) in self.views.iter().zip(readers) {
                out += &format!("</tr>{ROW}{}", html::header(&escape(view.name)));
                for mark in readers.iter().map(|readers| view.mark(readers.as_ref())) {
                    let style =
                        if mark.contains('×') { "font-size:10px;font-weight:700" } else { "font-size:10px" };
                    out += &centred(&mark, style);
                }
            }
            out += "</tr><tr style=\"background:none;height:6px\"></tr>";
        }
        out + "</table>"
    }

    fn view_html(&self, view: &View) -> String {
        let mut out = identity_html(view.tensor, Some(view.name), true);
        out += &format!("<div>{}</div>", facts_html(&view.facts()));
        let Some(excerpt) = &view.excerpt else { return out };
        out += &format!(
            "<div style=\"{MONO}\">slot = {}</div>",
            formula(view.layout(), &axis_letters(view.layout()))
        );
        let element = |index: &Vec<usize>| {
            let slot = view.layout().slot(index);
            let (value, color) = self.slot(slot);
            let terms: Vec<String> = index.iter().map(usize::to_string).collect();
            let content = format!("{value}<div style=\"font-size:10px\">@{slot}</div>");
            cell(&content, &format!("{index:?}: slot {} = {slot}", formula(view.layout(), &terms)), color)
        };
        out + &table::grid(excerpt, &Labels::default(), 2, view.indices().iter().map(element).collect())
    }

    fn text(&self) -> String {
        let mut parts = Vec::new();
        for view in &self.views {
            let mut lines =
                vec![format!("{}: {}, {}", view.name, kind(view.tensor), facts_text(&view.facts()))];
            if let Some(excerpt) = &view.excerpt {
                lines.push(format!("slot = {}", formula(view.layout(), &axis_letters(view.layout()))));
                let slots = view.indices().into_iter().map(|index| view.layout().slot(&index));
                let cells = slots.map(|slot| format!("{} @{slot}", self.slot(slot).0)).collect();
                lines.push(text::grid(excerpt, &Labels::default(), cells));
            }
            parts.push(lines.join("\n"));
        }
        parts.push(format!("{}: {}", self.name(), self.heading()));

        for line in self.lines() {
            let row = |head: &str, cell: &dyn Fn(usize) -> String| -> Vec<String> {
                [head.to_owned()]
                    .into_iter()
                    .chain(line.iter().map(|slot| slot.map_or("...".into(), cell)))
                    .collect()
            };
            let mut rows = vec![
                row("slot", &|slot| slot.to_string()),
                row("value", &|slot| self.slot(slot).0.to_owned()),
            ];
            for view in &self.views {
                rows.push(row(view.name, &|slot| view.mark(Some(&readers(view.layout(), slot)))));
            }
            parts.push(columns(&rows, 1));
        }

        parts.join("\n")
    }
}

impl View<'_> {
    fn layout(&self) -> &Layout {
        self.tensor.layout()
    }

    fn indices(&self) -> Vec<Vec<usize>> {
        self.excerpt.as_ref().map_or_else(Vec::new, Excerpt::indices)
    }

    fn readers(&self, slots: &[Option<usize>]) -> Vec<Option<Readers>> {
        slots.iter().map(|slot| slot.map(|slot| readers(self.layout(), slot))).collect()
    }

    fn reversed_axes(&self) -> Vec<usize> {
        let axes = self.layout().axes().enumerate();
        axes.filter(|&(_, (len, stride))| len > 1 && stride < 0).map(|(axis, _)| axis).collect()
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = vec![
            ("strides", format!("{:?}", self.tensor.strides())),
            ("offset", self.tensor.offset().to_string()),
        ];
        if let Some(used) = slots_used(self.layout()) {
            facts.push(("reads", format!("{} of {}", grouped(used), counted(self.tensor.slots(), "slot"))));
        }
        if let reversed @ [_, ..] = self.reversed_axes().as_slice() {
            facts.push(("reversed axes", format!("{reversed:?}")));
        }
        facts
    }

    /// What stands under a slot: the index that reads it, or how many do.
    fn mark(&self, readers: Option<&Readers>) -> String {
        // After the index, where it cannot be taken for a minus sign.
        let arrow = if self.reversed_axes().is_empty() { "" } else { "↩" };
        match readers {
            None => String::new(),
            Some(Readers { count: 0, incomplete: true, .. }) => "?".into(),
            Some(Readers { count, incomplete: true, .. }) => format!("×{count}+{arrow}"),
            Some(Readers { example: None, .. }) => "·".into(),
            Some(Readers { count: 1, example: Some(index), .. }) if index.is_empty() => "[]".into(),
            Some(Readers { count: 1, example: Some(index), .. }) => {
                format!("{}{arrow}", index.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
            }
            Some(Readers { count, .. }) => format!("×{count}{arrow}"),
        }
    }
}

/// Explains the signs that occur in `marks`.
fn legend(marks: &str) -> String {
    let signs =
        [('·', " · is unused."), ('×', " ×n is read by n elements."), ('↩', " ↩ is read in reverse.")];
    let meanings: String =
        signs.iter().filter(|(sign, _)| marks.contains(*sign)).map(|(_, meaning)| *meaning).collect();
    format!("@n is an element's slot. Under each slot is the index that reads it.{meanings}")
}

fn axis_letters(layout: &Layout) -> Vec<String> {
    let letter =
        |axis: usize| if layout.ndim() <= 6 { "ijklmn"[axis..=axis].to_owned() } else { format!("i{axis}") };
    (0..layout.ndim()).map(letter).collect()
}

/// Such as `2 + i*3 + j*(-1)`.
fn formula(layout: &Layout, index: &[String]) -> String {
    let term = |(at, &stride): (&String, &isize)| {
        if stride < 0 { format!(" + {at}*({stride})") } else { format!(" + {at}*{stride}") }
    };
    layout.offset().to_string() + &index.iter().zip(layout.strides()).map(term).collect::<String>()
}

fn cell(content: &str, tooltip: &str, color: Rgb) -> String {
    format!(
        "<td title=\"{tooltip}\" style=\"padding:3px 7px;min-width:16px;text-align:center;border-radius:4px;\
         background:{color};color:#000\">{content}</td>"
    )
}

fn centred(content: &str, style: &str) -> String {
    format!("<td style=\"padding:0 3px;text-align:center;{style}\">{content}</td>")
}
