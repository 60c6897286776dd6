//! The cells that this kernel has run. It is not kept across restarts, so there is one session.

use serde::Deserialize;
use serde_json::{Value, json};
use wildmatch::WildMatch;

const SESSION: i64 = 1;

#[derive(Default)]
pub struct History {
    /// The code and the text of the result. Cell `n` is at index `n - 1`.
    cells: Vec<(String, Option<String>)>,
}

/// jupyter-protocol's type demands fields that the specification makes optional.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Request {
    hist_access_type: String,
    output: bool,
    session: Option<i64>,
    start: Option<usize>,
    stop: Option<usize>,
    n: Option<usize>,
    pattern: Option<String>,
    unique: bool,
}

impl History {
    /// The number of the latest cell.
    pub fn count(&self) -> usize {
        self.cells.len()
    }

    pub fn record(&mut self, code: String, result: Option<String>) {
        self.cells.push((code, result));
    }

    pub fn query(&self, request: &Request) -> Vec<Value> {
        let pattern = WildMatch::new(request.pattern.as_deref().unwrap_or("*"));
        let lines = request.start.unwrap_or(0)..request.stop.filter(|&stop| stop > 0).unwrap_or(usize::MAX);
        let is_range = request.hist_access_type == "range";
        let mut seen = std::collections::HashSet::new();
        let newest_first = self.cells.iter().enumerate().rev().map(|(index, cell)| (index + 1, cell));
        let mut entries: Vec<Value> = newest_first
            .filter(|(line, (code, _))| match request.hist_access_type.as_str() {
                "range" => matches!(request.session, None | Some(0 | SESSION)) && lines.contains(line),
                "search" => pattern.matches(code) && (!request.unique || seen.insert(code)),
                _ => true,
            })
            .take(request.n.filter(|_| !is_range).unwrap_or(usize::MAX))
            .map(|(line, (code, result))| match request.output {
                true => json!([SESSION, line, [code, result]]),
                false => json!([SESSION, line, code]),
            })
            .collect();
        entries.reverse();
        entries
    }
}
