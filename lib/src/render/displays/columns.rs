//! A [`Table`]: its first and last rows, under each column's name and kind.

use std::collections::HashSet;
use std::fmt;

use super::page::{Page, ROOM, Render, bundle};
use super::text::print_options;
use crate::base::host::{Bundle, Show};
use crate::io::{Column, Table};
use crate::render::draw::html::{self, HEADER, ROW, RULE, clip_label, escape};
use crate::render::draw::number::{ExactValue, Format, counted, grouped};
use crate::render::draw::terminal::columns;
use crate::render::summary::facts::{Names, Summary};
use crate::render::summary::record::{Detail, record};

/// How many rows are shown at each end of a long table.
const EDGE_ROWS: usize = 5;
/// A table with no more rows than this is shown whole.
const WHOLE_ROWS: usize = 20;
const MOST_COLUMNS: usize = 30;
/// About the bytes that a cell takes.
const CELL_BYTES: usize = 130;

/// One column as it is shown.
struct Shown {
    name: String,
    kind: String,
    /// How many values are missing or distinct.
    remark: String,
    cells: Vec<String>,
    is_text: bool,
}

impl Shown {
    /// `None` among the rows stands for those left out.
    fn new(name: &str, column: &Column, rows: &[Option<usize>]) -> Self {
        let cells =
            |spell: &dyn Fn(usize) -> String| rows.iter().map(|row| row.map_or("⋮".into(), spell)).collect();
        let name = clip_label(name);
        let Ok(numbers) = &column.numbers else {
            let fields = column.fields.as_ref().expect("text has fields");
            let remark = format!("{} distinct", grouped(fields.iter().collect::<HashSet<_>>().len()));
            let cells = cells(&|row| clip_label(fields.get(row)));
            return Self { name, kind: "text".into(), remark, cells, is_text: true };
        };
        let value = |row: usize| ExactValue::new(numbers.scalar_at(&row), numbers.dtype());
        let values: Vec<ExactValue> = rows.iter().flatten().map(|&row| value(row)).collect();
        let is_whole = !numbers.dtype().is_float()
            || (numbers.isnan() | numbers.eq(numbers.floor())).all().item::<bool>();
        let format = Format::new(&values, if is_whole { Some(0) } else { print_options().precision });
        let missing: usize = numbers.isnan().sum().item();
        let remark = if missing == 0 { String::new() } else { format!("{} missing", grouped(missing)) };
        let cells = cells(&|row| format.spell(value(row)));
        Self { name, kind: numbers.dtype().to_string(), remark, cells, is_text: false }
    }
}

impl Render for Table {
    fn page(&self, room: usize) -> Page {
        let len = self.len();
        let rows: Vec<Option<usize>> = match len {
            ..=WHOLE_ROWS => (0..len).map(Some).collect(),
            _ => (0..EDGE_ROWS).map(Some).chain([None]).chain((len - EDGE_ROWS..len).map(Some)).collect(),
        };
        let most = (room / CELL_BYTES / (rows.len() + 3)).clamp(1, MOST_COLUMNS);
        let shown: Vec<Shown> =
            self.columns.iter().take(most).map(|(name, column)| Shown::new(name, column, &rows)).collect();
        let numbers: Vec<String> =
            rows.iter().map(|row| row.map_or("⋮".into(), |row| row.to_string())).collect();
        let mut page = Page {
            view: "columns",
            title: Some(format!("Table: {}, {}", counted(len, "row"), counted(self.columns.len(), "column"))),
            text: as_text(&shown, &numbers),
            html: as_html(&shown, &numbers),
            ..Page::default()
        };
        // Notebook tests compare the text as labels, and the numbers within a tolerance.
        for (column, Shown { name, cells, .. }) in self.columns.values().zip(&shown) {
            page.labels.push(name.clone());
            match &column.numbers {
                Ok(numbers) => {
                    page.records.push(record(&Summary::new(numbers, Names::default()), Detail::Brief))
                }
                Err(_) => page.labels.extend_from_slice(cells),
            }
        }
        if shown.len() < self.columns.len() {
            page.note(&format!("Showing the first {} columns; names() lists them all.", shown.len()));
        }
        page.framed()
    }
}

fn as_text(shown: &[Shown], numbers: &[String]) -> String {
    let line = |label: &str, cell: &dyn Fn(&Shown) -> &String| {
        [label.to_owned()].into_iter().chain(shown.iter().map(|column| cell(column).clone())).collect()
    };
    let mut lines: Vec<Vec<String>> =
        vec![line("", &|column| &column.name), line("", &|column| &column.kind)];
    if shown.iter().any(|column| !column.remark.is_empty()) {
        lines.push(line("", &|column| &column.remark));
    }
    for (row, number) in numbers.iter().enumerate() {
        lines.push(line(number, &|column| &column.cells[row]));
    }
    columns(&lines, 0)
}

fn as_html(shown: &[Shown], numbers: &[String]) -> String {
    let align = |column: &Shown| if column.is_text { "text-align:left" } else { "text-align:right" };
    let mut out = format!("{}{ROW}<th></th>", html::table(0));
    for column in shown {
        let (align, name) = (align(column), escape(&column.name));
        out += &format!("<th style=\"padding:2px 7px 0;white-space:nowrap;{align}\">{name}</th>");
    }
    out += &format!("</tr>{ROW}<th></th>");
    for column in shown {
        let (align, Shown { kind, remark, .. }) = (align(column), column);
        out += &format!(
            "<th style=\"{HEADER};font-size:11px;vertical-align:top;border-bottom:{RULE};{align}\">\
             {kind}<br>{remark}</th>"
        );
    }
    for (row, number) in numbers.iter().enumerate() {
        out += &format!("</tr>{ROW}{}", html::header(number));
        for column in shown {
            let (align, cell) = (align(column), escape(&column.cells[row]));
            let cell = if !column.is_text && cell == "NaN" { html::dim(&cell).into() } else { cell };
            out += &format!("<td style=\"padding:2px 7px;white-space:nowrap;{align}\">{cell}</td>");
        }
    }
    out + "</tr></table>"
}

impl Show for Table {
    fn show(&self) -> Bundle {
        bundle(self)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.page(ROOM).text)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
