//! Where Tensorbook lives, and how it gets there.
//!
//! ```text
//! PREFIX/bin/tensorbook
//! PREFIX/share/jupyter/kernels/tensorbook/    the kernelspec
//! PREFIX/lib/tensorbook/runtime               a link to the folder of the current runtime
//! PREFIX/lib/tensorbook/source/               for completion, and to rebuild after a Rust update
//! PREFIX/lib/tensorbook/tensorbook-assist
//! ```

pub mod doctor;
mod setup;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use setup::{Options, install, uninstall};

use crate::compile::cargo::Progress;
use crate::compile::{Runtime, Scratch, Toolchain, cache_folder};
use crate::digest::digest;
use crate::interrupt::Interrupt;

const ASSIST: &str = "tensorbook-assist";

#[derive(Clone)]
pub struct Installation {
    prefix: PathBuf,
}

impl Installation {
    /// The one that this program is part of, or else the user's own.
    pub fn current() -> Result<Self> {
        let program = std::env::current_exe()?;
        let around = program.ancestors().nth(2).map(|prefix| Self { prefix: prefix.to_owned() });
        around.filter(|installation| installation.home().is_dir()).map_or_else(Self::of_user, Ok)
    }

    fn of_user() -> Result<Self> {
        Ok(Self {
            prefix: dirs::home_dir().context("there is no home folder: pass --prefix")?.join(".local"),
        })
    }

    fn program(&self) -> PathBuf {
        self.prefix.join("bin/tensorbook")
    }

    fn home(&self) -> PathBuf {
        self.prefix.join("lib/tensorbook")
    }

    pub fn source(&self) -> PathBuf {
        self.home().join("source")
    }

    pub fn assist(&self) -> PathBuf {
        self.home().join(ASSIST)
    }

    fn kernelspec(&self) -> PathBuf {
        let is_users_own = Self::of_user().is_ok_and(|own| own.prefix == self.prefix);
        let users_data = || {
            std::env::var_os("JUPYTER_DATA_DIR")
                .map(PathBuf::from)
                .or(Some(dirs::data_dir()?.join("jupyter")))
        };
        let data = is_users_own.then(users_data).flatten().unwrap_or(self.prefix.join("share/jupyter"));
        data.join("kernels/tensorbook")
    }

    fn installed_runtime(&self) -> Result<Runtime> {
        Runtime::open(&self.home().join("runtime"))
    }

    /// The installed runtime. If Rust has been updated since, one that is rebuilt in the user's cache.
    pub fn runtime(&self, scratch: &Scratch, progress: Progress, interrupt: &Interrupt) -> Result<Runtime> {
        let installed = self.installed_runtime()?;
        if installed.toolchain.is_present() {
            return Ok(installed);
        }
        let toolchain = Toolchain::of(installed.toolchain.rustc()).or_else(|_| Toolchain::of("rustc"))?;
        let name = digest([installed.id.as_bytes(), toolchain.shared_std.as_os_str().as_encoded_bytes()]);
        let folder = cache_folder("runtimes")?.join(name);
        if !folder.exists() {
            let (target, draft) = (scratch.folder()?, scratch.folder()?);
            let heading = format!("Rust is now {}, so Tensorbook is being rebuilt, once.", toolchain.version);
            let progress = &mut |line: &str| progress(&format!("{heading}\n{line}"));
            Runtime::build(
                toolchain,
                &self.source(),
                target.path(),
                draft.path(),
                progress,
                Some(interrupt),
            )?;
            // It fails if another kernel was quicker.
            let _ = std::fs::rename(draft.path(), &folder);
        }
        Runtime::open(&folder)
    }
}

fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copy = || -> Result<()> {
        let folder = to.parent().context("a file has a folder")?;
        std::fs::create_dir_all(folder)?;
        // A running program cannot be written to, but it can be replaced.
        let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
        std::fs::copy(from, &draft)?;
        Ok(draft.persist(to)?)
    };
    copy().with_context(|| format!("cannot write {}", to.display()))
}
