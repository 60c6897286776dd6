//! Convolution as matrix products, over bands of unfolded windows small enough to stay in cache.

use std::ops::Range;

use super::{Real, sampling};
use crate::backend::cpu::gemm::{Multiply, Product, Sizes};
use crate::backend::cpu::strided::{Grid, copy_grid};
use crate::backend::cpu::tile::{Extent, Line};
use crate::backend::cpu::vector::{Vector, with_vector};
use crate::backend::{Conv, Part};
use crate::base::parallel::{self, SharedPtr};

/// The elements in a band of unfolded windows.
const BAND: usize = 1 << 16;
/// A band has this many windows at least, for the sake of the product.
const FEWEST_WINDOWS: usize = 192;

/// Computes `part` from the other two.
pub fn run<T: Real>(conv: &Conv, part: Part, result: &mut [T], first: &[T], second: &[T]) {
    let shapes = Shapes::new(conv);
    match part {
        Part::Output => shapes.output(result, first, second),
        Part::Input => shapes.input_gradient(result, first, second),
        Part::Weight => shapes.weight_gradient(result, first, second),
    }
}

unsafe fn multiply<T: Real>(output: Grid<T>, left: Grid<T>, right: Grid<T>, sizes: Sizes, accumulate: bool) {
    // SAFETY: the caller's promise.
    unsafe { T::multiply(&Product { output, left, right, sizes, accumulate }) }
}

/// The sizes for one group of one image.
struct Shapes {
    conv: Conv,
    /// The elements of the input.
    image: usize,
    /// The elements of a window, over all channels.
    window: usize,
    /// The elements of one output channel.
    plane: usize,
    /// The output rows in a band.
    band: usize,
}

/// Room for a band: a row for each element of a window, and a column for each window. Rows start on cache lines.
struct Unfolded<T> {
    grid: Grid<T>,
    lines: Vec<Line>,
    /// The band that it holds.
    last: Option<Range<usize>>,
}

impl Shapes {
    fn new(conv: &Conv) -> Self {
        let [down, across] = conv.windows;
        let window = conv.inputs * down.kernel * across.kernel;
        let most_rows = (BAND / window).max(FEWEST_WINDOWS).div_ceil(across.output);
        Self {
            conv: *conv,
            image: conv.inputs * down.input * across.input,
            window,
            plane: down.output * across.output,
            band: down.output.div_ceil(down.output.div_ceil(most_rows)),
        }
    }

