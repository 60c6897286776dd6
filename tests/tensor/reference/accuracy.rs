//! Measures each maths function in units in the last place, against PyTorch in `f64` and against mpmath.
//!
//! `cargo test --release -p tensorbook --test tensor accuracy -- --nocapture` prints the table.

use fastrand::Rng;
use tensorbook::prelude::*;

use super::oracle::pytorch;

struct Function {
    ours: fn(&Tensor) -> Tensor,
    /// In mpmath, of `x`.
    exact: &'static str,
    /// In PyTorch, of the `f64` tensor `a`.
    double: &'static str,
    /// Most samples are from here; the others have any size.
    range: (f64, f64),
    /// The errors allowed in `f32` and `f64`.
    bounds: [f64; 2],
}

macro_rules! functions {
    ($($name:ident($($argument:expr)?) $range:expr, $bounds:expr $(, $exact:literal)?;)*) => {
        [$(Function {
            ours: |x| x.$name($($argument)?),
            exact: [$($exact,)? concat!("mp.", stringify!($name), "(x)")][0],
            double: concat!("a.", stringify!($name), "(", $(stringify!($argument),)? ")"),
            range: $range,
            bounds: $bounds,
        }),*]
    };
}

const FUNCTIONS: [Function; 20] = functions! {
    exp() (-105.0, 90.0), [1.1, 1.1];
    expm1() (-3.0, 3.0), [2.0, 2.0];
    log() (0.0, 3.0), [1.5, 1.5];
    log2() (0.0, 3.0), [2.0, 2.0], "mp.log(x, 2)";
    log10() (0.0, 3.0), [2.5, 2.5];
    log1p() (-1.0, 3.0), [2.0, 2.0];
    sqrt() (0.0, 4.0), [0.5, 0.5];
    rsqrt() (0.0, 4.0), [1.5, 1.5], "1 / mp.sqrt(x)";
    pow(1.7) (0.0, 4.0), [1.0, 1.0], "x ** mp.mpf(float(torch.tensor(1.7, dtype=a.dtype)))";
    sin() (-100.0, 100.0), [1.6, 1.6];
    cos() (-100.0, 100.0), [1.6, 1.6];
    tan() (-100.0, 100.0), [3.5, 3.5];
    asin() (-1.0, 1.0), [3.5, 3.5];
    acos() (-1.0, 1.0), [3.5, 3.5];
    atan() (-4.0, 4.0), [2.0, 2.0];
    sinh() (-5.0, 5.0), [4.0, 4.0];
    cosh() (-5.0, 5.0), [4.0, 4.0];
    tanh() (-3.0, 3.0), [3.0, 3.0];
    erf() (-4.0, 4.0), [3.0, 3.0];
    sigmoid() (-20.0, 20.0), [3.0, 3.0], "1 / (1 + mp.exp(-x))";
};

fn samples(count: usize, (low, high): (f64, f64), any: impl Fn(&mut Rng) -> f64) -> Tensor {
    let mut rng = Rng::with_seed(3);
    let value = |at| if at % 2 == 0 { low + (high - low) * rng.f64() } else { any(&mut rng) };
    Tensor::new((0..count).map(value).collect::<Vec<_>>())
}

/// The largest error, where the truth is `high + low`. Results below the normal range count as 0.
fn worst_error(found: &Tensor, high: &Tensor, low: &Tensor, [epsilon, tiny, huge]: [f64; 3]) -> f64 {
    let error = |((found, high), low): ((f64, f64), f64)| {
        if (found.is_nan() && high.is_nan()) || (found.abs() < tiny && high.abs() < tiny) {
            return 0.0;
        }
        if high.abs() > huge && found == f64::INFINITY.copysign(high) {
            return 0.0;
        }
        let unit = f64::from_bits(high.abs().to_bits() & f64::INFINITY.to_bits()) * epsilon;
        Some((found - high - low).abs() / unit).filter(|error| !error.is_nan()).unwrap_or(f64::INFINITY)
    };
    found.iter().zip(high.iter()).zip(low.iter()).map(error).fold(0.0, f64::max)
}

