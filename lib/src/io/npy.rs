//! NumPy's `.npy`, and `.npz`, which is a zip archive of those.

use std::fs::File;
use std::io::{Read, Write};

use super::archive::{self, Members};
use super::block::{Encoding, Extent, StoredElements, cut_short};
use super::catalog::Catalog;
use super::format::Sink;
use super::save::Content;
use crate::DType::*;
use crate::base::error::{bail, ensure};
use crate::{Error, Layout, Result, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: u32 = 1 << 20;
const ALIGNMENT: usize = 64;

const CODES: &[(&str, Encoding)] = &[
    ("b1", Encoding::Plain(Bool)),
    ("u1", Encoding::Plain(U8)),
    ("i1", Encoding::Plain(I8)),
    ("i2", Encoding::Plain(I16)),
    ("i4", Encoding::Plain(I32)),
    ("i8", Encoding::Plain(I64)),
    ("f2", Encoding::Plain(F16)),
    ("f4", Encoding::Plain(F32)),
    ("f8", Encoding::Plain(F64)),
    ("c8", Encoding::Plain(C64)),
    ("c16", Encoding::Plain(C128)),
    ("u2", Encoding::Unsigned(2)),
    ("u4", Encoding::Unsigned(4)),
    ("u8", Encoding::Unsigned(8)),
];

pub(super) fn read(file: &File, whole: Extent) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    catalog.add("", read_array(file, whole)?);
    Ok(catalog)
}

pub(super) fn read_archive(file: &File, members: &Members) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    for (path, extent) in members {
        // Finder's Compress adds a twin of each file that holds only attributes.
        if let Some(name) = path.strip_suffix(".npy").filter(|name| !name.starts_with("__MACOSX/")) {
            catalog.add(name, read_array(file, *extent).map_err(|error| error.context(path))?);
        }
    }
    ensure!(!members.contains_key("xl/workbook.xml"), "it is an Excel workbook; save the sheet as CSV");
    ensure!(
        members.is_empty() || !catalog.entries.is_empty(),
        "the zip archive holds no NumPy or PyTorch data"
    );
    Ok(catalog)
}

/// The outer error is for a broken array, and the inner for a sound one of a type that we lack.
fn read_array(file: &File, extent: Extent) -> Result<Result<(StoredElements, Layout)>> {
    let (header, skip) = read_header(&mut extent.reader(file))?;
    let malformed = || Error::new(format!("its header is malformed: {:.200}", header.trim_end()));
    let descr = field(&header, "descr").ok_or_else(malformed)?;
    let (encoding, big_endian) = match parse_type(descr) {
        Ok(parsed) => parsed,
        Err(unsupported) => return Ok(Err(unsupported)),
    };
    let mut shape = field(&header, "shape").and_then(parse_shape).ok_or_else(malformed)?;
    let layout = match field(&header, "fortran_order") {
        Some(value) if value.starts_with("False") => Layout::contiguous(&shape)?,
        Some(value) if value.starts_with("True") => {
            shape.reverse();
            Layout::contiguous(&shape)?.pick((0..shape.len()).rev())
        }
        _ => return Err(malformed()),
    };
    Ok(Ok((StoredElements::new(extent, skip, layout.numel(), encoding, big_endian)?, layout)))
}

/// The header's text, and where the data starts.
fn read_header(reader: &mut dyn Read) -> Result<(String, u64)> {
    let mut start = [0; 8];
    reader.read_exact(&mut start).map_err(cut_short)?;
    let len_bytes = match start.strip_prefix(MAGIC) {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => bail!("it is not in a known version of the npy format"),
    };
    let mut len = [0; 4];
    reader.read_exact(&mut len[..len_bytes]).map_err(cut_short)?;
    let len = u32::from_le_bytes(len);
    ensure!(len <= MAX_HEADER_BYTES, "its header claims {len} bytes, above the limit of {MAX_HEADER_BYTES}");
    let mut header = vec![0; len as usize];
    reader.read_exact(&mut header).map_err(cut_short)?;
    Ok((String::from_utf8_lossy(&header).replace('"', "'"), (start.len() + len_bytes + header.len()) as u64))
}

/// The text from a key's value on. The header is a Python dict with three keys.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = header.split_once(&format!("'{key}'"))?;
    Some(rest.trim_start().strip_prefix(':')?.trim_start())
}

fn parse_shape(value: &str) -> Option<Vec<usize>> {
    let (sizes, _) = value.strip_prefix('(')?.split_once(')')?;
    // Python 2 wrote `3L`.
    sizes.trim().split_terminator(',').map(|size| size.trim().trim_end_matches('L').parse().ok()).collect()
}

/// The encoding, and whether it is big-endian.
fn parse_type(value: &str) -> Result<(Encoding, bool)> {
    let Some((descr, _)) = value.strip_prefix('\'').and_then(|rest| rest.split_once('\'')) else {
        bail!("it is a structured array; save each field as an array of its own");
    };
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let kind = match (CODES.iter().find(|(known, _)| *known == code), code.chars().next()) {
        (Some((_, encoding)), _) => return Ok((*encoding, descr.starts_with('>'))),
        (_, Some('O')) => bail!("it holds pickled Python objects, which are never loaded"),
        (_, Some('c')) => "complex numbers",
        (_, Some('U' | 'S')) => "strings",
        (_, Some('M' | 'm')) => "dates or durations",
        _ => "elements",
    };
    bail!("it holds {kind} of NumPy type `{descr:.20}`, which no dtype here can hold")
}

pub(super) fn write(content: Content, sink: &mut Sink) -> Result<()> {
    let tensor = content.one()?;
    sink.write_all(&header(tensor)?)?;
    Ok(tensor.with_bytes(|bytes| sink.write_all(bytes))??)
}

pub(super) fn write_archive(content: Content, sink: &mut Sink) -> Result<()> {
    let mut archive = archive::Writer::new(sink);
    for (name, tensor) in content.named("arr_0") {
        let header = header(tensor).map_err(|error| error.context(format!("`{name}`")))?;
        tensor.with_bytes(|bytes| archive.add(&format!("{name}.npy"), &[&header, bytes]))??;
    }
    archive.finish()
}

fn header(tensor: &Tensor) -> Result<Vec<u8>> {
    let dtype = tensor.dtype();
    let Some((code, _)) = CODES.iter().find(|(_, encoding)| *encoding == Encoding::Plain(dtype)) else {
        bail!("NumPy has no {dtype}; convert with .to(DType::F32), or save as .safetensors or .pt");
    };
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: String = tensor.dims().iter().map(|size| format!("{size}, ")).collect();
    let dict = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({shape}), }}");
    let prefix_len = MAGIC.len() + 4;
    let len = (prefix_len + dict.len() + 1).next_multiple_of(ALIGNMENT) - prefix_len;
    let padded = format!("{dict:width$}\n", width = len - 1);
    Ok([MAGIC, &[1, 0], &(len as u16).to_le_bytes(), padded.as_bytes()].concat())
}
