//! What a stored value needs to stay true of the notebook's definitions. When in doubt, it needs more.
//!
//! `TypeId` would not do: it is the same for `P(u32)` and `P(f32)`.

use std::collections::BTreeMap;

use super::Definitions;
use super::definition::{Definition, Kind};
use super::shape::COMPARISONS;
use crate::cell::syntax::names::Names;

/// Collections that lose their keys when those compare or hash in a new way.
const KEYED: [&str; 3] = ["Map", "Set", "Heap"];
/// A value of such a type may hide one of any type, and give it back by a downcast.
const ERASING: [&str; 3] = ["Any", "Error", "Report"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Aspect {
    Shape,
    Interface,
    Comparisons,
    Code,
}

impl Aspect {
    fn of(self, definition: &Definition) -> Option<String> {
        match self {
            Self::Shape => Some(definition.shape.as_ref()?.digest.clone()),
            Self::Interface => Some(definition.interface.as_ref()?.digest.clone()),
            Self::Comparisons => Some(format!("{:?}", definition.comparisons)),
            Self::Code if definition.statics > 0 => {
                Some(format!("{} {}", definition.digest, definition.generation))
            }
            Self::Code => Some(definition.digest.clone()),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Fingerprint {
    /// The names in the value's type, and in the definitions that make it up.
    names: Names,
    /// Those of them that the notebook did not define.
    foreign: Names,
    /// By the definition's title.
    digests: BTreeMap<(String, Aspect), String>,
}

impl Fingerprint {
    /// The title of a definition that is no longer what the value needs.
    pub fn first_change(&self, now: &Definitions) -> Option<String> {
        for ((title, aspect), digest) in &self.digests {
            if now.titled(title).and_then(|definition| aspect.of(definition)).as_ref() != Some(digest) {
                return Some(title.clone());
            }
        }
        // A new definition can take over a name, as `struct String` would.
        let takes_over = |new: &&Definition| {
            new.shape.is_some() && new.name.as_ref().is_some_and(|name| self.foreign.contains(name))
        };
        now.iter().find(takes_over).map(|new| new.title.clone())
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    /// Whether the value's type, or a type inside it, mentions a name that passes the test.
    pub fn mentions(&self, test: impl Fn(&str) -> bool) -> bool {
        self.names.iter().any(|name| test(name))
    }

    fn need<'a>(&mut self, aspect: Aspect, definitions: impl IntoIterator<Item = &'a Definition>) {
        for definition in definitions {
            self.digests
                .extend(aspect.of(definition).map(|digest| ((definition.title.clone(), aspect), digest)));
        }
    }
}

impl Definitions {
    /// For a value whose type has these words, of which `roots` start a path.
    pub fn fingerprint(&self, roots: Names, words: Names) -> Fingerprint {
        let mut fingerprint = Fingerprint { names: words, ..Fingerprint::default() };
        // Other crates' paths start with a crate's name. Such a type was made by a macro that we cannot see into.
        let is_unaccounted = |root: &String| root.starts_with(char::is_uppercase) && !self.declares(root);
        if roots.iter().any(is_unaccounted) {
            let makers = self.iter().filter(|maker| matches!(maker.kind, Kind::MacroCall | Kind::Type));
            let makers = makers.flat_map(|maker| maker.name.iter().chain(&maker.mentions)).cloned().collect();
            fingerprint.need(Aspect::Code, self.iter().filter(|call| call.kind == Kind::MacroCall));
            self.need_shapes(&mut fingerprint, makers);
        }
        let parts = self.need_shapes(&mut fingerprint, roots);
        self.need_comparisons(&mut fingerprint, &parts);
        fingerprint
    }

    /// For a value that code with these names has had in hand: if it can hide a type, that may be any of theirs.
    pub fn add_hidden_types(&self, fingerprint: &mut Fingerprint, mentions: Names) {
        let can_downcast = fingerprint.mentions(|name| ERASING.contains(&name))
            || self.iter().any(|own| {
                own.kind == Kind::Type
                    && own.mentions.contains("Any")
                    && !own.provides.is_disjoint(&fingerprint.names)
            });
        if can_downcast {
            let reached = self.reachable(mentions, |_| false).into_iter();
            let types =
                reached.filter(|reached| matches!(reached.kind, Kind::Type | Kind::Scope | Kind::MacroCall));
            self.need_shapes(
                fingerprint,
                types.flat_map(|own| own.name.iter().chain(&own.declares)).cloned().collect(),
            );
        }
    }

    /// For a value whose type or borrows are found by checking code with these names again.
    pub fn add_interfaces(&self, fingerprint: &mut Fingerprint, mentions: Names) {
        let is_used = |definition: &Definition, names: &Names| match definition.kind {
            Kind::Block => !definition.header.is_empty() && self.is_for_types_among(definition, names),
            Kind::Method => {
                !definition.provides.is_disjoint(names) && self.is_for_types_among(definition, names)
            }
            _ => definition.name.iter().chain(&definition.declares).any(|name| names.contains(name)),
        };
        fingerprint.names.extend(mentions.iter().cloned());
        let used =
            self.closure(mentions, is_used, |used| used.interface.iter().flat_map(|part| &part.mentions));
        fingerprint.need(Aspect::Interface, used);
    }

    pub(super) fn static_fingerprint(&self, holder: &Definition) -> Fingerprint {
        let mut fingerprint = Fingerprint::default();
        let Some(statics) = &holder.shape_of_statics else { return fingerprint };
        let is_named = |definition: &Definition, names: &Names| {
            definition.kind == Kind::Value
                && definition.title != holder.title
                && !definition.provides.is_disjoint(names)
        };
        let values = self.closure(statics.mentions.clone(), is_named, |value| &value.mentions);
        let mentions = values.iter().flat_map(|value| &value.mentions).chain(&statics.mentions);
        let parts = self.need_shapes(&mut fingerprint, mentions.cloned().collect());
        self.need_comparisons(&mut fingerprint, &parts);
        // Any code may have filled it.
        self.add_hidden_types(
            &mut fingerprint,
            self.iter().flat_map(|definition| definition.name.clone()).collect(),
        );
        fingerprint.need(Aspect::Code, values);
        fingerprint.foreign.extend(statics.roots.iter().filter(|name| self.named(name).is_none()).cloned());
        fingerprint
    }

    /// Adds the definitions that decide the layout of types with these names, and returns them.
    fn need_shapes(&self, fingerprint: &mut Fingerprint, roots: Names) -> Vec<&Definition> {
        let is_part = |definition: &Definition, names: &Names| {
            // A trait's or module's `new` is not what `Vec::new` means, but a constant may be found only by its name.
            let is_found_by =
                |name: &&String| name.starts_with(char::is_uppercase) || self.is_glob_imported(definition);
            let keys = definition.name.iter().chain(definition.declares.iter().filter(is_found_by));
            definition.shape.is_some()
                && keys.chain(&definition.header).any(|name| names.contains(name))
                && (definition.kind != Kind::Method || !definition.provides.is_disjoint(names))
                && self.is_for_types_among(definition, names)
        };
        let parts =
            self.closure(roots.clone(), is_part, |part| part.shape.iter().flat_map(|shape| &shape.mentions));
        for shape in parts.iter().flat_map(|part| &part.shape) {
            fingerprint.foreign.extend(shape.roots.iter().filter(|name| self.named(name).is_none()).cloned());
            fingerprint.names.extend(shape.mentions.iter().cloned());
        }
        fingerprint.names.extend(roots);
        fingerprint.need(Aspect::Shape, parts.iter().copied());
        parts
    }

    fn need_comparisons(&self, fingerprint: &mut Fingerprint, parts: &[&Definition]) {
        if !fingerprint.mentions(|name| KEYED.iter().any(|suffix| name.ends_with(suffix))) {
            return;
        }
        let types: Names =
            parts.iter().flat_map(|part| part.name.iter().chain(&part.declares)).cloned().collect();
        let compares = |block: &&Definition| {
            !block.header.is_disjoint(&types) && COMPARISONS.iter().any(|name| block.header.contains(*name))
        };
        let blocks: Vec<&Definition> = self.iter().filter(compares).collect();
        let called =
            self.reachable(blocks.iter().flat_map(|block| block.mentions.clone()).collect(), |_| false);
        let called = called.into_iter().filter(|called| matches!(called.kind, Kind::Value | Kind::Method));
        fingerprint.need(Aspect::Code, called.chain(blocks));
        fingerprint.need(Aspect::Comparisons, parts.iter().copied());
    }

    /// Whether each of the notebook's own types in an impl's header is among `names`.
    fn is_for_types_among(&self, block: &Definition, names: &Names) -> bool {
        let is_own_type = |name: &str| {
            self.named(name).is_some_and(|own| own.kind == Kind::Type && own.declares.is_empty())
        };
        block.header.iter().all(|name| names.contains(name) || !is_own_type(name))
    }

    fn declares(&self, name: &str) -> bool {
        self.iter()
            .any(|definition| definition.name.as_deref() == Some(name) || definition.declares.contains(name))
    }

    fn is_glob_imported(&self, module: &Definition) -> bool {
        let is_glob = |import: &Definition| import.kind == Kind::Import && import.title.ends_with('*');
        module
            .name
            .as_ref()
            .is_some_and(|name| self.iter().any(|import| is_glob(import) && import.mentions.contains(name)))
    }
}
