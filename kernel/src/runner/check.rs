//! Checks one notebook: runs every cell, then judges each, then saves if asked to.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::client::{Kernel, KernelSpec, Reply};
use super::compare::{Comparer, Sanitizer, is_outdated};
use super::document::{Cell, Notebook, Revision};
use super::marks::Marks;
use super::options::Options;
use super::outcome::{CellOutcome, Failure, NotebookOutcome, Verdict};
use super::output::Output;
use super::report::Terminal;
use super::requirement::Availability;
use super::transcript::Transcript;

/// For a notebook that names no kernel.
const DEFAULT_KERNEL: &str = "tensorbook";

pub struct Checker<'a> {
    pub options: &'a Options,
    pub sanitizer: &'a Sanitizer,
    pub terminal: &'a Terminal,
}

/// One cell's part in a run.
struct Run {
    end: End,
    elapsed: Duration,
    outputs: Vec<Output>,
}

enum End {
    Replied(Reply),
    Skipped(String),
    /// The cell timed out or took the kernel down, which ends the run.
    Aborted(anyhow::Error),
}

impl Checker<'_> {
    pub fn check(&self, path: &Path) -> NotebookOutcome {
        let start = Instant::now();
        let mut cells = Vec::new();
        let error = self.check_cells(path, &mut cells).err().map(|error| format!("{error:#}"));
        let outcome = NotebookOutcome { path: path.to_owned(), elapsed: start.elapsed(), cells, error };
        self.terminal.finished(&outcome);
        outcome
    }

    fn check_cells(&self, path: &Path, outcomes: &mut Vec<CellOutcome>) -> Result<()> {
        let notebook = Notebook::read(path)?;
        let common = Marks::of_notebook(&notebook.metadata, self.options).context("bad notebook metadata")?;
        let marks_of = |cell: &Cell| common.for_cell(cell).with_context(|| format!("cell {}", cell.number));
        let marks = notebook.cells.iter().map(marks_of).collect::<Result<Vec<_>>>()?;
        let runs = self.run(path, &notebook, &marks)?;

        let cells = || notebook.cells.iter().zip(&marks).zip(&runs);
        // A run that went wrong must not replace good outputs.
        let is_sound = cells().all(|((_, marks), run)| run.failure(marks).is_none());
        let updating = (self.options.update || self.options.update_all) && is_sound;
        let verdicts: Vec<_> =
            cells().map(|((cell, marks), run)| self.judge(cell, marks, run, updating)).collect();
        if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Updated)) {
            save(&notebook, &runs, &verdicts).context("cannot save the new outputs")?;
        }
        let judged = notebook.cells.into_iter().zip(runs).zip(verdicts);
        outcomes.extend(judged.map(|((cell, run), verdict)| outcome(cell, run, verdict)));
        Ok(())
    }

    fn run(&self, path: &Path, notebook: &Notebook, marks: &[Marks]) -> Result<Vec<Run>> {
        if notebook.cells.is_empty() {
            return Ok(Vec::new());
        }
        let named = notebook.metadata["kernelspec"]["name"].as_str().filter(|name| !name.is_empty());
        let spec = KernelSpec::find(self.options.kernel.as_deref().or(named).unwrap_or(DEFAULT_KERNEL))?;
        let folder = std::path::absolute(path)?.parent().context("it has no folder")?.to_owned();
        let mut kernel = Kernel::start(spec, &folder, self.options.startup_timeout)?;

        let (mut transcript, mut availability) = (Transcript::default(), Availability::default());
        let mut ends = Vec::new();
        let mut aborted_at = None;
        for (done, (cell, marks)) in notebook.cells.iter().zip(marks).enumerate() {
            self.terminal.running(path, done, notebook.cells.len());
            transcript.begin_cell();
            let start = Instant::now();
            let end = match aborted_at {
                Some(number) => End::Skipped(format!("the run ended at cell {number}")),
                None => run_cell(cell, marks, &mut kernel, &mut availability, &mut transcript)
                    .unwrap_or_else(End::Aborted),
            };
            if matches!(end, End::Aborted(_)) {
                aborted_at = Some(cell.number);
            }
            ends.push((end, start.elapsed()));
        }
        let runs = ends.into_iter().zip(transcript.into_outputs());
        Ok(runs.map(|((end, elapsed), outputs)| Run { end, elapsed, outputs }).collect())
    }

    fn judge(&self, cell: &Cell, marks: &Marks, run: &Run, updating: bool) -> Verdict {
        if let End::Skipped(reason) = &run.end {
            return Verdict::Skipped(reason.clone());
        }
        if let Some(failure) = run.failure(marks) {
            return Verdict::Failed(failure);
        }
        if updating && (!cell.has_run() || (self.options.update_all && cell.outputs != run.outputs)) {
            return Verdict::Updated;
        }
        if !marks.compare || !cell.has_run() {
            return Verdict::NotCompared;
        }
        let comparer =
            Comparer { tolerance: marks.tolerance, sanitizer: self.sanitizer, skipped: &marks.skipped };
        match comparer.outputs(&cell.outputs, &run.outputs) {
            None if updating && is_outdated(&cell.outputs, &run.outputs) => Verdict::Updated,
            None => Verdict::Passed,
            Some(_) if updating => Verdict::Updated,
            Some(details) => Verdict::Failed(Failure { summary: "its output changed".into(), details }),
        }
    }
}

