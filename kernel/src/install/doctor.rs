//! `tensorbook doctor`: tries each part for real, and says how to mend what is wrong.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, ensure};

use crate::assist::NO_STD_SOURCE;
use crate::evaluator::Evaluator;
use crate::installation::Installation;
use crate::interrupt::Interrupt;
use crate::jupyter::{Frontend, Language};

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
    report("Jupyter", jupyter(&installation));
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

/// Proves that this rustc's MIR gives the types of variables.
fn cells(evaluate: &mut impl FnMut(&str) -> Result<String>) -> Result<String> {
    evaluate("let probe = std::collections::BTreeMap::from([(\"a\", vec![Tensor::ones([3])])]);")?;
    let count = evaluate("probe[\"a\"][0].numel()");
    let remedy = "variables do not persist with this rustc: install with another version of Rust";
    ensure!(count.context(remedy)? == "3", remedy);
    Ok("compile, run and keep their variables".to_owned())
}

/// Only the library knows where it looks.
fn library_report(evaluate: &mut impl FnMut(&str) -> Result<String>, module: &str) -> Result<String> {
    let text = evaluate(&format!("tensorbook::host::Bundle::text(tensorbook::{module}::report())"))?;
    ensure!(!text.contains("problem:"), text);
    Ok(text)
}

fn completion(installation: &Installation) -> Result<String> {
    ensure!(installation.assist().exists(), "it was left out of this build: run ./install.sh");
    let source = installation.installed_runtime()?.toolchain.std_source().context(NO_STD_SOURCE)?;
    Ok(format!("std's source is in {}", source.display()))
}

fn jupyter(installation: &Installation) -> Result<String> {
    let private = installation.home().join("lab/bin/jupyter");
    let program = if private.exists() { private } else { "jupyter".into() };
    let listing = Command::new(&program).args(["kernelspec", "list", "--json"]).output();
    let listing =
        listing.context("no `jupyter` on PATH: run `./install.sh --lab`, or `pip install jupyterlab`")?;
    let listing: serde_json::Value = serde_json::from_slice(&listing.stdout).unwrap_or_default();

    let found = listing["kernelspecs"]["tensorbook"]["resource_dir"].as_str().with_context(|| {
        format!("it does not see the kernel: set JUPYTER_PATH={}", installation.jupyter_data().display())
    })?;
    Ok(format!("{} finds the kernel in {found}", program.display()))
}
