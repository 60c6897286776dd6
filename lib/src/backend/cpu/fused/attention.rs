//! Attention a block of scores at a time, so that the whole matrix is never stored.
//!
//! A block has a row for each key and a column for each query. So the softmax runs down the columns, with a vector of
//! queries at once, and keys and values are read where they lie.
#![deny(unsafe_code)]

use std::ops::Range;

use super::Real;
use crate::backend::Attention;
use crate::backend::cpu::gemm::multiply_in_cache;
use crate::backend::cpu::runs;
use crate::backend::cpu::view::{View, ViewMut, even_piece, pieces};
use crate::backend::cpu::workspace::with_buffers;
use crate::base::parallel;
use crate::base::simd::simd;
use crate::formula::math;

/// The most queries in a block, and the distance between its rows.
const QUERIES: usize = 64;
/// The most keys in a block.
const KEYS: usize = 96;
/// The columns that a loop takes at once.
const LANES: usize = 16;

/// The matrices of a bias, and the number of the one for each head.
type Bias<'a, T> = Option<(&'a [T], &'a [i64])>;

/// The inputs of one head.
struct Head<'a, T> {
    sizes: &'a Attention,
    queries: View<'a, T, 2>,
    keys: View<'a, T, 2>,
    values: View<'a, T, 2>,
    /// `[keys, queries]`.
    bias: Option<View<'a, T, 2>>,
}

/// The first rows and columns of a buffer whose rows are [`QUERIES`] long.
fn columns<T>(buffer: &mut [T], rows: usize, cols: usize) -> ViewMut<'_, T, 2> {
    ViewMut::with_strides(buffer, [rows, cols], [QUERIES, 1])
}

impl<'a, T: Real> Head<'a, T> {
    fn new(
        sizes: &'a Attention,
        number: usize,
        [queries, keys, values]: [&'a [T]; 3],
        bias: Bias<'a, T>,
    ) -> Self {
        let matrix = |values: &'a [T], number: usize, rows, cols| {
            View::new(&values[number * rows * cols..], [rows, cols])
        };
        let bias = bias.map(|(matrices, numbers)| {
            matrix(matrices, numbers[number] as usize, sizes.bias_rows, sizes.keys)
        });
        Self {
            sizes,
            queries: matrix(queries, number, sizes.queries, sizes.width),
            keys: matrix(keys, number, sizes.keys, sizes.width),
            values: matrix(values, number, sizes.keys, sizes.outputs),
            bias: bias.map(|bias| bias.broadcast(0, sizes.queries).swap(0, 1)),
        }
    }

    /// The blocks of keys that some of these queries see.
    fn visible(&self, queries: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let count = if self.sizes.is_causal { self.sizes.keys.min(queries.end) } else { self.sizes.keys };
        pieces(count, even_piece(count, KEYS).next_multiple_of(6))
    }

    /// Writes some queries as columns, times the scale.
    fn turn_queries(&self, turned: &mut [T], queries: &Range<usize>) {
        columns(turned, self.sizes.width, queries.len())
            .copy_from(self.queries.narrow(0, queries.clone()).swap(0, 1));
        scale_columns(turned, &[T::of(self.sizes.scale); QUERIES]);
    }

    /// Fills a block with the scores of some keys and of the `turned` queries.
    fn score(&self, block: &mut [T], turned: &mut [T], keys: &Range<usize>, queries: &Range<usize>) {
        let mut scores = columns(block, keys.len(), queries.len());
        if let Some(bias) = self.bias {
            scores.reborrow().copy_from(bias.narrow(0, keys.clone()).narrow(1, queries.clone()));
        }
        let turned = columns(turned, self.sizes.width, queries.len());
        multiply_in_cache(scores, self.keys.narrow(0, keys.clone()), turned.shared(), self.bias.is_some());
        if self.sizes.is_causal {
            for (key, row) in keys.clone().zip(block.chunks_exact_mut(QUERIES)) {
                row[..key.saturating_sub(queries.start)].fill(T::of(f64::NEG_INFINITY));
            }
        }
    }
}

