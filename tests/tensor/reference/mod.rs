//! Checks values, first derivatives and second derivatives against what real PyTorch computes.

mod accuracy;
mod complex;
mod functions;
mod inputs;
mod kernels;
mod layers;
mod linalg;
mod networks;
mod oracle;
mod table;
mod table_indexing;
mod table_statistics;
mod training;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use inputs::{ARRANGEMENTS, Arrangement, Input, Sample};
use tensorbook::prelude::*;

/// One op, written in both libraries.
struct Row {
    ours: fn(&[Tensor]) -> Vec<Tensor>,
    theirs: &'static str,
}

/// Checks each row on each set of inputs: `f32` in every layout, and each other dtype in some.
fn check(rows: &[Row], input_sets: &[&[Input]]) {
    check_dtypes(rows, input_sets, &DType::REAL);
}

/// As [`check`], for ops that are composed of others. CUDA would compile each of those again for every dtype.
fn check_composed(rows: &[Row], input_sets: &[&[Input]]) {
    let is_cuda = matches!(crate::device(), Device::Cuda(_));
    check_dtypes(rows, input_sets, if is_cuda { &[DType::F32, DType::I64] } else { &DType::REAL });
}

fn check_dtypes(rows: &[Row], input_sets: &[&[Input]], dtypes: &[DType]) {
    let (mut failures, has_specials) = (Vec::new(), std::env::var_os("TENSORBOOK_TEST_FINITE").is_none());
    for row in rows {
        let (mut rng, mut compared) = (Rng::with_seed(7), 0);
        for inputs in input_sets {
            let singles = ARRANGEMENTS.map(|arrangement| (DType::F32, Some(arrangement), false));
            let others = DType::REAL.map(|dtype| (dtype, None, false));
            let specials = [DType::F16, DType::F32, DType::F64].map(|dtype| (dtype, None, has_specials));
            let cases = singles.into_iter().chain(others).chain(specials);
            for (dtype, arrangement, special) in cases.filter(|case| dtypes.contains(&case.0)) {
                let arrangements: Vec<Arrangement> = (0..inputs.len())
                    .map(|at| arrangement.filter(|_| at == 0).unwrap_or(ARRANGEMENTS[rng.usize(..6)]))
                    .collect();
                let sample =
                    |(input, &arrangement): (&Input, _)| input.sample(dtype, arrangement, special, &mut rng);
                let samples: Vec<Sample> = inputs.iter().zip(&arrangements).map(sample).collect();
                let order = match dtype {
                    DType::F64 if !special => 2,
                    DType::F32 | DType::BF16 if !special => 1,
                    _ => 0,
                };
                match compare(row, &samples, order) {
                    Ok(ran) => compared += usize::from(ran),
                    Err(why) => {
                        failures.push(format!(
                            "{:?} on {dtype} {inputs:?} {arrangements:?} special={special}: {why}",
                            row.theirs
                        ));
                        break;
                    }
                }
            }
        }
        if compared == 0 {
            failures.push(format!("{:?} was never compared", row.theirs));
        }
    }
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}

/// The derivatives that PyTorch lacks and we have, as parts of its errors. Any other failure of one fails the test.
const NO_DERIVATIVE: &[&str] = &["derivative for aten::floor_divide is not implemented"];

/// PyTorch's results up to the highest order that it has, or `None` if it refuses the inputs.
fn expectation(row: &Row, inputs: &[Tensor], highest: usize) -> Result<Option<(usize, Vec<Tensor>)>, String> {
    let mut unexplained = None;
    for order in (0..=highest).rev() {
        match (oracle::pytorch(row.theirs, inputs, order), &unexplained) {
            (Ok(_), Some(error)) => {
                return Err(format!("PyTorch's derivative {} failed: {error}", order + 1));
            }
            (Ok(expected), None) => return Ok(Some((order, expected))),
            (Err(error), _) if NO_DERIVATIVE.iter().any(|known| error.contains(known)) => {}
            (Err(error), _) => unexplained = Some(error),
        }
    }
    Ok(None)
}

/// Whether PyTorch defines the case, or how we differ from it.
fn compare(row: &Row, samples: &[Sample], order: usize) -> Result<bool, String> {
    let plain: Vec<_> = samples.iter().map(|sample| sample.plain.shallow_clone()).collect();
    let order = if plain.iter().any(|input| input.dtype().is_float()) { order } else { 0 };
    let Some((order, expected)) = expectation(row, &plain, order)? else { return Ok(false) };
    let actual =
        catch_unwind(AssertUnwindSafe(|| evaluate(row, samples, order))).map_err(crate::message_of)?;
    if actual.len() != expected.len() {
        return Err(format!("{} results, not {}", actual.len(), expected.len()));
    }
    let coarsest = plain.iter().map(|input| tolerance(input.dtype())).fold(0.0, f64::max);
    for (at, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
        same(actual, expected, coarsest).map_err(|why| format!("result {at}: {why}"))?;
    }
    Ok(true)
}

