//! One statement's own text, with the edits that make it work in a notebook.

use ra_ap_syntax::SyntaxKind::*;

use crate::cell::parse::Ending;
use crate::cell::plan::{Plan, Use};
use crate::cell::syntax::{places, rewrite};
use crate::source::{Code, Edit, Origin};

/// A statement with the macros that it needs, as a later cell can check it again.
pub fn replayable(plan: &Plan, position: usize) -> Code {
    let mut code = Code::default();
    plan.statements[position].local_macros.iter().for_each(|local| code.append(&local.code));
    code.append(&statement(plan, position, Some(Ending::Show), Vec::new()));
    code
}

/// `result` says what becomes of the value of a last expression.
pub fn statement(plan: &Plan, position: usize, result: Option<Ending>, last_edits: Vec<Edit>) -> Code {
    let statement = &plan.statements[position].statement;
    let (tree, node, span) = (&statement.tree, &statement.node, statement.span());
    let is_tensor = |path: &str| {
        let used = plan.used(position, places::variable_of(path));
        used.is_some_and(|used| plan.bindings[used.binding].tensors.contains(path))
    };
    let result = result.filter(|_| statement.is_result() && !matches!(node.kind(), FOR_EXPR | WHILE_EXPR));
    let mut edits = if result == Some(Ending::Show) { rewrite::shown(tree, node) } else { Vec::new() };
    edits.extend(rewrite::early_exits(tree, node));
    edits.extend(rewrite::awaits(tree, node));
    edits.extend(rewrite::anywhere(tree, node));
    edits.extend(rewrite::tensor_moves(tree, node, is_tensor));
    edits.extend(last_edits);

    let (before, after) = match result {
        // An `if` or a block has no semicolon of its own.
        None => ("", if node.kind() == LET_STMT { "" } else { ";" }),
        Some(Ending::Show) => ("::__tb::present!(", ");"),
        Some(Ending::Time) => ("::__tb::timeit(|| ", ");"),
        Some(Ending::NameType) => ("::__tb::present::type_of(|| ", ");"),
    };
    let mut code = Code::default();
    code.push(before, Origin::Rewritten(span.start()));
    code.copy(&span, &edits);
    code.push(after, Origin::Rewritten(span.end()));
    code.glue("\n");
    code
}

/// Turns a variable's moves and the assignments that undo them into calls, which track whether it has a value.
pub fn refills(plan: &Plan, position: usize, used: &Use) -> Vec<Edit> {
    let statement = &plan.statements[position].statement;
    let (tree, binding) = (&statement.tree, used.binding);
    let mut moves = places::outer_places(&statement.node);
    moves.retain(|place| used.refills.iter().any(|span| span.range == tree.span(&place.node).range));
    let part_of = |path: &str| moves.iter().position(|place| place.path == path);

    let mut edits = Vec::new();
    for (place, part) in moves.iter().filter_map(|place| Some((place, part_of(&place.path)?))) {
        let call = format!("(unsafe {{ ::__tb::slot::move_out({binding}, {part}, &{}) }})", place.path);
        edits.push(Edit::new(tree.span(&place.node), &call));
    }
    for place in places::assigned(&statement.node, &plan.bindings[binding].name) {
        let (Some(part), Some(assignment)) = (part_of(&place.path), place.node.parent()) else { continue };
        let Some(value) = assignment.last_child().map(|value| tree.span(&value)) else { continue };
        let opening = format!("unsafe {{ ::__tb::slot::refill(&raw mut {}, {binding}, {part}, ", place.path);
        edits.push(Edit::new(value.with(tree.span(&assignment).range.start..value.range.start), &opening));
        edits.push(Edit::new(value.end(), ") }"));
    }
    edits
}
