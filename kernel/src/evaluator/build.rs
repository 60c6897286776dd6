//! Compiles a cell, correcting its plan until rustc accepts it or the errors are the user's.

use std::path::PathBuf;

use super::failure::Failure;
use crate::cell::{self, Cell, Loss, Made, ParseError, Plan, Setting, Unit};
use crate::compile::{Compiled, Compiler};
use crate::interrupt::Interrupt;
use crate::source::diagnostic::Diagnostic;
use crate::source::snippet::{Message, Note};
use crate::source::{Code, Origin, Span};

const COMPILE_ERROR: &str = "CompileError";

pub struct Built {
    pub plan: Plan,
    pub unit: Unit,
    pub library: PathBuf,
    pub compiled: Compiled,
}

pub fn build(
    cell: &Cell,
    setting: &Setting,
    compiler: &mut Compiler,
    interrupt: &Interrupt,
) -> Result<Built, Failure> {
    let mut plan = Plan::new(cell, setting);
    // Errors in earlier definitions matter only if the cell turns out to need those.
    let mut earlier_errors = Vec::new();
    loop {
        let unit = cell::generate(cell, setting, &plan);
        let compiled = compiler.compile(unit.code.text(), interrupt)?;
        if let Some(library) = compiled.library.clone() {
            return Ok(Built { plan, unit, library, compiled });
        }
        let set_aside = plan.set_aside.len();
        let has_adapted = plan.adapt(cell, setting, &unit, &compiled.diagnostics);
        let errors = compiled.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        if plan.set_aside.len() > set_aside {
            let is_earlier =
                |message: &Message| message.labels.iter().any(|(span, _)| !cell.tree.span.contains(span));
            earlier_errors
                .extend(errors.map(|error| Message::from_rustc(error, &unit.code)).filter(is_earlier));
        } else if !has_adapted {
            let was_set_aside = |name: &str| {
                plan.set_aside.iter().any(|title| title.split([' ', ':', '(']).any(|word| word == name))
            };
            let own = errors
                .filter(|error| earlier_errors.is_empty() || !error.subject().is_some_and(was_set_aside));
            let own: Vec<Message> = own.map(|error| explain(error, &unit.code, setting, &plan)).collect();
            earlier_errors.extend(own);
            return Err(Failure::new(COMPILE_ERROR, &earlier_errors));
        }
    }
}

/// Adds what the notebook knows and rustc does not.
fn explain(error: &Diagnostic, code: &Code, setting: &Setting, plan: &Plan) -> Message {
    let mut message = Message::from_rustc(error, code);
    if let ("E0423" | "E0425", Some(name)) = (error.code(), unresolved_name(&message)) {
        let unloadable = plan.bindings.iter().find(|binding| binding.name == name && binding.is_unloadable());
        let loss = match unloadable.map(|binding| &binding.made) {
            Some(Made::Earlier(variable)) => Some(Loss::Unnameable.explain(&name, &variable.cell)),
            _ => setting.variables.explain_loss(&name),
        };
        if let Some((cause, remedy)) = loss {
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
    for (mark, _) in error.marks().filter(|(_, label)| label.contains("'static")) {
        if let Origin::Keep(number) = mark.origin(code) {
            let name = &plan.bindings[*number].name;
            let remedy = format!("`{name}` outlives this cell, so it cannot borrow: give it owned values");
            message.notes.push(Note::help(remedy));
        }
    }
    let loaded = error.marks().find_map(|(mark, _)| match mark.origin(code) {
        Origin::Load(number) => Some(&plan.bindings[*number]),
        _ => None,
    });
    if let ("E0384" | "E0594" | "E0596", Some(cell::Binding { name, made: Made::Earlier(variable), .. })) =
        (error.code(), loaded)
    {
        let remedy = format!(
            "`{name}` was made without `mut` in {}: add it there, or write `let mut {name} = {name};`",
            variable.cell
        );
        message.notes.push(Note::help(remedy));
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
    let is_own =
        |message: &Message| message.labels.first().is_some_and(|(span, _)| cell.tree.span.contains(span));
    messages.filter(is_own).map(|message| Message { notes: Vec::new(), ..message }).take(3).collect()
}

/// The error for a cell that did not parse, in rustc's words if it has any.
pub fn refuse(error: ParseError, rust: &Span, compiler: &mut Compiler, interrupt: &Interrupt) -> Failure {
    let mut messages = Vec::new();
    if let ParseError::Syntax(..) = error {
        let code = Cell::syntax_check(rust);
        let diagnostics = compiler.compile(code.text(), interrupt).map(|compiled| compiled.diagnostics);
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
