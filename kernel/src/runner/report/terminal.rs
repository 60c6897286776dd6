//! Progress while notebooks run, and then their failures.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use clap::builder::styling::{AnsiColor, Style};

use crate::runner::outcome::{CellOutcome, Failure, NotebookOutcome, Status, Tally, Verdict};

const SOURCE_LINES_SHOWN: usize = 8;
const ERASE_LINE: &str = "\r\x1b[K";

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();

pub struct Terminal {
    total: usize,
    finished: AtomicUsize,
    /// Whether a line that keeps changing may be shown.
    is_live: bool,
}

impl Terminal {
    pub fn new(total: usize) -> Self {
        Self { total, finished: AtomicUsize::new(0), is_live: std::io::stdout().is_terminal() }
    }

    pub fn running(&self, path: &Path, cells_done: usize, cells: usize) {
        if self.is_live {
            // A line that wraps could not be erased.
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            write_live(&format!("running {name:.50} {cells_done}/{cells}"));
        }
    }

    pub fn finished(&self, notebook: &NotebookOutcome) {
        let _whole_lines = std::io::stdout().lock();
        let done = self.finished.fetch_add(1, Ordering::Relaxed) + 1;
        let tally = notebook.tally();
        let (style, label) = (style_of(tally.status()), tally.status().label());
        let (path, seconds) = (notebook.path.display(), notebook.elapsed.as_secs_f64());
        let counts = if notebook.error.is_some() { String::new() } else { format!(": {tally}") };
        if self.is_live {
            write_live("");
        }
        print(&format!(
            "{DIM}[{done}/{}]{DIM:#} {style}{label:7}{style:#} {path}{counts} {DIM}({seconds:.2} s){DIM:#}",
            self.total
        ));
        for (reason, numbers) in skipped_cells(notebook) {
            let cells = if numbers.len() == 1 { "cell" } else { "cells" };
            print(&format!("    {YELLOW}skipped{YELLOW:#} {cells} {}: {reason}", numbers.join(", ")));
        }
    }

    pub fn summary(&self, notebooks: &[NotebookOutcome], elapsed: Duration) {
        for notebook in notebooks {
            if let Some(error) = &notebook.error {
                print(&format!("\n{RED}ERROR{RED:#} {BOLD}{}{BOLD:#}: {error}", notebook.path.display()));
            }
            for cell in &notebook.cells {
                if let Verdict::Failed(failure) = &cell.verdict {
                    print_failure(&notebook.path, cell, failure);
                }
            }
        }
        let tally = Tally::of(notebooks);
        let (style, seconds) = (style_of(tally.status()).bold(), elapsed.as_secs_f64());
        match notebooks.len() {
            0 => print("This shard is empty: there are more shards than notebooks."),
            1 => print(&format!("\n{style}1 notebook: {tally}{style:#} ({seconds:.2} s)")),
            count => print(&format!("\n{style}{count} notebooks: {tally}{style:#} ({seconds:.2} s)")),
        }
    }
}

fn skipped_cells(notebook: &NotebookOutcome) -> BTreeMap<&str, Vec<String>> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for cell in &notebook.cells {
        if let Verdict::Skipped(reason) = &cell.verdict {
            by_reason.entry(reason.as_str()).or_default().push(cell.number.to_string());
        }
    }
    by_reason
}

fn print_failure(path: &Path, cell: &CellOutcome, failure: &Failure) {
    print(&format!(
        "\n{RED}FAILED{RED:#} {BOLD}{}, cell {}{BOLD:#}: {}",
        path.display(),
        cell.number,
        failure.summary
    ));
    let mut source = cell.source.lines();
    for line in source.by_ref().take(SOURCE_LINES_SHOWN) {
        print(&format!("  {DIM}| {line}{DIM:#}"));
    }
    if source.next().is_some() {
        print(&format!("  {DIM}| …{DIM:#}"));
    }
    for line in failure.details.lines() {
        let style = match line.get(..2) {
            Some("- ") => RED,
            Some("+ ") => GREEN,
            _ => Style::new(),
        };
        print(&format!("  {style}{line}{style:#}"));
    }
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Ok | Status::Updated => GREEN,
        Status::Skipped => YELLOW,
        Status::Failed | Status::Error => RED,
    }
}

/// Drops the colours where they are not wanted. A closed pipe must not change the exit status.
fn print(line: &str) {
    let _ = writeln!(anstream::stdout(), "{line}");
}

fn write_live(text: &str) {
    let mut stdout = std::io::stdout().lock();
    let _ = write!(stdout, "{ERASE_LINE}{text}").and_then(|()| stdout.flush());
}
