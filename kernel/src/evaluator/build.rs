//! Compiles a cell, correcting its plan until rustc accepts it or the errors are the user's.

use std::path::PathBuf;

use super::failure::Failure;
use crate::cell::{self, Cell, Findings, Loss, ParseError, Part, Plan, Setting, Unit, Variable};
use crate::compile::{Compiled, Compiler, Recipe};
use crate::interrupt::Interrupt;
use crate::source::diagnostic::Diagnostic;
use crate::source::snippet::{Message, Note};
use crate::source::{Code, Origin, Span};

const COMPILE_ERROR: &str = "CompileError";
const UNRESOLVED: [&str; 2] = ["E0423", "E0425"];

pub struct Built {
    pub findings: Findings,
    pub plan: Plan,
    pub unit: Unit,
    pub library: PathBuf,
    pub compiled: Compiled,
}

pub fn build(
    cell: &Cell,
    setting: &Setting,
    compiler: &Compiler,
    interrupt: &Interrupt,
) -> Result<Built, Failure> {
    let mut findings = Findings::default();
    // Errors in earlier definitions matter only if the cell turns out to need those.
    let mut earlier_errors = Vec::new();
    // What was wrong before earlier literals were given a second chance, which may only add to it.
    let mut errors_as_typed: Option<Vec<Message>> = None;
    loop {
        let plan = Plan::new(cell, setting, &findings);
        let unit = cell::generate(cell, setting, &findings, &plan);
        let compiled = compiler.compile(unit.code.text(), &recipe(cell, &unit, compiler), interrupt)?;
        if let Some(library) = compiled.library.clone() {
            return Ok(Built { findings, plan, unit, library, compiled });
        }
        let (set_aside, was_typed) = (findings.set_aside.len(), findings.reopened.is_empty());
        let has_learnt = cell::learn(&mut findings, cell, setting, &plan, &unit, &compiled.diagnostics);
        let mut errors = clearest_errors(&compiled.diagnostics, &unit);
        let explained = |errors: Vec<&Diagnostic>| -> Vec<Message> {
            errors.into_iter().map(|error| explain(error, &unit.code, setting, &findings, &plan)).collect()
        };
        if findings.set_aside.len() > set_aside {
            let is_earlier =
                |message: &Message| message.labels.iter().any(|(span, _)| !cell.span.contains(span));
            earlier_errors.extend(explained(errors).into_iter().filter(is_earlier));
        } else if was_typed && !findings.reopened.is_empty() {
            errors_as_typed = Some(explained(errors));
        } else if !has_learnt {
            let was_set_aside = |name: &str| {
                findings.set_aside.iter().any(|title| title.split([' ', ':', '(']).any(|word| word == name))
            };
            errors.retain(|error| earlier_errors.is_empty() || !error.subject().is_some_and(was_set_aside));
            let own = explained(errors);
            earlier_errors.extend(errors_as_typed.filter(|typed| typed.len() <= own.len()).unwrap_or(own));
            return Err(Failure::new(COMPILE_ERROR, &earlier_errors));
        }
    }
}

fn recipe(cell: &Cell, unit: &Unit, compiler: &Compiler) -> Recipe {
    let mut recipe = compiler.recipe.clone();
    // Otherwise the line of a panic is that of its statement.
    recipe.has_line_tables =
        unit.has_functions || cell.statements.iter().any(|statement| statement.has_inner_lines());
    if recipe.layer.is_some() && cell.only_loads() && unit.exports.is_empty() {
        recipe.opt_level = "0".to_owned();
    }
    recipe
}

/// A statement that is both run and checked has its errors twice. Those of the check are about the user's own
/// code, but there the names of variables that are gone may still resolve.
fn clearest_errors<'a>(diagnostics: &'a [Diagnostic], unit: &Unit) -> Vec<&'a Diagnostic> {
    let mut errors: Vec<&Diagnostic> =
        diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
    let is_run = |error: &Diagnostic| matches!(unit.part(error), Part::Run(_));
    let is_check = |error: &Diagnostic| matches!(unit.part(error), Part::Check(_));
    if errors.iter().any(|error| is_run(error) && UNRESOLVED.contains(&error.code())) {
        errors.retain(|error| !is_check(error));
    } else if errors.iter().any(|error| is_check(error)) {
        errors.retain(|error| !is_run(error));
    }
    errors
}

