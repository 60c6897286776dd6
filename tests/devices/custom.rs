//! Users' own kernels in CUDA C.
#![allow(unsafe_code)]

use tensorbook::cuda::{CudaKernel, Geometry};
use tensorbook::prelude::*;

use crate::{assert_mentions, device};

const SCALE: &str = r#"
extern "C" __global__ void scale(float* y, const float* x, float factor, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = factor * x[i];
}"#;

#[test]
#[ignore = "needs CUDA"]
fn a_kernel_runs_on_views_in_stream_order() {
    let (device, _turn) = device();
    let (kernel, side) = (CudaKernel::new("scale", SCALE).unwrap(), Stream::new(device).unwrap());
    let x = Tensor::arange(2000).to(DType::F32).to(device).reshape([2, 1000]).select(0, 1);
    let y = x.zeros_like();
    let versions = || [&x, &y].map(|tensor| tensor.raw_storage().version());
    let before = versions();
    // SAFETY: both tensors hold 1000 floats.
    side.run(|| unsafe { kernel.launch(Geometry::covering(1000), &[&y], &[&x, &2.5f32, &1000u32]) }).unwrap();
    assert_eq!(y.to_vec::<f32>(), (1000..2000).map(|value| value as f32 * 2.5).collect::<Vec<_>>());
    assert_eq!(versions(), [before[0], before[1] + 1]);
}

#[test]
#[ignore = "needs CUDA"]
fn mistakes_are_refused_before_the_launch() {
    let (device, _turn) = device();
    let broken = CudaKernel::new("scale", &SCALE.replace("x[i]", "z[i]"));
    assert_mentions(broken.unwrap_err(), &["kernel.cu(4)", "\"z\" is undefined"]);

    let (kernel, one) = (CudaKernel::new("scale", SCALE).unwrap(), Geometry::new(1, 4));
    let (x, misnamed) = (Tensor::ones([2, 2]).to(device), CudaKernel::new("scales", SCALE).unwrap());
    // SAFETY: each launch is refused, or else covers the four floats that there are.
    let refusals = unsafe {
        [
            (misnamed.launch(one, &[&x], &[&x, &1f32, &4u32]), "no kernel \"scales\""),
            (kernel.launch(one, &[&x], &[&x, &1f64, &4u32]), "parameter 2 takes 4 bytes, not 8"),
            (kernel.launch(one, &[&x], &[&x, &1f32, &4u32, &4u32]), "4 parameters, not 5"),
            (kernel.launch(one, &[&x], &[&x.t(), &1f32, &4u32]), "contiguous()"),
            (kernel.launch(one, &[&x], &[&x.to(Device::Cpu), &1f32, &4u32]), "on cpu, not cuda:0"),
            (kernel.launch(Geometry::new(1, 2000), &[&x], &[&x, &1f32, &4u32]), "1024 threads"),
        ]
    };
    for (outcome, cause) in refusals {
        assert_mentions(outcome.unwrap_err(), &[cause]);
    }
}
