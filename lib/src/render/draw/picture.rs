//! Pictures: SVG drawings, and the PNG rasters inside them.
//!
//! A picture reaches the page as an `img`, since inline SVG is stripped from untrusted notebooks. Inside it,
//! the browser draws text in any script and enlarges pixels without blurring them.

use base64::Engine;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use unicode_width::UnicodeWidthStr;

use super::color::{MUTED, Rgb};
use super::html::escape;

/// What cannot stand for itself in a data URI inside a double-quoted attribute.
const RESERVED: &AsciiSet = &CONTROLS.add(b'"').add(b'#').add(b'%').add(b'&').add(b'<').add(b'>').add(b'?');

/// A rectangle, in pixels.
#[derive(Clone, Copy)]
pub(crate) struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Area {
    pub fn overlaps(&self, other: &Self) -> bool {
        let across = self.x < other.x + other.width && other.x < self.x + self.width;
        across && self.y < other.y + other.height && other.y < self.y + self.height
    }

    fn attributes(&self) -> String {
        let Self { x, y, width, height } = self;
        format!("x='{x}' y='{y}' width='{width}' height='{height}'")
    }
}

/// Which part of a text lies at its position.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
    /// The end, with the text climbing towards it.
    Slanted,
}

/// An SVG drawing.
#[derive(Clone, Default)]
pub(crate) struct Picture {
    pub width: f64,
    pub height: f64,
    /// The elements inside the `svg` element.
    pub body: String,
}

impl Picture {
    pub fn new(width: f64, height: f64) -> Self {
        Self { width: width.ceil(), height: height.ceil(), body: String::new() }
    }

    /// Writes `text`, centred on the height `y`.
    pub fn text(&mut self, (x, y): (f64, f64), anchor: Anchor, text: &str) {
        let placement = match anchor {
            Anchor::Start => String::new(),
            Anchor::Middle => " text-anchor='middle'".into(),
            Anchor::End => " text-anchor='end'".into(),
            Anchor::Slanted => format!(" text-anchor='end' transform='rotate(-50 {x:.0} {y:.0})'"),
        };
        self.body += &format!("<text x='{x:.0}' y='{:.0}'{placement}>{}</text>", y + 4.0, escape(text));
    }

    /// Draws a thin line along an SVG path.
    pub fn stroke(&mut self, path: &str) {
        self.body += &format!("<path d='{path}' fill='none' stroke='{MUTED}' stroke-opacity='.6'/>");
    }

    pub fn fill(&mut self, area: Area, color: impl std::fmt::Display) {
        self.body += &format!("<rect {} rx='2' fill='{color}'/>", area.attributes());
    }

    pub fn ring(&mut self, (x, y): (f64, f64), color: Rgb) {
        self.body +=
            &format!("<circle cx='{x:.1}' cy='{y:.1}' r='7' fill='none' stroke='{color}' stroke-width='2'/>");
    }

    /// Stretches a raster over `area`, and outlines it.
    pub fn raster(&mut self, area: Area, raster: &Raster) {
        let shrunk = raster.width as f64 > area.width || raster.height as f64 > area.height;
        let rendering = if shrunk { "auto" } else { "pixelated" };
        let (place, png) = (area.attributes(), base64::prelude::BASE64_STANDARD.encode(raster.png()));
        self.body += &format!(
            "<image {place} preserveAspectRatio='none' style='image-rendering:{rendering}' \
             href='data:image/png;base64,{png}'/>\
             <rect {place} fill='none' stroke='{MUTED}' stroke-opacity='.35'/>"
        );
    }

    /// The same drawing under a title.
    pub fn titled(&self, title: &str) -> Self {
        let mut picture = Self::new(self.width.max(text_width(title) * 1.4), self.height + 26.0);
        picture.body = format!(
            "<text y='16' font-size='14' font-weight='600'>{}</text><g transform='translate(0 26)'>{}</g>",
            escape(title),
            self.body
        );
        picture
    }

    /// The same drawing with names under it and along its left, centred on `area`.
    pub fn with_axis_labels(self, area: Area, x_label: Option<&str>, y_label: Option<&str>) -> Self {
        if x_label.is_none() && y_label.is_none() {
            return self;
        }
        let [below, left] = [x_label, y_label].map(|label| if label.is_some() { 18.0 } else { 0.0 });
        let mut picture = Self::new(self.width + left, self.height + below);
        picture.place(&self, (left, 0.0));
        if let Some(label) = x_label {
            picture.text((left + area.x + area.width / 2.0, self.height + 7.0), Anchor::Middle, label);
        }
        if let Some(label) = y_label {
            let y = (area.y + area.height / 2.0).max(text_width(label) / 2.0).round();
            picture.body += &format!("<g transform='rotate(-90 7 {y})'>");
            picture.text((7.0, y), Anchor::Middle, label);
            picture.body += "</g>";
        }
        picture
    }

