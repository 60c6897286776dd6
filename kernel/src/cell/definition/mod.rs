//! One thing that a cell defines and later cells can use: an item, an import or a method.

mod contents;
mod impls;
mod imports;
mod macros;
mod shape;

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use super::names::{self, Names};
use super::parse::{ParseError, Tree};
use crate::digest::digest;
use crate::source::{Code, Span};
use contents::Contents;
pub use contents::STATIC_PLACEHOLDER;
pub use imports::ROOT_PLACEHOLDER;
pub use macros::{is_item_macro, macro_name};
use shape::Shape;

#[derive(Clone, Debug)]
pub struct Definition {
    /// What messages call it. A later definition with the same title replaces it.
    pub title: String,
    pub kind: Kind,
    /// The name that it gives to its scope.
    pub name: Option<String>,
    pub span: Span,
    pub code: Code,
    pub mentions: Names,
    /// A cell that mentions one of these needs it. With none, every cell does.
    pub provides: Names,
    /// The names in an impl's header. A cell needs it only together with the types and traits among them.
    pub header: Names,
    /// Names that it declares inside itself, which a glob may bring out.
    pub declares: Names,
    /// The part that can decide how a value is laid out.
    pub shape: Option<Shape>,
    /// How many statics it holds.
    pub statics: usize,
    /// Identifies its code, apart from spacing and comments.
    pub digest: String,
    /// How many definitions of its title it has replaced.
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

    fn new(tree: &Tree, node: &SyntaxNode, kind: Kind, title: String) -> Result<Self, ParseError> {
        let mut contents = Contents::default();
        let code = contents.read(tree, node)?;
        let Contents { tokens, statics } = contents;
        let declared = tokens.iter().filter(|token| names_nested_item(token, node));
        Ok(Self {
            code,
            declares: declared.map(|token| token.text().to_owned()).collect(),
            shape: Shape::of(node, &tokens),
            statics,
            digest: digest(tokens.iter().map(SyntaxToken::text)),
            mentions: names::mentions(tokens),
            ..Self::empty(kind, title, tree.span(node))
        })
    }

    fn empty(kind: Kind, title: String, span: Span) -> Self {
        Self {
            title,
            kind,
            name: None,
            span,
            code: Code::default(),
            mentions: Names::new(),
            provides: Names::new(),
            header: Names::new(),
            declares: Names::new(),
            shape: None,
            statics: 0,
            digest: String::new(),
            generation: 0,
        }
    }

    fn named(mut self, name: String) -> Self {
        self.provides.insert(name.clone());
        Self { name: Some(name), ..self }
    }
}

/// The definitions that an item makes.
pub fn from_item(tree: &Tree, item: &SyntaxNode) -> Result<Vec<Definition>, ParseError> {
    if let Some(import) = ast::Use::cast(item.clone()) {
        return Ok(imports::from_use(tree, &import));
    }
    if let Some(block) = ast::Impl::cast(item.clone()) {
        return impls::from_impl(tree, &block);
    }
    if let Some(call) = macros::macro_call(item) {
        return macros::from_macro_call(tree, item, &call);
    }
    let kind = match item.kind() {
        STRUCT | ENUM | UNION | TRAIT => Kind::Type,
        MODULE | TYPE_ALIAS => Kind::Scope,
        FN | CONST | STATIC => Kind::Value,
        MACRO_RULES => Kind::Macro { makes_items: macros::macro_rules_make_items(item) },

        _ => Kind::Block,
    };
    let Some(name) = name_of(item) else {
        let mut definition = Definition::new(tree, item, Kind::Block, one_line(item))?;
        definition.provides = definition.declares.clone();
        return Ok(vec![definition]);
    };
    let title = match item.kind() {
        MACRO_RULES => format!("{name}!"),
        FN => format!("{name}()"),
        MODULE => format!("mod {name}"),
        _ => name.clone(),
    };
    let mut definition = Definition::new(tree, item, kind, title)?.named(name);
    // A trait's methods and a module's macros and impls are used without naming it.
    let reaches_out = |code: &str| ["super", "crate", "macro_rules"].iter().any(|word| code.contains(word));
    match item.kind() {
        TRAIT => definition.provides.extend(definition.declares.clone()),
        MODULE if reaches_out(definition.code.text()) => {
            definition.provides.extend(definition.declares.union(&definition.mentions).cloned());
        }
        _ => {}
    }
    Ok(vec![definition])
}

fn name_of(item: &SyntaxNode) -> Option<String> {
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

fn one_line(node: &SyntaxNode) -> String {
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
