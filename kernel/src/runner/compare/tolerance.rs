//! How far rounding may move a float: what the user allows, and what follows from its precision.

use crate::runner::options::parse_tolerance;

/// How much noise passes.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Tolerance {
    /// Relative tolerance of floats [default: from their precision]
    #[arg(long, value_parser = parse_tolerance)]
    pub rtol: Option<f64>,

    /// Absolute tolerance of floats
    #[arg(long, default_value = "0", value_parser = parse_tolerance)]
    pub atol: f64,

    /// The share of an image's pixels that may differ
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = parse_tolerance)]
    pub pixels: f64,
}

impl Tolerance {
    /// The change allowed in a float of some `size`, of which `noise` is what rounding explains.
    pub fn allowed(self, size: f64, precision: Precision, noise: f64) -> f64 {
        let noise = if self.admits_noise(precision) { noise } else { 0.0 };
        noise.max(self.atol + self.rtol.unwrap_or(0.0) * size)
    }

    pub fn is_explicit(self) -> bool {
        self.rtol.unwrap_or(0.0) > 0.0 || self.atol > 0.0
    }

    /// An `rtol` below the usual one replaces the defaults. Any other setting only adds to them.
    pub fn admits_noise(self, precision: Precision) -> bool {
        self.rtol.is_none_or(|rtol| {
            rtol >= precision.rtol.min(Precision::TEXT.rtol) || precision.is_half() && rtol > 0.0
        })
    }
}

/// A float format, and the noise that is usual in it.
#[derive(Clone, Copy, PartialEq)]
pub struct Precision {
    /// Significant binary digits.
    bits: i32,
    /// The exponent of the least positive value.
    least: i32,
    /// How far noise may move a value, relative to its size.
    pub rtol: f64,
}

impl Precision {
    pub const BF16: Self = Self { bits: 8, least: -133, rtol: 0.003 };
    pub const F16: Self = Self { bits: 11, least: -24, rtol: 0.003 };
    pub const F32: Self = Self { bits: 24, least: -149, rtol: 3e-5 };
    pub const F64: Self = Self { bits: 53, least: -1074, rtol: 1e-11 };
    /// Of a number that does not say its type.
    pub const TEXT: Self = Self { rtol: 1e-5, ..Self::F32 };

    /// `None` for integers and booleans, which compare exactly.
    pub fn of_dtype(dtype: &str) -> Option<Self> {
        match dtype {
            "bf16" => Some(Self::BF16),
            "f16" => Some(Self::F16),
            "f32" | "c64" => Some(Self::F32),
            "f64" | "c128" => Some(Self::F64),
            _ => None,
        }
    }

    /// The format that `values` were computed in, if they use all its digits and no more: widening a
    /// result keeps its noise. Whole numbers prove nothing, since they fit many formats.
    pub fn narrowed(self, values: &[f64]) -> Self {
        let values = || values.iter().filter(|value| value.is_normal());
        let fills = |format: &Self| {
            let full =
                values().filter(|&&x| x.fract() != 0.0 && bits(x) >= format.bits - format.bits / 6).count();
            values().all(|&x| bits(x) <= format.bits) && 2 * full > values().count()
        };
        let enough = |format: &Self| !format.is_half() || values().count() >= 16;
        let narrower =
            [Self::BF16, Self::F16, Self::F32].into_iter().filter(|format| format.bits < self.bits);
        narrower.filter(enough).find(fills).unwrap_or(self)
    }

    pub fn is_half(self) -> bool {
        self.bits < 16
    }

    /// The format that sums of this one are kept in.
    pub fn accumulator(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }

    pub fn epsilon(self) -> f64 {
        f64::from(1 - self.bits).exp2()
    }

    /// The distance from a value of this size to the next. Any noise at all can round it there.
    pub fn step(self, size: f64) -> f64 {
        (size.log2().floor() + f64::from(1 - self.bits)).max(self.least.into()).exp2()
    }

    /// `rtol`, raised for a value far below the `largest` beside it: `exp(-20)` has 20 times the relative
    /// noise of `exp(-1)`.
    pub fn rtol_at(self, size: f64, largest: f64) -> f64 {
        let depth = if self.is_half() { 0.0 } else { (largest.min(1.0) / size).ln().max(0.0) };
        self.rtol * (1.0 + depth / 2.0).min(16.0)
    }

    /// The noise of a sum that cancelled, going by the [`grain`] of its results. It is bounded, since round
    /// numbers such as 0.25 have a coarse grain too.
    pub fn residue(self, grain: f64) -> f64 {
        if self.is_half() { 0.0 } else { (256.0 * grain).min(2048.0 * self.epsilon()) }
    }

