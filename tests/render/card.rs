//! The default card, alone and in groups.

use std::collections::HashMap;

use tensorbook::prelude::*;

use crate::support::*;

const MAGENTA: [u8; 3] = [0xe0, 0x1f, 0xb4];

#[test]
fn states_the_layout_and_who_shares_the_storage() {
    let m = Tensor::arange(12).reshape([3, 4]);
    let (row, copy) = (m.slice(s![1]), m.clone());
    in_notebook(&[("copy", &copy), ("m", &m), ("row", &row)], || {
        let expected =
            ["strided view", "strides [1, 4], offset 0, size 96 B, storage 96 B, shared with m, row\n"];
        assert_has(&text(&m.t()), &expected);
        assert_has(&text(&row), &["row: i64 [4] on cpu, contiguous view", "offset 4, size 32 B", "with m\n"]);
        assert!(!text(&copy).contains("shared"));
    });
}

#[test]
fn cells_give_their_index_and_exact_value() {
    let html = html(&Tensor::new([[0.1f32, -2.0], [1.0 / 3.0, 7.0]]).t());
    let expected = ["[0, 0] = 0.1", "[0, 1] = 0.33333334", "[1, 0] = -2.0", "[1, 1] = 7.0"];
    assert_eq!(between(&html, "<td title=\"", "\""), expected);
}

#[test]
fn unusual_tensors_say_what_they_are() {
    let cases: [(Tensor, &[&str]); 10] = [
        (Tensor::new(2.5f32), &["f32 []", "\n2.5"]),
        (Tensor::zeros([0, 3]), &["f32 [0, 3]", "\n[]"]),
        (Tensor::full([2, 2], 7), &["all 7\n"]),
        (Tensor::full([2, 2], f32::NAN), &["4 NaN, first at [0, 0]"]),
        (Tensor::new([true, false, true]), &["true 2, false 1"]),
        (Tensor::new([i64::MAX, i64::MAX - 1]), &["min 9223372036854775806, max 9223372036854775807"]),
        (Tensor::new([f64::MAX, f64::MAX / 2.0]), &["mean 1.348e308, std 6.356e307"]),
        (Tensor::new([1000.001, 1000.003]), &["min 1000.001, max 1000.003, mean 1000.002"]),
        (Tensor::new([1e-200, 3e-200]), &["mean 2e-200, std 1.414e-200"]),
        (Tensor::new([1.0, f64::NEG_INFINITY, 3.0]), &["min 1, max 3, mean 2", "1 -Inf at [1]"]),
    ];
    for (tensor, expected) in cases {
        assert_has(&text(&tensor), expected);
    }
}

#[test]
fn a_broadcast_is_summarised_without_being_copied() {
    let huge = Tensor::new([[1.0f32], [f32::NAN], [3.0]]).expand([1_000_000, 3, 1_000_000]);
    let expected =
        ["broadcast view", "storage 12 B", "mean 2, std 1 ", "1,000,000,000,000 NaN, first at [0, 1, 0]"];
    assert_has(&text(&huge), &expected);
}

#[test]
fn a_shrunken_heatmap_keeps_one_nan_and_one_outlier() {
    let x = noise(&[1500, 1100], 1);
    x.slice(s![1217, 133]).fill_(f32::NAN);
    x.slice(s![3, 1099]).fill_(-80.0);
    assert_has(&html(&x), &["1 NaN at [1217, 133]", "A cell shows one element of a"]);

    let cells = &rasters(&x)[0];
    let find = |wanted: fn(&[u8; 3]) -> bool| -> Vec<(f64, f64)> {
        let places = (0..cells.len()).flat_map(|row| (0..cells[0].len()).map(move |col| (row, col)));
        let scaled = |(row, col)| {
            (row as f64 / cells.len() as f64 * 1500.0, col as f64 / cells[0].len() as f64 * 1100.0)
        };
        places.filter(|&(row, col)| wanted(&cells[row][col])).map(scaled).collect()
    };
    for (found, expected) in
        [(find(|&cell| cell == MAGENTA), (1217.0, 133.0)), (find(|cell| cell[1] < 10), (3.0, 1099.0))]
    {
        assert_eq!(found.len(), 1);
        assert!((found[0].0 - expected.0).hypot(found[0].1 - expected.1) < 30.0, "{found:?}");
    }
}

#[test]
fn a_shrunken_heatmap_does_not_flatten_stripes() {
    let stripes = (Tensor::arange(2048) % 2).expand([64, 2048]).contiguous();
    let row = &rasters(&stripes)[0][0];
    let dark = row.iter().filter(|cell| cell[0] < 128).count();
    assert!(dark > row.len() / 3 && dark < row.len() * 2 / 3, "{dark} of {}", row.len());
}

