//! PNG and JPEG, upright, as `[height, width]` for grey and `[height, width, channels]` otherwise.

use std::fs::File;
use std::io::BufReader;

use png::{BitDepth, ColorType, Transformations};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::exif::upright;
use super::foreign;
use super::format::Sink;
use super::save::Content;
use crate::base::error::{bail, ensure};
use crate::{DType, Error, Result, Tensor};

const MAX_PIXELS: usize = 1 << 28;

pub(super) fn read_png(file: &File) -> Result<Tensor> {
    let mut decoder = png::Decoder::new(BufReader::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(damaged)?;
    let ((width, height), (color, depth)) = (reader.info().size(), reader.output_color_type());
    let shape = shape(height as usize, width as usize, color.samples())?;
    let mut decode = |bytes: &mut [u8]| reader.next_frame(bytes).map(drop).map_err(damaged);
    let dtype = if depth == BitDepth::Sixteen { DType::I16 } else { DType::U8 };
    let mut pixels = Tensor::from_filled(&shape, dtype, &mut decode)?;
    let widen = |bytes: &[u8]| {
        Vec::from_iter(bytes.as_chunks().0.iter().map(|pair| i32::from(u16::from_be_bytes(*pair))))
    };
    if depth == BitDepth::Sixteen {
        pixels = Tensor::from_vec(pixels.with_bytes(widen)?, shape);
    }
    // EXIF data may follow the pixels. Damage there costs none of them.
    let _ = reader.finish();
    Ok(upright(pixels, reader.info().exif_metadata.as_deref()))
}

pub(super) fn read_jpeg(file: &File) -> Result<Tensor> {
    // Unless it is strict, the decoder fills what a cut file lacks with grey.
    let side = u16::MAX.into();
    let options = DecoderOptions::default().set_strict_mode(true).set_max_width(side).set_max_height(side);
    let mut decoder = JpegDecoder::new_with_options(BufReader::new(file), options);
    decoder.decode_headers().map_err(damaged)?;
    let color =
        decoder.input_colorspace().filter(|color| *color == ColorSpace::Luma).unwrap_or(ColorSpace::RGB);
    decoder.set_options(options.jpeg_set_out_colorspace(color));
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let shape = shape(height, width, color.num_components())?;
    let pixels =
        Tensor::from_filled(&shape, DType::U8, &mut |bytes| decoder.decode_into(bytes).map_err(damaged))?;
    Ok(upright(pixels, decoder.exif().map(Vec::as_slice)))
}

fn shape(height: usize, width: usize, channels: usize) -> Result<Vec<usize>> {
    ensure!(
        height * width <= MAX_PIXELS,
        "the image claims {width}x{height} pixels, above the limit of 2^28"
    );
    Ok(if channels == 1 { vec![height, width] } else { vec![height, width, channels] })
}

fn damaged(error: impl std::fmt::Display) -> Error {
    foreign(error).context("the image is cut short or damaged")
}

pub(super) fn write_png(content: Content, sink: &mut Sink) -> Result<()> {
    let tensor = content.one()?;
    let color = match (tensor.dtype(), tensor.dims()) {
        (DType::U8, [_, _] | [_, _, 1]) => ColorType::Grayscale,
        (DType::U8, [_, _, 2]) => ColorType::GrayscaleAlpha,
        (DType::U8, [_, _, 3]) => ColorType::Rgb,
        (DType::U8, [_, _, 4]) => ColorType::Rgba,
        _ => bail!(
            "a PNG takes u8 [height, width] or [height, width, 1 to 4], not {}; .image().save(path) draws any tensor",
            tensor.describe()
        ),
    };
    let side = |axis: usize| u32::try_from(tensor.dims()[axis]).map_err(foreign);
    let mut encoder = png::Encoder::new(sink, side(1)?, side(0)?);
    encoder.set_color(color);
    let mut writer = encoder.write_header().map_err(foreign)?;
    tensor.with_bytes(|bytes| writer.write_image_data(bytes))?.and_then(|()| writer.finish()).map_err(foreign)
}
