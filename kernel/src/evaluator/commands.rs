//! The `:commands` and `!shell` lines at the top of a cell.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};

use super::failure::Failure;
use super::state::{Notebook, Running};
use super::{help, vars};
use crate::cell::{Definitions, Ending};
use crate::compile::Compiler;
use crate::jupyter::{self, Forms, Frontend, plain};
use crate::protocol::{Job, short_type};
use crate::source::{Source, Span};
use crate::text::Utf8Stream;
use crate::worker::Flood;

type Outcome = Result<Option<Forms>, Failure>;

pub struct Command {
    pub name: &'static str,
    argument: &'static str,
    summary: &'static str,
    run: fn(&mut Notebook, &Span, Running) -> Outcome,
}

const fn command(
    name: &'static str,
    argument: &'static str,
    summary: &'static str,
    run: fn(&mut Notebook, &Span, Running) -> Outcome,
) -> Command {
    Command { name, argument, summary, run }
}

pub const COMMANDS: &[Command] = &[
    command(":dep", "NAME = SPEC", "Add a crate, written as in Cargo.toml", depend),
    command(":show_deps", "", "List the crates that were added", |notebook, _, _| {
        text(notebook.dependencies.commands())
    }),
    command(":vars", "", "List the variables", |notebook, _, _| Ok(Some(vars::table(notebook)))),
    command(":type", "EXPR", "Name the type of a variable or expression", name_type),
    command(":t", "EXPR", "Short for :type", name_type),
    command(":doc", "NAME", "Show documentation", |notebook, name, _| {
        Ok(Some(help::doc(notebook, name.text())))
    }),
    command(":timeit", "EXPR", "Time an expression", |notebook, expression, running| {
        notebook.evaluate(expression, Ending::Time, running)
    }),
    command(":timing", "", "Turn on or off a report of each cell's time", |notebook, _, _| {
        notebook.shows_timing = !notebook.shows_timing;
        text(format!("Timing: {}", notebook.shows_timing))
    }),
    command(":opt", "[LEVEL]", "Set the optimisation level of cells: 0 to 3, s or z", set_opt_level),
    command(":explain", "[CODE]", "Explain the last compile error, or one such as E0382", explain),
    command(":env", "NAME=VALUE", "Set an environment variable, for cells and builds", set_env),
    command(":build_env", "NAME=VALUE", "The same as :env", set_env),
    command(":restart", "", "Drop all variables, statics and threads", |notebook, _, running| {
        notebook.restart(running.frontend);
        Ok(None)
    }),
    command(":clear", "", "Like :restart, and forget all definitions too", |notebook, _, running| {
        notebook.restart(running.frontend);
        notebook.definitions = Definitions::default();
        Ok(None)
    }),
    command(":version", "", "Show the versions of Tensorbook and Rust", |notebook, _, _| {
        let rustc = &notebook.compiler.recipe.runtime.toolchain.version;
        text(format!("Tensorbook {}, {rustc}", env!("CARGO_PKG_VERSION")))
    }),
    command(":help", "", "List the commands", |_, _, _| Ok(Some(list_commands()))),
];

/// evcxr's commands that have no meaning here, and why.
const NOT_NEEDED: &[(&[&str], &str)] = &[
    (
        &[":cache", ":sccache", ":clear_cache"],
        "cells and dependencies are always cached, within a size limit",
    ),
    (&[":preserve_vars_on_panic"], "variables always survive a panic"),
    (&[":offline"], "cargo goes online only for a new crate, and obeys `:env CARGO_NET_OFFLINE=true`"),
    (&[":toolchain"], "cells use the Rust that Tensorbook was installed with"),
    (&[":linker", ":codegen_backend", ":allow_static_linking", ":time_passes"], "cells are built in one way"),
    (&[":fmt", ":efmt", ":types"], "a result shows itself, or its Debug form"),
    (&[":load_config"], "there is no start-up file"),
    (&[":last_compile_dir", ":last_error_json", ":internal_debug"], "cells are not built by cargo"),
    (&[":quit"], "shut the kernel down from Jupyter"),
];

/// The command lines at the top of a cell, and where its Rust starts.
pub fn split(code: &str) -> (Vec<std::ops::Range<usize>>, usize) {
    let (mut commands, mut offset) = (Vec::new(), 0);
    for line in code.split_inclusive('\n') {
        let (trimmed, start) = (line.trim(), offset + line.len() - line.trim_start().len());
        if trimmed.starts_with('!') || (trimmed.starts_with(':') && !trimmed.starts_with("::")) {
            commands.push(start..start + trimmed.len());
        } else if !trimmed.is_empty() && !trimmed.starts_with("//") {
            break;
        }
        offset += line.len();
    }
    let rust_start = commands.last().map_or(0, |last| last.end);
    (commands, rust_start)
}

/// Runs a cell's commands, then its Rust. The last thing that it has to show is its result.
pub fn run_cell(
    notebook: &mut Notebook,
    source: Arc<Source>,
    frontend: &Frontend,
    is_watched: bool,
) -> Outcome {
    let started = Instant::now();
    let running = Running { name: &source.name, frontend, is_watched };
    let (lines, rust_start) = split(&source.text);
    let rust = Span { range: rust_start..source.text.len(), source: source.clone() };
    let mut lines = lines.into_iter().map(|line| rust.with(line)).peekable();
    let mut result = None;
    while let Some(mut line) = lines.next() {
        // Crates that are asked for together build together.
        while let Some(next) = lines.next_if(|next| name_of(&line) == ":dep" && name_of(next) == ":dep") {
            line.range.end = next.range.end;
        }
        result.take().into_iter().for_each(|earlier| frontend.display(None, earlier));
        result = run_command(notebook, &line, running)?;
    }
    if !rust.text().trim().is_empty() {
        result.take().into_iter().for_each(|earlier| frontend.display(None, earlier));
        result = notebook.evaluate(&rust, Ending::Show, running)?;
        if notebook.shows_timing {
            frontend.display(None, plain(format!("Took {} ms", started.elapsed().as_millis())));
        }
    }
    Ok(result)
}

