//! What the maths functions need to know of `f32` and `f64`.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use super::math;

/// The polynomials of one precision, highest power first: Chebyshev interpolants, made with mpmath's
/// `chebyfit`, of the functions below.
pub(crate) trait Coefficients: Sized + 'static {
    /// `(expm1(r) - r) / r²` for `|r| <= ln(2) / 2`.
    const EXP: &[Self];
    /// `(2 atanh(s) / s - 2) / s²` in `s² <= 0.0295`.
    const LOG: &[Self];
    /// `(sin(r) / r - 1) / r²` in `r²`, for `|r| <= π / 4`.
    const SIN: &[Self];
    /// `(cos(r) - 1) / r²`, likewise.
    const COS: &[Self];
    /// `(atan(t) / t - 1) / t²` in `t² <= 1`.
    const ATAN: &[Self];
    /// `-ln(erfc(x)) / x - 1` up to [`ERF_IS_ONE`](Self::ERF_IS_ONE). This one is a least-squares fit, weighted by
    /// its effect on `erf`.
    const ERF: &[Self];
    const ERF_IS_ONE: Self;
    /// Parts that add up to `ln(2)`.
    const LN_2: [Self; 2];
    /// Parts that add up to `log10(2)`.
    const LOG10_2: [Self; 2];
    /// Parts that add up to `π / 2`.
    const HALF_PI: [Self; 3];
    /// The largest angle that those parts reduce accurately.
    const MAX_ANGLE: Self;
    /// Beyond these, `exp` is 0 and infinite.
    const EXP_RANGE: [Self; 2];

    fn power(self, exponent: Self) -> Self;
}

impl Coefficients for f32 {
    const EXP: &[Self] = &[0.0001989198, 0.0013934541, 0.0083333105, 0.041666456, 0.16666667, 0.5];
    const LOG: &[Self] = &[0.29582158, 0.39988732, 0.66666687];
    const SIN: &[Self] = &[2.7237577e-06, -0.0001983999, 0.008333332, -0.16666667];
    const COS: &[Self] = &[2.4450232e-05, -0.0013887483, 0.04166665, -0.5];
    const ATAN: &[Self] = &[
        -0.0023869972,
        0.013507771,
        -0.03587154,
        0.06250169,
        -0.0865688,
        0.110337645,
        -0.14278568,
        0.1999974,
        -0.3333333,
    ];
    const ERF: &[Self] = &[
        4.0753435e-05,
        -0.00038126716,
        0.0012523315,
        0.0002051079,
        -0.019321404,
        0.10281434,
        0.6366165,
        0.12837921,
    ];
    const ERF_IS_ONE: Self = 4.0;
    const LN_2: [Self; 2] = [std::f32::consts::LN_2, -1.9046542e-9];
    const LOG10_2: [Self; 2] = [std::f32::consts::LOG10_2, -1.4320989e-8];
    const HALF_PI: [Self; 3] = [std::f32::consts::FRAC_PI_2, -4.371139e-8, -1.7151245e-15];
    const MAX_ANGLE: Self = 1e5;
    const EXP_RANGE: [Self; 2] = [-104.0, 89.0];

    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        let magnitude = math::exp(f64::from(exponent) * math::log(f64::from(self.abs())));
        math::signed_power(self, exponent, magnitude as Self)
    }
}

