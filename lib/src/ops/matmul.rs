//! Matrix and vector products.

use super::Operand as _;
use super::argument::check_devices;
use super::record::input;
use super::reduce::Over;
use crate::backend::{self, Kernel, Operand};
use crate::base::error::OrPanic;
use crate::formula::table;
use crate::layout::plan::Plan;
use crate::layout::{Dims, broadcast_shapes};
use crate::{DType, Result, Scalar, Tensor};

impl Tensor {
    /// The matrix product over the last two axes. Earlier axes broadcast, and a vector is a row on the left or a
    /// column on the right.
    #[track_caller]
    pub fn matmul(&self, other: impl AsRef<Tensor>) -> Self {
        self.product("matmul", other.as_ref())
    }

    /// The inner product of two vectors.
    #[track_caller]
    pub fn dot(&self, other: impl AsRef<Tensor>) -> Self {
        self.check_vectors("dot", other.as_ref());
        self.product("dot", other.as_ref())
    }

    /// The matrix of all products of an element of this vector and one of the other.
    #[track_caller]
    pub fn outer(&self, other: impl AsRef<Tensor>) -> Self {
        self.check_vectors("outer", other.as_ref());
        Self::apply("outer", &table::MUL, &[self.unsqueeze(1).arg(), other.as_ref().arg()])
    }

    #[track_caller]
    fn check_vectors(&self, op: &str, other: &Self) {
        let (a, b) = (self.dims(), other.dims());
        assert!(
            a.len() == 1 && b.len() == 1,
            "{op}: shapes {a:?} and {b:?} are not both vectors; use matmul, or flatten them"
        );
    }

    #[track_caller]
    pub(crate) fn product(&self, op: &'static str, other: &Self) -> Self {
        check_devices(op, [self, other]);
        check_shapes(op, self.dims(), other.dims());
        let dtype = self.dtype().promote(other.dtype());
        if dtype.is_complex() {
            return self.to(dtype).complex_matmul(op, &other.to(dtype));
        }
        let compute = match dtype {
            DType::F16 | DType::BF16 if backend::of(self.device()).or_panic(op).multiplies_halves() => dtype,
            _ if dtype.is_float() => dtype.compute(),
            _ => DType::I64,
        };
        let (left, right) = (self.to(compute), other.to(compute));
        let product = match (left.ndim(), right.ndim()) {
            (1, 1) => Self::sum_of(Over::all(op), &table::MUL, &[left.arg(), right.arg()], 1.0),
            (1, _) => left.unsqueeze(0).matrix_product(op, &right).squeeze_dim(-2),
            (_, 1) => left.stacked_product(op, &right.unsqueeze(1)).squeeze_dim(-1),
            _ => left.stacked_product(op, &right),
        };
        product.to(dtype)
    }

    /// Treats a batch of matrices times one matrix as one tall product, whose gradient needs no sum over the batch.
    #[track_caller]
    fn stacked_product(&self, op: &'static str, right: &Self) -> Self {
        let ([leading @ .., depth], &[_, cols], 3..) = (self.dims(), right.dims(), self.ndim()) else {
            return self.matrix_product(op, right);
        };
        let tall = self.reshape([leading.iter().product(), *depth]).matrix_product(op, right);
        tall.reshape([leading, &[cols]].concat())
    }

    #[track_caller]
    fn matrix_product(&self, op: &'static str, right: &Self) -> Self {
        let product = self.multiply(right).or_panic(op);
        let transposed =
            [self, right].map(|matrix| matrix.strides()[matrix.ndim() - 2] == 1 && !matrix.is_contiguous());
        product.record(op, &[self, right], &[input(1), input(0)], move |backward, input| {
            let (grad, other) = (backward.grad, backward.input(1 - input));
            let t = |matrix: &Self| matrix.transpose(-1, -2);
            // Each gradient is made in the memory order of its operand, which spares a later transpose.
            match (input, transposed[input]) {
                (0, false) => grad.matrix_product(op, &t(&other)),
                (0, true) => t(&other.matrix_product(op, &t(grad))),
                (_, false) => t(&other).matrix_product(op, grad),
                (_, true) => t(&t(grad).matrix_product(op, &other)),
            }
        })
    }

    /// The unrecorded product of matrices of a compute type.
    pub(crate) fn multiply(&self, right: &Self) -> Result<Self> {
        let (left_batch, &[rows, depth]) = self.dims().split_last_chunk().expect("a matrix has two axes");
        let (right_batch, &[_, cols]) = right.dims().split_last_chunk().expect("a matrix has two axes");
        let batch = broadcast_shapes(left_batch, right_batch)?;
        let shape: Dims<usize> = batch.iter().copied().chain([rows, cols]).collect();
        let product = self.blank(&shape, self.dtype())?;
        if depth == 0 || product.numel() == 0 {
            product.assign(Operand::Scalar(Scalar::Int(0)))?;
            return Ok(product);
        }
        let (left, right) = (self.with_dense_lines()?, right.with_dense_lines()?);
        let batches =
            [&product, &left, &right].map(|matrices| matrices.layout().pick(0..matrices.ndim() - 2));
        let kernel = Kernel::Matmul { batch: Plan::new(&batch, batches.iter().map(Some), 0) };
        backend::launch(&kernel, &[product.operand(), left.operand(), right.operand()])?;
        Ok(product)
    }

    /// Matrices whose rows or columns are dense and apart, as a BLAS needs, copied if they are not.
    fn with_dense_lines(&self) -> Result<Self> {
        let mut axes = self.layout().axes().rev();
        let (cols, rows) = (axes.next().expect("two axes"), axes.next().expect("two axes"));
        let lines = |(len, step): (usize, isize), (count, pitch): (usize, isize)| {
            (len == 1 || step == 1) && (count == 1 || pitch >= len as isize)
        };
        if lines(cols, rows) || lines(rows, cols) {
            Ok(self.shallow_clone())
        } else {
            self.packed_as(self.dtype())
        }
    }
}

#[track_caller]
fn check_shapes(op: &str, a: &[usize], b: &[usize]) {
    let (Some(&cols), Some(&rows)) = (a.last(), b.get(b.len().saturating_sub(2))) else {
        panic!("{op}: shapes {a:?} and {b:?} include a 0-d tensor; use * to scale")
    };
    let hint = if b.len() > 1 && b.last() == Some(&cols) { ". Transposing the second would fit" } else { "" };
    assert!(
        cols == rows,
        "{op}: shapes {a:?} and {b:?} do not fit: the last axis of the first has size {cols}, but axis {} of the \
         second has size {rows}{hint}",
        b.len().saturating_sub(2)
    );
    let (a_batch, b_batch) = (&a[..a.len().saturating_sub(2)], &b[..b.len().saturating_sub(2)]);
    if let Err(error) = broadcast_shapes(a_batch, b_batch) {
        panic!("{op}: shapes {a:?} and {b:?} do not fit in their batch axes: {error}");
    }
}
