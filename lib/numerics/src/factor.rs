//! The LU, Cholesky and QR factorisations, and what is solved with them.

use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::{factor as lu, solve as lu_solve};
use faer::linalg::qr::no_pivoting::{factor as qr, solve as qr_solve};
use faer::linalg::{householder, triangular_solve};
use faer::perm::PermRef;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, MatMut, MatRef, Par, c64};

use crate::element::{Element, with_scratch};
use crate::interface::Status;

pub fn identity<T: Element>(mut matrix: MatMut<T>) -> MatMut<T> {
    matrix.fill(T::zeroed());
    matrix.rb_mut().diagonal_mut().fill(T::narrow(1.0.into()));
    matrix
}

/// Overwrites `a` with its factors. Gives the number of row swaps, and their permutation, which lies in `order`.
fn factor_lu<'a, T: Element>(
    a: MatMut<T>,
    order: &'a mut Vec<usize>,
    par: Par,
) -> Result<(usize, PermRef<'a, usize>), Status> {
    let size = a.nrows();
    order.resize(2 * size, 0);
    let (forward, backward) = order.split_at_mut(size);
    with_scratch(lu::lu_in_place_scratch::<usize, T>(size, size, par, Default::default()), |stack| {
        let (info, permutation) = lu::lu_in_place(a, forward, backward, par, stack, Default::default());
        (info.transposition_count, permutation)
    })
}

/// Whether a pivot is no more than the rounding error of the sum that made it. Unlike a comparison with the
/// largest pivot, this accepts a matrix that is only badly scaled.
fn is_singular<T: Element>(factors: MatRef<T>) -> bool {
    (0..factors.ncols()).any(|at| {
        let (pivot, above) = (factors[(at, at)].size(), factors.col(at).subrows(0, at));
        let is_noise = |terms: f64| pivot <= 4.0 * T::EPSILON * terms;
        // No multiplier is above 2 in size, so the column alone clears most pivots.
        is_noise(2.0 * above.iter().map(|u| u.size()).sum::<f64>())
            && is_noise(above.iter().zip(factors.row(at).iter()).map(|(u, l)| u.size() * l.size()).sum())
    })
}

pub fn solve<T: Element>(mut a: MatMut<T>, b: MatMut<T>, par: Par) -> Result<(), Status> {
    let mut order = Vec::new();
    let (_, permutation) = factor_lu(a.rb_mut(), &mut order, par)?;
    if is_singular(a.rb()) {
        return Err(Status::Singular);
    }
    with_scratch(lu_solve::solve_in_place_scratch::<usize, T>(a.nrows(), b.ncols(), par), |stack| {
        lu_solve::solve_in_place_with_conj(a.rb(), a.rb(), permutation, Conj::No, b, par, stack);
    })
}

pub fn solve_lower<T: Element>(a: MatMut<T>, b: MatMut<T>, par: Par) -> Result<(), Status> {
    if (0..a.nrows()).any(|at| a[(at, at)].size() == 0.0) {
        return Err(Status::Singular);
    }
    triangular_solve::solve_lower_triangular_in_place_with_conj(a.rb(), Conj::No, b, par);
    Ok(())
}

pub fn determinant<T: Element>(mut a: MatMut<T>, results: &mut [T], par: Par) -> Result<(), Status> {
    let (swaps, _) = factor_lu(a.rb_mut(), &mut Vec::new(), par)?;
    let mut sign = c64::from(if swaps % 2 == 0 { 1.0 } else { -1.0 });
    // The size is `product * exp(logarithm)`, so that no partial product overflows.
    let (mut product, mut logarithm) = (1.0f64, 0.0);
    for at in 0..a.nrows() {
        let pivot = a[(at, at)].widen();
        let size = if pivot.im == 0.0 { pivot.re.abs() } else { pivot.re.hypot(pivot.im) };
        // The factors after a zero pivot are NaN.
        if size == 0.0 {
            (sign, product, logarithm) = (0.0.into(), 0.0, 0.0);
            break;
        }
        sign *= pivot / size;
        if (product * size).is_normal() {
            product *= size;
        } else {
            (logarithm, product) = (logarithm + product.ln(), size);
        }
    }
    let log_size = logarithm + product.ln();
    let size = if logarithm == 0.0 { product } else { log_size.exp() };
    results.copy_from_slice(&[sign * size, sign, log_size.into()].map(T::narrow));
    Ok(())
}

pub fn cholesky<T: Element>(mut a: MatMut<T>, par: Par) -> Result<(), Status> {
    let needed = llt::cholesky_in_place_scratch::<T>(a.nrows(), par, Default::default());
    with_scratch(needed, |stack| {
        llt::cholesky_in_place(a.rb_mut(), Default::default(), par, stack, Default::default())
    })?
    .map_err(|_| Status::NotPositiveDefinite)?;
    for col in 1..a.ncols() {
        a.rb_mut().col_mut(col).subrows_mut(0, col).fill(T::zeroed());
    }
    Ok(())
}

/// Overwrites `a` with `r` and the reflections that make `q`. Gives their coefficients, and whether the rank is full.
fn factor_qr<T: Element>(a: MatMut<T>, par: Par) -> Result<(Mat<T>, bool), Status> {
    let (rows, cols) = a.shape();
    let block = qr::recommended_block_size::<T>(rows, cols);
    let mut coefficients = Mat::zeros(block, rows.min(cols));
    let needed = qr::qr_in_place_scratch::<T>(rows, cols, block, par, Default::default());
    let info = with_scratch(needed, |stack| {
        qr::qr_in_place(a, coefficients.as_mut(), par, stack, Default::default())
    })?;
    Ok((coefficients, info.rank == rows.min(cols)))
}

pub fn qr<T: Element>(mut a: MatMut<T>, q: MatMut<T>, mut r: MatMut<T>, par: Par) -> Result<(), Status> {
    let (coefficients, has_full_rank) = factor_qr(a.rb_mut(), par)?;
    // faer drops what is left of a column once that is below `16 * rows * EPSILON` of it, which in f32 is far too much.
    if !has_full_rank && T::EPSILON > f64::EPSILON {
        return Err(Status::DependentColumns);
    }
    r.fill(T::zeroed());
    for col in 0..a.ncols() {
        let len = a.nrows().min(col + 1);
        r.rb_mut().col_mut(col).subrows_mut(0, len).copy_from(a.rb().col(col).subrows(0, len));
    }
    let needed = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<T>(
        a.nrows(),
        coefficients.nrows(),
        q.ncols(),
    );
    with_scratch(needed, |stack| {
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            a.rb().subcols(0, coefficients.ncols()),
            coefficients.as_ref(),
            Conj::No,
            identity(q),
            par,
            stack,
        );
    })
}

pub fn least_squares<T: Element>(mut a: MatMut<T>, b: MatMut<T>, par: Par) -> Result<(), Status> {
    let ((rows, cols), (coefficients, has_full_rank)) = (a.shape(), factor_qr(a.rb_mut(), par)?);
    if !has_full_rank {
        return Err(Status::DependentColumns);
    }
    let needed =
        qr_solve::solve_lstsq_in_place_scratch::<T>(rows, cols, coefficients.nrows(), b.ncols(), par);
    with_scratch(needed, |stack| {
        let (basis, r) = (a.rb(), a.rb().subrows(0, cols));
        qr_solve::solve_lstsq_in_place_with_conj(basis, coefficients.as_ref(), r, Conj::No, b, par, stack);
    })
}
