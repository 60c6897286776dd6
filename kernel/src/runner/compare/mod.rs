//! Whether two lists of outputs say the same. Each comparison returns `None` if so, and else the difference.

mod image;
mod json;
mod markup;
mod sanitize;
mod tensor;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::options::parse_tolerance;
use super::output::{Forms, Output, as_seen};
pub use sanitize::Sanitizer;

const TENSOR_MIME: &str = "application/vnd.tensorbook.tensor+json";

/// Forms with random ids in them, or that a front end adds by itself.
const IGNORED_MIME_PREFIXES: &[&str] = &[
    "application/vnd.jupyter.widget-view",
    "application/vnd.google.colaboratory",
    "application/vnd.microsoft.datawrangler",
];

/// How much noise passes.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Tolerance {
    /// Relative tolerance of floats
    #[arg(long, default_value = "1e-5", value_parser = parse_tolerance)]
    pub rtol: f64,

    /// Absolute tolerance of floats
    #[arg(long, default_value = "1e-8", value_parser = parse_tolerance)]
    pub atol: f64,

    /// The share of an image's pixels that may differ
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = parse_tolerance)]
    pub pixels: f64,
}

impl Tolerance {
    fn accepts(&self, saved: f64, new: f64) -> bool {
        saved.is_finite() && (new - saved).abs() <= self.atol + self.rtol * saved.abs()
    }
}

pub struct Comparer<'a> {
    pub tolerance: Tolerance,
    pub sanitizer: &'a Sanitizer,
}

impl Comparer<'_> {
    pub fn outputs(&self, saved: &[Output], new: &[Output]) -> Option<String> {
        let (saved, new) = (Sorted::of(saved), Sorted::of(new));
        let mut differences = Vec::new();
        for name in BTreeSet::from_iter(saved.streams.keys().chain(new.streams.keys())) {
            let difference = self.text(&saved.stream(name), &new.stream(name));
            differences.extend(difference.map(|diff| format!("{name}:\n{diff}")));
        }
        differences.extend(self.text(&saved.errors, &new.errors).map(|diff| format!("error:\n{diff}")));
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
        if let (Some(saved), Some(new)) = (saved.get(TENSOR_MIME), new.get(TENSOR_MIME)) {
            return self.tensors(saved, new);
        }
        let mut types = Vec::from_iter(BTreeSet::from_iter(saved.keys().chain(new.keys())));
        types.retain(|mime| !IGNORED_MIME_PREFIXES.iter().any(|prefix| mime.starts_with(prefix)));
        types.sort_by_key(|mime| *mime != "text/plain");
        types.into_iter().find_map(|mime| match (saved.get(mime), new.get(mime)) {
            (Some(saved), Some(new)) => Some(format!("{mime}:\n{}", self.form(mime, saved, new)?)),
            (Some(_), None) => Some(format!("{mime} was saved, and is now missing")),
            (None, _) => Some(format!("{mime} is new")),
        })
    }

    fn form(&self, mime: &str, saved: &Value, new: &Value) -> Option<String> {
        match (saved, new) {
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
        match [saved, new].map(|text| self.sanitizer.apply(without_counts(&as_seen(text)))) {
            [Ok(saved), Ok(new)] => text::diff(&saved, &new, &self.tolerance),
            [Err(error), _] | [_, Err(error)] => Some(format!("{error:#}")),
        }
    }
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
    fn of(outputs: &'a [Output]) -> Self {
        let mut sorted = Self::default();
        for output in outputs {
            match output {
                Output::Stream { name, text } => sorted.streams.entry(name).or_default().push(&text.0),
                Output::Error { ename, evalue, .. } => sorted.errors += &format!("{ename}: {evalue}\n"),
                _ if output.is_blank() => {}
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
fn without_counts(text: &str) -> String {
    static COUNT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bcell \[[0-9]+\]:").expect("is valid"));
    COUNT.replace_all(text, "cell [N]:").into()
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
