//! Values as a heatmap: facets with axes, beside a colour bar.

use super::table::{Labels, label};
use crate::DType;
use crate::render::draw::color::{self, Scale};
use crate::render::draw::number::{brief, grouped};
use crate::render::draw::picture::{Anchor, Area, Picture, Pixels, Raster, contact_sheet, text_width};
use crate::render::summary::downsample::{Cells, Matrices, pool};
use crate::render::summary::excerpt::Stack;
use crate::render::summary::facts::Summary;

/// The height of a line of labels.
const LINE: f64 = 13.0;
/// The width within which facets are set side by side.
const PAGE_WIDTH: f64 = 680.0;
const GAP: f64 = 14.0;
const MAX_FACETS: usize = 32;
/// The bytes that a facet takes apart from its pixels, and that each of those takes at worst.
const FACET_BYTES: usize = 1400;
const PIXEL_BYTES: f64 = 1.25;
/// With more cells that are not finite than this, they can be seen without rings around them.
const MAX_RINGS: usize = 16;

/// The heatmap of a tensor with elements, and notes on what it leaves out.
pub(crate) fn draw(summary: &Summary, labels: &Labels, scale: &Scale, room: usize) -> (Picture, Vec<String>) {
    let matrices = Matrices::new(summary, labels.is_empty());
    let Matrices { shape, stack, stored, .. } = &matrices;
    let facets = stack.facets().min(MAX_FACETS).min(room / (2 * FACET_BYTES)).max(1);
    let shown = summary.slices_to_show(stack.facets(), facets, 0..facets);
    let most_labels = room / 400;
    let (width, height) = facet_size(stack, labels, facets, most_labels);
    let pixels = (room / facets).saturating_sub(FACET_BYTES) as f64 / PIXEL_BYTES;
    let block = block_size(stored, (width, height), pixels as usize);
    let axes = Axes::new(stack, labels, (width, height), most_labels);

    let caption_width = stack.caption(shown[facets - 1]).map_or(0.0, |caption| text_width(&caption) * 0.8);
    let top = if stack.rank() > 2 { LINE + 5.0 } else { 6.0 };
    let (pitch, drop) = (width.max(caption_width).ceil() + GAP, top + height + 4.0);
    let across = balanced(facets, (PAGE_WIDTH / pitch) as usize);
    let (right, bottom) = (axes.left + across as f64 * pitch, facets.div_ceil(across) as f64 * drop - 4.0);
    let bar = Area { x: right, y: top, width: 10.0, height: (bottom - top).clamp(44.0, 320.0) };
    let bar_width = 34.0 + text_width(&scale.spell(scale.low)).max(42.0);
    let mut picture = Picture::new(right + bar_width, (bottom + axes.below).max(top + bar.height + 8.0));

    let palette = scale.palette();
    for (place, &facet) in shown.iter().enumerate() {
        let (x, y) = (axes.left + (place % across) as f64 * pitch, top + (place / across) as f64 * drop);
        let area = Area { x, y, width, height };
        let cells = pool(&matrices, facet, block);
        picture.raster(area, &raster(&cells, scale, &palette));
        ring_specials(&mut picture, area, &cells);
        if let Some(caption) = stack.caption(facet) {
            picture.text((x, y - 9.0), Anchor::Start, &caption);
        }
        if place % across == 0 {
            axes.draw_rows(&mut picture, area);
        }
        if place + across >= facets {
            axes.draw_cols(&mut picture, area);
        }
    }
    legend(&mut picture, bar, scale, summary);

    let mut notes = Vec::new();
    if shape != summary.tensor().dims() {
        notes.push(format!("Drawn as {shape:?}, without the axes of size 1."));
    }
    if shown[facets - 1] >= facets {
        let all = grouped(stack.facets());
        notes.push(format!(
            "Showing {facets} of {all} slices: those with a NaN, an Inf or an extreme, and the first."
        ));
    } else if facets < stack.facets() {
        notes.push(format!("Showing the first {facets} of {} slices.", grouped(stack.facets())));
    }
    if block != (1, 1) {
        let (rows, cols) = block;
        notes.push(format!(
            "A cell shows one element of a {rows}×{cols} block: its NaN, Inf or outlier, if it has one."
        ));
    }
    for (ticks, labels, noun) in [(&axes.rows, &labels.rows, "row"), (&axes.cols, &labels.cols, "column")] {
        if ticks.len() < labels.len() {
            notes.push(format!("Showing {} of {} {noun} labels.", ticks.len(), grouped(labels.len())));
        }
    }
    (picture, notes)
}

/// The pixels alone, as a file.
pub(crate) fn png(summary: &Summary, scale: &Scale) -> Vec<u8> {
    let matrices = Matrices::new(summary, true);
    let (stored, facets) = (&matrices.stored, matrices.stack.facets().min(1024));
    let across = balanced(facets, facets.isqrt() + 1);
    let side = (4096 / across) as f64;
    let block = block_size(stored, (side, side), usize::MAX);
    let palette = scale.palette();
    let tiles: Vec<Raster> =
        (0..facets).map(|facet| raster(&pool(&matrices, facet, block), scale, &palette)).collect();
    contact_sheet(&tiles, across, (512 / (across * stored.cols.max(stored.rows))).max(1))
}

