//! A camera stores its pixels as the sensor lay, and notes in the image's EXIF data how to turn them.

use crate::Tensor;

const ORIENTATION_TAG: usize = 0x0112;
const ENTRY_BYTES: usize = 12;

/// The image as viewers show it. Like them, this passes over EXIF data that it cannot read.
pub(super) fn upright(stored: Tensor, exif: Option<&[u8]>) -> Tensor {
    let turned = match exif.and_then(orientation) {
        Some(2) => stored.flip(1),
        Some(3) => stored.flip([0, 1]),
        Some(4) => stored.flip(0),
        Some(5) => stored.transpose(0, 1),
        Some(6) => stored.transpose(0, 1).flip(1),
        Some(7) => stored.transpose(0, 1).flip([0, 1]),
        Some(8) => stored.transpose(0, 1).flip(0),
        _ => stored,
    };
    turned.contiguous()
}

/// EXIF data is a TIFF file: a byte order, and the place of a directory whose entries are a tag, a type, a count
/// and a value.
fn orientation(exif: &[u8]) -> Option<usize> {
    let number = |start: usize, len: usize| {
        let (bytes, push) =
            (exif.get(start..start + len)?.iter(), |high, low: &u8| high << 8 | usize::from(*low));
        Some(if exif.starts_with(b"II") { bytes.rev().fold(0, push) } else { bytes.fold(0, push) })
    };
    let directory = number(4, 4)?;
    let mut entries = (0..number(directory, 2)?).map(|index| directory + 2 + index * ENTRY_BYTES);
    let entry = entries.find(|entry| number(*entry, 2) == Some(ORIENTATION_TAG))?;
    // Type 4 has four bytes. The standard asks for two.
    number(entry + 8, if number(entry + 2, 2)? == 4 { 4 } else { 2 })
}
