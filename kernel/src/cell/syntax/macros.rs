//! Macro calls and `macro_rules!`, whose contents are only tokens.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, Direction, SyntaxElement, SyntaxKind, SyntaxNode, SyntaxToken, algo, ast};

use super::names;

/// The macro call that a statement or item consists of.
pub fn macro_call(node: &SyntaxNode) -> Option<ast::MacroCall> {
    let wrappers = std::iter::successors(Some(node.clone()), |node| {
        node.last_child().filter(|_| matches!(node.kind(), EXPR_STMT | MACRO_EXPR))
    });
    wrappers.last().and_then(ast::MacroCall::cast)
}

pub fn macro_name(call: &ast::MacroCall) -> String {
    call.path()
        .and_then(|path| path.syntax().last_token())
        .map(|last| last.text().to_owned())
        .unwrap_or_default()
}

/// The right-hand sides of a `macro_rules!`.
pub fn transcribers(rules: &SyntaxNode) -> impl Iterator<Item = SyntaxNode> + use<> {
    // Matchers and transcribers alternate.
    rules.last_child().into_iter().flat_map(|rules| rules.children()).skip(1).step_by(2)
}

/// A metavariable that a macro binds with `let`, such as `$name` in `($name:ident = $value:expr)`.
#[derive(Clone, Debug)]
pub struct Binder {
    /// What follows it in a call. With `None`, it ends its group.
    followed_by: Option<SyntaxKind>,
    pub is_mutable: bool,
}

impl Binder {
    /// Whether a token among a call's arguments may be a name that it binds, alone or in a pattern such as `(a, b)`.
    pub fn may_bind(&self, token: &SyntaxToken) -> bool {
        let sibling = |element: &SyntaxElement, direction| {
            algo::non_trivia_sibling(element.clone(), direction).map(|next| next.kind())
        };
        let is_in_place = |element: SyntaxElement| match self.followed_by {
            Some(kind) => sibling(&element, Direction::Next) == Some(kind),
            None => matches!(
                sibling(&element, Direction::Next),
                Some(COMMA | SEMICOLON | R_PAREN | R_BRACK | R_CURLY)
            ),
        };
        let groups: Vec<SyntaxElement> =
            token.parent_ancestors().take_while(|node| node.kind() == TOKEN_TREE).map(Into::into).collect();
        // A group after a name holds the arguments of a call.
        let is_in_call = groups.iter().any(|group| sibling(group, Direction::Prev) == Some(IDENT));
        token.kind() == IDENT
            && !is_in_call
            && groups.into_iter().chain([token.clone().into()]).any(is_in_place)
    }
}

/// Whether a token is the name in a `let` that a macro is given whole, and if so, whether it has `mut`.
pub fn is_bound_in_arguments(token: &SyntaxToken) -> Option<bool> {
    token.parent()?.parent().filter(|call| call.kind() == MACRO_CALL && token.kind() == IDENT)?;
    let mut before = token
        .siblings_with_tokens(Direction::Prev)
        .skip(1)
        .map(|element| element.kind())
        .filter(|kind| !kind.is_trivia());
    match (before.next()?, before.next()) {
        (MUT_KW, Some(LET_KW)) => Some(true),
        (LET_KW, keyword) if !matches!(keyword, Some(IF_KW | WHILE_KW)) => Some(false),
        _ => None,
    }
}

pub fn binders(rules: &SyntaxNode) -> Vec<Binder> {
    let tokens: Vec<SyntaxToken> = names::tokens(rules).collect();
    let mut binders = Vec::new();
    for (start, _) in tokens.iter().enumerate().filter(|(_, token)| token.kind() == LET_KW) {
        let length = tokens[start..]
            .iter()
            .take_while(|token| !matches!(token.kind(), EQ | COLON | SEMICOLON))
            .count();
        let pattern = &tokens[start..start + length];
        for bound in pattern.windows(2).filter(|pair| pair[0].kind() == DOLLAR) {
            // In a matcher: `$`, the name, `:`, the fragment, and what follows.
            let matchers =
                tokens.windows(5).filter(|five| five[1].text() == bound[1].text() && five[2].kind() == COLON);
            binders.extend(matchers.filter(|five| five[0].kind() == DOLLAR).map(|five| Binder {
                followed_by:
                    Some(five[4].kind()).filter(|kind| !matches!(kind, R_PAREN | R_BRACK | R_CURLY | DOLLAR)),
                is_mutable: pattern.iter().any(|token| token.kind() == MUT_KW),
            }));
        }
    }
    binders
}

/// Whether a token among a macro's is code that will run, as far as can be told.
pub fn is_code(token: &SyntaxToken) -> bool {
    let groups: Vec<SyntaxNode> =
        token.parent_ancestors().take_while(|node| node.kind() == TOKEN_TREE).collect();
    let Some(owner) = groups.last().and_then(SyntaxNode::parent) else { return false };
    match owner.kind() {
        MACRO_RULES => transcribers(&owner).any(|body| groups.contains(&body)),
        _ => ast::MacroCall::cast(owner)
            .is_some_and(|call| !matches!(&*macro_name(&call), "stringify" | "quote")),
    }
}

/// What comes after a token in its group.
pub fn following(token: &SyntaxToken) -> impl Iterator<Item = SyntaxElement> + use<> {
    token.siblings_with_tokens(Direction::Next).skip(1).filter(|element| !element.kind().is_trivia())
}

pub fn neighbour(token: &SyntaxToken, direction: Direction) -> Option<SyntaxKind> {
    Some(algo::non_trivia_sibling(token.clone().into(), direction)?.kind())
}
