//! A module's tree, the profile and the graph.

use tensorbook::prelude::*;

use crate::support::{assert_has, html, json, svg, text};

struct Config;

#[derive(Module)]
struct Net {
    first: nn::Linear,
    blocks: Vec<nn::Linear>,
    norm: nn::BatchNorm1d,
    config: Config,
    label: &'static str,
}

fn net(blocks: usize) -> Net {
    let (first, norm) = (nn::Linear::new(4, 8), nn::BatchNorm1d::new(8));
    Net { first, blocks: vec![nn::Linear::new(8, 8); blocks], norm, config: Config, label: "<b>" }
}

#[test]
fn a_module_shows_shapes_counts_and_statistics() {
    let small = net(1);
    small.eval();
    no_grad(|| small.first.bias.as_ref().unwrap().fill_(0.5));
    let shown = text(&small).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &shown,
        &["128 parameters, 17 frozen or in buffers", "├ first Linear 40", "└ bias f32 [8] 8 0.5 0.5 0.5 0"],
    );
    assert_has(&shown, &["momentum=0.1, eval)", "passed over: config (Config)"]);
    assert!(!html(&small).contains("<b>"));

    let large = net(500);
    no_grad(|| large.blocks[400].weight.fill_(f32::NAN));
    assert_has(&text(&large), &["like 0", "Showing the first 150", "first in blocks.400.weight"]);
    assert!(html(&large).len() < 100_000);
}

#[test]
fn a_profile_gives_each_op_its_line_and_bytes() {
    let (x, w) = (Tensor::ones([16, 4]), Tensor::ones([8, 4]).with_grad());
    let line = line!();
    let run = profile(|| {
        for _ in 0..3 {
            x.linear(&w, None).exp().sum().backward();
        }
    });
    let op =
        |name: &str| run.ops().iter().find(|op| op.name == name).unwrap_or_else(|| panic!("{name} in {run}"));
    assert_eq!(
        (&*op("exp").shapes, op("exp").calls, op("exp").bytes),
        ("f32 [16, 8] → f32 [16, 8]", 3, 3 * 1024)
    );
    assert!(op("linear").shapes.starts_with("f32 [16, 4], ") && !op("linear backward").time.is_zero());
    assert!(
        run.ops().iter().all(|op| (op.location.file(), op.location.line()) == (file!(), line + 3)),
        "{run}"
    );
    assert!(run.ops().iter().map(|op| op.time).sum::<std::time::Duration>() <= run.elapsed());
    assert_eq!(json(&profile(|| x.exp())), json(&profile(|| x.exp())));
}

#[test]
fn a_profile_points_out_only_what_the_code_hides() {
    let x = Tensor::ones([6, 3]);
    let findings = |body: &dyn Fn() -> Tensor| profile(body).findings().join("\n");
    assert_eq!(findings(&|| x.t().contiguous().to(DType::F64).reshape([18]).exp().softmax(0)), "");
    assert_has(&findings(&|| x.t().flatten()), &["flatten copied f32 [3, 6]", "1 time, 72 B"]);
    let promoted = findings(&|| (&x - Tensor::new([0.485, 0.456, 0.406])).relu().matmul(x.t()));
    assert_has(
        &promoted,
        &["sub met an f64", "sub promoted f32 [6, 3] to match f64 [3]", "matmul converted f32 [3, 6] to f64"],
    );
    let moved = findings(&|| {
        let there = x.to(Device::Sim(0));
        Device::Sim(0).synchronize().unwrap();
        Tensor::new([0, 1].map(|_| there.sum().item::<f32>()))
    });
    assert_has(&moved, &["to uploaded", "item downloaded", "2 times, 8 B", "wait for a device"]);
}

#[test]
fn a_graph_shows_shapes_and_counts_each_storage_once() {
    let w = Tensor::ones([256]).named("<w>").with_grad();
    let y = w.exp();
    let loss = (&y * &y).sum();
    let lines: Vec<String> = loss
        .graph()
        .to_string()
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(lines[0], "3 ops from 1 leaf, with 1 KiB saved for backward");
    assert_eq!(
        lines[2..],
        ["1 <w> f32 [256]", "2 exp f32 [256] 1 KiB 1", "3 mul f32 [256] 1 KiB 2, 2", "4 sum f32 [] 3"]
    );
    assert!(!svg(&loss.graph()).contains("<w>"));
    loss.backward();
    assert_eq!(loss.graph().saved_bytes(), 0);
    assert_has(&text(&loss.graph()), &["released"]);
}

#[test]
fn a_large_graph_is_bounded() {
    let leaves: Vec<_> = (0..1000).map(|_| Tensor::ones([1]).with_grad()).collect();
    let deep = (0..20_000).fold(leaves[0].shallow_clone(), |x, _| x.tanh());
    assert_has(&text(&deep.graph()), &["20,000 ops", "last 40 of 20,001", "tanh 78.1 KiB"]);
    for graph in [deep.graph().limit(usize::MAX), Tensor::cat(&leaves, 0).graph().limit(200)] {
        assert!(html(&graph).len() < 100_000);
    }
}
