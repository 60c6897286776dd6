//! A module as a tree, with the shape and statistics of each tensor.

use std::collections::HashMap;

use super::page::{Page, ROOM};
use crate::Tensor;
use crate::base::host::Bundle;
use crate::io::dotted;
use crate::nn::TensorKey;
use crate::nn::member::Outline;
use crate::render::draw::html::{self, clip_label, clip_title, escape};
use crate::render::draw::number::{bytes, counted, grouped};
use crate::render::draw::terminal::columns;
use crate::render::summary::facts::{Names, Summary, kind};
use crate::render::summary::record::{Detail, record};
use crate::render::summary::stats::Finite;

/// Tensors past this many are counted, but not read.
const MAX_READ: usize = 2048;
const MAX_LINES: usize = 150;
/// A tree with more lines than this opens only the first of neighbours that are alike.
const UNFOLDED_LINES: usize = 40;

/// What `#[derive(Module)]` shows.
#[doc(hidden)]
pub fn show_module(outline: Outline) -> Bundle {
    let mut tree = Tree::default();
    tree.read(&outline);
    tree.folds = outline.flattened().iter().filter(|(_, member)| has_line(member)).count() > UNFOLDED_LINES;
    tree.add_members(&outline, "", "");
    tree.into_page(&outline).into_bundle()
}

#[derive(Default)]
struct Tree {
    page: Page,
    /// By each tensor's key.
    facts: HashMap<String, Facts>,
    /// The keys of the tensors with NaN or Inf.
    alarming: Vec<String>,
    /// The cells of each line, and what follows them in HTML and in text.
    lines: Vec<(Vec<String>, String, String)>,
    folds: bool,
}

#[derive(Default)]
struct Facts {
    statistics: [String; 4],
    html: String,
    remark: String,
}

fn has_line(member: &Outline) -> bool {
    matches!(member, Outline::Tensor { .. } | Outline::Group { .. })
}

fn members(outline: &Outline) -> &[(String, Outline)] {
    if let Outline::Group { members, .. } = outline { members } else { &[] }
}

/// A type's name without its paths.
fn short_name(path: &str) -> String {
    let words = path.trim_start_matches('&').split_inclusive(['<', ' ', '(', '[']);
    clip_label(&words.filter_map(|word| word.rsplit("::").next()).collect::<String>())
}

/// A group's type and settings, such as `Dropout(rate=0.1, eval)`.
fn title(group: &Outline) -> String {
    let Outline::Group { identity: Some(identity), members } = group else { return String::new() };
    let mut settings = Vec::new();
    for (name, member) in members {
        match member {
            Outline::Setting(value) if !name.is_empty() => {
                settings.push(format!("{name}={}", clip_label(value)))
            }
            Outline::Mode(mode) => settings.push(if mode.is_training() { "train" } else { "eval" }.into()),
            _ => {}
        }
    }
    let name = short_name(identity.type_name);
    if settings.is_empty() { name } else { clip_title(&format!("{name}({})", settings.join(", "))) }
}

/// The distinct tensors of a member, and whether each is a parameter.
fn distinct(member: &Outline) -> HashMap<TensorKey, (&Tensor, bool)> {
    let tensors = member.tensors().into_iter();
    tensors
        .map(|(_, tensor, is_buffer)| (TensorKey::of(tensor), (tensor, tensor.requires_grad() && !is_buffer)))
        .collect()
}

fn parameter_count(member: &Outline) -> usize {
    distinct(member)
        .values()
        .filter(|(_, is_parameter)| *is_parameter)
        .map(|(tensor, _)| tensor.numel())
        .sum()
}

/// The same for members with the same names, types and settings.
fn structure(member: &Outline) -> Vec<(String, String)> {
    let describe = |(key, part): (String, &Outline)| match part {
        Outline::Tensor { tensor, .. } => (key, format!("{} {}", kind(tensor), tensor.requires_grad())),
        group => (key, title(group)),
    };
    member.flattened().into_iter().map(describe).collect()
}

impl Tree {
    fn read(&mut self, outline: &Outline) {
        let mut first_keys = HashMap::new();
        for (key, tensor, _) in outline.tensors().into_iter().take(MAX_READ) {
            let summary = Summary::new(tensor, Names::default());
            let mut remarks: Vec<String> = summary.alarms().into_iter().map(|(alarm, _)| alarm).collect();
            self.alarming.extend(remarks.first().map(|_| clip_label(&key)));
            let mut html = summary.histogram_html() + &summary.alarms_html();
            let first = first_keys.entry(TensorKey::of(tensor)).or_insert_with(|| key.clone());
            if *first != key {
                remarks.push(format!("tied to {}", clip_label(first)));
                html += &html::dim(&format!(" tied to {}", escape(&clip_label(first))));
            }
            let statistics = summary.stats.finite.as_ref().map(Finite::spelled).unwrap_or_default();
            self.page.records.push(record(&summary, Detail::Brief));
            self.page.labels.push(key.clone());
            self.facts.insert(key, Facts { statistics, html, remark: remarks.join(", ") });
        }
    }

