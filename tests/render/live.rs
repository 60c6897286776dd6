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

#[test]
fn a_failed_step_is_not_done() {
    let last = |cell: fn()| plain(in_notebook(&[], cell).last().unwrap()).to_owned();
    let panics = || drop(panic_message(|| progress(0..10).for_each(|step| assert!(step < 9, "at {step}"))));
    let fails = || assert_eq!(progress(0..10).try_for_each(|step| (step < 9).then_some(())), None);
    assert_has(&last(panics), &["9/10 stopped"]);
    assert_has(&last(fails), &["9/10 stopped"]);
}

#[test]
fn inner_bars_share_a_line_at_each_depth() {
    let messages = in_notebook(&[], || {
        for _ in progress(0..30) {
            for _ in progress(0..2) {
                progress(0..3).for_each(drop);
            }
        }
        progress(0..4).for_each(drop);
    });
    let ids = messages.iter().filter(|message| !message.is_update).map(|message| message.id);
    let last = |id| plain(messages.iter().rfind(|message| message.id == id).unwrap()).rsplit(' ').next();
    assert_eq!(ids.filter_map(last).collect::<Vec<_>>(), ["30/30", "2/2", "3/3", "4/4"]);
}

#[test]
fn a_live_plot_that_ends_its_cell_shows_once() {
    let messages = in_notebook(&[], || {
        let mut curve = LivePlot::new("Training");
        (0..5).for_each(|step| curve.push("loss", step));
        assert_has(&text(&curve), &["loss: 5 points"]);
    });
    assert!(messages.last().unwrap().bundle.forms.is_empty());
}
