//! Makes an index from source text.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ra_ap_syntax::ast::{self, HasModuleItem, HasName};
use ra_ap_syntax::{AstNode, AstToken, Edition, SourceFile, SyntaxKind, SyntaxNode};

use super::macros::Macro;
use super::{Import, Index, Item, Kind, LIBRARY, NOTEBOOK, Names};

/// The bytes that macros may expand to, since one that is being edited may never end.
const LIBRARY_EXPANSION: usize = 64 << 20;
const NOTEBOOK_EXPANSION: usize = 64 << 10;
/// What deriving a trait of the standard library gives.
const DERIVED: &[(&str, &str)] = &[
    ("Clone", "/** A copy. */ pub fn clone(&self) -> Self;"),
    ("Default", "/** The default value. */ pub fn default() -> Self;"),
    ("Display", "/** The text that `println!` shows. */ pub fn to_string(&self) -> String;"),
];
/// The other traits' methods are operators, or are not called by hand.
const USEFUL_TRAITS: &[&str] = &["Clone", "Default", "Deref", "From", "Index", "IntoIterator", "Iterator"];

/// The index of the crate whose `lib.rs` is in `folder`.
pub fn of_library(folder: &Path) -> Result<Index> {
    let mut reader = Reader { expansion_left: LIBRARY_EXPANSION, ..Reader::default() };
    reader.file(&folder.join("lib.rs"), Place { module: LIBRARY, folder: Some(folder) })?;
    let mut index = reader.finish(None);
    let names = Names { library: &index, notebook: &Index::default() };
    let mut reachable = HashSet::new();
    add_exports(names, LIBRARY, &mut reachable);
    // A cell can call the methods of only those traits that it imports.
    let prelude = names.exports(&format!("{LIBRARY}::prelude")).into_iter();
    let imported: HashSet<String> = prelude.filter_map(|(_, found)| Some(found?.path())).collect();
    for (path, scope) in &mut index.0 {
        scope.traits.retain(|name| imported.contains(name));
        for item in scope.items.iter_mut().filter(|item| item.module == *path) {
            item.is_public &= reachable.contains(&format!("{path}::{}", item.name));
        }
        scope.items.retain(|item| item.is_public || item.kind.is_scope());
    }
    Ok(index)
}

/// Adds the paths of all that another crate can name through `module`.
fn add_exports(names: Names, module: &str, paths: &mut HashSet<String>) {
    for found in names.exports(module).into_iter().filter_map(|(_, found)| found) {
        if paths.insert(found.path()) && found.item.kind == Kind::Module {
            add_exports(names, &found.path(), paths);
        }
    }
}

/// The index of a notebook's `definitions`, its `variables` with their types, and the items among a `cell`'s
/// statements.
pub fn of_notebook(library: &Index, definitions: &str, variables: &[(String, String)], cell: &str) -> Index {
    let mut reader = Reader { expansion_left: NOTEBOOK_EXPANSION, ..Reader::default() };
    let place = Place { module: NOTEBOOK, folder: None };
    let cell = parse(&format!("fn cell() {{ {cell}\n}}"));
    let statements = cell.syntax().descendants().find_map(ast::StmtList::cast);
    let own = statements.iter().flat_map(|list| list.syntax().children()).filter_map(ast::Item::cast);
    for item in parse(definitions).items().chain(own) {
        // Only reading a file can fail.
        let _ = reader.item(&item, place);
    }
    for (name, yields) in variables {
        let signature = format!("let {name}: {yields}");
        let variable = Item { signature, yields: yields.clone(), ..bare(name, Kind::Variable, NOTEBOOK) };
        reader.add(NOTEBOOK, variable);
    }
    reader.finish(Some(library))
}

#[derive(Default)]
struct Reader {
    index: Index,
    /// They wait until all the types that they may be for are known.
    impls: Vec<Impl>,
    macros: HashMap<String, Macro>,
    expansion_left: usize,
}

struct Impl {
    module: String,
    type_path: String,
    trait_path: Option<String>,
    items: Vec<Item>,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    module: &'a str,
    /// Where the files of its modules are.
    folder: Option<&'a Path>,
}

