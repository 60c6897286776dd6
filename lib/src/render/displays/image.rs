//! Tensors as pictures: grey or colour, one or a batch.

use super::heatmap::balanced;
use super::page::{AxisLabels, Page, Render, checked_range, describe_range, describe_size, fit};
use super::table::label;
use crate::render::draw::color::{Colormap, NAN, Scale};
use crate::render::draw::number::{brief, grouped};
use crate::render::draw::picture::{Anchor, Area, Picture, Pixels, Raster, text_width};
use crate::render::summary::facts::{Names, Summary};
use crate::render::summary::record::{Detail, record};
use crate::render::summary::source::Source;
use crate::{DType, Tensor};

const MAX_IMAGES: usize = 64;
/// The most pixels in a saved file, or in a display at full size.
const MAX_PIXELS: usize = 1 << 26;
const GAP: f64 = 6.0;

/// One image or a batch. Made by [`Tensor::image`].
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Image {
    tensor: Tensor,
    title: Option<String>,
    /// The axis of the channels, if there is one.
    channels: Option<usize>,
    labels: Vec<String>,
    colormap: Option<Colormap>,
    range: Option<(f64, f64)>,
    full_size: bool,
    scale_each: bool,
    axes: AxisLabels,
    /// The most that each image takes.
    size: Option<(f64, f64)>,
}

impl Tensor {
    /// The values as an image: `[H, W]`, `[C, H, W]` or `[H, W, C]`, or a batch of any of those.
    ///
    /// There may be 1, 3 (RGB) or 4 (RGBA) channels; `[4, H, W]` is taken as four grey images. Black to white
    /// is 0 to 255 for `U8`, 0 to 1 for values that all lie there, and otherwise the least to the greatest
    /// value.
    #[track_caller]
    pub fn image(&self) -> Image {
        let channels = match *self.dims() {
            [_, _] => None,
            [3, _, _] => Some(0),
            [_, _, 1 | 3 | 4] => Some(2),
            [_, _, _] => None,
            [_, 3, _, _] | [_, 1 | 4, _, 2 | 5..] | [_, 1, _, _] => Some(1),
            [_, _, _, 1 | 3 | 4] => Some(3),
            _ => panic!(
                "image: shape {:?} is not [H, W], [C, H, W] or [H, W, C] with 1, 3 or 4 channels, \
                 nor a batch of those; heatmap takes any shape",
                self.dims()
            ),
        };
        let tensor = self.shallow_clone();
        Image {
            tensor,
            title: None,
            channels,
            labels: Vec::new(),
            colormap: None,
            range: None,
            full_size: false,
            scale_each: false,
            axes: AxisLabels::default(),
            size: None,
        }
    }
}

builder!(Image);
drawing_options!(Image);

impl Image {
    /// Reads the shape as `[C, H, W]` or `[N, C, H, W]`.
    #[track_caller]
    pub fn channels_first(self) -> Self {
        self.channels_at(3)
    }

    /// Reads the shape as `[H, W, C]` or `[N, H, W, C]`.
    #[track_caller]
    pub fn channels_last(self) -> Self {
        self.channels_at(1)
    }

    #[track_caller]
    fn channels_at(self, from_end: usize) -> Self {
        let shape = self.tensor.dims();
        assert!(
            shape.len() >= 3 && matches!(shape[shape.len() - from_end], 1 | 3 | 4),
            "image: axis -{from_end} of shape {shape:?} is not 1, 3 or 4 channels"
        );
        Self { channels: Some(shape.len() - from_end), ..self }
    }

    /// Reads `[N, H, W]` as a batch of grey images, even if `N` is 3.
    #[track_caller]
    pub fn gray(self) -> Self {
        assert!(self.tensor.ndim() <= 3, "gray: shape {:?} is not [H, W] or [N, H, W]", self.tensor.dims());
        Self { channels: None, ..self }
    }

