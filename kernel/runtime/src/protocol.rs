//! The messages between the kernel and its worker: lines of JSON on a socket of their own, so that
//! nothing a cell prints can be taken for one. The kernel compiles this file too.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The function that a compiled cell exports.
pub const ENTRY: &str = "__tb_cell";

/// Pairs of MIME type and content.
pub type Forms = Vec<(String, String)>;

/// Tells a variable from all others, also from those of its name. A later one has a greater id.
pub type VariableId = usize;

/// How long destructors may take when the worker ends.
pub const FAREWELL: Duration = Duration::from_secs(2);

/// From the kernel to the worker.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// Work for the cell thread, which answers with [`Event::Done`].
    Job(Job),
    Interrupt,
    /// The kernel has handled an event. For [`Event::Input`], it carries the text, if there is any.
    Acknowledge(Option<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    /// Runs a compiled cell. `unit` is the file name in its panic locations.
    Run {
        library: PathBuf,
        unit: String,
        has_exports: bool,
        has_loops: bool,
        /// The variable and the name of each binding.
        bindings: Vec<(VariableId, String)>,
    },
    /// Loads the code of dependencies.
    Load {
        library: PathBuf,
    },
    /// Drops variables, newest first.
    Drop {
        variables: Vec<VariableId>,
    },
    /// Lists the variables that are tensors.
    Describe,
    /// Hands the front end's messages to widgets.
    Comms(Vec<CommEvent>),
    SetEnv {
        name: String,
        value: String,
    },
}

/// From the worker to the kernel. The worker waits until each but `Done` is acknowledged, which keeps
/// displays in order with printed text.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Display {
        id: u64,
        forms: Forms,
        update: bool,
    },
    ClearOutput {
        wait: bool,
    },
    /// The last expression is about to be shown: content blocks printed from now on are the result.
    Presenting,
    /// A thread reads standard input.
    Input,
    Comm(CommEvent),
    /// Says whether to hold printed text back from now on. The acknowledgement carries what was held.
    HoldPrinted(bool),
    Done(Report),
}

/// A message on one of a widget's comms, in either direction. `data` is JSON text, and a buffer is base64.
#[derive(Debug, Serialize, Deserialize)]
pub enum CommEvent {
    Open { id: String, data: String },
    Message { id: String, data: String, buffers: Vec<String> },
    Close { id: String },
}

/// How a job went.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub result: Option<Forms>,
    pub stop: Option<Stop>,
    /// The top-level statement that was running last.
    pub statement: usize,
    /// For each of the cell's bindings. One that never had a value has `None`.
    pub bindings: Vec<Option<Held>>,
    pub tensors: Vec<TensorFacts>,
}

/// Why a cell ended early.
#[derive(Debug, Serialize, Deserialize)]
pub enum Stop {
    Panic {
        message: String,
        location: Option<Location>,
        /// The calls in cells' code that led to it, innermost first: each a library and an address in that file.
        calls: Vec<(PathBuf, u64)>,
    },
    /// A `?` met an error.
    Error {
        message: String,
        location: Location,
    },
    Interrupted,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// What the store holds for a variable.
#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    pub type_name: String,
    pub is_tensor: bool,
    pub has_value: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TensorFacts {
    pub name: String,
    pub shape: String,
    pub strides: String,
    pub dtype: String,
    pub device: String,
    pub bytes: usize,
    pub shares_with: Vec<String>,
}

/// Writes one message.
pub fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// Reads one message. The end of the stream is an error.
pub fn receive<T: DeserializeOwned>(socket: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    socket.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

/// A type as people write it: `Vec<String>` for `std::vec::Vec<std::string::String>`.
pub fn short_type(full: &str) -> String {
    // A path has the closures that a type is defined in.
    let full = full.replace("{{closure}}::", "");
    let mut pieces: Vec<&str> = full.split("::").collect();
    let last = pieces.pop().unwrap_or_default();
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    pieces.into_iter().map(|piece| piece.trim_end_matches(in_name)).chain([last]).collect()
}
