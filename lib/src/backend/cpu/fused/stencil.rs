//! Folds the windows of one channel at a time, reading them where they lie: depthwise convolution and pooling.

use super::sampling::Sampling;
use crate::backend::cpu::prefetch::Prefetcher;
use crate::backend::cpu::vector::{Vector, Vectorized, with_vector};

/// What is made of a window: a value, and perhaps the number of a tap.
pub trait Fold {
    /// The value of the padding, and of an empty window.
    const PADDING: f64;
    const FINDS_TAP: bool = false;

    fn step<V: Vector>(state: [V; 2], value: V, weight: V) -> [V; 2];
}

pub struct WeightedSum;
pub struct Largest;
/// Also finds the weight of the first largest value, or 0 if no value is above the padding.
pub struct LargestAndTap;

impl Fold for WeightedSum {
    const PADDING: f64 = 0.0;

    #[inline(always)]
    fn step<V: Vector>([sum, unused]: [V; 2], value: V, weight: V) -> [V; 2] {
        [value.mul_add(weight, sum), unused]
    }
}

impl Fold for Largest {
    const PADDING: f64 = f64::NEG_INFINITY;

    #[inline(always)]
    fn step<V: Vector>([best, unused]: [V; 2], value: V, _: V) -> [V; 2] {
        [value.max(best), unused]
    }
}

impl Fold for LargestAndTap {
    const PADDING: f64 = f64::NEG_INFINITY;
    const FINDS_TAP: bool = true;

    #[inline(always)]
    fn step<V: Vector>([best, tap]: [V; 2], value: V, weight: V) -> [V; 2] {
        [value.where_larger(best, value, best), value.where_larger(best, weight, tap)]
    }
}

/// Windows, and the tables that keep their reads inside a plane.
pub struct Stencil<T, F> {
    down: Sampling,
    across: Sampling,
    /// For each vector of a row of the output and each tap across, which of the next inputs exist, as bits.
    inside: Vec<u32>,
    /// Stands in for the rows above and below a plane.
    padding_row: Vec<T>,
    /// How far the weights of one plane reach.
    weights: usize,
    fold: std::marker::PhantomData<fn(F)>,
}

impl<T: Vectorized, F: Fold> Stencil<T, F> {
    pub fn new([down, mut across]: [Sampling; 2]) -> Self {
        if across.output == 1 {
            across.stride = 1;
        }
        let mut inside = Vec::new();
        for col in (0..across.output).step_by(T::Portable::LANES) {
            for tap in &across.taps {
                let start = tap.start + (col * across.stride) as isize;
                let before = |limit: isize| ((1u64 << (limit - start).clamp(0, 32)) - 1) as u32;
                inside.push(before(across.input as isize) & !before(0));
            }
        }
        let last_weight = |axis: &Sampling| axis.taps.iter().map(|tap| tap.weight).max().unwrap_or(0);
        let (weights, padding_row) =
            (last_weight(&down) + last_weight(&across) + 1, vec![T::of(F::PADDING); across.input]);
        Self { down, across, inside, padding_row, weights, fold: std::marker::PhantomData }
    }

    /// The elements of a plane of the input, and of the output.
    pub fn planes(&self) -> [usize; 2] {
        [self.down.input * self.across.input, self.down.output * self.across.output]
    }

    /// The elements of the output in a task that is worth a thread: whole planes.
    pub fn grain(&self) -> usize {
        let [input, output] = self.planes();
        (1usize << 17).div_ceil(input + output * self.down.taps.len() * self.across.taps.len()) * output
    }

    /// Folds the windows of one plane. `taps` is filled only if the fold finds them.
    pub fn fold(&self, output: &mut [T], taps: &mut [T], input: &[T], weights: &[T]) {
        assert!([input.len(), output.len()] == self.planes() && weights.len() >= self.weights);
        assert!(!F::FINDS_TAP || taps.len() == output.len());
        // SAFETY: the lengths have been checked.
        unsafe { with_vector!(fold_plane::<T, F>(self, [output, taps], input, weights)) }
    }
}

