//! Text in which floats may differ within a tolerance, and nothing else may.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use similar::{ChangeTag, TextDiff};

use super::{Tolerance, shortened};

const MAX_DIFF_LINES: usize = 60;
const MAX_LINE_CHARACTERS: usize = 200;
const CONTEXT_LINES: usize = 2;

/// A line diff that leaves out the lines with only noise in them.
pub fn diff(saved: &str, new: &str, tolerance: &Tolerance) -> Option<String> {
    if saved == new {
        return None;
    }
    let saved: Vec<_> = saved.split_inclusive('\n').collect();
    let mut new: Vec<_> = new.split_inclusive('\n').collect();
    // A float that is spelled another way can change the width of a whole column.
    let has_noise =
        saved.iter().zip(&new).any(|(saved, new)| agree(saved, new, tolerance) && respelled(saved, new));
    for (saved, new) in saved.iter().zip(&mut new) {
        if has_noise && agree(saved, new, tolerance) {
            *new = saved;
        }
    }
    (saved != new).then(|| render(&saved, &new))
}

/// Names, versions and numbers, and any other character but a space on its own.
fn tokens(line: &str) -> impl Iterator<Item = &str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"[A-Za-z_][A-Za-z_0-9]*";
        let version = r"[0-9]+(?:\.[0-9]+){2,}";
        let number = r"-?[0-9]+\.?[0-9]*(?:[eE][+-]?[0-9]+)?";
        Regex::new(&format!("{name}|{version}|{number}|[^ ]")).expect("is valid")
    });
    TOKEN.find_iter(line).map(|token| token.as_str())
}

/// Whether two lines are the same but for spaces and noise.
fn agree(saved: &str, new: &str, tolerance: &Tolerance) -> bool {
    let mut new = tokens(new);
    tokens(saved).all(|saved| new.next().is_some_and(|new| saved == new || is_noise(saved, new, tolerance)))
        && new.next().is_none()
}

fn respelled(saved: &str, new: &str) -> bool {
    !tokens(saved).eq(tokens(new))
}

fn is_noise(saved: &str, new: &str, tolerance: &Tolerance) -> bool {
    let number = |token: &str| token.parse::<f64>().ok().filter(|number| number.is_finite());
    let (Some(a), Some(b)) = (number(saved), number(new)) else { return false };
    // A final dot may just end a sentence.
    let is_float = |token: &str| token.trim_end_matches('.').contains(['.', 'e', 'E']);
    match (is_float(saved), is_float(new)) {
        (true, true) => tolerance.accepts(a, b),
        // Rust prints 1.0 as `1`, so `0.99999994` may be its noise. But `1` for `1.0` is a change of type.
        (true, false) | (false, true) => a != b && tolerance.accepts(a, b),
        (false, false) => {
            a == 0.0 && b == 0.0 && saved.trim_start_matches('-') == new.trim_start_matches('-')
        }
    }
}

fn render(saved: &[&str], new: &[&str]) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(saved, new);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        if group[0].old_range().start > 0 {
            lines.push(format!("@ line {}", group[0].old_range().start + 1));
        }
        for operation in &group {
            let (saved, new) = (&saved[operation.old_range()], &new[operation.new_range()]);
            let skipped = saved.first().zip(new.first()).map_or(0, |(saved, new)| dull_prefix(saved, new));
            let ends_differ =
                saved.last().zip(new.last()).is_some_and(|(a, b)| a.ends_with('\n') != b.ends_with('\n'));
            lines.extend(diff.iter_changes(operation).map(|change| {
                let note = if ends_differ && change.missing_newline() { " (no line end)" } else { "" };
                let skipped = if change.tag() == ChangeTag::Equal { 0 } else { skipped };
                format!("{} {}{note}", change.tag(), excerpt(change.value(), skipped))
            }));
        }
    }
    if lines.len() > MAX_DIFF_LINES {
        let more = lines.split_off(MAX_DIFF_LINES).len();
        lines.push(format!("and {more} more lines"));
    }
    lines.join("\n")
}

/// How many characters to leave out, so that the first difference of two long lines is in sight.
fn dull_prefix(saved: &str, new: &str) -> usize {
    let common = saved.chars().zip(new.chars()).take_while(|(a, b)| a == b).count();
    common.saturating_sub(MAX_LINE_CHARACTERS / 2)
}

fn excerpt(line: &str, skipped: usize) -> String {
    let line = line.trim_end_matches('\n');
    match line.char_indices().nth(skipped) {
        Some((start @ 1.., _)) => format!("…{}", shortened(&line[start..], MAX_LINE_CHARACTERS)),
        _ => shortened(line, MAX_LINE_CHARACTERS),
    }
}