    /// Gives each image of a batch a caption.
    #[track_caller]
    pub fn labels(mut self, labels: impl IntoIterator<Item: ToString>) -> Self {
        self.labels = labels.into_iter().map(|label| label.to_string()).collect();
        self.check_labels()
    }

    #[track_caller]
    fn check_labels(self) -> Self {
        let (given, needed) = (self.labels.len(), self.arranged().dims()[0]);
        assert!(given == needed, "labels: got {given} labels for {needed} images");
        self
    }

    /// Colours grey images.
    pub fn colormap(self, colormap: Colormap) -> Self {
        Self { colormap: Some(colormap), ..self }
    }

    /// Sets the values that are black and white.
    #[track_caller]
    pub fn range(mut self, low: impl Into<f64>, high: impl Into<f64>) -> Self {
        self.range = Some(checked_range(low.into(), high.into()));
        self
    }

    /// Spreads each image of a batch over its own range, so that a faint one shows as well as a strong one.
    pub fn scale_each(self) -> Self {
        Self { scale_each: true, ..self }
    }

    /// Keeps every pixel, however large that makes the notebook.
    pub fn full_size(self) -> Self {
        Self { full_size: true, ..self }
    }

    /// The tensor as `[N, C, H, W]`.
    fn arranged(&self) -> Tensor {
        let tensor = self.tensor.detach();
        let tensor = self.channels.map_or_else(|| tensor.unsqueeze(-3), |axis| tensor.movedim(axis, -3));
        if tensor.ndim() == 3 { tensor.unsqueeze(0) } else { tensor }
    }

    fn scale(&self, summary: &Summary) -> Scale {
        let (min, max) = summary.extent();
        let natural = match self.tensor.dtype() {
            DType::U8 => Some((0.0, 255.0)),
            _ => (min >= 0.0 && max <= 1.0).then_some((0.0, 1.0)),
        };
        summary.scale(self.colormap.or(Some(Colormap::Gray)), self.range.or(natural))
    }

    /// The first `count` images, with at most `pixels` in each.
    fn rasters(&self, source: &Source, scale: &Scale, count: usize, pixels: usize) -> Vec<Raster> {
        let &[_, channels, height, width] = source.tensor.dims() else {
            unreachable!("arranged has four axes")
        };
        let shrinker = Shrinker::new(source, height, width, pixels.max(1));
        let (rows, cols) = shrinker.size();
        let paint = |image: usize| {
            let own = || {
                Summary::new(&source.tensor.select(0, image), Names::default()).scale(Some(scale.map), None)
            };
            let scale = if self.scale_each { own() } else { *scale };
            let planes: Vec<Vec<f64>> = (0..channels).map(|channel| shrinker.plane(image, channel)).collect();
            let pixel = |place: usize| {
                let level = |channel: usize| (scale.position(planes[channel][place]) * 255.0).round() as u8;
                let [r, g, b] = match channels {
                    _ if planes.iter().any(|plane| plane[place].is_nan()) => NAN.0,
                    1 => scale.map.at(scale.position(planes[0][place])).0,
                    _ => [level(0), level(1), level(2)],
                };
                [r, g, b, if channels == 4 { level(3) } else { u8::MAX }]
            };
            (0..rows * cols).map(pixel).collect()
        };
        let images: Vec<Vec<[u8; 4]>> = (0..count).map(paint).collect();
        let (pixels, depth) = match channels {
            4 => (Pixels::Rgba, 4),
            _ if images.iter().flatten().all(|&[r, g, b, _]| r == g && g == b) => (Pixels::Gray, 1),
            _ => (Pixels::Rgb, 3),
        };
        let pack = |image: &Vec<[u8; 4]>| image.iter().flat_map(|pixel| &pixel[..depth]).copied().collect();
        images
            .iter()
            .map(|image| Raster { width: cols, height: rows, pixels: pixels.clone(), bytes: pack(image) })
            .collect()
    }

