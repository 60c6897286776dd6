//! Matrix decompositions by faer, and Fourier transforms by RustFFT, for the `tensorbook` library.
//!
//! For every notebook cell, rustc loads the metadata of all the crates that the library names. So the library
//! calls the two functions here by their symbols, and only the program that is finally linked names this crate.
#![allow(unsafe_code)]

mod element;
mod factor;
mod fourier;
#[expect(dead_code, reason = "the library makes the jobs")]
mod interface;
mod spectral;

use element::Element;
use faer::{MatMut, Par, c64};
use interface::{Field, FourierJob, MatrixJob, Routine, Status};

// SAFETY: no other symbol has this name, and the library declares it with this signature.
#[unsafe(no_mangle)]
fn tensorbook_matrix_job(job: &MatrixJob, arrays: &mut [&mut [u8]; 4]) -> Status {
    let outcome = match job.field {
        Field::F32 => run::<f32>(job, arrays),
        Field::F64 => run::<f64>(job, arrays),
        Field::C128 => run::<c64>(job, arrays),
    };
    outcome.err().unwrap_or(Status::Done)
}

// SAFETY: as above.
#[unsafe(no_mangle)]
fn tensorbook_fourier_job(job: &FourierJob, input: &[u8], output: &mut [u8]) {
    match job.is_double {
        true => fourier::run::<f64>(job, input, output),
        false => fourier::run::<f32>(job, input, output),
    }
}

fn run<T: Element>(job: &MatrixJob, [a, b, c, d]: &mut [&mut [u8]; 4]) -> Result<(), Status> {
    let (rows, cols) = (job.rows, job.cols);
    let par = if job.threads > 1 { Par::rayon(job.threads) } else { Par::Seq };
    let largest = T::largest(a);
    if !largest.is_finite() {
        return Err(Status::NotFinite);
    }
    let a = matrix::<T>(a, rows);
    match job.routine {
        Routine::Solve => factor::solve(a, matrix(b, rows), par),
        Routine::SolveLower => factor::solve_lower(a, matrix(b, rows), par),
        Routine::Inverse => factor::solve(a, factor::identity(matrix(b, rows)), par),
        Routine::Determinant => factor::determinant(a, numbers(b), par),
        Routine::Cholesky => factor::cholesky(a, par),
        Routine::LeastSquares => factor::least_squares(a, matrix(b, rows), par),
        Routine::Qr => {
            let q = matrix(b, rows);
            let inner = q.ncols();
            factor::qr(a, q, matrix(c, inner), par)
        }
        Routine::Svd => spectral::rescaled(a, largest, numbers::<T>(b), &mut |a, values| {
            spectral::svd(a, values, matrix(c, rows), matrix(d, cols), par)
        }),
        Routine::Eigh => spectral::rescaled(a, largest, numbers::<T>(b), &mut |a, values| {
            spectral::eigh(a, values, matrix(c, rows), par)
        }),
        Routine::Eig => spectral::rescaled(a, largest, numbers::<c64>(b), &mut |a, values| {
            T::eig(a, values, matrix(c, rows), par)
        }),
    }
}

fn numbers<T: bytemuck::Pod>(bytes: &mut [u8]) -> &mut [T] {
    // An empty slice need not be aligned.
    if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
}

fn matrix<T: Element>(bytes: &mut [u8], rows: usize) -> MatMut<'_, T> {
    let values = numbers(bytes);
    let cols = values.len() / rows;
    MatMut::from_column_major_slice_mut(values, rows, cols)
}
