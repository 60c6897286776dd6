//! Finds libtorch, without loading it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::compile::{Compiler, TENSORS};
use crate::{Error, Result};

const OLDEST: (u32, u32) = (2, 13);
const HOW_TO_GET: &str = "run `pip install torch` or `conda install pytorch-cpu` in the environment that starts \
                          Jupyter, or set LIBTORCH to the folder of an unpacked libtorch";

/// Prints torch's folder without importing it, or anything else from the working folder.
const ASK_PYTHON: &str = "import sys; sys.path = [entry for entry in sys.path if entry]; \
                          import importlib.util as util; print(util.find_spec('torch').submodule_search_locations[0])";

/// Something that keeps libtorch from being used.
pub(super) struct Problem {
    pub what: String,
    pub fix: &'static str,
}

impl From<Problem> for Error {
    fn from(Problem { what, fix }: Problem) -> Self {
        Self::new(format!("{what}. To mend this, {fix}"))
    }
}

/// A libtorch that is new enough, with its headers.
pub(super) struct Installation {
    pub libraries: PathBuf,
    pub headers: PathBuf,
    version: String,
    source: String,
}

impl Installation {
    /// The one that `LIBTORCH` names, or else the active Python's.
    pub fn find() -> Result<Self, Problem> {
        if let Some(root) = env::var_os("LIBTORCH").filter(|root| !root.is_empty()) {
            return Self::at(root.as_ref(), "LIBTORCH".into());
        }
        let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(env::var_os);
        let pythons =
            environments.map(|prefix| Path::new(&prefix).join("bin/python")).chain(["python3".into()]);
        let found = pythons.into_iter().find_map(|python| Some((torch_of(&python)?, python)));
        let what = "libtorch was not found: LIBTORCH is not set, and the active Python has no torch".into();
        let (root, python) = found.ok_or(Problem { what, fix: HOW_TO_GET })?;
        Self::at(&root, python.display().to_string())
    }

    fn at(root: &Path, source: String) -> Result<Self, Problem> {
        let problem =
            |what: &str, fix| Problem { what: format!("{} (from {source}) {what}", root.display()), fix };
        // Conda's torch folder only links to the libraries, whose headers lie beside the real ones.
        let library =
            ["lib/libtorch.so", "libtorch.so"].iter().find_map(|name| root.join(name).canonicalize().ok());
        let libraries = library.as_deref().and_then(Path::parent).ok_or_else(|| {
            problem(
                "has no lib/libtorch.so",
                "set LIBTORCH to the folder that holds libtorch's lib and include",
            )
        })?;
        let candidates = [root.join("include"), libraries.with_file_name("include")];
        let found = candidates.into_iter().find_map(|headers| Some((version_in(&headers)?, headers)));
        let ((major, minor), headers) =
            found.ok_or_else(|| problem("has no C++ headers of libtorch", HOW_TO_GET))?;
        if (major, minor) < OLDEST {
            let what =
                format!("is libtorch {major}.{minor}, and {}.{} or newer is needed", OLDEST.0, OLDEST.1);
            return Err(problem(&what, "run `pip install --upgrade torch`, or set LIBTORCH to a newer one"));
        }
        Ok(Self { libraries: libraries.to_owned(), headers, version: format!("{major}.{minor}"), source })
    }
}

fn torch_of(python: &Path) -> Option<PathBuf> {
    let output = Command::new(python).args(["-c", ASK_PYTHON]).output().ok()?;
    let printed = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    printed.lines().last().map(PathBuf::from)
}

fn version_in(headers: &Path) -> Option<(u32, u32)> {
    let files = ["torch/headeronly/version.h", "torch/csrc/api/include/torch/version.h"];
    let text = files.iter().find_map(|file| std::fs::read_to_string(headers.join(file)).ok())?;
    let number = |prefix| text.lines().find_map(|line| line.strip_prefix(prefix)?.trim().parse().ok());
    number("#define TORCH_VERSION_MAJOR").zip(number("#define TORCH_VERSION_MINOR"))
}

/// Whether there is a usable libtorch, and a C++ compiler for the bridge to it. It loads and compiles nothing.
pub fn is_available() -> bool {
    Installation::find().is_ok() && Compiler::find().is_ok()
}

/// What was found of libtorch, in lines of text. Each line that starts with `problem:` is followed by its fix.
pub fn report() -> String {
    let (torch, compiler) = (Installation::find(), Compiler::find());
    let mut lines = Vec::new();
    if let Ok(Installation { libraries, version, source, .. }) = &torch {
        let kind = if libraries.join("libtorch_cuda.so").exists() { "with CUDA" } else { "CPU only" };
        lines.push(format!("libtorch {version} ({kind}) in {}, from {source}", libraries.display()));
    }
    if let (Ok(torch), Ok(compiler)) = (&torch, &compiler) {
        let is_compiled = TENSORS.is_compiled(torch, compiler);
        let state = if is_compiled { "is compiled" } else { "will be compiled on first use" };
        lines.push(format!("the bridge {state}, by {}", compiler.version));
    }
    for Problem { what, fix } in [torch.err(), compiler.err()].into_iter().flatten() {
        lines.push(format!("problem: {what}\n  fix: {fix}"));
    }
    lines.join("\n")
}
