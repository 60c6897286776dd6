//! Brings matrices to the host in the form that its routines take, and their results back.

use smallvec::SmallVec;

use crate::backend::numerics::{self, Field, MatrixJob, Routine, Status};
use crate::base::error::OrPanic;
use crate::layout::{Dims, View, dims};
use crate::{DType, Device, Layout, Tensor};

/// One call of a routine on a batch of matrices. Nothing here is recorded.
pub struct Batch<'a> {
    op: &'static str,
    a: &'a Tensor,
    pub shape: Dims<usize>,
    /// The dtype of the results.
    pub dtype: DType,
    /// The dtype in which they are computed.
    pub working: DType,
}

/// Why a matrix was refused.
pub struct Refusal {
    pub status: Status,
    matrix: usize,
}

impl<'a> Batch<'a> {
    pub fn new(op: &'static str, a: &'a Tensor) -> Self {
        let shape = dims(a.batch_dims());
        Self { op, a, shape, dtype: DType::Bool, working: DType::Bool }.promoted(a.dtype())
    }

    /// For results that also depend on a tensor of the `other` dtype.
    pub fn promoted(self, other: DType) -> Self {
        let dtype = self.a.dtype().promote(other).to_float();
        Self { dtype, working: if dtype.is_complex() { DType::C128 } else { dtype.compute() }, ..self }
    }

    pub fn in_double_precision(self) -> Self {
        Self { working: self.working.promote(DType::F64), ..self }
    }

    /// Room for a vector or a row-major matrix of this shape, for each matrix.
    #[track_caller]
    pub fn room(&self, shape: &[usize]) -> Tensor {
        self.allocate(shape, false)
    }

    /// Room for column-major matrices.
    #[track_caller]
    pub fn columns(&self, rows: usize, cols: usize) -> Tensor {
        self.allocate(&[cols, rows], true)
    }

    #[track_caller]
    fn allocate(&self, last: &[usize], transposed: bool) -> Tensor {
        let mut shape = dims(&self.shape);
        shape.extend_from_slice(last);
        let mut layout = Layout::contiguous(&shape).or_panic(self.op);
        if transposed {
            layout = layout.view(View::Transpose(-1, -2)).or_panic(self.op);
        }
        Tensor::allocate(layout, self.working, Device::Cpu).or_panic(self.op)
    }

    /// A column-major copy of matrices that broadcast to the batch.
    #[track_caller]
    pub fn copy(&self, matrices: &Tensor) -> Tensor {
        let [rows, cols] = matrices.matrix_shape(self.op);
        let copy = self.columns(rows, cols);
        matrices.moved_to(Device::Cpu).and_then(|source| copy.assign(source.operand())).or_panic(self.op);
        copy
    }

    /// Runs a routine on the copy `a` and the arrays that follow it, unless the matrices have no elements.
    #[track_caller]
    pub fn try_run(&self, routine: Routine, arrays: &[&Tensor]) -> Result<(), Refusal> {
        if arrays[0].numel() == 0 {
            return Ok(());
        }
        let [rows, cols] = arrays[0].matrix_shape(self.op);
        let field = match arrays[0].dtype() {
            DType::F32 => Field::F32,
            DType::F64 => Field::F64,
            _ => Field::C128,
        };
        let job = MatrixJob { routine, field, rows, cols, threads: 1 };
        let arrays: SmallVec<[_; 4]> = arrays.iter().map(|tensor| tensor.operand().array()).collect();
        let failure = numerics::run_matrices(job, self.shape.iter().product(), &arrays).or_panic(self.op);
        failure.map_or(Ok(()), |(matrix, status)| Err(Refusal { status, matrix }))
    }

    #[track_caller]
    pub fn run(&self, routine: Routine, arrays: &[&Tensor]) {
        if let Err(refusal) = self.try_run(routine, arrays) {
            self.refuse(refusal);
        }
    }

    #[cold]
    #[track_caller]
    pub fn refuse(&self, Refusal { status, matrix }: Refusal) -> ! {
        let cause = match status {
            Status::NotFinite => {
                "holds NaN or infinity; isfinite() shows where, and nan_to_num replaces them"
            }
            Status::Singular => "is singular, or too nearly so for its dtype; lstsq and pinv take any matrix",
            Status::NotPositiveDefinite => "is not positive definite; eigvalsh() shows its eigenvalues",
            Status::NoConvergence => "could not be decomposed: the iteration did not converge",
            Status::OutOfMemory => "needs more working memory than there is",
            Status::Done | Status::DependentColumns => unreachable!("the op handles this"),
        };
        let subject = match self.shape.is_empty() {
            true => "the matrix".into(),
            false => format!("matrix {:?} of", Tensor::zeros([]).expand(&*self.shape).unravel(matrix)),
        };
        panic!("{}: {subject} {} {cause}", self.op, self.a.describe())
    }

    /// A result in the dtype and on the device that the user expects.
    #[track_caller]
    pub fn result(&self, computed: &Tensor) -> Tensor {
        computed.to(self.dtype).to(self.a.device())
    }

    /// As [`result`](Self::result), for values that are real even if the matrices are not.
    #[track_caller]
    pub fn real_result(&self, computed: &Tensor) -> Tensor {
        computed.real().to(self.dtype.to_real()).contiguous().to(self.a.device())
    }
}
