//! What rustc's errors do to the program. It goes by their codes and places, not by their words.
//!
//! Each round adds a mend or leaves a part out, so the rounds come to an end.

use anyhow::{Context, Result};
use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, Direction, SyntaxToken, algo, ast};

use super::program::{Part, Program, is_same};
use crate::source::diagnostic::{Diagnostic, Mark};
use crate::source::{Code, Edit, Origin, Span};

const USED_AFTER_MOVE: &str = "E0382";
const MOVED_WHILE_BORROWED: &str = "E0505";
const UNSATISFIED_BOUND: &str = "E0277";
const AMBIGUOUS_NUMBER: &str = "E0689";
const HANDLE: &str = ".shallow_clone()";

pub fn mend_or_leave_out(program: &mut Program, main: &Code, errors: &[Diagnostic]) -> Result<()> {
    // A mend that does not compile was for a variable that is no tensor.
    let mut has_changed = false;
    for mark in errors.iter().flat_map(|error| &error.spans).filter(|mark| mark.is_primary) {
        has_changed |= withdraw(program, main, mark);
    }
    if has_changed {
        return Ok(());
    }
    for error in errors {
        for mends in mends(program, main, error) {
            has_changed |= add(program, mends);
        }
    }
    if has_changed { Ok(()) } else { leave_out(program, main, errors) }
}

/// Each list of edits stands or falls together.
fn mends(program: &Program, main: &Code, error: &Diagnostic) -> Vec<Vec<Edit>> {
    let places = |is_primary| {
        let marks = error.spans.iter().filter(move |mark| mark.is_primary == is_primary);
        marks.filter_map(|mark| mark.user_span(main))
    };
    let handles = |is_primary| -> Vec<Vec<Edit>> {
        let name = error.subject().unwrap_or_default();
        places(is_primary).flat_map(|place| handles_at(program, &place, name)).collect()
    };
    match error.code() {
        // In a loop, the use is also the move.
        USED_AFTER_MOVE => {
            Some(handles(false)).filter(|found| !found.is_empty()).unwrap_or_else(|| handles(true))
        }
        MOVED_WHILE_BORROWED => handles(true),
        // A cell's `?` takes an `Option`, and any error that has `Debug`.
        UNSATISFIED_BOUND => places(true)
            .filter(|place| place.text() == "?")
            .map(|mark| vec![Edit::new(mark, ".unwrap()")])
            .collect(),
        // At the end of its cell, the variable had become an `f64` or an `i32`.
        AMBIGUOUS_NUMBER => {
            let typed = |(mark, _): (&Mark, &str)| {
                let text = mark.suggested_replacement.as_ref()?.replace(": f32", ": f64");
                Some(vec![Edit::new(mark.user_span(main)?, &text)])
            };
            error.marks().filter_map(typed).collect()
        }
        _ => Vec::new(),
    }
}

/// Moves another handle to a tensor wherever `place` moves the variable.
fn handles_at(program: &Program, place: &Span, name: &str) -> Vec<Vec<Edit>> {
    let Some((cell, part)) = program.locate(place) else { return Vec::new() };
    let part = &program.cells[cell].parts[part];
    let is_use =
        |token: &SyntaxToken| token.text() == name && place.contains(&part.span_of(token.text_range()));
    let uses = part.tokens().filter(|token| !part.is_item && is_use(token));
    uses.filter_map(|token| handle(part, &token)).collect()
}

