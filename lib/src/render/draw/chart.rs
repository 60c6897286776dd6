//! Draws lines, points and bars on a pair of axes, with plotters.

use std::collections::BTreeSet;
use std::ops::Range;

use plotters::coord::combinators::LogCoord;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::evcxr::SVGWrapper;
use plotters::prelude::*;

use super::color::{MUTED, Rgb};
use super::number::within;
use super::picture::{Anchor, Area, Picture, img, text_width};
use crate::base::host::{Bundle, Show};

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 280.0;
/// plotters places things on whole pixels, so it draws this many times too large.
const ZOOM: i32 = 4;
/// Axes do not resolve numbers smaller than this.
const TINY: f64 = 1e-290;

/// One thing to draw. Points that an axis cannot place are skipped, and break a line.
pub(crate) enum Marks {
    Line(Vec<(f64, f64)>),
    Points(Vec<(f64, f64)>),
    /// The left edge, right edge and height of each.
    Bars(Vec<(f64, f64, f64)>),
}

pub(crate) struct Layer {
    /// For the legend, unless it is empty.
    pub name: String,
    pub color: Rgb,
    pub marks: Marks,
}

/// A linear or logarithmic axis over any finite range.
#[derive(Clone)]
pub(crate) struct Axis {
    low: f64,
    high: f64,
    log: bool,
    /// Whether ticks fall only on whole numbers.
    whole: bool,
    label: Option<String>,
}

impl Axis {
    /// An axis from `low` to `high`, widened if those are too close to tell apart.
    pub fn new(low: f64, high: f64, log: bool, label: Option<String>) -> Self {
        let (low, high) = match high - low > high.abs().max(TINY) * 1e-12 {
            true => (low, high),
            false if log => (low.max(TINY) / 2.0, high.max(TINY) * 2.0),
            false => (low - low.abs().max(1.0) / 2.0, high + high.abs().max(1.0) / 2.0),
        };
        Self { low: low.max(f64::MIN), high: high.min(f64::MAX), log, whole: false, label }
    }

    /// The axis with a margin, as a share of its length, at both ends.
    pub fn padded(self, share: f64) -> Self {
        let margin = (self.warp(self.high) - self.warp(self.low)) * share;
        let (low, high) = match self.log {
            true => ((self.low / margin.exp()).max(f64::MIN_POSITIVE), self.high * margin.exp()),
            false => (self.low - 2.0 * margin, self.high + 2.0 * margin),
        };
        Self { low: low.max(f64::MIN), high: high.min(f64::MAX), ..self }
    }

    pub fn ends(&self) -> (f64, f64) {
        (self.low, self.high)
    }

    pub fn whole(self, whole: bool) -> Self {
        Self { whole, ..self }
    }

    /// A coordinate in which the axis is even, and whose differences cannot overflow.
    fn warp(&self, value: f64) -> f64 {
        if self.log { value.ln() } else { value / 2.0 }
    }

