//! Puts interrupt checks into loops and recursive functions, where they do not cost speed.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, HasLoopBody, HasName, RangeItem, RangeOp};
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken};

use super::names::{self, Names};
use super::tree::Tree;
use super::{macros, rewrite};
use crate::source::Edit;

const CHECK: &str = "::__tb::check();";
/// Starts each function that calls others, and becomes [`DEPTH_CHECK`] if they may call it back.
pub const DEPTH_PLACEHOLDER: &str = "/*tensorbook: depth */";
pub const DEPTH_CHECK: &str = "::__tb::check_depth();";

/// Methods that take nanoseconds, and the prefixes of families of them.
const ARITHMETIC: &[&str] = &[
    "abs",
    "ceil",
    "clamp",
    "cos",
    "count_ones",
    "exp",
    "floor",
    "leading_zeros",
    "len",
    "ln",
    "max",
    "min",
    "mul_add",
    "pow",
    "powf",
    "powi",
    "recip",
    "round",
    "signum",
    "sin",
    "sqrt",
    "tan",
    "tanh",
    "trailing_zeros",
];
/// The prefixes of methods that walk through what is in memory, which soon ends.
const COLLECTION_WALKS: &[&str] = &["bytes", "char", "chunks", "iter", "windows"];
const ARITHMETIC_FAMILIES: &[&str] = &["wrapping_", "saturating_", "rotate_"];

pub fn is_loop(node: &SyntaxNode) -> bool {
    matches!(node.kind(), FOR_EXPR | WHILE_EXPR | LOOP_EXPR)
}

/// The edits that make one node interruptible.
pub fn checks(tree: &Tree, node: &SyntaxNode) -> Option<Vec<Edit>> {
    if !(is_loop(node) || node.kind() == FN) || must_not_unwind(node) {
        return None;
    }
    let list = node.last_child().and_then(ast::BlockExpr::cast)?.stmt_list()?;
    // Inner attributes must stay first.
    let opening = list.syntax().children().filter(|n| n.kind() == ATTR).last().map(|attr| attr.text_range());
    let start = tree.span_of(opening.or(list.l_curly_token().map(|brace| brace.text_range()))?).end();
    if let Some(name) = ast::Fn::cast(node.clone()).and_then(|function| function.name()) {
        // `write!(f, "{self}")` calls `fmt` without naming it.
        let calls_itself = name.text() == "fmt" || calls(node).contains(&name.to_string());
        let check = if calls_itself { DEPTH_CHECK } else { DEPTH_PLACEHOLDER };
        let edit = Edit::standing_for(tree.span(name.syntax()), start, check);
        return (check == DEPTH_CHECK || !calls(node).is_empty()).then(|| vec![edit]);
    }
    let is_inner = node.ancestors().skip(1).take_while(|n| n.kind() != FN).any(|n| is_loop(&n));
    let check = if is_in_cell_body(tree, node) { "::__tb::check_turn();" } else { CHECK };
    // A check would keep LLVM from vectorising it.
    let arithmetic = ast::ForExpr::cast(node.clone()).filter(|for_loop| is_arithmetic(for_loop, is_inner));
    let Some(for_loop) = arithmetic else { return Some(vec![Edit::new(start, check)]) };
    let iterable = for_loop.iterable()?.syntax().clone();
    let walks_range = iterable.descendants().any(|n| n.kind() == RANGE_EXPR && !is_index(&n));
    if is_inner && node.descendants().any(|n| n.kind() == INDEX_EXPR) {
        // The end of the array comes soon.
        return None;
    }
    if walks_range && !is_inner {
        let chunked =
            ast::RangeExpr::cast(iterable).and_then(|range| in_chunks(tree, &for_loop, &range, check));
        return chunked.or(Some(vec![Edit::new(start, check)]));
    }
    let is_walk = |token: SyntaxToken| COLLECTION_WALKS.iter().any(|walk| token.text().starts_with(walk));
    let may_be_long = walks_range || !(iterable.kind() == REF_EXPR || names::tokens(&iterable).any(is_walk));
    let span = tree.span(&iterable);
    may_be_long.then(|| vec![Edit::new(span.start(), "::__tb::watched("), Edit::new(span.end(), ")")])
}

/// Whether a node runs as a part of a top-level statement.
fn is_in_cell_body(tree: &Tree, node: &SyntaxNode) -> bool {
    let body = node.ancestors().filter(|outer| outer.kind() == STMT_LIST).last();
    let statement = node.ancestors().find(|outer| outer.parent() == body);
    tree.is_cell() && statement.is_some_and(|statement| rewrite::is_top_level(node, &statement))
}

