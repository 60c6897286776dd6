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

const STORES: [&str; 4] = ["insert", "push", "push_back", "push_front"];

pub fn is_constructor(function: &str) -> bool {
    CONSTRUCTORS.contains(&function)
}

/// Whether code only writes out a value, from literals, operators, `vec![…]` and constructors such as `Vec::new`.
/// `has_effects` takes a type's or module's name, and says whether its constructors may do more.
pub fn only_constructs(code: &SyntaxNode, has_effects: impl Fn(&str) -> bool) -> bool {
    let mentions = names::mentions(names::tokens(code).filter(|token| !is_in_closure(token, code)));
    is_pure(code) && !mentions.iter().any(|name| has_effects(name))
}

/// Whether a statement only puts such a value into a variable, as `n += 1;` and `v.push(1);` do.
pub fn only_stores(statement: &SyntaxNode, has_effects: impl Fn(&str) -> bool) -> bool {
    let Some(action) = statement.first_child().filter(|_| statement.kind() == EXPR_STMT) else {
        return false;
    };
    let is_storing =
        |name: SyntaxNode| name.kind() == NAME_REF && STORES.contains(&name.to_string().as_str());
    (action.kind() == BIN_EXPR || action.kind() == METHOD_CALL_EXPR && action.children().any(is_storing))
        && action.children().all(|part| only_constructs(&part, &has_effects))
}

fn is_pure(code: &SyntaxNode) -> bool {
    let is_harmless = |name: &str| name.starts_with(char::is_uppercase) || is_constructor(name);
    let is_harmless_itself = match code.kind() {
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
            code.children().any(|name| name.kind() == NAME_REF && is_constructor(&name.to_string()))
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
    is_harmless_itself && code.children().all(|child| is_pure(&child))
}

fn is_in_closure(token: &SyntaxToken, code: &SyntaxNode) -> bool {
    token.parent_ancestors().take_while(|node| node != code).any(|node| node.kind() == CLOSURE_EXPR)
}