    fn bands(&self) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
        let (rows, band) = (self.conv.windows[0].output, self.band);
        (0..rows).step_by(band).map(move |top| top..rows.min(top + band))
    }

    fn buffer<T: Real>(&self) -> Unfolded<T> {
        let line = size_of::<Line>() / size_of::<T>();
        let pitch = (self.band * self.conv.windows[1].output).next_multiple_of(line);
        let mut lines = vec![Line::ZERO; self.window * pitch / line];
        Unfolded { grid: Grid::rows(lines.as_mut_ptr().cast(), pitch), lines, last: None }
    }

    /// How many groups of one image make a task worth its buffer.
    fn grain(&self, tasks: usize) -> usize {
        let work = self.window * self.band * self.conv.windows[1].output * self.conv.outputs.max(8);
        ((1 << 19) / work).max(tasks / (4 * parallel::num_threads())).min((1usize << 32).div_ceil(work))
    }

    fn weights<T>(&self, weight: &[T], image: usize) -> Grid<T> {
        Grid::rows(weight[image % self.conv.groups * self.conv.outputs * self.window..].as_ptr(), self.window)
    }

    /// The part of the output, or of its gradient, for a band, and how many windows the band has.
    fn outputs<T>(&self, output: *const T, image: usize, band: &Range<usize>) -> (Grid<T>, usize) {
        let width = self.conv.windows[1].output;
        (
            Grid::rows(output, self.plane).corner(image * self.conv.outputs, band.start * width),
            band.len() * width,
        )
    }

    fn output<T: Real>(&self, output: &mut [T], input: &[T], weight: &[T]) {
        let (output, bands) = (&SharedPtr(output.as_mut_ptr()), self.bands().len());
        let tasks = self.conv.batch * self.conv.groups * bands;
        parallel::for_ranges(tasks, self.grain(tasks), &|tasks| {
            let mut windows = self.buffer();
            for (image, band) in
                tasks.filter_map(|task| Some((task / bands, self.bands().nth(task % bands)?)))
            {
                self.unfold(&mut windows, &input[image * self.image..], &band);
                let (output, cols) = self.outputs(output.0, image, &band);
                let sizes = Sizes { rows: self.conv.outputs, cols, depth: self.window };
                // SAFETY: the operands have the shapes of `conv`, and each task has its own band.
                unsafe { multiply(output, self.weights(weight, image), windows.grid, sizes, false) };
            }
        });
    }

    fn input_gradient<T: Real>(&self, result: &mut [T], weight: &[T], gradient: &[T]) {
        let grain = self.grain(self.conv.batch * self.conv.groups).max(1);
        parallel::for_chunks(result, grain * self.image, &|start, images| {
            let windows = self.buffer::<T>();
            images.fill(T::default());
            for (image, result) in (start / self.image..).zip(images.chunks_exact_mut(self.image)) {
                for band in self.bands() {
                    let (gradient, cols) = self.outputs(gradient.as_ptr(), image, &band);
                    let sizes = Sizes { rows: self.window, cols, depth: self.conv.outputs };
                    let weights = self.weights(weight, image).transposed();
                    // SAFETY: the operands have the shapes of `conv`, and the buffer holds a band.
                    unsafe { multiply(windows.grid, weights, gradient, sizes, false) };
                    self.fold(result, &windows, &band);
                }
            }
        });
    }

    fn weight_gradient<T: Real>(&self, pieces: &mut [T], input: &[T], gradient: &[T]) {
        let Conv { batch, groups, outputs, .. } = self.conv;
        let (weights, count) = (outputs * self.window, pieces.len() / (groups * outputs * self.window));
        parallel::for_chunks(pieces, weights, &|start, sums| {
            let (piece, group) = (start / weights / groups, start / weights % groups);
            let mut windows = self.buffer();
            sums.fill(T::default());
            for image in
                (piece * batch / count..(piece + 1) * batch / count).map(|sample| sample * groups + group)
            {
                crate::base::host::check_interrupt();
                for band in self.bands() {
                    self.unfold(&mut windows, &input[image * self.image..], &band);
                    let (gradient, depth) = self.outputs(gradient.as_ptr(), image, &band);
                    let sizes = Sizes { rows: outputs, cols: self.window, depth };
                    // SAFETY: the operands have the shapes of `conv`, and the buffer holds a band.
                    unsafe {
                        multiply(
                            Grid::rows(sums.as_mut_ptr(), self.window),
                            gradient,
                            windows.grid.transposed(),
                            sizes,
                            true,
                        )
                    };
                }
            }
        });
    }

    /// Calls `visit` with each part of an unfolded band that lies inside the image, and that part of the image.
    #[inline(always)]
    fn for_taps<T>(
        &self,
        windows: Grid<T>,
        image: *const T,
        band: &Range<usize>,
        mut visit: impl FnMut(Grid<T>, Grid<T>, Extent),
    ) {
        let [down, across] = self.conv.windows;
        let taps = down.kernel * across.kernel;
        for tap in 0..taps {
            let ((rows, top), (cols, left)) =
                (down.inside(tap / across.kernel), across.inside(tap % across.kernel));
            let in_band = rows.start.max(band.start)..rows.end.min(band.end);
            let extent = Extent { rows: in_band.len(), cols: cols.len() };
            for channel in 0..if extent.len() == 0 { 0 } else { self.conv.inputs } {
                let unfolded = Grid::rows(windows.at(channel * taps + tap, 0), across.output);
                let line = channel * down.input + top + (in_band.start - rows.start) * down.stride;
                let sampled = sampling(image.wrapping_add(line * across.input + left), &self.conv.windows);
                visit(unfolded.corner(in_band.start - band.start, cols.start), sampled, extent);
            }
        }
    }

    fn unfold<T: Real>(&self, windows: &mut Unfolded<T>, image: &[T], band: &Range<usize>) {
        let (down, width) = (self.conv.windows[0], self.conv.windows[1].output);
        let meets_padding =
            band.start < down.inside(0).0.start || band.end > down.inside(down.kernel - 1).0.end;
        // The padding at the sides is in the same places for every band, and stays zero.
        if windows.last.replace(band.clone()).is_some_and(|last| last != *band) && meets_padding {
            windows.lines.fill(Line::ZERO);
            // That borrow has invalidated the old pointer.
            windows.grid.start = windows.lines.as_mut_ptr().cast();
        }
        // SAFETY: each part is within the buffer, which holds a band, and within the image.
        self.for_taps(windows.grid, image.as_ptr(), band, |part, sampled, extent| unsafe {
            if (sampled.row_stride, sampled.col_stride) != (part.row_stride, 1) {
                return copy_grid(part, sampled, extent);
            }
            // Rows as wide as the image's are one run, but for the padding between them.
            part.start.copy_from_nonoverlapping(sampled.start, (extent.rows - 1) * width + extent.cols);
            for col in extent.cols..width {
                (0..extent.rows - 1).for_each(|row| *part.at(row, col) = T::default());
            }
        });
    }

    /// The adjoint of [`unfold`](Self::unfold): adds each element back where it came from.
    fn fold<T: Real>(&self, image: &mut [T], windows: &Unfolded<T>, band: &Range<usize>) {
        // SAFETY: as for `unfold`.
        self.for_taps(windows.grid, image.as_mut_ptr(), band, |part, sampled, extent| unsafe {
            with_vector!(add_grid::<T>(sampled, part, extent));
        });
    }
}

/// Adds dense rows to a grid that they do not overlap.
#[inline(always)]
unsafe fn add_grid<V: Vector>(target: Grid<V::Element>, source: Grid<V::Element>, extent: Extent) {
    for row in 0..extent.rows {
        // SAFETY: the caller gives grids that are valid for the extent.
        unsafe {
            if target.col_stride != 1 {
                (0..extent.cols).for_each(|col| *target.at(row, col) += *source.at(row, col));
                continue;
            }
            for col in (0..extent.cols).step_by(V::LANES) {
                let (sums, len) = (target.at(row, col), V::LANES.min(extent.cols - col));
                V::load_first(sums, len).add(V::load_first(source.at(row, col), len)).store_first(sums, len);
            }
        }
    }
}
