//! Distinct values, membership, and searching in sorted values.

use crate::backend::cpu::series::{self, with_ordered};
use crate::base::error::OrPanic;
use crate::layout::Int;
use crate::ops::argument::check_devices;
use crate::ops::{Arg, Operand};
use crate::{DType, Tensor};

impl Tensor {
    /// The distinct values in ascending order, as a vector. All NaNs count as one value, which comes last.
    #[track_caller]
    pub fn unique(&self) -> Self {
        self.distinct("unique", false).0
    }

    /// The [`unique`](Self::unique) values, and how often each occurs.
    #[track_caller]
    pub fn unique_counts(&self) -> (Self, Self) {
        self.distinct("unique_counts", true)
    }

    /// The [`unique`](Self::unique) values, and the position among them of each element.
    #[track_caller]
    pub fn unique_inverse(&self) -> (Self, Self) {
        const OP: &str = "unique_inverse";
        let values = self.distinct(OP, false).0;
        let inverse = values.searched(OP, self.arg(), false);
        (values, inverse)
    }

    /// The [`unique`](Self::unique) values, the row-major position at which each first occurs, the position among
    /// them of each element, and their counts.
    #[track_caller]
    pub fn unique_all(&self) -> (Self, Self, Self, Self) {
        const OP: &str = "unique_all";
        let (values, counts) = self.distinct(OP, true);
        let inverse = values.searched(OP, self.arg(), false);
        let positions = Self::arange(self.numel()).to(self.device());
        let firsts = counts.scatter_reduce_with(0, inverse.flatten(), positions, "amin", false);
        (values, firsts, inverse, counts)
    }

    /// The values and their counts, which are left empty on the CPU unless they are `counted`.
    #[track_caller]
    fn distinct(&self, op: &'static str, counted: bool) -> (Self, Self) {
        if self.is_on_host() {
            return with_ordered!(self.ordered_dtype(), T => {
                let (values, counts) = self.read_as(op, |values: &[T]| series::unique(values, counted));
                let lens = [values.len(), counts.len()];
                (Self::from_vec(values, lens[0]).to(self.dtype()), Self::from_vec(counts, lens[1]))
            });
        }
        let sorted = self.detach().flatten().sort(0).0;
        if sorted.numel() == 0 {
            return (sorted.clone(), sorted.to(DType::I64));
        }
        let starts = sorted.starts_of_runs().set_positions(op);
        let counts = Self::cat([&starts, &starts.new_full(1, self.numel())], 0).diff(0);
        (sorted.selected(op, 0, &starts), counts)
    }

    /// The distinct slices along an axis, such as the rows for `dim` 0, in lexical order.
    #[track_caller]
    pub fn unique_dim(&self, dim: impl Int) -> Self {
        self.distinct_slices(dim.to_isize())
    }

    #[track_caller]
    fn distinct_slices(&self, dim: isize) -> Self {
        const OP: &str = "unique_dim";
        let (axis, values) = (self.axis(OP, dim), self.detach());
        let len = self.dims()[axis];
        if len == 0 {
            return values.clone();
        }
        // Each column in turn refines the ranks that the columns before it gave to the slices.
        let mut ranks = Self::constant(OP, &len, 0.into(), DType::I64, self.device());
        for column in values.movedim(axis, -1).reshape([self.numel() / len, len]).unbind(0) {
            ranks = (ranks * len + column.unique_inverse().1).unique_inverse().1;
        }
        values.selected(OP, axis as isize, &ranks.unique_all().1)
    }

    /// Where an element equals one of `set`, which may have any shape. NaN equals nothing.
    #[track_caller]
    pub fn isin(&self, set: impl AsRef<Tensor>) -> Self {
        self.members(set.as_ref())
    }