fn single_error(function: &Function) -> f64 {
    let x = samples(400_000, function.range, |rng| f32::from_bits(rng.u32(..)).into()).to(DType::F32);
    let code = function.double.replace("1.7", &f64::from(1.7f32).to_string());
    let exact = pytorch(&code, &[x.to(DType::F64)], 0).unwrap().remove(0);
    let limits = [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from);
    worst_error(&(function.ours)(&x.to(crate::device())), &exact, &exact.zeros_like(), limits)
}

fn double_error(function: &Function) -> f64 {
    let x = samples(6_000, function.range, |rng| (rng.f64() - 0.5) * 2f64.powi(rng.i32(-70..50)));
    let code = format!(
        "import mpmath as mp; mp.mp.prec = 110\n\
         ys = [{} for x in map(mp.mpf, a.tolist())]; ys = [y if isinstance(y, mp.mpf) else mp.nan for y in ys]\n\
         torch.tensor([[float(y), float(y - float(y))] for y in ys], dtype=a.dtype).unbind(1)",
        function.exact
    );
    let exact = pytorch(&code, &[x.shallow_clone()], 0).unwrap();
    let limits = [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX];
    worst_error(&(function.ours)(&x.to(crate::device())), &exact[0], &exact[1], limits)
}

#[test]
fn each_function_is_within_its_stated_error() {
    let mut too_large = Vec::new();
    for function in &FUNCTIONS {
        let errors = [single_error(function), double_error(function)];
        println!("{:12} f32 {:.2}  f64 {:.2}", &function.double[2..], errors[0], errors[1]);
        if errors[0] > function.bounds[0] || errors[1] > function.bounds[1] {
            too_large.push((function.double, errors));
        }
    }
    assert!(too_large.is_empty(), "{too_large:?}");
}

#[test]
fn exact_results_are_exact() {
    let powers = Tensor::new([1.0f32, 10.0, 100.0, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10]);
    for dtype in [DType::F32, DType::F64] {
        assert_eq!(powers.to(dtype).log10(), Tensor::arange(11));
        assert_eq!(Tensor::full([], 2.0).to(dtype).pow(Tensor::arange(30)).log2(), Tensor::arange(30));
        assert_eq!(Tensor::zeros([1]).to(dtype).exp(), Tensor::ones([1]));
    }
}

#[test]
fn remainders_are_those_of_the_c_library() {
    let rng = &mut Rng::with_seed(5);
    let mut value = |_: &[usize]| {
        [(rng.f32() - 0.5) * 1e4, f32::from(rng.i8(..)) * 0.1, f32::from_bits(rng.u32(..))][rng.usize(..3)]
    };
    let (a, b) = (Tensor::from_fn([50_000], &mut value), Tensor::from_fn([50_000], &mut value));
    for ((a, b), found) in a.iter::<f32>().zip(b.iter::<f32>()).zip(a.fmod(&b).iter::<f32>()) {
        assert!(
            found.to_bits() == (a % b).to_bits() || (found.is_nan() && (a % b).is_nan()),
            "{a} % {b} is not {found}"
        );
    }
}

#[test]
fn long_sums_stay_accurate() {
    let tenths = Tensor::full([1], 0.1).to(crate::device());
    let exact = |count: usize| (f64::from(0.1f32) * count as f64) as f32;
    let relative = |sum: Tensor, count| (sum.max().item::<f32>() / exact(count) - 1.0).abs();
    assert!(relative(tenths.expand([10_000_000]).sum(), 10_000_000) < 1e-6);
    assert!(relative(tenths.expand([500_000, 20]).contiguous().sum_dim(0), 500_000) < 1e-6);
    assert!(relative(tenths.expand([3_000_000]).cumsum(0), 3_000_000) < 1e-6);
    assert_eq!(Tensor::ones([5000]).to(DType::F16).sum().item::<f32>(), 5000.0);
    let shifted = Tensor::new([1e6f32 + 1.0, 1e6 + 2.0, 1e6 + 3.0]);
    assert_eq!(shifted.var().item::<f32>(), 1.0);
}
