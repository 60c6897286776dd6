//! Sizes, axes and indices as callers write them.

use std::fmt;
use std::ops::Deref;

use smallvec::SmallVec;

use crate::Result;
use crate::base::error::{bail, ensure};
use crate::base::sealed::{Sealed, seal};

/// One value for each axis, kept inline for the usual ranks.
pub(crate) type Dims<T> = SmallVec<[T; INLINE]>;

const INLINE: usize = 5;

/// A copy of a list. For the usual ranks this is a few moves, where `from_slice` calls `memcpy`.
#[inline]
pub(crate) fn dims<T: Copy + Default>(values: &[T]) -> Dims<T> {
    match values.len() {
        len @ ..=INLINE => {
            Dims::from_buf_and_len(std::array::from_fn(|at| values.get(at).copied().unwrap_or_default()), len)
        }
        _ => Dims::from_slice(values),
    }
}

#[inline]
pub(crate) fn zeros<T: Copy + Default>(len: usize) -> Dims<T> {
    if len <= INLINE {
        Dims::from_buf_and_len([T::default(); INLINE], len)
    } else {
        Dims::from_elem(T::default(), len)
    }
}

/// Equality of shapes, without the call to `memcmp` that `==` makes.
#[inline]
pub(crate) fn same(a: &[usize], b: &[usize]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

/// A size, an axis or an index, of whichever integer type is at hand.
pub trait Int: Sealed + Copy {
    /// The value, saturated.
    fn to_isize(self) -> isize;
}

/// A list of sizes, axes or indices: one integer, an array, a slice, a `Vec`, a [`Shape`], or a tuple, which
/// can mix types as in `(n, -1)`.
pub trait Ints: Sealed {
    /// Calls `visit` with each integer in turn.
    fn each(&self, visit: &mut dyn FnMut(isize));
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Int for $type {
            #[inline]
            fn to_isize(self) -> isize {
                self.try_into().unwrap_or(isize::MAX)
            }
        }

        impl Ints for $type {
            fn each(&self, visit: &mut dyn FnMut(isize)) {
                visit(self.to_isize());
            }
        }
    )*};
}

integers!(i32, i64, isize, u32, u64, usize);

impl<D: Int> Ints for [D] {
    fn each(&self, visit: &mut dyn FnMut(isize)) {
        for value in self {
            visit(value.to_isize());
        }
    }
}

impl<D: Int> Ints for Vec<D> {
    fn each(&self, visit: &mut dyn FnMut(isize)) {
        self.as_slice().each(visit);
    }
}

impl<L: Ints + ?Sized> Ints for &L {
    fn each(&self, visit: &mut dyn FnMut(isize)) {
        (**self).each(visit);
    }
}

/// The only empty array, so that `[]` needs no annotation.
impl Ints for [usize; 0] {
    fn each(&self, _: &mut dyn FnMut(isize)) {}
}

macro_rules! arrays {
    ($($len:literal)*) => {$(
        impl<D: Int> Ints for [D; $len] {
            fn each(&self, visit: &mut dyn FnMut(isize)) {
                self.as_slice().each(visit);
            }
        }
    )*};
}

arrays!(1 2 3 4 5 6 7 8 9 10 11 12);

macro_rules! tuples {
    ($(($($name:ident $field:tt),*))*) => {$(
        impl<$($name: Int),*> Ints for ($($name,)*) {
            fn each(&self, visit: &mut dyn FnMut(isize)) {
                $(visit(self.$field.to_isize());)*
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

macro_rules! owned_lists {
    ($($(#[$doc:meta])* $name:ident: $type:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) Dims<$type>);

        impl Deref for $name {
            type Target = [$type];

            fn deref(&self) -> &[$type] {
                &self.0
            }
        }

        impl From<&[$type]> for $name {
            fn from(values: &[$type]) -> Self {
                Self(dims(values))
            }
        }

        impl<'a> IntoIterator for &'a $name {
            type Item = &'a $type;
            type IntoIter = std::slice::Iter<'a, $type>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl IntoIterator for $name {
            type Item = $type;
            type IntoIter = std::vec::IntoIter<$type>;

            fn into_iter(self) -> Self::IntoIter {
                self.0.into_vec().into_iter()
            }
        }

        impl<const N: usize> PartialEq<[$type; N]> for $name {
            fn eq(&self, other: &[$type; N]) -> bool {
                **self == *other
            }
        }

        impl PartialEq<&[$type]> for $name {
            fn eq(&self, other: &&[$type]) -> bool {
                **self == **other
            }
        }

        impl PartialEq<Vec<$type>> for $name {
            fn eq(&self, other: &Vec<$type>) -> bool {
                **self == **other
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:?}", &**self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(self, f)
            }
        }

        impl Ints for $name {
            fn each(&self, visit: &mut dyn FnMut(isize)) {
                (**self).each(visit);
            }
        }
    )*};
}

owned_lists! {
    /// A size, or an index, for each axis. It derefs to, and prints as, `[usize]`.
    Shape: usize;
    /// A stride for each axis, in elements. It derefs to, and prints as, `[isize]`.
    Strides: isize;
}

#[inline]
pub(crate) fn list(ints: &dyn Ints) -> Dims<isize> {
    let mut list = Dims::new();
    ints.each(&mut |value| list.push(value));
    list
}

/// The integers as a shape.
pub(crate) fn sizes(ints: &dyn Ints) -> Result<Dims<usize>> {
    let list = list(ints);
    ensure!(list.iter().all(|&size| size >= 0), "shape {list:?} has a negative size");
    Ok(list.iter().map(|&size| size as usize).collect())
}

/// Counts a negative position from the end of `len` places.
pub(super) fn wrap(position: isize, len: usize) -> Option<usize> {
    let position = if position < 0 { position + len as isize } else { position };
    usize::try_from(position).ok().filter(|&position| position < len)
}

/// The axis of `shape` that `dim` means.
pub(crate) fn axis(dim: isize, shape: &[usize]) -> Result<usize> {
    match (wrap(dim, shape.len()), shape.len()) {
        (Some(axis), _) => Ok(axis),
        (None, 0) => bail!("a 0-d tensor has no axis {dim}; unsqueeze(0) gives it one"),
        (None, rank) => bail!("shape {shape:?} has no axis {dim}: use 0 to {}, or -{rank} to -1", rank - 1),
    }
}

/// The axes of `shape` that `dims` names, as bits.
pub(crate) fn axis_set(dims: &dyn Ints, shape: &[usize]) -> Result<u64> {
    let dims = list(dims);
    dims.iter().try_fold(0, |set, &dim| {
        let axis = axis(dim, shape)?;
        ensure!(set >> axis & 1 == 0, "{dims:?} names axis {axis} of shape {shape:?} twice");
        Ok(set | 1 << axis)
    })
}

seal!(Shape, Strides, super::Index);
