//! safetensors: the length of a JSON header, the header, and the tensors' bytes.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{Read, Write};

use indexmap::IndexMap;
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::de::IgnoredAny;
use serde_json::{Map, json};

use super::block::{Encoding, Extent, StoredElements, cut_short};
use super::catalog::Catalog;
use super::float8::Float8;
use super::foreign;
use super::format::Sink;
use super::save::Content;
use crate::DType::*;
use crate::base::error::{bail, ensure};
use crate::{Layout, Result};

/// Room for some 300,000 tensors.
const MAX_HEADER_BYTES: u64 = 32 << 20;
const METADATA_KEY: &str = "__metadata__";

const TYPES: &[(Dtype, Encoding)] = &[
    (Dtype::BOOL, Encoding::Plain(Bool)),
    (Dtype::U8, Encoding::Plain(U8)),
    (Dtype::I8, Encoding::Plain(I8)),
    (Dtype::I16, Encoding::Plain(I16)),
    (Dtype::I32, Encoding::Plain(I32)),
    (Dtype::I64, Encoding::Plain(I64)),
    (Dtype::F16, Encoding::Plain(F16)),
    (Dtype::BF16, Encoding::Plain(BF16)),
    (Dtype::F32, Encoding::Plain(F32)),
    (Dtype::F64, Encoding::Plain(F64)),
    (Dtype::C64, Encoding::Plain(C64)),
    (Dtype::U16, Encoding::Unsigned(2)),
    (Dtype::U32, Encoding::Unsigned(4)),
    (Dtype::U64, Encoding::Unsigned(8)),
    (Dtype::F8_E4M3, Encoding::Float8(Float8::E4M3)),
    (Dtype::F8_E5M2, Encoding::Float8(Float8::E5M2)),
    (Dtype::F8_E4M3FNUZ, Encoding::Float8(Float8::E4M3Fnuz)),
    (Dtype::F8_E5M2FNUZ, Encoding::Float8(Float8::E5M2Fnuz)),
    (Dtype::F8_E8M0, Encoding::Float8(Float8::E8M0)),
];

pub(super) fn read(file: &File, whole: Extent) -> Result<Catalog> {
    let mut reader = whole.reader(file);
    let mut len = [0; 8];
    reader.read_exact(&mut len)?;
    let header_len = u64::from_le_bytes(len);
    ensure!(
        header_len <= MAX_HEADER_BYTES,
        "its header claims {header_len} bytes, above the limit of 32 MiB"
    );
    let mut header = vec![0; header_len as usize];
    reader.read_exact(&mut header).map_err(cut_short)?;

    let malformed = |error| foreign(error).context("its header is malformed");
    let metadata: Metadata = serde_json::from_slice(&header).map_err(malformed)?;
    let in_order: IndexMap<String, IgnoredAny> = serde_json::from_slice(&header).map_err(malformed)?;
    let start = len.len() as u64 + header_len;
    StoredElements::new(whole, start, metadata.data_len(), Encoding::Plain(U8), false)?;

    let mut catalog = Catalog::default();
    for (name, info) in in_order.keys().filter_map(|name| Some((name, metadata.info(name)?))) {
        catalog.add(name, locate(info, whole, start));
    }
    Ok(catalog)
}

fn locate(info: &TensorInfo, whole: Extent, start: u64) -> Result<(StoredElements, Layout)> {
    let Some((_, encoding)) = TYPES.iter().find(|(dtype, _)| *dtype == info.dtype) else {
        bail!("it has the type {}, which no dtype here can hold", info.dtype);
    };
    let layout = Layout::contiguous(&info.shape)?;
    Ok((
        StoredElements::new(whole, start + info.data_offsets.0 as u64, layout.numel(), *encoding, false)?,
        layout,
    ))
}

pub(super) fn write(content: Content, sink: &mut Sink) -> Result<()> {
    let mut tensors = content.named("tensor");
    ensure!(tensors.iter().all(|(name, _)| *name != METADATA_KEY), "the name `{METADATA_KEY}` is reserved");
    // The header keeps the caller's order. The data goes widest type first, so that all of it is aligned.
    let mut header = Map::from_iter([(METADATA_KEY.into(), json!({ "format": "pt" }))]);
    header.extend(tensors.iter().map(|(name, _)| (name.to_string(), json!(null))));
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype().size()));
    let mut end = 0;
    for (name, tensor) in &tensors {
        let encoding = Encoding::Plain(tensor.dtype());
        let Some((dtype, _)) = TYPES.iter().find(|(_, known)| *known == encoding) else {
            bail!(
                "`{name}` is {}, which safetensors lacks; convert with .to(DType::C64), or save as .npz or .pt",
                tensor.dtype()
            );
        };
        let info = TensorInfo {
            dtype: *dtype,
            shape: tensor.dims().to_vec(),
            data_offsets: (end, end + tensor.nbytes()),
        };
        end += tensor.nbytes();
        header[*name] = json!(info);
    }
    let mut header = serde_json::to_vec(&header).map_err(foreign)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    sink.write_all(&(header.len() as u64).to_le_bytes())?;
    sink.write_all(&header)?;
    for (_, tensor) in tensors {
        tensor.with_bytes(|bytes| sink.write_all(bytes))??;
    }
    Ok(())
}
