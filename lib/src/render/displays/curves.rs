//! Draws a plot: reads its series as curves, and fits the axes to them.

use std::collections::BTreeMap;

use super::page::{Page, Render, describe_range, describe_size, fit};
use super::plot::{Kind, Plot, Series};
use crate::Tensor;
use crate::render::draw::axis::Axis;
use crate::render::draw::chart::{self, Chart, Interval, Layer, Marks, Point};
use crate::render::draw::number::{brief, counted, grouped};
use crate::render::draw::terminal::{columns, sparkline};
use crate::render::summary::record::record_of;

/// Further series are recorded but not drawn.
const MAX_SERIES: usize = 21;
/// The most labels of a curve that the text form lists.
const MAX_LISTED: usize = 40;

/// One line, one class of points or one colour of bars.
struct Curve {
    name: String,
    kind: Kind,
    points: Vec<Point>,
    /// These two are empty, or have one for each point.
    labels: Vec<String>,
    band: Vec<Interval>,
}

impl Series {
    /// Its curves, up to `most` of them, and how many there are in all.
    fn curves(&self, shared_x: Option<&Tensor>, most: usize) -> (Vec<Curve>, usize) {
        let given_x = self.x.as_ref().or(shared_x).filter(|_| self.kind != Kind::Bars);
        let xs: Vec<f64> =
            given_x.map_or_else(|| (0..self.len()).map(|i| i as f64).collect(), Tensor::to_vec);
        let band = self.band.as_ref().map(|ends| ends.each_ref().map(Tensor::to_vec::<f64>));
        let curve = |name: String, ys: &[f64], places: &[usize]| Curve {
            name,
            kind: self.kind,
            points: places.iter().map(|&at| (xs[at], ys[at])).collect(),
            labels: places.iter().filter_map(|&at| self.labels.get(at).cloned()).collect(),
            band: band
                .iter()
                .flat_map(|[low, high]| places.iter().map(|&at| (xs[at], low[at], high[at])))
                .collect(),
        };
        if let Some(classes) = &self.classes {
            let mut by_class = BTreeMap::<i64, Vec<usize>>::new();
            for (place, class) in classes.to_vec().into_iter().enumerate() {
                by_class.entry(class).or_default().push(place);
            }
            let (ys, name) = (self.y.to_vec(), if self.name.is_empty() { "class" } else { &self.name });
            let curves = by_class
                .iter()
                .take(most)
                .map(|(class, places)| curve(format!("{name} {class}"), &ys, places));
            return (curves.collect(), by_class.len());
        }
        let all: Vec<usize> = (0..self.len()).collect();
        let &[_, count] = self.y.dims() else {
            return ((0..most.min(1)).map(|_| curve(self.name.clone(), &self.y.to_vec(), &all)).collect(), 1);
        };
        let name = |column: usize| format!("{} {column}", self.name).trim_start().to_owned();
        (
            (0..count.min(most))
                .map(|column| curve(name(column), &self.y.select(1, column).to_vec(), &all))
                .collect(),
            count,
        )
    }
}

impl Render for Plot {
    fn page(&self, room: usize) -> Page {
        self.panel(room, chart::SIZE)
    }

    fn panel(&self, room: usize, size: (f64, f64)) -> Page {
        let mut page = self.recorded();
        let (mut curves, mut count) = (Vec::new(), 0);
        for series in &self.series {
            let (some, all) = series.curves(self.x.as_ref(), MAX_SERIES - curves.len());
            curves.extend(some);
            count += all;
        }
        let chart = self.chart(&curves, self.size.unwrap_or(size));
        let draw = |room: usize| {
            let most = (room.saturating_sub(12_000) / 12 / curves.len().max(1)).max(40);
            let (picture, crowded) = chart.draw(&layers(&curves, most), most);
            let hidden = curves
                .iter()
                .filter(|curve| curve.kind != Kind::Bars)
                .map(|curve| curve.labels.len().saturating_sub(most / 4));
            (picture.block("plot"), picture, crowded + hidden.sum::<usize>())
        };
        let (html, picture, hidden) = fit(room.saturating_sub(1500), |(html, ..)| html.len(), draw);
        (page.html, page.picture) = (html, Some(picture));
        page.text = curves.iter().map(Curve::describe).collect::<Vec<_>>().join("\n");

        if curves.len() < count {
            page.note(&format!("Showing the first {} of {} series.", curves.len(), grouped(count)));
        }
        let all = || curves.iter().flat_map(|curve| &curve.points);
        if let skipped @ 1.. = all().filter(|point| !self.can_draw(point)).count() {
            let why = if self.log_x || self.log_y { "NaN, Inf or not positive" } else { "NaN or Inf" };
            page.note(&format!("{} not drawn: {why}.", counted(skipped, "point")));
        }
        if let outside @ 1.. =
            all().filter(|point| self.can_draw(point) && !chart.y.contains(point.1)).count()
        {
            page.note(&format!("{} outside the range.", counted(outside, "point")));
        }
        if hidden > 0 {
            page.note(&format!("{} left out for lack of room.", counted(hidden, "label")));
        }
        page.framed()
    }
}

