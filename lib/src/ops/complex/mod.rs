//! Complex tensors and their real parts.
//!
//! Every complex op is made of real ones on these parts, which gives it every device and its gradient. As in
//! PyTorch, the gradient of a complex value is that of its real part plus `i` times that of its imaginary part.

mod arithmetic;
mod functions;
mod fused;

pub(super) use arithmetic::apply;
pub(super) use fused::from_real;

use super::Operand;
use super::apply::common_shape;
use super::argument::check_devices;
use super::reduce::Over;
use crate::base::error::OrPanic;
use crate::formula::table::{ATAN2, PHASE_OF_REAL};
use crate::layout::{Dims, dims};
use crate::{Complex, DType, Layout, Result, Tensor};

impl Tensor {
    /// The complex numbers with these parts, which broadcast: `C128` if either is `f64`, else `C64`.
    #[track_caller]
    pub fn complex(real: impl AsRef<Tensor>, imag: impl AsRef<Tensor>) -> Self {
        Self::from_parts("complex", real.as_ref(), imag.as_ref())
    }

    /// The complex numbers with these sizes, and these phases in radians.
    #[track_caller]
    pub fn polar(abs: impl AsRef<Tensor>, angle: impl AsRef<Tensor>) -> Self {
        Self::from_polar("polar", abs.as_ref(), angle.as_ref())
    }

    #[track_caller]
    fn from_polar(op: &'static str, abs: &Self, angle: &Self) -> Self {
        Self::from_parts(op, &(abs * angle.cos()), &(abs * angle.sin()))
    }

    #[track_caller]
    pub(crate) fn from_parts(op: &'static str, re: &Self, im: &Self) -> Self {
        check_devices(op, [re, im]);
        let dtype = re.dtype().promote(im.dtype());
        assert!(
            !dtype.is_complex(),
            "{op}: the parts must be real, not {} and {}",
            re.describe(),
            im.describe()
        );
        let shape = common_shape(&[re.arg(), im.arg()]).or_panic(op);
        let z = re.blank(&shape, dtype.to_complex()).or_panic(op);
        if !fused::interleave(&z, re, im) {
            for (part, values) in [re, im].into_iter().enumerate() {
                z.part_alias(part).and_then(|part| part.assign(values.operand())).or_panic(op);
            }
        }
        z.record(op, &[re, im], &[], move |backward, part| backward.grad.part(op, part))
    }

    /// The real part: a view, unless its gradient is tracked. A real tensor is its own.
    #[track_caller]
    pub fn real(&self) -> Self {
        if self.dtype().is_complex() { self.part("real", 0) } else { self.shallow_clone() }
    }

    /// The imaginary part: a view, unless its gradient is tracked. That of a real tensor is zeros.
    #[track_caller]
    pub fn imag(&self) -> Self {
        if self.dtype().is_complex() { self.part("imag", 1) } else { self.zeros_like() }
    }

    /// The complex conjugate, as a copy. A real tensor is its own.
    #[track_caller]
    pub fn conj(&self) -> Self {
        if !self.dtype().is_complex() {
            return self.shallow_clone();
        }
        fused::conj(self).unwrap_or_else(|| Self::from_parts("conj", &self.real(), &self.imag().neg()))
    }

    /// The phase in radians, from -π to π.
    #[track_caller]
    pub fn angle(&self) -> Self {
        match self.dtype().is_complex() {
            true => Self::apply("angle", &ATAN2, &[self.imag().arg(), self.real().arg()]),
            false => Self::apply("angle", &PHASE_OF_REAL, &[self.arg()]),
        }
    }

    /// The real and imaginary parts along a new last axis: a view, unless the gradient is tracked.
    #[track_caller]
    pub fn view_as_real(&self) -> Self {
        const OP: &str = "view_as_real";
        assert!(self.dtype().is_complex(), "{OP}: {} is not complex", self.describe());
        let pairs = self.layout().part(0).and_then(|re| {
            let (mut shape, mut strides) = (dims(re.shape()), dims(re.strides()));
            shape.push(2);
            strides.push(1);
            self.retyped(self.dtype().to_real(), Layout::new(&shape, &strides, re.offset())?)
        });
        pairs.or_panic(OP).recorded_view(OP, self, Self::view_as_complex)
    }

