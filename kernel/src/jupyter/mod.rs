//! The Jupyter messaging protocol. Knows nothing of Rust: a [`Language`] does the work.

mod comms;
mod frontend;
mod history;
mod iopub;
mod server;
mod shell;
pub mod wire;

use std::ops::Range;

pub use crate::protocol::{CommEvent, Forms};
pub use frontend::{Frontend, Stdio};
pub use jupyter_protocol::{IsCompleteReplyStatus as Completeness, KernelInfoReply, ReplyError};
pub use server::serve;

/// Slow work, which runs on a thread of its own so that it never delays a cell.
pub type Deferred<T> = Box<dyn FnOnce() -> T + Send>;

/// What a kernel does. Positions are byte offsets.
pub trait Language {
    fn info(&self) -> KernelInfoReply;
    /// Runs a cell, which has a number if it is stored in the history, and returns its result.
    fn execute(
        &mut self,
        code: &str,
        number: Option<usize>,
        to: &Frontend,
    ) -> Result<Option<Forms>, ReplyError>;
    /// Takes messages for the comms that it has opened, and answers them.
    fn deliver(&mut self, events: Vec<CommEvent>, to: &Frontend);
    fn complete(&mut self, code: &str, cursor: usize) -> Deferred<Completions>;
    fn inspect(&mut self, code: &str, cursor: usize) -> Deferred<Option<Forms>>;
    fn completeness(&self, code: &str) -> Completeness;
}

#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Completions {
    pub replaces: Range<usize>,
    /// Pairs of text and kind, such as `function`.
    pub matches: Vec<(String, String)>,
}

/// Forms with only `text/plain`.
pub fn plain(text: impl Into<String>) -> Forms {
    vec![("text/plain".to_owned(), text.into())]
}
