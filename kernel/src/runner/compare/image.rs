//! PNG and JPEG images, by their pixels: another encoder or a rounded colour is no change.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

/// Out of 255. Noise in a value can move its colour to the next entry of a colour map.
const CHANNEL_TOLERANCE: u8 = 4;
const MAX_PIXELS: usize = 1 << 26;

/// Compares two images in base64, of which the share `allowed` of the pixels may differ.
pub fn compare(saved: &str, new: &str, allowed: f64) -> Option<String> {
    let compare = || -> Result<_> {
        let (saved, new) = (from_base64(saved)?, from_base64(new)?);
        Ok(if saved == new { None } else { Image::decode(&saved)?.compare(&Image::decode(&new)?, allowed) })
    };
    compare().unwrap_or_else(|error| Some(format!("the images differ, and one cannot be read: {error:#}")))
}

/// Some tools wrap their base64 in lines.
pub fn from_base64(text: &str) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()))?)
}

struct Image {
    width: usize,
    height: usize,
    /// Grey or RGB, with or without alpha.
    channels: usize,
    bytes: Vec<u8>,
}

impl Image {
    fn decode(file: &[u8]) -> Result<Self> {
        match file {
            [0x89, b'P', b'N', b'G', ..] => Self::decode_png(file),
            [0xff, 0xd8, ..] => Self::decode_jpeg(file),
            _ => bail!("it is neither PNG nor JPEG"),
        }
    }

    fn decode_png(file: &[u8]) -> Result<Self> {
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        let mut reader = decoder.read_info()?;
        let (width, height) = (reader.info().width as usize, reader.info().height as usize);
        ensure!(width * height <= MAX_PIXELS, "it has more than {MAX_PIXELS} pixels");
        let mut bytes = vec![0; reader.output_buffer_size().context("it is too large")?];
        let channels = reader.next_frame(&mut bytes)?.color_type.samples();
        Ok(Self { width, height, channels, bytes })
    }

    fn decode_jpeg(file: &[u8]) -> Result<Self> {
        let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::RGB);
        let mut decoder = JpegDecoder::new_with_options(Cursor::new(file), options);
        let bytes = decoder.decode()?;
        let (width, height) = decoder.dimensions().context("it has no size")?;
        Ok(Self { width, height, channels: 3, bytes })
    }

    /// RGBA, with the colour multiplied by alpha, since what is transparent has no colour.
    fn pixels(&self) -> impl Iterator<Item = [u8; 4]> {
        self.bytes.chunks_exact(self.channels).map(|pixel| {
            let alpha = if self.channels.is_multiple_of(2) { pixel[self.channels - 1] } else { u8::MAX };
            let colour = if self.channels < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] };
            let [red, green, blue] = colour.map(|level| (u16::from(level) * u16::from(alpha) / 255) as u8);
            [red, green, blue, alpha]
        })
    }

    fn compare(&self, new: &Self, allowed: f64) -> Option<String> {
        let Self { width, height, .. } = *self;
        if (width, height) != (new.width, new.height) {
            return Some(format!("the image was {width}x{height}, and is now {}x{}", new.width, new.height));
        }
        let (mut count, mut largest) = (0usize, 0);
        let (mut left, mut right, mut top, mut bottom) = (width, 0, height, 0);
        for (index, (a, b)) in self.pixels().zip(new.pixels()).enumerate() {
            let distance = a.into_iter().zip(b).map(|(a, b)| a.abs_diff(b)).fold(0, u8::max);
            if distance > CHANNEL_TOLERANCE {
                let (x, y) = (index % width, index / width);
                (left, right, top, bottom) = (left.min(x), right.max(x), top.min(y), y);
                (count, largest) = (count + 1, largest.max(distance));
            }
        }
        let total = width * height;
        (count as f64 > allowed * total as f64).then(|| {
            format!("{count} of {total} pixels changed, by up to {largest} of 255, from ({left}, {top}) to ({right}, {bottom})")
        })
    }
}
