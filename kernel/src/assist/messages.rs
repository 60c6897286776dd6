//! What the kernel and the completion process say to each other.

use serde::{Deserialize, Serialize};

/// About a place in a cell, as evcxr would run it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub topic: Topic,
    pub code: String,
    pub cursor: usize,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Topic {
    Completions,
    Documentation,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Answer {
    /// Pairs of text and kind.
    Completions(Vec<(String, String)>),
    Documentation {
        text: String,
        html: String,
    },
    Nothing,
}
