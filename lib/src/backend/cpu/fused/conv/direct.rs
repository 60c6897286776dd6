//! Convolution as matrix products that read the weights where they lie, and the images from a [staged](super::staging)
//! block. Vectors run along the pixels, so any number of channels fills them.
//!
//! Images are `[batch, groups, channels, height, width]` here.

use super::staging::{Region, Staging};
use crate::backend::cpu::fused::Real;
use crate::backend::cpu::fused::sampling::Sampling;
use crate::backend::cpu::gemm::{ListedLeft, multiply_listed_columns, multiply_listed_rows};
use crate::backend::cpu::view::{Strided, View, ViewMut, even_piece, pieces};
use crate::backend::cpu::workspace::{odd_lines, with_buffers};
use crate::base::host::check_interrupt;
use crate::base::parallel;

/// The bytes of staged channels, which stay in the second-level cache.
const STAGED_BYTES: usize = 320 << 10;
/// About how many multiply-adds are worth a task.
const GRAIN: usize = 1 << 20;
/// The most output channels in a task.
const MOST_OUTPUTS: usize = 512;

/// The weight for an output, an input and a tap is at `output * output_stride + input * input_stride + tap.weight`.
/// Outputs are numbered through all groups.
#[derive(Clone, Copy)]
pub struct Weights<'a, T> {
    pub values: &'a [T],
    pub output_stride: usize,
    pub input_stride: usize,
    /// Whether each value, here and in the images, is the bf16 values of two input channels.
    pub is_paired: bool,
}

/// The largest region of about `pixels`: a band of one image, or several images that are each below `small`.
fn region_of(pixels: usize, small: usize, [batch, .., height, width]: [usize; 5]) -> Region {
    let images = if height * width < small { even_piece(batch, pixels / (height * width)) } else { 1 };
    Region { images, rows: 0..even_piece(height, pixels.div_ceil(width)) }
}

/// How many of the channels are staged at a time.
fn staged_channels<T>(staging: &Staging, region: &Region, channels: usize) -> usize {
    even_piece(channels, STAGED_BYTES / size_of::<T>() / staging.channel_len::<T>(region))
}

/// Images `[images, channels, rows, cols]` in the order of a run, with the channels first.
fn in_run_order<T, B>(images: Strided<T, B, 4>) -> Strided<T, B, 4> {
    images.swap(0, 1).swap(1, 2)
}

/// Sums, for each output, the products of the weights and the inputs that `samplings` names.
pub fn correlate<T: Real>(
    samplings: &[Sampling; 2],
    output: ViewMut<T, 5>,
    input: View<T, 5>,
    weights: Weights<T>,
) {
    let (staging, shape @ [batch, groups, outputs, height, width]) =
        (Staging::new(samplings), output.shape());
    let (inputs, taps) = (input.shape()[2], samplings[0].taps.len() * samplings[1].taps.len());
    let pixels = (STAGED_BYTES / size_of::<T>() / (inputs * staging.copies() + outputs)).clamp(448, 2048);
    let largest = region_of(pixels, 128, shape);
    let chunk = staged_channels::<T>(&staging, &largest, inputs);

    let work = staging.run_len(&largest) * inputs * taps * outputs.max(6);
    let task_groups = even_piece(groups, GRAIN / work);
    let tasks =
        batch.div_ceil(largest.images) * height.div_ceil(largest.rows.len()) * groups.div_ceil(task_groups);
    // Tasks that share out the outputs each stage the same inputs, so that is done only to keep all threads busy.
    let threads = parallel::num_threads();
    let is_fair = tasks >= 4 * threads || tasks.is_multiple_of(threads) || work < GRAIN;
    let shares = outputs.div_ceil(MOST_OUTPUTS).next_multiple_of(if is_fair { 1 } else { threads });
    let size = [largest.images, task_groups, outputs.div_ceil(shares).max(12), largest.rows.len(), width];

    output.for_blocks(size, &|[image, first_group, first_output, top, _], mut block| {
        let [images, groups, rows, band, _] = block.shape();
        let (region, all, input) =
            (Region { images, rows: top..top + band }, input, input.narrow(0, image..image + images));
        let (next_top, next_image) =
            if top + band < height { (top + band, image) } else { (0, image + images) };
        let (following, next_images) =
            (Region { images, rows: next_top..next_top + band }, next_image..batch.min(next_image + images));
        let (len, steps) =
            (staging.run_len(&region), staging.steps::<T>(&region, chunk, weights.input_stride));
        let is_in_place = images == 1 && block.is_dense_from(3);
        let pitch = if is_in_place { 0 } else { odd_lines::<T>(len) };
        with_buffers([chunk * staging.channel_len::<T>(&region), rows * pitch], |[staged, sums]| {
            staging.pad(staged, &region);
            for group in 0..groups {
                let (mut block, input) =
                    (block.reborrow().at::<4>(1, group), input.at::<4>(1, first_group + group));
                let mut target = match is_in_place {
                    true => block.reborrow().at::<3>(0, 0).merge(1),
                    false => ViewMut::with_strides(sums, [rows, len], [pitch, 1]),
                };
                let first_row = ((first_group + group) * outputs + first_output) * weights.output_stride;
                for channels in pieces(inputs, chunk) {
                    staging.fill(staged, &region, input.narrow(1, channels.clone()));
                    let values = &weights.values[first_row + channels.start * weights.input_stride..];
                    let left =
                        ListedLeft { values, pitch: weights.output_stride, is_paired: weights.is_paired };
                    // What is staged next: more channels, or else the next rows of the first ones.
                    let next = match channels.end < inputs {
                        true => staging
                            .source(&region, input.narrow(1, channels.end..inputs.min(channels.end + chunk))),
                        false => staging.source(
                            &following,
                            all.at::<4>(1, first_group + group)
                                .narrow(0, next_images.clone())
                                .narrow(1, 0..chunk),
                        ),
                    };
                    multiply_listed_rows(
                        target.reborrow(),
                        left,
                        staged,
                        &steps[..channels.len() * taps],
                        channels.start > 0,
                        Some(&next.prefetcher()),
                    );
                }
                if !is_in_place {
                    let sums = View::with_strides(
                        sums,
                        [rows, band, images, width],
                        [pitch, images * width, width, 1],
                    );
                    in_run_order(block).copy_from(sums);
                }
            }
        });
    });
}

