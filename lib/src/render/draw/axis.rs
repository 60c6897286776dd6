//! The axis of a chart, as plotters wants it.

use std::ops::Range;

use plotters::coord::combinators::LogCoord;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::number::within;

/// Axes do not resolve numbers smaller than this.
const TINY: f64 = 1e-290;

/// A linear or logarithmic axis over any finite range.
#[derive(Clone)]
pub(crate) struct Axis {
    low: f64,
    high: f64,
    log: bool,
    /// Whether ticks fall only on whole numbers.
    whole: bool,
    pub label: Option<String>,
    /// Names for 0, 1, 2 and so on, in place of ticks.
    pub categories: Vec<String>,
}

impl Axis {
    /// An axis from `low` to `high`, widened if those are too close to tell apart.
    pub fn new(low: f64, high: f64, log: bool, label: Option<String>) -> Self {
        let (low, high) = match high - low > high.abs().max(TINY) * 1e-12 {
            true => (low, high),
            false if log => (low.max(TINY) / 2.0, high.max(TINY) * 2.0),
            false => (low - low.abs().max(1.0) / 2.0, high + high.abs().max(1.0) / 2.0),
        };
        Self {
            low: low.max(f64::MIN),
            high: high.min(f64::MAX),
            log,
            whole: false,
            label,
            categories: Vec::new(),
        }
    }

    /// The axis with a margin, as a share of its length, at both ends.
    pub fn padded(self, share: f64) -> Self {
        let margin = (self.warp(self.high) - self.warp(self.low)) * share;
        let (low, high) = match self.log {
            true => ((self.low / margin.exp()).max(f64::MIN_POSITIVE), self.high * margin.exp()),
            false => (self.low - 2.0 * margin, self.high + 2.0 * margin),
        };
        Self { low: low.max(f64::MIN), high: high.min(f64::MAX), ..self }
    }

    pub fn ends(&self) -> (f64, f64) {
        (self.low, self.high)
    }

    pub fn whole(self, whole: bool) -> Self {
        Self { whole, ..self }
    }

    /// A coordinate in which the axis is even, and whose differences cannot overflow.
    fn warp(&self, value: f64) -> f64 {
        if self.log { value.ln() } else { value / 2.0 }
    }

    /// Whether `value` has a place on the axis, if perhaps beyond its ends.
    pub fn holds(&self, value: f64) -> bool {
        self.warp(value).is_finite()
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// Where `value` lies: 0 at the low end, and 1 at the high. What is not positive is far below a log axis.
    pub fn share(&self, value: f64) -> f64 {
        let value = if self.log { value.max(0.0) } else { value };
        let share = (self.warp(value) - self.warp(self.low)) / (self.warp(self.high) - self.warp(self.low));
        share.clamp(-1e9, 1e9)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.share(*value).clamp(0.0, 1.0) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let most = hint.max_num_points();
        if most == 0 || !self.categories.is_empty() {
            return Vec::new();
        } else if self.log && self.high / self.low > 30.0 {
            return LogCoord::from((self.low.max(1e-150)..self.high.min(1e150)).log_scale()).key_points(most);
        }
        // plotters finds no ticks on a range that is tiny or huge, so it gets one near 1.
        let unit = 10f64.powf((self.high / 2.0 - self.low / 2.0).log10().floor());
        let ticks = RangedCoordf64::from(self.low / unit..self.high / unit).key_points(most);
        let ticks = ticks.into_iter().map(|tick| (tick * 1e3).round() / 1e3 * unit);
        ticks.filter(|tick| !self.whole || (tick - tick.round()).abs() < 1e-6).collect()
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, value: &f64) -> String {
        within(*value, self.ends())
    }
}
