//! Transposes a tile in square blocks that are turned in registers.

use super::strided::{Grid, copy_each};

/// Copies a tile whose source is dense along columns and whose target is dense along rows, unless it is too
/// narrow for a block.
///
/// # Safety
/// As for [`strided::copy`](super::strided::copy).
pub unsafe fn copy<T: Copy>(target: Grid<T>, source: Grid<T>, rows: usize, cols: usize) -> bool {
    // SAFETY: the caller's promise, and each instruction set is used only at its level.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if x86::copy(target, source, rows, cols) {
            return true;
        }
        in_blocks(8, rows, cols, |row, col| copy_each(target, source, row..row + 8, col..col + 8))
    }
}

/// Calls `block` at the corner of each block. The last of a row or column overlaps the one before it.
#[inline(always)]
fn in_blocks(side: usize, rows: usize, cols: usize, block: impl Fn(usize, usize)) -> bool {
    if rows < side || cols < side {
        return false;
    }
    for col in (0..cols).step_by(side) {
        for row in (0..rows).step_by(side) {
            block(row.min(rows - side), col.min(cols - side));
        }
    }
    true
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Grid, in_blocks};
    use crate::base::simd::{Level, level};

    /// Defines a transpose in blocks of as many rows as a register has elements.
    ///
    /// Interleaving each register of the first half with its twin in the second rotates the bits of an element's
    /// place by one, so after `log2(side)` rounds row and column have changed places.
    macro_rules! transposes {
        ($($name:ident $features:literal $side:literal x $register:ty: $interleave:expr;)*) => {$(
            /// # Safety
            /// As for [`copy`](super::copy), on a CPU with the features, and a register must hold `$side` values of `T`.
            #[target_feature(enable = $features)]
            unsafe fn $name<T>(target: Grid<T>, source: Grid<T>, rows: usize, cols: usize) -> bool {
                let interleave = $interleave;
                in_blocks($side, rows, cols, |row, col| {
                    // SAFETY: the block is within both tiles.
                    let load = |line| unsafe { source.at(row, col + line).cast::<$register>().read_unaligned() };
                    let mut lines: [$register; $side] = [load(0); $side];
                    for line in 1..$side {
                        lines[line] = load(line);
                    }
                    for _ in 0..usize::ilog2($side) {
                        let before = lines;
                        for line in 0..$side / 2 {
                            (lines[2 * line], lines[2 * line + 1]) = interleave(before[line], before[line + $side / 2]);
                        }
                    }
                    for (line, values) in lines.into_iter().enumerate() {
                        // SAFETY: as above.
                        unsafe { target.at(row + line, col).cast::<$register>().write_unaligned(values) };
                    }
                })
            }
        )*};
    }

    transposes! {
        bytes "sse2" 16 x __m128i: |a, b| (_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b));
        halves "sse2" 8 x __m128i: |a, b| (_mm_unpacklo_epi16(a, b), _mm_unpackhi_epi16(a, b));
        singles "sse2" 4 x __m128i: |a, b| (_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b));
        singles_avx2 "avx2" 8 x __m256i: |a, b| join(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b));
        doubles_avx2 "avx2" 4 x __m256i: |a, b| join(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
        singles_avx512 "avx512f" 16 x __m512i: |a, b| {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            (_mm512_permutex2var_epi32(a, low, b), _mm512_permutex2var_epi32(a, high, b))
        };
        doubles_avx512 "avx512f" 8 x __m512i: |a, b| {
            let (low, high) = (_mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15));
            (_mm512_permutex2var_epi64(a, low, b), _mm512_permutex2var_epi64(a, high, b))
        };
    }

    /// AVX2 interleaves within each half of a register; this puts the halves in order.
    ///
    /// # Safety
    /// The CPU has AVX2.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn join(low: __m256i, high: __m256i) -> (__m256i, __m256i) {
        (_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high))
    }

    /// Uses the widest block that fits.
    ///
    /// # Safety
    /// As for [`super::copy`].
    pub unsafe fn copy<T>(target: Grid<T>, source: Grid<T>, rows: usize, cols: usize) -> bool {
        let (avx2, avx512) = (level() >= Level::Avx2, level() >= Level::Avx512);
        let run = |transpose: unsafe fn(Grid<T>, Grid<T>, usize, usize) -> bool| {
            // SAFETY: the caller's promise, and the level has the function's features.
            unsafe { transpose(target, source, rows, cols) }
        };
        match size_of::<T>() {
            1 => run(bytes),
            2 => run(halves),
            4 => (avx512 && run(singles_avx512)) || (avx2 && run(singles_avx2)) || run(singles),
            _ => (avx512 && run(doubles_avx512)) || (avx2 && run(doubles_avx2)),
        }
    }
}