    /// Sets images of `height` by `width` elements in rows, with their captions.
    fn arrange(&self, rasters: &[Raster], height: f64, width: f64, bounds: Option<(f64, f64)>) -> Picture {
        let side = match rasters.len() {
            1 => {
                if height.max(width) <= 128.0 {
                    224.0
                } else {
                    512.0
                }
            }
            2..=6 => 160.0,
            7..=24 => 96.0,
            _ => 64.0,
        };
        let (most_width, most_height) =
            self.size.or(bounds.filter(|_| rasters.len() == 1)).unwrap_or((side, side));
        let zoom = (most_width / width).min(most_height / height);
        let zoom = if zoom >= 1.0 { zoom.floor() } else { zoom };
        let (width, height) = ((width * zoom).ceil(), (height * zoom).ceil());
        let captions: Vec<String> =
            (0..rasters.len().min(self.labels.len())).map(|image| label(&self.labels, image)).collect();
        let pitch = captions.iter().map(|caption| text_width(caption)).fold(width, f64::max).ceil() + GAP;
        let drop = height + GAP + if captions.is_empty() { 0.0 } else { 15.0 };
        let across = balanced(rasters.len(), (bounds.map_or(720.0, |bounds| bounds.0) / pitch) as usize);
        let mut picture = Picture::new(across as f64 * pitch, rasters.len().div_ceil(across) as f64 * drop);
        for (image, raster) in rasters.iter().enumerate() {
            let (centre, y) = (((image % across) as f64 + 0.5) * pitch, (image / across) as f64 * drop + 1.0);
            picture.raster(Area { x: (centre - width / 2.0).floor(), y, width, height }, raster);
            if let Some(caption) = captions.get(image) {
                picture.text((centre, y + height + 9.0), Anchor::Middle, caption);
            }
        }
        let area = Area { x: 0.0, y: 0.0, width: picture.width, height: picture.height };
        picture.with_axis_labels(area, self.axes.x.as_deref(), self.axes.y.as_deref())
    }

    fn page_within(&self, room: usize, bounds: Option<(f64, f64)>) -> Page {
        let summary = Summary::new(&self.tensor, Names::in_notebook(&self.tensor));
        let options = [
            self.channels.map(|axis| format!("channels on axis {axis}")),
            self.colormap.map(|map| format!("colormap {map:?}")),
            self.range.map(describe_range),
            self.full_size.then(|| "size: full".into()),
            self.scale_each.then(|| "scale: each".into()),
            self.size.map(describe_size),
        ];
        let mut page = Page {
            view: "image",
            title: self.title.clone(),
            text: summary.text(false),
            html: summary.html(false),
            labels: self
                .labels
                .iter()
                .cloned()
                .chain(options.into_iter().flatten())
                .chain(self.axes.described())
                .collect(),
            records: vec![record(&summary, Detail::Full)],
            ..Page::default()
        };
        if self.tensor.numel() == 0 {
            page.note("No elements.");
            return page.framed();
        }

        let (source, scale) = (Source::new(&self.arranged()), self.scale(&summary));
        let &[batch, channels, height, width] = source.tensor.dims() else {
            unreachable!("arranged has four axes")
        };
        let count = batch.min(MAX_IMAGES).min((room / 1400).max(1));
        let room = if self.full_size { MAX_PIXELS * 8 } else { room.saturating_sub(page.html.len() + 1500) };
        let draw = |offered: usize| {
            // The first try supposes that the image compresses well.
            let rasters = self.rasters(&source, &scale, count, (offered * 3).min(MAX_PIXELS) / count);
            let picture = self.arrange(&rasters, height as f64, width as f64, bounds);
            (picture.block("image"), picture, (rasters[0].height, rasters[0].width))
        };
        let (html, picture, (rows, cols)) = fit(room, |(html, ..)| html.len(), draw);
        page.html += &html;
        page.picture = Some(picture);

        let kind = ["grey", "", "RGB", "RGBA"][channels - 1];
        let mut note = match self.scale_each {
            true => format!("{height}×{width} {kind}, each over its own range."),
            false => format!("{height}×{width} {kind}, from {} to {}.", brief(scale.low), brief(scale.high)),
        };
        if count < batch {
            note += &format!(" Showing the first {count} of {}.", grouped(batch));
        }
        if (rows, cols) != (height, width) {
            note += &format!(" Reduced to {rows}×{cols}; full_size() keeps every pixel.");
        }
        page.note(&note);
        if !self.labels.is_empty() {
            page.text += &format!(
                "\n{}",
                (0..count).map(|image| label(&self.labels, image)).collect::<Vec<_>>().join(", ")
            );
        }
        page.framed()
    }
}

