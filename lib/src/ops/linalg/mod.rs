//! Linear algebra on the matrices in the last two axes. Earlier axes are a batch.
//!
//! Solvers and decompositions run on the host. The rest is made of other ops, and runs where the tensor is.

mod batch;
mod decompose;
mod gradient;
mod norms;
mod products;
mod solve;

pub use norms::MatrixNorm;

use crate::Tensor;

impl Tensor {
    /// Each matrix transposed, as a view. It is PyTorch's `mT`.
    #[track_caller]
    pub fn mt(&self) -> Self {
        self.matrix_shape("mt");
        self.transpose(-1, -2)
    }

    /// Each matrix transposed and conjugated. It is PyTorch's `mH`.
    #[track_caller]
    pub fn mh(&self) -> Self {
        self.matrix_shape("mh");
        self.conj().transpose(-1, -2)
    }

    /// The rows and columns of each matrix.
    #[track_caller]
    fn matrix_shape(&self, op: &str) -> [usize; 2] {
        let Some(&shape) = self.dims().last_chunk() else {
            panic!("{op}: shape {:?} has no matrix; unsqueeze adds an axis", self.dims())
        };
        shape
    }

    /// The side of each matrix.
    #[track_caller]
    fn square_size(&self, op: &str) -> usize {
        let [rows, cols] = self.matrix_shape(op);
        assert!(rows == cols, "{op}: shape {:?} is not square in its last two axes", self.dims());
        rows
    }

    /// The axes before the matrices.
    fn batch_dims(&self) -> &[usize] {
        &self.dims()[..self.ndim() - 2]
    }

    /// A mask of the diagonal of a square matrix, on this tensor's device.
    fn diagonal_mask(&self, size: usize) -> Self {
        let mask = Self::constant("eye", &[size, size], false.into(), crate::DType::Bool, self.device());
        mask.diagonal(0, 0, 1).fill_(true);
        mask
    }
}
