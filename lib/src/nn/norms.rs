//! Group norm and RMS norm.

use crate::formula::table;
use crate::ops::argument::check_devices;
use crate::ops::reduce::Over;
use crate::{Operand, Tensor};

impl Tensor {
    /// Gives each of `groups` runs of channels of `[batch, channels, ..]` mean 0 and variance 1, then multiplies each
    /// channel by its `weight` and adds its `bias`. Either may be `None`. PyTorch's default `eps` is `1e-5`.
    #[track_caller]
    pub fn group_norm<'a>(
        &self,
        groups: usize,
        weight: impl Into<Option<&'a Tensor>>,
        bias: impl Into<Option<&'a Tensor>>,
        eps: f64,
    ) -> Self {
        self.normalized_groups(groups, weight.into(), bias.into(), eps)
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
    pub fn rms_norm<'a>(&self, weight: impl Into<Option<&'a Tensor>>, eps: f64) -> Self {
        self.normalized_rms(weight.into(), eps)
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
        let (x, axes) = (self.widened(), Vec::from_iter(shape.len() - last.len()..shape.len()));
        let over = Over::dims(OP, self, &axes, true);
        let mean_square = Self::sum_of(over, &table::SQUARE, &[x.arg()], over.count(shape) as f64);
        let mut normal = Self::apply(OP, &table::MUL, &[x.arg(), (mean_square + eps).rsqrt().arg()]);
        if let Some(weight) = weight {
            normal = Self::apply(OP, &table::MUL, &[normal.arg(), weight.arg()]);
        }
        normal.to(self.dtype().to_float())
    }
}
