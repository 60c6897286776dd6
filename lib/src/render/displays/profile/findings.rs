//! What is easy to miss in a profile: silent promotion, hidden copies and conversions, transfers and waits.

use std::time::Duration;

use indexmap::IndexMap;

use super::{HELPERS, caller, spell, spell_values};
use crate::base::profiler::{Place, Recording, Step, Values, Work};
use crate::render::draw::number::{bytes, counted};

pub(super) struct Finding {
    pub kind: &'static str,
    pub place: Place,
    pub text: String,
}

/// What one line did again and again.
struct Occurrences {
    /// Of the first.
    text: String,
    calls: usize,
    nbytes: usize,
    time: Duration,
}

pub(super) fn find(recording: &Recording) -> Vec<Finding> {
    let mut found = IndexMap::new();
    for (step, tally) in &recording.steps {
        for (work, time) in step.work.iter().zip(&tally.times) {
            let Some((kind, text, nbytes)) = examine(step, work, recording) else { continue };
            let first = Occurrences { text, calls: 0, nbytes: 0, time: Duration::ZERO };
            let all = found.entry((kind, step.place, step.backward_of)).or_insert(first);
            all.calls += tally.calls;
            all.nbytes += tally.calls * nbytes;
            all.time += *time;
        }
    }
    found.sort_by(|_, a, _, b| b.time.cmp(&a.time));
    let mut findings = Vec::from_iter(double_precision(recording));
    for ((kind, place, _), Occurrences { text, calls, nbytes, time }) in found {
        let size = if nbytes > 0 { format!("{}, ", bytes(nbytes as f64)) } else { String::new() };
        findings.push(Finding {
            kind,
            place,
            text: format!("{text} ({}, {size}{}).", counted(calls, "time"), spell(time)),
        });
    }
    findings
}

fn is_float(values: &Values) -> bool {
    matches!(values.dtype, "f16" | "bf16" | "f32" | "f64")
}

/// The op that the user wrote for this step.
fn subject(step: &Step, recording: &Recording) -> String {
    match step.backward_of {
        Some(op) => format!("the gradient of {op}"),
        None => caller(step, recording).unwrap_or(&step.op).to_owned(),
    }
}

/// The kind of a finding, its text and the bytes that it is about.
fn examine(step: &Step, work: &Work, recording: &Recording) -> Option<(&'static str, String, usize)> {
    let op = subject(step, recording);
    match work {
        Work::Transfer { is_upload, nbytes, blocks } => {
            let what = if *is_upload { "uploaded to a device" } else { "downloaded from a device" };
            let wait = if *blocks { ", and the host waited for the device's earlier work" } else { "" };
            Some(("transfer", format!("{op} {what}{wait}"), *nbytes))
        }
        Work::Wait => Some(("wait", format!("{op} made the host wait for a device"), 0)),
        Work::Kernel { is_copy: true, inputs, output, .. } => {
            let input = inputs.first()?;
            let computes = step.work.iter().any(|work| matches!(work, Work::Kernel { is_copy: false, .. }));
            let is_hidden = caller(step, recording).is_some() || (computes && !HELPERS.contains(&&*step.op));
            if !is_hidden || output.shape.iter().product::<usize>() == 1 {
                None
            } else if input.dtype != output.dtype {
                let text = format!("{op} converted {} to {}", spell_values(input), output.dtype);
                Some(("conversion", text, output.nbytes))
            } else {
                let text = format!("{op} copied {}, whose strides did not suit it", spell_values(input));
                (!input.is_contiguous).then_some(("hidden copy", text, output.nbytes))
            }
        }
        Work::Kernel { inputs, output, .. } => {
            let narrow = widened(inputs, output)?;
            let wide = inputs.iter().find(|input| input.dtype == output.dtype)?;
            let text = format!("{op} promoted {} to match {}", spell_values(narrow), spell_values(wide));
            Some(("conversion", text, output.nbytes))
        }
        Work::Custom => None,
    }
}

/// The float input that is narrower than the output.
fn widened<'a>(inputs: &'a [Values], output: &Values) -> Option<&'a Values> {
    let is_narrower = |input: &&Values| match output.dtype {
        "f64" => input.dtype != "f64",
        "f32" => input.dtype != "f32" && input.dtype != "f64",
        _ => false,
    };
    inputs.iter().filter(|input| is_float(input) && !input.shape.is_empty()).find(is_narrower)
}

/// The first op that made `f64` of narrower floats without being asked, and what that went on to cost.
fn double_precision(recording: &Recording) -> Option<Finding> {
    let makes_f64 = |work: &&Work| matches!(work, Work::Kernel { output, .. } if output.dtype == "f64");
    let promotes = |step: &Step| {
        let is_asked = step.op == "to" && caller(step, recording).is_none();
        let mut kernels = step.work.iter().filter(makes_f64);
        !is_asked && kernels.any(|work| matches!(work, Work::Kernel { inputs, output, .. } if widened(inputs, output).is_some()))
    };
    let first = recording.steps.keys().position(promotes)?;
    let (mut calls, mut time, mut total) = (0, Duration::ZERO, Duration::ZERO);
    for (at, (step, tally)) in recording.steps.iter().enumerate() {
        let spent: Duration = tally.times.iter().sum();
        total += spent;
        if at >= first && step.work.iter().any(|work| makes_f64(&work)) {
            (calls, time) = (calls + tally.calls, time + spent);
        }
    }
    let (step, share) =
        (recording.steps.get_index(first)?.0, 100.0 * time.as_secs_f64() / total.as_secs_f64().max(1e-9));
    let text = format!(
        "{} met an f64 tensor and gave f64. From there on {} ran in f64, for {share:.0}% of the time. A bare 0.5 is \
         an f64 in Rust: write Tensor::new([0.5f32]), or use .to(DType::F32).",
        subject(step, recording),
        counted(calls, "op")
    );
    Some(Finding { kind: "f64", place: step.place, text })
}
