//! What holds for every display of every tensor: bounded, repeatable, and safe with any text.

use tensorbook::prelude::*;

use crate::support::*;

fn displays(x: &Tensor) -> Vec<Box<dyn Show + '_>> {
    let mut all: Vec<Box<dyn Show>> = vec![Box::new(x), Box::new(x.table()), Box::new(x.heatmap())];
    all.extend([Box::new(x.hist()) as _, Box::new(x.explain().with(x)) as _, Box::new([x; 8]) as _]);
    if x.numel() <= 100_000 {
        let flat = x.flatten();
        all.extend([Box::new(flat.plot()) as _, Box::new(flat.plot().log_x().log_y()) as _]);
        all.extend([
            Box::new(x.scatter_plot(&flat.flip(0))) as _,
            Box::new(x.diff_with(&x.zeros_like())) as _,
        ]);
    }
    if matches!(x.ndim(), 2 | 3) {
        all.push(Box::new(x.image()));
    }
    all
}

fn check_all(tensors: impl IntoIterator<Item = Tensor>) {
    for x in tensors {
        for (place, display) in displays(&x).iter().enumerate() {
            let bundle = display.show();
            let size = bundle.get("text/html").unwrap().len();
            assert!(size < 100_000, "display {place} of {:?} takes {size} bytes", x.shape());
            assert_eq!(bundle, display.show());
        }
    }
}

#[test]
fn any_shape_is_small_and_repeatable() {
    let shapes: [&[usize]; 13] = [
        &[],
        &[0],
        &[3, 0, 2],
        &[1, 1],
        &[90_000],
        &[1, 5000],
        &[5000, 1],
        &[256, 256],
        &[20, 20],
        &[40, 40, 40],
        &[3000, 2, 2],
        &[2; 14],
        &[1; 30],
    ];
    check_all(shapes.map(|shape| noise(shape, 1)));
}

#[test]
fn any_broadcast_is_small_and_repeatable() {
    check_all([noise(&[300], 1).expand([1_000_000_000, 300]), Tensor::ones([1]).expand(vec![2; 50])]);
}

#[test]
fn any_values_are_small_and_repeatable() {
    let rows = [
        [f64::NAN; 3],
        [f64::INFINITY, f64::NEG_INFINITY, 0.0],
        [f64::MAX, f64::MIN, 1.0],
        [f64::MAX; 3],
        [5e-324, 1e-323, 0.0],
        [1e-300, 1.0, 1e300],
        [1.0, 1.0 + f64::EPSILON, 1.0],
        [-2.0; 3],
    ];
    check_all(rows.map(|row| Tensor::new([row])));
    check_all([Tensor::new([[i64::MIN, i64::MAX]]), Tensor::new([i64::MAX, i64::MAX - 1])]);
    let dtypes = [DType::Bool, DType::U8, DType::I8, DType::I16, DType::I32, DType::F16, DType::BF16];
    check_all(dtypes.map(|dtype| Tensor::arange(900).reshape([30, 30]).to(dtype)));
}

#[test]
fn many_displays_share_the_limit() {
    let x = noise(&[3000], 1);
    assert!(html(&(0..40).map(|_| x.plot()).collect::<Vec<_>>()).len() < 100_000);
    assert!(html(&(0..40).map(|_| vec![x.hist(), x.hist()]).collect::<Vec<_>>()).len() < 100_000);
}

#[test]
fn a_small_tensor_has_a_small_card() {
    let x = noise(&[2, 3], 1).to(DType::F64).named("weights");
    assert!(html(&x).len() < 4000);
}

#[test]
fn long_labels_stay_within_the_limit() {
    let labels = || (0..300).map(|index| format!("{index}{}", "語<".repeat(500)));
    let x = noise(&[300, 300], 1);
    for card in [x.heatmap(), x.table()] {
        assert!(
            html(&card.row_labels(labels()).col_labels(labels()).title("é".repeat(99_999))).len() < 100_000
        );
    }
}

#[test]
fn names_and_labels_stay_text() {
    const TEXT: &str = "<u x=\"'\">&\u{1b}";
    let x = Tensor::ones([1, 1]).named(TEXT);
    let all: [Box<dyn Show>; 8] = [
        Box::new(&x),
        Box::new(x.table().title(TEXT).row_labels([TEXT]).col_labels([TEXT])),
        Box::new(x.explain()),
        Box::new(x.diff_with(&Tensor::zeros([1, 1]).named("zero"))),
        Box::new(vec![(TEXT, x.clone())]),
        Box::new(x.heatmap().row_labels([TEXT]).col_labels([TEXT])),
        Box::new(x.image().labels([TEXT])),
        Box::new(x.plot().x_label(TEXT).y_label(TEXT).title(TEXT)),
    ];
    let markups =
        all.iter().map(|display| html(&**display)).chain(all[5..].iter().map(|display| svg(&**display)));
    for markup in markups {
        assert!(
            markup.contains("&lt;u x=") && !markup.contains("<u") && !markup.contains('\u{1b}'),
            "{markup}"
        );
    }
}