/// The gradient of the weight, `[groups, outputs, inputs, taps]`: inner products of the output's gradient with the runs.
pub fn weight_gradient<T: Real>(
    samplings: &[Sampling; 2],
    result: &mut [T],
    input: View<T, 5>,
    gradient: View<T, 5>,
) {
    /// The rows of the gradient that are staged at a time.
    const OUTPUTS: usize = 64;
    let (staging, shape @ [batch, groups, outputs, height, width]) =
        (Staging::new(samplings), gradient.shape());
    let (inputs, taps) = (input.shape()[2], samplings[0].taps.len() * samplings[1].taps.len());
    let largest = region_of(if inputs * outputs < 64 { 2048 } else { 768 }, usize::MAX, shape);
    let chunk = staged_channels::<T>(&staging, &largest, inputs);
    let (bands, len) = (height.div_ceil(largest.rows.len()), staging.run_len(&largest));
    let regions = batch.div_ceil(largest.images) * bands;

    // Tasks share out the weights. If there are few, they also share out the regions, and their sums are added at the
    // end. That does not depend on the number of threads, so neither does the result.
    let work = len * chunk * taps * outputs.max(4);
    let task_groups = even_piece(groups, GRAIN / work);
    let tasks = groups.div_ceil(task_groups) * inputs.div_ceil(chunk);
    let shares = (16 / tasks).min(regions).min(regions * work * task_groups / GRAIN).max(1);
    super::sum_of_shares(result, shares, |all| {
        let all = ViewMut::new(all, [shares, groups, outputs, inputs * taps]);
        all.for_blocks(
            [1, task_groups, outputs, chunk * taps],
            &|[share, first_group, _, first_col], block| {
                let mut block = block.at::<3>(0, 0);
                let [groups, _, cols] = block.shape();
                let input = input.narrow(2, first_col / taps..(first_col + cols) / taps);
                let lens =
                    [chunk * staging.channel_len::<T>(&largest), OUTPUTS.min(outputs) * odd_lines::<T>(len)];
                with_buffers(lens, |[staged, rows]| {
                    let mine = share * regions / shares..(share + 1) * regions / shares;
                    for number in mine.clone() {
                        check_interrupt();
                        let (image, top) =
                            (number / bands * largest.images, number % bands * largest.rows.len());
                        let images = image..batch.min(image + largest.images);
                        let region =
                            Region { images: images.len(), rows: top..height.min(top + largest.rows.len()) };
                        let gradient = gradient.narrow(0, images.clone()).narrow(3, region.rows.clone());
                        let starts: Vec<usize> =
                            staging.steps::<T>(&region, cols / taps, 0).iter().map(|step| step[1]).collect();
                        let (len, pitch) = (staging.run_len(&region), odd_lines::<T>(len));
                        staging.pad(staged, &region);
                        let input = input.narrow(0, images.clone());
                        for group in 0..groups {
                            // The copies read short runs, whose misses would otherwise be waited for one by one.
                            staging.source(&region, input.at(1, first_group + group)).prefetcher().finish();
                            staging.fill(staged, &region, input.at(1, first_group + group));
                            for part in pieces(outputs, OUTPUTS) {
                                let source =
                                    in_run_order(gradient.at(1, first_group + group)).narrow(0, part.clone());
                                source.prefetcher().finish();
                                ViewMut::with_strides(
                                    rows,
                                    source.shape(),
                                    [pitch, region.images * width, width, 1],
                                )
                                .copy_from(source);
                                let left = View::with_strides(rows, [part.len(), len], [pitch, 1]);
                                let target = block.reborrow().at(0, group).narrow(0, part);
                                multiply_listed_columns(target, left, staged, &starts, number > mine.start);
                            }
                        }
                    }
                });
            },
        );
    });
}