fn run_cell(
    cell: &Cell,
    marks: &Marks,
    kernel: &mut Kernel,
    availability: &mut Availability,
    transcript: &mut Transcript,
) -> Result<End> {
    if marks.skip {
        return Ok(End::Skipped("marked to be skipped".into()));
    }
    if let Some(reason) = availability.unmet(&marks.requires, kernel)? {
        return Ok(End::Skipped(reason));
    }
    kernel.execute(&cell.source, marks.timeout, |message| transcript.record(message)).map(End::Replied)
}

impl Run {
    /// What went wrong, whatever the saved outputs are.
    fn failure(&self, marks: &Marks) -> Option<Failure> {
        let traceback =
            self.outputs.iter().find(|output| matches!(output, Output::Error { .. })).map(Output::text);
        let (summary, details) = match &self.end {
            End::Skipped(_) => return None,
            End::Aborted(error) => {
                let message = format!("{error:#}");
                let (summary, details) = message.split_once('\n').unwrap_or((&message, ""));
                (summary.to_owned(), details.to_owned())
            }
            End::Replied(reply) => match (traceback.or_else(|| reply.error.clone()), marks.must_fail) {
                (Some(error), false) => ("it raised an error".into(), error),
                (None, true) => ("it is expected to fail, but it succeeded".into(), String::new()),
                _ => return None,
            },
        };
        Some(Failure { summary, details })
    }
}

/// Every cell that ran gets its new count, so that the counts stay in order.
fn save(notebook: &Notebook, runs: &[Run], verdicts: &[Verdict]) -> Result<()> {
    let mut revisions = Vec::new();
    for ((cell, run), verdict) in notebook.cells.iter().zip(runs).zip(verdicts) {
        if let End::Replied(Reply { execution_count, .. }) = run.end {
            let outputs = matches!(verdict, Verdict::Updated).then_some(run.outputs.as_slice());
            revisions.push(Revision { cell, execution_count, outputs });
        }
    }
    notebook.save(&revisions)
}

fn outcome(cell: Cell, run: Run, verdict: Verdict) -> CellOutcome {
    let is_shown = matches!(verdict, Verdict::Failed(_) | Verdict::Updated);
    let (saved, new) = if is_shown { (cell.outputs, run.outputs) } else { Default::default() };
    CellOutcome { number: cell.number, source: cell.source, elapsed: run.elapsed, verdict, saved, new }
}
