//! `tensorbook course`: writes a learner's copy of the course, and tells a teacher who solved what.

mod handout;
mod progress;

use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::runner::discover;
use crate::runner::document::Notebook;

#[derive(clap::Args)]
pub struct Options {
    /// The folder to write to, in which no file is overwritten; with --report, the one to read
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Hand out the notebooks in this folder, in place of the course
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Leave out the cells tagged `solution`
    #[arg(long)]
    no_solutions: bool,
    /// Write nothing, and print who solved what in the notebooks under DIR
    #[arg(long, conflicts_with_all = ["from", "no_solutions"])]
    report: bool,
    /// Print the report as CSV, with a column for each exercise
    #[arg(long, requires = "report")]
    csv: bool,
}

/// `course` has the name and the text of each file that this program carries.
pub fn run(options: Options, course: &[(&str, &str)]) -> Result<ExitCode> {
    if options.report {
        return progress::report(&options.folder, options.csv);
    }
    let mut files = match &options.from {
        Some(folder) => notebooks_in(folder)?,
        None => course.iter().map(|(name, text)| (PathBuf::from(name), text.to_string())).collect(),
    };
    for (name, text) in &mut files {
        if name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb")) {
            let lesson = name.with_extension("");
            *text = handout::of(text, &lesson.to_string_lossy(), !options.no_solutions)
                .with_context(|| name.display().to_string())?;
        }
    }
    let mut written = 0;
    for (name, text) in &files {
        let path = options.folder.join(name);
        written +=
            usize::from(write_new(&path, text).with_context(|| format!("cannot write {}", path.display()))?);
    }
    println!("Wrote {written} of {} files to {}.", files.len(), options.folder.display());
    if written < files.len() {
        println!(
            "The others were there already, and are as they were. Delete one to get a fresh copy of it."
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// The text of each, with its path inside `folder`.
fn notebooks_in(folder: &Path) -> Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for (path, name) in find(folder)? {
        // For its limit on size, and its messages about broken files.
        Notebook::read(&path).with_context(|| path.display().to_string())?;
        files.push((name, fs::read_to_string(&path)?));
    }
    Ok(files)
}

/// The path of each notebook, and the part of it that is inside `folder`.
fn find(folder: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    ensure!(folder.is_dir(), "{} is not a folder", folder.display());
    let mut found = Vec::new();
    for path in discover::notebooks(&[folder.to_owned()])? {
        let name = path.strip_prefix(folder)?.to_owned();
        found.push((path, name));
    }
    Ok(found)
}

/// Writes the whole file or none of it, since half a file would later be kept as a learner's work.
/// Returns false if there is one already.
fn write_new(path: &Path, text: &str) -> Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    let folder = path.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    match file.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error.into()),
    }
}

fn has_tag(metadata: &serde_json::Value, tag: &str) -> bool {
    metadata["tags"].as_array().is_some_and(|tags| tags.iter().any(|each| each == tag))
}
