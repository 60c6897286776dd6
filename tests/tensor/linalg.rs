//! Properties of solvers, decompositions and transforms, on sizes and values that the reference table lacks.

use tensorbook::prelude::*;

use crate::assert_refused;

fn random(shape: &[usize], seed: u64) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(seed);
    Tensor::from_fn(shape, |_| rng.f64() - 0.5)
}

#[track_caller]
fn assert_near(actual: &Tensor, expected: &Tensor) {
    let (wide, eps) = (actual.dtype().promote(DType::F64), actual.dtype().finfo().eps);
    let size = expected.abs().max().item::<f64>();
    actual.to(wide).assert_close_with(&expected.to(wide), 0.0, 500.0 * eps * size);
}

#[track_caller]
fn assert_orthonormal(columns: &Tensor) {
    assert_near(&columns.mh().matmul(columns), &Tensor::eye(columns.size(-1)));
}

#[track_caller]
fn check_factors(a: &Tensor) {
    let (u, s, vh) = a.svd();
    assert_near(&(&u * &s).matmul(&vh), a);
    let (full_u, _, full_vh) = a.svd_full();
    let (q, r) = a.qr_complete();
    assert_near(&q.matmul(&r), a);
    assert_eq!(r.triu(0), r);
    [u, vh.mh(), full_u, full_vh, q].iter().for_each(assert_orthonormal);
    let square = a.narrow(0, 0, s.numel()).narrow(1, 0, s.numel());
    let (values, vectors) = square.eig();
    // Both products may be nearly zero, so they are judged beside the matrix.
    assert_near(&(&vectors * values - square.matmul(&vectors) + &square), &square);
    let symmetric = &square + square.mh();
    let (values, vectors) = symmetric.eigh();
    assert_near(&(&vectors * values).matmul(vectors.mh()), &symmetric);
}

#[test]
fn factors_multiply_back_at_any_rank_and_scale() {
    for (seed, shape) in (0..).zip([[7, 7], [40, 9], [5, 23], [2, 2]]) {
        let (a, thin) = (random(&shape, seed), random(&[shape[0], 1], seed));
        let low_rank = &thin * a.select(0, 0) + thin.flip(0) * a.select(0, 1);
        assert_eq!(low_rank.matrix_rank().item::<i64>(), 2);
        for a in [&a, &low_rank, &a.ones_like(), &a.zeros_like(), &a.triu(1), &a.ones_like().triu(0)] {
            [a.clone(), a * 1e200, a * 1e-200].iter().for_each(check_factors);
            [a.clone(), a * 1e30, a * 1e-30].iter().for_each(|a| check_factors(&a.to(DType::F32)));
            check_factors(&Tensor::complex(a, a.flip(0)));
        }
    }
}

/// Large enough for the blocked and recursive routines.
#[test]
fn a_large_matrix() {
    let a = random(&[140, 140], 1);
    check_factors(&a);
    let definite = a.matmul(a.t()) + Tensor::eye(140);
    let factor = definite.cholesky();
    assert_near(&factor.matmul(factor.t()), &definite);
    assert_near(&definite.matmul(definite.solve(&a)), &a);
}

#[test]
fn a_column_of_years_beside_one_of_ones_is_not_lost_in_f32() {
    let years = Tensor::linspace(1990, 2020, 5000);
    let a = Tensor::stack([years.ones_like(), years.clone()], 1);
    let (q, r) = a.qr();
    assert_near(&q.matmul(r), &a);
    // NumPy's value, in double precision.
    assert!((a.svdvals().get::<f64>(1) - 0.305_481).abs() < 1e-4, "{}", a.svdvals());
    a.lstsq(years * 0.5 - 900).assert_close_with(&Tensor::new([-900.0, 0.5]), 1e-4, 0.0);
}

#[test]
fn least_squares_with_many_solutions_gives_the_shortest() {
    Tensor::ones([3, 2]).lstsq(Tensor::new([1.0f32, 2.0, 3.0])).assert_close(Tensor::ones([2]));
    assert_eq!(Tensor::ones([0, 2]).lstsq(Tensor::ones([0])), Tensor::zeros([2]));
}

