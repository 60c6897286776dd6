//! The transforms of Winograd's F(4x4, 3x3), each on one vector of channels.
//!
//! A weight and a tile of the input become values at 6x6 points, where a convolution is a plain product. Along each
//! axis the points are 0, ±`A`, ±`B` and infinity. These lose fewer digits than the usual ±1 and ±2.

use std::ops::Range;

use crate::backend::cpu::vector::{Vector, vectorized_fn};
use crate::backend::cpu::view::{View, ViewMut, pieces};
use crate::formula::Float;

const A: f64 = 0.625;
const B: f64 = 1.5;

/// The points of a tile.
pub const POINTS: usize = 36;
/// The side of a tile of the output.
pub const TILE: usize = 4;
/// The channels in a vector.
pub const LANES: usize = 16;

#[inline(always)]
fn constant<V: Vector>(value: f64) -> V {
    V::splat(V::Element::of(value))
}

/// `value * factor + term`.
#[inline(always)]
fn scaled<V: Vector>(value: V, factor: f64, term: V) -> V {
    value.mul_add(constant(factor), term)
}

/// A linear map along one axis. It reads the first `FROM` values and gives the first `TO`.
pub trait Transform {
    const FROM: usize;
    const TO: usize;

    fn apply<V: Vector>(values: [V; 6]) -> [V; 6];
}

macro_rules! transforms {
    ($($(#[$doc:meta])* $name:ident: $from:literal -> $to:literal, |$values:pat_param| $body:block)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl Transform for $name {
            const FROM: usize = $from;
            const TO: usize = $to;

            #[inline(always)]
            fn apply<V: Vector>($values: [V; 6]) -> [V; 6] $body
        }
    )*};
}

/// One over the product of a point's distances to the other finite points: for 0, ±`A` and ±`B`.
const NORMS: [f64; 3] =
    [1.0 / (A * A * B * B), 0.5 / (A * A * (A * A - B * B)), 0.5 / (B * B * (B * B - A * A))];

transforms! {
    /// A tile of the input, to the points.
    Input: 6 -> 6, |[d0, d1, d2, d3, d4, d5]| {
        let (even_a, odd_a) = (scaled(d2, -B * B, d4), scaled(d1, -B * B, d3));
        let (even_b, odd_b) = (scaled(d2, -A * A, d4), scaled(d1, -A * A, d3));
        [
            scaled(d0, A * A * B * B, scaled(d2, -A * A - B * B, d4)),
            scaled(odd_a, A, even_a),
            scaled(odd_a, -A, even_a),
            scaled(odd_b, B, even_b),
            scaled(odd_b, -B, even_b),
            scaled(d1, A * A * B * B, scaled(d3, -A * A - B * B, d5)),
        ]
    }
    /// A weight, to the points.
    Weight: 3 -> 6, |[g0, g1, g2, ..]| {
        let even_a = scaled(g2, A * A * NORMS[1], g0.mul(constant(NORMS[1])));
        let even_b = scaled(g2, B * B * NORMS[2], g0.mul(constant(NORMS[2])));
        [
            g0.mul(constant(NORMS[0])),
            scaled(g1, A * NORMS[1], even_a),
            scaled(g1, -A * NORMS[1], even_a),
            scaled(g1, B * NORMS[2], even_b),
            scaled(g1, -B * NORMS[2], even_b),
            g2,
        ]
    }
    /// The points, to a tile of the output.
    Output: 6 -> 4, |[m0, m1, m2, m3, m4, m5]| {
        let (even_a, odd_a, even_b, odd_b) = (m1.add(m2), m1.sub(m2), m3.add(m4), m3.sub(m4));
        [
            m0.add(even_a).add(even_b),
            scaled(odd_b, B, odd_a.mul(constant(A))),
            scaled(even_b, B * B, even_a.mul(constant(A * A))),
            scaled(odd_b, B * B * B, scaled(odd_a, A * A * A, m5)),
            m0,
            m0,
        ]
    }
    /// The transpose of `Output`: a tile of the output's gradient, to the points.
    OutputGradient: 4 -> 6, |[y0, y1, y2, y3, ..]| {
        let (even_a, odd_a) = (scaled(y2, A * A, y0), scaled(y3, A * A, y1));
        let (even_b, odd_b) = (scaled(y2, B * B, y0), scaled(y3, B * B, y1));
        [y0, scaled(odd_a, A, even_a), scaled(odd_a, -A, even_a), scaled(odd_b, B, even_b), scaled(odd_b, -B, even_b), y3]
    }
    /// The transpose of `Weight`: the points, to the weight's gradient.
    WeightGradient: 6 -> 3, |[m0, m1, m2, m3, m4, m5]| {
        let (even_a, odd_a, even_b, odd_b) = (m1.add(m2), m1.sub(m2), m3.add(m4), m3.sub(m4));
        [
            scaled(even_b, NORMS[2], scaled(even_a, NORMS[1], m0.mul(constant(NORMS[0])))),
            scaled(odd_b, B * NORMS[2], odd_a.mul(constant(A * NORMS[1]))),
            scaled(even_b, B * B * NORMS[2], scaled(even_a, A * A * NORMS[1], m5)),
            m0,
            m0,
            m0,
        ]
    }
}

