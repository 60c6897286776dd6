//! The dense loops of reductions.
//!
//! A tile is folded in its own type, in many lanes at once. Tiles are then combined in `f64` or `i64`, which
//! keeps long sums accurate.

use super::combine::{Arg, Combine, Compute, Max, Min, Prod, Sum};
use super::strided::Grid;
use super::tile::{Extent, Tile};
use crate::DType;
use crate::backend::Fold;
use crate::base::simd::simd;
use crate::formula::Number;

/// The most results that are worked on together.
pub const MAX_WIDTH: usize = 4096;

/// Results so far: the bits of an `f64` or `i64`, and for an arg-reduction where that was found.
pub struct Partials<'a> {
    pub values: &'a mut [u64],
    pub positions: &'a mut [u64],
}

/// Folds a tile into partial results. The number is where the tile starts along the reduced axis.
///
/// # Safety
/// The tile must be valid for the extent, with dense rows of the compute type.
type FoldTile = unsafe fn(&mut Partials, Tile, Extent, usize);

/// The loops for one fold and compute type.
#[derive(Clone, Copy)]
pub struct Folder {
    /// The result of no values.
    pub identity: u64,
    /// One result for each row.
    pub rows: FoldTile,
    /// The same, for a tile that comes from main memory.
    pub streamed_rows: FoldTile,
    /// One result for each column.
    pub columns: FoldTile,
    /// For floats: the finished result of each column, divided by a number, written to a dense run.
    pub whole_columns: unsafe fn(*mut u8, Tile, Extent, f64),
    /// Folds later partial results into earlier ones.
    pub merge: fn(&mut Partials, &Partials),
}

impl Folder {
    pub fn new(fold: Fold, compute: DType) -> Self {
        match (fold, compute) {
            (Fold::Sum, DType::F32) => Self::of::<f32, Sum>(),
            (Fold::Sum, DType::F64) => Self::of::<f64, Sum>(),
            (Fold::Sum, _) => Self::of::<i64, Sum>(),
            (Fold::Prod, DType::F32) => Self::of::<f32, Prod>(),
            (Fold::Prod, DType::F64) => Self::of::<f64, Prod>(),
            (Fold::Prod, _) => Self::of::<i64, Prod>(),
            (Fold::Min, _) => Self::ordered::<Min>(compute),
            (Fold::Max, _) => Self::ordered::<Max>(compute),
            (Fold::ArgMin, _) => Self::ordered::<Arg<Min>>(compute),
            (Fold::ArgMax, _) => Self::ordered::<Arg<Max>>(compute),
        }
    }

    fn ordered<C: Combine>(compute: DType) -> Self {
        match compute {
            DType::U8 => Self::of::<u8, C>(),
            DType::I32 => Self::of::<i32, C>(),
            DType::I64 => Self::of::<i64, C>(),
            DType::F32 => Self::of::<f32, C>(),
            _ => Self::of::<f64, C>(),
        }
    }

    fn of<T: Compute, C: Combine>() -> Self {
        Self {
            identity: bytemuck::cast(C::identity::<T>().widen()),
            rows: fold_rows::<T, C, false>,
            streamed_rows: fold_rows::<T, C, true>,
            columns: if C::LOCATES { locate_in_columns::<T, C> } else { fold_columns::<T, C> },
            whole_columns: finish_columns::<T, C>,
            merge: merge::<T::Wide, C>,
        }
    }
}

/// Combines a value into a partial result, and says whether that changed it.
#[inline(always)]
fn absorb<W: Compute, C: Combine>(partial: &mut u64, value: W) -> bool {
    let before: W = bytemuck::cast(*partial);
    let after = C::combine(before, value);
    *partial = bytemuck::cast(after);
    !after.same(before)
}

/// # Safety
/// The tile must be valid for `extent`, with dense rows of `T`, and `row` must be one of them.
#[inline(always)]
unsafe fn row_of<'a, T>(tile: Tile, row: usize, extent: Extent) -> &'a [T] {
    // SAFETY: the caller gives a valid tile of dense rows.
    unsafe { std::slice::from_raw_parts(Grid::<T>::from(tile).at(row, 0), extent.cols) }
}

/// # Safety
/// The tile must be valid for `extent`, with dense rows of `T`.
unsafe fn fold_rows<T: Compute, C: Combine, const IS_STREAMED: bool>(
    partials: &mut Partials,
    tile: Tile,
    extent: Extent,
    first: usize,
) {
    simd! {
        for row in 0..extent.rows {
            // SAFETY: the caller gives a valid tile of dense rows.
            let values = unsafe { row_of::<T>(tile, row, extent) };
            let result = T::fold_run::<C>(values, IS_STREAMED);
            if absorb::<_, C>(&mut partials.values[row], result.widen()) && C::LOCATES {
                partials.positions[row] = (first + T::position(values, result)) as u64;
            }
        }
    }
}

