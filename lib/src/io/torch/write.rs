//! Writes what `torch.load` reads with `weights_only=True`, and what tch and `torch.jit.load` read.

use std::ops::Range;

use indexmap::IndexMap;

use super::TYPES;
use super::opcode::*;
use crate::base::error::ensure;
use crate::io::archive;
use crate::io::block::Encoding;
use crate::io::format::Sink;
use crate::io::save::Content;
use crate::{DType, Layout, Result, Tensor};

/// A lone tensor as itself, and named ones as a dict.
pub(in crate::io) fn write(content: Content, sink: &mut Sink) -> Result<()> {
    let tensors = without_negative_strides(content.named(""));
    let mut pickler = Pickler::new(&tensors);
    match content {
        Content::One(_) => pickler.tensor(&tensors[0].1),
        Content::Many(_) => pickler.dict(&tensors),
    }
    pickler.write_archive(sink, &[])
}

/// A TorchScript module with no methods, whose parameters are the tensors.
pub(in crate::io) fn write_module(content: Content, sink: &mut Sink) -> Result<()> {
    let mut tensors = without_negative_strides(content.named("0"));
    let (mut parameters, mut annotations) = (String::new(), String::new());
    for (name, _) in &mut tensors {
        let is_plain = |letter: char| !letter.is_control() && !matches!(letter, '"' | '\\' | '|');
        ensure!(name.chars().all(is_plain), "the name {name:?} has a character that this format cannot hold");
        *name = if let Content::One(_) = content { "0".into() } else { name.replace('.', "|") };
        parameters += &format!("\"{name}\", ");
        annotations += &format!("  __annotations__[\"{name}\"] = Tensor\n");
    }
    let class = format!(
        "class Module(Module):\n  __parameters__ = [{parameters}]\n  __buffers__ = []\n  __annotations__ = []\n{annotations}"
    );
    let mut pickler = Pickler::new(&tensors);
    pickler.global("__torch__", "Module");
    pickler.bytes.extend([EMPTY_TUPLE, NEWOBJ]);
    pickler.dict(&tensors);
    pickler.bytes.push(BUILD);
    pickler.write_archive(
        sink,
        &[("code/__torch__.py", class.as_bytes()), ("constants.pkl", &[PROTO, 2, EMPTY_TUPLE, STOP])],
    )
}

/// PyTorch has none, so such a tensor is saved as a copy.
fn without_negative_strides(tensors: Vec<(&str, &Tensor)>) -> Vec<(String, Tensor)> {
    let portable = |tensor: &Tensor| match tensor.layout().strides().iter().any(|stride| *stride < 0) {
        true => tensor.contiguous(),
        false => tensor.shallow_clone(),
    };
    tensors.into_iter().map(|(name, tensor)| (name.to_owned(), portable(tensor))).collect()
}

struct Pickler<'a> {
    bytes: Vec<u8>,
    /// For each storage, one of its tensors and the slots that they all reach. No others are saved.
    storages: IndexMap<(u64, DType), (&'a Tensor, Range<usize>)>,
}

fn storage_key(tensor: &Tensor) -> (u64, DType) {
    (tensor.raw_storage().id(), tensor.dtype())
}

impl<'a> Pickler<'a> {
    fn new(tensors: &'a [(String, Tensor)]) -> Self {
        let mut storages = IndexMap::new();
        for (_, tensor) in tensors {
            let (_, slots) = storages.entry(storage_key(tensor)).or_insert((tensor, 0..0));
            match tensor.layout().span() {
                span if span.is_empty() => {}
                span if Range::is_empty(slots) => *slots = span,
                span => *slots = slots.start.min(span.start)..slots.end.max(span.end),
            }
        }
        Self { bytes: vec![PROTO, 2], storages }
    }

    fn dict(&mut self, tensors: &[(String, Tensor)]) {
        self.bytes.extend([EMPTY_DICT, MARK]);
        for (name, tensor) in tensors {
            self.text(name);
            self.tensor(tensor);
        }
        self.bytes.push(SETITEMS);
    }

    fn tensor(&mut self, tensor: &Tensor) {
        let (key, _, (_, slots)) = self.storages.get_full(&storage_key(tensor)).expect("it was listed");
        let (count, offset) =
            (slots.len(), if tensor.numel() == 0 { 0 } else { tensor.offset() - slots.start });
        let encoding = Encoding::Plain(tensor.dtype());
        let (class, ..) = TYPES.iter().find(|(.., known)| *known == encoding).expect("every dtype is listed");

        self.global("torch._utils", "_rebuild_tensor_v2");
        self.bytes.extend([MARK, MARK]);
        self.text("storage");
        self.global("torch", class);
        self.text(&key.to_string());
        self.text("cpu");
        self.size(count);
        self.bytes.extend([TUPLE, BINPERSID]);
        self.size(offset);
        self.sizes(tensor.dims().iter().copied());
        self.sizes(tensor.layout().strides().iter().map(|stride| stride.unsigned_abs()));
        // It needs no gradient, and has no hooks.
        self.bytes.push(NEWFALSE);
        self.global("collections", "OrderedDict");
        self.bytes.extend([EMPTY_TUPLE, REDUCE, TUPLE, REDUCE]);
    }

    fn global(&mut self, module: &str, name: &str) {
        self.bytes.push(GLOBAL);
        self.bytes.extend(format!("{module}\n{name}\n").bytes());
    }

    fn text(&mut self, text: &str) {
        self.bytes.push(BINUNICODE);
        self.bytes.extend((text.len() as u32).to_le_bytes());
        self.bytes.extend(text.bytes());
    }

    fn size(&mut self, size: usize) {
        self.bytes.extend([LONG1, 8]);
        self.bytes.extend((size as u64).to_le_bytes());
    }

    fn sizes(&mut self, sizes: impl Iterator<Item = usize>) {
        self.bytes.push(MARK);
        sizes.for_each(|size| self.size(size));
        self.bytes.push(TUPLE);
    }

    fn write_archive(self, sink: &mut Sink, extras: &[(&str, &[u8])]) -> Result<()> {
        let mut archive = archive::Writer::new(sink);
        archive.add("archive/data.pkl", &[&self.bytes, &[STOP]])?;
        archive.add("archive/byteorder", &[b"little"])?;
        for (key, (tensor, slots)) in self.storages.values().enumerate() {
            let used = tensor.try_alias(Layout::new(&[slots.len()], &[1], slots.start)?, false)?;
            used.with_bytes(|bytes| archive.add(&format!("archive/data/{key}"), &[bytes]))??;
        }
        for (name, content) in extras {
            archive.add(&format!("archive/{name}"), &[content])?;
        }
        archive.add("archive/version", &[b"3\n"])?;
        archive.finish()
    }
}
