//! Explicit vectors, for the loops that carry values from step to step and that the compiler vectorises badly.
//!
//! A vector is 64 bytes on every CPU, in as many registers as that takes, so results are the same on all.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use half::{bf16, f16};
pub use portable::{Pair, Portable};

use crate::formula::Float;
use crate::{DType, Element};

/// 16 `f32`s or 8 `f64`s. The types for an instruction set are used only inside [`with_vector`].
pub(super) trait Vector: Copy {
    type Element: Float;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Element>();
    const IS_ONE_REGISTER: bool = true;

    fn splat(value: Self::Element) -> Self;
    /// The first `len` lanes from memory, and zeros.
    ///
    /// # Safety
    /// Those lanes must be readable. Nothing beyond them is touched.
    unsafe fn load_first(from: *const Self::Element, len: usize) -> Self;
    /// # Safety
    /// The first `len` lanes must be writable. Nothing beyond them is touched.
    unsafe fn store_first(self, to: *mut Self::Element, len: usize);
    /// From memory the lanes whose bit is set, and from `rest` the others.
    ///
    /// # Safety
    /// The chosen lanes must be readable. No others are touched.
    unsafe fn load_lanes(from: *const Self::Element, lanes: u32, rest: Self) -> Self;
    /// Stores the first `len` lanes to every other place.
    ///
    /// # Safety
    /// Those places must be writable. No others are touched.
    #[inline(always)]
    unsafe fn store_spread(self, to: *mut Self::Element, len: usize) {
        let mut values = [Self::Element::default(); 16];
        self.write(&mut values);
        for (lane, &value) in values[..len].iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { *to.add(2 * lane) = value };
        }
    }

    /// `[a0, b0, a1, b1, ..]`, as two vectors.
    fn interleave(self, other: Self) -> [Self; 2];
    /// The even lanes of this and then of `other`, and their odd lanes.
    fn deinterleave(self, other: Self) -> [Self; 2];
    /// `then` in the lanes where this is NaN or above `best`, and `otherwise` in the others.
    fn where_larger(self, best: Self, then: Self, otherwise: Self) -> Self;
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

    /// # Safety
    /// A whole vector must be readable.
    #[inline(always)]
    unsafe fn load(from: *const Self::Element) -> Self {
        // SAFETY: the caller gives a whole vector's worth.
        unsafe { from.cast::<Self>().read_unaligned() }
    }

    /// # Safety
    /// A whole vector must be writable.
    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Element) {
        // SAFETY: the caller gives room for a whole vector.
        unsafe { to.cast::<Self>().write_unaligned(self) }
    }

    /// # Safety
    /// As many values as there are lanes must be readable.
    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Self {
        // SAFETY: the caller's promise.
        Self::from_fn(|lane| Self::Element::of(unsafe { *from.add(lane) }.to_f32_const().into()))
    }

    /// # Safety
    /// As many values as there are lanes must be readable.
    #[inline(always)]
    unsafe fn load_bf16(from: *const bf16) -> Self {
        // SAFETY: the caller's promise.
        let bits = |lane| u32::from(unsafe { *from.add(lane) }.to_bits()) << 16;
        Self::from_fn(|lane| Self::Element::of(f32::from_bits(bits(lane)).into()))
    }

    /// `len` values of the vector's own type or of half precision, and zeros.
    ///
    /// # Safety
    /// They must be readable, and no more than the lanes.
    #[inline(always)]
    unsafe fn load_widened<S: Element>(from: *const S, len: Option<usize>) -> Self {
        const { assert!(size_of::<S>() == 2 || size_of::<S>() == size_of::<Self::Element>()) };
        let mut padded = [S::default(); 16];
        // SAFETY: the caller's promise; `padded` has as many values as the longest vector.
        unsafe {
            match (size_of::<S>(), len) {
                (2, _) => {
                    let from = match len {
                        Some(len) if len < Self::LANES => {
                            padded.as_mut_ptr().copy_from_nonoverlapping(from, len);
                            padded.as_ptr()
                        }
                        _ => from,
                    };
                    if S::DTYPE == DType::F16 {
                        Self::load_f16(from.cast())
                    } else {
                        Self::load_bf16(from.cast())
                    }
                }
                (_, Some(len)) => Self::load_first(from.cast(), len),
                (_, None) => Self::load(from.cast()),
            }
        }
    }

    /// The first values of a slice.
    #[inline(always)]
    fn read(values: &[Self::Element]) -> Self {
        // SAFETY: the indexing checks that there are enough.
        unsafe { Self::load(values[..Self::LANES].as_ptr()) }
    }

    /// Overwrites the first values of a slice.
    #[inline(always)]
    fn write(self, values: &mut [Self::Element]) {
        // SAFETY: the indexing checks that there are enough.
        unsafe { self.store(values[..Self::LANES].as_mut_ptr()) }
    }

    /// The elements of some vectors, which are aligned as the vectors are.
    #[inline(always)]
    fn elements_mut(vectors: &mut [Self]) -> &mut [Self::Element] {
        // SAFETY: a vector is an array of its elements.
        unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), vectors.len() * Self::LANES) }
    }

    #[inline(always)]
    fn from_fn(value: impl Fn(usize) -> Self::Element) -> Self {
        let mut values = [Self::Element::default(); 16];
        for (lane, slot) in values[..Self::LANES].iter_mut().enumerate() {
            *slot = value(lane);
        }
        Self::read(&values)
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(Self::Element::default())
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
        use $crate::backend::cpu::vector::Vectorized;
        use $crate::base::simd::{self, Level};
        match simd::level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => simd::avx512(#[inline(always)] move || $function::<<$float as Vectorized>::Avx512 $(, $others)*>($($argument),*)),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => simd::avx2(#[inline(always)] move || $function::<<$float as Vectorized>::Avx2 $(, $others)*>($($argument),*)),
            _ => simd::baseline(#[inline(always)] move || $function::<<$float as Vectorized>::Portable $(, $others)*>($($argument),*)),
        }
    }};
}

pub(super) use with_vector;

/// Defines a safe function over a float type `T`, whose body is compiled once for each instruction set, with `V` as
/// the vector of `T`s. As for `simd!`, all that the body calls must be `#[inline(always)]`.
macro_rules! vectorized_fn {
    ($(#[$meta:meta])* $visibility:vis fn $name:ident<$t:ident, $v:ident $(, $other:ident: $bound:path)*>($($argument:ident: $type:ty),* $(,)?) $(-> $output:ty)? $body:block) => {
        $(#[$meta])*
        #[allow(unsafe_code)]
        $visibility fn $name<$t: $crate::backend::cpu::vector::Vectorized $(, $other: $bound)*>($($argument: $type),*) $(-> $output)? {
            #[inline(always)]
            #[deny(unsafe_code)]
            #[allow(unused_mut)]
            fn body<$v: $crate::backend::cpu::vector::Vector<Element = $t>, $t: $crate::backend::cpu::vector::Vectorized $(, $other: $bound)*>($(mut $argument: $type),*) $(-> $output)? $body
            // SAFETY: each instruction set is used only at its level.
            unsafe { $crate::backend::cpu::vector::with_vector!(body::<$t, $t $(, $other)*>($($argument),*)) }
        }
    };
}

pub(super) use vectorized_fn;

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
