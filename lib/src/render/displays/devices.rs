//! The table of devices and their memory.

use super::page::{Page, Render};
use crate::backend::{self, cuda};
use crate::devices::Stats;
use crate::render::draw::color::SERIES;
use crate::render::draw::html;
use crate::render::draw::number::{bytes, counted, grouped};
use crate::render::draw::terminal::columns;
use crate::{Device, num_threads};

const HEADINGS: [&str; 9] =
    ["device", "", "in tensors", "peak", "cached", "capacity", "launches", "to device", "to host"];
/// How many columns hold words, not numbers.
const WORDS: usize = 2;
/// The first column that counts work, not memory.
const TRAFFIC: usize = 6;

/// The devices at one moment, with their memory and transfers. [`Device::table`] makes it.
pub struct DeviceTable {
    rows: Vec<Row>,
    title: Option<String>,
}

struct Row {
    device: Device,
    name: String,
    stats: Option<Stats>,
}

builder!(DeviceTable);

impl Device {
    /// A table of the CPU, `sim:0`, the other simulated devices in use, and every GPU. It starts no GPU.
    pub fn table() -> DeviceTable {
        let _ = backend::accelerator(Self::Sim(0));
        let cpu = Row { device: Self::Cpu, name: counted(num_threads(), "thread"), stats: None };
        let started = backend::started().map(|started| Row {
            device: started.device,
            name: started.driver.name().into(),
            stats: Some(started.stats()),
        });
        let unstarted = (0..cuda::count()).filter_map(|ordinal| {
            let cuda::Description { name, memory, .. } = cuda::Description::of(ordinal).ok()?;
            Some(Row {
                device: Self::Cuda(ordinal),
                name,
                stats: Some(Stats { capacity: memory, ..Stats::default() }),
            })
        });
        let mut rows: Vec<_> = [cpu].into_iter().chain(started).chain(unstarted).collect();
        rows.sort_by_key(|row| row.device);
        rows.dedup_by_key(|row| row.device);
        DeviceTable { rows, title: None }
    }
}

impl Row {
    fn cells(&self) -> Vec<String> {
        let size = |nbytes: usize| bytes(nbytes as f64);
        let copies = |count, nbytes| match count {
            0 => "nothing".into(),
            1 => format!("{} in 1 copy", size(nbytes)),
            _ => format!("{} in {} copies", size(nbytes), grouped(count)),
        };
        let numbers = self.stats.map_or_else(Default::default, |stats| {
            [
                size(stats.allocated),
                size(stats.peak),
                size(stats.reserved - stats.allocated),
                size(stats.capacity),
                grouped(stats.launches),
                copies(stats.uploads, stats.uploaded_bytes),
                copies(stats.downloads, stats.downloaded_bytes),
            ]
        });
        [self.device.to_string(), self.name.clone()].into_iter().chain(numbers).collect()
    }

    /// The numbers flow onto further lines, so that a narrow window hides none.
    fn html(&self) -> String {
        let cells = self.cells();
        let facts = |columns: std::ops::Range<usize>| {
            let fact = |column: usize| {
                let (heading, value) = (html::dim(HEADINGS[column]), &cells[column]);
                format!("<span style=\"display:inline-block;margin-right:14px\">{heading} {value}</span>")
            };
            format!("<div>{}</div>", columns.map(fact).collect::<String>())
        };
        let numbers = self.stats.map_or_else(String::new, |stats| {
            gauge(stats) + &facts(WORDS..TRAFFIC) + &facts(TRAFFIC..HEADINGS.len())
        });
        let name = html::dim(&html::escape(&self.name));
        format!("<div style=\"padding:3px 0\"><div><b>{}</b> {name}</div>{numbers}</div>", self.device)
    }
}

/// A bar that is solid for the memory in tensors and pale for the cache.
fn gauge(stats: Stats) -> String {
    let [used, reserved] = [stats.allocated, stats.reserved]
        .map(|nbytes| (100.0 * nbytes as f64 / stats.capacity.max(1) as f64).ceil());
    let [r, g, b] = SERIES[0].0;
    let [solid, pale, empty] =
        [format!("rgb({r},{g},{b})"), format!("rgba({r},{g},{b},0.35)"), "rgba(128,128,128,0.18)".into()];
    format!(
        "<div style=\"height:6px;border-radius:3px;background:linear-gradient(90deg,{solid} {used}%,{pale} {used}%,\
         {pale} {reserved}%,{empty} {reserved}%)\"></div>"
    )
}

impl Render for DeviceTable {
    fn page(&self, _room: usize) -> Page {
        let lines = [HEADINGS.map(String::from).to_vec()].into_iter().chain(self.rows.iter().map(Row::cells));
        let rows: String = self.rows.iter().map(Row::html).collect();
        // Real hardware differs between machines, and so does the cache between runs that use streams.
        let simulated = self.rows.iter().filter(|row| matches!(row.device, Device::Sim(_)));
        let compared = simulated.filter_map(|row| Some((row.device, row.stats?))).map(|(device, stats)| {
            let Stats { allocated, capacity, uploaded_bytes, downloaded_bytes, .. } = stats;
            format!("{device}: {allocated} of {capacity} bytes, {uploaded_bytes} up, {downloaded_bytes} down")
        });
        Page {
            view: "devices",
            title: self.title.clone(),
            text: columns(&lines.collect::<Vec<_>>(), WORDS),
            html: rows,
            labels: compared.collect(),
            ..Page::default()
        }
        .framed()
    }
}
