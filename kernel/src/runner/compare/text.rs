//! Text in which floats may differ within a tolerance, and nothing else may.

use std::collections::HashSet;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::printed::{Token, agreeing, tokens};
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
    let pairs: Vec<_> = saved.iter().zip(&new).map(|(saved, new)| [tokens(saved), tokens(new)]).collect();
    let agrees = agreeing(&pairs, *tolerance);
    let rows: Vec<Row> = (0..pairs.len())
        .map(|line| Row {
            tokens: &pairs[line],
            widths: [saved[line], new[line]].map(|text| text.chars().count()),
        })
        .collect();
    // A float that is spelled another way can change the width of a whole column.
    let noisy = || rows.iter().zip(&agrees).filter(|(row, agrees)| **agrees && row.is_respelled());
    let tables: HashSet<_> = noisy().map(|(row, _)| row.widths).collect();
    let anchored = rows.iter().filter(|row| !row.is_indented_anew());
    let anchors: HashSet<_> = anchored.map(|row| row.widths).collect();
    for (line, row) in rows.iter().enumerate().filter(|(line, _)| agrees[*line]) {
        let is_padding = match row.is_indented_anew() {
            true => row.keeps_first_column() || (row.lines_up_with(&tables) && row.lines_up_with(&anchors)),
            false => row.keeps_gaps() || (row.lines_up_with(&tables) && row.keeps_gaps_between_words()),
        };
        if is_padding {
            new[line] = saved[line];
        }
    }
    (saved != new).then(|| render(&saved, &new))
}

/// A line as it was saved, and as it is now.
struct Row<'a> {
    tokens: &'a [Vec<Token<'a>>; 2],
    widths: [usize; 2],
}

impl Row<'_> {
    fn pairs(&self) -> impl Iterator<Item = (&Token<'_>, &Token<'_>)> {
        self.tokens[0].iter().zip(&self.tokens[1])
    }

    fn is_respelled(&self) -> bool {
        self.pairs().any(|(saved, new)| saved.text != new.text)
    }

    fn is_indented_anew(&self) -> bool {
        self.tokens[0][0].gap != self.tokens[1][0].gap
    }

    /// Whether it starts with a number that is padded to end where it did.
    fn keeps_first_column(&self) -> bool {
        let [saved, new] = [self.tokens[0][0], self.tokens[1][0]];
        saved.gap + saved.text.len() == new.gap + new.text.len() && self.keeps_gaps_between_words()
    }

    fn keeps_gaps(&self) -> bool {
        self.pairs().all(|(saved, new)| saved.gap == new.gap)
    }

    /// Whether spaces changed only beside numbers, or between the headings of columns.
    fn keeps_gaps_between_words(&self) -> bool {
        let [saved, new] = self.tokens;
        (1..saved.len()).all(|at| {
            let is_padded = saved[at - 1].number().or(saved[at].number()).is_some();
            saved[at].gap == new[at].gap || is_padded || saved[at].gap.min(new[at].gap) > 1
        })
    }

    /// Whether one of `rows` had about this width and grew by as much. The last row of an array has a bracket more.
    fn lines_up_with(&self, rows: &HashSet<[usize; 2]>) -> bool {
        (-2..=2).any(|shift| rows.contains(&self.widths.map(|width| width.wrapping_add_signed(shift))))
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
