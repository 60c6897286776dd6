//! How arguments reach an operator, and results come back. Expected values are PyTorch's.

use tensorbook::prelude::*;
use tensorbook::{Result, Scalar};

use crate::{assert_panics, assert_says};

fn matrix() -> Tensor {
    Tensor::new([[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]])
}

fn values(name: &str, arguments: impl torch::Arguments) -> Vec<f64> {
    torch::call(name, arguments).unwrap()[0].to_vec()
}

#[test]
fn the_arguments_choose_the_overload() {
    let x = &matrix();
    assert_eq!(values("add", (x, x)), [2.0, 4.0, 6.0, 8.0, 10.0, 12.0]);
    assert_eq!(values("add", (x, 0.5)), [1.5, 2.5, 3.5, 4.5, 5.5, 6.5]);
    assert_eq!(values("pow", (2, x)), [2.0, 4.0, 8.0, 16.0, 32.0, 64.0]);
    assert_eq!(values("sum", x), [21.0]);
    assert_eq!(values("sum", (x, 0)), [5.0, 7.0, 9.0]);
    assert_eq!(values("sum", (x, [0, -1])), [21.0]);
    assert_eq!(values("max", (x, 1)), [3.0, 6.0]);
    assert_eq!(values("aten::sub.Tensor", [x, x]), [0.0; 6]);
    assert_eq!(values("div", (x, 2, "floor")), [0.0, 1.0, 1.0, 2.0, 2.0, 3.0]);
}

#[test]
fn keywords_optionals_and_lists() {
    let x = &matrix();
    assert_eq!(values("add", (x, 1, ("alpha", 10)))[0], 11.0);
    assert_eq!(values("clamp", (x, None, 2)), [1.0, 2.0, 2.0, 2.0, 2.0, 2.0]);
    assert_eq!(values("clamp", (x, ("min", 5))), [5.0, 5.0, 5.0, 5.0, 5.0, 6.0]);
    assert_eq!(values("cat", (vec![x.select(0, 1), x.select(1, 0)],)), [4.0, 5.0, 6.0, 1.0, 4.0]);
    assert_eq!(values("index", (x, [None, Some(&Tensor::new([2, 0]))])), [3.0, 1.0, 6.0, 4.0]);
    assert_eq!(values("einsum", ("ij,ij->i", [x, x])), [14.0, 77.0]);
    assert_eq!(values("reshape", (x, x.t().shape())).len(), 6);
    assert_eq!(values("max_pool2d", (x.unsqueeze(0), 2, 1)), [5.0, 6.0]);
    assert_eq!(values("upsample_nearest1d", (x.view([1, 1, 6]), None, [0.5])), [1.0, 3.0, 5.0]);
    assert_eq!(values("leaky_relu", (-x, 2))[0], -2.0);
}

#[test]
fn dtypes_devices_and_memory_formats() -> Result<()> {
    for dtype in DType::REAL {
        let ones = torch::call("ones", ([2], ("dtype", dtype), ("device", Device::Cpu)))?;
        assert_eq!((ones[0].dtype(), ones[0].to_vec::<f64>()), (dtype, vec![1.0, 1.0]));
        assert_eq!(values("to", (Tensor::new([0, 1]).to(dtype), DType::F64)), [0.0, 1.0]);
    }
    let image = Tensor::zeros([1, 3, 4, 5]);
    assert_eq!(
        *torch::call("contiguous", (image, ("memory_format", "channels_last")))?[0].strides(),
        [60, 1, 15, 3]
    );
    assert_says(torch::call("zeros", ([1], ("device", "meta")))?.get(0), "device other than");
    assert_says(torch::call("zeros", ([1], ("device", Device::Sim(0)))), "cannot reach sim:0");
    Ok(())
}

#[test]
fn results_by_position_by_name_and_as_numbers() -> Result<()> {
    let x = matrix();
    let svd = torch::call("linalg_svd", (&x, false))?;
    svd["S"].assert_close(Tensor::new([9.508032f32, 0.7728696]));
    let [u, s, vh] = svd.unpack()?;
    (u * s).matmul(&vh).assert_close(&x);
    assert_says(svd.unpack::<2>(), r#"gave 3, named ["U", "S", "Vh"]"#);
    assert_panics(|| _ = svd[3].numel(), "no tensor result 3");
    assert_eq!(torch::call("unbind", (&x, 1))?.len(), 3);
    assert_eq!(torch::call("equal", (&x, &x))?.scalars(), [Scalar::Bool(true)]);
    assert_eq!(torch::call("item", &x.sum())?.scalars(), [Scalar::Float(21.0)]);
    Ok(())
}

#[test]
fn complex_tensors_and_numbers_cross() -> Result<()> {
    let spectrum = torch::call("fft_rfft", &Tensor::new([0.0f32, 1.0, 0.0, -1.0]))?;
    assert_eq!(spectrum[0].to_vec::<Complex<f32>>()[1], Complex::new(0.0, -2.0));
    // torch only flags these views as conjugated and negated.
    let conjugate = spectrum.handle(0)?.call("conj", ())?;
    assert_eq!(conjugate.to_tensor()?.get::<Complex<f32>>(1), Complex::new(0.0, 2.0));
    assert_eq!(values("imag", &conjugate), [0.0, 2.0, 0.0]);
    let turned = torch::call("mul", (&Tensor::new(Complex::new(3.0, 4.0)), Complex::new(0.0, 1.0)))?;
    assert_eq!(torch::call("item", &turned[0])?.scalars(), [Scalar::Complex(Complex::new(-4.0, 3.0))]);
    Ok(())
}

#[test]
fn kinds_of_tensor_that_we_lack_stay_handles() -> Result<()> {
    let halves = torch::call("ones", ([2], ("dtype", "complex32")))?;
    assert_says(halves.get(0), "complex32 has no dtype here");
    assert_eq!(values("real", &halves.handle(0)?), [1.0, 1.0]);

    let sparse = torch::call("to_sparse", &matrix())?.handle(0)?;
    assert_says(sparse.to_tensor(), "sparse");
    assert_eq!(sparse.call("to_dense", ())?.to_tensor()?, matrix());
    Ok(())
}

#[test]
fn mistakes_are_errors_that_name_the_cause() {
    let x = &matrix();
    assert_says(
        torch::call("mm", (x, x)),
        "torch::mm: mat1 and mat2 shapes cannot be multiplied (2x3 and 2x3)",
    );
    assert_says(torch::call("linalg_inv", &Tensor::zeros([2, 2])), "singular");
    assert_says(torch::call("linalg.svd", x), r#"the nearest are ["linalg_svd""#);
    assert_says(torch::call("softmax", (x, "last")), "softmax.int(Tensor self, int dim");
    assert_says(torch::call("sum", (x, ("axis", 0))), r#"(Tensor, ("axis", 0)) fit none"#);
    assert_says(torch::call("sum", (x, 0, ("dim", 0))), "fit none");
    assert_says(torch::call("sum", (x, ("dim", 0), true)), "needs a name");
    assert_says(torch::call("neg", (x, x)), "fit none");
    assert_says(torch::call("zeros", ([-1],)), "negative");
    assert_says(torch::call("zeros", ([1], ("device", "abacus"))), "abacus");
}
