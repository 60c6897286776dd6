//! Values as an HTML table.

use super::text::print_options;
use crate::render::draw::color::Scale;
use crate::render::draw::html::{self, HEADER, ROW, escape};
use crate::render::draw::number::{ExactValue, Format, brief};
use crate::render::summary::excerpt::Excerpt;
use crate::render::summary::source::Source;

/// The user's names for the rows and columns of the last two axes. Each list is empty or complete.
#[derive(Clone, Default)]
pub(crate) struct Labels {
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
pub(crate) fn label(labels: &[String], index: usize) -> String {
    labels.get(index).map_or_else(|| index.to_string(), |label| html::clip_label(label))
}

/// About the bytes that a cell takes.
pub(crate) const CELL_BYTES: usize = 110;

/// The elements of `excerpt`, coloured, each with its index and exact value on hover.
pub(crate) fn values(
    source: &Source,
    excerpt: &Excerpt,
    labels: &Labels,
    scale: &Scale,
    precision: Option<usize>,
) -> String {
    let indices = excerpt.indices();
    let values = source.values(&indices);
    let format = Format::new(&values, precision.or(print_options().precision));
    let texts: Vec<String> = values.iter().map(|&value| format.spell(value)).collect();
    let cell = |((index, value), text): ((&Vec<usize>, &ExactValue), &String)| {
        let (exact, color) = (value.exact(), scale.tint(value.to_f64()));
        let (polar, arrow) = polar(*value).unwrap_or_default();
        format!(
            "<td title=\"{index:?} = {exact}{polar}\" style=\"padding:4px 7px;background:{color};\
             color:{}\">{text}{arrow}</td>",
            color.ink()
        )
    };
    let digits = texts.iter().map(String::len).max().unwrap_or(0);
    grid(excerpt, labels, digits, indices.iter().zip(&values).zip(&texts).map(cell).collect())
}

/// For a complex value with a direction: its size and phase in words, and an arrow that points that way.
fn polar(value: ExactValue) -> Option<(String, String)> {
    let phase = value.phase().filter(|phase| !phase.is_nan() && value.to_f64() != 0.0)?;
    let arrow = ['→', '↗', '↑', '↖', '←', '↙', '↓', '↘'][(phase / 45.0).round().rem_euclid(8.0) as usize];
    Some((format!(", size {}, phase {}°", brief(value.to_f64()), brief(phase)), format!("&nbsp;{arrow}")))
}

/// Lays out one `td` for each index of `excerpt`: a table with headers for each matrix, and a note on what is
/// left out. Every column has room for `digits` characters.
pub(crate) fn grid(excerpt: &Excerpt, labels: &Labels, digits: usize, cells: Vec<String>) -> String {
    let mut cells = cells.into_iter();
    let mut out = String::from("<div>");
    for facet in &excerpt.facets {
        out += &html::beside(&match facet {
            Some(facet) => {
                let caption =
                    excerpt.stack.caption(*facet).map_or_else(String::new, |text| html::caption(&text));
                caption + &matrix(excerpt, labels, digits, &mut cells)
            }
            None => html::caption("⋯"),
        });
    }
    out + "</div>" + &excerpt.omission().map_or_else(String::new, |note| html::note(&note))
}

fn matrix(
    excerpt: &Excerpt,
    labels: &Labels,
    digits: usize,
    cells: &mut dyn Iterator<Item = String>,
) -> String {
    let rank = excerpt.stack.rank();
    let row_headers = rank >= 2 || !labels.rows.is_empty();
    // A vector continues on further lines rather than running off the page.
    let per_line = match excerpt.cols.len() {
        7.. if rank == 1 && digits > 12 => 5,
        17.. if rank == 1 => 10,
        all => all,
    };
    let width = (digits.max(2) as f64 * 7.25).ceil();
    let col_header = |col: &Option<usize>| match col {
        Some(col) => format!("<th style=\"{HEADER};min-width:{width}px\">{}</th>", escape(&labels.col(*col))),
        None => html::header("⋯"),
    };
    let mut out = html::table(1);
    for cols in excerpt.cols.chunks(per_line) {
        if rank > 0 {
            out += ROW;
            out += if row_headers { "<th></th>" } else { "" };
            out.extend(cols.iter().map(col_header));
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
