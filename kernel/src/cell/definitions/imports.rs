//! `use`, as one definition for each name, so that a later cell can replace one alone.

use ra_ap_syntax::AstNode;
use ra_ap_syntax::ast::{self, HasAttrs, HasVisibility};

use super::definition::{Definition, Kind};
use super::shape::Shape;
use crate::cell::syntax::names::{self, Names};
use crate::cell::syntax::rewrite;
use crate::cell::syntax::tree::Tree;
use crate::digest::digest;
use crate::source::{Code, Origin};

/// A comment that stands where an import of the notebook's own names gets its `crate::`.
pub const ROOT_PLACEHOLDER: &str = "/*own*/";

pub fn from_use(tree: &Tree, import: &ast::Use) -> Vec<Definition> {
    let mut prefix = Code::default();
    let attributes = import.attrs().map(|attribute| attribute.syntax().clone());
    for node in attributes.chain(import.visibility().map(|visibility| visibility.syntax().clone())) {
        prefix.copy(&tree.span(&node), []);
        prefix.glue(" ");
    }
    let trees = import.syntax().descendants().filter_map(ast::UseTree::cast);
    trees
        .filter(|leaf| leaf.use_tree_list().is_none())
        .map(|leaf| from_leaf(tree, &leaf, prefix.clone()))
        .collect()
}

fn from_leaf(tree: &Tree, leaf: &ast::UseTree, mut code: Code) -> Definition {
    let (span, path) = (tree.span(leaf.syntax()), full_path(leaf));
    let rename =
        leaf.rename().map_or(String::new(), |rename| format!(" {}", names::compact(rename.syntax())));
    let title = format!("use {path}{rename}");
    let name = title.rsplit([':', ' ']).next().filter(|name| !matches!(*name, "*" | "_")).map(str::to_owned);
    let imported = if rewrite::is_sleep(&path) { rewrite::SLEEP } else { &path };
    code.push(&format!("use {ROOT_PLACEHOLDER}{imported}{rename};"), Origin::Rewritten(span.clone()));

    let (mentions, digest): (Names, _) = (path.split("::").map(str::to_owned).collect(), digest([&title]));
    let shape = Some(Shape { digest: digest.clone(), mentions: mentions.clone(), roots: Names::new() });
    Definition {
        name,
        code,
        mentions,
        interface: shape.clone(),
        shape,
        digest,
        ..Definition::empty(Kind::Import, title, span)
    }
}

fn full_path(leaf: &ast::UseTree) -> String {
    let paths = leaf.syntax().ancestors().filter_map(ast::UseTree::cast).filter_map(|tree| tree.path());
    let mut segments: Vec<String> =
        paths.map(|path| names::compact(path.syntax()).replace(' ', "")).collect();
    segments.reverse();
    segments.pop_if(|last| last == "self" && leaf.parent_use_tree_list().is_some());
    segments.extend(leaf.star_token().map(|_| "*".to_owned()));
    segments.join("::")
}
