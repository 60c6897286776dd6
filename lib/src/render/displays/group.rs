//! Several displays at once: tuples, lists, options and named sets.

use std::collections::{BTreeMap, HashMap};

use super::page::{Page, ROOM, Render};
use crate::Tensor;
use crate::base::host::{Bundle, Show};
use crate::render::draw::html::{self, ROW, clip_label, escape};
use crate::render::draw::number::{bytes, counted, grouped};
use crate::render::draw::picture::Picture;
use crate::render::draw::terminal::columns;
use crate::render::summary::facts::{Names, Summary, kind};
use crate::render::summary::record::{Detail, record};
use crate::render::summary::stats::Finite;

/// More tensors than this are listed one to a line.
const MAX_CARDS: usize = 8;
/// The least room in which a display is worth showing.
const MIN_ROOM: usize = 6000;
/// Tensors past this many are neither summarised nor recorded.
const MAX_RECORDS: usize = 2048;

/// Shows named tensors as a table with a line of statistics for each, as for the weights of a model.
pub fn show_named(tensors: &[(&str, &Tensor)]) -> Bundle {
    inventory(tensors, ROOM).into_bundle()
}

fn group(items: &[&dyn Render], room: usize) -> Page {
    let cards = (room / MIN_ROOM).max(1);
    if let Some(tensors) = items.iter().map(|item| item.as_tensor()).collect::<Option<Vec<_>>>()
        && (tensors.len() > MAX_CARDS.min(cards) || tensors.iter().any(|(name, _)| name.is_some()))
    {
        let places: Vec<String> = (0..tensors.len()).map(|place| format!("[{place}]")).collect();
        let named = tensors
            .iter()
            .zip(&places)
            .map(|(&(name, tensor), place)| (name.or(tensor.name()).unwrap_or(place), tensor));
        return inventory(&named.collect::<Vec<_>>(), room);
    }

    let (mut page, mut texts) = (Page { view: "group", ..Page::default() }, Vec::new());
    let mut figures = Vec::new();
    let mut shown = items.len().min(cards);
    for (place, item) in items.iter().enumerate().take(MAX_RECORDS) {
        let left = room.saturating_sub(page.html.len() + 300);
        let part = item.page(if place < shown { left / (shown - place) } else { 0 });
        if place > 0 && part.html.len() > left {
            shown = shown.min(place);
        }
        if place < shown {
            page.html += &part.html;
            figures.push(part.figure());
            texts.push(part.text);
        }
        page.labels.push(part.view.to_owned());
        page.labels.extend(part.labels);
        page.records.extend(part.records);
    }
    page.text = texts.join("\n\n");
    page.picture = Option::<Vec<_>>::from_iter(figures).map(|figures| Picture::grid(&figures, 2));
    if items.is_empty() {
        return plain("[]");
    } else if shown < items.len() {
        page.note(&format!("Showing the first {shown} of {}.", grouped(items.len())));
    }
    page
}

fn plain(text: &str) -> Page {
    Page { view: "group", text: text.into(), html: format!("<pre>{text}</pre>"), ..Page::default() }
}

