//! The parts of outputs that are left out of the comparison, named as in nbval's `skip_compare`.

use std::str::FromStr;

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

/// Forms with random ids in them, or that a front end adds by itself.
const ALWAYS: &[&str] = &[
    "application/vnd.jupyter.widget-view",
    "application/vnd.google.colaboratory",
    "application/vnd.microsoft.datawrangler",
];

/// A stream, the message of errors, or a MIME type in which `*` stands for any text.
#[derive(Clone, Debug)]
pub struct Skipped(WildMatch);

impl FromStr for Skipped {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        ensure!(
            matches!(name, "stdout" | "stderr" | "evalue") || name.contains('/'),
            "expected stdout, stderr, evalue, or a MIME type such as text/html or image/*"
        );
        Ok(Self(WildMatch::new(name)))
    }
}

pub fn covers(skipped: &[Skipped], name: &str) -> bool {
    ALWAYS.iter().any(|prefix| name.starts_with(prefix))
        || skipped.iter().any(|pattern| pattern.0.matches(name))
}
