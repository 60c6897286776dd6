//! Resizing. Each axis is resampled in turn: an output is a weighted sum of a few inputs, its taps.

use crate::base::error::OrPanic;
use crate::formula::table;
use crate::layout::{Ints, sizes};
use crate::{DType, Layout, Operand, Tensor};

const OP: &str = "interpolate";

/// How [`Tensor::interpolate`] makes a value from those near it. The names are PyTorch's modes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The input at or before each output's start.
    Nearest,
    /// The input under each output's centre, as in Pillow.
    NearestExact,
    /// Along a straight line, on one axis.
    Linear,
    /// The same on two axes.
    Bilinear,
    /// The same on three axes.
    Trilinear,
    /// Along a cubic through four inputs, on two axes. It can overshoot.
    Bicubic,
    /// The mean of the inputs that each output covers.
    Area,
}

#[derive(Clone, Copy)]
struct Filter {
    mode: Interpolation,
    align_corners: bool,
    antialias: bool,
}

impl Tensor {
    /// Resizes the axes after the first two of `[batch, channels, ..]` to `size`: one number, or one for each.
    /// Integers are rounded back to their dtype.
    #[track_caller]
    pub fn interpolate(&self, size: impl Ints, mode: Interpolation) -> Self {
        self.interpolate_with(size, mode, false, false)
    }

    /// As [`interpolate`](Self::interpolate). With `align_corners`, the first and last outputs are the first and last
    /// inputs. With `antialias`, shrinking averages over all the inputs, as Pillow does.
    #[track_caller]
    pub fn interpolate_with(
        &self,
        size: impl Ints,
        mode: Interpolation,
        align_corners: bool,
        antialias: bool,
    ) -> Self {
        self.interpolated(&size, Filter { mode, align_corners, antialias })
    }

    /// Resizes an image as [`load`](Self::load) gives it, `[height, width]` or `[height, width, channels]`, to
    /// `[height, width]`. It is bicubic with antialiasing, which is Pillow's default.
    #[track_caller]
    pub fn resize_image(&self, size: [usize; 2]) -> Self {
        let shape = self.dims();
        assert!(
            matches!(shape, [_, _] | [_, _, 1..=4]),
            "resize_image: shape {shape:?} is not [height, width] or [height, width, 1 to 4]; for [batch, channels, \
             height, width] use interpolate"
        );
        self.resampled(
            0,
            &size,
            Filter { mode: Interpolation::Bicubic, align_corners: false, antialias: true },
        )
    }

    #[track_caller]
    fn interpolated(&self, size: &dyn Ints, filter: Filter) -> Self {
        let (shape, mut size, mode) = (self.dims(), sizes(size).or_panic(OP).to_vec(), filter.mode);
        let fixed_axes = match mode {
            Interpolation::Linear => Some(1),
            Interpolation::Bilinear | Interpolation::Bicubic => Some(2),
            Interpolation::Trilinear => Some(3),
            _ => None,
        };
        assert!(
            fixed_axes.is_some() || !(filter.align_corners || filter.antialias),
            "{OP}: {mode:?} can neither align corners nor antialias"
        );
        assert!(
            !(filter.align_corners && filter.antialias),
            "{OP}: choose align_corners or antialias, not both"
        );
        let axes = fixed_axes.unwrap_or(shape.len().saturating_sub(2).max(1));
        if let [all] = size[..] {
            size = vec![all; axes];
        }
        assert!(
            shape.len() == axes + 2 && size.len() == axes,
            "{OP}: {mode:?} cannot resize shape {shape:?} to {size:?}: it needs a batch axis, a channel axis and one \
             axis for each size. For an image as it was loaded, use resize_image"
        );
        self.resampled(2, &size, filter)
    }

    /// Resizes the axes from `first` on, the last of them first.
    #[track_caller]
    fn resampled(&self, first: usize, size: &[usize], filter: Filter) -> Self {
        let (shape, dtype) = (self.dims(), self.dtype());
        assert!(
            !size.contains(&0) && !shape[first..].contains(&0),
            "{OP}: shape {shape:?} cannot be resized to {size:?}, since a size is 0"
        );
        let resized = [&shape[..first], size, &shape[first + size.len()..]].concat();
        let needed = Layout::contiguous(&resized).map(|layout| layout.numel() * dtype.size());
        needed.and_then(crate::storage::check_available).or_panic(OP);
        let mut result = self.shallow_clone();
        for (at, &len) in size.iter().enumerate().rev() {
            let taps: Vec<_> = (0..len).map(|output| filter.taps(output, shape[first + at], len)).collect();
            result = result.weighted_along(first + at, &taps);
            if !dtype.is_float() && result.dtype() != dtype {
                let (low, high) = integer_range(dtype);
                result = result.round().clamp(low, high).to(dtype);
            }
        }
        result.to(dtype)
    }

