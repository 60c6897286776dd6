//! The table of devices and the timeline.

use tensorbook::prelude::*;
use tensorbook::render::TENSOR_MIME;

use crate::{assert_mentions, device, panic_of};

fn labels(display: &impl Show) -> Vec<String> {
    let form: serde_json::Value = serde_json::from_str(display.show().get(TENSOR_MIME).unwrap()).unwrap();
    serde_json::from_value(form["labels"].clone()).unwrap()
}

#[test]
fn the_table_has_a_row_for_the_device() {
    let (device, _turn) = device();
    let _x = Tensor::ones([3 << 18]).to(device);
    let table = Device::table().to_string();
    let row = table.lines().find(|row| row.starts_with(&device.to_string())).unwrap();
    assert_mentions(row, &["3 MiB in 1"]);
    assert_mentions(table, &["cpu", "in tensors"]);
}

#[test]
fn a_card_moves_only_a_summary_off_the_device() {
    let (device, _turn) = device();
    let here = Tensor::arange(1 << 18).remainder(251).to(DType::F32).reshape([512, 512]);
    let card = here.to(device).show();
    assert!(device.stats().unwrap().downloaded_bytes < here.nbytes() / 2);
    assert_mentions(card.get("text/plain").unwrap(), &["min 0", "max 250"]);
}

#[test]
fn a_timeline_lists_work_by_stream_and_waits_by_cause() {
    let (device, _turn) = device();
    let copies = Stream::named(device, "<b>&copies").unwrap();
    let run = timeline(|| copies.run(|| Tensor::ones([256]).to_async(device)).exp().sum().item::<f32>());
    let expected = ["<b>&copies: upload 1 KiB", "default: exp", "default: sum", "default: download 4 B"];
    let mut expected = expected.map(|step| format!("{device} {step}")).to_vec();
    expected.push("host: wait for download".into());
    assert_eq!(labels(&run), expected);
    assert!(!run.show().get("text/html").unwrap().contains("<b>"));
}

#[test]
fn a_timeline_stays_small_however_much_happens() {
    let device = Device::Sim(5);
    let x = Tensor::ones([1]).to(device);
    let run = timeline(|| {
        (0..30).for_each(|_| drop(Stream::new(device).unwrap().run(|| x.add_(1.0))));
        (30..12_000).for_each(|_| drop(x.add_(1.0)));
    });
    assert_mentions(&run, &["9960 more", "2,000 more steps"]);
    assert!(run.show().get("text/html").unwrap().len() < 96_000);
}

#[test]
fn a_timeline_survives_a_panic_and_an_empty_block() {
    let (device, _turn) = device();
    panic_of(|| timeline(|| Tensor::ones([2]).to(device).reshape([3])));
    assert_eq!(labels(&timeline(|| ())), [""; 0]);
}
