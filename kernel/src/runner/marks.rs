//! How a cell asks to be tested: its tags, and marker comments in its source.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::compare::{Skipped, Tolerance};
use super::document::Cell;
use super::options::{Options, parse_seconds, parse_tolerance};
use super::requirement::Requirement;

/// Starts a comment that lists tags, for editors that cannot set them.
const TAG_COMMENT: &str = "TENSORBOOK:";

#[derive(Clone)]
pub struct Marks {
    pub skip: bool,
    /// papermill reports even an expected error, so a cell that must fail is hidden from it in this way.
    skip_unless_failing: bool,
    pub compare: bool,
    pub must_fail: bool,
    pub requires: Vec<&'static Requirement>,
    pub timeout: Duration,
    pub tolerance: Tolerance,
    pub skipped: Vec<Skipped>,
}

impl Marks {
    /// What holds for each cell of a notebook unless the cell says otherwise.
    pub fn of_notebook(metadata: &Value, options: &Options) -> Result<Self> {
        let mut marks = Self {
            skip: false,
            skip_unless_failing: false,
            compare: !options.lax,
            must_fail: false,
            requires: Vec::new(),
            timeout: options.timeout,
            tolerance: options.tolerance,
            skipped: options.skip_compare.clone(),
        };
        tags(&metadata["tensorbook"])?.into_iter().try_for_each(|tag| marks.apply_known(tag))?;
        Ok(marks)
    }

    /// Adds a cell's own marks. As in nbval, a comment overrules a tag.
    pub fn for_cell(&self, cell: &Cell) -> Result<Self> {
        let mut marks = self.clone();
        for tag in tags(&cell.metadata)? {
            marks.apply(tag)?;
        }
        for comment in comments(&cell.source) {
            if let Some(list) = comment.strip_prefix(TAG_COMMENT) {
                list.split([' ', ','])
                    .filter(|tag| !tag.is_empty())
                    .try_for_each(|tag| marks.apply_known(tag))?;
            } else if comment.starts_with("NBVAL_") || comment == "PYTEST_VALIDATE_IGNORE_OUTPUT" {
                marks.apply(&comment.to_lowercase().replace('_', "-"))?;
            }
        }
        marks.skip |= marks.skip_unless_failing && !marks.must_fail;
        // Tools that know no requirements need a skip tag on such a cell; here the requirement decides.
        marks.skip &= marks.requires.len() == self.requires.len();
        Ok(marks)
    }

    fn apply_known(&mut self, tag: &str) -> Result<()> {
        ensure!(self.apply(tag)?, "unknown tag `{tag}`");
        Ok(())
    }

    /// Returns whether the tag is one of ours.
    fn apply(&mut self, tag: &str) -> Result<bool> {
        let bad_value = || format!("bad tag `{tag}`");
        match tag.split_once('=').unwrap_or((tag, "")) {
            ("nbval-skip", "") => self.skip = true,
            ("skip-execution", "") => self.skip_unless_failing = true,
            ("nbval-ignore-output" | "pytest-validate-ignore-output", "") => self.compare = false,
            ("nbval-check-output", "") => self.compare = true,
            ("nbval-raises-exception" | "raises-exception", "") => self.must_fail = true,
            ("skip-compare", name) => self.skipped.push(name.parse().with_context(bad_value)?),
            ("timeout", value) => self.timeout = parse_seconds(value).with_context(bad_value)?,
            ("rtol", value) => self.tolerance.rtol = Some(parse_tolerance(value).with_context(bad_value)?),
            ("atol", value) => self.tolerance.atol = parse_tolerance(value).with_context(bad_value)?,
            ("pixels", value) => self.tolerance.pixels = parse_tolerance(value).with_context(bad_value)?,
            _ => match Requirement::of_tag(tag) {
                Some(requirement) => self.requires.push(requirement),
                None => return Ok(false),
            },
        }
        Ok(true)
    }
}

fn tags(metadata: &Value) -> Result<Vec<&str>> {
    let tags = match &metadata["tags"] {
        Value::Null => Some(Vec::new()),
        tags => tags.as_array().and_then(|tags| tags.iter().map(Value::as_str).collect()),
    };
    tags.context("`tags` is not a list of strings")
}

/// The text of the comments that fill a line, in Rust's syntax or Python's.
fn comments(source: &str) -> impl Iterator<Item = &str> {
    let lines = source.lines().map(str::trim);
    lines
        .filter(|line| line.starts_with("//") || line.starts_with('#'))
        .map(|line| line.trim_start_matches(['/', '#']).trim())
}
