//! `tensorbook install` and `tensorbook uninstall`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use include_dir::Dir;
use jupyter_protocol::JupyterKernelspec;

use super::{rust, shared, source};
use crate::compile::{Runtime, Toolchain};
use crate::installation::files::{copy, remove};
use crate::installation::{ASSIST, Installation};
use crate::user_cache;

const LOGO: &str = include_str!("logo.svg");
const RUNTIME_PREFIX: &str = "runtime-";

#[derive(clap::Args)]
pub struct Options {
    /// Where to install [default: where this program is installed, or else ~/.local]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Make it usable by every user of this machine, now and at each later install
    #[arg(long)]
    shared: bool,
    /// Lay out the contents of a wheel, for `./install.sh --wheel` to pack
    #[arg(long, hide = true, requires = "prefix", conflicts_with = "shared")]
    for_wheel: bool,
    /// The checkout that this program was built from, to reuse cargo's work there
    #[arg(long, value_name = "DIR")]
    source: Option<PathBuf>,
    /// Where cargo builds the runtime [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
}

impl Installation {
    fn at(prefix: Option<PathBuf>) -> Result<Self> {
        prefix.map_or_else(Self::current, |prefix| Ok(Self { prefix: std::path::absolute(prefix)? }))
    }
}

/// `bundled` is the source that this program carries.
pub fn install(options: Options, bundled: &Dir) -> Result<()> {
    let installation = Installation::at(options.prefix)?;
    let home = installation.home();
    ensure!(
        !installation.is_wheel(),
        "pip has installed Tensorbook in {}, and nothing is left to do. To upgrade, install a newer wheel",
        installation.prefix.display()
    );
    let is_shared = options.shared || installation.is_shared();
    if is_shared {
        shared::write_for_everyone();
        if let Some(barrier) = shared::barrier(&home) {
            bail!("other users cannot enter {}: choose a --prefix such as /usr/local", barrier.display());
        }
    }
    let temporary = fs::create_dir_all(&home).and_then(|()| tempfile::tempdir_in(&home));
    let temporary =
        temporary.with_context(|| format!("cannot write to {}: choose another --prefix", home.display()))?;
    let toolchain = Toolchain::of("rustc")?;
    // rustup's is in its owner's home folder.
    let needs_own_rust = options.for_wheel || (is_shared && shared::barrier(&toolchain.sysroot).is_some());
    let own_rust = needs_own_rust.then(|| rust::copy(&toolchain, &home)).transpose()?;
    if is_shared {
        fs::write(installation.shared_mark(), "")?;
    }

    let (unpacked, draft) = (temporary.path().join("source"), temporary.path().join("runtime"));
    source::unpack(bundled, &unpacked)?;
    fs::create_dir(&draft)?;
    let source = options.source.as_ref().unwrap_or(&unpacked);
    let target = std::path::absolute(options.target_dir.unwrap_or(temporary.path().join("target")))?;
    let progress = &mut |line: &str| eprintln!("   {line}");
    let mut runtime = Runtime::build(toolchain, source, &target, &draft, progress, None)?;
    if let Some(name) = &own_rust {
        runtime.use_copy_of_toolchain(name)?;
    }
    if options.for_wheel {
        // A wheel cannot hold a link.
        replace(&home.join("runtime"), &runtime.folder)?;
        fs::write(installation.wheel_mark(), "")?;
    } else {
        switch_runtime(&home, &runtime)?;
    }
    replace(&installation.source(), &unpacked)?;
    source::unpack(bundled, &unpacked)?;
    source::remove_private_members(&unpacked)?;
    replace(&installation.outline(), &unpacked)?;
    let index = crate::assist::index::of_library(&installation.source().join("lib/src"))?;
    fs::write(installation.api_index(), serde_json::to_vec(&index)?)?;

    let program = std::env::current_exe()?;
    if program.with_file_name(ASSIST).exists() {
        copy(&program.with_file_name(ASSIST), &installation.assist())?;
    }
    copy(&program, &installation.program())?;
    write_kernelspec(&installation)?;
    if options.for_wheel {
        return Ok(());
    }
    println!(
        "Installed {}, and the kernel in {}",
        installation.program().display(),
        installation.kernelspec().display()
    );
    Ok(())
}

/// A runtime's folder is named after it, so a running kernel never mixes the files of two.
fn switch_runtime(home: &Path, runtime: &Runtime) -> Result<()> {
    let (name, link) = (format!("{RUNTIME_PREFIX}{}", runtime.id), home.join("runtime"));
    replace(&home.join(&name), &runtime.folder)?;
    remove(&link)?;
    symlink(&name, &link)?;
    for entry in home.read_dir()? {
        let entry = entry?;
        let starts_with = |prefix| entry.file_name().to_string_lossy().starts_with(prefix);
        let is_in_use = entry.file_name() == *name || entry.file_name() == runtime.toolchain.sysroot;
        if (starts_with(RUNTIME_PREFIX) || starts_with(rust::FOLDER_PREFIX)) && !is_in_use {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

fn replace(old: &Path, new: &Path) -> Result<()> {
    remove(old)?;
    Ok(fs::rename(new, old)?)
}

fn write_kernelspec(installation: &Installation) -> Result<()> {
    let program = if installation.is_wheel() {
        // Jupyter puts in the kernelspec's folder, wherever pip has put that.
        "{resource_dir}/../../../../bin/tensorbook".to_owned()
    } else {
        installation.program().to_str().context("Jupyter needs a path that is UTF-8")?.to_owned()
    };
    let spec = JupyterKernelspec {
        argv: vec![program, "kernel".to_owned(), "{connection_file}".to_owned()],
        display_name: "Tensorbook (Rust)".to_owned(),
        language: "rust".to_owned(),
        interrupt_mode: Some("message".to_owned()),
        metadata: Some(Default::default()),
        env: Some(Default::default()),
    };
    let folder = installation.kernelspec();
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("kernel.json"), serde_json::to_vec_pretty(&spec)?)?;
    Ok(fs::write(folder.join("logo-svg.svg"), LOGO)?)
}

/// Removes an installation, and the user's cache. Of a wheel, it removes only what pip does not know of.
pub fn uninstall(prefix: Option<PathBuf>) -> Result<()> {
    let installation = Installation::at(prefix)?;
    ensure!(installation.home().is_dir(), "Tensorbook is not installed in {}", installation.prefix.display());
    // By name, since TENSORBOOK_CACHE_DIR may be a folder that has other things in it.
    for name in ["cells", "cuda", "dependencies", "runtimes", "scratch", "torch"] {
        let folder = user_cache::path(name)?;
        remove(&folder)?;
        let _ = folder.parent().map(fs::remove_dir);
    }
    if installation.is_wheel() {
        remove(&installation.installed_runtime()?.warmed_cells())?;
        println!(
            "Removed the compiled cells. To remove Tensorbook itself, run `pip uninstall tensorbook-kernel`"
        );
        return Ok(());
    }
    for path in [installation.kernelspec(), installation.home(), installation.program()] {
        remove(&path)?;
        // The folders that were made for it, as far as they are now empty.
        let mut made = path.ancestors().skip(1).take_while(|folder| *folder != installation.prefix);
        let _ = made.try_for_each(fs::remove_dir);
    }
    println!("Removed Tensorbook from {}", installation.prefix.display());
    Ok(())
}
