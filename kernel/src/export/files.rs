//! Copies the files that a notebook names: its modules, what it includes, and its data.

use std::path::{Component, Path};

use anyhow::Result;
use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, AstToken};

use super::program::{Part, Program};
use crate::installation::files;

/// A larger file is named, and not copied.
const SIZE_LIMIT: u64 = 64 << 20;
/// What the project has of its own.
const TAKEN: [&str; 6] =
    ["Cargo.toml", "Cargo.lock", ".cargo", ".gitignore", "target", super::manifest::LIBRARY];

pub fn copy_named(program: &mut Program, project: &Path) -> Result<()> {
    for cell in &mut program.cells {
        for part in &cell.parts {
            for name in modules(part) {
                for file in [format!("{name}.rs"), name] {
                    let (from, to) = (program.folder.join(&file), project.join("src").join(&file));
                    if from.exists() && !to.exists() && file != "main.rs" {
                        files::copy(&from, &to)?;
                    }
                }
            }
            // rustc reads from beside main.rs, and the program from where it is run.
            let is_compiled_in =
                ["include", "include_str", "include_bytes"].iter().any(|name| part.mentions(name))
                    || (part.mentions("mod") && part.mentions("path"));
            for name in strings(part) {
                let from = program.folder.join(&name);
                if !is_relative_name(&name) || !from.exists() {
                    continue;
                }
                let places = [project.join(&name), project.join("src").join(&name)];
                if let Some(why) = obstacle(&from, &name) {
                    cell.notes.push(format!("`{name}` is not copied to the project, since {why}"));
                    continue;
                }
                for to in places[..=usize::from(is_compiled_in)].iter().filter(|to| !to.exists()) {
                    files::copy(&from, to)?;
                }
            }
        }
    }
    Ok(())
}

fn modules(part: &Part) -> Vec<String> {
    let modules = part.node.descendants().filter_map(ast::Module::cast);
    let outermost = modules
        .filter(|module| !module.syntax().ancestors().skip(1).any(|node| ast::Module::can_cast(node.kind())));
    let has_file = |module: &ast::Module| {
        module.syntax().descendants().filter_map(ast::Module::cast).any(|inner| inner.item_list().is_none())
    };
    outermost.filter(has_file).filter_map(|module| Some(module.name()?.text().replace("r#", ""))).collect()
}

fn strings(part: &Part) -> Vec<String> {
    part.tokens().filter_map(|token| Some(ast::String::cast(token)?.value().ok()?.into_owned())).collect()
}

fn is_relative_name(text: &str) -> bool {
    Path::new(text).is_relative() && Path::new(text).file_name().is_some()
}

fn obstacle(file: &Path, name: &str) -> Option<&'static str> {
    let mut parts = Path::new(name).components().filter(|part| *part != Component::CurDir);
    if parts.clone().any(|part| part == Component::ParentDir) {
        Some("it is outside the notebook's folder")
    } else if parts.next().is_some_and(|first| TAKEN.iter().any(|taken| first.as_os_str() == *taken)) {
        Some("the project needs that name")
    } else if !file.is_file() {
        Some("it is a folder")
    } else if file.metadata().is_ok_and(|found| found.len() > SIZE_LIMIT) {
        Some("it is larger than 64 MiB")
    } else {
        None
    }
}
