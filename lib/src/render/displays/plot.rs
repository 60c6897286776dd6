//! Line and scatter plots.

use super::page::{Page, Render, checked_range, describe_range, fit};
use crate::Tensor;
use crate::render::draw::chart::{self, Axis, Layer, Marks};
use crate::render::draw::color::SERIES;
use crate::render::draw::html::clip_label;
use crate::render::draw::number::{brief, counted, grouped};
use crate::render::draw::terminal::sparkline;
use crate::render::summary::record::record_of;

/// Further series are recorded but not drawn.
const MAX_SERIES: usize = 21;
/// The most elements that a plot or a diff copies.
const MAX_ELEMENTS: usize = 1 << 27;

/// Lines and points on one pair of axes. Made by [`Tensor::plot`] and [`Tensor::scatter_plot`].
///
/// ```
/// use tensorbook::prelude::*;
///
/// let (train, test) = (Tensor::new([0.9, 0.5, 0.2]), Tensor::new([1.0, 0.7, 0.6]));
/// let plot = train.named("train").plot().line("test", &test).x_label("epoch").log_y();
/// assert!(plot.to_string().contains("test: 3 points"));
/// ```
#[derive(Default)]
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Plot {
    title: Option<String>,
    series: Vec<Series>,
    /// The x of every series that has none of its own.
    x: Option<Tensor>,
    x_label: Option<String>,
    y_label: Option<String>,
    log_x: bool,
    log_y: bool,
    range: Option<(f64, f64)>,
}

struct Series {
    name: String,
    x: Option<Tensor>,
    /// One series, or one in each column.
    y: Tensor,
    kind: Kind,
}

/// A name and its points.
type Curve = (String, Vec<(f64, f64)>);

enum Kind {
    Line,
    /// With the class of each point, if they have classes.
    Points(Option<Tensor>),
}

impl Tensor {
    /// The values as a line. A matrix gives several lines, which run along its longer axis.
    #[track_caller]
    pub fn plot(&self) -> Plot {
        Plot::default().line(self.name().unwrap_or_default(), self)
    }

    /// Points with these values as x, and those of `y` as y.
    #[track_caller]
    pub fn scatter_plot(&self, y: impl AsRef<Tensor>) -> Plot {
        self.scattered_against(y.as_ref())
    }

    #[track_caller]
    fn scattered_against(&self, y: &Tensor) -> Plot {
        let plot = Plot::default().points("", self, y);
        Plot { x_label: self.name().map(clip_label), y_label: y.name().map(clip_label), ..plot }
    }
}

builder!(Plot);

impl Plot {
    /// Adds a line, or several for a matrix.
    #[track_caller]
    pub fn line(self, name: &str, y: impl AsRef<Tensor>) -> Self {
        self.add_line(name, y.as_ref())
    }

    #[track_caller]
    fn add_line(self, name: &str, y: &Tensor) -> Self {
        let y = y.detach().squeeze();
        assert!(y.ndim() <= 2, "plot: shape {:?} has more than two axes; flatten or slice it", y.dims());
        let y = if y.ndim() == 2 && y.dims()[0] < y.dims()[1] { y.t() } else { y };
        self.add(name, None, y, Kind::Line)
    }

    /// Adds a line through the points `(x, y)`.
    #[track_caller]
    pub fn line_at(self, name: &str, x: impl AsRef<Tensor>, y: impl AsRef<Tensor>) -> Self {
        self.add(name, Some(x.as_ref()), flat("plot", y.as_ref()), Kind::Line)
    }

    /// Adds points at `(x, y)`.
    #[track_caller]
    pub fn points(self, name: &str, x: impl AsRef<Tensor>, y: impl AsRef<Tensor>) -> Self {
        self.add(name, Some(x.as_ref()), flat("plot", y.as_ref()), Kind::Points(None))
    }

    #[track_caller]
    fn add(mut self, name: &str, x: Option<&Tensor>, y: Tensor, kind: Kind) -> Self {
        check_copyable("plot", &y);
        let series = Series { name: clip_label(name), x: x.map(|x| flat("plot", x)), y, kind };
        series.check("x", series.x.as_ref().or(self.x.as_ref()));
        self.series.push(series);
        self
    }

    /// Sets the x of the lines that have none. Otherwise it counts from 0.
    #[track_caller]
    pub fn x(self, x: impl AsRef<Tensor>) -> Self {
        self.set_x(x.as_ref())
    }

