//! Linear systems, inverses and determinants.

use super::batch::{Batch, Refusal};
use super::gradient;
use crate::backend::numerics::{Routine, Status};
use crate::base::error::OrPanic;
use crate::layout::{Int, broadcast_shapes};
use crate::ops::argument::check_devices;
use crate::ops::record::{RESULT, input};
use crate::{Complex, DType, Tensor};

impl Tensor {
    /// The `x` for which `self.matmul(x)` is `b`. That is a matrix, or a vector for each matrix.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// # extern crate tensorbook_numerics;
    /// let a = Tensor::new([[4.0, 1.0], [2.0, 3.0]]);
    /// a.solve(Tensor::new([6.0, 8.0])).assert_close(Tensor::new([1.0, 2.0]));
    /// ```
    #[track_caller]
    pub fn solve(&self, b: impl AsRef<Tensor>) -> Self {
        self.solution("solve", b.as_ref(), System::Square)
    }

    /// As [`solve`](Self::solve), for the upper or the lower triangle. The other is taken to be zeros.
    #[track_caller]
    pub fn solve_triangular(&self, b: impl AsRef<Tensor>, upper: bool) -> Self {
        self.solution("solve_triangular", b.as_ref(), if upper { System::Upper } else { System::Lower })
    }

    /// The `x` that brings `self.matmul(x)` nearest to `b`; of several, the shortest. It is found in double precision.
    #[track_caller]
    pub fn lstsq(&self, b: impl AsRef<Tensor>) -> Self {
        self.solution("lstsq", b.as_ref(), System::LeastSquares)
    }

    #[track_caller]
    fn solution(&self, op: &'static str, b: &Self, system: System) -> Self {
        check_devices(op, [self, b]);
        let rows =
            if system == System::LeastSquares { self.matrix_shape(op)[0] } else { self.square_size(op) };
        let is_vector = b.ndim() == 1 || b.dims() == &self.dims()[..self.ndim() - 1];
        let columns = if is_vector { b.unsqueeze(-1) } else { b.shallow_clone() };
        assert!(
            columns.dims().last_chunk().is_some_and(|&[len, _]| len == rows),
            "{op}: shapes {:?} and {:?} do not fit: the second must have {rows} rows, as the first has",
            self.dims(),
            b.dims()
        );
        let mut batch = Batch::new(op, self).promoted(b.dtype());
        batch.shape = broadcast_shapes(self.batch_dims(), columns.batch_dims()).or_panic(op);
        let x = match system {
            System::Square => self.solved(op, batch, Routine::Solve, &columns),
            System::Lower => self.tril(0).solved(op, batch, Routine::SolveLower, &columns),
            // Reversing the equations and the unknowns makes the triangle a lower one.
            System::Upper => self
                .flip([-1, -2])
                .tril(0)
                .solved(op, batch, Routine::SolveLower, &columns.flip(-2))
                .flip(-2)
                .contiguous(),
            System::LeastSquares => self.least_squares(batch.in_double_precision(), &columns),
        };
        if is_vector { x.squeeze_dim(-1) } else { x }
    }

    #[track_caller]
    fn solved(&self, op: &'static str, batch: Batch, routine: Routine, b: &Self) -> Self {
        let x = batch.copy(b);
        batch.run(routine, &[&batch.copy(self), &x]);
        batch.result(&x).record(op, &[self, b], &[input(0) | RESULT, input(0)], move |backward, input| {
            let adjoint = backward.input(0).mh();
            let system = if routine == Routine::Solve { System::Square } else { System::Upper };
            let of_b = adjoint.solution(op, backward.grad, system);
            if input == 1 { of_b } else { -of_b.matmul(backward.result().mh()) }
        })
    }

    #[track_caller]
    fn least_squares(&self, batch: Batch, b: &Self) -> Self {
        assert!(
            b.isfinite().all().item::<bool>(),
            "lstsq: the values to fit, {}, hold NaN or infinity; isfinite() shows where",
            b.describe()
        );
        let [rows, cols] = self.matrix_shape("lstsq");
        if rows >= cols && !self.is_recorded() && !b.is_recorded() {
            let x = batch.copy(b);
            match batch.try_run(Routine::LeastSquares, &[&batch.copy(self), &x]) {
                Ok(()) => return batch.result(&x.narrow(-2, 0, cols).clone()),
                Err(Refusal { status: Status::DependentColumns, .. }) => {}
                Err(refusal) => batch.refuse(refusal),
            }
        }
        self.to(batch.working).pseudoinverse("lstsq", None).matmul(b).to(batch.dtype)
    }

    /// The inverse of each matrix. To solve a system, [`solve`](Self::solve) is quicker and more accurate.
    #[track_caller]
    pub fn inverse(&self) -> Self {
        self.inverted("inverse")
    }

    #[track_caller]
    fn inverted(&self, op: &'static str) -> Self {
        match self.try_inverted(op) {
            Ok(inverse) => inverse,
            Err(refusal) => Batch::new(op, self).refuse(refusal),
        }
    }

    #[track_caller]
    pub(super) fn try_inverted(&self, op: &'static str) -> Result<Self, Refusal> {
        let (size, batch) = (self.square_size(op), Batch::new(op, self));
        let inverse = batch.columns(size, size);
        batch.try_run(Routine::Inverse, &[&batch.copy(self), &inverse])?;
        Ok(batch.result(&inverse).record(op, &[self], &[RESULT], |backward, _| {
            let adjoint = backward.result().mh();
            -adjoint.matmul(backward.grad).matmul(&adjoint)
        }))
    }

