//! 3x3 convolution with a quarter of the multiplications, by Winograd's method.
//!
//! Tiles and weights are [transformed](super::transforms) to 36 points. At each point, one matrix product sums over the
//! input channels: `[tiles, inputs]` times `[inputs, outputs]`. The results are transformed back.
//!
//! Each task transforms all that it needs into memory of its own. Sharing that would save a little work, but memory
//! that passes between cores is much slower than the transforms.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::transforms::{self, Band, LANES, POINTS, TILE};
use crate::backend::cpu::gemm::multiply_and_prefetch;
use crate::backend::cpu::view::{View, ViewMut, even_piece, pieces};
use crate::backend::cpu::workspace::{odd_lines, with_buffers};
use crate::backend::{Conv, Part};
use crate::base::host::check_interrupt;
use crate::base::parallel;

/// The outputs that one product computes, which fill the registers.
const STRIP: usize = 64;
/// The tiles in one product, whose points stay in the second-level cache.
const BLOCK_TILES: usize = 64;
/// The most pairs of an input and an output whose points a task keeps: 4.7 MB.
const MOST_KEPT_WEIGHTS: usize = 1 << 15;

/// A result had an infinity or a NaN, and is not to be used.
pub struct NotFinite;

/// Whether the method applies and is quicker. `TENSORBOOK_WINOGRAD=0` turns it off.
pub fn suits(conv: &Conv) -> bool {
    static IS_ALLOWED: LazyLock<bool> =
        LazyLock::new(|| std::env::var("TENSORBOOK_WINOGRAD").as_deref() != Ok("0"));
    let axes_suit = conv
        .windows
        .iter()
        .all(|slide| (slide.kernel, slide.stride, slide.dilation) == (3, 1, 1) && slide.output >= 3);
    axes_suit && conv.groups == 1 && conv.inputs.min(conv.outputs) >= LANES && *IS_ALLOWED
}

/// Computes `part` from the other two.
pub fn run(
    conv: &Conv,
    part: Part,
    result: &mut [f32],
    first: &[f32],
    second: &[f32],
) -> Result<(), NotFinite> {
    let Conv { batch, inputs, outputs, windows, .. } = *conv;
    let (sizes, padding) = (
        [windows.map(|slide| slide.input), windows.map(|slide| slide.output)],
        windows.map(|slide| slide.padding as isize),
    );
    let images =
        |values, channels, [height, width]: [usize; 2]| View::new(values, [batch, channels, height * width]);
    let weights = |values| View::new(values, [outputs, inputs, 9]);
    let is_finite = AtomicBool::new(true);
    let note = &|finite: bool| _ = is_finite.fetch_and(finite, Ordering::Relaxed);
    match part {
        Part::Output => {
            let input =
                Tiled { images: images(first, inputs, sizes[0]), from: sizes[0], to: sizes[1], padding };
            input.correlate(result, weights(second).swap(0, 1).swap(1, 2), false, note);
        }
        Part::Input => {
            let padding = padding.map(|padding| 2 - padding);
            let gradient =
                Tiled { images: images(second, outputs, sizes[1]), from: sizes[1], to: sizes[0], padding };
            gradient.correlate(result, weights(first).swap(1, 2), true, note);
        }
        Part::Weight => {
            let input =
                Tiled { images: images(first, inputs, sizes[0]), from: sizes[0], to: sizes[1], padding };
            input.weight_gradient(result, images(second, outputs, sizes[1]), note);
        }
    }
    if is_finite.into_inner() { Ok(()) } else { Err(NotFinite) }
}

/// The images that are convolved, `[batch, channels, pixels]`, cut into tiles by the size of the result.
struct Tiled<'a> {
    images: View<'a, f32, 3>,
    from: [usize; 2],
    to: [usize; 2],
    padding: [isize; 2],
}

/// Whole rows of tiles, in some images.
#[derive(Clone)]
struct Tiles {
    images: Range<usize>,
    rows: Range<usize>,
    across: usize,
}

impl Tiles {
    fn len(&self) -> usize {
        self.images.len() * self.rows.len() * self.across
    }