    /// Takes a last axis of size 2 as real and imaginary parts: a view, if strides allow and no gradient is tracked.
    #[track_caller]
    pub fn view_as_complex(&self) -> Self {
        const OP: &str = "view_as_complex";
        assert!(
            self.dims().last() == Some(&2) && matches!(self.dtype(), DType::F32 | DType::F64),
            "{OP}: {} is not f32 or f64 with a last axis of size 2; Tensor::complex joins two tensors",
            self.describe()
        );
        let z = self
            .pairs_alias()
            .or_else(|_| self.copy_as(Layout::contiguous(self.dims())?, self.dtype())?.pairs_alias());
        z.or_panic(OP).recorded_view(OP, self, Self::view_as_real)
    }

    /// The memory as complex numbers, unless the pairs do not lie as those must.
    fn pairs_alias(&self) -> Result<Self> {
        let (layout, rank) = (self.layout(), self.ndim() - 1);
        let is_even = layout.axes().take(rank).all(|(size, stride)| size <= 1 || stride % 2 == 0);
        crate::base::error::ensure!(
            is_even && layout.strides()[rank] == 1 && layout.offset().is_multiple_of(2),
            "the parts are apart"
        );
        let strides: Dims<isize> = layout.strides()[..rank].iter().map(|stride| stride / 2).collect();
        let layout = Layout::new(&self.dims()[..rank], &strides, layout.offset() / 2)?;
        self.retyped(self.dtype().to_complex(), layout)
    }

    fn part_alias(&self, part: usize) -> Result<Self> {
        self.retyped(self.dtype().to_real(), self.layout().part(part)?)
    }

    #[track_caller]
    fn part(&self, op: &'static str, part: usize) -> Self {
        self.part_alias(part).or_panic(op).recorded_view(op, self, move |grad| {
            let parts = [grad, &grad.new_zeros([])];
            Self::from_parts(op, parts[part], parts[1 - part])
        })
    }

    /// The graph cannot follow a write through a view of another dtype, so a tracked one is a copy.
    #[track_caller]
    fn recorded_view(
        self,
        op: &'static str,
        source: &Self,
        back: impl Fn(&Self) -> Self + Send + Sync + 'static,
    ) -> Self {
        if !source.is_recorded() {
            return self;
        }
        self.clone().record(op, &[source], &[], move |backward, _| back(backward.grad))
    }

    /// The product of complex numbers, by multiplying halves together.
    #[track_caller]
    pub(super) fn complex_product(&self, over: Over) -> Self {
        let mut product = self.clone();
        for axis in (0..self.ndim()).filter(|&axis| over.has(axis)) {
            while product.dims()[axis] != 1 {
                let (len, mut shape) = (product.dims()[axis], dims(product.dims()));
                // Ones make up an even count of at least two.
                shape[axis] = len.max(1).next_multiple_of(2) - len;
                let halves = Self::cat([&product, &product.new_full(&*shape, 1)], axis).chunk(2, axis);
                product = &halves[0] * &halves[1];
            }
        }
        product.reshape(&*over.shape(self.dims()))
    }

    /// The product of complex matrices or vectors of one dtype, as four real products.
    #[track_caller]
    pub(super) fn complex_matmul(&self, op: &'static str, other: &Self) -> Self {
        let [[a, b], [c, d]] = [self, other].map(|z| [z.real().contiguous(), z.imag().contiguous()]);
        let re = a.product(op, &c) - b.product(op, &d);
        Self::from_parts(op, &re, &(a.product(op, &d) + b.product(op, &c)))
    }
}

impl Operand for Complex<f32> {
    fn arg(&self) -> super::Arg<'_> {
        super::Arg::Scalar((*self).into())
    }
}

impl Operand for Complex<f64> {
    fn arg(&self) -> super::Arg<'_> {
        super::Arg::Scalar((*self).into())
    }
}
