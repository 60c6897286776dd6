//! Each kind of kernel against the CPU, at sizes that cross packs, warps, tiles, blocks and pieces.
//!
//! The table of ops checks what ops mean. Its tensors are too small to check how the work is divided.

use tensorbook::prelude::*;

use crate::device;

/// Whole numbers with many ties, whose sums are exact in any order.
fn values(shape: &[usize], dtype: DType) -> Tensor {
    let positions = Tensor::arange(shape.iter().product::<usize>());
    (&positions * &positions * 7919 + &positions).remainder(101).remainder(23).reshape(shape).to(dtype)
}

/// The same elements dense, misaligned, stepped, reversed and with the axes in the opposite order.
fn layouts(x: &Tensor) -> Vec<Tensor> {
    let reversed: Vec<_> = (0..x.ndim()).rev().collect();
    vec![
        x.shallow_clone(),
        Tensor::cat([&x.narrow(-1, 0, 1), x], -1).narrow(-1, 1, x.size(-1)),
        Tensor::stack([x, x], -1).select(-1, 1),
        x.flip(-1).contiguous().flip(-1),
        x.permute(&*reversed).contiguous().permute(&*reversed),
    ]
}

/// Checks that `op` gives exactly what it does on the CPU, in every layout.
#[track_caller]
fn check(device: Device, x: &Tensor, op: impl Fn(&Tensor) -> Tensor) {
    let expected = op(x);
    for view in layouts(x) {
        let moved = view.storage().to(device).as_strided(view.shape(), view.strides(), view.offset());
        let actual = op(&moved);
        assert_eq!((actual.device(), actual.dtype()), (device, expected.dtype()));
        let bits =
            |tensor: &Tensor| tensor.to_vec::<f64>().into_iter().map(|value| format!("{:?}", value + 0.0));
        let (subject, differs) =
            (view.layout(), bits(&actual).zip(bits(&expected)).position(|(a, b)| a != b));
        assert_eq!((actual.shape(), differs), (expected.shape(), None), "{} {subject:?}", x.dtype());
    }
}

const SHAPES: [&[usize]; 8] =
    [&[1], &[20_011], &[3, 4099], &[4099, 3], &[67, 130], &[256, 16], &[5, 33, 70], &[2, 3, 2, 3, 2, 5]];

#[test]
fn copies_and_formulas() {
    let (device, _turn) = device();
    for (shape, dtype) in SHAPES
        .into_iter()
        .flat_map(|shape| [DType::U8, DType::F16, DType::F32, DType::I64].map(|dtype| (shape, dtype)))
    {
        let x = values(shape, dtype);
        check(device, &x, |x| x.flatten().clone());
        check(device, &x, |x| {
            x.transpose(0, -1).zeros_like().contiguous().to(DType::F32).copy_(x.transpose(0, -1))
        });
        check(device, &x, |x| x * x.narrow(0, 0, 1) + x.narrow(-1, 0, 1) + 3);
        check(device, &x, |x| x.clone().narrow(-1, 0, x.size(-1).div_ceil(2)).add_(1));
    }
}

#[test]
fn conversions_between_all_dtypes() {
    let (device, _turn) = device();
    let awkward =
        [0.0, -0.0, 0.5, -1.5, 255.9, -129.0, 257.0, 65519.9, 65520.0, 1e-7, 3e9, -1e19, 1e39, f64::NAN];
    for from in DType::REAL {
        let x = Tensor::new(awkward).to(from);
        for to in DType::REAL {
            let (actual, expected) = (x.to(device).to(to).to_vec::<f64>(), x.to(to).to_vec::<f64>());
            assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{from} to {to}");
        }
    }
}