    /// Cuts them into the fewest equal blocks of about [`BLOCK_TILES`].
    fn blocks(&self) -> Vec<Self> {
        let images = even_piece(self.images.len(), BLOCK_TILES / (self.rows.len() * self.across));
        let (rows, mut blocks) = (even_piece(self.rows.len(), BLOCK_TILES / self.across), Vec::new());
        let within =
            |whole: &Range<usize>, part: Range<usize>| whole.start + part.start..whole.start + part.end;
        for images in pieces(self.images.len(), images) {
            for rows in pieces(self.rows.len(), rows) {
                let (images, rows) = (within(&self.images, images.clone()), within(&self.rows, rows));
                blocks.push(Self { images, rows, across: self.across });
            }
        }
        blocks
    }

    /// A buffer as their points: `[POINTS, images, tiles, channels]`, with whole vectors of channels.
    fn points<'a>(&self, buffer: &'a mut [f32], channels: usize) -> ViewMut<'a, f32, 4> {
        let (tiles, pitch) = (self.rows.len() * self.across, channels.next_multiple_of(LANES));
        let strides = [room(self.len(), channels) / POINTS, tiles * pitch, pitch, 1];
        ViewMut::with_strides(buffer, [POINTS, self.images.len(), tiles, pitch], strides)
    }
}

/// The length of a buffer with a matrix for each point.
fn room(rows: usize, cols: usize) -> usize {
    POINTS * odd_lines::<f32>(rows * cols.next_multiple_of(LANES))
}

/// Such a buffer as `[POINTS, rows, cols]`.
fn matrices(buffer: &mut [f32], rows: usize, cols: usize) -> ViewMut<'_, f32, 3> {
    ViewMut::with_strides(
        buffer,
        [POINTS, rows, cols],
        [room(rows, cols) / POINTS, cols.next_multiple_of(LANES), 1],
    )
}

/// How one task walks its tiles and weights.
struct Schedule {
    /// The input channels in one product.
    chunk: usize,
    /// Whether the points of all its weights are kept from block to block. If not, one chunk's are made at a time.
    keeps_weights: bool,
    /// The lengths of the buffers for one chunk of a block, and for one chunk of a strip of weights.
    tile_room: usize,
    weight_room: usize,
}

