//! Named columns of numbers and text: the way from a CSV file into tensors.

use std::ops::Index;
use std::path::Path;

use indexmap::IndexMap;

use super::named::nearest_names;
use super::{Csv, save, text};
use crate::base::error::{OrPanic, bail, ensure};
use crate::{DType, Error, Result, Tensor};

/// Named columns of one length. A column of numbers is a tensor, and one of text can become category codes.
///
/// ```
/// # use tensorbook::prelude::*;
/// let birds = Table::new()
///     .with_text("species", ["wren", "owl", "wren"])?
///     .with_column("mass", Tensor::new([9.0, 400.0, 11.0]))?;
/// let (codes, names) = birds.categories("species")?;
/// assert_eq!(names, ["owl", "wren"]);
/// assert_eq!(birds["mass"].index(s![&codes.eq(1)]).mean().item::<f64>(), 10.0);
/// # Ok::<(), tensorbook::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Table {
    pub(crate) columns: IndexMap<String, Column>,
}

#[derive(Clone)]
pub(crate) struct Column {
    /// A vector, or why the column is text.
    pub numbers: Result<Tensor>,
    /// The fields as they were given. A column that was given as a tensor has none.
    pub fields: Option<Fields>,
}

/// Many short strings in one allocation.
#[derive(Clone, Default)]
pub(crate) struct Fields {
    text: String,
    ends: Vec<usize>,
}

impl Fields {
    pub fn push(&mut self, field: &str) {
        self.text += field;
        self.ends.push(self.text.len());
    }

    pub fn get(&self, row: usize) -> &str {
        &self.text[row.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[row]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|row| self.get(row))
    }
}

impl Column {
    fn len(&self) -> usize {
        match (&self.fields, &self.numbers) {
            (Some(fields), _) => fields.ends.len(),
            (None, numbers) => numbers.as_ref().map_or(0, Tensor::numel),
        }
    }

    /// The values as they are now, as text. A number keeps its spelling, such as `007`, if any program can read that.
    pub fn spelled(&self) -> Vec<String> {
        let Ok(numbers) = &self.numbers else {
            return self.fields.iter().flat_map(Fields::iter).map(str::to_owned).collect();
        };
        let mut spelled: Vec<String> = match numbers.dtype() {
            DType::Bool => numbers.iter::<bool>().map(|value| value.to_string()).collect(),
            DType::F64 => numbers.iter::<f64>().map(|value| format!("{value:?}")).collect(),
            dtype if dtype.is_float() => numbers.iter::<f32>().map(|value| format!("{value:?}")).collect(),
            _ => return numbers.iter::<i64>().map(|value| value.to_string()).collect(),
        };
        for (value, field) in spelled.iter_mut().zip(self.fields.iter().flat_map(Fields::iter)) {
            if field.parse::<f64>() == value.parse() {
                field.clone_into(value);
            }
        }
        spelled
    }
}

