//! The Rust types that go into and come out of tensors.

use std::borrow::Cow;
use std::fmt::Debug;

use half::{bf16, f16};

use super::{Complex, DType, Scalar};
use crate::base::sealed::{Sealed, seal};

seal!(Complex<f32>, Complex<f64>, DType, Scalar);

/// A Rust type that a tensor can be made from or read as: the twelve dtypes, and `u32`, `usize` and `isize`,
/// which are held as `I64`.
pub trait Element: Sealed + Copy + Debug + Default + PartialEq + Send + Sync + 'static {
    /// The dtype of a tensor made from this type.
    const DTYPE: DType;

    #[doc(hidden)]
    fn to_scalar(self) -> Scalar;
    /// `None` where `u32`, `usize` or `isize` cannot hold the value, and where a real type is given a complex one.
    #[doc(hidden)]
    fn from_scalar(scalar: Scalar) -> Option<Self>;
    #[doc(hidden)]
    fn lend(values: &[Self]) -> HostSlice<'_>;
    #[doc(hidden)]
    fn give(values: Vec<Self>) -> HostVec;
    /// The inverse of `give`, or the first value that does not fit.
    #[doc(hidden)]
    fn take(values: HostVec) -> Result<Vec<Self>, i64>;
}

/// An [`Element`] that is stored as itself, so that a tensor's memory can be seen as a slice of it.
pub trait Stored: Element {}

/// The bytes of some elements, with their type erased.
#[doc(hidden)]
pub struct HostSlice<'a> {
    pub(crate) dtype: DType,
    pub(crate) bytes: Cow<'a, [u8]>,
}

macro_rules! stored_elements {
    (@scalar Complex $z:ident) => { Scalar::Complex(Complex::new($z.re.into(), $z.im.into())) };
    (@scalar $kind:ident $value:ident) => { Scalar::$kind($value.into()) };
    ($($variant:ident $type:ty: $kind:ident, |$scalar:ident| $convert:expr;)*) => {
        /// A `Vec` of elements, with their type erased.
        #[doc(hidden)]
        pub enum HostVec {
            $($variant(Vec<$type>)),*
        }

        impl HostVec {
            /// `len` zeros, or `None` when there is no memory for them.
            pub(crate) fn zeros(dtype: DType, len: usize) -> Option<Self> {
                match dtype {
                    $(DType::$variant => bytemuck::try_zeroed_vec(len).ok().map(Self::$variant)),*
                }
            }

            /// The dtype, address and number of the elements.
            pub(crate) fn parts(&mut self) -> (DType, *mut u8, usize) {
                match self {
                    $(Self::$variant(values) => (DType::$variant, values.as_mut_ptr().cast(), values.len())),*
                }
            }
        }

        $(
            impl Stored for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;

                fn to_scalar(self) -> Scalar {
                    stored_elements!(@scalar $kind self)
                }

                fn from_scalar($scalar: Scalar) -> Option<Self> {
                    (Self::DTYPE.is_complex() || !matches!($scalar, Scalar::Complex(_))).then(|| $convert)
                }

                fn lend(values: &[Self]) -> HostSlice<'_> {
                    HostSlice { dtype: Self::DTYPE, bytes: Cow::Borrowed(bytemuck::cast_slice(values)) }
                }

                fn give(values: Vec<Self>) -> HostVec {
                    HostVec::$variant(values)
                }

                fn take(values: HostVec) -> Result<Vec<Self>, i64> {
                    let HostVec::$variant(values) = values else { unreachable!("made for this dtype") };
                    Ok(values)
                }
            }
        )*
    };
}

stored_elements! {
    Bool bool: Bool, |scalar| scalar.to_f64() != 0.0;
    U8 u8: Int, |scalar| scalar.to_i64() as u8;
    I8 i8: Int, |scalar| scalar.to_i64() as i8;
    I16 i16: Int, |scalar| scalar.to_i64() as i16;
    I32 i32: Int, |scalar| scalar.to_i64() as i32;
    I64 i64: Int, |scalar| scalar.to_i64();
    F16 f16: Float, |scalar| f16::from_f32(scalar.to_f64() as f32);
    BF16 bf16: Float, |scalar| bf16::from_f32(scalar.to_f64() as f32);
    F32 f32: Float, |scalar| scalar.to_f64() as f32;
    F64 f64: Float, |scalar| scalar.to_f64();
    C64 Complex<f32>: Complex, |scalar| Complex::new(scalar.to_f64() as f32, scalar.imag() as f32);
    C128 Complex<f64>: Complex, |scalar| Complex::new(scalar.to_f64(), scalar.imag());
}

macro_rules! widened_elements {
    ($($type:ty),*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::I64;

            fn to_scalar(self) -> Scalar {
                Scalar::Int(self as i64)
            }

            fn from_scalar(scalar: Scalar) -> Option<Self> {
                i64::from_scalar(scalar)?.try_into().ok()
            }

            fn lend(values: &[Self]) -> HostSlice<'_> {
                let bytes = values.iter().flat_map(|&value| (value as i64).to_ne_bytes()).collect();
                HostSlice { dtype: Self::DTYPE, bytes }
            }

            fn give(values: Vec<Self>) -> HostVec {
                HostVec::I64(values.into_iter().map(|value| value as i64).collect())
            }

            fn take(values: HostVec) -> Result<Vec<Self>, i64> {
                i64::take(values)?.into_iter().map(|value| value.try_into().map_err(|_| value)).collect()
            }
        }
    )*};
}

widened_elements!(u32, usize, isize);
