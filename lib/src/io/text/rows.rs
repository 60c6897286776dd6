//! Cuts text into rows of fields, and tells comments from data.

use std::collections::BTreeMap;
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
    /// Whether the user has said that every line that starts with `#` is a comment.
    pub skips_hashes: bool,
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
    /// The rows that are not blank and do not start with `#`: enough to tell what the table is like.
    pub fn plain_rows(self) -> impl Iterator<Item = Row<'a>> {
        self.rows().filter(|row| !row.starts_with_hash())
    }

    /// The rows that are not blank.
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        let Self { text, delimiter, start, skips_hashes } = self;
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
        rows.filter(move |row| {
            (row.width() > 0 || row.fields == [""][..]) && !(skips_hashes && row.starts_with_hash())
        })
    }

    /// The commonest number of fields in the first rows, and how many rows have it.
    pub fn usual_len(self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        for row in self.rows().filter(|row| !row.is_remark()).take(LINES_SAMPLED) {
            *counts.entry(row.len()).or_insert(0) += 1;
        }
        counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((0, 0))
    }
}

/// The delimiter that makes numbers of the first line that can be made into them, or else cuts the most lines alike.
pub(super) fn find_delimiter(text: &str) -> u8 {
    let sheet = |text, delimiter| Sheet { text, delimiter, start: 0, skips_hashes: false };
    let mut lines = text.lines().filter(|line| line.contains(char::is_alphanumeric)).take(LINES_SAMPLED);
    let is_numbers =
        |row: &Row| row.fields().all(is_number) && row.fields().filter(|field| !field.is_empty()).count() > 1;
    let of_numbers = lines.find_map(|line| {
        DELIMITERS
            .into_iter()
            .find(|&delimiter| sheet(line, delimiter).plain_rows().next().is_some_and(|row| is_numbers(&row)))
    });
    // A line of text, such as `3 4,5`, can pass for numbers, so the other lines must agree.
    if let Some(delimiter) = of_numbers.filter(|&delimiter| sheet(text, delimiter).usual_len().0 > 1) {
        return delimiter;
    }
    let (mut best, mut most) = (of_numbers.unwrap_or(b','), 0);
    for delimiter in DELIMITERS {
        let (len, count) = sheet(text, delimiter).usual_len();
        // Text has spaces of its own, so they separate fields only if nothing else does, and in every row alike.
        let is_even = || sheet(text, delimiter).plain_rows().take(LINES_SAMPLED).all(|row| row.len() == len);
        if len > 1 && count > most && (delimiter != b' ' || (most == 0 && is_even())) {
            (best, most) = (delimiter, count);
        }
    }
    best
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

    /// The text from its first character to the end of the file.
    fn rest(&self) -> &str {
        self.text[self.start..].trim_start_matches(['\r', '\n'])
    }

    fn preceding_text(&self) -> &str {
        &self.text[..self.text.len() - self.rest().len()]
    }

    /// Whether its first character is a `#` that is neither quoted nor part of a value such as `#N/A`.
    pub fn starts_with_hash(&self) -> bool {
        self.rest().trim_start().starts_with('#') && !is_spreadsheet_error(&self[0])
    }

    /// Whether it starts as comments are written, with `#` and then a space or more of them.
    pub fn is_remark(&self) -> bool {
        let after_hash = self.rest().trim_start().chars().nth(1);
        self.starts_with_hash() && after_hash.is_none_or(|next| next == '#' || next.is_whitespace())
    }

    pub fn follows_blank_line(&self) -> bool {
        let previous = self.preceding_text().lines().next_back();
        previous
            .is_some_and(|line| line.chars().all(|letter| letter.is_whitespace() || ",;|\"".contains(letter)))
    }

    /// For the last row of a file: whether a quote that is never closed has drawn later lines into it.
    pub fn has_open_quote(&self) -> bool {
        self.fields().any(|field| field.contains('\n')) && self.rest().matches('"').count() % 2 == 1
    }

    /// The number of the line on which it starts.
    pub fn line(&self) -> usize {
        1 + self.preceding_text().matches('\n').count()
    }

    pub fn error(&self, problem: impl fmt::Display) -> Error {
        Error::new(format!("line {}: {problem}", self.line()))
    }
}

/// A field that the row lacks is empty.
impl Index<usize> for Row<'_> {
    type Output = str;

    fn index(&self, column: usize) -> &str {
        self.fields.get(column).unwrap_or_default().trim()
    }
}
