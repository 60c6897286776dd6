//! The facts about one tensor, from which the head of its card is made in both text and HTML.

use std::sync::OnceLock;

use super::source::Source;
use super::stats::{Binning, Stats, Tally};
use crate::base::host::host;
use crate::render::draw::color::{self, Colormap, Rgb, Scale};
use crate::render::draw::html::{self, MONO, clip_label, escape};
use crate::render::draw::number::{ExactValue, bytes, grouped};
use crate::render::draw::picture::img;
use crate::render::draw::terminal::sparkline;
use crate::{DType, Tensor};

/// A label, which may be empty, and its value.
type Fact = (&'static str, String);

const BLUE: Rgb = color::SERIES[0];
const ORANGE: Rgb = color::SERIES[1];
const GREEN: Rgb = color::SERIES[2];

/// What the notebook calls a tensor and its storage.
#[derive(Default)]
pub(crate) struct Names {
    /// The name given by `named`, or else the variable that holds the tensor.
    pub own: Option<String>,
    /// The other variables on the same storage.
    pub sharers: Vec<String>,
}

impl Names {
    /// Only the name that the tensor carries itself.
    pub fn given(tensor: &Tensor) -> Self {
        Self { own: tensor.name().map(clip_label), sharers: Vec::new() }
    }

    pub fn in_notebook(tensor: &Tensor) -> Self {
        let (mut sharers, mut holder) = (Vec::new(), None);
        let mut visit = |name: &str, value: &dyn std::any::Any| {
            let Some(other) = value.downcast_ref::<Tensor>().filter(|other| other.shares_storage(tensor))
            else {
                return;
            };
            let same_view = other.layout() == tensor.layout() && other.dtype() == tensor.dtype();
            if std::ptr::eq(other, tensor) || (same_view && holder.is_none()) {
                holder = Some(sharers.len());
            }
            sharers.push(clip_label(name));
        };
        if let Some(host) = host() {
            host.visit_variables(&mut visit);
        }
        let variable = holder.map(|place| sharers.remove(place));
        Self { own: Self::given(tensor).own.or(variable), sharers }
    }
}

/// A tensor with its statistics.
pub(crate) struct Summary {
    pub source: Source,
    pub stats: Stats,
    pub names: Names,
    /// Whether the head has a small histogram, which it lacks above a large one.
    inline_histogram: bool,
    /// Whether the head says where the extremes are.
    locates_extremes: bool,
    pub(super) extremes: OnceLock<Option<[Vec<usize>; 2]>>,
}

impl Summary {
    pub fn new(tensor: &Tensor, names: Names) -> Self {
        Self { inline_histogram: true, ..Self::binned(tensor, names, Binning::default()) }
    }

    pub fn binned(tensor: &Tensor, names: Names, binning: Binning) -> Self {
        let source = Source::new(tensor);
        let stats = Stats::new(&source, binning);
        Self {
            stats,
            source,
            names,
            inline_histogram: false,
            locates_extremes: false,
            extremes: OnceLock::new(),
        }
    }

    /// A summary whose head also says where the extremes are.
    pub fn for_card(tensor: &Tensor) -> Self {
        Self { locates_extremes: true, ..Self::new(tensor, Names::in_notebook(tensor)) }
    }

    pub fn tensor(&self) -> &Tensor {
        &self.source.tensor
    }

    /// The least and greatest finite values, or zeros.
    pub fn extent(&self) -> (f64, f64) {
        match &self.stats.finite {
            _ if self.tensor().dtype() == DType::Bool => (0.0, 1.0),
            Some(finite) => (finite.min.to_f64(), finite.max.to_f64()),
            None => (0.0, 0.0),
        }
    }

    /// Whether every element is the same finite number.
    pub fn is_constant(&self) -> bool {
        !self.tensor().dtype().is_complex()
            && self
                .stats
                .finite
                .as_ref()
                .is_some_and(|finite| finite.min == finite.max && finite.count == self.tensor().numel())
    }

    pub fn scale(&self, map: Option<Colormap>, range: Option<(f64, f64)>) -> Scale {
        Scale::new(self.extent(), map, range)
    }

    /// The head of a card. `memory` adds the line on strides and storage.
    pub fn text(&self, memory: bool) -> String {
        let tensor = self.tensor();
        let name = self.names.own.as_ref().map_or_else(String::new, |name| format!("{name}: "));
        let states: String = states(tensor, memory).iter().map(|(state, _)| format!(", {state}")).collect();
        let mut lines = vec![format!("{name}{} on {}{states}", kind(tensor), tensor.device())];
        if memory {
            lines.push(facts_text(&memory_facts(tensor, &self.names)));
        }
        let mut values = facts_text(&self.value_facts());
        if let Some(counts) = self.histogram() {
            let heights: Vec<f64> = counts.iter().map(|&count| count as f64).collect();
            values += &format!("  {}", sparkline(&heights, 0.0));
        }
        lines.push(values);
        lines.push(facts_text(&self.extreme_facts()));
        lines.extend(self.alarms().into_iter().map(|(alarm, _)| alarm));
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }

    /// The same as [`Summary::text`], in HTML.
    pub fn html(&self, memory: bool) -> String {
        let mut head = identity_html(self.tensor(), self.names.own.as_deref(), memory);
        if memory {
            head += &format!("<div>{}</div>", facts_html(&memory_facts(self.tensor(), &self.names)));
        }
        head + &format!(
            "<div>{}{}{}</div>",
            self.histogram_html(),
            facts_html(&[self.value_facts(), self.extreme_facts()].concat()),
            self.alarms_html()
        )
    }

    fn value_facts(&self) -> Vec<Fact> {
        let Some(finite) = self.stats.finite.as_ref().filter(|_| self.tensor().numel() > 1) else {
            return Vec::new();
        };
        let mut facts = if self.tensor().dtype() == DType::Bool {
            let trues = (finite.mean * finite.count as f64).round() as usize;
            vec![("true", grouped(trues)), ("false", grouped(finite.count - trues))]
        } else if finite.min == finite.max {
            vec![(
                if finite.count == self.tensor().numel() { "all" } else { "all finite" },
                finite.min.exact(),
            )]
        } else {
            ["min", "max", "mean", "std"].into_iter().zip(finite.spelled()).collect()
        };
        if self.tensor().dtype().is_complex() {
            facts[0].0 = if finite.min == finite.max { "abs" } else { "abs: min" };
        }
        if self.source.is_sample() {
            facts.push(("in an even sample of", grouped(self.source.len())));
        }
        facts
    }

    fn extreme_facts(&self) -> Vec<Fact> {
        if !self.locates_extremes || self.histogram().is_none() {
            return Vec::new();
        }
        let indices = self.extremes().into_iter().flatten().map(|index| format!("{index:?}"));
        ["min at", "max at"].into_iter().zip(indices).collect()
    }

    /// The counts of the histogram, unless it would say nothing.
    fn histogram(&self) -> Option<&[usize]> {
        let finite = self.stats.finite.as_ref()?;
        let varied = finite.min != finite.max && !matches!(finite.min, ExactValue::Bool(_));
        (varied && self.inline_histogram).then_some(&finite.histogram.counts)
    }

    pub fn histogram_html(&self) -> String {
        let Some(counts) = self.histogram() else { return String::new() };
        let tallest = counts.iter().copied().max().unwrap_or(1) as f64;
        let bars: String = (counts.iter().enumerate().filter(|(_, count)| **count > 0))
            .map(|(bin, &count)| format!("M{} 16v-{}", bin * 4 + 2, (count as f64 / tallest * 16.0).ceil()))
            .collect();
        let width = counts.len() * 4;
        let svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} 16' preserveAspectRatio='none'>\
             <path d='M0 15.5H{width}' stroke='{BLUE}' opacity='.3'/><path d='{bars}' stroke='{BLUE}' \
             stroke-width='3.2'/></svg>"
        );
        img(&svg, "histogram", "width:72px;height:16px;margin:0 10px 0 0;vertical-align:-2px")
    }

    /// How many values are not finite, and where the first of each kind is.
    pub fn alarms(&self) -> Vec<(String, Rgb)> {
        let describe = |tally: Option<Tally>, kind: &str, color| {
            let Tally { count, first } = tally?;
            let place = match self.source.locate(first) {
                index if index.is_empty() => String::new(),
                index if count == 1 => format!(" at {index:?}"),
                index => format!(", first at {index:?}"),
            };
            Some((format!("{} {kind}{place}", grouped(count)), color))
        };
        let kinds = [
            describe(self.stats.nan, "NaN", color::NAN),
            describe(self.stats.pos_inf, "Inf", color::INFINITY),
            describe(self.stats.neg_inf, "-Inf", color::MUTED),
        ];
        kinds.into_iter().flatten().collect()
    }

    pub fn alarms_html(&self) -> String {
        self.alarms().iter().map(|(alarm, color)| html::chip(alarm, *color) + " ").collect()
    }
}

