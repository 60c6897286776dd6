//! Pooling of signals and of images.

use super::sliding::{Sliding, image_size, setting};
use crate::backend::{Fused, Kernel, Windows};
use crate::base::error::OrPanic;
use crate::layout::Ints;
use crate::ops::record::input;
use crate::{DType, Tensor};

/// What is kept of a window.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Max,
    Mean,
}

impl Tensor {
    /// The largest value of each window of `size`, one number or `[height, width]`. Windows do not overlap.
    #[track_caller]
    pub fn max_pool2d(&self, size: impl Ints) -> Self {
        self.pooled("max_pool2d", Keep::Max, 2, [&size, &size, &0])
    }

    /// As [`max_pool2d`](Self::max_pool2d), with any stride, and padding that never wins.
    #[track_caller]
    pub fn max_pool2d_with(&self, size: impl Ints, stride: impl Ints, padding: impl Ints) -> Self {
        self.pooled("max_pool2d", Keep::Max, 2, [&size, &stride, &padding])
    }

    /// The largest value of each of the windows that shrink an image to `size`, one number or `[height, width]`.
    #[track_caller]
    pub fn adaptive_max_pool2d(&self, size: impl Ints) -> Self {
        self.pooled_to("adaptive_max_pool2d", Keep::Max, 2, &size)
    }

    /// The largest value of each window of `size` along the last axis. Windows do not overlap.
    #[track_caller]
    pub fn max_pool1d(&self, size: impl Ints) -> Self {
        self.pooled("max_pool1d", Keep::Max, 1, [&size, &size, &0])
    }

    /// As [`max_pool1d`](Self::max_pool1d), with any stride, and padding that never wins.
    #[track_caller]
    pub fn max_pool1d_with(&self, size: impl Ints, stride: impl Ints, padding: impl Ints) -> Self {
        self.pooled("max_pool1d", Keep::Max, 1, [&size, &stride, &padding])
    }

    /// The largest value of each of the windows that shrink a signal to `size`.
    #[track_caller]
    pub fn adaptive_max_pool1d(&self, size: impl Ints) -> Self {
        self.pooled_to("adaptive_max_pool1d", Keep::Max, 1, &size)
    }

    /// The mean of each window of `size`, one number or `[height, width]`. Windows do not overlap.
    #[track_caller]
    pub fn avg_pool2d(&self, size: impl Ints) -> Self {
        self.pooled("avg_pool2d", Keep::Mean, 2, [&size, &size, &0])
    }

    /// As [`avg_pool2d`](Self::avg_pool2d), with any stride, and padding by zeros that count in the mean.
    #[track_caller]
    pub fn avg_pool2d_with(&self, size: impl Ints, stride: impl Ints, padding: impl Ints) -> Self {
        self.pooled("avg_pool2d", Keep::Mean, 2, [&size, &stride, &padding])
    }

    /// The mean of each of the windows that shrink an image to `size`, one number or `[height, width]`.
    #[track_caller]
    pub fn adaptive_avg_pool2d(&self, size: impl Ints) -> Self {
        self.pooled_to("adaptive_avg_pool2d", Keep::Mean, 2, &size)
    }

    /// The mean of each window of `size` along the last axis. Windows do not overlap.
    #[track_caller]
    pub fn avg_pool1d(&self, size: impl Ints) -> Self {
        self.pooled("avg_pool1d", Keep::Mean, 1, [&size, &size, &0])
    }

    /// As [`avg_pool1d`](Self::avg_pool1d), with any stride, and padding by zeros that count in the mean.
    #[track_caller]
    pub fn avg_pool1d_with(&self, size: impl Ints, stride: impl Ints, padding: impl Ints) -> Self {
        self.pooled("avg_pool1d", Keep::Mean, 1, [&size, &stride, &padding])
    }

    /// The mean of each of the windows that shrink a signal to `size`.
    #[track_caller]
    pub fn adaptive_avg_pool1d(&self, size: impl Ints) -> Self {
        self.pooled_to("adaptive_avg_pool1d", Keep::Mean, 1, &size)
    }

    #[track_caller]
    fn pooled(
        &self,
        op: &'static str,
        keep: Keep,
        axes: usize,
        [kernel, stride, padding]: [&dyn Ints; 3],
    ) -> Self {
        let windows = Sliding { axes, kernel, stride, padding, dilation: &1 }.over(self.dims()).or_panic(op);
        let fits = windows.iter().all(|slide| slide.padding <= slide.kernel / 2);
        assert!(fits, "{op}: the padding can be half the window at most");
        let images = self.as_images(axes);
        let pooled = match keep {
            Keep::Max => images.max_pooled(op, windows),
            Keep::Mean => images.mean_pooled(windows),
        };
        pooled.with_axes_of(self, axes)
    }

