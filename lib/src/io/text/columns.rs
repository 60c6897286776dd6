//! Reads and writes a [`Table`], whose columns have names and may be text.

use super::Csv;
use super::number::{self, is_number};
use super::region::{EXACT_INTEGERS, Region, is_words, without_hash};
use super::rows::{Row, Sheet};
use crate::base::error::{bail, ensure};
use crate::io::foreign;
use crate::io::format::Sink;
use crate::io::table::{Column, Fields, Table};
use crate::{Result, Tensor};

/// How many rows a title above the header may take.
const TITLE_ROWS: usize = 20;

pub(super) fn read_table(options: &Csv, sheet: Sheet) -> Result<Table> {
    let region = match options.columns.as_slice() {
        [] => find_region(sheet)?,
        names => Region { holds_text: true, ..Region::with_columns(sheet, names)? },
    };
    if options.delimiter.is_none() && options.decimal.is_none() {
        region.check_commas_separate(sheet)?;
    }
    let mut all_fields = vec![Fields::default(); region.columns.len()];
    region.header.iter().try_for_each(check_encoding)?;
    region.each_row(&mut |row| {
        for (fields, &column) in all_fields.iter_mut().zip(&region.columns) {
            fields.push(unguarded(&row[column]));
        }
        check_encoding(row)
    })?;

    let columns = || region.columns.iter().copied().zip(&all_fields);
    let numeric = columns().filter(|(_, fields)| fields.iter().all(is_number)).map(|(column, _)| column);
    let numeric = Region { columns: numeric.collect(), ..region.clone() };
    let decimal = options.decimal.map_or_else(|| numeric.find_decimal_mark(), Ok)?;

    let mut table = Table::new();
    for (at, (&column, fields)) in region.columns.iter().zip(all_fields).enumerate() {
        let heading = region.header.as_ref().map(|header| match header.is_remark() {
            true => without_hash(&header[column]),
            false => unguarded(&header[column]),
        });
        let heading = options.columns.get(at).map(String::as_str).or(heading).unwrap_or_default();
        // An empty column without a name is a margin.
        if heading.is_empty() && fields.iter().all(str::is_empty) {
            continue;
        }
        let name = unused_name(&table, heading, column);
        let numbers = numbers_in(&fields, decimal).map(|numbers| numbers.named(&name)).map_err(|at| {
            let row = region.rows().nth(at).expect("each field came from a row");
            row.error(format!("`{:.40}` is not a number", &row[column]))
        });
        table.columns.insert(name, Column { numbers, fields: Some(fields) });
    }
    Ok(table)
}

/// Every column, under the header. A table that starts with numbers has none, or has it in a comment.
fn find_region(sheet: Sheet) -> Result<Region> {
    let usual_len = sheet.usual_len().0;
    let top: Vec<Row> =
        sheet.rows().filter(|row| !row.is_remark() && row.len() >= usual_len).take(TITLE_ROWS).collect();
    let Some(full) = top.iter().filter(|row| row.len() == usual_len).map(Row::width).max() else {
        bail!("it has no rows")
    };
    let first = &top[header_among(&top, full)];
    let (header, start) = if first.fields().all(is_number) && !is_words(first) {
        let above = sheet.rows().take_while(|row| row.start < first.start).last();
        (above.filter(|row| row.is_remark() && row.len() == first.len()), first.start)
    } else {
        let next = Sheet { start: first.start, ..sheet }.rows().nth(1);
        (Some(first.clone()), next.map_or(sheet.text.len(), |row| row.start))
    };
    let width = first.width().max(full);
    Ok(Region {
        body: Sheet { start, ..sheet },
        header,
        columns: (0..width).collect(),
        width,
        holds_text: true,
    })
}

/// The first row that is no title. `full` is how many fields the widest fills.
///
/// A row with several fields counts as a title only on good evidence, since it is then left out.
fn header_among(rows: &[Row], full: usize) -> usize {
    let first = rows.iter().position(|row| row.width() >= full.min(2)).unwrap_or(0);
    let is_names =
        |row: &Row| is_words(row) && row.fields().take(full).all(|field| !number::is_missing(field));
    let Some(named) = rows.iter().position(|row| row.width() >= full && is_names(row)) else { return first };
    let is_widest_yet = rows[..named].iter().all(|row| row.width() < full);
    let is_above_values = rows[named + 1..].iter().any(|row| !is_words(row));
    let is_apart = rows[named].follows_blank_line();
    if (is_widest_yet && is_apart) || (is_above_values && (is_widest_yet || is_apart)) {
        named
    } else {
        first
    }
}

fn check_encoding(row: &Row) -> Result<()> {
    match row.fields().find(|field| field.contains(char::REPLACEMENT_CHARACTER)) {
        Some(field) => Err(row.error(format!("`{field:.40}` is not UTF-8; save the file as \"CSV UTF-8\""))),
        None => Ok(()),
    }
}

/// A column without a name goes by its position, and a repeated name is numbered, as in `x.1`.
fn unused_name(table: &Table, heading: &str, column: usize) -> String {
    let wanted = if heading.is_empty() { column.to_string() } else { heading.to_owned() };
    let (mut name, mut repeats) = (wanted.clone(), 0);
    while table.columns.contains_key(&name) {
        repeats += 1;
        name = format!("{wanted}.{repeats}");
    }
    name
}

/// The fields as a vector, or the position of the first that is not a number.
fn numbers_in(fields: &Fields, decimal: char) -> Result<Tensor, usize> {
    let mut floats = Vec::new();
    for (at, field) in fields.iter().enumerate() {
        floats.push(number::parse(field, decimal).ok_or(at)?);
    }
    let len = floats.len();
    if floats.iter().any(|value| value.abs() >= EXACT_INTEGERS)
        && let Ok(integers) = fields.iter().map(str::parse).collect::<Result<Vec<i64>, _>>()
    {
        return Ok(Tensor::from_vec(integers, len));
    }
    Ok(Tensor::from_vec(floats, len))
}

/// Whether a spreadsheet would run this text as a formula, once any apostrophes before it are gone.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').trim_start().starts_with(['=', '+', '-', '@'])
        && text.parse::<f64>().is_err()
}

/// An apostrophe keeps a spreadsheet from running text.
fn guarded(text: &str) -> String {
    if is_formula(text) { format!("'{text}") } else { text.to_owned() }
}

fn unguarded(field: &str) -> &str {
    field.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(field)
}

pub(in crate::io) fn write_table(table: &Table, sink: &mut Sink, delimiter: u8) -> Result<()> {
    ensure!(!table.columns.is_empty(), "the table has no columns");
    // Naming `#` as the mark of comments has fields with one quoted, so that no reader skips their row.
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).comment(Some(b'#')).from_writer(sink);
    writer.write_record(table.columns.keys().map(|name| guarded(name))).map_err(foreign)?;
    let columns: Vec<Vec<String>> = table.columns.values().map(Column::spelled).collect();
    for row in 0..table.len() {
        crate::base::host::check_interrupt();
        writer.write_record(columns.iter().map(|column| guarded(&column[row]))).map_err(foreign)?;
    }
    Ok(writer.flush()?)
}
