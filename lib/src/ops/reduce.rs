//! Reductions. Each has three forms: over everything, over some axes, and over some axes that stay as size 1.

use super::apply::{Types, common_shape, operands};
use super::record::{self, pause_recording};
use super::{Arg, Operand as _};
use crate::backend::{self, Fold, Kernel, Operand, Reduction};
use crate::base::error::OrPanic;
use crate::formula::{Formula, table};
use crate::layout::plan::Plan;
use crate::layout::{Dims, Int, Ints, axis_set};
use crate::{DType, Device, Layout, Result, Scalar, Tensor};

/// The axes that an op reduces.
#[derive(Clone, Copy)]
pub(crate) struct Over {
    pub op: &'static str,
    /// One bit for each axis.
    axes: u64,
    keepdim: bool,
}

impl Over {
    pub fn all(op: &'static str) -> Self {
        Self { op, axes: u64::MAX, keepdim: false }
    }

    #[track_caller]
    pub fn dims(op: &'static str, tensor: &Tensor, dims: &dyn Ints, keepdim: bool) -> Self {
        // As in PyTorch, a 0-d tensor can be reduced over its imagined axis.
        let shape = if tensor.ndim() == 0 { &[1] } else { tensor.dims() };
        Self { op, axes: axis_set(dims, shape).or_panic(op), keepdim }
    }

    /// The same axes, kept as size 1.
    pub fn keeping(self) -> Self {
        Self { keepdim: true, ..self }
    }

    pub fn has(self, axis: usize) -> bool {
        self.axes >> axis & 1 == 1
    }

    /// The shape of the result.
    #[inline]
    pub fn shape(self, input: &[usize]) -> Dims<usize> {
        let mut shape = Dims::new();
        for (axis, &size) in input.iter().enumerate().filter(|(axis, _)| self.keepdim || !self.has(*axis)) {
            shape.push(if self.has(axis) { 1 } else { size });
        }
        shape
    }

    /// How many values go into each result.
    pub fn count(self, input: &[usize]) -> usize {
        input.iter().enumerate().filter(|(axis, _)| self.has(*axis)).map(|(_, size)| size).product()
    }

    /// Repeats a result, or its gradient, over the shape of the input.
    fn spread(self, result: &Tensor, input: &[usize]) -> Tensor {
        result.reshape(&*self.keeping().shape(input)).expand(input)
    }
}

macro_rules! reductions {
    ($($(#[$doc:meta])* $all:ident $dim:ident $keepdim:ident ($dims:ident) = $reduce:ident;)*) => {
        impl Tensor {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $all(&self) -> Self {
                self.$reduce(Over::all(stringify!($all)))
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") over `dims`, which are dropped.")]
            #[track_caller]
            pub fn $dim(&self, dims: impl $dims) -> Self {
                self.$reduce(Over::dims(stringify!($dim), self, &reductions!(@list $dims dims), false))
            }

            #[doc = concat!("[`", stringify!($all), "`](Self::", stringify!($all), ") over `dims`, which stay as size 1.")]
            #[track_caller]
            pub fn $keepdim(&self, dims: impl $dims) -> Self {
                self.$reduce(Over::dims(stringify!($keepdim), self, &reductions!(@list $dims dims), true))
            }
        )*}
    };
    (@list Ints $dims:ident) => { $dims };
    (@list Int $dim:ident) => { $dim.to_isize() };
}

pub(super) use reductions;

reductions! {
    /// The sum. Integers and `bool` add up as `i64`.
    sum sum_dim sum_keepdim (Ints) = sum_over;
    /// The product. Integers and `bool` multiply as `i64`.
    prod prod_dim prod_keepdim (Ints) = prod_over;
    /// The mean; `f32` for integers and `bool`.
    mean mean_dim mean_keepdim (Ints) = mean_over;
    /// The sample variance, which divides by `n - 1` as PyTorch does. See [`var_with`](Self::var_with).
    var var_dim var_keepdim (Ints) = sample_var_over;
    /// The square root of [`var`](Self::var).
    std std_dim std_keepdim (Ints) = sample_std_over;
    /// The smallest value; NaN if there is one.
    min min_dim min_keepdim (Ints) = min_over;
    /// The largest value; NaN if there is one.
    max max_dim max_keepdim (Ints) = max_over;
    /// The position of the first smallest value, or NaN, in row-major order.
    argmin argmin_dim argmin_keepdim (Int) = argmin_over;
    /// The position of the first largest value, or NaN, in row-major order.
    argmax argmax_dim argmax_keepdim (Int) = argmax_over;
    /// Whether any element is not zero.
    any any_dim any_keepdim (Ints) = any_over;
    /// Whether no element is zero.
    all all_dim all_keepdim (Ints) = all_over;
    /// The Euclidean length.
    norm norm_dim norm_keepdim (Ints) = norm_over;
    /// `log(sum(exp(x)))`, without overflow.
    logsumexp logsumexp_dim logsumexp_keepdim (Ints) = logsumexp_over;
}

