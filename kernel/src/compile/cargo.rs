//! Runs cargo, and collects what it built.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::interrupt::Interrupt;

/// Hears each line of cargo's that tells of progress, such as `Compiling log v0.4.22`.
pub type Progress<'a> = &'a mut dyn FnMut(&str);

const PROGRESS_WORDS: [&str; 6] =
    ["Blocking", "Compiling", "Downloaded", "Downloading", "Locking", "Updating"];

pub const NO_C_COMPILER: &str =
    "building crates needs a C compiler: run `sudo apt install gcc` or `sudo dnf install gcc`\n";

/// What our builds rely on. On the command line, these win over the user's configuration and environment.
const SETTINGS: [&str; 5] = [
    // A panic must unwind to its cell, and the shared std has no other strategy.
    "profile.release.panic = 'unwind'",
    // rustc refuses it in a library that links std dynamically.
    "profile.release.lto = false",
    // These two tell a library that cells use from one that only build scripts do.
    "profile.release.opt-level = 3",
    "profile.release.build-override.opt-level = 0",
    "term.progress.when = 'never'",
];

#[derive(Deserialize)]
pub struct Artifact {
    pub target: Target,
    pub profile: Profile,
    pub filenames: Vec<PathBuf>,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
pub struct Profile {
    opt_level: String,
}

impl Artifact {
    pub fn is_proc_macro(&self) -> bool {
        self.target.kind.iter().any(|kind| kind == "proc-macro")
    }

    /// Whether code that uses the build needs it. Cargo leaves what only build scripts use unoptimised.
    pub fn is_needed_downstream(&self) -> bool {
        self.is_proc_macro() || (self.profile.opt_level != "0" && self.target.kind != ["custom-build"])
    }

    pub fn file(&self, extension: &str) -> Option<&PathBuf> {
        self.filenames.iter().find(|file| file.extension().is_some_and(|e| e == extension))
    }
}

/// Runs a building command of cargo's. On failure, the error is what cargo said apart from progress.
/// With an `interrupt`, cargo leaves our process group, and that is the only way to stop it.
pub fn build(mut cargo: Command, progress: Progress, interrupt: Option<&Interrupt>) -> Result<Vec<Artifact>> {
    cargo.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    if interrupt.is_some() {
        cargo.process_group(0);
    }
    let mut child = cargo.spawn().context("cannot run cargo")?;
    let stdout = BufReader::new(child.stdout.take().context("stdout is piped")?);
    let stderr = BufReader::new(child.stderr.take().context("stderr is piped")?);
    let artifacts = std::thread::spawn(|| {
        stdout.lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok()).collect()
    });
    let mut complaints = Vec::new();
    let wait = |child: &mut std::process::Child| {
        for line in stderr.lines().map_while(Result::ok) {
            match line.split_whitespace().next() {
                Some(word) if PROGRESS_WORDS.contains(&word) => progress(line.trim()),
                _ => complaints.push(line),
            }
        }
        child.wait()
    };
    let status = interrupt.cloned().unwrap_or_default().supervise(&mut child, wait)??;
    let from_first_error = complaints.iter().position(|line| line.starts_with("error")).unwrap_or(0);
    if !status.success() {
        let complaint = complaints[from_first_error..].join("\n");
        let advice = if complaint.contains("linker `cc` not found") { NO_C_COMPILER } else { "" };
        bail!("{advice}{}", complaint.trim_start_matches("error: "));
    }
    Ok(artifacts.join().expect("reading lines does not panic"))
}

/// Gives a building command the flags that [`build`] relies on, and keeps all of its files in `target`.
pub fn configure(cargo: &mut Command, target: &Path) {
    cargo.args(["--release", "--message-format=json-render-diagnostics", "--color=never"]);
    for setting in SETTINGS {
        cargo.args(["--config", setting]);
    }
    cargo.env("CARGO_BUILD_BUILD_DIR", target).arg("--target-dir").arg(target);
}