pub fn forward<T: Real>(sizes: &Attention, output: &mut [T], inputs: [&[T]; 3], bias: Bias<T>) {
    let Attention { heads, queries, keys, width, outputs, .. } = *sizes;
    let row = output.len() / (heads * queries);
    let task_heads = (1 << 18) / (queries.min(QUERIES) * keys * (width + outputs));
    ViewMut::new(output, [heads, queries, row]).for_blocks(
        [task_heads.max(1), QUERIES, row],
        &|[head, query, _], mut output| {
            let [heads, count, _] = output.shape();
            with_buffers(
                [width * QUERIES, KEYS * QUERIES, (outputs + 1) * QUERIES],
                |[turned, block, sums]| {
                    for at in 0..heads {
                        attend(
                            &Head::new(sizes, head + at, inputs, bias),
                            query..query + count,
                            [turned, block, sums],
                        );
                        output.reborrow().at(0, at).copy_from(columns(sums, row, count).shared().swap(0, 1));
                    }
                },
            );
        },
    );
}

/// Leaves in `sums` a column for each query: its output, and then the log of its sum of `exp(scores)`.
fn attend<T: Real>(head: &Head<T>, queries: Range<usize>, [turned, block, sums]: [&mut [T]; 3]) {
    let (count, outputs) = (queries.len(), head.sizes.outputs);
    let (sums, logs) = sums.split_at_mut(outputs * QUERIES);
    let (mut largest, mut totals) = ([T::of(f64::NEG_INFINITY); QUERIES], [T::default(); QUERIES]);
    head.turn_queries(turned, &queries);
    for keys in head.visible(&queries) {
        head.score(block, turned, &keys, &queries);
        let corrections = exponentiate(&mut block[..keys.len() * QUERIES], count, &mut largest, &mut totals);
        if keys.start > 0 {
            scale_columns(sums, &corrections);
        }
        let (values, weights) =
            (head.values.narrow(0, keys.clone()).swap(0, 1), columns(block, keys.len(), count));
        multiply_in_cache(columns(sums, outputs, count), values, weights.shared(), keys.start > 0);
    }
    // A query that sees no key gives zeros, and its infinite log makes its weights zero in the backward pass too.
    let (totals, mut inverses) = (&totals, [T::default(); QUERIES]);
    let results = (&mut inverses, &mut logs[..QUERIES]);
    simd! {
        for (at, &total) in totals.iter().enumerate() {
            let sees_nothing = total == T::default();
            results.0[at] = if sees_nothing { T::default() } else { T::of(1.0) / total };
            results.1[at] = if sees_nothing { T::of(f64::INFINITY) } else { largest[at] + math::log(total) };
        }
    }
    scale_columns(sums, &inverses);
}

/// Replaces the scores in the first `cols` columns by `exp(score - largest)`, with the largest of the column so far, and
/// adds them to its total. Returns the factors that bring earlier sums to the new largest.
fn exponentiate<T: Real>(
    block: &mut [T],
    cols: usize,
    largest: &mut [T; QUERIES],
    totals: &mut [T; QUERIES],
) -> [T; QUERIES] {
    simd! {
        let (mut corrections, rows) = ([T::default(); QUERIES], block.as_chunks_mut::<QUERIES>().0);
        let mut shifts = *largest;
        for row in rows.iter() {
            for at in 0..QUERIES {
                shifts[at] = if row[at] > shifts[at] { row[at] } else { shifts[at] };
            }
        }
        for at in 0..QUERIES {
            let before = std::mem::replace(&mut largest[at], shifts[at]);
            shifts[at] = if shifts[at] == T::of(f64::NEG_INFINITY) { T::default() } else { shifts[at] };
            corrections[at] = math::exp(before - shifts[at]);
        }
        exponentiate_shifted(rows, cols, &shifts);
        let mut sums = [T::default(); QUERIES];
        for row in rows.iter() {
            for at in 0..QUERIES {
                sums[at] += row[at];
            }
        }
        for at in 0..QUERIES {
            totals[at] = totals[at] * corrections[at] + sums[at];
        }
        corrections
    }
}

/// Replaces the scores in the first `cols` columns by `exp(score - shift)`.
#[inline(always)]
fn exponentiate_shifted<T: Real>(rows: &mut [[T; QUERIES]], cols: usize, shifts: &[T; QUERIES]) {
    let cols = cols.next_multiple_of(LANES).min(QUERIES);
    for row in rows {
        for (scores, shifts) in
            row[..cols].as_chunks_mut::<LANES>().0.iter_mut().zip(shifts.as_chunks::<LANES>().0)
        {
            let mut results = *scores;
            for lane in 0..LANES {
                results[lane] = math::exp(results[lane] - shifts[lane]);
            }
            *scores = results;
            // Keeps the compiler from vectorising across chunks, with gathers.
            std::hint::black_box(());
        }
    }
}

