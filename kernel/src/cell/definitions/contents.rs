//! The code of an item, with its files read in and its statics shared.

use ra_ap_syntax::{AstNode, SyntaxNode, SyntaxToken, ast};

use super::linking::Linkable;
use super::statics::{self, export_name};
use crate::cell::syntax::tree::{ParseError, Tree};
use crate::cell::syntax::{files, names, rewrite};
use crate::source::{Code, Edit};

/// An item's tokens, with those of the files that it pulls in.
#[derive(Default)]
pub struct Contents {
    pub tokens: Vec<SyntaxToken>,
    pub statics: usize,
    pub linkable: Option<Linkable>,
}

impl Contents {
    pub fn read(&mut self, tree: &Tree, item: &SyntaxNode) -> Result<Code, ParseError> {
        self.tokens.extend(names::tokens(item));
        let mut edits = rewrite::anywhere(tree, item);
        for node in item.descendants() {
            if ast::Static::cast(node.clone()).is_some_and(|item| item.body().is_some()) {
                edits.push(Edit::new(tree.span(&node).start(), &export_name(self.statics)));
                self.statics += 1;
            } else if let Some(call) = ast::MacroCall::cast(node.clone())
                && let Some((inner_tree, statics)) = statics::lazy_statics(tree, &call)?
            {
                let mut edit = Edit::new(tree.span(&statics::whole_item(&call)), "");
                for lazy in statics {
                    edit.code.append(&lazy.shared(&inner_tree, self.statics));
                    self.statics += 1;
                }
                edits.push(edit);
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
        // The outermost item is the last to get here.
        self.linkable = Linkable::of(tree, item, &edits, &self.tokens);
        let mut code = Code::default();
        code.copy(&tree.span(item), &edits);
        Ok(code)
    }
}
