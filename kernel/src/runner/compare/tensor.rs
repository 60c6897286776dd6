//! Tensors in their machine-readable form, which docs/displays.md specifies.

use serde_json::Value;

use super::json::{change, float};
use super::{Comparer, Tolerance, joined};

/// The facts that must be equal. The device is not one, so that `Device::best()` passes anywhere.
const FACTS: &[&str] = &["name", "dtype", "shape", "strides", "offset", "requires_grad"];
const ELEMENTS_SHOWN: usize = 5;

impl Comparer<'_> {
    pub(super) fn tensors(&self, saved: &Value, new: &Value) -> Option<String> {
        let (saved_tensors, new_tensors) = (list(&saved["tensors"]), list(&new["tensors"]));
        let mut differences = changed_fields(&["version", "view"], saved, new);
        differences.extend(self.json("labels", &saved["labels"], &new["labels"]));
        if saved_tensors.len() != new_tensors.len() {
            differences.push(change(
                "the number of tensors",
                &saved_tensors.len().into(),
                &new_tensors.len().into(),
            ));
            return joined(differences);
        }
        for (number, (saved, new)) in (1..).zip(saved_tensors.iter().zip(new_tensors)) {
            let title = match saved["name"].as_str() {
                Some(name) => format!("tensor `{name}`"),
                None if saved_tensors.len() > 1 => format!("tensor {number}"),
                None => "tensor".into(),
            };
            differences.extend(
                compare(saved, new, self.tolerance).map(|difference| format!("{title}: {difference}")),
            );
        }
        joined(differences)
    }
}

fn compare(saved: &Value, new: &Value, tolerance: Tolerance) -> Option<String> {
    let mut differences = changed_fields(FACTS, saved, new);
    if saved["shape"] == new["shape"] && saved["dtype"] == new["dtype"] {
        let noise = Noise::of(saved["dtype"].as_str().unwrap_or_default(), tolerance);
        differences.extend(
            match [saved, new].map(|tensor| (list(&tensor["values"]).len(), list(&tensor["blocks"]).len())) {
                [before, after] if before != after => Some("its saved values do not fit the new ones".into()),
                [(_, 0), _] => compare_values(saved, new, noise),
                _ => compare_blocks(saved, new, noise),
            },
        );
    }
    joined(differences)
}

/// How far rounding may move a tensor's elements: not at all, unless they are floats.
#[derive(Clone, Copy, Default)]
struct Noise {
    rtol: f64,
    atol: f64,
    /// The relative spacing of a half type. Any noise at all can round an element to its neighbour.
    step: f64,
}

impl Noise {
    fn of(dtype: &str, Tolerance { rtol, atol, .. }: Tolerance) -> Self {
        let step = match dtype {
            "f32" | "f64" => 0.0,
            "f16" => 2f64.powi(-10),
            "bf16" => 2f64.powi(-7),
            _ => return Self::default(),
        };
        Self { rtol, atol, step: if rtol > 0.0 { step } else { 0.0 } }
    }

    /// A sum that cancels keeps the noise of its terms, so no element is held to less than a `typical` one.
    fn of_element(self, value: f64, typical: f64) -> f64 {
        self.atol + self.rtol * value.abs().max(typical) + self.step * value.abs()
    }

    /// Allows for the square root of a block's `len` elements rounding to a neighbour.
    fn of_block(self, norm: f64, len: f64) -> f64 {
        self.atol * len.sqrt() + norm * (self.rtol + self.step / len.sqrt().sqrt())
    }
}

fn compare_values(saved: &Value, new: &Value, noise: Noise) -> Option<String> {
    let (before, after) = (list(&saved["values"]), list(&new["values"]));
    let typical = typical_size(before);
    let distance = |index: usize| (float(&after[index]) - float(&before[index])).abs();
    let allowed = |index: usize| noise.of_element(float(&before[index]), typical);
    let is_same = |index: usize| before[index] == after[index] || distance(index) <= allowed(index);
    let mut changed: Vec<_> = (0..before.len()).filter(|&index| !is_same(index)).collect();
    if changed.is_empty() {
        return None;
    }
    // NaN sorts as the largest distance, which puts the elements that became or ceased to be one first.
    changed.sort_by(|&a, &b| distance(b).total_cmp(&distance(a)));
    let mut lines =
        vec![format!("{} of {} elements changed; the largest changes:", changed.len(), before.len())];
    for &index in changed.iter().take(ELEMENTS_SHOWN) {
        let line = change(&position(index as u64, &saved["shape"]), &before[index], &after[index]);
        lines.push(match (distance(index), allowed(index)) {
            (distance, _) if distance.is_nan() => format!("  {line}"),
            (distance, 0.0) => format!("  {line} (off by {distance})"),
            (distance, allowed) => format!("  {line} (off by {distance:.2e}; {allowed:.2e} is allowed)"),
        });
    }
    Some(lines.join("\n"))
}

/// The median magnitude, which outliers such as a mask's -1e9 cannot raise. In a tensor of mostly
/// near-zeros, such as a computed identity matrix, the largest one stands in for it, up to 1.
fn typical_size(values: &[Value]) -> f64 {
    let mut sizes: Vec<_> = values.iter().filter_map(Value::as_f64).map(f64::abs).collect();
    sizes.sort_by(f64::total_cmp);
    sizes.last().map_or(0.0, |largest| sizes[(sizes.len() - 1) / 2].max(largest.min(1.0)))
}

fn compare_blocks(saved: &Value, new: &Value, noise: Noise) -> Option<String> {
    let blocks = list(&saved["blocks"]);
    let changed = blocks.iter().zip(list(&new["blocks"])).filter_map(|(before, after)| {
        let what = compare_block(before, after, noise)?;
        let (start, len) = (float(&before["start"]), float(&before["len"]));
        let [first, last] =
            [start, start + len - 1.0].map(|index| position(index as u64, &saved["block_shape"]));
        Some(format!("  from {first} to {last}: {what}"))
    });
    let mut lines: Vec<_> = changed.collect();
    if lines.is_empty() {
        return None;
    }
    let heading = format!("elements changed in {} of its {} blocks:", lines.len(), blocks.len());
    lines.truncate(ELEMENTS_SHOWN);
    lines.insert(0, heading);
    let statistics = changed_fields(&["min", "max", "mean", "nan", "inf"], &saved["stats"], &new["stats"]);
    lines.extend(statistics.into_iter().map(|line| format!("  {line}")));
    Some(lines.join("\n"))
}

fn compare_block(saved: &Value, new: &Value, noise: Noise) -> Option<String> {
    if !changed_fields(&["start", "len", "hash"], saved, new).is_empty() {
        let what = if saved["norm"].is_null() { "other values" } else { "NaN or Inf in other places" };
        return Some(what.into());
    }
    let allowed = noise.of_block(float(&saved["norm"]), float(&saved["len"]));
    let moved = ["norm", "projection"].into_iter().filter(|field| saved[field] != new[field]);
    let distance =
        moved.map(|field| (float(&new[field]) - float(&saved[field])).abs()).max_by(f64::total_cmp)?;
    (distance.is_nan() || distance > allowed)
        .then(|| format!("off by about {distance:.2e}; {allowed:.2e} is allowed"))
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

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
