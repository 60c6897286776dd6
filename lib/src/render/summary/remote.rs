//! Summarises a tensor on its device, with tensor ops, so that only the results are moved.
//!
//! These are the passes of `scan`, and give the same numbers up to rounding. They take one block at a time,
//! which keeps their temporaries small.

use std::ops::Range;

use super::digest::{BlockSums, Moments, Plan};
use super::stats::{Frame, NEARLY_HALF, Span, Sums, Survey, Tally};
use super::weights::{CHUNK, WEIGHTS, chunk_key, chunk_weight, key};
use crate::{DType, Device, Element, Tensor};

/// The elements of a packed tensor at `places`, in main memory.
pub(crate) fn pick(packed: &Tensor, places: &[usize]) -> Tensor {
    packed.flatten().index_select(0, Tensor::new(places).to(packed.device())).to(Device::Cpu)
}

pub(crate) fn survey(packed: &Tensor, range: Range<usize>) -> Survey {
    let block = packed.flatten().narrow(0, range.start, range.len());
    let mut survey = Survey { range: range.clone(), ..Survey::default() };
    let hash = |codes: &Tensor| {
        let terms = weighted(codes, &range, |weight| key(weight) as i64, |chunk| chunk_key(chunk) as i64);
        terms.sum().item::<i64>() as u64
    };
    if !block.dtype().is_float() {
        let block = block.to(DType::I64);
        let (min, max) = (block.min().item::<i64>(), block.max().item::<i64>());
        let spans = vec![Span { min: min as f64, max: max as f64, all_finite: true }];
        return Survey { spans, wide: Some((min, max)), hash: hash(&block), ..survey };
    }

    let (finite, nan) = (block.isfinite(), block.isnan());
    let all_finite = finite.all().item();
    let (min, max) =
        (finite.where_(&block, f64::INFINITY).min(), finite.where_(&block, f64::NEG_INFINITY).max());
    survey.spans.push(Span { min: min.item(), max: max.item(), all_finite });
    if !all_finite {
        let (special, infinite) = (finite.logical_not(), finite.logical_or(&nan).logical_not());
        let tally = |mask: &Tensor| {
            let first = || range.start + mask.to(DType::U8).argmax().item::<usize>();
            Some(mask.sum().item()).filter(|&count| count > 0).map(|count| Tally { count, first: first() })
        };
        let positive = block.ge(f64::INFINITY);
        survey.nan = tally(&nan);
        (survey.pos_inf, survey.neg_inf) = (tally(&positive), tally(&block.le(f64::NEG_INFINITY)));
        survey.hash = hash(&(special.to(DType::I64) + &infinite + positive));
    }
    survey
}

pub(crate) fn sums(packed: &Tensor, range: Range<usize>, frame: &Frame) -> Sums {
    let block = packed.flatten().narrow(0, range.start, range.len()).to(DType::F64);
    let finite = block.isfinite();
    let values = finite.where_(&block * frame.scale, 0.0);
    let offsets = finite.where_(&values - frame.centre, 0.0);

    let position = (&values - frame.low * frame.scale) * frame.per_bin() - NEARLY_HALF;
    let inside = block.ge(frame.low).logical_and(&block.le(frame.high));
    let bins =
        inside.where_(position.minimum((frame.bins - 1) as f64).round(), frame.bins as f64).to(DType::I64);
    Sums {
        values: values.sum().item(),
        squares: (&values * &values).sum().item(),
        offsets: offsets.sum().item(),
        deviations: (&offsets * &offsets).sum().item(),
        projection: weighted(&values, &range, |weight| weight, chunk_weight).sum().item(),
        counts: bins.new_zeros([frame.bins + 1]).scatter_add(0, &bins, 1).to_vec(),
        digest: frame.plan.as_ref().map(|plan| block_sums(&block, &range, plan)).unwrap_or_default(),
    }
}

fn block_sums(block: &Tensor, range: &Range<usize>, plan: &Plan) -> BlockSums {
    // In rows of `width`, after `skipped` zeros.
    let rows = |terms: &Tensor, skipped: usize, width: usize| {
        let len = skipped + range.len();
        terms.pad([skipped, len.next_multiple_of(width) - len]).view([len.div_ceil(width), width])
    };
    let mut sums = BlockSums::default();
    for (number, level) in plan.levels.iter().enumerate() {
        let values = block.abs().lt(level.ceiling).where_(block * level.scale, 0.0);
        let terms =
            [&values * &values, weighted(&values, range, |weight| weight, chunk_weight), values.abs()];
        let [squares, projections, sizes] =
            terms.each_ref().map(|terms| rows(terms, 0, plan.piece()).sum_dim(1).to_vec::<f64>());
        sums.pieces[number] = (0..squares.len())
            .map(|at| Moments { squares: squares[at], projection: projections[at], sizes: sizes[at] })
            .collect();
        if let (0, Some(width)) = (number, plan.columns) {
            let by_column = |terms| rows(terms, range.start % width, width).sum_dim(0).to_vec();
            sums.columns = [by_column(&terms[0]), by_column(&terms[1])];
        }
    }
    sums
}

/// The elements of `range`, each times the weights of its place in its chunk and of that chunk.
fn weighted<T: Element>(
    block: &Tensor,
    range: &Range<usize>,
    of_place: fn(f64) -> T,
    of_chunk: fn(usize) -> T,
) -> Tensor {
    let chunks = range.start / CHUNK..range.end.div_ceil(CHUNK);
    let rows = block.pad([0, chunks.len() * CHUNK - range.len()]).view([chunks.len(), CHUNK]);
    let upload = |weights: Vec<T>| Tensor::from_vec(weights, [-1]).to(block.device());
    let by_place = rows * upload(WEIGHTS.iter().copied().map(of_place).collect());
    (by_place * upload(chunks.map(of_chunk).collect()).unsqueeze(1)).flatten().narrow(0, 0, range.len())
}

/// The least and the greatest element of each block of a matrix; NaN for a block that holds one.
pub(crate) fn block_extremes(matrix: &Tensor, (height, width): (usize, usize)) -> Vec<[f64; 2]> {
    let reduce = |extreme: fn(&Tensor, usize) -> Tensor| {
        // The last run along an axis may be short, so it is reduced by itself.
        let along = |tensor: Tensor, (axis, size): (usize, usize)| {
            let (len, size) = (tensor.dims()[axis], size.min(tensor.dims()[axis]));
            let whole = extreme(&tensor.unfold(axis, size, size), 2);
            match len % size {
                0 => whole,
                rest => Tensor::cat(
                    [whole, extreme(&tensor.narrow(axis, len - rest, rest), axis).unsqueeze(axis)],
                    axis,
                ),
            }
        };
        [(1, width), (0, height)].into_iter().fold(matrix.shallow_clone(), along).to_vec::<f64>()
    };
    let (least, greatest) = (reduce(|x, axis| x.min_dim(axis)), reduce(|x, axis| x.max_dim(axis)));
    least.into_iter().zip(greatest).map(Into::into).collect()
}
