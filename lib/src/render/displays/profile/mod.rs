//! Each op of a block of code with its line, shapes, time and bytes.

mod findings;

use std::panic::Location;
use std::time::Duration;

use indexmap::IndexMap;

use super::page::{Page, Render};
use super::timeline::spell;
use crate::base::profiler::{self, Recording, Step, Values, Work};
use crate::render::draw::color::SERIES;
use crate::render::draw::html::{self, clip_title, escape};
use crate::render::draw::number::{bytes, counted, grouped};
use crate::render::draw::terminal::columns;

/// Of more lines than this, the slowest are shown.
const MAX_LINES: usize = 40;

/// What [`profile`] found.
pub struct Profile {
    ops: Vec<ProfiledOp>,
    findings: Vec<findings::Finding>,
    elapsed: Duration,
    unlisted: usize,
    title: Option<String>,
}

/// The calls of one op at one line, with the same shapes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProfiledOp {
    /// Such as `linear`, `linear backward`, or `contiguous in reshape` for a step that the line does not spell out.
    pub name: String,
    /// The line of the call, or for a gradient that of its op.
    pub location: &'static Location<'static>,
    /// The inputs and the output.
    pub shapes: String,
    /// How often it ran.
    pub calls: usize,
    /// For all the calls.
    pub time: Duration,
    /// What all the calls read and wrote.
    pub bytes: usize,
    /// Whether a call did arithmetic on the CPU, and not only on a device. A copy is no arithmetic.
    pub computes_on_cpu: bool,
}

builder!(Profile);

/// Runs `body`, and shows each op with its line, shapes, time and bytes. It points out copies and conversions that
/// the code does not spell out, transfers, and waits for a device.
///
/// Only the calling thread's ops are recorded. Each op on a device is waited for, so that it can be timed; to see
/// how work overlaps, use [`timeline`](crate::render::timeline).
///
/// ```
/// use tensorbook::prelude::*;
///
/// let m = Tensor::ones([4, 8]);
/// let run = profile(|| m.t().reshape([32]));
/// assert!(run.findings()[0].contains("reshape copied f32 [8, 4]"));
/// ```
#[track_caller]
pub fn profile<R>(body: impl FnOnce() -> R) -> Profile {
    let (mut body, mut result) = (Some(body), None);
    Profile::of(&mut || result = body.take().map(|body| body()))
}

impl Profile {
    #[track_caller]
    fn of(body: &mut dyn FnMut()) -> Self {
        let recording = profiler::record(body);
        let mut ops = IndexMap::new();
        for (step, tally) in &recording.steps {
            let (name, shapes) = (name(step, &recording), shapes(step));
            let op = ops.entry((name.clone(), step.place, shapes.clone())).or_insert(ProfiledOp {
                name,
                location: step.place,
                shapes,
                calls: 0,
                time: Duration::ZERO,
                bytes: 0,
                computes_on_cpu: false,
            });
            op.calls += tally.calls;
            op.computes_on_cpu |= step
                .work
                .iter()
                .any(|work| matches!(work, Work::Kernel { is_copy: false, is_on_cpu: true, .. }));
            op.time += tally.times.iter().sum();
            op.bytes += tally.calls * step.work.iter().map(traffic).sum::<usize>();
        }
        let (findings, Recording { elapsed, unlisted, .. }) = (findings::find(&recording), recording);
        Self { ops: ops.into_values().collect(), findings, elapsed, unlisted, title: None }
    }

    /// The ops, in the order of their first calls.
    pub fn ops(&self) -> &[ProfiledOp] {
        &self.ops
    }

    /// A sentence on each thing that is easy to miss, the most serious first.
    pub fn findings(&self) -> Vec<String> {
        self.findings.iter().map(|finding| format!("{}: {}", finding.place, finding.text)).collect()
    }

