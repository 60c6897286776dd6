//! Random tensors, from one stream for the whole process.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};

use crate::backend::{Distribution, Kernel, random_word};
use crate::base::error::OrPanic;
use crate::layout::{Int, Ints};
use crate::{DType, Device, Scalar, Tensor};

/// The seed, and how many tensors have been drawn since it was set.
static STREAM: Mutex<Option<(u64, u64)>> = Mutex::new(None);

/// Restarts the random numbers, so that the same calls give the same values on any number of threads.
///
/// They are not PyTorch's values for that seed, and not fit for secrets.
pub fn manual_seed(seed: u64) {
    *STREAM.lock().unwrap_or_else(PoisonError::into_inner) = Some((seed, 0));
}

/// Where the random stream is now, as a tensor for a checkpoint.
pub fn get_rng_state() -> Tensor {
    let (seed, drawn) = advance(0);
    Tensor::new([seed, drawn].map(u64::cast_signed))
}

/// Takes the random stream back to a [`get_rng_state`], so that dropout and shuffling go on as they would have.
#[track_caller]
pub fn set_rng_state(state: &Tensor) {
    assert!(
        state.dtype() == DType::I64 && state.dims() == [2],
        "set_rng_state: {} does not come from get_rng_state",
        state.describe()
    );
    let [seed, drawn] = [0, 1].map(|at| state.get::<i64>(at).cast_unsigned());
    *STREAM.lock().unwrap_or_else(PoisonError::into_inner) = Some((seed, drawn));
}

/// Counts so many more tensors, and returns the stream's state.
fn advance(tensors: u64) -> (u64, u64) {
    let mut stream = STREAM.lock().unwrap_or_else(PoisonError::into_inner);
    let (seed, drawn) = stream.get_or_insert_with(|| (RandomState::new().hash_one(()), 0));
    *drawn = drawn.wrapping_add(tensors);
    (*seed, *drawn)
}

/// The key that a seed stands for.
pub(crate) fn seed_key(seed: u64) -> u64 {
    random_word(seed, 0)
}

/// The key of the next tensor.
pub(crate) fn next_key() -> u64 {
    let (seed, drawn) = advance(1);
    random_word(seed_key(seed), drawn)
}

impl Tensor {
    /// `f32` values, uniform in `[0, 1)`.
    #[track_caller]
    pub fn rand(shape: impl Ints) -> Self {
        Self::uniform("rand", &shape, DType::F32, Device::Cpu)
    }

    /// `f32` values from the standard normal distribution.
    #[track_caller]
    pub fn randn(shape: impl Ints) -> Self {
        Self::normal("randn", &shape, DType::F32, Device::Cpu)
    }

    /// As [`rand`](Self::rand), with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn rand_like(&self) -> Self {
        Self::uniform("rand_like", &self.dims(), self.dtype(), self.device())
    }

    /// As [`randn`](Self::randn), with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn randn_like(&self) -> Self {
        Self::normal("randn_like", &self.dims(), self.dtype(), self.device())
    }

    /// `i64` values, uniform from `low` up to but not including `high`.
    #[track_caller]
    pub fn randint(low: impl Int, high: impl Int, shape: impl Ints) -> Self {
        Self::integers("randint", [low.to_isize(), high.to_isize()], &shape, Device::Cpu)
    }

    /// As [`randint`](Self::randint), with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn randint_like(&self, low: impl Int, high: impl Int) -> Self {
        self.integers_like([low.to_isize(), high.to_isize()])
    }

    #[track_caller]
    fn integers_like(&self, [low, high]: [isize; 2]) -> Self {
        for bound in [low, high.saturating_sub(1)] {
            Scalar::from(bound).check_fits(self.dtype()).or_panic("randint_like");
        }
        Self::integers("randint_like", [low, high], &self.dims(), self.device()).to(self.dtype())
    }

    /// The numbers `0..len` in random order.
    #[track_caller]
    pub fn randperm(len: impl Int) -> Self {
        Self::shuffled(len.to_isize())
    }

    #[track_caller]
    fn shuffled(len: isize) -> Self {
        assert!(len >= 0, "randperm: the length {len} is negative");
        Self::permutation(len as usize, next_key())
    }

    #[track_caller]
    pub(crate) fn permutation(len: usize, key: u64) -> Self {
        let order = Self::arange(len);
        order.with_slice_mut(|order: &mut [i64]| {
            for last in (1..order.len()).rev() {
                let word = u128::from(random_word(key, last as u64));
                order.swap(last, ((word * (last as u128 + 1)) >> 64) as usize);
            }
        });
        order
    }

    #[track_caller]
    pub(crate) fn uniform(op: &str, shape: &dyn Ints, dtype: DType, device: Device) -> Self {
        // With no more bits than the dtype has, nothing rounds up to 1.
        let bits = match dtype {
            DType::BF16 => half::bf16::MANTISSA_DIGITS,
            DType::F16 => half::f16::MANTISSA_DIGITS,
            DType::F64 => f64::MANTISSA_DIGITS,
            _ => f32::MANTISSA_DIGITS,
        };
        Self::floats(op, Distribution::Uniform { bits }, shape, dtype, device)
    }

    #[track_caller]
    pub(super) fn normal(op: &str, shape: &dyn Ints, dtype: DType, device: Device) -> Self {
        Self::floats(op, Distribution::Normal, shape, dtype, device)
    }

    #[track_caller]
    fn floats(op: &str, distribution: Distribution, shape: &dyn Ints, dtype: DType, device: Device) -> Self {
        assert!(dtype.is_float(), "{op}: {dtype} cannot hold fractions; use randint_like");
        Self::allocated(op, shape, dtype.compute(), device).drawn(op, distribution).to(dtype)
    }

    #[track_caller]
    fn integers(op: &str, [low, high]: [isize; 2], shape: &dyn Ints, device: Device) -> Self {
        assert!(low < high, "{op}: there is no integer from {low} up to but not including {high}");
        let distribution = Distribution::Integer { low: low as i64, count: high.abs_diff(low) as u64 };
        Self::allocated(op, shape, DType::I64, device).drawn(op, distribution)
    }

    #[track_caller]
    fn drawn(self, op: &str, distribution: Distribution) -> Self {
        self.written_by(&Kernel::Random { distribution, key: next_key() }, &[]).or_panic(op)
    }
}
