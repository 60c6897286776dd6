//! The autograd graph, drawn as a history is: a line for each value, the result last, and a track for each use.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;

use super::page::{Page, Render, fit};
use crate::Tensor;
use crate::base::host::host;
use crate::base::profiler::is_in_library;
use crate::render::draw::color::{MUTED, Rgb, SERIES};
use crate::render::draw::html::{self, clip_label};
use crate::render::draw::number::{bytes, counted, grouped};
use crate::render::draw::picture::{Anchor, Picture, text_width};
use crate::render::draw::terminal::columns;
use crate::tensor::graph::Node;

const MAX_SHOWN: usize = 200;
/// Later tracks share the last place.
const MAX_TRACKS: usize = 24;
const LINE: f64 = 20.0;
const TRACK: f64 = 14.0;

const LEAF: Rgb = SERIES[2];
const SAVING: Rgb = SERIES[1];

/// What [`Tensor::graph`] shows.
pub struct Graph {
    /// The values nearest the result, which is first.
    nearest: Vec<Entry>,
    ops: usize,
    leaves: usize,
    /// The bytes that each kind of op is the first to keep, most first.
    saved_by: Vec<(&'static str, usize)>,
    is_released: bool,
    limit: usize,
    title: Option<String>,
}

struct Entry {
    number: u64,
    /// The op, or a leaf's name.
    label: String,
    kind: String,
    is_leaf: bool,
    saved: usize,
    place: String,
    inputs: Vec<u64>,
}

builder!(Graph);

impl Tensor {
    /// The recorded ops that made this tensor, with their shapes and the memory that they keep for `backward`.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let w = Tensor::ones([256]).with_grad();
    /// assert_eq!(w.exp().sum().graph().saved_bytes(), 1024);
    /// ```
    #[track_caller]
    pub fn graph(&self) -> Graph {
        Graph::of(self.tracked_node("graph"))
    }
}

impl Graph {
    fn of(root: Arc<Node>) -> Self {
        let mut graph = Self {
            nearest: Vec::new(),
            ops: 0,
            leaves: 0,
            saved_by: Vec::new(),
            is_released: false,
            limit: 40,
            title: None,
        };
        let (mut storages, variables) = (IndexMap::new(), variable_names());
        // A leaf comes just before its first use, so that it needs no long track.
        let (mut pending, mut first_uses) = (BTreeMap::from([(root.number, root)]), HashMap::new());
        while let Some((number, node)) = pending.pop_last() {
            crate::base::host::check_interrupt();
            let rule = node.state().rule.clone();
            let saved = rule.iter().flat_map(|rule| &rule.saved).map(|saved| saved.value.raw_storage());
            let saved: HashMap<u64, usize> = saved.map(|storage| (storage.id(), storage.nbytes())).collect();
            match node.op {
                Some(op) => storages.extend(saved.iter().map(|(id, nbytes)| (*id, (op, *nbytes)))),
                None => graph.leaves += 1,
            }
            graph.ops += usize::from(node.op.is_some());
            graph.is_released |= node.op.is_some() && rule.is_none();
            let is_near = node.op.is_some() && graph.ops <= MAX_SHOWN;
            if is_near || graph.nearest.is_empty() || (node.op.is_none() && first_uses.contains_key(&number))
            {
                graph.nearest.push(Entry::new(&node, saved.values().sum(), variables.get(&number)));
            }
            for input in node.inputs.iter().flatten() {
                if is_near && input.op.is_none() {
                    first_uses.insert(input.number, number);
                }
                pending.insert(input.number, input.clone());
            }
        }
        let position = |entry: &Entry| {
            (*first_uses.get(&entry.number).unwrap_or(&entry.number), !entry.is_leaf, entry.number)
        };
        graph.nearest.sort_by_key(|entry| std::cmp::Reverse(position(entry)));
        let mut saved_by = BTreeMap::new();
        for (op, nbytes) in storages.into_values() {
            *saved_by.entry(op).or_default() += nbytes;
        }
        graph.saved_by = saved_by.into_iter().collect();
        graph.saved_by.sort_by_key(|(_, nbytes)| std::cmp::Reverse(*nbytes));
        graph
    }

