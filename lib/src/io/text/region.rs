//! Finds the table in a sheet, under its title and header, and reads its numbers.

use super::number::{self, Evidence, is_missing, is_number, looks_like_value};
use super::rows::{Row, Sheet};
use crate::base::error::{bail, ensure};
use crate::{Result, Tensor};

/// From here on, an `f64` cannot hold every integer.
pub(super) const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
const PICK_COLUMNS: &str = "Csv::new().columns([..]).load(path) reads only the columns that you name, and Table::load reads text too";

/// Where a table is in its sheet.
#[derive(Clone)]
pub(super) struct Region<'a> {
    /// From its first row of values on.
    pub body: Sheet<'a>,
    pub header: Option<Row<'a>>,
    pub columns: Vec<usize>,
    /// How many fields a row must have, and how many it may fill.
    pub width: usize,
    /// Whether text is data too, and not only numbers.
    pub holds_text: bool,
}

impl<'a> Region<'a> {
    /// The named columns, under the first row that has all of their names.
    pub fn with_columns(sheet: Sheet<'a>, names: &[String]) -> Result<Self> {
        let positions = |row: &Row| -> Option<Vec<usize>> {
            let position = |name: &String| {
                let is_name = |field: &str| field.eq_ignore_ascii_case(name);
                row.fields().position(|field| is_name(field) || is_name(without_hash(field)))
            };
            names.iter().map(position).collect()
        };
        // `numpy.savetxt` writes its header as a comment, but another comment may happen to have the names.
        let usual_len = sheet.usual_len().0;
        let mut rows = sheet.rows().filter(|row| !row.is_remark() || row.len() == usual_len);
        let Some((columns, header)) = rows.find_map(|row| Some((positions(&row)?, row))) else {
            bail!("no line has all of the column names {names:?}");
        };
        let body = Sheet { start: rows.next().map_or(sheet.text.len(), |row| row.start), ..sheet };
        Ok(Self { body, width: header.width(), header: Some(header), columns, holds_text: false })
    }

    /// Every column that holds values.
    pub fn find(sheet: Sheet<'a>) -> Result<Self> {
        let is_values = |row: &Row| {
            row.fields().all(is_number) && !row.fields().all(is_missing) && !is_numbered_header(row)
        };
        let first = sheet
            .plain_rows()
            .find(is_values)
            .or_else(|| sheet.rows().find(|row| !row.is_remark() && !is_words(row) && row.width() > 1));
        let Some(first) = first else { bail!("it has no row of numbers") };
        let (header, start) = find_header(sheet, &first);
        let body = Sheet { start, ..sheet };
        let mut filled = Vec::new();
        let named = header.iter().filter(|_| sheet.delimiter != b' ').cloned();
        for row in body.plain_rows().chain(named).chain([first.clone()]) {
            filled.resize(filled.len().max(row.width().min(first.len())), false);
            filled.iter_mut().zip(row.fields()).for_each(|(filled, field)| *filled |= !field.is_empty());
            if filled.len() == first.len() && !filled.contains(&false) {
                break;
            }
        }
        // Empty columns around the table are margins, and a first one without a name labels the rows.
        let has_labels = header.as_ref().is_some_and(|header| header[0].is_empty() && filled.len() > 1);
        let left = filled.iter().position(|filled| *filled).unwrap_or(0).max(has_labels.into());
        let (columns, width) = ((left..filled.len()).collect(), filled.len());
        Ok(Self { body, header, columns, width, holds_text: false })
    }

