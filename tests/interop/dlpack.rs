//! Ownership and validation. tests/test_python.py tests the same code against NumPy and PyTorch.
#![allow(unsafe_code)]

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering};

use tensorbook::Result;
use tensorbook::dlpack::*;
use tensorbook::prelude::*;

use crate::{assert_panics, assert_says, watched};

/// Plays another library, which offers 64 floats that count up from 0.
struct Producer {
    values: Vec<f32>,
    deletions: AtomicUsize,
}

impl Producer {
    fn new() -> Self {
        Self { values: (0..64).map(|value| value as f32).collect(), deletions: AtomicUsize::new(0) }
    }

    /// Imports a view, whose header `edit` changes first.
    fn offer(
        &self,
        shape: &[i64],
        strides: &[i64],
        edit: impl Fn(&mut DLManagedTensorVersioned),
    ) -> Result<Tensor> {
        /// # Safety
        /// `header` is the one below, and is not used again.
        unsafe extern "C" fn delete(header: *mut DLManagedTensorVersioned) {
            // SAFETY: `offer` boxed the header, and the producer outlives its tensors.
            unsafe {
                (*Box::from_raw(header).manager_ctx.cast::<AtomicUsize>()).fetch_add(1, Ordering::Relaxed)
            };
        }
        let dl_tensor = DLTensor {
            data: self.values.as_ptr().cast_mut().cast(),
            device: DLDevice { device_type: 1, device_id: 0 },
            ndim: shape.len() as i32,
            dtype: DLDataType { code: 2, bits: 32, lanes: 1 },
            shape: shape.as_ptr().cast_mut(),
            strides: strides.as_ptr().cast_mut(),
            byte_offset: 0,
        };
        let manager_ctx = (&raw const self.deletions).cast_mut().cast();
        let mut header = DLManagedTensorVersioned {
            version: VERSION,
            manager_ctx,
            deleter: Some(delete),
            flags: READ_ONLY,
            dl_tensor,
        };
        edit(&mut header);
        // SAFETY: the tests offer views of `values`, or headers that are refused before their data is read.
        Tensor::from_dlpack(unsafe { Managed::from_raw(NonNull::from(Box::leak(Box::new(header)))) })
    }

    fn deletions(&self) -> usize {
        self.deletions.load(Ordering::Relaxed)
    }
}

#[test]
fn the_deleter_runs_once_after_the_last_view_on_any_thread() -> Result<()> {
    let producer = Producer::new();
    let row = producer.offer(&[2, 3], &[3, 1], |_| {})?.select(0, 1);
    assert_eq!((row.to_vec::<f32>(), producer.deletions()), (vec![3.0, 4.0, 5.0], 0));
    std::thread::spawn(move || drop(row)).join().unwrap();
    assert_eq!(producer.deletions(), 1);
    Ok(())
}

#[test]
fn an_export_keeps_its_memory_until_it_is_deleted() -> Result<()> {
    let (x, is_released) = watched(6, true);
    let (unused, raw, legacy) = (x.to_dlpack()?, x.to_dlpack()?.into_raw(), x.to_dlpack()?.into_legacy()?);
    drop((x, unused));
    // SAFETY: each header is consumed once.
    let back = unsafe {
        raw.as_ref().deleter.unwrap()(raw.as_ptr());
        Tensor::from_dlpack(Managed::from_legacy(legacy))?
    };
    assert_eq!((back.get::<f32>([5]), is_released()), (5.0, false));
    drop(back);
    assert!(is_released());
    Ok(())
}

#[test]
fn random_foreign_layouts_read_the_elements_that_the_standard_names() -> Result<()> {
    let (producer, mut random) = (Producer::new(), fastrand::Rng::with_seed(8));
    for round in 1..=500 {
        let shape: Vec<i64> = (0..random.usize(0..4)).map(|_| random.i64(0..4)).collect();
        let strides: Vec<i64> = shape.iter().map(|_| random.i64(-5..=5)).collect();
        let x = producer.offer(&shape, &strides, |header| header.dl_tensor.byte_offset = 4 * 32)?;
        for (index, value) in x.indexed_iter::<i64>() {
            let steps = index.iter().zip(&strides).map(|(&at, stride)| at as i64 * stride);
            assert_eq!(value, 32 + steps.sum::<i64>(), "{shape:?} {strides:?}");
        }
        assert!(x.numel() == 0 || x.data_ptr().cast_const().cast() == &raw const producer.values[32]);
        drop(x);
        assert_eq!(producer.deletions(), round);
    }
    Ok(())
}

