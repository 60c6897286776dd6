//! Whether code can run later, or again, without anyone noticing.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use super::{macros, names};

/// Functions and methods that only make a value, if they are the standard library's.
const CONSTRUCTORS: [&str; 10] = [
    "channel",
    "clone",
    "default",
    "empty",
    "from",
    "new",
    "sync_channel",
    "to_owned",
    "to_string",
    "with_capacity",
];

pub fn is_constructor(function: &str) -> bool {
    CONSTRUCTORS.contains(&function)
}

/// Whether code only writes out a value: literals, operators, tuples, `vec![…]`, `Some(…)` and the like.
pub fn is_literal(code: &SyntaxNode) -> bool {
    calls_only(code, &|_| false)
}

/// Whether code also calls constructors such as `Vec::new`, and nothing else.
/// `has_effects` takes a type's or module's name, and says whether its constructors may do more.
pub fn only_constructs(code: &SyntaxNode, has_effects: impl Fn(&str) -> bool) -> bool {
    calls_only(code, &is_constructor)
        && !names::mentions(names::tokens(code).filter(|token| !is_in_closure(token, code)))
            .iter()
            .any(|name| has_effects(name))
}

fn calls_only(code: &SyntaxNode, is_allowed: &dyn Fn(&str) -> bool) -> bool {
    let is_harmless = |name: &str| name.starts_with(char::is_uppercase) || is_allowed(name);
    let is_pure = match code.kind() {
        // Its body runs when it is called.
        CLOSURE_EXPR => return true,
        CALL_EXPR => {
            let callee = code
                .first_child()
                .filter(|callee| callee.kind() == PATH_EXPR)
                .and_then(|path| path.first_child());
            callee
                .and_then(ast::Path::cast)
                .and_then(|path| path.segment()?.name_ref())
                .is_some_and(|name| is_harmless(name.text()))
        }
        METHOD_CALL_EXPR => {
            code.children().any(|name| name.kind() == NAME_REF && is_allowed(&name.to_string()))
        }
        MACRO_CALL => {
            ast::MacroCall::cast(code.clone()).is_some_and(|call| macros::macro_name(&call) == "vec")
        }
        // Among the elements of `vec![…]`, a name with arguments is a call.
        TOKEN_TREE => code
            .first_token()
            .and_then(|bracket| bracket.prev_token())
            .is_none_or(|before| before.kind() != IDENT || is_harmless(before.text())),
        BIN_EXPR => !matches!(
            ast::BinExpr::cast(code.clone()).and_then(|binary| binary.op_kind()),
            Some(ast::BinaryOp::Assignment { .. })
        ),
        TRY_EXPR | AWAIT_EXPR | RETURN_EXPR | LOOP_EXPR | WHILE_EXPR | FOR_EXPR => false,
        _ => code.first_token().is_none_or(|first| first.kind() != UNSAFE_KW),
    };
    is_pure && code.children().all(|child| calls_only(&child, is_allowed))
}

fn is_in_closure(token: &SyntaxToken, code: &SyntaxNode) -> bool {
    token.parent_ancestors().take_while(|node| node != code).any(|node| node.kind() == CLOSURE_EXPR)
}