    /// The rows of data.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        self.body.rows().filter(|row| !is_comment(row, self.body.delimiter, self.width, self.holds_text))
    }

    /// Calls `visit` with each row of data, and checks that the row has the table's fields.
    pub fn each_row(&self, visit: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut rows = self.rows().peekable();
        while let Some(row) = rows.next() {
            crate::base::host::check_interrupt();
            if rows.peek().is_none() && row.has_open_quote() {
                return Err(row.error("a quote opens here and is never closed"));
            }
            visit(&row)?;
            if row.len() < self.width || row.width() > self.width {
                let (ours, theirs) = (row.width(), self.width);
                return Err(row.error(format!("this row is {ours} wide, but the table is {theirs}")));
            }
        }
        Ok(())
    }

    /// Refuses `1,5` under a one-word heading: that is a column of decimals, or two columns under a title.
    pub fn check_commas_separate(&self, sheet: Sheet) -> Result<()> {
        let could_be_decimal =
            |row: &Row| row.len() == 2 && number::parse(&format!("{},{}", &row[0], &row[1]), ',').is_some();
        let heading = sheet.plain_rows().take_while(|row| row.start < self.body.start).last();
        let is_heading_of_one =
            heading.is_some_and(|heading| heading.len() == 1 && !heading[0].starts_with("sep="));
        let is_one_column = || self.rows().all(|row| row.len() == 1 || could_be_decimal(&row));
        match self.rows().take_while(|_| sheet.delimiter == b',' && is_heading_of_one).find(could_be_decimal)
        {
            Some(row) if is_one_column() => Err(row.error(format!(
                "`{},{}` may be one number or two; say which with Csv::new().decimal(',') or .delimiter(',')",
                &row[0], &row[1]
            ))),
            _ => Ok(()),
        }
    }

    /// The decimal mark, by the first field that leaves no doubt.
    pub fn find_decimal_mark(&self) -> Result<char> {
        let mut doubtful = None;
        for row in self.rows() {
            for field in self.columns.iter().map(|column| &row[*column]) {
                match number::evidence(field) {
                    Evidence::Mark(mark) => return Ok(mark),
                    Evidence::Ambiguous if doubtful.is_none() => {
                        doubtful = Some((field.to_owned(), row.clone()))
                    }
                    _ => {}
                }
            }
        }
        // Semicolons go with decimal commas, and the other delimiters with decimal points.
        let usual = if self.body.delimiter == b';' { ',' } else { '.' };
        match doubtful {
            Some((field, row)) if !field.contains(usual) => Err(row.error(format!(
                "the mark in `{field}` may be decimal or may group thousands; \
                 say which with Csv::new().decimal('.') or .decimal(',')"
            ))),
            _ => Ok(usual),
        }
    }

    pub fn read(&self, decimal: char) -> Result<Tensor> {
        ensure!(!self.columns.is_empty(), "it has no column of numbers");
        let floats = self.values(|field| number::parse(field, decimal))?;
        let shape = [floats.len() / self.columns.len(), self.columns.len()];
        if floats.iter().any(|value| value.abs() >= EXACT_INTEGERS)
            && let Ok(integers) = self.values(|field| field.parse::<i64>().ok())
        {
            return Ok(Tensor::from_vec(integers, shape));
        }
        Ok(Tensor::from_vec(floats, shape))
    }

    fn values<T>(&self, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.each_row(&mut |row| {
            for &column in &self.columns {
                values.push(parse(&row[column]).ok_or_else(|| row.error(self.not_a_number(row, column)))?);
            }
            Ok(())
        })?;
        Ok(values)
    }

    fn not_a_number(&self, row: &Row, column: usize) -> String {
        let field = &row[column];
        if is_number(field) {
            return format!("`{field}` has another decimal mark than the rest of the table");
        }
        let mut message = match &self.header {
            Some(header) => {
                format!("`{field:.40}` in column `{:.40}` is not a number; {PICK_COLUMNS}", &header[column])
            }
            None => format!("`{field:.40}` in column {} is not a number", column + 1),
        };
        if row.starts_with_hash() {
            message += ". If this line is a comment, use Csv::new().skip_comments()";
        } else if is_words(row) && row.start == self.body.start {
            message +=
                &format!(". If this line is part of the header, use Csv::new().skip_lines({})", row.line());
        }
        message
    }
}

/// The header above the `first` sound row, and where the data starts. What lies between the two is data too.
fn find_header<'a>(sheet: Sheet<'a>, first: &Row) -> (Option<Row<'a>>, usize) {
    let (mut header, mut start, width) = (None::<Row>, first.start, first.width());
    for row in sheet.rows().take_while(|row| row.start < first.start) {
        let is_under_header = header.as_ref().is_some_and(|header| header.width() == width);
        let is_preamble = row.starts_with_hash() && header.is_none() && (row.is_remark() || is_words(&row));
        if is_preamble || is_comment(&row, sheet.delimiter, width, false) || is_rule(&row) {
            continue;
        }
        let is_note_for_value = header.is_some() && width == 1 && row[0].split(' ').any(looks_like_value);
        let is_value = row.fields().all(is_missing) || is_note_for_value;
        let has_names = row.fields().any(|field| field.contains(char::is_alphanumeric));
        let could_be_header = !is_value && has_names && row.width() >= width && is_words(&row);
        // What seemed to be the header was a title, if a blank line sets it apart.
        if could_be_header && (!is_under_header || row.follows_blank_line()) {
            (header, start) = (Some(row), first.start);
        } else if is_value || is_under_header || row.width() == width {
            start = start.min(row.start);
        }
    }
    (header, start)
}

/// Whether a row is to be skipped. One that starts with `#` is not, if it could be a row of the table.
fn is_comment(row: &Row, delimiter: u8, width: usize, holds_text: bool) -> bool {
    if !row.starts_with_hash() {
        return false;
    }
    let has_fields = row.len() >= width && row.width() <= width;
    let is_prose = match (delimiter, width) {
        (b' ', _) | (_, 1) => row.is_remark(),
        _ => row.is_remark() && !holds_text && !row.fields().skip(1).any(is_number),
    };
    !has_fields || is_prose
}

pub(super) fn is_words(row: &Row) -> bool {
    !row.fields().any(looks_like_value) || is_numbered_header(row)
}

/// `----,----`, which underlines a header.
fn is_rule(row: &Row) -> bool {
    row.fields().all(|field| field.len() >= 3 && field.chars().all(|letter| "-=".contains(letter)))
}

/// A name in a header that is written as a comment.
pub(super) fn without_hash(name: &str) -> &str {
    name.strip_prefix("# ").unwrap_or(name)
}

/// `,0,1,2`, which pandas writes above columns that have no names.
fn is_numbered_header(row: &Row) -> bool {
    row.len() > 1
        && row[0].is_empty()
        && row.start == 0
        && row.fields().skip(1).zip(0..).all(|(field, number)| field.parse() == Ok(number))
}
