//! Macro calls that stand for items. A call can expand to anything, so this goes by its tokens.

use ra_ap_syntax::SyntaxKind::{self, *};
use ra_ap_syntax::ast::{self, HasModuleItem, HasName};
use ra_ap_syntax::{AstNode, SyntaxNode};

use super::contents::export_name;
use super::{Definition, Kind, from_item, one_line};
use crate::cell::parse::{ParseError, Tree};
use crate::cell::{files, rewrite};
use crate::source::Edit;

/// Common among a macro's arguments, and never declared by it.
const COMMON_TYPES: [&str; 6] = ["Box", "Option", "Result", "String", "Tensor", "Vec"];

const ITEM_KEYWORDS: [SyntaxKind; 9] =
    [STRUCT_KW, ENUM_KW, TRAIT_KW, IMPL_KW, STATIC_KW, TYPE_KW, MOD_KW, FN_KW, CONST_KW];

/// Whether a statement is a macro call that makes items. `makes_items` knows the notebook's own macros.
pub fn is_item_macro(statement: &SyntaxNode, makes_items: impl Fn(&str) -> Option<bool>) -> bool {
    let Some(call) = macro_call(statement) else { return false };
    match macro_name(&call).as_str() {
        "include" => statement.kind() == EXPR_STMT,
        "stringify" | "quote" => false,
        name => makes_items(name) == Some(true) || call.token_tree().is_some_and(|t| holds_items(t.syntax())),
    }
}

pub fn from_macro_call(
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
    // What a macro declares cannot be known, but the names of types start with a capital.
    let may_be_declared =
        |name: &&String| name.starts_with(char::is_uppercase) && !COMMON_TYPES.contains(&name.as_str());
    definition.declares = definition.mentions.iter().filter(may_be_declared).cloned().collect();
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
fn holds_items(group: &SyntaxNode) -> bool {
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

pub fn macro_rules_make_items(rules: &SyntaxNode) -> bool {
    let groups = rules.last_child().into_iter().flat_map(|rules| rules.children());
    // Matchers and transcribers alternate.
    groups.skip(1).step_by(2).any(|transcriber| holds_items(&transcriber))
}