fn handle(part: &Part, variable: &SyntaxToken) -> Option<Vec<Edit>> {
    let span = part.span_of(variable.text_range());
    let beside = |step: fn(&SyntaxToken) -> Option<SyntaxToken>| {
        std::iter::successors(step(variable), step).find(|token| !token.kind().is_trivia())
    };
    let (before, after) = (beside(SyntaxToken::prev_token)?, beside(SyntaxToken::next_token)?);
    if variable.parent()?.kind() == NAME || matches!(before.kind(), DOT | COLON2) {
        return None;
    }
    let takes_captures =
        |node: &ra_ap_syntax::SyntaxNode| node.children_with_tokens().any(|child| child.kind() == MOVE_KW);
    if let Some(closure) = variable.parent_ancestors().filter(takes_captures).last() {
        let closure = part.span_of(closure.text_range());
        let opening = format!("{{ let {variable} = {variable}{HANDLE}; ");
        let [start, end] = [(closure.start(), opening.as_str()), (closure.end(), " }")];
        return Some([start, end].map(|(at, text)| Edit::standing_for(span.clone(), at, text)).to_vec());
    }
    let is_dropped = algo::skip_trivia_token(before.prev_token()?, Direction::Prev)?.text() == "drop";
    if is_dropped || matches!(after.kind(), DOT | EQ | COLON) {
        return None;
    }
    let field = variable
        .parent_ancestors()
        .find(|node| !matches!(node.kind(), NAME_REF | PATH_SEGMENT | PATH | PATH_EXPR));
    let is_shorthand =
        field.and_then(ast::RecordExprField::cast).is_some_and(|field| field.name_ref().is_none());
    let text = if is_shorthand { format!(": {variable}{HANDLE}") } else { HANDLE.to_owned() };
    Some(vec![Edit::standing_for(span.clone(), span.end(), &text)])
}

/// Returns false if these have been tried.
fn add(program: &mut Program, mends: Vec<Edit>) -> bool {
    let first = &mends[0];
    let is_tried = |tried: &Edit| is_same(&tried.span, &first.span) && tried.code.text() == first.code.text();
    let meaning = first.code.user_span(0..1).and_then(|meaning| program.locate(&meaning));
    let Some((cell, part)) = meaning.filter(|_| !program.tried.iter().any(is_tried)) else { return false };
    program.tried.push(first.clone());
    program.cells[cell].parts[part].mends.extend(mends);
    true
}

fn withdraw(program: &mut Program, main: &Code, mark: &Mark) -> bool {
    let Origin::Rewritten(meaning) = mark.origin(main) else { return false };
    let Some((cell, part)) = program.locate(meaning) else { return false };
    let mends = &mut program.cells[cell].parts[part].mends;
    let count = mends.len();
    mends.retain(|mend| !mend.code.user_span(0..1).is_some_and(|own| is_same(&own, meaning)));
    mends.len() < count
}

/// Leaves out the first item with an error, or else the statements of the first such cell. Later errors may
/// only follow from that one.
fn leave_out(program: &mut Program, main: &Code, errors: &[Diagnostic]) -> Result<()> {
    let culprit = |error: &Diagnostic| {
        let mut marks: Vec<&Mark> = error.marks().map(|(mark, _)| mark).collect();
        marks.sort_by_key(|mark| !mark.is_primary);
        // The outermost place: a mistake in a macro's expansion is its caller's.
        let place = |mark: &Mark| mark.ranges().filter_map(|range| main.user_span(range)).last();
        let own = marks.into_iter().filter_map(place).find_map(|span| program.locate(&span));
        // An error in a module's file, or one with no place, is blamed on the first item that could cause it.
        let (cell, part) = own.or_else(|| {
            program.locate(
                &program
                    .parts()
                    .find(|part| part.is_item && (part.mentions("mod") || part.mentions("include")))?
                    .span,
            )
        })?;
        Some((!program.cells[cell].parts[part].is_item, cell, part, error.message.clone()))
    };
    let first = errors.iter().filter_map(culprit).min();
    let (is_statement, cell, at, message) =
        first.with_context(|| format!("the program does not compile: {}", errors[0].message))?;
    for (position, part) in program.cells[cell].parts.iter_mut().enumerate() {
        if position == at || (is_statement && !part.is_item) {
            let subject = if is_statement { "its statements are" } else { "a definition is" };
            part.fault = Some(format!("{subject} left out: {message}"));
        }
    }
    Ok(())
}
