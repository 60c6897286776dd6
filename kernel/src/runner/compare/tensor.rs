//! Tensors in their machine-readable form, which docs/displays.md specifies.

use serde_json::Value;

use super::digest::{self, Change, Place};
use super::elements::Elements;
use super::json::{change, float, list};
use super::tolerance::{Precision, Tolerance};
use super::{Comparer, joined};

/// The newest version of the form that is understood here.
const VERSION: f64 = 2.0;
/// The facts that must be equal. The device is not one, so that `Device::best()` passes anywhere.
const FACTS: &[&str] = &["name", "dtype", "shape", "requires_grad"];
/// Facts that only hold on one device, since a tensor is packed when it is moved.
const LAYOUT: &[&str] = &["strides", "offset"];
/// The roles that labels start with since version 2.
const ROLES: &[&str] = &["title", "row", "column", "line", "points", "x label", "y label"];
const SHOWN: usize = 5;
const MISFIT: &str = "its saved values do not fit the new ones";

impl Comparer<'_> {
    pub(super) fn tensors(&self, saved: &Value, new: &Value) -> Option<String> {
        let [saved_version, new_version] = [saved, new].map(|form| float(&form["version"]));
        if !(1.0..=VERSION).contains(&saved_version) || !(1.0..=VERSION).contains(&new_version) {
            let versions = change("the version of the tensors' form", &saved["version"], &new["version"]);
            return Some(format!("{versions}; this program reads up to version {VERSION}: upgrade it"));
        }
        let (saved_tensors, new_tensors) = (list(&saved["tensors"]), list(&new["tensors"]));
        let mut differences = changed_fields(&["view"], saved, new);
        let [saved_labels, new_labels] =
            [(saved, new), (new, saved)].map(|(form, other)| labels(form, other));
        differences.extend(self.json("labels", &saved_labels, &new_labels));
        if saved_tensors.len() != new_tensors.len() {
            differences.push(change(
                "the number of tensors",
                &saved_tensors.len().into(),
                &new_tensors.len().into(),
            ));
            return joined(differences);
        }
        // A live plot keeps `f64`s, whatever they were computed in.
        let is_plot = saved["view"] == "plot" || list(&saved["labels"]).contains(&"plot".into());
        for (number, (saved, new)) in (1..).zip(saved_tensors.iter().zip(new_tensors)) {
            let title = match saved["name"].as_str() {
                Some(name) => format!("tensor `{name}`"),
                None if saved_tensors.len() > 1 => format!("tensor {number}"),
                None => "tensor".into(),
            };
            let precision = match Precision::of_dtype(saved["dtype"].as_str().unwrap_or_default()) {
                Some(Precision::F64) if is_plot && !is_beyond_f32(saved) => Some(Precision::F32),
                precision => precision,
            };
            let pair = Pair { saved, new, precision, tolerance: self.tolerance };
            differences.extend(pair.compare().map(|difference| format!("{title}: {difference}")));
        }
        joined(differences)
    }
}

/// The labels of `form`, as version 1 had them if the `other` form is that old.
fn labels(form: &Value, other: &Value) -> Value {
    if float(&other["version"]) >= float(&form["version"]) {
        return form["labels"].clone();
    }
    let texts = list(&form["labels"]).iter().filter_map(Value::as_str).filter(|label| *label != "size: full");
    let plain = |(index, label): (usize, &str)| match label.split_once(": ") {
        Some((role, text)) if ROLES.contains(&role) && other["labels"][index] != label => text.to_owned(),
        _ => label.to_owned(),
    };
    texts.enumerate().map(plain).collect()
}

/// Whether it has values as large as timestamps, whose differences an `f32` would lose.
fn is_beyond_f32(record: &Value) -> bool {
    let values = list(&record["values"]).iter().map(|value| float(value).abs());
    values.fold(digest::largest(record), f64::max) > 1e7
}

/// One tensor's records in two runs.
struct Pair<'a> {
    saved: &'a Value,
    new: &'a Value,
    /// `None` unless it holds floats.
    precision: Option<Precision>,
    tolerance: Tolerance,
}

