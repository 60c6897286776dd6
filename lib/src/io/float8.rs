//! The 8-bit floats of quantised checkpoints. They load as `bf16`, which holds each of their values exactly.

use half::bf16;

/// Named by their bits of exponent and mantissa.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Float8 {
    /// Has no infinity.
    E4M3,
    E5M2,
    /// The `Fnuz` forms have no infinity, and their NaN stands in the place of -0.
    E4M3Fnuz,
    E5M2Fnuz,
    /// A power of two, for scales.
    E8M0,
}

impl Float8 {
    /// The value of each byte.
    pub fn values(self) -> [bf16; 256] {
        std::array::from_fn(|byte| bf16::from_f64(self.value(byte as i32)))
    }

    fn value(self, byte: i32) -> f64 {
        let (sign, magnitude) = (if byte >= 0x80 { -1.0 } else { 1.0 }, byte & 0x7f);
        let (mantissa_bits, bias) = match (self, magnitude) {
            (Self::E8M0, _) => return if byte == 0xff { f64::NAN } else { 2f64.powi(byte - 127) },
            (Self::E4M3Fnuz | Self::E5M2Fnuz, 0) if byte != 0 => return f64::NAN,
            (Self::E4M3, 0x7f) | (Self::E5M2, 0x7d..) => return f64::NAN,
            (Self::E5M2, 0x7c) => return sign * f64::INFINITY,
            (Self::E4M3, _) => (3, 7),
            (Self::E4M3Fnuz, _) => (3, 8),
            (Self::E5M2, _) => (2, 15),
            (Self::E5M2Fnuz, _) => (2, 16),
        };
        let (exponent, one) = (magnitude >> mantissa_bits, 1 << mantissa_bits);
        let significand = magnitude % one + if exponent == 0 { 0 } else { one };
        sign * f64::from(significand) * 2f64.powi(exponent.max(1) - bias - mantissa_bits)
    }
}
