//! Generated source that remembers where each piece came from.

use std::ops::Range;
use std::sync::Arc;

/// Text that the user wrote: a cell, or a module's file.
#[derive(Debug)]
pub struct Source {
    /// How messages name it: `cell [3]`, or a path.
    pub name: String,
    pub text: String,
}

/// A stretch of a source, in bytes.
#[derive(Clone, Debug)]
pub struct Span {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Span {
    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    pub fn contains(&self, other: &Span) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.range.contains(&other.range.start)
    }

    /// The empty span at the start.
    pub fn start(&self) -> Span {
        self.with(self.range.start..self.range.start)
    }

    /// The empty span at the end.
    pub fn end(&self) -> Span {
        self.with(self.range.end..self.range.end)
    }

    /// Another stretch of the same source.
    pub fn with(&self, range: Range<usize>) -> Span {
        Span { source: self.source.clone(), range }
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let before = &self.source.text[..self.range.start];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        write!(f, "{}:{}:{column}", self.source.name, before.matches('\n').count() + 1)
    }
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// The user's text, unchanged.
    Copied(Span),
    /// Our text, standing for the user's.
    Rewritten(Span),
    /// Brings the binding with this number into a statement.
    Load(usize),
    /// Ends a statement's use of the binding, or stores a new one.
    Keep(usize),
    /// Asks whether the binding could be used here.
    Probe(usize),
    /// Names the type of the earlier variable with this id.
    Type(usize),
    Glue,
}

/// Replaces a span, which may be empty.
#[derive(Clone, Debug)]
pub struct Edit {
    pub span: Span,
    pub code: Code,
}

impl Edit {
    pub fn new(span: Span, text: &str) -> Self {
        Self::standing_for(span.clone(), span, text)
    }

    /// Messages about `text` point to `meaning`.
    pub fn standing_for(meaning: Span, span: Span, text: &str) -> Self {
        let mut code = Code::default();
        code.push(text, Origin::Rewritten(meaning));
        Self { span, code }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    text: String,
    /// Each piece's start in `text`.
    pieces: Vec<(usize, Origin)>,
}

impl Code {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn push(&mut self, text: &str, origin: Origin) {
        if !text.is_empty() {
            self.pieces.push((self.text.len(), origin));
            self.text.push_str(text);
        }
    }

    pub fn glue(&mut self, text: &str) {
        self.push(text, Origin::Glue);
    }

    /// Copies a span with edits. Of those at one place, insertions come first, in the order given.
    pub fn copy<'a>(&mut self, span: &Span, edits: impl IntoIterator<Item = &'a Edit>) {
        let mut edits: Vec<&Edit> = edits.into_iter().collect();
        edits.sort_by_key(|edit| (edit.span.range.start, edit.span.range.end));
        let mut copied = span.range.start;
        for edit in edits {
            if edit.span.range.start >= copied {
                self.copy_unchanged(span.with(copied..edit.span.range.start));
                self.append(&edit.code);
                copied = edit.span.range.end;
            }
        }
        self.copy_unchanged(span.with(copied..span.range.end));
    }

    fn copy_unchanged(&mut self, span: Span) {
        self.push(span.text(), Origin::Copied(span.clone()));
    }

    pub fn append(&mut self, other: &Code) {
        let shift = self.text.len();
        self.pieces.extend(other.pieces.iter().map(|(start, origin)| (start + shift, origin.clone())));
        self.text.push_str(&other.text);
    }

    /// Replaces a placeholder by text of the same length.
    pub fn fill(&mut self, placeholder: &str, text: &str) {
        assert_eq!(placeholder.len(), text.len());
        self.text = self.text.replace(placeholder, text);
    }

    /// Where the byte at `offset` came from.
    pub fn origin(&self, offset: usize) -> &Origin {
        match self.piece_at(offset) {
            Some(index) if offset < self.text.len() => &self.pieces[index].1,
            _ => &Origin::Glue,
        }
    }

    /// The user's text within a range of the generated text, if it has any.
    pub fn user_span(&self, range: Range<usize>) -> Option<Span> {
        let last = self.piece_at(range.end.max(range.start + 1) - 1)?;
        let mut spans = self.pieces[self.piece_at(range.start)?..=last].iter().filter_map(
            |(start, origin)| match origin {
                Origin::Copied(span) => {
                    let map = |offset: usize| {
                        (span.range.start + offset.saturating_sub(*start)).min(span.range.end)
                    };
                    Some(span.with(map(range.start)..map(range.end)))
                }
                Origin::Rewritten(span) => Some(span.clone()),
                _ => None,
            },
        );
        let first = spans.next()?;
        let end =
            spans.rfind(|span| Arc::ptr_eq(&span.source, &first.source)).map_or(0, |span| span.range.end);
        Some(first.with(first.range.start..first.range.end.max(end)))
    }

    /// The user's text at a line and column of the generated text, both counted from 1.
    pub fn user_span_at(&self, line: usize, column: usize) -> Option<Span> {
        let line_start: usize =
            self.text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
        let (in_line, _) = self.text[line_start..].char_indices().nth(column.checked_sub(1)?)?;
        let offset = line_start + in_line;
        let word = self.text[offset..].find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(0);
        self.user_span(offset..offset + word)
    }

    fn piece_at(&self, offset: usize) -> Option<usize> {
        self.pieces.partition_point(|(start, _)| *start <= offset).checked_sub(1)
    }
}
