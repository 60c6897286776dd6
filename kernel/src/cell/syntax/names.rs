//! Which names a piece of code mentions. Too many names cost time; too few cost a compile error.

use std::collections::BTreeSet;

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken};

pub type Names = BTreeSet<String>;

pub fn tokens(node: &SyntaxNode) -> impl Iterator<Item = SyntaxToken> + use<> {
    node.descendants_with_tokens()
        .filter_map(|element| element.into_token())
        .filter(|t| !t.kind().is_trivia())
}

/// The code without its spacing and comments.
pub fn compact(node: &SyntaxNode) -> String {
    tokens(node).map(|token| token.text().to_owned()).collect::<Vec<_>>().join(" ")
}

/// Every name that these tokens refer to, methods and fields included.
pub fn mentions(tokens: impl IntoIterator<Item = SyntaxToken>) -> Names {
    let mut names = Names::new();
    for token in tokens {
        let Some(parent) = token.parent() else { continue };
        match token.kind() {
            // A bare name in a pattern may be a constant.
            IDENT if parent.kind() != NAME || parent.parent().is_some_and(|p| p.kind() == IDENT_PAT) => {
                names.insert(token.text().to_owned());
            }
            // Attributes name functions in strings.
            STRING if token.parent_ancestors().any(|node| node.kind() == ATTR) => {
                names.extend(words(token.text()).map(str::to_owned));
            }
            STRING if parent.kind() == TOKEN_TREE => names.extend(format_arguments(token.text())),
            _ => {}
        }
    }
    names
}

/// The names in a statement that may be variables from outside it.
pub fn outer_variables(statement: &SyntaxNode) -> Names {
    let scopes = Scopes::of(statement);
    mentions(variable_tokens(statement).filter(|token| !scopes.binds(token)))
}

/// The tokens that may name variables.
pub fn variable_tokens(code: &SyntaxNode) -> impl Iterator<Item = SyntaxToken> + use<> {
    tokens(code).filter(|token| match token.parent() {
        Some(parent) if parent.kind() == TOKEN_TREE => true,
        parent => {
            parent.and_then(|name| name.ancestors().nth(3)).is_some_and(|node| node.kind() == PATH_EXPR)
        }
    })
}

/// Whether a name is that of a type that can change behind `&`.
pub fn is_cell_type(name: &str) -> bool {
    name.starts_with("Atomic")
        || ["Cell", "Lock", "Mutex", "Sender"].iter().any(|suffix| name.ends_with(suffix))
}

/// The name of an expression that is one bare name.
pub fn bare_name(expression: &SyntaxNode) -> Option<SyntaxToken> {
    ast::PathExpr::cast(expression.clone())?.path()?.as_single_name_ref()?.ident_token()
}

/// The variables that patterns inside a statement bind, each with the text where it is visible.
pub struct Scopes(Vec<(String, ra_ap_syntax::TextRange)>);

impl Scopes {
    pub fn of(statement: &SyntaxNode) -> Self {
        let scope = |pattern: ast::IdentPat| {
            let owners = [LET_STMT, LET_EXPR, FOR_EXPR, MATCH_ARM, CLOSURE_EXPR, FN];
            let owner = pattern.syntax().ancestors().find(|node| owners.contains(&node.kind()))?;
            let range = match owner.kind() {
                LET_STMT if owner == *statement => return None,
                LET_STMT => {
                    ra_ap_syntax::TextRange::new(owner.text_range().end(), owner.parent()?.text_range().end())
                }
                LET_EXPR => {
                    let body = owner
                        .ancestors()
                        .find_map(|node| node.next_sibling().filter(|n| n.kind() == BLOCK_EXPR))?;
                    ra_ap_syntax::TextRange::new(owner.text_range().end(), body.text_range().end())
                }
                FOR_EXPR => owner.last_child()?.text_range(),
                _ => owner.text_range(),
            };
            Some((pattern.name()?.text().to_string(), range))
        };
        Self(statement.descendants().filter_map(ast::IdentPat::cast).filter_map(scope).collect())
    }

    pub fn binds(&self, token: &SyntaxToken) -> bool {
        self.0.iter().any(|(name, scope)| name == token.text() && scope.contains_range(token.text_range()))
    }
}

/// The first segment of each path in a type's text: `Vec` and `m` in `Vec<m::P>`.
pub fn path_roots(type_text: &str) -> Names {
    let paths = type_text.split(|c: char| !is_in_word(c) && c != ':' && c != '#');
    paths
        .filter_map(|path| path.split(':').next())
        .filter(|root| !root.is_empty())
        .map(str::to_owned)
        .collect()
}

fn format_arguments(literal: &str) -> impl Iterator<Item = String> {
    let fields = literal.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    // A width such as `0w$` has its flag in front of the name.
    fields.flat_map(words).map(|word| word.trim_start_matches(|c: char| c.is_ascii_digit()).to_owned())
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty())
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
