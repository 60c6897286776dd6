//! What the kernel knows of the worker's variables, and of those that are gone.

use std::collections::BTreeMap;

use super::definitions::Fingerprint;
use super::{Definitions, names};

pub const TENSOR_TYPE: &str = "tensorbook::Tensor";

#[derive(Clone, Debug)]
pub struct Variable {
    /// As generated code can write it.
    pub type_text: String,
    pub is_mutable: bool,
    /// The name of the cell that made it.
    pub cell: String,
    pub fingerprint: Fingerprint,
    /// For a closure or trait object: the titles and digests of the definitions that it may have code from.
    pub holds_code_of: Vec<(String, String)>,
}

impl Variable {
    pub fn is_tensor(&self) -> bool {
        self.type_text == TENSOR_TYPE
    }
}

/// Why a variable is not there.
#[derive(Clone, Debug, PartialEq)]
pub enum Loss {
    Moved,
    Borrows,
    Closure,
    Unnameable,
    Unfinished,
    Redefined(String),
    Rebuilt(String),
    WorkerEnded,
}

impl Loss {
    /// The cause and the way out, for a variable that was lost in `cell`.
    pub fn explain(&self, name: &str, cell: &str) -> (String, String) {
        let make_again = format!("run the cell that makes `{name}` again");
        match self {
            Self::Moved => (
                format!("`{name}` was moved in {cell}"),
                format!("{make_again}; to keep it, pass `&{name}` or `{name}.clone()`"),
            ),
            Self::Borrows => (
                format!("`{name}` lived only in {cell}, because it borrows from another variable"),
                "give it data of its own (`.to_vec()`, `.clone()`, a `move` closure), or make it again here"
                    .to_owned(),
            ),
            Self::Closure => (
                format!(
                    "`{name}` lived only in {cell}, because a closure, function or future in it has no type name"
                ),
                "collect an iterator, or box it as `Box<dyn Iterator<Item = _>>` or `Box<dyn Fn(_) -> _>`"
                    .to_owned(),
            ),
            Self::Unnameable => (
                format!("`{name}` lived only in {cell}, because its type is private or local to that cell"),
                "make the type public and define it at a cell's top level, or box it as a trait object"
                    .to_owned(),
            ),
            Self::Unfinished => {
                (format!("`{name}` was being moved or assigned when {cell} stopped"), make_again)
            }
            Self::Redefined(title) => {
                (format!("`{name}` was dropped in {cell}, which changed `{title}`"), make_again)
            }
            Self::Rebuilt(krate) => {
                (format!("`{name}` was dropped in {cell}, which rebuilt `{krate}`"), make_again)
            }
            Self::WorkerEnded => (format!("`{name}` was lost when the worker ended in {cell}"), make_again),
        }
    }
}

#[derive(Clone, Default)]
pub struct Variables {
    live: BTreeMap<String, Variable>,
    /// With the name of the cell where it happened.
    lost: BTreeMap<String, (Loss, String)>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.live.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Variable)> {
        self.live.iter()
    }

    pub fn insert(&mut self, name: &str, variable: Variable) {
        self.lost.remove(name);
        self.live.insert(name.to_owned(), variable);
    }

    pub fn remove(&mut self, name: &str) {
        self.live.remove(name);
    }

    pub fn lose(&mut self, name: &str, loss: Loss, cell: &str) {
        self.live.remove(name);
        self.lost.insert(name.to_owned(), (loss, cell.to_owned()));
    }

    /// Why a name that once was a variable is not one now, and the way out.
    pub fn explain_loss(&self, name: &str) -> Option<(String, String)> {
        self.lost.get(name).map(|(loss, cell)| loss.explain(name, cell))
    }

    /// The variables whose types mean something else under `definitions`.
    pub fn outdated_by(&self, definitions: &Definitions) -> Vec<(String, Loss)> {
        let outdated = |(name, variable): (&String, &Variable)| {
            let now = definitions.fingerprint(&variable.type_text);
            Some((name.clone(), Loss::Redefined(variable.fingerprint.first_change(&now)?.to_owned())))
        };
        self.iter().filter(|(_, variable)| variable.fingerprint.is_own()).filter_map(outdated).collect()
    }

    /// The variables whose types may have parts from these crates.
    pub fn built_on(&self, crates: &[&str], definitions: &Definitions) -> Vec<String> {
        let is_built_on = |variable: &Variable| {
            let roots = names::path_roots(&variable.type_text);
            // A notebook's own type may hold one under any name, by way of a glob or another crate.
            let through_own =
                || definitions.reachable(roots.clone(), |_| false).into_iter().flat_map(|d| &d.mentions);
            roots.iter().any(|root| crates.contains(&root.as_str()))
                || (variable.fingerprint.is_own()
                    && through_own().any(|name| crates.contains(&name.as_str())))
        };
        self.iter().filter(|(_, variable)| is_built_on(variable)).map(|(name, _)| name.clone()).collect()
    }

    /// The variables that still run code which `definitions` has replaced, each with that code's title.
    /// Each is reported once.
    pub fn take_old_code_holders(&mut self, definitions: &Definitions) -> Vec<(String, String)> {
        let is_current = |(title, digest): &(String, String)| {
            definitions.iter().any(|definition| definition.title == *title && definition.digest == *digest)
        };
        let holder = |(name, variable): (&String, &mut Variable)| {
            let old: Vec<_> = variable.holds_code_of.extract_if(.., |code| !is_current(code)).collect();
            Some((name.clone(), old.into_iter().next()?.0))
        };
        self.live.iter_mut().filter_map(holder).collect()
    }
}

/// Why code cannot name this type, if it cannot. Takes the text of MIR or of `type_name`.
pub fn namelessness(type_text: &str) -> Option<Loss> {
    let mut paths = type_text.split(['<', '>', ',', ' ', '(', ')', '[', ']', ';']);
    let is_local = |path: &str| path.contains(crate::protocol::ENTRY) && !path.ends_with('}');
    if paths.any(is_local) {
        return Some(Loss::Unnameable);
    }
    type_text.contains('{').then_some(Loss::Closure)
}