    #[track_caller]
    fn set_x(mut self, x: &Tensor) -> Self {
        for series in self.series.iter().filter(|series| series.x.is_none()) {
            series.check("x", Some(x));
        }
        self.x = Some(flat("plot", x));
        self
    }

    /// Colours the points added last by their whole-number classes.
    #[track_caller]
    pub fn classes(self, classes: impl AsRef<Tensor>) -> Self {
        self.set_classes(classes.as_ref())
    }

    #[track_caller]
    fn set_classes(mut self, classes: &Tensor) -> Self {
        let Some(series @ Series { kind: Kind::Points(_), .. }) = self.series.last_mut() else {
            panic!("classes: only points have classes; call it after scatter_plot or points");
        };
        series.check("classes", Some(classes));
        series.kind = Kind::Points(Some(flat("plot", classes)));
        self
    }

    /// Names the x axis.
    pub fn x_label(self, label: &str) -> Self {
        Self { x_label: Some(clip_label(label)), ..self }
    }

    /// Names the y axis.
    pub fn y_label(self, label: &str) -> Self {
        Self { y_label: Some(clip_label(label)), ..self }
    }

    /// Makes the x axis logarithmic.
    pub fn log_x(self) -> Self {
        Self { log_x: true, ..self }
    }

    /// Makes the y axis logarithmic.
    pub fn log_y(self) -> Self {
        Self { log_y: true, ..self }
    }

    /// Sets the ends of the y axis.
    #[track_caller]
    pub fn range(mut self, low: impl Into<f64>, high: impl Into<f64>) -> Self {
        self.range = Some(checked_range(low.into(), high.into()));
        self
    }
}

/// Refuses a tensor too large to copy, as a broadcast can easily be.
#[track_caller]
pub(crate) fn check_copyable(op: &str, tensor: &Tensor) {
    assert!(
        tensor.numel() <= MAX_ELEMENTS,
        "{op}: shape {:?} has more than {} elements; slice it first",
        tensor.dims(),
        grouped(MAX_ELEMENTS)
    );
}

#[track_caller]
fn flat(op: &str, tensor: &Tensor) -> Tensor {
    check_copyable(op, tensor);
    tensor.detach().flatten()
}

impl Series {
    fn len(&self) -> usize {
        self.y.dims().first().copied().unwrap_or(1)
    }

    #[track_caller]
    fn check(&self, what: &str, other: Option<&Tensor>) {
        let given = other.map_or(self.len(), Tensor::numel);
        assert!(given == self.len(), "plot: {what} has {given} values, but y has {}", self.len());
    }

    /// The name and points of each line or class, up to `most` of them, and how many there are in all.
    fn curves(&self, shared_x: Option<&Tensor>, most: usize) -> (Vec<Curve>, usize) {
        let xs = self
            .x
            .as_ref()
            .or(shared_x)
            .map_or_else(|| (0..self.len()).map(|i| i as f64).collect(), Tensor::to_vec);
        let points = |y: &Tensor| -> Vec<(f64, f64)> { xs.iter().copied().zip(y.to_vec()).collect() };
        let named = |part: usize| format!("{} {part}", self.name).trim_start().to_owned();
        match (&self.kind, self.y.dims()) {
            (Kind::Points(Some(classes)), _) => {
                let mut by_class = std::collections::BTreeMap::<i64, Vec<_>>::new();
                for (class, point) in classes.to_vec().into_iter().zip(points(&self.y)) {
                    by_class.entry(class).or_default().push(point);
                }
                let count = by_class.len();
                let name = if self.name.is_empty() { "class" } else { &self.name };
                (
                    by_class
                        .into_iter()
                        .take(most)
                        .map(|(class, points)| (format!("{name} {class}"), points))
                        .collect(),
                    count,
                )
            }
            (_, &[_, lines]) => (
                (0..lines.min(most)).map(|line| (named(line), points(&self.y.select(1, line)))).collect(),
                lines,
            ),
            _ => ((0..most.min(1)).map(|_| (self.name.clone(), points(&self.y))).collect(), 1),
        }
    }
}

