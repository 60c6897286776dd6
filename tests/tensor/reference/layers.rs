//! The `nn` types against PyTorch's: keys, first values and outputs.

use tensorbook::nn::{Layer, Schedule};
use tensorbook::prelude::*;

use super::oracle::pytorch;

fn noise(shape: &[usize]) -> Tensor {
    let mut rng = fastrand::Rng::with_seed(3);
    Tensor::from_fn(shape, |_| rng.f32() * 2.0 - 1.0)
}

/// Loads our state into `theirs`, strictly. Compares two outputs in training, one after, and then the states.
fn matches(mut ours: impl Layer, theirs: &str, input: Tensor) {
    let state = ours.state_dict();
    // Ones and zeros would hide a parameter that is not used.
    for (_, tensor) in state.iter().filter(|(_, tensor)| tensor.dtype().is_float()) {
        tensor.add_(noise(&tensor.shape()).abs() * 0.1);
    }
    let (keys, letters) = (state.names(), ["b", "c", "d", "e", "f", "g"][..state.len()].join(", "));
    let call = if theirs.starts_with("Multihead") { "m(a, a, a)[0]" } else { "m(a)" };
    let code = format!(
        "from torch.nn import *\nm = {theirs}\nassert list(m.state_dict()) == {keys:?}, list(m.state_dict())\n\
         m.load_state_dict(dict(zip({keys:?}, [{letters}])))\n\
         [{call}, {call}, m.eval() is m and {call}, *m.state_dict().values()]"
    );
    let given = [input.clone()].into_iter().chain(state.iter().map(|(_, tensor)| tensor.clone()));
    let expected = pytorch(&code, &given.collect::<Vec<_>>(), 0).unwrap();

    ours.to(crate::device());
    let input = input.to(crate::device());
    let mut results = vec![ours.forward(&input), ours.forward(&input)];
    ours.eval();
    results.push(ours.forward(&input));
    results.extend(ours.state_dict().into_iter().map(|(_, tensor)| tensor));
    assert_eq!(results.len(), expected.len());
    for (result, expected) in results.iter().zip(&expected) {
        assert!(
            result.shape() == expected.shape()
                && result.allclose_with(&expected.to(result.device()), 1e-4, 1e-5),
            "{theirs}"
        );
    }
}

#[test]
fn layers_have_the_same_keys_and_outputs() {
    let (signal, image) = (|| noise(&[3, 4, 10]), || noise(&[2, 4, 7, 6]));
    matches(nn::Linear::new(10, 3), "Linear(10, 3)", signal());
    matches(nn::Embedding::new(5, 3), "Embedding(5, 3)", Tensor::new([[4i64, 0, 4]]));
    matches(
        nn::Conv1d::new(4, 6, 3).stride(2).padding(1).no_bias(),
        "Conv1d(4, 6, 3, 2, 1, bias=False)",
        signal(),
    );
    matches(
        nn::Conv2d::new(4, 6, [3, 2]).dilation(2).groups(2),
        "Conv2d(4, 6, (3, 2), dilation=2, groups=2)",
        image(),
    );
    matches(nn::ConvTranspose1d::new(4, 2, 3).stride(2), "ConvTranspose1d(4, 2, 3, 2)", signal());
    let transposed = nn::ConvTranspose2d::new(4, 6, 3).stride(2).padding([1, 0]).output_padding(1).groups(2);
    matches(transposed, "ConvTranspose2d(4, 6, 3, 2, (1, 0), 1, 2)", image());
    matches(nn::BatchNorm1d::new(4).momentum(0.3).eps(0.1), "BatchNorm1d(4, 0.1, 0.3)", signal());
    matches(nn::BatchNorm2d::new(4), "BatchNorm2d(4)", image());
    matches(nn::LayerNorm::new([7, 6]), "LayerNorm((7, 6))", image());
    matches(nn::GroupNorm::new(2, 4), "GroupNorm(2, 4)", image());
    matches(nn::RMSNorm::new(10), "RMSNorm(10)", signal());
    matches(nn::PReLU::new(4), "PReLU(4)", image());
    matches(nn::MultiheadAttention::new(10, 2), "MultiheadAttention(10, 2, batch_first=True)", signal());
    let chain = nn::Sequential::new()
        .then(nn::Upsample::new(2, Interpolation::Bilinear))
        .then(nn::MaxPool2d::new(3).stride(2).padding(1))
        .then(nn::AvgPool2d::new(2))
        .then(nn::AdaptiveAvgPool2d::new([2, 1]))
        .then(nn::Flatten::new())
        .then(nn::Linear::new(8, 3))
        .then(nn::GELU::new())
        .then(nn::LeakyReLU::new(0.2))
        .then_fn(|x| x.log_softmax(1));
    let theirs = "Sequential(Upsample(None, 2, 'bilinear'), MaxPool2d(3, 2, 1), AvgPool2d(2), AdaptiveAvgPool2d((2, 1)), \
                  Flatten(), Linear(8, 3), GELU(), LeakyReLU(0.2), LogSoftmax(1))";
    matches(chain, theirs, image());
}

