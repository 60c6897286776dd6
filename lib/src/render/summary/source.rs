//! Reads a tensor of any layout, dtype and device for display.

use half::{bf16, f16};

use super::excerpt::unravel;
use super::remote::pick;
use super::weights::CHUNK;
use crate::base::error::OrPanic;
use crate::dtype::half_floats::widen_f16;
use crate::render::draw::number::ExactValue;
use crate::{DType, Device, Layout, Scalar, Tensor};

/// Overlapping windows can have far more elements than their storage. Past this many, they are sampled.
const MOST_UNFOLDED: usize = 1 << 26;
/// With more elements than this, a tensor on a device stays there, and only its summary is moved.
const MOST_MOVED: usize = 1 << 16;

/// Evaluates `$body` with `$values` as the typed slice and `$widen` as its conversion to `f64`.
macro_rules! typed {
    ($elements:expr, |$values:ident, $widen:ident| $body:expr) => {{
        macro_rules! arm {
            ($type:ty, $convert:expr) => {{
                let ($values, $widen) = (bytemuck::cast_slice::<u8, $type>($elements.bytes), $convert);
                $body
            }};
        }
        match $elements.dtype {
            DType::Bool => arm!(u8, |byte| f64::from(byte != 0)),
            DType::U8 => arm!(u8, f64::from),
            DType::I8 => arm!(i8, f64::from),
            DType::I16 => arm!(i16, f64::from),
            DType::I32 => arm!(i32, f64::from),
            DType::I64 => arm!(i64, |value| value as f64),
            DType::F16 => arm!(f16, f16::to_f64),
            DType::BF16 => {
                arm!(bf16, |value: bf16| f64::from(f32::from_bits(u32::from(value.to_bits()) << 16)))
            }
            DType::F32 => arm!(f32, f64::from),
            DType::F64 => arm!(f64, f64::from),
            DType::C64 | DType::C128 => unreachable!("a source holds the sizes of complex elements"),
        }
    }};
}

/// A tensor's distinct elements, in row-major order.
pub(crate) struct Source {
    pub tensor: Tensor,
    /// The elements, with broadcast axes cut to length 1. It is the tensor's own memory where that can be.
    packed: Tensor,
    /// The same elements if they are complex, and then `packed` has their sizes.
    complex: Option<Tensor>,
    /// How many indices of the tensor each index of `packed` stands for, along each axis.
    steps: Vec<usize>,
    sampled: bool,
}

impl Source {
    pub fn new(tensor: &Tensor) -> Self {
        let layout = tensor.layout();
        let mut steps: Vec<usize> =
            layout.axes().map(|(len, stride)| if stride == 0 { len.max(1) } else { 1 }).collect();
        let shape_by = |steps: &[usize]| -> Vec<usize> {
            layout.shape().iter().zip(steps).map(|(len, &step)| len.div_ceil(step)).collect()
        };
        let (mut shape, mut sampled) = (shape_by(&steps), false);
        while tensor.numel() > 0 && shape.iter().product::<usize>() > MOST_UNFOLDED.max(tensor.slots()) {
            let longest =
                (0..shape.len()).max_by_key(|&axis| shape[axis]).expect("so many elements have an axis");
            steps[longest] *= 2;
            (shape, sampled) = (shape_by(&steps), true);
        }
        let strides: Vec<isize> =
            layout.strides().iter().zip(&steps).map(|(stride, &step)| stride * step as isize).collect();
        let packed = Layout::new(&shape, &strides, layout.offset())
            .and_then(|distinct| tensor.try_alias(distinct, false)?.packed_as(tensor.dtype()))
            .and_then(
                |packed| if packed.numel() > MOST_MOVED { Ok(packed) } else { packed.moved_to(Device::Cpu) },
            )
            .or_panic("display");
        let complex = tensor.dtype().is_complex().then(|| packed.shallow_clone());
        let packed = complex.as_ref().map_or(packed, Tensor::abs);
        Self { tensor: tensor.shallow_clone(), packed, complex, steps, sampled }
    }

    /// The phases of a complex tensor, in degrees.
    pub fn phases(&self) -> Option<Tensor> {
        let phases = self.complex.as_ref()?.angle() * 1f64.to_degrees();
        Some(if self.sampled { phases } else { phases.expand_as(&self.tensor) })
    }

