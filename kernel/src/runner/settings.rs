//! A project's options, from the `[test]` table of its `tensorbook.toml`.
//!
//! Each entry becomes an argument before those that were typed, so both are checked by the same parser and
//! the typed ones win.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, Command, FromArgMatches};
use toml::{Table, Value};

use super::options::Options;

const FILE_NAME: &str = "tensorbook.toml";
/// Their values are relative to the file.
const PATH_KEYS: &[&str] = &["paths", "sanitize-with", "junit", "html"];
/// With the first two, no test could fail.
const TYPED_ONLY: &[&str] = &["update", "update-all", "settings", "no-settings"];

/// Adds the project's settings to the options of this process's command line.
pub fn apply(mut options: Options) -> Result<Options> {
    if let Some(file) = options.settings.clone().or_else(|| nearest(&options)) {
        let context = || format!("cannot use the settings in {}", file.display());
        let (mut arguments, paths) = read(&file).with_context(context)?;
        parse(&arguments).with_context(context)?;
        arguments.extend(std::env::args_os().skip(2));
        options = parse(&arguments)?;
        if options.paths.is_empty() {
            options.paths = paths;
        }
    }
    ensure!(!options.paths.is_empty(), "name a notebook or a folder, or list `paths` in {FILE_NAME}");
    Ok(options)
}

/// The file in the closest folder that holds all the notebooks, or above it.
fn nearest(options: &Options) -> Option<PathBuf> {
    let paths: Vec<PathBuf> = options.paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let start = paths.first().cloned().or_else(|| std::env::current_dir().ok())?;
    let shared = start.ancestors().filter(|folder| paths.iter().all(|path| path.starts_with(folder)));
    shared.map(|folder| folder.join(FILE_NAME)).find(|file| !options.no_settings && file.is_file())
}

fn command() -> Command {
    Options::augment_args(Command::new("tensorbook test")).no_binary_name(true)
}

fn parse(arguments: &[OsString]) -> Result<Options> {
    let parsed =
        command().try_get_matches_from(arguments).and_then(|found| Options::from_arg_matches(&found));
    parsed.map_err(|error| {
        anyhow!("{}", error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1))
    })
}

/// The file's options as arguments, and its `paths`.
fn read(file: &Path) -> Result<(Vec<OsString>, Vec<PathBuf>)> {
    let mut tables: Table = std::fs::read_to_string(file)?.parse()?;
    let entries = tables.remove("test");
    if let Some(key) = tables.keys().next() {
        bail!("`{key}` is outside the [test] table");
    }
    let entries: Table =
        entries.map_or(Ok(Table::new()), Value::try_into).context("`test` is not a table")?;
    let command = command();
    let known = command.get_arguments().filter_map(|option| option.get_long()).chain(["paths"]);
    let known: Vec<&str> = known.filter(|key| !TYPED_ONLY.contains(key)).collect();

    let (mut arguments, mut paths) = (Vec::new(), Vec::new());
    for (key, value) in entries {
        let key = key.replace('_', "-");
        ensure!(known.contains(&key.as_str()), "`{key}` is not a setting; these are: {}", known.join(", "));
        for value in value.as_array().cloned().unwrap_or_else(|| vec![value]) {
            let text: OsString = match value {
                Value::String(path) if PATH_KEYS.contains(&key.as_str()) => file.with_file_name(path).into(),
                Value::String(text) => text.into(),
                Value::Boolean(is_set) => {
                    arguments.extend(is_set.then(|| format!("--{key}").into()));
                    continue;
                }
                other => other.to_string().into(),
            };
            if key == "paths" {
                paths.push(text.into());
            } else {
                arguments.push(OsString::from_iter([format!("--{key}=").into(), text]));
            }
        }
    }
    Ok((arguments, paths))
}
