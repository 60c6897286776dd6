//! What came of a run: the one model that every report is made from.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::output::Output;

pub struct NotebookOutcome {
    pub path: PathBuf,
    pub elapsed: Duration,
    pub cells: Vec<CellOutcome>,
    /// Why the notebook could not be read, run or saved.
    pub error: Option<String>,
}

pub struct CellOutcome {
    pub number: usize,
    pub source: String,
    pub elapsed: Duration,
    pub verdict: Verdict,
    /// The outputs are kept only for a failed or updated cell.
    pub saved: Vec<Output>,
    pub new: Vec<Output>,
}

pub enum Verdict {
    /// It ran as it should, and its outputs match.
    Passed,
    /// It ran as it should; its outputs are ignored, or none were saved.
    NotCompared,
    /// Its new outputs were saved.
    Updated,
    /// It did not run, for this reason.
    Skipped(String),
    Failed(Failure),
}

pub struct Failure {
    /// One line.
    pub summary: String,
    /// A diff or a traceback.
    pub details: String,
}

impl NotebookOutcome {
    pub fn tally(&self) -> Tally {
        Tally::of(std::slice::from_ref(self))
    }
}

/// How many cells met each fate.
#[derive(Default)]
pub struct Tally {
    pub passed: usize,
    pub not_compared: usize,
    pub updated: usize,
    pub skipped: usize,
    pub failed: usize,
    pub broken_notebooks: usize,
}

impl Tally {
    pub fn of(notebooks: &[NotebookOutcome]) -> Self {
        let broken_notebooks = notebooks.iter().filter(|notebook| notebook.error.is_some()).count();
        let mut tally = Self { broken_notebooks, ..Self::default() };
        for cell in notebooks.iter().flat_map(|notebook| &notebook.cells) {
            match cell.verdict {
                Verdict::Passed => tally.passed += 1,
                Verdict::NotCompared => tally.not_compared += 1,
                Verdict::Updated => tally.updated += 1,
                Verdict::Skipped(_) => tally.skipped += 1,
                Verdict::Failed(_) => tally.failed += 1,
            }
        }
        tally
    }

    /// The worst that happened, in a word.
    pub fn status(&self) -> Status {
        match self {
            Self { broken_notebooks: 1.., .. } => Status::Error,
            Self { failed: 1.., .. } => Status::Failed,
            Self { updated: 1.., .. } => Status::Updated,
            Self { passed: 0, not_compared: 0, .. } => Status::Skipped,
            _ => Status::Ok,
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.failed, "failed"),
            (self.passed, "passed"),
            (self.updated, "updated"),
            (self.not_compared, "ran without comparing"),
            (self.skipped, "skipped"),
            (
                self.broken_notebooks,
                if self.broken_notebooks == 1 { "notebook in error" } else { "notebooks in error" },
            ),
        ];
        let parts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, fate)| format!("{n} {fate}")).collect();
        if parts.is_empty() { f.write_str("no code cells") } else { f.write_str(&parts.join(", ")) }
    }
}

#[derive(Clone, Copy)]
pub enum Status {
    Ok,
    Updated,
    Skipped,
    Failed,
    Error,
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Updated => "updated",
            Self::Skipped => "skipped",
            Self::Failed => "FAILED",
            Self::Error => "ERROR",
        }
    }
}
