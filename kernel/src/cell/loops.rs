//! Puts interrupt checks into loops and recursive functions, where they do not cost speed.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, HasLoopBody, HasName, RangeItem, RangeOp};
use ra_ap_syntax::{AstNode, SyntaxNode};

use super::names;
use super::parse::Tree;
use crate::source::Edit;

const CHECK: &str = "::__tb::check();";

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
const ARITHMETIC_FAMILIES: &[&str] = &["wrapping_", "saturating_", "rotate_"];

pub fn is_loop(node: &SyntaxNode) -> bool {
    matches!(node.kind(), FOR_EXPR | WHILE_EXPR | LOOP_EXPR)
}

/// The edits that make one node interruptible.
pub fn checks(tree: &Tree, node: &SyntaxNode) -> Option<Vec<Edit>> {
    let body = match node.kind() {
        FOR_EXPR | WHILE_EXPR | LOOP_EXPR => node.last_child().and_then(ast::BlockExpr::cast)?,
        FN => ast::Fn::cast(node.clone()).filter(is_recursive)?.body()?,
        _ => return None,
    };
    if must_not_unwind(node) {
        return None;
    }
    let is_inner = node.ancestors().skip(1).take_while(|n| n.kind() != FN).any(|n| is_loop(&n));
    // A check would keep LLVM from vectorising it.
    if let Some(for_loop) =
        ast::ForExpr::cast(node.clone()).filter(|for_loop| is_arithmetic(for_loop, is_inner))
    {
        let range = for_loop.iterable().and_then(|iterable| ast::RangeExpr::cast(iterable.syntax().clone()));
        let walks_range =
            for_loop.iterable()?.syntax().descendants().any(|n| n.kind() == RANGE_EXPR && !is_index(&n));
        if is_inner || !walks_range {
            return None;
        }
        if let Some(edits) = range.and_then(|range| in_chunks(tree, &for_loop, &range)) {
            return Some(edits);
        }
    }
    let list = body.stmt_list()?;
    // Inner attributes must stay first.
    let opening = list.syntax().children().filter(|n| n.kind() == ATTR).last().map(|attr| attr.text_range());
    let opening = opening.or(list.l_curly_token().map(|brace| brace.text_range()))?;
    let start = tree.span_of(opening).end();
    Some(vec![match node.children().find(|child| child.kind() == NAME) {
        Some(function) => Edit::standing_for(tree.span(&function), start, "::__tb::check_depth();"),
        None => Edit::new(start, CHECK),
    }])
}

/// `for i in a..b { … }` becomes `for chunk in chunks(a..b) { check(); for i in chunk { … } }`.
fn in_chunks(tree: &Tree, for_loop: &ast::ForExpr, range: &ast::RangeExpr) -> Option<Vec<Edit>> {
    let body = for_loop.loop_body()?;
    let breaks = body.syntax().descendants().any(|node| node.kind() == BREAK_EXPR);
    if breaks || for_loop.label().is_some() || range.op_kind()? != RangeOp::Exclusive {
        return None;
    }
    range.start().and(range.end())?;
    let (pattern, range) = (tree.span(for_loop.pat()?.syntax()), tree.span(range.syntax()));
    let mut inner = Edit::new(range.end(), &format!(") {{ {CHECK} for "));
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

fn is_recursive(function: &ast::Fn) -> bool {
    let (Some(name), Some(body)) = (function.name(), function.body()) else { return false };
    let is_method = function.syntax().parent().is_some_and(|parent| parent.kind() == ASSOC_ITEM_LIST);
    let calls_itself = |call: ast::CallExpr| {
        let callee = call.expr().map(|callee| names::compact(callee.syntax())).unwrap_or_default();
        callee == format!("{}{}", if is_method { "Self :: " } else { "" }, name.text())
    };
    let calls_own_method = |call: ast::MethodCallExpr| {
        call.name_ref().is_some_and(|method| method.text() == name.text())
            && call.receiver().is_some_and(|receiver| receiver.syntax().text() == "self")
    };
    body.syntax().descendants().filter_map(ast::CallExpr::cast).any(calls_itself)
        || body.syntax().descendants().filter_map(ast::MethodCallExpr::cast).any(calls_own_method)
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
