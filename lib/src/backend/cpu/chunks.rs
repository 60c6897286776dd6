//! Lets other parts of the library read every element at the speed of a kernel.

use super::tile::{Extent, Origins, Scratch, Tile, transfer};
use crate::backend::{Array, Operand};
use crate::dtype::Stored;
use crate::layout::plan::{self, Axis, Cursor, Plan};
use crate::storage::Access;
use crate::{DType, Result, parallel};

const CHUNK: usize = super::tile::MAX_TILE / 4;
const CHUNKS_IN_A_GROUP: usize = 16;

/// Folds the elements of a CPU array, converted to `T`, in dense chunks in memory order.
///
/// Groups of chunks are folded in parallel, each from `start()`. The groups do not depend on the number of
/// threads, and their results come back in order. A broadcast element is visited once for each repetition.
pub(crate) fn fold_chunks<T: Stored + bytemuck::Pod, A: Send>(
    array: Array,
    start: impl Fn() -> A + Sync,
    fold: impl Fn(&mut A, &[T]) + Sync,
) -> Result<Vec<A>> {
    let _loan = array.storage.lend(Access::Read)?;
    let Some(chunks) = Chunks::new(array, T::DTYPE) else { return Ok(Vec::new()) };
    let grain = CHUNKS_IN_A_GROUP * CHUNK / chunks.full.len();
    Ok(parallel::map_ranges(plan::count(&chunks.loops), grain, |range| {
        let mut state = start();
        chunks.visit(range, &mut |bytes| fold(&mut state, bytemuck::cast_slice(bytes)));
        state
    }))
}

struct Chunks {
    first: Tile,
    dtype: DType,
    whole: Extent,
    full: Extent,
    loops: Vec<Axis>,
}

impl Chunks {
    fn new(array: Array, dtype: DType) -> Option<Self> {
        let layout = Some(array.layout).filter(|layout| layout.numel() > 0)?;
        let mut loops = Plan::new(layout.shape(), [Some(layout)].into_iter(), 0).axes.into_vec();
        loops.resize(loops.len().max(2), Axis::SINGLE);
        let (cols, rows) = (loops[0], loops[1]);
        let width = cols.size.min(CHUNK);
        let full = Extent { rows: rows.size.min(CHUNK / width), cols: width };
        (loops[0], loops[1]) = (cols.blocks(full.cols), rows.blocks(full.rows));
        let first = Origins::new(&[Operand::Array(array)], dtype).tile(0, &rows, &cols);
        Some(Self { first, dtype, whole: Extent { rows: rows.size, cols: cols.size }, full, loops })
    }

    fn visit(&self, range: std::ops::Range<usize>, visit: &mut dyn FnMut(&[u8])) {
        let mut cursor = Cursor::at(&self.loops, range.start);
        Scratch::with(|scratch| {
            for _ in range {
                let extent = self.full.within(self.whole, cursor.index[1], cursor.index[0]);
                let source = self.first.shifted(cursor.offsets[0]);
                let mut chunk = source;
                if source.dtype != self.dtype || !source.is_packed(extent) {
                    chunk = Tile::packed(scratch.buffer(0), self.dtype, extent.cols);
                    // SAFETY: the array is locked and valid, and the buffer holds a tile.
                    unsafe { transfer(chunk, source, extent, scratch) };
                }
                // SAFETY: the chunk is packed, in the locked array or in the buffer.
                visit(unsafe { std::slice::from_raw_parts(chunk.start, extent.len() * self.dtype.size()) });
                cursor.advance();
            }
        });
    }
}
