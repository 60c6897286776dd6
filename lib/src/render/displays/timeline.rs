//! A picture of the launches, copies and waits in a block of code.

use std::time::Duration;

use super::page::{Page, Render};
use crate::Device;
use crate::backend::accelerator::trace::{self, Activity, Span, Trace};
use crate::backend::accelerator::{Direction, Work};
use crate::base::error::OrPanic;
use crate::render::draw::color::{MUTED, Rgb, SERIES};
use crate::render::draw::html::{self, clip_label};
use crate::render::draw::number::{bytes, counted, significant};
use crate::render::draw::picture::{Anchor, Area, Picture, text_width};
use crate::render::draw::terminal::columns;

/// Of the time axis. A window of 800 pixels shows it with little shrinking.
const WIDTH: f64 = 430.0;
const MARGIN: f64 = 16.0;
/// The height of a row: its name, and under that its bars.
const ROW_HEIGHT: f64 = 40.0;
const BAR: f64 = 20.0;
const TOP: f64 = 12.0;
/// The most spans that are listed one by one.
const MAX_LISTED: usize = 40;
/// Later streams share the last row.
const MAX_ROWS: usize = 16;

const KERNEL: Rgb = SERIES[0];
const UPLOAD: Rgb = SERIES[2];
const DOWNLOAD: Rgb = SERIES[4];
const WAIT: Rgb = SERIES[1];

/// When the host and each stream did what. [`timeline`] makes it.
pub struct Timeline {
    trace: Trace,
    title: Option<String>,
    until: Duration,
}

builder!(Timeline);

/// Runs `body`, waits for the work that it queued on devices, and shows when each piece ran.
///
/// Only the calling thread's work is recorded. Ops on the CPU are just the host's time.
///
/// ```
/// use tensorbook::prelude::*;
///
/// let run = timeline(|| Tensor::ones([8]).to(Device::Sim(0)).exp());
/// assert!(run.to_string().contains("upload 32 B"));
/// ```
#[track_caller]
pub fn timeline<R>(body: impl FnOnce() -> R) -> Timeline {
    let (mut body, mut result) = (Some(body), None);
    Timeline::of(&mut || result = body.take().map(|body| body()))
}

impl Timeline {
    #[track_caller]
    fn of(body: &mut dyn FnMut()) -> Self {
        Self { trace: trace::record(body).or_panic("timeline"), title: None, until: Duration::ZERO }
    }

    /// Extends the time axis to `end`, so that two timelines can be compared by eye.
    pub fn until(self, end: Duration) -> Self {
        Self { until: end, ..self }
    }

    /// How long the block took to return, which is what a stopwatch around it measures.
    pub fn returned(&self) -> Duration {
        self.trace.returned
    }

    /// How long until its work on the devices was done too.
    pub fn finished(&self) -> Duration {
        self.trace.spans.iter().map(|span| span.end).fold(self.returned(), Duration::max)
    }

    /// The name of each row, the host's first, and the row of each span.
    fn rows(&self) -> (Vec<String>, Vec<usize>) {
        let (mut names, mut streams) = (vec!["host".to_owned()], Vec::<(Device, u64)>::new());
        let row_of = |span: &Span| {
            let Activity::Work { stream, stream_name, .. } = &span.activity else { return 0 };
            let known = streams.iter().position(|known| *known == (span.device, *stream));
            1 + known.unwrap_or_else(|| {
                if names.len() == MAX_ROWS {
                    names[MAX_ROWS - 1] = "other streams".into();
                } else {
                    let name =
                        stream_name.as_deref().map_or_else(|| format!("stream {}", names.len()), clip_label);
                    names.push(format!("{} {name}", span.device));
                    streams.push((span.device, *stream));
                }
                streams.len() - 1
            })
        };
        let rows = self.trace.spans.iter().map(row_of).collect();
        (names, rows)
    }