/// Such as `f32 [2, 3]`.
pub(crate) fn kind(tensor: &Tensor) -> String {
    format!("{} {:?}", tensor.dtype(), tensor.dims())
}

/// The first line of a card.
pub(crate) fn identity_html(tensor: &Tensor, name: Option<&str>, memory: bool) -> String {
    let name = name.map_or_else(String::new, |name| format!("<b>{}</b> ", escape(name)));
    let device = (tensor.device().to_string(), color::MUTED);
    let chips: String = ([device].iter().chain(&states(tensor, memory)))
        .map(|(state, color)| format!(" {}", html::chip(state, *color)))
        .collect();
    format!(
        "<div><span style=\"font-size:13px;margin-right:5px;{MONO}\">{name}{}</span>{chips}</div>",
        kind(tensor)
    )
}

/// How the tensor lies in memory, if `memory` is set, and its part in autograd.
pub(crate) fn states(tensor: &Tensor, memory: bool) -> Vec<(String, Rgb)> {
    let layout = match tensor.is_contiguous() {
        true if tensor.numel() == tensor.slots() => ("contiguous", color::MUTED),
        true => ("contiguous view", BLUE),
        false if tensor.layout().axes().any(|(len, stride)| len > 1 && stride == 0) => {
            ("broadcast view", ORANGE)
        }
        false => ("strided view", ORANGE),
    };
    let layout = memory.then(|| (layout.0.to_owned(), layout.1));
    layout.into_iter().chain(gradient_state(tensor).map(|state| (state, GREEN))).collect()
}

