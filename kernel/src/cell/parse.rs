//! Splits a cell into definitions and statements.

use std::path::Path;

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, SyntaxNode};

use super::definitions::{self, Definition, Definitions, Kind};
use super::syntax::names::{self, Names};
use super::syntax::tree::{Folders, ParseError, Tree};
use super::syntax::{loading, loops, macros};
use crate::source::Span;

pub struct Cell {
    pub span: Span,
    pub folders: Folders,
    pub definitions: Vec<Definition>,
    /// All that is not a definition. The last may be an expression to show.
    pub statements: Vec<Statement>,
    pub ending: Ending,
}

/// What to do with the last expression.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ending {
    #[default]
    Show,
    Time,
    NameType,
}

#[derive(Clone)]
pub struct Statement {
    pub tree: Tree,
    pub node: SyntaxNode,
    /// The notebook's macros that it calls, as they are defined at its place.
    pub macros: Vec<Definition>,
}

/// A name that a statement binds.
pub struct Declared {
    pub name: String,
    pub is_mutable: bool,
    pub span: Span,
}

impl Cell {
    /// Relative paths in the cell resolve from `folder`.
    pub fn parse(
        span: Span,
        ending: Ending,
        folder: &Path,
        earlier: &Definitions,
    ) -> Result<Self, ParseError> {
        let folders = Folders::notebook(folder);
        let (tree, nodes) = Tree::statements(span.clone(), folders.clone())?;
        let (mut definitions, mut statements) = (Vec::<Definition>::new(), Vec::new());
        for node in nodes {
            let newest_first = || definitions.iter().rev().chain(earlier.iter());
            let makes_items = |name: &str| newest_first().find_map(|known| known.macro_makes_items(name));
            if ast::Item::can_cast(node.kind()) || definitions::is_item_macro(&node, makes_items) {
                definitions.extend(definitions::from_item(&tree, &node)?);
            } else {
                let known: Vec<&Definition> =
                    newest_first().filter(|known| matches!(known.kind, Kind::Macro { .. })).collect();
                statements.push(Statement { tree: tree.clone(), macros: called_macros(&node, &known), node });
            }
        }
        Ok(Self { span, folders, definitions, statements, ending })
    }

    /// Whether optimising it would take far longer than running it.
    pub fn only_loads(&self) -> bool {
        loading::only_load(&Vec::from_iter(self.statements.iter().map(|statement| &statement.node)))
    }
}

/// `known` has the newest macro of a name first.
fn called_macros(statement: &SyntaxNode, known: &[&Definition]) -> Vec<Definition> {
    let calls = statement.descendants().filter(|node| node.kind() == MACRO_CALL);
    let mut wanted = Vec::from_iter(names::mentions(calls.flat_map(|call| names::tokens(&call))));
    let mut called: Vec<Definition> = Vec::new();
    while let Some(name) = wanted.pop() {
        let is_named = |definition: &&Definition| definition.provides.contains(&name);
        if !called.iter().any(|definition| is_named(&definition))
            && let Some(found) = known.iter().copied().find(is_named)
        {
            wanted.extend(found.mentions.iter().cloned());
            called.push(found.clone());
        }
    }
    called
}

impl Statement {
    /// Parses a statement of an earlier cell again.
    pub fn reparse(span: &Span, folders: &Folders) -> Option<Self> {
        let (tree, mut nodes) = Tree::statements(span.clone(), folders.clone()).ok()?;
        Some(Self { tree, node: nodes.pop()?, macros: Vec::new() })
    }

    pub fn span(&self) -> Span {
        self.tree.span(&self.node)
    }

    pub fn as_let(&self) -> Option<ast::LetStmt> {
        ast::LetStmt::cast(self.node.clone())
    }

    /// Whether it is a last expression, whose value is the cell's.
    pub fn is_result(&self) -> bool {
        ast::Expr::can_cast(self.node.kind()) && self.node.children().all(|child| child.kind() != ATTR)
    }

    /// Whether it has several lines, or a closure that a later cell may call.
    pub fn has_inner_lines(&self) -> bool {
        self.node.text().contains_char('\n')
            || self.node.descendants().any(|node| node.kind() == CLOSURE_EXPR)
    }

    pub fn has_loop(&self) -> bool {
        self.node.descendants().any(|node| loops::is_loop(&node))
    }

    /// The names that may be variables from outside it, in its own text.
    pub fn variables(&self) -> Names {
        names::outer_variables(&self.node)
    }

    /// Every name that it refers to.
    pub fn mentions(&self) -> Names {
        let mut mentions = names::mentions(names::tokens(&self.node));
        mentions.extend(self.macros.iter().flat_map(|called| called.mentions.iter().cloned()));
        mentions
    }

    /// The names that it may bind. `definitions` tells constants in a pattern from variables.
    pub fn declared(&self, definitions: &Definitions) -> Vec<Declared> {
        let mut all = self.declared_by_macro();
        let pattern = self.as_let().and_then(|declaration| declaration.pat());
        let variables = pattern.iter().flat_map(|pattern| pattern.syntax().descendants());
        for variable in variables.filter_map(ast::IdentPat::cast) {
            let Some(name) = variable.name().map(|name| name.text().to_string()) else { continue };
            let is_item = definitions.named(&name).is_some_and(|definition| definition.kind != Kind::Scope);
            if name != "None" && !(is_item && name.starts_with(char::is_uppercase)) {
                let is_mutable = variable.mut_token().is_some() && variable.ref_token().is_none();
                all.push(Declared { name, is_mutable, span: self.tree.span(variable.syntax()) });
            }
        }
        let mut seen = Names::new();
        all.retain(|declared| seen.insert(declared.name.clone()));
        all
    }

    fn declared_by_macro(&self) -> Vec<Declared> {
        let Some(call) = macros::macro_call(&self.node).filter(|_| !self.is_result()) else {
            return Vec::new();
        };
        let binders: Vec<_> = self.macros.iter().flat_map(|called| &called.binders).collect();
        let declared = |token: ra_ap_syntax::SyntaxToken| {
            let binder = binders.iter().find(|binder| binder.may_bind(&token));
            let is_mutable =
                macros::is_bound_in_arguments(&token).or(binder.map(|binder| binder.is_mutable))?;
            Some(Declared {
                name: token.text().to_owned(),
                is_mutable,
                span: self.tree.span_of(token.text_range()),
            })
        };
        call.token_tree()
            .iter()
            .flat_map(|arguments| names::tokens(arguments.syntax()))
            .filter_map(declared)
            .collect()
    }
}
