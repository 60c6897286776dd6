//! The element of a complex tensor.
#![allow(unsafe_code)]

use std::fmt;

/// A complex number: the element of a `C64` tensor with `f32`, and of a `C128` tensor with `f64`.
///
/// It carries values into and out of tensors, which is where arithmetic on them is done.
///
/// ```
/// # use tensorbook::prelude::*;
/// let z = Tensor::new([Complex::new(3.0, 4.0)]);
/// assert_eq!((z * Complex::new(0.0, 1.0)).item::<Complex<f64>>(), Complex::new(-4.0, 3.0));
/// ```
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C, align(8))]
pub struct Complex<T> {
    /// The real part.
    pub re: T,
    /// The imaginary part.
    pub im: T,
}

impl<T> Complex<T> {
    /// The number `re + im * i`.
    pub const fn new(re: T, im: T) -> Self {
        Self { re, im }
    }
}

/// Such as `3.0-4.0i`. A precision applies to both parts.
impl<T: fmt::Debug> fmt::Debug for Complex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [re, im] = [&self.re, &self.im].map(|part| match f.precision() {
            Some(digits) => format!("{part:.digits$?}"),
            None => format!("{part:?}"),
        });
        f.write_str(&spell(&re, &im))
    }
}

impl<T: fmt::Debug> fmt::Display for Complex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// Joins the spellings of two parts.
pub(crate) fn spell(re: &str, im: &str) -> String {
    format!("{re}{}{im}i", if im.starts_with('-') { "" } else { "+" })
}

macro_rules! plain_data {
    ($($part:ty),*) => {$(
        // SAFETY: it is two floats, for which any bits are valid.
        unsafe impl bytemuck::Zeroable for Complex<$part> {}
        // SAFETY: as above, and the two fill a multiple of the alignment, which leaves no padding.
        unsafe impl bytemuck::Pod for Complex<$part> {}
    )*};
}

plain_data!(f32, f64);
