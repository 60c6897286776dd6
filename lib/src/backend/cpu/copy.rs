//! Copies between any two layouts and dtypes.

use super::tile::{Origins, Tiling, transfer};
use crate::backend::Operand;
use crate::layout::plan::Plan;

pub fn copy(plan: &Plan, operands: &[Operand]) {
    let tiling = Tiling::new(plan);
    let origins = Origins::new(operands, operands[0].array().dtype);
    let [target, source] = [0, 1].map(|operand| origins.tile(operand, &tiling.rows, &tiling.cols));
    tiling.for_groups(1, &|tiles, scratch| {
        for (offsets, extent) in tiles {
            // SAFETY: the launch contract; tiles do not overlap one another.
            unsafe { transfer(target.shifted(offsets[0]), source.shifted(offsets[1]), extent, scratch) };
        }
    });
}
