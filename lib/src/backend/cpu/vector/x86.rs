//! The vectors of AVX-512 and AVX2.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};

use super::Vector;

/// Implements `Vector` for a register from the body of each method.
macro_rules! registers {
    ($($register:ident of $float:ty {
        $($unsafety:tt $method:ident($($parameters:tt)*) $(-> $output:ty)? = $body:expr;)*
    })*) => {$(
        impl Vector for $register {
            type Element = $float;
            $(registers!(@method $unsafety $method($($parameters)*) $(-> $output)? = $body);)*
        }
    )*};
    (@method [$($unsafety:tt)?] $method:ident $parameters:tt $(-> $output:ty)? = $body:expr) => {
        #[inline(always)]
        $($unsafety)? fn $method $parameters $(-> $output)? {
            // SAFETY: `with_vector` uses this type only on a CPU that has its instructions, and a masked
            // access touches only the lanes that the caller vouches for.
            unsafe { $body }
        }
    };
}

/// A mask of the first lanes.
#[inline(always)]
fn bits(len: usize) -> u16 {
    ((1u32 << len) - 1) as u16
}

/// A mask of the lanes whose bit is set, given the bit that stands for each word of four bytes.
///
/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
unsafe fn chosen_words(lanes: u32, bits: [u32; 8]) -> __m256i {
    // SAFETY: the caller's promise.
    unsafe {
        let bits = transmute::<[u32; 8], __m256i>(bits);
        _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(lanes as i32), bits), bits)
    }
}

/// For each word of a result, the word that it takes from two registers. Lanes are `width` words wide, and `source`
/// gives the lane that each takes.
#[inline(always)]
fn picks(width: usize, source: impl Fn(usize) -> usize) -> __m512i {
    let mut words = [0u32; 16];
    for (word, pick) in words.iter_mut().enumerate() {
        *pick = (source(word / width) * width + word % width) as u32;
    }
    bytemuck::cast(words)
}

/// A mask of the first words of four bytes.
///
/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
unsafe fn words(len: usize) -> __m256i {
    // SAFETY: called only where AVX2 is present.
    unsafe { _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)) }
}

/// [`Vector::interleave`] for lanes of `width` words.
///
/// # Safety
/// The CPU must have AVX-512.
#[inline(always)]
unsafe fn interleave_512(a: __m512, b: __m512, width: usize) -> [__m512; 2] {
    let lanes = 16 / width;
    let low = picks(width, |lane| lane % 2 * lanes + lane / 2);
    let high = picks(width, |lane| lane % 2 * lanes + lane / 2 + lanes / 2);
    // SAFETY: the caller's promise.
    unsafe { [_mm512_permutex2var_ps(a, low, b), _mm512_permutex2var_ps(a, high, b)] }
}

/// [`Vector::deinterleave`] for lanes of `width` words.
///
/// # Safety
/// The CPU must have AVX-512.
#[inline(always)]
unsafe fn deinterleave_512(a: __m512, b: __m512, width: usize) -> [__m512; 2] {
    let (even, odd) = (picks(width, |lane| 2 * lane), picks(width, |lane| 2 * lane + 1));
    // SAFETY: the caller's promise.
    unsafe { [_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b)] }
}

/// For each word, the one `distance` away.
#[inline(always)]
fn partners<const N: usize>(distance: usize) -> [u32; N] {
    std::array::from_fn(|word| (word ^ distance) as u32)
}

