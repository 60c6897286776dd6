//! One-pass loops on the CPU for the commonest complex ops. Each declines what the composed form must do.

use crate::base::error::OrPanic;
use crate::base::parallel;
use crate::base::simd::simd;
use crate::formula::{Float, Lane, Number, table};
use crate::layout::broadcast_shapes;
use crate::{Complex, DType, Device, Result, Stored, Tensor};

/// How many elements are worth handing to another thread.
const GRAIN: usize = 1 << 14;

pub fn add(op: &str, z: &Tensor, w: &Tensor) -> Option<Tensor> {
    #[inline(always)]
    fn sum<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
        Complex::new(z.re + w.re, z.im + w.im)
    }
    // A broadcast is quicker as real pairs, which copy nothing.
    (z.dims() == w.dims()).then(|| combine(op, z, w, sum, sum))?
}

pub fn abs(op: &str, z: &Tensor) -> Option<Tensor> {
    #[inline(always)]
    fn size<T: Copy>(z: Complex<T>, _: Complex<T>) -> T
    where
        Lane<T>: Number,
    {
        table::hypot::<Lane<T>>(Lane(z.re), Lane(z.im)).0
    }
    combine(op, z, z, size, size)
}

pub fn multiply(op: &str, z: &Tensor, w: &Tensor) -> Option<Tensor> {
    #[inline(always)]
    fn product<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
        Complex::new(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)
    }
    combine(op, z, w, product, product)
}

pub fn divide(op: &str, z: &Tensor, w: &Tensor) -> Option<Tensor> {
    #[inline(always)]
    fn quotient<T: Float>(z: Complex<T>, w: Complex<T>) -> Complex<T> {
        let scale = if w.re.abs() < w.im.abs() { w.im.abs() } else { w.re.abs() };
        let (p, q) = if scale == T::of(0.0) { (T::of(1.0), w.im) } else { (w.re / scale, w.im / scale) };
        let square = w.re * p + w.im * q;
        Complex::new((z.re * p + z.im * q) / square, (z.im * p - z.re * q) / square)
    }
    combine(op, z, w, quotient, quotient)
}

pub fn conj(z: &Tensor) -> Option<Tensor> {
    combine("conj", z, z, |z, _| Complex::new(z.re, -z.im), |z, _| Complex::new(z.re, -z.im))
}

/// Real values as the complex `dtype`. This is not recorded.
pub fn from_real(x: &Tensor, dtype: DType) -> Result<Option<Tensor>> {
    if x.device() != Device::Cpu || x.dtype() != dtype.to_real() || !x.is_contiguous() {
        return Ok(None);
    }
    let z = x.blank(x.dims(), dtype)?;
    match dtype {
        DType::C64 => zip(&z, x, x, |re: f32, _| Complex::new(re, 0.0)),
        _ => zip(&z, x, x, |re: f64, _| Complex::new(re, 0.0)),
    }
    Ok(Some(z))
}

/// Fills the new tensor `z` from its parts, and says whether it did.
pub fn interleave(z: &Tensor, re: &Tensor, im: &Tensor) -> bool {
    let is_dense =
        |part: &Tensor| part.dtype() == z.dtype().to_real() && part.layout().is_contiguous_as(z.dims());
    if z.device() != Device::Cpu || !is_dense(re) || !is_dense(im) {
        return false;
    }
    match z.dtype() {
        DType::C64 => zip(z, re, im, Complex::<f32>::new),
        _ => zip(z, re, im, Complex::<f64>::new),
    }
    true
}

#[track_caller]
fn combine<S: Stored, D: Stored>(
    op: &str,
    z: &Tensor,
    w: &Tensor,
    single: impl Fn(Complex<f32>, Complex<f32>) -> S + Sync,
    double: impl Fn(Complex<f64>, Complex<f64>) -> D + Sync,
) -> Option<Tensor> {
    if z.device() != Device::Cpu || z.is_recorded() || w.is_recorded() {
        return None;
    }
    let shape = broadcast_shapes(z.dims(), w.dims()).or_panic(op);
    let packed = |z: &Tensor| match z.layout().is_contiguous_as(&shape) {
        true => z.shallow_clone(),
        false => z.expand(&*shape).contiguous(),
    };
    let result = z.blank(&shape, if z.dtype() == DType::C64 { S::DTYPE } else { D::DTYPE }).or_panic(op);
    match z.dtype() {
        DType::C64 => zip(&result, &packed(z), &packed(w), single),
        _ => zip(&result, &packed(z), &packed(w), double),
    }
    Some(result)
}

fn zip<S: Stored, T: Stored>(result: &Tensor, a: &Tensor, b: &Tensor, function: impl Fn(S, S) -> T + Sync) {
    let function = &function;
    let fill = |results: &mut [T], a: &[S], b: &[S]| {
        parallel::for_chunks(results, GRAIN, &|start, results| {
            simd!(for ((result, a), b) in results.iter_mut().zip(&a[start..]).zip(&b[start..]) {
                *result = function(*a, *b);
            });
        });
    };
    a.with_slice(|a| b.with_slice(|b| result.with_slice_mut(|results| fill(results, a, b))));
}
