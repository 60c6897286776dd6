//! Which notebooks to run.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

/// The notebooks named by `paths` or found under them, sorted, each once.
pub fn notebooks(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        let metadata = path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
        found.extend(if metadata.is_dir() { search(path)? } else { vec![path.clone()] });
    }
    found.sort();
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(found)
}

fn search(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in
        WalkDir::new(folder).into_iter().filter_entry(|entry| entry.depth() == 0 || !is_foreign(entry))
    {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb")) && !path.is_dir()
        {
            found.push(path);
        }
    }
    ensure!(!found.is_empty(), "found no notebook (*.ipynb) in {}", folder.display());
    Ok(found)
}

/// Checkpoints, Python environments and build folders hold notebooks that are not the user's tests.
fn is_foreign(entry: &DirEntry) -> bool {
    let is_generated =
        || ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"].iter().any(|sign| entry.path().join(sign).exists());
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.') || name == "node_modules" || (entry.file_type().is_dir() && is_generated())
}

/// One of several equal parts of the work.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// Counted from 1.
    number: usize,
    count: usize,
}

impl Shard {
    pub fn select(self, paths: Vec<PathBuf>) -> Vec<PathBuf> {
        paths.into_iter().skip(self.number - 1).step_by(self.count).collect()
    }
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        text.split_once('/')
            .and_then(|(number, count)| {
                Some(Self { number: number.parse().ok()?, count: count.parse().ok()? })
            })
            .filter(|shard| (1..=shard.count).contains(&shard.number))
            .context("expected I/N with I from 1 to N, such as 2/3")
    }
}
