//! `tensorbook doctor`: tries each part for real, and says how to mend what is wrong.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::assist::NO_STD_SOURCE;
use crate::compile::cargo::NO_C_COMPILER;
use crate::evaluator::Evaluator;
use crate::installation::Installation;
use crate::interrupt::Interrupt;
use crate::jupyter::{Frontend, Language};

/// What would be wrong, the cells that show it, and the last one's result or a word of its error.
type Proof = (&'static str, &'static [&'static str], Result<&'static str, &'static str>);

const PROOFS: [Proof; 6] = [
    (
        "variables do not persist",
        &[
            "let probe = std::collections::BTreeMap::from([(1, vec![Tensor::ones([3])])]);",
            "probe[&1][0].numel()",
        ],
        Ok("3"),
    ),
    ("a value cannot move", &["let first = vec![1, 2];", "let second = first;", "second.len()"], Ok("2")),
    ("a move goes unnoticed", &["first.len()"], Err("moved")),
    ("borrows do not persist", &["let part = &second[1..];", "part[0] + second[0]"], Ok("3")),
    ("a borrow goes unnoticed", &["drop(second);", "part[0]"], Err("borrow")),
    ("closures do not persist", &["let step = 2; let add = |x: i32| x + step;", "add(2)"], Ok("4")),
];

/// Fails only if cells cannot run. The rest is optional.
pub fn run() -> Result<ExitCode> {
    let installation = Installation::current()?;
    let mut evaluator = Evaluator::new(installation.clone(), Interrupt::default());
    let mut evaluate = |code: &str| -> Result<String> {
        let result =
            evaluator.execute(code, None, &Frontend::silent()).map_err(|error| anyhow!(error.evalue))?;
        Ok(result.into_iter().flatten().find(|(mime, _)| mime == "text/plain").unwrap_or_default().1)
    };
    report("Rust", rust(&installation));
    let can_run_cells = report("Cells", cells(&mut evaluate));
    report("Completion", completion(&installation));
    report(":dep", c_compiler());
    if report("Jupyter", jupyter(&installation)) {
        report("Widgets", widgets(&installation));
    }
    if can_run_cells {
        report("CUDA", library_report(&mut evaluate, "cuda"));
        report("libtorch", library_report(&mut evaluate, "torch"));
    }
    Ok(if can_run_cells { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(part: &str, finding: Result<String>) -> bool {
    let (mark, text) = match &finding {
        Ok(text) => ("ok", text.clone()),
        Err(error) => ("--", format!("{error:#}")),
    };
    println!("{mark}  {part:<12}{}", text.trim_end().replace('\n', &format!("\n{:16}", "")));
    finding.is_ok()
}

fn rust(installation: &Installation) -> Result<String> {
    let toolchain = installation.installed_runtime()?.toolchain;
    ensure!(
        toolchain.is_present(),
        "{} is gone, so the runtime is rebuilt for each user (that takes minutes, now): run `tensorbook install`",
        toolchain.version
    );
    Ok(format!("{} in {}", toolchain.version, toolchain.sysroot.display()))
}

/// Proves what the kernel reads from this rustc: the types of variables, and what was moved or borrowed.
fn cells(evaluate: &mut impl FnMut(&str) -> Result<String>) -> Result<String> {
    for (subject, cells, expected) in PROOFS {
        let remedy = format!("{subject} with this rustc: install with another version of Rust");
        let (last, earlier) = cells.split_last().context("a proof has cells")?;
        for cell in earlier {
            evaluate(cell)?;
        }
        match (evaluate(last), expected) {
            (Ok(result), Ok(expected)) if result == expected => {}
            (Err(error), Err(expected)) if error.to_string().contains(expected) => {}
            (Ok(result), _) => bail!("{remedy}\n`{last}` gave {result}"),
            (Err(error), _) => bail!("{remedy}\n`{last}` failed: {error}"),
        }
    }
    Ok("compile, run and keep their variables, through moves and borrows".to_owned())
}

/// Only the library knows where it looks.
fn library_report(evaluate: &mut impl FnMut(&str) -> Result<String>, module: &str) -> Result<String> {
    let text = evaluate(&format!("tensorbook::host::Bundle::text(tensorbook::{module}::report())"))?;
    ensure!(!text.contains("problem:"), text);
    Ok(text)
}

fn completion(installation: &Installation) -> Result<String> {
    ensure!(installation.assist().exists(), "it is still being built, or was left out: run ./install.sh");
    let source = installation.installed_runtime()?.toolchain.std_source().context(NO_STD_SOURCE)?;
    Ok(format!("std's source is in {}", source.display()))
}

fn c_compiler() -> Result<String> {
    let version = Command::new("cc").arg("--version").output().ok().context(NO_C_COMPILER)?;
    Ok(format!(
        "crates are linked by {}",
        String::from_utf8_lossy(&version.stdout).lines().next().unwrap_or("cc")
    ))
}

/// The private JupyterLab's if there is one, or else the user's.
fn jupyter_program(installation: &Installation) -> PathBuf {
    let private = installation.home().join("lab/bin/jupyter");
    if private.exists() { private } else { "jupyter".into() }
}

fn ask_jupyter(program: &Path, question: &[&str]) -> Result<serde_json::Value> {
    let answer = Command::new(program).args(question).arg("--json").output();
    let answer =
        answer.context("no `jupyter` on PATH: run `./install.sh --lab`, or `pip install jupyterlab`")?;
    Ok(serde_json::from_slice(&answer.stdout).unwrap_or_default())
}

fn widgets(installation: &Installation) -> Result<String> {
    let paths = ask_jupyter(&jupyter_program(installation), &["--paths"])?;
    let folders: Vec<&str> =
        paths["data"].as_array().into_iter().flatten().filter_map(|path| path.as_str()).collect();
    for extension in ["@jupyter-widgets/jupyterlab-manager", "anywidget"] {
        ensure!(
            folders.iter().any(|folder| Path::new(folder).join("labextensions").join(extension).is_dir()),
            "`explore` and `interact` show only a still picture: run `pip install ipywidgets anywidget` where Jupyter runs"
        );
    }
    Ok("JupyterLab has ipywidgets and anywidget".to_owned())
}

fn jupyter(installation: &Installation) -> Result<String> {
    let program = jupyter_program(installation);
    let listing = ask_jupyter(&program, &["kernelspec", "list"])?;
    let found = listing["kernelspecs"]["tensorbook"]["resource_dir"].as_str().with_context(|| {
        format!("it does not see the kernel: set JUPYTER_PATH={}", installation.jupyter_data().display())
    })?;
    Ok(format!("{} finds the kernel in {found}", program.display()))
}