impl Render for Image {
    fn page(&self, room: usize) -> Page {
        self.page_within(room, None)
    }

    fn panel(&self, room: usize, size: (f64, f64)) -> Page {
        self.page_within(room, Some(size))
    }

    fn png(&self) -> Option<Vec<u8>> {
        let has_words = self.title.is_some() || !self.labels.is_empty() || !self.axes.described().is_empty();
        (self.tensor.numel() > 0 && !has_words && self.size.is_none()).then(|| {
            let scale = self.scale(&Summary::new(&self.tensor, Names::default()));
            let source = Source::new(&self.arranged());
            let count = source.tensor.dims()[0].min(MAX_IMAGES * MAX_IMAGES);
            let rasters = self.rasters(&source, &scale, count, MAX_PIXELS / count);
            Raster::tiled(&rasters, balanced(count, count.isqrt() + 1), 1).png()
        })
    }
}

/// Reads the planes of `[N, C, H, W]` images at a reduced size.
struct Shrinker<'a> {
    source: &'a Source,
    /// A pixel is the mean of this many samples each way.
    samples: usize,
    /// How far into a plane each row of samples lies, and each column into a row.
    rows: Vec<usize>,
    cols: Vec<usize>,
}

impl<'a> Shrinker<'a> {
    fn new(source: &'a Source, height: usize, width: usize, pixels: usize) -> Self {
        let factor = (height as f64 * width as f64 / pixels as f64).sqrt().max(1.0);
        let samples = (factor.ceil() as usize).min(4);
        let spread = |len: usize| {
            let count = ((len as f64 / factor) as usize).clamp(1, pixels) * samples;
            (0..count).map(move |sample| ((sample as f64 + 0.5) / count as f64 * len as f64) as usize)
        };
        let rows = spread(height).map(|row| source.flat(&[0, 0, row, 0])).collect();
        let cols = spread(width).map(|col| source.flat(&[0, 0, 0, col])).collect();
        Self { source, samples, rows, cols }
    }

    /// The rows and columns of a reduced plane.
    fn size(&self) -> (usize, usize) {
        (self.rows.len() / self.samples, self.cols.len() / self.samples)
    }

    fn plane(&self, image: usize, channel: usize) -> Vec<f64> {
        /// Few enough for the cache, and enough to be worth a trip to a device.
        const AT_ONCE: usize = 1 << 15;
        let (start, (rows, cols)) = (self.source.flat(&[image, channel, 0, 0]), self.size());
        let (mut means, mut line) = (vec![0.0; rows * cols], 0);
        let share = 1.0 / (self.samples * self.samples) as f64;
        for band in self.rows.chunks(AT_ONCE.div_ceil(self.cols.len())) {
            let mut places = Vec::with_capacity(band.len() * self.cols.len());
            band.iter().for_each(|row| places.extend(self.cols.iter().map(|col| start + row + col)));
            for values in self.source.gather(&places).chunks(self.cols.len()) {
                for (mean, run) in
                    means[line / self.samples * cols..].iter_mut().zip(values.chunks(self.samples))
                {
                    *mean += run.iter().sum::<f64>() * share;
                }
                line += 1;
            }
        }
        means
    }
}