#[test]
fn reductions() {
    let (device, _turn) = device();
    for shape in SHAPES {
        let x = values(shape, DType::F32);
        let with_nans = x.masked_fill(&x.eq(22), f32::NAN);
        check(device, &x, Tensor::sum);
        check(device, &x, Tensor::argmax);
        check(device, &x, |x| x.sum_dim((0..x.ndim()).step_by(2).collect::<Vec<_>>()));
        for dim in [0, -1] {
            check(device, &x, |x| x.sum_dim(dim));
            check(device, &x.to(DType::U8), |x| x.sum_dim(dim));
            check(device, &x, |x| x.argmin_dim(dim));
            check(device, &with_nans, |x| x.argmax_dim(dim));
            check(device, &(&with_nans - 50.0), |x| x.max_dim(dim));
        }
    }
}

#[test]
fn a_long_sum_stays_accurate() {
    let (device, _turn) = device();
    let tenths = Tensor::new(0.1f32).to(device).expand([3_000_000]);
    assert!((tenths.sum().item::<f64>() - 300_000.0).abs() < 0.2);
}

#[test]
fn running_sums_and_sorting() {
    let (device, _turn) = device();
    for shape in SHAPES {
        let x = values(shape, DType::F32);
        let with_nans = x.masked_fill(&x.eq(22), f32::NAN);
        for dim in [0, -1] {
            check(device, &x, |x| x.cumsum(dim));
        }
        check(device, &x.to(DType::I64), |x| x.cumsum(x.ndim() / 2));
        for op in [|x: &Tensor| x.argsort(-1), |x: &Tensor| x.topk(x.size(0).div_ceil(3), 0).1] {
            assert_eq!(op(&with_nans.to(device)).to(Device::Cpu), op(&with_nans), "{shape:?}");
        }
    }
}

#[test]
fn gathers_and_scatters_with_repeated_indices() {
    let (device, _turn) = device();
    for shape in SHAPES {
        for dim in [0, -1] {
            let x = values(shape, DType::F32);
            let index = |x: &Tensor| values(shape, DType::I64).flip(0).remainder(x.size(dim)).to(x.device());
            check(device, &x, |x| x.gather(dim, index(x)));
            check(device, &x, |x| x.scatter(dim, &index(x), x.flip(-1)));
            check(device, &x, |x| x.scatter_add(dim, &index(x), x));
        }
    }
}

#[test]
fn matrix_products() {
    let (device, _turn) = device();
    let pairs: [[&[usize]; 2]; 6] = [
        [&[33, 17], &[17, 9]],
        [&[1, 17], &[17, 1]],
        [&[7, 1], &[1, 5]],
        [&[17], &[4, 17, 6]],
        [&[4, 5, 7], &[4, 7, 3]],
        [&[2, 1, 5, 7], &[3, 7, 4]],
    ];
    for ([left, right], dtype) in pairs.into_iter().flat_map(|pair| {
        [DType::F16, DType::BF16, DType::F32, DType::F64, DType::I64].map(|dtype| (pair, dtype))
    }) {
        let (left, right) = (values(left, dtype), values(right, dtype));
        check(device, &left, |left| left.flip(0).matmul(right.to(left.device())));
        check(device, &right, |right| left.to(right.device()).matmul(right));
    }
}

#[test]
fn a_seed_gives_the_numbers_that_it_gives_on_the_cpu() {
    let (device, _turn) = device();
    for dtype in [DType::F16, DType::F32, DType::F64] {
        let draw = |device| {
            let like = Tensor::zeros([1001]).to(dtype).to(device);
            manual_seed(5);
            [
                like.rand_like(),
                like.randn_like(),
                like.randint_like(-3, 1000),
                (&like + 3).dropout(0.25, true),
            ]
            .map(|drawn| drawn.to(Device::Cpu))
        };
        let ([uniform, normal, integers, dropped], expected) = (draw(device), draw(Device::Cpu));
        assert_eq!([&uniform, &integers, &dropped], [&expected[0], &expected[2], &expected[3]]);
        let tolerance = if dtype == DType::F16 { 4e-3 } else { 1e-5 };
        assert!((normal - &expected[1]).abs().max().item::<f64>() < tolerance);
    }
}
