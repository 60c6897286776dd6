//! The table of formats. A new one is a module and a row here.

use std::fs::File;
use std::io::{BufWriter, Read};

use super::catalog::Catalog;
use super::save::Content;
use super::{archive, image, npy, safetensors, text, torch};
use crate::Result;
use crate::base::error::{bail, ensure};

pub(super) type Sink<'a> = BufWriter<&'a File>;
type Writer = fn(Content, &mut Sink) -> Result<()>;

const WRITERS: &[(&str, Writer)] = &[
    ("npy", npy::write),
    ("npz", npy::write_archive),
    ("safetensors", safetensors::write),
    ("pt", torch::write),
    ("pth", torch::write),
    ("bin", torch::write),
    ("ot", torch::write_module),
    ("csv", |content, sink| text::write(content, sink, ',')),
    ("tsv", |content, sink| text::write(content, sink, '\t')),
    ("txt", |content, sink| text::write(content, sink, ' ')),
    ("png", image::write_png),
];

pub(super) fn writer(extension: &str) -> Result<Writer> {
    match WRITERS.iter().find(|(known, _)| known.eq_ignore_ascii_case(extension)) {
        Some((_, writer)) => Ok(*writer),
        None => {
            let known: Vec<_> = WRITERS.iter().map(|(known, _)| *known).collect();
            bail!("the extension must name a format: .{}", known.join(", ."))
        }
    }
}

/// Finds out what a file holds, by its first bytes.
pub(super) fn catalog(file: &File) -> Result<Catalog> {
    let whole = super::block::Extent::whole(file)?;
    let mut start = Vec::new();
    whole.reader(file).take(64).read_to_end(&mut start)?;
    ensure!(!start.is_empty(), "the file is empty");
    match start.as_slice() {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => npy::read(file, whole),
        // Before the two-byte signatures, which a header's length could spell.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => safetensors::read(file, whole),
        [b'P', b'K', 3 | 5, 4 | 6, ..] => match archive::members(file)? {
            members if torch::is_archive(&members) => torch::read_archive(file, &members),
            members => npy::read_archive(file, &members),
        },
        [0x80, 2..=5, ..] => torch::read_legacy(file, whole),
        [0x89, b'P', b'N', b'G', ..] => image::read_png(file).map(Catalog::of_tensor),
        [0xff, 0xd8, 0xff, ..] => image::read_jpeg(file).map(Catalog::of_tensor),
        [0x1f, 0x8b, ..] => bail!("it is compressed with gzip; unpack it first"),
        [0x89, b'H', b'D', b'F', ..] => bail!("HDF5 files cannot be read; save the arrays as .npz"),
        _ if start.starts_with(b"version https://git-lfs") => {
            bail!("it is a Git LFS pointer; fetch the real file with `git lfs pull`")
        }
        _ if text::could_start(&start) => text::Csv::new().read(file).map(Catalog::of_tensor),
        _ => bail!("it is not an npy, npz, safetensors, PyTorch, PNG, JPEG or text file"),
    }
}
