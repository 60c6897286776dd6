//! Discrete Fourier transforms. They run on the host.

use crate::backend::numerics::{self, FourierJob, Transform};
use crate::base::error::OrPanic;
use crate::layout::{Dims, Int, Ints, axis_set, dims, list};
use crate::{DType, Device, Layout, Result, Tensor};

/// Which direction of a Fourier transform divides by the length `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FftNorm {
    /// The inverse transform does.
    #[default]
    Backward,
    /// Both divide by `sqrt(n)`, which keeps the Euclidean length.
    Ortho,
    /// The forward transform does.
    Forward,
}

/// The six transforms of the public methods.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Fft,
    Ifft,
    Rfft,
    Irfft,
    Hfft,
    Ihfft,
}

/// Defines a method for each row `name(arguments) = Kind, sizes, dims, norm;`.
macro_rules! transforms {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) = $kind:ident, $sizes:expr, $dims:expr, $norm:expr;)*) => {
        impl Tensor {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self $(, $argument: $type)*) -> Self {
                self.fourier(stringify!($name), Kind::$kind, $sizes, &$dims, $norm)
            }
        )*}
    };
}

use FftNorm::Backward;

transforms! {
    /// The discrete Fourier transform along an axis: `C128` for double precision, and else `C64`.
    fft(dim: impl Int) = Fft, None, dim.to_isize(), Backward;
    /// The inverse of [`fft`](Self::fft).
    ifft(dim: impl Int) = Ifft, None, dim.to_isize(), Backward;
    /// The `n / 2 + 1` frequencies of `n` real values that are not negative. The others are their conjugates.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// # extern crate tensorbook_numerics;
    /// let x = Tensor::new([1.0, 0.0, -1.0, 0.0]);
    /// assert_eq!(x.rfft(-1).abs().to_vec::<f64>(), [0.0, 2.0, 0.0]);
    /// x.rfft(-1).irfft(4, -1).assert_close(&x);
    /// ```
    rfft(dim: impl Int) = Rfft, None, dim.to_isize(), Backward;
    /// The inverse of [`rfft`](Self::rfft): `n` real values.
    irfft(n: impl Int, dim: impl Int) = Irfft, Some(&n.to_isize()), dim.to_isize(), Backward;
    /// The `n` real frequencies of a signal with Hermitian symmetry, given its first half.
    hfft(n: impl Int, dim: impl Int) = Hfft, Some(&n.to_isize()), dim.to_isize(), Backward;
    /// The inverse of [`hfft`](Self::hfft).
    ihfft(dim: impl Int) = Ihfft, None, dim.to_isize(), Backward;

    /// [`fft`](Self::fft) along each of `dims`.
    fftn(dims: impl Ints) = Fft, None, dims, Backward;
    /// The inverse of [`fftn`](Self::fftn).
    ifftn(dims: impl Ints) = Ifft, None, dims, Backward;
    /// [`rfft`](Self::rfft) along the last of `dims`, and `fft` along the others.
    rfftn(dims: impl Ints) = Rfft, None, dims, Backward;
    /// The inverse of [`rfftn`](Self::rfftn), with these sizes along `dims`.
    irfftn(sizes: impl Ints, dims: impl Ints) = Irfft, Some(&sizes), dims, Backward;

    /// [`fftn`](Self::fftn) along the last two axes.
    fft2() = Fft, None, [-2, -1], Backward;
    /// The inverse of [`fft2`](Self::fft2).
    ifft2() = Ifft, None, [-2, -1], Backward;
    /// [`rfftn`](Self::rfftn) along the last two axes.
    rfft2() = Rfft, None, [-2, -1], Backward;
    /// The inverse of [`rfft2`](Self::rfft2), with these two sizes.
    irfft2(sizes: impl Ints) = Irfft, Some(&sizes), [-2, -1], Backward;

    /// [`fftn`](Self::fftn) of the signal cut or padded with zeros to `sizes`. A size of -1 leaves an axis as it is.
    fft_with(sizes: impl Ints, dims: impl Ints, norm: FftNorm) = Fft, Some(&sizes), dims, norm;
    /// [`ifftn`](Self::ifftn) with the options of [`fft_with`](Self::fft_with).
    ifft_with(sizes: impl Ints, dims: impl Ints, norm: FftNorm) = Ifft, Some(&sizes), dims, norm;
    /// [`rfftn`](Self::rfftn) with the options of [`fft_with`](Self::fft_with).
    rfft_with(sizes: impl Ints, dims: impl Ints, norm: FftNorm) = Rfft, Some(&sizes), dims, norm;
    /// [`irfftn`](Self::irfftn) with the options of [`fft_with`](Self::fft_with). A last size of -1 is the even one.
    irfft_with(sizes: impl Ints, dims: impl Ints, norm: FftNorm) = Irfft, Some(&sizes), dims, norm;
    /// [`hfft`](Self::hfft) with the options of [`irfft_with`](Self::irfft_with).
    hfft_with(sizes: impl Ints, dims: impl Ints, norm: FftNorm) = Hfft, Some(&sizes), dims, norm;
    /// [`ihfft`](Self::ihfft) with the options of [`fft_with`](Self::fft_with).
    ihfft_with(sizes: impl Ints, dims: impl Ints, norm: FftNorm) = Ihfft, Some(&sizes), dims, norm;
}