/// Runs the body for each of the first `$count` numbers, 6 at most, with no loop left for the compiler to keep.
macro_rules! unrolled {
    ($name:ident in $count:expr => $body:expr) => {
        unrolled!($name in $count => $body; 0 1 2 3 4 5)
    };
    ($name:ident in $count:expr => $body:expr; $($number:literal)*) => {{$(
        let $name: usize = $number;
        if $name < $count {
            $body;
        }
    )*}};
}

/// Transforms a square of vectors along both axes. `$load` reads and `$store` writes the one at `$row` and `$col`.
macro_rules! on_both_axes {
    ($transform:ty, |$row:ident, $col:ident| $load:expr, |$value:ident| $store:expr) => {{
        let mut columns = [[V::zero(); 6]; 6];
        unrolled!($col in <$transform>::FROM => {
            unrolled!($row in <$transform>::FROM => columns[$col][$row] = $load);
            columns[$col] = <$transform>::apply(columns[$col]);
        });
        unrolled!($row in <$transform>::TO => {
            let mut line = [V::zero(); 6];
            unrolled!($col in <$transform>::FROM => line[$col] = columns[$col][$row]);
            line = <$transform>::apply(line);
            unrolled!($col in <$transform>::TO => {
                let $value = line[$col];
                $store
            });
        });
    }};
}

/// Whole rows of tiles, in images of one size.
#[derive(Clone)]
pub struct Band {
    pub tile_rows: Range<usize>,
    pub tiles_across: usize,
    /// The height and width of the images.
    pub size: [usize; 2],
    /// How far above and left of the images the first tile starts.
    pub padding: [isize; 2],
}

impl Band {
    /// The rows of an image that tiles of `side` cover.
    fn rows(&self, side: usize) -> Range<usize> {
        let row = |row: usize| (row as isize - self.padding[0]).clamp(0, self.size[0] as isize) as usize;
        row(self.tile_rows.start * TILE)..row((self.tile_rows.end - 1) * TILE + side)
    }

    /// The room that a transform needs: a vector for each pixel, and one for all places outside the image.
    pub fn buffer_len(&self) -> usize {
        ((self.tile_rows.len() * TILE + 2) * self.size[1] + 1) * LANES
    }

    /// For the rows and the columns of a tile, numbers that add up to the pixel's place among `rows`. Outside the image
    /// they add up to more than any place.
    #[inline(always)]
    fn places(&self, rows: &Range<usize>, tile_row: usize, tile_col: usize) -> [[usize; 6]; 2] {
        const OUTSIDE: usize = usize::MAX / 4;
        let mut places = [[0; 6]; 2];
        unrolled!(at in 6 => {
            let row = ((tile_row * TILE + at) as isize - self.padding[0] - rows.start as isize) as usize;
            let col = ((tile_col * TILE + at) as isize - self.padding[1]) as usize;
            places[0][at] = if row < rows.end - rows.start { row * self.size[1] } else { OUTSIDE };
            places[1][at] = if col < self.size[1] { col } else { OUTSIDE };
        });
        places
    }
}

