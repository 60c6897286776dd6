//! The tokens of code that may be half written, or not Rust at all.

use std::ops::Range;

use ra_ap_parser::{Edition, LexedStr, SyntaxKind};

/// Punctuation comes one character at a time.
pub struct Tokens<'a> {
    pub code: &'a str,
    list: Vec<Token>,
    /// Where the comments are.
    comments: Vec<Range<usize>>,
}

struct Token {
    kind: SyntaxKind,
    range: Range<usize>,
    /// The other bracket of a pair.
    partner: Option<usize>,
    /// The innermost bracket that is open here.
    enclosing: Option<usize>,
}

impl<'a> Tokens<'a> {
    pub fn new(code: &'a str) -> Self {
        let lexed = LexedStr::new(Edition::Edition2024, code);
        let (mut list, mut comments, mut open) = (Vec::<Token>::new(), Vec::new(), Vec::<usize>::new());
        for at in 0..lexed.len() {
            let (kind, range) = (lexed.kind(at), lexed.text_range(at));
            if kind.is_trivia() {
                comments.extend((kind == SyntaxKind::COMMENT).then_some(range));
                continue;
            }
            let partner = if matches!(lexed.text(at), ")" | "]" | "}") { open.pop() } else { None };
            let index = list.len();
            if let Some(opener) = partner {
                list[opener].partner = Some(index);
            }
            list.push(Token { kind, range, partner, enclosing: open.last().copied() });
            open.extend(matches!(lexed.text(at), "(" | "[" | "{").then_some(index));
        }
        Self { code, list, comments }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Empty past either end.
    pub fn text(&self, at: usize) -> &'a str {
        self.list.get(at).map_or("", |token| &self.code[token.range.clone()])
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.text(at.wrapping_sub(1))
    }

    pub fn range(&self, at: usize) -> Range<usize> {
        self.list.get(at).map_or(self.code.len()..self.code.len(), |token| token.range.clone())
    }

    /// The code of several tokens.
    pub fn slice(&self, tokens: Range<usize>) -> &'a str {
        if tokens.is_empty() {
            ""
        } else {
            &self.code[self.range(tokens.start).start..self.range(tokens.end - 1).end]
        }
    }

    pub fn is_name(&self, at: usize) -> bool {
        let kinds = [SyntaxKind::IDENT, SyntaxKind::SELF_KW, SyntaxKind::SELF_TYPE_KW];
        self.list.get(at).is_some_and(|token| kinds.contains(&token.kind))
    }

    pub fn is_literal(&self, at: usize) -> bool {
        self.list.get(at).is_some_and(|token| token.kind.is_literal())
    }

    pub fn partner(&self, at: usize) -> Option<usize> {
        self.list.get(at)?.partner
    }

    pub fn enclosing(&self, at: usize) -> Option<usize> {
        self.list.get(at)?.enclosing
    }

    /// The number of tokens that start before `offset`.
    pub fn count_before(&self, offset: usize) -> usize {
        self.list.partition_point(|token| token.range.start < offset)
    }

    /// The brackets that are open at `offset`, from the innermost out.
    pub fn open_at(&self, offset: usize) -> impl Iterator<Item = usize> {
        let last = self.count_before(offset).wrapping_sub(1);
        let innermost =
            if matches!(self.text(last), "(" | "[" | "{") { Some(last) } else { self.enclosing(last) };
        std::iter::successors(innermost, |&bracket| self.enclosing(bracket))
    }

    /// The text that would close them.
    pub fn closers(&self, offset: usize) -> String {
        let closer = |bracket| match self.text(bracket) {
            "(" => ')',
            "[" => ']',
            _ => '}',
        };
        self.open_at(offset).map(closer).collect()
    }

    /// Whether `offset` is inside a string or a comment.
    pub fn is_in_prose(&self, offset: usize) -> bool {
        let last = self.count_before(offset).wrapping_sub(1);
        let is_open =
            |text: &str| offset < self.range(last).end || text.len() == 1 || !text.ends_with(['"', '#']);
        self.comments.iter().any(|comment| comment.start < offset && offset <= comment.end)
            || (self.list.get(last).is_some_and(|token| token.kind == SyntaxKind::STRING)
                && is_open(self.text(last)))
    }

    /// Where the operand that ends before `end` starts: a path or a literal, and its calls, fields and indices.
    pub fn operand_before(&self, end: usize) -> usize {
        let mut start = end;
        loop {
            let last = start.wrapping_sub(1);
            match (self.text(last), self.partner(last)) {
                (")" | "]", Some(opener)) => start = self.before_turbofish(opener),
                ("?", _) => start = last,
                ("!", _) if start < end && self.is_name(last.wrapping_sub(1)) => start = last,
                _ if self.is_name(last) || self.is_literal(last) => {
                    match (self.before(last), self.before(last.wrapping_sub(1))) {
                        (".", before) if before != "." => start = last - 1,
                        (":", ":") => start = last - 2,
                        _ => return last,
                    }
                }
                _ => return start,
            }
        }
    }

    /// Where the operand that starts at `start` ends.
    pub fn operand_after(&self, start: usize) -> usize {
        let mut end = start + usize::from(matches!(self.text(start), "&" | "-"));
        end += usize::from(self.is_name(end) || self.is_literal(end));
        loop {
            match (self.text(end), self.text(end + 1), self.partner(end)) {
                ("(" | "[", _, Some(closer)) => end = closer + 1,
                (".", _, _) if self.is_name(end + 1) => end += 2,
                (":", ":", _) if self.is_name(end + 2) => end += 3,
                _ => return end,
            }
        }
    }

    /// The start of the `::<…>` that ends before `end`, or else `end`.
    pub fn before_turbofish(&self, end: usize) -> usize {
        let mut depth = 0;
        for at in (0..end).rev().take_while(|_| self.before(end) == ">") {
            depth += i32::from(self.text(at) == ">") - i32::from(self.text(at) == "<");
            if depth == 0 {
                return if at >= 2 && self.slice(at - 2..at) == "::" { at - 2 } else { end };
            }
        }
        end
    }

    /// The stretches of `tokens` between the `separator`s that are in no inner bracket.
    pub fn split(&self, tokens: Range<usize>, separator: &str) -> Vec<Range<usize>> {
        let (mut parts, mut start) = (Vec::new(), tokens.start);
        for at in tokens.clone() {
            if self.text(at) == separator && self.enclosing(at) == self.enclosing(tokens.start) {
                parts.push(start..at);
                start = at + 1;
            }
        }
        parts.push(start..tokens.end);
        parts
    }
}