impl Pair<'_> {
    fn compare(&self) -> Option<String> {
        let Self { saved, new, .. } = *self;
        let mut differences = changed_fields(FACTS, saved, new);
        if saved["device"] == new["device"] {
            differences.extend(changed_fields(LAYOUT, saved, new));
        }
        if saved["shape"] == new["shape"] && saved["dtype"] == new["dtype"] {
            let lens = |record: &Value| (list(&record["values"]).len(), list(&record["blocks"]).len());
            differences.extend(match lens(saved) {
                before if before != lens(new) => Some(MISFIT.into()),
                (_, 0) => self.values(),
                _ => self.digests(),
            });
        }
        joined(differences)
    }

    fn values(&self) -> Option<String> {
        let (before, after) = (list(&self.saved["values"]), list(&self.new["values"]));
        // An `f32` is stored by its shortest spelling, which is not its value.
        let is_double =
            matches!(self.saved["dtype"].as_str(), Some("f64" | "c128")) || self.precision.is_none();
        let exact = |value: &Value| if is_double { float(value) } else { f64::from(float(value) as f32) };
        let [saved, new] = [before, after].map(|values| Vec::from_iter(values.iter().map(exact)));
        let shape: Vec<usize> = match digest::is_complex(self.saved) {
            true => vec![saved.len()],
            false => list(&self.saved["shape"]).iter().map(|len| float(len) as usize).collect(),
        };
        let allowed = self.precision.map_or(vec![0.0; saved.len()], |precision| {
            let precision = precision.narrowed(&[saved.as_slice(), &new].concat());
            Elements { saved: &saved, new: &new, shape: &shape, precision }.allowed(self.tolerance)
        });

        let distance = |index: usize| (new[index] - saved[index]).abs();
        let is_same = |index: usize| before[index] == after[index] || distance(index) <= allowed[index];
        let mut changed: Vec<_> = (0..saved.len()).filter(|&index| !is_same(index)).collect();
        if changed.is_empty() {
            return None;
        }
        // NaN sorts as the largest distance, which puts the elements that became or ceased to be one first.
        changed.sort_by(|&a, &b| distance(b).total_cmp(&distance(a)));
        let mut lines =
            vec![format!("{} of {} elements changed; the largest changes:", changed.len(), before.len())];
        for &index in changed.iter().take(SHOWN) {
            let line = change(&position(index as u64, &self.saved["shape"]), &before[index], &after[index]);
            lines.push(match (distance(index), allowed[index]) {
                (distance, _) if distance.is_nan() => format!("  {line}"),
                (distance, 0.0) => format!("  {line} (off by {distance})"),
                (distance, allowed) => format!("  {line} (off by {distance:.2e}; {allowed:.2e} is allowed)"),
            });
        }
        Some(lines.join("\n"))
    }

    fn digests(&self) -> Option<String> {
        let Self { saved, new, .. } = *self;
        let run = |first, last| {
            let [first, last] = [first, last].map(|index| position(index, &saved["block_shape"]));
            format!("from {first} to {last}")
        };
        let describe = |Change { place, moved, allowed }| {
            let place = match place {
                Place::Run(first, last) => run(first, last),
                Place::Column(column) => format!("in column {column}"),
            };
            format!("  {place}: off by about {moved:.2e}; {allowed:.2e} is allowed")
        };
        let blocks = || list(&saved["blocks"]).iter().zip(list(&new["blocks"]));
        let mut count = blocks().len();
        let mut lines = Vec::new();
        for (before, _) in
            blocks().filter(|(a, b)| !changed_fields(&["start", "len", "hash"], a, b).is_empty())
        {
            let what = if before["norm"].is_null() { "other values" } else { "NaN or Inf in other places" };
            let (first, last) = extent(before);
            lines.push(format!("  {}: {what}", run(first, last)));
        }
        if let (Some(precision), true) = (self.precision, lines.is_empty()) {
            if saved["digest"].is_object() && new["digest"].is_object() {
                let Some(changes) = digest::changes(saved, new, precision, self.tolerance) else {
                    return Some(MISFIT.into());
                };
                let len: f64 = list(&saved["block_shape"]).iter().map(float).product();
                count = match changes.first()?.place {
                    Place::Run(..) => (len / float(&saved["digest"]["segment"])).ceil() as usize,
                    Place::Column(_) => list(&saved["block_shape"]).last().map_or(0.0, float) as usize,
                };
                lines.extend(changes.into_iter().map(describe));
            } else {
                lines.extend(blocks().filter_map(|(a, b)| self.old_block(a, b, precision)).map(describe));
            }
        }
        if lines.is_empty() {
            return None;
        }
        let heading = format!("elements changed in {} of its {count} blocks:", lines.len());
        lines.truncate(SHOWN);
        lines.insert(0, heading);
        let statistics =
            changed_fields(&["min", "max", "mean", "nan", "inf"], &saved["stats"], &new["stats"]);
        lines.extend(statistics.into_iter().map(|line| format!("  {line}")));
        Some(lines.join("\n"))
    }

    /// Version 1 has only a norm and a projection for each of a few blocks.
    fn old_block(&self, saved: &Value, new: &Value, precision: Precision) -> Option<Change> {
        let (norm, len) = (float(&saved["norm"]), float(&saved["len"]));
        // A mask that stayed as it was adds no noise but that of the sums themselves.
        let largest = digest::largest(self.saved);
        let has_mask = largest >= 1e4 && largest == digest::largest(self.new);
        let unmasked = digest::norm_below_plateau(self.new).filter(|_| has_mask);
        let exposed = unmasked.map_or(norm, |unmasked| unmasked.min(norm));
        // The square root of a block's elements may round to a neighbour.
        let rtol = precision.accumulator().rtol + precision.epsilon() / len.sqrt().sqrt();
        let tolerance = Tolerance { atol: self.tolerance.atol * len.sqrt(), ..self.tolerance };
        let allowed = tolerance.allowed(norm, precision, rtol * exposed + 1e-13 * norm);

        let fields = ["norm", "projection"].into_iter().filter(|field| saved[field] != new[field]);
        let moved =
            fields.map(|field| (float(&new[field]) - float(&saved[field])).abs()).max_by(f64::total_cmp)?;
        let (first, last) = extent(saved);
        (moved.is_nan() || moved > allowed).then_some(Change {
            place: Place::Run(first, last),
            moved,
            allowed,
        })
    }
}

/// The first and last index of a block.
fn extent(block: &Value) -> (u64, u64) {
    let start = float(&block["start"]);
    (start as u64, (start + float(&block["len"]) - 1.0) as u64)
}

fn changed_fields(fields: &[&str], saved: &Value, new: &Value) -> Vec<String> {
    let is_same = |field: &str| saved[field] == new[field] || float(&saved[field]) == float(&new[field]);
    fields
        .iter()
        .filter(|field| !is_same(field))
        .map(|field| change(field, &saved[field], &new[field]))
        .collect()
}

/// The index of the element that is `flat`-th in row-major order.
fn position(mut flat: u64, shape: &Value) -> String {
    let mut index = Vec::new();
    for size in list(shape).iter().rev().map(|size| size.as_u64().unwrap_or_default().max(1)) {
        index.insert(0, flat % size);
        flat /= size;
    }
    format!("{index:?}")
}
