//! The calls that led to a panic, as places in cells.

use std::path::PathBuf;
use std::sync::Arc;

use crate::protocol::ENTRY;
use crate::source::{Span, Units};

/// A deep recursion through many places is cut in the middle.
const CALL_LIMIT: usize = 16;

/// The user's calls at some addresses in cells' libraries, innermost first, each with a label.
/// An address has several where functions were inlined.
pub fn calls(addresses: &[(PathBuf, u64)], units: &Units) -> Vec<(Span, String)> {
    let mut calls: Vec<(Span, String)> = Vec::new();
    for in_library in addresses.chunk_by(|a, b| a.0 == b.0) {
        let Ok(line_tables) = addr2line::Loader::new(&in_library[0].0) else { continue };
        for mut frames in in_library.iter().filter_map(|(_, address)| line_tables.find_frames(*address).ok())
        {
            while let Ok(Some(frame)) = frames.next() {
                let Some(place) = frame.location.and_then(|location| locate(&location, units)) else {
                    continue;
                };
                if !calls.iter().any(|(known, _)| is_same_line(known, &place) && known.range == place.range) {
                    let function = frame.function.as_ref().and_then(|function| function.demangle().ok());
                    calls.push((place, label(&function.unwrap_or_default())));
                }
            }
        }
    }
    if calls.len() > CALL_LIMIT {
        calls.drain(CALL_LIMIT / 2..calls.len() - CALL_LIMIT / 2);
    }
    calls
}

fn locate(location: &addr2line::Location, units: &Units) -> Option<Span> {
    let unit = location.file?.rsplit('/').next()?;
    units.locate(unit, location.line? as usize, location.column? as usize)
}

fn label(function: &str) -> String {
    let path = function.replace("notebook::", "");
    // What is inlined has only its own name, with its generic arguments.
    let function =
        if path.starts_with('<') { &path } else { path.split(['<', '{']).next().unwrap_or_default() };
    match function.trim_end_matches("::") {
        "" | ENTRY => "called here".to_owned(),
        function => format!("called here, in `{function}`"),
    }
}

pub fn is_same_line(a: &Span, b: &Span) -> bool {
    let between = a.range.start.min(b.range.start)..a.range.start.max(b.range.start);
    Arc::ptr_eq(&a.source, &b.source) && !a.source.text[between].contains('\n')
}
