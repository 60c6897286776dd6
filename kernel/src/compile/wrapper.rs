//! Stands between cargo and rustc while dependencies build, to fit them to the runtime.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::runtime::CRATE;
use super::{Runtime, Toolchain};

/// The crate that links all dependencies together has a name that starts with this.
pub const ROOT_PREFIX: &str = "tensorbook_layer_";
const RUNTIME_VARIABLE: &str = "TENSORBOOK_WRAP_RUSTC";
const DIRECT_CRATES: &str = "direct.json";

/// Makes cargo call this program in place of rustc.
pub fn wrap(cargo: &mut Command, runtime: &Runtime) -> Result<()> {
    let program = std::env::current_exe()?;
    // Linux adds this to the name of a program that was replaced while it ran.
    let replacement = program.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map(Path::new);
    cargo.env("RUSTC_WRAPPER", replacement.unwrap_or(&program)).env(RUNTIME_VARIABLE, &runtime.folder);
    Ok(())
}

/// The file of each direct dependency, by the name that the notebook gave it.
pub fn direct_crates(project: &Path) -> Result<BTreeMap<String, PathBuf>> {
    Ok(serde_json::from_slice(&fs::read(project.join(DIRECT_CRATES))?)?)
}

/// If cargo has called this program, becomes rustc.
pub fn run_if_called() -> Result<()> {
    let Some(runtime) = std::env::var_os(RUNTIME_VARIABLE) else { return Ok(()) };
    let mut arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let mut rustc = Command::new(arguments.remove(0));
    // Build scripts and procedural macros have no target, and never meet the runtime.
    if arguments.iter().any(|argument| argument == "--target") {
        fit(&mut arguments, &Runtime::open(Path::new(&runtime))?)?;
    }
    Err(rustc.args(arguments).exec()).context("cannot run rustc")
}

fn fit(arguments: &mut Vec<OsString>, runtime: &Runtime) -> Result<()> {
    let is_root = arguments.iter().any(|argument| argument.to_string_lossy().starts_with(ROOT_PREFIX));
    let mut crates = BTreeMap::<String, PathBuf>::new();
    for (name, file) in arguments.windows(2).filter_map(named_crate) {
        // A crate whose metadata is not embedded is named twice.
        if !(file.ends_with(".rmeta") && crates.contains_key(name)) {
            crates.insert(name.to_owned(), file.into());
        }
    }
    // Tensors and their elements must be the runtime's own types.
    let mut shared = Vec::new();
    if crates.contains_key("tensorbook") {
        shared.extend(["tensorbook", "half"].into_iter().filter(|name| crates.contains_key(*name)));
    }
    let is_shared = |pair: &[OsString]| named_crate(pair).is_some_and(|(name, _)| shared.contains(&name));
    while let Some(at) = arguments.windows(2).position(is_shared) {
        arguments.drain(at..at + 2);
    }
    if is_root {
        shared.push(CRATE);
        let root: String = crates
            .keys()
            .map(String::as_str)
            .chain([CRATE])
            .map(|name| format!("extern crate {name};"))
            .collect();
        fs::write(DIRECT_CRATES, serde_json::to_vec(&crates)?)?;
        fs::write("lib.rs", root)?;
        // Cargo would take a newer source for an edit, and link again next time.
        fs::File::open("lib.rs")?.set_modified(std::time::UNIX_EPOCH)?;
        fs::write("exports", "{ global: *; };")?;
        arguments.extend(["-Cprefer-dynamic", "-Clink-arg=-Wl,--version-script=exports"].map(OsString::from));
        arguments.extend(lld_flags(&runtime.toolchain));
    }
    arguments.extend(runtime.flags(&shared));
    // Each build gets symbols of its own, apart from the runtime's copy of the crate and from earlier builds.
    arguments.push(format!("-Cmetadata={}", uuid::Uuid::new_v4()).into());
    Ok(())
}

/// The name and the file in `--extern name=file`.
fn named_crate(pair: &[OsString]) -> Option<(&str, &str)> {
    pair[1].to_str().filter(|_| pair[0] == "--extern")?.split_once('=')
}

/// Makes the C compiler link with LLD, since GNU ld refuses a version script beside rustc's own.
fn lld_flags(toolchain: &Toolchain) -> Vec<OsString> {
    let mut flags = vec!["-Clink-arg=-fuse-ld=lld".into()];
    if toolchain.linker.is_absolute() {
        let mut search = OsString::from("-Clink-arg=-B");
        search.push(toolchain.linker.with_file_name("gcc-ld"));
        flags.push(search);
    }
    flags
}
