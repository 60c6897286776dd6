//! `Display` and `Debug`. Print options are global, so their test is a doctest, which has its own process.

use tensorbook::prelude::*;

fn values(tensor: &Tensor) -> String {
    let text = tensor.to_string();
    text[text.find("\n[").unwrap() + 1..].to_owned()
}

#[test]
fn prints_the_facts_above_aligned_columns() {
    let x = Tensor::new([[1.0f32, -20.5], [300.0, 4.0]]).named("x");
    let expected = "x: f32 [2, 2] on cpu, contiguous\n\
                    strides [2, 1], offset 0, size 16 B, storage 16 B\n\
                    min -20.5, max 300, mean 71.12, std 153  ▅█▁▁▁▁▁▁▁▁▁▁▁▁▁▅\n\
                    [[  1.0, -20.5],\n [300.0,   4.0]]";
    assert_eq!(x.to_string(), expected);
}

#[test]
fn numbers_get_the_digits_they_need() {
    assert_eq!(values(&Tensor::new([0.25f32, 1.0])), "[0.25, 1.00]");
    assert_eq!(values(&Tensor::new([1.0f32 / 3.0, 1e-9])), "[0.3333, 1.0e-9]");
    assert_eq!(values(&Tensor::new([1.5e-7, 0.0])), "[1.500e-7,      0.0]");
    assert_eq!(values(&Tensor::new([123_456.79f32, 1.0])), "[123456.8,      1.0]");
}

#[test]
fn a_large_tensor_keeps_its_edges() {
    assert_eq!(values(&Tensor::arange(2000)), "[   0,    1,    2, ..., 1997, 1998, 1999]");
    assert_eq!(values(&Tensor::arange(4).reshape([2, 1, 2])), "[0, :, :]\n[[0, 1]]\n[1, :, :]\n[[2, 3]]");
}

#[test]
fn a_scalar_prints_as_a_number() {
    let loss = Tensor::new(-0.126f32);
    assert_eq!(format!("{loss} {loss:.2} [{loss:7.1}] [{loss:<7.1}]"), "-0.126 -0.13 [   -0.1] [-0.1   ]");
}

#[test]
fn debug_is_one_line() {
    assert_eq!(
        format!("{:?}", Tensor::arange(4).reshape([2, 2]).t()),
        "Tensor([[0, 2], [1, 3]], i64 [2, 2])"
    );
    assert!(format!("{:?}", Tensor::zeros([1]).expand(vec![2; 40])).len() < 20_000);
}

#[test]
fn wide_labels_keep_columns_aligned() {
    let table = Tensor::new([[1, 2], [3, 4]]).table().row_labels(["猫猫", "a"]).col_labels(["x", "犬"]);
    assert!(table.to_string().ends_with("      x  犬\n猫猫  1   2\na     3   4"), "{table}");
}
