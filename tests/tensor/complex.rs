//! Complex tensors as memory and as values, and the limits of dtypes.

use tensorbook::prelude::*;

use crate::assert_refused;

#[test]
fn copies_move_whole_elements_in_any_layout() {
    let number = |row: usize, col: usize| Complex::new(row as f64, col as f64);
    for dtype in [DType::C64, DType::C128] {
        for [rows, cols] in [[3, 5], [40, 2100], [2100, 9]] {
            let z = Tensor::from_fn([rows, cols], |at| number(at[0], at[1])).to(dtype).to(crate::device());
            let expected: Vec<_> =
                (0..cols * rows).map(|at| number(at % rows, cols - 1 - at / rows)).collect();
            assert!(z.flip(1).t().contiguous().to_vec::<Complex<f64>>() == expected);
            assert!(z.t().contiguous().flip(0).to_vec::<Complex<f64>>() == expected);
        }
    }
}

#[test]
fn parts_are_views() {
    let z = Tensor::zeros([2, 3]).to(DType::C64);
    z.t().imag().select(0, 1).fill_(5);
    z.select(0, 0).real().add_(1);
    z.slice(s![1, 2]).fill_(Complex::new(7.0, -7.0));
    assert_eq!(z.view_as_real().to_vec::<i64>(), [1, 0, 1, 5, 1, 0, 0, 0, 0, 5, 7, -7]);
    assert!(z.t().view_as_real().view_as_complex().shares_storage(&z));
}

#[test]
fn lists_and_masks_move_whole_elements() {
    for (dtype, len) in [(DType::C64, 4), (DType::C128, 4), (DType::C128, 9000)] {
        let z = Tensor::complex(Tensor::arange(len), Tensor::arange(len) * -2).to(dtype);
        z.index_put_(s![[0, -1]], Complex::new(7.0, 8.0));
        z.index_put_(s![&z.real().eq(1)], 5);
        z.index_add_(0, Tensor::new([2]), z.narrow(0, 0, 1).clone());
        assert_eq!(z.index(s![[-1, 1, 2]]).view_as_real().to_vec::<i64>(), [7, 8, 5, 0, 9, 4]);
        assert_eq!(z.index(s![&z.ne(0)]), z);
        assert_eq!(z.repeat_interleave(2, 0).slice(s![1..;2]), z);
        assert_eq!(z.count_nonzero().item::<i32>(), len);
        assert_eq!(z.narrow(0, 0, 2).cumprod(0).view_as_real().to_vec::<i64>(), [7, 8, 35, 40]);
    }
}

#[test]
fn no_imaginary_part_is_dropped_in_silence() {
    let z = Tensor::new([Complex::new(1.0, 2.0)]);
    let mistakes: [fn(&Tensor); 13] = [
        |z| _ = z.median(),
        |z| _ = z.unique(),
        |z| _ = z.cummax(0),
        |z| _ = z.to(DType::F64),
        |z| _ = z.to_vec::<f64>(),
        |z| _ = z.item::<f64>(),
        |z| _ = z.real().copy_(z),
        |z| _ = z.max(),
        |z| _ = z.sort(0),
        |z| _ = z.lt(0),
        |z| _ = z.floor(),
        |z| _ = z.softmax(0),
        |z| z.with_grad().sum().backward(),
    ];
    mistakes.iter().for_each(|mistake| assert_refused(&["real()"], || mistake(&z)));
    assert_refused(&["cannot hold"], || Tensor::ones([1]).mul_(&z));
    assert_refused(&["cannot hold"], || Tensor::ones([1]).fill_(Complex::new(0.0, 1.0)));
    assert_ne!(z, z.conj());
    assert_refused(&["1.0+2.0i where 1.0-2.0i"], || z.assert_close(z.conj()));
}

#[test]
fn extreme_values_do_not_overflow_on_the_way() {
    for scale in [1e30, 1e-30] {
        let z = Tensor::new(Complex::<f32>::new(3.0 * scale, 4.0 * scale));
        (z.abs() / scale).assert_close(Tensor::new(5f32));
        (&z / z.conj()).assert_close(Tensor::new(Complex::new(-0.28f32, 0.96)));
        (z.sqrt() / scale.sqrt()).assert_close(Tensor::new(Complex::new(2f32, 1.0)));
    }
    let (huge, edges) =
        (Tensor::new(1e300), Tensor::new([Complex::new(-4.0, 0.0), Complex::new(-4.0, -0.0)]));
    Tensor::stack([huge.asinh(), huge.acosh()], 0).assert_close(Tensor::new([691.468_675_078_773_6; 2]));
    assert_eq!(edges.sqrt().imag().to_vec::<f64>(), [2.0, -2.0]);
    let gapped = Tensor::new([Complex::new(1.0, f64::NAN), Complex::new(2.0, 3.0)]);
    assert_eq!(gapped.nanmean().item::<Complex<f64>>(), Complex::new(2.0, 3.0));
    assert_eq!(huge.round_decimals(20), huge);
    assert_eq!(
        Tensor::new([15, 25, -35, i64::MAX - 4]).round_decimals(-1).to_vec::<i64>(),
        [20, 20, -40, i64::MAX - 7]
    );
}

#[test]
fn limits_and_promotion_of_dtypes() {
    use DType::*;
    assert_eq!((F16.finfo().max, BF16.finfo().eps, C64.finfo().bits), (65504.0, 0.0078125, 32));
    assert_eq!((I8.iinfo().min, U8.iinfo().max, I64.iinfo().max), (-128, 255, i64::MAX));
    assert_eq!([F64.promote(C64), I64.promote(C64), C64.promote(C128)], [C128, C64, C128]);
    assert_eq!(
        [F32, F64, I8].map(|dtype| Tensor::ones([1]).to(dtype).result_type(Complex::new(0.0, 1.0))),
        [C64, C128, C64]
    );
    assert_eq!(
        [F64.can_cast(F16), F32.can_cast(I64), C64.can_cast(F64), Bool.can_cast(U8)],
        [true, false, false, true]
    );
}