/// The check for a loop that starts with this token, among a macro's tokens.
pub fn check_in_macro(tree: &Tree, keyword: &SyntaxToken) -> Option<Edit> {
    if !matches!(keyword.kind(), LOOP_KW | WHILE_KW | FOR_KW) || !macros::is_code(keyword) {
        return None;
    }
    let owner = keyword.parent_ancestors().find(|node| node.kind() != TOKEN_TREE)?;
    // Such a macro may make a constant or a destructor.
    let makes_items = names::tokens(&owner).any(|token| matches!(token.text(), "const" | "drop" | "extern"));
    if makes_items || must_not_unwind(&owner) {
        return None;
    }
    let mut rest = macros::following(keyword).take_while(|element| element.kind() != SEMICOLON);
    match keyword.kind() {
        FOR_KW => rest.find(|element| element.kind() == IN_KW).map(drop)?,
        // The pattern of `while let` may have braces.
        WHILE_KW if macros::following(keyword).next()?.kind() == LET_KW => {
            rest.find(|e| e.kind() == EQ).map(drop)?
        }
        _ => {}
    }
    let rest = rest.take_while(|element| element.kind() != MATCH_KW);
    let brace = rest
        .filter_map(|element| element.into_node()?.first_token())
        .find(|first| first.kind() == L_CURLY)?;
    Some(Edit::new(tree.span_of(brace.text_range()).end(), CHECK))
}

/// `for i in a..b { … }` becomes `for chunk in chunks(a..b) { check(); for i in chunk { … } }`.
fn in_chunks(tree: &Tree, for_loop: &ast::ForExpr, range: &ast::RangeExpr, check: &str) -> Option<Vec<Edit>> {
    let body = for_loop.loop_body()?;
    let breaks = body.syntax().descendants().any(|node| node.kind() == BREAK_EXPR);
    if breaks || for_loop.label().is_some() || range.op_kind()? != RangeOp::Exclusive {
        return None;
    }
    range.start().and(range.end())?;
    let (pattern, range) = (tree.span(for_loop.pat()?.syntax()), tree.span(range.syntax()));
    let mut inner = Edit::new(range.end(), &format!(") {{ {check} for "));
    inner.code.copy(&pattern, []);
    inner.code.append(&Edit::new(range.end(), " in __tb_chunk").code);
    Some(vec![
        Edit::new(pattern, "__tb_chunk"),
        Edit::new(range.start(), "::__tb::chunks("),
        inner,
        Edit::new(tree.span(body.syntax()).end(), "}"),
    ])
}

fn is_arithmetic(for_loop: &ast::ForExpr, is_inner: bool) -> bool {
    // `y[i] = f(x[i])` vectorises once `f` is inlined. If `f` is slow, the end of the array comes soon.
    let allows_calls = is_inner && for_loop.syntax().descendants().any(|node| node.kind() == INDEX_EXPR);
    let is_quick = |node: SyntaxNode| match node.kind() {
        METHOD_CALL_EXPR => {
            ast::MethodCallExpr::cast(node).and_then(|call| call.name_ref()).is_some_and(|name| {
                let name = name.text();
                ARITHMETIC.contains(&name)
                    || ARITHMETIC_FAMILIES.iter().any(|family| name.starts_with(family))
            })
        }
        CALL_EXPR => allows_calls,
        _ => !is_loop(&node) && node.kind() != MACRO_CALL,
    };
    let is_endless = |node: SyntaxNode| match ast::RangeExpr::cast(node.clone()) {
        Some(range) => range.end().is_none() && !is_index(&node),
        None => node.kind() == NAME_REF && ["cycle", "repeat"].iter().any(|name| node.text() == *name),
    };
    for_loop.loop_body().is_some_and(|body| body.syntax().descendants().all(is_quick))
        && for_loop.iterable().is_some_and(|iterable| !iterable.syntax().descendants().any(is_endless))
}

fn is_index(range: &SyntaxNode) -> bool {
    range.parent().is_some_and(|parent| parent.kind() == INDEX_EXPR)
}

/// The functions that code calls as `name(…)`, `Self::name(…)` or `self.name(…)`.
pub fn calls(code: &SyntaxNode) -> Names {
    let callee = |node: SyntaxNode| match ast::Expr::cast(node)? {
        ast::Expr::CallExpr(call) => {
            let path = names::compact(call.expr()?.syntax());
            Some(path.trim_start_matches("Self :: ").to_owned()).filter(|name| !name.contains(' '))
        }
        ast::Expr::MethodCallExpr(call) if call.receiver()?.syntax().text() == "self" => {
            Some(call.name_ref()?.to_string())
        }
        _ => None,
    };
    code.descendants().filter_map(callee).collect()
}

/// Constant evaluation cannot read the flag, unwinding out of `extern "C"` aborts, and a destructor must finish.
fn must_not_unwind(node: &SyntaxNode) -> bool {
    for ancestor in node.ancestors() {
        match ancestor.kind() {
            CLOSURE_EXPR => return false,
            FN => {
                return ast::Fn::cast(ancestor).is_some_and(|f| {
                    f.const_token().is_some()
                        || f.abi().is_some()
                        || f.name().is_some_and(|name| name.text() == "drop")
                });
            }
            CONST | STATIC | CONST_ARG | VARIANT => return true,
            BLOCK_EXPR if ancestor.first_token().is_some_and(|token| token.kind() == CONST_KW) => {
                return true;
            }
            _ => {}
        }
    }
    false
}
