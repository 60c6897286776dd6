//! `tensorbook test`: runs notebooks on real kernels, and compares their outputs with the saved ones.

mod check;
mod client;
mod compare;
pub(crate) mod discover;
pub(crate) mod document;
mod marks;
mod options;
mod outcome;
pub(crate) mod output;
mod report;
mod requirement;
mod settings;
mod transcript;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};

use check::Checker;
use compare::Sanitizer;
pub use options::Options;
use outcome::{NotebookOutcome, Tally};
use report::Terminal;

const FAILED: u8 = 1;
const COULD_NOT_RUN: u8 = 2;

/// Runs the command. Exits with 0 on a pass, 1 on a failure, and 2 if anything could not run.
pub fn run(options: Options) -> ExitCode {
    match settings::apply(options).and_then(|options| check_and_report(&options)) {
        Ok(tally) if tally.broken_notebooks > 0 => ExitCode::from(COULD_NOT_RUN),
        Ok(tally) if tally.failed > 0 => ExitCode::from(FAILED),
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(COULD_NOT_RUN)
        }
    }
}

fn check_and_report(options: &Options) -> Result<Tally> {
    let start = Instant::now();
    let sanitizer = Sanitizer::read(&options.sanitize_with)?;
    let paths = options.shard.select(discover::notebooks(&options.paths)?);
    client::stop_on_signals()?;

    let terminal = Terminal::new(paths.len());
    let checker = Checker { options, sanitizer: &sanitizer, terminal: &terminal };
    let outcomes = check_in_parallel(&checker, &paths);
    terminal.summary(&outcomes, start.elapsed());

    if let Some(path) = &options.junit {
        report::save(path, &report::junit(&outcomes)?).context("cannot write the JUnit report")?;
    }
    if let Some(path) = &options.html {
        report::save(path, &report::html(&outcomes)).context("cannot write the HTML report")?;
    }
    Ok(Tally::of(&outcomes))
}

/// The outcomes come in the order of `paths`, whichever notebook finishes first.
fn check_in_parallel(checker: &Checker, paths: &[PathBuf]) -> Vec<NotebookOutcome> {
    let jobs = checker.options.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from);
    let next = AtomicUsize::new(0);
    let work = || {
        let queue = std::iter::from_fn(|| paths.get(next.fetch_add(1, Ordering::Relaxed)));
        queue.map(|path| checker.check(path)).collect::<Vec<_>>()
    };
    let mut outcomes: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(paths.len())).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a check does not panic")).collect()
    });
    outcomes.sort_by(|a, b| a.path.cmp(&b.path));
    outcomes
}
