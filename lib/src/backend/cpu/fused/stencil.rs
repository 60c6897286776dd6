//! Folds the windows of one channel at a time, reading them where they lie: depthwise convolution and pooling.

use super::sampling::Sampling;
use crate::backend::cpu::prefetch::Prefetcher;
use crate::backend::cpu::vector::{Vector, Vectorized, with_vector};

/// What is made of a window: a value, and perhaps the number of a tap.
pub trait Fold {
    /// The value of the padding, and of an empty window.
    const PADDING: f64;
    const IS_SUM: bool = false;
    const FINDS_TAP: bool = false;

    fn step<V: Vector>(state: [V; 2], value: V, weight: V) -> [V; 2];
}

pub struct WeightedSum;
pub struct Largest;
/// Also finds the weight of the first largest value, or 0 if no value is above the padding.
pub struct LargestAndTap;

impl Fold for WeightedSum {
    const PADDING: f64 = 0.0;
    const IS_SUM: bool = true;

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
    let Stencil { down, across, .. } = stencil;
    let height = down.taps.len();
    let is_dense = down.taps[height - 1].start - down.taps[0].start == height as isize - 1;
    // The common windows get loops of their own, where that does not change which of equal values is found first.
    macro_rules! fold_if {
        ($is_wanted:expr, $rows:literal, $height:literal, $stride:literal) => {
            if const { V::LANES == 16 && $is_wanted }
                && is_dense
                && (height, down.stride, across.stride) == ($height, $stride, $stride)
            {
                // SAFETY: the caller's promise.
                return unsafe {
                    fold_rows::<V, F, $rows, $height, $stride>(stencil, results, input, weights)
                };
            }
        };
    }
    fold_if!(V::IS_ONE_REGISTER && F::IS_SUM, 8, 3, 1);
    fold_if!(V::IS_ONE_REGISTER && F::IS_SUM, 8, 5, 1);
    fold_if!(V::IS_ONE_REGISTER && F::IS_SUM, 8, 7, 1);
    fold_if!(!V::IS_ONE_REGISTER && F::IS_SUM, 4, 3, 1);
    fold_if!(V::IS_ONE_REGISTER && !F::FINDS_TAP, 7, 3, 2);
    // SAFETY: the caller's promise.
    unsafe {
        if down.output == 1 {
            fold_rows::<V, F, 1, 1, 0>(stencil, results, input, weights);
        } else {
            fold_rows::<V, F, 4, 1, 0>(stencil, results, input, weights);
        }
    }
}

/// Runs the body for each number below 15, with no loop left for the compiler to keep.
macro_rules! for_lines {
    ($line:ident => $body:block) => {
        for_lines!($line => $body 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14)
    };
    ($line:ident => $body:block $($number:literal)*) => {$({
        const $line: usize = $number;
        $body
    })*};
}

/// Takes `ROWS` rows of the output and `HEIGHT` neighbouring taps down at a time, so that one load serves each row that
/// reads it. `STRIDE` is that of both axes, or 0 for any strides if `HEIGHT` is 1.
///
/// # Safety
/// As for [`fold_plane`].
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "these loops unroll into registers")]
unsafe fn fold_rows<V: Vector, F: Fold, const ROWS: usize, const HEIGHT: usize, const STRIDE: usize>(
    Stencil { down, across, inside, padding_row, .. }: &Stencil<V::Element, F>,
    [output, found]: [&mut [V::Element]; 2],
    input: &[V::Element],
    weights: &[V::Element],
) {
    let padding = V::splat(crate::formula::Float::of(F::PADDING));
    let (stride, taps) = (if STRIDE == 0 { across.stride } else { STRIDE }, &across.taps[..]);
    // The rows of the input that are loaded are `gap` apart, and each row of the output starts `step` of them later.
    let (gap, step) = if STRIDE == 0 { (down.stride, 1) } else { (1, STRIDE) };
    // The planes of a task follow one another, so the memory a little further on is what is needed next.
    let ahead = |values: &[V::Element], start: usize, len: usize| {
        Prefetcher::new(values.as_ptr().wrapping_add(start + len.max(1024)), 1, len.min(values.len()), 0)
            .lines_per_step(ROWS * stride.min(2).pow(2))
    };
    for top in (0..down.output).step_by(ROWS) {
        let mut reads = ahead(input, top * down.stride * across.input, ROWS * down.stride * across.input);
        let mut writes = ahead(output, top * across.output, ROWS * across.output).for_writing();
        let (mut col, mut masks) = (0, &inside[..]);
        while col < across.output {
            let (len, mut states) = (V::LANES.min(across.output - col), [[padding, V::zero()]; ROWS]);
            reads.step();
            writes.step();
            for verticals in down.taps.as_chunks::<HEIGHT>().0 {
                let (mut lines, first) =
                    ([padding_row.as_ptr(); 15], verticals[0].start + (top * down.stride) as isize);
                for at in 0..(ROWS - 1) * step + HEIGHT {
                    let line = (first + (at * gap) as isize) as usize;
                    let start = input.as_ptr().wrapping_add(line.wrapping_mul(across.input));
                    lines[at] = std::hint::select_unpredictable(line < down.input, start, lines[at]);
                }
                for (tap, &mask) in taps.iter().zip(masks) {
                    let (start, mut factors) = (tap.start + (col * stride) as isize, [padding; HEIGHT]);
                    for (factor, vertical) in factors.iter_mut().zip(verticals) {
                        // SAFETY: the caller's promise.
                        *factor = V::splat(unsafe { *weights.get_unchecked(vertical.weight + tap.weight) });
                    }
                    for_lines!(LINE => {
                        if const { LINE < (ROWS - 1) * if STRIDE == 0 { 1 } else { STRIDE } + HEIGHT } {
                            // SAFETY: each line is a row of the input or the padding row, and the mask is the tap's.
                            let values = unsafe { sample(lines[LINE], across.input, start, stride, (mask, len), padding) };
                            for (tap, &factor) in factors.iter().enumerate() {
                                let row = LINE.wrapping_sub(tap) / step;
                                if row < ROWS && row * step + tap == LINE {
                                    states[row] = F::step(states[row], values, factor);
                                }
                            }
                        }
                    });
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
    }
}

/// At least `len` values of a line, `stride` apart from `start`, with padding for those outside it.
///
/// # Safety
/// The line must have `width` values, and the mask must have a bit only for each place from `start` that is among them.
#[inline(always)]
unsafe fn sample<V: Vector>(
    line: *const V::Element,
    width: usize,
    start: isize,
    stride: usize,
    (mask, len): (u32, usize),
    padding: V,
) -> V {
    let from = line.wrapping_offset(start);
    // SAFETY: the caller's promise.
    unsafe {
        match stride {
            1 => V::load_lanes(from, mask, padding),
            2 => {
                let second = V::load_lanes(from.wrapping_add(V::LANES), mask >> V::LANES, padding);
                V::load_lanes(from, mask, padding).deinterleave(second)[0]
            }
            _ => {
                V::read(&gather(std::slice::from_raw_parts(line, width), start, stride, len, padding.first()))
            }
        }
    }
}

/// `len` values of a line, `stride` apart from `start`.
#[inline(never)]
fn gather<T: Copy>(line: &[T], start: isize, stride: usize, len: usize, padding: T) -> [T; 16] {
    let mut values = [padding; 16];
    for (lane, value) in values[..len].iter_mut().enumerate() {
        *value = line.get((start + (lane * stride) as isize) as usize).copied().unwrap_or(padding);
    }
    values
}
