//! Values as a heatmap: facets with axes, beside a colour bar.

use super::card::Look;
use super::legend::{Axes, LINE, legend};
use super::mosaic;
use crate::render::draw::color::{self, Scale};
use crate::render::draw::number::{grouped, significant};
use crate::render::draw::picture::{Anchor, Area, Picture, Pixels, Raster, text_width};
use crate::render::summary::downsample::{Cells, Matrices, pool};
use crate::render::summary::excerpt::{Stack, unravel};
use crate::render::summary::facts::{Names, Summary};

/// The width within which facets are set side by side.
const PAGE_WIDTH: f64 = 680.0;
const GAP: f64 = 14.0;
const MAX_FACETS: usize = 32;
/// The bytes that a facet takes apart from its pixels, and that each of those takes at worst.
const FACET_BYTES: usize = 1400;
const PIXEL_BYTES: f64 = 1.25;
/// With more cells that are not finite than this, they can be seen without rings around them.
const MAX_RINGS: usize = 16;
/// About the bytes that a word in a cell takes.
const WORD_BYTES: usize = 90;

/// The matrices of a heatmap, and how they are coloured.
pub(super) struct Facets<'a> {
    summary: &'a Summary,
    pub matrices: Matrices<'a>,
    pub scale: Scale,
    /// Whether each spreads the colours over its own range.
    scale_each: bool,
}

impl Facets<'_> {
    /// One facet in blocks of elements, and its scale.
    pub fn pooled(&self, facet: usize, block: (usize, usize)) -> (Cells, Scale) {
        if !self.scale_each {
            return (pool(&self.matrices, facet, block), self.scale);
        }
        let mut matrix = self.summary.tensor().detach().reshape(&self.matrices.shape[..]);
        for at in unravel(facet, self.matrices.stack.leading()) {
            matrix = matrix.select(0, at);
        }
        let own = Summary::new(&matrix, Names::default());
        (pool(&Matrices::new(&own, false), 0, block), own.scale(Some(self.scale.map), None))
    }
}

/// The heatmap of a tensor with elements, and notes on what it leaves out.
pub(crate) fn draw(summary: &Summary, look: &Look, scale: &Scale, room: usize) -> (Picture, Vec<String>) {
    let matrices = Matrices::new(summary, look.labels.is_empty());
    let (stack, mut notes) = (matrices.stack.clone(), Vec::new());
    if matrices.shape != summary.tensor().dims() {
        notes.push(format!("Drawn as {:?}, without the axes of size 1.", matrices.shape));
    }
    let words = look.words(summary, room / WORD_BYTES).unwrap_or_else(|| {
        notes.push("There are too many cells to write in: slice the tensor.".into());
        Vec::new()
    });
    let facets =
        Facets { summary, matrices, scale: *scale, scale_each: look.scale_each && stack.facets() > 1 };

    let (count, across) = (stack.facets(), mosaic::columns(&stack));
    let is_crowded = |&across: &usize| match look.labels.is_empty() {
        true => count > 12 || across > 6,
        false => count > MAX_FACETS,
    };
    let (mut picture, bar, block) = match across.filter(is_crowded) {
        Some(across) if words.is_empty() && room / count >= 100 => {
            let axis = stack.leading().len() - 1;
            let down = if axis == 1 { "axis 0".into() } else { format!("axes 0 to {}", axis - 1) };
            notes.push(format!("All {count} slices, with {down} down and axis {axis} across."));
            if !look.labels.is_empty() {
                notes.push(format!("Row and column labels show with {MAX_FACETS} slices or fewer."));
            }
            mosaic::draw(&facets, across, look.size.or(look.bounds), room)
        }
        _ => draw_facets(&facets, look, &words, room, &mut notes),
    };
    legend(&mut picture, bar, scale, summary, facets.scale_each);

    if facets.scale_each {
        notes.push("Each slice has its own colour scale.".into());
    }
    if block != (1, 1) {
        let (rows, cols) = block;
        notes.push(format!(
            "A cell shows one element of a {rows}×{cols} block: its NaN, Inf or outlier, if it has one."
        ));
    }
    let area = Area { x: 20.0, width: bar.x - 20.0 - GAP, height: picture.height - 20.0 - bar.y, ..bar };
    (picture.with_axis_labels(area, look.axes.x.as_deref(), look.axes.y.as_deref()), notes)
}

