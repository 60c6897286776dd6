//! The ops that are one kernel on a GPU, against the CPU, at sizes that cross warps and blocks.

use tensorbook::prelude::*;

use crate::device;

const SHAPES: [[usize; 2]; 7] = [[3, 1], [70, 5], [9, 32], [9, 33], [2, 1024], [3, 1025], [1, 70_000]];

type Op = fn(&Tensor) -> Tensor;

fn row_ops() -> Vec<Op> {
    vec![
        |x| x.softmax(-1),
        |x| x.log_softmax(-1),
        |x| x.rms_norm(None, 1e-5),
        |x| x.rms_norm(&x.detach().select(0, 0), 1e-5),
        |x| x.layer_norm(None, None, 1e-5),
        |x| {
            let row = x.detach().select(0, 0);
            x.layer_norm(&row, &row, 1e-5)
        },
    ]
}

#[track_caller]
fn assert_near(actual: &Tensor, expected: &Tensor, tolerance: f64) {
    for (actual, expected) in actual.to_vec::<f64>().into_iter().zip(expected.to_vec::<f64>()) {
        let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
        assert!(
            is_same || (actual - expected).abs() <= tolerance * (1.0 + expected.abs()),
            "{actual} {expected}"
        );
    }
}

#[test]
fn softmax_and_the_norms_with_their_gradients() {
    let (device, _turn) = device();
    manual_seed(3);
    for (dtype, tolerance) in [(DType::F32, 1e-4), (DType::F64, 1e-11)] {
        for shape in SHAPES {
            let [x, direction] = [Tensor::randn(shape) + 2.0, Tensor::randn(shape)].map(|x| x.to(dtype));
            for op in row_ops() {
                let gradient = |device| {
                    let x = x.to(device).detach().with_grad();
                    (op(&x) * direction.to(device)).sum().gradients([&x]).remove(0)
                };
                assert_near(&op(&x.to(device)), &op(&x), tolerance);
                assert_near(&gradient(device), &gradient(Device::Cpu), 10.0 * tolerance);
            }
        }
    }
}

#[test]
fn a_masked_or_broken_row_affects_no_other() {
    let (device, _turn) = device();
    let [low, nan] = [f32::NEG_INFINITY, f32::NAN];
    let x =
        Tensor::new([[1.0, low, 3.0], [low, low, low], [1.0, nan, 2.0], [1e30, 0.0, 1e30], [1.0, 2.0, 4.0]]);
    for op in &row_ops()[..2] {
        assert_near(&op(&x.to(device)), &op(&x), 1e-6);
    }
}

#[test]
#[ignore = "needs CUDA"]
fn each_is_one_launch() {
    let (device, _turn) = device();
    let x = Tensor::randn([4, 300]).to(device);
    for op in row_ops() {
        device.reset_stats().unwrap();
        op(&x);
        assert_eq!(device.stats().unwrap().launches, 1);
    }
}

type Optimiser = fn(&Tensor) -> Box<dyn FnMut()>;

const OPTIMISERS: [Optimiser; 3] = [
    |w| {
        let mut optimiser = Sgd::new([w], 0.1).momentum(0.9);
        Box::new(move || optimiser.step())
    },
    |w| {
        let mut optimiser = Adam::new([w], 0.1).betas(0.8, 0.9).eps(0.01);
        Box::new(move || optimiser.step())
    },
    |w| {
        let mut optimiser = Adam::new([w], 0.1).decoupled_decay(0.5);
        Box::new(move || optimiser.step())
    },
];

#[test]
fn an_optimisers_step_is_one_launch_on_a_gpu() {
    let (device, _turn) = device();
    manual_seed(4);
    for (dtype, tolerance) in [(DType::F32, 1e-5), (DType::F64, 1e-12), (DType::BF16, 4e-2)] {
        let (start, direction) = (Tensor::randn([3, 411]).to(dtype), Tensor::randn([3, 411]).to(dtype));
        for optimiser in OPTIMISERS {
            let train = |device: Device| {
                let w = start.to(device).clone().with_grad();
                let mut step = optimiser(&w);
                for round in 0..3 {
                    (&w * direction.to(device)).sum().backward();
                    let launches = || device.stats().map_or(0, |stats| stats.launches);
                    let before = launches();
                    step();
                    // The first step also makes the optimiser's buffers.
                    if round > 0 && matches!(device, Device::Cuda(_)) {
                        assert_eq!(launches() - before, 1);
                    }
                }
                w
            };
            assert_near(&train(device), &train(Device::Cpu), tolerance);
        }
    }
}
