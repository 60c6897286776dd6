//! Reading a notebook file, and saving new outputs into it.
//!
//! Saving replaces only the bytes of the values that changed, so the file keeps whatever layout and
//! metadata the tool that wrote it chose.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;

use super::output::{Multiline, Output};

const MAX_FILE_BYTES: u64 = 1 << 30;

pub struct Notebook {
    path: PathBuf,
    text: String,
    pub metadata: Value,
    /// The code cells that hold any code.
    pub cells: Vec<Cell>,
    /// The number and the text of each Markdown cell.
    pub prose: Vec<(usize, String)>,
}

pub struct Cell {
    /// Its position among cells of every kind, from 1, as in an editor's status bar.
    pub number: usize,
    pub source: String,
    pub metadata: Value,
    pub execution_count: Option<u64>,
    pub outputs: Vec<Output>,
    object: Object,
    /// Where its results repeat the execution count.
    result_counts: Vec<Range<usize>>,
}

impl Cell {
    pub fn has_run(&self) -> bool {
        self.execution_count.is_some() || !self.outputs.is_empty()
    }
}

/// What to save of one cell's run.
pub struct Revision<'a> {
    pub cell: &'a Cell,
    pub execution_count: Option<u64>,
    /// `None` keeps the saved outputs.
    pub outputs: Option<&'a [Output]>,
}

impl Notebook {
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(fs::metadata(path)?.len() <= MAX_FILE_BYTES, "the file is larger than 1 GiB");
        let text = fs::read_to_string(path).context("cannot read it as a notebook")?;
        let json = text.trim_start_matches('\u{feff}');
        let whole = serde_json::from_str(json).map_err(|error| explain_bad_json(json, &error))?;
        let root = Object::parse(&text, whole).context("it is not a notebook")?;
        match root.get::<u64>(&text, "nbformat")? {
            Some(4) => {}
            Some(old @ ..4) => {
                bail!("it is in nbformat {old}; convert it with `jupyter nbconvert --to notebook`")
            }
            Some(new) => bail!("it is in nbformat {new}, and only 4 is known"),
            None => bail!("it is not a notebook: it has no `nbformat`"),
        }
        ensure!(root.fields.contains_key("cells"), "it has no `cells`");
        let (mut cells, mut prose) = (Vec::new(), Vec::new());
        for (number, raw) in (1..).zip(root.list(&text, "cells")?) {
            cells.extend(read_cell(&text, raw, number).with_context(|| format!("cell {number} is broken"))?);
            prose.extend(read_prose(&text, raw).map(|source| (number, source)));
        }
        let metadata = root.get(&text, "metadata")?.unwrap_or_default();
        Ok(Self { path: path.to_owned(), text, metadata, cells, prose })
    }

    /// Replaces the file in one step, so that a crash leaves either the old one or the new.
    pub fn save(&self, revisions: &[Revision]) -> Result<()> {
        let text = self.revised(revisions)?;
        let path = self.path.canonicalize()?;
        let permissions = fs::metadata(&path)?.permissions();
        ensure!(!permissions.readonly(), "the file is read-only");
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
        file.write_all(text.as_bytes())?;
        file.as_file().set_permissions(permissions)?;
        file.as_file().sync_all()?;
        ensure!(fs::read(&path)? == self.text.as_bytes(), "the file was edited while it ran");
        file.persist(path)?;
        Ok(())
    }

    fn revised(&self, revisions: &[Revision]) -> Result<String> {
        let mut edits = Vec::new();
        for Revision { cell, execution_count, outputs } in revisions {
            let count = serde_json::to_string(execution_count)?;
            edits.push(cell.object.set("execution_count", &count));
            match outputs {
                Some(outputs) => edits.push(cell.object.set("outputs", &self.format(cell, outputs)?)),
                None => edits.extend(cell.result_counts.iter().map(|span| (span.clone(), count.clone()))),
            }
        }
        edits.sort_by_key(|(span, _)| span.start);
        let (mut text, mut copied) = (String::new(), 0);
        for (span, replacement) in edits {
            text.extend([&self.text[copied..span.start], &replacement]);
            copied = span.end;
        }
        Ok(text + &self.text[copied..])
    }

    /// Lays out `outputs` with the file's own indentation and line ends.
    fn format(&self, cell: &Cell, outputs: &[Output]) -> Result<String> {
        /// A cell's fields lie inside the notebook, its list of cells, and the cell.
        const FIELD_DEPTH: usize = 3;
        let mut value = serde_json::to_value(outputs)?;
        value.sort_all_objects();
        let fields = &self.text[cell.object.start + 1..];
        let line_break = &fields[..fields.len() - fields.trim_start().len()];
        let Some((_, margin)) = line_break.rsplit_once('\n') else { return Ok(value.to_string()) };
        let formatter = PrettyFormatter::with_indent(&margin.as_bytes()[..margin.len() / FIELD_DEPTH]);
        let mut bytes = Vec::new();
        value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))?;
        Ok(String::from_utf8(bytes)?.replace('\n', line_break))
    }
}