    /// The shape of the distinct elements.
    pub fn shape(&self) -> &[usize] {
        self.packed.dims()
    }

    pub fn len(&self) -> usize {
        self.packed.numel()
    }

    pub fn is_sample(&self) -> bool {
        self.sampled
    }

    /// How many times a broadcast repeats each element.
    pub fn repeats(&self) -> usize {
        if self.sampled { 1 } else { self.tensor.numel() / self.len().max(1) }
    }

    /// The position among the distinct elements of the tensor's element at `index`.
    pub fn flat(&self, index: &[usize]) -> usize {
        index
            .iter()
            .zip(&self.steps)
            .zip(self.shape())
            .fold(0, |flat, ((at, step), len)| flat * len + at / step)
    }

    /// The inverse of [`Source::flat`]: the first such index.
    pub fn locate(&self, flat: usize) -> Vec<usize> {
        unravel(flat, self.shape()).iter().zip(&self.steps).map(|(at, step)| at * step).collect()
    }

    /// The tensor's elements at `indices`.
    pub fn values(&self, indices: &[Vec<usize>]) -> Vec<ExactValue> {
        if self.sampled || self.complex.is_some() {
            return fetch(&self.tensor, indices);
        }
        let places: Vec<usize> = indices.iter().map(|index| self.flat(index)).collect();
        match self.remote() {
            Some(remote) => {
                let picked = pick(remote, &places);
                (0..places.len())
                    .map(|place| ExactValue::new(picked.scalar_at(&place), picked.dtype()))
                    .collect()
            }
            None => self.read(|elements| places.iter().map(|&place| elements.value(place)).collect()),
        }
    }

    /// The distinct elements at `places`.
    pub fn gather(&self, places: &[usize]) -> Vec<f64> {
        match self.remote() {
            Some(remote) => pick(remote, places).to_vec(),
            None => self.read(|elements| {
                typed!(elements, |values, widen| places.iter().map(|&place| widen(values[place])).collect())
            }),
        }
    }

    /// The distinct elements, if they stayed on their device.
    pub fn remote(&self) -> Option<&Tensor> {
        (self.packed.device() != Device::Cpu).then_some(&self.packed)
    }

    /// Lends the distinct elements, which must not be [`Source::remote`].
    pub fn read<R>(&self, reader: impl FnOnce(Elements) -> R) -> R {
        self.packed
            .with_bytes(|bytes| reader(Elements { bytes, dtype: self.packed.dtype() }))
            .or_panic("display")
    }
}

/// A few elements of a tensor, without touching the rest.
pub(crate) fn fetch(tensor: &Tensor, indices: &[Vec<usize>]) -> Vec<ExactValue> {
    indices.iter().map(|index| ExactValue::new(tensor.scalar_at(index), tensor.dtype())).collect()
}

/// Packed elements of any dtype.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a> {
    bytes: &'a [u8],
    pub dtype: DType,
}

impl Elements<'_> {
    pub fn value(self, place: usize) -> ExactValue {
        let size = self.dtype.size();
        ExactValue::new(Scalar::decode(&self.bytes[place * size..][..size], self.dtype), self.dtype)
    }

    /// Fills `out` with the elements from `start` on.
    pub fn floats(self, start: usize, out: &mut [f64]) {
        if self.dtype == DType::F16 {
            // A slice at a time uses the processor's own conversion.
            let (halves, mut singles) = (bytemuck::cast_slice(self.bytes), [0.0; CHUNK]);
            for (start, out) in (start..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)) {
                widen_f16(&mut singles[..out.len()], &halves[start..][..out.len()]);
                Elements { bytes: bytemuck::cast_slice(&singles), dtype: DType::F32 }.floats(0, out);
            }
            return;
        }
        crate::base::simd::simd! {
            typed!(self, |values, widen| {
                for (slot, &value) in out.iter_mut().zip(&values[start..]) {
                    *slot = widen(value);
                }
            })
        }
    }

    /// The elements from `start` on, if `f64` cannot hold them all.
    pub fn wide_integers(&self, start: usize, len: usize) -> Option<&[i64]> {
        (self.dtype == DType::I64).then(|| &bytemuck::cast_slice(self.bytes)[start..][..len])
    }
}
