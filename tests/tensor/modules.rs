//! `#[derive(Module)]`, checkpoints, batches, and gradients of the user's own.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tensorbook::nn::Layer;
use tensorbook::prelude::*;

use crate::{assert_refused, device};

struct Config;

#[derive(Module)]
struct Residual<M>(M);

#[derive(Module)]
enum Head {
    Plain(nn::Linear),
    Scaled { scale: Tensor },
}

#[derive(Module)]
struct Everything<F: Fn(&Tensor) -> Tensor> {
    r#in: nn::Linear,
    blocks: Vec<Vec<Residual<nn::PReLU>>>,
    absent: Option<nn::Linear>,
    boxed: Option<Box<dyn Layer>>,
    heads: [Head; 2],
    by_name: BTreeMap<String, (usize, Tensor)>,
    #[module(rename = "self")]
    own: Tensor,
    #[module(buffer)]
    mask: Tensor,
    #[module(skip)]
    _cache: Tensor,
    rate: f64,
    config: Config,
    activation: F,
}

#[test]
fn keys_follow_fields_through_collections() {
    let leaf = || Tensor::ones([1]).with_grad();
    let mut all = Everything {
        r#in: nn::Linear::new(1, 1),
        blocks: vec![vec![], vec![Residual(nn::PReLU::new(1))]],
        absent: None,
        boxed: Some(Box::new(nn::Embedding::new(1, 1))),
        heads: [Head::Plain(nn::Linear::new(1, 1).no_bias()), Head::Scaled { scale: leaf() }],
        by_name: [("k".into(), (3, Tensor::arange(2)))].into(),
        own: leaf(),
        mask: Tensor::ones([1]),
        _cache: leaf(),
        rate: 0.1,
        config: Config,
        activation: |x: &Tensor| x.relu(),
    };
    let parameters = [
        "in.weight",
        "in.bias",
        "blocks.1.0.0.weight",
        "boxed.weight",
        "heads.0.weight",
        "heads.1.scale",
        "self",
    ];
    assert_eq!(all.named_parameters().names(), parameters);
    assert_eq!(all.state_dict().names()[6..], ["by_name.k.1", "self", "mask"]);

    all.requires_grad_(false);
    assert!(all.parameters().is_empty() && all.state_dict().len() == 9);
    all.requires_grad_(true);
    all.to(DType::F64);
    all.to(Device::Sim(0));
    assert_eq!(all.named_parameters().names(), parameters);
    for (key, tensor) in &all.state_dict() {
        let dtype = if key == "by_name.k.1" { DType::I64 } else { DType::F64 };
        assert_eq!((tensor.dtype(), tensor.device()), (dtype, Device::Sim(0)), "{key}");
    }
    assert!(all.parameters().iter().all(Tensor::is_leaf));
    assert_refused(&["cannot become i32"], || all.to(DType::I32));
}

#[derive(Module, Clone)]
struct Net {
    first: nn::Linear,
    norm: nn::BatchNorm1d,
    rest: Vec<nn::Linear>,
}

impl Net {
    fn new() -> Self {
        let mut net = Self {
            first: nn::Linear::new(4, 8),
            norm: nn::BatchNorm1d::new(8),
            rest: vec![nn::Linear::new(8, 8); 2],
        };
        net.to(device());
        net
    }

    fn forward(&self, x: &Tensor) -> Tensor {
        let hidden = self.norm.forward(self.first.forward(x)).tanh();
        self.observe("hidden", &hidden);
        self.observed(self.rest.iter().fold(hidden, |x, layer| layer.forward(x).relu_()))
    }
}

fn bits(state: &NamedTensors) -> Vec<(&str, Vec<u8>)> {
    state.iter().map(|(key, tensor)| (key, tensor.to_bytes())).collect()
}

