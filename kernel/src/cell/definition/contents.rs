//! The code of an item, with its files read in and its statics shared.

use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use crate::cell::parse::{ParseError, Tree};
use crate::cell::{files, names, rewrite};
use crate::source::{Code, Edit};

/// Stands in a static's symbol for the fingerprint of all that it depends on.
pub const STATIC_PLACEHOLDER: &str = "@@tensorbook-static-identity@@@@";

/// An item's tokens, with those of the files that it pulls in.
#[derive(Default)]
pub struct Contents {
    pub tokens: Vec<SyntaxToken>,
    pub statics: usize,
}

impl Contents {
    pub fn read(&mut self, tree: &Tree, item: &SyntaxNode) -> Result<Code, ParseError> {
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
pub fn export_name(index: usize) -> String {
    format!("#[unsafe(export_name = \"tensorbook_static_{STATIC_PLACEHOLDER}_{index}\")] ")
}
