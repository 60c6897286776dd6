//! `tensorbook export`: writes a notebook as a Cargo project.
//!
//! The cells become one `main`. rustc then checks it, and each error is either something that a notebook
//! forgives, which is mended, or the reason to leave a part out.

mod check;
mod files;
mod manifest;
mod mend;
mod program;
mod read;
mod write;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::Dir;

use crate::installation::Installation;
use check::Checker;
use program::Program;

#[derive(clap::Args)]
pub struct Options {
    /// The notebook
    notebook: PathBuf,
    /// A new or empty folder for the project
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

/// `bundled` is the source that this program carries.
pub fn run(Options { notebook, folder }: Options, bundled: &Dir) -> Result<()> {
    let mut program = read::program(&notebook).with_context(|| notebook.display().to_string())?;
    let is_new = fs::symlink_metadata(&folder).is_err();
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    ensure!(
        folder.read_dir()?.next().is_none(),
        "{} is not empty, and export overwrites nothing: name a new folder",
        folder.display()
    );
    let written = fill(&folder, &notebook, &mut program, bundled);
    if written.is_err() && is_new {
        let _ = fs::remove_dir(&folder);
    }
    written?;

    for note in program.notes() {
        eprintln!("{note}");
    }
    println!("Wrote {0}. To run it: cd {0} && cargo run", folder.display());
    Ok(())
}

/// A failure leaves `folder` empty.
fn fill(folder: &Path, notebook: &Path, program: &mut Program, bundled: &Dir) -> Result<()> {
    let draft =
        tempfile::tempdir_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
    let project = draft.path();
    fs::create_dir(project.join("src"))?;
    fs::write(project.join("src/notebook.rs"), include_str!("support/notebook.rs"))?;
    files::copy_named(program, project)?;

    let checker = Checker::new(&Installation::current()?, program)?;
    loop {
        let main = write::main(program);
        fs::write(project.join("src/main.rs"), main.text())?;
        let errors = checker.errors(project)?;
        if errors.is_empty() {
            break;
        }
        mend::mend_or_leave_out(program, &main, &errors)?;
    }
    manifest::write(program, notebook, project, bundled)?;

    for entry in project.read_dir()? {
        let name = entry?.file_name();
        fs::rename(project.join(&name), folder.join(&name))?;
    }
    Ok(())
}
