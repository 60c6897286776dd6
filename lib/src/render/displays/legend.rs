//! What stands around a heatmap: its ticks and its colour bar.

use super::table::{Labels, label};
use crate::DType;
use crate::render::draw::color::Scale;
use crate::render::draw::number::brief;
use crate::render::draw::picture::{Anchor, Area, Picture, text_width};
use crate::render::summary::excerpt::Stack;
use crate::render::summary::facts::Summary;

/// The height of a line of labels.
pub(super) const LINE: f64 = 13.0;

pub(super) struct Tick {
    /// Pixels along the axis.
    at: f64,
    text: String,
}

/// As many labels as fit on an axis of `len` elements; with no labels, round indices `spacing` pixels apart.
fn ticks(labels: &[String], len: usize, pixels: f64, spacing: f64, most: usize) -> Vec<Tick> {
    let step = if labels.is_empty() {
        let least = (len as f64 * spacing / pixels).max(1.0);
        let decade = 10f64.powf(least.log10().floor());
        [1.0, 2.0, 5.0].map(|m| m * decade).into_iter().find(|&step| step >= least).unwrap_or(10.0 * decade)
            as usize
    } else {
        len.div_ceil(((pixels / (LINE - 2.0)) as usize).min(most).max(1))
    };
    let tick = |index| Tick { at: (index as f64 + 0.5) / len as f64 * pixels, text: label(labels, index) };
    (0..len).step_by(step).map(tick).collect()
}

/// The ticks of a facet, and the margins that they need.
pub(super) struct Axes {
    pub rows: Vec<Tick>,
    pub cols: Vec<Tick>,
    /// Whether the column labels are too wide to lie flat.
    slanted: bool,
    pub left: f64,
    pub below: f64,
}

impl Axes {
    pub fn new(stack: &Stack, labels: &Labels, (width, height): (f64, f64), most_labels: usize) -> Self {
        let rows = match stack.rank() < 2 && labels.rows.is_empty() {
            true => Vec::new(),
            false => ticks(&labels.rows, stack.rows, height, 26.0, most_labels),
        };
        let spacing = text_width(&stack.cols.to_string()) + 18.0;
        let cols = ticks(&labels.cols, stack.cols, width, spacing, most_labels);
        let widest = |ticks: &[Tick]| ticks.iter().map(|tick| text_width(&tick.text)).fold(0.0, f64::max);
        let slanted = !labels.cols.is_empty() && widest(&cols) > width / cols.len() as f64 - 2.0;
        let overhang = widest(&cols[..cols.len().min(if slanted { 8 } else { 1 })]) * 0.65;
        let left = (widest(&rows) + 8.0).max(overhang).ceil();
        let below = if slanted { widest(&cols) * 0.77 + 18.0 } else { 20.0 };
        Self { rows, cols, slanted, left, below }
    }

    pub fn draw_rows(&self, picture: &mut Picture, Area { x, y, .. }: Area) {
        picture
            .stroke(&self.rows.iter().map(|tick| format!("M{x} {:.1}h-3", y + tick.at)).collect::<String>());
        for tick in &self.rows {
            picture.text((x - 6.0, y + tick.at), Anchor::End, &tick.text);
        }
    }

    pub fn draw_cols(&self, picture: &mut Picture, area: Area) {
        let (x, y) = (area.x, area.y + area.height);
        picture
            .stroke(&self.cols.iter().map(|tick| format!("M{:.1} {y}v3", x + tick.at)).collect::<String>());
        let (anchor, drop) = if self.slanted { (Anchor::Slanted, 7.0) } else { (Anchor::Middle, 11.0) };
        for tick in &self.cols {
            picture.text((x + tick.at, y + drop), anchor, &tick.text);
        }
    }
}

/// A colour bar, or swatches where there are only one or two colours.
/// The picture grows to hold it.
pub(super) fn legend(picture: &mut Picture, bar: Area, scale: &Scale, summary: &Summary, scale_each: bool) {
    picture.width = (bar.x + 34.0 + text_width(&scale.spell(scale.low)).max(42.0)).ceil();
    picture.height = picture.height.max(bar.y + bar.height + 8.0).ceil();
    if scale_each {
        gradient(picture, bar, scale);
        picture.text((bar.x + 15.0, bar.y + 4.0), Anchor::Start, "high");
        return picture.text((bar.x + 15.0, bar.y + bar.height - 4.0), Anchor::Start, "low");
    }
    let swatches = match summary.extent() {
        _ if summary.stats.finite.is_none() => Vec::new(),
        _ if summary.tensor().dtype() == DType::Bool => vec![(1.0, "true".into()), (0.0, "false".into())],
        (min, max) if min == max => vec![(min, brief(min))],
        extent => return color_bar(picture, bar, scale, extent),
    };
    for (line, (value, text)) in swatches.into_iter().enumerate() {
        let y = bar.y + line as f64 * 16.0;
        picture.fill(Area { y, height: bar.width, ..bar }, scale.map.at(scale.position(value)));
        picture.text((bar.x + 15.0, y + 5.0), Anchor::Start, &text);
    }
}

fn gradient(picture: &mut Picture, bar: Area, scale: &Scale) {
    let stop = |tenths: u8| {
        let (offset, color) = (f64::from(tenths) / 10.0, scale.map.at(f64::from(10 - tenths) / 10.0));
        format!("<stop offset='{offset}' stop-color='{color}'/>")
    };
    let stops: String = (0..=10).map(stop).collect();
    picture.body += &format!("<linearGradient id='{:?}' x2='0' y2='1'>{stops}</linearGradient>", scale.map);
    picture.fill(bar, format!("url(#{:?})", scale.map));
}

fn color_bar(picture: &mut Picture, bar: Area, scale: &Scale, (min, max): (f64, f64)) {
    gradient(picture, bar, scale);
    let middle = if scale.low < 0.0 && scale.high > 0.0 { 0.0 } else { scale.low / 2.0 + scale.high / 2.0 };
    let marks = [
        (scale.high, if max > scale.high { "≥ " } else { "" }),
        (scale.low, if min < scale.low { "≤ " } else { "" }),
    ];
    let clear_of_ends = (0.5 - (scale.position(middle) - 0.5).abs()) * (bar.height - 8.0) > LINE;
    for (value, prefix) in marks.into_iter().chain(clear_of_ends.then_some((middle, ""))) {
        let y = bar.y + 4.0 + (1.0 - scale.position(value)) * (bar.height - 8.0);
        picture.text((bar.x + 15.0, y), Anchor::Start, &format!("{prefix}{}", scale.spell(value)));
    }
}