/// The results of a row, then the derivatives of their weighted sum up to `order`.
fn evaluate(row: &Row, samples: &[Sample], order: usize) -> Vec<Tensor> {
    let track = |input: &Tensor| {
        if order > 0 && input.dtype().is_float() { input.with_grad() } else { input.detach() }
    };
    let inputs: Vec<Tensor> = samples.iter().map(|sample| track(&sample.arranged)).collect();
    let leaves: Vec<&Tensor> = inputs.iter().filter(|input| input.requires_grad()).collect();
    let (mut results, mut latest) = (Vec::from_iter((row.ours)(&inputs).iter().map(complex::as_real)), 0);
    for remaining in (0..order).rev() {
        let total = results[latest..]
            .iter()
            .filter(|value| value.requires_grad())
            .map(weighted_sum)
            .reduce(|a, b| a + b);
        latest = results.len();
        match total {
            Some(total) if remaining > 0 => results.extend(total.gradients(&leaves)),
            _ => {
                total.inspect(|total| total.backward());
                results.extend(leaves.iter().map(|leaf| leaf.grad().unwrap_or_else(|| leaf.zeros_like())));
            }
        }
    }
    results
}

/// With the weights that oracle.py uses.
fn weighted_sum(value: &Tensor) -> Tensor {
    let weights = (0..value.numel()).map(|at| ((at * 5 % 7) as f64 - 2.5) / 4.0).collect();
    (value * Tensor::from_vec(weights, value.shape()).to(value.dtype()).to(value.device())).sum()
}

fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::BF16 => 5e-2,
        DType::F16 => 6e-3,
        DType::F32 => 2e-5,
        DType::F64 => 1e-11,
        _ => 0.0,
    }
}

/// Compares dtype, shape and values. A float may be off by `tolerance` of itself and of the typical value.
fn same(actual: &Tensor, expected: &Tensor, least_tolerance: f64) -> Result<(), String> {
    let kind = |tensor: &Tensor| (tensor.dtype(), tensor.shape());
    if kind(actual) != kind(expected) {
        return Err(format!("{:?}, not {:?}", kind(actual), kind(expected)));
    }
    if !expected.dtype().is_float() {
        let mut pairs = actual.iter::<i64>().zip(expected.iter::<i64>()).enumerate();
        return pairs
            .find(|(_, (a, b))| a != b)
            .map_or(Ok(()), |(at, (a, b))| Err(format!("element {at} is {a}, not {b}")));
    }
    let (tolerance, expected) = (tolerance(expected.dtype()).max(least_tolerance), expected.to_vec::<f64>());
    let typical = expected.iter().map(|value| value.abs().min(100.0)).sum::<f64>() / expected.len() as f64;
    let close = |a: f64, b: f64| {
        a == b
            || (a.is_nan() && b.is_nan())
            || (b.is_finite() && (a - b).abs() <= tolerance * (b.abs() + typical.max(1.0)))
    };
    let mut pairs = actual.iter::<f64>().zip(expected.iter().copied()).enumerate();
    pairs
        .find(|(_, (a, b))| !close(*a, *b))
        .map_or(Ok(()), |(at, (a, b))| Err(format!("element {at} is {a:e}, not {b:e}")))
}

/// What a row may give.
trait Results {
    fn into_list(self) -> Vec<Tensor>;
}

impl Results for Tensor {
    fn into_list(self) -> Vec<Tensor> {
        vec![self]
    }
}

impl Results for (Tensor, Tensor) {
    fn into_list(self) -> Vec<Tensor> {
        vec![self.0, self.1]
    }
}

impl Results for (Tensor, Tensor, Tensor) {
    fn into_list(self) -> Vec<Tensor> {
        vec![self.0, self.1, self.2]
    }
}

impl Results for Vec<Tensor> {
    fn into_list(self) -> Vec<Tensor> {
        self
    }
}

/// Lists rows `ours => "theirs";` over the named inputs. A row with no `=>` is the same text in Python.
macro_rules! rows {
    ($inputs:tt $($ours:expr $(=> $theirs:expr)?;)*) => {
        [$($crate::reference::Row {
            ours: |inputs| {
                #[allow(unused_variables)]
                let $inputs = inputs else { panic!("the row has other inputs") };
                $crate::reference::Results::into_list($ours)
            },
            theirs: [$($theirs,)? stringify!($ours)][0],
        }),*]
    };
}

use rows;
