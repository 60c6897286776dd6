//! The pieces of markup that all displays share.
//!
//! Everything here survives the sanitizer that JupyterLab applies to untrusted notebooks, and reads in light
//! and dark themes alike: text inherits its colour, and lines and washes are translucent grey.

use std::borrow::Cow;

use unicode_width::UnicodeWidthChar;

use super::color::Rgb;

pub(crate) const MONO: &str = "font-family:Menlo,Consolas,monospace";
pub(crate) const RULE: &str = "1px solid rgba(128,128,128,0.3)";
pub(crate) const HEADER: &str = "padding:2px 7px;font-weight:400;opacity:0.65;white-space:nowrap";
/// The classes that keep MathJax away from dollar signs in the user's text.
pub(crate) const NO_MATH: &str = "tex2jax_ignore mathjax_ignore";
/// Opens a row without the stripes that front ends give to tables.
pub(crate) const ROW: &str = "<tr style=\"background:none\">";

/// The user's text, safe in an element or a quoted attribute of HTML or SVG.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    html_escape::encode_quoted_attribute(text)
}

/// A name or label as it is shown.
pub(crate) fn clip_label(text: &str) -> String {
    clip(text, 64)
}

/// A title as it is shown.
pub(crate) fn clip_title(text: &str) -> String {
    clip(text, 200)
}

/// The user's text on one line of at most `width` columns. Control characters, which XML forbids and
/// terminals obey, become spaces.
fn clip(text: &str, width: usize) -> String {
    // Combining marks take no columns, so they are bounded by their number.
    let (mut clipped, mut columns) = (String::new(), 0);
    for (count, character) in text.chars().enumerate() {
        columns += character.width().unwrap_or(1);
        if columns > width || count > 2 * width {
            return clipped + "…";
        }
        let forbidden = character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
        clipped.push(if forbidden { ' ' } else { character });
    }
    clipped
}

/// The box around a display.
pub(crate) fn frame(content: &str) -> String {
    format!(
        "<div class=\"tensorbook {NO_MATH}\" style=\"display:inline-block;\
         vertical-align:top;box-sizing:border-box;max-width:100%;overflow-x:auto;margin:2px 8px 6px 0;\
         padding:9px 13px;border:{RULE};border-radius:8px;font-size:12px;line-height:1.7\">{content}</div>"
    )
}

/// A display's title, if it has one.
pub(crate) fn heading(title: Option<&str>) -> String {
    title.map_or_else(String::new, |title| {
        format!("<div style=\"font-size:14px;font-weight:600\">{}</div>", escape(title))
    })
}

/// Text as it was printed.
pub(crate) fn preformatted(text: &str) -> String {
    let style = format!(
        "margin:4px 0;background:none;white-space:pre-wrap;word-break:normal;font-size:12px;line-height:1.4;{MONO}"
    );
    format!("<pre style=\"{style}\">{}</pre>", escape(text))
}

/// Markup that recedes.
pub(crate) fn dim(content: &str) -> String {
    format!("<span style=\"opacity:0.65\">{content}</span>")
}

/// A line of small print, such as what was left out.
pub(crate) fn note(text: &str) -> String {
    format!(
        "<div style=\"opacity:0.65;font-size:11px;margin-top:3px;max-width:640px\">{}</div>",
        escape(text)
    )
}

/// A word on a wash of `color`.
pub(crate) fn chip(text: &str, color: Rgb) -> String {
    let [r, g, b] = color.0;
    format!(
        "<span style=\"padding:1px 7px;border-radius:9px;font-size:11px;white-space:nowrap;\
         background:rgba({r},{g},{b},0.22)\">{}</span>",
        escape(text)
    )
}

/// Opens a table of numbers. `spacing` is the gap between its cells, in pixels.
pub(crate) fn table(spacing: usize) -> String {
    format!(
        "<table style=\"margin:0;border-collapse:separate;border-spacing:{spacing}px;table-layout:auto;\
         text-align:right;font-size:12px;{MONO}\">"
    )
}

/// A header cell around markup.
pub(crate) fn header(content: &str) -> String {
    format!("<th style=\"{HEADER}\">{content}</th>")
}

/// A row of the user's text, of which the first `left` cells are aligned to the left, and a last cell of markup.
pub(crate) fn row(cells: &[String], left: usize, last: &str) -> String {
    let cell = |is_left: bool, content: &str| {
        let align = if is_left { "left" } else { "right" };
        format!("<td style=\"padding:1px 8px;white-space:pre;text-align:{align}\">{content}</td>")
    };
    let cells: String = cells.iter().enumerate().map(|(at, text)| cell(at < left, &escape(text))).collect();
    format!("{ROW}{cells}{}</tr>", if last.is_empty() { String::new() } else { cell(true, last) })
}

/// As [`row`], for the heads of the columns.
pub(crate) fn header_row(heads: &[String], left: usize) -> String {
    row(heads, left, "").replacen(ROW, "<tr style=\"background:none;opacity:0.65\">", 1)
}

/// A block that flows beside its neighbours.
pub(crate) fn beside(content: &str) -> String {
    format!("<div style=\"display:inline-block;vertical-align:top;margin:5px 16px 0 0\">{content}</div>")
}

/// Content that is folded away under `summary`.
pub(crate) fn folded(summary: &str, content: &str) -> String {
    format!(
        "<details><summary style=\"cursor:pointer;opacity:0.65;font-size:11px\">{summary}</summary>\
         {content}</details>"
    )
}

/// A page of its own, for saving.
pub(crate) fn document(content: &str) -> String {
    format!(
        "<!doctype html>\n<meta charset=\"utf-8\">\n<meta name=\"color-scheme\" content=\"light dark\">\n\
         <title>Tensorbook</title>\n<body style=\"font-family:system-ui,sans-serif\">\n{content}\n"
    )
}

/// The line above a table that says which slice it is.
pub(crate) fn caption(text: &str) -> String {
    format!("<div style=\"opacity:0.8;font-size:11px;{MONO}\">{}</div>", escape(text))
}