impl Coefficients for f64 {
    const EXP: &[Self] = &[
        2.0915442297780116e-09,
        2.5106274733573296e-08,
        2.75572718102198e-07,
        2.755725283351691e-06,
        2.4801587327007187e-05,
        0.00019841269876864356,
        0.0013888888888883327,
        0.008333333333325544,
        0.04166666666666667,
        0.1666666666666667,
        0.5,
    ];
    const LOG: &[Self] = &[
        0.14619343453512615,
        0.15331487235865734,
        0.18182896183483085,
        0.2222221103781659,
        0.28571428626570206,
        0.3999999999989819,
        0.666666666666667,
    ];
    const SIN: &[Self] = &[
        -7.584263996034166e-13,
        1.605848950955874e-10,
        -2.5052105961377e-08,
        2.7557319218542833e-06,
        -0.0001984126984126402,
        0.008333333333333331,
        -0.16666666666666666,
    ];
    const COS: &[Self] = &[
        -1.136386615384583e-11,
        2.0875815217557377e-09,
        -2.755731510594113e-07,
        2.4801587292340917e-05,
        -0.0013888888888879001,
        0.04166666666666663,
        -0.5,
    ];
    const ATAN: &[Self] = &[
        -1.1832505417555692e-05,
        0.0001368724853148122,
        -0.0007518472526973822,
        0.002622977891906089,
        -0.006575683344151699,
        0.012756172907694298,
        -0.020238706986393514,
        0.027567942297344678,
        -0.033750132001619734,
        0.03872640214042632,
        -0.04308119655330471,
        0.04752086773576656,
        -0.05261265735709454,
        0.05882074956371294,
        -0.06666636435777692,
        0.07692305354678655,
        -0.09090908969557403,
        0.11111111107234799,
        -0.14285714285648404,
        0.19999999999999554,
        -0.3333333333333333,
    ];
    const ERF: &[Self] = &[
        -1.6960151952743517e-14,
        4.994315490693374e-13,
        -5.167195892451014e-12,
        5.101956374506697e-13,
        5.800224189701618e-10,
        -7.65282361921803e-09,
        5.7524633866771686e-08,
        -2.962370023352427e-07,
        1.0922479394709309e-06,
        -2.7967760201966873e-06,
        4.00873519747863e-06,
        2.375613423671296e-06,
        -2.9015460386598225e-05,
        6.411757993043777e-05,
        2.6027404076567562e-05,
        -0.0005901687957646459,
        0.0016962152080862176,
        -0.00020919588740244433,
        -0.019128446907233497,
        0.10277260329757988,
        0.6366197723676547,
        0.12837916709551236,
    ];
    const ERF_IS_ONE: Self = 6.0;
    const LN_2: [Self; 2] = [std::f64::consts::LN_2, 2.3190468138462996e-17];
    const LOG10_2: [Self; 2] = [std::f64::consts::LOG10_2, -2.8037281277851704e-18];
    const HALF_PI: [Self; 3] = [std::f64::consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
    const MAX_ANGLE: Self = 1e12;
    const EXP_RANGE: [Self; 2] = [-746.0, 710.0];

    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        self.powf(exponent)
    }
}

/// `f32` or `f64`.
pub(crate) trait Float:
    Coefficients
    + crate::Stored
    + bytemuck::Pod
    + PartialOrd
    + Into<f64>
    + AddAssign
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// Adding this rounds a small number to an integer, which is then in the low bits of the sum.
    const ROUNDER: Self;

    fn of(value: f64) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn is_sign_negative(self) -> bool;
    fn is_nan(self) -> bool;
    /// Whether a bit of the representation is set.
    fn bit(self, place: u32) -> bool;
    /// 2 to this whole power, which must give a normal number.
    fn two_to_the(self) -> Self;
    /// `(k, m)` with `self = m * 2^k` and `m` between √½ and √2, for a positive number.
    fn split(self) -> (Self, Self);
}

macro_rules! floats {
    ($($type:ident $signed:ty),*) => {$(
        impl Float for $type {
            const ROUNDER: Self = 1.5 / Self::EPSILON;

            floats! {
                @inherent mul_add(factor, term) -> Self, abs() -> Self, sqrt() -> Self, trunc() -> Self,
                copysign(sign) -> Self, is_sign_negative() -> bool, is_nan() -> bool
            }

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn bit(self, place: u32) -> bool {
                self.to_bits() >> place & 1 == 1
            }

            #[inline(always)]
            fn two_to_the(self) -> Self {
                let biased = self + (Self::ROUNDER + (Self::MAX_EXP - 1) as Self);
                Self::from_bits(biased.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn split(self) -> (Self, Self) {
                const FRACTION: u32 = $type::MANTISSA_DIGITS - 1;
                let subnormal = self < Self::MIN_POSITIVE;
                let bits = if subnormal { self / Self::EPSILON } else { self }.to_bits() as $signed;
                let exponent = bits.wrapping_sub(std::$type::consts::FRAC_1_SQRT_2.to_bits() as $signed) >> FRACTION;
                let mantissa = Self::from_bits(bits.wrapping_sub(exponent << FRACTION) as _);
                (exponent as i32 as Self - if subnormal { FRACTION as Self } else { 0.0 }, mantissa)
            }
        }
    )*};
    (@inherent $($method:ident($($argument:ident),*) -> $output:ty),*) => {$(
        #[inline(always)]
        fn $method(self $(, $argument: Self)*) -> $output {
            self.$method($($argument),*)
        }
    )*};
}

floats!(f32 i32, f64 i64);
