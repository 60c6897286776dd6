//! The table of formats. A new one is a module and a row here.

use std::fs::File;
use std::io::BufWriter;

use super::block::Extent;
use super::catalog::Catalog;
use super::save::Content;
use super::{archive, idx, image, npy, safetensors, text, torch};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::base::replace::Draft;

pub(super) type Sink<'a> = BufWriter<Draft<'a>>;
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
    let whole = Extent::whole(file)?;
    let catalog = read(file, whole)?;
    catalog.check_fits(whole.len)?;
    Ok(catalog)
}

fn read(file: &File, whole: Extent) -> Result<Catalog> {
    let start = whole.first_bytes(file)?;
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
        [0, 0, 0x08..=0x0e, 1..=255, ..] => idx::read(file, whole),
        [0x1f, 0x8b, ..] => bail!("it is compressed with gzip twice; unpack it first"),
        [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [b'B', b'Z', b'h', _, b'1', b'A', ..] => {
            bail!("it is compressed with zstd, xz or bzip2, and only gzip can be read; unpack it first")
        }
        [0, 0, _, _, b'f', b't', b'y', b'p', ..] => {
            bail!("it is a HEIC or AVIF photo, or a video, which cannot be read; export it as JPEG")
        }
        [0x89, b'H', b'D', b'F', ..] => bail!("HDF5 files cannot be read; save the arrays as .npz"),
        _ if start.starts_with(b"version https://git-lfs") => {
            bail!("it is a Git LFS pointer; fetch the real file with `git lfs pull`")
        }
        _ if text::could_start(&start) => text::Csv::new().read(file).map(Catalog::of_tensor),
        // After text, since a header such as `BMI,age` starts as a BMP does.
        [b'B', b'M', ..]
        | [b'G', b'I', b'F', ..]
        | [b'I', b'I', b'*', ..]
        | [b'M', b'M', 0, ..]
        | [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', ..] => {
            bail!("it is a BMP, GIF, TIFF or WebP image, which cannot be read; export it as PNG")
        }
        _ => bail!("it is not an npy, npz, safetensors, PyTorch, IDX, PNG, JPEG or text file"),
    }
}
