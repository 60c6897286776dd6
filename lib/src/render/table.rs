//! Values as an HTML table.

use super::color::{Rgb, Scale};
use super::excerpt::Excerpt;
use super::html::{self, ROW, escape};
use super::number::Format;
use super::source::Source;
use super::text::print_options;

/// The user's names for the rows and columns of the last two axes. Each list is empty or complete.
#[derive(Clone, Default)]
pub(super) struct Labels {
    pub rows: Vec<String>,
    pub cols: Vec<String>,
}

impl Labels {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.cols.is_empty()
    }

    pub fn row(&self, index: usize) -> String {
        label(&self.rows, index)
    }

    pub fn col(&self, index: usize) -> String {
        label(&self.cols, index)
    }
}

/// The label at `index`, or the index itself if there are no labels.
pub(super) fn label(labels: &[String], index: usize) -> String {
    labels.get(index).map_or_else(|| index.to_string(), |label| html::clip_label(label))
}

/// About the bytes that a cell takes.
pub(super) const CELL_BYTES: usize = 110;

/// The elements of `excerpt`, coloured, each with its index and exact value on hover.
pub(super) fn values(
    source: &Source,
    excerpt: &Excerpt,
    labels: &Labels,
    scale: &Scale,
    precision: Option<usize>,
) -> String {
    let indices = excerpt.indices();
    let values = source.values(&indices);
    let format = Format::new(&values, precision.or(print_options().precision));
    let cells = indices.iter().zip(&values).map(|(index, &value)| {
        cell(&format.spell(value), &format!("{index:?} = {}", value.exact()), scale.tint(value.to_f64()))
    });
    grid(excerpt, labels, cells.collect())
        + &excerpt.omission().map_or_else(String::new, |note| html::note(&note))
}

/// A coloured cell. `content` and `tooltip` are markup.
pub(super) fn cell(content: &str, tooltip: &str, color: Rgb) -> String {
    let ink = color.ink();
    format!("<td title=\"{tooltip}\" style=\"padding:4px 7px;background:{color};color:{ink}\">{content}</td>")
}

/// Lays out one `td` for each index of `excerpt`: a table with headers for each matrix.
pub(super) fn grid(excerpt: &Excerpt, labels: &Labels, cells: Vec<String>) -> String {
    let mut cells = cells.into_iter();
    let mut out = String::from("<div>");
    for facet in &excerpt.facets {
        out += &html::beside(&match facet {
            Some(facet) => {
                let caption = excerpt.stack.caption(*facet).unwrap_or_default();
                let caption = if caption.is_empty() { caption } else { html::caption(&caption) };
                caption + &matrix(excerpt, labels, &mut cells)
            }
            None => html::caption("⋯"),
        });
    }
    out + "</div>"
}

fn matrix(excerpt: &Excerpt, labels: &Labels, cells: &mut dyn Iterator<Item = String>) -> String {
    let rank = excerpt.stack.rank();
    let row_headers = rank >= 2 || !labels.rows.is_empty();
    // A vector continues on further lines rather than running off the page.
    let per_line = if rank == 1 && excerpt.cols.len() > 16 { 10 } else { excerpt.cols.len() };
    let mut out = html::table(1);
    for cols in excerpt.cols.chunks(per_line) {
        if rank > 0 {
            out += ROW;
            out += if row_headers { "<th></th>" } else { "" };
            out.extend(cols.iter().map(|col| {
                html::header(&col.map_or("⋯".into(), |col| escape(&labels.col(col)).into_owned()))
            }));
            out += "</tr>";
        }
        for row in &excerpt.rows {
            out += ROW;
            if row_headers {
                out += &html::header(&row.map_or("⋮".into(), |row| escape(&labels.row(row)).into_owned()));
            }
            for col in cols {
                let cell = row.and(*col).and_then(|_| cells.next());
                out += cell.as_deref().unwrap_or("<td style=\"padding:0\"></td>");
            }
            out += "</tr>";
        }
    }
    out + "</table>"
}
