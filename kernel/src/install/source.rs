//! The source of the runtime, which the program carries so that it can install itself with no checkout.
//!
//! `kernel/bundled` links to it. Its manifests have another name there, since `cargo package` leaves out
//! every folder that has a `Cargo.toml`.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::Dir;
use ra_ap_syntax::{AstNode, Edition, SourceFile, SyntaxNode, ast};
use walkdir::WalkDir;

const MEMBERS: [&str; 4] = ["lib", "lib/derive", "lib/numerics", "kernel/runtime"];

/// Writes it to a new folder, as a workspace of the library and the runtime.
pub fn unpack(bundled: &Dir, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    bundled.extract(folder)?;
    for package in MEMBERS.into_iter().chain([""]).map(|member| folder.join(member)) {
        fs::rename(package.join("Cargo.manifest"), package.join("Cargo.toml"))?;
    }
    let path = folder.join("Cargo.toml");
    let mut manifest: toml::Table = fs::read_to_string(&path)?.parse()?;
    manifest.get_mut("workspace").context("it is a workspace")?["members"] = MEMBERS.to_vec().into();
    Ok(fs::write(path, manifest.to_string())?)
}

/// evcxr offers every method and field that it finds, also those that a cell cannot use.
pub fn remove_private_members(folder: &Path) -> Result<()> {
    for entry in WalkDir::new(folder) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            fs::write(&path, without_private_members(fs::read_to_string(&path)?))?;
        }
    }
    Ok(())
}

fn without_private_members(mut text: String) -> String {
    let file = SourceFile::parse(&text, Edition::Edition2024).syntax_node();
    let blocks = file.children().filter_map(ast::Impl::cast).filter(|block| block.trait_().is_none());
    let methods =
        blocks.filter_map(|block| block.assoc_item_list()).flat_map(|list| list.syntax().children());
    let fields =
        file.children().filter_map(ast::Struct::cast).filter_map(|definition| definition.field_list());
    let fields = fields.flat_map(|list| list.syntax().children());
    let is_private = |member: &SyntaxNode| {
        member.children().find_map(ast::Visibility::cast).is_none_or(|given| given.syntax().text() != "pub")
    };
    let mut private: Vec<Range<usize>> = Vec::new();
    for member in methods.filter(|member| ast::Fn::can_cast(member.kind())).chain(fields).filter(is_private) {
        let range = Range::<usize>::from(member.text_range());
        private.push(range.start..range.end + usize::from(text[range.end..].starts_with(',')));
    }
    private.sort_by_key(|range| range.start);
    for range in private.into_iter().rev() {
        text.replace_range(range, "");
    }
    text
}
