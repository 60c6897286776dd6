//! Variables and their fields, as a statement moves and assigns them.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, BinaryOp, UnaryOp};
use ra_ap_syntax::{AstNode, Direction, SyntaxNode, SyntaxToken};

use super::macros;
use super::names::{self, Scopes};

/// An expression that is a variable, or a field of one.
pub struct Place {
    pub node: SyntaxNode,
    /// Such as `net` or `net.layers.0`.
    pub path: String,
}

impl Place {
    pub fn variable(&self) -> &str {
        variable_of(&self.path)
    }

    /// Whether one of the two is the other, or a part of it.
    pub fn overlaps(&self, path: &str) -> bool {
        self.path.split('.').zip(path.split('.')).all(|(ours, theirs)| ours == theirs)
    }
}

pub fn variable_of(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}

/// The longest places in a statement whose variables come from outside it.
pub fn outer_places(statement: &SyntaxNode) -> Vec<Place> {
    let scopes = Scopes::of(statement);
    let place = |variable: SyntaxNode| {
        names::bare_name(&variable).filter(|name| !scopes.binds(name))?;
        let fields = variable.ancestors().skip(1).take_while(|outer| outer.kind() == FIELD_EXPR);
        let node = fields.last().unwrap_or(variable);
        Some(Place { path: names::compact(&node).replace(' ', ""), node })
    };
    statement.descendants().filter_map(place).collect()
}

/// The places of a variable that a statement assigns to with `=`.
pub fn assigned(statement: &SyntaxNode, variable: &str) -> Vec<Place> {
    let mut places = outer_places(statement);
    places.retain(|place| {
        place.variable() == variable && assignment_to(&place.node) == Some(BinaryOp::Assignment { op: None })
    });
    places
}

/// Whether a statement does no more with a variable than show or print it.
pub fn only_shows(statement: &SyntaxNode, variable: &str) -> bool {
    let prints =
        macros::macro_call(statement).is_some_and(|call| macros::macro_name(&call).contains("print"));
    let is_whole_argument = |name: SyntaxToken| {
        name.parent().and_then(|group| group.parent()).is_some_and(|call| call.kind() == MACRO_CALL)
            && macros::neighbour(&name, Direction::Prev) == Some(COMMA)
            && matches!(macros::neighbour(&name, Direction::Next), Some(COMMA | R_PAREN))
    };
    names::bare_name(statement).is_some()
        || prints && names::tokens(statement).filter(|token| token.text() == variable).all(is_whole_argument)
}

/// Whether an expression is used by value, whatever its type. A method's receiver may be too.
pub fn is_moved(expression: &SyntaxNode) -> bool {
    let Some(parent) = expression.parent() else { return false };
    match parent.kind() {
        BIN_EXPR => {
            assignment_to(expression).is_none() && !matches!(operator(&parent), Some(BinaryOp::CmpOp(_)))
        }
        PREFIX_EXPR => {
            ast::PrefixExpr::cast(parent).and_then(|prefix| prefix.op_kind()) != Some(UnaryOp::Deref)
        }
        TUPLE_EXPR | ARRAY_EXPR => assignment_to(expression).is_none(),
        RECORD_EXPR_FIELD => parent.children().count() > 1,
        LET_STMT => parent.children().any(|pattern| {
            pattern.kind() == IDENT_PAT && pattern.first_token().is_some_and(|first| first.kind() != REF_KW)
        }),
        ARG_LIST | MATCH_ARM => true,
        STMT_LIST => parent.ancestors().nth(2).is_some_and(|owner| owner.kind() != FN),
        _ => false,
    }
}

/// Whether an expression is the argument of `drop`.
pub fn is_dropped(expression: &SyntaxNode) -> bool {
    let callee = expression.ancestors().nth(2).and_then(ast::CallExpr::cast).and_then(|call| call.expr());
    callee.and_then(|callee| callee.syntax().last_token()).is_some_and(|last| last.text() == "drop")
}

/// The operator that assigns to an expression, alone or as a part of a tuple or array.
fn assignment_to(expression: &SyntaxNode) -> Option<BinaryOp> {
    let patterns = expression.ancestors().skip(1);
    let patterns = patterns.take_while(|outer| matches!(outer.kind(), TUPLE_EXPR | ARRAY_EXPR | PAREN_EXPR));
    let left = patterns.last().unwrap_or(expression.clone());
    let operator = operator(&left.parent()?)?;
    (matches!(operator, BinaryOp::Assignment { .. }) && left.prev_sibling().is_none()).then_some(operator)
}

fn operator(binary: &SyntaxNode) -> Option<BinaryOp> {
    ast::BinExpr::cast(binary.clone())?.op_kind()
}
