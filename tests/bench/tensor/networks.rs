//! Whole models with random weights, and the layers that they spend their time in, against eager PyTorch.

use tensorbook::prelude::*;

use crate::Bench;

pub fn run(bench: &mut Bench) {
    half_products(bench);
    convolutions(bench);
    attention(bench);
    if bench.wants("models: GPT-2 f32 bf16 1 256 tokens") {
        gpt2(bench);
    }
    resnet18(bench);
}

fn half_products(bench: &mut Bench) {
    for (dtype, theirs) in [(DType::BF16, "bfloat16"), (DType::F16, "half")] {
        for rows in [1, 8, 32, 512] {
            let set_up = format!("x, w = randn({rows}, 2048).{theirs}(), randn(2048, 2048).{theirs}()");
            let (x, w) = (Tensor::randn([rows, 2048]).to(dtype), Tensor::randn([2048, 2048]).to(dtype));
            let name = format!("{dtype} [{rows}, 2048] x [2048, 2048]");
            // PyTorch takes seconds for the plain product of many rows of f16.
            if dtype == DType::BF16 || rows <= 8 {
                bench.row("half", &name, &set_up, ["", "x @ w"], &mut || _ = x.matmul(&w));
            }
            bench.row("half", &format!("{name}.t()"), &set_up, ["", "x @ w.T"], &mut || _ = x.matmul(w.t()));
        }
    }
}

/// PyTorch has its images with the channels last, which is its quicker layout.
fn convolutions(bench: &mut Bench) {
    let layers = [
        ("7x7 stem", [8, 3, 224], [64, 7, 2, 1]),
        ("3x3", [8, 128, 28], [128, 3, 1, 1]),
        ("3x3, stride 2", [8, 128, 28], [256, 3, 2, 1]),
        ("1x1", [8, 256, 28], [128, 1, 1, 1]),
        ("3x3 in 32 groups", [8, 128, 56], [128, 3, 1, 32]),
        ("depthwise 3x3", [8, 144, 56], [144, 3, 1, 144]),
        ("depthwise 3x3, stride 2", [8, 144, 56], [144, 3, 2, 144]),
        ("depthwise 3x3 on 7x7", [8, 960, 7], [960, 3, 1, 960]),
        ("depthwise 7x7", [8, 384, 14], [384, 7, 1, 384]),
    ];
    for (name, [batch, inputs, side], [outputs, kernel, stride, groups]) in layers {
        let shapes = [[batch, inputs, side, side], [outputs, inputs / groups, kernel, kernel]];
        let call = format!("F.conv2d(x, w, None, {stride}, {}, 1, {groups})", kernel / 2);
        let ours = |[x, w]: &[Tensor; 2]| x.conv2d_with(w, None, stride, kernel / 2, 1, groups);
        let set_up = |then: &str| {
            format!(
                "x, w = (randn(s).contiguous(memory_format=torch.channels_last){then} for s in {shapes:?}); g = {call}.detach()"
            )
        };
        let plain = shapes.map(Tensor::randn);
        bench.row("convolution", name, &set_up(""), ["", &call], &mut || _ = ours(&plain));
        let halves = plain.each_ref().map(|tensor| tensor.to(DType::BF16));
        bench
            .row("convolution in bf16", name, &set_up(".bfloat16()"), ["", &call], &mut || _ = ours(&halves));
        let (gradient, step) = (ours(&plain), format!("x.grad = w.grad = None; {call}.backward(g)"));
        bench.row("convolution with backward", name, &set_up(".requires_grad_()"), ["", &step], &mut || {
            ours(&plain.each_ref().map(Tensor::with_grad)).backward_with(&gradient);
        });
    }
}

fn attention(bench: &mut Bench) {
    let set_up = "q, k, v = (randn(1, 12, 1024, 64).requires_grad_() for _ in range(3))";
    let theirs = "F.scaled_dot_product_attention(q, k, v, is_causal=True)";
    let [q, k, v] = [(); 3].map(|()| Tensor::randn([1, 12, 1024, 64]).with_grad());
    let ours = || q.scaled_dot_product_attention(&k, &v, None, true);
    let (name, forward) = ("causal, 12 heads of 1024 x 64", format!("with torch.no_grad(): {theirs}"));
    bench.row("attention", name, set_up, ["", &forward], &mut || _ = no_grad(ours));
    let step = format!("{theirs}.sum().backward()");
    bench.row("attention", &format!("{name}, with backward"), set_up, ["", &step], &mut || {
        ours().sum().backward()
    });
}

const GPT2: &str = "
def norm(x, p): return F.layer_norm(x, (768,), p, p)
def gpt2(ids):
    x = table[ids]
    for scale, attend, mix, grow, shrink in blocks:
        q, k, v = (t.view(1, -1, 12, 64).transpose(1, 2) for t in F.linear(norm(x, scale), *attend).chunk(3, 1))
        x = x + F.linear(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).reshape(-1, 768), *mix)
        x = x + F.linear(F.gelu(F.linear(norm(x, scale), *grow), approximate='tanh'), *shrink)
    return F.linear(norm(x, blocks[0][0]), table)
def new(*shape): return (randn(shape) * 0.02).to(dtype)
table = new(50257, 768)
blocks = [[new(768) + 1, *((new(o, i), new(o)) for o, i in LINEARS)] for _ in range(12)]";

