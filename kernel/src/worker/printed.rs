//! Finds evcxr's conventions in stdout: content blocks, and the prompts of `evcxr_input`.

use jupyter_protocol::InputRequest;

const BEGIN: &str = "EVCXR_BEGIN_CONTENT ";
const END: &str = "EVCXR_END_CONTENT";
const PROMPT: &str = "EVCXR_INPUT_REQUEST:";
const PASSWORD: &str = "EVCXR_INPUT_REQUEST_PASSWORD:";
/// A block that grows past this is taken for text.
const BLOCK_LIMIT: usize = 256 << 20;

#[derive(Debug)]
pub enum Piece {
    Text(String),
    /// A MIME type and its content.
    Content(String, String),
    Prompt(InputRequest),
}

#[derive(Default)]
pub struct Printed {
    /// The start of a line that may turn out to be a marker.
    line: String,
    /// An open block, from its first line on.
    block: Option<String>,
    /// Whether the current line has been passed on as text already.
    is_mid_line: bool,
}

impl Printed {
    /// Splits more text. At a cell's end, what is still open was only text.
    pub fn split(&mut self, text: &str, is_end: bool) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for part in text.split_inclusive('\n') {
            self.line.push_str(part);
            if part.ends_with('\n') || !self.may_be_marker() {
                self.take_line(&mut pieces);
            }
        }
        if is_end {
            self.take_line(&mut pieces);
            push_text(&mut pieces, &std::mem::take(self).block.unwrap_or_default());
        }
        pieces
    }

    fn may_be_marker(&self) -> bool {
        let overlaps = |marker: &&str| marker.starts_with(&self.line) || self.line.starts_with(marker);
        self.block.is_some() || (!self.is_mid_line && [BEGIN, PROMPT, PASSWORD].iter().any(overlaps))
    }

    fn take_line(&mut self, pieces: &mut Vec<Piece>) {
        let line = std::mem::take(&mut self.line);
        let bare = if self.is_mid_line { "" } else { line.trim_end_matches(['\r', '\n']) };
        self.is_mid_line = !line.ends_with('\n');
        match self.block.take() {
            Some(block) if bare == END => {
                let (mime, content) = block[BEGIN.len()..].split_once('\n').unwrap_or_default();
                let content = content.strip_suffix('\n').unwrap_or(content);
                pieces.push(Piece::Content(mime.trim().to_owned(), content.to_owned()));
            }
            Some(block) if block.len() > BLOCK_LIMIT => push_text(pieces, &(block + &line)),
            Some(block) => self.block = Some(block + &line),
            None if bare.starts_with(BEGIN) => self.block = Some(line),
            None => match bare.strip_prefix(PROMPT).or(bare.strip_prefix(PASSWORD)) {
                Some(prompt) => {
                    let password = bare.starts_with(PASSWORD);
                    pieces.push(Piece::Prompt(InputRequest { prompt: prompt.to_owned(), password }));
                }
                None => push_text(pieces, &line),
            },
        }
    }
}

fn push_text(pieces: &mut Vec<Piece>, text: &str) {
    match pieces.last_mut() {
        Some(Piece::Text(earlier)) => earlier.push_str(text),
        _ if text.is_empty() => {}
        _ => pieces.push(Piece::Text(text.to_owned())),
    }
}
