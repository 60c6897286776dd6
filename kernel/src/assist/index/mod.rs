//! The names that some Rust source declares, with their signatures and docs, and how paths lead to them.

mod macros;
mod read;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use read::{of_library, of_notebook};

/// The paths of the two roots.
pub const LIBRARY: &str = "tensorbook";
pub const NOTEBOOK: &str = "crate";
/// Imports are followed this far, which ends any cycle among them.
const MAX_IMPORTS: usize = 8;

/// Modules, types and traits, by their paths.
#[derive(Default, Serialize, Deserialize)]
pub struct Index(BTreeMap<String, Scope>);

#[derive(Default, Serialize, Deserialize)]
struct Scope {
    items: Vec<Item>,
    imports: Vec<Import>,
    /// The paths of the traits that a type implements.
    traits: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Import {
    /// `*` for a glob.
    name: String,
    path: String,
    is_public: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub name: String,
    pub kind: Kind,
    pub is_public: bool,
    pub signature: String,
    pub docs: String,
    /// The name and type of each, without `self`.
    pub parameters: Vec<(String, String)>,
    /// The type of its value or result, as it is written in `module`.
    pub yields: String,
    pub module: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Module,
    Type,
    Trait,
    Alias,
    Function,
    Method,
    Field,
    Variant,
    Constant,
    Variable,
    Macro,
}

impl Kind {
    pub fn is_scope(self) -> bool {
        matches!(self, Self::Module | Self::Type | Self::Trait | Self::Alias)
    }
}

/// An item, and the path of the module or type that has it.
#[derive(Clone, Copy)]
pub struct Found<'a> {
    pub owner: &'a str,
    pub item: &'a Item,
}

impl Found<'_> {
    pub fn path(self) -> String {
        format!("{}::{}", self.owner, self.item.name)
    }

    /// Whether a cell can use it.
    pub fn is_visible(self) -> bool {
        self.item.is_public || self.item.module == NOTEBOOK
    }
}

/// All that a cell can name. The notebook's items come before the library's.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub library: &'a Index,
    pub notebook: &'a Index,
}

impl<'a> Names<'a> {
    fn scopes(self, path: &str) -> impl Iterator<Item = (&'a str, &'a Scope)> + use<'a> {
        let found = [self.notebook, self.library].map(|index| index.0.get_key_value(path));
        found.into_iter().flatten().map(|(path, scope)| (path.as_str(), scope))
    }

    /// The items of a module, or those of a type and its traits. Later ones come first, as they replace others.
    pub fn members(self, path: &str) -> Vec<Found<'a>> {
        let mut members = Vec::new();
        for (owner, scope) in self.scopes(path) {
            let inherited = scope.traits.iter().flat_map(|name| self.scopes(name));
            for (_, scope) in [(owner, scope)].into_iter().chain(inherited) {
                members.extend(scope.items.iter().rev().map(|item| Found { owner, item }));
            }
        }
        members
    }

    /// Every item of every module and type.
    pub fn all(self) -> impl Iterator<Item = Found<'a>> {
        let scopes = self.notebook.0.iter().chain(&self.library.0);
        scopes.flat_map(|(owner, scope)| scope.items.iter().map(move |item| Found { owner, item }))
    }

    /// What a cell can write after `scope::`. An import from another crate has only a name.
    pub fn exports(self, scope: &str) -> Vec<(&'a str, Option<Found<'a>>)> {
        self.exports_within(scope, 2)
    }

    fn exports_within(self, path: &str, globs: usize) -> Vec<(&'a str, Option<Found<'a>>)> {
        let members = self.members(path).into_iter().filter(|found| found.is_visible());
        let mut exports: Vec<_> = members.map(|found| (found.item.name.as_str(), Some(found))).collect();
        for import in self.imports(path).filter(|import| import.is_public || path == NOTEBOOK) {
            if import.name != "*" {
                exports.push((&import.name, self.resolve(path, &import.path)));
            } else if let (Some(source), 1..) = (self.scope(path, &import.path), globs) {
                exports.extend(self.exports_within(&source, globs - 1));
            }
        }
        exports
    }

    fn imports(self, path: &str) -> impl Iterator<Item = &'a Import> + use<'a> {
        self.scopes(path).flat_map(|(_, scope)| scope.imports.iter().rev())
    }

    /// The item that `path` names when it is written in `module`.
    pub fn resolve(self, module: &str, path: &str) -> Option<Found<'a>> {
        self.find(module, path, false, MAX_IMPORTS)
    }

    /// The full path of the module, type or trait that `path` names when it is written in `module`.
    pub fn scope(self, module: &str, path: &str) -> Option<String> {
        self.find_scope(module, path, MAX_IMPORTS)
    }

    fn find_scope(self, module: &str, path: &str, depth: usize) -> Option<String> {
        match path.trim_start_matches("::") {
            LIBRARY => Some(LIBRARY.to_owned()),
            "crate" => module.split("::").next().map(str::to_owned),
            "self" => Some(module.to_owned()),
            path if path.ends_with("super") => {
                let inner = path.strip_suffix("::super").unwrap_or("self");
                Some(self.find_scope(module, inner, depth)?.rsplit_once("::")?.0.to_owned())
            }
            path => {
                let found = self.find(module, path, true, depth)?;
                let aliased = || {
                    let target = found.item.yields.split('<').next()?;
                    self.find_scope(&found.item.module, target, depth.checked_sub(1)?)
                };
                if found.item.kind == Kind::Alias { aliased() } else { Some(found.path()) }
            }
        }
    }

    fn find(self, module: &str, path: &str, is_scope: bool, depth: usize) -> Option<Found<'a>> {
        let (scope, name) = match path.rsplit_once("::") {
            Some((outer, name)) => (self.find_scope(module, outer, depth)?, name),
            None => (module.to_owned(), path),
        };
        let fits = |found: &Found| found.item.name == name && (!is_scope || found.item.kind.is_scope());
        let own = self.members(&scope).into_iter().find(fits);
        // A private module often has the name of the function that is exported from it.
        if own.is_some_and(|found| is_scope || found.item.kind != Kind::Module) {
            return own;
        }
        let depth = depth.checked_sub(1)?;
        let named = self.imports(&scope).filter(|import| import.name == name && import.path != name);
        if let Some(import) = named.into_iter().next() {
            return self.find(&scope, &import.path, is_scope, depth).or(own);
        }
        let globs =
            self.imports(&scope).filter(|import| import.name == "*" && !import.path.starts_with(name));
        own.or_else(|| {
            let mut sources = globs.filter_map(|glob| self.find_scope(&scope, &glob.path, depth.min(2)));
            sources.find_map(|source| self.find(&source, name, is_scope, depth))
        })
    }
}
