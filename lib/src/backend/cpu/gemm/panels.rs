//! Products that are summed in `f32` and converted on the way out: those of half precision, and those of a large
//! `f32` matrix with a small one.
//!
//! The right matrix is packed, a panel at a time. The left one is read once for each panel, where it lies if it can be.

use std::ops::Range;

use half::{bf16, f16};

use super::dots::Streamed;
use super::tiles::{Batch, StreamingLeft, tile_cols};
use super::{Product, Sizes, pieces};
use crate::backend::cpu::prefetch::Prefetcher;
use crate::backend::cpu::strided::{Grid, copy_grid};
use crate::backend::cpu::tile::{Extent, MAX_TILE, Scratch, Tile, transfer};
use crate::backend::cpu::view::even_piece;
use crate::backend::cpu::workspace::{odd_lines, with_buffers};
use crate::base::simd::{has_bf16, simd};
use crate::{DType, Element};

/// The words of four bytes in a panel, which stays in the second-level cache.
const PANEL_WORDS: usize = 96 << 10;
/// The most depth in a panel, in words.
const PANEL_DEPTH: usize = PANEL_WORDS / 64;
/// The rows of the left matrix that are converted, and whose results are written out, at a time.
const BAND_ROWS: usize = 48;

/// `output = left * right`, all of one dtype. Each input has dense rows or dense columns.
#[derive(Clone, Copy)]
pub struct Matrices {
    pub output: Tile,
    pub left: Tile,
    pub right: Tile,
    pub sizes: Sizes,
}

impl Matrices {
    /// The same product, as `outputᵀ = rightᵀ * leftᵀ`.
    pub fn transposed(self) -> Self {
        let (left, right) = (self.right.transposed(), self.left.transposed());
        Self { output: self.output.transposed(), left, right, sizes: self.sizes.transposed() }
    }

