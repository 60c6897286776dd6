//! Files that a definition pulls in. They are read when the cell runs and become part of the definition,
//! so that editing one never changes a type under a stored value.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ra_ap_syntax::ast::{self, HasAttrs, HasName};
use ra_ap_syntax::{AstNode, AstToken, SourceFile, SyntaxNode, SyntaxToken};

use super::names;
use super::tree::{Folders, ParseError, Tree};
use crate::source::{Source, Span};

const DEPTH_LIMIT: usize = 32;

/// Reads the file of `mod name;`. A missing one behind a `cfg` is left to rustc.
pub fn read_module(tree: &Tree, module: &ast::Module) -> Result<Option<(Tree, SourceFile)>, ParseError> {
    let attribute = |name: &str| {
        module.attrs().find(|attr| names::tokens(attr.syntax()).nth(2).is_some_and(|t| t.text() == name))
    };
    let enclosing =
        module.syntax().ancestors().filter_map(ast::Module::cast).filter_map(|module| module.name());
    let segments: Vec<String> =
        enclosing.map(|name| name.text().trim_start_matches("r#").to_owned()).collect();
    let own_folder = tree.folders.modules.join(segments.iter().rev().collect::<PathBuf>());
    let (file, modules) =
        match attribute("path").and_then(|attr| names::tokens(attr.syntax()).find_map(string_value)) {
            Some(path) => {
                let file = tree.folders.file.join(path);
                (file.clone(), folder_of(&file))
            }
            None if own_folder.join("mod.rs").exists() => (own_folder.join("mod.rs"), own_folder),
            None => (own_folder.with_extension("rs"), own_folder),
        };
    if attribute("cfg").is_some() && !file.exists() {
        return Ok(None);
    }
    read(tree, module.syntax(), &file, modules).map(Some)
}

/// Reads the file of `include!("name")`, if the name is a literal.
pub fn read_include(tree: &Tree, call: &ast::MacroCall) -> Result<Option<(Tree, SourceFile)>, ParseError> {
    let argument = call.token_tree().and_then(|arguments| names::tokens(arguments.syntax()).nth(1));
    let Some(path) = argument.and_then(string_value) else { return Ok(None) };
    let file = tree.folders.file.join(path);
    read(tree, call.syntax(), &file, folder_of(&file)).map(Some)
}

pub fn string_value(token: SyntaxToken) -> Option<String> {
    Some(ast::String::cast(token)?.value().ok()?.into_owned())
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}

fn read(
    tree: &Tree,
    at: &SyntaxNode,
    file: &Path,
    modules: PathBuf,
) -> Result<(Tree, SourceFile), ParseError> {
    let refuse = |why: String| ParseError::Other(tree.span(at), why);
    if tree.folders.depth == DEPTH_LIMIT {
        return Err(refuse(format!("files include each other more than {DEPTH_LIMIT} deep")));
    }
    let text =
        std::fs::read_to_string(file).map_err(|e| refuse(format!("cannot read {}: {e}", file.display())))?;
    let text = text.trim_start_matches('\u{feff}').to_owned();
    let folder = std::env::current_dir().unwrap_or_default();
    let name = file.strip_prefix(folder).unwrap_or(file).display().to_string();
    let span = Span { range: 0..text.len(), source: Arc::new(Source { name, text }) };
    Tree::items(
        span.clone(),
        span.text(),
        Folders { file: folder_of(file), modules, depth: tree.folders.depth + 1 },
    )
}
