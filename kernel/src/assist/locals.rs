//! The variables of a cell that are in scope at some place in it.

use ra_ap_syntax::ast::{self, HasArgList};
use ra_ap_syntax::{AstNode, SyntaxKind, SyntaxNode};

/// A pattern, or `self`, and what it matches.
pub struct Local {
    pub pattern: SyntaxNode,
    pub source: Source,
}

pub enum Source {
    Written(ast::Type),
    Value(ast::Expr),
    /// An element of this list or iterator.
    Element(ast::Expr),
    Unknown,
}

impl Local {
    pub fn names(&self) -> Vec<String> {
        names_in(&self.pattern)
    }
}

pub fn names_in(pattern: &SyntaxNode) -> Vec<String> {
    pattern.descendants().filter_map(ast::Name::cast).map(|name| name.to_string()).collect()
}

/// The latest come first.
pub fn in_scope(node: &SyntaxNode) -> Vec<Local> {
    let mut locals = Vec::new();
    let mut add = |pattern: Option<ast::Pat>, source: Option<Source>| {
        let source = source.unwrap_or(Source::Unknown);
        locals.extend(pattern.map(|pattern| Local { pattern: pattern.syntax().clone(), source }));
    };
    let is_earlier = |other: &SyntaxNode| other.text_range().end() <= node.text_range().start();
    let mut own_value = None;
    for outer in node.ancestors() {
        let earlier: Vec<SyntaxNode> = outer.children().filter(is_earlier).collect();
        let value = earlier.iter().cloned().find_map(ast::Expr::cast);
        for statement in earlier.iter().rev().cloned().filter_map(ast::LetStmt::cast) {
            let written = statement.ty().filter(|written| !written.to_string().contains("<_"));
            add(statement.pat(), written.map(Source::Written).or(statement.initializer().map(Source::Value)));
        }
        let pattern = earlier.iter().cloned().find_map(ast::Pat::cast);
        match outer.kind() {
            SyntaxKind::FOR_EXPR if value.is_some() => add(pattern, value.map(Source::Element)),
            SyntaxKind::MATCH_ARM => {
                let matched = outer.ancestors().find_map(ast::MatchExpr::cast).and_then(|outer| outer.expr());
                add(pattern, matched.map(Source::Value));
            }
            SyntaxKind::IF_EXPR | SyntaxKind::WHILE_EXPR => {
                for test in
                    value.iter().flat_map(|value| value.syntax().descendants()).filter_map(ast::LetExpr::cast)
                {
                    add(test.pat(), test.expr().map(Source::Value));
                }
            }
            _ => {}
        }
        if let Some(list) = earlier.into_iter().find_map(ast::ParamList::cast) {
            for (index, parameter) in list.params().enumerate() {
                add(parameter.pat(), parameter.ty().map(Source::Written).or_else(|| passed(&outer, index)));
            }
            own_value = list.self_param();
        }
        if outer.kind() == SyntaxKind::FN {
            break;
        }
    }
    if let Some(own) = own_value {
        let own_type = own.syntax().ancestors().find_map(ast::Impl::cast).and_then(|block| block.self_ty());
        locals.push(Local {
            pattern: own.syntax().clone(),
            source: own_type.map_or(Source::Unknown, Source::Written),
        });
    }
    locals
}

/// What a method such as `map` or `fold` passes to a closure as its parameter number `index`.
fn passed(closure: &SyntaxNode, index: usize) -> Option<Source> {
    let call = ast::MethodCallExpr::cast(closure.parent()?.parent()?)?;
    match (call.name_ref()?.to_string().as_str(), index) {
        ("fold", 0) => {
            call.arg_list()?.args().next().filter(|first| first.syntax() != closure).map(Source::Value)
        }
        _ => call.receiver().map(Source::Element),
    }
}
