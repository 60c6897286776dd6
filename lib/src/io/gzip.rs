//! A gzipped file is unpacked into a temporary one, which every format then reads like any other.

use std::fs::File;
use std::io::{Read, Seek, Write};

use flate2::read::MultiGzDecoder;

use super::block::Extent;
use super::foreign;
use crate::Result;
use crate::base::error::ensure;
use crate::base::host::check_interrupt;

const MAX_UNPACKED_BYTES: usize = 4 << 30;

/// The content of a gzipped file, and any other file as it is.
pub(super) fn unpacked(file: File) -> Result<File> {
    let start = Extent::whole(&file)?.first_bytes(&file)?;
    // The brace tells a safetensors file whose header's length spells the signature.
    if !start.starts_with(&[0x1f, 0x8b]) || start.get(8) == Some(&b'{') {
        return Ok(file);
    }
    let no_room = |error| foreign(error).context("it could not be unpacked into the temporary folder");
    let (mut decoder, mut content) = (MultiGzDecoder::new(file), tempfile::tempfile().map_err(no_room)?);
    let (mut chunk, mut total) = (vec![0; 1 << 20], 0);
    loop {
        check_interrupt();
        let count = decoder.read(&mut chunk);
        let count = count.map_err(|error| foreign(error).context("the gzip data is cut short or damaged"))?;
        if count == 0 {
            content.rewind()?;
            return Ok(content);
        }
        total += count;
        ensure!(total <= MAX_UNPACKED_BYTES, "it unpacks to more than the limit of 4 GiB; use gunzip first");
        content.write_all(&chunk[..count]).map_err(no_room)?;
    }
}
