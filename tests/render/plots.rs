//! Bars, bands, labels, overlays, facets, grids, and pictures as files.

use std::collections::HashSet;

use tensorbook::prelude::*;

use crate::support::*;

/// The points of each line that has the first series' colour.
fn lines(display: &dyn Show) -> Vec<Vec<(i32, i32)>> {
    let point =
        |text: &str| text.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap())).unwrap();
    let svg = svg(display);
    let lines = between(&svg, "stroke='#3B8BD9' stroke-width='6' points='", "'");
    lines.iter().map(|line| line.split_whitespace().map(point).collect()).collect()
}

fn saved_png(save: impl FnOnce(&std::path::Path) -> tensorbook::Result<()>) -> Pixels {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("figure.png")).unwrap();
    decode_png(&std::fs::read(folder.path().join("figure.png")).unwrap())
}

fn count(pixels: &Pixels, wanted: impl Fn([u8; 3]) -> bool) -> usize {
    pixels.iter().flatten().filter(|&&pixel| wanted(pixel)).count()
}

#[test]
fn a_line_leaves_the_frame_at_its_true_slope() {
    let plot = |peak: f64| Tensor::new([0.0, peak, 0.0]).plot().range(0, 1);
    let (left, peak) = (lines(&plot(1.0))[0][0], lines(&plot(1.0))[0][1]);
    let [rising, falling] = &lines(&plot(10.0))[..] else { panic!("the line should break") };
    assert!(rising[0] == left && rising[1].1 < peak.1 && falling[0].1 == rising[1].1);
    let slope = |to: (i32, i32)| f64::from(to.1 - left.1) / f64::from(to.0 - left.0);
    assert!((slope(rising[1]) / slope(peak) - 10.0).abs() < 0.1);
    assert_has(&text(&plot(10.0)), &["1 point outside the range."]);
}

#[test]
fn no_two_classes_look_alike() {
    let x = Tensor::arange(21);
    let svg = svg(&x.scatter_plot(&x).classes(&x));
    let dots = between(svg.split_once("</svg>").unwrap().1, "<path d='M", "/>");
    let looks: HashSet<&str> = dots.iter().map(|dot| dot.split_once("' ").unwrap().1).collect();
    let colours: HashSet<&str> = dots[..10].iter().map(|dot| between(dot, "stroke='", "'")[0]).collect();
    assert_eq!((looks.len(), colours.len()), (21, 10));
}

#[test]
fn bars_stand_on_zero_and_are_as_tall_as_their_values() {
    let plot = Tensor::new([2.0, -1.0]).bar_plot().labels(["<up>", "down"]);
    let svg = svg(&plot);
    let number = |name: &str| -> Vec<f64> {
        between(&svg, "<rect", ">").iter().map(|bar| between(bar, name, "'")[0].parse().unwrap()).collect()
    };
    let (tops, heights) = (number(" y='"), number(" height='"));
    assert!((heights[0] / heights[1] - 2.0).abs() < 0.02 && tops[0] + heights[0] == tops[1]);
    assert_has(&svg, &[">&lt;up&gt;<", ">down<"]);
    assert_has(&text(&plot), &["2 bars, y from -1 to 2", "down  -1"]);
}

#[test]
fn a_band_widens_the_axis_and_labels_that_collide_are_counted() {
    let y = Tensor::new([1.0, 2.0]);
    let banded = y.plot().band(&y - 30.0, &y + 30.0);
    assert_has(&svg(&banded), &["<polygon", ">-20<"]);
    assert_eq!(json(&banded)["tensors"].as_array().unwrap().len(), 3);
    let heap = Tensor::zeros([9]);
    assert_has(&text(&heap.scatter_plot(&heap).labels(1..=9)), &["labels left out for lack of room"]);
    assert_has(&svg(&y.scatter_plot(&y).labels(["cat", "dog"])), &[">cat<", ">dog<"]);
}

#[test]
fn overlaid_histograms_share_their_bins() {
    let overlay = Tensor::new([0, 0, 1]).named("a").hist().with("b", Tensor::new([1, 3])).x_label("level");
    assert_has(&text(&overlay), &["   a  b\n0  2  0\n1  1  1\n2  0  0\n3  0  1"]);
    assert_has(&svg(&overlay), &[">level<", ">a<", ">b<"]);
}

