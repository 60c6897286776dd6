//! Keeps other crates from implementing the traits of arguments, so that those can gain methods and impls.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use std::path::{Path, PathBuf};

/// A supertrait that other crates cannot name. Rust's orphan rule covers the standard library's containers.
pub trait Sealed {}

macro_rules! seal {
    ($($ty:ty),*) => { $(impl $crate::base::sealed::Sealed for $ty {})* };
}
pub(crate) use seal;

seal!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64, half::f16, half::bf16);
seal!((), str, String, Path, PathBuf, RangeFull);

impl<T: Sealed + ?Sized> Sealed for &T {}
impl<T, const N: usize> Sealed for [T; N] {}
impl<T> Sealed for [T] {}

macro_rules! seal_generic {
    ($($container:ident),*) => { $(impl<T> Sealed for $container<T> {})* };
}
seal_generic!(Option, Vec, Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive);

macro_rules! seal_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Sealed for ($first, $($rest,)*) {}
        seal_tuples!($($rest)*);
    };
}
seal_tuples!(A B C D E F G H I J K L M N O P);
