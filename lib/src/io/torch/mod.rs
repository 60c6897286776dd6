//! PyTorch's files: a pickle that describes tensors, and the storages that they view.
//!
//! `torch.save`, TorchScript and tch put both in a zip archive. Before PyTorch 1.6 they followed one another.

mod opcode;
mod pickle;
mod walk;
mod write;

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};

use super::archive::Members;
use super::block::{Encoding, Extent, StoredElements};
use super::catalog::Catalog;
use super::float8::Float8;
use crate::DType::*;
use crate::base::error::{bail, ensure};
use crate::{Error, Result};
use pickle::{Pickle, Pickled};
pub(super) use write::{write, write_module};

/// The name of each storage class, and of its dtype. The newer dtypes have no class.
const TYPES: &[(&str, &str, Encoding)] = &[
    ("BoolStorage", "bool", Encoding::Plain(Bool)),
    ("ByteStorage", "uint8", Encoding::Plain(U8)),
    ("CharStorage", "int8", Encoding::Plain(I8)),
    ("ShortStorage", "int16", Encoding::Plain(I16)),
    ("IntStorage", "int32", Encoding::Plain(I32)),
    ("LongStorage", "int64", Encoding::Plain(I64)),
    ("HalfStorage", "float16", Encoding::Plain(F16)),
    ("BFloat16Storage", "bfloat16", Encoding::Plain(BF16)),
    ("FloatStorage", "float32", Encoding::Plain(F32)),
    ("DoubleStorage", "float64", Encoding::Plain(F64)),
    ("ComplexFloatStorage", "complex64", Encoding::Plain(C64)),
    ("ComplexDoubleStorage", "complex128", Encoding::Plain(C128)),
    ("uint16", "uint16", Encoding::Unsigned(2)),
    ("uint32", "uint32", Encoding::Unsigned(4)),
    ("uint64", "uint64", Encoding::Unsigned(8)),
    ("float8_e4m3fn", "float8_e4m3fn", Encoding::Float8(Float8::E4M3)),
    ("float8_e5m2", "float8_e5m2", Encoding::Float8(Float8::E5M2)),
    ("float8_e4m3fnuz", "float8_e4m3fnuz", Encoding::Float8(Float8::E4M3Fnuz)),
    ("float8_e5m2fnuz", "float8_e5m2fnuz", Encoding::Float8(Float8::E5M2Fnuz)),
    ("float8_e8m0fnu", "float8_e8m0fnu", Encoding::Float8(Float8::E8M0)),
];

/// The first pickle of a legacy file is this number, in ten bytes.
const LEGACY_MAGIC: &[u8] = b"\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

/// What a pickle says of a storage.
struct StorageId<'a> {
    class: &'a str,
    key: &'a str,
    /// In elements of its class.
    count: usize,
}

impl<'a> StorageId<'a> {
    fn parse(pickle: &'a Pickle, value: &Pickled) -> Option<Self> {
        let Pickled::Persistent(id) = value else { return None };
        let [_tag, class, key, _device, count, view @ ..] = pickle.list(*id) else { return None };
        // PyTorch 0.3 could make a storage that is a view of another.
        view.iter().all(|view| pickle.list(*view).is_empty()).then_some(())?;
        Some(Self {
            class: last_name(pickle.text(*class)),
            key: pickle.text(*key),
            count: pickle.size(*count)?,
        })
    }

    fn nbytes(&self) -> Result<u64> {
        let size = match self.class {
            "UntypedStorage" | "QInt8Storage" | "QUInt8Storage" => 1,
            class => encoding(class)?.size() as u64,
        };
        Ok(size.saturating_mul(self.count as u64))
    }
}

fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or_default()
}

/// By the name of a storage class or a dtype.
fn encoding(name: &str) -> Result<Encoding> {
    match TYPES.iter().find(|(class, dtype, _)| name == *class || name == *dtype) {
        Some((_, _, encoding)) => Ok(*encoding),
        None => bail!("it has the type `{name:.40}`, which no dtype here can hold"),
    }
}