impl Plot {
    /// A page with the machine-readable form alone.
    fn recorded(&self) -> Page {
        let mut page = Page { view: "plot", title: self.title.clone(), ..Page::default() };
        for Series { name, x, y, kind, classes, labels, band } in &self.series {
            page.records
                .extend(x.iter().chain([y]).chain(classes).chain(band.iter().flatten()).map(record_of));
            let role = match kind {
                Kind::Line => "line",
                Kind::Points => "points",
                Kind::Bars => "bars",
            };
            page.labels.push(format!("{role}: {name}"));
            page.labels.extend(labels.iter().map(|label| format!("label: {label}")));
        }
        page.records.extend(self.x.iter().map(record_of));
        page.labels.extend(self.axes.described());
        let logs = [self.log_x.then(|| "log x".into()), self.log_y.then(|| "log y".into())];
        page.labels.extend(
            [self.range.map(describe_range)]
                .into_iter()
                .chain(logs)
                .chain([self.size.map(describe_size)])
                .flatten(),
        );
        page
    }

    fn can_draw(&self, &(x, y): &Point) -> bool {
        is_drawable(x, self.log_x) && is_drawable(y, self.log_y)
    }

    fn chart(&self, curves: &[Curve], size: (f64, f64)) -> Chart {
        let drawn = || curves.iter().flat_map(|curve| &curve.points).filter(|point| self.can_draw(point));
        let bars = || curves.iter().filter(|curve| curve.kind == Kind::Bars);
        let bar_ends = bars().flat_map(|curve| [-0.5, curve.points.len() as f64 - 0.5]);
        let (low, high) = extent(drawn().map(|point| point.0).chain(bar_ends)).unwrap_or((1.0, 1.0));
        let mut x = Axis::new(low, high, self.log_x, self.axes.x.clone())
            .whole(drawn().all(|point| point.0.fract() == 0.0));
        x.categories =
            bars().map(|curve| curve.labels.clone()).rfind(|labels| !labels.is_empty()).unwrap_or_default();
        if curves.iter().any(|curve| curve.kind != Kind::Line) {
            x = x.padded(0.03);
        }

        let band_ends = curves.iter().flat_map(|curve| &curve.band).flat_map(|&(_, low, high)| [low, high]);
        let heights = drawn().map(|point| point.1).chain(band_ends).chain(bars().map(|_| 0.0));
        let (low, high) = extent(heights.filter(|&y| is_drawable(y, self.log_y))).unwrap_or((1.0, 1.0));
        let axis = |low, high| Axis::new(low, high, self.log_y, self.axes.y.clone());
        let y = match self.range.filter(|&(low, _)| is_drawable(low, self.log_y)) {
            Some((low, high)) => axis(low, high),
            // Bars stand on the axis.
            None if low == 0.0 && bars().count() > 0 => axis(0.0, axis(low, high).padded(0.04).ends().1),
            None => axis(low, high).padded(0.04),
        };
        Chart { x, y, size }
    }
}

fn is_drawable(value: f64, log: bool) -> bool {
    value.is_finite() && (value > 0.0 || !log)
}

