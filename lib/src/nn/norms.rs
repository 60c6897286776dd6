//! Group norm and RMS norm, and what layer norm shares with the latter.

use smallvec::SmallVec;

use crate::backend::{Fused, Kernel, RowNorm};
use crate::base::error::OrPanic;
use crate::formula::table;
use crate::ops::argument::check_devices;
use crate::ops::record::input;
use crate::ops::reduce::Over;
use crate::{Operand, OptionalTensor, Result, Tensor, is_grad_enabled};

impl Tensor {
    /// Gives each of `groups` runs of channels of `[batch, channels, ..]` mean 0 and variance 1, then multiplies each
    /// channel by its `weight` and adds its `bias`. Either may be `None`. PyTorch's default `eps` is `1e-5`.
    #[track_caller]
    pub fn group_norm(
        &self,
        groups: usize,
        weight: impl OptionalTensor,
        bias: impl OptionalTensor,
        eps: f64,
    ) -> Self {
        self.normalized_groups(groups, weight.optional(), bias.optional(), eps)
    }

    #[track_caller]
    fn normalized_groups(&self, groups: usize, weight: Option<&Self>, bias: Option<&Self>, eps: f64) -> Self {
        const OP: &str = "group_norm";
        let shape = self.dims();
        assert!(
            groups > 0 && shape.get(1).is_some_and(|channels| channels.is_multiple_of(groups)),
            "{OP}: shape {shape:?} is not [batch, channels, ..] with channels for {groups} equal groups"
        );
        let rows = self.widened().reshape([shape[0], groups, shape[1..].iter().product::<usize>() / groups]);
        let mut normal = rows.layer_norm(None, None, eps).reshape(shape);
        if let Some(weight) = weight {
            normal =
                Self::apply(OP, &table::MUL, &[normal.arg(), self.per_channel(OP, "weight", weight).arg()]);
        }
        if let Some(bias) = bias {
            normal = Self::apply(OP, &table::ADD, &[normal.arg(), self.per_channel(OP, "bias", bias).arg()]);
        }
        normal.to(self.dtype().to_float())
    }

    /// One value for each channel of this `[batch, channels, ..]`, in a shape that broadcasts over it.
    #[track_caller]
    pub(super) fn per_channel(&self, op: &str, name: &str, values: &Self) -> Self {
        assert!(
            self.dims().get(1..2) == Some(values.dims()),
            "{op}: the {name} has shape {:?}, not one value for each channel of shape {:?}",
            values.dims(),
            self.dims()
        );
        values.reshape([values.dims(), &vec![1; self.ndim() - 2]].concat())
    }

    /// Divides the last axes by their root mean square, then multiplies by `weight`. That says how many axes; with
    /// `None` it is the last one. `eps` is added to the mean square.
    #[track_caller]
    pub fn rms_norm(&self, weight: impl OptionalTensor, eps: f64) -> Self {
        self.normalized_rms(weight.optional(), eps)
    }

    #[track_caller]
    fn normalized_rms(&self, weight: Option<&Self>, eps: f64) -> Self {
        const OP: &str = "rms_norm";
        check_devices(OP, [Some(self), weight].into_iter().flatten());
        let shape = self.dims();
        let last = weight.map_or(&shape[self.axis(OP, -1)..], Self::dims);
        assert!(
            !last.is_empty() && shape.ends_with(last),
            "{OP}: the weight must have the last axes of shape {shape:?}, not {last:?}"
        );
        self.normalized_rows(OP, last.len(), [weight, None], eps, false)
    }

    /// Layer norm, or if it is not centered RMS norm, over so many of the last axes.
    #[track_caller]
    pub(super) fn normalized_rows(
        &self,
        op: &'static str,
        axes: usize,
        [weight, bias]: [Option<&Self>; 2],
        eps: f64,
        is_centered: bool,
    ) -> Self {
        let (shape, dtype) = (self.dims(), self.dtype().to_float());
        let (outer, last) = shape.split_at(shape.len() - axes);
        let norm = RowNorm { len: last.iter().product(), eps, is_centered };
        let rows = self.widened().reshape([outer, &[norm.len]].concat()).contiguous();
        let is_recorded = [Some(self), weight, bias].into_iter().flatten().any(Self::is_recorded);
        if weight.is_some() && !is_recorded && rows.can_fuse_rows(norm.len) {
            let fused = || {
                let packed =
                    [weight, bias].into_iter().flatten().map(|values| values.packed_as(rows.dtype()));
                let packed = packed.collect::<Result<SmallVec<[Self; 2]>>>()?;
                let operands: SmallVec<[&Self; 3]> = [&rows].into_iter().chain(&packed).collect();
                rows.blank(shape, rows.dtype())?
                    .written_by(&Kernel::Fused(Fused::Standardize(norm)), &operands)
            };
            return fused().or_panic(op).record_copy(op, self).to(dtype);
        }
        let standard = rows.standardized(op, norm).reshape(shape);
        if weight.or(bias).is_none() {
            return standard.to(dtype);
        }
        let args = [standard.arg(), weight.map_or(1.arg(), Self::arg), bias.map_or(0.arg(), Self::arg)];
        Self::apply(op, &table::MUL_ADD, &args).to(dtype)
    }

    /// The rows are contiguous.
    #[track_caller]
    fn standardized(&self, op: &'static str, norm: RowNorm) -> Self {
        if !self.can_fuse_rows(norm.len) {
            return self.composed_standard(op, norm).0;
        }
        let standard = self.packed_result(&Kernel::Fused(Fused::Standardize(norm)), self.dtype());
        standard.or_panic(op).record(op, &[self], &[input(0)], move |backward, _| {
            let (grad, x) = (backward.grad, backward.input(0));
            if is_grad_enabled() {
                let (y, scale) = x.composed_standard(op, norm);
                let centered =
                    if norm.is_centered { grad - grad.mean_keepdim(-1) } else { grad.shallow_clone() };
                return (centered - &y * (grad * &y).mean_keepdim(-1)) * scale;
            }
            let kernel = Kernel::Fused(Fused::StandardizeGradient(norm));
            x.blank(x.dims(), x.dtype())
                .and_then(|derivative| derivative.written_by(&kernel, &[&x, &grad.contiguous()]))
                .or_panic(op)
        })
    }

    /// The standardized rows, and what each was multiplied by.
    #[track_caller]
    fn composed_standard(&self, op: &'static str, norm: RowNorm) -> (Self, Self) {
        let over = Over::dims(op, self, &-1, true);
        if !norm.is_centered {
            let scale =
                (Self::sum_of(over, &table::SQUARE, &[self.arg()], norm.len as f64) + norm.eps).rsqrt();
            return (Self::apply(op, &table::MUL, &[self.arg(), scale.arg()]), scale);
        }
        let (mean, scale) = (self.mean_keepdim(-1), (self.var_over(over, 0, false) + norm.eps).rsqrt());
        (Self::apply(op, &table::SCALED_DIFFERENCE, &[self.arg(), mean.arg(), scale.arg()]), scale)
    }
}