    #[track_caller]
    fn pooled_to(&self, op: &'static str, keep: Keep, axes: usize, size: &dyn Ints) -> Self {
        let (from, to) =
            (image_size(self.dims(), axes).or_panic(op), setting("size", size, 1, axes).or_panic(op));
        assert!(!from.contains(&0), "{op}: shape {:?} has no values to pool", self.dims());
        let images = self.as_images(axes);
        let pooled = if keep == Keep::Mean && to == [1, 1] {
            images.mean_keepdim([2, 3])
        } else if from[0].is_multiple_of(to[0]) && from[1].is_multiple_of(to[1]) {
            let window = [from[0] / to[0], from[1] / to[1]];
            images.pooled(op, keep, 2, [&window, &window, &0])
        } else {
            let values = if keep == Keep::Mean { images.widened() } else { images };
            let rows = values.shrunk_and_turned(op, keep, to[1]);
            let dtype = if keep == Keep::Mean { self.dtype().to_float() } else { self.dtype() };
            rows.shrunk_and_turned(op, keep, to[0]).contiguous().to(dtype)
        };
        pooled.with_axes_of(self, axes)
    }

    /// Pools the last axis to `size` with PyTorch's uneven windows, and swaps it with the axis before.
    #[track_caller]
    fn shrunk_and_turned(&self, op: &'static str, keep: Keep, size: usize) -> Self {
        let len = self.size(-1);
        let (start, end) = (|at: usize| at * len / size, |at: usize| ((at + 1) * len).div_ceil(size));
        let widest = (0..size).map(|at| end(at) - start(at)).max().unwrap_or(1);
        // A narrower window repeats its last place.
        let (mut places, mut is_inside) = (Vec::new(), Vec::new());
        for at in 0..size {
            for place in start(at)..start(at) + widest {
                places.push(place.min(end(at) - 1) as i64);
                is_inside.push(place < end(at));
            }
        }
        let values = self.selected(op, -1, &Self::new(places).to(self.device()));
        let values = values.reshape([&self.dims()[..3], &[size, widest]].concat());
        let pooled = match keep {
            Keep::Max => values.first_largest(op),
            Keep::Mean => {
                let is_inside = Self::from_vec(is_inside, [size, widest]).to(self.device());
                is_inside.where_(values, 0).sum_dim(-1) / is_inside.sum_dim(-1)
            }
        };
        pooled.transpose(2, 3)
    }

    /// The maximum along the last axis. Of equal values, the first gets all the gradient.
    #[track_caller]
    fn first_largest(&self, op: &'static str) -> Self {
        self.gathered(op, -1, &self.argmax_keepdim(-1)).squeeze_dim(-1)
    }

    #[track_caller]
    fn mean_pooled(&self, windows @ [down, across]: Windows) -> Self {
        if !self.can_fuse() {
            return self.windows(windows, 0.0).mean_dim([-2, -1]);
        }
        // The sums are a convolution of each plane with ones.
        let planes = self.widened().reshape((-1, 1, down.input, across.input));
        let ones = planes.new_zeros([1, 1, down.kernel, across.kernel]).fill_(1);
        let sums = planes.conv2d(&ones, None, [down.stride, across.stride], [down.padding, across.padding]);
        let shape = [&self.dims()[..self.ndim() - 2], &[down.output, across.output]].concat();
        (sums.reshape(shape) / ones.numel()).to(self.dtype().to_float())
    }

    #[track_caller]
    fn max_pooled(&self, op: &'static str, windows @ [down, across]: Windows) -> Self {
        let shape = [&self.dims()[..self.ndim() - 2], &[down.output, across.output]].concat();
        if !(self.can_fuse() && self.dtype().is_float() && down.kernel * across.kernel <= 1 << 24) {
            let lowest = if self.dtype().is_float() { f64::NEG_INFINITY } else { self.lowest_integer() };
            return self.windows(windows, lowest).flatten_dims(-2, -1).first_largest(op);
        }
        let images = self.packed_as(self.dtype().compute()).or_panic(op);
        let pooled = self.blank(&shape, images.dtype()).or_panic(op);
        if !self.is_recorded() {
            let pooled = pooled.written_by(&Kernel::Fused(Fused::MaxPool(windows)), &[&images]);
            return pooled.or_panic(op).to(self.dtype());
        }
        let places = self.blank(&shape, DType::I64).or_panic(op);
        let pooled =
            pooled.written_by(&Kernel::Fused(Fused::MaxPoolWithPositions(windows)), &[&places, &images]);
        let pooled = pooled.or_panic(op).record(op, &[self, &places], &[input(1)], move |backward, _| {
            let (planes, shape) = (|images: &Self| images.flatten_dims(-2, -1), backward.shape(0));
            let flat = [&shape[..shape.len() - 2], &[down.input * across.input]].concat();
            planes(backward.grad).summed_at(op, &flat, -1, &planes(&backward.input(1))).reshape(shape)
        });
        pooled.to(self.dtype())
    }

    /// A value that no element of an integer tensor is below.
    fn lowest_integer(&self) -> f64 {
        match self.dtype() {
            DType::Bool | DType::U8 => 0.0,
            dtype => -(2f64.powi(8 * dtype.size() as i32 - 1)),
        }
    }
}
