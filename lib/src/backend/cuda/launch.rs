//! Packs a kernel's arguments, as the structs of `kernels/walk.cuh` lay them out, and launches it.

use smallvec::SmallVec;

use super::Gpu;
use super::function::Geometry;
use super::source::{THREADS, Template, Variant};
use crate::backend::accelerator::{Accelerator, Work, accesses};
use crate::backend::{Array, Operand};
use crate::layout::plan::{Axis, Steps};
use crate::storage::Access;
use crate::{DType, Error, Layout, Result, Storage};

/// One kernel of the library on its way to a GPU, where it may take several launches.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub device: &'static Accelerator,
    pub gpu: &'a Gpu,
    pub name: &'static str,
    pub operands: &'a [Operand<'a>],
    pub outputs: usize,
}

impl<'a> Job<'a> {
    /// Starts a launch of `template`, whose walks have `rank` loops at most.
    pub fn launch(self, template: Template, compute: DType, rank: usize) -> Launch<'a> {
        let variant = Variant::new(template, compute, self.operands, rank);
        Launch { job: self, variant, words: SmallVec::new(), scratch: None }
    }
}

#[derive(Clone)]
pub(super) struct Launch<'a> {
    job: Job<'a>,
    pub variant: Variant,
    words: SmallVec<[u64; 64]>,
    scratch: Option<&'a Storage>,
}

impl<'a> Launch<'a> {
    pub fn word(&mut self, word: u64) -> &mut Self {
        self.words.push(word);
        self
    }

    pub fn size(&mut self, size: usize) -> &mut Self {
        self.word(size as u64)
    }

    /// An `Operands`.
    pub fn operands(&mut self) -> &mut Self {
        for operand in self.job.operands {
            self.words.push(match operand {
                Operand::Array(array) => address(array),
                Operand::Scalar(value) => value.encode(self.variant.compute),
            });
        }
        self
    }

    /// The address of memory that the kernel may read and write, or null.
    pub fn scratch(&mut self, storage: Option<&'a Storage>) -> &mut Self {
        self.scratch = storage;
        self.word(storage.map_or(0, |storage| storage.as_ptr() as u64))
    }

    fn steps(&mut self, steps: &Steps) -> &mut Self {
        self.words.extend(steps[..self.job.operands.len()].iter().map(|&step| step as u64));
        self
    }

    /// A size and its `Steps`.
    pub fn axis(&mut self, axis: &Axis) -> &mut Self {
        self.size(axis.size).steps(&axis.strides)
    }

    /// A `Walk`.
    pub fn walk(&mut self, axes: &[Axis]) -> &mut Self {
        assert!(axes.len() <= self.variant.axes, "a walk has more loops than its kernel");
        self.size(axes.len().max(1));
        for at in 0..self.variant.axes {
            let axis = axes.get(at).unwrap_or(&Axis::SINGLE);
            let [magic, shift] = if at + 1 < axes.len() { reciprocal(axis.size) } else { [0, 0] };
            self.size(axis.size).word(magic).word(shift).steps(&axis.strides);
        }
        self
    }

    /// Launches enough blocks for this many threads.
    pub fn on_threads(&self, threads: usize) -> Result<()> {
        self.on_grid(threads.div_ceil(THREADS), 1)
    }

    pub fn on_grid(&self, blocks: usize, rows: usize) -> Result<()> {
        let Job { device, gpu, name, operands, outputs } = self.job;
        let blocks =
            i32::try_from(blocks).map_err(|_| Error::new("the tensor is too large for one launch"))?;
        let geometry = Geometry { grid: [blocks as u32, rows as u32, 1], ..Geometry::new(0, THREADS as u32) };
        let function = gpu.function(&self.variant)?;
        let mut storages = accesses(operands, outputs);
        storages.extend(self.scratch.map(|scratch| (scratch, Access::Write)));
        // SAFETY: the queue contract; the words are the kernel's `Arguments`, made from validated layouts.
        device.submit(Work::Kernel(name.into()), &storages, &mut |queue| unsafe {
            function.launch(queue, geometry, &mut [self.words.as_ptr().cast_mut().cast()])
        })
    }
}

/// A vector on the device that passes values from one launch to the next.
pub(super) struct Temporary(Storage, DType, Layout);

impl Temporary {
    pub fn new(job: Job, dtype: DType, len: usize) -> Result<Self> {
        Ok(Self(job.device.storage(len * dtype.size())?, dtype, Layout::contiguous(&[len])?))
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand::Array(Array { storage: &self.0, dtype: self.1, layout: &self.2 })
    }
}

/// The array as integers of its size, so that dtypes share the kernels that only move elements.
pub(super) fn as_bits(array: Array) -> Array {
    Array {
        dtype: [DType::U8, DType::I16, DType::I32, DType::I64][array.dtype.size().ilog2() as usize],
        ..array
    }
}

/// Where an array's first element is.
pub(super) fn address(array: &Array) -> u64 {
    (array.storage.as_ptr() as usize + array.layout.offset() * array.dtype.size()) as u64
}

/// The `magic` and `shift` for which `n / size == (high_half(n * magic) + n) >> shift`, for any `n < 2^63`.
fn reciprocal(size: usize) -> [u64; 2] {
    let power = size.next_power_of_two();
    let magic = (((power - size) as u128) << 64) / size as u128 + 1;
    [magic as u64, power.trailing_zeros().into()]
}
