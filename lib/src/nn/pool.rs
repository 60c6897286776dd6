//! Pooling over the last two axes of images.

use super::conv::Sliding;
use crate::backend::{Fused, Kernel, Windows};
use crate::base::error::OrPanic;
use crate::layout::Ints;
use crate::ops::record::input;
use crate::{DType, Tensor};

impl Tensor {
    /// The largest value of each window of `size`, one number or `[height, width]`. Windows do not overlap.
    #[track_caller]
    pub fn max_pool2d(&self, size: impl Ints) -> Self {
        self.max_pooled([&size, &size, &0])
    }

    /// As [`max_pool2d`](Self::max_pool2d), with any stride, and padding that never wins.
    #[track_caller]
    pub fn max_pool2d_with(&self, size: impl Ints, stride: impl Ints, padding: impl Ints) -> Self {
        self.max_pooled([&size, &stride, &padding])
    }

    /// The mean of each window of `size`, one number or `[height, width]`. Windows do not overlap.
    #[track_caller]
    pub fn avg_pool2d(&self, size: impl Ints) -> Self {
        self.mean_pooled([&size, &size, &0])
    }

    /// As [`avg_pool2d`](Self::avg_pool2d), with any stride, and padding by zeros that count in the mean.
    #[track_caller]
    pub fn avg_pool2d_with(&self, size: impl Ints, stride: impl Ints, padding: impl Ints) -> Self {
        self.mean_pooled([&size, &stride, &padding])
    }

    #[track_caller]
    fn pooling(&self, op: &str, [kernel, stride, padding]: [&dyn Ints; 3]) -> Windows {
        let windows = Sliding { kernel, stride, padding, dilation: &1 }.over(self.dims()).or_panic(op);
        let fits = windows.iter().all(|slide| slide.padding <= slide.kernel / 2);
        assert!(fits, "{op}: the padding can be half the window at most");
        windows
    }

    #[track_caller]
    fn mean_pooled(&self, settings: [&dyn Ints; 3]) -> Self {
        let windows @ [down, across] = self.pooling("avg_pool2d", settings);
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
    fn max_pooled(&self, settings: [&dyn Ints; 3]) -> Self {
        const OP: &str = "max_pool2d";
        let windows @ [down, across] = self.pooling(OP, settings);
        let shape = [&self.dims()[..self.ndim() - 2], &[down.output, across.output]].concat();
        if !(self.can_fuse() && self.dtype().is_float()) {
            let lowest = if self.dtype().is_float() { f64::NEG_INFINITY } else { self.lowest_integer() };
            let values = self.windows(windows, lowest).flatten_dims(-2, -1);
            return values.gathered(OP, -1, &values.argmax_keepdim(-1)).reshape(shape);
        }
        let (compute, kernel) = (self.dtype().compute(), Kernel::Fused(Fused::MaxPool(windows)));
        let (images, places) =
            (self.packed_as(compute).or_panic(OP), self.blank(&shape, DType::I64).or_panic(OP));
        let pooled =
            self.blank(&shape, compute).and_then(|pooled| pooled.written_by(&kernel, &[&places, &images]));
        let pooled = pooled.or_panic(OP).record(OP, &[self, &places], &[input(1)], move |backward, _| {
            let (planes, shape) = (|images: &Self| images.flatten_dims(-2, -1), backward.shape(0));
            let flat = [&shape[..shape.len() - 2], &[down.input * across.input]].concat();
            planes(backward.grad).summed_at(OP, &flat, -1, &planes(&backward.input(1))).reshape(shape)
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
