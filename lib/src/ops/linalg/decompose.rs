//! The Cholesky, QR, singular value and eigenvalue decompositions.

use super::batch::{Batch, Refusal};
use super::gradient;
use crate::backend::numerics::{Routine, Status};
use crate::ops::record::{RESULT, input};
use crate::{DType, Tensor, is_grad_enabled};

impl Tensor {
    /// The lower triangular `l` for which `l.matmul(l.mh())` is this positive definite matrix. Only the lower
    /// triangle is used.
    #[track_caller]
    pub fn cholesky(&self) -> Self {
        const OP: &str = "cholesky";
        self.square_size(OP);
        let batch = Batch::new(OP, self);
        let factor = batch.copy(self);
        batch.run(Routine::Cholesky, &[&factor]);
        batch.result(&factor).record(OP, &[self], &[RESULT], |backward, _| {
            gradient::cholesky(&backward.result(), backward.grad)
        })
    }

    /// `(q, r)` with orthonormal columns in `q` and an upper triangular `r`, whose product is the matrix. The axis
    /// between them has the size `min(rows, cols)`.
    #[track_caller]
    pub fn qr(&self) -> (Self, Self) {
        self.orthogonalized("qr", false).into()
    }

    /// As [`qr`](Self::qr), with a square `q`.
    #[track_caller]
    pub fn qr_complete(&self) -> (Self, Self) {
        self.orthogonalized("qr_complete", true).into()
    }

    #[track_caller]
    fn orthogonalized(&self, op: &'static str, complete: bool) -> [Self; 2] {
        let [rows, cols] = self.matrix_shape(op);
        let (mut batch, inner) = (Batch::new(op, self), if complete { rows } else { rows.min(cols) });
        loop {
            let (q, r) = (batch.columns(rows, inner), batch.columns(inner, cols));
            if cols == 0 {
                q.set_identity();
            }
            match batch.try_run(Routine::Qr, &[&batch.copy(self), &q, &r]) {
                Ok(()) => {
                    let again = move |a: &Self| a.orthogonalized(op, complete);
                    return self.record_factors(
                        op,
                        [batch.result(&q), batch.result(&r)],
                        again,
                        gradient::qr,
                    );
                }
                Err(Refusal { status: Status::DependentColumns, .. }) => batch = batch.in_double_precision(),
                Err(refusal) => batch.refuse(refusal),
            }
        }
    }

    /// `(u, s, vh)` for which `(u * s.unsqueeze(-2)).matmul(vh)` is the matrix. There are `min(rows, cols)` singular
    /// values `s`, largest first.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// # extern crate tensorbook_numerics;
    /// let a = Tensor::randn([5, 3]);
    /// let (u, s, vh) = a.svd();
    /// (u * s).matmul(vh).assert_close(&a);
    /// ```
    #[track_caller]
    pub fn svd(&self) -> (Self, Self, Self) {
        self.singular("svd", false).into()
    }

    /// As [`svd`](Self::svd), with square `u` and `vh`. Their extra vectors have no gradient.
    #[track_caller]
    pub fn svd_full(&self) -> (Self, Self, Self) {
        self.singular("svd_full", true).into()
    }

    /// The singular values, largest first.
    #[track_caller]
    pub fn svdvals(&self) -> Self {
        self.singular_values("svdvals")
    }

    #[track_caller]
    pub(super) fn singular(&self, op: &'static str, full: bool) -> [Self; 3] {
        let ([rows, cols], batch) = (self.matrix_shape(op), self.batch_for_svd(op));
        let count = rows.min(cols);
        let (left, right) = if full { (rows, cols) } else { (count, count) };
        let (u, s, vh) = (batch.columns(rows, left), batch.room(&[count]), batch.room(&[right, cols]));
        // faer leaves a corner of a full factor as it finds it.
        if full {
            for factor in [&u, &vh] {
                factor.set_identity();
            }
        }
        batch.run(Routine::Svd, &[&batch.copy(self), &s, &u, &vh]);
        let factors = [batch.result(&u), batch.real_result(&s), batch.result(&vh)];
        self.record_factors(op, factors, move |a| a.singular(op, full), gradient::svd)
    }

    #[track_caller]
    pub(super) fn singular_values(&self, op: &'static str) -> Self {
        if self.is_recorded() {
            let [_, values, _] = self.singular(op, false);
            return values;
        }
        let ([rows, cols], batch) = (self.matrix_shape(op), self.batch_for_svd(op));
        let values = batch.room(&[rows.min(cols)]);
        batch.run(Routine::Svd, &[&batch.copy(self), &values]);
        batch.real_result(&values)
    }

