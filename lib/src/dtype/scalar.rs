//! One number of any dtype.

use std::fmt;

use half::{bf16, f16};

use super::{Complex, DType, Element};

/// A single value, held without loss whatever its dtype was.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// Any integer.
    Int(i64),
    /// Any float.
    Float(f64),
    /// Any complex number.
    Complex(Complex<f64>),
}

impl Scalar {
    /// The dtype that a bare literal of this kind gives a new tensor: `Bool`, `I64`, `F32` or `C64`.
    pub fn dtype(self) -> DType {
        match self {
            Self::Bool(_) => DType::Bool,
            Self::Int(_) => DType::I64,
            Self::Float(_) => DType::F32,
            Self::Complex(_) => DType::C64,
        }
    }

    /// The nearest `f64`, which for a complex number is its real part.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(value),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
            Self::Complex(z) => z.re,
        }
    }

    /// The imaginary part.
    pub fn imag(self) -> f64 {
        if let Self::Complex(z) = self { z.im } else { 0.0 }
    }

    /// The value without its fraction.
    pub fn to_i64(self) -> i64 {
        match self {
            Self::Bool(value) => i64::from(value),
            Self::Int(value) => value,
            Self::Float(_) | Self::Complex(_) => self.to_f64() as i64,
        }
    }

    /// A word that starts with the bytes of the value as a real `dtype`.
    pub(crate) fn encode(self, dtype: DType) -> u64 {
        fn word<T: Element + bytemuck::NoUninit>(scalar: Scalar) -> u64 {
            let mut bytes = [0; 8];
            bytes[..size_of::<T>()]
                .copy_from_slice(bytemuck::bytes_of(&T::from_scalar(scalar).unwrap_or_default()));
            u64::from_ne_bytes(bytes)
        }
        match dtype {
            DType::Bool => word::<bool>(self),
            DType::U8 | DType::I8 => word::<i8>(self),
            DType::I16 => word::<i16>(self),
            DType::I32 => word::<i32>(self),
            DType::I64 => word::<i64>(self),
            DType::F16 => word::<f16>(self),
            DType::BF16 => word::<bf16>(self),
            DType::F32 => word::<f32>(self),
            DType::F64 => word::<f64>(self),
            DType::C64 | DType::C128 => unreachable!("a complex number is encoded a part at a time"),
        }
    }

    /// Fills the bytes of one element of `dtype`.
    pub(crate) fn write(self, element: &mut [u8], dtype: DType) {
        if dtype.is_complex() {
            let (re, im) = element.split_at_mut(dtype.size() / 2);
            Self::Float(self.to_f64()).write(re, dtype.to_real());
            return Self::Float(self.imag()).write(im, dtype.to_real());
        }
        element.copy_from_slice(&self.encode(dtype).to_ne_bytes()[..dtype.size()]);
    }

    /// The value in the bytes of one element.
    pub(crate) fn decode(bytes: &[u8], dtype: DType) -> Self {
        use bytemuck::pod_read_unaligned as read;
        match dtype {
            DType::Bool => Self::Bool(bytes[0] != 0),
            DType::U8 => read::<u8>(bytes).into(),
            DType::I8 => read::<i8>(bytes).into(),
            DType::I16 => read::<i16>(bytes).into(),
            DType::I32 => read::<i32>(bytes).into(),
            DType::I64 => read::<i64>(bytes).into(),
            DType::F16 => read::<f16>(bytes).into(),
            DType::BF16 => read::<bf16>(bytes).into(),
            DType::F32 => read::<f32>(bytes).into(),
            DType::F64 => read::<f64>(bytes).into(),
            DType::C64 => read::<Complex<f32>>(bytes).into(),
            DType::C128 => read::<Complex<f64>>(bytes).into(),
        }
    }

    /// The nearest value that a real `dtype` has.
    pub(crate) fn rounded_to(self, dtype: DType) -> Self {
        Self::decode(&self.encode(dtype).to_ne_bytes()[..dtype.size()], dtype)
    }

    /// Whether `dtype` can hold the value, give or take rounding.
    pub(crate) fn fits(self, dtype: DType) -> bool {
        let (low, high) = match dtype {
            _ if matches!(self, Self::Complex(_)) => return dtype.is_complex(),
            DType::U8 => (u8::MIN.into(), u8::MAX.into()),
            DType::I8 => (i8::MIN.into(), i8::MAX.into()),
            DType::I16 => (i16::MIN.into(), i16::MAX.into()),
            DType::I32 => (i32::MIN.into(), i32::MAX.into()),
            DType::I64 => (i64::MIN as f64, i64::MAX as f64),
            _ => return true,
        };
        (low..=high).contains(&self.to_f64().trunc())
    }

    pub(crate) fn check_fits(self, dtype: DType) -> crate::Result<()> {
        crate::base::error::ensure!(
            self.fits(dtype),
            "{dtype} cannot hold {self}; convert the tensor with .to first"
        );
        Ok(())
    }
}

impl<T: Element> From<T> for Scalar {
    fn from(value: T) -> Self {
        value.to_scalar()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Float(value) => fmt::Debug::fmt(value, f),
            Self::Complex(z) => z.fmt(f),
        }
    }
}
