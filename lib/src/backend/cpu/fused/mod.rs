//! Kernels that do in one pass over memory what their composed forms do in several.

mod attention;
mod conv;
mod pooling;
mod rows;
mod sampling;
mod stencil;

use super::combine::Compute;
use super::vector::Vectorized;
use crate::DType;
use crate::backend::{Fused, Operand};

/// `f32` or `f64`, with all that kernels do with them.
trait Real: Vectorized + Compute {}

impl Real for f32 {}
impl Real for f64 {}

pub fn launch(fused: &Fused, operands: &[Operand]) {
    match operands[0].array().dtype {
        DType::F64 => launch_as::<f64>(fused, operands),
        _ => launch_as::<f32>(fused, operands),
    }
}

fn launch_as<T: Real>(fused: &Fused, operands: &[Operand]) {
    // SAFETY: the launch contract, with the dtypes that `Fused` gives each operand.
    unsafe {
        let (output, input) = (|| operands[0].values_mut::<T>(), |at: usize| operands[at].values::<T>());
        match *fused {
            Fused::Softmax { len, log } => rows::softmax(output(), input(1), len, log),
            Fused::Standardize(norm) => {
                let optional = |at| (at < operands.len()).then(|| input(at));
                rows::standardize(output(), input(1), optional(2), optional(3), norm);
            }
            Fused::StandardizeGradient(norm) => {
                rows::standardize_gradient(output(), input(1), input(2), norm)
            }
            Fused::Updates(_) => unreachable!("this back end applies updates one by one"),
            Fused::Conv(conv, _) if operands[1].array().dtype == DType::BF16 => {
                conv::output_from_bf16(
                    &conv,
                    operands[0].values_mut(),
                    operands[1].values(),
                    operands[2].values(),
                );
            }
            Fused::Conv(conv, part) => conv::run(&conv, part, output(), input(1), input(2)),
            Fused::MaxPool(windows) => pooling::max_pool(&windows, output(), input(1)),
            Fused::MaxPoolWithPositions(windows) => {
                pooling::max_pool_with_positions(&windows, output(), operands[1].values_mut(), input(2));
            }
            Fused::Attention(sizes) => {
                let bias = (operands.len() > 4).then(|| (input(4), operands[5].values()));
                attention::forward(&sizes, output(), [input(1), input(2), input(3)], bias);
            }
            Fused::AttentionGradients(sizes) => {
                let bias = (operands.len() > 6).then(|| (input(6), operands[7].values()));
                attention::backward(
                    &sizes,
                    output(),
                    [input(1), input(2), input(3)],
                    bias,
                    [input(4), input(5)],
                );
            }
            Fused::Nonzero => {
                nonzero(operands[0].values_mut(), operands[1].values(), operands[1].array().layout.shape())
            }
        }
    }
}

/// Takes the mask 64 places at a time, as the bits of a word.
fn nonzero(indices: &mut [i64], mask: &[u8], shape: &[usize]) {
    crate::base::simd::simd! {
        let mut slots = indices.chunks_exact_mut(shape.len());
        for (block, flags) in mask.chunks(64).enumerate() {
            let mut bits = flags.iter().enumerate().fold(0u64, |bits, (at, &flag)| bits | u64::from(flag != 0) << at);
            while bits != 0 && let Some([first, rest @ ..]) = slots.next() {
                let mut place = block * 64 + bits.trailing_zeros() as usize;
                for (at, size) in rest.iter_mut().zip(&shape[1..]).rev() {
                    (*at, place) = ((place % size) as i64, place / size);
                }
                *first = place as i64;
                bits &= bits - 1;
            }
        }
    }
}
