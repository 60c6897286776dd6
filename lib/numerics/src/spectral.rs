//! Singular values and eigenvalues, with their vectors. A matrix of vectors with no columns is not computed.

use faer::diag::DiagMut;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef, Par, c64};

use crate::element::{Element, with_scratch};
use crate::interface::Status;

type Outcome = Result<(), Status>;

/// Finds the values of `a` scaled by a power of two to a size near 1, so that no square overflows or vanishes.
pub fn rescaled<T: Element, V: Element>(
    mut a: MatMut<T>,
    largest: f64,
    values: &mut [V],
    decompose: &mut dyn FnMut(MatRef<T>, &mut [V]) -> Outcome,
) -> Outcome {
    if largest == 0.0 || (0.25..16.0).contains(&largest) {
        return decompose(a.rb(), values);
    }
    let scale = 2f64.powi(-(largest.log2() as i32).clamp(-1000, 1000));
    for column in a.rb_mut().col_iter_mut() {
        for value in column.iter_mut() {
            *value = T::narrow(value.widen() * scale);
        }
    }
    decompose(a.rb(), values)?;
    for value in values {
        *value = V::narrow(value.widen() / scale);
    }
    Ok(())
}

fn wanted<T>(vectors: MatMut<T>) -> Option<MatMut<T>> {
    (vectors.ncols() > 0).then_some(vectors)
}

fn eigenvectors<T>(vectors: MatRef<T>) -> ComputeEigenvectors {
    if vectors.ncols() > 0 { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

pub fn svd<T: Element>(a: MatRef<T>, values: &mut [T], u: MatMut<T>, mut v: MatMut<T>, par: Par) -> Outcome {
    let extent = |cols| match cols {
        0 => ComputeSvdVectors::No,
        _ if cols == values.len() => ComputeSvdVectors::Thin,
        _ => ComputeSvdVectors::Full,
    };
    let (rows, cols) = a.shape();
    let needed =
        svd::svd_scratch::<T>(rows, cols, extent(u.ncols()), extent(v.ncols()), par, Default::default());
    let values = DiagMut::from_slice_mut(values);
    with_scratch(needed, |stack| {
        svd::svd(a, values, wanted(u), wanted(v.rb_mut()), par, stack, Default::default())
    })?
    .map_err(|_| Status::NoConvergence)?;
    if !T::IS_REAL {
        for column in v.col_iter_mut() {
            for value in column.iter_mut() {
                *value = T::narrow(value.widen().conj());
            }
        }
    }
    Ok(())
}

pub fn eigh<T: Element>(a: MatRef<T>, values: &mut [T], vectors: MatMut<T>, par: Par) -> Outcome {
    let needed =
        evd::self_adjoint_evd_scratch::<T>(a.nrows(), eigenvectors(vectors.rb()), par, Default::default());
    let values = DiagMut::from_slice_mut(values);
    with_scratch(needed, |stack| {
        evd::self_adjoint_evd(a, values, wanted(vectors), par, stack, Default::default())
    })?
    .map_err(|_| Status::NoConvergence)
}

pub fn complex_eig(a: MatRef<c64>, values: &mut [c64], mut vectors: MatMut<c64>, par: Par) -> Outcome {
    let right = eigenvectors(vectors.rb());
    let needed = evd::evd_scratch::<c64>(a.nrows(), ComputeEigenvectors::No, right, par, Default::default());
    let values = DiagMut::from_slice_mut(values);
    with_scratch(needed, |stack| {
        evd::evd_cplx(a, values, None, wanted(vectors.rb_mut()), par, stack, Default::default())
    })?
    .map_err(|_| Status::NoConvergence)?;
    normalize(vectors);
    Ok(())
}

pub fn real_eig(a: MatRef<f64>, values: &mut [c64], mut vectors: MatMut<c64>, par: Par) -> Outcome {
    let (size, right) = (a.nrows(), eigenvectors(vectors.rb()));
    let (mut re, mut im, mut parts) = (vec![0.0; size], vec![0.0; size], Mat::zeros(size, vectors.ncols()));
    let needed = evd::evd_scratch::<f64>(size, ComputeEigenvectors::No, right, par, Default::default());
    with_scratch(needed, |stack| {
        let (re, im) = (DiagMut::from_slice_mut(&mut re), DiagMut::from_slice_mut(&mut im));
        evd::evd_real(a, re, im, None, wanted(parts.as_mut()), par, stack, Default::default())
    })?
    .map_err(|_| Status::NoConvergence)?;
    let mut col = 0;
    while col < size {
        // A conjugate pair has the real and the imaginary part of its first vector in two columns.
        let is_pair = im[col] != 0.0;
        for (at, sign) in [(col, 1.0), (col + 1, -1.0)].into_iter().take(1 + usize::from(is_pair)) {
            values[at] = c64::new(re[col], sign * im[col]);
            for row in 0..vectors.ncols() {
                let imaginary = if is_pair { sign * parts[(row, col + 1)] } else { 0.0 };
                vectors[(row, at)] = c64::new(parts[(row, col)], imaginary);
            }
        }
        col += 1 + usize::from(is_pair);
    }
    normalize(vectors);
    Ok(())
}

fn normalize(vectors: MatMut<c64>) {
    for column in vectors.col_iter_mut() {
        let length = column.rb().norm_l2();
        for value in column.iter_mut() {
            *value /= length;
        }
    }
}
