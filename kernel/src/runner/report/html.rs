//! One self-contained page that shows the saved and new outputs of each changed cell side by side.

use base64::prelude::{BASE64_STANDARD, Engine};
use html_escape::{encode_double_quoted_attribute as attribute, encode_text as text};
use serde_json::Value;

use crate::runner::outcome::{CellOutcome, NotebookOutcome, Tally, Verdict};
use crate::runner::output::Output;

/// Outputs are not trusted: nothing in them may run or be fetched.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";
const STYLE: &str = include_str!("report.css");

pub fn html(notebooks: &[NotebookOutcome]) -> String {
    let tally = Tally::of(notebooks);
    let sections: String = notebooks.iter().map(section).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>tensorbook test</title>\n<style>{STYLE}</style>\n<h1>{tally}</h1>\n{sections}</html>\n"
    )
}

fn section(notebook: &NotebookOutcome) -> String {
    let tally = notebook.tally();
    let (status, path) = (tally.status().label(), notebook.path.to_string_lossy());
    let error = notebook.error.as_deref().map(preformatted).unwrap_or_default();
    let cells: String = notebook.cells.iter().map(article).collect();
    format!(
        "<h2><span class=\"status {status}\">{status}</span>{}<small>{tally}</small></h2>\n{error}{cells}",
        text(&path)
    )
}

fn article(cell: &CellOutcome) -> String {
    let number = cell.number;
    let (summary, details) = match &cell.verdict {
        Verdict::Passed | Verdict::NotCompared => return String::new(),
        Verdict::Skipped(reason) => return format!("<p>Cell {number} was skipped: {}</p>\n", text(reason)),
        Verdict::Updated => ("its outputs were updated", String::new()),
        Verdict::Failed(failure) => (failure.summary.as_str(), diff(&failure.details)),
    };
    let [saved, new] = [&cell.saved, &cell.new].map(|outputs| outputs.iter().map(output).collect::<String>());
    format!(
        "<article><h3>Cell {number}: {}</h3>{}{details}\n\
         <div class=\"sides\"><div><h4>Saved</h4>{saved}</div><div><h4>New</h4>{new}</div></div></article>\n",
        text(summary),
        preformatted(&cell.source),
    )
}

fn diff(details: &str) -> String {
    let line = |line: &str| match line.get(..2) {
        Some("- ") => format!("<del>{}</del>\n", text(line)),
        Some("+ ") => format!("<ins>{}</ins>\n", text(line)),
        _ => format!("{}\n", text(line)),
    };
    if details.is_empty() {
        String::new()
    } else {
        format!("<pre>{}</pre>", String::from_iter(details.lines().map(line)))
    }
}

fn output(output: &Output) -> String {
    let form = |mime: &str| output.forms()?.get(mime).and_then(Value::as_str);
    let image = |mime: &str, base64: &str| {
        format!("<img alt=\"{mime}\" src=\"data:{mime};base64,{}\">", attribute(base64))
    };
    let framed = |html| {
        let page = format!("<body style=\"font: 13px system-ui, sans-serif\">{html}");
        format!("<iframe sandbox title=\"output\" srcdoc=\"{}\"></iframe>", attribute(&page))
    };
    form("text/html")
        .map(framed)
        .or_else(|| form("image/svg+xml").map(|svg| image("image/svg+xml", &BASE64_STANDARD.encode(svg))))
        .or_else(|| ["image/png", "image/jpeg"].iter().find_map(|mime| Some(image(mime, form(mime)?))))
        .unwrap_or_else(|| preformatted(&output.text()))
}

fn preformatted(content: &str) -> String {
    format!("<pre>{}</pre>", text(content))
}
