//! Products, convolution and attention in seeded random sizes, which reach each edge of their tiles and blocks.
//!
//! Inputs are small whole numbers where they can be, so that every order of summing gives the same bits.

use fastrand::Rng;
use tensorbook::prelude::*;

use super::oracle::pytorch;
use super::{same, weighted_sum};

fn integers(shape: &[usize], rng: &mut Rng) -> Tensor {
    let values: Vec<f32> = (0..shape.iter().product()).map(|_| rng.i8(-4..5).into()).collect();
    Tensor::from_vec(values, shape).to(crate::device())
}

fn fractions(shape: &[usize], rng: &mut Rng) -> Tensor {
    Tensor::from_vec((0..shape.iter().product()).map(|_| 2.0 * rng.f32() - 1.0).collect(), shape)
        .to(crate::device())
}

/// Compares a value and its gradients with PyTorch's in `f64`. `tolerance` is as for [`same`].
#[track_caller]
fn compare(inputs: &[Tensor], theirs: &str, tolerance: f64, ours: impl Fn(&[Tensor]) -> Tensor) {
    let doubles: Vec<_> = inputs.iter().map(|input| input.to(Device::Cpu).to(DType::F64)).collect();
    let leaves: Vec<_> = inputs.iter().map(Tensor::with_grad).collect();
    let result = ours(&leaves);
    weighted_sum(&result).backward();
    assert!(result == ours(inputs), "{theirs}: recording changes the result");
    let results = [result].into_iter().chain(leaves.iter().map(|leaf| leaf.grad().unwrap()));
    for (at, (actual, expected)) in results.zip(pytorch(theirs, &doubles, 1).unwrap()).enumerate() {
        if let Err(why) = same(&actual.to(DType::F64), &expected, tolerance) {
            let shapes: Vec<_> = inputs.iter().map(Tensor::shape).collect();
            panic!("{theirs} on {} {shapes:?}, result {at}: {why}", actual.dtype());
        }
    }
}

#[test]
fn products_of_many_sizes() {
    let rng = &mut Rng::with_seed(4);
    let mut cases: Vec<[usize; 3]> = Vec::new();
    for _ in 0..200 {
        let mut sizes =
            [(); 3].map(|()| [rng.usize(1..5), rng.usize(5..30), rng.usize(30..90)][rng.usize(..3)]);
        sizes[rng.usize(..3)] *= rng.usize(1..8);
        cases.push(sizes);
    }
    // Several panels in depth and across, and a run too long for one sum. Each comes once for each dtype.
    cases.extend(
        [[14, 3202, 50], [15, 64, 2100], [13, 64, 300], [2, 16500, 3]]
            .into_iter()
            .flat_map(|sizes| [sizes; 4]),
    );
    for (number, [rows, depth, cols]) in cases.into_iter().enumerate() {
        let dtype = [DType::F32, DType::F64, DType::BF16, DType::F16][number % 4];
        let mut matrix = |rows: usize, cols: usize, is_large_weight: bool| {
            let (margin, is_transposed) = (rng.usize(..3), rng.bool() || is_large_weight);
            let values = integers(&[rows + margin, cols + margin], rng).to(dtype);
            let values = if is_transposed { values.t().contiguous().t() } else { values };
            values.slice(s![margin.., margin..])
        };
        let (a, b) = (matrix(rows, depth, false), matrix(depth, cols, depth * cols > 100_000));
        let expected = pytorch("(a.float() @ b.float()).to(a.dtype)", &[a.clone(), b.clone()], 0).unwrap();
        assert!(a.matmul(&b) == expected[0], "{dtype} {:?} x {:?}", a.layout(), b.layout());
    }
}

#[test]
fn convolutions_of_many_sizes() {
    let rng = &mut Rng::with_seed(5);
    for number in 0..60 {
        let groups = [1, 1, rng.usize(2..5)][number % 3];
        let [inputs, outputs] = if number % 4 == 0 { [1, 1] } else { [rng.usize(1..6), rng.usize(1..15)] };
        let [mut kernel, mut stride, mut dilation] = [5, 4, 3].map(|end| [(); 2].map(|()| rng.usize(1..end)));
        if number % 8 == 4 {
            // The depthwise windows that have loops of their own.
            let (size, step) = [(3, 1), (3, 2), (5, 1), (7, 1)][number / 8 % 4];
            (kernel, stride, dilation) = ([size; 2], [step; 2], [1; 2]);
        }
        let padding = [(); 2].map(|()| rng.usize(..4));
        let size = |axis: usize, extra: usize| dilation[axis] * (kernel[axis] - 1) + 1 + extra;
        let shape = [rng.usize(1..4), groups * inputs, size(0, rng.usize(..20)), size(1, rng.usize(..40))];
        let dtype = if number % 5 == 0 { DType::F64 } else { DType::F32 };
        let weight = integers(&[groups * outputs, inputs, kernel[0], kernel[1]], rng).to(dtype);
        let theirs = format!("F.conv2d(a, b, None, {stride:?}, {padding:?}, {dilation:?}, {groups})");
        let ours = |x: &[Tensor]| x[0].conv2d_with(&x[1], None, stride, padding, dilation, groups);
        let inputs = [integers(&shape, rng).to(dtype), weight];
        compare(&inputs, &theirs, 0.0, ours);
        let halves = inputs.each_ref().map(|input| input.to(DType::BF16));
        assert!(ours(&halves) == ours(&inputs).to(DType::BF16), "{theirs} on bf16 {shape:?}");
    }
    // Several bands, several chunks of channels, and outputs that are shared between threads.
    for (shape, outputs) in [([2, 3, 70, 150], 4), ([3, 170, 13, 13], 3), ([1, 40, 19, 19], 70)] {
        let inputs = [integers(&shape, rng), integers(&[outputs, shape[1], 3, 3], rng)];
        compare(&inputs, "F.conv2d(a, b, None, 2, 1)", 0.0, |x| x[0].conv2d(&x[1], None, 2, 1));
    }
    let signal = [integers(&[2, 3, 2500], rng), integers(&[4, 3, 3], rng)];
    compare(&signal, "F.conv1d(a, b, None, 1, 5, 300)", 0.0, |x| x[0].conv1d_with(&x[1], None, 1, 5, 300, 1));
}

