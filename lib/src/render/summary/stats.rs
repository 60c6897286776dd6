//! Statistics over all of a tensor's elements, and the digest by which notebook tests compare it.
//!
//! One pass finds the range and a second does the rest. Work is cut by position alone, so that results do not
//! depend on the number of threads.

use std::ops::Range;

use super::digest::{self, BlockSums, Digest, Plan};
use super::remote;
use super::source::Source;
use super::weights::CHUNK;
use crate::base::parallel::map_ranges;
use crate::render::draw::number::{ExactValue, brief, within};
use crate::{DType, Scalar};

/// Part of the stored format.
const MAX_BLOCKS: usize = 16;
/// A bin's number fits a byte, with one value to spare.
pub(crate) const MAX_BINS: usize = 255;
/// Taken off a position before it is rounded to a bin, so that a value on an edge falls in the bin above.
pub(crate) const NEARLY_HALF: f64 = 0.499_999_999;

#[derive(Default)]
pub(crate) struct Stats {
    pub finite: Option<Finite>,
    pub nan: Option<Tally>,
    /// Of both signs.
    pub inf: Option<Tally>,
    pub pos_inf: Option<Tally>,
    pub neg_inf: Option<Tally>,
    /// One for each chunk of a source in main memory.
    pub spans: Vec<Span>,
    pub blocks: Vec<RunDigest>,
    /// Only floats have one, and only more than a handful of them.
    pub digest: Option<Digest>,
}

/// Statistics of the finite elements.
pub(crate) struct Finite {
    pub count: usize,
    pub min: ExactValue,
    pub max: ExactValue,
    pub mean: f64,
    /// With Bessel's correction, as `Tensor::std` has it.
    pub std: f64,
    pub histogram: Histogram,
}

impl Finite {
    /// The minimum, maximum, mean and deviation, for reading.
    pub fn spelled(&self) -> [String; 4] {
        let range = (self.min.to_f64(), self.max.to_f64());
        [self.min.within(range), self.max.within(range), within(self.mean, range), brief(self.std)]
    }
}

/// Counts in equal bins from `low` to `high`.
pub(crate) struct Histogram {
    pub low: f64,
    pub high: f64,
    pub counts: Vec<usize>,
}

/// The histogram that is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Binning {
    pub bins: usize,
    pub range: Option<(f64, f64)>,
}

impl Binning {
    /// The outer edges and the number of bins, for values from `min` to `max`.
    pub fn edges(self, (min, max): (f64, f64), are_whole: bool) -> (f64, f64, usize) {
        match self.range {
            Some((low, high)) => (low, high, self.bins),
            // Each bin holds as many whole numbers as the next, or the histogram would be a comb.
            None if are_whole && min.abs().max(max.abs()) < 1e15 => {
                let width = ((max - min + 1.0) / self.bins as f64).ceil();
                let bins = ((max - min + 1.0) / width).ceil();
                (min - 0.5, min - 0.5 + bins * width, bins as usize)
            }
            None => (min, max, if min == max { 1 } else { self.bins }),
        }
    }
}

impl Default for Binning {
    fn default() -> Self {
        Self { bins: 16, range: None }
    }
}

/// How many elements are of some kind, and the position in the source of the first.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub count: usize,
    pub first: usize,
}

/// The least and greatest elements of a chunk that are finite.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub min: f64,
    pub max: f64,
    pub all_finite: bool,
}

/// The digest of a run of elements.
#[derive(Clone, Copy, Default)]
pub(crate) struct RunDigest {
    pub start: usize,
    pub len: usize,
    pub hash: u64,
    pub norm: f64,
    pub projection: f64,
}

impl RunDigest {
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

type SecondPass<'a> = dyn Fn(&[Span], &Frame) -> Vec<Sums> + 'a;

impl Stats {
    pub fn new(source: &Source, binning: Binning) -> Self {
        if source.len() == 0 {
            return Self::default();
        }
        let (len, sample) = (source.len(), digest::sample(source));
        let block_len = len.div_ceil(MAX_BLOCKS).next_multiple_of(16 * CHUNK);
        if let Some(remote) = source.remote() {
            let ranges = || (0..len).step_by(block_len).map(|start| start..len.min(start + block_len));
            let surveys = ranges().map(|range| remote::survey(remote, range)).collect();
            return Self::combine(source, binning, sample, surveys, &|_, frame| {
                ranges().map(|range| remote::sums(remote, range, frame)).collect()
            });
        }
        source.read(|elements| {
            let surveys = map_ranges(len, block_len, |range| Survey::new(elements, range));
            Self::combine(source, binning, sample, surveys, &|spans, frame| {
                map_ranges(len, block_len, |range| Sums::new(elements, range, spans, frame))
            })
        })
    }

