//! The CPU's kernels.
//!
//! Strided or converted operands pass through small dense tiles, so each formula needs only one loop for each
//! type that it computes in.
//!
//! Every `unsafe` block here rests on the *launch contract*: the operands are locked, their layouts have passed
//! the validator, and they have the shapes and the overlap that [`Kernel`] describes.
#![allow(unsafe_code)]

mod cast;
mod combine;
mod copy;
mod fold;
mod fused;
mod gemm;
mod index;
mod map;
mod matmul;
mod prefetch;
mod random;
mod reduce;
mod runs;
mod scan;
pub(crate) mod series;
mod sort;
mod strided;
mod tile;
mod transpose;
mod vector;
mod view;
mod workspace;

use super::{Backend, Kernel, Operand};
use crate::{Result, Storage};

/// About how many cheap element operations are worth handing to another thread.
const GRAIN: usize = 1 << 15;

impl Operand<'_> {
    /// The elements of a contiguous input.
    ///
    /// # Safety
    /// The launch contract, with `T` the operand's dtype.
    unsafe fn values<T>(&self) -> &[T] {
        let array = self.array();
        debug_assert!(array.layout.is_contiguous() && array.dtype.size() == size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(array.first(), array.layout.numel()) }
    }

    /// The elements of a contiguous output.
    ///
    /// # Safety
    /// As for [`values`](Self::values), once for each launch.
    unsafe fn values_mut<'a, T>(&self) -> &'a mut [T] {
        let array = self.array();
        debug_assert!(array.layout.is_contiguous() && array.dtype.size() == size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(array.first(), array.layout.numel()) }
    }
}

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
            Kernel::Gather { axis, plan } => index::gather(*axis, plan, operands)?,
            Kernel::Scatter { axis, fold, plan } => index::scatter(*axis, *fold, plan, operands)?,
            Kernel::Scan { outer, len, inner } => scan::cumsum(*outer, *len, *inner, operands),
            Kernel::ArgSort { len, keep, descending } => sort::argsort(*len, *keep, *descending, operands),
            Kernel::Fused(fused) => fused::launch(fused, operands),
        }
        Ok(())
    }

    fn runs_fused(&self) -> bool {
        true
    }

    fn multiplies_halves(&self) -> bool {
        true
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
