//! Parses a cell's text, within limits.

use std::path::{Path, PathBuf};

use ra_ap_parser::LexedStr;
use ra_ap_syntax::SyntaxKind::{self, *};
use ra_ap_syntax::{Edition, SourceFile, SyntaxNode, TextRange};

use super::names;
use crate::source::{Code, Origin, Span};

const EDITION: Edition = Edition::Edition2024;
const OPENING: &str = "fn cell() {";
pub const SIZE_LIMIT: usize = 4 << 20;
pub const NESTING_LIMIT: usize = 256;

#[derive(Debug)]
pub enum ParseError {
    /// rustc explains these better: see [`syntax_check`].
    Syntax(Span, String),
    Other(Span, String),
}

/// Ties syntax nodes to the source that they were parsed from.
#[derive(Clone)]
pub struct Tree {
    /// The part of the source that was parsed.
    pub span: Span,
    /// The length of what was put in front of it.
    lead: usize,
    pub folders: Folders,
}

/// Where relative paths lead.
#[derive(Clone)]
pub struct Folders {
    /// For `include_str!` and `#[path]`.
    pub file: PathBuf,
    /// For `mod name;`.
    pub modules: PathBuf,
    pub depth: usize,
}

impl Folders {
    pub fn notebook(folder: &Path) -> Self {
        Self { file: folder.to_owned(), modules: folder.to_owned(), depth: 0 }
    }
}

impl Tree {
    /// Parses a span as the body of a function, and returns its statements and items.
    pub fn statements(span: Span, folders: Folders) -> Result<(Tree, Vec<SyntaxNode>), ParseError> {
        check_limits(&span)?;
        check_brackets(&span)?;
        let parse = parse_statements(span.text());
        let tree = Tree { span, lead: OPENING.len(), folders };
        if let Some(error) = parse.errors().first() {
            return Err(ParseError::Syntax(tree.span_of(error.range()), error.to_string()));
        }
        let body = parse.syntax_node().descendants().find(|node| node.kind() == STMT_LIST);
        Ok((tree, body.iter().flat_map(SyntaxNode::children).filter(|node| node.kind() != ATTR).collect()))
    }

    /// Parses `text`, which is a span's text or has the same offsets, as items.
    pub fn items(span: Span, text: &str, folders: Folders) -> Result<(Tree, SourceFile), ParseError> {
        check_limits(&span)?;
        Ok((Tree { span, lead: 0, folders }, SourceFile::parse(text, EDITION).tree()))
    }

    /// Whether it is a cell's, and not a file's.
    pub fn is_cell(&self) -> bool {
        self.lead > 0
    }

    pub fn span(&self, node: &SyntaxNode) -> Span {
        self.span_of(node.text_range())
    }

    pub fn span_of(&self, range: TextRange) -> Span {
        let Span { range: whole, .. } = &self.span;
        let map = |offset| (whole.start + usize::from(offset).saturating_sub(self.lead)).min(whole.end);
        self.span.with(map(range.start())..map(range.end()))
    }
}

/// A crate that has rustc parse a cell's Rust and do nothing else.
pub fn syntax_check(rust: &Span) -> Code {
    let mut code = Code::default();
    code.glue("#[cfg(false)] fn cell() {");
    code.copy(rust, []);
    code.push("\n}", Origin::Rewritten(rust.end()));
    code
}

fn parse_statements(text: &str) -> ra_ap_syntax::Parse<SourceFile> {
    SourceFile::parse(&format!("{OPENING}{text}\n}}"), EDITION)
}

fn check_limits(span: &Span) -> Result<(), ParseError> {
    let refuse = |why| Err(ParseError::Other(span.start(), why));
    if span.text().len() > SIZE_LIMIT {
        return refuse(format!(
            "this is over {} MiB of code: load data from a file instead",
            SIZE_LIMIT >> 20
        ));
    }
    match Brackets::of(span.text()).deepest {
        ..=NESTING_LIMIT => Ok(()),
        _ => refuse(format!("brackets nest more than {NESTING_LIMIT} deep")),
    }
}

/// Our parser and rustc see the cell inside braces of ours, and would blame those.
fn check_brackets(span: &Span) -> Result<(), ParseError> {
    let Brackets { open, stray_closer, has_open_token, .. } = Brackets::of(span.text());
    let (offset, problem) = match (stray_closer, open.last()) {
        _ if has_open_token => return Ok(()),
        (Some(offset), _) => (offset, "has no opening bracket to match"),
        (None, Some(&(_, offset))) => (offset, "is never closed"),
        (None, None) => return Ok(()),
    };
    let bracket = span.with(span.range.start + offset..span.range.start + offset + 1);
    Err(ParseError::Other(bracket.clone(), format!("this `{}` {problem}", bracket.text())))
}

#[derive(Default)]
struct Brackets {
    /// The closer that each open bracket needs, and the bracket's offset.
    open: Vec<(SyntaxKind, usize)>,
    deepest: usize,
    stray_closer: Option<usize>,
    /// A string or comment runs to the end.
    has_open_token: bool,
}

impl Brackets {
    fn of(text: &str) -> Self {
        let lexed = LexedStr::new(EDITION, text);
        let has_open_token = lexed.errors().any(|(_, error)| error.starts_with("Missing trailing"));
        let mut brackets = Self { has_open_token, ..Self::default() };
        for (kind, offset) in (0..lexed.len()).map(|index| (lexed.kind(index), lexed.text_start(index))) {
            match kind {
                L_PAREN => brackets.open.push((R_PAREN, offset)),
                L_BRACK => brackets.open.push((R_BRACK, offset)),
                L_CURLY => brackets.open.push((R_CURLY, offset)),
                R_PAREN | R_BRACK | R_CURLY => match brackets.open.last() {
                    Some((closer, _)) if *closer == kind => drop(brackets.open.pop()),
                    // If it matches one further out, the fault is the unclosed one in between.
                    _ if brackets.open.iter().any(|(closer, _)| *closer == kind) => break,
                    _ => return Self { stray_closer: Some(offset), ..brackets },
                },
                _ => {}
            }
            brackets.deepest = brackets.deepest.max(brackets.open.len());
        }
        brackets
    }
}

/// The text that would close the brackets left open.
pub fn open_brackets(text: &str) -> String {
    Brackets::of(text).open.iter().rev().map(|(closer, _)| closer.text()).collect()
}

/// Whether a console should run some text or wait for more lines.
pub enum Completeness {
    Complete,
    Incomplete,
    Invalid,
}

pub fn completeness(rust: &str) -> Completeness {
    let brackets = Brackets::of(rust);
    if brackets.stray_closer.is_some() || brackets.deepest > NESTING_LIMIT || rust.len() > SIZE_LIMIT {
        return Completeness::Invalid;
    }
    if brackets.has_open_token || !brackets.open.is_empty() {
        return Completeness::Incomplete;
    }
    let parse = parse_statements(rust);
    let last_token = names::tokens(&parse.syntax_node()).collect::<Vec<_>>().into_iter().nth_back(1);
    match (parse.errors().first(), last_token) {
        (None, _) => Completeness::Complete,
        (Some(error), Some(last)) if error.range().start() >= last.text_range().end() => {
            Completeness::Incomplete
        }
        _ => Completeness::Invalid,
    }
}
