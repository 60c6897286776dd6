//! The edits that make the user's Rust work in a notebook.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, BinaryOp, UnaryOp};
use ra_ap_syntax::{AstNode, Direction, SyntaxNode, SyntaxToken, algo};

use super::names::{self, Scopes};
use super::parse::Tree;
use super::{definition, files, loops};
use crate::source::Edit;

/// Stands in for `std::thread::sleep`.
pub const SLEEP: &str = "::__tb::sleep";

/// For any code: interrupts, and paths relative to the notebook.
pub fn anywhere(tree: &Tree, root: &SyntaxNode) -> Vec<Edit> {
    let mut edits: Vec<Edit> = names::tokens(root).filter_map(|token| included_path(tree, &token)).collect();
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
    edits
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

/// For a top-level statement: moves another handle where it would move a tensor variable.
/// `tensor` gives the binding of a name that is one.
pub fn tensor_moves(
    tree: &Tree,
    statement: &SyntaxNode,
    tensor: impl Fn(&str) -> Option<usize>,
) -> Vec<Edit> {
    let scopes = Scopes::of(statement);
    let edit = |node: SyntaxNode| {
        let name = names::bare_name(&node)?;
        let binding = tensor(name.text())?;
        if !is_moved(&node)? || scopes.binds(&name) || !is_top_level(&node, statement) {
            return None;
        }
        let callee = node.ancestors().nth(2).and_then(ast::CallExpr::cast).and_then(|call| call.expr());
        let is_dropped =
            callee.and_then(|callee| callee.syntax().last_token()).is_some_and(|last| last.text() == "drop");
        let text = match is_dropped {
            true => format!("::__tb::release({binding}, {name}.shallow_clone())"),
            false => format!("{name}.shallow_clone()"),
        };
        Some(Edit::new(tree.span(&node), &text))
    };
    let in_list = |name: SyntaxToken| {
        let is_moved =
            is_vec_element(&name)? && !scopes.binds(&name) && is_top_level(&name.parent()?, statement);
        tensor(name.text()).filter(|_| is_moved)?;
        Some(Edit::new(tree.span_of(name.text_range()), &format!("{name}.shallow_clone()")))
    };
    statement.descendants().filter_map(edit).chain(names::tokens(statement).filter_map(in_list)).collect()
}

/// A macro's arguments are only tokens, so this knows just the commonest: a whole element of `vec![…]`.
fn is_vec_element(token: &SyntaxToken) -> Option<bool> {
    let call = ast::MacroCall::cast(token.parent()?.parent()?)?;
    let neighbour = |direction| Some(algo::non_trivia_sibling(token.clone().into(), direction)?.kind());
    Some(
        definition::macro_name(&call) == "vec"
            && matches!(neighbour(Direction::Prev)?, L_BRACK | COMMA)
            && matches!(neighbour(Direction::Next)?, R_BRACK | COMMA),
    )
}

fn is_moved(expression: &SyntaxNode) -> Option<bool> {
    let parent = expression.parent()?;
    Some(match parent.kind() {
        BIN_EXPR => {
            !is_assigned(expression) && !matches!(ast::BinExpr::cast(parent)?.op_kind()?, BinaryOp::CmpOp(_))
        }
        PREFIX_EXPR => ast::PrefixExpr::cast(parent)?.op_kind()? != UnaryOp::Deref,
        TUPLE_EXPR | ARRAY_EXPR => !is_assigned(expression),
        RECORD_EXPR_FIELD => parent.children().count() > 1,
        ARG_LIST | LET_STMT | MATCH_ARM => true,
        STMT_LIST => parent.ancestors().nth(2)?.kind() != FN,
        _ => false,
    })
}

/// Whether a statement gives a variable a new value.
pub fn assigns(statement: &SyntaxNode, variable: &str) -> bool {
    let scopes = Scopes::of(statement);
    let is_variable = |name: SyntaxToken| name.text() == variable && !scopes.binds(&name);
    statement.descendants().any(|node| names::bare_name(&node).is_some_and(is_variable) && is_assigned(&node))
}

fn is_assigned(expression: &SyntaxNode) -> bool {
    let patterns = [TUPLE_EXPR, ARRAY_EXPR, PAREN_EXPR, FIELD_EXPR];
    let is_outermost =
        |node: &SyntaxNode| node.parent().is_some_and(|parent| !patterns.contains(&parent.kind()));
    expression.ancestors().find(is_outermost).is_some_and(|place| {
        let operation = place.parent().and_then(ast::BinExpr::cast).and_then(|binary| binary.op_kind());
        matches!(operation, Some(BinaryOp::Assignment { .. })) && place.prev_sibling().is_none()
    })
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
fn is_top_level(node: &SyntaxNode, statement: &SyntaxNode) -> bool {
    let is_own_body = |node: SyntaxNode| {
        matches!(node.kind(), CLOSURE_EXPR | FN | MACRO_RULES | CONST | STATIC)
            || ast::BlockExpr::cast(node).is_some_and(|block| block.async_token().is_some())
    };
    !node.ancestors().take_while(|ancestor| Some(ancestor) != statement.parent().as_ref()).any(is_own_body)
}