/// What is drawn of the curves, with about `most` points of each.
fn layers(curves: &[Curve], most: usize) -> Vec<Layer> {
    // The bars of one category stand side by side.
    let width = 0.8 / curves.iter().filter(|curve| curve.kind == Kind::Bars).count() as f64;
    let mut next_bar = -0.4;
    let (mut below, mut middle, mut above) = (Vec::new(), Vec::new(), Vec::new());
    for (series, Curve { name, kind, points, labels, band }) in curves.iter().enumerate() {
        let unnamed = |marks| Layer { name: String::new(), series, marks };
        let mut band = widened(band, if *kind == Kind::Line { most.min(600) / 2 } else { most / 5 });
        let marks = match kind {
            Kind::Line => Marks::Line(thinned(points, most.min(2000))),
            Kind::Points => Marks::Points(points.clone()),
            Kind::Bars => {
                let left = next_bar;
                next_bar += width;
                band.iter_mut().for_each(|interval| interval.0 += left + width / 2.0);
                let bars =
                    thinned(points, most / 10).into_iter().map(|(x, y)| (x + left, x + left + width, y));
                Marks::Bars(bars.collect(), 1.0)
            }
        };
        middle.push(Layer { name: name.clone(), series, marks });
        match kind {
            _ if band.is_empty() => {}
            Kind::Line => below.push(unnamed(Marks::Band(band))),
            _ => above.push(unnamed(Marks::ErrorBars(band))),
        }
        if *kind != Kind::Bars {
            above.push(unnamed(Marks::Labels(
                points.iter().copied().zip(labels.iter().cloned()).take(most / 4).collect(),
            )));
        }
    }
    below.into_iter().chain(middle).chain(above).collect()
}

/// The least and greatest of the finite values.
fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .filter(|value| value.is_finite())
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// About `most` of a line's points: of each stretch the lowest, the highest and any gap, so that spikes stay.
fn thinned(points: &[Point], most: usize) -> Vec<Point> {
    if points.len() <= most {
        return points.to_vec();
    }
    let mut kept = vec![points[0]];
    for stretch in points.chunks(points.len().div_ceil(most / 2)) {
        let finite = || (0..stretch.len()).filter(|&place| stretch[place].1.is_finite());
        let by_height = |a: &usize, b: &usize| stretch[*a].1.total_cmp(&stretch[*b].1);
        let gap = stretch.iter().position(|point| !point.1.is_finite());
        let mut places = [finite().min_by(by_height), finite().max_by(by_height), gap];
        places.sort();
        kept.extend(places.into_iter().flatten().map(|place| stretch[place]));
    }
    kept.extend(points.last());
    kept
}

/// At most `most` intervals, each of which covers a stretch of the given ones.
fn widened(band: &[Interval], most: usize) -> Vec<Interval> {
    let cover = |stretch: &[Interval]| {
        let start = (stretch[stretch.len() / 2].0, f64::NAN, f64::NAN);
        stretch.iter().fold(start, |(x, low, high), next| (x, next.1.min(low), next.2.max(high)))
    };
    band.chunks(band.len().div_ceil(most).max(1)).map(cover).collect()
}

impl Curve {
    /// Its part of the text form.
    fn describe(&self) -> String {
        let Self { name, kind, points, labels, band } = self;
        let name = if name.is_empty() { String::new() } else { format!("{name}: ") };
        let mut text = name + &counted(points.len(), if *kind == Kind::Bars { "bar" } else { "point" });
        let xs = extent(points.iter().map(|point| point.0)).filter(|_| *kind != Kind::Bars);
        let ys = extent(points.iter().map(|point| point.1));
        let band = extent(band.iter().flat_map(|&(_, low, high)| [low, high]));
        for (what, ends) in [("x", xs), ("y", ys), ("band", band)] {
            text.extend(ends.map(|(low, high)| format!(", {what} from {} to {}", brief(low), brief(high))));
        }
        if let (Kind::Line, Some(last), Some((floor, _))) = (kind, points.last(), ys) {
            let mean = |stretch: &[Point]| stretch.iter().map(|point| point.1 / stretch.len() as f64).sum();
            let heights: Vec<f64> = points.chunks(points.len().div_ceil(32)).map(mean).collect();
            text += &format!(", last {}  {}", brief(last.1), sparkline(&heights, floor));
        }
        let row = |(label, &(x, y)): (&String, &Point)| match kind {
            Kind::Bars => vec![label.clone(), brief(y)],
            _ => vec![label.clone(), brief(x), brief(y)],
        };
        if (1..=MAX_LISTED).contains(&labels.len()) {
            text += &format!("\n{}", columns(&labels.iter().zip(points).map(row).collect::<Vec<_>>(), 1));
        }
        text
    }
}
