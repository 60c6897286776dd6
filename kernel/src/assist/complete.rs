//! Completions from the index.

use std::collections::{BTreeMap, HashSet};

use super::index::{Found, Kind, LIBRARY, NOTEBOOK, Names};
use super::site::{Context, Site};
use super::types::{Inference, path_text};
use super::{document, locals};

/// What every cell can name besides the prelude of the library, by the kinds that Jupyter knows.
const BUILT_IN: &[(&str, &str)] = &[
    ("module", "std tensorbook half"),
    (
        "class",
        "Box Option Result String Vec Some None Ok Err bool char str f32 f64 i8 i16 i32 i64 isize u8 u16 u32 u64 usize",
    ),
    ("macro", "assert! assert_eq! dbg! eprintln! format! panic! print! println! todo! vec!"),
    (
        "keyword",
        "break const continue else enum false fn for if impl let loop match move mut return static struct trait true use while",
    ),
];

/// Pairs of text and kind, for the names at `site` that start with `typed`. `None` if rust-analyzer may know more.
pub fn completions(names: Names, site: &Site, typed: &str) -> Option<Vec<(String, String)>> {
    let inference = Inference::new(names);
    let offer = |(name, found): (&str, Option<Found>)| offered(name, found, site);
    // Whether the index has all that can stand here.
    let (mut matches, is_whole): (Vec<_>, _) = match &site.context {
        Context::Value(value) => {
            let receiver = inference.of(value)?;
            let members = inference.members(&receiver).into_iter();
            let is_plain =
                ["Target", "Item"].iter().all(|name| inference.associated(&receiver, name).is_none());
            let matches = members.map(|found| offer((&found.item.name, Some(found)))).collect();
            (matches, is_plain && receiver.path.starts_with(LIBRARY))
        }
        Context::Path(path) => {
            let scope = names.scope(NOTEBOOK, &path_text(path))?;
            let exports = names.exports(&scope).into_iter();
            let exports =
                exports.filter(|(_, found)| found.is_none_or(|found| found.item.kind != Kind::Field));
            (exports.map(offer).collect(), scope.starts_with(LIBRARY))
        }
        Context::Nothing => {
            let own = locals::in_scope(&site.node).into_iter().flat_map(|local| local.names());
            let is_hidden = |found: Found| found.item.kind == Kind::Variable && site.is_in_function();
            let exports =
                names.exports(NOTEBOOK).into_iter().filter(|(_, found)| !found.is_some_and(is_hidden));
            let built_in = BUILT_IN
                .iter()
                .flat_map(|&(kind, list)| list.split(' ').map(move |name| (name.to_owned(), kind)));
            (own.map(|name| (name, "variable")).chain(exports.map(offer)).chain(built_in).collect(), false)
        }
    };
    let mut seen = HashSet::new();
    matches.retain(|(text, _)| {
        text.starts_with(typed) && seen.insert(text.split('(').next().map(str::to_owned))
    });
    matches.sort_by_key(|(text, kind)| (*kind != "variable", text.clone()));
    (is_whole || !matches.is_empty())
        .then(|| matches.into_iter().map(|(text, kind)| (text, kind.to_owned())).collect())
}

/// The names that start with `typed`, and that `:doc` finds.
pub fn documented_names(names: Names, typed: &str) -> Vec<(String, String)> {
    let found = document::public_items(names).filter(|found| found.item.name.starts_with(typed));
    let unique: BTreeMap<_, _> =
        found.map(|found| (found.item.name.clone(), kind_name(found.item.kind).to_owned())).collect();
    unique.into_iter().collect()
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Module => "module",
        Kind::Type | Kind::Trait | Kind::Alias => "class",
        Kind::Function | Kind::Method => "function",
        Kind::Field => "property",
        Kind::Variant | Kind::Constant => "instance",
        Kind::Variable => "variable",
        Kind::Macro => "macro",
    }
}

fn offered(name: &str, found: Option<Found>, site: &Site) -> (String, &'static str) {
    let Some(Found { item, .. }) = found else { return (name.to_owned(), "class") };
    let kind = kind_name(item.kind);
    let mut parameters: Vec<&str> = item.parameters.iter().map(|(name, _)| name.as_str()).collect();
    if item.kind == Kind::Method && !site.follows_value() {
        parameters.insert(0, "self");
    }
    let text = match kind {
        _ if site.is_in_import() => name.to_owned(),
        "function" => format!("{name}({})", parameters.join(", ")),
        "macro" => format!("{name}!"),
        _ => name.to_owned(),
    };
    (text, kind)
}
