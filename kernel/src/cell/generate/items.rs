//! The definitions in a cell's crate: only those that it needs, so that its cost does not grow with the notebook.

use std::sync::Arc;

use crate::cell::definitions::{Definition, Kind, ROOT_PLACEHOLDER, STATIC_PLACEHOLDER};
use crate::cell::parse::Cell;
use crate::cell::plan::{Findings, Setting};
use crate::cell::syntax::loops::{DEPTH_CHECK, DEPTH_PLACEHOLDER};
use crate::cell::syntax::names::Names;
use crate::source::Code;

/// Writes the cell's own definitions and those that `mentions` leads to, and returns them.
pub fn write(
    code: &mut Code,
    cell: &Cell,
    setting: &Setting,
    findings: &Findings,
    mut mentions: Names,
) -> Vec<Definition> {
    mentions.extend(findings.unmentioned.iter().cloned().chain(["evcxr_display".to_owned()]));
    let mut available = setting.definitions.clone();
    findings.set_aside.iter().for_each(|title| available.remove(title));
    let is_new = |definition: &Definition| {
        cell.definitions.iter().any(|new| Arc::ptr_eq(&new.span.source, &definition.span.source))
    };
    let mut definitions = available.reachable(mentions, is_new);
    // A macro is visible only below its definition.
    definitions.sort_by_key(|definition| !matches!(definition.kind, Kind::Macro { .. }));

    for definition in &definitions {
        let mut own = definition.code.clone();
        if definition.statics > 0 {
            own.fill(STATIC_PLACEHOLDER, &available.static_identity(definition, setting.dependencies));
        }
        if imports_own(definition, &definitions) {
            own.fill(ROOT_PLACEHOLDER, "crate::");
        }
        if available.is_recursive(definition) {
            own.fill(DEPTH_PLACEHOLDER, DEPTH_CHECK);
        }
        code.append(&own);
        code.glue("\n");
    }
    prefer_own_globs(code, &definitions, &findings.preferred);
    definitions.into_iter().cloned().collect()
}

/// Without `crate::`, rustc finds `use Device::*` ambiguous if the prelude has a `Device` too.
fn imports_own(import: &Definition, definitions: &[&Definition]) -> bool {
    let root = import.title.strip_prefix("use ").and_then(|path| path.split_once("::")).map(|(root, _)| root);
    let has_members = |definition: &&&Definition| matches!(definition.kind, Kind::Type | Kind::Scope);
    root.is_some() && definitions.iter().filter(has_members).any(|own| own.name.as_deref() == root)
}

/// A name that is imported by itself wins over both the user's glob and the prelude's.
fn prefer_own_globs(code: &mut Code, definitions: &[&Definition], preferred: &Names) {
    if preferred.is_empty() {
        return;
    }
    code.glue("mod __tb_globs {");
    for import in definitions.iter().filter(|import| import.title != "use tensorbook::prelude::*") {
        if let Some(glob) = import.title.strip_prefix("use ").filter(|path| path.ends_with('*')) {
            let root = if imports_own(import, definitions) { "crate::" } else { "" };
            code.glue(&format!("pub(crate) use {root}{glob};"));
        }
    }
    code.glue(&format!("}} use __tb_globs::{{{}}};\n", Vec::from_iter(preferred.iter().cloned()).join(", ")));
}