fn inventory(tensors: &[(&str, &Tensor)], room: usize) -> Page {
    const HEADS: [&str; 7] = ["name", "type", "device", "min", "max", "mean", "std"];
    let mut page = Page { view: "group", ..Page::default() };
    let mut lines = vec![HEADS.map(String::from).to_vec()];
    let cell = |col: usize, text: &str| {
        let align = if col < 3 { "left" } else { "right" };
        format!("<td style=\"padding:2px 8px;white-space:nowrap;text-align:{align}\">{}</td>", escape(text))
    };
    let heads: String = HEADS.iter().enumerate().map(|(col, head)| cell(col, head)).collect();
    let mut rows = format!("<tr style=\"background:none;opacity:0.65\">{heads}</tr>");
    let mut hidden_alarms = Vec::new();
    for &(name, tensor) in tensors.iter().take(MAX_RECORDS) {
        let summary = Summary::new(tensor, Names::default());
        page.labels.push(name.to_owned());
        page.records.push(record(&summary, Detail::Brief));
        if rows.len() + 4000 > room {
            hidden_alarms.extend(summary.alarms().first().map(|_| clip_label(name)));
            continue;
        }
        let numbers = summary.stats.finite.as_ref().map(Finite::spelled);
        let mut line = vec![clip_label(name), kind(tensor), tensor.device().to_string()];
        line.extend(numbers.unwrap_or_default());
        rows += ROW;
        rows.extend(line.iter().enumerate().map(|(col, text)| cell(col, text)));
        let extras = summary.histogram_html() + &summary.alarms_html();
        rows +=
            &format!("<td style=\"padding:2px 8px;text-align:left;white-space:nowrap\">{extras}</td></tr>");
        line.extend(summary.alarms().into_iter().map(|(alarm, _)| alarm));
        lines.push(line);
    }

    let elements = tensors.iter().fold(0usize, |total, (_, tensor)| total.saturating_add(tensor.numel()));
    let size = bytes(tensors.iter().map(|(_, tensor)| tensor.nbytes() as f64).sum());
    let total = format!("{}, {}, {size}", counted(tensors.len(), "tensor"), counted(elements, "element"));
    page.html = format!("<div style=\"font-weight:600\">{total}</div>{}{rows}</table>", html::table(0));
    page.text = format!("{total}\n{}", columns(&lines, 3));
    if lines.len() - 1 < tensors.len() {
        page.note(&format!("Showing the first {} of {}.", lines.len() - 1, grouped(tensors.len())));
    }
    if let Some(first) = hidden_alarms.first() {
        page.note(&format!("NaN or Inf in {} of the rest, first in {first}.", hidden_alarms.len()));
    }
    page.framed()
}

/// Implements both traits for a container, given how it renders.
macro_rules! container {
    ([$($generics:tt)*] $type:ty, |$this:ident, $room:ident| $page:expr) => {
        impl<$($generics)*> Render for $type {
            fn page(&self, $room: usize) -> Page {
                let $this = self;
                $page
            }
        }

        impl<$($generics)*> Show for $type {
            fn show(&self) -> Bundle {
                super::page::bundle(&self)
            }
        }
    };
}

container!([T: Render] [T], |items, room| {
    group(&items.iter().map(|item| item as _).collect::<Vec<_>>(), room)
});
container!([T: Render] Vec<T>, |items, room| items[..].page(room));
container!([T: Render, const N: usize] [T; N], |items, room| items[..].page(room));
container!([T: Render] Option<T>, |item, room| {
    item.as_ref().map_or_else(|| plain("None"), |item| item.page(room))
});
container!([A: Render, B: Render] (A, B), |t, room| group(&[&t.0, &t.1], room));
container!([A: Render, B: Render, C: Render] (A, B, C), |t, room| group(&[&t.0, &t.1, &t.2], room));
container!([A: Render, B: Render, C: Render, D: Render] (A, B, C, D), |t, room| {
    group(&[&t.0, &t.1, &t.2, &t.3], room)
});
container!([K: AsRef<str>] BTreeMap<K, Tensor>, |map, room| {
    by_name(map.iter().map(|(name, tensor)| (name.as_ref(), tensor)).collect(), room)
});
container!([K: AsRef<str>, S] HashMap<K, Tensor, S>, |map, room| {
    by_name(map.iter().map(|(name, tensor)| (name.as_ref(), tensor)).collect(), room)
});

fn by_name(mut tensors: Vec<(&str, &Tensor)>, room: usize) -> Page {
    tensors.sort_by_key(|&(name, _)| name);
    inventory(&tensors, room)
}

/// Lets a list hold pairs of a name and a tensor.
macro_rules! named_pair {
    ($($name:ty),*) => {$(
        impl<T: AsRef<Tensor>> Render for ($name, T) {
            fn page(&self, room: usize) -> Page {
                self.1.as_ref().named(&self.0).page(room)
            }

            fn as_tensor(&self) -> Option<(Option<&str>, &Tensor)> {
                Some((Some(&self.0), self.1.as_ref()))
            }
        }
    )*};
}

named_pair!(&str, String);
