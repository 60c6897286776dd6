//! `explain`.

use tensorbook::prelude::*;

use crate::support::*;

/// The words of every line of the storage strip that starts with `head`.
fn strip(text: &str, head: &str) -> Vec<String> {
    let lines = text.split_once("storage:").unwrap().1.lines().filter_map(|line| line.strip_prefix(head));
    lines.flat_map(str::split_whitespace).map(String::from).collect()
}

#[test]
fn ties_elements_to_slots_by_number_and_colour() {
    let view = Tensor::arange(6).reshape([2, 3]).slice(s![.., ..;-2]);
    let html = html(&view.explain());
    assert_has(&html, &["[1, 1]: slot 2 + 1*3 + 1*(-2) = 3", "slot 4: unused"]);
    let colour = |title: &str| between(between(&html, title, ">")[0], "background:", ";")[0].to_owned();
    assert_eq!(colour("= 3\""), colour("\"slot 3\""));
    assert_ne!(colour("= 3\""), colour("= 5\""));
    assert_eq!(strip(&text(&view.explain()), "view"), ["0,1↩", "·", "0,0↩", "1,1↩", "·", "1,0↩"]);
}

#[test]
fn marks_agree_with_walking_every_element() {
    let storage = Tensor::arange(90);
    for seed in 0..300 {
        let draws = noise(&[6], seed).to_vec::<f32>();
        let shape = [0, 1, 2].map(|axis| (draws[axis].abs() * 4.0) as usize + 1);
        let strides = [3, 4, 5].map(|axis| (draws[axis] * 5.0) as isize);
        let view = storage.as_strided(shape, strides, 45);
        let (text, read) = (text(&view.explain()), view.to_vec::<usize>());
        for (slot, mark) in strip(&text, "view").iter().enumerate() {
            let mark = mark.trim_end_matches('↩');
            match read.iter().filter(|&&value| value == slot).count() {
                0 => assert_eq!(mark, "·", "{text}"),
                1 => {
                    let index: Vec<usize> = mark.split(',').map(|at| at.parse().unwrap()).collect();
                    assert_eq!(view.get::<usize>(index), slot, "{text}");
                }
                count => assert_eq!(mark, format!("×{count}"), "{text}"),
            }
        }
        let used = read.iter().collect::<std::collections::HashSet<_>>().len();
        assert_has(&text, &[&format!("reads {used} of 90 slots")]);
    }
}

#[test]
fn views_of_one_storage_share_its_strip() {
    let m = Tensor::arange(6).reshape([2, 3]);
    assert_eq!(text(&m.explain().with(&m.t())).matches("storage:").count(), 1);
    let with_copy = m.explain().with(&m.t().contiguous());
    assert_has(&text(&with_copy), &["storage A: 6 slots", "storage B: 6 slots"]);
    let html = html(&with_copy);
    let first_slots = between(&html, "title=\"slot 0\"", ">");
    assert_ne!(first_slots[0], first_slots[1], "each storage has its own colours");
}

#[test]
fn a_reshape_that_copies_gives_the_reason_that_view_gives() {
    let m = Tensor::arange(6).reshape([2, 3]);
    assert_has(&text(&m.explain().reshape([3, -1])), &["reshape to [3, 2] is a view with strides [2, 1]"]);
    let explained = text(&m.t().explain().reshape([6]));
    let reason = between(&explained, "view fails: ", ".\n")[0];
    assert_has(reason, &["axes 0 and 1"]);
    assert_has(&panic_message(|| m.t().view([6])), &[reason]);
}

#[test]
fn a_large_view_gets_an_excerpt() {
    let text = text(&Tensor::zeros([1000, 1000]).slice(s![10.., ..;2]).explain());
    assert_has(&text, &["reads 495,000 of 1,000,000 slots", "@999998"]);
    assert_eq!(strip(&text, "slot")[..6], ["0", "...", "10000", "10001", "10002", "10003"]);
    assert_eq!(strip(&text, "view")[..6], ["·", "...", "0,0", "·", "0,1", "·"]);
}