#[test]
fn null_strides_mean_row_major_order() -> Result<()> {
    let producer = Producer::new();
    assert_eq!(
        *producer.offer(&[2, 3], &[], |header| header.dl_tensor.strides = null_mut())?.strides(),
        [3, 1]
    );
    assert_eq!(producer.offer(&[0, 3], &[3, 1], |header| header.dl_tensor.data = null_mut())?.numel(), 0);
    Ok(())
}

#[test]
fn a_bad_header_is_refused_and_deleted() {
    type Case = (&'static [i64], &'static [i64], fn(&mut DLManagedTensorVersioned), &'static str);
    let cases: &[Case] = &[
        (&[2], &[1], |header| header.version.major = 2, "version 2.3"),
        (&[2], &[1], |header| header.dl_tensor.ndim = -1, "not -1"),
        (&[2], &[1], |header| header.dl_tensor.ndim = 1000, "not 1000"),
        (&[2], &[1], |header| header.dl_tensor.shape = null_mut(), "no shape"),
        (&[2], &[1], |header| header.dl_tensor.data = null_mut(), "null"),
        (&[2], &[1], |header| header.dl_tensor.byte_offset = u64::MAX, "address space"),
        (&[2], &[1], |header| header.dl_tensor.dtype.lanes = 4, "4 lanes"),
        (&[2], &[1], |header| header.dl_tensor.dtype.code = 1, "uint32"),
        (&[2], &[1], |header| header.dl_tensor.device.device_type = 8, "of type 8"),
        (&[-2], &[1], |_| {}, "negative size"),
        (&[1 << 40, 1 << 40], &[0, 0], |_| {}, "more elements"),
        (&[2], &[i64::MIN], |_| {}, "larger than any memory"),
        (&[1 << 20], &[-(1 << 59)], |_| {}, "outside"),
        (&[2], &[-(1 << 58)], |_| {}, "address space"),
    ];
    for (shape, strides, edit, cause) in cases {
        let producer = Producer::new();
        assert_says(producer.offer(shape, strides, edit), cause);
        assert_eq!(producer.deletions(), 1, "{cause}");
    }
}

#[test]
fn read_only_memory_stays_read_only() -> Result<()> {
    let producer = Producer::new();
    let x = producer.offer(&[4], &[1], |_| {})?;
    assert_panics(|| _ = x.fill_(0), "read-only");
    assert_eq!(x.to_dlpack()?.header()?.flags, READ_ONLY);
    assert_says(x.to_dlpack()?.into_legacy(), "read-only");
    assert_eq!(x.to_dlpack_copying(Copying::Always)?.header()?.flags, IS_COPIED);
    Ok(())
}

#[test]
fn an_export_never_cuts_a_gradient() {
    assert_says(Tensor::ones([2]).with_grad().to_dlpack(), "detach()");
}

#[test]
fn memory_that_comes_back_keeps_its_lock_and_its_version() -> Result<()> {
    let a = Tensor::ones([4]);
    let b = Tensor::from_dlpack(a.narrow(0, 1, 3).to_dlpack()?)?;
    let c = Tensor::from_dlpack(b.to_dlpack()?)?;
    for (read, written) in [(&a, &b), (&b, &a), (&a, &c), (&c, &b)] {
        assert_panics(|| read.with_slice(|_: &[f32]| written.with_slice_mut(|_: &mut [f32]| ())), "lent out");
    }
    assert_panics(
        || a.with_slice(|_: &[f32]| _ = Tensor::from_dlpack(a.to_dlpack().unwrap()).unwrap().fill_(0)),
        "lent out",
    );
    let loss = a.with_grad().square().sum();
    b.add_(&c);
    assert_eq!(a.to_vec::<f32>(), [1.0, 2.0, 2.0, 2.0]);
    assert_panics(|| loss.backward(), "changed in place");
    Ok(())
}