impl Tensor {
    /// The variance over `dims`, dividing by `n - correction`. NumPy's default is a correction of 0.
    #[track_caller]
    pub fn var_with(&self, dims: impl Ints, correction: usize) -> Self {
        self.var_over(Over::dims("var_with", self, &dims, false), correction, false)
    }

    /// The square root of [`var_with`](Self::var_with).
    #[track_caller]
    pub fn std_with(&self, dims: impl Ints, correction: usize) -> Self {
        self.var_over(Over::dims("std_with", self, &dims, false), correction, true)
    }

    /// Launches a reduction of arguments that broadcast to `shape`.
    pub(super) fn reduced(
        over: Over,
        reduction: Reduction,
        dtype: DType,
        args: &[Arg],
        shape: &[usize],
    ) -> Result<Self> {
        let model = args[0].tensor().expect("the first argument is a tensor");
        let result = model.blank(&over.shape(shape), dtype)?;
        if shape.contains(&0) {
            let empty = if reduction.fold == Fold::Sum { 0.0 / reduction.divisor } else { 1.0 };
            result.assign(Operand::Scalar(Scalar::Float(empty)))?;
            return Ok(result);
        }
        let broadcasts = over.keepdim || result.ndim() == 0;
        let kept = if broadcasts { None } else { Some(Layout::contiguous(&over.keeping().shape(shape))?) };
        let operands =
            &operands(result.operand_with(kept.as_ref().unwrap_or(result.layout())), args)[..=args.len()];
        let plan = Plan::new(shape, operands.iter().map(Operand::layout), 1);
        backend::launch(&Kernel::Reduce { reduction, plan }, operands)?;
        Ok(result)
    }

    #[track_caller]
    fn folded(&self, over: Over, fold: Fold, compute: DType, dtype: DType, divisor: f64) -> Self {
        let reduction = Reduction { fold, term: None, compute, divisor };
        Self::reduced(over, reduction, dtype, &[self.arg()], self.dims()).or_panic(over.op)
    }

    /// The sum of a formula over `divisor`, without storing the terms. Its derivatives must not read its value.
    #[track_caller]
    pub(crate) fn sum_of(over: Over, term: &'static Formula, args: &[Arg], divisor: f64) -> Self {
        let types = Types::of(term, args).or_panic(over.op);
        if types.result.is_complex() {
            return divided(&Self::apply(over.op, term, args).sum_over(over), divisor);
        }
        let shape = common_shape(args).or_panic(over.op);
        let compute = if types.result.is_float() { types.compute } else { DType::I64 };
        let reduction = Reduction { fold: Fold::Sum, term: Some(term), compute, divisor };
        let sum = Self::reduced(over, reduction, types.result, args, &shape).or_panic(over.op);
        sum.record_formula(over.op, term, args, move |grad| over.spread(&divided(grad, divisor), &shape))
    }

    /// The dtype of a sum or product.
    pub(super) fn total_dtype(&self) -> DType {
        if self.dtype().is_inexact() { self.dtype() } else { DType::I64 }
    }

    #[track_caller]
    pub(crate) fn sum_over(&self, over: Over) -> Self {
        self.divided_sum(over, self.total_dtype(), 1.0)
    }

    #[track_caller]
    pub(crate) fn mean_over(&self, over: Over) -> Self {
        self.divided_sum(over, self.dtype().to_float(), over.count(self.dims()) as f64)
    }

    #[track_caller]
    fn divided_sum(&self, over: Over, dtype: DType, divisor: f64) -> Self {
        let sum = self.folded(over, Fold::Sum, dtype.compute(), dtype, divisor);
        sum.record(over.op, &[self], &[], move |backward, _| {
            over.spread(&divided(backward.grad, divisor), backward.shape(0))
        })
    }

