//! Paints a [`Picture`] as a PNG file.
//!
//! It reads only the part of SVG that our own pictures use. A general renderer would add some twenty crates to
//! the library, and each of those slows every cell.

mod canvas;
mod fonts;
mod outline;

use base64::prelude::{BASE64_STANDARD, Engine};
use roxmltree::Node;

use super::picture::{Picture, Pixels, Raster};
use crate::base::error::ensure;
use crate::{Error, Result};
use canvas::{Canvas, Color};
use fonts::Fonts;
use outline::{Outline, Point, Transform, numbers};

/// Pixels of the file for one of the picture, which keeps text sharp in print and on dense screens.
const DENSITY: f32 = 2.0;
const MARGIN: f64 = 8.0;
const MAX_PIXELS: usize = 1 << 27;

/// The picture on white.
pub(crate) fn png(drawing: &Picture) -> Result<Vec<u8>> {
    let mut picture = Picture::new(drawing.width + 2.0 * MARGIN, drawing.height + 2.0 * MARGIN);
    picture.place(drawing, (MARGIN, MARGIN));
    let [width, height] = [picture.width, picture.height].map(|side| (side * f64::from(DENSITY)) as usize);
    ensure!(width * height <= MAX_PIXELS, "{width}×{height} pixels are too many; use .svg");
    let svg = picture.svg();
    let document = roxmltree::Document::parse(&svg).map_err(|error| Error::new(error.to_string()))?;
    let mut painter = Painter { canvas: Canvas::new(width, height), fonts: Fonts::default() };
    painter.paint(document.root_element(), Transform::scale(DENSITY))?;
    Ok(Raster { width, height, pixels: Pixels::Rgb, bytes: painter.canvas.into_bytes() }.png())
}

struct Painter {
    canvas: Canvas,
    fonts: Fonts,
}

impl Painter {
    fn paint(&mut self, node: Node, outer: Transform) -> Result<()> {
        let transform = outer.then_parse(node.attribute("transform").unwrap_or_default());
        let [x, y, width, height] = ["x", "y", "width", "height"].map(|name| number(node, name));
        let points = || numbers(node.attribute("points").unwrap_or_default());
        let outline = match node.tag_name().name() {
            "svg" | "g" => return node.children().try_for_each(|child| self.paint(child, transform)),
            "text" => return self.text(node, transform),
            "image" => {
                return self.image(node, [(x, y), (x + width, y + height)].map(|at| transform.apply(at)));
            }
            "rect" => Outline::through(&[x, y, x + width, y, x + width, y + height, x, y + height, x, y]),
            "line" => Outline::through(&["x1", "y1", "x2", "y2"].map(|name| number(node, name))),
            "polyline" | "polygon" => Outline::through(&points()),
            "circle" => Outline::circle((number(node, "cx"), number(node, "cy")), number(node, "r")),
            "path" => Outline::parse(node.attribute("d").unwrap_or_default()),
            _ => return Ok(()),
        };
        if let Some(stops) = gradient(node) {
            let [top, bottom] = [y, y + height].map(|y| transform.apply((x, y)).1);
            self.canvas
                .fill(&outline.transformed(transform), &|(_, y)| blend(&stops, (y - top) / (bottom - top)));
        } else if let Some(color) = paint_of(node, "fill") {
            self.canvas.fill(&outline.transformed(transform), &|_| color);
        }
        if let Some(color) = paint_of(node, "stroke") {
            let dashes = numbers(inherited(node, "stroke-dasharray").unwrap_or_default());
            let width = inherited_number(node, "stroke-width").unwrap_or(1.0);
            let stroke =
                outline.dashed(&dashes).stroked(width, inherited(node, "stroke-linecap").unwrap_or_default());
            self.canvas.fill(&stroke.transformed(transform), &|_| color);
        }
        Ok(())
    }

