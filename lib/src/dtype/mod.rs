//! Element types and the rules for mixing them.

pub(crate) mod complex;
mod element;
pub(crate) mod half_floats;
mod limits;
mod scalar;

use std::fmt;

pub use complex::Complex;
pub use element::{Element, Stored};
pub(crate) use element::{HostSlice, HostVec};
pub use limits::{FloatInfo, IntInfo};
pub use scalar::Scalar;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DType {
    /// One byte, 0 or 1.
    Bool,
    /// 8-bit unsigned integer.
    U8,
    /// 8-bit integer.
    I8,
    /// 16-bit integer.
    I16,
    /// 32-bit integer.
    I32,
    /// 64-bit integer.
    I64,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    BF16,
    /// Single precision.
    F32,
    /// Double precision.
    F64,
    /// A complex number of two `f32`s.
    C64,
    /// A complex number of two `f64`s.
    C128,
}

use DType::*;

/// The values of TensorRT's `nvinfer1::DataType`.
const TENSORRT_CODES: [(DType, i32); 8] =
    [(F32, 0), (F16, 1), (I8, 2), (I32, 3), (Bool, 4), (U8, 5), (BF16, 7), (I64, 8)];

impl DType {
    /// Every dtype.
    pub const ALL: [Self; 12] = [Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64, C64, C128];
    /// Every dtype that is not complex.
    pub const REAL: [Self; 10] = [Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64];

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        match self {
            Bool | U8 | I8 => 1,
            I16 | F16 | BF16 => 2,
            I32 | F32 => 4,
            I64 | F64 | C64 => 8,
            C128 => 16,
        }
    }

    /// What the address of an element is a multiple of.
    pub(crate) fn alignment(self) -> usize {
        self.size().min(8)
    }

    /// The name, such as `f32` or `c64`.
    pub const fn name(self) -> &'static str {
        ["bool", "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "c64", "c128"][self as usize]
    }

    /// Whether this is one of the four floating-point types.
    pub const fn is_float(self) -> bool {
        matches!(self, F16 | BF16 | F32 | F64)
    }

    /// Whether this is one of the five integer types. `Bool` is not.
    pub const fn is_integer(self) -> bool {
        matches!(self, U8 | I8 | I16 | I32 | I64)
    }

    /// Whether this is `C64` or `C128`.
    pub const fn is_complex(self) -> bool {
        matches!(self, C64 | C128)
    }

    /// Whether it has negative numbers.
    pub const fn is_signed(self) -> bool {
        !matches!(self, Bool | U8)
    }

    /// The dtype of the parts of a complex type. Any other is its own.
    pub const fn to_real(self) -> Self {
        match self {
            C64 => F32,
            C128 => F64,
            real => real,
        }
    }

    /// The complex type that holds this one: `C128` for double precision, and else `C64`.
    pub const fn to_complex(self) -> Self {
        if matches!(self, F64 | C128) { C128 } else { C64 }
    }

    /// Whether a result of this dtype may be written to a tensor of `target`, by PyTorch's rule: anything but
    /// complex to real, float to integer, and a number to `Bool`.
    pub fn can_cast(self, target: Self) -> bool {
        self.category() <= target.category()
    }

    /// The dtype of an op on tensors of both dtypes, by PyTorch's rules.
    pub fn promote(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (U8, I8) => I16,
            (F16, BF16) => F32,
            (F64, C64) => C128,
            (_, wider) => wider,
        }
    }

    /// TensorRT's code for this dtype. It has none for `I16`, `F64` and the complex types.
    pub fn to_tensorrt(self) -> Option<i32> {
        TENSORRT_CODES.iter().find(|(dtype, _)| *dtype == self).map(|(_, code)| *code)
    }

    /// The dtype for a TensorRT code, unless it is one of the 4-bit or 8-bit float types.
    pub fn from_tensorrt(code: i32) -> Option<Self> {
        TENSORRT_CODES.iter().find(|(_, known)| *known == code).map(|(dtype, _)| *dtype)
    }

    /// Ranks bool below integers, those below floats, and those below complex numbers.
    pub(crate) fn category(self) -> u8 {
        u8::from(self != Bool) + u8::from(self.is_inexact()) + u8::from(self.is_complex())
    }

    /// Whether this is a float or a complex type. Only those have gradients.
    pub(crate) fn is_inexact(self) -> bool {
        self.is_float() || self.is_complex()
    }

    /// The type in which arithmetic on this dtype is done.
    pub(crate) fn compute(self) -> Self {
        match self {
            Bool | U8 => U8,
            I8 | I16 | I32 => I32,
            F16 | BF16 | F32 => F32,
            I64 | F64 | C64 | C128 => self,
        }
    }

    /// The dtype of a result that is not a whole number.
    pub(crate) fn to_float(self) -> Self {
        if self.is_inexact() { self } else { F32 }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
