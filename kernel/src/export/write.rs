//! The text of `main.rs`. It remembers which cell each piece came from.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, ast};

use super::program::{Cell, Part, Program, is_same};
use crate::cell::{Definition, Definitions, Kind};
use crate::source::{Code, Edit, Origin};

const INDENT: &str = "    ";
const PROSE_WIDTH: usize = 92;
const RESULT: &str = "Result<(), Box<dyn std::error::Error>>";

pub fn main(program: &Program) -> Code {
    let last_versions = program.definitions();
    let (mut items, mut body) = (Code::default(), Code::default());
    for cell in &program.cells {
        let is_only_items =
            cell.commands.is_empty() && !cell.parts.is_empty() && cell.parts.iter().all(|part| part.is_item);
        let mut own_items = Code::default();
        for part in cell.parts.iter().filter(|part| part.is_item) {
            if is_main(part) {
                start_paragraph(&mut body);
                item(&mut body, part, &last_versions, INDENT);
            } else {
                item(&mut own_items, part, &last_versions, "");
            }
        }
        if is_only_items && !own_items.text().is_empty() {
            items.glue("\n");
            prose(&mut items, &cell.prose, "");
        } else {
            items.glue(if own_items.text().is_empty() { "" } else { "\n" });
            statements(&mut body, cell);
        }
        items.append(&own_items);
    }
    if !program.closing_prose.is_empty() {
        start_paragraph(&mut body);
        prose(&mut body, &program.closing_prose, INDENT);
    }

    let mut code = Code::default();
    code.glue("#[macro_use]\nmod notebook;\n\nuse tensorbook::prelude::*;\n");
    code.append(&items);
    code.glue(&opening(program));
    code.append(&body);
    code.glue(&format!("\n{INDENT}Ok(())\n}}\n"));
    code
}

/// The program's own `main` has that name, but an item inside it may too.
fn is_main(part: &Part) -> bool {
    part.definitions.iter().any(|definition| definition.title == "main()")
}

fn opening(program: &Program) -> String {
    // The notebook's own items may have taken the short names.
    let is_taken = |name| program.definitions().named(name).is_some();
    let result = if is_taken("Result") { format!("std::result::{RESULT}") } else { RESULT.to_owned() };
    let result = if is_taken("Box") { result.replace("Box", "std::boxed::Box") } else { result };
    let run = match program.dependencies.tokio() {
        Some(_) => "tokio::runtime::Runtime::new()?.block_on(cells())",
        None if program.parts().any(|part| !part.is_item && part.mentions("await")) => {
            "notebook::block_on(cells())"
        }
        None => return format!("\nfn main() -> {result} {{\n"),
    };
    format!("\nfn main() -> {result} {{\n{INDENT}{run}\n}}\n\nasync fn cells() -> {result} {{\n")
}

/// Writes what later cells have not replaced of an item.
fn item(code: &mut Code, part: &Part, last_versions: &Definitions, indent: &str) {
    if part.fault.is_some() {
        return left_out(code, &[part], indent);
    }
    let is_last =
        |definition: &&Definition| last_versions.iter().any(|last| is_same(&last.span, &definition.span));
    let (kept, replaced): (Vec<_>, Vec<_>) = part.definitions.iter().partition(is_last);
    match replaced.first().map(|definition| definition.kind) {
        None => copy(code, part, Vec::new(), indent),
        Some(Kind::Import) => {
            for import in kept {
                code.push(&format!("{};\n", import.title), Origin::Rewritten(import.span.clone()));
            }
        }
        Some(_) if kept.is_empty() => {}
        Some(Kind::Method) => {
            let with_space_before = |method: &&Definition| {
                let before = method.span.source.text[..method.span.range.start].trim_end();
                Edit::new(method.span.with(before.len()..method.span.range.end), "")
            };
            copy(code, part, replaced.iter().map(with_space_before).collect(), indent);
        }
        Some(_) => copy(code, part, Vec::new(), indent),
    }
}

fn statements(code: &mut Code, cell: &Cell) {
    let own: Vec<(usize, &Part)> = cell.parts.iter().enumerate().filter(|(_, part)| !part.is_item).collect();
    if own.is_empty() && cell.prose.is_empty() && cell.commands.is_empty() && cell.remark.is_empty() {
        return;
    }
    start_paragraph(code);
    prose(code, &cell.prose, INDENT);
    for command in &cell.commands {
        code.glue(&format!("{INDENT}{command}\n"));
    }
    if !cell.remark.is_empty() {
        comment(
            code,
            &cell.notes.iter().map(|note| format!("From cell {}, {note}\n", cell.number)).collect::<String>(),
            INDENT,
        );
        comment(code, &cell.remark, INDENT);
    }
    if own.iter().any(|(_, part)| part.fault.is_some()) {
        return left_out(code, &own.iter().map(|(_, part)| *part).collect::<Vec<_>>(), INDENT);
    }

    let mut indent = INDENT.to_owned();
    for &(at, part) in &own {
        if cell.fails_from == Some(at) {
            code.glue(&format!("{INDENT}notebook::may_fail(|| {{\n"));
            indent += INDENT;
        }
        let is_last = own.last().is_some_and(|&(last, _)| last == at);
        copy(code, part, if is_last { ending(part) } else { Vec::new() }, &indent);
    }
    if cell.fails_from.is_some() {
        code.glue(&format!("{indent}Ok(())\n{INDENT}}});\n"));
    }
}

