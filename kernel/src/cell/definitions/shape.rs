//! The parts of a definition that stored values depend on.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use crate::cell::syntax::names::{self, Names};
use crate::digest::digest;

#[derive(Clone, Debug)]
pub struct Shape {
    pub digest: String,
    /// With `dyn`, if it has a trait object or a function pointer, and `NonNull` if it has a raw pointer.
    pub mentions: Names,
    /// Those of them that start a path, which a new definition could take over.
    pub roots: Names,
}

impl Shape {
    /// `None` for an item that has no such part, such as a plain function.
    pub fn of(item: &SyntaxNode, tokens: &[SyntaxToken]) -> Option<Self> {
        Self::new(tokens.iter().filter(|token| is_shape(token, item)))
    }

    /// What decides the types in code that uses an item: its shape, signatures, and whether it is `Copy`.
    pub fn of_interface(item: &SyntaxNode, tokens: &[SyntaxToken]) -> Option<Self> {
        Self::new(
            tokens.iter().filter(|token| {
                token.text() == "Copy" || is_shape(token, item) || is_in_signature(token, item)
            }),
        )
    }

    /// What the types and first values of an item's statics are made of.
    pub fn of_statics(tokens: &[SyntaxToken]) -> Option<Self> {
        Self::new(tokens.iter().filter(|token| may_shape_static(token)))
    }

    fn new<'a>(tokens: impl Iterator<Item = &'a SyntaxToken>) -> Option<Self> {
        let tokens: Vec<SyntaxToken> = tokens.cloned().collect();
        let digest = digest(tokens.iter().map(SyntaxToken::text));
        let has_code = tokens.iter().any(|token| {
            token.kind() == DYN_KW || token.parent().is_some_and(|node| node.kind() == FN_PTR_TYPE)
        });
        let mut mentions = names::mentions(tokens.iter().cloned());
        let has_pointer =
            tokens.iter().any(|token| token.parent().is_some_and(|node| node.kind() == PTR_TYPE));
        mentions.extend(has_pointer.then(|| "NonNull".to_owned()));
        mentions.extend(has_code.then(|| "dyn".to_owned()));
        let is_root = |token: &&SyntaxToken| {
            token.prev_token().is_none_or(|before| !matches!(before.kind(), COLON2 | DOT))
        };
        let roots = names::mentions(tokens.iter().filter(is_root).cloned());
        (!tokens.is_empty()).then_some(Self { digest, mentions, roots })
    }
}

/// The traits by which sets and maps find their keys.
pub const COMPARISONS: [&str; 6] = ["Borrow", "Eq", "Hash", "Ord", "PartialEq", "PartialOrd"];

pub fn derived_comparisons(tokens: &[SyntaxToken]) -> Names {
    let is_derived = |token: &&SyntaxToken| {
        COMPARISONS.contains(&token.text()) && token.parent_ancestors().any(|node| node.kind() == ATTR)
    };
    tokens.iter().filter(is_derived).map(|token| token.text().to_owned()).collect()
}

/// Whether a token is in a static, or in a neighbouring item that the static's type may name.
fn may_shape_static(token: &SyntaxToken) -> bool {
    token.parent_ancestors().any(|node| match node.kind() {
        STATIC | STRUCT | ENUM | UNION | TYPE_ALIAS | CONST | USE => true,
        MACRO_CALL => names::tokens(&node).any(|token| token.kind() == STATIC_KW),
        _ => false,
    })
}

/// The body of a function counts too if it decides the result's type, as with `impl Trait` and `async`.
fn is_in_signature(token: &SyntaxToken, item: &SyntaxNode) -> bool {
    let outside = item.parent();
    let ancestors = token.parent_ancestors().take_while(|node| Some(node) != outside.as_ref());
    let Some(function) = ancestors.filter_map(ast::Fn::cast).last() else { return false };
    let is_opaque = function.async_token().is_some()
        || function
            .ret_type()
            .is_some_and(|result| result.syntax().descendants().any(|node| node.kind() == IMPL_TRAIT_TYPE));
    is_opaque
        || function.body().is_none_or(|body| !body.syntax().text_range().contains_range(token.text_range()))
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