#[test]
fn words_are_written_in_ink_that_suits_their_cell() {
    let card =
        Tensor::new([[0.0, 1.0]]).heatmap().annotate(["pale", "<deep>"]).x_label("token").y_label("layer");
    let svg = svg(&card);
    assert_has(between(&svg, "<g fill='#000'", "</g>")[0], &[">pale<"]);
    assert_has(between(&svg, "<g fill='#fff'", "</g>")[0], &[">&lt;deep&gt;<"]);
    assert_has(&svg, &[">token<", ">layer<"]);
    assert_has(&html(&noise(&[99, 99], 1).heatmap().annotate_values()), &["too many cells"]);
    assert_has(&panic_message(|| Tensor::eye(2).heatmap().annotate(["a"])), &["got 1 words", "needs 4"]);
}

#[test]
fn facets_follow_the_leading_axes() {
    let heads = Tensor::zeros([12, 12, 5, 7]);
    heads.slice(s![9, 2, 1, 3]).fill_(1.0);
    let [mosaic] = &rasters(&heads)[..] else { panic!("one raster should hold them all") };
    assert_eq!((mosaic.len(), mosaic[0].len()), (12 * 5, 12 * 7));
    assert_eq!(count(mosaic, |pixel| pixel == mosaic[9 * 5 + 1][2 * 7 + 3]), 1);
    assert!(html(&noise(&[12, 12, 64, 64], 1)).len() < 100_000);
}

#[test]
fn each_facet_or_image_can_have_its_own_scale() {
    let x = noise(&[6, 5], 1) * Tensor::new([1.0f32, 1024.0]).view([2, 1, 1]);
    for [shared, each] in [
        [rasters(&x.heatmap()), rasters(&x.heatmap().scale_each())],
        [rasters(&x.image()), rasters(&x.image().scale_each())],
    ] {
        assert!(shared[0] != shared[1] && each[0] == each[1]);
    }
}

#[test]
fn a_vector_takes_labels_down_or_across() {
    let v = Tensor::new([0.5, 0.25]);
    assert_has(&text(&v.table().row_labels(["cat", "dog"])), &["cat  0.50\ndog  0.25"]);
    assert_has(&text(&v.table().col_labels(["cat", "dog"])), &["cat   dog"]);
}

#[test]
fn every_picture_has_an_svg_form_and_saves_as_png() {
    let y = Tensor::new([1.0, 3.0]);
    let figure =
        plot_grid([y.bar_plot(), y.plot().title("Line")]).with(y.heatmap()).columns(2).size(300, 200);
    assert_has(
        figure.show().get("image/svg+xml").unwrap(),
        &["<svg xmlns='http://www.w3.org/2000/svg' width='600'", ">Line<"],
    );
    assert_eq!(saved_png(|path| figure.save(path))[0].len(), 2 * (600 + 16));

    let pixels = saved_png(|path| y.bar_plot().size(300, 200).save(path));
    let blue = |columns: std::ops::Range<usize>| {
        pixels
            .iter()
            .flat_map(|row| &row[columns.clone()])
            .filter(|&&pixel| pixel == [0x3b, 0x8b, 0xd9])
            .count()
    };
    assert!((blue(326..600) as f64 / blue(0..326) as f64 - 3.0).abs() < 0.1, "bars keep their areas");
    let ink = |title: &str| {
        count(&saved_png(|path| y.plot().title(title).save(path)), |pixel| pixel == [0x7b, 0x83, 0x8e])
    };
    assert!(ink("Training loss") > ink("") + 300, "text is painted");
}

#[test]
fn any_options_are_small_and_repeatable() {
    for (seed, len) in [0, 1, 2, 37, 3000].into_iter().enumerate() {
        let y = noise(&[len], seed as u64).to(DType::F64) * [1.0, 1e300, 1e-300, 5.0, 1.0][seed];
        let (low, high, names) = (&y - 1.0, &y + 1.0, || (0..len).map(|at| format!("{at}<語")));
        for plot in [
            y.plot(),
            y.bar_plot().bars("more", &low),
            y.scatter_plot(&low),
            y.bar_plot().log_y(),
            y.plot().log_y().range(1, 2),
        ] {
            let plot = plot.band(&low, &high).labels(names()).size(80 + 200 * seed, 80);
            assert!(html(&plot).len() < 100_000 && plot.show() == plot.show());
            saved_png(|path| plot.save(path));
        }
    }
}
