//! The lines, points, bands and labels within a chart's axes, cut off where they leave the range.

use std::collections::BTreeSet;

use super::chart::{Chart, Interval, Point, ZOOM};
use super::color::{MUTED, SERIES_COLORS, series_color};
use super::picture::{Anchor, Area, Picture, text_width};

/// The pixels by which a mark that leaves the range sticks out of the frame.
const OVERSHOOT: f64 = 7.0;

/// Where the axes lie, in plotters' pixels.
pub(super) struct Frame<'a> {
    pub chart: &'a Chart,
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

impl Frame<'_> {
    pub fn across(&self, x: f64) -> f64 {
        self.left + self.chart.x.share(x) * (self.right - self.left)
    }

    pub fn down(&self, y: f64) -> f64 {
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

    pub fn clamp(&self, y: f64) -> f64 {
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

    pub fn line(&self, line: &[Point], series: usize, points: usize) -> String {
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
    pub fn scatter(&self, points: &[Point], series: usize, most: usize) -> String {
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

    pub fn band(&self, band: &[Interval], series: usize) -> String {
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

    pub fn error_bars(&self, intervals: &[Interval]) -> String {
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
    pub fn label(&self, texts: &mut Picture, labels: &[(Point, String)], taken: &mut Vec<Area>) -> usize {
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
    pub fn name_categories(&self, texts: &mut Picture) {
        let (names, zoom) = (&self.chart.x.categories, f64::from(ZOOM));
        let step = (names.len() as f64 * 12.0 * zoom / (self.right - self.left)).ceil().max(1.0) as usize;
        let (anchor, drop) =
            if self.chart.slant_room() > 0.0 { (Anchor::Slanted, 7.0) } else { (Anchor::Middle, 11.0) };
        for (place, name) in names.iter().enumerate().step_by(step) {
            texts.text((self.across(place as f64) / zoom, self.bottom / zoom + drop), anchor, name);
        }
    }
}

pub(super) fn whole((x, y): Point) -> (i32, i32) {
    (x.round() as i32, y.round() as i32)
}

fn coordinates(places: impl Iterator<Item = Point>) -> String {
    places.map(whole).map(|(x, y)| format!("{x},{y} ")).collect()
}

/// Discs, squares or diamonds, as the caps of very short lines: far shorter than an element for each.
pub(super) fn markers(places: &[(i32, i32)], series: usize, width: i32) -> String {
    let (cap, step, size) =
        [("round", "h0", 1.0), ("square", "h.1", 0.88), ("square", "l.1.1", 0.85)][series % 3];
    let path: String = places.iter().map(|(x, y)| format!("M{x} {y}{step}")).collect();
    let (color, width) = (series_color(series), f64::from(width) * size);
    format!(
        "<path d='{path}' stroke='{color}' stroke-width='{width:.1}' stroke-linecap='{cap}' opacity='.8'/>"
    )
}

/// The attribute that tells a line from an earlier one of its colour.
pub(super) fn dashes(series: usize, zoom: i32) -> String {
    match series / SERIES_COLORS {
        0 => String::new(),
        1 => format!(" stroke-dasharray='{} {}'", 6 * zoom, 3 * zoom),
        _ => format!(" stroke-dasharray='{}'", 2 * zoom),
    }
}
