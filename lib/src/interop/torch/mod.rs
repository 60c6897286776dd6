//! PyTorch's operators, autograd and models, on our tensors and with no copy.
//!
//! libtorch is found and loaded on first use: from `LIBTORCH`, or else from the active Python.
//!
//! ```no_run
//! use tensorbook::prelude::*;
//!
//! let x = Tensor::randn([5, 3]);
//! let [u, s, vh] = torch::call("linalg_svd", (&x, ("full_matrices", false)))?.unpack()?;
//! (u * s).matmul(&vh).assert_close(&x);
//! # Ok::<(), tensorbook::Error>(())
//! ```

mod arguments;
mod bridge;
mod codes;
mod crossing;
mod gradient;
mod handle;
mod input;
mod model;
mod operator;
mod outputs;
mod signature;

pub use arguments::{Argument, Arguments};
pub use bridge::{is_available, report};
pub use handle::Handle;
pub use model::Model;
pub use outputs::Outputs;

use crate::Result;

/// Calls an operator, such as `"linalg_svd"`, `"add.Tensor"` or `"quantized::add"`.
///
/// The overload is chosen by the arguments, and omitted ones take their defaults. Tensors cross with no copy,
/// unless they have negative strides, and gradients flow back through the call.
pub fn call(name: &str, arguments: impl Arguments) -> Result<Outputs> {
    operator::call(name, &[&arguments])
}

/// The signature of each overload of an operator.
pub fn signatures(name: &str) -> Result<Vec<String>> {
    operator::signatures(name)
}

/// Seeds torch's random numbers, which are apart from ours.
pub fn manual_seed(seed: u64) -> Result<()> {
    bridge::tensors()?.manual_seed.call(&[bridge::BridgeValue::scalar(seed as i64)]).map(drop)
}
