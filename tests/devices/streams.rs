//! Streams, events and asynchronous copies. Whatever the streams, results are those of program order.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tensorbook::Storage;
use tensorbook::prelude::*;

use crate::{assert_mentions, device};

/// Makes a simulated device slow for a while, so that a missing wait shows.
struct Slowed(Device);

impl Slowed {
    fn new(device: Device, microseconds: u64) -> Self {
        if let Device::Sim(_) = device {
            device.set_kernel_time(Duration::from_micros(microseconds)).unwrap();
        }
        Self(device)
    }
}

impl Drop for Slowed {
    fn drop(&mut self) {
        let _ = self.0.set_kernel_time(Duration::ZERO);
    }
}

/// One step of a random program over four vectors on a device and two pinned ones.
fn step(choice: &[i64], remote: &mut [Tensor], pinned: &[Tensor]) -> Option<Vec<i64>> {
    let &[action, a, b, _] = choice else { unreachable!() };
    let (a, b) = (a as usize % 4, b as usize % 4);
    let copy = |target: &Tensor, source: &Tensor| {
        if remote[0].device() == Device::Cpu { target.copy_(source) } else { target.copy_async_(source) }
    };
    match action % 8 {
        0 | 1 => drop(remote[a].add_(&remote[b])),
        2 | 3 => remote[a] = &remote[b] + action,
        4 => drop(copy(&remote[a], &pinned[b % 2])),
        5 => drop(copy(&pinned[a % 2], &remote[b])),
        6 => drop(pinned[a % 2].add_(action)),
        _ => return Some(if b < 2 { &pinned[b] } else { &remote[a] }.to_vec()),
    }
    None
}

#[test]
fn random_programs_on_several_streams_match_program_order() {
    let (device, _turn) = device();
    let _slowed = Slowed::new(device, 200);
    for seed in 0..12 {
        manual_seed(seed);
        let program = Tensor::randint(0, 1000, [120, 4]).to_vec::<i64>();
        let start = |device| (0..4).map(|at| (Tensor::arange(300) * at).to(device)).collect::<Vec<_>>();
        let hosts = || [0, 1].map(|at| (Tensor::arange(300) - at).pin_memory());
        let (mut remote, mut model, pinned, model_pinned) =
            (start(device), start(Device::Cpu), hosts(), hosts());
        let mut streams: [Option<Stream>; 3] = Default::default();
        for choice in program.chunks(4) {
            let stream = &mut streams[choice[3] as usize % 3];
            if choice[3] < 200 {
                *stream = stream.is_none().then(|| Stream::new(device).unwrap());
            }
            let mut run = || step(choice, &mut remote, &pinned);
            let seen = if let Some(stream) = stream { stream.run(run) } else { run() };
            assert_eq!(seen, step(choice, &mut model, &model_pinned), "seed {seed}");
        }
        for (actual, expected) in remote.iter().chain(&pinned).zip(model.iter().chain(&model_pinned)) {
            assert_eq!(actual.to_vec::<i64>(), expected.to_vec::<i64>(), "seed {seed}");
        }
    }
}

#[test]
fn memory_is_neither_reused_nor_freed_while_a_stream_reads_it() {
    let (device, _turn) = device();
    let _slowed = Slowed::new(device, 20_000);
    let side = Stream::new(device).unwrap();
    for frees in [false, true] {
        let input = Tensor::arange(100_000).to(device);
        let output = side.run(|| (&input + 1) + &input);
        drop(input);
        if frees {
            device.empty_cache().unwrap();
        }
        let _usurper = Tensor::full([100_000], -1).to(device);
        assert_eq!(output.to(Device::Cpu), Tensor::arange(100_000) * 2 + 1);
    }
}

#[test]
fn pinned_memory_outlives_its_tensor_while_a_copy_reads_it() {
    let (device, _turn) = device();
    let _slowed = Slowed::new(device, 20_000);
    let _busy = Tensor::arange(4).to(device) + 1;
    let moved: Vec<_> = (0..3).map(|at| (Tensor::arange(1000) + at).to_async(device)).collect();
    for (at, moved) in moved.iter().enumerate() {
        assert_eq!(moved.to(Device::Cpu), Tensor::arange(1000) + at as i64);
    }
}

#[test]
fn an_export_waits_for_the_copy_that_fills_it() {
    let (device, _turn) = device();
    let _slowed = Slowed::new(device, 20_000);
    let arriving = (Tensor::arange(8).to(device) + 1).to_async(Device::Cpu);
    let imported = Tensor::from_dlpack(arriving.to_dlpack().unwrap()).unwrap();
    assert_eq!(imported, Tensor::arange(8) + 1);
}

#[test]
fn adopted_memory_is_released_only_after_the_work_on_it() {
    let (device, _turn) = device();
    let _slowed = Slowed::new(device, 20_000);
    let (owner, released) = (Tensor::arange(8).to(device), Arc::new(AtomicBool::new(false)));
    let (address, layout, flag) = (owner.data_ptr(), owner.layout().clone(), released.clone());
    let release = move || {
        flag.store(true, Ordering::SeqCst);
        drop(owner);
    };
    // SAFETY: the closure keeps the memory alive, and nothing else uses it.
    let storage = unsafe { Storage::adopt(address, 64, device, release) };
    let doubled = Tensor::from_storage(storage, DType::I64, layout).unwrap() * 2;
    assert!(!released.load(Ordering::SeqCst));
    assert_eq!(doubled.to(Device::Cpu), Tensor::arange(8) * 2);
    assert!(released.load(Ordering::SeqCst));
}

#[test]
fn an_event_orders_streams_that_share_no_tensor() {
    let (device, _turn) = device();
    let _slowed = Slowed::new(device, 20_000);
    let (first, second) = (Stream::new(device).unwrap(), Stream::new(device).unwrap());
    let x = Tensor::arange(4).to(device);
    let start = first.record_event().unwrap();
    let _sum = first.run(|| &x + 1);
    let end = first.run(|| device.record_event()).unwrap();
    second.wait_event(&end).unwrap();
    second.synchronize().unwrap();
    assert!(end.query());
    assert!(start.elapsed_time(&end).unwrap() > end.elapsed_time(&start).unwrap());
    let elsewhere = Device::Sim(1).record_event().unwrap();
    assert_mentions(first.wait_event(&elsewhere).unwrap_err(), &["sim:1", &device.to_string()]);
}

#[test]
fn threads_share_a_device() {
    let (device, _turn) = device();
    let total = Tensor::arange(64).to(device);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..20 {
                    Stream::new(device).unwrap().run(|| total.add_(1));
                    total.add_(1);
                }
            });
        }
    });
    assert_eq!(total.to(Device::Cpu), Tensor::arange(64) + 160);
}
