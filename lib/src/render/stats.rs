//! Statistics over all of a tensor's elements, and the digest by which notebook tests compare it.
//!
//! One pass finds the range and a second does the rest. Work is cut by position alone, so that results do not
//! depend on the number of threads.

use std::ops::Range;

use super::number::Value;
use super::source::{Elements, Source};
use crate::parallel::map_ranges;
use crate::simd::simd;
use crate::{DType, Scalar};

/// The elements handled at a time. It is part of the stored format, as are `MAX_BLOCKS`, `mix` and `weight`.
pub(super) const CHUNK: usize = 1024;
const MAX_BLOCKS: usize = 16;
/// Sums run in this many independent lanes, which lets the compiler vectorise them.
const LANES: usize = 16;
/// The bin of a value that is in none.
const NO_BIN: u8 = u8::MAX;
pub(super) const MAX_BINS: usize = NO_BIN as usize;

pub(super) struct Stats {
    pub finite: Option<Finite>,
    pub nan: Option<Tally>,
    pub inf: Option<Tally>,
    /// One for each chunk.
    pub spans: Vec<Span>,
    pub blocks: Vec<Block>,
}

/// Statistics of the finite elements.
pub(super) struct Finite {
    pub count: usize,
    pub min: Value,
    pub max: Value,
    pub mean: f64,
    /// With Bessel's correction, as `Tensor::std` has it.
    pub std: f64,
    pub histogram: Histogram,
}

/// Counts in equal bins from `low` to `high`.
pub(super) struct Histogram {
    pub low: f64,
    pub high: f64,
    pub counts: Vec<usize>,
}

/// The histogram that is wanted.
#[derive(Clone, Copy)]
pub(super) struct Binning {
    pub bins: usize,
    pub range: Option<(f64, f64)>,
}

impl Default for Binning {
    fn default() -> Self {
        Self { bins: 16, range: None }
    }
}

/// How many elements are of some kind, and the position in the source of the first.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    pub count: usize,
    pub first: usize,
}

/// The least and greatest elements of a chunk that are finite.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub min: f64,
    pub max: f64,
    pub all_finite: bool,
}

/// The digest of a run of elements.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    pub start: usize,
    pub len: usize,
    pub hash: u64,
    pub norm: f64,
    pub projection: f64,
}

impl Block {
    /// The digest of this run and the next together.
    pub fn join(self, next: Self) -> Self {
        Self {
            start: self.start,
            len: self.len + next.len,
            hash: self.hash.wrapping_add(next.hash),
            norm: self.norm.hypot(next.norm),
            projection: self.projection + next.projection,
        }
    }
}

impl Stats {
    pub fn new(source: &Source, binning: Binning) -> Self {
        if source.len() == 0 {
            return Self { finite: None, nan: None, inf: None, spans: Vec::new(), blocks: Vec::new() };
        }
        source.read(|elements| Self::of(elements, source.len(), source.repeats(), binning))
    }

    fn of(elements: Elements, len: usize, repeats: usize, binning: Binning) -> Self {
        let block_len = len.div_ceil(MAX_BLOCKS).next_multiple_of(16 * CHUNK);
        let surveys = map_ranges(len, block_len, |range| Survey::new(elements, range));
        let total = |kind: fn(&Survey) -> Option<Tally>| {
            let count = surveys.iter().filter_map(kind).map(|tally| tally.count * repeats).sum();
            surveys.iter().find_map(kind).map(|tally| Tally { count, ..tally })
        };
        let (nan, inf) = (total(|survey| survey.nan), total(|survey| survey.inf));
        let count = len * repeats - nan.iter().chain(&inf).map(|tally| tally.count).sum::<usize>();
        let spans: Vec<Span> = surveys.iter().flat_map(|survey| &survey.spans).copied().collect();
        let (min, max) = match count {
            0 => (0.0, 0.0),
            _ => spans
                .iter()
                .fold((f64::MAX, f64::MIN), |(min, max), span| (min.min(span.min), max.max(span.max))),
        };

        let frame = Frame::new((min, max), binning, elements.dtype);
        let sums = map_ranges(len, block_len, |range| Sums::new(elements, range, &spans, &frame));
        let blocks = (surveys.iter().zip(&sums))
            .map(|(survey, sums)| Block {
                start: survey.range.start,
                len: survey.range.len(),
                hash: survey.hash,
                norm: sums.squares.sqrt() / frame.scale,
                projection: sums.projection / frame.scale,
            })
            .collect();

        let finite = (count > 0).then(|| {
            let average =
                |term: fn(&Sums) -> f64| sums.iter().map(term).sum::<f64>() / (count / repeats) as f64;
            let mean = average(|sums| sums.values).clamp(min * frame.scale, max * frame.scale);
            let variance = (average(|sums| sums.deviations) - average(|sums| sums.offsets).powi(2)).max(0.0);
            let exact = |wide: Option<i64>, value| match elements.dtype {
                DType::Bool => Value::Bool(value != 0.0),
                dtype if dtype.is_float() => Value::new(Scalar::Float(value), dtype),
                _ => Value::Int(wide.unwrap_or(value as i64)),
            };
            let in_bin = |bin: usize| sums.iter().map(|sums| sums.counts[bin] * repeats).sum();
            Finite {
                count,
                min: exact(surveys.iter().filter_map(|survey| survey.wide).map(|wide| wide.0).min(), min),
                max: exact(surveys.iter().filter_map(|survey| survey.wide).map(|wide| wide.1).max(), max),
                mean: mean / frame.scale,
                std: (variance * count as f64 / (count - 1).max(1) as f64).sqrt() / frame.scale,
                histogram: Histogram {
                    low: frame.low,
                    high: frame.high,
                    counts: (0..frame.bins).map(in_bin).collect(),
                },
            }
        });
        Self { finite, nan, inf, spans, blocks }
    }
}

