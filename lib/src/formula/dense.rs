//! The CPU's loop over dense runs, compiled once for each formula, compute type and instruction set.
#![allow(unsafe_code)]

use super::{Body, Float, INPUTS, Lane, Number};
use crate::DType;
use crate::simd::simd;

/// Writes `len` results from `len` values of each input. A test writes bytes.
///
/// Every input must be valid, even one that the formula ignores, and the output must overlap none.
pub(crate) type Loop = unsafe fn(output: *mut u8, inputs: &[*const u8; INPUTS], len: usize);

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

unsafe fn run<B: Body, T: Copy + Default + PartialEq, const TEST: bool>(
    output: *mut u8,
    inputs: &[*const u8; INPUTS],
    len: usize,
) where
    Lane<T>: Number,
{
    simd! {
        let inputs = *inputs;
        for at in 0..len {
            // SAFETY: the contract of `Loop`.
            unsafe {
                let value = B::eval::<Lane<T>>(load(&inputs, at));
                if TEST {
                    *output.add(at) = u8::from(value.0 != T::default());
                } else {
                    *output.cast::<T>().add(at) = value.0;
                }
            }
        }
    }
}

/// Redoes, one by one, the rare angles that are too large for the vector code.
unsafe fn run_periodic<B: Body, T: Float>(output: *mut u8, inputs: &[*const u8; INPUTS], len: usize)
where
    Lane<T>: Number,
    Lane<T, true>: Number,
{
    // SAFETY: the contract of `Loop`.
    unsafe {
        run::<B, T, false>(output, inputs, len);
        let angles = std::slice::from_raw_parts(inputs[0].cast::<T>(), len);
        if any_too_large(angles) {
            for at in (0..len).filter(|&at| angles[at].abs() > T::MAX_ANGLE) {
                *output.cast::<Lane<T, true>>().add(at) = B::eval(load(inputs, at));
            }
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
unsafe fn load<N: Copy>([a, b, c, d, e]: &[*const u8; INPUTS], at: usize) -> [N; INPUTS] {
    // SAFETY: the contract of `Loop`.
    let read = |input: &*const u8| unsafe { *input.cast::<N>().add(at) };
    [read(a), read(b), read(c), read(d), read(e)]
}