impl Reader {
    fn file(&mut self, path: &Path, place: Place) -> Result<()> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let file = parse(&text);
        if let Some((outer, _)) = place.module.rsplit_once("::")
            && let Some(module) = self.index.0.get_mut(outer).and_then(|scope| scope.items.last_mut())
        {
            module.docs += &docs(file.syntax());
        }
        file.items().try_for_each(|item| self.item(&item, place))
    }

    fn add(&mut self, scope: &str, item: Item) {
        self.index.0.entry(scope.to_owned()).or_default().items.push(item);
    }

    fn item(&mut self, item: &ast::Item, place: Place) -> Result<()> {
        let (node, module) = (item.syntax(), place.module);
        let declared = declared(node, module);
        let path = declared.as_ref().map_or_else(String::new, |item| format!("{module}::{}", item.name));
        if let Some(declared) = declared {
            if declared.kind.is_scope() {
                self.index.0.insert(path.clone(), Default::default());
            }
            let is_exported = declared.kind == Kind::Macro && declared.is_public;
            self.add(
                if is_exported { module.split("::").next().unwrap_or(module) } else { module },
                declared,
            );
        }
        match item {
            ast::Item::Module(inner) => {
                let name = inner.name().map(|name| name.to_string()).unwrap_or_default();
                let folder = place.folder.map(|folder| folder.join(name));
                let place = Place { module: &path, folder: folder.as_deref() };
                if let Some(list) = inner.item_list() {
                    list.items().try_for_each(|item| self.item(&item, place))?;
                } else if let Some(folder) = place.folder {
                    let files = [folder.with_extension("rs"), folder.join("mod.rs")];
                    files.iter().filter(|file| file.exists()).try_for_each(|file| self.file(file, place))?;
                }
            }
            ast::Item::Use(import) => {
                let imports = &mut self.index.0.entry(module.to_owned()).or_default().imports;
                import.use_tree().into_iter().for_each(|tree| flatten(&tree, "", is_public(node), imports));
            }
            ast::Item::Struct(_) | ast::Item::Enum(_) => self.members(node, &path, module),
            ast::Item::Trait(definition) => {
                for member in self.associated(definition.assoc_item_list(), module) {
                    self.add(&path, member);
                }
            }
            ast::Item::Impl(block) => {
                let items = self.associated(block.assoc_item_list(), module);
                let (type_path, trait_path) =
                    (block.self_ty().map(plain_path), block.trait_().map(plain_path));
                let type_path = type_path.unwrap_or_default();
                self.impls.push(Impl { module: module.to_owned(), type_path, trait_path, items });
            }
            ast::Item::MacroRules(rules) => {
                if let (Some(name), Some(body)) = (rules.name(), rules.token_tree()) {
                    self.macros.insert(name.to_string(), Macro::new(&body.to_string()));
                }
            }
            ast::Item::MacroCall(call) => {
                parse(&self.expand(call)).items().try_for_each(|item| self.item(&item, place))?;
            }
            _ => {}
        }
        Ok(())
    }

    /// The fields or variants of a type, and the traits that it derives.
    fn members(&mut self, node: &SyntaxNode, path: &str, module: &str) {
        let members = node.children().flat_map(|list| list.children());
        let mut unnamed = 0..;
        for member in members {
            if let Some(field) = ast::TupleField::cast(member.clone()) {
                let name = unnamed.next().unwrap_or_default().to_string();
                let yields = field.ty().map(|written| written.to_string()).unwrap_or_default();
                self.add(
                    path,
                    Item { is_public: is_public(&member), yields, ..bare(&name, Kind::Field, module) },
                );
            } else if let Some(item) = declared(&member, module) {
                self.add(path, item);
            }
        }
        let derives =
            attributes(node).filter_map(|text| Some(text.strip_prefix("#[derive(")?.replace(")]", "")));
        for name in derives.collect::<Vec<_>>().join(",").split(',') {
            let (module, type_path) = (module.to_owned(), path.to_owned());
            self.impls.push(Impl { module, type_path, trait_path: Some(name.to_owned()), items: Vec::new() });
        }
    }

    fn associated(&mut self, list: Option<ast::AssocItemList>, module: &str) -> Vec<Item> {
        let mut items = Vec::new();
        for member in list.iter().flat_map(ast::AssocItemList::assoc_items) {
            match &member {
                ast::AssocItem::MacroCall(call) => {
                    let text = self.expand(call);
                    items.extend(self.associated_in(&text, module));
                }
                _ => items.extend(declared(member.syntax(), module)),
            }
        }
        items
    }

    fn associated_in(&mut self, text: &str, module: &str) -> Vec<Item> {
        let block = parse(&format!("impl Type {{ {text} }}"));
        self.associated(block.syntax().descendants().find_map(ast::AssocItemList::cast), module)
    }

    /// Nothing, for a macro that is not known.
    fn expand(&mut self, call: &ast::MacroCall) -> String {
        let expand = || {
            let name = call.path()?.segment()?.to_string();
            self.macros.get(&name)?.expand(&call.token_tree()?.to_string())
        };
        let text = expand().unwrap_or_default();
        self.expansion_left = self.expansion_left.saturating_sub(text.len() + 100);
        if self.expansion_left == 0 { String::new() } else { text }
    }

    /// Gives the items of each impl to its type. `library` is `None` while the library itself is read.
    fn finish(mut self, library: Option<&Index>) -> Index {
        let nothing = Index::default();
        for Impl { module, type_path, trait_path, mut items } in std::mem::take(&mut self.impls) {
            let names = Names { library: library.unwrap_or(&nothing), notebook: &self.index };
            let Some(owner) = names.scope(&module, &type_path) else { continue };
            let known_trait = trait_path.as_ref().and_then(|path| names.scope(&module, path));
            if let Some(name) = trait_path.as_ref().and_then(|path| path.rsplit("::").next()) {
                items.retain(|_| known_trait.is_none() && USEFUL_TRAITS.contains(&name));
                if let Some((_, given)) =
                    DERIVED.iter().find(|(derived, _)| *derived == name && items.is_empty())
                {
                    items = self.associated_in(given, &module);
                }
                for item in &mut items {
                    item.is_public = item.kind != Kind::Alias && !matches!(name, "Deref" | "Index");
                }
            }
            let scope = self.index.0.entry(owner).or_default();
            scope.items.extend(items);
            scope.traits.extend(known_trait);
        }
        self.index
    }
}

