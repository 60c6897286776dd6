//! Shrinks a matrix to the cells of a heatmap without hiding what matters.
//!
//! A mean would flatten noise and a maximum would exaggerate it. So a cell shows one element of its block,
//! unless the block holds a NaN, an infinity or an outlier: then it shows that.

use super::excerpt::Stack;
use super::stats::{CHUNK, mix};
use super::summary::Summary;

/// How many deviations from the mean make an outlier.
const OUTLIER: f64 = 5.0;

/// The cells of one matrix, in row-major order.
pub(super) struct Cells {
    pub rows: usize,
    pub cols: usize,
    pub values: Vec<f64>,
}

/// Pools matrix `facet` of a tensor in blocks of `height` by `width` elements.
pub(super) fn pool(summary: &Summary, facet: usize, (height, width): (usize, usize)) -> Cells {
    let source = &summary.source;
    let stored = Stack::new(source.shape());
    let start = source.flat(&Stack::new(&source.tensor.shape()).index(facet, 0, 0));
    let (rows, cols) = (stored.rows.div_ceil(height), stored.cols.div_ceil(width));

    // The pick moves from block to block: at a fixed place, fine stripes would look like a flat colour.
    let pick = |block: usize, size: usize, len: usize, random: u64| {
        block * size + ((u64::from(random as u32) * size.min(len - block * size) as u64) >> 32) as usize
    };
    let mut places = Vec::with_capacity(rows * cols);
    for row in 0..rows {
        places.extend((0..cols).map(|col| {
            let random = mix((row * cols + col) as u64);
            start
                + pick(row, height, stored.rows, random) * stored.cols
                + pick(col, width, stored.cols, random >> 32)
        }));
    }
    let mut values = source.read(|elements| elements.gather(&places));
    if height * width == 1 {
        return Cells { rows, cols, values };
    }

    let (mean, limit) = summary.stats.finite.as_ref().map_or((0.0, 0.0), |f| (f.mean, f.std * OUTLIER));
    let end = start + stored.rows * stored.cols;
    source.read(|elements| {
        let mut buffer = [0.0; CHUNK];
        for chunk in start / CHUNK..end.div_ceil(CHUNK) {
            let span = &summary.stats.spans[chunk];
            if span.all_finite && (span.max - mean).max(mean - span.min) <= limit {
                continue;
            }
            let (mut place, stop) = (start.max(chunk * CHUNK), end.min((chunk + 1) * CHUNK));
            while place < stop {
                let (row, col) = ((place - start) / stored.cols, (place - start) % stored.cols);
                let run = &mut buffer[..(stop - place).min(stored.cols - col)];
                elements.floats(place, run);
                let cells = &mut values[row / height * cols..][..cols];
                let (head, tail) = run.split_at(run.len().min(width - col % width));
                for (cell, block) in
                    cells[col / width..].iter_mut().zip([head].into_iter().chain(tail.chunks(width)))
                {
                    keep_oddest(cell, block, mean, limit);
                }
                place += run.len();
            }
        }
    });
    Cells { rows, cols, values }
}

/// Replaces `cell` by the element of `block` furthest from the mean, if that is beyond both it and `limit`.
fn keep_oddest(cell: &mut f64, block: &[f64], mean: f64, limit: f64) {
    // As bits, distances order as usual, with NaN beyond infinity.
    let distance = |value: f64| (value - mean).abs().to_bits();
    let furthest = block.iter().map(|&value| distance(value)).max().unwrap_or(0);
    if furthest > distance(*cell).max(limit.to_bits()) {
        *cell = block.iter().copied().find(|&value| distance(value) == furthest).unwrap_or(*cell);
    }
}
