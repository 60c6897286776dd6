//! Optimisers against PyTorch's, and whole networks trained to convergence.

use tensorbook::prelude::*;

use super::oracle::pytorch;

/// Takes ten clipped steps on a quadratic bowl, here and with the PyTorch optimiser `theirs`.
fn follows_pytorch<O>(theirs: &str, make: impl Fn(&Tensor) -> O, step: impl Fn(&mut O)) {
    let (start, target) = (Tensor::linspace(-2, 3, 40), Tensor::linspace(1, -1, 40));
    let code = format!(
        "a.requires_grad_(); o = torch.optim.{theirs}\n\
         for _ in range(10): o.zero_grad(); ((a - b) ** 2).sum().backward(); torch.nn.utils.clip_grad_norm_([a], 15); o.step()\n\
         a"
    );
    let expected = pytorch(&code, &[start.clone(), target.clone()], 0).unwrap().remove(0);
    let (w, target) = (start.to(crate::device()).with_grad(), target.to(crate::device()));
    let mut optimiser = make(&w);
    for _ in 0..10 {
        w.zero_grad();
        (&w - &target).square().sum().backward();
        clip_grad_norm([&w], 15.0);
        step(&mut optimiser);
    }
    w.assert_close(expected);
}

#[test]
fn optimisers_take_the_same_steps() {
    follows_pytorch("SGD([a], 0.05)", |w| Sgd::new([w], 0.05), Sgd::step);
    follows_pytorch(
        "SGD([a], 0.05, 0.8, weight_decay=0.1)",
        |w| Sgd::new([w], 0.05).momentum(0.8).weight_decay(0.1),
        Sgd::step,
    );
    follows_pytorch("Adam([a], 0.1)", |w| Adam::new([w], 0.1), Adam::step);
    let tuned = |w: &Tensor| Adam::new([w], 0.1).betas(0.7, 0.9).eps(0.01).weight_decay(0.2);
    follows_pytorch("Adam([a], 0.1, (0.7, 0.9), 0.01, 0.2)", tuned, Adam::step);
    follows_pytorch(
        "AdamW([a], 0.1, weight_decay=0.3)",
        |w| Adam::new([w], 0.1).decoupled_decay(0.3),
        Adam::step,
    );
}

/// Seeded values that do not come from the shared random stream, which other tests draw on at the same time.
fn noise(rng: &mut fastrand::Rng, shape: &[usize], scale: f32) -> Tensor {
    Tensor::from_fn(shape, |_| (rng.f32() * 2.0 - 1.0) * scale).to(crate::device())
}

/// Trains on the first half of the data, and returns the accuracy on the second.
fn train(
    parameters: &[Tensor],
    model: impl Fn(&Tensor) -> Tensor,
    x: &Tensor,
    labels: &Tensor,
    steps: usize,
) -> f32 {
    let (x, labels) = (x.chunk(2, 0), labels.chunk(2, 0));
    let mut optimiser = Adam::new(parameters, 0.02);
    for _ in 0..steps {
        optimiser.zero_grad();
        model(&x[0]).cross_entropy(&labels[0]).backward();
        optimiser.step();
    }
    no_grad(|| model(&x[1]).argmax_dim(1).eq(&labels[1]).mean().item())
}

#[test]
fn an_mlp_learns_which_quadrants_agree() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let x = noise(rng, &[600, 2], 1.0);
    let labels = x.prod_dim(1).gt(0).to(DType::I64);
    let p = [&[16, 2][..], &[16], &[2, 16], &[2]].map(|shape| noise(rng, shape, 0.5).with_grad());
    let accuracy = train(&p, |x| x.linear(&p[0], &p[1]).tanh().linear(&p[2], &p[3]), &x, &labels, 200);
    assert!(accuracy > 0.95, "{accuracy}");
}

#[test]
fn a_cnn_learns_which_way_a_bar_lies() {
    let rng = &mut fastrand::Rng::with_seed(2);
    let bars: Vec<(usize, usize)> = (0..120).map(|_| (rng.usize(..2), rng.usize(..8))).collect();
    let images = Tensor::from_fn([120, 1, 8, 8], |i| f32::from(i[2 + bars[i[0]].0] == bars[i[0]].1));
    let x = images.to(crate::device()) + noise(rng, &[120, 1, 8, 8], 0.3);
    let labels = Tensor::from_fn([120], |i| bars[i[0]].0).to(crate::device());
    let p = [&[4, 1, 3, 3][..], &[4], &[4, 4, 3, 3], &[2, 4]].map(|shape| noise(rng, shape, 0.3).with_grad());
    let model = |x: &Tensor| {
        let features = x.conv2d(&p[0], &p[1], 1, 1).relu().max_pool2d(2).conv2d(&p[2], None, 1, 1).gelu();
        features.avg_pool2d(4).flatten_dims(1, -1).linear(&p[3], None)
    };
    let accuracy = train(&p, model, &x, &labels, 60);
    assert!(accuracy > 0.95, "{accuracy}");
}