/// How many of `count` things go in a row of at most `most`, so that rows are about as long as each other.
pub(crate) fn balanced(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most.max(1)))
}

/// The width and height of one facet on the page.
fn facet_size(stack: &Stack, labels: &Labels, facets: usize, most_labels: usize) -> (f64, f64) {
    let (most_width, most_height) = match facets {
        1 => (560.0, 320.0),
        2 => (280.0, 260.0),
        3..=6 => (200.0, 200.0),
        7..=12 => (140.0, 140.0),
        _ => (84.0, 84.0),
    };
    let (cols, rows) = (stack.cols as f64, stack.rows as f64);
    let zoom = (most_width / cols).min(most_height / rows).min(32.0);
    // Whole pixels keep all cells the same size.
    let zoom = if zoom >= 1.0 { (zoom + 0.3).floor() } else { zoom };
    let side = |len: f64, labels: &[String]| {
        let for_labels =
            labels.len().min(most_labels).min(if facets <= 2 { 100 } else { 32 }) as f64 * (LINE - 1.0);
        (len * zoom).max((len * 28.0).min(most_height / 3.0)).max(for_labels).round()
    };
    (side(cols, &labels.cols), side(rows, &labels.rows))
}

/// The rows and columns of elements in a cell, so that every cell gets a pixel and there are at most `cells`.
fn block_size(stored: &Stack, (width, height): (f64, f64), cells: usize) -> (usize, usize) {
    let mut block = (stored.rows.div_ceil(height as usize), stored.cols.div_ceil(width as usize));
    loop {
        // Once detail is lost anyway, a smaller notebook is worth more than a finer sample.
        let most = if block == (1, 1) { cells } else { cells / 4 };
        let (rows, cols) = (stored.rows.div_ceil(block.0), stored.cols.div_ceil(block.1));
        if rows * cols <= most.max(64) {
            return block;
        }
        let grow =
            |size: usize, count: usize| if count * 4 > rows.max(cols) { size + 1 + size / 16 } else { size };
        block = (grow(block.0, rows), grow(block.1, cols));
    }
}

fn raster(cells: &Cells, scale: &Scale, palette: &[color::Rgb]) -> Raster {
    let bytes = cells.values.iter().map(|&value| scale.level(value)).collect();
    Raster { width: cells.cols, height: cells.rows, pixels: Pixels::Palette(palette.to_vec()), bytes }
}

/// Draws the eye to the few cells that are not finite, when they are too small to notice.
fn ring_specials(picture: &mut Picture, area: Area, cells: &Cells) {
    let (width, height) = (area.width / cells.cols as f64, area.height / cells.rows as f64);
    let specials = cells.values.iter().enumerate().filter(|(_, value)| !value.is_finite());
    let specials: Vec<_> = specials.take(MAX_RINGS + 1).collect();
    if specials.len() > MAX_RINGS || width.min(height) > 8.0 {
        return;
    }
    for (place, value) in specials {
        let (row, col) = ((place / cells.cols) as f64, (place % cells.cols) as f64);
        let color = if value.is_nan() { color::NAN } else { color::INFINITY };
        picture.ring((area.x + (col + 0.5) * width, area.y + (row + 0.5) * height), color);
    }
}

struct Tick {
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
struct Axes {
    rows: Vec<Tick>,
    cols: Vec<Tick>,
    /// Whether the column labels are too wide to lie flat.
    slanted: bool,
    left: f64,
    below: f64,
}

impl Axes {
    fn new(stack: &Stack, labels: &Labels, (width, height): (f64, f64), most_labels: usize) -> Self {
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

    fn draw_rows(&self, picture: &mut Picture, Area { x, y, .. }: Area) {
        picture
            .stroke(&self.rows.iter().map(|tick| format!("M{x} {:.1}h-3", y + tick.at)).collect::<String>());
        for tick in &self.rows {
            picture.text((x - 6.0, y + tick.at), Anchor::End, &tick.text);
        }
    }

    fn draw_cols(&self, picture: &mut Picture, area: Area) {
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
fn legend(picture: &mut Picture, bar: Area, scale: &Scale, summary: &Summary) {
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

fn color_bar(picture: &mut Picture, bar: Area, scale: &Scale, (min, max): (f64, f64)) {
    let stop = |tenths: u8| {
        let (offset, color) = (f64::from(tenths) / 10.0, scale.map.at(f64::from(10 - tenths) / 10.0));
        format!("<stop offset='{offset}' stop-color='{color}'/>")
    };
    let stops: String = (0..=10).map(stop).collect();
    picture.body += &format!("<linearGradient id='bar' x2='0' y2='1'>{stops}</linearGradient>");
    picture.fill(bar, "url(#bar)");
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