    /// Draws this many of the values nearest the result. The default is 40, and the most is 200.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: limit.clamp(1, MAX_SHOWN), ..self }
    }

    /// The size of all the storages that the graph keeps alive for `backward`, those of parameters too.
    pub fn saved_bytes(&self) -> usize {
        self.saved_by.iter().map(|(_, nbytes)| nbytes).sum()
    }
}

/// The notebook's variable for each node that has one.
fn variable_names() -> HashMap<u64, String> {
    let mut names = HashMap::new();
    if let Some(host) = host() {
        host.visit_variables(&mut |name, value| {
            if let Some(node) = value.downcast_ref::<Tensor>().and_then(Tensor::node) {
                names.insert(node.number, name.to_owned());
            }
        });
    }
    names
}

impl Entry {
    fn new(node: &Node, saved: usize, variable: Option<&String>) -> Self {
        let name = node.state().name.as_deref().or(variable.map(String::as_str)).map(clip_label);
        let label = match (name, node.op) {
            (Some(name), Some(op)) => format!("{name} = {op}"),
            (Some(name), None) => name,
            (None, op) => op.unwrap_or("leaf").into(),
        };
        let device =
            if node.device == crate::Device::Cpu { String::new() } else { format!(" on {}", node.device) };
        Self {
            number: node.number,
            label,
            kind: clip_label(&format!("{} {:?}{device}", node.dtype, &node.shape[..])),
            is_leaf: node.op.is_none(),
            saved,
            place: if is_in_library(node.location) { String::new() } else { node.location.to_string() },
            inputs: node.inputs.iter().flatten().map(|input| input.number).collect(),
        }
    }

    fn saved_text(&self) -> String {
        if self.saved == 0 { String::new() } else { bytes(self.saved as f64) }
    }
}

/// The track of each entry, and of each earlier value that one uses. A value keeps its track until it is made.
fn tracks(entries: &[Entry]) -> HashMap<u64, usize> {
    let (mut tracks, mut taken) = (HashMap::from([(entries[0].number, 0)]), vec![true]);
    for entry in entries {
        let own = *tracks.entry(entry.number).or_insert(0);
        taken[own] = false;
        for input in &entry.inputs {
            if !tracks.contains_key(input) {
                taken.push(false);
                let free =
                    if taken[own] { taken.iter().position(|taken| !taken).unwrap_or(own) } else { own };
                taken[free] = true;
                tracks.insert(*input, free);
            }
        }
    }
    tracks
}

/// `entries` go from the bottom up.
fn picture(entries: &[Entry], lines: &[Vec<String>]) -> Picture {
    let tracks = tracks(entries);
    let x = |number: &u64| 8.0 + TRACK * tracks[number].min(MAX_TRACKS) as f64;
    let y = |row: usize| LINE * ((entries.len() - row) as f64 + 0.5);
    let rows: HashMap<u64, usize> = entries.iter().map(|entry| entry.number).zip(0..).collect();
    let mut starts = vec![tracks.keys().map(x).fold(0.0, f64::max) + 14.0];
    for column in 0..4 {
        starts.push(
            starts[column] + lines.iter().map(|line| text_width(&line[column])).fold(0.0, f64::max) + 16.0,
        );
    }
    let mut picture = Picture::new(starts[4], y(0) + LINE / 2.0);
    for (row, entry) in entries.iter().enumerate() {
        let (shown, earlier): (Vec<_>, Vec<_>) =
            entry.inputs.iter().partition(|input| rows.contains_key(input));
        for input in shown.into_iter().chain(earlier.into_iter().take(MAX_TRACKS)) {
            let (from, to, bend) = (x(input), x(&entry.number), y(row) - LINE * 0.7);
            let top = rows.get(input).map_or(LINE * 0.6, |row| y(*row));
            picture.stroke(&format!("M{from} {top}V{bend}Q{from} {0} {to} {0}", y(row)));
        }
    }
    for (row, entry) in entries.iter().enumerate() {
        let color = if entry.is_leaf {
            LEAF
        } else if entry.saved > 0 {
            SAVING
        } else {
            MUTED
        };
        picture.body += &format!("<circle cx='{}' cy='{}' r='4' fill='{color}'/>", x(&entry.number), y(row));
    }
    for (at, line) in lines.iter().enumerate() {
        for (start, text) in starts.iter().zip(&line[..4]).filter(|(_, text)| !text.is_empty()) {
            picture.text((*start, y(entries.len() - at)), Anchor::Start, text);
        }
    }
    picture
}

