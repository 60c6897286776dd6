//! Any Rust closure as an elementwise op.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::time::Instant;

use crate::base::error::OrPanic;
use crate::base::parallel;
use crate::{DType, Device, Layout, Stored, Tensor};

/// How many elements are timed, to learn what the closure costs.
const TRIAL: usize = 32;
/// How long a task should take, in nanoseconds.
const TASK_TIME: u128 = 20_000;

/// Writes the results for so many valid, aligned inputs to as many aligned outputs that nothing else uses.
type Loop<'a> = &'a (dyn Fn(*mut u8, *const u8, usize) + Sync);

impl Tensor {
    /// Calls a closure on each element, on all cores. The elements are converted to the type that it takes, and the
    /// result has the dtype that it gives.
    ///
    /// It has no gradient. A tensor on a device is copied to the CPU, and the result back.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let bits = Tensor::new([1, 7, 8]).map(|n: i64| n.count_ones() as i32);
    /// assert_eq!(bits.to_vec::<i32>(), [1, 3, 1]);
    /// ```
    #[track_caller]
    pub fn map<T: Stored, U: Stored>(&self, function: impl Fn(T) -> U + Sync) -> Self {
        self.mapped(T::DTYPE, U::DTYPE, &|output, input, len| {
            // SAFETY: the contract of `Loop`, for the two dtypes given beside this closure.
            let (output, input) = unsafe {
                (
                    std::slice::from_raw_parts_mut(output.cast(), len),
                    std::slice::from_raw_parts(input.cast(), len),
                )
            };
            map_slice(output, input, &function);
        })
    }

    #[track_caller]
    fn mapped(&self, from: DType, to: DType, run: Loop) -> Self {
        const OP: &str = "map";
        assert!(
            !self.is_recorded(),
            "{OP}: a closure has no gradient, but {} needs one; detach() it, or write the function with tensor ops",
            self.describe()
        );
        // Comparing makes each `bool` 0 or 1, whatever a foreign writer left.
        let source =
            if from == DType::Bool { self.to(DType::Bool).to(DType::U8).ne(0) } else { self.shallow_clone() };
        let source = source.on_host_as(from).or_panic(OP);
        let result = Layout::contiguous(self.dims())
            .and_then(|layout| Self::allocate(layout, to, Device::Cpu))
            .or_panic(OP);
        let work = |output: &mut [u8], input: &[u8]| {
            let (input, output) = (&input[source.byte_span()], &mut output[..result.nbytes()]);
            let run = |first: usize, output: &mut [u8]| {
                run(output.as_mut_ptr(), input[first * from.size()..].as_ptr(), output.len() / to.size())
            };
            let (trial, rest) = output.split_at_mut(TRIAL.min(self.numel().div_ceil(8)) * to.size());
            let (tried, start) = (trial.len() / to.size(), Instant::now());
            run(0, trial);
            let grain =
                (TASK_TIME * tried as u128 / start.elapsed().as_nanos().max(1)).clamp(1, 1 << 15) as usize;
            // Whole cache lines keep the tasks apart, and their loops aligned.
            let grain = if grain > 64 { grain.next_multiple_of(64) } else { grain };
            parallel::for_chunks(rest, grain * to.size(), &|start, chunk| {
                run(tried + start / to.size(), chunk)
            });
        };
        let done =
            source.raw_storage().read(|input| result.raw_storage().write(|output| work(output, input)));
        done.flatten().and_then(|()| result.moved_to(self.device())).or_panic(OP)
    }
}

/// A function of its own, so that the compiler knows that the slices are apart, and vectorises the loop.
#[inline]
fn map_slice<T: Copy, U>(output: &mut [MaybeUninit<U>], input: &[T], function: &impl Fn(T) -> U) {
    for (result, &value) in output.iter_mut().zip(input) {
        result.write(function(value));
    }
}
