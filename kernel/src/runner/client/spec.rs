//! Finds an installed kernel by name, where Jupyter would.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use jupyter_protocol::JupyterKernelspec;
use serde_json::Value;

pub struct KernelSpec {
    pub name: String,
    pub spec: JupyterKernelspec,
    folder: PathBuf,
}

impl KernelSpec {
    pub fn find(name: &str) -> Result<Self> {
        let mut others = BTreeSet::new();
        // Asking Jupyter starts a Python, so it comes last.
        let roots = usual_roots().into_iter().chain(std::iter::once_with(roots_from_jupyter).flatten());
        for entry in roots.flat_map(|root| fs::read_dir(root.join("kernels"))).flatten().flatten() {
            let file = entry.path().join("kernel.json");
            if !file.is_file() {
                continue;
            }
            if entry.file_name().eq_ignore_ascii_case(name) {
                return Self::read(name, &file).with_context(|| format!("cannot read {}", file.display()));
            }
            others.insert(entry.file_name().to_string_lossy().into_owned());
        }
        let remedy = match name {
            "tensorbook" => "run `tensorbook install`".into(),
            _ if others.is_empty() => "nor is any other".into(),
            _ => format!("choose one with --kernel: {}", Vec::from_iter(others).join(", ")),
        };
        bail!("no kernel named `{name}` is installed; {remedy}")
    }

    fn read(name: &str, file: &Path) -> Result<Self> {
        let spec = serde_json::from_slice(&fs::read(file)?)?;
        Ok(Self { name: name.to_owned(), spec, folder: std::path::absolute(file.with_file_name(""))? })
    }

    pub fn command(&self, connection_file: &Path) -> Result<Command> {
        let mut words = self.spec.argv.iter().map(|word| {
            word.replace("{connection_file}", &connection_file.to_string_lossy())
                .replace("{resource_dir}", &self.folder.to_string_lossy())
        });
        let mut command = Command::new(self.locate(words.next().context("its `argv` is empty")?));
        command.args(words);
        for (variable, template) in self.spec.env.iter().flatten() {
            let expand =
                |text: String, (name, value): (String, String)| text.replace(&format!("${{{name}}}"), &value);
            let known = env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
            command.env(variable, known.fold(template.clone(), expand));
        }
        Ok(command)
    }

    /// ipykernel's spec says just `python`, and means that of the environment which holds the spec.
    fn locate(&self, program: String) -> PathBuf {
        let beside = self.folder.ancestors().nth("share/jupyter/kernels/NAME".split('/').count());
        let own = beside.map(|prefix| prefix.join("bin").join(&program));
        own.filter(|own| program.starts_with("python") && own.is_file()).unwrap_or_else(|| program.into())
    }
}

/// Jupyter's data folders, best first, with the one that belongs to this binary.
fn usual_roots() -> Vec<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let own_prefix = env::current_exe()
        .and_then(fs::canonicalize)
        .ok()
        .and_then(|exe| Some(exe.parent()?.parent()?.to_owned()));
    let prefixes = [own_prefix, variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")];
    let in_home = if cfg!(target_os = "macos") { "Library/Jupyter" } else { ".local/share/jupyter" };
    let user = variable("JUPYTER_DATA_DIR")
        .or_else(|| Some(variable("XDG_DATA_HOME")?.join("jupyter")))
        .or_else(|| Some(env::home_dir()?.join(in_home)));

    let mut roots: Vec<_> = variable("JUPYTER_PATH").iter().flat_map(env::split_paths).collect();
    roots.extend(prefixes.into_iter().flatten().map(|prefix| prefix.join("share/jupyter")));
    roots.extend(user);
    let mut programs = variable("PATH").iter().flat_map(env::split_paths).collect::<Vec<_>>().into_iter();
    roots.extend(
        programs.find(|bin| bin.join("jupyter").is_file()).map(|bin| bin.with_file_name("share/jupyter")),
    );
    roots.extend(["/usr/local/share/jupyter", "/usr/share/jupyter"].map(PathBuf::from));
    roots
}

fn roots_from_jupyter() -> Vec<PathBuf> {
    let output = Command::new("jupyter").args(["--paths", "--json"]).output().ok();
    let paths = output.and_then(|output| serde_json::from_slice::<Value>(&output.stdout).ok());
    paths.and_then(|paths| serde_json::from_value(paths["data"].clone()).ok()).unwrap_or_default()
}