impl Tensor {
    #[track_caller]
    fn fourier(
        &self,
        op: &'static str,
        kind: Kind,
        sizes: Option<&dyn Ints>,
        dims: &dyn Ints,
        norm: FftNorm,
    ) -> Self {
        let (inner, outer) = match kind {
            Kind::Fft => (Transform::Forward, Transform::Forward),
            Kind::Ifft => (Transform::Inverse, Transform::Inverse),
            Kind::Rfft | Kind::Ihfft => (Transform::FromReal, Transform::Forward),
            Kind::Irfft | Kind::Hfft => (Transform::ToReal, Transform::Inverse),
        };
        assert!(
            inner != Transform::FromReal || !self.dtype().is_complex(),
            "{op}: {} is not real; fft takes complex numbers",
            self.describe()
        );
        let mut steps = self.signal_lengths(op, inner, sizes, dims);
        let (last, count) =
            (steps[steps.len() - 1].0, steps.iter().map(|&(_, len)| len as f64).product::<f64>());
        let mut scale = match (norm, matches!(kind, Kind::Ifft | Kind::Irfft | Kind::Ihfft)) {
            (FftNorm::Ortho, _) => count.sqrt().recip(),
            (FftNorm::Backward, true) | (FftNorm::Forward, false) => count.recip(),
            _ => 1.0,
        };
        // The transform between real and complex numbers is at the real end.
        if inner != Transform::ToReal {
            steps.reverse();
        }
        let mut values = if kind == Kind::Hfft { self.conj() } else { self.shallow_clone() }.to(Device::Cpu);
        for (axis, len) in steps {
            let transform = if axis == last { inner } else { outer };
            values = values.transformed_along(op, transform, axis, len, std::mem::replace(&mut scale, 1.0));
        }
        if kind == Kind::Ihfft { values.conj() } else { values }.to(self.device())
    }

    /// Each axis, with the length of the signal along it.
    #[track_caller]
    fn signal_lengths(
        &self,
        op: &str,
        last: Transform,
        sizes: Option<&dyn Ints>,
        dims: &dyn Ints,
    ) -> Dims<(usize, usize)> {
        axis_set(dims, self.dims()).or_panic(op);
        let (dims, sizes) = (list(dims), sizes.map(list));
        assert!(!dims.is_empty(), "{op}: it needs at least one axis");
        if let Some(sizes) = &sizes {
            assert!(sizes.len() == dims.len(), "{op}: axes {dims:?} need one size each, not {sizes:?}");
        }
        let mut steps = Dims::new();
        for (at, &dim) in dims.iter().enumerate() {
            let axis = self.axis(op, dim);
            let given = self.dims()[axis] as isize;
            let len = match sizes.as_ref().map_or(-1, |sizes| sizes[at]) {
                -1 if last == Transform::ToReal && at + 1 == dims.len() => 2 * (given - 1),
                -1 => given,
                len => len,
            };
            assert!(
                len > 0,
                "{op}: a signal needs a positive length, not {len} (axis {axis} of shape {:?})",
                self.dims()
            );
            steps.push((axis, len as usize));
        }
        steps
    }