impl Table {
    /// A table with no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a CSV file, or one with another delimiter. [`Csv::load_table`] takes options.
    ///
    /// A column in which every field is a number or missing is `f64`, or `i64` if `f64` would round it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Csv::new().load_table_path(path.as_ref())
    }

    /// Writes a `.csv` or `.tsv` file with the header. An existing file is replaced in one step, or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_path(path.as_ref())
    }

    fn save_path(&self, path: &Path) -> Result<()> {
        save::save_with(path, &|extension, sink| match extension.to_lowercase().as_str() {
            "csv" => text::write_table(self, sink, b','),
            "tsv" => text::write_table(self, sink, b'\t'),
            _ => bail!("a table is saved as .csv or .tsv; for other formats, save its to_tensor([..])"),
        })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |(_, column)| column.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names of the columns, in order.
    pub fn names(&self) -> Vec<&str> {
        self.columns.keys().map(String::as_str).collect()
    }

    /// A column of numbers, in which a missing value is NaN. `table["name"]` gives it too, or panics.
    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.column(name)?.numbers.as_ref().map_err(|reason| {
            Error::new(format!(
                "column {name:?} is text ({reason}); use text({name:?}) or categories({name:?})"
            ))
        })
    }

    /// Any column as text, spelled as it was in the file.
    pub fn text(&self, name: &str) -> Result<Vec<String>> {
        let column = self.column(name)?;
        Ok(match &column.fields {
            Some(fields) => fields.iter().map(str::to_owned).collect(),
            None => column.spelled(),
        })
    }

    /// An `i64` code for each row, and the sorted names that the codes are positions in. Numbers sort by value.
    ///
    /// A missing field is a category of its own, so that no code is out of range.
    pub fn categories(&self, name: &str) -> Result<(Tensor, Vec<String>)> {
        let text = self.text(name)?;
        let mut names: IndexMap<&String, f64> = match &self.column(name)?.numbers {
            Ok(numbers) => text.iter().zip(numbers.iter()).collect(),
            Err(_) => text.iter().map(|field| (field, 0.0)).collect(),
        };
        names.sort_unstable_by(|a, a_value, b, b_value| a_value.total_cmp(b_value).then(a.cmp(b)));
        let codes: Vec<usize> = text.iter().filter_map(|field| names.get_index_of(field)).collect();
        Ok((Tensor::from_vec(codes, text.len()), names.into_keys().cloned().collect()))
    }

    /// Some columns of numbers, copied side by side as `[rows, columns]`.
    pub fn to_tensor(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Tensor> {
        let mut columns = Vec::new();
        for name in names {
            columns.push(self.get(name.as_ref())?);
        }
        Self::side_by_side(&columns)
    }

    fn side_by_side(columns: &[&Tensor]) -> Result<Tensor> {
        ensure!(!columns.is_empty(), "to_tensor: no column is named");
        Ok(Tensor::stack(columns, 1))
    }

    /// A copy of the rows that a mask picks, or a vector of positions such as `argsort` gives.
    #[must_use]
    #[track_caller]
    pub fn rows(&self, which: impl AsRef<Tensor>) -> Self {
        self.picked_rows(which.as_ref())
    }

    #[track_caller]
    fn picked_rows(&self, which: &Tensor) -> Self {
        assert!(which.ndim() == 1, "rows: expected a vector, not {}", which.describe());
        let rows = Tensor::arange(self.len()).indexed("rows", &crate::s![which.to(crate::Device::Cpu)]);
        let mut table = Self::new();
        for (name, column) in &self.columns {
            let numbers = column.numbers.as_ref().map(|all| all.index(crate::s![&rows]).named(name));
            let fields = column.fields.as_ref().map(|all| {
                let mut picked = Fields::default();
                rows.iter::<usize>().for_each(|row| picked.push(all.get(row)));
                picked
            });
            table.columns.insert(name.clone(), Column { numbers: numbers.map_err(Error::clone), fields });
        }
        table
    }

    /// A copy with a vector as one more column, or in place of the column of that name.
    pub fn with_column(&self, name: &str, values: impl AsRef<Tensor>) -> Result<Self> {
        self.with_numbers(name, values.as_ref())
    }

    fn with_numbers(&self, name: &str, values: &Tensor) -> Result<Self> {
        ensure!(values.ndim() == 1, "column {name:?} must be a vector, not {}", values.describe());
        let numbers = values.detach().moved_to(crate::Device::Cpu)?.clone().named(name);
        self.with(name, Column { numbers: Ok(numbers), fields: None })
    }

    /// As [`with_column`](Self::with_column), for text.
    pub fn with_text(&self, name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut fields = Fields::default();
        for value in values {
            fields.push(value.as_ref());
        }
        self.with(name, Column { numbers: Err(Error::new("it was given as text")), fields: Some(fields) })
    }

    fn with(&self, name: &str, column: Column) -> Result<Self> {
        let (ours, theirs) = (self.len(), column.len());
        ensure!(
            self.columns.is_empty() || ours == theirs,
            "column {name:?} has {theirs} rows, but the table has {ours}"
        );
        let mut table = self.clone();
        table.columns.insert(name.to_owned(), column);
        Ok(table)
    }

    fn column(&self, name: &str) -> Result<&Column> {
        match self.columns.get(name) {
            Some(column) => Ok(column),
            None => bail!("no column is named {name:?}; {}", nearest_names(name, self.names())),
        }
    }
}

impl Index<&str> for Table {
    type Output = Tensor;

    #[track_caller]
    fn index(&self, name: &str) -> &Tensor {
        self.get(name).or_panic("Table")
    }
}