registers! {
    __m512 of f32 {
        [unsafe] load_lanes(from: *const f32, lanes: u32, rest: Self) -> Self = _mm512_mask_loadu_ps(rest, lanes as u16, from);
        [unsafe] load_f16(from: *const f16) -> Self = _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()));
        [unsafe] load_bf16(from: *const bf16) -> Self =
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))));
        [unsafe] store_spread(self, to: *mut f32, len: usize) = {
            let ([low, high], mask) = (self.interleave(self), 0x5555_5555 & ((1u64 << (2 * len)) - 1));
            _mm512_mask_storeu_ps(to, mask as u16, low);
            _mm512_mask_storeu_ps(to.wrapping_add(16), (mask >> 16) as u16, high);
        };
        [] interleave(self, other: Self) -> [Self; 2] = interleave_512(self, other, 1);
        [] deinterleave(self, other: Self) -> [Self; 2] = deinterleave_512(self, other, 1);
        [] where_larger(self, best: Self, then: Self, otherwise: Self) -> Self =
            _mm512_mask_mov_ps(otherwise, _mm512_cmplt_ps_mask(best, self) | _mm512_cmpunord_ps_mask(self, self), then);
        [] splat(value: f32) -> Self = _mm512_set1_ps(value);
        [unsafe] load_first(from: *const f32, len: usize) -> Self = _mm512_maskz_loadu_ps(bits(len), from);
        [unsafe] store_first(self, to: *mut f32, len: usize) = _mm512_mask_storeu_ps(to, bits(len), self);
        [] first_then(self, len: usize, rest: Self) -> Self = _mm512_mask_mov_ps(rest, bits(len), self);
        [] exchange(self, distance: usize) -> Self =
            _mm512_permutexvar_ps(transmute::<[u32; 16], __m512i>(partners(distance)), self);
        [] equal(self, other: Self) -> u32 = _mm512_cmpeq_ps_mask(self, other).into();
        [] add(self, other: Self) -> Self = _mm512_add_ps(self, other);
        [] sub(self, other: Self) -> Self = _mm512_sub_ps(self, other);
        [] mul(self, other: Self) -> Self = _mm512_mul_ps(self, other);
        [] mul_add(self, factor: Self, term: Self) -> Self = _mm512_fmadd_ps(self, factor, term);
        [] max(self, other: Self) -> Self = _mm512_mask_max_ps(self, _mm512_cmpord_ps_mask(self, self), self, other);
        [] min(self, other: Self) -> Self = _mm512_mask_min_ps(self, _mm512_cmpord_ps_mask(self, self), self, other);
    }
    __m512d of f64 {
        [unsafe] load_lanes(from: *const f64, lanes: u32, rest: Self) -> Self = _mm512_mask_loadu_pd(rest, lanes as u8, from);
        [] interleave(self, other: Self) -> [Self; 2] = bytemuck::cast(interleave_512(_mm512_castpd_ps(self), _mm512_castpd_ps(other), 2));
        [] deinterleave(self, other: Self) -> [Self; 2] = bytemuck::cast(deinterleave_512(_mm512_castpd_ps(self), _mm512_castpd_ps(other), 2));
        [] where_larger(self, best: Self, then: Self, otherwise: Self) -> Self =
            _mm512_mask_mov_pd(otherwise, _mm512_cmplt_pd_mask(best, self) | _mm512_cmpunord_pd_mask(self, self), then);
        [] splat(value: f64) -> Self = _mm512_set1_pd(value);
        [unsafe] load_first(from: *const f64, len: usize) -> Self = _mm512_maskz_loadu_pd(bits(len) as u8, from);
        [unsafe] store_first(self, to: *mut f64, len: usize) = _mm512_mask_storeu_pd(to, bits(len) as u8, self);
        [] first_then(self, len: usize, rest: Self) -> Self = _mm512_mask_mov_pd(rest, bits(len) as u8, self);
        [] exchange(self, distance: usize) -> Self = _mm512_castps_pd(_mm512_castpd_ps(self).exchange(2 * distance));
        [] equal(self, other: Self) -> u32 = _mm512_cmpeq_pd_mask(self, other).into();
        [] add(self, other: Self) -> Self = _mm512_add_pd(self, other);
        [] sub(self, other: Self) -> Self = _mm512_sub_pd(self, other);
        [] mul(self, other: Self) -> Self = _mm512_mul_pd(self, other);
        [] mul_add(self, factor: Self, term: Self) -> Self = _mm512_fmadd_pd(self, factor, term);
        [] max(self, other: Self) -> Self = _mm512_mask_max_pd(self, _mm512_cmpord_pd_mask(self, self), self, other);
        [] min(self, other: Self) -> Self = _mm512_mask_min_pd(self, _mm512_cmpord_pd_mask(self, self), self, other);
    }
    __m256 of f32 {
        [unsafe] load_lanes(from: *const f32, lanes: u32, rest: Self) -> Self = {
            let mask = chosen_words(lanes, [1, 2, 4, 8, 16, 32, 64, 128]);
            _mm256_blendv_ps(rest, _mm256_maskload_ps(from, mask), _mm256_castsi256_ps(mask))
        };
        [unsafe] load_f16(from: *const f16) -> Self = _mm256_cvtph_ps(_mm_loadu_si128(from.cast()));
        [unsafe] load_bf16(from: *const bf16) -> Self =
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))));
        [] interleave(self, other: Self) -> [Self; 2] = {
            let (low, high) = (_mm256_unpacklo_ps(self, other), _mm256_unpackhi_ps(self, other));
            [_mm256_permute2f128_ps::<0x20>(low, high), _mm256_permute2f128_ps::<0x31>(low, high)]
        };
        [] deinterleave(self, other: Self) -> [Self; 2] = {
            let (low, high) = (_mm256_permute2f128_ps::<0x20>(self, other), _mm256_permute2f128_ps::<0x31>(self, other));
            [_mm256_shuffle_ps::<0x88>(low, high), _mm256_shuffle_ps::<0xdd>(low, high)]
        };
        [] where_larger(self, best: Self, then: Self, otherwise: Self) -> Self = {
            let wins = _mm256_or_ps(_mm256_cmp_ps::<_CMP_GT_OQ>(self, best), _mm256_cmp_ps::<_CMP_UNORD_Q>(self, self));
            _mm256_blendv_ps(otherwise, then, wins)
        };
        [] splat(value: f32) -> Self = _mm256_set1_ps(value);
        [unsafe] load_first(from: *const f32, len: usize) -> Self = _mm256_maskload_ps(from, words(len));
        [unsafe] store_first(self, to: *mut f32, len: usize) = _mm256_maskstore_ps(to, words(len), self);
        [] first_then(self, len: usize, rest: Self) -> Self = _mm256_blendv_ps(rest, self, _mm256_castsi256_ps(words(len)));
        [] exchange(self, distance: usize) -> Self =
            _mm256_permutevar8x32_ps(self, transmute::<[u32; 8], __m256i>(partners(distance)));
        [] equal(self, other: Self) -> u32 = _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_EQ_OQ>(self, other)) as u32;
        [] add(self, other: Self) -> Self = _mm256_add_ps(self, other);
        [] sub(self, other: Self) -> Self = _mm256_sub_ps(self, other);
        [] mul(self, other: Self) -> Self = _mm256_mul_ps(self, other);
        [] mul_add(self, factor: Self, term: Self) -> Self = _mm256_fmadd_ps(self, factor, term);
        [] max(self, other: Self) -> Self =
            _mm256_blendv_ps(_mm256_max_ps(self, other), self, _mm256_cmp_ps::<_CMP_UNORD_Q>(self, self));
        [] min(self, other: Self) -> Self =
            _mm256_blendv_ps(_mm256_min_ps(self, other), self, _mm256_cmp_ps::<_CMP_UNORD_Q>(self, self));
    }
    __m256d of f64 {
        [unsafe] load_lanes(from: *const f64, lanes: u32, rest: Self) -> Self = {
            let mask = chosen_words(lanes, [1, 1, 2, 2, 4, 4, 8, 8]);
            _mm256_blendv_pd(rest, _mm256_maskload_pd(from, mask), _mm256_castsi256_pd(mask))
        };
        [] interleave(self, other: Self) -> [Self; 2] = {
            let (low, high) = (_mm256_unpacklo_pd(self, other), _mm256_unpackhi_pd(self, other));
            [_mm256_permute2f128_pd::<0x20>(low, high), _mm256_permute2f128_pd::<0x31>(low, high)]
        };
        [] deinterleave(self, other: Self) -> [Self; 2] = {
            let (low, high) = (_mm256_permute2f128_pd::<0x20>(self, other), _mm256_permute2f128_pd::<0x31>(self, other));
            [_mm256_unpacklo_pd(low, high), _mm256_unpackhi_pd(low, high)]
        };
        [] where_larger(self, best: Self, then: Self, otherwise: Self) -> Self = {
            let wins = _mm256_or_pd(_mm256_cmp_pd::<_CMP_GT_OQ>(self, best), _mm256_cmp_pd::<_CMP_UNORD_Q>(self, self));
            _mm256_blendv_pd(otherwise, then, wins)
        };
        [] splat(value: f64) -> Self = _mm256_set1_pd(value);
        [unsafe] load_first(from: *const f64, len: usize) -> Self = _mm256_maskload_pd(from, words(2 * len));
        [unsafe] store_first(self, to: *mut f64, len: usize) = _mm256_maskstore_pd(to, words(2 * len), self);
        [] first_then(self, len: usize, rest: Self) -> Self =
            _mm256_blendv_pd(rest, self, _mm256_castsi256_pd(words(2 * len)));
        [] exchange(self, distance: usize) -> Self = _mm256_castps_pd(_mm256_castpd_ps(self).exchange(2 * distance));
        [] equal(self, other: Self) -> u32 = _mm256_movemask_pd(_mm256_cmp_pd::<_CMP_EQ_OQ>(self, other)) as u32;
        [] add(self, other: Self) -> Self = _mm256_add_pd(self, other);
        [] sub(self, other: Self) -> Self = _mm256_sub_pd(self, other);
        [] mul(self, other: Self) -> Self = _mm256_mul_pd(self, other);
        [] mul_add(self, factor: Self, term: Self) -> Self = _mm256_fmadd_pd(self, factor, term);
        [] max(self, other: Self) -> Self =
            _mm256_blendv_pd(_mm256_max_pd(self, other), self, _mm256_cmp_pd::<_CMP_UNORD_Q>(self, self));
        [] min(self, other: Self) -> Self =
            _mm256_blendv_pd(_mm256_min_pd(self, other), self, _mm256_cmp_pd::<_CMP_UNORD_Q>(self, self));
    }
}