/// Room for one value of each column, on the stack.
#[inline(always)]
fn columns<T: Copy>(room: &mut [std::mem::MaybeUninit<T>; MAX_WIDTH], cols: usize, value: T) -> &mut [T] {
    let room = &mut room[..cols];
    room.fill(std::mem::MaybeUninit::new(value));
    // SAFETY: it has just been filled.
    unsafe { room.assume_init_mut() }
}

/// # Safety
/// The tile must be valid for `extent`, with dense rows of `T`.
unsafe fn fold_columns<T: Compute, C: Combine>(
    partials: &mut Partials,
    tile: Tile,
    extent: Extent,
    _: usize,
) {
    simd! {
        let mut room = [const { std::mem::MaybeUninit::uninit() }; MAX_WIDTH];
        let results = columns(&mut room, extent.cols, C::identity::<T>());
        // SAFETY: the caller gives a valid tile of dense rows.
        unsafe { combine_rows::<T, C>(results, tile, extent) };
        for (partial, result) in partials.values.iter_mut().zip(results) {
            absorb::<_, C>(partial, result.widen());
        }
    }
}

/// # Safety
/// The tile must be valid for `extent`, with dense rows of `T`. `output` must have room, apart from it, for one row.
unsafe fn finish_columns<T: Compute, C: Combine>(output: *mut u8, tile: Tile, extent: Extent, divisor: f64) {
    simd! {
        // SAFETY: the caller gives a valid tile of dense rows, and room apart from it for a result of each column.
        let results = unsafe {
            let results = std::slice::from_raw_parts_mut(output.cast::<T>(), extent.cols);
            results.fill(C::identity());
            combine_rows::<T, C>(results, tile, extent);
            results
        };
        if divisor != 1.0 {
            results.iter_mut().for_each(|result| *result = T::from_lane(result.lane() / T::Lane::constant(divisor)));
        }
    }
}

/// # Safety
/// The tile must be valid for `extent`, with dense rows of `T`.
#[inline(always)]
unsafe fn combine_rows<T: Compute, C: Combine>(results: &mut [T], tile: Tile, extent: Extent) {
    // SAFETY: the caller gives a valid tile of dense rows.
    let row = |row| unsafe { row_of::<T>(tile, row, extent) };
    for top in (0..extent.rows / 4).map(|block| block * 4) {
        let (a, b, c, d) = (row(top), row(top + 1), row(top + 2), row(top + 3));
        for col in 0..extent.cols {
            let four = C::combine(C::combine(a[col], b[col]), C::combine(c[col], d[col]));
            results[col] = C::combine(results[col], four);
        }
    }
    for rest in extent.rows / 4 * 4..extent.rows {
        for (result, &value) in results.iter_mut().zip(row(rest)) {
            *result = C::combine(*result, value);
        }
    }
}

/// # Safety
/// The tile must be valid for `extent`, with dense rows of `T`.
unsafe fn locate_in_columns<T: Compute, C: Combine>(
    partials: &mut Partials,
    tile: Tile,
    extent: Extent,
    first: usize,
) {
    simd! {
        let mut room = [const { std::mem::MaybeUninit::uninit() }; MAX_WIDTH];
        let mut row_room = [const { std::mem::MaybeUninit::uninit() }; MAX_WIDTH];
        let best = columns(&mut room, extent.cols, C::identity::<T>());
        let best_rows = columns(&mut row_room, extent.cols, 0u32);
        for row in 0..extent.rows {
            // SAFETY: the caller gives a valid tile of dense rows.
            let values = unsafe { row_of::<T>(tile, row, extent) };
            for col in 0..extent.cols {
                let winner = C::combine(best[col], values[col]);
                best_rows[col] = if winner.same(best[col]) { best_rows[col] } else { row as u32 };
                best[col] = winner;
            }
        }
        let (values, positions) = (&mut partials.values[..extent.cols], &mut partials.positions[..extent.cols]);
        for col in 0..extent.cols {
            let wins = absorb::<_, C>(&mut values[col], best[col].widen());
            positions[col] = if wins { first as u64 + u64::from(best_rows[col]) } else { positions[col] };
        }
    }
}

fn merge<W: Compute, C: Combine>(earlier: &mut Partials, later: &Partials) {
    for (at, (partial, &bits)) in earlier.values.iter_mut().zip(&*later.values).enumerate() {
        if absorb::<W, C>(partial, bytemuck::cast(bits)) && C::LOCATES {
            earlier.positions[at] = later.positions[at];
        }
    }
}