    /// The product for a block of the result.
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self {
            output: self.output.corner(rows.start, cols.start),
            left: self.left.corner(rows.start, 0),
            right: self.right.corner(0, cols.start),
            sizes: Sizes { rows: rows.len(), cols: cols.len(), ..self.sizes },
        }
    }

    /// For `F32`, `F16` and `BF16`. The output may have any strides.
    ///
    /// # Safety
    /// The matrices must be valid for their sizes, and the output must overlap no input.
    pub unsafe fn by_panels(&self) {
        // SAFETY: the caller's promise.
        Scratch::with(|scratch| unsafe {
            match self.right.dtype {
                DType::F16 if self.sizes.has_few_rows() => self.with_few_rows::<f16>(scratch),
                DType::BF16 if self.sizes.has_few_rows() => self.with_few_rows::<bf16>(scratch),
                _ => self.with_many_rows(scratch),
            }
        });
    }

    /// Widens the left matrix first, and the right one, of `S`, in registers.
    ///
    /// # Safety
    /// As for [`by_panels`](Self::by_panels).
    unsafe fn with_few_rows<S: Element>(&self, scratch: &Scratch) {
        let Sizes { rows, cols, depth } = self.sizes;
        let (left_pitch, pitch) = (odd_lines::<f32>(depth), odd_lines::<f32>(cols));
        with_buffers([rows * left_pitch, rows * pitch], |[left, sums]: [&mut [f32]; 2]| {
            let (left, sums) = (singles(left, left_pitch), singles(sums, pitch));
            let product: Product<f32, S> = Product {
                output: sums.into(),
                left: left.into(),
                right: self.right.into(),
                sizes: self.sizes,
                accumulate: false,
            };
            // SAFETY: the caller's promise, and the buffers have these sizes.
            unsafe {
                convert(left, self.left, Extent { rows, cols: depth }, scratch);
                if self.right.row_stride == 1 {
                    product.by_dots(Streamed)
                } else {
                    product.by_streaming()
                }
                convert(self.output, sums, Extent { rows, cols }, scratch);
            }
        });
    }

    /// # Safety
    /// As for [`by_panels`](Self::by_panels).
    unsafe fn with_many_rows(&self, scratch: &Scratch) {
        let Sizes { rows, cols, depth } = self.sizes;
        // With bf16 instructions, a word holds two steps of the depth.
        let per_word = if self.left.dtype == DType::BF16 && has_bf16() { 2 } else { 1 };
        let (strip, all_words) = (tile_cols::<f32>(), depth.div_ceil(per_word));
        let most_words = even_piece(all_words, PANEL_DEPTH);
        let width = ((PANEL_DEPTH / most_words).min(4) * 64).min(cols.next_multiple_of(strip));
        let (left_pitch, pitch) = (odd_lines::<f32>(most_words), odd_lines::<f32>(width));
        // Sums are kept for all rows only if a later panel adds to them.
        let kept_rows = if most_words < all_words { rows } else { BAND_ROWS };
        let lens = [most_words * width, BAND_ROWS * left_pitch, kept_rows * pitch];
        with_buffers(lens, |[panel, packed_left, sums]: [&mut [f32]; 3]| {
            let (panel, packed_left, sums) =
                (singles(panel, strip), singles(packed_left, left_pitch), singles(sums, pitch));
            for cols in pieces(cols, width) {
                for steps in pieces(depth, most_words * per_word) {
                    let words = steps.len().div_ceil(per_word);
                    let source = self.right.corner(steps.start, cols.start);
                    // SAFETY: the caller's promise, and the buffer has room for a panel.
                    unsafe {
                        pack_panel(
                            panel,
                            source,
                            Extent { rows: steps.len(), cols: cols.len() },
                            per_word,
                            scratch,
                        )
                    };
                    for band in pieces(rows, BAND_ROWS) {
                        let (sums, left) = (
                            sums.corner(band.start % kept_rows, 0),
                            self.left.corner(band.start, steps.start),
                        );
                        let sizes = Sizes { rows: band.len(), cols: cols.len(), depth: words };
                        // SAFETY: the caller's promise, and the buffers have room for a band.
                        unsafe {
                            let extent = Extent { rows: band.len(), cols: steps.len() };
                            let left = rows_of_words(packed_left, left, extent, per_word, scratch);
                            let product = Product {
                                output: sums.into(),
                                left,
                                right: panel.into(),
                                sizes,
                                accumulate: steps.start > 0,
                            };
                            let output = self.output.corner(band.start, cols.start);
                            let extent = Extent { rows: band.len(), cols: cols.len() };
                            let ahead = (steps.end == depth && words >= 64)
                                .then(|| lines_of(output, extent).for_writing());
                            let batch = Batch { ahead: ahead.as_ref(), ..Batch::ONE };
                            match per_word {
                                #[cfg(target_arch = "x86_64")]
                                2 => {
                                    super::tiles::by_bf16_pairs(&product, StreamingLeft, strip * words, batch)
                                }
                                _ => product.by_tiles(StreamingLeft, strip * words, batch),
                            }
                            if steps.end == depth {
                                convert(output, sums, extent, scratch);
                            }
                        }
                    }
                }
            }
        });
    }
}

/// A buffer as rows that start `pitch` apart.
fn singles(buffer: &mut [f32], pitch: usize) -> Tile {
    Tile::packed(buffer.as_mut_ptr().cast(), DType::F32, pitch)
}

/// Asks for a tile of dense rows or dense columns.
fn lines_of(tile: Tile, Extent { rows, cols }: Extent) -> Prefetcher {
    let (count, len, pitch) =
        if tile.col_stride == 1 { (rows, cols, tile.row_stride) } else { (cols, rows, tile.col_stride) };
    Prefetcher::new(tile.start, count, len * tile.dtype.size(), pitch.unsigned_abs() * tile.dtype.size())
}

/// As [`transfer`], for any size.
///
/// # Safety
/// Both tiles must be valid for `extent`, and must not overlap.
unsafe fn convert(target: Tile, source: Tile, extent: Extent, scratch: &Scratch) {
    let width = extent.cols.min(MAX_TILE / extent.rows.min(64));
    for rows in pieces(extent.rows, MAX_TILE / width) {
        for cols in pieces(extent.cols, width) {
            let [target, source] = [target, source].map(|tile| tile.corner(rows.start, cols.start));
            // SAFETY: the caller's promise, and the piece is no larger than a tile.
            unsafe { transfer(target, source, Extent { rows: rows.len(), cols: cols.len() }, scratch) };
        }
    }
}

