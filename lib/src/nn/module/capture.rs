//! Keeps the activations that modules offer, by their keys.

use std::cell::RefCell;
use std::collections::HashMap;

use indexmap::IndexMap;

use super::member::{Identity, Outline};
use crate::Tensor;
use crate::io::{NamedTensors, dotted, unknown_name};

struct Recording {
    keys: HashMap<Identity, String>,
    patterns: Vec<String>,
    /// How often each key has been offered.
    offered: IndexMap<String, usize>,
    kept: NamedTensors,
}

thread_local! {
    /// One for each capture that is running, the innermost last.
    static RECORDINGS: RefCell<Vec<Recording>> = const { RefCell::new(Vec::new()) };
}

/// Ends its recording when dropped, so also after a panic.
pub(super) struct Capture(());

impl Capture {
    pub fn start(outline: &Outline, patterns: &[&str]) -> Self {
        let mut keys = HashMap::new();
        for (key, member) in outline.flattened() {
            if let Outline::Group { identity: Some(identity), .. } = member {
                keys.insert(*identity, key);
            }
        }
        let patterns = patterns.iter().map(|pattern| pattern.to_string()).collect();
        let recording = Recording { keys, patterns, offered: IndexMap::new(), kept: NamedTensors::new() };
        RECORDINGS.with_borrow_mut(|recordings| recordings.push(recording));
        Self(())
    }

    #[track_caller]
    pub fn finish(self) -> NamedTensors {
        let (kept, unmatched) = RECORDINGS.with_borrow_mut(|recordings| {
            let Recording { patterns, offered, kept, .. } = recordings.last_mut().expect("it has started");
            let unmatched = patterns.iter().find(|pattern| !offered.keys().any(|key| matches(pattern, key)));
            let unmatched =
                unmatched.map(|pattern| unknown_name(pattern, offered.keys().map(String::as_str).collect()));
            (std::mem::take(kept), unmatched)
        });
        if let Some(error) = unmatched {
            panic!("capture: {error}. A module of your own offers its output with self.observed(output)");
        }
        kept
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        RECORDINGS.with_borrow_mut(Vec::pop);
    }
}

pub(super) fn offer(module: Identity, name: &str, activation: &Tensor) {
    RECORDINGS.with_borrow_mut(|recordings| {
        for recording in recordings {
            recording.offer(module, name, activation);
        }
    });
}

impl Recording {
    fn offer(&mut self, module: Identity, name: &str, activation: &Tensor) {
        let Some(parent) = self.keys.get(&module) else { return };
        let key = if parent.is_empty() && name.is_empty() { "output".into() } else { dotted(parent, name) };
        let count = self.offered.entry(key.clone()).or_default();
        *count += 1;
        if self.patterns.iter().any(|pattern| matches(pattern, &key)) {
            // A copy outlasts a later op in place. With the original's node, it can be asked for its gradient.
            let copy = activation.detach().clone();
            copy.set_node(activation.node());
            self.kept.insert(if *count == 1 { key } else { format!("{key}#{count}") }, copy);
        }
    }
}

/// Whether `key` is `pattern`, with any text for each `*`.
fn matches(pattern: &str, key: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == key };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = key.strip_prefix(start).and_then(|key| key.strip_suffix(end));
    between
        .and_then(|key| middle.split('*').try_fold(key, |key, part| Some(key.split_once(part)?.1)))
        .is_some()
}
