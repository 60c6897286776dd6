//! A short cut for small selections from a contiguous CPU tensor, where making views would cost more than the copy.
//!
//! Whatever it does not cover, a bad position included, is left to the general path.

use smallvec::SmallVec;

use super::subscript::Subscript;
use crate::layout::{Dims, dims, same};
use crate::ops::Arg;
use crate::ops::record::DETECTING;
use crate::{DType, Device, Tensor};

/// The most places that an index may have, and the most bytes that it may select.
pub(in crate::ops) const MOST_PLACES: usize = 2048;
const MOST_BYTES: usize = 1 << 16;

/// Runs of elements, each of which is all that follows the first `axes` axes of a tensor.
#[derive(Default)]
pub(in crate::ops) struct Runs {
    /// Which runs, counted in row-major order.
    pub numbers: SmallVec<[u32; 128]>,
    pub axes: usize,
    /// The shape that takes the place of those axes.
    pub shape: Dims<usize>,
}

impl Tensor {
    /// Whether the short cut can read or write this tensor's bytes as they lie.
    pub(in crate::ops) fn is_plain(&self) -> bool {
        let is_countable = (1..=u32::MAX as usize).contains(&self.numel());
        self.device() == Device::Cpu && self.is_contiguous() && is_countable && !self.is_recorded()
    }

    /// As [`is_plain`](Self::is_plain), for an index of this dtype.
    pub(in crate::ops) fn is_short_index(&self, dtype: DType) -> bool {
        self.dtype() == dtype && self.numel() <= MOST_PLACES && self.is_plain()
    }

    /// Lends the bytes of a plain tensor's elements.
    fn read_plain<R>(&self, reader: impl FnOnce(&[u8]) -> R) -> Option<R> {
        self.raw_storage()
            .read(|bytes| reader(&bytes[self.offset() * self.dtype().size()..][..self.nbytes()]))
            .ok()
    }
}

impl Runs {
    /// Takes one mask, or positions of one shape on each of the first axes.
    pub fn select(&mut self, source: &Tensor, subscript: &dyn Subscript) -> Option<()> {
        let count = subscript.indices().len();
        let (_, first) = subscript.array(0).filter(|_| subscript.array(count - 1).is_some())?;
        if count == 1 && first.dtype() == DType::Bool {
            return self.select_masked(source, first);
        }
        for axis in 0..count {
            self.extend(*source.dims().get(axis)?, subscript.array(axis)?.1)?;
            self.axes += 1;
        }
        Some(())
    }

    pub fn select_masked(&mut self, source: &Tensor, mask: &Tensor) -> Option<()> {
        if !mask.is_short_index(DType::Bool) || !same(source.dims().get(..mask.ndim())?, mask.dims()) {
            return None;
        }
        self.numbers.insert_from_slice(0, &[0; MOST_PLACES][..mask.numel()]);
        let (numbers, mut count) = (&mut self.numbers[..], 0);
        mask.read_plain(|flags| {
            for (number, &flag) in (0..).zip(flags) {
                numbers[count] = number;
                count += usize::from(flag != 0);
            }
        })?;
        self.numbers.truncate(count);
        self.shape.push(count);
        self.axes = mask.ndim();
        Some(())
    }

    /// Divides each run so far into `size` parts, and keeps those at `positions`.
    pub fn extend(&mut self, size: usize, positions: &Tensor) -> Option<()> {
        if !positions.is_short_index(DType::I64) {
            return None;
        }
        if self.numbers.is_empty() {
            self.numbers.insert_from_slice(0, &[0; MOST_PLACES][..positions.numel()]);
            self.shape = dims(positions.dims());
        } else if !same(&self.shape, positions.dims()) {
            return None;
        }
        let (size, mut is_inside) = (size as i64, true);
        positions.read_plain(|bytes| {
            for (number, &position) in self.numbers.iter_mut().zip(bytemuck::cast_slice::<_, i64>(bytes)) {
                let position = if position < 0 { position + size } else { position };
                is_inside &= (0..size).contains(&position);
                *number = number.wrapping_mul(size as u32).wrapping_add(position as u32);
            }
        })?;
        is_inside.then_some(())
    }

    /// The shape of the selection and the bytes of a run, if the selection is small.
    fn measure(&self, tensor: &Tensor) -> Option<(Dims<usize>, usize)> {
        let rest = &tensor.dims()[self.axes..];
        let run = rest.iter().product::<usize>() * tensor.dtype().size();
        let mut shape = dims(&self.shape);
        rest.iter().for_each(|&size| shape.push(size));
        (run * self.numbers.len() <= MOST_BYTES).then_some((shape, run))
    }

    /// A copy of these runs of a plain tensor.
    pub fn read(&self, source: &Tensor) -> Option<Tensor> {
        let (shape, run) = self.measure(source)?;
        let result = source.blank(&shape, source.dtype()).ok()?;
        let pairs = self.numbers.iter().map(|&number| number as usize).enumerate();
        source.read_plain(|from| result.raw_storage().write(|to| copy_runs(to, from, run, pairs)))?.ok()?;
        Some(result)
    }

    /// Writes a number, or a tensor of just the selection's shape and dtype, to these runs of a plain tensor.
    pub fn write(&self, target: &Tensor, values: Arg) -> Option<()> {
        let ((shape, run), size) = (self.measure(target)?, target.dtype().size());
        if DETECTING.get() {
            return None;
        }
        let numbers = self.numbers.iter().map(|&number| number as usize);
        let write = |copy: &mut dyn FnMut(&mut [u8])| {
            target.raw_storage().write(|bytes| copy(&mut bytes[target.offset() * size..])).ok()
        };
        match values {
            Arg::Scalar(value) if run == size && value.fits(target.dtype()) => {
                let mut element = [0; 16];
                value.write(&mut element[..size], target.dtype());
                write(&mut |to| copy_runs(to, &element, size, numbers.clone().map(|number| (number, 0))))
            }
            // The storages are locked one after the other, so this goes through a buffer.
            Arg::Tensor(values)
                if values.is_plain() && values.dtype() == target.dtype() && same(values.dims(), &shape) =>
            {
                let from = values.read_plain(SmallVec::<[u8; 512]>::from_slice)?;
                write(&mut |to| copy_runs(to, &from, run, numbers.clone().zip(0..)))
            }
            _ => None,
        }
    }
}

/// Copies runs of `len` bytes, for each pair of the run to write and the run to read.
fn copy_runs(to: &mut [u8], from: &[u8], len: usize, pairs: impl Iterator<Item = (usize, usize)>) {
    fn sized<const LEN: usize>(to: &mut [u8], from: &[u8], pairs: impl Iterator<Item = (usize, usize)>) {
        let (to, from) = (to.as_chunks_mut::<LEN>().0, from.as_chunks::<LEN>().0);
        pairs.for_each(|(written, read)| to[written] = from[read]);
    }
    match len {
        4 => sized::<4>(to, from, pairs),
        8 => sized::<8>(to, from, pairs),
        _ => pairs.for_each(|(written, read)| {
            to[written * len..][..len].copy_from_slice(&from[read * len..][..len])
        }),
    }
}
