//! Explicit vectors, for the loops that carry values from step to step and that the compiler vectorises badly.
//!
//! A vector is 64 bytes on every CPU, in as many registers as that takes, so results are the same on all.

#[cfg(target_arch = "x86_64")]
mod x86;

use half::{bf16, f16};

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

    on_both!(where_larger(best, then, otherwise));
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
    unsafe fn load_lanes(from: *const V::Element, lanes: u32, rest: Self) -> Self {
        let second = from.wrapping_add(V::LANES);
        // SAFETY: the caller's promise.
        unsafe { Self(V::load_lanes(from, lanes, rest.0), V::load_lanes(second, lanes >> V::LANES, rest.1)) }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self(V::load_f16(from), V::load_f16(from.add(V::LANES))) }
    }

    #[inline(always)]
    unsafe fn load_bf16(from: *const bf16) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self(V::load_bf16(from), V::load_bf16(from.add(V::LANES))) }
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        let ([a, b], [c, d]) = (self.0.interleave(other.0), self.1.interleave(other.1));
        [Self(a, b), Self(c, d)]
    }

    #[inline(always)]
    fn deinterleave(self, other: Self) -> [Self; 2] {
        let ([a, b], [c, d]) = (self.0.deinterleave(self.1), other.0.deinterleave(other.1));
        [Self(a, c), Self(b, d)]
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
        where_larger(value, best, then, otherwise) => if value > best || value.is_nan() { then } else { otherwise };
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
    unsafe fn load_lanes(from: *const T, lanes: u32, mut rest: Self) -> Self {
        for lane in (0..N).filter(|lane| lanes >> lane & 1 == 1) {
            // SAFETY: only the caller's lanes are read.
            rest.0[lane] = unsafe { *from.wrapping_add(lane) };
        }
        rest
    }

    #[inline(always)]
    fn interleave(self, other: Self) -> [Self; 2] {
        let half =
            |start: usize| Self(std::array::from_fn(|lane| [self, other][lane % 2].0[start + lane / 2]));
        [half(0), half(N / 2)]
    }

    #[inline(always)]
    fn deinterleave(self, other: Self) -> [Self; 2] {
        let every_other = |start: usize| {
            Self(std::array::from_fn(|lane| [self, other][2 * lane / N].0[2 * lane % N + start]))
        };
        [every_other(0), every_other(1)]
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
