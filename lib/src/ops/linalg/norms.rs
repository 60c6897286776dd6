//! Norms of vectors and matrices, and distances.

use crate::formula::table::{DISTANCE, LENGTH, SQUARED_DIFFERENCE};
use crate::layout::Ints;
use crate::ops::Operand;
use crate::ops::argument::check_devices;
use crate::ops::reduce::Over;
use crate::{Scalar, Tensor};

/// Which norm [`Tensor::matrix_norm`] takes. A number converts to one, and so do `"fro"` and `"nuc"`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MatrixNorm {
    /// The Euclidean length of all the elements.
    Frobenius,
    /// The sum of the singular values.
    Nuclear,
    /// The largest sum of sizes in a column (1) or a row (infinity), or the largest singular value (2). The
    /// negative of each takes the smallest.
    Order(f64),
}

impl From<f64> for MatrixNorm {
    fn from(order: f64) -> Self {
        Self::Order(order)
    }
}

impl From<i32> for MatrixNorm {
    fn from(order: i32) -> Self {
        Self::Order(order.into())
    }
}

impl From<&str> for MatrixNorm {
    #[track_caller]
    fn from(name: &str) -> Self {
        match name {
            "fro" => Self::Frobenius,
            "nuc" => Self::Nuclear,
            _ => panic!("matrix_norm: {name:?} is not \"fro\" or \"nuc\""),
        }
    }
}

/// With more pairs than this, distances come from a matrix product.
const MOST_DIRECT_PAIRS: usize = 1024;

impl Tensor {
    /// `sum(|x|^order)^(1 / order)` of all the elements. An infinite order gives the largest or smallest size, and 0
    /// counts the elements that are not zero.
    #[track_caller]
    pub fn vector_norm(&self, order: impl Into<Scalar>) -> Self {
        self.norm_of_order(order.into().to_f64(), Over::all("vector_norm"))
    }

    /// [`vector_norm`](Self::vector_norm) over `dims`, which are dropped.
    #[track_caller]
    pub fn vector_norm_dim(&self, order: impl Into<Scalar>, dims: impl Ints) -> Self {
        self.norm_of_order(order.into().to_f64(), Over::dims("vector_norm_dim", self, &dims, false))
    }

    /// [`vector_norm`](Self::vector_norm) over `dims`, which stay as size 1.
    #[track_caller]
    pub fn vector_norm_keepdim(&self, order: impl Into<Scalar>, dims: impl Ints) -> Self {
        self.norm_of_order(order.into().to_f64(), Over::dims("vector_norm_keepdim", self, &dims, true))
    }

    #[track_caller]
    fn norm_of_order(&self, order: f64, over: Over) -> Self {
        if order == 2.0 {
            return self.norm_over(over);
        }
        let sizes = self.widened().abs();
        let norm = match order {
            0.0 => sizes.ne(0).sum_over(over),
            1.0 => sizes.sum_over(over),
            f64::INFINITY if over.count(self.dims()) == 0 => sizes.sum_over(over),
            f64::INFINITY => sizes.max_over(over),
            f64::NEG_INFINITY => -(-sizes).max_over(over),
            _ => {
                // At zero the root's derivative is infinite, and the norm's is taken to be 0.
                let total = sizes.pow(order).sum_over(over);
                let is_zero = total.eq(0) & (order > 0.0);
                is_zero.where_(0, is_zero.where_(1, total).pow(1.0 / order))
            }
        };
        norm.to(self.dtype().to_float().to_real())
    }

    /// A norm of each matrix, as in `matrix_norm("fro")` or `matrix_norm(2)`.
    #[track_caller]
    pub fn matrix_norm(&self, norm: impl Into<MatrixNorm>) -> Self {
        self.norm_of_matrices(norm.into())
    }

