//! Which name Shift-Tab asks about, and its documentation from the index.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::index::{Found, Kind, NOTEBOOK, Names};
use super::site::{Context, Site};
use super::tokens::Tokens;
use super::types::{Inference, path_text};

/// A type with more members than this lists only their names.
const MOST_DESCRIBED: usize = 40;
/// The most items that a search by name shows.
const MOST_FOUND: usize = 8;

/// The name that the cursor touches.
pub fn name_at(tokens: &Tokens, cursor: usize) -> Option<usize> {
    let next = tokens.count_before(cursor);
    let touches = |&at: &usize| {
        tokens.is_name(at) && tokens.range(at).start <= cursor && cursor <= tokens.range(at).end
    };
    [next.wrapping_sub(1), next].into_iter().find(touches)
}

/// The names of the calls that the cursor is in, from the innermost out. A completion leaves the cursor just
/// after a call, so such a call comes first.
pub fn calls_at(tokens: &Tokens, cursor: usize) -> Vec<usize> {
    let last = tokens.count_before(cursor).wrapping_sub(1);
    let is_just_closed = tokens.range(last).end == cursor && matches!(tokens.text(last), ")" | "]");
    let is_after_bang = tokens.text(last) == "!" && tokens.range(last).end == cursor;
    let closed = tokens.partner(last).filter(|_| is_just_closed).or(is_after_bang.then(|| last + 1));
    let callee = |bracket: usize| {
        let name = match tokens.text(bracket) {
            _ if tokens.before(bracket) == "!" => bracket.checked_sub(2)?,
            "(" => tokens.before_turbofish(bracket).checked_sub(1)?,
            _ => return None,
        };
        (tokens.is_name(name) && tokens.before(name) != "fn").then_some(name)
    };
    closed.into_iter().chain(tokens.open_at(cursor)).filter_map(callee).collect()
}

/// The item that the name in `range` of `code` stands for.
pub fn find<'a>(names: Names<'a>, code: &str, range: Range<usize>) -> Option<Found<'a>> {
    let (name, inference) = (&code[range.clone()], Inference::new(names));
    let found = match Site::after(&code[..range.start])?.context {
        Context::Value(value) => {
            let receiver = inference.of(&value)?;
            let is_call = code[range.end..].starts_with(['(', ':']);
            let kinds = if is_call { [Kind::Method, Kind::Field] } else { [Kind::Field, Kind::Method] };
            kinds.into_iter().find_map(|kind| inference.member(&receiver, name, kind))
        }
        Context::Path(path) => names.resolve(NOTEBOOK, &format!("{}::{name}", path_text(&path))),
        // A variable may have the name of a macro, as `s` often does.
        Context::Nothing if code[range.end..].starts_with('!') => names
            .all()
            .find(|found| found.item.kind == Kind::Macro && found.item.name == name && found.is_visible()),
        Context::Nothing => names.resolve(NOTEBOOK, name),
    };
    found.filter(|found| found.is_visible() && found.item.kind != Kind::Variable)
}

/// The items that a cell can reach, with the right import or receiver.
pub fn public_items(names: Names<'_>) -> impl Iterator<Item = Found<'_>> {
    let is_hidden_type =
        |found: &Found| found.item.kind.is_scope() && found.item.kind != Kind::Module && !found.is_visible();
    let hidden: HashSet<String> = names.all().filter(is_hidden_type).map(Found::path).collect();
    names.all().filter(move |found| found.is_visible() && !hidden.contains(found.owner))
}

/// Those of them whose path ends with `path`.
pub fn search<'a>(names: Names<'a>, path: &str) -> Vec<Found<'a>> {
    let suffix = format!("::{path}");
    let is_named = |found: &Found| found.item.kind != Kind::Variable && found.path().ends_with(&suffix);
    let mut found: Vec<_> = public_items(names).filter(is_named).collect();
    found.sort_by_key(|found| (!found.item.kind.is_scope(), !found.owner.ends_with("::Tensor")));
    found.truncate(MOST_FOUND);
    found
}

/// An item's signature and docs in Markdown, and the members of a type or a module.
pub fn markdown(names: Names, found: Found) -> String {
    let item = found.item;
    let owner = found.owner.rsplit("::").next().filter(|name| name.starts_with(char::is_uppercase));
    let heading = owner.map_or_else(String::new, |owner| format!("impl {owner}\n"));
    let mut text = format!("```rust\n{heading}{}\n```\n\n{}", item.signature, readable(&item.docs));
    let exports = if item.kind.is_scope() { names.exports(&found.path()) } else { Vec::new() };
    let members: BTreeMap<_, _> = exports.into_iter().rev().collect();
    if members.len() > MOST_DESCRIBED {
        text += &format!("\n\n{}", Vec::from_iter(members.keys().map(|name| format!("`{name}`"))).join(", "));
    } else if !members.is_empty() {
        text += "\n";
        for (name, member) in members {
            let signature = member.map_or(name, |member| member.item.signature.trim_start_matches("pub "));
            let docs = member.map_or_else(String::new, |member| readable(&member.item.docs));
            let summary = docs.split("\n\n").next().unwrap_or_default().replace('\n', " ");
            text +=
                format!("\n- `{}` {summary}", if signature.is_empty() { name } else { signature }).trim_end();
        }
    }
    text.trim_end().to_owned()
}

/// Without rustdoc's links and the hidden lines of its examples.
fn readable(docs: &str) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(`[^`]+`)\](\([\w:]+\))?").expect("is valid"));
    let (mut lines, mut is_example) = (Vec::new(), false);
    for line in docs.lines() {
        if line.starts_with("```") {
            is_example = !is_example;
            lines.push(if is_example && line != "```text" { "```rust" } else { line }.into());
        } else if !is_example {
            lines.push(LINK.replace_all(line, "$1"));
        } else if line != "#" && !line.starts_with("# ") {
            lines.push(line.into());
        }
    }
    lines.join("\n")
}
