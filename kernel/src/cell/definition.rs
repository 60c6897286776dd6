//! One thing that a cell defines and later cells can use: an item, an import or a method.

use ra_ap_syntax::SyntaxKind::{self, *};
use ra_ap_syntax::ast::{self, HasAttrs, HasGenericParams, HasModuleItem, HasName, HasVisibility};
use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken};

use super::code::{Code, Edit, Origin, Span};
use super::names::{self, Names};
use super::parse::{ParseError, Tree};
use super::{files, rewrite};
use crate::digest::digest;

/// Stands in a static's symbol for the fingerprint of all that it depends on.
pub const STATIC_PLACEHOLDER: &str = "@@tensorbook-static-identity@@@@";

/// A comment that stands where an import of the notebook's own names gets its `crate::`.
pub const ROOT_PLACEHOLDER: &str = "/*own*/";

/// Common among a macro's arguments, and never declared by it.
const STD_TYPES: [&str; 6] = ["Box", "Option", "Result", "String", "Tensor", "Vec"];

const ITEM_KEYWORDS: [SyntaxKind; 9] =
    [STRUCT_KW, ENUM_KW, TRAIT_KW, IMPL_KW, STATIC_KW, TYPE_KW, MOD_KW, FN_KW, CONST_KW];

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
    /// An impl or an extern block.
    Block,
    Method,
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub digest: String,
    pub mentions: Names,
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
        let shape_tokens: Vec<&SyntaxToken> = tokens.iter().filter(|token| is_shape(token, node)).collect();
        let shape = (!shape_tokens.is_empty()).then(|| Shape {
            digest: digest(shape_tokens.iter().map(|token| token.text())),
            mentions: names::mentions(shape_tokens.into_iter().cloned()),
        });
        let is_declared = |token: &&SyntaxToken| match kind {
            // What a macro declares cannot be known, but types have capital letters.
            Kind::MacroCall => {
                token.kind() == IDENT
                    && token.text().starts_with(char::is_uppercase)
                    && !STD_TYPES.contains(&token.text())
            }
            _ => token.parent_ancestors().nth(1).is_some_and(|item| is_nested_item(token, &item, node)),
        };
        Ok(Self {
            title,
            kind,
            name: None,
            span: tree.span(node),
            code,
            provides: Names::new(),
            header: Names::new(),
            declares: tokens.iter().filter(is_declared).map(|token| token.text().to_owned()).collect(),
            shape,
            statics,
            digest: digest(tokens.iter().map(SyntaxToken::text)),
            mentions: names::mentions(tokens),
            generation: 0,
        })
    }

    fn named(mut self, name: String) -> Self {
        self.provides.insert(name.clone());
        Self { name: Some(name), ..self }
    }
}

