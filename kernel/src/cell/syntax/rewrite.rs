//! The edits that make the user's Rust work in a notebook.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, Direction, SyntaxNode, SyntaxToken, ast};

use super::names::{self, Scopes};
use super::places::{self, Place};
use super::tree::Tree;
use super::{files, loops, macros};
use crate::source::Edit;

/// Stands in for `std::thread::sleep`.
pub const SLEEP: &str = "::__tb::sleep";

/// For any code: interrupts, and paths relative to the notebook.
pub fn anywhere(tree: &Tree, root: &SyntaxNode) -> Vec<Edit> {
    let mut edits: Vec<Edit> = names::tokens(root).filter_map(|token| included_path(tree, &token)).collect();
    edits.extend(names::tokens(root).filter_map(|token| loops::check_in_macro(tree, &token)));
    for node in root.descendants() {
        edits.extend(loops::checks(tree, &node).into_iter().flatten());
        let is_callee =
            node.kind() == PATH_EXPR && node.parent().is_some_and(|parent| parent.kind() == CALL_EXPR);
        if is_callee && is_sleep(&names::compact(&node).replace(' ', "")) {
            edits.push(Edit::new(tree.span(&node), SLEEP));
        }
    }
    edits
}

pub fn is_sleep(path: &str) -> bool {
    matches!(path, "thread::sleep" | "std::thread::sleep" | "::std::thread::sleep")
}

/// Goes by tokens, since the call may be among another macro's arguments.
fn included_path(tree: &Tree, name: &SyntaxToken) -> Option<Edit> {
    if !matches!(name.text(), "include" | "include_str" | "include_bytes") {
        return None;
    }
    let mut following =
        std::iter::successors(name.next_token(), SyntaxToken::next_token).filter(|t| !t.kind().is_trivia());
    following.next().filter(|bang| bang.kind() == BANG)?;
    let literal = following.nth(1)?;
    let path = tree.folders.file.join(files::string_value(literal.clone())?);
    Some(Edit::new(tree.span_of(literal.text_range()), &format!("{:?}", path.to_str()?)))
}

/// For a top-level statement: `?` and `return` end the cell.
pub fn early_exits(tree: &Tree, statement: &SyntaxNode) -> Vec<Edit> {
    let mut edits = Vec::new();
    for node in statement.descendants().filter(|node| is_top_level(node, statement)) {
        if let Some(mark) = ast::TryExpr::cast(node.clone()).and_then(|attempt| attempt.question_mark_token())
        {
            edits.push(Edit::standing_for(tree.span(&node), tree.span(&node).start(), "::__tb::attempt!("));
            edits.push(Edit::new(tree.span_of(mark.text_range()), ")"));
        } else if ast::ReturnExpr::cast(node.clone()).is_some_and(|exit| exit.expr().is_none()) {
            edits.push(Edit::new(tree.span(&node), "return ::core::result::Result::Ok(())"));
        }
    }
    for mark in names::tokens(statement).filter(|token| is_try_in_macro(token, statement)) {
        edits.push(Edit::new(tree.span_of(mark.text_range()), ".__tb_result()?"));
    }
    edits
}

/// Whether a token is a `?` among a macro's arguments that would end the cell.
fn is_try_in_macro(token: &SyntaxToken, statement: &SyntaxNode) -> bool {
    if token.kind() != QUESTION || !macros::is_code(token) {
        return false;
    }
    let Some(call) = token.parent_ancestors().find(|node| node.kind() == MACRO_CALL) else { return false };
    let mut before = names::tokens(&call).take_while(|earlier| earlier != token);
    matches!(macros::neighbour(token, Direction::Prev), Some(IDENT | TOKEN_TREE | QUESTION | AWAIT_KW))
        && is_top_level(&call, statement)
        && !before.any(|earlier| matches!(earlier.kind(), PIPE | ASYNC_KW | FN_KW))
}

