//! All that a notebook has defined, and which of it a cell or a type depends on.

mod contents;
mod definition;
mod fingerprint;
mod impls;
mod imports;
mod items;
mod linking;
mod macros;
mod shape;
mod statics;

use std::collections::HashSet;
use std::sync::Arc;

pub use definition::{Definition, Kind};
pub use fingerprint::Fingerprint;
pub use imports::ROOT_PLACEHOLDER;
pub use items::from_item;
pub use linking::FUNCTION_PLACEHOLDER;
pub use macros::is_item_macro;
pub use statics::STATIC_PLACEHOLDER;

use super::syntax::names::Names;
use super::syntax::purity;
use crate::digest::digest;
use crate::source::Span;

/// Oldest first. Cheap to clone, so that a cell works on a copy until it has compiled.
#[derive(Clone, Default)]
pub struct Definitions(Vec<Arc<Definition>>);

impl Definitions {
    pub fn iter(&self) -> impl Iterator<Item = &Definition> {
        self.0.iter().map(|definition| &**definition)
    }

    /// These definitions after a cell's.
    pub fn with(&self, new: &[Definition]) -> Self {
        let is_replaced = |older: &Definition| new.iter().any(|newer| newer.replaces(older));
        let mut all = Self(self.0.iter().filter(|older| !is_replaced(older)).cloned().collect());
        for newer in new {
            // In one cell, a macro can shadow its namesake, and importing a name twice is harmless.
            if matches!(newer.kind, Kind::Import | Kind::Macro { .. }) {
                all.remove(&newer.title);
            }
            let generation = self.titled(&newer.title).map_or(0, |older| older.generation + 1);
            let mut definition = Definition { generation, ..newer.clone() };
            if definition.kind == Kind::MacroCall {
                let called =
                    all.closure(definition.mentions.clone(), is_macro_among, |called| &called.mentions);
                definition.declares.extend(called.into_iter().flat_map(|called| called.declares.clone()));
            }
            all.0.push(Arc::new(definition));
        }
        if !new.is_empty() {
            all.restart_outdated_statics(self);
        }
        all
    }

    /// A static starts afresh when what its type or its first value is made of has changed.
    fn restart_outdated_statics(&mut self, earlier: &Self) {
        let is_outdated = |holder: &Arc<Definition>, now: &Self| {
            holder.statics > 0
                && earlier.0.iter().any(|old| Arc::ptr_eq(old, holder))
                && earlier.static_fingerprint(holder).first_change(now).is_some()
        };
        // One static's first value may name another.
        while let Some(index) = self.0.iter().position(|holder| is_outdated(holder, self)) {
            Arc::make_mut(&mut self.0[index]).generation += 1;
        }
    }

    /// The definitions whose statics have started afresh since `earlier`.
    pub fn restarted_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Definition> {
        self.iter().filter(|now| {
            let before = earlier.titled(&now.title).filter(|before| before.statics > 0);
            now.statics > 0 && before.is_some_and(|before| before.generation != now.generation)
        })
    }

    pub fn titled(&self, title: &str) -> Option<&Definition> {
        self.iter().find(|definition| definition.title == title)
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
        self.reachable_through(names, is_wanted, |definition| &definition.mentions)
    }

    /// Like [`Self::reachable`], where `mentions` says what each definition needs in turn.
    pub fn reachable_through<'a>(
        &'a self,
        names: Names,
        is_wanted: impl Fn(&Definition) -> bool,
        mentions: impl Fn(&'a Definition) -> &'a Names,
    ) -> Vec<&'a Definition> {
        let types: HashSet<&String> =
            self.iter().filter(|d| d.kind == Kind::Type).flat_map(|d| &d.name).collect();
        let is_needed = |definition: &Definition, names: &Names| {
            let is_mentioned =
                definition.provides.is_empty() || definition.provides.iter().any(|n| names.contains(n));
            is_wanted(definition)
                || (is_mentioned && definition.header.iter().all(|n| names.contains(n) || !types.contains(n)))
        };
        self.closure(names, is_needed, |definition| mentions(definition).iter().chain(&definition.name))
    }

    /// Identifies the statics in a definition. `dependencies` identifies the builds of the crates among some names.
    pub fn static_identity(&self, holder: &Definition, dependencies: &dyn Fn(&Names) -> String) -> String {
        let used = self.reachable(holder.mentions.clone(), |_| false);
        let mentions = used.into_iter().chain([holder]).flat_map(|used| used.mentions.clone()).collect();
        digest([&holder.title, &holder.digest, &holder.generation.to_string(), &dependencies(&mentions)])
    }

    /// Identifies the machine code of a definition's functions: it changes with anything that they use.
    /// `None` if that is not all in the notebook's text.
    pub fn function_identity(
        &self,
        definition: &Definition,
        dependencies: &dyn Fn(&Names) -> String,
    ) -> Option<String> {
        let names = definition.mentions.iter().chain(&definition.header).cloned().collect();
        let mut used = self.reachable(names, |used| used.title == definition.title);
        used.sort_by_key(|used| &used.title);
        let mentions: Names = used.iter().flat_map(|used| used.mentions.iter().cloned()).collect();
        let reads_outside =
            mentions.iter().any(|name| name.starts_with("include") || name == "env" || name == "option_env");
        let version =
            |used: &Definition| format!("{} {} {}", used.title, used.digest, used.generation * used.statics);
        let versions =
            used.into_iter().map(version).chain([definition.title.clone(), dependencies(&mentions)]);
        (!reads_outside).then(|| digest(versions))
    }

    /// Whether a definition's functions may call themselves, directly or through others.
    pub fn is_recursive(&self, definition: &Definition) -> bool {
        let is_called = |callee: &Definition, calls: &Names| {
            !callee.provides.is_disjoint(calls) || !callee.declares.is_disjoint(calls)
        };
        let callees = self.closure(definition.calls.clone(), is_called, |callee| &callee.calls);
        callees.iter().any(|callee| callee.title == definition.title)
    }

    /// Whether the constructors of the type or module of this name may do more than make a value.
    pub fn has_effects(&self, name: &str) -> bool {
        let is_constructor = |definition: &&Definition| {
            definition.name.as_deref() == Some(name)
                || (definition.header.contains(name)
                    && definition
                        .provides
                        .union(&definition.declares)
                        .any(|function| purity::is_constructor(function)))
        };
        self.iter().filter(is_constructor).any(|definition| definition.has_effects)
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

fn is_macro_among(definition: &Definition, names: &Names) -> bool {
    matches!(definition.kind, Kind::Macro { .. }) && !definition.provides.is_disjoint(names)
}
