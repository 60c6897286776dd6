//! The text form of a tensor, for terminals and `println!`.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use unicode_width::UnicodeWidthStr;

use super::table::Labels;
use crate::Tensor;
use crate::render::draw::number::Format;
use crate::render::draw::terminal::{columns, pad};
use crate::render::summary::excerpt::{Excerpt, ends};
use crate::render::summary::facts::{Names, Summary, kind};
use crate::render::summary::source::Source;

/// How tensors print. The precision applies to tables in a notebook too.
///
/// ```
/// use tensorbook::prelude::*;
///
/// set_print_options(PrintOptions { precision: Some(2), ..PrintOptions::default() });
/// assert!(Tensor::new([1.0f32, 0.126]).to_string().ends_with("[1.00, 0.13]"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrintOptions {
    /// Digits after the point. With `None`, as many as the values need, up to four.
    pub precision: Option<usize>,
    /// A tensor with more elements than this is shortened.
    pub threshold: usize,
    /// How many rows and columns a shortened tensor keeps at each end.
    pub edge_items: usize,
    /// The column at which rows wrap.
    pub line_width: usize,
}

const DEFAULTS: PrintOptions =
    PrintOptions { precision: None, threshold: 1000, edge_items: 3, line_width: 100 };
static OPTIONS: Mutex<PrintOptions> = Mutex::new(DEFAULTS);

impl Default for PrintOptions {
    fn default() -> Self {
        DEFAULTS
    }
}

/// The print options in force.
pub fn print_options() -> PrintOptions {
    *OPTIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Sets the print options for the whole program.
pub fn set_print_options(options: PrintOptions) {
    *OPTIONS.lock().unwrap_or_else(PoisonError::into_inner) = options;
}

/// The facts of the tensor's card and its values in aligned columns; a 0-d tensor is just its number.
/// A precision, as in `{:.2}`, is honoured.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.shape().is_empty() {
            let number = nested(self, f.precision());
            let digits = number.trim_start_matches('-');
            return f.pad_integral(digits.len() == number.len(), "", digits);
        }
        let summary = Summary::new(self, Names::given(self));
        write!(f, "{}\n{}", summary.text(true), values(&summary.source, &Labels::default(), f.precision()))
    }
}

/// One line, such as `Tensor([[1, 2], [3, 4]], i64 [2, 2])`.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Tensor({}, {}", nested(self, f.precision()), kind(self))?;
        if self.device() != crate::Device::Cpu {
            write!(f, " on {}", self.device())?;
        }
        f.write_str(")")
    }
}

/// The values in nested brackets, on one line.
fn nested(tensor: &Tensor, precision: Option<usize>) -> String {
    if tensor.numel() == 0 {
        return "[]".into();
    }
    let options = print_options();
    let shortened = tensor.numel() > options.threshold;
    let mut room = options.threshold.max(1);
    let mut picks: Vec<_> = (tensor.shape().iter().rev())
        .map(|&len| {
            let kept =
                if shortened { len.min(options.edge_items.saturating_mul(2)).clamp(1, room) } else { len };
            room = (room / kept).max(1);
            ends(len, kept)
        })
        .collect();
    picks.reverse();

    let indices = picks.iter().fold(vec![Vec::new()], |heads, axis| {
        heads
            .iter()
            .flat_map(|head| axis.iter().flatten().map(move |&i| [head.as_slice(), &[i]].concat()))
            .collect()
    });
    let values = crate::render::summary::source::fetch(tensor, &indices);
    let format = Format::new(&values, precision.or(options.precision));
    nest(&picks, &mut values.iter().map(|&value| format.spell(value)))
}

fn nest(picks: &[Vec<Option<usize>>], cells: &mut dyn Iterator<Item = String>) -> String {
    let Some((axis, inner)) = picks.split_first() else { return cells.next().unwrap_or_default() };
    let items: Vec<String> =
        axis.iter().map(|pick| pick.map_or("...".into(), |_| nest(inner, cells))).collect();
    format!("[{}]", items.join(", "))
}

/// A tensor's values in aligned columns, shortened as the print options say.
pub(crate) fn values(source: &Source, labels: &Labels, precision: Option<usize>) -> String {
    let (tensor, options) = (&source.tensor, print_options());
    if tensor.numel() == 0 {
        return "[]".into();
    }
    let excerpt = if tensor.numel() <= options.threshold {
        Excerpt::whole(&tensor.shape())
    } else {
        let side = options.edge_items.clamp(1, 1000) * 2;
        Excerpt::new(&tensor.shape(), 4 * side * side, side, side)
    };
    let values = source.values(&excerpt.indices());
    let format = Format::new(&values, precision.or(options.precision));
    grid(&excerpt, labels, values.iter().map(|&value| format.spell(value)).collect())
}

/// Lays out one text for each index of `excerpt`: in brackets, or as a table if there are labels.
pub(crate) fn grid(excerpt: &Excerpt, labels: &Labels, cells: Vec<String>) -> String {
    let width = cells.iter().map(|cell| cell.width()).max().unwrap_or(0);
    let mut cells = cells.into_iter();
    let mut blocks = Vec::new();
    for facet in &excerpt.facets {
        let Some(facet) = facet else {
            blocks.push("...".to_owned());
            continue;
        };
        let mut row = |_| excerpt.cols.iter().map(|col| col.and_then(|_| cells.next())).collect();
        let rows: Vec<Option<Vec<Option<String>>>> =
            excerpt.rows.iter().map(|pick| pick.map(&mut row)).collect();
        blocks.extend(excerpt.stack.caption(*facet));
        blocks.push(match labels.is_empty() {
            true => bracketed(rows, width, excerpt.stack.rank()),
            false => labelled(rows, excerpt, labels),
        });
    }
    blocks.join("\n")
}

/// Rows of cells, with `None` for rows and cells that are left out.
type Rows = Vec<Option<Vec<Option<String>>>>;

fn bracketed(rows: Rows, width: usize, rank: usize) -> String {
    let depth = rank.min(2);
    let per_line = (print_options().line_width.saturating_sub(depth) / (width + 2)).max(1);
    let wrap = format!(",\n{:depth$}", "");
    let join = |row: Vec<Option<String>>| {
        let cells: Vec<String> =
            row.iter().map(|cell| cell.as_ref().map_or("...".into(), |c| pad(c, width))).collect();
        let text = cells.chunks(per_line).map(|line| line.join(", ")).collect::<Vec<_>>().join(&wrap);
        if depth == 0 { text } else { format!("[{text}]") }
    };
    let text = rows.into_iter().map(|row| row.map_or("...".into(), join)).collect::<Vec<_>>().join(",\n ");
    if depth == 2 { format!("[{text}]") } else { text }
}

fn labelled(rows: Rows, excerpt: &Excerpt, labels: &Labels) -> String {
    let gap = || "...".to_owned();
    let head = excerpt.cols.iter().map(|col| col.map_or_else(gap, |col| labels.col(col)));
    let mut table = vec![[String::new()].into_iter().chain(head).collect::<Vec<_>>()];
    for (pick, row) in excerpt.rows.iter().zip(rows) {
        let cells = row.into_iter().flatten().map(|cell| cell.unwrap_or_else(gap));
        table.push([pick.map_or_else(gap, |row| labels.row(row))].into_iter().chain(cells).collect());
    }
    columns(&table, 1)
}
