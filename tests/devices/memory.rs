//! Transfers, counters, the pool and errors.

use tensorbook::prelude::*;

use crate::{assert_mentions, device, panic_of};

const KIB: usize = 1 << 10;

fn bytes(count: usize) -> Tensor {
    Tensor::from_vec(vec![7u8; count], [count])
}

#[test]
fn a_dense_tensor_keeps_its_strides_and_a_view_moves_only_its_elements() {
    let (device, _turn) = device();
    let whole = Tensor::arange(120).reshape([2, 3, 4, 5]);
    for dense in [whole.permute([3, 1, 0, 2]), whole.channels_last(), whole.flip(2), whole.select(0, 1)] {
        for moved in [dense.to(device), dense.to_async(device), dense.to(device).to_async(Device::Cpu)] {
            assert_eq!(moved.strides(), dense.strides());
            assert_eq!(moved.to_vec::<i64>(), dense.to_vec::<i64>());
        }
    }
    let views = |x: &Tensor| {
        [x.slice(s![.., 1, ..;-2, 1..;3]), x.select(3, 0).expand([2, 2, 3, 4]), x.slice(s![..0]), x.sum()]
    };
    for (view, remote) in views(&whole).iter().zip(views(&whole.to(device))) {
        device.reset_stats().unwrap();
        for moved in [view.to(device), view.to_async(device), remote.to_async(Device::Cpu)] {
            assert_eq!(moved.to_vec::<i64>(), view.to_vec::<i64>());
        }
        assert_eq!(device.stats().unwrap().uploaded_bytes, 2 * view.nbytes());
    }
}

#[test]
fn counters_follow_memory_launches_and_transfers() {
    let (device, _turn) = device();
    let x = Tensor::ones([1024]).to(device);
    let total = (&x + &x).get::<f32>([5]);
    let stats = device.stats().unwrap();
    assert_eq!((total, stats.launches), (2.0, 1));
    assert_eq!((stats.allocated, stats.peak, stats.reserved), (4 * KIB, 8 * KIB, 8 * KIB));
    assert_eq!(
        (stats.uploads, stats.uploaded_bytes, stats.downloads, stats.downloaded_bytes),
        (1, 4 * KIB, 1, 4)
    );
    device.empty_cache().unwrap();
    assert_eq!(device.stats().unwrap().reserved, 4 * KIB);
}

#[test]
fn a_loop_reuses_its_blocks() {
    let (device, _turn) = device();
    let mut x = Tensor::zeros([1024]).to(device);
    for _ in 0..200 {
        x = &x + 1.0;
    }
    assert_eq!(device.stats().unwrap().reserved, 8 * KIB);
    assert_eq!(x.to_vec::<f32>(), [200.0; 1024]);
}

#[test]
fn a_full_device_gives_an_error_and_loses_nothing() {
    let (device, _turn) = device();
    let capacity = device.stats().unwrap().capacity;
    device.set_capacity(64 * KIB).unwrap();
    let kept = bytes(24 * KIB).to(device);
    drop(bytes(16 * KIB).to(device));
    let filling = bytes(40 * KIB).try_to(device);
    let (refused, failed_op) = (bytes(KIB).try_to(device), panic_of(|| &kept + 1));
    let too_low = device.set_capacity(KIB);
    device.set_capacity(capacity).unwrap();

    assert!(filling.is_ok(), "the cached block makes room");
    assert_mentions(
        refused.unwrap_err(),
        &[&format!("{device} is out of memory"), "1 KiB", "64 KiB", ".to("],
    );
    assert_mentions(failed_op, &["add", "out of memory"]);
    assert_mentions(too_low.unwrap_err(), &["64 KiB", "drop"]);
    assert_eq!(kept.to(Device::Cpu), bytes(24 * KIB));
}

#[test]
fn an_impossible_size_is_an_error() {
    let (device, _turn) = device();
    let huge = Tensor::ones([1]).to(device).expand([1 << 20, 1 << 20]);
    assert_mentions(panic_of(|| huge.contiguous()), &["out of memory", "4 TiB"]);
}

#[test]
fn mistakes_name_the_devices() {
    let (device, _turn) = device();
    let (here, name) = (Tensor::ones([2]), device.to_string());
    let there = here.to(device);
    assert_mentions(panic_of(|| &here + &there), &["cpu", &name, ".to("]);
    assert_mentions(panic_of(|| there.with_slice(|_: &[f32]| ())), &[&name, ".to(Device::Cpu)"]);
    assert_mentions(there.try_to(Device::Cuda(99)).unwrap_err(), &["cuda:99"]);
    assert_mentions(there.try_to(Device::Sim(99)).unwrap_err(), &["sim:99", "sim:7"]);
    assert_mentions(Stream::new(Device::Cpu).unwrap_err(), &["CPU has no streams"]);
    assert_mentions(panic_of(|| there.copy_async_(&here)), &["pin_memory"]);
    assert_mentions(
        panic_of(|| there.copy_async_(&Tensor::ones([3]).pin_memory())),
        &["[2]", "[3]", "copy_"],
    );
}

#[test]
fn a_bad_index_is_reported_once_at_the_next_wait() {
    let (device, _turn) = device();
    let x = Tensor::arange(5).to(device);
    let picked = x.index_select(0, Tensor::new([1i64, 9]).to(device));
    assert_mentions(panic_of(|| picked.to_vec::<i64>()), &["earlier index_select", "index 9", "size 5"]);
    let _ = x.scatter(0, &Tensor::new([-6i64]).to(device), 3);
    assert_mentions(device.synchronize().unwrap_err(), &["earlier scatter", "index -6"]);
    assert_eq!(x.to_vec::<i64>(), [0, 1, 2, 3, 4]);
}

#[test]
fn gradients_cross_devices() {
    let (device, _turn) = device();
    let w = Tensor::new([1.0f32, 2.0]).with_grad();
    let there = w.to_async(device) * w.to(Device::Sim(1)).to(device);
    there.to_async(Device::Cpu).sum().backward();
    assert_eq!(w.grad().unwrap(), Tensor::new([2.0f32, 4.0]));
}