#[test]
fn a_mismatch_is_listed_and_changes_nothing() {
    let (net, mut saved) = (Net::new(), Net::new().state_dict());
    let before = net.state_dict().clone();
    saved.remove("rest.1.bias");
    saved.remove("norm.num_batches_tracked");
    saved.insert("extra", Tensor::eye(1));
    saved.insert("rest.1.weight", Tensor::eye(3));
    let message = net.load_state_dict(&saved).unwrap_err().to_string();
    let listed = "missing: rest.1.bias\nunexpected: extra\nmisshapen: rest.1.weight is [3, 3], not [8, 8]";
    assert!(message.ends_with(listed), "{message}");
    assert_eq!(bits(&net.state_dict()), bits(&before));

    assert_eq!(net.load_state_dict_partial(&saved).unwrap().to_string(), listed);
    assert!(net.first.weight == saved["first.weight"] && net.rest[1].weight == before["rest.1.weight"]);

    let mut wrapped = NamedTensors::new();
    wrapped.insert_all("module", &before);
    assert!(net.load_state_dict(&wrapped).unwrap_err().to_string().contains(r#".prefix("module")"#));
    net.load_state_dict(&wrapped.prefix("module")).unwrap();
    assert_eq!(bits(&net.state_dict()), bits(&before));
}

#[test]
fn loading_can_swap_a_modules_own_tensors_and_stops_at_none() {
    let mut pair = [nn::PReLU::new(2), nn::PReLU { weight: Tensor::ones([2]).with_grad() }];
    let own = pair.state_dict();
    pair.load_state_dict(
        &[("0.weight", &own["1.weight"]), ("1.weight", &own["0.weight"])].into_iter().collect(),
    )
    .unwrap();
    assert_eq!(pair.each_ref().map(|layer| layer.weight.get::<f32>(0)), [1.0, 0.25]);

    pair[1].weight = Tensor::ones([1]).expand([2]);
    let zeros = ["0.weight", "1.weight"].into_iter().map(|key| (key, Tensor::zeros([2]))).collect();
    assert!(pair.load_state_dict(&zeros).unwrap_err().to_string().contains("`1.weight`"));
    assert_eq!(pair[0].weight.get::<f32>(0), 1.0);
}

#[test]
fn tied_weights_stay_tied_and_clones_do_not() {
    let mut net = Net::new();
    assert!(net.rest[0].weight == net.rest[1].weight && net.rest[1].weight.is_leaf());
    assert_eq!((net.parameters().len(), no_grad(|| net.clone()).parameters().len()), (8, 8));
    net.rest[1].weight = net.rest[0].weight.shallow_clone();
    net.to(DType::F64);
    assert!(net.rest[1].weight.shares_storage(&net.rest[0].weight) && net.parameters().len() == 7);
    let mut saved = net.state_dict();
    saved.remove("rest.1.weight");
    net.load_state_dict(&saved).unwrap();

    let dropout = vec![nn::Dropout::new(1.0)];
    let training = dropout.clone();
    dropout.eval();
    assert_eq!(
        [&dropout, &training].map(|layers| layers[0].forward(Tensor::ones([])).item::<f32>()),
        [1.0, 0.0]
    );
}

#[test]
fn a_resumed_run_has_the_same_bits() {
    let folder = tempfile::tempdir().unwrap();
    let data = Tensor::randn([20, 4]).to(device());
    macro_rules! check {
        ($file:literal, $type:ident, $tuned:expr) => {
            let train = |net: &Net, optimiser: &mut $type, epoch| {
                for [x] in nn::batches([&data], 8).shuffled_with(epoch) {
                    optimiser.zero_grad();
                    net.forward(&x).square().mean().backward();
                    optimiser.step();
                }
            };
            let (net, again, path) = (Net::new(), Net::new(), folder.path().join($file));
            let (mut optimiser, mut resumed) =
                ($tuned($type::new(net.parameters(), 0.01)), $type::new(again.parameters(), 1.0));
            train(&net, &mut optimiser, 0);
            let mut checkpoint = NamedTensors::new();
            checkpoint.insert_all("model", &net.state_dict());
            checkpoint.insert_all("optimiser", &optimiser.state_dict());
            checkpoint.save(&path).unwrap();
            train(&net, &mut optimiser, 1);

            let saved = Tensor::load_multi(&path).unwrap();
            again.load_state_dict(&saved.prefix("model")).unwrap();
            resumed.load_state_dict(&saved.prefix("optimiser")).unwrap();
            train(&again, &mut resumed, 1);
            assert_eq!(bits(&again.state_dict()), bits(&net.state_dict()));
            assert_eq!(bits(&resumed.state_dict()), bits(&optimiser.state_dict()));
            assert!(saved["model.first.weight"] != net.first.weight);
        };
    }
    check!("a.safetensors", Adam, |adam: Adam| adam.betas(0.8, 0.9).eps(1e-3).decoupled_decay(0.1));
    check!("b.pt", Sgd, |sgd: Sgd| sgd.momentum(0.9).weight_decay(0.1));
}

#[test]
fn an_optimiser_refuses_the_state_of_another() {
    let [a, b] = [2, 3].map(|len| Tensor::ones([len]).with_grad());
    a.sum().backward();
    let mut theirs = Adam::new([&a], 0.5);
    theirs.step();
    for (mut ours, cause) in
        [(Adam::new([&b], 0.1), "has shape [2]"), (Adam::new([&a, &b], 0.1), "for 1 parameters")]
    {
        let message = ours.load_state_dict(&theirs.state_dict()).unwrap_err().to_string();
        assert!(message.contains(cause) && ours.lr() == 0.1, "{message}");
    }
    assert!(Sgd::new([&a], 0.1).load_state_dict(&theirs.state_dict()).is_err());
}

#[test]
fn a_step_that_fails_changes_nothing() {
    let [first, second] = [(); 2].map(|()| Tensor::ones([2]).with_grad());
    let broadcast = Tensor::ones([1]).expand([2]).with_grad();
    (&first + &second * f32::INFINITY + &broadcast).sum().backward();
    let mut optimiser = Adam::new([&first, &second], 0.1);
    assert_refused(&["made a NaN"], || detect_anomaly(|| optimiser.step()));
    assert_refused(&["parameter 1", "lent out"], || second.with_slice(|_: &[f32]| optimiser.step()));
    assert_refused(&["parameter 1", "one slot"], || Sgd::new([&first, &broadcast], 0.1).step());
    assert!(first == Tensor::ones([2]) && !optimiser.state_dict().contains("state.0.step"));
}

#[test]
fn activations_are_captured_by_key() {
    let (net, x) = (Net::new(), Tensor::randn([5, 4]).to(device()));
    let (y, seen) = net.capture(["rest.*", "hidden", "output"], || net.forward(&x));
    assert_eq!(seen.names(), ["hidden", "rest.0", "rest.1", "output"]);
    assert!(seen["output"] == y);
    // The copy is from before the relu in place.
    assert!(
        seen["rest.0"] == net.rest[0].forward(&seen["hidden"]) && seen["rest.0"].min().item::<f32>() < 0.0
    );
    assert_eq!(y.sum().gradients([&seen["output"]])[0], y.ones_like());

    let (_, twice) = net.capture(["f*r*t"], || [net.forward(&x), net.forward(&x), Net::new().forward(&x)]);
    assert_eq!(twice.names(), ["first", "first#2"]);
    assert_refused(&["\"frist\"", "[\"first\""], || net.capture(["frist"], || net.forward(&x)));
}

#[test]
fn batches_cover_each_row_once_and_keep_pairs() {
    let mut rng = fastrand::Rng::with_seed(0);
    for seed in 0..30 {
        let (rows, size, skipped) = (rng.usize(..40), rng.usize(1..12), rng.usize(..5));
        let x = Tensor::arange(rows).to(device());
        let y = x.unsqueeze(1) * 2;
        let batches = || nn::batches([&x, &y], size).shuffled_with(seed);
        let mut seen = Vec::new();
        for [x, y] in batches() {
            assert!(x.numel() <= size && (&x * 2).unsqueeze(1) == y);
            seen.extend(x.iter::<usize>());
        }
        let resumed: Vec<usize> = batches().skip(skipped).flat_map(|[x, _]| x.to_vec()).collect();
        assert_eq!(resumed, seen[rows.min(skipped * size)..]);
        assert_eq!((batches().len(), batches().drop_last().count()), (rows.div_ceil(size), rows / size));
        assert!(rows < 10 || !seen.is_sorted());
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(0..rows));
    }
    assert_refused(&["[[3], [4]]"], || nn::batches([&Tensor::zeros(3), &Tensor::zeros(4)], 2));
}

#[test]
fn a_custom_gradient_is_called_once_and_differentiates_again() {
    let [a, b] = [3.0, 5.0].map(|value| Tensor::new(value).to(device()).with_grad());
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let y = no_grad(|| a.square() * &b).custom_gradient([&a, &b], move |grad, [a, b]| {
        counted.fetch_add(1, Ordering::Relaxed);
        [grad * 2 * a * b, grad * a.square()]
    });
    let first = y.gradients([&a, &b]);
    assert_eq!(
        (first[0].item::<f64>(), first[1].item::<f64>(), calls.load(Ordering::Relaxed)),
        (30.0, 9.0, 1)
    );
    assert_eq!(first[0].gradients([&a])[0].item::<f64>(), 10.0);
    no_grad(|| a.add_(1));
    assert_refused(&["custom_gradient", "changed in place"], || y.backward());
    let misshapen = b.custom_gradient([&b], |grad, _| [grad.expand([2])]);
    assert_refused(&["cannot have shape [2]"], || misshapen.backward());
}

#[test]
fn hooks_see_the_whole_gradient_and_can_replace_it() {
    let w = Tensor::new([1.0f32, 2.0]).to(device()).with_grad();
    let (hidden, seen) = (&w * 3, Arc::new(Mutex::new(Vec::new())));
    let log = seen.clone();
    let doubling = hidden.register_hook(|grad| grad * 2);
    hidden.register_hook(move |grad| log.lock().unwrap().push(grad.get::<f32>(0)));
    let loss = (&hidden + &hidden).sum();
    loss.backward_retain();
    doubling.remove();
    loss.backward_retain();
    assert_eq!((&seen.lock().unwrap()[..], w.grad().unwrap().get::<f32>(0)), (&[4.0, 2.0][..], 18.0));
    w.register_hook(|grad| grad.sum());
    assert_refused(&["a hook", "shape []"], || loss.backward());
    assert_refused(&["register_hook", "with_grad"], || Tensor::ones([1]).register_hook(|_| ()));
}
