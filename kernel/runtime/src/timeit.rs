//! `:timeit`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use tensorbook::host::{self, Bundle};

use crate::present;

const RUNS: usize = 7;
const RUN_TIME: Duration = Duration::from_millis(50);

/// Shows how long `expression` takes.
#[inline]
pub fn timeit<T>(mut expression: impl FnMut() -> T) {
    measure(&mut |calls| {
        for _ in 0..calls {
            // Hiding the closure hides what it captured, so the work cannot be hoisted out.
            black_box(black_box(&mut expression)());
        }
    });
}

#[inline(never)]
fn measure(repeat: &mut dyn FnMut(u64)) {
    let mut time = |calls| {
        host::check_interrupt();
        let start = Instant::now();
        repeat(calls);
        start.elapsed()
    };
    let mut calls = 1;
    while time(calls) < RUN_TIME {
        calls *= 2;
    }
    let mut seconds: Vec<f64> = (0..RUNS).map(|_| time(calls).as_secs_f64() / calls as f64).collect();
    seconds.sort_by(f64::total_cmp);
    let [fastest, median, slowest] = [0, RUNS / 2, RUNS - 1].map(|run| with_unit(seconds[run]));
    present::bundle(Bundle::text(format!(
        "{median} per call (median of {RUNS} runs of {calls} calls; {fastest} to {slowest})"
    )));
}

fn with_unit(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|(scale, _)| seconds >= *scale).unwrap_or((1e-9, "ns"));
    format!("{:.2} {unit}", seconds / scale)
}
