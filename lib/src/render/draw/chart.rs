//! Draws lines, points, bars and bands on a pair of axes, with plotters.

use plotters::coord::ranged1d::ValueFormatter;
use plotters::evcxr::SVGWrapper;
use plotters::prelude::*;

use super::axis::Axis;
use super::color::{MUTED, Rgb, series_color};
use super::marks::{Frame, dashes, markers, whole};
use super::picture::{Anchor, Area, Picture, img, text_width};
use crate::base::host::{Bundle, Show};

/// The width and height of a chart, unless the user sets them.
pub(crate) const SIZE: (f64, f64) = (560.0, 280.0);
/// plotters places things on whole pixels, so it draws this many times too large.
pub(super) const ZOOM: i32 = 4;

pub(crate) type Point = (f64, f64);
/// An x, with a low and a high y.
pub(crate) type Interval = (f64, f64, f64);

/// One thing to draw. Points that an axis cannot place are skipped, and break a line.
pub(crate) enum Marks {
    Line(Vec<Point>),
    Points(Vec<Point>),
    /// The left edge, right edge and height of each, and their opacity.
    Bars(Vec<(f64, f64, f64)>, f64),
    Band(Vec<Interval>),
    ErrorBars(Vec<Interval>),
    Labels(Vec<(Point, String)>),
}

pub(crate) struct Layer {
    /// For the legend, unless it is empty.
    pub name: String,
    /// Which series it is, which decides its colour, marker and dashes. No two of the first 30 look alike.
    pub series: usize,
    pub marks: Marks,
}

pub(crate) struct Chart {
    pub x: Axis,
    pub y: Axis,
    pub size: (f64, f64),
}

impl Chart {
    /// The chart, using at most about `points` points of each scatter, and how many labels found no room.
    pub fn draw(&self, layers: &[Layer], points: usize) -> (Picture, usize) {
        let (mut picture, top) = self.legend(layers);
        let (mut svg, mut texts) = (String::new(), Picture::default());
        let frame = self.draw_axes(&mut svg, layers).expect("drawing into a string cannot fail");
        // Quotes of the other kind need no escape in a data URI. Those in the user's text are entities by now.
        let mut svg = svg.replace('"', "'").replace(">\n", ">").replace("\n<", "<");
        let (mut taken, mut crowded) = (Vec::new(), 0);
        for Layer { series, marks, .. } in layers {
            match marks {
                Marks::Line(line) => svg += &frame.line(line, *series, points),
                Marks::Points(scatter) => svg += &frame.scatter(scatter, *series, points),
                Marks::Band(band) => svg += &frame.band(band, *series),
                Marks::ErrorBars(intervals) => svg += &frame.error_bars(intervals),
                Marks::Labels(labels) => crowded += frame.label(&mut texts, labels, &mut taken),
                Marks::Bars(..) => {}
            }
        }
        frame.name_categories(&mut texts);
        let shrink = 1.0 / f64::from(ZOOM);
        picture.body += &format!(
            "<g transform='translate(0 {top})'><g transform='scale({shrink})'>{svg}</g>{}</g>",
            texts.body
        );
        (picture, crowded)
    }

    /// A picture with room for the chart, and the height that the legend takes at its top.
    fn legend(&self, layers: &[Layer]) -> (Picture, f64) {
        let mut picture = Picture::new(self.size.0, self.size.1 + self.slant_room());
        let (mut x, mut bottom) = (f64::INFINITY, 0.0);
        for Layer { name, series, marks } in layers.iter().filter(|layer| !layer.name.is_empty()) {
            let width = text_width(name) + 32.0;
            if x + width > self.size.0 {
                (x, bottom) = (46.0, bottom + 16.0);
            }
            let (y, color) = (bottom - 8.0, series_color(*series));
            match marks {
                Marks::Points(_) => picture.body += &markers(&[((x + 8.0) as i32, y as i32)], *series, 8),
                Marks::Line(_) => {
                    let dashes = dashes(*series, 1);
                    picture.body +=
                        &format!("<path d='M{x} {y}h15' stroke='{color}' stroke-width='2.5'{dashes}/>");
                }
                _ => picture.fill(Area { x: x + 5.0, y: y - 5.0, width: 9.0, height: 9.0 }, color),
            }
            picture.text((x + 19.0, y), Anchor::Start, name);
            x += width;
        }
        picture.height += bottom;
        (picture, bottom)
    }

    fn widest_category(&self) -> f64 {
        self.x.categories.iter().map(|name| text_width(name)).fold(0.0, f64::max)
    }