    /// A view with the reduced axes after the others.
    #[track_caller]
    pub(super) fn reduced_axes_last(&self, over: Over) -> Self {
        let mut order: Dims<usize> = (0..self.ndim()).collect();
        order.sort_by_key(|&axis| over.has(axis));
        if order.is_sorted() { self.shallow_clone() } else { self.permute(&*order) }
    }

    /// Sums a gradient over the axes along which `shape` was broadcast.
    pub(crate) fn sum_to(&self, shape: &[usize]) -> Self {
        if self.dims() == shape {
            return self.shallow_clone();
        }
        let added = self.ndim() - shape.len();
        let stretched =
            (0..self.ndim()).filter(|&axis| axis < added || shape[axis - added] != self.dims()[axis]);
        let axes = stretched.fold(0, |axes, axis| axes | 1 << axis);
        self.sum_over(Over { op: "sum", axes, keepdim: false }).reshape(shape)
    }

    #[track_caller]
    pub(super) fn prod_over(&self, over: Over) -> Self {
        if self.dtype().is_complex() {
            return self.complex_product(over);
        }
        let dtype = self.total_dtype();
        let product = self.folded(over, Fold::Prod, dtype.compute(), dtype, 1.0);
        product.record(over.op, &[self], &[record::input(0)], move |backward, _| {
            // The product of the others, found without dividing by a zero.
            let x = backward.input(0);
            let is_zero = x.eq(0);
            let (nonzero, zeros) = (x.masked_fill(&is_zero, 1), x.masked_fill(&!&is_zero, 0));
            let other_zeros = is_zero.sum_over(over.keeping()) - is_zero.to(DType::I64);
            // With one other zero the derivative is 0, but its own derivative is not, so that zero stays a factor.
            let lone_zero = (zeros.sum_over(over.keeping()) - &zeros) * other_zeros.eq(1) + other_zeros.eq(0);
            over.spread(backward.grad, x.dims()) * (nonzero.prod_over(over.keeping()) / nonzero) * lone_zero
        })
    }

    #[track_caller]
    fn sample_var_over(&self, over: Over) -> Self {
        self.var_over(over, 1, false)
    }

    #[track_caller]
    fn sample_std_over(&self, over: Over) -> Self {
        self.var_over(over, 1, true)
    }

    #[track_caller]
    pub(crate) fn var_over(&self, over: Over, correction: usize, root: bool) -> Self {
        if self.dtype().is_complex() {
            let [re, im] = [self.real(), self.imag()].map(|part| part.var_over(over, correction, root));
            return if root { re.hypot(im) } else { re + im };
        }
        let (x, count) = (self.widened(), over.count(self.dims()));
        let divisor = count.saturating_sub(correction) as f64;
        let mean = |dtype| x.divided_sum(over.keeping(), dtype, count as f64);
        let variance = x.sum_of_squares(root, &|dtype| {
            Self::sum_of(over, &table::SQUARED_DIFFERENCE, &[x.arg(), mean(dtype).arg()], divisor)
        });
        let result = if root { Self::apply(over.op, &table::LENGTH, &[variance.arg()]) } else { variance };
        result.to(self.dtype().to_float())
    }

    /// Calls `sum` with the dtype to add squares in: `f64` where those of `f32` values would overflow or vanish.
    ///
    /// The CPU tries `f32` first. A device cannot look at a result without waiting, so it takes `f64` at once if a
    /// `root` will bring the result back into range.
    #[track_caller]
    fn sum_of_squares(&self, root: bool, sum: &dyn Fn(DType) -> Self) -> Self {
        if self.device() != Device::Cpu {
            return sum(if root { DType::F64 } else { self.dtype() });
        }
        let squares = sum(self.dtype());
        let is_exact =
            |sums: &[f32]| sums.iter().fold(true, |all, sum| all & (1e-30..f32::INFINITY).contains(sum));
        if self.dtype() == DType::F64 || squares.with_slice(is_exact) { squares } else { sum(DType::F64) }
    }

    /// The tensor in the float type that it computes in, for an op of several steps.
    #[track_caller]
    pub(crate) fn widened(&self) -> Self {
        self.to(self.dtype().to_float().compute())
    }

