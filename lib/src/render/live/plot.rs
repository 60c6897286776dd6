//! Curves that grow while a loop runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use super::handle::Throttle;
use crate::Tensor;
use crate::base::host::{Bundle, Show, host};
use crate::render::displays::page::{Page, Render};
use crate::render::displays::plot::Plot;

/// A plot that grows as a loop runs, such as a loss curve.
///
/// It appears with its first point and is complete when the cell ends. Outside a notebook it prints once,
/// when it is dropped.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let mut curve = LivePlot::new("Training").log_y();
/// for step in 1..=100 {
///     curve.push("loss", 1.0 / f64::from(step));
/// }
/// ```
pub struct LivePlot {
    curves: Arc<Mutex<Curves>>,
}

#[derive(Default)]
struct Curves {
    title: String,
    log_y: bool,
    /// The name, x and y of each.
    series: Vec<(String, Vec<f64>, Vec<f64>)>,
    throttle: Throttle,
    /// Whether there are points that have not been shown.
    stale: bool,
}

static LIVE_PLOTS: Mutex<Vec<Weak<Mutex<Curves>>>> = Mutex::new(Vec::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Brings every live plot up to date. Points that a later cell adds appear in a new display under that cell.
pub(super) fn finish_cell() {
    lock(&LIVE_PLOTS).retain(|plot| plot.upgrade().map(|curves| lock(&curves).finish()).is_some());
}

impl LivePlot {
    /// An empty plot.
    pub fn new(title: &str) -> Self {
        let curves = Arc::new(Mutex::new(Curves { title: title.to_owned(), ..Curves::default() }));
        let mut plots = lock(&LIVE_PLOTS);
        plots.retain(|plot| plot.strong_count() > 0);
        plots.push(Arc::downgrade(&curves));
        Self { curves }
    }

    /// Makes the y axis logarithmic.
    pub fn log_y(self) -> Self {
        lock(&self.curves).log_y = true;
        self
    }

    /// Adds a point to the series called `name`, one step after its last.
    pub fn push(&mut self, name: &str, y: impl Into<f64>) {
        self.add(name, None, y.into());
    }

    /// Adds a point at `step`, for a series that is measured less often than the others.
    pub fn push_at(&mut self, name: &str, step: impl Into<crate::Scalar>, y: impl Into<f64>) {
        self.add(name, Some(step.into().to_f64()), y.into());
    }

    /// The points so far, as a plot that takes options and can be saved.
    pub fn plot(&self) -> Plot {
        lock(&self.curves).plot()
    }

    fn add(&mut self, name: &str, x: Option<f64>, y: f64) {
        let curves = &mut *lock(&self.curves);
        let place = curves.series.iter().position(|series| series.0 == name).unwrap_or_else(|| {
            curves.series.push((name.to_owned(), Vec::new(), Vec::new()));
            curves.series.len() - 1
        });
        let (_, xs, ys) = &mut curves.series[place];
        xs.push(x.unwrap_or_else(|| xs.last().map_or(0.0, |last| last + 1.0)));
        ys.push(y);
        curves.stale = true;
        if host().is_some() && curves.throttle.is_due() {
            let plot = curves.plot();
            curves.throttle.timed(|throttle| throttle.publish(plot.show()));
            curves.stale = false;
        }
    }
}

impl Curves {
    fn plot(&self) -> Plot {
        let empty = Plot::default().title(&self.title).x_label("step");
        let plot = self.series.iter().fold(empty, |plot, (name, xs, ys)| {
            plot.line_at(name, &Tensor::new(xs.as_slice()), &Tensor::new(ys.as_slice()))
        });
        if self.log_y { plot.log_y() } else { plot }
    }

    fn finish(&mut self) {
        if std::mem::take(&mut self.stale) {
            let bundle = self.plot().show();
            self.throttle.publish(bundle);
        }
        self.throttle = Throttle::default();
    }
}

impl Drop for LivePlot {
    fn drop(&mut self) {
        // Tensor ops unwind while an interrupt is pending, which a destructor must not.
        if !crate::base::host::interrupt_requested() || std::thread::panicking() {
            lock(&self.curves).finish();
        }
    }
}

impl Render for LivePlot {
    fn page(&self, room: usize) -> Page {
        self.plot().page(room)
    }
}

impl Show for LivePlot {
    /// Takes the place of the display that has been growing in this cell.
    fn show(&self) -> Bundle {
        let curves = &mut *lock(&self.curves);
        if curves.throttle.is_shown() {
            curves.throttle.publish(Bundle::default());
            curves.stale = false;
        }
        curves.plot().show()
    }
}
