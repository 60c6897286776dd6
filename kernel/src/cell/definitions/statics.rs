//! One copy of each static. Every cell that uses one defines it under the same symbol, and the dynamic linker takes
//! the first.

use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, SyntaxKind, SyntaxNode};

use crate::cell::syntax::macros::macro_name;
use crate::cell::syntax::rewrite;
use crate::cell::syntax::tree::{ParseError, Tree};
use crate::source::{Code, Edit};

/// Stands in a static's symbol for its identity.
pub const STATIC_PLACEHOLDER: &str = "@@tensorbook-static-identity@@@@";

pub fn export_name(index: usize) -> String {
    format!("#[unsafe(export_name = \"tensorbook_static_{STATIC_PLACEHOLDER}_{index}\")] ")
}

/// One static of a `thread_local!` or `lazy_static!`. These macros hide theirs, so each cell would have its own.
pub struct LazyStatic {
    pub item: SyntaxNode,
    pub name: String,
    ty: SyntaxNode,
    value: SyntaxNode,
    is_per_thread: bool,
}

impl LazyStatic {
    /// A plain static that does the same, which can be shared.
    pub fn shared(&self, tree: &Tree, index: usize) -> Code {
        let Self { name, ty, .. } = self;
        let (held, before, after) = match self.is_per_thread {
            true => (
                format!("::std::thread::LocalKey<{ty}>"),
                format!("thread_local!(static KEY: {ty} = "),
                "); KEY",
            ),
            false => (ty.to_string(), String::new(), ""),
        };
        let lazy = "::std::sync::LazyLock";
        let opening =
            format!("{} pub static {name}: {lazy}<{held}> = {lazy}::new(|| {{ {before}", export_name(index));
        let mut code = Edit::new(tree.span(&self.item), &opening).code;
        code.copy(&tree.span(&self.value), &rewrite::anywhere(tree, &self.value));
        code.glue(&format!("{after} }});"));
        code
    }
}

/// The statics of a call, if it is to one of those macros, and the tree that they are in.
pub fn lazy_statics(
    tree: &Tree,
    call: &ast::MacroCall,
) -> Result<Option<(Tree, Vec<LazyStatic>)>, ParseError> {
    let name = macro_name(call);
    let ("thread_local" | "lazy_static", Some(arguments)) = (name.as_str(), call.token_tree()) else {
        return Ok(None);
    };
    let span = tree.span(arguments.syntax());
    let span = span.with(span.range.start + 1..span.range.end - 1);
    let text = span.text().replace("static ref ", "static     ") + ";";
    let (tree, file) = Tree::items(span, &text, tree.folders.clone())?;
    let mut statics = Vec::new();
    for item in file.syntax().children().filter_map(ast::Static::cast) {
        let (Some(own_name), Some(ty), Some(value)) = (item.name(), item.ty(), item.body()) else {
            let why = "expected `static NAME: Type = value;`".to_owned();
            return Err(ParseError::Other(tree.span(item.syntax()), why));
        };
        statics.push(LazyStatic {
            item: item.syntax().clone(),
            name: own_name.text().to_string(),
            ty: ty.syntax().clone(),
            value: value.syntax().clone(),
            is_per_thread: name == "thread_local",
        });
    }
    Ok(Some((tree, statics)))
}

/// A macro call with its semicolon.
pub fn whole_item(call: &ast::MacroCall) -> SyntaxNode {
    let wrappers = call.syntax().ancestors().skip(1);
    let wrappers =
        wrappers.take_while(|node| matches!(node.kind(), SyntaxKind::MACRO_EXPR | SyntaxKind::EXPR_STMT));
    wrappers.last().unwrap_or(call.syntax().clone())
}
