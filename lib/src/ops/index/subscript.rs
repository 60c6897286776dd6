//! The `s!` macro, and the lists of indices that it builds.

use smallvec::SmallVec;

use crate::layout::{Index, IntoIndex};
use crate::{Tensor, TensorData};

/// Lists what [`Tensor::slice`] or [`Tensor::index`] takes from each axis.
///
/// An integer picks one position and drops the axis. A range keeps the axis, clamps to its size, and may
/// have a step after `;`. A negative step walks the range backwards. Negative positions count from the end.
/// For `index`, an entry can also be a list of positions, a tensor of them, or a mask.
///
/// ```
/// # use tensorbook::prelude::*;
/// let m = Tensor::arange(12).reshape([3, 4]);
/// assert_eq!(m.slice(s![-1, ..;-2]).to_vec::<i64>(), [11, 9]);
/// assert_eq!(m.slice(s![1.., NewAxis, 1..-1]).shape(), [2, 1, 2]);
/// assert_eq!(m.index(s![[2, 0], 1]).to_vec::<i64>(), [9, 1]);
/// ```
#[macro_export]
macro_rules! s {
    (@count $index:expr) => { 1 };
    (@one $index:expr) => { $index };
    (@one $range:expr; $step:expr) => {
        $crate::layout::IntoRange::with_step($range, $crate::layout::Int::to_isize($step))
    };
    ($($index:expr $(; $step:expr)?),* $(,)?) => {{
        let list = $crate::subscript::Plain::<{ 0 $(+ $crate::s!(@count $index))* }>::EMPTY;
        $(
            #[allow(clippy::reversed_empty_ranges)]
            let list = $crate::subscript::Entry::append_to($crate::s!(@one $index $(; $step)?), list);
        )*
        $crate::subscript::List::finish(list)
    }};
}

/// What [`s!`](crate::s) gives when an entry is a list or a tensor. Without one, it gives an array of [`Index`].
pub struct Selection {
    /// With a placeholder for each array.
    indices: SmallVec<[Index; 4]>,
    /// Each with its place among the indices.
    arrays: SmallVec<[(usize, Tensor); 2]>,
}

/// The arrays of a subscript, each with its place among the indices.
pub(crate) type Arrays<'a> = SmallVec<[(usize, &'a Tensor); 2]>;

/// What [`s!`](crate::s) gives, a list of [`Index`], or one tensor of positions or a mask.
pub trait Subscript {
    #[doc(hidden)]
    fn indices(&self) -> &[Index];

    #[doc(hidden)]
    fn array(&self, _number: usize) -> Option<(usize, &Tensor)> {
        None
    }
}

pub(crate) fn arrays_of(subscript: &dyn Subscript) -> Arrays<'_> {
    (0..).map_while(|number| subscript.array(number)).collect()
}

impl<L: AsRef<[Index]>> Subscript for L {
    fn indices(&self) -> &[Index] {
        self.as_ref()
    }
}

/// Every position of an axis.
pub(super) const WHOLE: Index = Index::Range { start: 0, end: isize::MAX, step: 1 };

macro_rules! subscripts {
    ($($selection:ty, $tensor:ty;)*) => {$(
        impl Subscript for $selection {
            fn indices(&self) -> &[Index] {
                &self.indices
            }

            fn array(&self, number: usize) -> Option<(usize, &Tensor)> {
                self.arrays.get(number).map(|(place, array)| (*place, array))
            }
        }

        impl Subscript for $tensor {
            fn indices(&self) -> &[Index] {
                &[WHOLE]
            }

            fn array(&self, number: usize) -> Option<(usize, &Tensor)> {
                (number == 0).then_some((0, self.as_ref()))
            }
        }
    )*};
}

subscripts!(Selection, Tensor; &Selection, &Tensor;);

/// A list that has no array so far. It ends as an array of [`Index`], which is `Copy`.
#[doc(hidden)]
pub struct Plain<const N: usize> {
    indices: [Index; N],
    len: usize,
}

impl<const N: usize> Plain<N> {
    pub const EMPTY: Self = Self { indices: [WHOLE; N], len: 0 };
}

/// What `s!` has built so far.
#[doc(hidden)]
pub trait List: Sized {
    type Finished;

    fn push(&mut self, index: Index);
    fn into_selection(self) -> Selection;
    fn finish(self) -> Self::Finished;
}

impl<const N: usize> List for Plain<N> {
    type Finished = [Index; N];

    fn push(&mut self, index: Index) {
        self.indices[self.len] = index;
        self.len += 1;
    }

    fn into_selection(self) -> Selection {
        Selection::starting_with(&self.indices[..self.len])
    }

    fn finish(self) -> [Index; N] {
        self.indices
    }
}

impl List for Selection {
    type Finished = Self;

    #[inline(never)]
    fn push(&mut self, index: Index) {
        self.indices.push(index);
    }

    fn into_selection(self) -> Self {
        self
    }

    fn finish(self) -> Self {
        self
    }
}

impl Selection {
    #[inline(never)]
    fn starting_with(indices: &[Index]) -> Self {
        Self { indices: indices.into(), arrays: SmallVec::new() }
    }

    #[inline(never)]
    fn with_array(mut self, array: &Tensor) -> Self {
        self.arrays.push((self.indices.len(), array.shallow_clone()));
        self.indices.push(WHOLE);
        self
    }
}

/// Something that can stand in [`s!`](crate::s).
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot stand in `s![..]`",
    label = "expected an integer, a range, a list of positions, a tensor, NewAxis or Ellipsis"
)]
pub trait Entry<L> {
    type Longer: List;

    fn append_to(self, list: L) -> Self::Longer;
}

impl<I: IntoIndex, L: List> Entry<L> for I {
    type Longer = L;

    fn append_to(self, mut list: L) -> L {
        list.push(self.into_index());
        list
    }
}

macro_rules! arrays {
    ($([$($generics:tt)*] $type:ty: $to_tensor:path;)*) => {$(
        impl<L: List, $($generics)*> Entry<L> for $type {
            type Longer = Selection;

            #[track_caller]
            fn append_to(self, list: L) -> Selection {
                list.into_selection().with_array($to_tensor(self).as_ref())
            }
        }
    )*};
}

arrays! {
    [] Tensor: std::convert::identity;
    [] &Tensor: std::convert::identity;
    [] &&Tensor: std::convert::identity;
    [D: TensorData, const N: usize] [D; N]: Tensor::new;
    [D: TensorData, const N: usize] &[D; N]: Tensor::new;
    [D: TensorData] &[D]: Tensor::new;
    [D: TensorData] Vec<D>: Tensor::new;
    [D: TensorData] &Vec<D>: Tensor::new;
}