    /// Joins the blocks' results from the first pass, runs the second, and joins those.
    fn combine(
        source: &Source,
        binning: Binning,
        sample: Vec<f64>,
        surveys: Vec<Survey>,
        second_pass: &SecondPass,
    ) -> Self {
        let (len, repeats, dtype) = (source.len(), source.repeats(), source.tensor.dtype().to_real());
        let total = |kind: fn(&Survey) -> Option<Tally>| {
            let count = surveys.iter().filter_map(kind).map(|tally| tally.count * repeats).sum();
            surveys.iter().find_map(kind).map(|tally| Tally { count, ..tally })
        };
        let nan = total(|survey| survey.nan);
        let (pos_inf, neg_inf) = (total(|survey| survey.pos_inf), total(|survey| survey.neg_inf));
        let both = |a: Tally, b: Tally| Tally { count: a.count + b.count, first: a.first.min(b.first) };
        let inf = pos_inf.into_iter().chain(neg_inf).reduce(both);
        let count = len * repeats - nan.iter().chain(&inf).map(|tally| tally.count).sum::<usize>();
        let spans: Vec<Span> = surveys.iter().flat_map(|survey| &survey.spans).copied().collect();
        let (min, max) = match count {
            0 => (0.0, 0.0),
            _ => spans
                .iter()
                .fold((f64::MAX, f64::MIN), |(min, max), span| (min.min(span.min), max.max(span.max))),
        };

        let mut frame = Frame::new((min, max), binning, dtype);
        if !sample.is_empty() {
            let extremes: Vec<f64> = surveys.iter().flat_map(Survey::extremes).collect();
            frame.plan = Some(Plan::new(source, sample, &extremes, frame.scale));
        }
        let sums = second_pass(&spans, &frame);
        let blocks = (surveys.iter().zip(&sums))
            .map(|(survey, sums)| RunDigest {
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
            let exact = |wide: Option<i64>, value| match dtype {
                DType::Bool => ExactValue::Bool(value != 0.0),
                _ if dtype.is_float() => ExactValue::new(Scalar::Float(value), dtype),
                _ => ExactValue::Int(wide.unwrap_or(value as i64)),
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
        let digest =
            frame.plan.map(|plan| plan.finish(&Vec::from_iter(sums.iter().map(|sums| &sums.digest))));
        Self { finite, nan, inf, pos_inf, neg_inf, spans, blocks, digest }
    }
}

/// What the first pass finds in a block.
#[derive(Default)]
pub(crate) struct Survey {
    pub range: Range<usize>,
    pub spans: Vec<Span>,
    pub nan: Option<Tally>,
    pub pos_inf: Option<Tally>,
    pub neg_inf: Option<Tally>,
    /// The exact range of `i64` elements.
    pub wide: Option<(i64, i64)>,
    pub hash: u64,
}

impl Survey {
    fn extremes(&self) -> [f64; 2] {
        let widen = |[min, max]: [f64; 2], span: &Span| [min.min(span.min), max.max(span.max)];
        self.spans.iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
    }
}

/// What the second pass needs from the first.
pub(crate) struct Frame {
    /// A power of two that brings all values near 1, so that their squares neither overflow nor vanish.
    pub scale: f64,
    /// The scaled value about which deviations are summed.
    pub centre: f64,
    pub low: f64,
    pub high: f64,
    pub bins: usize,
    pub plan: Option<Plan>,
}

impl Frame {
    fn new((min, max): (f64, f64), binning: Binning, dtype: DType) -> Self {
        let scale = (-min.abs().max(max.abs()).log2().ceil().clamp(-1000.0, 1000.0)).exp2();
        let (low, high, bins) = binning.edges((min, max), !dtype.is_float());
        Self { scale, centre: (min * scale + max * scale) / 2.0, low, high, bins, plan: None }
    }

    /// The bins in one unit of the scaled values.
    pub fn per_bin(&self) -> f64 {
        self.bins as f64 / (self.high * self.scale - self.low * self.scale).max(f64::MIN_POSITIVE * 256.0)
    }
}

/// What the second pass sums over the scaled, finite elements of a block.
#[derive(Default)]
pub(crate) struct Sums {
    pub values: f64,
    pub squares: f64,
    /// Of distances from the frame's centre, and of their squares.
    pub offsets: f64,
    pub deviations: f64,
    pub projection: f64,
    pub counts: Vec<usize>,
    pub digest: BlockSums,
}
