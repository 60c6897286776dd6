//! Histograms.

use super::page::{AxisLabels, Page, Render, checked_range, describe_range, describe_size, fit};
use crate::Tensor;
use crate::render::draw::axis::Axis;
use crate::render::draw::chart::{self, Chart, Layer, Marks};
use crate::render::draw::html::clip_label;
use crate::render::draw::number::{counted, grouped, within};
use crate::render::draw::terminal::columns;
use crate::render::summary::facts::{Names, Summary};
use crate::render::summary::record::{Detail, record};
use crate::render::summary::stats::{Binning, Histogram, MAX_BINS};

const MAX_OVERLAID: usize = 8;

/// A histogram of all of a tensor's elements. Made by [`Tensor::hist`].
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Hist {
    tensor: Tensor,
    title: Option<String>,
    binning: Binning,
    log_y: bool,
    /// The tensors that are overlaid, with their names.
    others: Vec<(String, Tensor)>,
    axes: AxisLabels,
    size: Option<(f64, f64)>,
}

impl Tensor {
    /// A histogram of all the elements.
    pub fn hist(&self) -> Hist {
        let bins = if self.dtype().is_inexact() { self.numel().isqrt().clamp(10, 48) } else { 48 };
        Hist {
            tensor: self.shallow_clone(),
            title: None,
            binning: Binning { bins, range: None },
            log_y: false,
            others: Vec::new(),
            axes: AxisLabels::default(),
            size: None,
        }
    }
}

builder!(Hist);
drawing_options!(Hist);

impl Hist {
    /// Sets the number of bins, up to 255. Integers may get fewer, so that each bin holds as many as the
    /// next.
    #[track_caller]
    pub fn bins(mut self, bins: usize) -> Self {
        assert!((1..=MAX_BINS).contains(&bins), "bins: expected 1 to {MAX_BINS}, but got {bins}");
        self.binning.bins = bins;
        self
    }

    /// Counts only the values from `low` to `high`.
    #[track_caller]
    pub fn range(mut self, low: impl Into<f64>, high: impl Into<f64>) -> Self {
        self.binning.range = Some(checked_range(low.into(), high.into()));
        self
    }

    /// Makes the axis of counts logarithmic, which shows the tails.
    pub fn log_y(self) -> Self {
        Self { log_y: true, ..self }
    }

    /// Overlays the histogram of `other`, in the same bins.
    #[track_caller]
    pub fn with(mut self, name: &str, other: impl AsRef<Tensor>) -> Self {
        assert!(
            self.others.len() + 1 < MAX_OVERLAID,
            "with: a histogram overlays at most {MAX_OVERLAID} tensors"
        );
        self.others.push((clip_label(name), other.as_ref().shallow_clone()));
        self
    }

    fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        [&self.tensor].into_iter().chain(self.others.iter().map(|(_, tensor)| tensor))
    }

    fn is_whole(&self) -> bool {
        self.tensors().all(|tensor| !tensor.dtype().is_inexact())
    }

    /// Bins that cover all the tensors.
    fn shared_binning(&self) -> Binning {
        if self.others.is_empty() || self.binning.range.is_some() {
            return self.binning;
        }
        let summaries = self.tensors().map(|tensor| Summary::new(tensor, Names::default()));
        let extents =
            summaries.filter(|summary| summary.stats.finite.is_some()).map(|summary| summary.extent());
        let extent = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let (low, high, bins) = self.binning.edges(extent, self.is_whole());
        Binning { bins, range: Some((low, high)) }
    }

    /// The histograms have the same bins.
    fn draw(&self, page: &mut Page, histograms: &[(String, &Histogram)], size: (f64, f64), room: usize) {
        let Histogram { low, high, counts } = histograms[0].1;
        let (bins, integers) = (counts.len(), self.is_whole());
        let x = Axis::new(*low, *high, false, self.axes.x.clone()).whole(integers);
        let (low, high) = x.ends();
        let edge = |bin: usize| {
            let share = bin as f64 / bins as f64;
            low * (1.0 - share) + high * share
        };
        let all_counts = histograms.iter().flat_map(|(_, histogram)| &histogram.counts);
        let tallest = all_counts.copied().fold(1, usize::max) as f64;
        let y_label = self.axes.y.clone().or(Some("count".into()));
        let y = Axis::new(if self.log_y { 0.5 } else { 0.0 }, tallest * 1.05, self.log_y, y_label);
        let chart = Chart { x: x.padded(0.02), y: y.whole(true), size };

        let draw = |offered: usize| {
            // With too little room for every bar, neighbours merge.
            let merged = bins.div_ceil((offered / 150 / histograms.len()).max(1));
            let mut layers = Vec::new();
            for (series, (name, Histogram { counts, .. })) in histograms.iter().enumerate() {
                let bar = |(first, run): (usize, &[usize])| {
                    (edge(first), edge(first + run.len()), run.iter().copied().fold(0, usize::max) as f64)
                };
                let bars = (0..).step_by(merged).zip(counts.chunks(merged)).map(bar).collect();
                let opacity = if histograms.len() == 1 { 1.0 } else { 0.55 };
                layers.push(Layer { name: name.clone(), series, marks: Marks::Bars(bars, opacity) });
            }
            let (picture, _) = chart.draw(&layers, 0);
            (picture.block("histogram"), picture)
        };
        let (html, picture) = fit(room.saturating_sub(page.html.len() + 1000), |(html, _)| html.len(), draw);
        page.html += &html;
        page.picture = Some(picture);

        let spell = |edge: f64| within(edge, (low, high));
        let mut lines = Vec::new();
        if histograms.len() > 1 {
            lines.push(
                [String::new()].into_iter().chain(histograms.iter().map(|(name, _)| name.clone())).collect(),
            );
        }
        for (bin, &count) in counts.iter().enumerate() {
            let (left, right) = (edge(bin), edge(bin + 1));
            let mut line = vec![match (left.ceil(), right.floor()) {
                (first, last) if integers && first == last => spell(first),
                (first, last) if integers && self.binning.range.is_none() => {
                    format!("{} to {}", spell(first), spell(last))
                }
                _ => format!("{} to {}", spell(left), spell(right)),
            }];
            line.extend(histograms.iter().map(|(_, histogram)| grouped(histogram.counts[bin])));
            if histograms.len() == 1 {
                line.push(format!("{:40}", "█".repeat((count as f64 / tallest * 40.0).ceil() as usize)));
            }
            lines.push(line);
        }
        page.text += &format!("\n{}", columns(&lines, 0));
    }
}

impl Render for Hist {
    fn page(&self, room: usize) -> Page {
        self.panel(room, chart::SIZE)
    }

    fn panel(&self, room: usize, size: (f64, f64)) -> Page {
        let binning = self.shared_binning();
        let mut summaries = vec![Summary::binned(&self.tensor, Names::in_notebook(&self.tensor), binning)];
        let mut page = Page { view: "hist", title: self.title.clone(), ..Page::default() };
        page.labels.push(format!("bins {}", self.binning.bins));
        let options = [
            self.binning.range.map(describe_range),
            self.log_y.then(|| "log y".into()),
            self.size.map(describe_size),
        ];
        page.labels.extend(options.into_iter().flatten().chain(self.axes.described()));
        for (name, tensor) in &self.others {
            summaries.push(Summary::binned(
                tensor,
                Names { own: Some(name.clone()), ..Names::default() },
                binning,
            ));
            page.labels.push(format!("with: {name}"));
        }

        let (mut heads, mut histograms, mut outside) = (Vec::new(), Vec::new(), 0);
        for summary in &summaries {
            heads.push(summary.text(false));
            page.html += &summary.html(false);
            page.records.push(record(summary, Detail::Full));
            let Some(finite) = &summary.stats.finite else { continue };
            let name = summary.names.own.as_deref().unwrap_or("first");
            histograms.push((if self.others.is_empty() { "" } else { name }.to_owned(), &finite.histogram));
            outside += finite.count - finite.histogram.counts.iter().sum::<usize>();
        }
        page.text = heads.join("\n");
        if histograms.is_empty() {
            page.note("No finite elements.");
            return page.framed();
        }
        self.draw(&mut page, &histograms, self.size.unwrap_or(size), room);
        if outside > 0 {
            page.note(&format!("{} outside the range.", counted(outside, "element")));
        }
        page.framed()
    }
}
