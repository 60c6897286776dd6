//! Runs decompositions and Fourier transforms in `tensorbook-numerics`, with batches spread over the cores.
//!
//! That crate is reached by symbol, so that rustc need not load its dependencies for every notebook cell.
#![allow(unsafe_code)]

#[expect(dead_code, reason = "the other crate makes the statuses")]
mod interface;

use std::sync::Mutex;

pub(crate) use interface::*;

use super::Array;
use crate::Result;
use crate::base::host::check_interrupt;
use crate::base::parallel::{self, SharedPtr};
use crate::storage::{Access, Locks};

#[cfg(feature = "numerics")]
extern crate tensorbook_numerics;

// SAFETY: that crate defines both with these signatures, over the same `interface.rs`.
unsafe extern "Rust" {
    safe fn tensorbook_matrix_job(job: &MatrixJob, arrays: &mut [&mut [u8]; 4]) -> Status;
    safe fn tensorbook_fourier_job(job: &FourierJob, input: &[u8], output: &mut [u8]);
}

/// About how many multiplications are worth handing to another thread.
const GRAIN: usize = 1 << 16;
/// From this many multiplications on, one matrix is shared among threads. Up to 1,024 rows, one is quicker than two.
const THREADED: usize = 1 << 32;

/// The memory of a dense CPU array, cut into equal pieces.
struct Pieces {
    start: SharedPtr<u8>,
    nbytes: usize,
}

impl Pieces {
    fn new(array: &Array, count: usize) -> Self {
        assert!(array.layout.is_dense() && array.storage.device() == crate::Device::Cpu);
        let start = array.storage.as_ptr().wrapping_add(array.layout.span().start * array.dtype.size());
        Self { start: SharedPtr(start), nbytes: array.layout.numel() / count * array.dtype.size() }
    }

    /// # Safety
    /// The array must be locked for writing, and each piece be taken by one thread at a time.
    unsafe fn get_mut<'a>(&self, pieces: std::ops::Range<usize>) -> &'a mut [u8] {
        // SAFETY: the caller's promise; a dense array fills its span.
        unsafe { self.start.slice_mut(pieces.start * self.nbytes..pieces.end * self.nbytes) }
    }
}

/// Runs a routine on each of `count` matrices, and gives the number and the status of the first that fails.
///
/// The arrays are as [`Routine`] lists them, each in a storage of its own.
pub(crate) fn run_matrices(
    mut job: MatrixJob,
    count: usize,
    arrays: &[Array],
) -> Result<Option<(usize, Status)>> {
    check_interrupt();
    let _locks = Locks::new(arrays.iter().map(|array| (array.storage, Access::Write)))?;
    let pieces: [_; 4] = std::array::from_fn(|at| arrays.get(at).map(|array| Pieces::new(array, count)));
    let elements: usize = arrays.iter().map(|array| array.layout.numel() / count).sum();
    let work = elements.saturating_mul(job.rows.min(job.cols));
    job.threads = if count == 1 && work >= THREADED { parallel::num_threads() } else { 1 };
    let failure = Mutex::new(None::<(usize, Status)>);
    // The smallest matrix costs as much as some hundreds of multiplications.
    parallel::for_ranges(count, GRAIN / work.saturating_add(512), &|range| {
        for at in range {
            // SAFETY: the arrays are locked and apart, and so are the ranges.
            let piece = |pieces: &Pieces| unsafe { pieces.get_mut(at..at + 1) };
            let status = tensorbook_matrix_job(
                &job,
                &mut pieces.each_ref().map(|of| of.as_ref().map_or(&mut [][..], piece)),
            );
            if status != Status::Done {
                let mut failure = failure.lock().expect("nothing panics under this lock");
                *failure = failure.filter(|(first, _)| *first < at).or(Some((at, status)));
                return;
            }
        }
    });
    Ok(failure.into_inner().expect("nothing panics under this lock"))
}

/// Transforms each of the `rows` of a contiguous input into a new output.
pub(crate) fn run_transforms(job: FourierJob, rows: usize, input: &[u8], output: Array) -> Result<()> {
    check_interrupt();
    let _locks = Locks::new([(output.storage, Access::Write)].into_iter())?;
    let (pieces, row_bytes) = (Pieces::new(&output, rows), input.len() / rows);
    parallel::for_ranges(rows, GRAIN / 4 / job.len, &|range| {
        let input = &input[range.start * row_bytes..range.end * row_bytes];
        // SAFETY: the output is locked, and the ranges are apart.
        tensorbook_fourier_job(&job, input, unsafe { pieces.get_mut(range) });
    });
    Ok(())
}