/// Adds what the notebook knows and rustc does not.
fn explain(error: &Diagnostic, code: &Code, setting: &Setting, findings: &Findings, plan: &Plan) -> Message {
    let mut message = Message::from_rustc(error, code);
    if let Some(name) = unresolved_name(&message).filter(|_| UNRESOLVED.contains(&error.code())) {
        let stale = setting.variables.get(&name).filter(|variable| findings.stale.contains(&variable.id));
        let loss = stale.map(|_| Loss::Stale.explain(&name, "this cell"));
        if let Some((cause, remedy)) = loss.or(setting.variables.explain_loss(&name)) {
            let labels = vec![(message.labels.swap_remove(0).0, "used here".to_owned())];
            return Message { notes: vec![Note::help(remedy)], ..Message::error(cause, labels) };
        }
        // rustc sees only what the cell mentions, so it cannot suggest the rest.
        let defined = setting.definitions.iter().flat_map(|definition| &definition.name);
        let known = setting.variables.iter().map(|(name, _)| name).chain(defined);
        let distances = known.map(|known| (strsim::damerau_levenshtein(known, &name), known));
        let nearest = distances.min().filter(|(distance, _)| (1..=name.len() / 3).contains(distance));
        message.notes.extend(nearest.map(|(_, near)| Note::help(format!("the notebook has `{near}`"))));
    }
    for (mark, _) in error.marks() {
        let variable = match *mark.origin(code) {
            Origin::Type(id) => setting.variables.by_id(id),
            Origin::Probe(number) => plan.bindings[number].earlier(),
            _ => None,
        };
        let Some(Variable { name, cell, .. }) = variable else { continue };
        let remedy = match error.code() {
            "E0384" | "E0594" | "E0596" => {
                format!(
                    "`{name}` was made without `mut` in {cell}: add it there, or write `let mut {name} = {name};`"
                )
            }
            "E0597" | "E0716" => {
                format!("`{name}` outlives this cell, so it can borrow only from top-level variables")
            }
            _ => continue,
        };
        message.notes.push(Note::help(remedy));
        break;
    }
    message
}

fn unresolved_name(message: &Message) -> Option<String> {
    message.labels.first().map(|(span, _)| span.text().to_owned())
}

/// The warnings about the cell's own text.
pub fn warnings(cell: &Cell, built: &Built) -> Vec<Message> {
    let messages =
        built.compiled.diagnostics.iter().map(|warning| Message::from_rustc(warning, &built.unit.code));
    let is_own = |message: &Message| message.labels.first().is_some_and(|(span, _)| cell.span.contains(span));
    messages.filter(is_own).map(|message| Message { notes: Vec::new(), ..message }).take(3).collect()
}

/// The error for a cell that did not parse, in rustc's words if it has any.
pub fn refuse(error: ParseError, rust: &Span, compiler: &Compiler, interrupt: &Interrupt) -> Failure {
    let mut messages = Vec::new();
    if let ParseError::Syntax(..) = error {
        let code = cell::syntax_check(rust);
        let diagnostics =
            compiler.compile(code.text(), &compiler.recipe, interrupt).map(|compiled| compiled.diagnostics);
        messages.extend(
            diagnostics.iter().flatten().filter(|d| d.is_error()).map(|d| Message::from_rustc(d, &code)),
        );
    }
    for message in &mut messages {
        if message.labels.first().is_some_and(|(span, _)| span.range.start == rust.range.end) {
            message.text = message.text.replace("found `}`", "found the end of the cell");
        }
    }
    if messages.is_empty() {
        let (ParseError::Syntax(span, text) | ParseError::Other(span, text)) = error;
        // A cell past the limits may be one endless line.
        let is_quotable = span.source.text.len() < 1 << 16;
        messages.push(Message::error(text, Vec::from_iter(is_quotable.then_some((span, String::new())))));
    }
    Failure::new(COMPILE_ERROR, &messages)
}
