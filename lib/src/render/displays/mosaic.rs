//! Many facets in rows and columns that follow a tensor's leading axes, such as layers by heads.

use super::heatmap::{Facets, block_size, ring_specials};
use crate::render::draw::picture::{Anchor, Area, Picture, Pixels, Raster, text_width};
use crate::render::summary::excerpt::{Stack, unravel};

const MAX_ACROSS: usize = 32;
const MAX_DOWN: usize = 48;
/// The bytes of a mosaic apart from its pixels.
const FRAME_BYTES: usize = 3000;

/// How many facets go in a row, if the stack has two or more leading axes and is not too large.
pub(super) fn columns(stack: &Stack) -> Option<usize> {
    let across = *stack.leading().last()?;
    let down = stack.facets() / across;
    ((2..=MAX_ACROSS).contains(&across) && (2..=MAX_DOWN).contains(&down)).then_some(across)
}

/// All the facets as one raster, which takes far less room than one for each. Returns the picture, the place
/// for its legend, and the elements in a cell.
pub(super) fn draw(
    facets: &Facets,
    across: usize,
    size: Option<(f64, f64)>,
    room: usize,
) -> (Picture, Area, (usize, usize)) {
    let (stack, stored) = (&facets.matrices.stack, &facets.matrices.stored);
    let down = stack.facets() / across;
    let (most_width, most_height) = size.unwrap_or((504.0, 504.0));
    let (most_width, most_height) =
        ((most_width / across as f64).floor(), (most_height / down as f64).floor());
    let zoom = (most_width / stack.cols as f64).min(most_height / stack.rows as f64).min(32.0);
    let zoom = if zoom >= 2.0 { zoom.floor() } else { zoom };
    let side = |len: usize, most: f64| (len as f64 * zoom).max(most.min(16.0)).max(1.0).round();
    let (width, height) = (side(stack.cols, most_width), side(stack.rows, most_height));
    let cells = room.saturating_sub(FRAME_BYTES + 110 * (across + down)) * 4 / 5 / stack.facets();
    let block = block_size(stored, (width, height), cells, cells);

    let outer = &stack.leading()[..stack.leading().len() - 1];
    let name = |row: usize| unravel(row, outer).iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let whole = Area {
        x: text_width(&name(down - 1)).ceil() + 8.0,
        y: 6.0,
        width: width * across as f64,
        height: height * down as f64,
    };
    let mut picture = Picture::new(whole.x + whole.width, whole.y + whole.height + 18.0);
    let (mut tiles, mut rings) = (Vec::new(), Picture::default());
    for facet in 0..stack.facets() {
        let (cells, scale) = facets.pooled(facet, block);
        let (x, y) = (whole.x + (facet % across) as f64 * width, whole.y + (facet / across) as f64 * height);
        if rings.body.len() < FRAME_BYTES {
            ring_specials(&mut rings, Area { x, y, width, height }, &cells);
        }
        let bytes = cells.values.iter().map(|&value| scale.level(value)).collect();
        tiles.push(Raster { width: cells.cols, height: cells.rows, pixels: Pixels::Gray, bytes });
    }
    let pixels = Pixels::Palette(facets.scale.palette());
    picture.raster(whole, &Raster { pixels, ..Raster::tiled(&tiles, across, 1) });

    let mut rules = String::new();
    let every = |pitch: f64, needed: f64| (needed / pitch).ceil() as usize;
    for row in 0..down {
        let y = whole.y + row as f64 * height;
        rules += &format!("M{} {y}h{}", whole.x, whole.width);
        if row % every(height, 11.0) == 0 {
            picture.text((whole.x - 6.0, y + height / 2.0), Anchor::End, &name(row));
        }
    }
    for col in 0..across {
        let x = whole.x + col as f64 * width;
        rules += &format!("M{x} {}v{}", whole.y, whole.height);
        if col % every(width, 16.0) == 0 {
            picture.text((x + width / 2.0, whole.y + whole.height + 10.0), Anchor::Middle, &col.to_string());
        }
    }
    picture.body += &format!(
        "<path d='{rules}' stroke='{}' stroke-width='1.5'/>{}",
        crate::render::draw::color::MUTED,
        rings.body
    );
    let bar = Area {
        x: whole.x + whole.width + 14.0,
        width: 10.0,
        height: whole.height.clamp(44.0, 320.0),
        ..whole
    };
    (picture, bar, block)
}
