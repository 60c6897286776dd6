//! The Rust values that can be passed to libtorch.

use std::fmt;

use super::Handle;
use crate::base::sealed::{Sealed, seal};
use crate::{DType, Device, Scalar, Shape, Strides, Tensor};

/// One argument: a tensor, a [`Handle`], a number, a string, a [`DType`], a [`Device`], `None`, an array, slice
/// or `Vec` of these, or a keyword argument written as `("name", value)`.
pub trait Argument: Sealed {
    #[doc(hidden)]
    fn given(&self) -> Given<'_>;
}

/// The arguments of a call: a tuple, array or `Vec` of [`Argument`]s, or a lone tensor.
pub trait Arguments: Sealed {
    #[doc(hidden)]
    fn item(&self, at: usize) -> Option<Given<'_>>;
}

/// An [`Argument`] with its type erased.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Given<'a> {
    None,
    Scalar(Scalar),
    Text(&'a str),
    DType(DType),
    Device(Device),
    Tensor(&'a Tensor),
    Handle(&'a Handle),
    List(&'a dyn Arguments),
    Keyword(&'a str, &'a dyn Argument),
}

pub(super) fn items(list: &dyn Arguments) -> impl Iterator<Item = Given<'_>> + Clone {
    (0..).map_while(|at| list.item(at))
}

macro_rules! values {
    ($($($type:ty),+ => |$value:ident| $given:expr;)*) => {$($(
        impl Argument for $type {
            fn given(&self) -> Given<'_> {
                let $value = self;
                $given
            }
        }
    )+)*};
}

values! {
    bool, u8, i8, i16, i32, i64, u32, usize, isize => |number| Given::Scalar((*number).into());
    half::f16, half::bf16, f32, f64 => |number| Given::Scalar((*number).into());
    crate::Complex<f32>, crate::Complex<f64> => |number| Given::Scalar((*number).into());
    Scalar => |number| Given::Scalar(*number);
    &str, String => |text| Given::Text(text);
    DType => |dtype| Given::DType(*dtype);
    Device => |device| Given::Device(*device);
    Tensor => |tensor| Given::Tensor(tensor);
    Handle => |handle| Given::Handle(handle);
    Shape, Strides => |list| Given::List(list);
    &dyn Argument => |argument| (**argument).given();
}

/// This is the only `Option`, so that a bare `None` needs no type. Any other optional value is passed as itself.
impl Argument for Option<&Tensor> {
    fn given(&self) -> Given<'_> {
        self.map_or(Given::None, Given::Tensor)
    }
}

impl<T: Argument> Argument for &T {
    fn given(&self) -> Given<'_> {
        (**self).given()
    }
}

impl<T: Argument> Argument for (&str, T) {
    fn given(&self) -> Given<'_> {
        Given::Keyword(self.0, &self.1)
    }
}

macro_rules! lists {
    ($($type:ty $(where const $len:ident)?),*) => {$(
        impl<T: Argument $(, const $len: usize)?> Arguments for $type {
            fn item(&self, at: usize) -> Option<Given<'_>> {
                self.get(at).map(T::given)
            }
        }

        impl<T: Argument $(, const $len: usize)?> Argument for $type {
            fn given(&self) -> Given<'_> {
                Given::List(self)
            }
        }
    )*};
}

lists!(&[T], Vec<T>, [T; N] where const N);

macro_rules! tuples {
    () => {
        impl Arguments for () {
            fn item(&self, _: usize) -> Option<Given<'_>> {
                None
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Argument, $($rest: Argument),*> Arguments for ($first, $($rest,)*) {
            #[allow(non_snake_case)]
            fn item(&self, at: usize) -> Option<Given<'_>> {
                let ($first, $($rest,)*) = self;
                [$first.given(), $($rest.given()),*].get(at).copied()
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);

macro_rules! sequences {
    ($($($type:ty),+ => |$value:ident, $at:ident| $item:expr;)*) => {$($(
        impl Arguments for $type {
            fn item(&self, $at: usize) -> Option<Given<'_>> {
                let $value = self;
                $item
            }
        }
    )+)*};
}

sequences! {
    Shape, Strides => |list, at| list.get(at).map(Argument::given);
    &Tensor, &Handle => |lone, at| (at == 0).then(|| lone.given());
}

/// As an error describes it: numbers and strings by value, tensors by kind.
impl fmt::Debug for Given<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::None => f.write_str("None"),
            Self::Scalar(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::DType(dtype) => write!(f, "DType::{dtype:?}"),
            Self::Device(device) => write!(f, "Device::{device:?}"),
            Self::Tensor(_) | Self::Handle(_) => f.write_str("Tensor"),
            Self::List(list) => f.debug_list().entries(items(list).take(16)).finish(),
            Self::Keyword(name, value) => write!(f, "({name:?}, {:?})", value.given()),
        }
    }
}

seal!(Handle);
