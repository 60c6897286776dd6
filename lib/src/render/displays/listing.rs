//! What a file holds: its tensors, or only a list of them.

use std::fmt;

use super::group::show_named;
use super::page::ROOM;
use crate::base::host::{Bundle, Show};
use crate::io::{NamedTensors, TensorFile};
use crate::render::draw::html::{self, ROW, clip_label, clip_title, escape};
use crate::render::draw::number::{bytes, counted, grouped};
use crate::render::draw::terminal::columns;
use crate::{Descriptor, Error};

impl Show for TensorFile {
    fn show(&self) -> Bundle {
        note_left_out(
            show_listing(&self.path().to_string_lossy(), &self.descriptors()),
            self.left_out().collect(),
        )
    }
}

impl fmt::Debug for TensorFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.show().get("text/plain").unwrap_or_default())
    }
}

impl Show for NamedTensors {
    fn show(&self) -> Bundle {
        note_left_out(show_named(self.iter().as_slice()), self.left_out.iter().collect())
    }
}

impl fmt::Debug for NamedTensors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.show().get("text/plain").unwrap_or_default())
    }
}

fn note_left_out(display: Bundle, left_out: Vec<(&String, &Error)>) -> Bundle {
    let note = match left_out.as_slice() {
        [] => return display,
        [(name, reason)] => format!("Left out `{name}`: {reason}."),
        [(name, reason), more @ ..] => format!("Left out {} more besides `{name}`: {reason}.", more.len()),
    };
    with_note(display, &note)
}

/// A table with the name, type and size of each tensor.
fn show_listing(title: &str, tensors: &[Descriptor]) -> Bundle {
    let size = |tensor: &Descriptor| tensor.nbytes().unwrap_or_default() as f64;
    let total = bytes(tensors.iter().map(size).sum());
    let title = format!("{}: {}, {total}", clip_title(title), counted(tensors.len(), "tensor"));
    let (mut lines, mut rows) = (Vec::new(), String::new());
    for tensor in tensors {
        let name = clip_label(tensor.name.as_deref().unwrap_or_default());
        let line = vec![name, format!("{} {:?}", tensor.dtype, tensor.shape), bytes(size(tensor))];
        let cell = |(text, align): (&String, &str)| {
            format!("<td style=\"padding:2px 8px;text-align:{align}\">{}</td>", escape(text))
        };
        rows +=
            &format!("{ROW}{}</tr>", String::from_iter(line.iter().zip(["left", "left", "right"]).map(cell)));
        lines.push(line);
        if rows.len() > ROOM {
            break;
        }
    }
    let markup = format!("{}{}{rows}</table>", html::heading(Some(&title)), html::table(0));
    let listing =
        Bundle::text(format!("{title}\n{}", columns(&lines, 2))).with("text/html", html::frame(&markup));
    if lines.len() == tensors.len() {
        return listing;
    }
    with_note(listing, &format!("Showing the first {} of {}.", grouped(lines.len()), grouped(tensors.len())))
}

/// Adds a line of small print under a display.
fn with_note(mut display: Bundle, note: &str) -> Bundle {
    for (mime, content) in &mut display.forms {
        match mime.as_str() {
            "text/plain" => *content += &format!("\n{}", clip_title(note)),
            "text/html" => *content += &html::note(&clip_title(note)),
            _ => {}
        }
    }
    display
}