/// # Safety
/// The slices must have the lengths that [`Stencil::fold`] checks.
#[inline(always)]
unsafe fn fold_plane<V: Vector, F: Fold>(
    stencil: &Stencil<V::Element, F>,
    results: [&mut [V::Element]; 2],
    input: &[V::Element],
    weights: &[V::Element],
) {
    // SAFETY: the caller's promise.
    unsafe {
        if stencil.down.output == 1 {
            fold_rows::<V, F, 1>(stencil, results, input, weights);
        } else {
            fold_rows::<V, F, 4>(stencil, results, input, weights);
        }
    }
}

/// Takes `ROWS` rows at a time, which share their masks and weights.
///
/// # Safety
/// As for [`fold_plane`].
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "these loops unroll into registers")]
unsafe fn fold_rows<V: Vector, F: Fold, const ROWS: usize>(
    Stencil { down, across, inside, padding_row, .. }: &Stencil<V::Element, F>,
    [output, found]: [&mut [V::Element]; 2],
    input: &[V::Element],
    weights: &[V::Element],
) {
    let padding = V::splat(crate::formula::Float::of(F::PADDING));
    let (mut top, stride, taps) = (0, across.stride, &across.taps[..]);
    // The planes of a task follow one another, so the memory a little further on is what is needed next.
    let blocks = down.output.div_ceil(ROWS) * across.output.div_ceil(V::LANES);
    let ahead = |values: &[V::Element], band: usize| {
        Prefetcher::new(values.as_ptr().wrapping_add(1024 + band), 1, values.len(), 0).over(blocks)
    };
    let band = (ROWS - 1) * down.stride * across.input;
    let (mut reads, mut writes) =
        (ahead(input, band), ahead(output, (ROWS - 1) * across.output).for_writing());
    while top < down.output {
        let (mut col, mut masks) = (0, &inside[..]);
        while col < across.output {
            let (len, mut states) = (V::LANES.min(across.output - col), [[padding, V::zero()]; ROWS]);
            reads.step();
            writes.step();
            for vertical in &down.taps {
                let mut lines = [padding_row.as_ptr(); ROWS];
                for row in 0..ROWS {
                    let line = (vertical.start + ((top + row) * down.stride) as isize) as usize;
                    if line < down.input {
                        lines[row] = input.as_ptr().wrapping_add(line * across.input);
                    }
                }
                for (tap, &mask) in taps.iter().zip(masks) {
                    // SAFETY: the caller's promise.
                    let weight = V::splat(unsafe { *weights.get_unchecked(vertical.weight + tap.weight) });
                    let start = tap.start + (col * stride) as isize;
                    for row in 0..ROWS {
                        let from = lines[row].wrapping_offset(start);
                        // SAFETY: the mask, or for other strides `gather`, keeps each read within the line.
                        let values = unsafe {
                            match stride {
                                1 => V::load_lanes(from, mask, padding),
                                2 => {
                                    let second =
                                        V::load_lanes(from.wrapping_add(V::LANES), mask >> V::LANES, padding);
                                    V::load_lanes(from, mask, padding).deinterleave(second)[0]
                                }
                                _ => V::read(&gather(
                                    std::slice::from_raw_parts(lines[row], across.input),
                                    start,
                                    stride,
                                    len,
                                    padding.first(),
                                )),
                            }
                        };
                        states[row] = F::step(states[row], values, weight);
                    }
                }
            }
            for row in 0..ROWS {
                let at = (top + row) * across.output + col;
                // SAFETY: `len` results of a row within the plane.
                unsafe {
                    if top + row < down.output {
                        states[row][0].store_first(output.as_mut_ptr().add(at), len);
                    }
                    if top + row < down.output && F::FINDS_TAP {
                        states[row][1].store_first(found.as_mut_ptr().add(at), len);
                    }
                }
            }
            (col, masks) = (col + V::LANES, &masks[taps.len()..]);
        }
        top += ROWS;
    }
}

/// `len` values of a line, `stride` apart from `start`.
#[inline(always)]
fn gather<T: Copy>(line: &[T], start: isize, stride: usize, len: usize, padding: T) -> [T; 16] {
    let mut values = [padding; 16];
    for (lane, value) in values[..len].iter_mut().enumerate() {
        *value = line.get((start + (lane * stride) as isize) as usize).copied().unwrap_or(padding);
    }
    values
}
