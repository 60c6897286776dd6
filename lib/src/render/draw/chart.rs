//! Draws lines, points, bars and bands on a pair of axes, with plotters.

use std::collections::BTreeSet;

use plotters::coord::ranged1d::ValueFormatter;
use plotters::evcxr::SVGWrapper;
use plotters::prelude::*;

use super::axis::Axis;
use super::color::{MUTED, Rgb, series_color};
use super::picture::{Anchor, Area, Picture, img, text_width};
use crate::base::host::{Bundle, Show};

/// The width and height of a chart, unless the user sets them.
pub(crate) const SIZE: (f64, f64) = (560.0, 280.0);
/// plotters places things on whole pixels, so it draws this many times too large.
const ZOOM: i32 = 4;
/// The pixels by which a mark that leaves the range sticks out of the frame.
const OVERSHOOT: f64 = 7.0;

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
    fn slant_room(&self) -> f64 {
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

/// Where the axes lie, in plotters' pixels.
struct Frame<'a> {
    chart: &'a Chart,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Frame<'_> {
    fn across(&self, x: f64) -> f64 {
        self.left + self.chart.x.share(x) * (self.right - self.left)
    }

    fn down(&self, y: f64) -> f64 {
        self.bottom + self.chart.y.share(y) * (self.top - self.bottom)
    }

    fn place(&self, &(x, y): &Point) -> Point {
        (self.across(x), self.down(y))
    }

    fn holds(&self, &(x, y): &Point) -> bool {
        self.chart.x.holds(x) && self.chart.y.holds(y)
    }

    /// The place of a point that lies within the range.
    fn visible(&self, point: &Point) -> Option<Point> {
        (self.holds(point) && self.chart.y.contains(point.1)).then(|| self.place(point))
    }

    /// The heights at which marks are cut off.
    fn limits(&self) -> [f64; 2] {
        [self.top - OVERSHOOT * f64::from(ZOOM), self.bottom + OVERSHOOT * f64::from(ZOOM)]
    }

    fn clamp(&self, y: f64) -> f64 {
        y.clamp(self.limits()[0], self.limits()[1])
    }

    /// The places of a line's points, and between them those where it crosses a limit.
    fn with_crossings(&self, line: &[Point]) -> Vec<Point> {
        let mut places: Vec<Point> = Vec::new();
        for (x, y) in line.iter().map(|point| self.place(point)) {
            if let Some(&(last_x, last_y)) = places.last() {
                let [upper, lower] = self.limits();
                for limit in if last_y < y { [upper, lower] } else { [lower, upper] } {
                    let share = (limit - last_y) / (y - last_y);
                    if share > 0.0 && share < 1.0 {
                        places.push((last_x + share * (x - last_x), limit));
                    }
                }
            }
            places.push((x, y));
        }
        places
    }

    fn line(&self, line: &[Point], series: usize, points: usize) -> String {
        let (mut svg, mut lone) = (String::new(), Vec::new());
        let (color, dashes) = (series_color(series).to_string().to_uppercase(), dashes(series, ZOOM));
        for run in line.split(|point| !self.holds(point)) {
            if let [point] = run {
                lone.push(*point);
            }
            let places = self.with_crossings(run);
            for inside in places.split(|&(_, y)| self.clamp(y) != y).filter(|inside| inside.len() > 1) {
                let places = coordinates(inside.iter().copied());
                svg += &format!(
                    "<polyline fill='none' stroke='{color}' stroke-width='6'{dashes} points='{places}'/>"
                );
            }
        }
        svg + &self.scatter(&lone, series, points)
    }

    /// Where there are more than `most` points, near neighbours merge, so that lone ones stay.
    fn scatter(&self, points: &[Point], series: usize, most: usize) -> String {
        let mut places: Vec<(i32, i32)> =
            points.iter().filter_map(|point| self.visible(point)).map(whole).collect();
        if places.is_empty() {
            return String::new();
        }
        let width = if places.len() > 600 { 3 * ZOOM } else { 5 * ZOOM };
        let mut cell = ZOOM;
        while places.len() > most.max(4) {
            let mut taken = BTreeSet::new();
            places.retain(|(x, y)| taken.insert((x / cell, y / cell)));
            cell += cell / 2;
        }
        markers(&places, series, width)
    }

    fn holds_interval(&self, &(x, low, high): &Interval) -> bool {
        self.chart.x.holds(x) && low.is_finite() && self.chart.y.holds(high)
    }

    fn band(&self, band: &[Interval], series: usize) -> String {
        let mut svg = String::new();
        for run in band.split(|interval| !self.holds_interval(interval)).filter(|run| run.len() > 1) {
            let highs = run.iter().map(|&(x, _, high)| (x, high));
            let outline: Vec<Point> = highs.chain(run.iter().rev().map(|&(x, low, _)| (x, low))).collect();
            let places =
                coordinates(self.with_crossings(&outline).into_iter().map(|(x, y)| (x, self.clamp(y))));
            svg += &format!("<polygon fill='{}' opacity='.22' points='{places}'/>", series_color(series));
        }
        svg
    }

    fn error_bars(&self, intervals: &[Interval]) -> String {
        let mut path = String::new();
        for &(x, low, high) in intervals.iter().filter(|interval| self.holds_interval(interval)) {
            let (x, ends) = (self.across(x).round(), [low, high].map(|y| self.down(y)));
            path += &format!("M{x} {:.0}V{:.0}", self.clamp(ends[0]), self.clamp(ends[1]));
            for end in ends.into_iter().filter(|&end| self.clamp(end) == end) {
                path += &format!("M{} {end:.0}h{}", x - f64::from(3 * ZOOM), 6 * ZOOM);
            }
        }
        format!("<path d='{path}' fill='none' stroke='{MUTED}' stroke-width='6'/>")
    }

    /// Writes each label on a side of its point where it covers no other. Returns how many found none.
    fn label(&self, texts: &mut Picture, labels: &[(Point, String)], taken: &mut Vec<Area>) -> usize {
        let mut crowded = 0;
        for (point, text) in labels.iter().filter(|(_, text)| !text.is_empty()) {
            let Some((x, y)) = self.visible(point) else { continue };
            let (x, y, width) = (x / f64::from(ZOOM), y / f64::from(ZOOM), text_width(text) * 0.9);
            let sides = [(5.0, -6.0), (-5.0 - width, -6.0), (-width / 2.0, -16.0), (-width / 2.0, 4.0)];
            let areas = sides.map(|(right, down)| Area { x: x + right, y: y + down, width, height: 11.0 });
            let is_inside = |area: &Area| {
                area.x >= self.left / f64::from(ZOOM) && area.x + width <= self.chart.size.0 && area.y >= 0.0
            };
            match areas
                .into_iter()
                .find(|area| is_inside(area) && !taken.iter().any(|other| other.overlaps(area)))
            {
                Some(area) => {
                    texts.text((area.x + width / 2.0, area.y + 6.0), Anchor::Middle, text);
                    taken.push(area);
                }
                None => crowded += 1,
            }
        }
        crowded
    }

    /// As many names as there is room for.
    fn name_categories(&self, texts: &mut Picture) {
        let (names, zoom) = (&self.chart.x.categories, f64::from(ZOOM));
        let step = (names.len() as f64 * 12.0 * zoom / (self.right - self.left)).ceil().max(1.0) as usize;
        let (anchor, drop) =
            if self.chart.slant_room() > 0.0 { (Anchor::Slanted, 7.0) } else { (Anchor::Middle, 11.0) };
        for (place, name) in names.iter().enumerate().step_by(step) {
            texts.text((self.across(place as f64) / zoom, self.bottom / zoom + drop), anchor, name);
        }
    }
}

fn whole((x, y): Point) -> (i32, i32) {
    (x.round() as i32, y.round() as i32)
}

fn coordinates(places: impl Iterator<Item = Point>) -> String {
    places.map(whole).map(|(x, y)| format!("{x},{y} ")).collect()
}

/// Discs, squares or diamonds, as the caps of very short lines: far shorter than an element for each.
fn markers(places: &[(i32, i32)], series: usize, width: i32) -> String {
    let (cap, step, size) =
        [("round", "h0", 1.0), ("square", "h.1", 0.88), ("square", "l.1.1", 0.85)][series % 3];
    let path: String = places.iter().map(|(x, y)| format!("M{x} {y}{step}")).collect();
    let (color, width) = (series_color(series), f64::from(width) * size);
    format!(
        "<path d='{path}' stroke='{color}' stroke-width='{width:.1}' stroke-linecap='{cap}' opacity='.8'/>"
    )
}

/// The attribute that tells a line from an earlier one of its colour.
fn dashes(series: usize, zoom: i32) -> String {
    match series / super::color::SERIES_COLORS {
        0 => String::new(),
        1 => format!(" stroke-dasharray='{} {}'", 6 * zoom, 3 * zoom),
        _ => format!(" stroke-dasharray='{}'", 2 * zoom),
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
