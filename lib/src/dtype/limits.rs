//! The range and precision of each dtype.

use half::{bf16, f16};

use super::DType;

/// What [`DType::finfo`] tells of a float type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FloatInfo {
    /// The bits of one number, or of one part of a complex number.
    pub bits: usize,
    /// The step from 1 to the next number.
    pub eps: f64,
    /// The lowest finite number.
    pub min: f64,
    /// The highest finite number.
    pub max: f64,
    /// The smallest positive number that has full precision.
    pub smallest_normal: f64,
}

/// What [`DType::iinfo`] tells of an integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IntInfo {
    /// The bits of one number.
    pub bits: usize,
    /// The lowest number.
    pub min: i64,
    /// The highest number.
    pub max: i64,
}

impl DType {
    /// The limits of a float type, or of the parts of a complex one.
    #[track_caller]
    pub fn finfo(self) -> FloatInfo {
        let [eps, max, smallest_normal] = match self.to_real() {
            Self::F16 => [f16::EPSILON, f16::MAX, f16::MIN_POSITIVE].map(f64::from),
            Self::BF16 => [bf16::EPSILON, bf16::MAX, bf16::MIN_POSITIVE].map(f64::from),
            Self::F32 => [f32::EPSILON, f32::MAX, f32::MIN_POSITIVE].map(f64::from),
            Self::F64 => [f64::EPSILON, f64::MAX, f64::MIN_POSITIVE],
            _ => panic!("finfo: {self} is not a float type; iinfo is for integers"),
        };
        FloatInfo { bits: 8 * self.to_real().size(), eps, min: -max, max, smallest_normal }
    }

    /// The limits of an integer type.
    #[track_caller]
    pub fn iinfo(self) -> IntInfo {
        assert!(self.is_integer(), "iinfo: {self} is not an integer type; finfo is for floats");
        let bits = 8 * self.size();
        let (min, max) = match self {
            Self::U8 => (0, u8::MAX.into()),
            _ => (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
        };
        IntInfo { bits, min, max }
    }
}
