//! A cell's output, as nbformat 4 stores it and as IOPub carries it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// One value in several MIME types.
pub type Forms = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(tag = "output_type", rename_all = "snake_case")]
pub enum Output {
    Stream {
        name: String,
        text: Multiline,
    },
    DisplayData(Display),
    ExecuteResult {
        #[serde(flatten)]
        display: Display,
        execution_count: Option<u64>,
    },
    Error {
        ename: String,
        evalue: String,
        #[serde(default)]
        traceback: Vec<String>,
    },
}

impl Output {
    pub fn forms(&self) -> Option<&Forms> {
        match self {
            Self::DisplayData(display) | Self::ExecuteResult { display, .. } => Some(&display.data),
            Self::Stream { .. } | Self::Error { .. } => None,
        }
    }

    /// Such as a progress display that was emptied when its work was done.
    pub fn is_blank(&self) -> bool {
        self.forms().is_some_and(Forms::is_empty)
    }

    /// What a terminal would show of it.
    pub fn text(&self) -> String {
        match self {
            Self::Stream { text, .. } => as_seen(&text.0),
            Self::Error { ename, evalue, traceback } if traceback.is_empty() => {
                as_seen(&format!("{ename}: {evalue}"))
            }
            Self::Error { traceback, .. } => as_seen(&traceback.join("\n")),
            Self::DisplayData(display) | Self::ExecuteResult { display, .. } => {
                let types = || format!("<{}>", Vec::from_iter(display.data.keys().cloned()).join(", "));
                display.data.get("text/plain").and_then(Value::as_str).map_or_else(types, as_seen)
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Display {
    #[serde(deserialize_with = "join_forms", serialize_with = "split_forms")]
    pub data: Forms,
    #[serde(default)]
    pub metadata: Map<String, Value>,
}

/// Text that a notebook stores either whole or as a list of lines.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Multiline(pub String);

impl TryFrom<Value> for Multiline {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match value {
            Value::String(text) => Some(text),
            Value::Array(lines) => lines.iter().map(Value::as_str).collect(),
            _ => None,
        };
        text.map(Self).ok_or("expected text, or a list of lines")
    }
}

impl From<Multiline> for Value {
    fn from(text: Multiline) -> Self {
        text.0.split_inclusive('\n').collect()
    }
}

fn join_forms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Forms, D::Error> {
    let mut forms = Forms::deserialize(deserializer)?;
    for (_, content) in
        forms.iter_mut().filter(|(mime, content)| content.is_array() && !mime.ends_with("json"))
    {
        *content = Multiline::try_from(content.take()).map_err(serde::de::Error::custom)?.0.into();
    }
    Ok(forms)
}

/// Splits the same types as Jupyter does, so that saving there afterwards changes nothing.
fn split_forms<S: Serializer>(forms: &Forms, serializer: S) -> Result<S::Ok, S::Error> {
    let is_text =
        |mime: &str| mime.starts_with("text/") || matches!(mime, "image/svg+xml" | "application/javascript");
    serializer.collect_map(forms.iter().map(|(mime, content)| match content {
        Value::String(text) if is_text(mime) => (mime, Multiline(text.clone()).into()),
        _ => (mime, content.clone()),
    }))
}

/// Text as it ends up on a screen: without colours, and without what `\r` or a backspace erased.
pub fn as_seen(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("is valid"));
    let mut seen = String::with_capacity(text.len());
    let mut returned = false;
    for character in ESCAPE.replace_all(text, "").chars() {
        match character {
            '\r' => returned = true,
            '\x08' if seen.ends_with('\n') => {}
            '\x08' => drop(seen.pop()),
            _ => {
                if std::mem::take(&mut returned) && character != '\n' {
                    seen.truncate(seen.rfind('\n').map_or(0, |newline| newline + 1));
                }
                seen.push(character);
            }
        }
    }
    seen
}