    /// How long the block took.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

/// Ops call these for themselves.
const HELPERS: [&str; 2] = ["contiguous", "to"];

/// The op that took this step for itself, if the line does not spell the step out.
fn caller<'a>(step: &'a Step, recording: &'a Recording) -> Option<&'a str> {
    if !HELPERS.contains(&&*step.op) {
        return None;
    }
    if step.backward_of.is_some() {
        return step.backward_of.filter(|op| !HELPERS.contains(op));
    }
    let others = recording.ops_at.get(step.place)?.iter().filter(|(op, _)| !HELPERS.contains(&op.as_str()));
    others.min_by_key(|(_, did_work)| !**did_work).map(|(op, _)| op.as_str())
}

fn name(step: &Step, recording: &Recording) -> String {
    match (caller(step, recording), step.backward_of) {
        (Some(caller), Some(_)) => format!("{} in {caller} backward", step.op),
        (Some(caller), None) => format!("{} in {caller}", step.op),
        (None, Some(op)) => format!("{op} backward"),
        (None, None) => step.op.clone(),
    }
}

fn spell_values(values: &Values) -> String {
    format!("{} {:?}", values.dtype, values.shape)
}

/// Those of the step's main work: its last kernel that is no copy, or else its last work.
fn shapes(step: &Step) -> String {
    let main = step.work.iter().rfind(|work| matches!(work, Work::Kernel { is_copy: false, .. }));
    match main.or(step.work.last()) {
        Some(Work::Kernel { inputs, output, .. }) => {
            let inputs: Vec<String> = inputs.iter().map(spell_values).collect();
            format!("{} → {}", inputs.join(", "), spell_values(output)).trim_start().to_owned()
        }
        Some(Work::Transfer { is_upload, .. }) => if *is_upload { "upload" } else { "download" }.into(),
        Some(Work::Wait) => "wait".into(),
        Some(Work::Custom) | None => String::new(),
    }
}

/// The bytes that are read and written.
fn traffic(work: &Work) -> usize {
    match work {
        Work::Kernel { inputs, output, .. } => {
            output.nbytes + inputs.iter().map(|input| input.nbytes).sum::<usize>()
        }
        Work::Transfer { nbytes, .. } => *nbytes,
        Work::Custom | Work::Wait => 0,
    }
}

impl Render for Profile {
    fn page(&self, _room: usize) -> Page {
        const MAX_FINDINGS: usize = 8;
        let in_ops: Duration = self.ops.iter().map(|op| op.time).sum();
        let mut shown: Vec<usize> = (0..self.ops.len()).collect();
        shown.sort_by_key(|at| std::cmp::Reverse(self.ops[*at].time));
        let rest = shown.split_off(shown.len().min(MAX_LINES));
        shown.sort_unstable();

        let heads = ["op", "shapes", "calls", "bytes", "time", "share"].map(String::from).to_vec();
        let (mut rows, mut lines, mut places) =
            (html::header_row(&heads, 2), vec![heads], vec![String::new()]);
        for op in shown.iter().map(|at| &self.ops[*at]) {
            let share = 100.0 * op.time.as_secs_f64() / in_ops.as_secs_f64().max(1e-9);
            let (size, time) = (bytes(op.bytes as f64), spell(op.time));
            let line = vec![
                op.name.clone(),
                clip_title(&op.shapes),
                grouped(op.calls),
                size,
                time,
                format!("{share:.0}%"),
            ];
            let bar = format!(
                "<span style=\"display:inline-block;width:50px\"><span style=\"display:inline-block;height:8px;\
                 width:{share:.0}%;background:{}\"></span></span> ",
                SERIES[0]
            );
            rows += &html::row(&line, 2, &(bar + &html::dim(&escape(&op.location.to_string()))));
            lines.push(line);
            places.push(op.location.to_string());
        }
        // A notebook puts the cell and line in a location's place, which changes its width, so it comes last.
        let table = columns(&lines, 2);
        let mut text: Vec<String> =
            table.lines().zip(places).map(|(line, place)| format!("{line}  {place}")).collect();
        let mut markup = String::new();
        for finding in self.findings.iter().take(MAX_FINDINGS) {
            let (chip, place) =
                (html::chip(finding.kind, SERIES[1]), html::dim(&escape(&finding.place.to_string())));
            markup +=
                &format!("<div style=\"max-width:760px\">{chip} {} {place}</div>", escape(&finding.text));
            text.push(format!("! {}: {}", finding.place, finding.text));
        }

        let calls = counted(self.ops.iter().map(|op| op.calls).sum(), "op");
        let mut page = Page {
            view: "profile",
            title: self.title.clone(),
            text: text.join("\n"),
            html: format!("{markup}{}{rows}</table>", html::table(0)),
            // Notebook tests compare what was done, and never how long it took.
            labels: self
                .ops
                .iter()
                .take(MAX_LINES)
                .map(|op| format!("{} {} x{}", op.name, op.shapes, op.calls))
                .collect(),
            ..Page::default()
        };
        page.note(&format!("{calls} took {} of the block's {}.", spell(in_ops), spell(self.elapsed)));
        if !rest.is_empty() {
            let time = spell(rest.iter().map(|at| self.ops[*at].time).sum());
            page.note(&format!(
                "Not shown: {}, {time} in all. ops() has them.",
                counted(rest.len(), "quicker line")
            ));
        }
        if self.findings.len() > MAX_FINDINGS {
            page.note(&format!("findings() has {} more.", self.findings.len() - MAX_FINDINGS));
        }
        if self.unlisted > 0 {
            page.note(&format!("{} came too late to be recorded.", counted(self.unlisted, "more op")));
        }
        page.framed()
    }
}
