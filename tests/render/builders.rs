//! Options, images, plots, diffs and files.

use tensorbook::plotters::prelude::*;
use tensorbook::prelude::*;

use crate::support::*;

#[test]
fn range_and_colormap_set_the_colours() {
    let heatmap = Tensor::new([-5.0, 0.0, 5.0, 10.0, 99.0]).heatmap().colormap(Colormap::Gray).range(0, 10);
    assert_eq!(rasters(&heatmap)[0][0], [0, 0, 128, 255, 255].map(|level| [level; 3]));
    assert_has(&svg(&heatmap), &["≥ 10", "≤ 0"]);
}

#[test]
fn facets_grow_to_show_every_label() {
    let tokens = || (0..30).map(|token| format!("語{token}"));
    let heads = noise(&[12, 30, 30], 1).heatmap().row_labels(tokens()).col_labels(tokens());
    let svg = svg(&heads);
    assert!(tokens().all(|token| svg.contains(&format!(">{token}<"))));
}

#[test]
fn mistakes_name_their_cause() {
    let m = Tensor::zeros([2, 3]);
    let cases = [
        (panic_message(|| m.table().row_labels(["a"])), "got 1 labels, but a tensor of shape [2, 3] needs 2"),
        (panic_message(|| m.heatmap().range(1, 1)), "the lower first"),
        (panic_message(|| m.hist().bins(0)), "expected 1 to 255"),
        (panic_message(|| m.flatten().image()), "shape [6] is not [H, W]"),
        (panic_message(|| m.scatter_plot(&Tensor::zeros([5]))), "x has 6 values, but y has 5"),
        (panic_message(|| m.diff_with(&m.t())), "[2, 3] and [3, 2]"),
        (panic_message(|| m.explain().reshape([7])), "has 6 elements"),
    ];
    for (message, expected) in cases {
        assert_has(&message, &[expected]);
    }
}

#[test]
fn an_image_is_the_same_in_either_channel_order() {
    let hwc = Tensor::from_vec((0..30).map(|level| level * 8).collect::<Vec<u8>>(), [2, 5, 3]);
    let pixels = rasters(&hwc.image());
    assert_eq!((pixels[0][0][0], pixels[0][1][4]), ([0, 8, 16], [216, 224, 232]));
    assert_eq!(rasters(&hwc.permute([2, 0, 1]).image()), pixels);
    assert_eq!(
        rasters(&hwc.unsqueeze(0).expand([2, 2, 5, 3]).image()),
        [pixels[0].clone(), pixels[0].clone()]
    );
    assert_eq!(rasters(&hwc.permute([2, 0, 1]).image().gray()).len(), 3);
}

#[test]
fn a_large_image_is_reduced_unless_asked_otherwise() {
    let x = noise(&[3, 300, 400], 1);
    x.slice(s![.., 150.., 200..]).fill_(1.0);
    let reduced = &rasters(&x.image())[0];
    let (rows, cols) = (reduced.len(), reduced[0].len());
    assert!(
        reduced[rows / 2 + 1..].iter().flat_map(|row| &row[cols / 2 + 1..]).all(|&pixel| pixel == [255; 3])
    );
    assert!(reduced[rows / 2 - 2].iter().all(|&pixel| pixel != [255; 3]));
    assert_has(&text(&x.image()), &["Reduced to"]);
    assert_eq!(rasters(&x.image().full_size())[0].len(), 300);
}

#[test]
fn a_long_line_keeps_its_spike_and_reports_its_gaps() {
    let y = Tensor::zeros([100_000]);
    y.slice(s![31_415]).fill_(9.0);
    y.slice(s![70_000]).fill_(f32::NAN);
    assert_has(&text(&y.plot()), &["y from 0 to 9", "1 point not drawn: NaN or Inf."]);
    let svg = svg(&y.plot());
    let lines: Vec<&str> = svg.split("<polyline").filter(|line| line.contains("#3B8BD9")).collect();
    let heights: std::collections::HashSet<&str> = between(lines[0], ",", " ").into_iter().collect();
    assert_eq!((lines.len(), heights.len()), (2, 2));
}

#[test]
fn a_matrix_or_classes_give_several_series() {
    assert_has(&text(&noise(&[2, 50], 1).named("run").plot()), &["run 0: 50 points", "run 1: 50 points"]);
    let (x, classes) = (Tensor::arange(5), Tensor::new([7, 2, 7, 7, 2]));
    assert_has(&text(&x.scatter_plot(&x).classes(&classes)), &["class 2: 2 points", "class 7: 3 points"]);
}

#[test]
fn a_diff_lists_the_largest_differences() {
    let a = Tensor::new([[1.0, f64::NAN], [3.0, 4.0]]);
    let b = Tensor::new([[1.001, f64::NAN], [3.0, 2.0]]);
    let all = text(&a.diff_with(&b));
    assert_has(&all, &["2 of 4 elements differ"]);
    assert!(all.find("[1, 1]").unwrap() < all.find("[0, 0]").unwrap());
    assert_has(&text(&a.diff_with(&b).tolerance(0.0, 0.01)), &["1 of 4 elements differ"]);
    assert_has(&text(&Tensor::new([i64::MAX]).diff_with(&Tensor::new([i64::MAX - 1]))), &["1 of 1"]);
}

#[test]
fn displays_save_by_extension() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let x = Tensor::new([[0u8, 255], [64, 128]]);

    x.image().save(path("image.PNG")).unwrap();
    assert_eq!(
        decode_png(&std::fs::read(path("image.PNG")).unwrap()),
        [[[0; 3], [255; 3]], [[64; 3], [128; 3]]]
    );
    x.heatmap().save(path("heatmap.png")).unwrap();
    assert_eq!(decode_png(&std::fs::read(path("heatmap.png")).unwrap()).len(), 512);
    for (name, start) in [("plot.svg", "<svg"), ("plot.html", "<!doctype"), ("plot.txt", "Loss")] {
        x.plot().title("Loss").save(path(name)).unwrap();
        let file = std::fs::read_to_string(path(name)).unwrap();
        assert!(file.starts_with(start) && file.contains("Loss"), "{file}");
    }
    for (name, why) in
        [("table.svg", "not a drawing"), ("table.gif", "must end in"), ("no/table.txt", "does not exist")]
    {
        assert_has(&x.table().save(path(name)).unwrap_err().to_string(), &[name, why]);
        assert!(!path(name).exists());
    }
}

#[test]
fn a_plotters_figure_becomes_an_image() {
    let figure = evcxr_figure((90, 60), |root| Ok(root.draw(&Circle::new((9, 9), 5, RED))?));
    assert_has(&svg(&figure), &["<svg width=\"90\"", "<circle"]);
    assert!(!html(&figure).contains("<svg"));
}
