//! The CPU's loop over dense runs, compiled once for each formula, compute type and instruction set.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::{Body, Float, INPUTS, Lane, Number};
use crate::DType;
use crate::base::simd::simd;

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
pub(crate) const BLOCK_BYTES: usize = 64;

pub(crate) type Block = std::mem::MaybeUninit<[u64; BLOCK_BYTES / 8]>;

/// Makes the results of a block again, from the given place of the inputs, where they are NaN.
type Retry<T> = unsafe fn(results: *mut T, inputs: &[Input; INPUTS], at: usize);

/// What a loop does with the values of its formula.
trait Finish<T> {
    const IS_TEST: bool = false;
    const RETRY: Option<Retry<T>> = None;
}

struct Plain;
struct Test;
/// For a formula whose vector code gives up on rare arguments, by making a NaN.
struct Retried<B>(PhantomData<B>);

impl<T> Finish<T> for Plain {}

impl<T> Finish<T> for Test {
    const IS_TEST: bool = true;
}

impl<B: Body, T: Float> Finish<T> for Retried<B>
where
    Lane<T, true>: Number,
{
    const RETRY: Option<Retry<T>> = Some(retry::<B, T>);
}

pub fn all<B: Body>(dtype: DType) -> Option<Loop> {
    floats::<B, false>(dtype).or_else(|| integers::<B>(dtype))
}

pub fn divisions<B: Body>(dtype: DType) -> Option<Loop> {
    floats::<B, true>(dtype).or_else(|| integers::<B>(dtype))
}

pub fn tests<B: Body>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::F32 => Some(run::<B, f32, Test>),
        DType::F64 => Some(run::<B, f64, Test>),
        _ => integer_loops::<B, Test>(dtype),
    }
}

pub fn integers<B: Body>(dtype: DType) -> Option<Loop> {
    integer_loops::<B, Plain>(dtype)
}

fn integer_loops<B: Body, F: Finish<u8> + Finish<i32> + Finish<i64>>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::U8 => Some(run::<B, u8, F>),
        DType::I32 => Some(run::<B, i32, F>),
        DType::I64 => Some(run::<B, i64, F>),
        _ => None,
    }
}

pub fn floats<B: Body, const RETRIED: bool>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::F64 if RETRIED => Some(run::<B, f64, Retried<B>>),
        DType::F64 => Some(run::<B, f64, Plain>),
        _ => single::<B, RETRIED>(dtype),
    }
}

/// Derivatives have a loop only for `f32`, which halves their code; for `f64` their steps are replayed.
pub fn single<B: Body, const RETRIED: bool>(dtype: DType) -> Option<Loop> {
    match dtype {
        DType::F32 if RETRIED => Some(run::<B, f32, Retried<B>>),
        DType::F32 => Some(run::<B, f32, Plain>),
        _ => None,
    }
}

/// Works in whole blocks, which leaves the compiler no scalar tail and no overlap to check for.
///
/// # Safety
/// That of a [`Loop`].
unsafe fn run<B: Body, T: Copy + Default + PartialEq, F: Finish<T>>(
    output: *mut u8,
    inputs: &[Input; INPUTS],
    len: usize,
) where
    Lane<T>: Number,
{
    simd! {
        let (copied, block) = (*inputs, BLOCK_BYTES / size_of::<T>());
        let (last, size) = (len - block, if F::IS_TEST { 1 } else { size_of::<T>() });
        let (mut held, mut is_held, mut next) = (Block::uninit(), false, 0);
        // SAFETY: the contract of `Loop`; every block is within the first `len` elements.
        unsafe {
            loop {
                // The last block overlaps the one before it. An input may be the output, so it is made before that
                // one, and held.
                let (at, target) = if !is_held && next + block > last {
                    is_held = true;
                    (last, held.as_mut_ptr().cast::<u8>())
                } else if next < last {
                    next += block;
                    (next - block, output.add((next - block) * size))
                } else {
                    break;
                };
                let (mut results, mut has_nan) = (Block::uninit(), false);
                for lane in 0..block {
                    let value = B::eval::<Lane<T>>(load(&copied, at, lane)).0;
                    has_nan |= F::RETRY.is_some() && value.ne(&value);
                    if F::IS_TEST {
                        *results.as_mut_ptr().cast::<u8>().add(lane) = u8::from(value != T::default());
                    } else {
                        *results.as_mut_ptr().cast::<T>().add(lane) = value;
                    }
                }
                if let Some(retry) = F::RETRY && has_nan {
                    retry(results.as_mut_ptr().cast(), inputs, at);
                }
                target.copy_from_nonoverlapping(results.as_ptr().cast(), block * size);
            }
            output.add(last * size).copy_from_nonoverlapping(held.as_ptr().cast(), block * size);
        }
    }
}

/// # Safety
/// `results` is valid for one block, and so is each input from `at`.
#[cold]
#[inline(never)]
unsafe fn retry<B: Body, T: Float>(results: *mut T, inputs: &[Input; INPUTS], at: usize)
where
    Lane<T, true>: Number,
{
    for lane in 0..BLOCK_BYTES / size_of::<T>() {
        // SAFETY: the results are a block, and so are the inputs from `at`.
        unsafe {
            if (*results.add(lane)).is_nan() {
                *results.add(lane) = B::eval::<Lane<T, true>>(load(inputs, at, lane)).0;
            }
        }
    }
}

/// # Safety
/// Each input is valid for one block from `at`, and `lane` is inside a block.
#[inline(always)]
unsafe fn load<N: Copy>([a, b, c, d, e]: &[Input; INPUTS], at: usize, lane: usize) -> [N; INPUTS] {
    // SAFETY: the contract of `Loop`.
    let read = |input: &Input| unsafe { *input.start.cast::<N>().add((at & input.mask) + lane) };
    [read(a), read(b), read(c), read(d), read(e)]
}