fn parse(text: &str) -> SourceFile {
    SourceFile::parse(text, Edition::Edition2024).tree()
}

fn bare(name: &str, kind: Kind, module: &str) -> Item {
    let (signature, docs, parameters, yields) = Default::default();
    Item {
        name: name.to_owned(),
        kind,
        is_public: false,
        signature,
        docs,
        parameters,
        yields,
        module: module.to_owned(),
    }
}

/// The item that a node declares, if it has a name.
fn declared(node: &SyntaxNode, module: &str) -> Option<Item> {
    let parameters = node.children().find_map(ast::ParamList::cast);
    let kind = match node.kind() {
        SyntaxKind::FN if parameters.as_ref()?.self_param().is_some() => Kind::Method,
        SyntaxKind::FN => Kind::Function,
        SyntaxKind::MODULE => Kind::Module,
        SyntaxKind::STRUCT | SyntaxKind::ENUM | SyntaxKind::UNION => Kind::Type,
        SyntaxKind::TRAIT => Kind::Trait,
        SyntaxKind::TYPE_ALIAS => Kind::Alias,
        SyntaxKind::RECORD_FIELD => Kind::Field,
        SyntaxKind::VARIANT => Kind::Variant,
        SyntaxKind::CONST | SyntaxKind::STATIC => Kind::Constant,
        SyntaxKind::MACRO_RULES => Kind::Macro,
        _ => return None,
    };
    let name = node.children().find_map(ast::Name::cast)?.to_string();
    let text = |node: Option<SyntaxNode>| node.map(|node| node.to_string()).unwrap_or_default();
    let result =
        node.children().find_map(ast::RetType::cast).map_or(node.clone(), |result| result.syntax().clone());
    let parameter = |parameter: ast::Param| {
        let name = text(parameter.pat().map(|pattern| pattern.syntax().clone()));
        (
            name.trim_start_matches("mut ").to_owned(),
            text(parameter.ty().map(|written| written.syntax().clone())),
        )
    };
    let is_open = match kind {
        Kind::Variant => true,
        Kind::Macro => attributes(node).any(|text| text.starts_with("#[macro_export")),
        _ => {
            is_public(node) || node.ancestors().nth(2).is_some_and(|outer| ast::Trait::can_cast(outer.kind()))
        }
    };
    Some(Item {
        is_public: is_open && !attributes(node).any(|text| text == "#[doc(hidden)]"),
        signature: signature(node),
        docs: docs(node),
        parameters: parameters.iter().flat_map(ast::ParamList::params).map(parameter).collect(),
        yields: match kind {
            Kind::Variant => "Self".to_owned(),
            _ => text(result.children().find(|child| ast::Type::can_cast(child.kind()))),
        },
        ..bare(&name, kind, module)
    })
}

