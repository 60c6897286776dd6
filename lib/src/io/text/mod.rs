//! Tables of numbers as text, as spreadsheets, pandas and `numpy.savetxt` write them.

mod columns;
mod number;
mod region;
mod rows;

use std::fmt::Debug;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use super::Table;
use super::file::{failure, open_file};
use super::format::Sink;
use super::save::Content;
use crate::base::error::{bail, ensure};
use crate::{DType, Result, Tensor};
pub(super) use columns::write_table;
use region::Region;
use rows::Sheet;

/// Reads a table of text where [`Tensor::load`] cannot tell how, or reads only some of its columns.
///
/// ```no_run
/// # use tensorbook::prelude::*;
/// let petals = Csv::new().columns(["petal length", "petal width"]).load("iris.csv")?;
/// # Ok::<(), tensorbook::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Csv {
    delimiter: Option<char>,
    decimal: Option<char>,
    columns: Vec<String>,
    skip_lines: usize,
    skip_comments: bool,
}

impl Csv {
    /// Whatever is not set is found from the file.
    pub fn new() -> Self {
        Self::default()
    }

    /// What separates fields. A space stands for any run of spaces and tabs.
    pub fn delimiter(self, delimiter: char) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// The decimal mark, `.` or `,`. The other may then group thousands.
    pub fn decimal(self, mark: char) -> Self {
        Self { decimal: Some(mark), ..self }
    }

    /// Reads only the columns with these names in the header, in this order.
    pub fn columns(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { columns: names.into_iter().map(|name| name.as_ref().to_owned()).collect(), ..self }
    }

    /// Leaves out the first lines, such as a header that is made of numbers.
    pub fn skip_lines(self, count: usize) -> Self {
        Self { skip_lines: count, ..self }
    }

    /// Leaves out every line that starts with `#`. Otherwise one that has the table's fields is data.
    pub fn skip_comments(self) -> Self {
        Self { skip_comments: true, ..self }
    }

    /// The table with its names and its text.
    pub fn load_table(&self, path: impl AsRef<Path>) -> Result<Table> {
        self.load_table_path(path.as_ref())
    }

    pub(super) fn load_table_path(&self, path: &Path) -> Result<Table> {
        let read = || columns::read_table(self, self.sheet(&self.text(&open_file(path)?)?));
        read().map_err(|error| failure(path, error))
    }

    /// The table, as `[rows, columns]`.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Tensor> {
        self.load_path(path.as_ref())
    }

    fn load_path(&self, path: &Path) -> Result<Tensor> {
        open_file(path).and_then(|file| self.read(&file)).map_err(|error| failure(path, error))
    }

    pub(super) fn read(&self, file: &File) -> Result<Tensor> {
        let text = self.text(file)?;
        let sheet = self.sheet(&text);
        let region = match self.columns.as_slice() {
            [] => Region::find(sheet)?,
            names => Region::with_columns(sheet, names)?,
        };
        if self.delimiter.is_none() && self.decimal.is_none() {
            region.check_commas_separate(sheet)?;
        }
        region.read(self.decimal.map_or_else(|| region.find_decimal_mark(), Ok)?)
    }

    fn text(&self, mut file: &File) -> Result<String> {
        ensure!(
            self.decimal.is_none_or(|mark| matches!(mark, '.' | ',')),
            "the decimal mark must be `.` or `,`"
        );
        ensure!(self.delimiter.is_none_or(|delimiter| delimiter.is_ascii()), "the delimiter must be ASCII");
        crate::storage::check_available(file.metadata()?.len() as usize)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        Ok(if text.contains('\n') { text.into_owned() } else { text.replace('\r', "\n") })
    }

    fn sheet<'a>(&self, text: &'a str) -> Sheet<'a> {
        let start = text.split_inclusive('\n').take(self.skip_lines).map(str::len).sum();
        let delimiter = match (self.delimiter, rows::find_delimiter(&text[start..])) {
            (Some(given), _) => given as u8,
            (None, b',') if self.decimal == Some(',') && !text.contains('"') => b';',
            (None, found) => found,
        };
        Sheet { text, delimiter, start, skips_hashes: self.skip_comments }
    }
}

/// Whether a file that starts like this could be text.
pub(super) fn could_start(bytes: &[u8]) -> bool {
    encoding_rs::Encoding::for_bom(bytes).is_some()
        || bytes.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

/// A vector becomes one column.
pub(super) fn write(content: Content, sink: &mut Sink, delimiter: char) -> Result<()> {
    let tensor = content.one()?;
    let columns = match *tensor.dims() {
        [] | [(1..)] => 1,
        [(1..), columns @ (1..)] => columns,
        _ => {
            bail!("a table has two axes at most and some values, but this is {}; use .npy", tensor.describe())
        }
    };
    // Each float is written with the fewest digits that give it back.
    match tensor.dtype() {
        dtype if dtype.is_complex() => {
            bail!("a table holds real numbers, not {dtype}; save view_as_real(), or use .npy")
        }
        DType::F64 => write_rows(&tensor.to_vec::<f64>(), columns, delimiter, sink),
        dtype if dtype.is_float() => write_rows(&tensor.to_vec::<f32>(), columns, delimiter, sink),
        _ => write_rows(&tensor.to_vec::<i64>(), columns, delimiter, sink),
    }
}

fn write_rows(values: &[impl Debug], columns: usize, delimiter: char, sink: &mut Sink) -> Result<()> {
    for (count, value) in (1usize..).zip(values) {
        write!(sink, "{value:?}{}", if count.is_multiple_of(columns) { '\n' } else { delimiter })?;
    }
    Ok(())
}
