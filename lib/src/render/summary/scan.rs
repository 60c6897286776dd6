//! The two passes of the statistics, over elements in main memory.

use std::ops::Range;

use super::digest::Moments;
use super::lanes::{LANES, across};
use super::source::Elements;
use super::stats::{Frame, MAX_BINS, NEARLY_HALF, Span, Sums, Survey, Tally};
use super::weights::{CHUNK, WEIGHTS, chunk_key, chunk_weight, key};
use crate::base::simd::simd;

/// The bin of a value that is in none.
const NO_BIN: u8 = MAX_BINS as u8;

/// Calls `visit` with the number, the length and the values of each chunk of `range`. The values are padded
/// to whole lanes with NaN.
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

impl Survey {
    pub fn new(elements: Elements, range: Range<usize>) -> Self {
        let mut survey = Self { range: range.clone(), ..Self::default() };
        for_chunks(elements, range, |chunk, len, padded| {
            let expects_finite = survey.spans.last().is_none_or(|span| span.all_finite);
            let (span, values) = (span(padded, expects_finite), &padded[..len]);
            let hash = if let Some(wide) = elements.wide_integers(chunk * CHUNK, len) {
                let known = survey.wide.unwrap_or((i64::MAX, i64::MIN));
                survey.wide =
                    Some(simd! { wide.iter().fold(known, |(min, max), &x| (min.min(x), max.max(x))) });
                hash(wide, |value| value as u64)
            } else if !elements.dtype.is_float() {
                hash(values, |value| value as i64 as u64)
            } else if span.all_finite {
                0
            } else {
                tally(&mut survey.nan, chunk, values, f64::is_nan);
                tally(&mut survey.pos_inf, chunk, values, |x| x == f64::INFINITY);
                tally(&mut survey.neg_inf, chunk, values, |x| x == f64::NEG_INFINITY);
                hash(values, |x| {
                    u64::from(!x.is_finite()) + u64::from(x.is_infinite()) + u64::from(x == f64::INFINITY)
                })
            };
            survey.hash = survey.hash.wrapping_add(hash.wrapping_mul(chunk_key(chunk)));
            survey.spans.push(span);
        });
        survey
    }
}

fn span(values: &[f64], expects_finite: bool) -> Span {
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
    let quick = expects_finite.then(|| simd! { extremes(values, |value| value) });
    quick
        .filter(|span| span.all_finite)
        .unwrap_or_else(|| simd! { extremes(values, |value| value + value * 0.0) })
}

fn tally(tally: &mut Option<Tally>, chunk: usize, values: &[f64], is_kind: impl Fn(f64) -> bool + Copy) {
    let count = simd! { values.iter().filter(|&&value| is_kind(value)).count() };
    if count > 0 {
        let first = || chunk * CHUNK + values.iter().take_while(|&&value| !is_kind(value)).count();
        tally.get_or_insert_with(|| Tally { count: 0, first: first() }).count += count;
    }
}

/// The hash of one chunk.
fn hash<T: Copy>(values: &[T], bits: impl Fn(T) -> u64) -> u64 {
    let term = |(&value, weight): (&T, &f64)| bits(value).wrapping_mul(key(*weight));
    simd! { values.iter().zip(&WEIGHTS).map(term).fold(0, u64::wrapping_add) }
}

impl Sums {
    pub fn new(elements: Elements, range: Range<usize>, spans: &[Span], frame: &Frame) -> Self {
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
            let projection = projection * chunk_weight(chunk);
            sums.projection += projection;
            if let Some(plan) = &frame.plan {
                plan.add(chunk, values, Moments { squares, projection, sizes: 0.0 }, &mut sums.digest);
            }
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

/// Finds each value's bin as a byte, then counts each byte: both steps vectorise, as scattered increments do
/// not.
fn count_bins(values: &[f64], frame: &Frame, counts: &mut [usize]) {
    /// Adding this leaves the nearest whole number in the low bits of a float.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let Frame { scale, low, high, .. } = *frame;
    let (origin, per_bin, last) = (low * scale, frame.per_bin(), (frame.bins - 1) as f64);
    simd! {
        let mut bins = [NO_BIN; CHUNK];
        for (bin, &value) in bins.iter_mut().zip(values) {
            let position = (value * scale - origin) * per_bin - NEARLY_HALF;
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