#[test]
fn singular_and_non_finite_matrices_are_refused() {
    let counted = Tensor::arange_step(1, 10, 1).reshape([3, 3]);
    for a in [
        Tensor::ones([2, 2]),
        Tensor::full([3, 3], 49.0),
        counted.to(DType::F64),
        counted,
        Tensor::zeros([1, 1]),
    ] {
        assert_refused(&["inverse", "singular", "pinv"], || a.inverse());
        assert_refused(&["solve", "singular"], || a.solve(&a));
    }
    let badly_scaled = Tensor::new([[1e-100, 1e-100], [1e100, 2e100]]);
    badly_scaled.inverse().assert_close_with(&Tensor::new([[2e100, -1e-100], [-1e100, 1e-100]]), 1e-14, 0.0);
    assert_refused(&["cholesky", "not positive definite"], || Tensor::ones([2, 2]).cholesky());
    assert_refused(&["inverse", "[2, 3]", "not square"], || Tensor::ones([2, 3]).inverse());
    assert_refused(&["solve", "2 rows"], || Tensor::eye(2).solve(Tensor::ones([3])));

    let ops: [fn(&Tensor) -> Tensor; 9] = [
        Tensor::inverse,
        Tensor::det,
        Tensor::cholesky,
        Tensor::svdvals,
        Tensor::eigvalsh,
        Tensor::eigvals,
        Tensor::pinv,
        |a| a.qr().0,
        |a| a.lstsq(Tensor::ones([2])),
    ];
    for bad in [f32::NAN, f32::NEG_INFINITY] {
        let batch = Tensor::eye(2).repeat([2, 300, 1, 1]);
        batch.slice(s![1, 7.., 1, 0]).fill_(bad);
        for op in ops {
            assert_refused(&["matrix [1, 7] of f32 [2, 300, 2, 2]", "NaN or infinity"], || op(&batch));
        }
    }
}

#[test]
fn determinants_of_singular_and_extreme_matrices() {
    let a = Tensor::new([[1.0, 2.0], [2.0, 4.0]]).with_grad();
    a.det().backward();
    assert_eq!(a.det().item::<f64>(), 0.0);
    a.grad().unwrap().assert_close(Tensor::new([[4.0, -2.0], [-2.0, 1.0]]));
    let (sign, log) = Tensor::zeros([3, 3]).slogdet();
    assert_eq!((sign.item::<f32>(), log.item::<f32>()), (0.0, f32::NEG_INFINITY));
    Tensor::new([1e200, 1e200, -1e-200, 1e-200]).diag().det().assert_close(Tensor::new(-1.0));
}

#[test]
fn distances_of_a_set_to_itself() {
    let points = (random(&[60, 5], 2) + 1000).to(DType::F32).with_grad();
    let distances = points.cdist(&points);
    assert_eq!(distances.diag(), Tensor::zeros([60]));
    distances.assert_close_with(&(points.unsqueeze(1) - &points).norm_dim(-1), 1e-4, 0.0);
    distances.sum().backward();
    assert!(points.grad().unwrap().isfinite().all().item::<bool>());
    let spoilt = points.detach().clone();
    spoilt.select(0, 3).fill_(f32::NAN);
    assert_eq!(points.cdist(spoilt).isnan().sum().item::<i64>(), 60);
}

#[test]
fn transforms_of_any_length_invert_and_keep_energy() {
    for len in (1..40).chain([97, 1000, 4099]) {
        let x = random(&[if len < 1000 { 3 } else { 40 }, len], len as u64);
        assert_near(&x.rfft(-1).irfft(len, -1), &x);
        assert_near(&x.fft(-1).narrow(-1, 0, len / 2 + 1), &x.rfft(-1));
        assert_near(&x.fft_with(-1, -1, FftNorm::Ortho).norm(), &x.norm());
    }
    assert_eq!(*Tensor::ones([0, 4]).rfft(-1).shape(), [0, 3]);
    assert!(Tensor::new([1.0, f64::NAN, 2.0]).fft(0).isnan().all().item::<bool>());
    assert_refused(&["fft", "positive length"], || Tensor::ones([0]).fft(0));
    assert_refused(&["rfft", "not real"], || Tensor::ones([2]).fft(0).rfft(0));
}

#[test]
fn a_device_tensor_goes_through_the_host_and_comes_back() {
    let a = random(&[4, 4], 3).to(Device::Sim(0));
    let mut results = Vec::new();
    let shown = timeline(|| results.extend([a.inverse(), a.rfft(-1)])).to_string();
    assert!(results.iter().all(|result| result.device() == Device::Sim(0)));
    assert_eq!(results[1], a.to(Device::Cpu).rfft(-1));
    assert_eq!(
        (shown.matches("download 128 B").count(), shown.matches("default  upload").count()),
        (2, 2),
        "{shown}"
    );
}