fn name_of(line: &Span) -> &str {
    line.text().split_whitespace().next().unwrap_or_default()
}

fn run_command(notebook: &mut Notebook, line: &Span, running: Running) -> Outcome {
    if let Some(script) = line.text().strip_prefix('!') {
        shell(notebook, script, running.frontend)?;
        return Ok(None);
    }
    let name = name_of(line);
    let argument = line.with(line.range.end - line.text()[name.len()..].trim_start().len()..line.range.end);
    if let Some(command) = COMMANDS.iter().find(|command| command.name == name) {
        if argument.range.is_empty() && command.argument.starts_with(char::is_uppercase) {
            return Err(anyhow!("write `{name} {}`", command.argument).into());
        }
        return (command.run)(notebook, &argument, running);
    }
    let not_needed = NOT_NEEDED.iter().find(|(names, _)| names.contains(&name));
    let (_, why) = not_needed.with_context(|| format!("there is no command `{name}`: `:help` lists them"))?;
    running.frontend.notice(format!("`{name}` does nothing in Tensorbook: {why}."));
    Ok(None)
}

fn text(text: String) -> Outcome {
    Ok(Some(plain(text)))
}

/// The argument goes on through any `:dep` lines that follow.
fn depend(notebook: &mut Notebook, arguments: &Span, running: Running) -> Outcome {
    let mut dependencies = notebook.dependencies.clone();
    let mut has_own_build = false;
    for line in
        arguments.text().lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"))
    {
        match dependencies.add(line.trim_start_matches(":dep").trim(), &notebook.folder)? {
            Some(name) => running.frontend.notice(format!("`{name}` is built in, and needs no `:dep`.")),
            None => has_own_build = true,
        }
    }
    if has_own_build {
        notebook.depend(dependencies, running)?;
    }
    Ok(None)
}

fn name_type(notebook: &mut Notebook, expression: &Span, running: Running) -> Outcome {
    match notebook.variables.get(expression.text()) {
        Some(variable) => text(short_type(&variable.type_text)),
        None => notebook.evaluate(expression, Ending::NameType, running),
    }
}

fn set_opt_level(notebook: &mut Notebook, level: &Span, _: Running) -> Outcome {
    let current = &mut notebook.compiler.recipe.opt_level;
    *current = match level.text() {
        "" if current == "0" => Compiler::DEFAULT_OPT_LEVEL.to_owned(),
        "" => "0".to_owned(),
        level @ ("0" | "1" | "2" | "3" | "s" | "z") => level.to_owned(),
        other => return Err(anyhow!("`{other}` is no optimisation level: use 0 to 3, s or z").into()),
    };
    text(format!("Optimisation: {current}"))
}

fn explain(notebook: &mut Notebook, code: &Span, _: Running) -> Outcome {
    let code =
        Some(code.text().to_owned()).filter(|code| !code.is_empty()).or(notebook.last_error_code.clone());
    let code = code.context("no compile error has had a code yet: name one, as in `:explain E0382`")?;
    let mut rustc = process::Command::new(notebook.compiler.recipe.runtime.toolchain.rustc());
    let output = rustc.arg(format!("--explain={code}")).output().context("cannot run rustc")?;
    if !output.status.success() {
        return Err(anyhow!("`{code}` is not one of rustc's error codes").into());
    }
    let explanation = String::from_utf8_lossy(&output.stdout).into_owned();
    Ok(Some([plain(&explanation), vec![("text/markdown".to_owned(), explanation)]].concat()))
}

fn set_env(notebook: &mut Notebook, assignment: &Span, _: Running) -> Outcome {
    let parts = assignment
        .text()
        .split_once('=')
        .filter(|(name, _)| !name.is_empty() && !assignment.text().contains('\0'));
    let (name, value) =
        parts.map(|(name, value)| (name.to_owned(), value.to_owned())).context("write `:env NAME=VALUE`")?;
    notebook.compiler.recipe.environment.insert(name.clone(), value.clone());
    notebook.ask(Job::SetEnv { name, value });
    Ok(None)
}

fn list_commands() -> Forms {
    let row = |command: &Command| {
        vec![format!("{} {}", command.name, command.argument), command.summary.to_owned()]
    };
    let shell = vec!["!COMMAND".to_owned(), "Run a shell command".to_owned()];
    vars::tabulate(&["Command", "What it does"], COMMANDS.iter().map(row).chain([shell]).collect())
}

fn shell(notebook: &Notebook, script: &str, frontend: &Frontend) -> Result<()> {
    let (mut output, writer) = std::io::pipe()?;
    let mut child = process::Command::new("sh")
        .args(["-c", script])
        .envs(&notebook.compiler.recipe.environment)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let status = notebook.interrupt.supervise(&mut child, |child| {
        let (mut decoder, mut buffer) = (Utf8Stream::default(), vec![0; 1 << 20]);
        let mut flood = Flood::new(jupyter::Stdio::Stdout);
        while let Ok(count @ 1..) = output.read(&mut buffer) {
            flood.print(frontend, &decoder.decode(&buffer[..count], false));
        }
        child.wait()
    })??;
    ensure!(status.success(), "the command ended with {status}");
    Ok(())
}