    /// Takes one tap of every output at a time, so it needs little more memory than its result.
    #[track_caller]
    fn weighted_along(&self, axis: usize, taps: &[Vec<(usize, f64)>]) -> Self {
        let count = taps.iter().map(Vec::len).max().unwrap_or(0);
        // An output with fewer taps repeats its first with no weight.
        let tap = |at: &[usize]| *taps[at[1]].get(at[0]).unwrap_or(&(taps[at[1]][0].0, 0.0));
        let positions = Self::from_fn([count, taps.len()], |at| tap(at).0 as i64).to(self.device());
        if count == 1 {
            return self.selected(OP, axis as isize, &positions.select(0, 0));
        }
        let shape = [&[count, taps.len()], &vec![1; self.ndim() - axis - 1][..]].concat();
        let dtype = if self.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
        let weights = Self::from_fn(shape, |at| tap(at).1).to(dtype).to(self.device());
        let mut total = weights.new_zeros([]);
        for at in 0..count {
            let values = self.selected(OP, axis as isize, &positions.select(0, at));
            total =
                Self::apply(OP, &table::MUL_ADD, &[values.arg(), weights.select(0, at).arg(), total.arg()]);
        }
        total
    }
}

fn integer_range(dtype: DType) -> (f64, f64) {
    let half = 2f64.powi(8 * dtype.size() as i32 - 1);
    if dtype == DType::U8 { (0.0, 255.0) } else { (-half, half - 1.0) }
}

impl Filter {
    /// The inputs that make one output, each with its weight.
    fn taps(self, output: usize, inputs: usize, outputs: usize) -> Vec<(usize, f64)> {
        if inputs == outputs {
            return vec![(output, 1.0)];
        }
        // PyTorch finds the nearest input in `f32`.
        let nearest =
            |place: f32| vec![(((place * (inputs as f32 / outputs as f32)) as usize).min(inputs - 1), 1.0)];
        let radius = match self.mode {
            Interpolation::Nearest => return nearest(output as f32),
            Interpolation::NearestExact => return nearest(output as f32 + 0.5),
            Interpolation::Area => {
                let covered = output * inputs / outputs..((output + 1) * inputs).div_ceil(outputs);
                return covered.clone().map(|input| (input, 1.0 / covered.len() as f64)).collect();
            }
            Interpolation::Bicubic => 2.0,
            _ => 1.0,
        };
        let scale = inputs as f64 / outputs as f64;
        let centre = match self.align_corners {
            true => output as f64 * (inputs - 1) as f64 / (outputs - 1).max(1) as f64,
            false => (output as f64 + 0.5) * scale - 0.5,
        };
        let stretch = if self.antialias { scale.max(1.0) } else { 1.0 };
        let reached =
            (centre - radius * stretch).floor() as isize + 1..=(centre + radius * stretch).floor() as isize;
        let mut taps = Vec::new();
        for input in reached {
            // Beyond the edge, Pillow's filter is cut off, and PyTorch's own repeats the last input.
            let within = input.clamp(0, inputs as isize - 1);
            if within == input || !self.antialias {
                taps.push((within as usize, self.weight((input as f64 - centre).abs() / stretch)));
            }
        }
        let total: f64 = taps.iter().map(|(_, weight)| weight).sum();
        taps.into_iter().map(|(input, weight)| (input, weight / total)).collect()
    }

    fn weight(self, distance: f64) -> f64 {
        if self.mode != Interpolation::Bicubic {
            return 1.0 - distance;
        }
        // Keys' cubic, with Pillow's parameter or PyTorch's.
        let a = if self.antialias { -0.5 } else { -0.75 };
        match distance {
            ..=1.0 => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
            _ => (((distance - 5.0) * distance + 8.0) * distance - 4.0) * a,
        }
    }
}