#[test]
fn layers_start_with_the_same_distributions() {
    let layers: [(&dyn Module, _); 7] = [
        (&nn::Linear::new(30, 4000), "Linear(30, 4000)"),
        (&nn::Embedding::new(100, 100), "Embedding(100, 100)"),
        (&nn::Conv2d::new(8, 4000, 3).groups(2), "Conv2d(8, 4000, 3, groups=2)"),
        (&nn::ConvTranspose1d::new(8, 4000, 3), "ConvTranspose1d(8, 4000, 3)"),
        (&nn::MultiheadAttention::new(64, 2), "MultiheadAttention(64, 2)"),
        (&nn::BatchNorm2d::new(4), "BatchNorm2d(4)"),
        (&nn::PReLU::new(4), "PReLU(4)"),
    ];
    for (ours, theirs) in layers {
        let expected = pytorch(&format!("torch.nn.{theirs}.parameters()"), &[], 0).unwrap();
        assert_eq!(ours.parameters().len(), expected.len());
        for (ours, expected) in ours.parameters().iter().zip(&expected) {
            // With 4000 values, this is more than 6 standard errors.
            let margin = 0.15 * expected.std().item::<f64>();
            ours.mean().assert_close_with(&expected.mean(), 0.0, margin);
            ours.std().assert_close_with(&expected.std(), 0.0, margin / 2.0);
        }
    }
}

#[test]
fn schedules_give_the_same_rates() {
    for (ours, theirs) in [
        (Schedule::step(0.1, 3, 0.5), "StepLR(o, 3, 0.5)"),
        (Schedule::multi_step(0.1, &[2, 7], 0.1), "MultiStepLR(o, [2, 7])"),
        (Schedule::exponential(0.1, 0.9), "ExponentialLR(o, 0.9)"),
        (Schedule::linear(0.1, 0.02, 8), "LinearLR(o, 1, 0.2, 8)"),
        (Schedule::constant(0.1).warmup(4), "LinearLR(o, 0.25, 1, 3)"),
        (
            Schedule::cosine(0.1, 0.01, 9).warmup(2),
            "SequentialLR(o, [LinearLR(o, 0.5, 1, 1), CosineAnnealingLR(o, 9, 0.01)], [2])",
        ),
    ] {
        let code = format!(
            "from torch.optim.lr_scheduler import *\no = torch.optim.SGD([a], 0.1); s = {theirs}\n\
             torch.tensor([(s.get_last_lr()[0], o.step(), s.step())[0] for _ in range(12)], dtype=torch.float64)"
        );
        let expected = pytorch(&code, &[Tensor::zeros([1])], 0).unwrap();
        Tensor::from_fn([12], |at| ours.at(at[0])).assert_close(&expected[0]);
    }
}

#[test]
fn optimisers_resume_from_a_checkpoint_of_pytorch() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("checkpoint.pt");
    let run = |theirs: &str| {
        let code = format!(
            "a.requires_grad_(); o = torch.optim.{theirs}\n\
             def train(): [(o.zero_grad(), (a ** 4).sum().backward(), o.step()) for _ in range(3)]\n\
             train(); torch.save(dict(w=a, optimiser=o.state_dict()), {path:?}); train()\na"
        );
        let expected = pytorch(&code, &[noise(&[9])], 0).unwrap().remove(0);
        let saved = Tensor::load_multi(&path).unwrap();
        (saved["w"].to(crate::device()).with_grad(), saved.prefix("optimiser"), expected)
    };
    let train = |w: &Tensor, step: &mut dyn FnMut()| {
        for _ in 0..3 {
            w.zero_grad();
            w.pow(4).sum().backward();
            step();
        }
    };
    for theirs in ["Adam([a], 0.05, (0.8, 0.9), weight_decay=0.1)", "AdamW([a], 0.05, weight_decay=0.3)"] {
        let (w, state, expected) = run(theirs);
        let mut ours = Adam::new([&w], 1.0);
        ours.load_state_dict(&state).unwrap();
        train(&w, &mut || ours.step());
        w.assert_close(expected);
    }
    let (w, state, expected) = run("SGD([a], 0.05, 0.9, weight_decay=0.1)");
    let mut ours = Sgd::new([&w], 1.0);
    ours.load_state_dict(&state).unwrap();
    train(&w, &mut || ours.step());
    w.assert_close(expected);
    let refusal = ours.load_state_dict(&run("SGD([a], 0.05, 0.9, nesterov=True)").1).unwrap_err();
    assert!(refusal.to_string().contains("nesterov"), "{refusal}");
}