/// The tolerance is what docs/numerics.md promises.
#[test]
fn winograd_convolutions() {
    let rng = &mut Rng::with_seed(6);
    let cases = [
        ([1, 16, 5, 3], 16, 1),
        ([2, 70, 7, 9], 67, 0),
        ([3, 17, 30, 21], 20, 1),
        ([1, 19, 33, 40], 16, 3),
        ([66, 183, 3, 3], 181, 1),
    ];
    for (shape, outputs, padding) in cases {
        let inputs = [fractions(&shape, rng), fractions(&[outputs, shape[1], 3, 3], rng)];
        let theirs = format!("F.conv2d(a, b, None, 1, {padding})");
        compare(&inputs, &theirs, 5e-5, |x| x[0].conv2d(&x[1], None, 1, padding));
    }
}

#[test]
fn an_infinity_stays_in_its_own_windows() {
    let rng = &mut Rng::with_seed(7);
    let (images, weight) = (fractions(&[1, 16, 8, 8], rng), fractions(&[16, 16, 3, 3], rng));
    images.slice(s![0, 3, 2, 5]).fill_(f32::INFINITY);
    let result = images.conv2d(&weight, None, 1, 1);
    assert_eq!(result.isinf().sum().item::<usize>(), 16 * 9);
    same(
        &result,
        &pytorch("F.conv2d(a.double(), b.double(), None, 1, 1).float()", &[images, weight], 0).unwrap()[0],
        0.0,
    )
    .unwrap();
}

#[test]
fn pooling_of_many_sizes() {
    let rng = &mut Rng::with_seed(8);
    for _ in 0..24 {
        let [size, stride] = [6, 5].map(|end| [(); 2].map(|()| rng.usize(1..end)));
        let padding = size.map(|size| rng.usize(..=size / 2));
        let images = integers(&[1, 2, size[0] + rng.usize(..12), size[1] + rng.usize(..70)], rng);
        let images = [images.to([DType::F32, DType::F64][rng.usize(..2)])];
        let settings = format!("(a, {size:?}, {stride:?}, {padding:?})");
        compare(&images, &format!("F.max_pool2d{settings}"), 0.0, |x| {
            x[0].max_pool2d_with(size, stride, padding)
        });
        compare(&images, &format!("F.avg_pool2d{settings}"), 1e-6, |x| {
            x[0].avg_pool2d_with(size, stride, padding)
        });
    }
}

#[test]
fn attention_over_several_blocks() {
    let rng = &mut Rng::with_seed(9);
    for (queries, keys, is_causal) in [(150, 150, true), (70, 210, false), (130, 100, true)] {
        let shapes = [[2, queries, 9], [2, keys, 9], [2, keys, 18]];
        let inputs = shapes.map(|shape| fractions(&shape, rng) * 3);
        let theirs = format!("attention(a, b, c, is_causal={})", if is_causal { "True" } else { "False" });
        compare(&inputs, &theirs, 2e-5, |x| x[0].scaled_dot_product_attention(&x[1], &x[2], None, is_causal));
    }
    // The first block of keys is hidden from every query, and all keys from the first queries.
    let inputs = [20, 200, 200].map(|rows| fractions(&[1, rows, 4], rng));
    let mask = Tensor::ones([20, 200]).tril(190).triu(120).flip(0).gt(0).to(crate::device());
    mask.narrow(0, 0, 3).fill_(false);
    let theirs =
        "m = torch.ones(20, 200).tril(190).triu(120).flip(0) > 0; m[:3] = False\nattention(a, b, c, m)";
    compare(&inputs, theirs, 2e-5, |x| x[0].scaled_dot_product_attention(&x[1], &x[2], &mask, false));
}
