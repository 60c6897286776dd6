//! Cuts text into rows of fields, leaving out blank rows and comments.

use std::fmt;
use std::ops::Index;

use csv::{ReaderBuilder, StringRecord};

use super::number::{is_number, is_spreadsheet_error};
use crate::Error;

/// In order of precedence: commas may be decimal marks between any of the others. A space is any run of them.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// How far down to look for a row of numbers.
const LINES_SAMPLED: usize = 1000;

/// A text, with how its fields are separated.
#[derive(Clone, Copy)]
pub(super) struct Sheet<'a> {
    pub text: &'a str,
    pub delimiter: u8,
    /// The byte at which reading starts.
    pub start: usize,
}

/// A row with its fields trimmed.
#[derive(Clone)]
pub(super) struct Row<'a> {
    text: &'a str,
    /// The byte at which it starts, or a blank line before it.
    pub start: usize,
    fields: StringRecord,
}

impl<'a> Sheet<'a> {
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        let Self { text, delimiter, start } = self;
        let rows: Box<dyn Iterator<Item = Row>> = if delimiter == b' ' {
            let mut end = start;
            Box::new(text[start..].split_inclusive('\n').map(move |line| {
                end += line.len();
                Row { text, start: end - line.len(), fields: line.split_ascii_whitespace().collect() }
            }))
        } else {
            let mut builder = ReaderBuilder::new();
            let reader = builder
                .delimiter(delimiter)
                .has_headers(false)
                .flexible(true)
                .from_reader(&text.as_bytes()[start..]);
            Box::new(reader.into_records().map(move |fields| {
                let fields = fields.expect("the text is UTF-8 and in memory, and rows may have any length");
                Row {
                    text,
                    start: start + fields.position().map_or(0, |position| position.byte() as usize),
                    fields,
                }
            }))
        };
        // A line of just `""` is how a missing value of a single column is written.
        rows.filter(|row| (row.width() > 0 || row.fields == [""][..]) && !is_comment(&row[0]))
    }
}

/// The delimiter that makes numbers of the first line that can be made into them.
pub(super) fn find_delimiter(text: &str) -> u8 {
    let lines = || {
        text.lines()
            .filter(|line| !is_comment(line) && line.contains(char::is_alphanumeric))
            .take(LINES_SAMPLED)
    };
    let splits = |text, delimiter| Sheet { text, delimiter, start: 0 }.rows().next();
    let of_numbers = |line| {
        DELIMITERS.into_iter().find(|delimiter| {
            splits(line, *delimiter).is_some_and(|row| row.len() > 1 && row.fields().all(is_number))
        })
    };
    let of_anything = |line| {
        DELIMITERS.into_iter().find(|delimiter| splits(line, *delimiter).is_some_and(|row| row.len() > 1))
    };
    // Where the last line is a single field, so is every other.
    let of_last = || lines().last().and_then(of_anything).unwrap_or(b',');
    lines().find_map(of_numbers).unwrap_or_else(of_last)
}

fn is_comment(text: &str) -> bool {
    text.trim_start().starts_with('#') && !is_spreadsheet_error(text.trim_start())
}

impl Row<'_> {
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.fields.iter().map(str::trim)
    }

    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// Its length without the empty fields at its end.
    pub fn width(&self) -> usize {
        self.len() - self.fields().rev().take_while(|field| field.is_empty()).count()
    }

    pub fn error(&self, problem: impl fmt::Display) -> Error {
        let from_row = self.text[self.start..].trim_start_matches(['\r', '\n']);
        let line = 1 + self.text[..self.text.len() - from_row.len()].matches('\n').count();
        Error::new(format!("line {line}: {problem}"))
    }
}

/// A field that the row lacks is empty.
impl Index<usize> for Row<'_> {
    type Output = str;

    fn index(&self, column: usize) -> &str {
        self.fields.get(column).unwrap_or_default().trim()
    }
}
