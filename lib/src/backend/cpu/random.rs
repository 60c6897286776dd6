//! Fills memory with random numbers.

use std::f64::consts::TAU;

use super::GRAIN;
use crate::DType;
use crate::backend::{Array, Distribution, random_word};
use crate::base::parallel;
use crate::base::simd::simd;
use crate::formula::{Float, math};

pub fn fill(distribution: Distribution, key: u64, output: Array) {
    let word = move |position| random_word(key, position);
    match (distribution, output.dtype) {
        (Distribution::Uniform { bits }, DType::F32) => {
            let (shift, unit) = (32 - bits, 0.5f32.powi(bits as i32));
            fill_pairs(
                output,
                #[inline(always)]
                move |pair| {
                    let (first, second) = halves(word(pair));
                    [(first >> shift) as i32 as f32 * unit, (second >> shift) as i32 as f32 * unit]
                },
            );
        }
        (Distribution::Uniform { .. }, _) => {
            fill_pairs(
                output,
                #[inline(always)]
                move |pair| [fraction(word(2 * pair)), fraction(word(2 * pair + 1))],
            );
        }
        (Distribution::Normal, DType::F32) => fill_pairs(
            output,
            #[inline(always)]
            move |pair| {
                const UNIT: f32 = 1.0 / (1u32 << 31) as f32;
                let (first, second) = halves(word(pair));
                box_muller(((first >> 1) as i32 as f32 + 0.5) * UNIT, (second >> 1) as i32 as f32 * UNIT)
            },
        ),
        (Distribution::Normal, _) => fill_pairs(
            output,
            #[inline(always)]
            move |pair| box_muller(1.0 - fraction(word(2 * pair)), fraction(word(2 * pair + 1))),
        ),
        (Distribution::Integer { low, count }, _) => {
            let scaled = move |word| low.wrapping_add(((u128::from(word) * u128::from(count)) >> 64) as i64);
            fill_pairs(
                output,
                #[inline(always)]
                move |pair| [scaled(word(2 * pair)), scaled(word(2 * pair + 1))],
            );
        }
    }
}

#[inline(always)]
fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

/// In `[0, 1)`.
#[inline(always)]
fn fraction(word: u64) -> f64 {
    (word >> 11) as i64 as f64 * (f64::EPSILON / 2.0)
}

/// Two independent normal values from `radius` in `(0, 1]` and a fraction of a turn.
#[inline(always)]
fn box_muller<T: Float>(radius: T, turn: T) -> [T; 2] {
    let (k, l) = math::reduced_log(radius);
    let length = (k.mul_add(T::LN_2[0], l) * T::of(-2.0)).sqrt();
    let (sin, cos) = math::sin_cos(turn * T::of(TAU));
    [length * cos, length * sin]
}

fn fill_pairs<T: Copy + Send>(output: Array, pair: impl Fn(u64) -> [T; 2] + Copy + Sync) {
    // SAFETY: the launch contract: the output is contiguous, locked, and of the dtype that chose `T`.
    let values = unsafe { std::slice::from_raw_parts_mut(output.first::<T>(), output.layout.numel()) };
    let (pairs, odd) = values.as_chunks_mut::<2>();
    if let [last] = odd {
        *last = pair(pairs.len() as u64)[0];
    }
    parallel::for_chunks(pairs, GRAIN / 8, &|first, chunk| {
        simd! {
            for (at, slot) in chunk.iter_mut().enumerate() {
                *slot = pair((first + at) as u64);
            }
        }
    });
}
