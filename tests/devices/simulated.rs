//! What only a simulated device does. Each test has a device of its own.

use std::time::Duration;

use tensorbook::prelude::*;

use crate::assert_mentions;

const LEAST: Duration = Duration::from_millis(50);

#[test]
fn an_op_returns_before_it_has_run_and_a_copy_passes_it() {
    let device = Device::Sim(2);
    // Far longer than the test: the kernel is still running when the process ends.
    device.set_kernel_time(Duration::from_secs(3600)).unwrap();
    let (x, copies) = (Tensor::ones([4]).to(device), Stream::new(device).unwrap());
    let (_doubled, done) = (&x * 2.0, device.record_event().unwrap());
    assert_eq!(copies.run(|| x.to_vec::<f32>()), [1.0; 4]);
    assert!(!done.query());
}

#[test]
fn work_takes_at_least_the_time_that_was_set() {
    let device = Device::Sim(3);
    device.set_transfer_speed(4000.0 / LEAST.as_secs_f64()).unwrap();
    device.set_kernel_time(LEAST).unwrap();
    let start = device.record_event().unwrap();
    let _result = Tensor::ones([1000]).to_async(device).exp().to_async(Device::Cpu);
    assert!(start.elapsed_time(&device.record_event().unwrap()).unwrap() >= 3 * LEAST);
}

#[test]
fn the_host_runs_only_a_few_large_kernels_ahead() {
    let device = Device::Sim(6);
    device.set_kernel_time(LEAST).unwrap();
    let wide = Tensor::ones([1 << 12]).to(device).expand([1 << 13, 1 << 12]);
    let (_first, done) = (wide.max(), device.record_event().unwrap());
    (0..5).for_each(|_| drop(wide.max()));
    assert!(done.query());
}

#[test]
fn bad_settings_are_refused() {
    for speed in [0.0, -1.0, f64::NAN] {
        assert_mentions(Device::Sim(4).set_transfer_speed(speed).unwrap_err(), &["above 0"]);
    }
    assert_mentions(Device::Cuda(0).set_kernel_time(LEAST).unwrap_err(), &["Device::Sim", "cuda:0"]);
}
