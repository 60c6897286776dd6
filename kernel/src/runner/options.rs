//! The command line of `tensorbook test`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::compare::{Skipped, Tolerance};
use super::discover::Shard;

/// Runs notebooks and compares their outputs with the saved ones.
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 passed, 1 failed, 2 could not run.", args_override_self = true)]
pub struct Options {
    /// Notebooks, and folders to search for them [default: the `paths` in tensorbook.toml]
    #[arg(value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,

    /// Save the new outputs of the cells that changed or were never run
    #[arg(long)]
    pub(super) update: bool,

    /// Save the new outputs of every cell, even where they match
    #[arg(long)]
    pub(super) update_all: bool,

    /// Fail on errors, but compare only the cells marked NBVAL_CHECK_OUTPUT
    #[arg(long, alias = "nbval-lax")]
    pub(super) lax: bool,

    /// A file of `regex:` and `replace:` lines, applied to both sides before comparing
    #[arg(long, value_name = "FILE", aliases = ["sanitize", "nbval-sanitize-with"])]
    pub(super) sanitize_with: Vec<PathBuf>,

    /// Leave stdout, stderr, evalue (the message of an error) or a MIME type out of the comparison
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) skip_compare: Vec<Skipped>,

    /// Take options from this file [default: the nearest tensorbook.toml at or above the notebooks]
    #[arg(long, value_name = "FILE")]
    pub(super) settings: Option<PathBuf>,

    /// Read no tensorbook.toml
    #[arg(long, conflicts_with = "settings")]
    pub(super) no_settings: bool,

    /// Run on this kernel, whichever one the notebook names
    #[arg(long, value_name = "NAME", aliases = ["kernel-name", "nbval-kernel-name"])]
    pub(super) kernel: Option<String>,

    /// How long a cell may run
    #[arg(long, value_name = "SECONDS", default_value = "2000", value_parser = parse_seconds)]
    #[arg(aliases = ["cell-timeout", "nbval-cell-timeout"])]
    pub(super) timeout: Duration,

    /// How long a kernel may take to start
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    #[arg(alias = "nbval-kernel-startup-timeout")]
    pub(super) startup_timeout: Duration,

    #[command(flatten)]
    pub(super) tolerance: Tolerance,

    /// How many notebooks run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,

    /// Run only the I-th of N equal parts of the notebooks, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    pub(super) shard: Shard,

    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE", aliases = ["junit-xml", "junitxml"])]
    pub(super) junit: Option<PathBuf>,

    /// Write an HTML report, with saved and new outputs side by side
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
}

pub(super) fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).context("expected a number of seconds above 0")
}

pub(super) fn parse_tolerance(text: &str) -> Result<f64> {
    let number = text.parse::<f64>().ok();
    number.filter(|number| number.is_finite() && *number >= 0.0).context("expected a number, 0 or above")
}
