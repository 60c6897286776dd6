//! Fourier transforms of rows, with a cache of plans.

use std::any::Any;
use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftNum, FftPlanner};

use crate::interface::{FourierJob, Transform};

/// A plan has tables as long as its signal, so only the latest few are kept.
const CACHED_PLANS: usize = 16;
/// A thread keeps its working memory up to this many words, which spares the next transform the page faults.
const KEPT_WORDS: usize = 1 << 23;

enum Plan<T> {
    Complex(Arc<dyn Fft<T>>),
    FromReal(Arc<dyn RealToComplex<T>>),
    ToReal(Arc<dyn ComplexToReal<T>>),
}

pub fn run<T: FftNum + Pod>(job: &FourierJob, input: &[u8], output: &mut [u8]) {
    const FITS: &str = "the buffers have the plan's lengths";
    let (len, bins) = (job.len, job.len / 2 + 1);
    match &*plan::<T>(job) {
        Plan::Complex(plan) => with_buffers(0, plan.get_inplace_scratch_len(), |_: &mut [T], scratch| {
            output.copy_from_slice(input);
            plan.process_with_scratch(cast_slice_mut(output), scratch);
        }),
        Plan::FromReal(plan) => with_buffers(len, plan.get_scratch_len(), |signal: &mut [T], scratch| {
            let rows = cast_slice(input).chunks_exact(len);
            for (row, spectrum) in rows.zip(cast_slice_mut(output).chunks_exact_mut(bins)) {
                signal.copy_from_slice(row);
                plan.process_with_scratch(signal, spectrum, scratch).expect(FITS);
            }
        }),
        Plan::ToReal(plan) => {
            with_buffers(bins, plan.get_scratch_len(), |spectrum: &mut [Complex<T>], scratch| {
                let rows = cast_slice(input).chunks_exact(bins);
                for (row, signal) in rows.zip(cast_slice_mut(output).chunks_exact_mut(len)) {
                    spectrum.copy_from_slice(row);
                    // A real signal has no such parts. NumPy ignores them, where realfft would refuse.
                    spectrum[0].im = T::zero();
                    if len.is_multiple_of(2) {
                        spectrum[bins - 1].im = T::zero();
                    }
                    plan.process_with_scratch(spectrum, signal, scratch).expect(FITS);
                }
            })
        }
    }
    if job.scale != 1.0 {
        let scale = T::from_f64(job.scale).expect("a float");
        for value in cast_slice_mut::<u8, T>(output) {
            *value = *value * scale;
        }
    }
}

fn plan<T: FftNum>(job: &FourierJob) -> Arc<Plan<T>> {
    type Entry = ((Transform, bool, usize), Arc<dyn Any + Send + Sync>);
    static PLANS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    let (key, len) = ((job.transform, job.is_double, job.len), job.len);
    let mut plans = PLANS.lock().unwrap_or_else(PoisonError::into_inner);
    let plan = match plans.iter().position(|(known, _)| *known == key) {
        Some(at) => plans.remove(at).1,
        None => Arc::new(match job.transform {
            Transform::Forward => Plan::<T>::Complex(FftPlanner::new().plan_fft_forward(len)),
            Transform::Inverse => Plan::Complex(FftPlanner::new().plan_fft_inverse(len)),
            Transform::FromReal => Plan::FromReal(RealFftPlanner::new().plan_fft_forward(len)),
            Transform::ToReal => Plan::ToReal(RealFftPlanner::new().plan_fft_inverse(len)),
        }),
    };
    plans.insert(0, (key, plan.clone()));
    plans.truncate(CACHED_PLANS);
    plan.downcast().expect("the key has the precision")
}

/// Lends two buffers of these lengths, which start on cache lines.
fn with_buffers<A: Pod, B: Pod>(first: usize, second: usize, body: impl FnOnce(&mut [A], &mut [B])) {
    thread_local!(static WORDS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) });
    let (first, second, mut words) = (first * size_of::<A>(), second * size_of::<B>(), WORDS.take());
    words.resize(words.len().max((first + second) / 8 + 17), 0);
    let bytes = cast_slice_mut::<u64, u8>(&mut words);
    let start = bytes.as_ptr().addr().wrapping_neg() % 64;
    let (a, b) = bytes[start..].split_at_mut(first.next_multiple_of(64));
    body(cast_slice_mut(&mut a[..first]), cast_slice_mut(&mut b[..second]));
    if words.len() <= KEPT_WORDS {
        WORDS.set(words);
    }
}
