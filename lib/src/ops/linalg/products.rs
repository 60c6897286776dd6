//! Diagonals, the products beyond `matmul`, and covariance.

use crate::base::error::OrPanic;
use crate::base::parallel;
use crate::formula::Float;
use crate::formula::table::MUL;
use crate::layout::{Dims, Int, Ints, axis_set, dims, list};
use crate::ops::Operand;
use crate::ops::reduce::Over;
use crate::{DType, Scalar, Tensor};

/// The two other components, for each component of a cross product.
const CROSSED: [(usize, usize); 3] = [(1, 2), (2, 0), (0, 1)];

impl Tensor {
    /// The sum of the diagonal of each matrix.
    #[track_caller]
    pub fn trace(&self) -> Self {
        self.matrix_shape("trace");
        self.diagonal(0, -2, -1).sum_dim(-1)
    }

    /// A square matrix with this vector on its diagonal, or a copy of the diagonal of this matrix.
    #[track_caller]
    pub fn diag(&self) -> Self {
        match self.ndim() {
            1 => self.on_diagonal(0),
            2 => self.diagonal(0, 0, 1).clone(),
            _ => panic!(
                "diag: shape {:?} is neither a vector nor a matrix; diag_embed and diagonal take batches",
                self.dims()
            ),
        }
    }

    /// Square matrices with the last axis on a diagonal. A positive `offset` is above the main one.
    #[track_caller]
    pub fn diag_embed(&self, offset: impl Int) -> Self {
        self.on_diagonal(offset.to_isize())
    }

    #[track_caller]
    fn on_diagonal(&self, offset: isize) -> Self {
        const OP: &str = "diag_embed";
        let (axis, mut shape) = (self.axis(OP, -1), dims(self.dims()));
        shape[axis] = shape[axis].saturating_add(offset.unsigned_abs());
        shape.push(shape[axis]);
        let matrices = Self::constant(OP, &&*shape, Scalar::Int(0), self.dtype(), self.device());
        matrices.diagonal(offset, -2, -1).assign(self.operand()).or_panic(OP);
        matrices.record(OP, &[self], &[], move |backward, _| backward.grad.diagonal(offset, -2, -1))
    }

    /// The inner products of the vectors along an axis, of which the first is conjugated. Other axes broadcast.
    #[track_caller]
    pub fn vecdot(&self, other: impl AsRef<Tensor>, dim: impl Int) -> Self {
        self.inner_products(other.as_ref(), dim.to_isize())
    }

    #[track_caller]
    fn inner_products(&self, other: &Self, dim: isize) -> Self {
        const OP: &str = "vecdot";
        let [a, b] = self.conj().lined_up(OP, other, dim).0;
        let (a, b) =
            if a.result_type(&b).is_inexact() { (a, b) } else { (a.to(DType::I64), b.to(DType::I64)) };
        Self::sum_of(Over::dims(OP, &a, &dim, false), &MUL, &[a.arg(), b.arg()], 1.0)
    }

    /// The cross products of the vectors of length 3 along an axis. Other axes broadcast.
    #[track_caller]
    pub fn cross(&self, other: impl AsRef<Tensor>, dim: impl Int) -> Self {
        self.crossed(other.as_ref(), dim.to_isize())
    }

    #[track_caller]
    fn crossed(&self, other: &Self, dim: isize) -> Self {
        let (pair, len) = self.lined_up("cross", other, dim);
        assert!(len == 3, "cross: axis {dim} of shape {:?} has size {len}, not 3", self.dims());
        let is_plain =
            |x: &Self| x.can_fuse() && !x.is_recorded() && x.layout().is_contiguous_as(self.dims());
        if is_plain(self) && is_plain(other) && self.axis("cross", dim) + 1 == self.ndim() {
            match (self.dtype(), other.dtype()) {
                (DType::F32, DType::F32) => return cross_rows::<f32>(self, other),
                (DType::F64, DType::F64) => return cross_rows::<f64>(self, other),
                _ => {}
            }
        }
        let [a, b] = pair.map(|vectors| [0, 1, 2].map(|at| vectors.select(dim, at).contiguous()));
        Self::stack(CROSSED.map(|(i, j)| &a[i] * &b[j] - &a[j] * &b[i]), dim)
    }

    /// Both tensors with as many axes, and the size that both must have along `dim`.
    #[track_caller]
    fn lined_up(&self, op: &'static str, other: &Self, dim: isize) -> ([Self; 2], usize) {
        crate::ops::argument::check_devices(op, [self, other]);
        let [a, b] = [self, other].map(|tensor| tensor.with_rank(self.ndim().max(other.ndim())));
        let axis = a.axis(op, dim);
        let len = a.dims()[axis];
        assert!(
            len == b.dims()[axis],
            "{op}: shapes {:?} and {:?} differ along axis {dim}",
            self.dims(),
            other.dims()
        );
        ([a, b], len)
    }

    /// A view with axes of size 1 in front.
    fn with_rank(&self, rank: usize) -> Self {
        let mut view = self.shallow_clone();
        while view.ndim() < rank {
            view = view.unsqueeze(0);
        }
        view
    }

