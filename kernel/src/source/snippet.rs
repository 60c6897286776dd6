//! Messages that quote the user's own lines, never generated code.

use std::sync::Arc;

use annotate_snippets::renderer::{RgbColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Patch, Renderer, Snippet};

use super::diagnostic::{Diagnostic, Mark};
use super::{Code, Origin, Span};

/// A message about some places.
#[derive(Clone)]
pub struct Message {
    pub is_error: bool,
    /// Such as `E0308`. May be empty.
    pub code: String,
    pub text: String,
    /// The first is the main one.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Default)]
pub struct Note {
    pub is_help: bool,
    pub text: String,
    labels: Vec<(Span, String)>,
    replacements: Vec<(Span, String)>,
}

impl Note {
    pub fn plain(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn help(text: String) -> Self {
        Self { is_help: true, text, ..Self::default() }
    }
}

impl Message {
    pub fn error(text: String, labels: Vec<(Span, String)>) -> Self {
        Self { is_error: true, code: String::new(), text, labels, notes: Vec::new() }
    }

    pub fn from_rustc(diagnostic: &Diagnostic, code: &Code) -> Self {
        let note = |child: &Diagnostic| {
            let is_about_ours =
                |mark: &Mark| mark.ranges().next().is_some() && mark.user_span(code).is_none();
            if mentions_glue(&child.message) || child.spans.iter().any(is_about_ours) {
                return None;
            }
            let replacement = |mark: &Mark| {
                let text = mark.suggested_replacement.clone().filter(|text| !mentions_glue(text))?;
                let span = mark.user_span(code).filter(|_| matches!(mark.origin(code), Origin::Copied(_)));
                Some((span?, text))
            };
            let is_suggestion = child.spans.iter().any(|mark| mark.suggested_replacement.is_some());
            let mut replacements: Vec<_> = child.spans.iter().filter_map(replacement).collect();
            // Suggestions for one place are alternatives.
            replacements.dedup_by_key(|(span, _)| span.range.clone());
            let labels = if is_suggestion { Vec::new() } else { labels(&child.spans, code) };
            Some(Note { is_help: child.level == "help", text: child.message.clone(), labels, replacements })
        };
        // An import is suggested at the top of the crate, which is not in any cell.
        let import = |child: &Diagnostic| {
            let lines =
                child.spans.iter().filter_map(|mark| Some(mark.suggested_replacement.as_ref()?.trim()));
            let lines: Vec<&str> = lines.filter(|line| line.starts_with("use ")).take(4).collect();
            (!lines.is_empty()).then(|| Note::help(format!("{}:\n{}", child.message, lines.join("\n"))))
        };
        Self {
            is_error: diagnostic.is_error(),
            code: Some(diagnostic.code())
                .filter(|code| code.starts_with("E0"))
                .unwrap_or_default()
                .to_owned(),
            text: diagnostic.message.clone(),
            labels: labels(&diagnostic.spans, code),
            notes: diagnostic
                .children
                .iter()
                .filter_map(|child| import(child).or_else(|| note(child)))
                .collect(),
        }
    }

    /// As a terminal shows it, in colour.
    pub fn render(&self) -> String {
        let title = if self.is_error { Level::ERROR } else { Level::WARNING }.primary_title(&self.text);
        let title = if self.code.is_empty() { title } else { title.id(&self.code) };
        let mut groups = vec![annotate(Group::with_title(title), &self.labels)];
        for note in &self.notes {
            let level = if note.is_help { Level::HELP } else { Level::NOTE };
            let mut group = Group::with_title(level.clone().secondary_title(&note.text));
            if let Some((first, _)) = note.replacements.first() {
                let here =
                    note.replacements.iter().filter(|(span, _)| Arc::ptr_eq(&span.source, &first.source));
                let patches = here.map(|(span, text)| Patch::new(span.range.clone(), text));
                group = group
                    .element(Snippet::source(&first.source.text).path(&first.source.name).patches(patches));
            } else if note.labels.is_empty() {
                groups[0] = groups[0].clone().element(level.message(&note.text));
                continue;
            }
            groups.push(annotate(group, &note.labels));
        }
        renderer().render(&groups)
    }
}

/// No colour of text is legible on the error backgrounds of both of Jupyter's themes. So text keeps the
/// theme's colour, or brings its own background.
fn renderer() -> Renderer {
    let bold = Style::new().bold();
    let white_on = |r, g, b| RgbColor(255, 255, 255).on(RgbColor(r, g, b));
    let (red, green, amber) = (white_on(178, 43, 49), white_on(0, 114, 39), white_on(138, 90, 0));
    let marks = Renderer::styled().error(red.bold()).warning(amber.bold()).addition(green).removal(red);
    marks.emphasis(bold).info(bold).note(bold).help(bold).context(bold).line_num(Style::new())
}

fn mentions_glue(text: &str) -> bool {
    [
        "__tb",
        "tensorbook_runtime",
        "`cargo add",
        "`#[warn(",
        "`-W ",
        "`#[deny(",
        "the following other types implement",
    ]
    .iter()
    .any(|word| text.contains(word))
}

fn labels(marks: &[Mark], code: &Code) -> Vec<(Span, String)> {
    let mut marks: Vec<&Mark> = marks.iter().collect();
    marks.sort_by_key(|mark| !mark.is_primary);
    let mut labels = Vec::new();
    for mark in marks {
        let Some(span) = mark.user_span(code) else { continue };
        let call = mark.ranges().filter_map(|range| code.user_span(range)).last();
        let call = call.filter(|call| mark.is_primary && !call.contains(&span) && !call.range.is_empty());
        labels.push((span, mark.label.clone().filter(|label| !mentions_glue(label)).unwrap_or_default()));
        labels.extend(call.map(|call| (call, "in this macro call".to_owned())));
    }
    labels
}

fn annotate<'a>(mut group: Group<'a>, labels: &'a [(Span, String)]) -> Group<'a> {
    let is_same = |a: &Span, b: &Span| Arc::ptr_eq(&a.source, &b.source);
    for (index, (first, _)) in labels.iter().enumerate() {
        if labels[..index].iter().any(|(earlier, _)| is_same(earlier, first)) {
            continue;
        }
        let here = labels.iter().enumerate().filter(|(_, (span, _))| is_same(span, first));
        let annotations = here.map(|(index, (span, label))| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(span.range.clone()).label(Some(label.as_str()).filter(|label| !label.is_empty()))
        });
        group = group
            .element(Snippet::source(&first.source.text).path(&first.source.name).annotations(annotations));
    }
    group
}