    /// Drawings in rows of `across`. Each column is as wide as its widest.
    pub fn grid(pictures: &[Self], across: usize) -> Self {
        const GAP: f64 = 8.0;
        let widest =
            |col| pictures.iter().skip(col).step_by(across).map(|picture| picture.width).fold(0.0, f64::max);
        let mut grid = Self::new((0..across).map(widest).sum(), 0.0);
        for row in pictures.chunks(across) {
            let mut x = 0.0;
            for (col, picture) in row.iter().enumerate() {
                grid.place(picture, (x, grid.height));
                x += widest(col);
            }
            grid.height += row.iter().map(|picture| picture.height).fold(0.0, f64::max) + GAP;
        }
        grid
    }

    pub fn place(&mut self, part: &Self, (x, y): (f64, f64)) {
        self.body += &format!("<g transform='translate({x} {y})'>{}</g>", part.body);
    }

    pub fn svg(&self) -> String {
        let Self { width, height, body } = self;
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' viewBox='0 0 {width} \
             {height}' font-family='Helvetica,Arial,sans-serif' font-size='11' fill='{MUTED}'>{body}</svg>"
        )
    }

    /// The picture as a block of HTML. `description` stands in for those who cannot see it.
    pub fn block(&self, description: &str) -> String {
        // In a narrow window the picture shrinks only while its text stays legible, and then scrolls.
        let style =
            format!("display:block;margin:6px 0 0;max-width:100%;min-width:{:.0}px", self.width * 0.55);
        img(&self.svg(), description, &style)
    }
}

/// An SVG document as an HTML element with the CSS `style`.
pub(crate) fn img(svg: &str, description: &str, style: &str) -> String {
    let data = utf8_percent_encode(svg, RESERVED);
    format!("<img alt=\"{}\" style=\"{style}\" src=\"data:image/svg+xml,{data}\">", escape(description))
}

/// About how wide a picture draws `text`, erring on the wide side.
pub(crate) fn text_width(text: &str) -> f64 {
    let capitals = text.chars().filter(|character| character.is_uppercase()).count();
    text.width() as f64 * 6.3 + capitals as f64 * 2.0
}

/// How the bytes of a raster stand for colours.
#[derive(Clone)]
pub(crate) enum Pixels {
    Palette(Vec<Rgb>),
    Gray,
    Rgb,
    Rgba,
}

/// Rows of pixels, at least one.
pub(crate) struct Raster {
    pub width: usize,
    pub height: usize,
    pub pixels: Pixels,
    pub bytes: Vec<u8>,
}

impl Raster {
    pub fn png(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
        encoder.set_deflate_compression(png::DeflateCompression::Level(2));
        encoder.set_color(match &self.pixels {
            Pixels::Palette(_) => png::ColorType::Indexed,
            Pixels::Gray => png::ColorType::Grayscale,
            Pixels::Rgb => png::ColorType::Rgb,
            Pixels::Rgba => png::ColorType::Rgba,
        });
        if let Pixels::Palette(colors) = &self.pixels {
            encoder.set_palette(colors.iter().flat_map(|color| color.0).collect::<Vec<u8>>());
            // Heatmaps are often noise, which a filter would only make harder to compress.
            encoder.set_filter(png::Filter::NoFilter);
        }
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&self.bytes));
        written.expect("a raster's bytes fill its size");
        file
    }

    /// Rasters of one size and kind as one: `across` in a row, each pixel `zoom` times as wide.
    pub fn tiled(tiles: &[Self], across: usize, zoom: usize) -> Self {
        let first = &tiles[0];
        let depth = first.bytes.len() / (first.width * first.height);
        let (width, height) =
            (across * first.width * zoom, tiles.len().div_ceil(across) * first.height * zoom);
        let mut bytes = vec![0; width * height * depth];
        for (place, pixel) in bytes.chunks_exact_mut(depth).enumerate() {
            let (y, x) = (place / width / zoom, place % width / zoom);
            if let Some(tile) = tiles.get(y / first.height * across + x / first.width) {
                let start = (y % first.height * first.width + x % first.width) * depth;
                pixel.copy_from_slice(&tile.bytes[start..start + depth]);
            }
        }
        Self { width, height, pixels: first.pixels.clone(), bytes }
    }
}
