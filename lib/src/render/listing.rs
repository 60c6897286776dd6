//! What a file holds, shown without reading its tensors.

use super::html::{self, ROW, clip_label, clip_title, escape};
use super::number::{bytes, counted, grouped};
use super::page::ROOM;
use super::text::columns;
use crate::Descriptor;
use crate::host::Bundle;

/// A table with the name, type and size of each tensor.
pub(crate) fn show_listing(title: &str, tensors: &[Descriptor]) -> Bundle {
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
pub(crate) fn with_note(mut display: Bundle, note: &str) -> Bundle {
    for (mime, content) in &mut display.forms {
        match mime.as_str() {
            "text/plain" => *content += &format!("\n{}", clip_title(note)),
            "text/html" => *content += &html::note(&clip_title(note)),
            _ => {}
        }
    }
    display
}