    fn holds(&self, value: f64) -> bool {
        self.warp(value).is_finite()
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let share = (self.warp(*value) - self.warp(self.low)) / (self.warp(self.high) - self.warp(self.low));
        start + (share.clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let most = hint.max_num_points();
        if most == 0 {
            return Vec::new();
        } else if self.log && self.high / self.low > 30.0 {
            return LogCoord::from((self.low.max(1e-150)..self.high.min(1e150)).log_scale()).key_points(most);
        }
        // plotters finds no ticks on a range that is tiny or huge, so it gets one near 1.
        let unit = 10f64.powf((self.high / 2.0 - self.low / 2.0).log10().floor());
        let ticks = RangedCoordf64::from(self.low / unit..self.high / unit).key_points(most);
        let ticks = ticks.into_iter().map(|tick| (tick * 1e3).round() / 1e3 * unit);
        ticks.filter(|tick| !self.whole || (tick - tick.round()).abs() < 1e-6).collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        within(*value, self.ends())
    }
}

/// The chart, using at most about `points` points of each scatter.
pub(crate) fn draw(x: Axis, y: Axis, layers: &[Layer], points: usize) -> Picture {
    let (mut picture, top) = legend(layers);
    let mut svg = String::new();
    let dots = draw_into(&mut svg, x, y, layers, points).expect("drawing into a string cannot fail");
    // Quotes of the other kind need no escape in a data URI. Those in the user's text are entities by now.
    let svg = svg.replace('"', "'").replace(">\n", ">").replace("\n<", "<");
    picture.body +=
        &format!("<g transform='translate(0 {top}) scale({})'>{svg}{dots}</g>", 1.0 / f64::from(ZOOM));
    picture
}

/// A picture with room for the chart, and the height that the legend takes at its top.
fn legend(layers: &[Layer]) -> (Picture, f64) {
    let mut picture = Picture::new(WIDTH, HEIGHT);
    let (mut x, mut bottom) = (WIDTH, 0.0);
    for layer in layers.iter().filter(|layer| !layer.name.is_empty()) {
        let width = text_width(&layer.name) + 28.0;
        if x + width > WIDTH {
            (x, bottom) = (46.0, bottom + 16.0);
        }
        picture.fill(Area { x, y: bottom - 13.0, width: 9.0, height: 9.0 }, layer.color);
        picture.text((x + 14.0, bottom - 8.0), Anchor::Start, &layer.name);
        x += width;
    }
    picture.height += bottom;
    (picture, bottom)
}

/// Writes the chart to `svg`, and returns the scatters, which are far shorter as paths than as plotters'
/// circles.
fn draw_into(
    svg: &mut String,
    x: Axis,
    y: Axis,
    layers: &[Layer],
    points: usize,
) -> Result<String, DrawingAreaErrorKind<std::io::Error>> {
    let rgb = |Rgb([r, g, b])| RGBColor(r, g, b);
    let size = (WIDTH as u32 * ZOOM as u32, HEIGHT as u32 * ZOOM as u32);
    let root = SVGBackend::with_string(svg, size).into_drawing_area();
    let widest = y.key_points(7).iter().map(|tick| text_width(&y.format_ext(tick))).fold(20.0, f64::max);
    let title_room = |axis: &Axis| if axis.label.is_some() { 18 } else { 0 };
    let mut chart = ChartBuilder::on(&root)
        .margin_top(8 * ZOOM)
        .margin_right(20 * ZOOM)
        .x_label_area_size((22 + title_room(&x)) * ZOOM)
        .y_label_area_size((widest as i32 + 12 + title_room(&y)) * ZOOM)
        .build_cartesian_2d(x.clone(), y.clone())?;
    let font = ("Helvetica,Arial,sans-serif", 13.64 * f64::from(ZOOM)).into_font().color(&rgb(MUTED));
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(8).y_labels(7).max_light_lines(0).set_all_tick_mark_size(3 * ZOOM);
    mesh.label_style(font.clone()).axis_desc_style(font);
    mesh.axis_style(rgb(MUTED).mix(0.6).stroke_width(ZOOM as u32));
    mesh.bold_line_style(rgb(MUTED).mix(0.16).stroke_width(ZOOM as u32));
    mesh.x_desc(x.label.clone().unwrap_or_default()).y_desc(y.label.clone().unwrap_or_default()).draw()?;

    let mut dots = String::new();
    let placed = |point: &(f64, f64)| x.holds(point.0) && y.holds(point.1);
    for Layer { color, marks, .. } in layers {
        let mut loose = Vec::new();
        match marks {
            Marks::Line(line) => {
                for run in line.split(|point| !placed(point)) {
                    match run {
                        [] => {}
                        [point] => loose.push(*point),
                        _ => {
                            _ = chart
                                .draw_series(LineSeries::new(run.to_vec(), rgb(*color).stroke_width(6)))?
                        }
                    }
                }
            }
            Marks::Points(scatter) => loose.extend(scatter.iter().copied().filter(placed)),
            Marks::Bars(bars) => {
                _ = chart.draw_series(bars.iter().filter(|bar| bar.2 > 0.0).map(
                    |&(left, right, height)| {
                        let mut bar = Rectangle::new([(left, y.low), (right, height)], rgb(*color).filled());
                        bar.set_margin(0, 0, 2, 2);
                        bar
                    },
                ))?;
            }
        }
        let inside = |point: &&(f64, f64)| (y.low..=y.high).contains(&point.1);
        dots += &scatter(
            loose.iter().filter(inside).map(|point| chart.backend_coord(point)).collect(),
            *color,
            points,
        );
    }
    root.present()?;
    Ok(dots)
}

/// Dots at `places`. Where there are more than `most`, near neighbours merge, so that lone ones stay.
fn scatter(mut places: Vec<(i32, i32)>, color: Rgb, most: usize) -> String {
    if places.is_empty() {
        return String::new();
    }
    let width = if places.len() > 600 { 3 * ZOOM } else { 5 * ZOOM };
    let mut cell = ZOOM;
    while places.len() > most.max(4) {
        let mut taken = BTreeSet::new();
        places.retain(|(x, y)| taken.insert((x / cell, y / cell)));
        cell += cell / 2;
    }
    let path: String = places.iter().map(|(x, y)| format!("M{x} {y}h0")).collect();
    format!("<path d='{path}' stroke='{color}' stroke-width='{width}' stroke-linecap='round' opacity='.8'/>")
}

/// A figure from `plotters::evcxr::evcxr_figure`, as an image that survives in an untrusted notebook. It is
/// on white, since figures draw in black.
impl Show for SVGWrapper {
    fn show(&self) -> Bundle {
        // The wrapper gives up its drawing only as the block that it would print.
        let block = format!("{self:?}");
        let svg =
            block.find("<svg").zip(block.rfind("</svg>")).map_or("", |(start, end)| &block[start..end + 6]);
        let style = block.split('"').nth(1).unwrap_or_default();
        let figure = img(svg, "figure", "max-width:100%;background:#fff");
        Bundle::text("plotters figure").with("text/html", format!("<div style=\"{style}\">{figure}</div>"))
    }
}
