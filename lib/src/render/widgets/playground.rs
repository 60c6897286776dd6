//! Shape, strides and offset on sliders.

use super::controls::Ui;
use super::interact::interact;
use crate::render::Explain;
use crate::{Error, Layout, Result, Tensor};

impl Tensor {
    /// Sliders for a shape, strides and an offset into this tensor's storage, starting from its own. Under
    /// them, [`explain`](Self::explain) draws that view, or says why it would leave the storage.
    pub fn stride_playground(&self) {
        let start = self.detach();
        interact(move |ui| view_from_sliders(&start, ui));
    }
}

fn view_from_sliders(start: &Tensor, ui: &mut Ui) -> Result<Explain> {
    let (slots, first) = (start.slots(), start.layout());
    let rank = ui.slider_at("axes", 0..=first.ndim().max(4), first.ndim());
    let offset = ui.slider_at("offset", 0..=slots.max(first.offset()), first.offset());
    let (mut shape, mut strides) = (Vec::new(), Vec::new());
    for axis in 0..rank {
        let (len, stride) = first.axes().nth(axis).unwrap_or((1, 1));
        let reach = (slots as isize).max(stride.abs());
        shape.push(ui.slider_at(&format!("shape[{axis}]"), 0..=slots.max(len), len));
        strides.push(ui.slider_at(&format!("strides[{axis}]"), -reach..=reach, stride));
    }
    check_inside(&shape, &strides, offset, slots)?;
    Ok(start.try_alias(Layout::within(&shape, &strides, offset, slots)?, false)?.explain())
}

/// Names an element that lies outside the storage, with the sum that puts it there.
fn check_inside(shape: &[usize], strides: &[isize], offset: usize, slots: usize) -> Result<()> {
    if shape.contains(&0) {
        return Ok(());
    }
    for (direction, side) in [(-1, "before the start"), (1, "past the end")] {
        let (mut index, mut sum, mut slot) = (Vec::new(), offset.to_string(), offset as i128);
        for (&len, &stride) in shape.iter().zip(strides) {
            let at = if stride.signum() == direction { len - 1 } else { 0 };
            index.push(at);
            sum += &if stride < 0 { format!(" + {at}*({stride})") } else { format!(" + {at}*{stride}") };
            slot += at as i128 * stride as i128;
        }
        if (direction < 0 && slot < 0) || (direction > 0 && slot >= slots as i128) {
            return Err(Error::new(format!(
                "This layout leaves the storage: element {index:?} would be at slot {sum} = {slot}, {side} of \
                 its {slots} slots."
            )));
        }
    }
    Ok(())
}
