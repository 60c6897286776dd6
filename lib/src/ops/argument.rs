//! The forms in which ops accept tensors and numbers.

use crate::base::sealed::{Sealed, seal};
use crate::{DType, Scalar, Tensor, backend};

/// A tensor, a reference to one, or a number.
pub trait Operand: Sealed {
    #[doc(hidden)]
    fn arg(&self) -> Arg<'_>;
}

/// An [`Operand`] with its type erased.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Arg<'a> {
    Tensor(&'a Tensor),
    Scalar(Scalar),
}

impl Operand for Tensor {
    #[inline]
    fn arg(&self) -> Arg<'_> {
        Arg::Tensor(self)
    }
}

impl Operand for Arg<'_> {
    #[inline]
    fn arg(&self) -> Arg<'_> {
        *self
    }
}

impl<O: Operand + ?Sized> Operand for &O {
    fn arg(&self) -> Arg<'_> {
        (**self).arg()
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl Operand for $type {
            #[inline]
            fn arg(&self) -> Arg<'_> {
                Arg::Scalar((*self).into())
            }
        }
    )*};
}

numbers!(Scalar, bool, u8, i8, i16, i32, i64, half::f16, half::bf16, f32, f64, u32, usize, isize);

/// A tensor, a reference to one, or `None`.
pub trait OptionalTensor: Sealed {
    #[doc(hidden)]
    fn optional(&self) -> Option<&Tensor>;
}

impl OptionalTensor for Tensor {
    fn optional(&self) -> Option<&Tensor> {
        Some(self)
    }
}

impl OptionalTensor for Option<&Tensor> {
    fn optional(&self) -> Option<&Tensor> {
        *self
    }
}

impl OptionalTensor for &Option<Tensor> {
    fn optional(&self) -> Option<&Tensor> {
        Option::as_ref(self)
    }
}

impl OptionalTensor for &Tensor {
    fn optional(&self) -> Option<&Tensor> {
        Some(self)
    }
}

/// A limit for [`Tensor::clamp`]: an [`Operand`], or `None`.
pub trait Bound: Sealed {
    #[doc(hidden)]
    fn bound(&self) -> Option<Arg<'_>>;
}

impl<O: Operand> Bound for O {
    fn bound(&self) -> Option<Arg<'_>> {
        Some(self.arg())
    }
}

/// The only `Option`, so that `None` needs no annotation.
impl Bound for Option<f64> {
    fn bound(&self) -> Option<Arg<'_>> {
        self.as_ref().map(f64::arg)
    }
}

impl<'a> Arg<'a> {
    pub(crate) fn tensor(self) -> Option<&'a Tensor> {
        if let Self::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub(crate) fn dtype(self) -> DType {
        match self {
            Self::Tensor(tensor) => tensor.dtype(),
            Self::Scalar(scalar) => scalar.dtype(),
        }
    }

    pub(crate) fn operand(self) -> backend::Operand<'a> {
        match self {
            Self::Tensor(tensor) => tensor.operand(),
            Self::Scalar(scalar) => backend::Operand::Scalar(scalar),
        }
    }
}

/// An array, slice or `Vec` of tensors or of references to them.
pub trait Tensors: Sealed {
    /// Calls `visit` with each tensor in turn.
    fn each<'a>(&'a self, visit: &mut dyn FnMut(&'a Tensor));
}

macro_rules! sequences {
    ($($type:ty $(where const $len:ident)?),*) => {$(
        impl<T: AsRef<Tensor> $(, const $len: usize)?> Tensors for $type {
            fn each<'a>(&'a self, visit: &mut dyn FnMut(&'a Tensor)) {
                for tensor in self {
                    visit(tensor.as_ref());
                }
            }
        }
    )*};
}

sequences!([T], Vec<T>, [T; N] where const N);

impl<L: Tensors + ?Sized> Tensors for &L {
    fn each<'a>(&'a self, visit: &mut dyn FnMut(&'a Tensor)) {
        (**self).each(visit);
    }
}

pub(crate) fn tensor_list(tensors: &dyn Tensors) -> Vec<&Tensor> {
    let mut list = Vec::new();
    tensors.each(&mut |tensor| list.push(tensor));
    list
}

/// Panics unless all the tensors are on one device.
#[track_caller]
pub(crate) fn check_devices<'a>(op: &str, tensors: impl IntoIterator<Item = &'a Tensor>) {
    let mut tensors = tensors.into_iter();
    let Some(first) = tensors.next() else { return };
    if let Some(other) = tensors.find(|tensor| tensor.device() != first.device()) {
        let (ours, theirs) = (first.device(), other.device());
        panic!(
            "{op}: {} is on {ours} but {} is on {theirs}; move one, as with .to(Device::{:?})",
            first.describe(),
            other.describe(),
            ours.max(theirs)
        );
    }
}

seal!(Tensor, Arg<'_>, crate::Device);