fn is_public(node: &SyntaxNode) -> bool {
    node.children().any(|child| child.kind() == SyntaxKind::VISIBILITY && child.text() == "pub")
}

/// Without their spaces.
fn attributes(node: &SyntaxNode) -> impl Iterator<Item = String> {
    node.children()
        .filter_map(ast::Attr::cast)
        .map(|attribute| attribute.to_string().split_whitespace().collect())
}

/// The head of an item, on one line.
fn signature(node: &SyntaxNode) -> String {
    use SyntaxKind::*;
    let is_body = |kind| {
        matches!(
            kind,
            BLOCK_EXPR
                | RECORD_FIELD_LIST
                | VARIANT_LIST
                | ASSOC_ITEM_LIST
                | ITEM_LIST
                | TOKEN_TREE
                | SEMICOLON
        ) || (kind == TUPLE_FIELD_LIST && node.kind() == STRUCT)
            || (kind == EQ && node.kind() != TYPE_ALIAS)
    };
    let head = node.children_with_tokens().take_while(|part| !is_body(part.kind()));
    let text: String =
        head.filter(|part| !matches!(part.kind(), COMMENT | ATTR)).map(|part| part.to_string()).collect();
    Vec::from_iter(text.split_whitespace()).join(" ").replace("( ", "(").replace(", )", ")")
}

/// From comments, and from attributes, which macros make with `concat!` and `stringify!`.
fn docs(node: &SyntaxNode) -> String {
    let mut lines = Vec::new();
    for part in node.children_with_tokens() {
        let comment = part.as_token().cloned().and_then(ast::Comment::cast);
        if let Some((text, _)) = comment.as_ref().and_then(ast::Comment::doc_comment) {
            lines.push(text.to_owned());
        } else if let Some(attribute) =
            part.into_node().filter(|node| node.to_string().starts_with("#[doc ="))
        {
            let tokens = attribute.descendants_with_tokens().filter_map(|part| part.into_token());
            let piece = |token: ra_ap_syntax::SyntaxToken| match ast::String::cast(token.clone()) {
                Some(text) => text.value().ok().map(String::from),
                None => Some(token.to_string()).filter(|name| {
                    token.kind() == SyntaxKind::IDENT
                        && !matches!(name.as_str(), "doc" | "concat" | "stringify")
                }),
            };
            lines.push(tokens.filter_map(piece).collect());
        }
    }
    Vec::from_iter(lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line).trim_end())).join("\n")
}

/// `a::B` for `&a::B<C>`.
fn plain_path(written: ast::Type) -> String {
    written
        .to_string()
        .trim_start_matches('&')
        .split('<')
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .collect()
}

fn flatten(tree: &ast::UseTree, prefix: &str, is_public: bool, imports: &mut Vec<Import>) {
    let own = tree.path().map(|path| path.to_string()).filter(|path| path != "self" || prefix.is_empty());
    let path =
        Vec::from_iter([prefix].into_iter().chain(own.as_deref()).filter(|part| !part.is_empty())).join("::");
    if let Some(list) = tree.use_tree_list() {
        return list.use_trees().for_each(|inner| flatten(&inner, &path, is_public, imports));
    }
    let name = match (tree.star_token(), tree.rename()) {
        (Some(_), _) => Some("*".to_owned()),
        (_, Some(rename)) => rename.name().map(|name| name.to_string()),
        _ => path.rsplit("::").next().map(str::to_owned),
    };
    imports.extend(name.map(|name| Import { name, path, is_public }));
}