impl Tiled<'_> {
    fn all_tiles(&self) -> Tiles {
        Tiles {
            images: 0..self.images.shape()[0],
            rows: 0..self.to[0].div_ceil(TILE),
            across: self.to[1].div_ceil(TILE),
        }
    }

    fn input_band(&self, tiles: &Tiles) -> Band {
        Band {
            tile_rows: tiles.rows.clone(),
            tiles_across: tiles.across,
            size: self.from,
            padding: self.padding,
        }
    }

    fn output_band(&self, tiles: &Tiles) -> Band {
        Band { size: self.to, padding: [0; 2], ..self.input_band(tiles) }
    }

    /// Plans a task, and lends `body` its buffers: for the points of a
    /// block's inputs, those of the weights, those of a block's outputs, and the transforms.
    fn with_schedule(&self, blocks: &[Tiles], outputs: usize, body: impl FnOnce(&Schedule, [&mut [f32]; 4])) {
        let (inputs, strip) = (self.images.shape()[1], outputs.min(STRIP));
        let keeps_weights = blocks.len() > 1 && inputs * outputs <= MOST_KEPT_WEIGHTS;
        let tiles = blocks.iter().map(Tiles::len).max().unwrap_or(0);
        let chunk = inputs.min(if tiles <= 16 { 32 } else { 64 });
        let (tile_room, weight_room, chunks) =
            (room(tiles, chunk), room(chunk, strip), inputs.div_ceil(chunk));
        let kept = if keeps_weights { chunks * outputs.div_ceil(STRIP) } else { 1 };
        let pixels = blocks
            .iter()
            .map(|tiles| self.input_band(tiles).buffer_len().max(self.output_band(tiles).buffer_len()))
            .max();
        let lens = [chunks * tile_room, kept * weight_room, room(tiles, strip), pixels.unwrap_or(0)];
        with_buffers(lens, |buffers| {
            body(&Schedule { chunk, keeps_weights, tile_room, weight_room }, buffers)
        });
    }

    /// Fills `points` with a block's inputs, one chunk of channels after another.
    fn transform_inputs(&self, points: &mut [f32], schedule: &Schedule, tiles: &Tiles, buffer: &mut [f32]) {
        check_interrupt();
        let (images, band) = (self.images.narrow(0, tiles.images.clone()), self.input_band(tiles));
        for (channels, points) in
            pieces(images.shape()[1], schedule.chunk).zip(points.chunks_mut(schedule.tile_room))
        {
            let points = tiles.points(points, channels.len());
            transforms::tiles_to_points::<f32, transforms::Input>(
                points,
                images.narrow(1, channels),
                &band,
                buffer,
            );
        }
    }

    /// Convolves with weights `[inputs, 9, outputs]`. `note` is told whether each part of the result is finite.
    fn correlate(
        &self,
        result: &mut [f32],
        weights: View<f32, 3>,
        is_mirrored: bool,
        note: &(dyn Fn(bool) + Sync),
    ) {
        let (all, outputs, threads) = (self.all_tiles(), weights.shape()[2], parallel::num_threads());
        // Each thread gets one task: some of the tiles if there are many, and otherwise some of the outputs.
        let (batch, shares) = (all.images.len(), threads.min(all.len().div_ceil(BLOCK_TILES)));
        let by_images = batch.is_multiple_of(shares) || batch > all.rows.len();
        let (images, rows) = if by_images {
            (batch.div_ceil(shares), all.rows.len())
        } else {
            (batch, all.rows.len().div_ceil(shares))
        };
        let size =
            [images, outputs.div_ceil(threads / shares).next_multiple_of(2 * LANES), rows * TILE, self.to[1]];
        ViewMut::new(result, [batch, outputs, self.to[0], self.to[1]]).for_blocks(
            size,
            &|[image, output, top, _], part| {
                let [images, outputs, rows, _] = part.shape();
                let mine = Tiles {
                    images: image..image + images,
                    rows: top / TILE..(top + rows).div_ceil(TILE),
                    ..all
                };
                self.correlate_part(
                    part,
                    &mine,
                    weights.narrow(2, output..output + outputs),
                    is_mirrored,
                    note,
                );
            },
        );
    }

    fn correlate_part(
        &self,
        mut result: ViewMut<f32, 4>,
        mine: &Tiles,
        weights: View<f32, 3>,
        is_mirrored: bool,
        note: &dyn Fn(bool),
    ) {
        let [inputs, _, outputs] = weights.shape();
        let blocks = mine.blocks();
        self.with_schedule(&blocks, outputs, |schedule, [points, weight_points, sums, buffer]| {
            let (chunk, chunks) = (schedule.chunk, inputs.div_ceil(schedule.chunk));
            // The weights of each product, numbered by strip and then by chunk.
            let part = |number: usize| {
                let (input, output) = (number % chunks * chunk, (number / chunks * STRIP).min(outputs));
                weights
                    .narrow(0, input..inputs.min(input + chunk))
                    .narrow(2, output..outputs.min(output + STRIP))
            };
            for (block, tiles) in blocks.iter().enumerate() {
                self.transform_inputs(points, schedule, tiles, buffer);
                let is_new = block == 0 || !schedule.keeps_weights;
                for (strip, channels) in pieces(outputs, STRIP).enumerate() {
                    for (at, points) in points.chunks_mut(schedule.tile_room).enumerate() {
                        let number = strip * chunks + at;
                        let ([depth, _, cols], slot) =
                            (part(number).shape(), if schedule.keeps_weights { number } else { 0 });
                        let right = &mut weight_points[slot * schedule.weight_room..];
                        if is_new {
                            transforms::weights_to_points::<f32>(
                                matrices(right, depth, cols.next_multiple_of(LANES)),
                                part(number),
                                is_mirrored,
                            );
                        }
                        let (left, right) =
                            (matrices(points, tiles.len(), depth), matrices(right, depth, cols));
                        let ahead = is_new.then(|| part(number + 1).prefetcher());
                        multiply_and_prefetch(
                            matrices(sums, tiles.len(), cols),
                            left.shared(),
                            right.shared(),
                            at > 0,
                            ahead.as_ref(),
                        );
                    }
                    let (image, top) =
                        (tiles.images.start - mine.images.start, (tiles.rows.start - mine.rows.start) * TILE);
                    let rows = top..result.shape()[2].min(top + tiles.rows.len() * TILE);
                    let sums = tiles.points(sums, channels.len());
                    let target = result
                        .reborrow()
                        .narrow(0, image..image + tiles.images.len())
                        .narrow(1, channels)
                        .narrow(2, rows);
                    note(transforms::points_to_tiles::<f32>(
                        target,
                        sums.shared(),
                        &self.output_band(tiles),
                        buffer,
                    ));
                }
            }
        });
    }

    /// The gradient of the weights, `[outputs, inputs, 9]`. At each point it is `[inputs, tiles]` times the output's
    /// gradient, `[tiles, outputs]`.
    fn weight_gradient(&self, result: &mut [f32], gradient: View<f32, 3>, note: &(dyn Fn(bool) + Sync)) {
        let (blocks, inputs, outputs) =
            (self.all_tiles().blocks(), self.images.shape()[1], gradient.shape()[1]);
        // If there are few weights, tasks share out the tiles, and their sums are added at the end.
        let shares = 1 << (MOST_KEPT_WEIGHTS / (inputs * outputs)).min(blocks.len()).clamp(1, 8).ilog2();
        let width = outputs.div_ceil(parallel::num_threads().div_ceil(shares)).next_multiple_of(2 * LANES);
        super::sum_of_shares(result, shares, |sums| {
            ViewMut::new(sums, [shares, outputs, inputs, 9]).for_blocks(
                [1, width, inputs, 9],
                &|[share, output, ..], part| {
                    let mine = &blocks[share * blocks.len() / shares..(share + 1) * blocks.len() / shares];
                    let gradient = gradient.narrow(1, output..output + part.shape()[1]);
                    self.weight_gradient_part(part.at(0, 0), mine, gradient, note);
                },
            );
        });
    }

    fn weight_gradient_part(
        &self,
        mut result: ViewMut<f32, 3>,
        blocks: &[Tiles],
        gradient: View<f32, 3>,
        note: &dyn Fn(bool),
    ) {
        let [outputs, inputs, _] = result.shape();
        self.with_schedule(blocks, outputs, |schedule, [points, sums, right, buffer]| {
            let Schedule { chunk, keeps_weights, .. } = *schedule;
            for (block, tiles) in blocks.iter().enumerate() {
                self.transform_inputs(points, schedule, tiles, buffer);
                let is_complete = block + 1 == blocks.len() || !keeps_weights;
                for (strip, channels) in pieces(outputs, STRIP).enumerate() {
                    let (cols, source) = (
                        channels.len(),
                        gradient.narrow(0, tiles.images.clone()).narrow(1, channels.clone()),
                    );
                    transforms::tiles_to_points::<f32, transforms::OutputGradient>(
                        tiles.points(right, cols),
                        source,
                        &self.output_band(tiles),
                        buffer,
                    );
                    let right = matrices(right, tiles.len(), cols);
                    for (at, (rows, points)) in
                        pieces(inputs, chunk).zip(points.chunks_mut(schedule.tile_room)).enumerate()
                    {
                        let slot = if keeps_weights { strip * inputs.div_ceil(chunk) + at } else { 0 };
                        let (sums, left) = (
                            &mut sums[slot * schedule.weight_room..],
                            matrices(points, tiles.len(), rows.len()),
                        );
                        let target = result.reborrow().narrow(0, channels.clone()).narrow(1, rows.clone());
                        let ahead = is_complete.then(|| target.prefetcher().for_writing());
                        multiply_and_prefetch(
                            matrices(sums, rows.len(), cols),
                            left.shared().swap(1, 2),
                            right.shared(),
                            keeps_weights && block > 0,
                            ahead.as_ref(),
                        );
                        if is_complete {
                            let sums = matrices(sums, rows.len(), cols.next_multiple_of(LANES));
                            note(transforms::points_to_weights::<f32>(
                                target,
                                sums.shared(),
                                !keeps_weights && block > 0,
                            ));
                        }
                    }
                }
            }
        });
    }
}