    /// The same for a tensor in which most of what moved has a coarse grain: of many sums, some end on a
    /// fine one by chance.
    pub fn usual_residue(self, saved: &[f64], new: &[f64]) -> f64 {
        let moved: Vec<_> =
            saved.iter().zip(new).filter(|(saved, new)| (*new - *saved).abs() > 0.0).collect();
        let coarse = |&(&saved, &new): &(&f64, &f64)| {
            Some(grain(saved, new)).filter(|&grain| grain >= 32.0 * self.epsilon() * saved.abs())
        };
        let mut grains: Vec<f64> = moved.iter().filter_map(coarse).collect();
        grains.sort_by(f64::total_cmp);
        let is_usual = grains.len() >= 4 && 2 * grains.len() > moved.len();
        if is_usual { self.residue(grains[grains.len() / 2] / 16.0) } else { 0.0 }
    }

    /// The size below which values beside `large` ones may be nothing but their noise. Masks and timestamps
    /// are no such source, so very large values count for no more than moderate ones.
    pub fn dust_limit(self, large: f64) -> f64 {
        self.accumulator().rtol * large.min(1e3)
    }

    /// Whether values below the [`Self::dust_limit`] changed as noise does, such as the zeros of a computed
    /// identity matrix: several at once, each in its own way, and at about the size of a rounding error.
    pub fn is_dust(self, pairs: &[(f64, f64)], large: f64) -> bool {
        let pairs: Vec<_> = pairs.iter().filter(|pair| **pair != (0.0, 0.0)).collect();
        let redrawn = pairs.iter().filter(|(saved, new)| (new - saved).abs() > 0.05 * saved.abs()).count();
        let mean = |term: fn(f64, f64) -> f64| {
            pairs.iter().map(|(saved, new)| term(saved / large, new / large)).sum::<f64>()
                / pairs.len() as f64
        };
        let (before, after) = (mean(|saved, _| saved * saved).sqrt(), mean(|_, new| new * new).sqrt());
        let (lesser, greater) = (before.min(after), before.max(after));
        let is_rescaled = pairs.len() >= 4 && mean(|saved, new| saved * new).abs() > 0.999 * before * after;
        redrawn >= 2.max(pairs.len() / 4)
            && greater >= self.accumulator().epsilon() / 128.0
            && (lesser == 0.0 || (greater <= 16.0 * lesser && !is_rescaled))
    }
}

/// The largest power of two that both values are multiples of. A sum that cancels keeps the grain of its
/// terms, however small it is: its last digits are all zero.
pub fn grain(saved: f64, new: f64) -> f64 {
    let lowest_bit = |x: f64| (x.abs().log2().floor() + f64::from(1 - bits(x))).exp2();
    [saved, new].into_iter().filter(|x| x.is_normal()).map(lowest_bit).reduce(f64::min).unwrap_or(0.0)
}

/// The binary digits from a value's first 1 to its last.
fn bits(value: f64) -> i32 {
    53 - (value.to_bits() | 1 << 52).trailing_zeros() as i32
}

/// The median of the sizes above zero, if there are `least` of them. A repeated value, such as a mask, counts once.
pub fn typical(sizes: impl IntoIterator<Item = f64>, least: usize) -> Option<f64> {
    let mut sizes: Vec<f64> = sizes.into_iter().filter(|size| *size > 0.0 && size.is_finite()).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.dedup();
    (sizes.len() >= least.max(1)).then(|| sizes[(sizes.len() - 1) / 2])
}

/// How far noise may move a small value, given that it moved the others by up to `seen`. Without such
/// evidence, large values excuse nothing.
pub fn shared_noise(seen: f64) -> f64 {
    32.0 * seen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_and_grains_are_those_of_the_format() {
        for value in [1.0f32, 0.1, 3e-42, 1.9999999, 6e20] {
            assert_eq!(Precision::F32.step(value.into()), f64::from(value.next_up() - value));
        }
        assert_eq!(Precision::F16.step(0.0), 2f64.powi(-24));
        assert_eq!([grain(0.75, -6.0), grain(0.0, 40.0), grain(0.0, f64::NAN)], [0.25, 8.0, 0.0]);
    }

    #[test]
    fn only_full_mantissas_show_a_narrower_format() {
        let narrowed = |values: &[f64]| Precision::F64.narrowed(values);
        assert!(narrowed(&[0.1f32.into(), 0.7f32.into()]) == Precision::F32);
        assert!(narrowed(&[0.1f32.into(), 0.7]) == Precision::F64);
        assert!(narrowed(&[16_777_213.0, 16_777_215.0, 0.5]) == Precision::F64);
    }
}