/// Calls `visit` with the number, the length and the values of each chunk of `range`. The values are padded to
/// whole lanes with NaN.
fn for_chunks(elements: Elements, range: Range<usize>, mut visit: impl FnMut(usize, usize, &[f64])) {
    /// On a cache line, so that no vector straddles two.
    #[repr(align(64))]
    struct Buffer([f64; CHUNK]);
    let buffer = &mut Buffer([f64::NAN; CHUNK]).0;
    for start in range.clone().step_by(CHUNK) {
        let len = CHUNK.min(range.end - start);
        elements.floats(start, &mut buffer[..len]);
        buffer[len..].fill(f64::NAN);
        visit(start / CHUNK, len, &buffer[..len.next_multiple_of(LANES)]);
    }
}

/// What the first pass finds in a block.
struct Survey {
    range: Range<usize>,
    spans: Vec<Span>,
    nan: Option<Tally>,
    inf: Option<Tally>,
    /// The exact range of `i64` elements.
    wide: Option<(i64, i64)>,
    hash: u64,
}

impl Survey {
    fn new(elements: Elements, range: Range<usize>) -> Self {
        let mut survey =
            Self { range: range.clone(), spans: Vec::new(), nan: None, inf: None, wide: None, hash: 0 };
        for_chunks(elements, range, |chunk, len, padded| {
            let (span, values) = (span(padded), &padded[..len]);
            let hash = if let Some(wide) = elements.wide_integers(chunk * CHUNK, len) {
                let known = survey.wide.unwrap_or((i64::MAX, i64::MIN));
                survey.wide =
                    Some(simd! { wide.iter().fold(known, |(min, max), &x| (min.min(x), max.max(x))) });
                hash(wide, |value| value as u64)
            } else if !elements.dtype.is_float() {
                hash(values, |value| value.to_bits() ^ (value.to_bits() >> 32))
            } else if span.all_finite {
                0
            } else {
                tally(&mut survey.nan, chunk, values, f64::is_nan);
                tally(&mut survey.inf, chunk, values, f64::is_infinite);
                hash(values, |x| {
                    u64::from(!x.is_finite()) + u64::from(x.is_infinite()) + u64::from(x == f64::INFINITY)
                })
            };
            survey.hash = survey.hash.wrapping_add(hash.wrapping_mul(mix(chunk as u64) | 1));
            survey.spans.push(span);
        });
        survey
    }
}

fn span(values: &[f64]) -> Span {
    #[inline(always)]
    fn extremes(values: &[f64], keep: impl Fn(f64) -> f64) -> Span {
        let (mut min, mut max, mut zero) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES], [0.0; LANES]);
        for group in values.as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                let value = keep(group[lane]);
                min[lane] = if value < min[lane] { value } else { min[lane] };
                max[lane] = if value > max[lane] { value } else { max[lane] };
                zero[lane] += group[lane] * 0.0;
            }
        }
        Span {
            min: across(min, |a, b| if a < b { a } else { b }),
            max: across(max, |a, b| if a > b { a } else { b }),
            all_finite: across(zero, |a, b| a + b) == 0.0,
        }
    }
    let span = simd! { extremes(values, |value| value) };
    if span.all_finite {
        span
    } else {
        simd! { extremes(values, |value| value + value * 0.0) }
    }
}

/// Combines the lanes in pairs.
#[inline(always)]
fn across(mut lanes: [f64; LANES], combine: impl Fn(f64, f64) -> f64) -> f64 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

fn tally(tally: &mut Option<Tally>, chunk: usize, values: &[f64], is_kind: impl Fn(f64) -> bool + Copy) {
    let count = simd! { values.iter().filter(|&&value| is_kind(value)).count() };
    if count > 0 {
        let first = || chunk * CHUNK + values.iter().take_while(|&&value| !is_kind(value)).count();
        tally.get_or_insert_with(|| Tally { count: 0, first: first() }).count += count;
    }
}

/// A sum with odd weights, which any single change alters.
fn hash<T: Copy>(values: &[T], bits: impl Fn(T) -> u64) -> u64 {
    let term = |(&value, weight): (&T, &f64)| bits(value).wrapping_mul(weight.to_bits() | 1);
    simd! { values.iter().zip(&WEIGHTS).map(term).fold(0, u64::wrapping_add) }
}