    #[track_caller]
    fn norm_of_matrices(&self, norm: MatrixNorm) -> Self {
        const OP: &str = "matrix_norm";
        self.matrix_shape(OP);
        let over = |tensor: &Self, dim: isize| Over::dims(OP, tensor, &dim, false);
        let order = match norm {
            MatrixNorm::Frobenius => return self.norm_over(Over::dims(OP, self, &[-2, -1], false)),
            MatrixNorm::Nuclear => return self.singular_values(OP).sum_dim(-1),
            MatrixNorm::Order(order) => order,
        };
        let candidates = match order.abs() {
            1.0 => self.norm_of_order(1.0, over(self, -2)),
            2.0 => self.singular_values(OP),
            f64::INFINITY => self.norm_of_order(1.0, over(self, -1)),
            _ => panic!("{OP}: the order must be ±1, ±2, ±infinity, \"fro\" or \"nuc\", not {order}"),
        };
        candidates.norm_of_order(f64::INFINITY.copysign(order), over(&candidates, -1))
    }

    /// The Euclidean distance from each row of this matrix to each row of the other. Earlier axes broadcast.
    #[track_caller]
    pub fn cdist(&self, other: impl AsRef<Tensor>) -> Self {
        self.distances("cdist", other.as_ref(), 2.0)
    }

    /// As [`cdist`](Self::cdist), with the [`vector_norm`](Self::vector_norm) of this order.
    #[track_caller]
    pub fn cdist_with(&self, other: impl AsRef<Tensor>, order: impl Into<Scalar>) -> Self {
        self.distances("cdist_with", other.as_ref(), order.into().to_f64())
    }

    #[track_caller]
    fn distances(&self, op: &'static str, other: &Self, order: f64) -> Self {
        check_devices(op, [self, other]);
        let ([rows, width], [other_rows, other_width]) = (self.matrix_shape(op), other.matrix_shape(op));
        assert!(
            width == other_width,
            "{op}: the rows of shapes {:?} and {:?} differ in length",
            self.dims(),
            other.dims()
        );
        assert!(order >= 0.0, "{op}: the order must not be negative, as {order} is");
        let dtype = self.dtype().promote(other.dtype()).to_float();
        let (a, b) = (self.to(dtype.compute()), other.to(dtype.compute()));
        let (down, across) = (a.unsqueeze(-2), b.unsqueeze(-3));
        let over = Over::dims(op, if a.ndim() > b.ndim() { &down } else { &across }, &-1, false);
        if order != 2.0 || dtype.is_complex() {
            return (down - across).norm_of_order(order, over).to(dtype.to_real());
        }
        if rows * other_rows > MOST_DIRECT_PAIRS
            && let Some(distances) = a.distances_by_product(op, &b)
        {
            return distances.to(dtype);
        }
        let squares = Self::sum_of(over, &SQUARED_DIFFERENCE, &[down.arg(), across.arg()], 1.0);
        Self::apply(op, &LENGTH, &[squares.arg()]).to(dtype)
    }

    /// From `|a|² - 2 a·b + |b|²`, unless one of those is not finite.
    #[track_caller]
    fn distances_by_product(&self, op: &'static str, other: &Self) -> Option<Self> {
        // Around the mean, the three terms cancel least.
        let center = other.detach().mean_keepdim(-2);
        let (a, b) = (self - &center, other - &center);
        let [a_squares, b_squares] = [&a, &b].map(|rows| rows.square().sum_keepdim(-1));
        if !(a_squares.detach().sum() + b_squares.detach().sum()).isfinite().item::<bool>() {
            return None;
        }
        let left = Self::cat([&(a * -2), &a_squares, &a_squares.ones_like()], -1);
        let right = Self::cat([&b, &b_squares.ones_like(), &b_squares], -1);
        let noise = a_squares.detach() * ((8.0 + (self.size(-1) as f64).sqrt()) * self.dtype().finfo().eps);
        Some(Self::apply(op, &DISTANCE, &[left.product(op, &right.mt()).arg(), noise.arg()]))
    }
}
