//! Builds the outputs of a run from IOPub messages, as a front end does.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::output::{Display, Output};
use crate::jupyter::wire::Message;

/// A cell that prints more than this is taken to be in an endless loop.
const MAX_STREAM_BYTES: usize = 256 << 20;

/// The outputs of every cell so far. A live display changes until the last cell ends.
#[derive(Default)]
pub struct Transcript {
    cells: Vec<Vec<Entry>>,
    clear_before_next: bool,
}

struct Entry {
    output: Output,
    display_id: Option<String>,
}

impl Transcript {
    pub fn begin_cell(&mut self) {
        self.cells.push(Vec::new());
        self.clear_before_next = false;
    }

    /// Takes in a message of the current cell.
    pub fn record(&mut self, message: Message) -> Result<()> {
        let kind = message.kind().to_owned();
        self.apply(&kind, message).with_context(|| format!("cannot accept the kernel's `{kind}` message"))
    }

    pub fn into_outputs(self) -> impl Iterator<Item = Vec<Output>> {
        self.cells.into_iter().map(|cell| cell.into_iter().map(|entry| entry.output).collect())
    }

    fn apply(&mut self, kind: &str, Message { mut content, .. }: Message) -> Result<()> {
        let display_id = content["transient"]["display_id"].as_str().map(str::to_owned);
        if let Some(id) = &display_id {
            self.update(id, &Display::deserialize(&content)?);
        }
        match kind {
            "clear_output" if content["wait"] == true => self.clear_before_next = true,
            "clear_output" => self.current().clear(),
            "stream" | "display_data" | "execute_result" | "error" if content.is_object() => {
                content["output_type"] = kind.into();
                self.append(Entry { output: serde_json::from_value(content)?, display_id })?;
            }
            _ => {}
        }
        Ok(())
    }

    fn update(&mut self, id: &str, new: &Display) {
        for entry in self.cells.iter_mut().flatten().filter(|entry| entry.display_id.as_deref() == Some(id)) {
            if let Output::DisplayData(display) | Output::ExecuteResult { display, .. } = &mut entry.output {
                display.clone_from(new);
            }
        }
    }

    fn append(&mut self, entry: Entry) -> Result<()> {
        if std::mem::take(&mut self.clear_before_next) {
            self.current().clear();
        }
        let entries = self.current();
        match (entries.last_mut().map(|last| &mut last.output), &entry.output) {
            (Some(Output::Stream { name, text }), Output::Stream { name: next, text: more })
                if name == next =>
            {
                ensure!(
                    text.0.len() < MAX_STREAM_BYTES,
                    "the cell printed more than {} MiB",
                    MAX_STREAM_BYTES >> 20
                );
                text.0.push_str(&more.0);
            }
            _ => entries.push(entry),
        }
        Ok(())
    }

    fn current(&mut self) -> &mut Vec<Entry> {
        self.cells.last_mut().expect("a cell has begun")
    }
}