    #[track_caller]
    pub(crate) fn norm_over(&self, over: Over) -> Self {
        if self.dtype().is_complex() {
            return self.abs().norm_over(over);
        }
        let x = self.widened();
        let squares = x.sum_of_squares(true, &|dtype| {
            if dtype == x.dtype() {
                return Self::sum_of(over, &table::SQUARE, &[x.arg()], 1.0);
            }
            // Subtracting a zero of the wider dtype promotes the values without copying them.
            let zero = Self::constant(over.op, &vec![1; x.ndim()], 0.into(), dtype, x.device());
            Self::sum_of(over, &table::SQUARED_DIFFERENCE, &[x.arg(), zero.arg()], 1.0)
        });
        Self::apply(over.op, &table::LENGTH, &[squares.arg()]).to(self.dtype().to_float())
    }

    #[track_caller]
    pub(crate) fn logsumexp_over(&self, over: Over) -> Self {
        let x = self.widened();
        let shift = x.finite_max(over.keeping());
        let sum = Self::sum_of(over.keeping(), &table::EXP_DIFFERENCE, &[x.arg(), shift.arg()], 1.0);
        (sum.log() + shift).reshape(&*over.shape(self.dims())).to(self.dtype().to_float())
    }

    /// The largest value, or 0 if it is not finite, as a constant to subtract before `exp`.
    #[track_caller]
    fn finite_max(&self, over: Over) -> Self {
        if self.numel() == 0 {
            return self.new_zeros(&*over.shape(self.dims()));
        }
        let _paused = pause_recording();
        let max = self.max_over(over);
        max.isfinite().where_(&max, 0)
    }

    #[track_caller]
    fn min_over(&self, over: Over) -> Self {
        self.extreme(over, Fold::Min)
    }

    #[track_caller]
    pub(crate) fn max_over(&self, over: Over) -> Self {
        self.extreme(over, Fold::Max)
    }

    #[track_caller]
    pub(super) fn extreme(&self, over: Over, fold: Fold) -> Self {
        self.check_has_candidates(over);
        let extreme = self.folded(over, fold, self.dtype().compute(), self.dtype(), 1.0);
        extreme.record(over.op, &[self], &[record::input(0) | record::RESULT], move |backward, _| {
            // Ties share the gradient.
            let x = backward.input(0);
            let wins = x.eq(over.spread(&backward.result(), x.dims())) | x.isnan();
            let shares = backward.grad / wins.sum_over(over);
            wins.where_(over.spread(&shares, x.dims()), 0)
        })
    }

    #[track_caller]
    pub(super) fn check_has_candidates(&self, over: Over) {
        let (op, shape) = (over.op, self.dims());
        assert!(
            over.count(shape) > 0,
            "{op}: shape {shape:?} has no elements to choose from along the reduced axes"
        );
    }

    #[track_caller]
    fn argmin_over(&self, over: Over) -> Self {
        self.located(over, Fold::ArgMin)
    }

    #[track_caller]
    fn argmax_over(&self, over: Over) -> Self {
        self.located(over, Fold::ArgMax)
    }

    #[track_caller]
    pub(super) fn located(&self, over: Over, fold: Fold) -> Self {
        self.check_has_candidates(over);
        let values = if over.axes == u64::MAX { self.detach().flatten() } else { self.shallow_clone() };
        values.folded(over, fold, self.dtype().compute(), DType::I64, 1.0)
    }

    #[track_caller]
    fn any_over(&self, over: Over) -> Self {
        self.truth_over(over, Fold::Max)
    }

    #[track_caller]
    fn all_over(&self, over: Over) -> Self {
        self.truth_over(over, Fold::Min)
    }

    #[track_caller]
    fn truth_over(&self, over: Over, fold: Fold) -> Self {
        if self.numel() == 0 {
            let empty = Scalar::Bool(fold == Fold::Min);
            return Self::constant(over.op, &&*over.shape(self.dims()), empty, DType::Bool, self.device());
        }
        self.to(DType::Bool).folded(over, fold, DType::U8, DType::Bool, 1.0)
    }
}

fn divided(grad: &Tensor, divisor: f64) -> Tensor {
    if divisor == 1.0 { grad.shallow_clone() } else { grad / divisor }
}
