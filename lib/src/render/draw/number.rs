//! How numbers are spelled.

use crate::dtype::complex;
use crate::{Complex, DType, Scalar};

/// One element, exactly. Unlike a [`Scalar`], it knows how many of a float's digits mean something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ExactValue {
    Bool(bool),
    Int(i64),
    /// An `f32`, or a half type widened to one.
    Single(f32),
    Double(f64),
    /// With the dtype of its parts.
    Complex(Complex<f64>, DType),
}

impl ExactValue {
    pub fn new(scalar: Scalar, dtype: DType) -> Self {
        match scalar {
            Scalar::Bool(value) => Self::Bool(value),
            Scalar::Int(value) => Self::Int(value),
            Scalar::Float(value) if dtype == DType::F64 => Self::Double(value),
            Scalar::Float(value) => Self::Single(value as f32),
            Scalar::Complex(z) => Self::Complex(z, dtype.to_real()),
        }
    }

    /// The real and imaginary parts of a complex value.
    fn parts(self) -> Option<[Self; 2]> {
        let Self::Complex(z, dtype) = self else { return None };
        Some([z.re, z.im].map(|part| Self::new(Scalar::Float(part), dtype)))
    }

    /// The phase of a complex value, in degrees.
    pub fn phase(self) -> Option<f64> {
        self.parts().map(|[re, im]| im.to_f64().atan2(re.to_f64()).to_degrees())
    }

    /// The number that its colour shows, which for a complex value is its size.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => f64::from(value),
            Self::Int(value) => value as f64,
            Self::Single(value) => f64::from(value),
            Self::Double(value) => value,
            Self::Complex(z, _) => z.re.hypot(z.im),
        }
    }

    /// The shortest text that reads back as this very value.
    pub fn exact(self) -> String {
        match self {
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Single(value) => format!("{value:?}"),
            Self::Double(value) => format!("{value:?}"),
            Self::Complex(z, DType::F32) => Complex::new(z.re as f32, z.im as f32).to_string(),
            Self::Complex(z, _) => z.to_string(),
        }
    }

    /// Integers in full, floats as [`within`] has them.
    pub fn within(self, range: (f64, f64)) -> String {
        if self.is_float() { within(self.to_f64(), range) } else { self.exact() }
    }

    fn is_float(self) -> bool {
        matches!(self, Self::Single(_) | Self::Double(_))
    }
}

const DEFAULT_DECIMALS: usize = 4;
/// The most digits after the point that can be asked for.
pub(crate) const MAX_PRECISION: usize = 30;

/// One spelling for all the numbers of a grid, so that their points line up.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    decimals: usize,
    scientific: bool,
    /// Whether a value too small for the decimals is written with an exponent rather than as zero.
    keep_tiny: bool,
}

impl Format {
    /// Exactly `precision` decimals if given; otherwise as few as `values` need.
    pub fn new(values: &[ExactValue], precision: Option<usize>) -> Self {
        let parts = || values.iter().flat_map(|v| v.parts().unwrap_or([*v; 2]));
        let floats = || parts().filter(|v| v.is_float()).map(|v| v.to_f64().abs()).filter(|x| x.is_finite());
        let largest = floats().fold(0.0, f64::max);
        if let Some(decimals) = precision {
            return Self {
                decimals: decimals.min(MAX_PRECISION),
                scientific: largest >= 1e16,
                keep_tiny: false,
            };
        }
        if largest >= 1e8 || (largest > 0.0 && largest < 1e-3) {
            return Self { decimals: DEFAULT_DECIMALS - 1, scientific: true, keep_tiny: true };
        }
        // An f32 has seven digits: more would be noise.
        let most = (6.0 - largest.log10().floor()).clamp(1.0, DEFAULT_DECIMALS as f64) as usize;
        let suffices = |decimals: &usize| {
            let unit = 10f64.powi(*decimals as i32);
            floats().all(|x| ((x * unit).round() / unit - x).abs() <= x * f64::from(f32::EPSILON))
        };
        Self { decimals: (1..most).find(suffices).unwrap_or(most), scientific: false, keep_tiny: true }
    }

    pub fn spell(&self, value: ExactValue) -> String {
        if let Some([re, im]) = value.parts() {
            // Beside the other part, a tiny one is most often rounding noise.
            let format = Self { keep_tiny: self.keep_tiny && self.rounds_away(value.to_f64()), ..*self };
            return complex::spell(&format.spell(re), &format.spell(im));
        }
        let (x, decimals) = (value.to_f64(), self.decimals);
        if !value.is_float() || !x.is_finite() || (self.scientific && x == 0.0) {
            value.exact()
        } else if self.scientific {
            format!("{x:.decimals$e}")
        } else if self.keep_tiny && self.rounds_away(x) {
            format!("{x:.1e}")
        } else {
            format!("{x:.decimals$}")
        }
    }

    fn rounds_away(&self, x: f64) -> bool {
        x != 0.0 && x.abs() < 0.5 / 10f64.powi(self.decimals as i32)
    }
}

/// Four significant digits, with no trailing zeros.
pub(crate) fn brief(x: f64) -> String {
    significant(x, 4)
}

/// As [`brief`], with more digits where a range from `low` to `high` is narrow for its size.
pub(crate) fn within(x: f64, (low, high): (f64, f64)) -> String {
    let shared_digits = if low < high { (low.abs().max(high.abs()) / (high - low)).log10() } else { 0.0 };
    significant(x, 4 + (shared_digits as usize).min(13))
}

/// `digits` significant digits, with no trailing zeros. Whole digits are never rounded away.
pub(crate) fn significant(x: f64, digits: usize) -> String {
    if x == 0.0 || !x.is_finite() {
        return (x + 0.0).to_string();
    }
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    if (1e-3..1e7).contains(&x.abs()) {
        let decimals = (digits as f64 - 1.0 - x.abs().log10().floor()).max(0.0) as usize;
        return trim(&format!("{x:.decimals$}"));
    }
    let text = format!("{x:.*e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e').expect("scientific notation has an exponent");
    format!("{}e{exponent}", trim(mantissa))
}

/// A count with its thousands set apart.
pub(crate) fn grouped(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// A count and its noun, which takes a plain `s` in the plural.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A size in binary units.
pub(crate) fn bytes(size: f64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = ((size.log2() / 10.0) as usize).min(UNITS.len() - 1);
    format!("{} {}", significant(size / 1024f64.powi(power as i32), 3), UNITS[power])
}
