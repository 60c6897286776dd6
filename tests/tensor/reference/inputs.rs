//! Inputs of every dtype in awkward layouts, made without the ops that are under test.

use fastrand::Rng;
use tensorbook::prelude::*;

/// The shape of an input, and what it may hold.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// Values of either sign, with ties.
    Any(&'static [usize]),
    /// Values in `(0, 4)`.
    Positive(&'static [usize]),
    /// Values in `(-1, 1)`.
    Unit(&'static [usize]),
    /// As `Unit`, and never NaN or infinite.
    Finite(&'static [usize]),
    /// Always `Bool`.
    Mask(&'static [usize]),
    /// Always `I64`, from 0 up to but not including the number.
    Below(u32, &'static [usize]),
}

#[derive(Clone, Copy, Debug)]
pub enum Arrangement {
    Contiguous,
    Transposed,
    Reversed,
    /// With gaps, which hold NaN.
    Stepped,
    Broadcast,
    Overlapping,
}

use Arrangement::*;

pub const ARRANGEMENTS: [Arrangement; 6] =
    [Contiguous, Transposed, Reversed, Stepped, Broadcast, Overlapping];
const SPECIALS: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];

/// One input in two forms.
pub struct Sample {
    /// In the layout under test, on the device under test.
    pub arranged: Tensor,
    /// The same values, contiguous, for the reference.
    pub plain: Tensor,
}

impl Input {
    /// With `special`, some floats are NaN, infinite or zero.
    pub fn sample(self, dtype: DType, arrangement: Arrangement, special: bool, rng: &mut Rng) -> Sample {
        let (shape, dtype) = match self {
            Self::Any(shape) | Self::Positive(shape) | Self::Unit(shape) | Self::Finite(shape) => {
                (shape, dtype)
            }
            Self::Mask(shape) => (shape, DType::Bool),
            Self::Below(_, shape) => (shape, DType::I64),
        };
        let (strides, offset, len) = arrangement.layout(shape);
        let mut slots = vec![offset as isize];
        for (&size, &stride) in shape.iter().zip(&strides) {
            slots =
                slots.iter().flat_map(|&slot| (0..size as isize).map(move |at| slot + at * stride)).collect();
        }
        let mut memory = vec![if dtype.is_float() { f64::NAN } else { 99.0 }; len];
        for &slot in &slots {
            let is_special =
                special && !matches!(self, Self::Finite(_)) && dtype.is_float() && rng.u8(..6) == 0;
            memory[slot as usize] =
                if is_special { SPECIALS[rng.usize(..5)] } else { self.value(dtype, rng) };
        }
        let plain =
            Tensor::from_vec(slots.iter().map(|&slot| memory[slot as usize]).collect(), shape).to(dtype);
        let arranged = Tensor::new(memory).to(dtype).to(crate::device()).as_strided(shape, strides, offset);
        Sample { arranged, plain }
    }

    fn value(self, dtype: DType, rng: &mut Rng) -> f64 {
        match (self, dtype) {
            (Self::Below(limit, _), _) => rng.u32(..limit).into(),
            (Self::Positive(_), _) if !dtype.is_float() => rng.u8(1..4).into(),
            (_, DType::Bool) => rng.bool().into(),
            (Self::Unit(_) | Self::Finite(_), _) if !dtype.is_float() => rng.bool().into(),
            (_, DType::U8) => rng.u8(..).into(),
            _ if !dtype.is_float() => rng.i8(..).into(),
            (Self::Positive(_), _) => 0.1 + 3.9 * rng.f64(),
            (Self::Unit(_) | Self::Finite(_), _) => 1.8 * rng.f64() - 0.9,
            _ if rng.u8(..4) == 0 => f64::from(rng.i8(-4..=4)) / 2.0,
            _ => 6.0 * rng.f64() - 3.0,
        }
    }
}

impl Arrangement {
    /// The strides, the offset, and the length of the storage.
    fn layout(self, shape: &[usize]) -> (Vec<isize>, usize, usize) {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        if !matches!(self, Transposed) {
            order.reverse();
        }
        let (mut strides, mut next) = (vec![0; shape.len()], 1);
        for axis in order {
            let size = shape[axis].max(1) as isize;
            (strides[axis], next) = match self {
                Contiguous | Transposed => (next, next * size),
                Reversed => (-next, next * size),
                Stepped => (2 * next, 2 * next * size + 1),
                Broadcast if axis % 2 == 0 => (0, next),
                Broadcast => (next, next * size),
                Overlapping => (next, next * size / 2 + 1),
            };
        }
        let reach = |sign: isize| -> usize {
            let steps = shape
                .iter()
                .zip(&strides)
                .map(|(size, stride)| size.saturating_sub(1) * (sign * stride).max(0) as usize);
            steps.sum()
        };
        let offset = reach(-1) + if matches!(self, Stepped) { 3 } else { 0 };
        let len = offset + reach(1) + 1;
        (strides, offset, len)
    }
}
