//! From an item to the definitions that it makes.

use ra_ap_syntax::SyntaxKind::*;
use ra_ap_syntax::ast::{self, HasModuleItem};
use ra_ap_syntax::{AstNode, SyntaxNode};

use super::definition::{Definition, Kind, name_of, one_line};
use super::{impls, imports, macros, statics};
use crate::cell::syntax::tree::{ParseError, Tree};
use crate::cell::syntax::{self, files};

/// Common among a macro's arguments, and never declared by it.
const COMMON_TYPES: [&str; 6] = ["Box", "Option", "Result", "String", "Tensor", "Vec"];

pub fn from_item(tree: &Tree, item: &SyntaxNode) -> Result<Vec<Definition>, ParseError> {
    if let Some(allocator) =
        item.descendants().find(|node| node.kind() == ATTR && node.text() == "#[global_allocator]")
    {
        let why = "a notebook cannot have its own `#[global_allocator]`: all cells share the runtime's";
        return Err(ParseError::Other(tree.span(&allocator), why.to_owned()));
    }
    if let Some(import) = ast::Use::cast(item.clone()) {
        return Ok(imports::from_use(tree, &import));
    }
    if let Some(block) = ast::Impl::cast(item.clone()) {
        return impls::from_impl(tree, &block);
    }
    if let Some(call) = syntax::macros::macro_call(item) {
        return from_macro_call(tree, item, &call);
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
        MACRO_RULES => {
            definition.declares = macros::declared_names(item);
            definition.binders = syntax::macros::binders(item);
        }
        TRAIT => definition.provides.extend(definition.declares.clone()),
        MODULE if reaches_out(definition.code.text()) => {
            definition.provides.extend(definition.declares.union(&definition.mentions).cloned());
        }
        _ => {}
    }
    Ok(vec![definition])
}

fn from_macro_call(
    tree: &Tree,
    item: &SyntaxNode,
    call: &ast::MacroCall,
) -> Result<Vec<Definition>, ParseError> {
    let name = syntax::macros::macro_name(call);
    if let Some((tree, statics)) = statics::lazy_statics(tree, call)? {
        let definition = |lazy: statics::LazyStatic| {
            let definition = Definition::new(&tree, &lazy.item, Kind::Value, lazy.name.clone())?;
            Ok(Definition { code: lazy.shared(&tree, 0), ..definition.named(lazy.name.clone()) })
        };
        return statics.into_iter().map(definition).collect();
    }
    if name == "include"
        && let Some((tree, file)) = files::read_include(tree, call)?
    {
        let definitions: Result<Vec<_>, _> =
            file.items().map(|item| from_item(&tree, item.syntax())).collect();
        return Ok(definitions?.concat());
    }
    let mut definition = Definition::new(tree, item, Kind::MacroCall, one_line(call.syntax()))?;
    // What a macro declares cannot be known, but the names of types start with a capital.
    let may_be_declared =
        |name: &&String| name.starts_with(char::is_uppercase) && !COMMON_TYPES.contains(&name.as_str());
    definition.declares = definition.mentions.iter().filter(may_be_declared).cloned().collect();
    if !definition.code.text().ends_with([';', '}']) {
        definition.code.glue(";");
    }
    Ok(vec![definition])
}