/// For a top-level statement: `.await` blocks, in a macro's arguments too.
pub fn awaits(tree: &Tree, statement: &SyntaxNode) -> Vec<Edit> {
    let is_async_arguments = |node: SyntaxNode| {
        let before =
            std::iter::successors(node.prev_sibling_or_token(), |element| element.prev_sibling_or_token());
        node.kind() == TOKEN_TREE
            && before.filter(|e| !e.kind().is_trivia()).take(2).any(|e| e.kind() == ASYNC_KW)
    };
    names::tokens(statement)
        .filter(|token| token.kind() == AWAIT_KW && !token.parent_ancestors().any(is_async_arguments))
        .filter(|token| token.parent().is_some_and(|parent| is_top_level(&parent, statement)))
        .map(|token| Edit::new(tree.span_of(token.text_range()), "__tb_await()"))
        .collect()
}

/// For a top-level statement: moves another handle where it would move a tensor. `drop` gets the tensor itself.
/// `is_tensor` takes a variable or a field, such as `net.w`.
pub fn tensor_moves(tree: &Tree, statement: &SyntaxNode, is_tensor: impl Fn(&str) -> bool) -> Vec<Edit> {
    let mut edits = Vec::new();
    for Place { node, path } in places::outer_places(statement) {
        if !is_tensor(&path) || !is_top_level(&node, statement) || places::is_dropped(&node) {
            continue;
        }
        if places::is_moved(&node) {
            edits.push(Edit::new(tree.span(&node), &format!("{path}.shallow_clone()")));
        } else if node.parent().is_some_and(|field| field.kind() == RECORD_EXPR_FIELD) {
            edits.push(Edit::new(tree.span(&node), &format!("{path}: {path}.shallow_clone()")));
        }
    }
    let scopes = Scopes::of(statement);
    for name in names::tokens(statement).filter(|name| is_tensor(name.text()) && !scopes.binds(name)) {
        if is_vec_element(&name) && name.parent().is_some_and(|list| is_top_level(&list, statement)) {
            edits.push(Edit::new(tree.span_of(name.text_range()), &format!("{name}.shallow_clone()")));
        }
    }
    for closure in statement.descendants().filter_map(ast::ClosureExpr::cast) {
        let node = closure.syntax();
        if closure.move_token().is_none()
            || !node.parent().is_some_and(|outer| is_top_level(&outer, statement))
        {
            continue;
        }
        let captured = names::mentions(names::variable_tokens(node).filter(|token| !scopes.binds(token)));
        let handles = captured.iter().filter(|name| is_tensor(name));
        let handles: String =
            handles.map(|name| format!("let mut {name} = {name}.shallow_clone(); ")).collect();
        if !handles.is_empty() {
            edits.push(Edit::new(tree.span(node).start(), &format!("{{ {handles}")));
            edits.push(Edit::new(tree.span(node).end(), " }"));
        }
    }
    edits
}

/// A macro's arguments are only tokens, so this knows just the commonest: a whole element of `vec![…]`.
fn is_vec_element(token: &SyntaxToken) -> bool {
    let call = token.parent_ancestors().nth(1).and_then(ast::MacroCall::cast);
    call.is_some_and(|call| macros::macro_name(&call) == "vec")
        && matches!(macros::neighbour(token, Direction::Prev), Some(L_BRACK | COMMA))
        && matches!(macros::neighbour(token, Direction::Next), Some(R_BRACK | COMMA))
}

/// For the last expression: showing `(a, b)` borrows the variables, as showing `a` does.
pub fn shown(tree: &Tree, expression: &SyntaxNode) -> Vec<Edit> {
    match expression.kind() {
        TUPLE_EXPR => {
            let variables = expression.children().filter(|field| names::bare_name(field).is_some());
            variables.map(|field| Edit::new(tree.span(&field).start(), "&")).collect()
        }
        // `present!` adds the reference, and finds `evcxr_display` behind only one.
        REF_EXPR if ast::RefExpr::cast(expression.clone()).is_some_and(|r| r.raw_token().is_none()) => {
            vec![Edit::new(tree.span(expression).start(), "*")]
        }
        _ => Vec::new(),
    }
}

/// Whether a node runs as part of the statement itself, and not in a closure, task or function inside it.
pub fn is_top_level(node: &SyntaxNode, statement: &SyntaxNode) -> bool {
    let is_own_body = |node: SyntaxNode| {
        matches!(node.kind(), CLOSURE_EXPR | FN | MACRO_RULES | CONST | STATIC)
            || ast::BlockExpr::cast(node).is_some_and(|block| block.async_token().is_some())
    };
    !node.ancestors().take_while(|ancestor| Some(ancestor) != statement.parent().as_ref()).any(is_own_body)
}
