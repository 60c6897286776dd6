//! An installation's own copy of Rust, for users who cannot read the builder's: a class, or a wheel's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::compile::Toolchain;
use crate::digest::digest;
use crate::installation::files;

pub const FOLDER_PREFIX: &str = "rust-";

/// How the names start of what no cell or dependency links: the sanitizers, the profiler and the test harness.
const UNUSED: [&str; 4] = ["librustc-", "libprofiler_builtins-", "libtest-", "libgetopts-"];
const LICENCES: [&str; 6] = [
    "share/doc/rust/COPYRIGHT.html",
    "share/doc/rust/COPYRIGHT-library.html",
    "share/doc/rust/licenses",
    "share/doc/cargo/LICENSE-APACHE",
    "share/doc/cargo/LICENSE-MIT",
    "share/doc/cargo/LICENSE-THIRD-PARTY",
];

/// Copies what cells, `:dep` and completion need of a toolchain to a folder in `home`, and gives its name.
pub fn copy(toolchain: &Toolchain, home: &Path) -> Result<String> {
    let name = format!("{FOLDER_PREFIX}{}", digest([&toolchain.version]));
    let folder = home.join(&name);
    if !folder.exists() {
        eprintln!("   Copying {}", toolchain.version);
        let draft = tempfile::tempdir_in(home)?;
        copy_parts(toolchain, &draft.path().join(&name))?;
        fs::rename(draft.path().join(&name), &folder)?;
    }
    let own_source = folder.join(Toolchain::STD_SOURCE);
    if let Some(source) = toolchain.std_source().filter(|_| !own_source.exists()) {
        files::copy(&source, &own_source)?;
    }
    Ok(name)
}

fn copy_parts(toolchain: &Toolchain, copy: &Path) -> Result<()> {
    let sysroot = &toolchain.sysroot;
    ensure!(
        toolchain.linker.starts_with(sysroot) && sysroot.join("bin/cargo").exists(),
        "the Rust in {} is part of a larger system, so it cannot be copied: install Rust with rustup",
        sysroot.display()
    );
    let libraries = toolchain.shared_std.parent().context("a file has a folder")?;
    let objcopy = toolchain.linker.with_file_name("rust-objcopy");
    let place = |part: &Path| anyhow::Ok(copy.join(part.strip_prefix(sysroot)?));

    let mut programs = vec![sysroot.join("bin/rustc"), sysroot.join("bin/cargo"), toolchain.linker.clone()];
    programs.push(toolchain.linker.with_file_name("gcc-ld/ld.lld"));
    programs.extend(files_in(&sysroot.join("lib"), |name| {
        name.starts_with("librustc_driver-") || name.starts_with("libLLVM.so")
    })?);
    for program in programs {
        let target = place(&program)?;
        files::copy(&program, &target)?;
        // Symbols are a seventh of the compiler. LLVM's tool leaves the loaded segments as BOLT wrote them.
        let mut strip = Command::new(&objcopy);
        let stripped =
            strip.env("LD_LIBRARY_PATH", sysroot.join("lib")).arg("--strip-all").arg(&target).status();
        ensure!(stripped.context("cannot run rust-objcopy")?.success(), "cannot strip {}", target.display());
    }

    let mut parts = files_in(libraries, |name| !UNUSED.iter().any(|unused| name.starts_with(unused)))?;
    parts.extend(LICENCES.iter().map(|licence| sysroot.join(licence)));
    for part in parts {
        files::copy(&part, &place(&part)?)?;
    }
    Ok(())
}

fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    let wanted = entries.iter().filter(|entry| is_wanted(&entry.file_name().to_string_lossy()));
    Ok(wanted.map(fs::DirEntry::path).collect())
}
