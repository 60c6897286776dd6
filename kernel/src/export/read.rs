//! From a notebook's file to the parts of a program.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ra_ap_syntax::SyntaxKind::{ATTR, STMT_LIST};
use ra_ap_syntax::{AstNode, Edition, SourceFile, ast};
use regex::Regex;

use super::program::{Cell, Part, Program};
use crate::cell::{self, Ending};
use crate::evaluator::commands;
use crate::runner::document::{self, Notebook};
use crate::runner::output::Output;
use crate::source::{Source, Span};

const OPENING: &str = "fn cell() {";

pub fn program(path: &Path) -> Result<Program> {
    let notebook = Notebook::read(path)?;
    let language = notebook.metadata["kernelspec"]["language"].as_str().unwrap_or("rust");
    ensure!(language.eq_ignore_ascii_case("rust"), "it is a notebook in {language}, not Rust");
    let mut program = Program {
        folder: std::path::absolute(path)?.parent().context("a file has a folder")?.to_owned(),
        cells: Vec::new(),
        closing_prose: Vec::new(),
        dependencies: Default::default(),
        environment: Default::default(),
        tried: Vec::new(),
    };
    let mut prose = notebook.prose.into_iter().peekable();
    for saved in &notebook.cells {
        let mut cell = read_cell(&mut program, saved);
        while let Some((_, text)) = prose.next_if(|(number, _)| *number < saved.number) {
            cell.prose.push(text);
        }
        program.cells.push(cell);
    }
    program.closing_prose = prose.map(|(_, text)| text).collect();
    Ok(program)
}

/// How a cell ended when the notebook was saved.
enum Outcome {
    Fine,
    /// It ran as far as this line, from 1, or further.
    StoppedAt(usize),
    Void(&'static str),
}

fn outcome(saved: &document::Cell) -> Outcome {
    for output in &saved.outputs {
        let Output::Error { ename, .. } = output else { continue };
        let place = format!(r"(?:-->|:::) cell \[{}\]:(\d+):", saved.execution_count.unwrap_or_default());
        let traceback = output.text();
        let line = Regex::new(&place).ok().and_then(|place| place.captures(&traceback)?[1].parse().ok());
        return match (ename.as_str(), line) {
            ("Panic", _) | ("Error", Some(_)) => Outcome::StoppedAt(line.unwrap_or(1)),
            ("Interrupted", _) => Outcome::Void("it was interrupted in the notebook"),
            _ => Outcome::Void("it failed in the notebook"),
        };
    }
    let mut tags = saved.metadata["tags"].as_array().into_iter().flatten().filter_map(|tag| tag.as_str());
    if tags.any(|tag| tag.ends_with("raises-exception")) { Outcome::StoppedAt(1) } else { Outcome::Fine }
}

fn read_cell(program: &mut Program, saved: &document::Cell) -> Cell {
    let text = saved.source.replace("\r\n", "\n");
    let mut cell = Cell {
        number: saved.number,
        prose: Vec::new(),
        commands: Vec::new(),
        parts: Vec::new(),
        remark: String::new(),
        fails_from: None,
        notes: Vec::new(),
    };
    let outcome = outcome(saved);
    if let Outcome::Void(why) = outcome {
        cell.notes.push(format!("left out, since {why}"));
        cell.remark = text;
        return cell;
    }

    let (lines, rust_start) = commands::split(&text);
    for line in lines {
        read_command(program, &mut cell, &text[line]);
    }
    let range = rust_start..text.trim_end().len().max(rust_start);
    let rust = Span { range, source: Arc::new(Source { name: format!("cell {}", cell.number), text }) };
    match cell::Cell::parse(rust.clone(), Ending::Show, &program.folder, &program.definitions()) {
        Ok(parsed) => cell.parts = parts(&rust, &parsed),
        Err(error) => {
            let (cell::ParseError::Syntax(_, why) | cell::ParseError::Other(_, why)) = error;
            cell.notes.push(format!("left out: {why}"));
        }
    }
    if cell.parts.is_empty() {
        cell.remark = rust.text().trim().to_owned();
    }
    if let Outcome::StoppedAt(line) = outcome {
        let line_start: usize =
            rust.source.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let is_reached = |part: &Part| !part.is_item && part.span.range.end > line_start;
        cell.fails_from =
            cell.parts.iter().position(is_reached).or(cell.parts.iter().position(|part| !part.is_item));
    }
    cell
}

fn read_command(program: &mut Program, cell: &mut Cell, line: &str) {
    if let Some(script) = line.strip_prefix('!') {
        return cell.commands.push(format!("notebook::shell({script:?})?;"));
    }
    let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    match (name, argument.trim().split_once('=')) {
        (":dep", _) => {
            if let Err(error) = program.dependencies.add(argument.trim(), &program.folder) {
                cell.notes.push(format!("`{line}` is left out: {error:#}"));
            }
        }
        (":env" | ":build_env", Some((name, value))) => {
            program.environment.insert(name.to_owned(), value.to_owned());
        }
        _ => {
            cell.notes.push(format!("`{name}` works only in a notebook"));
            cell.commands.push(format!("// {line}"));
        }
    }
}

/// The cell's own parser has split items into definitions. Here they are wanted whole, as they were written.
fn parts(rust: &Span, parsed: &cell::Cell) -> Vec<Part> {
    let file = SourceFile::parse(&format!("{OPENING}{}\n}}", rust.text()), Edition::Edition2024);
    let body = file.syntax_node().descendants().find(|node| node.kind() == STMT_LIST);
    let (text, mut parts, mut taken) = (&rust.source.text, Vec::<Part>::new(), rust.range.start);
    for node in body.iter().flat_map(|body| body.children()).filter(|node| node.kind() != ATTR) {
        let start = rust.range.start + usize::from(node.text_range().start()) - OPENING.len();
        let span = rust.with(start..start + usize::from(node.text_range().len()));
        let rest_of_line = text[span.range.end..rust.range.end].lines().next().unwrap_or_default();
        let comment = if rest_of_line.trim_start().starts_with("//") { rest_of_line.len() } else { 0 };
        let surroundings = rust.with(taken.min(start)..span.range.end + comment);
        taken = surroundings.range.end;

        let mut definitions = parsed.definitions.clone();
        definitions.retain(|definition| span.contains(&definition.span));
        let is_item = !definitions.is_empty() || ast::Item::can_cast(node.kind());
        parts.push(Part { node, span, surroundings, is_item, definitions, mends: Vec::new(), fault: None });
    }
    if let Some(last) = parts.last_mut() {
        last.surroundings.range.end = rust.range.end;
    }
    parts
}