/// What the second pass needs from the first.
struct Frame {
    /// A power of two that brings all values near 1, so that their squares neither overflow nor vanish.
    scale: f64,
    /// The scaled value about which deviations are summed.
    centre: f64,
    low: f64,
    high: f64,
    bins: usize,
}

impl Frame {
    fn new((min, max): (f64, f64), Binning { bins, range }: Binning, dtype: DType) -> Self {
        let scale = (-min.abs().max(max.abs()).log2().ceil().clamp(-1000.0, 1000.0)).exp2();
        let (low, high, bins) = match range {
            Some((low, high)) => (low, high, bins),
            // Each bin holds as many whole numbers as the next, or the histogram would be a comb.
            None if !dtype.is_float() && min.abs().max(max.abs()) < 1e15 => {
                let width = ((max - min + 1.0) / bins as f64).ceil();
                let bins = ((max - min + 1.0) / width).ceil();
                (min - 0.5, min - 0.5 + bins * width, bins as usize)
            }
            None => (min, max, if min == max { 1 } else { bins }),
        };
        Self { scale, centre: (min * scale + max * scale) / 2.0, low, high, bins }
    }
}

/// What the second pass sums over the scaled, finite elements of a block.
#[derive(Default)]
struct Sums {
    values: f64,
    squares: f64,
    /// Of distances from the frame's centre, and of their squares.
    offsets: f64,
    deviations: f64,
    projection: f64,
    counts: Vec<usize>,
}

impl Sums {
    fn new(elements: Elements, range: Range<usize>, spans: &[Span], frame: &Frame) -> Self {
        let mut sums = Self { counts: vec![0; frame.bins], ..Self::default() };
        for_chunks(elements, range, |chunk, _, values| {
            let [total, squares, offsets, deviations, projection] = match spans[chunk].all_finite {
                true => simd! { moments(values, frame, |_| true) },
                false => simd! { moments(values, frame, f64::is_finite) },
            };
            sums.values += total;
            sums.squares += squares;
            sums.offsets += offsets;
            sums.deviations += deviations;
            sums.projection += projection * weight((CHUNK + chunk) as u64);
            count_bins(values, frame, &mut sums.counts);
        });
        sums
    }
}

#[inline(always)]
fn moments(values: &[f64], frame: &Frame, counts: impl Fn(f64) -> bool) -> [f64; 5] {
    let [mut total, mut squares, mut offsets, mut deviations, mut projection] = [[0.0; LANES]; 5];
    for (group, weights) in values.as_chunks::<LANES>().0.iter().zip(WEIGHTS.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            let scaled = group[lane] * frame.scale;
            let (value, offset) =
                if counts(group[lane]) { (scaled, scaled - frame.centre) } else { (0.0, 0.0) };
            total[lane] += value;
            squares[lane] += value * value;
            offsets[lane] += offset;
            deviations[lane] += offset * offset;
            projection[lane] += value * weights[lane];
        }
    }
    [total, squares, offsets, deviations, projection].map(|lanes| across(lanes, |a, b| a + b))
}

/// Finds each value's bin as a byte, then counts each byte: both steps vectorise, as scattered increments do not.
fn count_bins(values: &[f64], frame: &Frame, counts: &mut [usize]) {
    /// Adding this leaves the nearest whole number in the low bits of a float.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let Frame { scale, low, high, .. } = *frame;
    let (origin, last) = (low * scale, (frame.bins - 1) as f64);
    let per_bin = frame.bins as f64 / (high * scale - origin).max(f64::MIN_POSITIVE * 256.0);
    simd! {
        let mut bins = [NO_BIN; CHUNK];
        for (bin, &value) in bins.iter_mut().zip(values) {
            // Just short of a half, so that a value on an edge rounds into the bin above it.
            let position = (value * scale - origin) * per_bin - 0.499_999_999;
            let whole = (if position < last { position } else { last } + ROUNDER).to_bits() as u8;
            *bin = if value >= low && value <= high { whole } else { NO_BIN };
        }
        for (bin, count) in counts.iter_mut().enumerate() {
            let mut lanes = [0u8; 64];
            for group in bins.as_chunks::<64>().0 {
                for lane in 0..64 {
                    lanes[lane] += u8::from(group[lane] == bin as u8);
                }
            }
            *count += lanes.iter().map(|&hits| u32::from(hits)).sum::<u32>() as usize;
        }
    }
}

/// Scrambles a counter: the output step of SplitMix64.
pub(super) const fn mix(counter: u64) -> u64 {
    let bits = counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A pseudo-random number of either sign, from 0.71 to 1 in size, so that a product of two is at least a half.
const fn weight(counter: u64) -> f64 {
    let bits = mix(counter);
    let size = 0.71 + 0.29 * (bits >> 11) as f64 / (1u64 << 53) as f64;
    if bits & 1 == 0 { size } else { -size }
}

/// An element's weight in a projection is that of its place in its chunk, times that of the chunk.
static WEIGHTS: [f64; CHUNK] = {
    let (mut weights, mut place) = ([0.0; CHUNK], 0);
    while place < CHUNK {
        weights[place] = weight(place as u64);
        place += 1;
    }
    weights
};