/// The definitions that an item makes.
pub fn from_item(tree: &Tree, item: &SyntaxNode) -> Result<Vec<Definition>, ParseError> {
    if let Some(import) = ast::Use::cast(item.clone()) {
        let leaves =
            item.descendants().filter_map(ast::UseTree::cast).filter(|leaf| leaf.use_tree_list().is_none());
        return leaves.map(|leaf| import_of(tree, &import, &leaf)).collect();
    }
    if let Some(block) = ast::Impl::cast(item.clone()) {
        return from_impl(tree, &block);
    }
    if let Some(call) = macro_call(item) {
        return from_macro_call(tree, item, &call);
    }
    let kind = match item.kind() {
        STRUCT | ENUM | UNION | TRAIT => Kind::Type,
        MODULE | TYPE_ALIAS => Kind::Scope,
        FN | CONST | STATIC => Kind::Value,
        MACRO_RULES => Kind::Macro { makes_items: macro_rules_make_items(item) },
        EXTERN_CRATE => Kind::Import,
        _ => Kind::Block,
    };
    let Some(name) = item.children().find_map(ast::Name::cast).map(|name| name.text().to_string()) else {
        let mut definition = Definition::new(tree, item, kind, one_line(item))?;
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
    match item.kind() {
        TRAIT => definition.provides.extend(definition.declares.clone()),
        MODULE
            if ["super", "crate", "macro_rules"].iter().any(|word| definition.code.text().contains(word)) =>
        {
            definition.provides.extend(definition.declares.union(&definition.mentions).cloned());
        }
        _ => {}
    }
    Ok(vec![definition])
}

/// One name of a `use`, so that a later cell can replace it alone.
fn import_of(tree: &Tree, import: &ast::Use, leaf: &ast::UseTree) -> Result<Definition, ParseError> {
    let mut segments: Vec<String> = (leaf.syntax().ancestors().filter_map(ast::UseTree::cast))
        .filter_map(|tree| Some(names::compact(tree.path()?.syntax()).replace(' ', "")))
        .collect();
    segments.reverse();
    segments.pop_if(|last| last == "self" && leaf.parent_use_tree_list().is_some());
    segments.extend(leaf.star_token().map(|_| "*".to_owned()));
    let path = segments.join("::");
    let rename =
        leaf.rename().map(|rename| format!(" {}", names::compact(rename.syntax()))).unwrap_or_default();
    let title = format!("use {path}{rename}");
    let name = title.rsplit([':', ' ']).next().filter(|name| !matches!(*name, "*" | "_")).map(str::to_owned);

    let mut definition = Definition::new(tree, leaf.syntax(), Kind::Import, title.clone())?;
    definition.mentions = path.split("::").map(str::to_owned).collect();
    definition.digest = digest([&title]);
    definition.shape =
        Some(Shape { digest: definition.digest.clone(), mentions: definition.mentions.clone() });
    definition.code = Code::default();
    let prefix = import
        .attrs()
        .map(|attr| attr.syntax().clone())
        .chain(import.visibility().map(|v| v.syntax().clone()));
    for node in prefix {
        definition.code.copy(&tree.span(&node), []);
        definition.code.glue(" ");
    }
    let path =
        if path.starts_with("thread::") || !rewrite::is_sleep(&path) { &path } else { "::__tb::sleep" };
    definition
        .code
        .push(&format!("use {ROOT_PLACEHOLDER}{path}{rename};"), Origin::Rewritten(definition.span.clone()));
    Ok(Definition { name, ..definition })
}

/// A trait's impl is one definition, and an inherent one is a definition per method.
fn from_impl(tree: &Tree, block: &ast::Impl) -> Result<Vec<Definition>, ParseError> {
    let types: Vec<SyntaxNode> =
        block.trait_().into_iter().chain(block.self_ty()).map(|t| t.syntax().clone()).collect();
    let parameters = block.generic_param_list().into_iter().flat_map(|list| list.type_or_const_params());
    let parameters: Names =
        parameters.filter_map(|parameter| Some(parameter.name()?.text().to_string())).collect();
    let header = &names::mentions(types.iter().flat_map(names::tokens)) - &parameters;
    let subject = types.iter().map(one_line).collect::<Vec<_>>().join(" for ");

    let items: Vec<ast::AssocItem> =
        block.assoc_item_list().iter().flat_map(|list| list.assoc_items()).collect();
    let is_whole =
        block.trait_().is_some() || block.attrs().any(|attr| attr.simple_name().as_deref() != Some("allow"));
    let (Some(opening), false) = (block.assoc_item_list().and_then(|list| list.l_curly_token()), is_whole)
    else {
        let definition = Definition::new(tree, block.syntax(), Kind::Block, format!("impl {subject}"))?;
        return Ok(vec![Definition { header, ..definition }]);
    };
    let opening =
        ra_ap_syntax::TextRange::new(block.syntax().text_range().start(), opening.text_range().end());
    let bounds =
        names::mentions(names::tokens(block.syntax()).take_while(|t| opening.contains_range(t.text_range())));
    let method = |item: &ast::AssocItem| {
        let name = item.syntax().children().find_map(ast::Name::cast).map(|name| name.text().to_string());
        let title = format!("{subject}::{}", name.clone().unwrap_or_else(|| one_line(item.syntax())));
        let mut definition = Definition::new(tree, item.syntax(), Kind::Method, title)?;
        let body = std::mem::take(&mut definition.code);
        definition.code.copy(&tree.span_of(opening), []);
        definition.code.append(&body);
        definition.code.glue("}");
        definition.mentions.extend(bounds.clone());
        Ok(Definition { header: header.clone(), provides: name.into_iter().collect(), ..definition })
    };
    items.iter().map(method).collect()
}

fn from_macro_call(
    tree: &Tree,
    item: &SyntaxNode,
    call: &ast::MacroCall,
) -> Result<Vec<Definition>, ParseError> {
    let name = macro_name(call);
    if let ("thread_local" | "lazy_static", Some(arguments)) = (name.as_str(), call.token_tree()) {
        return lazy_statics(tree, &arguments, name == "thread_local");
    }
    if name == "include"
        && let Some((tree, file)) = files::read_include(tree, call)?
    {
        let definitions: Result<Vec<_>, _> =
            file.items().map(|item| from_item(&tree, item.syntax())).collect();
        return Ok(definitions?.concat());
    }
    let mut definition = Definition::new(tree, item, Kind::MacroCall, one_line(call.syntax()))?;
    if !definition.code.text().ends_with([';', '}']) {
        definition.code.glue(";");
    }
    Ok(vec![definition])
}

/// These macros hide their statics, so each cell would have its own. A plain static can be shared.
fn lazy_statics(
    tree: &Tree,
    arguments: &ast::TokenTree,
    per_thread: bool,
) -> Result<Vec<Definition>, ParseError> {
    let span = tree.span(arguments.syntax());
    let span = span.with(span.range.start + 1..span.range.end - 1);
    let text = span.text().replace("static ref ", "static     ") + ";";
    let (tree, file) = Tree::items(span, &text, tree.folders.clone())?;
    let shared = |item: ast::Static| {
        let (Some(name), Some(ty), Some(value)) = (item.name(), item.ty(), item.body()) else {
            return Err(ParseError::Other(
                tree.span(item.syntax()),
                "expected `static NAME: Type = value;`".to_owned(),
            ));
        };
        let (name, ty) = (name.text().to_string(), one_line(ty.syntax()));
        let mut definition =
            Definition::new(&tree, item.syntax(), Kind::Value, name.clone())?.named(name.clone());
        let (held, before, after) = match per_thread {
            true => (
                format!("::std::thread::LocalKey<{ty}>"),
                format!("thread_local!(static KEY: {ty} = "),
                "); KEY",
            ),
            false => (ty, String::new(), ""),
        };
        let lazy = "::std::sync::LazyLock";
        let opening =
            format!("{} pub static {name}: {lazy}<{held}> = {lazy}::new(|| {{ {before}", export_name(0));
        definition.code = Edit::new(definition.span.clone(), &opening).code;
        definition.code.copy(&tree.span(value.syntax()), &rewrite::anywhere(&tree, value.syntax()));
        definition.code.glue(&format!("{after} }});"));
        Ok(definition)
    };
    file.syntax().children().filter_map(ast::Static::cast).map(shared).collect()
}

/// An item's tokens, with those of the files that it pulls in.
#[derive(Default)]
struct Contents {
    tokens: Vec<SyntaxToken>,
    statics: usize,
}

impl Contents {
    fn read(&mut self, tree: &Tree, item: &SyntaxNode) -> Result<Code, ParseError> {
        self.tokens.extend(names::tokens(item));
        let mut edits = rewrite::anywhere(tree, item);
        for node in item.descendants() {
            if ast::Static::cast(node.clone()).is_some_and(|item| item.body().is_some()) {
                edits.push(Edit::new(tree.span(&node).start(), &export_name(self.statics)));
                self.statics += 1;
            } else if let Some(module) = ast::Module::cast(node)
                && let Some(semicolon) = module.semicolon_token()
                && let Some((file_tree, file)) = files::read_module(tree, &module)?
            {
                let mut edit = Edit::new(tree.span_of(semicolon.text_range()), " {");
                edit.code.append(&self.read(&file_tree, file.syntax())?);
                edit.code.glue("\n}");
                edits.push(edit);
            }
        }
        let mut code = Code::default();
        code.copy(&tree.span(item), &edits);
        Ok(code)
    }
}

/// Every cell that uses a static defines it under one symbol, and the dynamic linker takes the first.
fn export_name(index: usize) -> String {
    format!("#[unsafe(export_name = \"tensorbook_static_{STATIC_PLACEHOLDER}_{index}\")] ")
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

fn is_nested_item(token: &SyntaxToken, owner: &SyntaxNode, item: &SyntaxNode) -> bool {
    let is_in_body = owner.parent().is_some_and(|parent| parent.kind() == STMT_LIST);
    token.parent().is_some_and(|parent| parent.kind() == NAME)
        && ast::Item::can_cast(owner.kind())
        && owner != item
        && !is_in_body
}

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

/// Whether the tokens directly inside a group read as items and not as statements.
pub fn holds_items(group: &SyntaxNode) -> bool {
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

fn macro_rules_make_items(rules: &SyntaxNode) -> bool {
    let groups = rules.last_child().into_iter().flat_map(|rules| rules.children());
    // Matchers and transcribers alternate.
    groups.skip(1).step_by(2).any(|transcriber| holds_items(&transcriber))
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