    /// faer first reduces an oblong matrix by QR, which in `f32` takes columns that are merely close for dependent.
    #[track_caller]
    fn batch_for_svd(&self, op: &'static str) -> Batch<'_> {
        let ([rows, cols], batch) = (self.matrix_shape(op), Batch::new(op, self));
        if 2 * rows.max(cols) > 3 * rows.min(cols) { batch.in_double_precision() } else { batch }
    }

    /// The eigenvalues of a symmetric or Hermitian matrix in ascending order, and its eigenvectors as columns. Only
    /// the lower triangle is used.
    #[track_caller]
    pub fn eigh(&self) -> (Self, Self) {
        self.symmetric_eigen("eigh").into()
    }

    /// The eigenvalues that [`eigh`](Self::eigh) gives.
    #[track_caller]
    pub fn eigvalsh(&self) -> Self {
        const OP: &str = "eigvalsh";
        if self.is_recorded() {
            let [values, _] = self.symmetric_eigen(OP);
            return values;
        }
        let (size, batch) = (self.square_size(OP), Batch::new(OP, self));
        let values = batch.room(&[size]);
        batch.run(Routine::Eigh, &[&batch.copy(self), &values]);
        batch.real_result(&values)
    }

    #[track_caller]
    fn symmetric_eigen(&self, op: &'static str) -> [Self; 2] {
        let (size, batch) = (self.square_size(op), Batch::new(op, self));
        let (values, vectors) = (batch.room(&[size]), batch.columns(size, size));
        batch.run(Routine::Eigh, &[&batch.copy(self), &values, &vectors]);
        let factors = [batch.real_result(&values), batch.result(&vectors)];
        self.record_factors(op, factors, move |a| a.symmetric_eigen(op), gradient::eigh)
    }

    /// The eigenvalues of any square matrix, in no order, and its eigenvectors as columns of length 1. Both are complex.
    #[track_caller]
    pub fn eig(&self) -> (Self, Self) {
        self.eigen("eig", true).into()
    }

    /// The eigenvalues that [`eig`](Self::eig) gives.
    #[track_caller]
    pub fn eigvals(&self) -> Self {
        let [values, _] = self.eigen("eigvals", self.is_recorded());
        values
    }

    #[track_caller]
    fn eigen(&self, op: &'static str, with_vectors: bool) -> [Self; 2] {
        let (size, batch) = (self.square_size(op), Batch::new(op, self).in_double_precision());
        let complex = Batch::new(op, self).promoted(DType::C64);
        let (values, vectors) =
            (complex.room(&[size]), complex.columns(size, if with_vectors { size } else { 0 }));
        batch.run(Routine::Eig, &[&batch.copy(self), &values, &vectors]);
        let factors = [complex.result(&values), complex.result(&vectors)];
        self.record_factors(op, factors, move |a| a.eigen(op, true), gradient::eig)
    }

    /// Also the square factor of a matrix without elements, on which no routine runs.
    fn set_identity(&self) {
        self.zero_().diagonal(0, -2, -1).fill_(1);
    }

    /// Records the factors of this tensor. `gradient` is given them all, and the number and gradient of one.
    #[track_caller]
    fn record_factors<const N: usize>(
        &self,
        op: &'static str,
        factors: [Self; N],
        again: impl Fn(&Self) -> [Self; N] + Copy + Send + Sync + 'static,
        gradient: fn(&[Self; N], usize, &Self) -> Self,
    ) -> [Self; N] {
        if !self.is_recorded() {
            return factors;
        }
        // The factors are saved as further inputs, so that a write to one is noticed.
        let inputs: Vec<&Self> = [self].into_iter().chain(&factors).collect();
        let needs = [(0..=N).map(input).sum()];
        let mut recorded = factors.each_ref().map(Self::detach);
        for (which, factor) in recorded.iter_mut().enumerate() {
            *factor = factor.detach().record(op, &inputs, &needs, move |backward, _| {
                // For a higher derivative, the factors must depend on the matrix.
                let factors = match is_grad_enabled() {
                    true => again(&backward.input(0)),
                    false => std::array::from_fn(|at| backward.input(at + 1)),
                };
                gradient(&factors, which, backward.grad)
            });
        }
        recorded
    }
}