/// Facets with captions and ticks. Returns the picture, the place for its legend, and the elements in a cell.
fn draw_facets(
    facets: &Facets,
    look: &Look,
    words: &[String],
    room: usize,
    notes: &mut Vec<String>,
) -> (Picture, Area, (usize, usize)) {
    let (Matrices { stack, stored, .. }, labels) = (&facets.matrices, &look.labels);
    let count = stack.facets().min(MAX_FACETS).min(room / (2 * FACET_BYTES)).max(1);
    let shown = facets.summary.slices_to_show(stack.facets(), count, 0..count);
    let following_axes = mosaic::columns(stack).filter(|&across| count == stack.facets() && across <= 6);
    let across = following_axes.or(look.size.or(look.bounds).map(|size| roomiest(stack, count, size)));
    let most_labels = room / 400;
    let (width, height) = facet_size(stack, look, count, across, most_labels);
    let (width, height) = match words.iter().map(|word| text_width(word) + 4.0).reduce(f64::max) {
        Some(widest) => (width.max(widest.ceil() * stack.cols as f64), height.max(18.0 * stack.rows as f64)),
        None => (width, height),
    };
    // Once detail is lost anyway, a smaller notebook is worth more than a finer sample.
    let pixels = ((room / count).saturating_sub(FACET_BYTES) as f64 / PIXEL_BYTES) as usize;
    let block = block_size(stored, (width, height), pixels.max(words.len()), pixels / 4);
    let axes = Axes::new(stack, labels, (width, height), most_labels);

    let caption_width = stack.caption(shown[count - 1]).map_or(0.0, |caption| text_width(&caption) * 0.8);
    let lines = f64::from(stack.rank() > 2) + f64::from(facets.scale_each);
    let top = (lines * LINE + 5.0).max(6.0);
    let (pitch, drop) = (width.max(caption_width).ceil() + GAP, top + height + 4.0);
    let across = across.unwrap_or_else(|| balanced(count, (PAGE_WIDTH / pitch) as usize));
    let (right, bottom) = (axes.left + across as f64 * pitch, count.div_ceil(across) as f64 * drop - 4.0);
    let mut picture = Picture::new(right, bottom + axes.below);

    let palette = facets.scale.palette();
    for (place, &facet) in shown.iter().enumerate() {
        let (x, y) = (axes.left + (place % across) as f64 * pitch, top + (place / across) as f64 * drop);
        let area = Area { x, y, width, height };
        let (cells, scale) = facets.pooled(facet, block);
        let raster = raster(&cells, &scale, &palette);
        picture.raster(area, &raster);
        ring_specials(&mut picture, area, &cells);
        if let Some(words) = words.chunks(stack.rows * stack.cols).nth(facet) {
            write_words(&mut picture, area, stack, words, |row, col| {
                palette[usize::from(
                    raster.bytes[row.min(cells.rows - 1) * cells.cols + col.min(cells.cols - 1)],
                )]
            });
        }
        if let Some(caption) = stack.caption(facet) {
            picture.text((x, y + 4.0 - lines * LINE), Anchor::Start, &caption);
        }
        if facets.scale_each {
            let range = format!("{} to {}", significant(scale.low, 2), significant(scale.high, 2));
            picture.text((x, y - 9.0), Anchor::Start, &range);
        }
        if place % across == 0 {
            axes.draw_rows(&mut picture, area);
        }
        if place + across >= count {
            axes.draw_cols(&mut picture, area);
        }
    }

    let all = grouped(stack.facets());
    if shown[count - 1] >= count {
        notes.push(format!(
            "Showing {count} of {all} slices: those with a NaN, an Inf or an extreme, and the first."
        ));
    } else if count < stack.facets() {
        notes.push(format!("Showing the first {count} of {all} slices."));
    }
    for (ticks, labels, noun) in [(&axes.rows, &labels.rows, "row"), (&axes.cols, &labels.cols, "column")] {
        if ticks.len() < labels.len() {
            notes.push(format!("Showing {} of {} {noun} labels.", ticks.len(), grouped(labels.len())));
        }
    }
    (picture, Area { x: right, y: top, width: 10.0, height: (bottom - top).clamp(44.0, 320.0) }, block)
}