    fn add_members(&mut self, group: &Outline, path: &str, indent: &str) {
        let listed: Vec<_> = members(group).iter().filter(|(_, member)| has_line(member)).collect();
        let mut opened: Option<(&str, Vec<_>)> = None;
        for (at, (name, member)) in listed.iter().enumerate() {
            if name.is_empty() && listed.len() == 1 && !members(member).is_empty() {
                return self.add_members(member, path, indent);
            }
            let (branch, below) = if at + 1 == listed.len() { ("└ ", "  ") } else { ("├ ", "│ ") };
            let (label, key) = (format!("{indent}{branch}{}", clip_label(name)), dotted(path, name));
            let count =
                Some(parameter_count(member)).filter(|count| *count > 0).map(grouped).unwrap_or_default();
            if let Outline::Tensor { tensor, .. } = member {
                let Facts { statistics, html, remark } = self.facts.remove(&key).unwrap_or_default();
                let cells = [vec![label, kind(tensor), count], statistics.to_vec()].concat();
                self.lines.push((cells, html, remark));
                continue;
            }
            let own = structure(member);
            match &opened {
                Some((first, same)) if self.folds && own.len() > 1 && own == *same => {
                    let like = format!("like {}", clip_label(first));
                    self.lines.push((vec![label, like, count], String::new(), String::new()));
                }
                _ => {
                    self.lines.push((vec![label, title(member), count], String::new(), String::new()));
                    self.add_members(member, &key, &format!("{indent}{below}"));
                    opened = Some((name, own));
                }
            }
        }
    }

    fn into_page(self, outline: &Outline) -> Page {
        let Self { mut page, lines, alarming, .. } = self;
        let heads = ["", "", "parameters", "min", "max", "mean", "std"].map(String::from).to_vec();
        let (mut rows, mut shown) = (html::header_row(&heads, 2), vec![heads]);
        for (cells, more, _) in lines.iter().take(MAX_LINES) {
            if rows.len() + 4000 > ROOM {
                break;
            }
            rows += &html::row(cells, 2, more);
            shown.push(cells.clone());
        }
        // A long title would push all the numbers aside.
        let mut ends = vec![String::new()];
        for (cells, (.., remark)) in shown[1..].iter_mut().zip(&lines) {
            let settings = cells[1].find('(').map(|start| cells[1].split_off(start));
            ends.push(settings.unwrap_or_else(|| remark.clone()));
        }
        let table = columns(&shown, 2);
        let text = table.lines().zip(&ends).map(|(line, end)| format!("{line}  {end}").trim_end().to_owned());

        page.view = "module";
        page.title = Some(format!("{}: {}", title(outline), totals(outline)));
        page.text = text.collect::<Vec<_>>().join("\n");
        page.html = format!("{}{rows}</table>", html::table(0));
        if shown.len() <= lines.len() {
            page.note(&format!("Showing the first {} of {} lines.", shown.len() - 1, grouped(lines.len())));
        }
        if let Some(first) = alarming.first() {
            page.note(&format!("NaN or Inf in {}, first in {first}.", counted(alarming.len(), "tensor")));
        }
        if let Some(note) = passed_over(outline) {
            page.note(&note);
        }
        page.framed()
    }
}

fn totals(outline: &Outline) -> String {
    let (tensors, parameters) = (distinct(outline), parameter_count(outline));
    let mut parts = vec![counted(parameters, "parameter")];
    let others = tensors.values().map(|(tensor, _)| tensor.numel()).sum::<usize>() - parameters;
    if others > 0 {
        parts.push(format!("{} frozen or in buffers", grouped(others)));
    }
    let devices = std::collections::BTreeSet::from_iter(
        tensors.values().map(|(tensor, _)| tensor.device().to_string()),
    );
    if !devices.is_empty() {
        let size = bytes(tensors.values().map(|(tensor, _)| tensor.nbytes() as f64).sum());
        parts.push(format!("{size} on {}", Vec::from_iter(devices).join(" and ")));
    }
    parts.join(", ")
}

/// Names the fields whose type may only lack its derive.
fn passed_over(outline: &Outline) -> Option<String> {
    let mut by_type = indexmap::IndexMap::new();
    for (key, member) in outline.flattened() {
        if let Outline::Foreign(type_name) = member {
            by_type.entry(*type_name).or_insert_with(|| format!("{key} ({})", short_name(type_name)));
        }
    }
    let fields = by_type.into_values().collect::<Vec<_>>().join(", ");
    (!fields.is_empty()).then(|| format!("Not modules, so passed over: {}.", clip_title(&fields)))
}