impl Render for Plot {
    fn page(&self, room: usize) -> Page {
        let mut page = Page { view: "plot", title: self.title.clone(), ..Page::default() };
        let (mut curves, mut count) = (Vec::new(), 0);
        for series in &self.series {
            let (some, all) = series.curves(self.x.as_ref(), MAX_SERIES - curves.len());
            curves.extend(
                some.into_iter().map(|(name, points)| (name, points, matches!(series.kind, Kind::Line))),
            );
            count += all;
            let classes = if let Kind::Points(classes) = &series.kind { classes.as_ref() } else { None };
            page.records.extend(series.x.iter().chain([&series.y]).chain(classes).map(record_of));
            let role = if matches!(series.kind, Kind::Line) { "line" } else { "points" };
            page.labels.push(format!("{role}: {}", series.name));
        }
        page.records.extend(self.x.iter().map(record_of));
        let logs = [self.log_x.then(|| "log x".into()), self.log_y.then(|| "log y".into())];
        let options = [
            self.x_label.as_ref().map(|label| format!("x label: {label}")),
            self.y_label.as_ref().map(|label| format!("y label: {label}")),
            self.range.map(describe_range),
        ];
        page.labels.extend(options.into_iter().chain(logs).flatten());

        let drawable = |value: f64, log: bool| value.is_finite() && (value > 0.0 || !log);
        let all = || curves.iter().flat_map(|(_, points, _)| points);
        let drawn = || all().filter(|point| drawable(point.0, self.log_x) && drawable(point.1, self.log_y));
        let (x_low, x_high) = extent(drawn().map(|point| point.0)).unwrap_or((1.0, 1.0));
        let (y_low, y_high) = extent(drawn().map(|point| point.1)).unwrap_or((1.0, 1.0));
        let x = Axis::new(x_low, x_high, self.log_x, self.x_label.clone())
            .whole(drawn().all(|point| point.0.fract() == 0.0));
        let x = if curves.iter().all(|(.., line)| *line) { x } else { x.padded(0.03) };
        let y = match self.range.filter(|&(low, _)| drawable(low, self.log_y)) {
            Some((low, high)) => Axis::new(low, high, self.log_y, self.y_label.clone()),
            None => Axis::new(y_low, y_high, self.log_y, self.y_label.clone()).padded(0.04),
        };

        let draw = |room: usize| {
            let most = (room.saturating_sub(12_000) / 12 / curves.len().max(1)).max(40);
            let layer = |((name, points, line), &color): (&(String, Vec<_>, bool), _)| Layer {
                name: name.clone(),
                color,
                marks: if *line {
                    Marks::Line(thinned(points, most.min(2000)))
                } else {
                    Marks::Points(points.clone())
                },
            };
            let layers: Vec<Layer> = curves.iter().zip(SERIES.iter().cycle()).map(layer).collect();
            let picture = chart::draw(x.clone(), y.clone(), &layers, most);
            (picture.block("plot"), picture)
        };
        let (html, picture) = fit(room.saturating_sub(1500), |(html, _)| html.len(), draw);
        (page.html, page.picture) = (html, Some(picture));
        page.text = curves
            .iter()
            .map(|(name, points, line)| describe(name, points, *line))
            .collect::<Vec<_>>()
            .join("\n");

        if curves.len() < count {
            page.note(&format!("Showing the first {} of {} series.", curves.len(), grouped(count)));
        }
        if let skipped @ 1.. = all().count() - drawn().count() {
            let why = if self.log_x || self.log_y { "NaN, Inf or not positive" } else { "NaN or Inf" };
            page.note(&format!("{} not drawn: {why}.", counted(skipped, "point")));
        }
        page.framed()
    }
}

/// The least and greatest of the finite values.
fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .filter(|value| value.is_finite())
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// About `most` of a line's points: of each stretch the lowest, the highest and any gap, so that spikes stay.
fn thinned(points: &[(f64, f64)], most: usize) -> Vec<(f64, f64)> {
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

/// One line of the text form.
fn describe(name: &str, points: &[(f64, f64)], line: bool) -> String {
    let name = if name.is_empty() { String::new() } else { format!("{name}: ") };
    let mut text = name + &counted(points.len(), "point");
    let (xs, ys) = (extent(points.iter().map(|point| point.0)), extent(points.iter().map(|point| point.1)));
    for (axis, (low, high)) in
        [("x", xs), ("y", ys)].into_iter().filter_map(|(axis, ends)| Some((axis, ends?)))
    {
        text += &format!(", {axis} from {} to {}", brief(low), brief(high));
    }
    if let (true, Some(last), Some((floor, _))) = (line, points.last(), ys) {
        let mean = |stretch: &[(f64, f64)]| stretch.iter().map(|point| point.1 / stretch.len() as f64).sum();
        let heights: Vec<f64> = points.chunks(points.len().div_ceil(32)).map(mean).collect();
        text += &format!(", last {}  {}", brief(last.1), sparkline(&heights, floor));
    }
    text
}
