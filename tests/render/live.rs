//! Handles, live plots and progress bars.

use std::time::Instant;

use tensorbook::prelude::*;
use tensorbook::render::flush_live;

use crate::support::*;

fn plain(message: &Message) -> &str {
    message.bundle.get("text/plain").unwrap()
}

#[test]
fn a_handle_updates_its_own_display() {
    let messages = in_notebook(&[], || {
        let first = display(&Tensor::arange(2));
        display("second");
        first.update(&format!("step {}", 1));
    });
    let [first, second, update] = &messages[..] else { panic!("{messages:?}") };
    assert!(first.id != second.id && update.id == first.id && update.is_update && !second.is_update);
    assert_eq!(plain(update), "step 1");
}

#[test]
fn a_live_plot_is_throttled_yet_ends_complete() {
    let (mut curve, start) = (LivePlot::new("Training"), Instant::now());
    let messages = in_notebook(&[], || {
        (0..5000).for_each(|step| curve.push("loss", step));
        curve.push_at("test", 4000, 0.5);
        flush_live();
    });
    assert!(messages.len() <= 2 + start.elapsed().as_millis() as usize / 100);
    assert!(messages[1..].iter().all(|message| message.is_update && message.id == messages[0].id));
    assert_has(plain(messages.last().unwrap()), &["loss: 5,000 points", "test: 1 point, x from 4000"]);

    let later = in_notebook(&[], move || (0..2).for_each(|_| curve.push("loss", 0)));
    assert!(!later[0].is_update, "a later cell gets its own display");
    assert_has(plain(later.last().unwrap()), &["loss: 5,002 points"]);
}

#[test]
fn a_progress_bar_ends_without_timings() {
    let last = |cell: fn()| plain(in_notebook(&[], cell).last().unwrap()).to_owned();
    let (full, empty) = (|count| "█".repeat(count), |count| "░".repeat(count));
    assert_eq!(
        last(|| progress(0..2000).label("epoch").for_each(drop)),
        format!("epoch {} 2,000/2,000", full(24))
    );
    assert_eq!(
        last(|| progress(0..8).take(2).for_each(drop)),
        format!("{}{} 2/8 stopped", full(6), empty(18))
    );
    assert_eq!(last(|| progress((0..9).filter(|n| n % 3 == 0)).for_each(drop)), format!("{} 3/3", full(24)));
}
