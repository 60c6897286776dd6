//! All that a notebook has defined, and which of it a cell or a type depends on.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::definition::{Definition, Kind};
use super::names::{self, Names};
use crate::digest::digest;
use crate::source::Span;

/// Oldest first. Cheap to clone, so that a cell works on a copy until it has compiled.
#[derive(Clone, Default)]
pub struct Definitions(Vec<Arc<Definition>>);

/// The definitions that decided a type's layout when a value was stored, by title.
#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    named: BTreeMap<String, String>,
    /// With the impls whose associated types and constants may have played a part.
    with_impls: BTreeMap<String, String>,
}

impl Fingerprint {
    /// The first definition that differs in `now`. An impl added since cannot have played a part.
    pub fn first_change<'a>(&'a self, now: &'a Fingerprint) -> Option<&'a str> {
        let changed = self.with_impls.iter().find(|(title, shape)| now.with_impls.get(*title) != Some(shape));
        let added = now.named.iter().find(|(title, _)| !self.named.contains_key(*title));
        changed.or(added).map(|(title, _)| title.as_str())
    }

    /// Whether the type involves any of the notebook's own definitions.
    pub fn is_own(&self) -> bool {
        !self.named.is_empty()
    }
}

impl Definitions {
    pub fn iter(&self) -> impl Iterator<Item = &Definition> {
        self.0.iter().map(|definition| &**definition)
    }

    /// These definitions after a cell's.
    pub fn with(&self, new: &[Definition]) -> Self {
        let is_replaced = |older: &Definition| new.iter().any(|newer| newer.replaces(older));
        let mut all: Vec<_> = self.0.iter().filter(|older| !is_replaced(older)).cloned().collect();
        for newer in new {
            let older = self.iter().find(|older| older.title == newer.title);
            // Importing a name twice in one cell is harmless here.
            if newer.kind != Kind::Import || all.iter().all(|other| other.title != newer.title) {
                all.push(Arc::new(Definition {
                    generation: older.map_or(0, |o| o.generation + 1),
                    ..newer.clone()
                }));
            }
        }
        Self(all)
    }

    pub fn remove(&mut self, title: &str) {
        self.0.retain(|definition| definition.title != title);
    }

    pub fn named(&self, name: &str) -> Option<&Definition> {
        self.iter().find(|definition| definition.name.as_deref() == Some(name))
    }

    /// The definition whose code holds this text. A method's includes its impl's header.
    pub fn holding(&self, span: &Span) -> Option<&Definition> {
        let holds_in_header = |definition: &&Definition| {
            definition.code.user_span(0..1).is_some_and(|start| {
                start.with(start.range.start..definition.span.range.start).contains(span)
            })
        };
        self.iter()
            .find(|definition| definition.span.contains(span))
            .or_else(|| self.iter().find(holds_in_header))
    }

    /// What a cell needs that mentions `names`. `is_wanted` picks some to have in any case.
    pub fn reachable(&self, names: Names, is_wanted: impl Fn(&Definition) -> bool) -> Vec<&Definition> {
        let types: HashSet<&String> =
            self.iter().filter(|d| d.kind == Kind::Type).flat_map(|d| &d.name).collect();
        let is_needed = |definition: &Definition, names: &Names| {
            let is_mentioned =
                definition.provides.is_empty() || definition.provides.iter().any(|n| names.contains(n));
            is_wanted(definition)
                || (is_mentioned && definition.header.iter().all(|n| names.contains(n) || !types.contains(n)))
        };
        self.closure(names, is_needed, |definition| definition.mentions.iter().chain(&definition.name))
    }

    pub fn fingerprint(&self, type_text: &str) -> Fingerprint {
        let shapes = |with_impls: bool| {
            let is_needed = |definition: &Definition, names: &Names| {
                let is_impl = !definition.header.is_empty();
                let keys = if is_impl { &definition.header } else { &definition.declares };
                definition.shape.is_some()
                    && (with_impls || !is_impl)
                    && definition.name.iter().chain(keys).any(|name| names.contains(name))
            };
            let found = self.closure(names::path_roots(type_text), is_needed, |d| {
                d.shape.iter().flat_map(|shape| &shape.mentions)
            });
            found
                .into_iter()
                .filter_map(|d| Some((d.title.clone(), d.shape.as_ref()?.digest.clone())))
                .collect()
        };
        let named: BTreeMap<String, String> = shapes(false);
        Fingerprint { with_impls: if named.is_empty() { BTreeMap::new() } else { shapes(true) }, named }
    }

    /// Identifies the statics in a definition. They start afresh when it is run again, or when anything
    /// that it names is edited. `dependencies` identifies the builds of the crates among some names.
    pub fn static_identity(&self, holder: &Definition, dependencies: &dyn Fn(&Names) -> String) -> String {
        let is_needed = |definition: &Definition, names: &Names| {
            definition.header.is_empty()
                && definition.name.iter().chain(&definition.declares).any(|n| names.contains(n))
        };
        let mut found = self.closure(holder.mentions.clone(), is_needed, |definition| &definition.mentions);
        found.sort_by_key(|definition| &definition.title);
        let version = |definition: &Definition| match (definition.statics, &definition.shape) {
            (0, Some(shape)) if definition.kind == Kind::Type => shape.digest.clone(),
            (0, _) => definition.digest.clone(),
            _ => format!("{} {} {}", definition.title, definition.digest, definition.generation),
        };
        found.push(holder);
        let mentions = found.iter().flat_map(|definition| definition.mentions.clone()).collect();
        digest(found.into_iter().map(version).chain([dependencies(&mentions)]))
    }

    /// The definitions that are needed, given `names` and all that the needed ones add to them.
    fn closure<'a, I: IntoIterator<Item = &'a String>>(
        &'a self,
        mut names: Names,
        is_needed: impl Fn(&Definition, &Names) -> bool,
        adds: impl Fn(&'a Definition) -> I,
    ) -> Vec<&'a Definition> {
        let mut taken = vec![false; self.0.len()];
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            // Newer definitions use older ones, so this order needs few rounds.
            for (definition, taken) in self.0.iter().zip(&mut taken).rev() {
                if !*taken && is_needed(definition, &names) {
                    names.extend(adds(definition).into_iter().cloned());
                    (*taken, has_grown) = (true, true);
                }
            }
        }
        self.iter().zip(taken).filter_map(|(definition, taken)| taken.then_some(definition)).collect()
    }
}
