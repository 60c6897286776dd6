//! Times matrix products beside the `gemm` crate, with its AVX-512 kernels, on all cores.
//!
//! `cargo run --release --manifest-path tests/bench/gemm/Cargo.toml`

use std::time::{Duration, Instant};

use tensorbook::prelude::*;

/// The quickest of 15 samples, after the other library's threads have gone to sleep.
fn seconds(calls: usize, mut call: impl FnMut()) -> f64 {
    std::thread::sleep(Duration::from_millis(20));
    let mut sample = || {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        start.elapsed().as_secs_f64() / calls as f64
    };
    (0..15).map(|_| sample()).fold(f64::INFINITY, f64::min)
}

fn compare([rows, depth, cols]: [usize; 3], is_transposed: bool) {
    let left = Tensor::randn([rows, depth]);
    let right = if is_transposed { Tensor::randn([cols, depth]).t() } else { Tensor::randn([depth, cols]) };
    let (output, strides) = (left.new_zeros([rows, cols]), right.strides());
    let calls = ((1 << 24) / (rows * depth * cols)).clamp(1, 1000);
    let ours = seconds(calls, || _ = left.matmul(&right));
    // SAFETY: the three tensors have these sizes and strides, and hold `f32`s.
    let theirs = seconds(calls, || unsafe {
        gemm::gemm(
            rows,
            cols,
            depth,
            output.data_ptr().cast(),
            1,
            cols as isize,
            false,
            left.data_ptr().cast::<f32>(),
            1,
            depth as isize,
            right.data_ptr().cast::<f32>(),
            strides[1],
            strides[0],
            1.0,
            1.0,
            false,
            false,
            false,
            gemm::Parallelism::Rayon(0),
        );
    });
    output.assert_close_with(&left.matmul(&right), 1e-4, 1e-4 * (depth as f64).sqrt());
    let name =
        format!("[{rows}, {depth}] x [{depth}, {cols}]{}", if is_transposed { ", transposed" } else { "" });
    println!("{name:52} {:10.2} µs   gemm {:10.2} µs {:6.2}x", ours * 1e6, theirs * 1e6, theirs / ours);
}

fn main() {
    for sizes in [[64; 3], [256; 3], [1024; 3], [1, 768, 3072], [8, 768, 3072], [256, 768, 3072]] {
        for is_transposed in [false, true] {
            compare(sizes, is_transposed);
        }
    }
}
