//! Storage, bytes, slices, descriptors and outside memory.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tensorbook::prelude::*;
use tensorbook::{Descriptor, Layout, Storage};

use crate::assert_refused;

#[test]
fn constructors_take_rust_values_as_they_come() {
    let rows = vec![[1u32, 2], [3, 4]];
    assert_eq!(
        (Tensor::new(&rows).dtype(), Tensor::new(&rows[..]).shape().to_vec()),
        (DType::I64, vec![2, 2])
    );
    assert_eq!((Tensor::new(1.0).dtype(), Tensor::new(true).ndim()), (DType::F64, 0));
    assert_eq!(Tensor::new(Vec::<Vec<f32>>::new()).shape(), [0, 0]);
    assert_eq!(Tensor::from_slice(&[f16::ONE; 6], (2usize, -1)).shape(), [2, 3]);
    let values = vec![1.0f32; 100];
    let address = values.as_ptr().addr();
    assert_eq!(Tensor::from_vec(values, [-1]).data_ptr().addr(), address);
}

#[test]
fn a_storage_can_be_seen_whole_and_laid_out_anew() {
    let corner = Tensor::arange(6).reshape([2, 3]).slice(s![1.., 1..]);
    assert_eq!(corner.storage(), Tensor::arange(6));
    let over = |dtype, shape: &[usize], strides: &[isize], offset| {
        Tensor::from_storage(corner.raw_storage().clone(), dtype, Layout::new(shape, strides, offset)?)
    };
    assert_eq!(over(DType::I64, &[3], &[-2], 5).unwrap().to_vec::<i64>(), [5, 3, 1]);
    assert_eq!(over(DType::U8, &[48], &[1], 0).unwrap().to_bytes(), corner.storage().to_bytes());
    assert!(over(DType::I64, &[3], &[-2], 3).unwrap_err().to_string().contains("slot -1"));
    assert!(over(DType::I64, &[7], &[1], 0).unwrap_err().to_string().contains("6 elements"));
    assert!(over(DType::I64, &[2], &[1, 1], 0).is_err());
}

#[test]
fn bytes_and_slices_go_in_and_out_in_logical_order() {
    let columns = Tensor::zeros([2, 2]).to(DType::I16).t();
    columns.copy_from_slice(&[1.0f32, 2.0, 3.0, 4.0]);
    assert_eq!(columns.storage().to_vec::<i16>(), [1, 3, 2, 4]);
    let mut out = [0u8; 4];
    columns.copy_to_slice(&mut out);
    assert_eq!(out, [1, 2, 3, 4]);

    let bytes: Vec<u8> = [5i16, 6, 7, 8].iter().flat_map(|value| value.to_ne_bytes()).collect();
    columns.copy_from_bytes(&bytes);
    assert_eq!(
        (columns.to_bytes(), Tensor::from_bytes(&bytes, [2, 2], DType::I16).unwrap()),
        (bytes.clone(), columns.clone())
    );
    assert!(Tensor::from_bytes(&bytes, [3], DType::F32).unwrap_err().to_string().contains("12 bytes, not 8"));
    assert_refused(&["4 elements", "has 1"], || columns.copy_from_slice(&[1]));
}

#[test]
fn a_typed_slice_needs_the_right_type_and_layout() {
    let m = Tensor::arange(6).reshape([2, 3]);
    assert_eq!(m.select(0, 1).with_slice(<[i64]>::to_vec), [3, 4, 5]);
    assert_refused(&["i64", "f32"], || m.with_slice(|_: &[f32]| ()));
    assert_refused(&["contiguous"], || m.t().with_slice(|_: &[i64]| ()));
}

#[test]
fn using_a_tensor_while_it_is_lent_fails_and_does_not_hang() {
    let x = Tensor::arange(3);
    assert_eq!(x.with_slice(|_: &[i64]| x.sum().item::<i64>()), 3);
    assert_refused(&["lent"], || x.with_slice(|_: &[i64]| x.add_(1)));
    assert_refused(&["lent"], || x.with_slice_mut(|_: &mut [i64]| x.sum()));
    assert_eq!(x.add_(1).to_vec::<i64>(), [1, 2, 3]);
}

#[test]
fn stray_bytes_never_become_invalid_bools() {
    let bytes = Tensor::new([0u8, 2, 255]);
    let flags =
        Tensor::from_storage(bytes.raw_storage().clone(), DType::Bool, bytes.layout().clone()).unwrap();
    assert_eq!(flags.iter::<bool>().map(u8::from).collect::<Vec<_>>(), [0, 1, 1]);
    assert_refused(&["0 and 1"], || flags.with_slice(|_: &[bool]| ()));
    assert_eq!(Tensor::from_bytes(&[0, 2, 255], [3], DType::Bool).unwrap().to_bytes(), [0, 1, 1]);
}

