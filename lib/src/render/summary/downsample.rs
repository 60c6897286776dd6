//! Shrinks a matrix to the cells of a heatmap without hiding what matters.
//!
//! A mean would flatten noise and a maximum would exaggerate it. So a cell shows one element of its block,
//! unless the block holds a NaN, an infinity or an outlier: then it shows that.

use std::ops::Range;

use super::excerpt::{Stack, unravel};
use super::facts::Summary;
use super::remote;
use super::source::Elements;
use super::stats::Span;
use super::weights::{CHUNK, mix};
use crate::base::parallel::for_chunks;
use crate::base::simd::simd;

/// How many deviations from the mean make an outlier.
const OUTLIER: f64 = 5.0;

/// The cells of one matrix, in row-major order.
pub(crate) struct Cells {
    pub rows: usize,
    pub cols: usize,
    pub values: Vec<f64>,
}

/// A tensor as the matrices of a heatmap.
pub(crate) struct Matrices<'a> {
    summary: &'a Summary,
    /// The shape that is drawn.
    pub shape: Vec<usize>,
    pub stack: Stack,
    /// The same for the distinct elements.
    pub stored: Stack,
}

impl<'a> Matrices<'a> {
    /// With `squeeze`, axes of size 1 are dropped if they would make a stack of mere rows or columns.
    pub fn new(summary: &'a Summary, squeeze: bool) -> Self {
        let dims = summary.tensor().dims();
        let squeeze = squeeze && matches!(dims, [_, .., 1, _] | [_, .., _, 1]);
        let kept = |shape: &[usize]| -> Vec<usize> {
            shape.iter().zip(dims).filter(|&(_, &len)| len > 1 || !squeeze).map(|(&len, _)| len).collect()
        };
        let shape = kept(dims);
        Self { summary, stack: Stack::new(&shape), stored: Stack::new(&kept(summary.source.shape())), shape }
    }
}

/// Pools one matrix in blocks of `height` by `width` elements.
pub(crate) fn pool(matrices: &Matrices, facet: usize, (height, width): (usize, usize)) -> Cells {
    let Matrices { summary, stack, stored, .. } = matrices;
    let source = &summary.source;
    let start = source.flat(&unravel(facet * stack.rows * stack.cols, source.tensor.dims()));
    let (rows, cols) = (stored.rows.div_ceil(height), stored.cols.div_ceil(width));

    // The element of each block at a share of its height and width, given as two 32-bit fractions.
    let sample = |shares: fn(u64) -> u64| {
        let pick = |block: usize, size: usize, len: usize, share: u64| {
            block * size + ((u64::from(share as u32) * size.min(len - block * size) as u64) >> 32) as usize
        };
        let place = |(row, col): (usize, usize)| {
            let shares = shares((row * cols + col) as u64);
            let row = pick(row, height, stored.rows, shares);
            start + row * stored.cols + pick(col, width, stored.cols, shares >> 32)
        };
        let blocks = (0..rows).flat_map(|row| (0..cols).map(move |col| (row, col)));
        source.gather(&blocks.map(place).collect::<Vec<_>>())
    };
    let mut values = sample(|_| 0x8000_0000_8000_0000);
    if height * width == 1 {
        return Cells { rows, cols, values };
    }

    // The centres alone would turn fine stripes into a flat colour, and random picks alone make smooth data
    // grainy.
    let (mean, std) = summary.stats.finite.as_ref().map_or((0.0, 0.0), |finite| (finite.mean, finite.std));
    for (centre, random) in values.iter_mut().zip(sample(mix)) {
        if (random - *centre).abs() > std / 2.0 {
            *centre = random;
        }
    }

    let usual = Usual { mean, limit: std * OUTLIER };
    if let Some(remote) = source.remote() {
        let matrix =
            remote.flatten().narrow(0, start, stored.rows * stored.cols).view([stored.rows, stored.cols]);
        for (cell, extremes) in values.iter_mut().zip(remote::block_extremes(&matrix, (height, width))) {
            usual.keep_oddest(cell, &extremes);
        }
    } else {
        source.read(|elements| {
            for_chunks(&mut values, cols, &|first_cell, cells| {
                let first_row = first_cell / cols * height;
                for row in first_row..stored.rows.min(first_row + height) {
                    let row = start + row * stored.cols..start + (row + 1) * stored.cols;
                    usual.search_row(elements, &summary.stats.spans, row, cells, width);
                }
            });
        });
    }
    Cells { rows, cols, values }
}

/// The values that are no outliers: those within `limit` of `mean`.
#[derive(Clone, Copy)]
struct Usual {
    mean: f64,
    limit: f64,
}

impl Usual {
    /// Offers each run of `width` elements of `row` to its cell, skipping the chunks with nothing unusual.
    fn search_row(
        self,
        elements: Elements,
        spans: &[Span],
        row: Range<usize>,
        cells: &mut [f64],
        width: usize,
    ) {
        let first = row.start / CHUNK;
        for (chunk, &Span { min, max, all_finite }) in (first..row.end.div_ceil(CHUNK)).zip(&spans[first..]) {
            if all_finite && (max - self.mean).max(self.mean - min) <= self.limit {
                continue;
            }
            let (start, end) = (row.start.max(chunk * CHUNK), row.end.min((chunk + 1) * CHUNK));
            let col = start - row.start;
            // Nothing is odder than a NaN.
            if !all_finite
                && cells[col / width..(end - row.start).div_ceil(width)].iter().all(|cell| cell.is_nan())
            {
                continue;
            }
            let run = &mut [0.0; CHUNK][..end - start];
            elements.floats(start, run);
            let (head, tail) = run.split_at(run.len().min(width - col % width));
            let cells = &mut cells[col / width..];
            simd! {
                for (cell, block) in cells.iter_mut().zip([head].into_iter().chain(tail.chunks(width))) {
                    self.keep_oddest(cell, block);
                }
            }
        }
    }

    /// Replaces `cell` by the element of `block` furthest from the mean, if that is unusual and further than
    /// it.
    #[inline(always)]
    fn keep_oddest(self, cell: &mut f64, block: &[f64]) {
        if cell.is_nan() {
            return;
        }
        // As bits, distances order as usual, with NaN beyond infinity.
        let distance = |value: f64| (value - self.mean).abs().to_bits();
        let furthest = block.iter().fold(0, |furthest, &value| distance(value).max(furthest));
        if furthest > distance(*cell).max(self.limit.to_bits()) {
            *cell = block.iter().copied().find(|&value| distance(value) == furthest).unwrap_or(*cell);
        }
    }
}