/// Rows of bf16 values as rows of pairs, if they lie that way.
fn as_pairs(tile: Tile, cols: usize) -> Option<Grid<f32>> {
    let is_even = tile.row_stride % 2 == 0 && cols.is_multiple_of(2) && tile.start.addr().is_multiple_of(4);
    (tile.col_stride == 1 && is_even).then_some(Grid {
        start: tile.start.cast(),
        row_stride: tile.row_stride / 2,
        col_stride: 1,
    })
}

/// Dense rows of words for a band of the left matrix: the band itself, or else a copy in `buffer`.
///
/// # Safety
/// The band must be valid for `extent`, and the buffer must have room for its words.
unsafe fn rows_of_words(
    buffer: Tile,
    band: Tile,
    extent: Extent,
    per_word: usize,
    scratch: &Scratch,
) -> Grid<f32> {
    if band.dtype == DType::F32 && band.col_stride == 1 {
        return band.into();
    }
    if per_word == 2
        && let Some(pairs) = as_pairs(band, extent.cols)
    {
        return pairs;
    }
    let halves = Tile { dtype: DType::BF16, row_stride: 2 * buffer.row_stride, ..buffer };
    // SAFETY: the caller's promise; an odd row leaves half a word, which gets a zero.
    unsafe {
        convert(if per_word == 2 { halves } else { buffer }, band, extent, scratch);
        if !extent.cols.is_multiple_of(per_word) {
            (0..extent.rows).for_each(|row| *halves.corner(row, extent.cols).start.cast::<u16>() = 0);
        }
    }
    buffer.into()
}

/// Copies part of the right matrix to strips as wide as the rows of `panel`, one after another.
///
/// # Safety
/// The source must be valid for `extent`, and the panel must have room for the words of its strips.
unsafe fn pack_panel(panel: Tile, source: Tile, extent: Extent, per_word: usize, scratch: &Scratch) {
    // Short pieces of many rows are too scattered for the CPU to foresee, so the next few rows are asked for.
    let (words, slab) =
        (extent.rows.div_ceil(per_word), if source.col_stride == 1 { 16 } else { extent.rows });
    for rows in pieces(extent.rows, slab) {
        if rows.end < extent.rows {
            lines_of(source.corner(rows.end + slab, 0), Extent { rows: slab, ..extent }).finish();
        }
        for cols in pieces(extent.cols, panel.row_stride as usize) {
            let target = panel.corner(rows.start / per_word, cols.start * words);
            let part = Extent { rows: rows.len(), cols: cols.len() };
            // SAFETY: the caller's promise.
            unsafe { pack(target, source.corner(rows.start, cols.start), part, per_word, scratch) };
        }
    }
}

/// Copies part of a strip to dense rows of words.
///
/// # Safety
/// The source must be valid for `extent`, and the target must have room for its words.
unsafe fn pack(target: Tile, source: Tile, extent: Extent, per_word: usize, scratch: &Scratch) {
    let Extent { rows, cols } = extent;
    // SAFETY: the caller's promise.
    unsafe {
        if per_word == 1 {
            return convert(target, source, extent, scratch);
        }
        if let Some(pairs) = as_pairs(source.transposed(), rows) {
            return copy_grid(target.into(), pairs.transposed(), Extent { rows: rows / 2, cols });
        }
    }
    let (target, source): (Grid<u32>, Grid<u16>) = (target.into(), source.into());
    simd! {
        for word in 0..rows.div_ceil(2) {
            // The last word of an odd depth has one value, and a zero.
            let (low, high) = (source.at(2 * word, 0), source.at((2 * word + 1).min(rows - 1), 0));
            let mask = if 2 * word + 1 < rows { u32::MAX } else { 0xffff };
            // SAFETY: the caller's promise.
            unsafe {
                for (col, pair) in (0..).zip(std::slice::from_raw_parts_mut(target.at(word, 0), cols)) {
                    let at = col * source.col_stride;
                    *pair = (u32::from(*low.offset(at)) | u32::from(*high.offset(at)) << 16) & mask;
                }
            }
        }
    }
}
