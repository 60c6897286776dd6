//! Where two tensors differ, and by how much.

use super::card::Look;
use super::page::{Page, Render};
use super::plot::check_copyable;
use crate::render::draw::color::{Colormap, SERIES, Scale};
use crate::render::draw::html::{self, escape};
use crate::render::draw::number::{brief, grouped};
use crate::render::draw::terminal::columns;
use crate::render::summary::excerpt::unravel;
use crate::render::summary::facts::{Names, Summary, kind};
use crate::render::summary::record::{Detail, record};
use crate::{Complex, DType, Tensor};

/// How many of the largest differences are listed.
const LISTED: usize = 5;

/// Two tensors beside their difference. Made by [`Tensor::diff_with`].
#[must_use = "a display shows as a cell's last expression, or through `display`"]
pub struct Diff {
    sides: [Tensor; 2],
    title: Option<String>,
    /// Relative, then absolute.
    tolerance: (f64, f64),
}

impl Tensor {
    /// Shows where `other`, of the same shape, differs from this tensor. NaN equals NaN here.
    #[track_caller]
    pub fn diff_with(&self, other: impl AsRef<Tensor>) -> Diff {
        self.compared_with(other.as_ref())
    }

    #[track_caller]
    fn compared_with(&self, other: &Tensor) -> Diff {
        assert!(
            self.dims() == other.dims(),
            "diff_with: shapes {:?} and {:?} differ",
            self.dims(),
            other.dims()
        );
        check_copyable("diff_with", self);
        Diff { sides: [self.shallow_clone(), other.shallow_clone()], title: None, tolerance: (0.0, 0.0) }
    }
}

builder!(Diff);

impl Diff {
    /// Ignores differences up to `atol + rtol * abs(other)`, as `allclose` does.
    pub fn tolerance(self, rtol: f64, atol: f64) -> Self {
        Self { tolerance: (rtol, atol), ..self }
    }

    /// The second tensor less the first, with zero where they agree. For complex numbers it is the size of that.
    fn differences(&self) -> Vec<f64> {
        let ([a, b], (rtol, atol)) = (&self.sides, self.tolerance);
        let float_gap = |a: f64, b: f64| if a == b || (a.is_nan() && b.is_nan()) { 0.0 } else { b - a };
        let beyond =
            |gap: f64, b: f64| if gap.is_finite() && gap.abs() <= atol + rtol * b.abs() { 0.0 } else { gap };
        if a.dtype().promote(b.dtype()).is_complex() {
            let gap = |(a, b): (Complex<f64>, Complex<f64>)| {
                let [re, im] = [(a.re, b.re), (a.im, b.im)].map(|(a, b)| float_gap(a, b));
                beyond(re.hypot(im), b.re.hypot(b.im))
            };
            a.iter().zip(b.iter()).map(gap).collect()
        } else if self.is_float() {
            let gap = |(a, b): (f64, f64)| beyond(float_gap(a, b), b);
            a.iter().zip(b.iter()).map(gap).collect()
        } else {
            let gap = |(a, b): (i64, i64)| beyond((i128::from(b) - i128::from(a)) as f64, b as f64);
            a.iter().zip(b.iter()).map(gap).collect()
        }
    }

    fn is_float(&self) -> bool {
        self.sides.iter().any(|side| side.dtype().is_inexact())
    }
}

impl Render for Diff {
    fn page(&self, room: usize) -> Page {
        let [a, b] = self.sides.each_ref().map(|side| Summary::new(side, Names::in_notebook(side)));
        let [a_name, b_name] = match (&a.names.own, &b.names.own) {
            (Some(a), Some(b)) if a != b => [a.as_str(), b.as_str()],
            _ => ["first", "second"],
        };
        let gap_name = format!("{b_name} − {a_name}");
        let (shape, gaps) = (a.tensor().dims(), self.differences());
        let mut places: Vec<usize> = (0..gaps.len()).filter(|&place| gaps[place] != 0.0).collect();
        let tolerated = if self.tolerance == (0.0, 0.0) { "" } else { " within the tolerance" };
        let (verdict, color) = match places.len() {
            0 => (format!("all {} elements are equal{tolerated}", grouped(gaps.len())), SERIES[2]),
            count => (format!("{} of {} elements differ", grouped(count), grouped(gaps.len())), SERIES[1]),
        };

        let largest_first = |&place: &usize| (std::cmp::Reverse(gaps[place].abs().to_bits()), place);
        if places.len() > LISTED {
            places.select_nth_unstable_by_key(LISTED, largest_first);
            places.truncate(LISTED);
        }
        places.sort_by_key(largest_first);
        let mut rows = vec![["largest at", a_name, b_name, &gap_name].map(String::from).to_vec()];
        for &place in &places {
            let index = [unravel(place, shape)];
            let [a, b] = [&a, &b].map(|side| side.source.values(&index)[0].exact());
            rows.push(vec![format!("{:?}", index[0]), a, b, brief(gaps[place])]);
        }
        let largest = if places.is_empty() { String::new() } else { columns(&rows, 1) };

        let gaps = Tensor::from_vec(gaps, shape).to(if self.is_float() { DType::F64 } else { DType::I64 });
        let gaps = Summary::new(&gaps, Names::default());
        let both = (a.extent().0.min(b.extent().0), a.extent().1.max(b.extent().1));
        let (shared, signed) = (Scale::new(both, None, None), gaps.scale(Some(Colormap::RedBlue), None));
        let panel = |name: &str, summary: &Summary, scale: &Scale| {
            let (body, _) = Look::default().body(summary, scale, room.saturating_sub(4000) / 3);
            let kind = html::dim(&kind(summary.tensor()));
            html::beside(&format!(
                "<div><b>{}</b> {kind} {}</div>{body}",
                escape(name),
                summary.alarms_html()
            ))
        };
        let panels =
            [panel(a_name, &a, &shared), panel(b_name, &b, &shared), panel(&gap_name, &gaps, &signed)];
        let list = format!("<pre style=\"margin:6px 0 0;font-size:12px\">{}</pre>", escape(&largest));
        let page = Page {
            view: "diff",
            title: self.title.clone(),
            text: format!(
                "{a_name} {}, {b_name} {}: {verdict}\n{largest}",
                kind(a.tensor()),
                kind(b.tensor())
            )
            .trim_end()
            .to_owned(),
            html: format!("<div>{}</div>{list}<div>{}</div>", html::chip(&verdict, color), panels.concat()),
            labels: vec![format!("tolerance {:?}", self.tolerance)],
            records: vec![record(&a, Detail::Full), record(&b, Detail::Full)],
            ..Page::default()
        };
        page.framed()
    }
}
