//! The outcomes of a run, for people and for CI systems.

mod html;
mod junit;
mod terminal;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

pub use html::html;
pub use junit::junit;
pub use terminal::Terminal;

pub fn save(path: &Path, report: &str) -> Result<()> {
    let write = || path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, report));
    write().with_context(|| path.display().to_string())
}
