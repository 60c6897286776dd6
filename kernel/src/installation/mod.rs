//! Where Tensorbook lives.
//!
//! ```text
//! PREFIX/bin/tensorbook
//! PREFIX/share/jupyter/kernels/tensorbook/    the kernelspec
//! PREFIX/lib/tensorbook/runtime               a link to the folder of the current runtime
//! PREFIX/lib/tensorbook/source/               to rebuild after a Rust update
//! PREFIX/lib/tensorbook/outline/              the same without private members, and its index, for completion
//! PREFIX/lib/tensorbook/tensorbook-assist
//! PREFIX/lib/tensorbook/shared                marks an installation for all users
//! PREFIX/lib/tensorbook/wheel                 marks one that pip manages. Its prefix is a Python environment
//! PREFIX/lib/tensorbook/rust-*/               its copy of Rust, if it needs one
//! ```

pub mod files;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::compile::cargo::Progress;
use crate::compile::{Runtime, Scratch, Toolchain};
use crate::digest::digest;
use crate::interrupt::Interrupt;
use crate::user_cache;

pub const ASSIST: &str = "tensorbook-assist";

#[derive(Clone)]
pub struct Installation {
    pub prefix: PathBuf,
}

impl Installation {
    /// The one that this program is part of, or else the user's own.
    pub fn current() -> Result<Self> {
        let program = std::env::current_exe()?;
        let around = program.ancestors().nth(2).map(|prefix| Self { prefix: prefix.to_owned() });
        around.filter(|installation| installation.home().is_dir()).map_or_else(Self::of_user, Ok)
    }

    pub fn of_user() -> Result<Self> {
        Ok(Self {
            prefix: dirs::home_dir().context("there is no home folder: pass --prefix")?.join(".local"),
        })
    }

    pub fn program(&self) -> PathBuf {
        self.prefix.join("bin/tensorbook")
    }

    pub fn home(&self) -> PathBuf {
        self.prefix.join("lib/tensorbook")
    }

    pub fn source(&self) -> PathBuf {
        self.home().join("source")
    }

    pub fn outline(&self) -> PathBuf {
        self.home().join("outline")
    }

    pub fn api_index(&self) -> PathBuf {
        self.outline().join("index.json")
    }

    pub fn assist(&self) -> PathBuf {
        self.home().join(ASSIST)
    }

    pub fn shared_mark(&self) -> PathBuf {
        self.home().join("shared")
    }

    pub fn is_shared(&self) -> bool {
        self.shared_mark().exists()
    }

    pub fn wheel_mark(&self) -> PathBuf {
        self.home().join("wheel")
    }

    pub fn is_wheel(&self) -> bool {
        self.wheel_mark().exists()
    }

    /// In a wheel, starts this program again with its Python environment first on PATH, unless it is there.
    /// That is where its user has installed Jupyter, PyTorch and CUDA's libraries.
    pub fn activate(&self) -> Result<()> {
        let programs = self.prefix.join("bin");
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders: Vec<PathBuf> = std::env::split_paths(&path).collect();
        if !self.is_wheel() || !programs.join("python3").exists() || folders.first() == Some(&programs) {
            return Ok(());
        }
        let path = std::env::join_paths([programs].into_iter().chain(folders))?;
        let error = Command::new(self.program()).args(std::env::args_os().skip(1)).env("PATH", path).exec();
        Err(error).context("cannot start again")
    }

    pub fn kernelspec(&self) -> PathBuf {
        self.jupyter_data().join("kernels/tensorbook")
    }

    pub fn jupyter_data(&self) -> PathBuf {
        let is_users_own = Self::of_user().is_ok_and(|own| own.prefix == self.prefix) && !self.is_wheel();
        let users_data = || {
            std::env::var_os("JUPYTER_DATA_DIR")
                .map(PathBuf::from)
                .or(Some(dirs::data_dir()?.join("jupyter")))
        };
        is_users_own.then(users_data).flatten().unwrap_or(self.prefix.join("share/jupyter"))
    }

    pub fn installed_runtime(&self) -> Result<Runtime> {
        Runtime::open(&self.home().join("runtime"))
    }

    /// The installed runtime. If Rust has been updated since, one that is rebuilt in the user's cache.
    pub fn runtime(&self, scratch: &Scratch, progress: Progress, interrupt: &Interrupt) -> Result<Runtime> {
        let installed = self.installed_runtime()?;
        if installed.toolchain.is_present() {
            return Ok(installed);
        }
        ensure!(
            installed.toolchain.shared_std.try_exists().is_ok(),
            "Tensorbook was installed with the Rust in {}, which you cannot read: \
             its owner should run `tensorbook install --shared`",
            installed.toolchain.sysroot.display()
        );
        let toolchain = Toolchain::of(installed.toolchain.rustc()).or_else(|_| Toolchain::of("rustc"))?;
        let name = digest([installed.id.as_bytes(), toolchain.shared_std.as_os_str().as_encoded_bytes()]);
        let folder = user_cache::folder("runtimes")?.join(name);
        if !folder.exists() {
            // Cargo writes beside the source, and the installation may be read-only.
            let (source, draft) = (scratch.folder()?, scratch.folder()?);
            files::copy(&self.source(), source.path())?;
            let target = source.path().join("target");
            let heading = format!("Rust is now {}, so Tensorbook is being rebuilt, once.", toolchain.version);
            let progress = &mut |line: &str| progress(&format!("{heading}\n{line}"));
            Runtime::build(toolchain, source.path(), &target, draft.path(), progress, Some(interrupt))?;
            // It fails if another kernel was quicker.
            let _ = std::fs::rename(draft.path(), &folder);
        }
        Runtime::open(&folder)
    }
}
