//! How tensors display themselves.

impl std::fmt::Debug for crate::Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tensor({} on {})", self.describe(), self.device())
    }
}