fn scale_columns<T: Real>(block: &mut [T], factors: &[T; QUERIES]) {
    simd! {
        for row in block.as_chunks_mut::<QUERIES>().0 {
            for at in 0..QUERIES {
                row[at] = row[at] * factors[at];
            }
        }
    }
}

/// Computes each block of weights again, from the logs at the end of the rows of `output`.
pub fn backward<T: Real>(
    sizes: &Attention,
    result: &mut [T],
    inputs: [&[T]; 3],
    bias: Bias<T>,
    [output, gradient]: [&[T]; 2],
) {
    let Attention { heads, queries, keys, width, outputs, .. } = *sizes;
    let per_head = result.len() / heads;
    parallel::for_chunks(result, per_head, &|start, result| {
        let number = start / per_head;
        let head = Head::new(sizes, number, inputs, bias);
        let (output, gradient) =
            (&output[number * queries * (outputs + 1)..], &gradient[number * queries * outputs..]);
        let (of_queries, rest) = result.split_at_mut(queries * width);
        rest.fill(T::default());
        let (of_keys, of_values) = rest.split_at_mut(keys * width);
        let mut of_queries = ViewMut::new(of_queries, [queries, width]);
        let (mut of_keys, mut of_values) =
            (ViewMut::new(of_keys, [keys, width]), ViewMut::new(of_values, [keys, outputs]));
        let lens = [width, width, outputs, KEYS, KEYS].map(|rows| rows * QUERIES);
        with_buffers(lens, |[turned, sums, turned_gradient, weights, of_scores]| {
            for rows in pieces(queries, QUERIES) {
                crate::base::host::check_interrupt();
                let (mut logs, mut expected, count) =
                    ([T::default(); QUERIES], [T::default(); QUERIES], rows.len());
                for (at, query) in rows.clone().enumerate() {
                    let output = &output[query * (outputs + 1)..][..=outputs];
                    (logs[at], expected[at]) =
                        (output[outputs], runs::dot(&gradient[query * outputs..][..outputs], output));
                }
                let gradient = View::new(gradient, [queries, outputs]).narrow(0, rows.clone());
                columns(turned_gradient, outputs, count).copy_from(gradient.swap(0, 1));
                head.turn_queries(turned, &rows);
                for keys in head.visible(&rows) {
                    let (len, values) = (keys.len(), head.values.narrow(0, keys.clone()));
                    head.score(weights, turned, &keys, &rows);
                    multiply_in_cache(
                        columns(of_scores, len, count),
                        values,
                        columns(turned_gradient, outputs, count).shared(),
                        false,
                    );
                    through_softmax(
                        &mut weights[..len * QUERIES],
                        of_scores,
                        count,
                        [&logs, &expected],
                        T::of(sizes.scale),
                    );
                    let (weights, of_scores) = (columns(weights, len, count), columns(of_scores, len, count));
                    multiply_in_cache(
                        of_values.reborrow().narrow(0, keys.clone()),
                        weights.shared(),
                        gradient,
                        true,
                    );
                    multiply_in_cache(
                        of_keys.reborrow().narrow(0, keys.clone()),
                        of_scores.shared(),
                        head.queries.narrow(0, rows.clone()),
                        true,
                    );
                    multiply_in_cache(
                        columns(sums, width, count),
                        head.keys.narrow(0, keys.clone()).swap(0, 1),
                        of_scores.shared(),
                        keys.start > 0,
                    );
                }
                of_queries
                    .reborrow()
                    .narrow(0, rows)
                    .copy_from(columns(sums, width, count).shared().swap(0, 1));
            }
        });
    });
}

/// Turns scores into weights, and the gradient of the weights into that of the products of queries and keys.
/// `expected` is the mean of that first gradient under the weights.
fn through_softmax<T: Real>(
    scores: &mut [T],
    gradient: &mut [T],
    cols: usize,
    [logs, expected]: [&[T; QUERIES]; 2],
    scale: T,
) {
    simd! {
        let rows = scores.as_chunks_mut::<QUERIES>().0;
        exponentiate_shifted(rows, cols, logs);
        for (weights, gradient) in rows.iter().zip(gradient.as_chunks_mut::<QUERIES>().0) {
            for at in 0..QUERIES {
                gradient[at] = (gradient[at] - expected[at]) * weights[at] * scale;
            }
        }
    }
}
