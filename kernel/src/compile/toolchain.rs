//! The Rust toolchain, by its real paths: rustup's proxy costs time, and may pick another toolchain.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toolchain {
    pub version: String,
    pub host: String,
    pub sysroot: PathBuf,
    /// The standard library as a shared object. Its name changes with every build of rustc.
    pub shared_std: PathBuf,
    pub compiler_builtins: PathBuf,
    pub linker: PathBuf,
}

impl Toolchain {
    /// Where a sysroot keeps the standard library's source.
    pub const STD_SOURCE: &str = "lib/rustlib/src/rust/library";

    /// The toolchain that a `rustc` command stands for.
    pub fn of(rustc: impl AsRef<OsStr>) -> Result<Self> {
        let ask = |question: &[&str]| -> Result<String> {
            let output = Command::new(&rustc).args(question).output();
            let output = output.context("cannot run rustc: install Rust with rustup, and put it on PATH")?;
            ensure!(output.status.success(), "rustc failed: {}", String::from_utf8_lossy(&output.stderr));
            Ok(String::from_utf8(output.stdout)?.trim().to_owned())
        };
        let libraries = PathBuf::from(ask(&["--print", "target-libdir"])?);
        let bundled_linker = libraries.with_file_name("bin").join("rust-lld");
        Ok(Self {
            version: ask(&["--version"])?,
            host: ask(&["--print", "host-tuple"])?,
            sysroot: ask(&["--print", "sysroot"])?.into(),
            shared_std: find(&libraries, "libstd-", "so")?,
            compiler_builtins: find(&libraries, "libcompiler_builtins-", "rlib")?,
            linker: if bundled_linker.exists() { bundled_linker } else { "ld.lld".into() },
        })
    }

    /// The same toolchain with its sysroot at another place.
    pub fn moved_to(&self, sysroot: &Path) -> Self {
        let moved =
            |path: &Path| path.strip_prefix(&self.sysroot).map_or(path.into(), |rest| sysroot.join(rest));
        Self {
            sysroot: sysroot.to_owned(),
            shared_std: moved(&self.shared_std),
            compiler_builtins: moved(&self.compiler_builtins),
            linker: moved(&self.linker),
            ..self.clone()
        }
    }

    /// False once the toolchain has been updated or removed.
    pub fn is_present(&self) -> bool {
        self.shared_std.exists()
    }

    pub fn rustc(&self) -> PathBuf {
        self.sysroot.join("bin/rustc")
    }

    pub fn cargo(&self) -> Command {
        let own = self.sysroot.join("bin/cargo");
        let mut cargo = Command::new(if own.exists() { own.as_os_str() } else { OsStr::new("cargo") });
        cargo.env("RUSTC", self.rustc());
        cargo
    }

    /// The standard library's source, which completion needs.
    pub fn std_source(&self) -> Option<PathBuf> {
        let component = self.sysroot.join(Self::STD_SOURCE);
        std::env::var_os("RUST_SRC_PATH")
            .map(PathBuf::from)
            .into_iter()
            .chain([component])
            .find(|path| path.is_dir())
    }
}

fn find(folder: &Path, prefix: &str, extension: &str) -> Result<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        path.extension().is_some_and(|e| e == extension)
            && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    let found = folder.read_dir()?.flatten().map(|entry| entry.path()).find(is_wanted);
    found.with_context(|| {
        format!("{} has no {prefix}*.{extension}: install Rust with rustup", folder.display())
    })
}
