//! `:vars`, and what inspecting a variable says.

use html_escape::encode_text;

use super::state::Notebook;
use crate::jupyter::{Forms, plain};
use crate::protocol::{Job, TensorFacts, short_type};

pub fn table(notebook: &mut Notebook) -> Forms {
    let tensors = tensors(notebook);
    let mut header = vec!["Variable", "Type"];
    if !tensors.is_empty() {
        header.extend(["Shape", "Dtype", "Device", "Bytes", "Shares storage with"]);
    }
    let row = |(name, variable): (&String, &crate::cell::Variable)| {
        let mut row = vec![name.clone(), short_type(&variable.type_text)];
        if let Some(TensorFacts { shape, dtype, device, bytes, shares_with, .. }) =
            tensors.iter().find(|t| t.name == *name)
        {
            row.extend([
                shape.clone(),
                dtype.clone(),
                device.clone(),
                bytes.to_string(),
                shares_with.join(", "),
            ]);
        }
        row.resize(header.len(), String::new());
        row
    };
    tabulate(&header, notebook.variables.iter().map(row).collect())
}

/// A variable's type and, for a tensor, its facts.
pub fn describe(notebook: &mut Notebook, name: &str) -> Option<Forms> {
    let variable = notebook.variables.get(name)?.clone();
    let mutable = if variable.is_mutable { "mut " } else { "" };
    let mut text = format!("let {mutable}{name}: {}", short_type(&variable.type_text));
    if let Some(tensor) = tensors(notebook).into_iter().find(|tensor| tensor.name == name) {
        let TensorFacts { shape, strides, dtype, device, bytes, shares_with, .. } = tensor;
        text += &format!("\nshape {shape}, {dtype} on {device}\nstrides {strides}, {bytes} bytes");
        if !shares_with.is_empty() {
            text += &format!("\nshares storage with {}", shares_with.join(", "));
        }
    }
    Some(plain(format!("{text}\nmade in {}", variable.cell)))
}

fn tensors(notebook: &mut Notebook) -> Vec<TensorFacts> {
    notebook.ask(Job::Describe).unwrap_or_default().tensors
}

/// A table as aligned text and as HTML.
pub fn tabulate(header: &[&str], mut rows: Vec<Vec<String>>) -> Forms {
    rows.insert(0, header.iter().map(|&title| title.to_owned()).collect());
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    };
    let html_row = |(index, row): (usize, &Vec<String>)| {
        let tag = if index == 0 { "th" } else { "td" };
        let cells =
            row.iter().map(|cell| format!("<{tag} style=\"text-align:left\">{}</{tag}>", encode_text(cell)));
        format!("<tr>{}</tr>", cells.collect::<String>())
    };
    let html = format!("<table>{}</table>", rows.iter().enumerate().map(html_row).collect::<String>());
    [plain(rows.iter().map(line).collect::<Vec<_>>().join("\n")), vec![("text/html".to_owned(), html)]]
        .concat()
}