/// GPT-2 small, from token numbers to logits, with no cache of keys.
fn gpt2(bench: &mut Bench) {
    const LINEARS: [[usize; 2]; 4] = [[2304, 768], [768, 768], [3072, 768], [768, 3072]];
    for (dtype, theirs) in [(DType::F32, "float32"), (DType::BF16, "bfloat16")] {
        let new = |shape: &[usize]| (Tensor::randn(shape) * 0.02).to(dtype);
        let table = new(&[50257, 768]);
        let blocks =
            [(); 12].map(|()| (new(&[768]) + 1, LINEARS.map(|shape| (new(&shape), new(&shape[..1])))));
        let norm = |x: &Tensor, scale: &Tensor| x.layer_norm(scale, scale, 1e-5);
        let linear = |x: Tensor, (weight, bias): &(Tensor, Tensor)| x.linear(weight, bias);
        let model = |ids: &Tensor| {
            let mut x = ids.embedding(&table);
            for (scale, [attend, mix, grow, shrink]) in &blocks {
                let heads = linear(norm(&x, scale), attend).view([-1, 3, 12, 64]).transpose(0, 2).unbind(1);
                let seen = heads[0].scaled_dot_product_attention(&heads[1], &heads[2], None, true);
                x = &x + linear(seen.transpose(0, 1).reshape([-1, 768]), mix);
                x = &x + linear(linear(norm(&x, scale), grow).gelu_tanh(), shrink);
            }
            norm(&x, &blocks[0].0).linear(&table, None)
        };
        let set_up = format!("dtype, LINEARS = torch.{theirs}, {LINEARS:?}{GPT2}");
        for tokens in [1, 256] {
            let (name, call) =
                (format!("GPT-2 {dtype}, {tokens} tokens"), format!("gpt2(torch.arange({tokens}))"));
            bench.row("models", &name, &set_up, ["", &call], &mut || _ = model(&Tensor::arange(tokens)));
        }
    }
}

const RESNET18: &str = "
def last(x): return x.contiguous(memory_format=torch.channels_last)
def unit(inputs, outputs, size, stride):
    conv = torch.nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return torch.nn.Sequential(conv, torch.nn.BatchNorm2d(outputs)).to(memory_format=torch.channels_last)
stem = unit(3, 64, 7, 2)
blocks = [(unit(i, o, 3, o // i), unit(o, o, 3, 1), unit(i, o, 1, 2) if i < o else torch.nn.Identity()) for i, o in STAGES]
layers = torch.nn.ModuleList([stem, *sum(blocks, ())])
def resnet18(x):
    x = F.max_pool2d(stem(x).relu(), 3, 2, 1)
    for first, second, shortcut in blocks:
        x = (second(first(x).relu()) + shortcut(x)).relu()
    return x.mean((2, 3))";

/// A convolution and its batch norm.
struct Unit {
    weight: Tensor,
    stride: usize,
    statistics: [Tensor; 2],
    affine: [Tensor; 2],
}

impl Unit {
    fn new(inputs: usize, outputs: usize, size: usize, stride: usize) -> Self {
        let weight =
            Tensor::randn([outputs, inputs, size, size]) / (3.0 * (inputs * size * size) as f64).sqrt();
        let (zeros, ones) = (|| Tensor::zeros([outputs]), || Tensor::ones([outputs]));
        Self {
            weight: weight.with_grad(),
            stride,
            statistics: [zeros(), ones()],
            affine: [ones().with_grad(), zeros().with_grad()],
        }
    }

    fn forward(&self, x: &Tensor, training: bool) -> Tensor {
        let Self { weight, stride, statistics: [mean, variance], affine: [scale, shift] } = self;
        x.conv2d(weight, None, *stride, weight.size(2) / 2)
            .batch_norm(mean, variance, scale, shift, training, 0.1, 1e-5)
    }
}

/// ResNet-18 with its batch norms, up to the pooled features.
fn resnet18(bench: &mut Bench) {
    const STAGES: [[usize; 2]; 8] =
        [[64, 64], [64, 64], [64, 128], [128, 128], [128, 256], [256, 256], [256, 512], [512, 512]];
    let stem = Unit::new(3, 64, 7, 2);
    let blocks = STAGES.map(|[from, to]| {
        (
            Unit::new(from, to, 3, to / from),
            Unit::new(to, to, 3, 1),
            (from < to).then(|| Unit::new(from, to, 1, 2)),
        )
    });
    let model = |x: &Tensor, training| {
        let mut x = stem.forward(x, training).relu().max_pool2d_with(3, 2, 1);
        for (first, second, shortcut) in &blocks {
            let change = second.forward(&first.forward(&x, training).relu(), training);
            x = (change + shortcut.as_ref().map_or(x.shallow_clone(), |unit| unit.forward(&x, training)))
                .relu();
        }
        x.mean_dim([2, 3])
    };
    for (batch, training) in [(1, false), (8, false), (8, true)] {
        let x = Tensor::randn([batch, 3, 224, 224]);
        let set_up = format!(
            "STAGES = {STAGES:?}{RESNET18}\nx = last(randn({batch}, 3, 224, 224))\nlayers.train({} == 1)",
            u8::from(training)
        );
        let name = format!("ResNet-18, batch of {batch}");
        if training {
            let step = "resnet18(x).mean().backward()";
            bench.row("models", &format!("{name}, training"), &set_up, ["", step], &mut || {
                model(&x, true).mean().backward()
            });
        } else {
            bench.row("models", &name, &set_up, ["", "with torch.no_grad(): resnet18(x)"], &mut || {
                _ = no_grad(|| model(&x, false))
            });
        }
    }
}
