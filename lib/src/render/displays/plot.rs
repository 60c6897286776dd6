//! Line, scatter and bar plots: what the user asks for. `curves` draws them.

use super::page::{AxisLabels, Render, checked_range};
use crate::Tensor;
use crate::render::draw::html::clip_label;
use crate::render::draw::number::grouped;

/// The most elements that a plot or a diff copies.
const MAX_ELEMENTS: usize = 1 << 27;

/// Lines, points and bars on one pair of axes. Made by [`Tensor::plot`], [`Tensor::scatter_plot`] and
/// [`Tensor::bar_plot`].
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
    pub(super) title: Option<String>,
    pub(super) series: Vec<Series>,
    /// The x of every line that has none of its own.
    pub(super) x: Option<Tensor>,
    pub(super) axes: AxisLabels,
    pub(super) size: Option<(f64, f64)>,
    pub(super) log_x: bool,
    pub(super) log_y: bool,
    pub(super) range: Option<(f64, f64)>,
}

pub(super) struct Series {
    pub name: String,
    pub x: Option<Tensor>,
    /// One series, or one in each column.
    pub y: Tensor,
    pub kind: Kind,
    /// These three have an entry for each point, if they are given.
    pub classes: Option<Tensor>,
    pub labels: Vec<String>,
    pub band: Option<[Tensor; 2]>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Line,
    Points,
    Bars,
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
        Plot { axes: AxisLabels { x: self.name().map(clip_label), y: y.name().map(clip_label) }, ..plot }
    }

    /// A bar for each value. A matrix gives a group of bars for each row.
    #[track_caller]
    pub fn bar_plot(&self) -> Plot {
        Plot::default().bars(self.name().unwrap_or_default(), self)
    }
}

builder!(Plot);
drawing_options!(Plot);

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
        self.add(name, Some(x.as_ref()), flat("plot", y.as_ref()), Kind::Points)
    }

    /// Adds a bar for each value, beside any earlier bars.
    #[track_caller]
    pub fn bars(self, name: &str, heights: impl AsRef<Tensor>) -> Self {
        self.add_bars(name, heights.as_ref())
    }

    #[track_caller]
    fn add_bars(self, name: &str, heights: &Tensor) -> Self {
        let shape = heights.dims();
        assert!(shape.len() <= 2, "bar_plot: shape {shape:?} has more than two axes; flatten or slice it");
        self.add(name, None, heights.detach().squeeze(), Kind::Bars)
    }

    #[track_caller]
    fn add(mut self, name: &str, x: Option<&Tensor>, y: Tensor, kind: Kind) -> Self {
        check_copyable("plot", &y);
        let series = Series {
            name: clip_label(name),
            x: x.map(|x| flat("plot", x)),
            y,
            kind,
            classes: None,
            labels: Vec::new(),
            band: None,
        };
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
        let Some(series @ Series { kind: Kind::Points, .. }) = self.series.last_mut() else {
            panic!("classes: only points have classes; call it after scatter_plot or points");
        };
        series.check("classes", Some(classes));
        series.classes = Some(flat("plot", classes));
        self
    }

    /// Writes a label beside each point of the series added last, or under each of its bars.
    #[track_caller]
    pub fn labels(self, labels: impl IntoIterator<Item: ToString>) -> Self {
        self.labelled(labels.into_iter().map(|label| label.to_string()).collect())
    }

    #[track_caller]
    fn labelled(mut self, labels: Vec<String>) -> Self {
        let series = self.series.last_mut().expect("labels: the plot has no series yet");
        assert!(
            labels.len() == series.len(),
            "labels: got {} labels for {} values",
            labels.len(),
            series.len()
        );
        series.labels = labels.iter().map(|label| clip_label(label)).collect();
        self
    }

    /// Shades from `low` to `high` around the line added last. Points and bars get error bars.
    #[track_caller]
    pub fn band(self, low: impl AsRef<Tensor>, high: impl AsRef<Tensor>) -> Self {
        self.set_band(low.as_ref(), high.as_ref())
    }

    #[track_caller]
    fn set_band(mut self, low: &Tensor, high: &Tensor) -> Self {
        let series = self.series.last_mut().expect("band: the plot has no series yet");
        assert!(series.y.ndim() < 2, "band: the last series is a matrix; add its columns one by one");
        series.check("low", Some(low));
        series.check("high", Some(high));
        series.band = Some([flat("plot", low), flat("plot", high)]);
        self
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
    pub fn len(&self) -> usize {
        self.y.dims().first().copied().unwrap_or(1)
    }

    #[track_caller]
    fn check(&self, what: &str, other: Option<&Tensor>) {
        let given = other.map_or(self.len(), Tensor::numel);
        assert!(given == self.len(), "plot: {what} has {given} values, but y has {}", self.len());
    }
}
