//! HTML and SVG. The pictures in them compare as pictures, and the rest as text.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};

use super::{Comparer, image};

static DATA_URI: LazyLock<Regex> = LazyLock::new(|| {
    let content = r#";base64,(?<base64>[A-Za-z0-9+/=\s]*)|(?:;[\w=-]+)?,(?<encoded>[^"]*)"#;
    Regex::new(&format!(r"data:(?<mime>image/[\w+]+)(?:{content})")).expect("is valid")
});

impl Comparer<'_> {
    pub(super) fn markup(&self, saved: &str, new: &str) -> Option<String> {
        let outline = |markup| DATA_URI.replace_all(markup, "data:$mime,…").into_owned();
        if let Some(diff) = self.text(&outline(saved), &outline(new)) {
            return Some(diff);
        }
        let pictures = DATA_URI.captures_iter(saved).zip(DATA_URI.captures_iter(new));
        (1..).zip(pictures).filter(|(_, (saved, new))| saved[0] != new[0]).find_map(
            |(number, (saved, new))| {
                let difference = self.content(&saved["mime"], &picture(&saved), &picture(&new))?;
                Some(format!("picture {number}:\n{difference}"))
            },
        )
    }
}

/// A picture as a notebook would store it on its own: SVG as text, and the others in base64.
fn picture(uri: &Captures) -> String {
    match uri.name("base64").map(|base64| base64.as_str()) {
        Some(base64) if &uri["mime"] == "image/svg+xml" => image::from_base64(base64)
            .map_or_else(|_| base64.into(), |svg| String::from_utf8_lossy(&svg).into()),
        Some(base64) => base64.into(),
        None => percent_decode_str(&uri["encoded"]).decode_utf8_lossy().into(),
    }
}
