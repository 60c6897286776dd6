//! Convolutions and pooling. A size, stride, padding or dilation is one number, or one for each axis.

use super::{per_axis, uniform_parameter};
use crate::Tensor;
use crate::layout::Ints;

/// A weight and a bias for `[inputs, outputs]` channels.
#[track_caller]
fn parameters(
    [inputs, outputs]: [usize; 2],
    kernel: &[usize],
    groups: usize,
    transposed: bool,
) -> (Tensor, Tensor) {
    assert!(
        groups > 0 && inputs.is_multiple_of(groups) && outputs.is_multiple_of(groups),
        "groups: {inputs} input and {outputs} output channels do not make {groups} equal groups"
    );
    let channels = if transposed { [inputs, outputs / groups] } else { [outputs, inputs / groups] };
    let shape = [&channels, kernel].concat();
    let fan_in = shape[1..].iter().product();
    (uniform_parameter(&shape, fan_in), uniform_parameter(&[outputs], fan_in))
}

macro_rules! convolution {
    (
        $(#[$doc:meta])* $name:ident, axes = $axes:literal, transposed = $transposed:literal $(with $extra:ident)?,
        |$layer:ident, $input:ident| $output:expr
    ) => {
        layer! {
            $(#[$doc])*
            $name {
                /// The filters.
                pub weight: Tensor,
                /// `[outputs]`.
                pub bias: Option<Tensor>,
                stride: Vec<usize>,
                padding: Vec<usize>,
                $($extra: Vec<usize>,)?
                dilation: Vec<usize>,
                groups: usize,
            }
            |$layer, $input| $output
        }

        optional_bias!($name);

        options! { $name:
            /// The step between windows. The default is 1.
            stride: impl Ints = per_axis("stride", &stride, $axes);
            /// The zeros at each end of an axis. The default is 0.
            padding: impl Ints = per_axis("padding", &padding, $axes);
            /// The step between the taps of a window. The default is 1.
            dilation: impl Ints = per_axis("dilation", &dilation, $axes);
            $(
                /// More outputs at the far end of an axis. The default is 0.
                $extra: impl Ints = per_axis("output_padding", &$extra, $axes);
            )?
        }

        impl $name {
            /// From so many channels to so many, with windows of size `kernel`.
            #[track_caller]
            pub fn new(inputs: usize, outputs: usize, kernel: impl Ints) -> Self {
                Self::sized([inputs, outputs], &kernel)
            }

            #[track_caller]
            fn sized(channels: [usize; 2], kernel: &dyn Ints) -> Self {
                let (weight, bias) = parameters(channels, &per_axis(stringify!($name), kernel, $axes), 1, $transposed);
                let (stride, padding, dilation) = (vec![1; $axes], vec![0; $axes], vec![1; $axes]);
                Self { weight, bias: Some(bias), stride, padding, $($extra: vec![0; $axes],)? dilation, groups: 1 }
            }

            /// Puts the channels in groups that do not mix. The parameters are drawn again.
            #[must_use]
            #[track_caller]
            pub fn groups(self, groups: usize) -> Self {
                let shape = self.weight.dims();
                let mut channels = [shape[1] * self.groups, shape[0]];
                channels.rotate_left(usize::from($transposed));
                let (weight, bias) = parameters(channels, &shape[2..], groups, $transposed);
                Self { weight, bias: self.bias.and(Some(bias)), groups, ..self }
            }
        }
    };
}

convolution! {
    /// [`Tensor::conv1d`] with its parameters.
    Conv1d, axes = 1, transposed = false,
    |c, x| x.conv1d_with(&c.weight, &c.bias, &c.stride, &c.padding, &c.dilation, c.groups)
}

convolution! {
    /// [`Tensor::conv2d`] with its parameters.
    Conv2d, axes = 2, transposed = false,
    |c, x| x.conv2d_with(&c.weight, &c.bias, &c.stride, &c.padding, &c.dilation, c.groups)
}

convolution! {
    /// [`Tensor::conv_transpose1d`] with its parameters.
    ConvTranspose1d, axes = 1, transposed = true with output_padding,
    |c, x| x.conv_transpose1d_with(&c.weight, &c.bias, &c.stride, &c.padding, &c.output_padding, c.groups, &c.dilation)
}

convolution! {
    /// [`Tensor::conv_transpose2d`] with its parameters.
    ConvTranspose2d, axes = 2, transposed = true with output_padding,
    |c, x| x.conv_transpose2d_with(&c.weight, &c.bias, &c.stride, &c.padding, &c.output_padding, c.groups, &c.dilation)
}

macro_rules! pools {
    ($($name:ident = $op:ident, $axes:literal;)*) => {$(
        layer! {
            #[doc = concat!("[`Tensor::", stringify!($op), "`] as a layer.")]
            $name { kernel: Vec<usize>, stride: Vec<usize>, padding: Vec<usize> }
            |pool, x| x.$op(&pool.kernel, &pool.stride, &pool.padding)
        }

        options! { $name:
            /// The step between windows. The default is their size.
            stride: impl Ints = per_axis("stride", &stride, $axes);
            /// The padding at each end of an axis. The default is 0.
            padding: impl Ints = per_axis("padding", &padding, $axes);
        }

        impl $name {
            /// With windows of size `kernel`.
            #[track_caller]
            pub fn new(kernel: impl Ints) -> Self {
                let kernel = per_axis(stringify!($name), &kernel, $axes);
                Self { stride: kernel.clone(), kernel, padding: vec![0; $axes] }
            }
        }
    )*};
}

pools! {
    MaxPool1d = max_pool1d_with, 1;
    MaxPool2d = max_pool2d_with, 2;
    AvgPool1d = avg_pool1d_with, 1;
    AvgPool2d = avg_pool2d_with, 2;
}

macro_rules! adaptive_pools {
    ($($name:ident = $op:ident, $axes:literal;)*) => {$(
        layer! {
            #[doc = concat!("[`Tensor::", stringify!($op), "`] as a layer.")]
            $name { size: Vec<usize> }
            |pool, x| x.$op(&pool.size)
        }

        impl $name {
            /// With outputs of `size`.
            #[track_caller]
            pub fn new(size: impl Ints) -> Self {
                Self { size: per_axis(stringify!($name), &size, $axes) }
            }
        }
    )*};
}

adaptive_pools! {
    AdaptiveMaxPool1d = adaptive_max_pool1d, 1;
    AdaptiveMaxPool2d = adaptive_max_pool2d, 2;
    AdaptiveAvgPool1d = adaptive_avg_pool1d, 1;
    AdaptiveAvgPool2d = adaptive_avg_pool2d, 2;
}