    /// The Moore-Penrose pseudoinverse. Singular values below `eps * max(rows, cols)` of the largest count as zero.
    #[track_caller]
    pub fn pinv(&self) -> Self {
        self.pseudoinverse("pinv", None)
    }

    /// As [`pinv`](Self::pinv), with another fraction of the largest singular value.
    #[track_caller]
    pub fn pinv_with(&self, rtol: f64) -> Self {
        self.pseudoinverse("pinv_with", Some(rtol))
    }

    #[track_caller]
    fn pseudoinverse(&self, op: &'static str, rtol: Option<f64>) -> Self {
        let [u, s, vh] = self.detach().widened().singular(op, false);
        let reciprocals = self.significant(&s, rtol).where_(s.reciprocal(), 0);
        let inverse = (vh.mh() * reciprocals.unsqueeze(-2)).matmul(u.mh()).to(self.dtype().to_float());
        inverse.record(op, &[self], &[input(0) | RESULT], |backward, _| {
            gradient::pinv(&backward.input(0), &backward.result(), backward.grad)
        })
    }

    /// How many singular values are above `eps * max(rows, cols)` of the largest, as `i64`.
    #[track_caller]
    pub fn matrix_rank(&self) -> Self {
        self.rank("matrix_rank", None)
    }

    /// As [`matrix_rank`](Self::matrix_rank), with another fraction of the largest singular value.
    #[track_caller]
    pub fn matrix_rank_with(&self, rtol: f64) -> Self {
        self.rank("matrix_rank_with", Some(rtol))
    }

    #[track_caller]
    fn rank(&self, op: &'static str, rtol: Option<f64>) -> Self {
        let exact = if self.dtype().is_inexact() { self.detach().widened() } else { self.to(DType::F64) };
        self.significant(&exact.singular_values(op), rtol).sum_dim(-1)
    }

    /// Which of these singular values of the matrices are not taken for zero.
    #[track_caller]
    fn significant(&self, values: &Self, rtol: Option<f64>) -> Self {
        let [rows, cols] = self.matrix_shape("pinv");
        let rtol = rtol.unwrap_or(values.dtype().finfo().eps * rows.max(cols) as f64);
        values.gt(values.narrow(-1, 0, rows.min(cols).min(1)) * rtol)
    }

    /// The determinant of each matrix.
    #[track_caller]
    pub fn det(&self) -> Self {
        let (batch, parts) = self.determinant("det");
        batch.result(&parts.select(-1, 0).contiguous()).record(
            "det",
            &[self],
            &[input(0) | RESULT],
            |backward, _| gradient::det(&backward.input(0), &backward.result()) * per_matrix(backward.grad),
        )
    }

    /// The sign of the determinant and the logarithm of its size, which do not overflow.
    #[track_caller]
    pub fn slogdet(&self) -> (Self, Self) {
        const OP: &str = "slogdet";
        let (batch, parts) = self.determinant(OP);
        let mut sign = batch.result(&parts.select(-1, 1).clone());
        if sign.dtype().is_complex() {
            sign = sign.record(OP, &[self], &[input(0) | RESULT], |backward, _| {
                let turn = (backward.grad.conj() * backward.result()).imag() * Complex::new(0.0, -1.0);
                backward.input(0).inverted(OP).mh() * per_matrix(&turn)
            });
        }
        let log = batch.real_result(&parts.select(-1, 2).clone()).record(
            OP,
            &[self],
            &[input(0)],
            |backward, _| backward.input(0).inverted(OP).mh() * per_matrix(backward.grad),
        );
        (sign, log)
    }

    #[track_caller]
    fn determinant(&self, op: &'static str) -> (Batch<'_>, Self) {
        let (size, batch) = (self.square_size(op), Batch::new(op, self));
        let parts = batch.room(&[3]);
        if size == 0 {
            parts.copy_(Self::new([1, 1, 0]));
        }
        batch.run(Routine::Determinant, &[&batch.copy(self), &parts]);
        (batch, parts)
    }

    /// The product of `n` copies of each matrix, or for a negative `n` of its inverse.
    #[track_caller]
    pub fn matrix_power(&self, n: impl Int) -> Self {
        self.raised(n.to_isize())
    }

    #[track_caller]
    fn raised(&self, n: isize) -> Self {
        const OP: &str = "matrix_power";
        let size = self.square_size(OP);
        let base = match n {
            0 => return self.diagonal_mask(size).where_(true, self.zeros_like()),
            1 => return self.clone(),
            ..0 => self.inverted(OP),
            _ => self.shallow_clone(),
        };
        let mut power = base.shallow_clone();
        for bit in (0..n.unsigned_abs().ilog2()).rev() {
            power = power.product(OP, &power);
            if n.unsigned_abs() >> bit & 1 == 1 {
                power = power.product(OP, &base);
            }
        }
        power
    }
}

#[derive(Clone, Copy, PartialEq)]
enum System {
    Square,
    Lower,
    Upper,
    LeastSquares,
}

/// A number for each matrix, in a shape that broadcasts over it.
pub(super) fn per_matrix(numbers: &Tensor) -> Tensor {
    numbers.unsqueeze(-1).unsqueeze(-1)
}
