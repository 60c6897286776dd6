//! Explicit vectors, for the loops that carry values from step to step and that the compiler vectorises badly.
//!
//! A vector is 64 bytes on every CPU, in as many registers as that takes, so results are the same on all.

use crate::formula::Float;

/// 16 `f32`s or 8 `f64`s. The types for an instruction set are used only inside [`with_vector`].
pub(super) trait Vector: Copy {
    type Element: Float;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Element>();
    const IS_ONE_REGISTER: bool = true;

    fn splat(value: Self::Element) -> Self;
    /// The first `len` lanes from memory, and zeros. Nothing beyond them is touched.
    unsafe fn load_first(from: *const Self::Element, len: usize) -> Self;
    unsafe fn store_first(self, to: *mut Self::Element, len: usize);
    /// The first `len` lanes of this, and the others of `rest`.
    fn first_then(self, len: usize, rest: Self) -> Self;
    /// Exchanges each lane with the one `distance` away, a power of two.
    fn exchange(self, distance: usize) -> Self;
    /// A bit for each lane in which the two are equal.
    fn equal(self, other: Self) -> u32;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    /// NaN if either is.
    fn max(self, other: Self) -> Self;
    /// NaN if either is.
    fn min(self, other: Self) -> Self;

    #[inline(always)]
    unsafe fn load(from: *const Self::Element) -> Self {
        // SAFETY: the caller gives a whole vector's worth.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Element) {
        // SAFETY: the caller gives room for a whole vector.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    #[inline(always)]
    fn first(self) -> Self::Element {
        // SAFETY: a vector is an array of its elements.
        unsafe { std::mem::transmute_copy(&self) }
    }
}

/// A float type, and its vector for each instruction set.
pub(super) trait Vectorized: Float {
    type Portable: Vector<Element = Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Vector<Element = Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx512: Vector<Element = Self>;
}

/// Calls a function with the best vector of `$float`s as its first type, compiled for that. As for `simd!`, it and
/// all that it calls must be `#[inline(always)]`.
macro_rules! with_vector {
    ($function:ident::<$float:ty $(, $others:ty)*>($($argument:expr),*)) => {{
        use $crate::base::simd::{Level, level};
        match level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => $crate::base::simd::avx512(#[inline(always)] move || $function::<<$float>::Avx512 $(, $others)*>($($argument),*)),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => $crate::base::simd::avx2(#[inline(always)] move || $function::<<$float>::Avx2 $(, $others)*>($($argument),*)),
            _ => $crate::base::simd::baseline(#[inline(always)] move || $function::<<$float>::Portable $(, $others)*>($($argument),*)),
        }
    }};
}

pub(super) use with_vector;

/// Asks for the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch has no effect that a program can see, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Two vectors side by side.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pair<V>(V, V);

macro_rules! on_both {
    ($($method:ident($($argument:ident),*))*) => {$(
        #[inline(always)]
        fn $method(self $(, $argument: Self)*) -> Self {
            Self(self.0.$method($($argument.0),*), self.1.$method($($argument.1),*))
        }
    )*};
}

impl<V: Vector> Vector for Pair<V> {
    type Element = V::Element;
    const IS_ONE_REGISTER: bool = false;

    on_both!(add(other) sub(other) mul(other) mul_add(factor, term) max(other) min(other));

    #[inline(always)]
    fn equal(self, other: Self) -> u32 {
        self.0.equal(other.0) | self.1.equal(other.1) << V::LANES
    }

    #[inline(always)]
    fn splat(value: V::Element) -> Self {
        Self(V::splat(value), V::splat(value))
    }

    #[inline(always)]
    unsafe fn load_first(from: *const V::Element, len: usize) -> Self {
        let (low, high) = (len.min(V::LANES), len.saturating_sub(V::LANES));
        // SAFETY: the two parts are the caller's `len` elements.
        unsafe { Self(V::load_first(from, low), V::load_first(from.wrapping_add(V::LANES), high)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut V::Element, len: usize) {
        // SAFETY: as above.
        unsafe {
            self.0.store_first(to, len.min(V::LANES));
            self.1.store_first(to.wrapping_add(V::LANES), len.saturating_sub(V::LANES));
        }
    }

    #[inline(always)]
    fn first_then(self, len: usize, rest: Self) -> Self {
        Self(
            self.0.first_then(len.min(V::LANES), rest.0),
            self.1.first_then(len.saturating_sub(V::LANES), rest.1),
        )
    }

    #[inline(always)]
    fn exchange(self, distance: usize) -> Self {
        if distance == V::LANES {
            Self(self.1, self.0)
        } else {
            Self(self.0.exchange(distance), self.1.exchange(distance))
        }
    }
}

/// Plain Rust, which becomes NEON or SSE2.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Portable<T, const N: usize>([T; N]);

macro_rules! on_each {
    ($($method:ident($this:ident $(, $argument:ident)*) => $value:expr;)*) => {$(
        #[inline(always)]
        fn $method(mut self $(, $argument: Self)*) -> Self {
            for lane in 0..N {
                let ($this, $($argument),*) = (self.0[lane], $($argument.0[lane]),*);
                self.0[lane] = $value;
            }
            self
        }
    )*};
}

impl<T: Float, const N: usize> Vector for Portable<T, N> {
    type Element = T;

    on_each! {
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        // An x86 CPU that gets here has no fused multiply-add, and emulating it is too slow for a matrix product.
        mul_add(a, b, c) => if cfg!(target_arch = "x86_64") { a * b + c } else { a.mul_add(b, c) };
        max(a, b) => if a > b || a.is_nan() { a } else { b };
        min(a, b) => if a < b || a.is_nan() { a } else { b };
    }

    #[inline(always)]
    fn equal(self, other: Self) -> u32 {
        (0..N).map(|lane| u32::from(self.0[lane] == other.0[lane]) << lane).sum()
    }

    #[inline(always)]
    fn splat(value: T) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    unsafe fn load_first(from: *const T, len: usize) -> Self {
        // SAFETY: only the caller's `len` elements are read.
        Self(std::array::from_fn(|lane| if lane < len { unsafe { *from.add(lane) } } else { T::default() }))
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut T, len: usize) {
        // SAFETY: only the caller's `len` elements are written.
        (0..N).filter(|&lane| lane < len).for_each(|lane| unsafe { *to.add(lane) = self.0[lane] });
    }

    #[inline(always)]
    fn first_then(self, len: usize, rest: Self) -> Self {
        Self(std::array::from_fn(|lane| if lane < len { self.0[lane] } else { rest.0[lane] }))
    }

    #[inline(always)]
    fn exchange(self, distance: usize) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane ^ distance]))
    }
}

macro_rules! vectorized {
    ($($float:ty: $lanes:literal, $avx2:ident, $avx512:ident;)*) => {$(
        impl Vectorized for $float {
            type Portable = Pair<Pair<Portable<Self, $lanes>>>;
            #[cfg(target_arch = "x86_64")]
            type Avx2 = Pair<std::arch::x86_64::$avx2>;
            #[cfg(target_arch = "x86_64")]
            type Avx512 = std::arch::x86_64::$avx512;
        }
    )*};
}

vectorized!(f32: 4, __m256, __m512; f64: 2, __m256d, __m512d;);

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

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

    /// A mask of the first words of four bytes.
    #[inline(always)]
    unsafe fn words(len: usize) -> __m256i {
        // SAFETY: called only where AVX2 is present.
        unsafe {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(len as i32), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
        }
    }

    /// For each word, the one `distance` away.
    #[inline(always)]
    fn partners<const N: usize>(distance: usize) -> [u32; N] {
        std::array::from_fn(|word| (word ^ distance) as u32)
    }

    registers! {
        __m512 of f32 {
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
}
