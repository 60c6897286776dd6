//! The crates that a notebook has asked for with `:dep`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use toml::{Table, Value};

use super::runtime::BUILT_IN;

const USAGE: &str = "write `:dep name`, `:dep name = \"1.2\"` or `:dep name = { … }` as in Cargo.toml";

/// Cells of a notebook that depends on tokio run inside its runtime.
#[derive(Clone, Copy)]
pub enum Tokio {
    /// 0.2, whose runtime is entered in another way.
    Early,
    Stable,
}

/// A `[dependencies]` table whose entries are all tables, with absolute paths.
#[derive(Clone, Default, PartialEq)]
pub struct Dependencies(Table);

impl Dependencies {
    /// Adds the argument of a `:dep`. Returns the crate's name if it is built in and so is not added.
    pub fn add(&mut self, argument: &str, folder: &Path) -> Result<Option<String>> {
        let (name, mut entry) = parse(argument, folder)?;
        // Crates' documents still spell it so, which a manifest of the 2024 edition may not.
        if let Some(value) = entry.remove("default_features") {
            entry.insert("default-features".to_owned(), value);
        }
        if let Some(Value::String(path)) = entry.get_mut("path") {
            let absolute =
                folder.join(&path).canonicalize().with_context(|| format!("cannot open {path}"))?;
            *path = absolute.to_string_lossy().into_owned();
        }
        let wants_own_build = ["features", "git", "path"].iter().any(|key| entry.contains_key(*key));
        if name == "tensorbook" || (BUILT_IN.contains(&name.as_str()) && !wants_own_build) {
            return Ok(Some(name));
        }
        // Top-level `.await` needs a runtime with threads of its own.
        if name == "tokio" {
            let threads = if is_early_tokio(&entry) { "rt-threaded" } else { "rt-multi-thread" };
            let features = entry.entry("features").or_insert(Value::Array(Vec::new()));
            features.as_array_mut().context("`features` must be a list")?.push(threads.into());
        }
        self.0.retain(|older, _| older.replace('-', "_") != name.replace('-', "_"));
        self.0.insert(name, entry.into());
        Ok(None)
    }

    pub fn table(&self) -> &Table {
        &self.0
    }

    /// As `:dep` commands, one a line.
    pub fn commands(&self) -> String {
        self.0.iter().map(|(name, entry)| format!(":dep {name} = {entry}\n")).collect()
    }

    /// The kind of tokio that the notebook has, if it has one.
    pub fn tokio(&self) -> Option<Tokio> {
        Some(if is_early_tokio(self.0.get("tokio")?.as_table()?) { Tokio::Early } else { Tokio::Stable })
    }
}

fn is_early_tokio(entry: &Table) -> bool {
    entry
        .get("version")
        .and_then(Value::as_str)
        .is_some_and(|v| v.trim_start_matches(['^', '=', '~']).starts_with("0.2"))
}

fn parse(argument: &str, folder: &Path) -> Result<(String, Table)> {
    let entry = |key: &str, value: &str| Table::from_iter([(key.to_owned(), value.into())]);
    if argument.starts_with(['.', '/']) {
        let manifest = folder.join(argument).join("Cargo.toml");
        let text = std::fs::read_to_string(&manifest)
            .with_context(|| format!("cannot read {}", manifest.display()))?;
        let manifest: Table = text.parse()?;
        let name = manifest.get("package").and_then(|package| package.get("name")?.as_str());
        return Ok((name.context("that Cargo.toml has no package")?.to_owned(), entry("path", argument)));
    }
    let line = if argument.contains('=') {
        argument.to_owned()
    } else {
        format!("{} = \"*\"", without_comment(argument))
    };
    let parsed = line.parse::<Table>().or_else(|error| without_comment(&line).parse().map_err(|_| error));
    let parsed = parsed.map_err(|error| anyhow::anyhow!("{}: {USAGE}", error.message()))?;
    let (name, value) = parsed.into_iter().next().context(USAGE)?;
    ensure!(
        name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c)),
        "`{name}` is no crate's name: {USAGE}"
    );
    match value {
        Value::String(version) => Ok((name, entry("version", &version))),
        Value::Table(table) => Ok((name, table)),
        _ => bail!("a version goes in quotes: {USAGE}"),
    }
}

/// People end the line as they would a line of Rust.
fn without_comment(line: &str) -> &str {
    line.split(" //").next().unwrap_or(line).trim_end().trim_end_matches(';')
}