#[test]
fn indices_say_how_many_axes_close() {
    let positions: Vec<_> =
        Tensor::zeros([2, 1, 2]).indices().map(|at| (at.index.to_vec(), at.closed)).collect();
    assert_eq!(positions, [(vec![0, 0, 0], 0), (vec![0, 0, 1], 2), (vec![1, 0, 0], 0), (vec![1, 0, 1], 3)]);
    assert_eq!((Tensor::zeros([]).indices().count(), Tensor::zeros([3, 0]).indices().count()), (1, 0));
}

#[test]
fn a_descriptor_allocates_what_it_describes() {
    let descriptor = Descriptor::new("logits", [2, 5], DType::F16, Device::Cpu);
    let tensor = descriptor.allocate().unwrap();
    assert_eq!((tensor.descriptor(), descriptor.nbytes().unwrap()), (descriptor, 20));
    assert_eq!(tensor, Tensor::zeros([2, 5]));
    assert!(Descriptor::new("huge", [1i64 << 45], DType::F32, Device::Cpu).allocate().is_err());
}

#[test]
fn tensorrt_codes_are_those_of_its_header() {
    use DType::*;
    let by_code =
        [Some(F32), Some(F16), Some(I8), Some(I32), Some(Bool), Some(U8), None, Some(BF16), Some(I64), None];
    for (code, dtype) in (0..).zip(by_code) {
        assert_eq!(DType::from_tensorrt(code), dtype);
        assert!(dtype.is_none_or(|dtype| dtype.to_tensorrt() == Some(code)));
    }
    assert_eq!(F64.to_tensorrt(), None);
}

/// A vector over the memory of `owner`, as if another library had lent it.
fn adopted(owner: &Tensor, release: impl FnOnce() + Send + 'static) -> Tensor {
    // SAFETY: each test keeps `owner` alive for longer, and uses one thread.
    let storage = unsafe { Storage::adopt(owner.data_ptr(), owner.nbytes(), Device::Cpu, release) };
    Tensor::from_storage(storage, owner.dtype(), owner.layout().clone()).unwrap()
}

#[test]
fn outside_memory_is_released_once_with_its_last_view() {
    let (owner, releases) = (Tensor::arange(4), Arc::new(AtomicUsize::new(0)));
    let counter = releases.clone();
    let view = adopted(&owner, move || _ = counter.fetch_add(1, Ordering::Relaxed)).flip(0);
    view.select(0, 0).fill_(9);
    assert_eq!((owner.get::<i64>(3), releases.load(Ordering::Relaxed)), (9, 0));
    drop(view);
    assert_eq!(releases.load(Ordering::Relaxed), 1);
}

#[test]
fn overlap_is_seen_across_two_storages_of_one_memory() {
    let owner = Tensor::arange(5000);
    let alias = adopted(&owner, || ());
    assert!(alias.shares_storage(&owner));
    owner.add_(alias.flip(0));
    assert_eq!(owner, Tensor::full([5000], 4999));
}

#[test]
fn read_only_or_misaligned_memory_is_refused() {
    let owner = Tensor::arange(4);
    // SAFETY: `owner` outlives both storages, which stay within it.
    let [read_only, odd] = [0, 1].map(|skip| unsafe {
        Storage::from_owner(owner.data_ptr().add(skip), 16, Device::Cpu, false, Box::new(()))
    });
    let layout = Layout::contiguous(&[2]).unwrap();
    assert!(
        Tensor::from_storage(odd, DType::I64, layout.clone())
            .unwrap_err()
            .to_string()
            .contains("multiple of 8")
    );
    assert_refused(&["read-only", "clone"], || {
        Tensor::from_storage(read_only, DType::I64, layout).unwrap().add_(1)
    });
}

#[test]
fn threads_can_write_each_others_operands() {
    let (a, b) = (Tensor::zeros([3000]), Tensor::zeros([3000]));
    std::thread::scope(|scope| {
        for (target, source) in [(&a, &b), (&b, &a)] {
            scope.spawn(move || {
                for _ in 0..200 {
                    target.add_(1).lerp_(source, 0.0);
                    assert_eq!(source.clone().var().item::<f32>(), 0.0, "a write was seen half done");
                }
            });
        }
    });
    assert_eq!((a.min().item::<f32>(), b.max().item::<f32>()), (200.0, 200.0));
}