fn gradient_state(tensor: &Tensor) -> Option<String> {
    tensor.requires_grad().then(|| match tensor.grad_fn() {
        Some(op) => format!("grad_fn {op}"),
        None if tensor.grad().is_some() => "has grad".into(),
        None => "requires grad".into(),
    })
}

pub(crate) fn memory_facts(tensor: &Tensor, names: &Names) -> Vec<Fact> {
    const LISTED: usize = 6;
    let size = |elements: usize| bytes(elements as f64 * tensor.dtype().size() as f64);
    let mut facts = vec![
        ("strides", format!("{:?}", tensor.strides())),
        ("offset", tensor.offset().to_string()),
        ("size", size(tensor.numel())),
        ("storage", size(tensor.slots())),
    ];
    match names.sharers.split_at_checked(LISTED) {
        Some((listed, rest @ [_, ..])) => {
            facts.push(("shared with", format!("{} and {} more", listed.join(", "), rest.len())));
        }
        _ if names.sharers.is_empty() => {}
        _ => facts.push(("shared with", names.sharers.join(", "))),
    }
    facts
}

pub(crate) fn facts_text(facts: &[Fact]) -> String {
    facts.iter().map(|(label, value)| format!("{label} {value}")).collect::<Vec<_>>().join(", ")
}

pub(crate) fn facts_html(facts: &[Fact]) -> String {
    facts
        .iter()
        .map(|(label, value)| format!("{}\u{a0}{}\u{2002} ", html::dim(label), escape(value)))
        .collect()
}