fn read_cell(text: &str, raw: &RawValue, number: usize) -> Result<Option<Cell>> {
    let object = Object::parse(text, raw)?;
    if object.get::<String>(text, "cell_type")?.context("it has no `cell_type`")? != "code" {
        return Ok(None);
    }
    let Multiline(source) = object.get(text, "source")?.context("it has no `source`")?;
    let outputs: Vec<_> = object.get(text, "outputs")?.unwrap_or_default();
    if source.trim().is_empty() && outputs.is_empty() {
        return Ok(None);
    }
    let mut result_counts = Vec::new();
    for output in object.list(text, "outputs")? {
        result_counts.extend(Object::parse(text, output)?.fields.remove("execution_count"));
    }
    let metadata = object.get(text, "metadata")?.unwrap_or_default();
    let execution_count = object.get(text, "execution_count")?;
    Ok(Some(Cell { number, source, metadata, execution_count, outputs, object, result_counts }))
}

fn read_prose(text: &str, raw: &RawValue) -> Option<String> {
    let object = Object::parse(text, raw).ok()?;
    let Multiline(source) = object.get(text, "source").ok()??;
    (object.get::<String>(text, "cell_type").ok()?? == "markdown").then_some(source)
}

fn explain_bad_json(text: &str, error: &serde_json::Error) -> anyhow::Error {
    if text.trim().is_empty() {
        anyhow!("the file is empty")
    } else if text.starts_with("version https://git-lfs") {
        anyhow!("it is a Git LFS pointer; fetch the notebook with `git lfs pull`")
    } else if let Some(line) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
        anyhow!("it has an unresolved merge conflict at line {}", line + 1)
    } else if error.is_eof() {
        anyhow!("the file is cut short: {error}")
    } else {
        anyhow!("it is not valid JSON: {error}")
    }
}

/// Where a JSON object and the values of its fields lie in the file's text.
struct Object {
    start: usize,
    fields: HashMap<String, Range<usize>>,
}

impl Object {
    /// `raw` must borrow from `text`.
    fn parse(text: &str, raw: &RawValue) -> Result<Self> {
        let span = |raw: &RawValue| {
            let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + raw.get().len()
        };
        ensure!(raw.get().starts_with('{'), "expected a JSON object");
        let fields: HashMap<String, &RawValue> = serde_json::from_str(raw.get())?;
        let fields = fields.into_iter().map(|(key, value)| (key, span(value))).collect();
        Ok(Self { start: span(raw).start, fields })
    }

    /// A field's value, or `None` where it is absent or null.
    fn get<T: DeserializeOwned>(&self, text: &str, key: &str) -> Result<Option<T>> {
        let Some(span) = self.fields.get(key) else { return Ok(None) };
        // By way of `Value`, since a position within the field would read as one within the file.
        let value = serde_json::from_str(&text[span.clone()]).and_then(serde_json::from_value);
        value.with_context(|| format!("bad `{key}`"))
    }

    fn list<'a>(&self, text: &'a str, key: &str) -> Result<Vec<&'a RawValue>> {
        let json = self.fields.get(key).map_or("null", |span| &text[span.clone()]);
        let items: Option<_> = serde_json::from_str(json).map_err(|_| anyhow!("`{key}` is not a list"))?;
        Ok(items.unwrap_or_default())
    }

    /// The edit that gives a field a new value.
    fn set(&self, key: &str, json: &str) -> (Range<usize>, String) {
        match self.fields.get(key) {
            Some(span) => (span.clone(), json.to_owned()),
            None => (self.start + 1..self.start + 1, format!("\"{key}\": {json},")),
        }
    }
}
