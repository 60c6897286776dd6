//! Copies between any two layouts and dtypes.

use super::GRAIN;
use super::tile::{Origins, Tiling, transfer};
use crate::backend::Operand;
use crate::base::parallel;
use crate::layout::plan::Plan;

pub fn copy(plan: &Plan, operands: &[Operand]) {
    if let ([Operand::Array(target), Operand::Array(source)], [axis]) = (operands, &plan.axes[..])
        && axis.strides[..2] == [1, 1]
    {
        let (to, from) = (target.dtype, source.dtype);
        return parallel::for_ranges(axis.size, 8 * GRAIN / (to.size() + from.size()), &|range| {
            // SAFETY: the launch contract; the ranges are apart.
            unsafe {
                let target = target.first::<u8>().add(range.start * to.size());
                super::cast::convert(
                    target,
                    to,
                    source.first::<u8>().add(range.start * from.size()),
                    from,
                    range.len(),
                );
            }
        });
    }
    let dtype = operands[0].array().dtype;
    let (tiling, origins) = (Tiling::new(plan, dtype.size()), Origins::new(operands, dtype));
    let [target, source] = [0, 1].map(|operand| origins.tile(operand, &tiling.rows, &tiling.cols));
    tiling.for_groups(dtype.size().max(2), &|tiles, scratch| {
        for (offsets, extent) in tiles {
            // SAFETY: the launch contract; tiles do not overlap one another.
            unsafe { transfer(target.shifted(offsets[0]), source.shifted(offsets[1]), extent, scratch) };
        }
    });
}
