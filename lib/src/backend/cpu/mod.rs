//! The CPU's kernels.
//!
//! Strided or converted operands pass through small dense tiles, so each formula needs only one loop for each
//! type that it computes in.
//!
//! Every `unsafe` block here rests on the *launch contract*: the operands are locked, their layouts have passed
//! the validator, and they have the shapes and the overlap that [`Kernel`] describes.
#![allow(unsafe_code)]

mod cast;
mod chunks;
mod copy;
mod fold;
mod map;
mod matmul;
mod random;
mod reduce;
mod strided;
mod tile;
mod transpose;

pub(crate) use chunks::fold_chunks;

use super::{Backend, Kernel, Operand};
use crate::{Result, Storage};

/// About how many cheap element operations are worth handing to another thread.
const GRAIN: usize = 1 << 15;

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn allocate(&self, nbytes: usize) -> Result<Storage> {
        Storage::on_host(nbytes, false)
    }

    fn upload(&self, source: &[u8], target: &Storage, start: usize) -> Result<()> {
        target.write(|bytes| bytes[start..][..source.len()].copy_from_slice(source))
    }

    fn download(&self, source: &Storage, start: usize, target: &mut [u8]) -> Result<()> {
        source.read(|bytes| target.copy_from_slice(&bytes[start..][..target.len()]))
    }

    fn launch(&self, kernel: &Kernel, operands: &[Operand]) -> Result<()> {
        match kernel {
            Kernel::Copy { plan } => copy::copy(plan, operands),
            Kernel::Map { formula, compute, plan } => map::map(formula, *compute, plan, operands),
            Kernel::Reduce { reduction, plan } => reduce::reduce(reduction, plan, operands),
            Kernel::Matmul { batch } => matmul::matmul(batch, operands),
            Kernel::Random { distribution, key } => random::fill(*distribution, *key, operands[0].array()),
        }
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
