//! nbval's sanitize files: pairs of `regex: ` and `replace: ` lines, in Python's syntax.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use fancy_regex::{Captures, Expander, Regex};

pub struct Sanitizer {
    rules: Vec<Rule>,
}

struct Rule {
    pattern: Regex,
    replacement: String,
}

impl Sanitizer {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut rules = Vec::new();
        for path in paths {
            let read = || parse(&fs::read_to_string(path)?);
            rules.extend(read().with_context(|| format!("cannot use the sanitize file {}", path.display()))?);
        }
        Ok(Self { rules })
    }

    pub fn apply(&self, text: String) -> Result<String> {
        self.rules.iter().try_fold(text, |text, Rule { pattern, replacement }| {
            let expand = |groups: &Captures<str>| Expander::python().expansion(replacement, groups);
            let replaced = pattern.try_replacen(&text, 0, expand);
            Ok(replaced.with_context(|| format!("the sanitize pattern `{pattern}` failed"))?.into_owned())
        })
    }
}

/// Every other line, such as a `[section]` or a comment, means nothing.
fn parse(text: &str) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    while let Some((number, line)) = lines.next() {
        let Some(pattern) = value_of("regex", line) else { continue };
        let Some(replacement) =
            lines.find(|(_, line)| !line.trim().is_empty()).and_then(|(_, line)| value_of("replace", line))
        else {
            bail!("line {number}: `regex:` is not followed by a `replace:` line");
        };
        rules.push(Rule::new(pattern, replacement).with_context(|| format!("line {number}"))?);
    }
    ensure!(!rules.is_empty(), "it has no `regex:` line");
    Ok(rules)
}

/// Editors strip the space after a colon that ends its line.
fn value_of<'a>(key: &str, line: &'a str) -> Option<&'a str> {
    let value = line.strip_prefix(key)?.strip_prefix(':')?;
    Some(value.strip_prefix(' ').unwrap_or(value))
}

impl Rule {
    fn new(pattern: &str, replacement: &str) -> Result<Self> {
        // To Python these are plain angle brackets, not the edges of a word.
        let pattern = Regex::new(&unescape(pattern, &[(r"\<", "[<]"), (r"\>", "[>]")]))?;
        let replacement = unescape(replacement, &[(r"\n", "\n"), (r"\t", "\t")]);
        Ok(Self { pattern, replacement })
    }
}

/// Replaces each of `escapes`, unless its backslash is itself escaped.
fn unescape(text: &str, escapes: &[(&str, &str)]) -> String {
    let replace =
        |part: &str| escapes.iter().fold(part.to_owned(), |part, (from, to)| part.replace(from, to));
    Vec::from_iter(text.split(r"\\").map(replace)).join(r"\\")
}
