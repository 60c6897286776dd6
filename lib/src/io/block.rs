//! Runs of elements in a file, and reading them straight into a storage.
//!
//! Files are read, not mapped: a mapped tensor would change, or crash the process, when its file is rewritten.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use crc32fast::Hasher;
use flate2::read::DeflateDecoder;

use super::float8::Float8;
use crate::base::error::{bail, ensure};
use crate::base::parallel;
use crate::{DType, Error, Result, Storage};

/// One huge page, so that no two threads wait for the same one.
const CHUNK_BYTES: usize = 2 << 20;

/// A range of a file: all of it, or a member of an archive.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub start: u64,
    /// The length of its content.
    pub len: u64,
    /// Its length in the file, if it is compressed.
    pub deflated_len: Option<u64>,
    pub crc: Option<u32>,
}

impl Extent {
    pub fn whole(file: &File) -> Result<Self> {
        Ok(Self { start: 0, len: file.metadata()?.len(), deflated_len: None, crc: None })
    }

    /// Enough of the content's start to tell its format.
    pub fn first_bytes(&self, file: &File) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.reader(file).take(64).read_to_end(&mut start)?;
        Ok(start)
    }

    pub fn reader<'a>(&self, file: &'a File) -> Box<dyn Read + 'a> {
        let raw = ReadAt { file, position: self.start };
        match self.deflated_len {
            Some(deflated_len) => Box::new(DeflateDecoder::new(raw.take(deflated_len)).take(self.len)),
            None => Box::new(raw.take(self.len)),
        }
    }
}

/// A reader with a position of its own, so that one open file serves several threads.
struct ReadAt<'a> {
    file: &'a File,
    position: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

/// How a file stores one element.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Plain(DType),
    /// An unsigned integer of 2, 4 or 8 bytes, which loads as a signed one.
    Unsigned(usize),
    Float8(Float8),
}

impl Encoding {
    pub fn size(self) -> usize {
        match self {
            Self::Plain(dtype) => dtype.size(),
            Self::Unsigned(size) => size,
            Self::Float8(_) => 1,
        }
    }
}

/// The elements of one storage.
pub(super) struct StoredElements {
    /// Which file of a sharded checkpoint has it.
    pub shard: usize,
    extent: Extent,
    /// The bytes of the extent that come before the elements.
    skip: u64,
    pub count: usize,
    pub encoding: Encoding,
    big_endian: bool,
}

impl StoredElements {
    /// Checks that the extent really has the elements, before any memory is set aside for them.
    pub fn new(
        extent: Extent,
        skip: u64,
        count: usize,
        encoding: Encoding,
        big_endian: bool,
    ) -> Result<Self> {
        let (needed, present) = (count as u128 * encoding.size() as u128, extent.len.saturating_sub(skip));
        ensure!(
            needed <= present.into(),
            "it is cut short: the data needs {needed} bytes, and {present} are there"
        );
        Ok(Self { shard: 0, extent, skip, count, encoding, big_endian })
    }

    pub fn dtype(&self) -> DType {
        match self.encoding {
            Encoding::Plain(dtype) => dtype,
            Encoding::Unsigned(2) => DType::I32,
            Encoding::Unsigned(_) => DType::I64,
            Encoding::Float8(_) => DType::BF16,
        }
    }

    pub fn nbytes(&self) -> usize {
        self.count * self.encoding.size()
    }

    pub fn len_in_file(&self) -> u64 {
        self.extent.deflated_len.unwrap_or(self.nbytes() as u64)
    }

    pub fn is_read_in_parallel(&self) -> bool {
        self.extent.deflated_len.is_none() && self.nbytes() >= 8 * CHUNK_BYTES
    }

    /// Where the elements start, if the file holds them just as memory would.
    pub fn verbatim_start(&self) -> Option<u64> {
        let start = self.extent.start + self.skip;
        let is_native =
            matches!(self.encoding, Encoding::Plain(dtype) if dtype != DType::Bool) && !self.big_endian;
        let is_aligned = start.is_multiple_of(self.encoding.size() as u64);
        (is_native && is_aligned && self.extent.deflated_len.is_none()).then_some(start)
    }