    /// Sums the products over pairs of axes. The result has the other axes of this tensor, then those of the second.
    #[track_caller]
    pub fn tensordot(&self, other: impl AsRef<Tensor>, dims: impl Ints, other_dims: impl Ints) -> Self {
        self.summed_over_pairs(other.as_ref(), &dims, &other_dims)
    }

    #[track_caller]
    fn summed_over_pairs(&self, other: &Self, ours: &dyn Ints, theirs: &dyn Ints) -> Self {
        const OP: &str = "tensordot";
        let ((left, kept, summed), (right, other_kept, other_summed)) =
            (self.folded_over(OP, ours), other.folded_over(OP, theirs));
        assert!(
            summed == other_summed,
            "{OP}: axes {:?} of shape {:?} and axes {:?} of shape {:?} differ in size",
            list(ours),
            self.dims(),
            list(theirs),
            other.dims()
        );
        left.product(OP, &right.t()).reshape([&*kept, &*other_kept].concat())
    }

    /// A matrix with a column for each position on the axes `summed`, and the sizes of the kept and summed axes.
    #[track_caller]
    fn folded_over(&self, op: &'static str, summed: &dyn Ints) -> (Self, Dims<usize>, Dims<usize>) {
        let set = axis_set(summed, self.dims()).or_panic(op);
        let summed: Dims<usize> = list(summed).iter().map(|&dim| self.axis(op, dim)).collect();
        let kept: Dims<usize> = (0..self.ndim()).filter(|axis| set >> axis & 1 == 0).collect();
        let ordered = self.permute([&*kept, &*summed].concat());
        let (rows, cols) = ordered.dims().split_at(kept.len());
        (ordered.reshape([rows, cols].map(|sizes| sizes.iter().product::<usize>())), dims(rows), dims(cols))
    }

    /// The Kronecker product: a block for each element of this tensor, which is that element times the other tensor.
    #[track_caller]
    pub fn kron(&self, other: impl AsRef<Tensor>) -> Self {
        self.kronecker(other.as_ref())
    }

    #[track_caller]
    fn kronecker(&self, other: &Self) -> Self {
        let [a, b] = [self, other].map(|tensor| tensor.with_rank(self.ndim().max(other.ndim())).contiguous());
        let outer: Dims<usize> = a.dims().iter().flat_map(|&size| [size, 1]).collect();
        let inner: Dims<usize> = b.dims().iter().flat_map(|&size| [1, size]).collect();
        let shape: Dims<usize> = a.dims().iter().zip(b.dims()).map(|(a, b)| a.saturating_mul(*b)).collect();
        Self::apply("kron", &MUL, &[a.reshape(&*outer).arg(), b.reshape(&*inner).arg()]).reshape(&*shape)
    }

    /// The sample covariance of variables in rows, whose observations are in columns. For a table with a variable
    /// in each column, use `x.t().cov()`. One variable gives a 0-d tensor.
    #[track_caller]
    pub fn cov(&self) -> Self {
        self.cov_with(1)
    }

    /// As [`cov`](Self::cov), dividing by `n - correction`.
    #[track_caller]
    pub fn cov_with(&self, correction: usize) -> Self {
        self.covariance("cov", correction).squeeze().to(self.dtype().to_float())
    }

    /// The Pearson correlation of the variables in rows, as for [`cov`](Self::cov).
    #[track_caller]
    pub fn corrcoef(&self) -> Self {
        let covariance = self.covariance("corrcoef", 1);
        let deviations = covariance.diagonal(0, 0, 1).real().sqrt();
        let ratios = covariance / deviations.unsqueeze(1) / deviations;
        let clamped = match ratios.dtype().is_complex() {
            true => ratios.view_as_real().clamp(-1, 1).view_as_complex(),
            false => ratios.clamp(-1, 1),
        };
        clamped.squeeze().to(self.dtype().to_float())
    }

    #[track_caller]
    fn covariance(&self, op: &'static str, correction: usize) -> Self {
        assert!(self.ndim() <= 2, "{op}: shape {:?} is not [variables, observations]", self.dims());
        let rows = self.widened().with_rank(2);
        let centered = &rows - rows.mean_keepdim(1);
        centered.product(op, &centered.mh()) / rows.size(1).saturating_sub(correction) as f64
    }
}

/// The cross products of contiguous rows on the CPU, in one pass.
#[track_caller]
fn cross_rows<T: Float>(a: &Tensor, b: &Tensor) -> Tensor {
    let products = a.blank(a.dims(), T::DTYPE).or_panic("cross");
    let fill = |products: &mut [T], a: &[T], b: &[T]| {
        let (a, b) = (a.as_chunks::<3>().0, b.as_chunks::<3>().0);
        parallel::for_chunks(products.as_chunks_mut().0, 1 << 13, &|start, products| {
            for ((product, a), b) in products.iter_mut().zip(&a[start..]).zip(&b[start..]) {
                *product = CROSSED.map(|(i, j)| a[i] * b[j] - a[j] * b[i]);
            }
        });
    };
    a.with_slice(|a| b.with_slice(|b| products.with_slice_mut(|products| fill(products, a, b))));
    products
}
