//! Builds the outputs of a run from IOPub messages, as a front end does.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::output::{Display, Output};
use crate::jupyter::wire::Message;

/// A cell with more output than this is taken to be in an endless loop.
const MAX_CELL_BYTES: usize = 256 << 20;

/// The outputs of every cell so far.
#[derive(Default)]
pub struct Transcript {
    cells: Vec<Vec<Entry>>,
    /// The latest state of each live display, which any later cell may change.
    live: HashMap<String, Display>,
    current_bytes: usize,
    clear_before_next: bool,
}

struct Entry {
    output: Output,
    display_id: Option<String>,
}

impl Transcript {
    pub fn begin_cell(&mut self) {
        self.cells.push(Vec::new());
        self.clear();
    }

    /// Takes in a message of the current cell.
    pub fn record(&mut self, message: Message) -> Result<()> {
        let kind = message.kind().to_owned();
        let malformed = || format!("the kernel sent a malformed `{kind}` message");
        let mut content = message.content;
        let display_id = content["transient"]["display_id"].as_str().map(str::to_owned);
        if let Some(id) = &display_id {
            self.live.insert(id.clone(), Display::deserialize(&content).with_context(malformed)?);
        }
        match kind.as_str() {
            "clear_output" if content["wait"] == true => self.clear_before_next = true,
            "clear_output" => self.clear(),
            "stream" | "display_data" | "execute_result" | "error" if content.is_object() => {
                if self.clear_before_next {
                    self.clear();
                }
                self.current_bytes += content.to_string().len();
                ensure!(
                    self.current_bytes <= MAX_CELL_BYTES,
                    "its output passed {} MiB",
                    MAX_CELL_BYTES >> 20
                );
                content["output_type"] = kind.as_str().into();
                self.append(Entry {
                    output: serde_json::from_value(content).with_context(malformed)?,
                    display_id,
                });
            }
            _ => {}
        }
        Ok(())
    }

    /// Each cell's outputs in their final state.
    pub fn into_outputs(self) -> impl Iterator<Item = Vec<Output>> {
        let Self { cells, live, .. } = self;
        let settle = move |Entry { mut output, display_id }| {
            if let Output::DisplayData(display) | Output::ExecuteResult { display, .. } = &mut output
                && let Some(id) = display_id
            {
                display.clone_from(&live[&id]);
            }
            Some(output).filter(|output| !output.is_blank())
        };
        cells.into_iter().map(move |cell| cell.into_iter().filter_map(&settle).collect())
    }

    fn append(&mut self, entry: Entry) {
        let entries = self.current();
        match (entries.last_mut().map(|last| &mut last.output), &entry.output) {
            (Some(Output::Stream { name, text }), Output::Stream { name: next, text: more })
                if name == next =>
            {
                text.0.push_str(&more.0);
            }
            _ => entries.push(entry),
        }
    }

    fn clear(&mut self) {
        self.current().clear();
        (self.current_bytes, self.clear_before_next) = (0, false);
    }

    fn current(&mut self) -> &mut Vec<Entry> {
        self.cells.last_mut().expect("a cell has begun")
    }
}
