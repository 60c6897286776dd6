//! A notebook, as the parts of one program.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ra_ap_syntax::{SyntaxNode, SyntaxToken, TextRange};

use crate::cell::{Definition, Definitions, Kind};
use crate::compile::dependencies::Dependencies;
use crate::source::{Edit, Span};

pub struct Program {
    /// Where the notebook is.
    pub folder: PathBuf,
    pub cells: Vec<Cell>,
    /// The Markdown after the last code.
    pub closing_prose: Vec<String>,
    pub dependencies: Dependencies,
    pub environment: BTreeMap<String, String>,
    /// The first edit of each mend that has been tried.
    pub tried: Vec<Edit>,
}

pub struct Cell {
    /// Its position among cells of every kind, from 1.
    pub number: usize,
    /// The Markdown cells before it.
    pub prose: Vec<String>,
    /// What its commands became: Rust, or comments.
    pub commands: Vec<String>,
    pub parts: Vec<Part>,
    /// Its Rust, if it became no parts: it holds only comments, or it failed.
    pub remark: String,
    /// The first part of those that ended in a panic or an error in the notebook.
    pub fails_from: Option<usize>,
    pub notes: Vec<String>,
}

/// An item or a statement.
pub struct Part {
    pub node: SyntaxNode,
    pub span: Span,
    /// With the comments around it.
    pub surroundings: Span,
    pub is_item: bool,
    pub definitions: Vec<Definition>,
    /// What makes it compile in a program.
    pub mends: Vec<Edit>,
    /// Why it is left out, if it is.
    pub fault: Option<String>,
}

impl Part {
    pub fn tokens(&self) -> impl Iterator<Item = SyntaxToken> + use<> {
        self.node.descendants_with_tokens().filter_map(|element| element.into_token())
    }

    /// Where something of its tree is in the cell.
    pub fn span_of(&self, range: TextRange) -> Span {
        let start = self.span.range.start + usize::from(range.start() - self.node.text_range().start());
        self.span.with(start..start + usize::from(range.len()))
    }

    /// Whether it has `name::`, as for a crate.
    pub fn has_path_from(&self, name: &str) -> bool {
        let is_before_path =
            |token: &SyntaxToken| token.next_token().is_some_and(|next| next.text().starts_with(':'));
        let is_imported = self.definitions.iter().any(|definition| definition.title == format!("use {name}"));
        is_imported || self.tokens().any(|token| token.text() == name && is_before_path(&token))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.fault.is_none() && self.tokens().any(|token| token.text() == name)
    }
}

impl Cell {
    pub fn definitions(&self) -> Vec<Definition> {
        self.parts
            .iter()
            .filter(|part| part.fault.is_none())
            .flat_map(|part| part.definitions.clone())
            .collect()
    }
}

impl Program {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.cells.iter().flat_map(|cell| &cell.parts)
    }

    /// The last version of each.
    pub fn definitions(&self) -> Definitions {
        self.cells.iter().fold(Definitions::default(), |earlier, cell| earlier.with(&cell.definitions()))
    }

    /// The positions of the cell and the part that a span starts in.
    pub fn locate(&self, span: &Span) -> Option<(usize, usize)> {
        self.cells.iter().enumerate().find_map(|(at, cell)| {
            Some((at, cell.parts.iter().position(|part| part.surroundings.contains(span))?))
        })
    }

    /// All that the program does not do as the notebook did, by cell.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (at, cell) in self.cells.iter().enumerate() {
            let mut own = cell.notes.clone();
            own.extend(cell.parts.iter().filter_map(|part| part.fault.clone()));
            own.extend(
                cell.definitions().iter().filter_map(|definition| self.replacement_note(at, definition)),
            );
            own.dedup();
            notes.extend(own.iter().map(|note| format!("cell {}: {note}", cell.number)));
        }
        notes
    }

    /// If a later cell changes a definition after statements have run, those may now give other results.
    fn replacement_note(&self, at: usize, older: &Definition) -> Option<String> {
        let is_changed_by = |newer: &Definition| newer.replaces(older) && newer.digest != older.digest;
        let later = &self.cells[at + 1..];
        let distance = later.iter().position(|cell| cell.definitions().iter().any(is_changed_by))?;
        let has_run = |cell: &Cell| cell.parts.iter().any(|part| !part.is_item && part.fault.is_none());
        (older.kind != Kind::Import && self.cells[at..=at + distance].iter().any(has_run)).then(|| {
            let (title, number) = (&older.title, later[distance].number);
            format!("`{title}` is replaced in cell {number}. Only its last version is kept, so results may differ until there")
        })
    }
}

pub fn is_same(a: &Span, b: &Span) -> bool {
    Arc::ptr_eq(&a.source, &b.source) && a.range == b.range
}
