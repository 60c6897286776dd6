//! rustc's JSON diagnostics.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    pub level: String,
    pub message: String,
    code: Option<ErrorCode>,
    pub spans: Vec<Mark>,
    pub children: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct ErrorCode {
    code: String,
}

/// A place that a diagnostic points to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    file_name: String,
    byte_start: usize,
    byte_end: usize,
    pub is_primary: bool,
    pub label: Option<String>,
    pub suggested_replacement: Option<String>,
    expansion: Option<Box<Expansion>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Expansion {
    span: Mark,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.level.starts_with("error")
    }

    /// Such as `E0308` or `unused_must_use`. Empty if there is none.
    pub fn code(&self) -> &str {
        self.code.as_ref().map_or("", |code| &code.code)
    }

    /// The first name that the message quotes.
    pub fn subject(&self) -> Option<&str> {
        self.message.split('`').nth(1)
    }

    /// The first two names in backquotes of each label and note that has two, such as a variable and its type.
    pub fn quoted_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let labels = self.spans.iter().filter_map(|mark| mark.label.as_deref());
        labels.chain(self.children.iter().map(|child| child.message.as_str())).filter_map(|text| {
            let mut quoted = text.split('`').skip(1).step_by(2);
            quoted.next().zip(quoted.next())
        })
    }

    /// Each mark, the children's too, with what is said about it.
    pub fn marks(&self) -> impl Iterator<Item = (&Mark, &str)> {
        let own = self.spans.iter().map(|mark| (mark, mark.label.as_deref().unwrap_or_default()));
        own.chain(
            self.children
                .iter()
                .flat_map(|child| child.spans.iter().map(|mark| (mark, child.message.as_str()))),
        )
    }
}

impl Mark {
    /// Its places in the generated text: where it is, then the macro calls that led there.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        let calls = std::iter::successors(Some(self), |mark| mark.expansion.as_ref().map(|call| &call.span));
        calls.filter(|mark| super::Units::is_name(&mark.file_name)).map(|mark| mark.byte_start..mark.byte_end)
    }

    pub fn origin<'a>(&self, code: &'a super::Code) -> &'a super::Origin {
        self.ranges().next().map_or(&super::Origin::Glue, |range| code.origin(range.start))
    }

    /// The user's text that it points to.
    pub fn user_span(&self, code: &super::Code) -> Option<super::Span> {
        let starts_in_user_text = |range: &Range<usize>| code.user_span(range.start..range.start).is_some();
        self.ranges().filter(starts_in_user_text).find_map(|range| code.user_span(range))
    }
}
