//! Tensors from Rust values.

use super::Tensor;
use crate::base::error::OrPanic;
use crate::base::sealed::Sealed;
use crate::dtype::{HostSlice, HostVec};
use crate::layout::{Dims, Ints, View, list};
use crate::{DType, Element, Layout, Storage};

/// A number, or arrays, slices and `Vec`s of numbers nested to any depth.
pub trait TensorData: Sealed {
    /// The innermost type.
    type Element: Element;
    #[doc(hidden)]
    const DEPTH: usize;

    /// Reports the lengths and the elements, depth first.
    #[doc(hidden)]
    fn collect(&self, depth: usize, collector: &mut Collector);

    #[doc(hidden)]
    fn collect_all(items: &[Self], depth: usize, collector: &mut Collector)
    where
        Self: Sized,
    {
        for item in items {
            item.collect(depth, collector);
        }
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl TensorData for $type {
            type Element = Self;
            const DEPTH: usize = 0;

            fn collect(&self, depth: usize, collector: &mut Collector) {
                Self::collect_all(&[*self], depth, collector);
            }

            fn collect_all(items: &[Self], _: usize, collector: &mut Collector) {
                collector.bytes.extend_from_slice(&Self::lend(items).bytes);
            }
        }
    )*};
}

numbers!(bool, u8, i8, i16, i32, i64, half::f16, half::bf16, f32, f64, u32, usize, isize);
numbers!(crate::Complex<f32>, crate::Complex<f64>);

macro_rules! sequences {
    ($($type:ty $(where const $len:ident)?),*) => {$(
        impl<D: TensorData $(, const $len: usize)?> TensorData for $type {
            type Element = D::Element;
            const DEPTH: usize = D::DEPTH + 1;

            fn collect(&self, depth: usize, collector: &mut Collector) {
                collector.open(depth, self.len());
                D::collect_all(self, depth + 1, collector);
            }
        }
    )*};
}

sequences!([D], Vec<D>, [D; N] where const N);

impl<D: TensorData + ?Sized> TensorData for &D {
    type Element = D::Element;
    const DEPTH: usize = D::DEPTH;

    fn collect(&self, depth: usize, collector: &mut Collector) {
        (**self).collect(depth, collector);
    }
}

#[doc(hidden)]
#[derive(Default)]
pub struct Collector {
    shape: Dims<usize>,
    bytes: Vec<u8>,
    /// The first axis with two lengths, and the second length.
    ragged: Option<(usize, usize)>,
}

impl Collector {
    fn open(&mut self, depth: usize, len: usize) {
        match self.shape.get(depth) {
            None => self.shape.push(len),
            Some(&expected) if expected != len => _ = self.ragged.get_or_insert((depth, len)),
            Some(_) => {}
        }
    }
}

impl Tensor {
    /// A tensor with the shape, dtype and values of a number or of nested arrays, slices or `Vec`s.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let x = Tensor::new([[1.0f32, 2.0], [3.0, 4.0]]);
    /// assert_eq!((x.shape().to_vec(), x.dtype()), (vec![2, 2], DType::F32));
    /// ```
    #[track_caller]
    pub fn new<D: TensorData>(data: D) -> Self {
        Self::collected(D::Element::DTYPE, D::DEPTH, &|collector| data.collect(0, collector))
    }

    #[track_caller]
    fn collected(dtype: DType, rank: usize, collect: &dyn Fn(&mut Collector)) -> Self {
        let mut collector = Collector::default();
        collect(&mut collector);
        let Collector { mut shape, bytes, ragged } = collector;
        if let Some((axis, len)) = ragged {
            panic!(
                "new: axis {axis} has a row of {} and a row of {len}; pad them to one length",
                shape[axis]
            );
        }
        shape.resize(rank, 0);
        Self::from_bytes(&bytes, &*shape, dtype).or_panic("new")
    }

    /// Takes over a `Vec` in row-major order, without copying it. One size may be -1.
    #[track_caller]
    pub fn from_vec<T: Element>(values: Vec<T>, shape: impl Ints) -> Self {
        Self::from_host_vec(T::give(values), &shape)
    }

    #[track_caller]
    fn from_host_vec(mut values: HostVec, shape: &dyn Ints) -> Self {
        let (dtype, _, len) = values.parts();
        let layout = shaped("from_vec", len, shape);
        Self::from_storage(Storage::from_vec(values), dtype, layout).or_panic("from_vec")
    }

    /// Copies a slice in row-major order. One size may be -1.
    #[track_caller]
    pub fn from_slice<T: Element>(values: &[T], shape: impl Ints) -> Self {
        Self::from_host_slice(T::lend(values), &shape)
    }

    #[track_caller]
    pub(super) fn from_host_slice(values: HostSlice, shape: &dyn Ints) -> Self {
        let layout = shaped("from_slice", values.bytes.len() / values.dtype.size(), shape);
        Self::from_bytes(&values.bytes, layout.shape(), values.dtype).or_panic("from_slice")
    }

    /// Calls `value` with each index in row-major order.
    ///
    /// ```
    /// # use tensorbook::prelude::*;
    /// let table = Tensor::from_fn([2, 3], |i| 10 * i[0] + i[1]);
    /// assert_eq!(table.to_vec::<i64>(), [0, 1, 2, 10, 11, 12]);
    /// ```
    #[track_caller]
    pub fn from_fn<T: Element>(shape: impl Ints, mut value: impl FnMut(&[usize]) -> T) -> Self {
        Self::generated(&shape, T::DTYPE, &mut |index| value(index).to_scalar())
    }

    #[track_caller]
    fn generated(shape: &dyn Ints, dtype: DType, value: &mut dyn FnMut(&[usize]) -> crate::Scalar) -> Self {
        let layout =
            crate::layout::sizes(shape).and_then(|shape| Layout::contiguous(&shape)).or_panic("from_fn");
        let filled = Self::from_filled(layout.shape(), dtype, &mut |bytes| {
            for (position, element) in layout.indices().zip(bytes.chunks_exact_mut(dtype.size())) {
                crate::base::host::check_interrupt();
                value(&position.index).write(element, dtype);
            }
            Ok(())
        });
        filled.or_panic("from_fn")
    }
}

/// The contiguous layout that gives `len` values a shape.
#[track_caller]
fn shaped(op: &str, len: usize, shape: &dyn Ints) -> Layout {
    match Layout::contiguous(&[len]).and_then(|flat| flat.view(View::Reshape(shape))) {
        Ok(layout) => layout,
        Err(_) => panic!("{op}: {len} values do not make shape {:?}", list(shape)),
    }
}
