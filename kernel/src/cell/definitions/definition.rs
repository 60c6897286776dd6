//! One thing that a cell defines and later cells can use: an item, an import or a method.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use super::contents::Contents;
use super::linking::Linkable;
use super::shape::{self, Shape};
use crate::cell::syntax::macros::Binder;
use crate::cell::syntax::names::{self, Names};
use crate::cell::syntax::tree::{ParseError, Tree};
use crate::cell::syntax::{loops, purity};
use crate::digest::digest;
use crate::source::{Code, Span};

#[derive(Clone, Debug)]
pub struct Definition {
    /// What messages call it. A later definition with the same title replaces it.
    pub title: String,
    pub kind: Kind,
    /// The name that it gives to its scope.
    pub name: Option<String>,
    pub span: Span,
    pub code: Code,
    pub linkable: Option<Linkable>,
    pub mentions: Names,
    /// A cell that mentions one of these needs it. With none, every cell does.
    pub provides: Names,
    /// The names in an impl's header. A cell needs it only together with the types and traits among them.
    pub header: Names,
    /// Names that it declares inside itself, which a glob may bring out.
    pub declares: Names,
    /// The part that can decide how a value is laid out.
    pub shape: Option<Shape>,
    /// The part that code which uses it can see, such as a function's signature.
    pub interface: Option<Shape>,
    /// Which of the traits that compare and hash it derives.
    pub comparisons: Names,
    /// How many statics it holds.
    pub statics: usize,
    pub shape_of_statics: Option<Shape>,
    /// For a macro: the names from its caller that it binds with `let`.
    pub binders: Vec<Binder>,
    /// The functions that it calls by name.
    pub calls: Names,
    /// Whether its functions may do more than make a value.
    pub has_effects: bool,
    /// Identifies its code, apart from spacing and comments.
    pub digest: String,
    /// How often its statics have started afresh.
    pub generation: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A struct, enum, union or trait.
    Type,
    /// A module or a type alias.
    Scope,
    /// A function, constant or static.
    Value,
    Import,
    Macro {
        makes_items: bool,
    },
    MacroCall,
    /// An item with no name, such as a trait's impl.
    Block,
    Method,
}

impl Definition {
    /// If this is the macro called `name`: whether it expands to items.
    pub fn macro_makes_items(&self, name: &str) -> Option<bool> {
        match self.kind {
            Kind::Macro { makes_items } if self.name.as_deref() == Some(name) => Some(makes_items),
            _ => None,
        }
    }

    /// Whether the two cannot stand in one notebook.
    pub fn replaces(&self, older: &Definition) -> bool {
        let is_in_type_space = |kind| matches!(kind, Kind::Type | Kind::Scope);
        // `use greet::greet` stands beside the module that it imports from.
        let imports_from = |import: &Definition, other: &Definition| {
            other.kind == Kind::Scope
                && other.name.as_ref().is_some_and(|name| import.mentions.contains(name))
        };
        let clashes = match (self.kind, older.kind) {
            (Kind::Macro { .. }, _) | (_, Kind::Macro { .. }) => false,
            (Kind::Import, _) => !imports_from(self, older),
            (_, Kind::Import) => !imports_from(older, self),
            (newer, older) => is_in_type_space(newer) == is_in_type_space(older),
        };
        self.title == older.title || (clashes && self.name.is_some() && self.name == older.name)
    }

    pub(super) fn new(tree: &Tree, node: &SyntaxNode, kind: Kind, title: String) -> Result<Self, ParseError> {
        let mut contents = Contents::default();
        let code = contents.read(tree, node)?;
        let Contents { tokens, statics, linkable } = contents;
        let declared = tokens.iter().filter(|token| names_nested_item(token, node));
        Ok(Self {
            code,
            linkable,
            interface: Shape::of_interface(node, &tokens),
            comparisons: shape::derived_comparisons(&tokens),
            shape_of_statics: Shape::of_statics(&tokens).filter(|_| statics > 0),
            calls: loops::calls(node),
            has_effects: node
                .descendants()
                .filter(|n| n.kind() == STMT_LIST)
                .any(|body| !purity::only_constructs(&body, |_| false)),
            declares: declared.map(|token| token.text().to_owned()).collect(),
            shape: Shape::of(node, &tokens),
            statics,
            digest: digest(tokens.iter().map(SyntaxToken::text)),
            mentions: names::mentions(tokens),
            ..Self::empty(kind, title, tree.span(node))
        })
    }

    pub(super) fn empty(kind: Kind, title: String, span: Span) -> Self {
        Self {
            title,
            kind,
            name: None,
            span,
            code: Code::default(),
            linkable: None,
            mentions: Names::new(),
            provides: Names::new(),
            header: Names::new(),
            declares: Names::new(),
            shape: None,
            interface: None,
            comparisons: Names::new(),
            statics: 0,
            shape_of_statics: None,
            binders: Vec::new(),
            calls: Names::new(),
            has_effects: false,
            digest: String::new(),
            generation: 0,
        }
    }

    pub(super) fn named(mut self, name: String) -> Self {
        self.provides.insert(name.clone());
        Self { name: Some(name), ..self }
    }
}

pub(super) fn name_of(item: &SyntaxNode) -> Option<String> {
    item.children().find_map(ast::Name::cast).map(|name| name.text().to_string())
}

/// Whether a token is the name of an item inside `item`, other than in a function's body.
fn names_nested_item(token: &SyntaxToken, item: &SyntaxNode) -> bool {
    let owner = token.parent().filter(|parent| parent.kind() == NAME).and_then(|name| name.parent());
    owner.is_some_and(|owner| {
        let is_in_body = owner.parent().is_some_and(|parent| parent.kind() == STMT_LIST);
        ast::Item::can_cast(owner.kind()) && owner != *item && !is_in_body
    })
}

pub(super) fn one_line(node: &SyntaxNode) -> String {
    let pieces = node.descendants_with_tokens().filter_map(|element| element.into_token());
    let mut line = String::new();
    for token in pieces {
        match token.kind().is_trivia() {
            true if line.is_empty() || line.ends_with(' ') => {}
            true => line.push(' '),
            false => line.push_str(token.text()),
        }
    }
    line
}
