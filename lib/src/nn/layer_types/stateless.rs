//! Activations, and the other layers that only apply an op.

use crate::Tensor;
use crate::nn::{Interpolation, Mode};

/// Defines layers whose `new` takes their settings.
macro_rules! plain_layers {
    ($($(#[$doc:meta])* $name:ident($($setting:ident: $type:ty),*) = |$input:ident| $output:expr;)*) => {$(
        layer! {
            $(#[$doc])*
            $name {
                $($setting: $type,)*
                // A capture tells layers apart by address, so each needs a byte of its own.
                #[module(skip)]
                _place: u8,
            }
            |&$name { $($setting,)* .. }, $input| $output
        }

        #[allow(clippy::new_without_default, reason = "all layers are made in one way")]
        impl $name {
            /// The layer.
            pub fn new($($setting: $type),*) -> Self {
                Self { $($setting,)* _place: 0 }
            }
        }
    )*};
}

plain_layers! {
    /// Gives its input back.
    Identity() = |x| x.shallow_clone();
    /// Merges all axes but the first.
    Flatten() = |x| x.flatten_dims(1, -1);
    /// [`Tensor::relu`] as a layer.
    ReLU() = |x| x.relu();
    /// [`Tensor::relu6`] as a layer.
    ReLU6() = |x| x.relu6();
    /// [`Tensor::leaky_relu`] as a layer.
    LeakyReLU(slope: f64) = |x| x.leaky_relu(slope);
    /// [`Tensor::elu`] as a layer.
    ELU(alpha: f64) = |x| x.elu(alpha);
    /// [`Tensor::selu`] as a layer.
    SELU() = |x| x.selu();
    /// [`Tensor::gelu`] as a layer.
    GELU() = |x| x.gelu();
    /// [`Tensor::gelu_tanh`] as a layer.
    GELUTanh() = |x| x.gelu_tanh();
    /// [`Tensor::silu`] as a layer.
    SiLU() = |x| x.silu();
    /// [`Tensor::mish`] as a layer.
    Mish() = |x| x.mish();
    /// [`Tensor::glu`] as a layer.
    GLU(dim: isize) = |x| x.glu(dim);
    /// [`Tensor::sigmoid`] as a layer.
    Sigmoid() = |x| x.sigmoid();
    /// [`Tensor::logsigmoid`] as a layer.
    LogSigmoid() = |x| x.logsigmoid();
    /// [`Tensor::tanh`] as a layer.
    Tanh() = |x| x.tanh();
    /// [`Tensor::softplus`] as a layer.
    Softplus() = |x| x.softplus();
    /// [`Tensor::hardtanh`] as a layer.
    Hardtanh(low: f64, high: f64) = |x| x.hardtanh(low, high);
    /// [`Tensor::hardsigmoid`] as a layer.
    Hardsigmoid() = |x| x.hardsigmoid();
    /// [`Tensor::hardswish`] as a layer.
    Hardswish() = |x| x.hardswish();
    /// [`Tensor::softmax`] as a layer.
    Softmax(dim: isize) = |x| x.softmax(dim);
    /// [`Tensor::log_softmax`] as a layer.
    LogSoftmax(dim: isize) = |x| x.log_softmax(dim);
    /// [`Tensor::interpolate`] to a whole multiple of the input's size.
    Upsample(factor: usize, mode: Interpolation) = |x| {
        x.interpolate(Vec::from_iter(x.dims().iter().skip(2).map(|size| size.saturating_mul(factor))), mode)
    };
}

layer! {
    /// [`Tensor::prelu`] with its slopes.
    PReLU {
        /// One slope, or one for each channel.
        pub weight: Tensor,
    }
    |layer, x| x.prelu(&layer.weight)
}

impl PReLU {
    /// With so many `slopes`, which start as 0.25.
    #[track_caller]
    pub fn new(slopes: usize) -> Self {
        Self { weight: Tensor::full(slopes, 0.25f32).with_grad() }
    }
}

layer! {
    /// [`Tensor::dropout`], which `eval` turns off.
    Dropout { rate: f64, mode: Mode }
    |layer, x| x.dropout(layer.rate, layer.mode.is_training())
}

impl Dropout {
    /// Zeros each element with the probability `rate`.
    #[track_caller]
    pub fn new(rate: f64) -> Self {
        assert!((0.0..=1.0).contains(&rate), "Dropout: the rate {rate} is not a probability");
        Self { rate, mode: Mode::default() }
    }
}
