//! The digest of a large tensor of floats: sums over short segments, over the smaller values alone where
//! huge ones would drown them, and over the columns of a table. `docs/displays.md` specifies it.

use std::ops::Range;

use super::lanes::{LANES, across};
use super::source::Source;
use super::weights::{CHUNK, WEIGHTS, chunk_weight, mix};
use crate::DType;
use crate::base::simd::simd;

/// How many elements are looked at to find the levels.
const SAMPLE: usize = 256;
const MAX_LEVELS: usize = 3;
/// Sizes this many times apart, with none between them, are on different levels.
const GAP: f64 = 128.0;
/// Fewer sampled elements than this below a gap may just be the tail of those above.
const CROWD: usize = 8;
/// A table with more columns than this has no sums by column.
const MAX_COLUMNS: usize = 64;

/// Which sums a tensor's digest has.
pub(crate) struct Plan {
    pub sample: Vec<f64>,
    /// The elements in a segment: a power of two below `CHUNK`, or else a multiple of it.
    pub segment: usize,
    /// The first has every finite element, and each further one only smaller elements.
    pub levels: Vec<Level>,
    pub columns: Option<usize>,
    /// Whether sizes are summed too. Half types round so coarsely that only this sum shows a change of 1%.
    pub sums_sizes: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Level {
    /// Elements of this size or more count as zero.
    pub ceiling: f64,
    /// A power of two that keeps the squares of the others from overflowing or vanishing.
    pub scale: f64,
    /// How many of the larger elements are expected to fall below the ceiling by chance.
    pub strays: f64,
}

/// Sums over some scaled elements.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments {
    pub squares: f64,
    pub projection: f64,
    pub sizes: f64,
}

impl std::iter::Sum for Moments {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |total, part| Self {
            squares: total.squares + part.squares,
            projection: total.projection + part.projection,
            sizes: total.sizes + part.sizes,
        })
    }
}

/// The sums over one block.
#[derive(Default)]
pub(crate) struct BlockSums {
    /// For each level, the sums of each [`Plan::piece`].
    pub pieces: [Vec<Moments>; MAX_LEVELS],
    /// Squares, then projections. Entry `i` belongs to the column `i` modulo their number.
    pub columns: [Vec<f64>; 2],
}

/// The sums over a whole tensor.
pub(crate) struct Digest {
    pub plan: Plan,
    /// For each level, the sums of each segment.
    pub segments: Vec<Vec<Moments>>,
    pub columns: Vec<Moments>,
}

/// Elements from fixed pseudo-random places, or none if the tensor needs no digest.
pub(crate) fn sample(source: &Source) -> Vec<f64> {
    if !source.tensor.dtype().is_float() || source.tensor.numel() <= 8 {
        return Vec::new();
    }
    let len = source.len() as u64;
    let places: Vec<usize> = (0..len.min(SAMPLE as u64)).map(|draw| (mix(draw) % len) as usize).collect();
    source.gather(&places)
}

impl Plan {
    /// `extremes` are the least and greatest element of each block, which show what the sample misses.
    pub fn new(source: &Source, sample: Vec<f64>, extremes: &[f64], scale: f64) -> Self {
        let dtype = source.tensor.dtype();
        // The sums of `f64` take more digits, and need fewer segments to show a change.
        let shortest = source.len().div_ceil(if dtype == DType::F64 { 64 } else { 128 }).max(LANES);
        let mut levels = vec![Level { ceiling: f64::INFINITY, scale, strays: 0.0 }];
        levels.extend(lower_levels(&sample, extremes, source.len()));
        Self {
            sample,
            segment: shortest.next_multiple_of(shortest.next_power_of_two().min(CHUNK)),
            levels,
            columns: match *source.shape() {
                [.., _, columns @ 2..=MAX_COLUMNS] => Some(columns),
                _ => None,
            },
            sums_sizes: dtype.size() == 2,
        }
    }

    /// The elements that are summed at a time: a segment, or a chunk of one.
    pub fn piece(&self) -> usize {
        self.segment.min(CHUNK)
    }