/// Prints a cell's last expression.
fn ending(part: &Part) -> Vec<Edit> {
    let (start, end) = (part.span.start(), part.span.end());
    if !ast::Expr::can_cast(part.node.kind()) || has_no_value(&part.node) {
        let is_closed = part.span.text().ends_with(';') || matches!(part.node.kind(), FOR_EXPR | WHILE_EXPR);
        return if is_closed { Vec::new() } else { vec![Edit::new(end, ";")] };
    }
    let mut edits = vec![Edit::new(start, "show!("), Edit::new(end, ");")];
    // Showing a variable does not move it, in a tuple either.
    if part.node.kind() == TUPLE_EXPR {
        let variables = part.node.children().filter(|field| field.kind() == PATH_EXPR);
        edits.extend(variables.map(|field| Edit::new(part.span_of(field.text_range()).start(), "&")));
    }
    edits
}

fn has_no_value(expression: &SyntaxNode) -> bool {
    let first = expression.first_token().map(|token| token.text().to_owned()).unwrap_or_default();
    let is_statement_macro =
        ["print", "eprint", "assert", "panic", "todo"].iter().any(|name| first.starts_with(name));
    matches!(expression.kind(), FOR_EXPR | WHILE_EXPR)
        || (expression.kind() == MACRO_EXPR && is_statement_macro)
}

/// Copies a part with its comments onto lines of its own.
fn copy(code: &mut Code, part: &Part, edits: Vec<Edit>, indent: &str) {
    let whole = &part.surroundings;
    let before = &whole.source.text[whole.range.start..part.span.range.start];
    let (space, is_first) = (&before[..before.len() - before.trim_start().len()], code.text().is_empty());
    if space.matches('\n').count() > 1 && !is_first && !code.text().ends_with("{\n") {
        code.glue("\n");
    }
    let indented =
        |text: &str| text.replace('\n', &format!("\n{indent}")).replace(&format!("\n{indent}\n"), "\n\n");
    code.glue(&format!("{indent}{}", indented(before.trim_start())));

    // `show!(` goes before a mend at its place, and `);` after one.
    let (opening, rest) = edits.split_at(edits.len().min(1));
    let mut all: Vec<Edit> = opening.iter().chain(&part.mends).chain(rest).cloned().collect();
    // By tokens, since the lines of a string must stay as they are.
    for space in part.tokens().filter(|token| token.kind() == WHITESPACE) {
        if let Some(last_break) = space.text().rfind('\n') {
            let at = part.span_of(space.text_range()).range.start + last_break + 1;
            all.push(Edit::new(part.span.with(at..at), indent));
        }
    }
    code.copy(&part.span, &all);
    code.glue(&indented(&whole.source.text[part.span.range.end..whole.range.end]));
    code.glue("\n");
}

fn left_out(code: &mut Code, parts: &[&Part], indent: &str) {
    let (cell, fault) = (&parts[0].span.source.name, parts[0].fault.as_deref().unwrap_or_default());
    comment(code, &format!("From {cell}, {fault}"), indent);
    for part in parts {
        comment(code, part.surroundings.text().trim(), indent);
    }
}

fn start_paragraph(code: &mut Code) {
    if !code.text().is_empty() && !code.text().ends_with("\n\n") {
        code.glue("\n");
    }
}

fn prose(code: &mut Code, cells: &[String], indent: &str) {
    let text = cells.iter().map(|text| text.trim()).collect::<Vec<_>>().join("\n\n");
    for mut line in text.lines() {
        // A table's row is clearer whole.
        while line.len() > PROSE_WIDTH && !line.starts_with('|') {
            let Some(space) = line[..line.floor_char_boundary(PROSE_WIDTH)].rfind(' ') else { break };
            comment(code, &line[..space], indent);
            line = &line[space + 1..];
        }
        comment(code, &format!("{line}\n"), indent);
    }
}

fn comment(code: &mut Code, text: &str, indent: &str) {
    // rustc refuses a comment with a character that turns the direction of text.
    let is_refused = |c| matches!(c, '\r' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    for line in text.lines() {
        code.glue(format!("{indent}// {}", line.replace(is_refused, "")).trim_end());
        code.glue("\n");
    }
}