    fn text(&mut self, node: Node, transform: Transform) -> Result<()> {
        let (Some(text), Some(color)) = (node.text(), paint_of(node, "fill")) else { return Ok(()) };
        let size = inherited_number(node, "font-size").unwrap_or(11.0);
        let (glyphs, width) = self.fonts.outline(text.trim(), inherited(node, "font-weight").is_some())?;
        let before = match inherited(node, "text-anchor") {
            Some("middle") => 0.5,
            Some("end") => 1.0,
            _ => 0.0,
        };
        let lowered = node
            .attribute("dy")
            .map_or(0.0, |dy| numbers(dy).iter().sum::<f32>() * if dy.ends_with("ex") { 0.52 } else { 1.0 });
        let start = (number(node, "x") - before * width * size, number(node, "y") + lowered * size);
        let transform = transform.then(Transform::translation(start)).then(Transform::scale(size));
        self.canvas.fill(&glyphs.transformed(transform), &|_| color);
        Ok(())
    }

    fn image(&mut self, node: Node, [(left, top), (right, bottom)]: [Point; 2]) -> Result<()> {
        let data = node.attribute("href").and_then(|uri| uri.split_once("base64,")).unwrap_or_default().1;
        let unreadable =
            |error: &dyn std::fmt::Display| Error::new(format!("a raster cannot be read: {error}"));
        let file = BASE64_STANDARD.decode(data).map_err(|error| unreadable(&error))?;
        let mut decoder = png::Decoder::new(std::io::Cursor::new(file));
        decoder.set_transformations(png::Transformations::ALPHA);
        let mut reader = decoder.read_info().map_err(|error| unreadable(&error))?;
        let mut bytes = vec![0; reader.output_buffer_size().unwrap_or_default()];
        let info = reader.next_frame(&mut bytes).map_err(|error| unreadable(&error))?;
        let (depth, cols, rows) = (info.color_type.samples(), info.width as usize, info.height as usize);
        let nearest = |share: f32, count: usize| ((share * count as f32) as usize).min(count - 1);
        let color = |(x, y): Point| {
            let (row, col) =
                (nearest((y - top) / (bottom - top), rows), nearest((x - left) / (right - left), cols));
            let pixel = &bytes[(row * cols + col) * depth..][..depth];
            Color {
                rgb: [0, 1, 2].map(|channel| pixel[channel.min(depth - 2)]),
                alpha: f32::from(pixel[depth - 1]) / 255.0,
            }
        };
        self.canvas.fill(&Outline::through(&[left, top, right, top, right, bottom, left, bottom]), &color);
        Ok(())
    }
}

fn number(node: Node, name: &str) -> f32 {
    node.attribute(name).and_then(|text| text.parse().ok()).unwrap_or(0.0)
}

fn inherited<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.ancestors().find_map(|node| node.attribute(name))
}

fn inherited_number(node: Node, name: &str) -> Option<f32> {
    inherited(node, name)?.parse().ok()
}

/// The `fill` or the `stroke` of an element, if it has one.
fn paint_of(node: Node, part: &str) -> Option<Color> {
    let Color { rgb, alpha } = Color::parse(inherited(node, part)?)?;
    let opacity = |name: &str| inherited_number(node, name).unwrap_or(1.0);
    Some(Color { rgb, alpha: alpha * opacity("opacity") * opacity(&format!("{part}-opacity")) })
}

/// The evenly spaced colours, from top to bottom, of the gradient that fills an element.
fn gradient(node: Node) -> Option<Vec<Color>> {
    let id = node.attribute("fill")?.strip_prefix("url(#")?.strip_suffix(')')?;
    let stops = node.document().descendants().find(|other| other.attribute("id") == Some(id))?.children();
    stops.map(|stop| Color::parse(stop.attribute("stop-color")?)).collect()
}

fn blend(stops: &[Color], share: f32) -> Color {
    let position = share.clamp(0.0, 1.0) * (stops.len() - 1) as f32;
    let next = Color { alpha: position.fract(), ..stops[position.ceil() as usize] };
    Color { rgb: next.over(stops[position as usize].rgb), alpha: 1.0 }
}
