//! The cells that have been loaded. Their code names places in generated text, and runs long after its cell.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Code, Span};

#[derive(Clone, Default)]
pub struct Units(Arc<Mutex<HashMap<String, Code>>>);

impl Units {
    const PREFIX: &str = "tensorbook-unit-";
    const ID_LENGTH: usize = uuid::fmt::Simple::LENGTH;

    /// A name for the source file of a new unit.
    pub fn fresh_name() -> String {
        format!("{}{}", Self::PREFIX, uuid::Uuid::new_v4().simple())
    }

    pub fn is_name(file: &str) -> bool {
        file.starts_with(Self::PREFIX)
    }

    pub fn insert(&self, name: String, code: Code) {
        self.0.lock().unwrap().insert(name, code);
    }

    /// The user's text at a place in a unit.
    pub fn locate(&self, unit: &str, line: usize, column: usize) -> Option<Span> {
        self.0.lock().unwrap().get(unit)?.user_span_at(line, column)
    }

    /// Rewrites each `unit:line:column`, as panics and `dbg!` print them, to a place in a cell.
    pub fn translate(&self, mut text: &str) -> String {
        let mut translated = String::new();
        while let Some(start) = text.find(Self::PREFIX) {
            let (place, rest) = self.place(&text[start..]).unwrap_or_else(|| {
                let (prefix, rest) = text[start..].split_at(Self::PREFIX.len());
                (prefix.to_owned(), rest)
            });
            translated += &text[..start];
            translated += &place;
            text = rest;
        }
        translated + text
    }

    fn place<'a>(&self, text: &'a str) -> Option<(String, &'a str)> {
        let (unit, rest) = text.split_at_checked(Self::PREFIX.len() + Self::ID_LENGTH)?;
        let (line, rest) = number_after_colon(rest)?;
        let (column, rest) = number_after_colon(rest)?;
        Some((self.locate(unit, line, column)?.to_string(), rest))
    }
}

fn number_after_colon(text: &str) -> Option<(usize, &str)> {
    let text = text.strip_prefix(':')?;
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest))
}