    /// The further height that the names of categories need, if they are too wide to lie flat.
    pub(super) fn slant_room(&self) -> f64 {
        let pitch = (self.size.0 - 80.0) / self.x.categories.len() as f64;
        if self.widest_category() > pitch { (self.widest_category() * 0.77).ceil() } else { 0.0 }
    }

    /// Writes the axes, the mesh and the bars to `svg`.
    fn draw_axes(
        &self,
        svg: &mut String,
        layers: &[Layer],
    ) -> Result<Frame<'_>, DrawingAreaErrorKind<std::io::Error>> {
        let Self { x, y, size: (width, height) } = self;
        let (rgb, zoomed) =
            (|Rgb([r, g, b])| RGBColor(r, g, b), |pixels: f64| (pixels * f64::from(ZOOM)) as u32);
        let root = SVGBackend::with_string(svg, (zoomed(*width), zoomed(height + self.slant_room())))
            .into_drawing_area();
        let ticks = |pixels: f64, pitch: f64| ((pixels / pitch) as usize).max(4);
        let (x_ticks, y_ticks) = (ticks(*width, 70.0), ticks(*height, 40.0));
        let widest =
            y.key_points(y_ticks).iter().map(|tick| text_width(&y.format_ext(tick))).fold(20.0, f64::max);
        let title_room = |axis: &Axis| if axis.label.is_some() { 18.0 } else { 0.0 };
        let mut chart = ChartBuilder::on(&root)
            .margin_top(8 * ZOOM)
            .margin_right(20 * ZOOM)
            .x_label_area_size(zoomed(22.0 + title_room(x) + self.slant_room()))
            .y_label_area_size(zoomed(
                (widest.floor() + 12.0 + title_room(y)).max(self.slant_room() * 0.8).min(width / 2.0),
            ))
            .build_cartesian_2d(x.clone(), y.clone())?;
        let font = ("Helvetica,Arial,sans-serif", 13.64 * f64::from(ZOOM)).into_font().color(&rgb(MUTED));
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(x_ticks).y_labels(y_ticks).max_light_lines(0).set_all_tick_mark_size(3 * ZOOM);
        mesh.label_style(font.clone()).axis_desc_style(font);
        mesh.axis_style(rgb(MUTED).mix(0.6).stroke_width(ZOOM as u32));
        mesh.bold_line_style(rgb(MUTED).mix(0.16).stroke_width(ZOOM as u32));
        mesh.x_desc(x.label.clone().unwrap_or_default())
            .y_desc(y.label.clone().unwrap_or_default())
            .draw()?;

        let corner = |point: Point| {
            let (x, y) = chart.backend_coord(&point);
            (f64::from(x), f64::from(y))
        };
        let ((left, bottom), (right, top)) =
            (corner((x.ends().0, y.ends().0)), corner((x.ends().1, y.ends().1)));
        let frame = Frame { chart: self, left, right, top, bottom };
        let base = if y.holds(0.0) { frame.down(0.0).clamp(top, bottom) } else { bottom };
        for Layer { series, marks, .. } in layers {
            let Marks::Bars(bars, opacity) = marks else { continue };
            for &(from, to, height) in bars.iter().filter(|bar| bar.2 != 0.0 && y.holds(bar.2)) {
                let corners =
                    [(frame.across(from), base), (frame.across(to), frame.clamp(frame.down(height)))];
                let mut bar =
                    Rectangle::new(corners.map(whole), rgb(series_color(*series)).mix(*opacity).filled());
                if corners[1].0 - corners[0].0 > 8.0 {
                    bar.set_margin(0, 0, 2, 2);
                }
                root.draw(&bar)?;
            }
        }
        root.present()?;
        Ok(frame)
    }
}

/// A figure from `plotters::evcxr::evcxr_figure`, as an image that survives in an untrusted notebook. It is
/// on white, since figures draw in black.
impl Show for SVGWrapper {
    fn show(&self) -> Bundle {
        // The wrapper gives up its drawing only as the block that it would print.
        let block = format!("{self:?}");
        let svg =
            block.find("<svg").zip(block.rfind("</svg>")).map_or("", |(start, end)| &block[start..end + 6]);
        let style = block.split('"').nth(1).unwrap_or_default();
        let figure = img(svg, "figure", "max-width:100%;background:#fff");
        let markup = format!("<div style=\"{style}\">{figure}</div>");
        Bundle::text("plotters figure").with("text/html", markup).with("image/svg+xml", svg)
    }
}