/// The first `count` vectors of a buffer, as rows of which `channels` lanes are used.
#[inline(always)]
fn vectors<T>(buffer: &mut [T], count: usize, channels: usize) -> ViewMut<'_, T, 2> {
    ViewMut::with_strides(buffer, [count, channels], [LANES, 1])
}

vectorized_fn! {
    /// From `[images, channels, pixels]` to `[POINTS, images, tiles, channels]`, which has whole vectors of channels.
    pub fn tiles_to_points<T, V, F: Transform>(points: ViewMut<T, 4>, images: View<T, 3>, band: &Band, buffer: &mut [T]) {
        let ([count, channels, _], rows) = (images.shape(), band.rows(F::FROM));
        let pixels = rows.start * band.size[1]..rows.end * band.size[1];
        let outside = pixels.len();
        V::zero().write(&mut buffer[outside * LANES..]);
        let (images, tiles) = (images.narrow(2, pixels), band.tile_rows.len() * band.tiles_across);
        let block = |image, first: usize| images.at::<2>(0, image).narrow(0, first..channels.min(first + LANES));
        block(0, 0).prefetcher().finish();
        for image in 0..count {
            for lanes in pieces(channels, LANES) {
                let next = if lanes.end < channels { block(image, lanes.end) } else { block((image + 1) % count, 0) };
                let (source, mut ahead) = (block(image, lanes.start), next.prefetcher().over(tiles));
                vectors(buffer, outside, lanes.len()).copy_from(source.swap(0, 1));
                let source = vectors(buffer, outside + 1, LANES);
                let mut points = points.reborrow().at::<3>(1, image).narrow(2, lanes.start..lanes.start + LANES);
                for (number, tile_row) in band.tile_rows.clone().enumerate() {
                    for tile_col in 0..band.tiles_across {
                        let [down, across] = band.places(&rows, tile_row, tile_col);
                        ahead.step();
                        let mut target = points.reborrow().at::<2>(1, number * band.tiles_across + tile_col).narrow(0, 0..POINTS);
                        on_both_axes!(F, |row, col| source.load::<V>((down[row] + across[col]).min(outside)), |value| {
                            target.store(row * 6 + col, value)
                        });
                    }
                }
            }
        }
    }
}

vectorized_fn! {
    /// From `[POINTS, images, tiles, channels]`, which has whole vectors of channels, to the band's part of
    /// `[images, channels, rows, cols]`. Says whether all results are finite.
    pub fn points_to_tiles<T, V>(images: ViewMut<T, 4>, points: View<T, 4>, band: &Band, buffer: &mut [T]) -> bool {
        let mut images = images.merge::<3>(2);
        let ([count, channels, outside], rows) = (images.shape(), band.rows(TILE));
        let mut is_finite = true;
        for image in 0..count {
            for lanes in pieces(channels, LANES) {
                let points = points.at::<3>(1, image).narrow(2, lanes.start..lanes.start + LANES);
                let results = images.reborrow().at::<2>(0, image).narrow(0, lanes.clone());
                let mut ahead = results.prefetcher().for_writing().over(band.tile_rows.len() * band.tiles_across);
                let (mut target, mut probe) = (vectors(buffer, outside + 1, LANES), V::zero());
                for (number, tile_row) in band.tile_rows.clone().enumerate() {
                    for tile_col in 0..band.tiles_across {
                        let [down, across] = band.places(&rows, tile_row, tile_col);
                        ahead.step();
                        let source = points.at::<2>(1, number * band.tiles_across + tile_col).narrow(0, 0..POINTS);
                        on_both_axes!(Output, |row, col| source.load::<V>(row * 6 + col), |value| {
                            // Each point goes into one of the corners at least.
                            if matches!((row, col), (0 | 3, 0 | 3)) {
                                probe = value.mul_add(V::zero(), probe);
                            }
                            target.store((down[row] + across[col]).min(outside), value)
                        });
                    }
                }
                is_finite &= is_zero(probe, lanes.len());
                let source = vectors(buffer, outside, lanes.len());
                results.copy_from(source.shared().swap(0, 1));
            }
        }
        is_finite
    }
}

