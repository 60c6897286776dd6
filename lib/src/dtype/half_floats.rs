//! Converts runs of f16. `half` asks which instructions the CPU has for every eight elements, so whole vectors
//! are converted here.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
use bytemuck::Pod;
use half::f16;
use half::slice::HalfFloatSliceExt;
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use crate::base::simd::{Level, level, simd};

pub(crate) fn narrow_to_f16(target: &mut [f16], source: &[f32]) {
    let done = match level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => {
            // SAFETY: the level has the instruction.
            by_vectors(target, source, |v| unsafe { _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(v) })
        }
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => {
            // SAFETY: as above.
            by_vectors(target, source, |v| unsafe { _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(v) })
        }
        _ => 0,
    };
    target[done..].convert_from_f32_slice(&source[done..]);
}

pub(crate) fn widen_f16(target: &mut [f32], source: &[f16]) {
    let done = match level() {
        // SAFETY: the level has the instruction.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => by_vectors(target, source, |v| unsafe { _mm512_cvtph_ps(v) }),
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => by_vectors(target, source, |v| unsafe { _mm256_cvtph_ps(v) }),
        _ => 0,
    };
    source[done..].convert_to_f32_slice(&mut target[done..]);
}

/// Converts as many whole vectors as there are, and returns how many elements that was.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_vectors<T: Pod, S: Pod, Out: Pod, In: Pod>(
    target: &mut [T],
    source: &[S],
    convert: impl Fn(In) -> Out,
) -> usize {
    simd! {
        let lanes = size_of::<In>() / size_of::<S>();
        for (target, source) in target.chunks_exact_mut(lanes).zip(source.chunks_exact(lanes)) {
            let converted = convert(bytemuck::pod_read_unaligned(bytemuck::cast_slice(source)));
            target.copy_from_slice(bytemuck::cast_slice(&[converted]));
        }
        source.len() / lanes * lanes
    }
}