    #[track_caller]
    fn transformed_along(
        &self,
        op: &'static str,
        transform: Transform,
        axis: usize,
        len: usize,
        scale: f64,
    ) -> Self {
        if axis + 1 == self.ndim() {
            return self.transformed(op, transform, len, scale);
        }
        self.transpose(axis, -1).transformed(op, transform, len, scale).transpose(axis, -1)
    }

    /// Transforms the last axis, once it is cut or padded to suit a signal of `len`.
    #[track_caller]
    fn transformed(&self, op: &'static str, transform: Transform, len: usize, scale: f64) -> Self {
        let needed = if transform == Transform::ToReal { len / 2 + 1 } else { len };
        let missing = needed as isize - self.size(-1) as isize;
        let rows = if missing == 0 { self.shallow_clone() } else { self.pad([0, missing]) };
        let job = FourierJob { transform, is_double: self.dtype().to_complex() == DType::C128, len, scale };
        rows.transformed_rows(job).or_panic(op).record(op, &[&rows], &[], move |backward, _| {
            let adjoint = |transform| backward.grad.transformed(op, transform, len, scale);
            match transform {
                Transform::Forward | Transform::FromReal => adjoint(Transform::Inverse),
                Transform::Inverse => adjoint(Transform::Forward),
                // Each frequency but the first and the highest of an even length also stands for its conjugate.
                Transform::ToReal => {
                    let counts =
                        Self::from_fn([needed], |at| if at[0] == 0 || 2 * at[0] == len { 1 } else { 2 });
                    adjoint(Transform::FromReal) * counts
                }
            }
        })
    }

    fn transformed_rows(&self, job: FourierJob) -> Result<Self> {
        let complex = self.dtype().to_complex();
        let (from, to, len) = match job.transform {
            Transform::Forward | Transform::Inverse => (complex, complex, job.len),
            Transform::FromReal => (complex.to_real(), complex, job.len / 2 + 1),
            Transform::ToReal => (complex, complex.to_real(), job.len),
        };
        let mut shape = dims(self.dims());
        shape[self.ndim() - 1] = len;
        let output = Self::allocate(Layout::contiguous(&shape)?, to, Device::Cpu)?;
        if output.numel() > 0 {
            let (rows, array) = (output.numel() / len, output.operand().array());
            self.detach()
                .try_to(from)?
                .with_bytes(|input| numerics::run_transforms(job, rows, input, array))??;
        }
        Ok(output)
    }

    /// The `f32` frequencies of [`fft`](Self::fft), for `n` samples that are `spacing` apart.
    #[track_caller]
    pub fn fftfreq(n: impl Int, spacing: f64) -> Self {
        Self::frequencies("fftfreq", n.to_isize(), spacing, false)
    }

    /// The `f32` frequencies of [`rfft`](Self::rfft), for `n` samples that are `spacing` apart.
    #[track_caller]
    pub fn rfftfreq(n: impl Int, spacing: f64) -> Self {
        Self::frequencies("rfftfreq", n.to_isize(), spacing, true)
    }

    #[track_caller]
    fn frequencies(op: &str, n: isize, spacing: f64, real: bool) -> Self {
        assert!(n > 0, "{op}: a signal needs a positive length, not {n}");
        let (count, n) = (if real { n / 2 + 1 } else { n }, n as i64);
        let step = (n as f64 * spacing).recip();
        Self::sequence(op, count, |at| (if real || 2 * at < n { at } else { at - n } as f64 * step) as f32)
    }

    /// Rolls each of `dims` so that the frequency 0 is in the middle.
    #[track_caller]
    pub fn fftshift(&self, dims: impl Ints) -> Self {
        self.shifted("fftshift", &dims, 1)
    }

    /// The inverse of [`fftshift`](Self::fftshift).
    #[track_caller]
    pub fn ifftshift(&self, dims: impl Ints) -> Self {
        self.shifted("ifftshift", &dims, -1)
    }

    #[track_caller]
    fn shifted(&self, op: &str, dims: &dyn Ints, direction: isize) -> Self {
        let (dims, mut shifts) = (list(dims), Dims::<isize>::new());
        for &dim in &dims {
            shifts.push(direction * (self.dims()[self.axis(op, dim)] / 2) as isize);
        }
        self.roll(&*shifts, &*dims)
    }
}
