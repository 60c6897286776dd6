//! Pixels, and filling an outline with smooth edges.

use ab_glyph_rasterizer::{Rasterizer, point};

use super::outline::{Outline, Point, numbers};

#[derive(Clone, Copy)]
pub(super) struct Color {
    pub rgb: [u8; 3],
    pub alpha: f32,
}

impl Color {
    /// Reads `#rgb`, `#rrggbb`, `rgb(..)` or `rgba(..)`.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some(hex) = text.strip_prefix('#') {
            let bits = u32::from_str_radix(hex, 16).ok()?;
            let rgb = [2, 1, 0].map(|place| if hex.len() == 3 { (bits >> (4 * place) & 15) * 17 } else { bits >> (8 * place) } as u8);
            return Some(Self { rgb, alpha: 1.0 });
        }
        let [r, g, b, ref alpha @ ..] = numbers(text.strip_prefix("rgb")?)[..] else { return None };
        Some(Self { rgb: [r as u8, g as u8, b as u8], alpha: alpha.first().copied().unwrap_or(1.0) })
    }

    pub fn over(self, below: [u8; 3]) -> [u8; 3] {
        let mix =
            |above: u8, below: u8| f32::from(above) * self.alpha + f32::from(below) * (1.0 - self.alpha);
        [0, 1, 2].map(|channel| mix(self.rgb[channel], below[channel]).round() as u8)
    }
}

pub(super) struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    /// A white one.
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![[255; 3]; width * height] }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.pixels.into_flattened()
    }

    /// Paints the inside of `outline`, with the colour that `color` gives for each pixel's centre.
    pub fn fill(&mut self, outline: &Outline, color: &dyn Fn(Point) -> Color) {
        // The rasteriser must have no point outside its area.
        let inside = |(x, y): Point| (x.clamp(0.0, self.width as f32), y.clamp(0.0, self.height as f32));
        let (mut least, mut most) = ((f32::MAX, f32::MAX), (0f32, 0f32));
        for (x, y) in outline.runs.iter().flatten().copied().map(inside) {
            (least, most) = ((least.0.min(x), least.1.min(y)), (most.0.max(x), most.1.max(y)));
        }
        if least.0 >= most.0 || least.1 >= most.1 {
            return;
        }
        let (left, top) = (least.0.floor() - 1.0, least.1.floor());
        let mut rasterizer = Rasterizer::new((most.0 - left) as usize + 3, (most.1 - top) as usize + 2);
        let local = |&place: &Point| point(inside(place).0 - left, inside(place).1 - top);
        for run in &outline.runs {
            for (from, to) in run.iter().zip(run.iter().cycle().skip(1)) {
                rasterizer.draw_line(local(from), local(to));
            }
        }
        rasterizer.for_each_pixel_2d(|x, y, coverage| {
            let (x, y) = (x as f32 + left, y as f32 + top);
            if coverage > 0.004 && x >= 0.0 && x < self.width as f32 && y < self.height as f32 {
                let (pixel, color) =
                    (&mut self.pixels[y as usize * self.width + x as usize], color((x + 0.5, y + 0.5)));
                *pixel = Color { alpha: color.alpha * coverage.min(1.0), ..color }.over(*pixel);
            }
        });
    }
}
