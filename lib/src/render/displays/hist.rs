//! Histograms.

use super::page::{Page, Render, checked_range, describe_range, fit};
use crate::Tensor;
use crate::render::draw::chart::{self, Axis, Layer, Marks};
use crate::render::draw::color::SERIES;
use crate::render::draw::number::{counted, grouped, within};
use crate::render::draw::terminal::columns;
use crate::render::summary::facts::{Names, Summary};
use crate::render::summary::record::{Detail, record};
use crate::render::summary::stats::{Binning, Histogram, MAX_BINS};

/// A histogram of all of a tensor's elements. Made by [`Tensor::hist`].
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Hist {
    tensor: Tensor,
    title: Option<String>,
    binning: Binning,
    log_y: bool,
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
        }
    }
}

builder!(Hist);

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

    fn draw(&self, page: &mut Page, histogram: &Histogram, room: usize) {
        let Histogram { low, high, counts } = histogram;
        let integers = !self.tensor.dtype().is_inexact();
        let x = Axis::new(*low, *high, false, None).whole(integers);
        let (low, high) = x.ends();
        let edge = |bin: usize| {
            let share = bin as f64 / counts.len() as f64;
            low * (1.0 - share) + high * share
        };
        let bars = counts.iter().enumerate().map(|(bin, &count)| (edge(bin), edge(bin + 1), count as f64));
        let tallest = counts.iter().copied().max().unwrap_or(0).max(1) as f64;
        let y =
            Axis::new(if self.log_y { 0.5 } else { 0.0 }, tallest * 1.05, self.log_y, Some("count".into()));

        let draw = |offered: usize| {
            // With too little room for every bar, neighbours merge.
            let merged = (bars
                .clone()
                .collect::<Vec<_>>()
                .chunks(counts.len().div_ceil((offered / 150).max(1))))
            .map(|run| (run[0].0, run[run.len() - 1].1, run.iter().map(|bar| bar.2).fold(0.0, f64::max)))
            .collect();
            let layer = Layer { name: String::new(), color: SERIES[0], marks: Marks::Bars(merged) };
            let picture = chart::draw(x.clone().padded(0.02), y.clone().whole(true), &[layer], 0);
            (picture.block("histogram"), picture)
        };
        let (html, picture) = fit(room.saturating_sub(page.html.len() + 1000), |(html, _)| html.len(), draw);
        page.html += &html;
        page.picture = Some(picture);

        let spell = |edge: f64| within(edge, (low, high));
        let line = |(left, right, count): (f64, f64, f64)| {
            let bin = match (left.ceil(), right.floor()) {
                (first, last) if integers && first == last => spell(first),
                (first, last) if integers && self.binning.range.is_none() => {
                    format!("{} to {}", spell(first), spell(last))
                }
                _ => format!("{} to {}", spell(left), spell(right)),
            };
            let bar = "█".repeat((count / tallest * 40.0).ceil() as usize);
            vec![bin, grouped(count as usize), format!("{bar:40}")]
        };
        page.text += &format!("\n{}", columns(&bars.map(line).collect::<Vec<_>>(), 0));
    }
}

impl Render for Hist {
    fn page(&self, room: usize) -> Page {
        let summary = Summary::binned(&self.tensor, Names::in_notebook(&self.tensor), self.binning);
        let options = [self.binning.range.map(describe_range), self.log_y.then(|| "log y".into())];
        let mut page = Page {
            view: "hist",
            title: self.title.clone(),
            text: summary.text(false),
            html: summary.html(false),
            labels: [format!("bins {}", self.binning.bins)]
                .into_iter()
                .chain(options.into_iter().flatten())
                .collect(),
            records: vec![record(&summary, Detail::Full)],
            picture: None,
        };
        let Some(finite) = &summary.stats.finite else {
            page.note("No finite elements.");
            return page.framed();
        };
        self.draw(&mut page, &finite.histogram, room);
        if let outside @ 1.. = finite.count - finite.histogram.counts.iter().sum::<usize>() {
            page.note(&format!("{} outside the range.", counted(outside, "element")));
        }
        page.framed()
    }
}
