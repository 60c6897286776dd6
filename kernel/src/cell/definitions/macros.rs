//! Macro calls that stand for items. A call can expand to anything, so this goes by its tokens.

use ra_ap_syntax::SyntaxKind::{self, *};
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken};

use crate::cell::syntax::macros::{macro_call, macro_name, transcribers};
use crate::cell::syntax::names::{self, Names};

const ITEM_KEYWORDS: [SyntaxKind; 9] =
    [STRUCT_KW, ENUM_KW, TRAIT_KW, IMPL_KW, STATIC_KW, TYPE_KW, MOD_KW, FN_KW, CONST_KW];

/// Whether a statement is a macro call that makes items. `makes_items` knows the notebook's own macros.
pub fn is_item_macro(statement: &SyntaxNode, makes_items: impl Fn(&str) -> Option<bool>) -> bool {
    let Some(call) = macro_call(statement) else { return false };
    match macro_name(&call).as_str() {
        "include" => statement.kind() == EXPR_STMT,
        "stringify" | "quote" => false,
        name => makes_items(name) == Some(true) || call.token_tree().is_some_and(|t| holds_items(t.syntax())),
    }
}

/// Whether the tokens directly inside a group read as items and not as statements.
fn holds_items(group: &SyntaxNode) -> bool {
    let elements: Vec<_> =
        group.children_with_tokens().filter(|element| !element.kind().is_trivia()).collect();
    let starts_item = |window: &[ra_ap_syntax::SyntaxElement]| {
        let is_pointer = matches!(window[0].kind(), STAR | AMP | IDENT) && window[1].kind() == CONST_KW;
        ITEM_KEYWORDS.contains(&window[1].kind()) && window[2].kind() != TOKEN_TREE && !is_pointer
    };
    let is_repetition = |window: &[ra_ap_syntax::SyntaxElement]| {
        window[0].kind() == DOLLAR && window[1].as_node().is_some_and(holds_items)
    };
    elements.iter().all(|element| element.kind() != LET_KW)
        && elements.windows(3).any(|window| starts_item(window) || is_repetition(window))
}

pub fn macro_rules_make_items(rules: &SyntaxNode) -> bool {
    transcribers(rules).any(|transcriber| holds_items(&transcriber))
}

/// The names that follow keywords such as `struct` among a macro's tokens.
pub fn declared_names(node: &SyntaxNode) -> Names {
    let tokens: Vec<SyntaxToken> = names::tokens(node).collect();
    let declarations = tokens.windows(2).filter(|pair| ITEM_KEYWORDS.contains(&pair[0].kind()));
    let declarations = declarations.filter(|pair| pair[0].kind() != IMPL_KW && pair[1].kind() == IDENT);
    declarations.map(|pair| pair[1].text().to_owned()).collect()
}
