//! The sliding windows that convolution and pooling share.

use crate::backend::{Slide, Windows};
use crate::base::error::{bail, ensure};
use crate::layout::{Ints, list};
use crate::ops::Padding;
use crate::{Result, Tensor};

/// The settings of sliding windows as callers give them: one number, or one for each axis.
pub(super) struct Sliding<'a> {
    /// 1 for signals, which are treated as images of one row, or 2 for images.
    pub axes: usize,
    pub kernel: &'a dyn Ints,
    pub stride: &'a dyn Ints,
    pub padding: &'a dyn Ints,
    pub dilation: &'a dyn Ints,
}

impl Sliding<'_> {
    /// The windows over inputs of `shape`.
    pub fn over(&self, shape: &[usize]) -> Result<Windows> {
        let mut windows = self.slides(shape)?;
        let given = &windows[2 - self.axes..];
        let each = |setting: fn(&Slide) -> usize| given.iter().map(setting).collect::<Vec<_>>();
        ensure!(
            given.iter().all(|slide| slide.input > 0 && slide.reach() <= slide.input + 2 * slide.padding),
            "a window of {:?} does not fit in shape {shape:?} with padding {:?}",
            each(|slide| slide.kernel),
            each(|slide| slide.padding)
        );
        for slide in &mut windows {
            slide.output = (slide.input + 2 * slide.padding - slide.reach()) / slide.stride + 1;
        }
        Ok(windows)
    }

    /// The windows that give outputs of `shape`, over the smallest such inputs plus `extra` at their ends.
    pub fn giving(&self, shape: &[usize], extra: &dyn Ints) -> Result<Windows> {
        let mut windows = self.slides(shape)?;
        for (slide, extra) in windows.iter_mut().zip(setting("output padding", extra, 0, self.axes)?) {
            let limit = slide.stride.max(slide.dilation);
            ensure!(extra < limit, "the output padding {extra} must be less than the stride or the dilation");
            slide.output = slide.input;
            let padded = slide.output.saturating_sub(1).saturating_mul(slide.stride);
            let padded = padded.saturating_add(slide.reach() + extra);
            ensure!(
                slide.output > 0 && padded > 2 * slide.padding,
                "shape {shape:?} with padding {} leaves no output",
                slide.padding
            );
            slide.input = padded - 2 * slide.padding;
        }
        Ok(windows)
    }

    /// The checked settings, with the sizes of `shape` as inputs, and no outputs yet.
    fn slides(&self, shape: &[usize]) -> Result<Windows> {
        let (axes, size) = (self.axes, image_size(shape, self.axes)?);
        let kernel = setting("kernel size", self.kernel, 1, axes)?;
        let stride = setting("stride", self.stride, 1, axes)?;
        let padding = setting("padding", self.padding, 0, axes)?;
        let dilation = setting("dilation", self.dilation, 1, axes)?;
        Ok([0, 1].map(|at| Slide {
            input: size[at],
            output: 0,
            kernel: kernel[at],
            stride: stride[at],
            padding: padding[at],
            dilation: dilation[at],
        }))
    }
}

/// The height and width of images, or of signals as images of one row.
pub(super) fn image_size(shape: &[usize], axes: usize) -> Result<[usize; 2]> {
    match (axes, shape) {
        (1, &[_, length] | &[_, _, length]) => Ok([1, length]),
        (1, _) => bail!("shape {shape:?} is not [batch, channels, length] or one signal"),
        (_, &[_, height, width] | &[_, _, height, width]) => Ok([height, width]),
        _ => bail!("shape {shape:?} is not [batch, channels, height, width] or one image"),
    }
}

/// A setting for height and width. The height of a signal gets `least`, which is the neutral value.
pub(super) fn setting(name: &str, values: &dyn Ints, least: isize, axes: usize) -> Result<[usize; 2]> {
    let values = list(values);
    let in_range = values.iter().all(|value| (least..1 << 31).contains(value));
    match (axes, &values[..]) {
        (1, &[width]) if in_range => Ok([least as usize, width as usize]),
        (1, _) => bail!("the {name} must be one number from {least} up, not {values:?}"),
        (_, &[both]) if in_range => Ok([both as usize; 2]),
        (_, &[height, width]) if in_range => Ok([height as usize, width as usize]),
        _ => bail!("the {name} must be one or two numbers from {least} up, not {values:?}"),
    }
}

impl Tensor {
    /// Signals (`axes` is 1) or images (2), with or without a batch, as `[batch, channels, height, width]`.
    #[track_caller]
    pub(super) fn as_images(&self, axes: usize) -> Self {
        let images = if axes == 1 { self.unsqueeze(-2) } else { self.shallow_clone() };
        if images.ndim() == 3 { images.unsqueeze(0) } else { images }
    }

    /// Removes from a result the axes that [`as_images`](Self::as_images) added to `input`.
    #[track_caller]
    pub(super) fn with_axes_of(self, input: &Self, axes: usize) -> Self {
        let result = if axes == 1 { self.squeeze_dim(-2) } else { self };
        if result.ndim() > input.ndim() { result.squeeze_dim(0) } else { result }
    }

    /// The windows of padded images, as two more axes.
    #[track_caller]
    pub(super) fn windows(&self, [down, across]: Windows, filling: f64) -> Self {
        let margins = [across.padding, across.padding, down.padding, down.padding];
        let mut view = if margins == [0; 4] {
            self.shallow_clone()
        } else {
            self.pad_with(margins, Padding::Constant(filling))
        };
        for (axis, slide) in (self.ndim() - 2..).zip([down, across]) {
            view = view.unfold(axis, slide.reach(), slide.stride).narrow(axis, 0, slide.output);
        }
        view
    }
}
