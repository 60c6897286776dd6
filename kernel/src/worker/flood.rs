//! Keeps a front end alive under endless printing. Past a limit, a stream's text gives way to one display
//! that says how much is left out, and shows the latest lines.

use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use crate::jupyter::{Frontend, Stdio, plain};

const MAX_BYTES: usize = 2 << 20;
const MAX_LINES: usize = 200_000;
const TAIL_BYTES: usize = 4096;
const TAIL_LINES: usize = 20;
const REDRAW: Duration = Duration::from_millis(250);

/// One stream of one cell.
pub struct Flood {
    name: Stdio,
    shown: Amount,
    overflow: Option<Overflow>,
}

#[derive(Default)]
struct Amount {
    bytes: usize,
    lines: usize,
}

struct Overflow {
    frontend: Frontend,
    display_id: String,
    amount: Amount,
    /// So that a notebook test sees a change in what is left out.
    checksum: Sha256,
    tail: String,
    drawn: Option<Instant>,
    is_stale: bool,
}

impl Flood {
    pub fn new(name: Stdio) -> Self {
        Self { name, shown: Amount::default(), overflow: None }
    }

    /// Front ends draw a stream anew for each message, so a longer one should get fewer.
    pub fn pause(&self) -> Duration {
        let by_length =
            Duration::from_millis((self.shown.bytes / 1024 + self.shown.lines / 100).min(1000) as u64);
        if self.overflow.is_some() { REDRAW } else { by_length }
    }

    pub fn print(&mut self, frontend: &Frontend, text: &str) {
        let mut fits = 0;
        if self.overflow.is_none() {
            let by_lines = text.split_inclusive('\n').take(MAX_LINES - self.shown.lines).map(str::len).sum();
            fits = text.floor_char_boundary(usize::min(by_lines, MAX_BYTES - self.shown.bytes));
        }
        let (shown, hidden) = text.split_at(fits);
        if !shown.is_empty() {
            self.shown.add(shown);
            frontend.stream(self.name.clone(), shown);
        }
        if !hidden.is_empty() {
            self.overflow.get_or_insert_with(|| Overflow::new(frontend)).add(hidden);
        }
    }

    /// Starts afresh, for a new cell or one whose output was cleared.
    pub fn restart(&mut self) {
        *self = Self::new(self.name.clone());
    }
}

impl Amount {
    fn add(&mut self, text: &str) {
        self.bytes += text.len();
        self.lines += text.bytes().filter(|&byte| byte == b'\n').count();
    }
}

impl Overflow {
    fn new(frontend: &Frontend) -> Self {
        let (amount, checksum, tail) = Default::default();
        let display_id = uuid::Uuid::new_v4().to_string();
        Self { frontend: frontend.clone(), display_id, amount, checksum, tail, drawn: None, is_stale: true }
    }

    fn add(&mut self, text: &str) {
        self.amount.add(text);
        self.checksum.update(text);
        self.tail += &text[text.floor_char_boundary(text.len().saturating_sub(TAIL_BYTES))..];
        self.tail.drain(..self.tail.floor_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES)));
        self.is_stale = true;
        if self.drawn.is_none_or(|drawn| drawn.elapsed() >= REDRAW) {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let Amount { bytes, lines } = self.amount;
        let checksum = hex::encode(&self.checksum.clone().finalize()[..8]);
        let tail: Vec<&str> = self.tail.lines().collect();
        let forms = plain(format!(
            "… {lines} more lines ({bytes} bytes, checksum x{checksum}) are left out: write so much to a file. They end with:\n{}",
            tail[tail.len().saturating_sub(TAIL_LINES)..].join("\n")
        ));
        match self.drawn.replace(Instant::now()) {
            Some(_) => self.frontend.update_display(&self.display_id, forms),
            None => self.frontend.display(Some(&self.display_id), forms),
        }
        self.is_stale = false;
    }
}

impl Drop for Overflow {
    fn drop(&mut self) {
        if self.is_stale {
            self.draw();
        }
    }
}
