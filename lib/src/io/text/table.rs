//! Finds the table in a sheet, under its title and header, and reads its numbers.

use super::number::{self, Evidence, is_missing, is_number, looks_like_value};
use super::rows::{Row, Sheet};
use crate::base::error::{bail, ensure};
use crate::{Result, Tensor};

/// From here on, an `f64` cannot hold every integer.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
const PICK_COLUMNS: &str = "Csv::new().columns([..]).load(path) reads only the columns that you name";

pub(super) struct Table<'a> {
    /// From its first row of values on.
    body: Sheet<'a>,
    header: Option<Row<'a>>,
    columns: Vec<usize>,
    /// How many fields a row must have, and how many it may fill.
    width: usize,
}

impl<'a> Table<'a> {
    /// The named columns, under the first row that has all of their names.
    pub fn with_columns(sheet: Sheet<'a>, names: &[String]) -> Result<Self> {
        let positions = |row: &Row| -> Option<Vec<usize>> {
            names.iter().map(|name| row.fields().position(|field| field.eq_ignore_ascii_case(name))).collect()
        };
        let mut rows = sheet.rows();
        let Some((columns, header)) = rows.find_map(|row| Some((positions(&row)?, row))) else {
            bail!("no line has all of the column names {names:?}");
        };
        let start = rows.next().map_or(sheet.text.len(), |row| row.start);
        Ok(Self { body: Sheet { start, ..sheet }, width: header.width(), header: Some(header), columns })
    }

    /// Every column that holds values.
    pub fn find(sheet: Sheet<'a>) -> Result<Self> {
        let is_values = |row: &Row| {
            row.fields().all(is_number) && !row.fields().all(is_missing) && !is_numbered_header(row)
        };
        let is_words = |row: &Row| !row.fields().any(looks_like_value) || is_numbered_header(row);
        let first = sheet
            .rows()
            .find(is_values)
            .or_else(|| sheet.rows().find(|row| !is_words(row) && row.width() > 1));
        let Some(first) = first else { bail!("it has no row of numbers") };

        // Above the first sound row, a row that is neither a title nor a header is data, and must not be lost.
        let (mut start, mut header) = (first.start, None);
        for row in sheet.rows().take_while(|row| row.start < first.start) {
            let is_note_for_value =
                header.is_some() && first.width() == 1 && row[0].split(' ').any(looks_like_value);
            if row.fields().all(is_missing) || is_note_for_value {
                start = start.min(row.start);
            } else if row.width() >= first.width() && is_words(&row) {
                (start, header) = (first.start, Some(row));
            } else if row.width() == first.width() {
                start = start.min(row.start);
            }
        }
        let body = Sheet { start, ..sheet };
        let mut filled = Vec::new();
        for row in body.rows().chain(header.iter().filter(|_| sheet.delimiter != b' ').cloned()) {
            filled.resize(filled.len().max(row.width().min(first.len())), false);
            filled.iter_mut().zip(row.fields()).for_each(|(filled, field)| *filled |= !field.is_empty());
            if filled.len() == first.len() && !filled.contains(&false) {
                break;
            }
        }
        // Empty columns around the table are margins, and a first one without a name labels the rows.
        let has_labels = header.as_ref().is_some_and(|header| header[0].is_empty() && filled.len() > 1);
        let left = filled.iter().position(|filled| *filled).unwrap_or(0).max(has_labels.into());
        Ok(Self { body, header, columns: (left..filled.len()).collect(), width: filled.len() })
    }

    /// Refuses `1,5` under a one-word heading: that is a column of decimals, or two columns under a title.
    pub fn check_commas_separate(&self, sheet: Sheet) -> Result<()> {
        let could_be_decimal =
            |row: &Row| row.len() == 2 && number::parse(&format!("{},{}", &row[0], &row[1]), ',').is_some();
        let heading = sheet.rows().take_while(|row| row.start < self.body.start).last();
        let is_heading_of_one =
            heading.is_some_and(|heading| heading.len() == 1 && !heading[0].starts_with("sep="));
        let is_one_column = || self.body.rows().all(|row| row.len() == 1 || could_be_decimal(&row));
        match self
            .body
            .rows()
            .take_while(|_| sheet.delimiter == b',' && is_heading_of_one)
            .find(could_be_decimal)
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
        for row in self.body.rows() {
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
        for row in self.body.rows() {
            crate::base::host::check_interrupt();
            for &column in &self.columns {
                values.push(parse(&row[column]).ok_or_else(|| row.error(self.not_a_number(&row, column)))?);
            }
            if row.len() < self.width || row.width() > self.width {
                return Err(row.error(format!(
                    "this row is {} wide, but the table is {}",
                    row.width(),
                    self.width
                )));
            }
        }
        Ok(values)
    }

    fn not_a_number(&self, row: &Row, column: usize) -> String {
        let field = &row[column];
        match &self.header {
            _ if is_number(field) => format!("`{field}` has another decimal mark than the rest of the table"),
            Some(header) => {
                format!("`{field:.40}` in column `{:.40}` is not a number; {PICK_COLUMNS}", &header[column])
            }
            None => format!("`{field:.40}` in column {} is not a number", column + 1),
        }
    }
}

/// `,0,1,2`, which pandas writes above columns that have no names.
fn is_numbered_header(row: &Row) -> bool {
    row.len() > 1
        && row[0].is_empty()
        && row.start == 0
        && row.fields().skip(1).zip(0..).all(|(field, number)| field.parse() == Ok(number))
}
