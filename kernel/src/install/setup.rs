//! `tensorbook install` and `tensorbook uninstall`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jupyter_protocol::JupyterKernelspec;
use walkdir::WalkDir;

use super::{ASSIST, Installation, copy_file};
use crate::compile::{Runtime, Toolchain, cache_folder};

const LOGO: &str = include_str!("logo.svg");

#[derive(clap::Args)]
pub struct Options {
    /// Where to install [default: where this program is installed, or else ~/.local]
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,
    /// Tensorbook's source [default: the one that this program was built from]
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

pub fn install(options: Options) -> Result<()> {
    let installation = Installation::at(options.prefix)?;
    let home = installation.home();
    fs::create_dir_all(&home)
        .with_context(|| format!("cannot create {}: choose another --prefix", home.display()))?;
    let built_from = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let candidates = options.source.map_or(vec![installation.source(), built_from], |source| vec![source]);
    let source = candidates.into_iter().find(|source| source.join("kernel/runtime/Cargo.toml").exists());
    let source =
        source.context("Tensorbook's source is not there: pass --source with a checkout")?.canonicalize()?;

    let temporary = tempfile::tempdir_in(&home)?;
    let target = std::path::absolute(options.target_dir.unwrap_or(temporary.path().join("target")))?;
    let draft = temporary.path().join("runtime");
    fs::create_dir(&draft)?;
    let progress = &mut |line: &str| eprintln!("   {line}");
    let runtime = Runtime::build(Toolchain::of("rustc")?, &source, &target, &draft, progress, None)?;
    switch_runtime(&home, &runtime)?;

    if source != installation.source().canonicalize().unwrap_or_default() {
        copy_source(&source, &installation.source())?;
    }
    let program = std::env::current_exe()?;
    if program.with_file_name(ASSIST).exists() {
        copy_file(&program.with_file_name(ASSIST), &installation.assist())?;
    }
    copy_file(&program, &installation.program())?;
    write_kernelspec(&installation)?;
    println!(
        "Installed {}, and the kernel in {}",
        installation.program().display(),
        installation.kernelspec().display()
    );
    Ok(())
}

/// A runtime's folder is named after it, so a running kernel never mixes the files of two.
fn switch_runtime(home: &Path, runtime: &Runtime) -> Result<()> {
    let (name, link) = (format!("runtime-{}", runtime.id), home.join("runtime"));
    let earlier = fs::read_link(&link).ok();
    remove(&home.join(&name))?;
    fs::rename(&runtime.folder, home.join(&name))?;
    remove(&link)?;
    symlink(&name, &link)?;
    earlier.filter(|earlier| *earlier != name).map_or(Ok(()), |earlier| remove(&home.join(earlier)))
}

fn copy_source(source: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    for part in ["Cargo.toml", "Cargo.lock", "kernel", "lib"] {
        let is_source = |entry: &walkdir::DirEntry| {
            !entry.file_name().to_string_lossy().starts_with('.') && entry.file_name() != "target"
        };
        for entry in WalkDir::new(source.join(part)).into_iter().filter_entry(is_source) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let copy = to.join(entry.path().strip_prefix(source)?);
                copy_file(entry.path(), &copy)?;
                fs::set_permissions(copy, fs::Permissions::from_mode(0o644))?;
            }
        }
    }
    Ok(())
}

fn write_kernelspec(installation: &Installation) -> Result<()> {
    let program = installation.program().to_str().context("Jupyter needs a path that is UTF-8")?.to_owned();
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

/// Removes an installation, and the user's cache.
pub fn uninstall(prefix: Option<PathBuf>) -> Result<()> {
    let installation = Installation::at(prefix)?;
    ensure!(installation.home().is_dir(), "Tensorbook is not installed in {}", installation.prefix.display());
    for path in [installation.kernelspec(), installation.home(), installation.program()] {
        remove(&path)?;
    }
    // By name, since TENSORBOOK_CACHE_DIR may be a folder that has other things in it.
    for name in ["cells", "cuda", "dependencies", "runtimes", "scratch", "torch"] {
        let folder = cache_folder(name)?;
        remove(&folder)?;
        let _ = folder.parent().map(fs::remove_dir);
    }
    println!("Removed Tensorbook from {}", installation.prefix.display());
    Ok(())
}

fn remove(path: &Path) -> Result<()> {
    let removed = match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
