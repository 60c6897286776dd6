//! Ops that work along one axis and keep it: running sums, sorting and softmax.
//!
//! As in PyTorch, they take a 0-d tensor to have one axis.

use super::Operand as _;
use super::record::{RESULT, pause_recording};
use super::reduce::Over;
use crate::backend::{Fused, Kernel};
use crate::base::error::OrPanic;
use crate::formula::table;
use crate::layout::{Dims, Int};
use crate::{DType, Result, Tensor};

impl Tensor {
    /// The running sums along an axis. Integers and `bool` add up as `i64`.
    #[track_caller]
    pub fn cumsum(&self, dim: impl Int) -> Self {
        self.scanned(dim.to_isize())
    }

    #[track_caller]
    fn scanned(&self, dim: isize) -> Self {
        if self.ndim() == 0 {
            return self.unsqueeze(0).scanned(dim).squeeze();
        }
        if self.dtype().is_complex() {
            return self.view_as_real().scanned(self.axis("cumsum", dim) as isize).view_as_complex();
        }
        let (axis, shape, dtype) = (self.axis("cumsum", dim), self.dims(), self.total_dtype());
        let kernel = Kernel::Scan {
            outer: shape[..axis].iter().product(),
            len: shape[axis],
            inner: shape[axis + 1..].iter().product(),
        };
        let sums = self.packed_result(&kernel, dtype.compute()).or_panic("cumsum");
        sums.record("cumsum", &[self], &[], move |backward, _| backward.grad.flip(dim).cumsum(dim).flip(dim))
            .to(dtype)
    }

    /// The result of a kernel that maps contiguous elements of `dtype` to as many.
    pub(crate) fn packed_result(&self, kernel: &Kernel, dtype: DType) -> Result<Self> {
        self.blank(self.dims(), dtype)?.written_by(kernel, &[&self.packed_as(dtype)?])
    }

    /// The values in ascending order along an axis, and their positions. The sort is stable, and NaN comes last.
    #[track_caller]
    pub fn sort(&self, dim: impl Int) -> (Self, Self) {
        self.sorted("sort", dim.to_isize(), None, false)
    }

    /// As [`sort`](Self::sort), from the largest down.
    #[track_caller]
    pub fn sort_descending(&self, dim: impl Int) -> (Self, Self) {
        self.sorted("sort_descending", dim.to_isize(), None, true)
    }

    /// The positions that [`sort`](Self::sort) gives.
    #[track_caller]
    pub fn argsort(&self, dim: impl Int) -> Self {
        self.order("argsort", dim.to_isize(), None, false)
    }

    /// The positions that [`sort_descending`](Self::sort_descending) gives.
    #[track_caller]
    pub fn argsort_descending(&self, dim: impl Int) -> Self {
        self.order("argsort_descending", dim.to_isize(), None, true)
    }

    /// The `k` largest values along an axis, largest first, and their positions.
    #[track_caller]
    pub fn topk(&self, k: impl Int, dim: impl Int) -> (Self, Self) {
        self.sorted("topk", dim.to_isize(), Some(k.to_isize()), true)
    }

    #[track_caller]
    fn sorted(&self, op: &'static str, dim: isize, keep: Option<isize>, descending: bool) -> (Self, Self) {
        let order = self.order(op, dim, keep, descending);
        (self.gathered(op, dim, &order), order)
    }

    #[track_caller]
    fn order(&self, op: &'static str, dim: isize, keep: Option<isize>, descending: bool) -> Self {
        if self.ndim() == 0 {
            return self.unsqueeze(0).order(op, dim, keep, descending).squeeze();
        }
        let (axis, shape) = (self.axis(op, dim), self.dims());
        let (len, keep) = (shape[axis], keep.unwrap_or(shape[axis] as isize));
        assert!(
            (0..=len as isize).contains(&keep),
            "{op}: axis {axis} of shape {shape:?} does not have {keep} values"
        );
        let rows = self
            .detach()
            .movedim(axis, -1)
            .packed_as(self.dtype().compute().promote(DType::I32))
            .or_panic(op);
        let kept: Dims<usize> =
            rows.dims()[..rows.ndim() - 1].iter().copied().chain([keep as usize]).collect();
        let kernel = Kernel::ArgSort { len, keep: keep as usize, descending };
        let order = self.blank(&kept, DType::I64).and_then(|order| order.written_by(&kernel, &[&rows]));
        order.or_panic(op).movedim(-1, axis).contiguous()
    }

    /// `exp(x) / sum(exp(x))` along an axis, without overflow.
    #[track_caller]
    pub fn softmax(&self, dim: impl Int) -> Self {
        self.normalized_exp("softmax", dim.to_isize(), false)
    }

    /// The logarithm of [`softmax`](Self::softmax), accurate where that is tiny.
    #[track_caller]
    pub fn log_softmax(&self, dim: impl Int) -> Self {
        self.normalized_exp("log_softmax", dim.to_isize(), true)
    }

    #[track_caller]
    pub(crate) fn normalized_exp(&self, op: &'static str, dim: isize, log: bool) -> Self {
        if self.ndim() == 0 {
            return self.unsqueeze(0).normalized_exp(op, dim, log).squeeze();
        }
        let (axis, over) = (self.axis(op, dim), Over::dims(op, self, &dim, true));
        let (len, dtype) = (self.dims()[axis], self.dtype().to_float());
        let result = if self.can_fuse_rows(len) && axis + 1 == self.ndim() {
            self.packed_result(&Kernel::Fused(Fused::Softmax { len, log }), dtype.compute()).or_panic(op)
        } else {
            self.composed_softmax(over, log)
        };
        let result = result.record(op, &[self], &[RESULT], move |backward, _| {
            let (grad, y) = (backward.grad, backward.result());
            if log {
                return Self::apply(
                    op,
                    &table::MINUS_SCALED_EXP,
                    &[grad.arg(), y.arg(), grad.sum_over(over).arg()],
                );
            }
            let expected = Self::sum_of(over, &table::MUL, &[y.arg(), grad.arg()], 1.0);
            Self::apply(op, &table::SCALED_DIFFERENCE, &[grad.arg(), expected.arg(), y.arg()])
        });
        result.to(dtype)
    }

    #[track_caller]
    fn composed_softmax(&self, over: Over, log: bool) -> Self {
        let _paused = pause_recording();
        let x = self.widened();
        if x.numel() == 0 {
            return x.clone();
        }
        let max = x.max_over(over);
        if log {
            let total = Self::sum_of(over, &table::EXP_DIFFERENCE, &[x.arg(), max.arg()], 1.0);
            return (x - max).sub_(total.log());
        }
        let powers = Self::apply(over.op, &table::EXP_DIFFERENCE, &[x.arg(), max.arg()]);
        powers.mul_(powers.sum_over(over).reciprocal())
    }
}
