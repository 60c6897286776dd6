//! IDX, the format of MNIST: two zeros, a type, the number of axes, their sizes and the elements, all big-endian.

use std::fs::File;
use std::io::Read;

use super::block::{Encoding, Extent, StoredElements, cut_short};
use super::catalog::Catalog;
use crate::base::error::{bail, ensure};
use crate::{DType, Layout, Result};

pub(super) fn read(file: &File, whole: Extent) -> Result<Catalog> {
    let mut reader = whole.reader(file);
    let mut word = || {
        let mut bytes = [0; 4];
        reader.read_exact(&mut bytes).map(|()| bytes).map_err(cut_short)
    };
    let [_, _, code, rank] = word()?;
    let dtype = match code {
        0x08 => DType::U8,
        0x09 => DType::I8,
        0x0b => DType::I16,
        0x0c => DType::I32,
        0x0d => DType::F32,
        0x0e => DType::F64,
        _ => bail!("it starts like an IDX file, but has the unknown type {code:#04x}"),
    };
    let mut shape = Vec::new();
    for _ in 0..rank {
        shape.push(u32::from_be_bytes(word()?) as usize);
    }
    let (layout, header_len) = (Layout::contiguous(&shape)?, 4 + 4 * u64::from(rank));
    let block = StoredElements::new(whole, header_len, layout.numel(), Encoding::Plain(dtype), true)?;
    // The signature is short, so the length has to confirm it.
    let extra = whole.len - header_len - block.nbytes() as u64;
    ensure!(extra == 0, "it starts like an IDX file of shape {shape:?}, but has {extra} bytes too many");
    let mut catalog = Catalog::default();
    catalog.add("", Ok((block, layout)));
    Ok(catalog)
}
