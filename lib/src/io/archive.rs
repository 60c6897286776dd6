//! Zip archives, which hold npz and PyTorch files.

use std::fs::File;
use std::io::{BufReader, Write};

use indexmap::IndexMap;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::block::Extent;
use super::foreign;
use super::format::Sink;
use crate::base::error::{bail, ensure};
use crate::{Error, Result};

/// No deflate stream expands more than this.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// What PyTorch needs to map a member into memory.
const ALIGNMENT: u16 = 64;

pub(super) type Members = IndexMap<String, Extent>;

pub(super) fn members(file: &File) -> Result<Members> {
    let broken = |error| Error::new(format!("the zip archive is cut short or damaged ({error})"));
    let file_len = file.metadata()?.len();
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(broken)?;
    let mut members = Members::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(broken)?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        let (start, len, packed) =
            (member.data_start().unwrap_or(u64::MAX), member.size(), member.compressed_size());
        let (deflated_len, most) = match member.compression() {
            _ if member.encrypted() => bail!("`{name}` is encrypted"),
            CompressionMethod::Stored => (None, packed),
            CompressionMethod::Deflated => (Some(packed), packed.saturating_mul(MAX_DEFLATE_RATIO)),
            other => bail!("`{name}` is compressed with {other}; only deflate is supported"),
        };
        ensure!(
            start.saturating_add(packed) <= file_len && len <= most,
            "`{name}` claims more bytes than it has"
        );
        // PyTorch can be told to leave checksums at 0.
        let crc = Some(member.crc32()).filter(|crc| *crc != 0);
        members.insert(name, Extent { start, len, deflated_len, crc });
    }
    Ok(members)
}

/// Writes members uncompressed, and dated 1980 so that the same tensors give the same bytes.
pub(super) struct Writer<'a, 'file>(ZipWriter<&'a mut Sink<'file>>);

impl<'a, 'file> Writer<'a, 'file> {
    pub fn new(sink: &'a mut Sink<'file>) -> Self {
        Self(ZipWriter::new(sink))
    }

    /// Adds a member whose content is `parts`, one after another.
    pub fn add(&mut self, name: &str, parts: &[&[u8]]) -> Result<()> {
        let len: usize = parts.iter().map(|part| part.len()).sum();
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(zip::DateTime::default())
            .with_alignment(ALIGNMENT)
            .large_file(len >= u32::MAX as usize);
        self.0.start_file(name, options).map_err(foreign)?;
        Ok(parts.iter().try_for_each(|part| self.0.write_all(part))?)
    }

    pub fn finish(self) -> Result<()> {
        self.0.finish().map(drop).map_err(foreign)
    }
}
