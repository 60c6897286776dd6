//! Whether two lists of outputs say the same. Each comparison returns `None` if so, and else the difference.

mod digest;
mod elements;
mod image;
mod json;
mod markup;
mod printed;
mod sanitize;
mod skip;
mod tensor;
mod text;
mod tolerance;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::output::{Forms, Output, as_seen};
pub use sanitize::Sanitizer;
pub use skip::Skipped;
pub use tolerance::Tolerance;

const TENSOR_MIME: &str = "application/vnd.tensorbook.tensor+json";
/// What follows a result that the kernel cut short, and what it has added since 0.1.0.
const CUT: &str = "\n(cut at 1 MiB: use println! to see it all)";
const UNCHECKED: &str = "\n(the rest is too long for a checksum)";

pub struct Comparer<'a> {
    pub tolerance: Tolerance,
    pub sanitizer: &'a Sanitizer,
    pub skipped: &'a [Skipped],
}

impl Comparer<'_> {
    pub fn outputs(&self, saved: &[Output], new: &[Output]) -> Option<String> {
        let (saved, new) = (Sorted::of(saved, self.skipped), Sorted::of(new, self.skipped));
        let mut differences = Vec::new();
        for name in BTreeSet::from_iter(saved.streams.keys().chain(new.streams.keys())) {
            let texts = [saved.stream(name), new.stream(name)];
            let [saved, new] =
                if *name == "stderr" { texts.map(|text| without_counts(&text, "")) } else { texts };
            let difference = self.text(&saved, &new);
            differences.extend(difference.map(|diff| format!("{name}:\n{diff}")));
        }
        let errors = [&saved.errors, &new.errors].map(|errors| without_counts(errors, ""));
        differences.extend(self.text(&errors[0], &errors[1]).map(|diff| format!("error:\n{diff}")));
        differences.extend(self.displays(&saved.displays, &new.displays));
        joined(differences)
    }

    fn displays(&self, saved: &[&Output], new: &[&Output]) -> Option<String> {
        if saved.len() != new.len() {
            let shown =
                |outputs: &[&Output]| outputs.iter().map(|output| output.text() + "\n").collect::<String>();
            let diff = text::diff(&shown(saved), &shown(new), &self.tolerance).unwrap_or_default();
            return Some(format!(
                "the number of displays was {}, and is now {}:\n{diff}",
                saved.len(),
                new.len()
            ));
        }
        joined(saved.iter().zip(new).enumerate().filter_map(|(index, (saved_one, new_one))| {
            let difference = self.forms(saved_one.forms()?, new_one.forms()?)?;
            Some(if saved.len() == 1 { difference } else { format!("display {}, {difference}", index + 1) })
        }))
    }

    /// Reports the first form that differs, plain text first, since the others usually repeat it.
    fn forms(&self, saved: &Forms, new: &Forms) -> Option<String> {
        if let (Some(saved), Some(new)) = (saved.get(TENSOR_MIME), new.get(TENSOR_MIME))
            && !skip::covers(self.skipped, TENSOR_MIME)
        {
            return self.tensors(saved, new);
        }
        let mut types = Vec::from_iter(BTreeSet::from_iter(saved.keys().chain(new.keys())));
        types.retain(|mime| !skip::covers(self.skipped, mime));
        types.sort_by_key(|mime| *mime != "text/plain");
        types.into_iter().find_map(|mime| match (saved.get(mime), new.get(mime)) {
            (Some(saved), Some(new)) => Some(format!("{mime}:\n{}", self.form(mime, saved, new)?)),
            (Some(_), None) => Some(format!("{mime} was saved, and is now missing")),
            // A picture has this form beside its HTML, except in notebooks saved by 0.1.0.
            (None, _) if mime == "image/svg+xml" && saved.contains_key("text/html") => None,
            (None, _) => Some(format!("{mime} is new")),
        })
    }

    fn form(&self, mime: &str, saved: &Value, new: &Value) -> Option<String> {
        match (saved, new) {
            (Value::String(saved), Value::String(new)) if saved.ends_with(CUT) => {
                self.text(saved, &new[..new.rfind(CUT).map_or(new.len(), |start| start + CUT.len())])
            }
            (Value::String(saved), _) if saved.ends_with(UNCHECKED) => Some(
                "it is too long to compare: show less of it, or mark the cell NBVAL_IGNORE_OUTPUT".into(),
            ),
            _ if saved == new => None,
            (Value::String(saved), Value::String(new)) => self.content(mime, saved, new),
            _ => self.json("$", saved, new),
        }
    }

    fn content(&self, mime: &str, saved: &str, new: &str) -> Option<String> {
        match mime {
            "text/html" | "text/markdown" | "image/svg+xml" => self.markup(saved, new),
            _ if mime.starts_with("image/") => image::compare(saved, new, self.tolerance.pixels),
            _ => self.text(saved, new),
        }
    }

    fn text(&self, saved: &str, new: &str) -> Option<String> {
        match [saved, new].map(|text| self.sanitizer.apply(without_counts(&as_seen(text), ":"))) {
            [Ok(saved), Ok(new)] => text::diff(&saved, &new, &self.tolerance),
            [Err(error), _] | [_, Err(error)] => Some(format!("{error:#}")),
        }
    }
}

