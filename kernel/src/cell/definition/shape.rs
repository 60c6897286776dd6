//! The part of a definition that can decide how a value is laid out.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use crate::cell::names::{self, Names};
use crate::digest::digest;

#[derive(Clone, Debug)]
pub struct Shape {
    pub digest: String,
    pub mentions: Names,
}

impl Shape {
    /// `None` for an item that has no such part, such as a plain function.
    pub fn of(item: &SyntaxNode, tokens: &[SyntaxToken]) -> Option<Self> {
        let tokens: Vec<SyntaxToken> = tokens.iter().filter(|token| is_shape(token, item)).cloned().collect();
        let digest = digest(tokens.iter().map(SyntaxToken::text));
        (!tokens.is_empty()).then(|| Self { digest, mentions: names::mentions(tokens) })
    }
}

/// Whether a change to this token could change a type's layout, or a trait's table of methods.
fn is_shape(token: &SyntaxToken, item: &SyntaxNode) -> bool {
    let is_const = |node: &SyntaxNode| ast::Fn::cast(node.clone()).is_some_and(|f| f.const_token().is_some());
    let is_in_trait = |node: &SyntaxNode| node.ancestors().nth(2).is_some_and(|owner| owner.kind() == TRAIT);
    let is_irrelevant = |node: SyntaxNode| match node.kind() {
        STATIC => true,
        // A field's visibility is part of its type's `TypeId`.
        VISIBILITY => {
            node.parent().is_some_and(|parent| !matches!(parent.kind(), RECORD_FIELD | TUPLE_FIELD))
        }
        ATTR => names::tokens(&node)
            .nth(2)
            .is_some_and(|name| !matches!(name.text(), "repr" | "non_exhaustive" | "cfg" | "cfg_attr")),
        FN => !is_const(&node) && !is_in_trait(&node),
        BLOCK_EXPR => node.parent().is_some_and(|parent| parent.kind() == FN && !is_const(&parent)),
        IMPL => {
            !node.last_child().iter().flat_map(SyntaxNode::children).any(|n| n.kind() != FN || is_const(&n))
        }
        _ => false,
    };
    let is_trailing_comma = token.kind() == COMMA
        && token.parent().is_some_and(|list| matches!(list.kind(), RECORD_FIELD_LIST | VARIANT_LIST));
    let outside = item.parent();
    !is_trailing_comma
        && !token.parent_ancestors().take_while(|node| Some(node) != outside.as_ref()).any(is_irrelevant)
}