    fn picture(&self, names: &[String], rows: &[usize]) -> Picture {
        let left = MARGIN;
        let bottom = TOP + ROW_HEIGHT * names.len() as f64;
        let mut picture = Picture::new(WIDTH + 2.0 * MARGIN, bottom + 22.0);
        let total = self.finished().max(self.until).as_secs_f64().clamp(1e-6, 1e9);
        let x = |time: Duration| (left + WIDTH * time.as_secs_f64() / total).round();
        let y = |row: usize| TOP + ROW_HEIGHT * (row + 1) as f64 - BAR / 2.0 - 4.0;
        let bar = |row, start, end: f64| Area {
            x: start,
            y: y(row) - BAR / 2.0,
            width: (end - start - 1.0).max(1.0),
            height: BAR,
        };

        for (row, name) in names.iter().enumerate() {
            picture.text((left, y(row) - BAR / 2.0 - 8.0), Anchor::Start, name);
            picture.fill(bar(row, left, left + WIDTH + 1.0), "rgba(128,128,128,.08)");
        }
        picture.fill(bar(0, left, x(self.returned())), "rgba(128,128,128,.3)");
        picture.stroke(&format!("M{left} {bottom}h{WIDTH}"));
        let step = tick_step(total);
        for time in (0..=(total / step) as u32).map(|tick| Duration::from_secs_f64(f64::from(tick) * step)) {
            picture.stroke(&format!("M{} {bottom}v4", x(time)));
            picture.text((x(time), bottom + 13.0), Anchor::Middle, &spell(time));
        }

        // Bars that start in one pixel would hide each other, which bounds the picture's size.
        let mut drawn_until = vec![0.0; names.len()];
        for (span, &row) in self.trace.spans.iter().zip(rows) {
            let (area, (label, color)) = (bar(row, x(span.start), x(span.end)), describe(span));
            if area.x + area.width < drawn_until[row] + if rows.len() > 200 { 4.0 } else { 0.0 } {
                continue;
            }
            drawn_until[row] = area.x + area.width;
            if row > 0 && rows.len() <= MAX_LISTED {
                let link = format!("M{} {}L{} {}", x(span.issued), y(0) + BAR / 2.0, area.x, area.y);
                picture.body += &format!("<path d='{link}' stroke='{color}' stroke-opacity='.35'/>");
            }
            picture.fill(area, color);
            let short = label.split(' ').next().unwrap_or_default();
            if let Some(text) = [&*label, short].into_iter().find(|text| text_width(text) + 2.0 < area.width)
            {
                picture.body += "<g fill='#fff'>";
                picture.text((area.x + area.width / 2.0, y(row)), Anchor::Middle, text);
                picture.body += "</g>";
            }
        }

        let returned = x(self.returned());
        picture.body +=
            &format!("<path d='M{returned} {}V{bottom}' stroke='{MUTED}' stroke-dasharray='3'/>", TOP - 4.0);
        let anchor = if returned > left + WIDTH / 2.0 { Anchor::End } else { Anchor::Start };
        picture.text((returned, 6.0), anchor, "the block returns");
        picture
    }
}

/// What a span is called, and its colour.
fn describe(span: &Span) -> (String, Rgb) {
    let copy = |verb, nbytes: &usize| format!("{verb} {}", bytes(*nbytes as f64));
    match &span.activity {
        Activity::Wait(why) => ((*why).into(), WAIT),
        Activity::Work { work: Work::Kernel(name), .. } => (clip_label(name), KERNEL),
        Activity::Work { work: Work::Copy(Direction::Upload, nbytes), .. } => {
            (copy("upload", nbytes), UPLOAD)
        }
        Activity::Work { work: Work::Copy(Direction::Download, nbytes), .. } => {
            (copy("download", nbytes), DOWNLOAD)
        }
    }
}

/// A round number of seconds that cuts `total` into at most eight.
fn tick_step(total: f64) -> f64 {
    let unit = 10f64.powf((total / 8.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().find(|factor| total / (factor * unit) <= 8.0).unwrap_or(10.0) * unit
}

pub(super) fn spell(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    match seconds {
        0.0 => "0".into(),
        ..1e-3 => format!("{} µs", significant(seconds * 1e6, 3)),
        ..1.0 => format!("{} ms", significant(seconds * 1e3, 3)),
        _ => format!("{} s", significant(seconds, 3)),
    }
}

impl Render for Timeline {
    fn page(&self, _room: usize) -> Page {
        let (Trace { spans, untimed, .. }, (names, rows)) = (&self.trace, self.rows());
        let listed = || {
            spans.iter().zip(&rows).take(MAX_LISTED).map(|(span, &row)| (span, &names[row], describe(span).0))
        };
        let mut lines = vec![["where", "what", "start", "time"].map(String::from).to_vec()];
        lines.extend(listed().map(|(span, name, what)| {
            vec![name.clone(), what, spell(span.start), spell(span.end.saturating_sub(span.start))]
        }));
        if spans.len() > MAX_LISTED {
            lines.push(vec![
                "…".into(),
                format!("{} more", spans.len() - MAX_LISTED),
                String::new(),
                String::new(),
            ]);
        }
        let summary = format!(
            "The block returned after {}; its work was done after {}.",
            spell(self.returned()),
            spell(self.finished())
        );
        let picture = self.picture(&names, &rows);
        let key = [
            ("host runs", MUTED),
            ("host waits", WAIT),
            ("kernel", KERNEL),
            ("upload", UPLOAD),
            ("download", DOWNLOAD),
        ];
        let mut page = Page {
            view: "timeline",
            title: self.title.clone(),
            text: columns(&lines, 2),
            html: picture.block(&summary) + &key.map(|(name, color)| html::chip(name, color)).join(" "),
            // Notebook tests compare what was done, and never when.
            labels: listed().map(|(_, name, what)| format!("{name}: {what}")).collect(),
            picture: Some(picture),
            ..Page::default()
        };
        if rows.len() <= MAX_LISTED && rows.iter().any(|&row| row > 0) {
            page.html +=
                &html::note("A thin line joins each piece of work to the moment when the host queued it.");
        }
        page.note(&summary);
        if *untimed > 0 {
            page.note(&format!("{} came too late to be timed.", counted(*untimed, "more step")));
        }
        page.framed()
    }
}
