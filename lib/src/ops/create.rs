//! Constructors. Those without a tensor to follow make CPU tensors.

use crate::backend::Operand;
use crate::base::error::OrPanic;
use crate::base::parallel;
use crate::layout::{Int, Ints, sizes};
use crate::{DType, Device, Layout, Scalar, Tensor};

impl Tensor {
    /// `f32` zeros.
    #[track_caller]
    pub fn zeros(shape: impl Ints) -> Self {
        Self::constant("zeros", &shape, Scalar::Int(0), DType::F32, Device::Cpu)
    }

    /// An `f32` tensor that is yet to be written. It holds zeros, so that no stale memory shows.
    #[track_caller]
    pub fn empty(shape: impl Ints) -> Self {
        Self::constant("empty", &shape, Scalar::Int(0), DType::F32, Device::Cpu)
    }

    /// As [`empty`](Self::empty), with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn empty_like(&self) -> Self {
        self.constant_like("empty_like", Scalar::Int(0))
    }

    /// `f32` ones.
    #[track_caller]
    pub fn ones(shape: impl Ints) -> Self {
        Self::constant("ones", &shape, Scalar::Int(1), DType::F32, Device::Cpu)
    }

    /// One value everywhere: `f32` for a float, `i64` for an integer, or `bool`.
    #[track_caller]
    pub fn full(shape: impl Ints, value: impl Into<Scalar>) -> Self {
        let value = value.into();
        Self::constant("full", &shape, value, value.dtype(), Device::Cpu)
    }

    /// Zeros with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn zeros_like(&self) -> Self {
        self.constant_like("zeros_like", Scalar::Int(0))
    }

    /// Ones with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn ones_like(&self) -> Self {
        self.constant_like("ones_like", Scalar::Int(1))
    }

    /// One value with this tensor's shape, dtype and device.
    #[track_caller]
    pub fn full_like(&self, value: impl Into<Scalar>) -> Self {
        self.constant_like("full_like", value.into())
    }

    /// Zeros of any shape, with this tensor's dtype and device.
    #[track_caller]
    pub fn new_zeros(&self, shape: impl Ints) -> Self {
        Self::constant("new_zeros", &shape, Scalar::Int(0), self.dtype(), self.device())
    }

    /// Ones of any shape, with this tensor's dtype and device.
    #[track_caller]
    pub fn new_ones(&self, shape: impl Ints) -> Self {
        Self::constant("new_ones", &shape, Scalar::Int(1), self.dtype(), self.device())
    }

    /// One value in any shape, with this tensor's dtype and device.
    #[track_caller]
    pub fn new_full(&self, shape: impl Ints, value: impl Into<Scalar>) -> Self {
        Self::constant("new_full", &shape, value.into(), self.dtype(), self.device())
    }

    #[track_caller]
    pub(crate) fn constant(op: &str, shape: &dyn Ints, value: Scalar, dtype: DType, device: Device) -> Self {
        Self::allocated(op, shape, dtype, device).filled(op, value)
    }

    #[track_caller]
    fn constant_like(&self, op: &str, value: Scalar) -> Self {
        Self::allocate(self.layout().compact(), self.dtype(), self.device()).or_panic(op).filled(op, value)
    }

    #[track_caller]
    fn filled(self, op: &str, value: Scalar) -> Self {
        value.check_fits(self.dtype()).and_then(|()| self.assign(Operand::Scalar(value))).or_panic(op);
        self
    }

    /// A contiguous tensor with unspecified values.
    #[track_caller]
    pub(crate) fn allocated(op: &str, shape: &dyn Ints, dtype: DType, device: Device) -> Self {
        let layout = sizes(shape).and_then(|shape| Layout::contiguous(&shape));
        layout.and_then(|layout| Self::allocate(layout, dtype, device)).or_panic(op)
    }

    /// The `f32` identity matrix.
    #[track_caller]
    pub fn eye(size: impl Int) -> Self {
        Self::identity(size.to_isize(), size.to_isize(), 0)
    }

    /// An `f32` matrix with ones on one diagonal. 0 is the main one, and 1 the one above it.
    #[track_caller]
    pub fn eye_with(rows: impl Int, cols: impl Int, diagonal: impl Int) -> Self {
        Self::identity(rows.to_isize(), cols.to_isize(), diagonal.to_isize())
    }

    #[track_caller]
    fn identity(rows: isize, cols: isize, diagonal: isize) -> Self {
        let eye = Self::constant("eye", &[rows, cols], Scalar::Int(0), DType::F32, Device::Cpu);
        eye.diagonal(diagonal, 0, 1).filled("eye", Scalar::Int(1));
        eye
    }

    /// `0, 1, ..` up to but not including `end`: `i64` for an integer, `f32` for a float.
    #[track_caller]
    pub fn arange(end: impl Into<Scalar>) -> Self {
        Self::range(Scalar::Int(0), end.into(), Scalar::Int(1))
    }

    /// `start, start + step, ..` up to but not including `end`: `i64` if all three are integers, else `f32`.
    #[track_caller]
    pub fn arange_step(start: impl Into<Scalar>, end: impl Into<Scalar>, step: impl Into<Scalar>) -> Self {
        Self::range(start.into(), end.into(), step.into())
    }

    #[track_caller]
    fn range(start: Scalar, end: Scalar, step: Scalar) -> Self {
        let steps = (end.to_f64() - start.to_f64()) / step.to_f64();
        assert!(
            steps.is_finite() && steps >= 0.0,
            "arange: steps of {step} do not lead from {start} to {end}"
        );
        if let (Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)) = (start, end, step) {
            let len = end.abs_diff(start).div_ceil(step.unsigned_abs());
            return Self::sequence("arange", len.to_isize(), |at| start.wrapping_add(step.wrapping_mul(at)));
        }
        let (start, step) = (start.to_f64(), step.to_f64());
        Self::sequence("arange", steps.ceil() as isize, |at| (start + step * at as f64) as f32)
    }

    /// `count` evenly spaced `f32` values from `start` to `end`, both included.
    #[track_caller]
    pub fn linspace(start: impl Into<Scalar>, end: impl Into<Scalar>, count: impl Int) -> Self {
        Self::spaced("linspace", start.into().to_f64(), end.into().to_f64(), count.to_isize(), false)
    }

    /// 10 to the power of each value of [`linspace`](Self::linspace).
    #[track_caller]
    pub fn logspace(start: impl Into<Scalar>, end: impl Into<Scalar>, count: impl Int) -> Self {
        Self::spaced("logspace", start.into().to_f64(), end.into().to_f64(), count.to_isize(), true)
    }

    #[track_caller]
    fn spaced(op: &str, start: f64, end: f64, count: isize, are_exponents: bool) -> Self {
        let last = count.max(2) as i64 - 1;
        let step = (end - start) / last as f64;
        // Counting from the nearer end makes both ends exact.
        let value =
            |at| if at <= last / 2 { start + step * at as f64 } else { end - step * (last - at) as f64 };
        match are_exponents {
            true => Self::sequence(op, count, |at| 10f64.powf(value(at)) as f32),
            false => Self::sequence(op, count, |at| value(at) as f32),
        }
    }

    #[track_caller]
    pub(super) fn sequence<T: crate::Stored>(op: &str, len: isize, value: impl Fn(i64) -> T + Sync) -> Self {
        let value = &value;
        let tensor = Self::allocated(op, &len, T::DTYPE, Device::Cpu);
        tensor.with_slice_mut(|values: &mut [T]| {
            parallel::for_chunks(values, 1 << 15, &|first, chunk| {
                crate::base::simd::simd!(for (at, slot) in chunk.iter_mut().enumerate() {
                    *slot = value((first + at) as i64);
                });
            });
        });
        tensor
    }
}