/// Writes a word in each cell of a facet, in black or white as suits the colour `behind` it.
fn write_words(
    picture: &mut Picture,
    area: Area,
    stack: &Stack,
    words: &[String],
    behind: impl Fn(usize, usize) -> color::Rgb,
) {
    let (width, height) = (area.width / stack.cols as f64, area.height / stack.rows as f64);
    for ink in ["#000", "#fff"] {
        picture.body += &format!("<g fill='{ink}' text-anchor='middle'>");
        for (place, word) in words.iter().enumerate().filter(|(_, word)| !word.is_empty()) {
            let (row, col) = (place / stack.cols, place % stack.cols);
            if behind(row, col).ink() == ink {
                picture.text(
                    (area.x + (col as f64 + 0.5) * width, area.y + (row as f64 + 0.5) * height),
                    Anchor::Start,
                    word,
                );
            }
        }
        picture.body += "</g>";
    }
}

/// The pixels alone, as a file.
pub(crate) fn png(summary: &Summary, scale: &Scale) -> Vec<u8> {
    let matrices = Matrices::new(summary, true);
    let (stored, facets) = (&matrices.stored, matrices.stack.facets().min(1024));
    let across = mosaic::columns(&matrices.stack).unwrap_or_else(|| balanced(facets, facets.isqrt() + 1));
    let side = (4096 / across.max(facets / across)) as f64;
    let block = block_size(stored, (side, side), usize::MAX, usize::MAX);
    let palette = scale.palette();
    let tiles: Vec<Raster> =
        (0..facets).map(|facet| raster(&pool(&matrices, facet, block), scale, &palette)).collect();
    Raster::tiled(&tiles, across, (512 / (across * stored.cols.max(stored.rows))).max(1)).png()
}

/// How many of `count` things go in a row of at most `most`, so that rows are about as long as each other.
pub(crate) fn balanced(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most.max(1)))
}

/// How many of `count` facets in a row make their cells largest within `size`.
fn roomiest(stack: &Stack, count: usize, (width, height): (f64, f64)) -> usize {
    let cell = |&across: &usize| {
        (width / across as f64 / stack.cols as f64)
            .min(height / count.div_ceil(across) as f64 / stack.rows as f64)
    };
    balanced(count, (1..=count).max_by(|a, b| cell(a).total_cmp(&cell(b))).unwrap_or(1))
}

/// The width and height of one facet on the page. `across` is how many are in a row, if that is settled.
fn facet_size(
    stack: &Stack,
    look: &Look,
    facets: usize,
    across: Option<usize>,
    most_labels: usize,
) -> (f64, f64) {
    let usual: (f64, f64) = match facets {
        1 => (560.0, 320.0),
        2 => (280.0, 260.0),
        3..=6 => (200.0, 200.0),
        7..=12 => (140.0, 140.0),
        _ => (84.0, 84.0),
    };
    let share = |total: f64, parts: usize| ((total + GAP) / parts as f64 - GAP).floor().max(16.0);
    let (most_width, most_height) = match (look.size.or(look.bounds), across) {
        (Some((width, height)), Some(across)) => {
            (share(width, across), share(height, facets.div_ceil(across)))
        }
        (None, Some(across)) => (usual.0.min(share(PAGE_WIDTH - 80.0, across)), usual.1),
        (_, None) => usual,
    };
    if look.size.is_some() {
        return (most_width, most_height);
    }
    let (cols, rows) = (stack.cols as f64, stack.rows as f64);
    let zoom = (most_width / cols).min(most_height / rows).min(32.0);
    // Whole pixels keep all cells the same size.
    let zoom = if zoom >= 1.0 { (zoom + 0.3).floor() } else { zoom };
    let side = |len: f64, labels: &[String]| {
        let for_labels =
            labels.len().min(most_labels).min(if facets <= 2 { 100 } else { 32 }) as f64 * (LINE - 1.0);
        (len * zoom).max((len * 28.0).min(most_height / 3.0)).max(for_labels).round()
    };
    (side(cols, &look.labels.cols), side(rows, &look.labels.rows))
}

/// The rows and columns of elements in a cell, so that every cell gets a pixel. There are at most `exact`
/// cells of one element, or `pooled` of several.
pub(super) fn block_size(
    stored: &Stack,
    (width, height): (f64, f64),
    exact: usize,
    pooled: usize,
) -> (usize, usize) {
    let mut block = (stored.rows.div_ceil(height as usize), stored.cols.div_ceil(width as usize));
    loop {
        let most = if block == (1, 1) { exact } else { pooled };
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
pub(super) fn ring_specials(picture: &mut Picture, area: Area, cells: &Cells) {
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