    /// Adds a chunk, padded to whole lanes with NaN. `whole` has its squares and projection on the first level.
    pub fn add(&self, chunk: usize, values: &[f64], whole: Moments, sums: &mut BlockSums) {
        let weight = chunk_weight(chunk);
        for (number, (&level, pieces)) in self.levels.iter().zip(&mut sums.pieces).enumerate() {
            if number == 0 && self.piece() == CHUNK {
                let sizes = if self.sums_sizes {
                    simd! { sum_sizes(values, level) }
                } else {
                    0.0
                };
                pieces.push(Moments { sizes, ..whole });
                continue;
            }
            for (values, weights) in values.chunks(self.piece()).zip(WEIGHTS.chunks(self.piece())) {
                let [squares, projection] = simd! { sum_moments(values, weights, level) };
                let sizes = if self.sums_sizes {
                    simd! { sum_sizes(values, level) }
                } else {
                    0.0
                };
                pieces.push(Moments { squares, projection: projection * weight, sizes });
            }
        }
        if let Some(columns) = self.columns {
            let (level, first) = (self.levels[0], chunk * CHUNK % columns);
            let [squares, projections] = sums.columns.each_mut().map(|sums| {
                sums.resize(CHUNK + columns, 0.0);
                &mut sums[first..]
            });
            simd! {
                let inputs = values.iter().zip(&WEIGHTS);
                for ((square, projection), (&value, own)) in squares.iter_mut().zip(projections).zip(inputs) {
                    let value = level.admit(value);
                    *square += value * value;
                    *projection += value * own * weight;
                }
            }
        }
    }

    pub fn finish(self, blocks: &[&BlockSums]) -> Digest {
        let segments = (0..self.levels.len()).map(|level| {
            let pieces: Vec<Moments> =
                blocks.iter().flat_map(|block| &block.pieces[level]).copied().collect();
            pieces.chunks(self.segment / self.piece()).map(|parts| parts.iter().copied().sum()).collect()
        });
        let mut columns = vec![Moments::default(); self.columns.unwrap_or(0)];
        let width = columns.len().max(1);
        for BlockSums { columns: [squares, projections], .. } in blocks {
            for (squares, projections) in squares.chunks(width).zip(projections.chunks(width)) {
                for (column, (square, projection)) in columns.iter_mut().zip(squares.iter().zip(projections))
                {
                    column.squares += square;
                    column.projection += projection;
                }
            }
        }
        Digest { segments: segments.collect(), columns, plan: self }
    }
}

impl Level {
    /// The element scaled, or zero if it is too large or not a number.
    #[inline(always)]
    fn admit(self, value: f64) -> f64 {
        if value.abs() < self.ceiling { value * self.scale } else { 0.0 }
    }
}

/// A level below each wide gap in the sizes of the elements, from the top down.
fn lower_levels(sample: &[f64], extremes: &[f64], len: usize) -> Vec<Level> {
    let descending = |values: &[f64]| {
        let mut sizes: Vec<f64> = values.iter().filter(|x| x.is_normal()).map(|x| x.abs()).collect();
        sizes.sort_unstable_by_key(|size| std::cmp::Reverse(size.to_bits()));
        sizes
    };
    let sizes = descending(&[sample, extremes].concat());
    let sampled =
        |range: Range<f64>| sample.iter().filter(|x| x.is_normal() && range.contains(&x.abs())).count();

    let (mut levels, mut top) = (Vec::new(), 0);
    for below in 1..sizes.len() {
        if sizes[below - 1] < GAP * sizes[below] || levels.len() + 1 == MAX_LEVELS {
            continue;
        }
        // Values of nearly one size, such as masks and timestamps, never come near zero.
        let is_plateau = sizes[top] <= 4.0 * sizes[below - 1];
        let ceiling = (sizes[below].log2().ceil() + 3.0).exp2();
        if !is_plateau && sampled(0.0..ceiling) < CROWD {
            continue;
        }
        let share = sampled(ceiling..f64::INFINITY) as f64 / sample.len() as f64;
        let strays = if is_plateau { 0.0 } else { share * len as f64 * ceiling / sizes[(top + below) / 2] };
        levels.push(Level { ceiling, scale: ceiling.recip(), strays });
        top = below;
    }
    levels
}

#[inline(always)]
fn sum_moments(values: &[f64], weights: &[f64], level: Level) -> [f64; 2] {
    let [mut squares, mut projection] = [[0.0; LANES]; 2];
    for (group, weights) in values.as_chunks::<LANES>().0.iter().zip(weights.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            let value = level.admit(group[lane]);
            squares[lane] += value * value;
            projection[lane] += value * weights[lane];
        }
    }
    [across(squares, |a, b| a + b), across(projection, |a, b| a + b)]
}

#[inline(always)]
fn sum_sizes(values: &[f64], level: Level) -> f64 {
    let mut sizes = [0.0; LANES];
    for group in values.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            let size = group[lane].abs();
            sizes[lane] += if size < level.ceiling { size } else { 0.0 };
        }
    }
    across(sizes, |a, b| a + b) * level.scale
}