    #[track_caller]
    fn members(&self, set: &Self) -> Self {
        const OP: &str = "isin";
        check_devices(OP, [self, set]);
        if set.numel() == 0 {
            return Self::constant(OP, &self.dims(), false.into(), DType::Bool, self.device());
        }
        let dtype = self.compared_dtype(set.arg());
        if dtype.is_integer()
            && self.is_on_host()
            && let Some(bounds @ [least, greatest]) = set.read_as(OP, series::bounds)
            && greatest.abs_diff(least) <= 8 * (self.numel() + set.numel()) as u64
        {
            let flags = self.read_as(OP, |values| {
                set.read_as(OP, |set| {
                    Self::written(OP, self.dims(), |flags| series::members(flags, values, set, bounds))
                })
            });
            return Self::from_storage(flags.raw_storage().clone(), DType::Bool, flags.layout().clone())
                .or_panic(OP);
        }
        let (values, set) = (self.detach().to(dtype), set.to(dtype).distinct(OP, false).0);
        // Searching all but the last value gives only positions that are in the set.
        let nearest = set.narrow(0, 0, set.numel() - 1).searched(OP, values.arg(), false);
        set.taken(OP, 0, &nearest).eq(values)
    }

    /// Where each of `values` would go in this sorted vector, before any equal ones. NaN comes last.
    ///
    /// With more axes, each sorted row is searched for the same row of `values`.
    #[track_caller]
    pub fn searchsorted(&self, values: impl Operand) -> Self {
        self.searched("searchsorted", values.arg(), false)
    }

    /// As [`searchsorted`](Self::searchsorted), but after any equal ones.
    #[track_caller]
    pub fn searchsorted_right(&self, values: impl Operand) -> Self {
        self.searched("searchsorted_right", values.arg(), true)
    }

    /// For each element, how many of the sorted `boundaries` are less than it.
    #[track_caller]
    pub fn bucketize(&self, boundaries: impl AsRef<Tensor>) -> Self {
        boundaries.as_ref().searched("bucketize", self.arg(), false)
    }

    /// A dtype that holds this tensor's values and the other's without rounding any together.
    fn compared_dtype(&self, other: Arg) -> DType {
        match (self.dtype().is_float(), other) {
            (true, Arg::Scalar(_)) => self.ordered_dtype(),
            (is_float, _) if is_float != other.dtype().is_float() => DType::F64,
            _ => self.ordered_dtype().promote(other.dtype().compute()),
        }
    }

    #[track_caller]
    fn searched(&self, op: &'static str, values: Arg, right: bool) -> Self {
        let dtype = self.compared_dtype(values);
        let values = match values {
            Arg::Scalar(value) => Self::constant(op, &[], value, dtype, self.device()),
            Arg::Tensor(values) => values.shallow_clone(),
        };
        check_devices(op, [self, &values]);
        let shape = values.dims();
        let Some((&len, rows)) = self.dims().split_last() else {
            panic!("{op}: a 0-d tensor has no axis to search")
        };
        assert!(
            rows.is_empty() || shape.split_last().is_some_and(|(_, theirs)| theirs == rows),
            "{op}: sorted rows of shape {:?} and values of shape {shape:?} must differ only in the last axis",
            self.dims()
        );
        if len == 0 || values.numel() == 0 {
            return Self::constant(op, &shape, 0.into(), DType::I64, self.device());
        }
        if self.is_on_host() {
            return with_ordered!(dtype, T => self.read_as(op, |sorted: &[T]| values.read_as(op, |values| {
                Self::written(op, shape, |output| series::searchsorted(output, sorted, len, values, right))
            })));
        }
        let count = self.numel() / len;
        let as_rows = |tensor: &Self| tensor.detach().to(dtype).reshape((count, -1));
        as_rows(self).bisected(op, &as_rows(&values), right).with_shape(op, shape)
    }

    /// Searches the rows of a matrix for all the values at once, halving the range with each gather.
    #[track_caller]
    fn bisected(&self, op: &'static str, values: &Self, right: bool) -> Self {
        let is_nan = values.isnan();
        let precedes = |positions: &Self| {
            let known = self.gathered(op, 1, positions);
            if right { known.le(values) | &is_nan } else { known.lt(values) | (&is_nan & !known.isnan()) }
        };
        let mut starts = Self::constant(op, &values.dims(), 0.into(), DType::I64, self.device());
        let mut len = self.dims()[1];
        while len > 1 {
            let middles = &starts + len / 2;
            starts = precedes(&middles).where_(&middles, starts);
            len -= len / 2;
        }
        precedes(&starts) + starts
    }
}
