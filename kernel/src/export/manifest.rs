//! The project's manifest and settings, and its copy of the library.

use std::fs;
use std::path::Path;

use anyhow::Result;
use include_dir::Dir;
use toml::{Table, Value};

use super::program::Program;
use crate::compile::BUILT_IN;
use crate::install::source;

/// The folder of the library's source.
pub const LIBRARY: &str = "vendor";

const SETTINGS: &str = r#"
# As in a notebook, overflow is a panic, and what goes unused is no cause for a warning.
[profile.dev]
debug-assertions = false
overflow-checks = true

[profile.release]
overflow-checks = true

[lints.rust]
nonstandard_style = "allow"
unused = "allow"

# Tensor ops are compiled in the library, so they are fast without --release too.
[profile.dev.package."*"]
debug = false
opt-level = 3
overflow-checks = false

[profile.release.package."*"]
overflow-checks = false
"#;

pub fn write(program: &Program, notebook: &Path, project: &Path, bundled: &Dir) -> Result<()> {
    let library = project.join(LIBRARY);
    source::unpack(bundled, &library)?;
    // With the versions that the notebook ran on.
    fs::rename(library.join("Cargo.lock"), project.join("Cargo.lock"))?;

    let mut entry = Value::from(Table::from_iter([("path".into(), format!("{LIBRARY}/lib").into())]));
    let mut patch = String::new();
    // Two copies of the library would have two types called `Tensor`.
    match program.dependencies.table().values().find_map(library_of) {
        Some(theirs) if theirs.get("path").or(theirs.get("git")).is_some() => {
            entry = theirs;
            fs::remove_dir_all(&library)?;
        }
        Some(_) => patch = format!("\n[patch.crates-io]\ntensorbook = {entry}\n"),
        None => {}
    }

    let name = package_name(notebook, program);
    let mut manifest = format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\n");
    manifest += &format!("\n[dependencies]\ntensorbook = {entry}\n");
    let own = program.dependencies.table();
    for (name, entry) in own {
        match entry.get("version").filter(|_| entry.as_table().is_some_and(|table| table.len() == 1)) {
            Some(version) => manifest += &format!("{name} = {version}\n"),
            None => manifest += &format!("{name} = {entry}\n"),
        }
    }
    for name in BUILT_IN.into_iter().filter(|name| *name != "tensorbook" && !own.contains_key(*name)) {
        if program.parts().any(|part| part.has_path_from(name)) {
            // The library chooses its version and its features.
            manifest += &format!("{name} = {{ version = \"*\", default-features = false }}\n");
        }
    }
    manifest += &format!("{patch}\n[workspace]\nexclude = [\"{LIBRARY}\"]\n{SETTINGS}");
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join(".gitignore"), "/target\n")?;

    if !program.environment.is_empty() {
        let mut settings = "[env]\n".to_owned();
        for (name, value) in &program.environment {
            let entry =
                Table::from_iter([("value".into(), value.as_str().into()), ("force".into(), true.into())]);
            settings += &format!("{} = {}\n", Value::from(name.as_str()), Value::from(entry));
        }
        fs::create_dir(project.join(".cargo"))?;
        fs::write(project.join(".cargo/config.toml"), settings)?;
    }
    Ok(())
}

/// How a crate of the user's, which a dependency names by its path, depends on the library.
fn library_of(dependency: &Value) -> Option<Value> {
    let folder = Path::new(dependency.get("path")?.as_str()?);
    let manifest: Table = fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()?;
    let mut entry = manifest.get("dependencies")?.get("tensorbook")?.clone();
    if let Some(Value::String(path)) = entry.get_mut("path") {
        *path = folder.join(&path).to_str()?.to_owned();
    }
    Some(entry)
}

/// The notebook's name, as far as cargo allows it.
fn package_name(notebook: &Path, program: &Program) -> String {
    const RESERVED: [&str; 6] = ["build", "deps", "examples", "incremental", "test", "tensorbook"];
    let stem = notebook.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<&str> =
        stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    let is_taken = RESERVED.contains(&name.as_str()) || program.dependencies.table().contains_key(&name);
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_taken {
        return name;
    }
    [&["notebook"], &words[..]].concat().join("-")
}