impl Render for Graph {
    fn page(&self, room: usize) -> Page {
        fit(room, |page: &Page| page.html.len(), |room| self.page_within(room))
    }
}

impl Graph {
    fn page_within(&self, room: usize) -> Page {
        let entries = &self.nearest[..self.nearest.len().min(self.limit).min(room.div_ceil(450).max(1))];
        let ids: HashMap<u64, usize> = entries.iter().rev().map(|entry| entry.number).zip(1..).collect();
        let mut lines = vec![["", "value", "shape", "saves", "from"].map(String::from).to_vec()];
        let mut places = IndexMap::<&str, Vec<usize>>::new();
        for (entry, id) in entries.iter().rev().zip(1..) {
            let inputs = entry.inputs.iter().map(|input| ids.get(input).map_or("…".into(), usize::to_string));
            let inputs = clip_label(&inputs.collect::<Vec<_>>().join(", "));
            lines.push(vec![
                id.to_string(),
                entry.label.clone(),
                entry.kind.clone(),
                entry.saved_text(),
                inputs,
            ]);
            if !entry.place.is_empty() && entry.saved > 0 {
                places.entry(&entry.place).or_default().push(id);
            }
        }
        let summary = format!(
            "{} from {} {}, with {} saved for backward",
            counted(self.ops, "op"),
            grouped(self.leaves),
            if self.leaves == 1 { "leaf" } else { "leaves" },
            bytes(self.saved_bytes() as f64)
        );
        let picture = picture(entries, &lines);
        let key = [("leaf", LEAF), ("saves values", SAVING)].map(|(name, color)| html::chip(name, color));
        let mut page = Page {
            view: "graph",
            title: Some(self.title.clone().unwrap_or_else(|| summary.clone())),
            text: columns(&lines, 5),
            html: picture.block(&summary) + &key.join(" "),
            labels: lines[1..].iter().map(|line| line.join(" ")).collect(),
            picture: Some(picture),
            ..Page::default()
        };
        if !places.is_empty() {
            let spell = |(place, ids): (&&str, &Vec<usize>)| {
                html::row(&[html::clip_title(&format!("{ids:?}")), place.to_string()], 2, "")
            };
            let rows: String = places.iter().map(spell).collect();
            page.html +=
                &html::folded("Where the values were saved", &format!("{}{rows}</table>", html::table(0)));
        }
        if entries.len() < self.ops + self.leaves {
            page.note(&format!(
                "Showing the last {} of {} values.",
                entries.len(),
                grouped(self.ops + self.leaves)
            ));
            let shares =
                self.saved_by.iter().take(5).map(|(op, nbytes)| format!("{op} {}", bytes(*nbytes as f64)));
            if !self.saved_by.is_empty() {
                page.note(&format!("Saved most: {}.", shares.collect::<Vec<_>>().join(", ")));
            }
        }
        if self.is_released {
            page.note("An earlier backward has released what these ops saved.");
        }
        page.framed()
    }
}
