//! Strided tensors with autograd that display themselves.
//!
//! Start at [`Tensor`]. Names and meanings follow PyTorch's.
//!
//! ```
//! use tensorbook::prelude::*;
//!
//! let w = Tensor::new([[1.0f32, 2.0], [3.0, 4.0]]).with_grad();
//! w.t().slice(s![1]).square().sum().backward();
//! assert_eq!(w.grad().unwrap().to_vec::<f32>(), [0.0, 4.0, 0.0, 8.0]);
//! println!("{}", w.t().explain());
//! ```
#![warn(missing_docs)]

// The code that `#[derive(Module)]` writes names this crate.
extern crate self as tensorbook;

mod autograd;
mod backend;
mod base;
pub mod devices;
mod dtype;
mod formula;
mod interop;
pub mod io;
pub mod layout;
pub mod nn;
mod ops;
pub mod render;
pub mod storage;
mod tensor;

pub use autograd::{HookHandle, HookResult, detect_anomaly, is_grad_enabled, no_grad};
pub use base::error::{Error, ErrorKind, Result};
pub use base::host;
pub use base::parallel::num_threads;
pub use devices::cuda;
pub use devices::device::Device;
pub use dtype::{Complex, DType, Element, FloatInfo, IntInfo, Scalar, Stored};
pub use half;
pub use interop::{dlpack, torch};
pub use layout::{Layout, Shape, Strides};
#[doc(hidden)]
pub use ops::index::subscript;
pub use ops::index::subscript::{Selection, Subscript};
pub use ops::{
    Bound, FftNorm, Fractions, MatrixNorm, Operand, OptionalTensor, Padding, Target, Tensors, get_rng_state,
    manual_seed, set_rng_state,
};
pub use plotters;
pub use storage::Storage;
pub use tensor::{Descriptor, Tensor, TensorData};

/// Runs the examples of the manual as tests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../../docs/tensors.md"), include_str!("../../docs/arrays.md"), include_str!("../../docs/autograd.md"), include_str!("../../docs/models.md"))]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("../../docs/linalg.md")]
struct LinalgManual;

/// The one import that a program needs. It is in scope in every cell.
pub mod prelude {
    pub use half::{bf16, f16};

    pub use crate::base::host::Show;
    pub use crate::devices::Stream;
    pub use crate::io::{Csv, NamedTensors, Table, TensorFile};
    pub use crate::layout::Index::{Ellipsis, NewAxis};
    pub use crate::nn::{self, Adam, Interpolation, Module, Sgd, clip_grad_norm, clip_grad_value};
    pub use crate::render::{
        Colormap, Exercise, LivePlot, PrintOptions, TODO, display, interact, plot_grid, profile, progress,
        set_print_options, timeline,
    };
    pub use crate::{
        Complex, DType, Device, FftNorm, Padding, Tensor, detect_anomaly, get_rng_state, manual_seed,
        no_grad, s, set_rng_state, torch,
    };
}
