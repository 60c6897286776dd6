//! A cell's error, as the front end shows it.

use super::traceback;
use crate::protocol::{Location, Stop};

use crate::interrupt::Interrupted;
use crate::jupyter::ReplyError;
use crate::source::snippet::{Message, Note};
use crate::source::{Span, Units};

const INTERRUPTED: &str = "Interrupted";
/// After this many, the first ones are what to fix.
pub const MESSAGE_LIMIT: usize = 10;

pub struct Failure {
    pub reply: ReplyError,
    /// rustc's first error code.
    pub code: Option<String>,
    pub messages: Vec<Message>,
}

impl Failure {
    /// The traceback is what front ends show, so it has everything.
    pub fn new(name: &str, messages: &[Message]) -> Self {
        let mut traceback: Vec<String> = messages.iter().take(MESSAGE_LIMIT).map(Message::render).collect();
        if messages.len() > MESSAGE_LIMIT {
            traceback.push(format!("and {} more errors", messages.len() - MESSAGE_LIMIT));
        }
        let evalue = messages.first().map(|first| first.text.clone()).unwrap_or_default();
        let code = messages.iter().map(|message| message.code.clone()).find(|code| !code.is_empty());
        Self {
            reply: ReplyError { ename: name.to_owned(), evalue, traceback },
            code,
            messages: messages.to_vec(),
        }
    }

    pub fn text(name: &str, text: String) -> Self {
        Self::new(name, &[Message::error(text, Vec::new())])
    }

    /// For a cell that stopped in `statement`.
    pub fn stopped(stop: Stop, statement: Option<Span>, units: &Units) -> Self {
        let (name, text, location, label, addresses) = match stop {
            Stop::Panic { message, location, calls } => ("Panic", message, location, "panicked here", calls),
            Stop::Error { message, location } => {
                ("Error", message, Some(location), "failed here", Vec::new())
            }
            Stop::Interrupted => (INTERRUPTED, Interrupted.to_string(), None, "", Vec::new()),
        };
        let place =
            location.as_ref().and_then(|at| units.locate(&at.file, at.line as usize, at.column as usize));
        let foreign = location.filter(|at| {
            place.is_none() && !Units::is_name(&at.file) && !at.file.starts_with("kernel/runtime/")
        });
        let mut labels = Vec::from_iter(place.map(|place| (place, label.to_owned())));
        let mut calls = traceback::calls(&addresses, units);
        // The innermost of the user's frames is the place of the panic itself, if that is in a cell.
        if !labels.is_empty()
            && calls.first().is_some_and(|call| traceback::is_same_line(&call.0, &labels[0].0))
        {
            calls.remove(0);
        }
        if let Some((_, first)) = calls.first_mut().filter(|_| labels.is_empty()) {
            *first = first.replace("called here", "panicked in this call");
        }
        labels.extend(calls);
        if let Some(statement) =
            statement.filter(|statement| labels.iter().all(|(place, _)| !statement.contains(place)))
        {
            labels.push((first_line(&statement), "while running this".to_owned()));
        }
        let mut message = Message::error(units.translate(&text), labels);
        message.notes.extend(
            foreign.map(|Location { file, line, .. }| Note::plain(format!("raised at {file}:{line}"))),
        );
        Self::new(name, &[message])
    }
}

fn first_line(span: &Span) -> Span {
    span.with(span.range.start..span.range.start + span.text().lines().next().map_or(0, str::len))
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::text(if error.is::<Interrupted>() { INTERRUPTED } else { "Error" }, format!("{error:#}"))
    }
}