    pub fn load(&self, file: &File) -> Result<Storage> {
        let storage = Storage::on_host(self.count * self.dtype().size(), false)?;
        storage.write(|bytes| {
            self.read(file, &mut bytes[..self.nbytes()])?;
            self.decode(bytes)
        })??;
        Ok(storage)
    }

    fn read(&self, file: &File, target: &mut [u8]) -> Result<()> {
        let mut reader = self.extent.reader(file);
        let mut crc = Hasher::new();
        let expected = self.extent.crc.filter(|_| self.skip + target.len() as u64 == self.extent.len);
        if self.extent.deflated_len.is_some() || expected.is_some() {
            let mut header = vec![0; self.skip as usize];
            reader.read_exact(&mut header).map_err(cut_short)?;
            crc.update(&header);
        }
        if self.extent.deflated_len.is_some() {
            for chunk in target.chunks_mut(CHUNK_BYTES) {
                crate::base::host::check_interrupt();
                reader.read_exact(chunk).map_err(cut_short)?;
                crc.update(chunk);
            }
        } else {
            crc.combine(&read_in_parallel(file, self.extent.start + self.skip, target, expected.is_some())?);
        }
        ensure!(
            expected.is_none_or(|expected| expected == crc.finalize()),
            "its data is damaged: the checksum is wrong"
        );
        Ok(())
    }

    /// Turns the file's bytes, at the start of `bytes`, into elements that fill it.
    fn decode(&self, bytes: &mut [u8]) -> Result<()> {
        let (size, wide) = (self.encoding.size(), self.dtype().size());
        if self.big_endian {
            let part = if self.dtype().is_complex() { size / 2 } else { size };
            bytes[..self.nbytes()].chunks_exact_mut(part).for_each(<[u8]>::reverse);
        }
        match self.encoding {
            Encoding::Plain(DType::Bool) => bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1)),
            Encoding::Plain(_) => {}
            Encoding::Unsigned(8) => {
                if let Some(index) = bytemuck::cast_slice::<_, i64>(bytes).iter().position(|value| *value < 0)
                {
                    bail!("element {index} is a u64 too large for i64, the widest integer type");
                }
            }
            // From the end, so that no element is overwritten before it has moved.
            Encoding::Unsigned(_) => (0..self.count).rev().for_each(|index| {
                bytes.copy_within(index * size..(index + 1) * size, index * wide);
                bytes[index * wide + size..(index + 1) * wide].fill(0);
            }),
            Encoding::Float8(format) => {
                let values = format.values();
                for index in (0..self.count).rev() {
                    let value = values[usize::from(bytes[index])];
                    bytes[index * wide..][..2].copy_from_slice(&value.to_ne_bytes());
                }
            }
        }
        Ok(())
    }
}

/// Returns the checksum of `target`, if `summed`. Each chunk is summed while it is in the cache.
fn read_in_parallel(file: &File, start: u64, target: &mut [u8], summed: bool) -> Result<Hasher> {
    let chunks: Vec<_> = target.chunks_mut(CHUNK_BYTES).map(Mutex::new).collect();
    let sums = parallel::map_ranges(chunks.len(), 1, |range| -> Result<Hasher> {
        let mut chunk = chunks[range.start].lock().expect("each chunk is locked once");
        file.read_exact_at(&mut chunk, start + (range.start * CHUNK_BYTES) as u64).map_err(cut_short)?;
        let mut crc = Hasher::new();
        if summed {
            crc.update(&chunk);
        }
        Ok(crc)
    });
    let mut total = Hasher::new();
    for sum in sums {
        total.combine(&sum?);
    }
    Ok(total)
}

pub(super) fn cut_short(error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::UnexpectedEof { Error::new("it is cut short") } else { error.into() }
}
