//! Asks for memory before it is needed. A request has no effect that a program can see, so any address will do.

const LINE: usize = 64;

/// Asks for the cache line at an address, to read it.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch cannot fault, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for the cache line at an address, to write it. That also takes it from the caches of other cores.
#[inline(always)]
pub fn prefetch_to_write<T>(address: *const T) {
    // SAFETY: a prefetch cannot fault, and a CPU without this one skips it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for some rows of memory a few lines at a time, so that they arrive while other work is done.
#[derive(Clone, Copy, Default)]
pub struct Prefetcher {
    row: usize,
    next: usize,
    row_bytes: usize,
    pitch: usize,
    rows_left: usize,
    lines_per_step: usize,
    is_for_writing: bool,
}

impl Prefetcher {
    /// For `rows` runs of `len` values that start `pitch` apart.
    #[inline]
    pub fn new<T>(start: *const T, rows: usize, len: usize, pitch: usize) -> Self {
        let (row, row_bytes, pitch) = (start.addr(), len * size_of::<T>(), pitch * size_of::<T>());
        Self { row, next: row / LINE * LINE, row_bytes, pitch, rows_left: rows, ..Self::default() }
    }

    #[inline]
    pub fn for_writing(self) -> Self {
        Self { is_for_writing: true, ..self }
    }

    /// Spreads the requests over this many calls of [`step`](Self::step).
    #[inline]
    pub fn over(self, steps: usize) -> Self {
        let lines = self.rows_left * (self.row_bytes.div_ceil(LINE) + 1);
        Self { lines_per_step: if lines == 0 { 0 } else { lines.div_ceil(steps.max(1)) }, ..self }
    }

    #[inline]
    pub fn lines_per_step(self, lines_per_step: usize) -> Self {
        Self { lines_per_step, ..self }
    }

    /// Asks for all the rest now.
    pub fn finish(self) {
        self.lines_per_step(usize::MAX).step();
    }

    #[inline(always)]
    pub fn step(&mut self) {
        for _ in 0..self.lines_per_step {
            if self.rows_left == 0 {
                return;
            }
            let line = std::ptr::without_provenance::<u8>(self.next);
            if self.is_for_writing {
                prefetch_to_write(line)
            } else {
                prefetch(line)
            }
            self.next += LINE;
            if self.next >= self.row + self.row_bytes {
                self.row += self.pitch;
                (self.next, self.rows_left) = (self.row / LINE * LINE, self.rows_left - 1);
            }
        }
    }
}
