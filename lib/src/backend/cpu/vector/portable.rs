//! Vectors made of smaller ones, and of plain numbers.

use half::{bf16, f16};

use super::Vector;
use crate::formula::Float;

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
