//! The three types that matrices are decomposed in, and the working memory for that.

use std::mem::MaybeUninit;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::traits::ComplexField;
use faer::{MatMut, MatRef, Par, c64};

use crate::interface::Status;
use crate::spectral;

pub trait Element: ComplexField + bytemuck::Pod {
    const EPSILON: f64;

    fn widen(self) -> c64;
    fn narrow(value: c64) -> Self;
    /// The modulus, to within a factor of √2.
    fn size(self) -> f64;
    /// The size of the largest real or imaginary part in `bytes`; NaN if there is one.
    fn largest(bytes: &[u8]) -> f64;
    fn eig(a: MatRef<Self>, values: &mut [c64], vectors: MatMut<c64>, par: Par) -> Result<(), Status>;
}

macro_rules! real_elements {
    ($($type:ty, $bits:ty, $eig:expr;)*) => {$(
        impl Element for $type {
            const EPSILON: f64 = <$type>::EPSILON as f64;

            fn widen(self) -> c64 {
                c64::new(self.into(), 0.0)
            }

            fn narrow(value: c64) -> Self {
                value.re as Self
            }

            fn size(self) -> f64 {
                self.abs().into()
            }

            fn largest(bytes: &[u8]) -> f64 {
                // Without the sign, floats are in the order of their bits, with NaN last.
                let words = bytemuck::cast_slice::<u8, $bits>(bytes).iter();
                Self::from_bits(words.fold(0, |most, word| most.max(word & <$bits>::MAX)) as _).into()
            }

            fn eig(a: MatRef<Self>, values: &mut [c64], vectors: MatMut<c64>, par: Par) -> Result<(), Status> {
                $eig(a, values, vectors, par)
            }
        }
    )*};
}

real_elements! {
    f32, i32, |_, _, _, _| unreachable!("the library widens it first");
    f64, i64, spectral::real_eig;
}

impl Element for c64 {
    const EPSILON: f64 = f64::EPSILON;

    fn widen(self) -> c64 {
        self
    }

    fn narrow(value: c64) -> Self {
        value
    }

    fn size(self) -> f64 {
        self.re.abs() + self.im.abs()
    }

    fn largest(bytes: &[u8]) -> f64 {
        f64::largest(bytes)
    }

    fn eig(a: MatRef<Self>, values: &mut [c64], vectors: MatMut<c64>, par: Par) -> Result<(), Status> {
        spectral::complex_eig(a, values, vectors, par)
    }
}

/// Lends working memory, which for a small matrix is on the stack.
pub fn with_scratch<R>(needed: StackReq, body: impl FnOnce(&mut MemStack) -> R) -> Result<R, Status> {
    let (mut small, mut large) = ([MaybeUninit::uninit(); 8192], None);
    let stack = match needed.unaligned_bytes_required() <= small.len() {
        true => MemStack::new(&mut small),
        false => MemStack::new(large.insert(MemBuffer::try_new(needed).map_err(|_| Status::OutOfMemory)?)),
    };
    Ok(body(stack))
}