/// Where each storage's bytes are, by key.
struct Storages<'a> {
    extents: HashMap<&'a str, Extent>,
    big_endian: bool,
}

impl Storages<'_> {
    fn block(&self, id: &StorageId, encoding: Encoding) -> Result<StoredElements> {
        let extent = self
            .extents
            .get(id.key)
            .ok_or_else(|| Error::new(format!("storage `{:.40}` is missing", id.key)))?;
        StoredElements::new(*extent, 0, id.nbytes()? as usize / encoding.size(), encoding, self.big_endian)
    }
}

/// The archive's top folder, which can have any name, with its slash.
fn top_folder(members: &Members) -> Option<&str> {
    members.keys().find_map(|path| path.strip_suffix("data.pkl").filter(|top| top.matches('/').count() == 1))
}

pub(super) fn is_archive(members: &Members) -> bool {
    top_folder(members).is_some()
}

pub(super) fn read_archive(file: &File, members: &Members) -> Result<Catalog> {
    let top = top_folder(members).unwrap_or_default();
    let member = |name: &str| members.get(&format!("{top}{name}"));
    let index = member("data.pkl").expect("it names the top folder");
    let mut checked = flate2::CrcReader::new(index.reader(file));
    let pickle = Pickle::read(&mut BufReader::new(&mut checked))?;
    let is_sound = pickle.len < index.len || index.crc.is_none_or(|crc| crc == checked.crc().sum());
    ensure!(is_sound, "its pickle is damaged: the checksum is wrong");

    let mut order = Vec::new();
    if let Some(extent) = member("byteorder") {
        extent.reader(file).take(8).read_to_end(&mut order)?;
    }
    let data = format!("{top}data/");
    let extents =
        members.iter().filter_map(|(path, extent)| Some((path.strip_prefix(&data)?, *extent))).collect();
    let mut catalog = walk::catalog(&pickle, &Storages { extents, big_endian: order == b"big" })?;
    if member("constants.pkl").is_some() {
        // A TorchScript name cannot hold a dot, so tch writes a bar.
        catalog.entries.iter_mut().for_each(|entry| entry.name = entry.name.replace('|', "."));
    }
    Ok(catalog)
}

pub(super) fn read_legacy(file: &File, whole: Extent) -> Result<Catalog> {
    let mut start = Vec::new();
    whole.reader(file).take(32).read_to_end(&mut start)?;
    let is_torch = start.windows(LEGACY_MAGIC.len()).any(|window| window == LEGACY_MAGIC);
    ensure!(is_torch, "it is a Python pickle, and not one that torch.save wrote");

    let (mut reader, mut position) = (BufReader::new(whole.reader(file)), 0);
    let mut next = || Pickle::read(&mut reader).inspect(|pickle| position += pickle.len);
    for _ in ["magic number", "version", "facts about the system"] {
        next()?;
    }
    let (pickle, keys) = (next()?, next()?);

    let ids = pickle.values.iter().filter_map(|value| StorageId::parse(&pickle, value));
    let ids: HashMap<_, _> = ids.map(|id| (id.key, id)).collect();
    let mut extents = HashMap::new();
    for key in keys.list(keys.root).iter().map(|key| keys.text(*key)) {
        let Some(id) = ids.get(key) else { bail!("storage `{key:.40}` is not described") };
        // Each storage follows the number of its elements.
        let (start, len) = (position + size_of::<u64>() as u64, id.nbytes()?);
        position = start.saturating_add(len);
        ensure!(
            position <= whole.len,
            "it is cut short: storage `{key:.40}` ends at byte {position} of {}",
            whole.len
        );
        extents.insert(key, Extent { start, len, ..whole });
    }
    walk::catalog(&pickle, &Storages { extents, big_endian: false })
}
