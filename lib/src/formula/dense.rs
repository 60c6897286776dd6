//! The CPU's loop over dense runs, compiled once for each formula, compute type and instruction set.
#![allow(unsafe_code)]

use super::{Body, Float, INPUTS, Lane, Number};
use crate::DType;
use crate::simd::simd;

/// Writes `len` results from `len` values of each input. A test writes bytes.
///
/// Every input must be valid, even one that the formula ignores, for a block at least. The output must be the
/// same as an input or apart from it.
pub(crate) type Loop = unsafe fn(output: *mut u8, inputs: &[Input; INPUTS], len: usize);

/// Where a loop finds the values of one input.
#[derive(Clone, Copy)]
pub(crate) struct Input {
    pub start: *const u8,
    /// All ones for a run of values; 0 for one block that serves again and again.
    pub mask: usize,
}

/// How much of each input a loop takes at a time.
pub(crate) const BLOCK_BYTES: usize = 128;

pub(crate) type Block = std::mem::MaybeUninit<[u64; BLOCK_BYTES / 8]>;

pub fn all<B: Body, const TEST: bool>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::F32 => Some(run::<B, f32, TEST>),
        DType::F64 => Some(run::<B, f64, TEST>),
        _ => integers::<B, TEST>(dtype),
    }
}

pub fn integers<B: Body, const TEST: bool>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::U8 => Some(run::<B, u8, TEST>),
        DType::I32 => Some(run::<B, i32, TEST>),
        DType::I64 => Some(run::<B, i64, TEST>),
        _ => None,
    }
}

pub fn floats<B: Body, const PERIODIC: bool>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::F64 if PERIODIC => Some(run_periodic::<B, f64>),
        DType::F64 => Some(run::<B, f64, false>),
        _ => single::<B, PERIODIC>(dtype),
    }
}

/// Slopes have a loop only for `f32`, which halves their code; for `f64` their steps are replayed.
pub fn single<B: Body, const PERIODIC: bool>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::F32 if PERIODIC => Some(run_periodic::<B, f32>),
        DType::F32 => Some(run::<B, f32, false>),
        _ => None,
    }
}

/// Works in whole blocks, which leaves the compiler no scalar tail and no overlap to check for.
unsafe fn run<B: Body, T: Copy + Default + PartialEq, const TEST: bool>(
    output: *mut u8,
    inputs: &[Input; INPUTS],
    len: usize,
) where
    Lane<T>: Number,
{
    simd! {
        let (inputs, block) = (*inputs, BLOCK_BYTES / size_of::<T>());
        let (last, size) = (len - block, if TEST { 1 } else { size_of::<T>() });
        // The last block overlaps the one before it. An input may be the output, so it is made first and held.
        let mut held = Block::uninit();
        let (mut at, mut next, mut target) = (last, 0, held.as_mut_ptr().cast::<u8>());
        // SAFETY: the contract of `Loop`; every block is within the first `len` elements.
        unsafe {
            loop {
                let mut results = Block::uninit();
                for lane in 0..block {
                    let value = B::eval::<Lane<T>>(load(&inputs, at, lane)).0;
                    if TEST {
                        *results.as_mut_ptr().cast::<u8>().add(lane) = u8::from(value != T::default());
                    } else {
                        *results.as_mut_ptr().cast::<T>().add(lane) = value;
                    }
                }
                target.copy_from_nonoverlapping(results.as_ptr().cast(), block * size);
                if next >= last {
                    break;
                }
                (at, target, next) = (next, output.add(next * size), next + block);
            }
            output.add(last * size).copy_from_nonoverlapping(held.as_ptr().cast(), block * size);
        }
    }
}

/// Goes one by one through a run that has an angle too large for the vector code, which is rare.
unsafe fn run_periodic<B: Body, T: Float>(output: *mut u8, inputs: &[Input; INPUTS], len: usize)
where
    Lane<T>: Number,
    Lane<T, true>: Number,
{
    // SAFETY: the contract of `Loop`.
    unsafe {
        if !any_too_large(std::slice::from_raw_parts(
            inputs[0].start.cast::<T>(),
            (len & inputs[0].mask).max(1),
        )) {
            return run::<B, T, false>(output, inputs, len);
        }
        for at in 0..len {
            *output.cast::<T>().add(at) = match load::<T>(inputs, at, 0)[0].abs() > T::MAX_ANGLE {
                true => B::eval::<Lane<T, true>>(load(inputs, at, 0)).0,
                false => B::eval::<Lane<T>>(load(inputs, at, 0)).0,
            };
        }
    }
}

#[inline(never)]
fn any_too_large<T: Float>(angles: &[T]) -> bool {
    simd! {
        let mut found = false;
        for angle in angles {
            found |= angle.abs() > T::MAX_ANGLE;
        }
        found
    }
}

#[inline(always)]
unsafe fn load<N: Copy>([a, b, c, d, e]: &[Input; INPUTS], at: usize, lane: usize) -> [N; INPUTS] {
    // SAFETY: the contract of `Loop`.
    let read = |input: &Input| unsafe { *input.start.cast::<N>().add((at & input.mask) + lane) };
    [read(a), read(b), read(c), read(d), read(e)]
}