#[test]
fn signed_data_diverges_about_zero_and_facets_share_a_scale() {
    let facets = rasters(&Tensor::new([[[-4.0, 0.0, 1.0]; 2], [[1.0, 0.0, 4.0]; 2]]).heatmap());
    let (first, second) = (&facets[0][0], &facets[1][0]);
    assert!(first[0][0] > first[0][2] && second[2][2] > second[2][0], "red below zero, blue above");
    assert!(first[1].iter().all(|&channel| channel > 230), "zero is nearly white");
    assert_eq!(first[2], second[0]);

    let ramp = &rasters(&Tensor::arange(20).heatmap())[0][0];
    assert!(ramp.windows(2).all(|pair| pair[1][1] < pair[0][1]), "a sequential map only darkens");
}

#[test]
fn what_is_left_out_is_said() {
    assert_has(&html(&Tensor::zeros([1000, 3]).table()), &["Showing 20 of 1,000 rows."]);
    assert_has(&html(&noise(&[100, 30, 30], 1)), &["Showing ", "of 100 slices"]);
    assert_has(&html(&Tensor::zeros([500, 2]).heatmap().row_labels(0..500)), &["of 500 row labels"]);
}

#[test]
fn slices_with_a_nan_or_an_extreme_are_kept() {
    let x = noise(&[5, 40, 20, 20], 1);
    for (layer, head, value) in [(4, 19, f32::NAN), (3, 7, f32::NAN), (4, 2, 9.0), (2, 18, -9.0)] {
        x.slice(s![layer, head, 12, 13]).fill_(value);
    }
    let captions = ["[4, 19, :, :]", "[3, 7, :, :]", "[4, 2, :, :]", "[2, 18, :, :]"];
    for x in [x.shallow_clone(), x.to(Device::Sim(2))] {
        assert_has(&text(&x), &["min at [2, 18, 12, 13], max at [4, 2, 12, 13]"]);
        assert_has(&svg(&x), &captions);
    }
    assert_has(&html(&x.slice(s![.., .., 12..15, 12..15]).table()), &captions);
    assert_has(&text(&Tensor::new([i64::MAX - 1, i64::MAX, 0])), &["min at [2], max at [1]"]);
}

#[test]
fn infinities_are_counted_by_sign() {
    let x = Tensor::new([0.0, f64::NEG_INFINITY, f64::INFINITY, f64::NEG_INFINITY]);
    assert_has(&text(&x), &["\n1 Inf at [2]\n2 -Inf, first at [1]"]);
}

#[test]
fn axes_of_size_one_do_not_make_slivers() {
    let x = noise(&[50, 40], 1);
    assert_eq!(rasters(&x.view([50, 40, 1, 1])), rasters(&x));
    assert_has(&html(&x.view([50, 1, 40])), &["Drawn as [50, 40]"]);
}

#[test]
fn groups_show_and_record_every_member() {
    let (a, b) = (Tensor::arange(2), Tensor::ones([1]));
    assert_has(&text(&(&a, b.heatmap())), &["i64 [2]", "f32 [1]"]);
    assert_eq!(json(&Some(&a)), json(&a));
    assert_eq!(text(&None::<Tensor>), "None");

    let many: Vec<Tensor> = (0..500).map(|seed| noise(&[20], seed)).collect();
    many[499].slice(s![3]).fill_(f32::NAN);
    assert_has(
        &text(&many),
        &["500 tensors, 10,000 elements", "NaN or Inf in 1 of the rest, first in [499]"],
    );
    assert_eq!(json(&many)["tensors"].as_array().unwrap().len(), 500);

    assert_has(&text(&[("first", &a)]), &["1 tensor, 2 elements", "first  i64 [2]"]);
    let named = HashMap::from([("weight", a), ("bias", b)]);
    assert_eq!(json(&named)["labels"], serde_json::json!(["bias", "weight"]));
}

#[test]
fn complex_numbers_show_their_size_and_phase() {
    let z = Tensor::new([Complex::new(3f32, 4.0), Complex::new(0.0, -0.5)]);
    assert_has(&text(&z), &["c64 [2]", "abs: min 0.5, max 5", "[3.0+4.0i, 0.0-0.5i]"]);
    assert_has(&html(&z), &["[0] = 3.0+4.0i, size 5, phase 53.13°", "3.0+4.0i&nbsp;↗", "0.0-0.5i&nbsp;↓"]);
    assert_ne!(json(&z), json(&z.conj()));

    let turns = Tensor::linspace(0, 9, 4000).reshape([50, 80]);
    let large = Tensor::polar(&turns, &turns);
    assert_has(&html(&large), &["alt=\"size\"", "alt=\"phase in degrees\""]);
    assert_ne!(json(&large), json(&large.conj()));
    assert_has(&text(&large.diff_with(&large.conj())), &["3,999 of 4,000 elements differ"]);
    assert_has(&text(&large.hist()), &["abs: min"]);
    assert_has(&text(&z.explain()), &["3.0+4.0i"]);
}
