//! The definitions in a cell's crate: only those that it needs, so that its cost does not grow with the notebook.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cell::definitions::{
    Definition, Definitions, FUNCTION_PLACEHOLDER, Kind, ROOT_PLACEHOLDER, STATIC_PLACEHOLDER,
};
use crate::cell::parse::Cell;
use crate::cell::plan::{Findings, Setting};
use crate::cell::syntax::loops::{DEPTH_CHECK, DEPTH_PLACEHOLDER};
use crate::cell::syntax::names::Names;
use crate::source::Code;

#[derive(Default)]
pub struct Items {
    pub code: Code,
    pub definitions: Vec<Definition>,
    /// The identities of the definitions whose functions later cells can link to.
    pub exports: BTreeSet<String>,
    /// Whether the code has any function's body.
    pub has_functions: bool,
}

/// The cell's own definitions, and those that the names in its statements lead to.
pub fn items(cell: &Cell, setting: &Setting, findings: &Findings, mut mentions: Names) -> Items {
    mentions.extend(findings.unmentioned.iter().cloned().chain(["evcxr_display".to_owned()]));
    let mut available = setting.definitions.clone();
    findings.set_aside.iter().for_each(|title| available.remove(title));
    let called = available.reachable(mentions.clone(), |_| false);
    // An interrupt stops a thread only in the running cell's own code.
    let starts_threads =
        called.iter().flat_map(|called| &called.mentions).chain(&mentions).any(|name| name.contains("spawn"));
    let may_link = !cell.statements.is_empty() && !starts_threads && findings.unmentioned.is_empty();
    let linker = Linker {
        available: &available,
        setting,
        called: if may_link { called } else { Vec::new() },
        identities: RefCell::default(),
    };

    let is_new = |definition: &Definition| {
        cell.definitions.iter().any(|new| Arc::ptr_eq(&new.span.source, &definition.span.source))
    };
    let mut definitions = available.reachable_through(mentions, is_new, |definition| {
        match (&definition.linkable, linker.identity(definition)) {
            (Some(linkable), Some(identity)) if (setting.is_loaded)(&identity) => &linkable.stub_mentions,
            _ => &definition.mentions,
        }
    });
    // A macro is visible only below its definition.
    definitions.sort_by_key(|definition| !matches!(definition.kind, Kind::Macro { .. }));

    let mut items = Items { definitions: definitions.iter().copied().cloned().collect(), ..Items::default() };
    for definition in &definitions {
        let mut code = match (&definition.linkable, linker.identity(definition)) {
            (Some(linkable), Some(identity)) => {
                let is_loaded = (setting.is_loaded)(&identity);
                let mut code = if is_loaded { linkable.stub.clone() } else { linkable.exporting.clone() };
                code.fill(FUNCTION_PLACEHOLDER, &identity);
                items.exports.extend((!is_loaded).then_some(identity));
                code
            }
            _ => definition.code.clone(),
        };
        // A stub has two `fn`s: its own, and that of the function that it links to.
        items.has_functions |=
            code.text().matches("fn ").count() > 2 * code.text().matches("fn __tb_linked").count();
        if definition.statics > 0 {
            code.fill(STATIC_PLACEHOLDER, &available.static_identity(definition, setting.dependencies));
        }
        if imports_own(definition, &definitions) {
            code.fill(ROOT_PLACEHOLDER, "crate::");
        }
        if available.is_recursive(definition) {
            code.fill(DEPTH_PLACEHOLDER, DEPTH_CHECK);
        }
        items.code.append(&code);
        items.code.glue("\n");
    }
    prefer_own_globs(&mut items.code, &definitions, &findings.preferred);
    items
}

struct Linker<'a> {
    available: &'a Definitions,
    setting: &'a Setting<'a>,
    /// Only what statements may call is exported, since that makes rustc compile it.
    called: Vec<&'a Definition>,
    /// By title.
    identities: RefCell<BTreeMap<String, Option<String>>>,
}

impl Linker<'_> {
    fn identity(&self, definition: &Definition) -> Option<String> {
        definition.linkable.as_ref()?;
        self.called.iter().find(|called| called.title == definition.title)?;
        let mut identities = self.identities.borrow_mut();
        let identity = identities.entry(definition.title.clone());
        identity
            .or_insert_with(|| {
                self.available.function_identity(definition, &|names| {
                    (self.setting.dependencies)(names) + self.setting.opt_level
                })
            })
            .clone()
    }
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