/// Whether saving the `new` outputs would let later runs be compared more closely.
pub fn is_outdated(saved: &[Output], new: &[Output]) -> bool {
    fn forms<'a>(outputs: &'a [Output], mime: &'a str) -> impl Iterator<Item = &'a Value> {
        outputs.iter().filter_map(move |output| output.forms()?.get(mime))
    }
    let version =
        |outputs| forms(outputs, TENSOR_MIME).map(|form| json::float(&form["version"])).reduce(f64::min);
    let lacks_checksum = |outputs| {
        forms(outputs, "text/plain").any(|text| text.as_str().is_some_and(|text| text.ends_with(CUT)))
    };
    version(saved).zip(version(new)).is_some_and(|(saved, new)| saved < new)
        || (lacks_checksum(saved) && !lacks_checksum(new))
}

/// A cell's outputs by kind. How streams interleave with the rest is a matter of timing.
#[derive(Default)]
struct Sorted<'a> {
    streams: BTreeMap<&'a str, Vec<&'a str>>,
    /// Without their tracebacks, which hold paths and versions.
    errors: String,
    displays: Vec<&'a Output>,
}

impl<'a> Sorted<'a> {
    fn of(outputs: &'a [Output], skipped: &[Skipped]) -> Self {
        let mut sorted = Self::default();
        let is_skipped = |name: &str| skip::covers(skipped, name);
        for output in outputs {
            match output {
                Output::Stream { name, .. } if is_skipped(name) => {}
                Output::Error { ename, .. } if is_skipped("evalue") => sorted.errors += &format!("{ename}\n"),
                Output::Stream { name, text } => sorted.streams.entry(name).or_default().push(&text.0),
                Output::Error { ename, evalue, .. } => sorted.errors += &format!("{ename}: {evalue}\n"),
                _ if output.forms().is_some_and(|forms| forms.keys().all(|mime| is_skipped(mime))) => {}
                Output::DisplayData(_) | Output::ExecuteResult { .. } => sorted.displays.push(output),
            }
        }
        sorted
    }

    fn stream(&self, name: &str) -> String {
        self.streams.get(name).map(|parts| parts.concat()).unwrap_or_default()
    }
}

/// Errors and warnings name a cell by its execution count, which depends on how the notebook was run.
/// Only a count that `suffix` follows is replaced: other text may hold `cell [3]` for its own reasons.
fn without_counts(text: &str, suffix: &str) -> String {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bcell \[[0-9]+\]").expect("is valid"));
    let replace = |found: &Captures| match text[found.get_match().end()..].starts_with(suffix) {
        true => "cell [N]".to_owned(),
        false => found[0].to_owned(),
    };
    COUNT.replace_all(text, replace).into()
}

/// The first few differences, one under the other.
fn joined(differences: impl IntoIterator<Item = String>) -> Option<String> {
    const MAX_SHOWN: usize = 10;
    let mut differences = differences.into_iter();
    let mut shown: Vec<_> = differences.by_ref().take(MAX_SHOWN).collect();
    if differences.next().is_some() {
        shown.push("and more".into());
    }
    (!shown.is_empty()).then(|| shown.join("\n"))
}

/// At most `limit` characters of `text`.
fn shortened(text: &str, limit: usize) -> String {
    text.char_indices().nth(limit).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