/// Whether the first lanes are zero. A sum of values times zero is so unless one of them is infinite or NaN.
#[inline(always)]
fn is_zero<V: Vector>(probe: V, lanes: usize) -> bool {
    probe.first_then(lanes, V::zero()).equal(V::zero()).count_ones() as usize == V::LANES
}

/// How many inputs' weights are turned at a time: 9 squares of vectors.
const TURNED: usize = 16;

vectorized_fn! {
    /// From `[inputs, 9, outputs]` to `[POINTS, inputs, outputs]`, which has whole vectors of outputs.
    pub fn weights_to_points<T, V>(points: ViewMut<T, 3>, weights: View<T, 3>, is_mirrored: bool) {
        let [inputs, _, outputs] = weights.shape();
        let mut buffer = [V::zero(); TURNED * 9];
        for lanes in pieces(outputs, LANES) {
            for inputs in pieces(inputs, TURNED) {
                let (shape, buffer) = ([inputs.len(), 9, lanes.len()], V::elements_mut(&mut buffer));
                let source = weights.narrow(0, inputs.clone()).narrow(2, lanes.clone());
                ViewMut::with_strides(buffer, shape, [9 * LANES, LANES, 1]).copy_from(source);
                let mut points = points.reborrow().narrow(2, lanes.start..lanes.start + LANES);
                for (input, taps) in inputs.zip(buffer.chunks_exact(9 * LANES)) {
                    let mut target = points.reborrow().at::<2>(1, input).narrow(0, 0..POINTS);
                    let place = |tap: usize| if is_mirrored { 8 - tap } else { tap } * LANES;
                    on_both_axes!(Weight, |row, col| V::read(&taps[place(row * 3 + col)..]), |value| {
                        target.store(row * 6 + col, value)
                    });
                }
            }
        }
    }
}

vectorized_fn! {
    /// From `[POINTS, inputs, outputs]`, which has whole vectors of outputs, to `[outputs, inputs, 9]`. Says whether all
    /// results are finite.
    pub fn points_to_weights<T, V>(weights: ViewMut<T, 3>, points: View<T, 3>, accumulate: bool) -> bool {
        let [outputs, inputs, _] = weights.shape();
        let (mut buffer, mut is_finite) = ([V::zero(); TURNED * 9], true);
        for lanes in pieces(outputs, LANES) {
            for inputs in pieces(inputs, TURNED) {
                let (count, buffer, mut probe) = (9 * inputs.len(), V::elements_mut(&mut buffer), V::zero());
                let target = weights.reborrow().narrow(0, lanes.clone()).narrow(1, inputs.clone()).merge::<2>(1).swap(0, 1);
                if accumulate {
                    vectors(buffer, count, lanes.len()).copy_from(target.shared());
                }
                let points = points.narrow(2, lanes.start..lanes.start + LANES);
                for (input, taps) in inputs.zip(buffer.chunks_exact_mut(9 * LANES)) {
                    let source = points.at::<2>(1, input).narrow(0, 0..POINTS);
                    on_both_axes!(WeightGradient, |row, col| source.load::<V>(row * 6 + col), |value| {
                        if row != 1 && col != 1 {
                            probe = value.mul_add(V::zero(), probe);
                        }
                        let slot = &mut taps[(row * 3 + col) * LANES..];
                        if accumulate { value.add(V::read(slot)) } else { value }.write(slot)
                    });
                }
                is_finite &= is_zero(probe, lanes.len());
                target.copy_from(vectors(buffer, count, lanes.len()).shared());
            }
        }
        is_finite
    }
}
