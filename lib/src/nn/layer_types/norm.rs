//! Normalisation layers. A weight starts as ones, and a bias as zeros.

use crate::layout::Ints;
use crate::nn::Mode;
use crate::{DType, Tensor};

macro_rules! batch_norms {
    ($($name:ident: $ranks:pat, $shape:literal;)*) => {$(
        layer! {
            #[doc = concat!("[`Tensor::batch_norm`] of `", $shape, "`, with its parameters and running statistics.")]
            $name {
                /// `[channels]`.
                pub weight: Tensor,
                /// `[channels]`.
                pub bias: Tensor,
                /// What is subtracted after `eval`.
                #[module(buffer)]
                pub running_mean: Tensor,
                /// The square of the divisor after `eval`.
                #[module(buffer)]
                pub running_var: Tensor,
                /// How many batches it has trained on.
                #[module(buffer)]
                pub num_batches_tracked: Tensor,
                eps: f64,
                momentum: f64,
                mode: Mode,
            }
            |norm, x| {
                assert!(matches!(x.ndim(), $ranks), "{}: shape {:?} is not {}", stringify!($name), x.dims(), $shape);
                let ($name { running_mean, running_var, weight, bias, .. }, training) = (norm, norm.mode.is_training());
                let output = x.batch_norm(running_mean, running_var, weight, bias, training, norm.momentum, norm.eps);
                if training {
                    norm.num_batches_tracked.add_(1);
                }
                output
            }
        }

        options! { $name:
            /// What is added to the variance. The default is `1e-5`.
            eps: f64;
            /// How far each batch moves the running statistics. The default is 0.1.
            momentum: f64;
        }

        impl $name {
            /// For so many `channels`.
            #[track_caller]
            pub fn new(channels: usize) -> Self {
                Self {
                    weight: Tensor::ones(channels).with_grad(),
                    bias: Tensor::zeros(channels).with_grad(),
                    running_mean: Tensor::zeros(channels),
                    running_var: Tensor::ones(channels),
                    num_batches_tracked: Tensor::new(0i64),
                    eps: 1e-5,
                    momentum: 0.1,
                    mode: Mode::default(),
                }
            }
        }
    )*};
}

batch_norms! {
    BatchNorm1d: 2 | 3, "[batch, channels] or [batch, channels, length]";
    BatchNorm2d: 4, "[batch, channels, height, width]";
    BatchNorm3d: 5, "[batch, channels, depth, height, width]";
}

layer! {
    /// [`Tensor::layer_norm`] with its parameters.
    LayerNorm {
        /// In the shape of the last axes.
        pub weight: Tensor,
        /// In that shape too.
        pub bias: Option<Tensor>,
        eps: f64,
    }
    |norm, x| x.layer_norm(&norm.weight, &norm.bias, norm.eps)
}

optional_bias!(LayerNorm);

options! { LayerNorm:
    /// What is added to the variance. The default is `1e-5`.
    eps: f64;
}

impl LayerNorm {
    /// Over last axes of this `shape`.
    #[track_caller]
    pub fn new(shape: impl Ints) -> Self {
        Self {
            weight: Tensor::ones(&shape).with_grad(),
            bias: Some(Tensor::zeros(&shape).with_grad()),
            eps: 1e-5,
        }
    }
}

layer! {
    /// [`Tensor::group_norm`] with its parameters.
    GroupNorm {
        /// `[channels]`.
        pub weight: Tensor,
        /// `[channels]`.
        pub bias: Tensor,
        groups: usize,
        eps: f64,
    }
    |norm, x| x.group_norm(norm.groups, &norm.weight, &norm.bias, norm.eps)
}

options! { GroupNorm:
    /// What is added to the variance. The default is `1e-5`.
    eps: f64;
}

impl GroupNorm {
    /// For so many `groups`, which share the `channels` equally.
    #[track_caller]
    pub fn new(groups: usize, channels: usize) -> Self {
        assert!(
            groups > 0 && channels.is_multiple_of(groups),
            "GroupNorm: {channels} channels do not make {groups} equal groups"
        );
        Self {
            weight: Tensor::ones(channels).with_grad(),
            bias: Tensor::zeros(channels).with_grad(),
            groups,
            eps: 1e-5,
        }
    }
}

layer! {
    /// [`Tensor::rms_norm`] with its weight.
    RMSNorm {
        /// In the shape of the last axes.
        pub weight: Tensor,
        eps: Option<f64>,
    }
    |norm, x| {
        let epsilon = if x.dtype() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
        x.rms_norm(&norm.weight, norm.eps.unwrap_or(epsilon))
    }
}

options! { RMSNorm:
    /// What is added to the mean square. The default is the epsilon of `f32`, or of `f64` for that dtype.
    eps: f64 = Some(eps);
}

impl RMSNorm {
    /// Over last axes of this `shape`.
    #[track_caller]
    pub fn new(shape: impl Ints) -> Self {
        Self { weight: Tensor::ones(shape).with_grad(), eps: None }
    }
}
