//! What is timed.

use std::hint::black_box;

use tensorbook::prelude::*;

use crate::Bench;

/// Times rows `ours => "NumPy's", "PyTorch's";`. With one expression, both peers run it.
macro_rules! rows {
    ($bench:ident, $group:expr, $set_up:expr; $($ours:expr => $numpy:literal $(, $torch:literal)?;)*) => {$(
        $bench.row($group, stringify!($ours), $set_up, [$numpy, [$($torch,)? $numpy][0]], &mut || _ = black_box($ours));
    )*};
}

pub(crate) use rows;

pub fn run(bench: &mut Bench) {
    let sizes = [
        ("tiny", [4, 4]),
        ("cache", [181, 179]),
        ("medium", [700, 733]),
        ("large", [3001, 2999]),
        ("narrow", [400_003, 3]),
    ];
    for (group, [rows, cols]) in sizes {
        families(bench, group, rows, cols);
    }
    products(bench);
    images(bench);
    training(bench);
}

fn families(bench: &mut Bench, group: &str, rows: usize, cols: usize) {
    let set_up = &format!(
        "R, C = {rows}, {cols}; a, b, w, t = randn((R, C)), randn((R, C)), randn((R, C)), randn((C, R))\n\
         row, col, p, mask = randn((C,)), randn((R, 1)), abs(a) + 0.1, a > 0\n\
         ids, picks = randint(0, R, (R,)), randint(0, C, (R, C))\n\
         d, u = (a.double(), picks.byte()) if hasattr(a, 'double') else (a.astype('f8'), picks.astype('u1'))"
    );
    let ([a, b, w], t) = (&[(); 3].map(|()| Tensor::randn([rows, cols])), &Tensor::randn([cols, rows]));
    let (row, col, p, mask) = (&Tensor::randn([cols]), &Tensor::randn([rows, 1]), &(a.abs() + 0.1), &a.gt(0));
    let (ids, picks) = (&Tensor::randint(0, rows, [rows]), &Tensor::randint(0, cols, [rows, cols]));
    let (d, u) = (&a.to(DType::F64), &picks.to(DType::U8));
    rows! { bench, group, set_up;
        a + b => "a + b";
        a * 2.0 => "a * 2.0";
        a + row => "a + row";
        a / col => "a / col";
        a + t.t() => "a + t.T";
        w.add_(b) => "np.add(w, b, w)", "w.add_(b)";
        picks + picks => "picks + picks";
        u + u => "u + u";
        a.gt(b) => "a > b";
        mask.where_(a, b) => "np.where(mask, a, b)";
        a.relu() => "np.maximum(a, 0)", "a.relu()";
        p.sqrt() => "np.sqrt(p)";
        a.exp() => "np.exp(a)";
        p.log() => "np.log(p)";
        a.sin() => "np.sin(a)";
        a.tanh() => "np.tanh(a)";
        d.exp() => "np.exp(d)";
        p.pow(1.7) => "p ** 1.7";
        a % 0.3 => "a % 0.3";
        a.sigmoid() => "", "a.sigmoid()";
        a.gelu() => "", "F.gelu(a)";
        a.clone() => "a.copy()", "a.clone()";
        a.t().contiguous() => "a.T.copy()", "a.T.contiguous()";
        t.t().contiguous() => "t.T.copy()", "t.T.contiguous()";
        u.t().contiguous() => "u.T.copy()", "u.T.contiguous()";
        d.t().contiguous() => "d.T.copy()", "d.T.contiguous()";
        a.slice(s![.., ..;-2]).contiguous() => "a[:, ::-2].copy()", "";
        a.to(DType::F16) => "a.astype('f2')", "a.half()";
        u.to(DType::F32) => "u.astype('f4')", "u.float()";
        Tensor::cat([a, b], 1) => "np.concatenate([a, b], 1)";
        a.pad([1, 1, 1, 1]) => "np.pad(a, 1)", "F.pad(a, [1, 1, 1, 1])";
        a.tril(0) => "np.tril(a)";
        Tensor::ones([rows, cols]) => "np.ones((R, C), 'f4')", "torch.ones(R, C)";
        Tensor::rand([rows, cols]) => "rng.random((R, C), 'f4')", "torch.rand(R, C)";
        Tensor::randn([rows, cols]) => "randn((R, C))";
        a.sum() => "a.sum()";
        a.sum_dim(0) => "a.sum(0)";
        a.mean_dim(1) => "a.mean(1)";
        a.var_dim(1) => "a.var(1)";
        a.norm() => "np.linalg.norm(a, None, (0, 1))", "a.norm()";
        a.max() => "a.max()";
        a.max_dim(0) => "a.max(0)", "a.amax(0)";
        a.argmax_dim(1) => "a.argmax(1)";
        a.argmax_dim(0) => "a.argmax(0)";
        mask.sum() => "mask.sum()";
        a.logsumexp_dim(1) => "", "a.logsumexp(1)";
        a.softmax(1) => "", "a.softmax(1)";
        a.log_softmax(0) => "", "a.log_softmax(0)";
        a.layer_norm(row, row, 1e-5) => "", "F.layer_norm(a, (C,), row, row)";
        a.cumsum(1) => "a.cumsum(1)";
        a.cumsum(0) => "a.cumsum(0)";
        a.sort(1) => "np.take_along_axis(a, a.argsort(1), 1)", "a.sort(1)";
        a.topk(2, 1) => "", "a.topk(2, 1)";
        a.index_select(0, ids) => "a.take(ids, 0)", "a.index_select(0, ids)";
        a.gather(1, picks) => "np.take_along_axis(a, picks, 1)", "a.gather(1, picks)";
        a.scatter_add(1, picks, b) => "", "a.scatter_add(1, picks, b)";
        a.masked_select(mask) => "a[mask]";
        mask.nonzero() => "np.argwhere(mask)";
    }
    if group == "tiny" {
        rows! { bench, group, set_up;
            a.slice(s![1.., ..;2]) => "a[1:, ::2]";
            a.slice(s![1]) => "a[1]";
            a.t() => "a.T";
            a.reshape([2, -1]) => "a.reshape(2, -1)";
            a.get::<f32>([1, 2]) => "a[1, 2]";
        }
    }
}

fn products(bench: &mut Bench) {
    let shapes: [(&[usize], &[usize]); 11] = [
        (&[4, 4], &[4, 4]),
        (&[64, 64], &[64, 64]),
        (&[255, 257], &[257, 253]),
        (&[1024, 1024], &[1024, 1024]),
        (&[2000, 2001], &[2001, 1999]),
        (&[128, 384], &[384, 1536]),
        (&[2000, 2000], &[2000]),
        (&[2000], &[2000, 2000]),
        (&[100_000, 3], &[3, 3]),
        (&[48, 64, 32], &[48, 32, 64]),
        (&[10_000, 3, 3], &[10_000, 3, 3]),
    ];
    for (left, right) in shapes {
        let (a, b) = (Tensor::randn(left), Tensor::randn(right));
        let set_up = format!("a, b = randn({left:?}), randn({right:?})");
        bench
            .row("matmul", &format!("{left:?} x {right:?}"), &set_up, ["a @ b"; 2], &mut || _ = a.matmul(&b));
    }
    let ([a, b], v) = (&[(); 2].map(|()| Tensor::randn([512, 512])), &Tensor::randn([1_000_000]));
    let d = &a.to(DType::F64);
    rows! { bench, "matmul", "a, b, v = randn((512, 512)), randn((512, 512)), randn((10**6,)); d = np.asarray(a, dtype=np.float64)";
        a.matmul(b.t()) => "a @ b.T";
        a.t().matmul(b) => "a.T @ b";
        d.matmul(d) => "d @ d";
        v.dot(v) => "v @ v";
    }
}

fn images(bench: &mut Bench) {
    let set_up = "x, photo, digits = randn((16, 64, 56, 56)), randn((4, 3, 224, 224)), randn((64, 16, 14, 14))\n\
        w, w7, w1, wd, small = (randn(s) for s in [(64, 64, 3, 3), (64, 3, 7, 7), (128, 64, 1, 1), (64, 1, 3, 3), (32, 16, 3, 3)])";
    let shapes = [
        [16, 64, 56, 56],
        [4, 3, 224, 224],
        [64, 16, 14, 14],
        [64, 64, 3, 3],
        [64, 3, 7, 7],
        [128, 64, 1, 1],
        [64, 1, 3, 3],
        [32, 16, 3, 3],
    ];
    let [x, photo, digits, w, w7, w1, wd, small] = &shapes.map(Tensor::randn);
    rows! { bench, "images", set_up;
        x.permute([0, 2, 3, 1]).contiguous() => "x.transpose(0, 2, 3, 1).copy()", "x.permute(0, 2, 3, 1).contiguous()";
        photo.permute([0, 2, 3, 1]).contiguous() => "photo.transpose(0, 2, 3, 1).copy()", "photo.permute(0, 2, 3, 1).contiguous()";
        x.mean_dim([0, 2, 3]) => "x.mean((0, 2, 3))";
        digits.flatten_dims(2, 3).sum_dim(1) => "digits.reshape(64, 16, -1).sum(1)";
        x.sum_dim(2) => "x.sum(2)";
        x.conv2d(w, None, 1, 1) => "", "F.conv2d(x, w, None, 1, 1)";
        x.conv2d(w1, None, 1, 0) => "", "F.conv2d(x, w1)";
        x.conv2d_with(wd, None, 1, 1, 1, 64) => "", "F.conv2d(x, wd, None, 1, 1, 1, 64)";
        photo.conv2d(w7, None, 2, 3) => "", "F.conv2d(photo, w7, None, 2, 3)";
        digits.conv2d(small, None, 1, 1) => "", "F.conv2d(digits, small, None, 1, 1)";
        x.max_pool2d(2) => "", "F.max_pool2d(x, 2)";
        x.avg_pool2d(2) => "", "F.avg_pool2d(x, 2)";
        digits.avg_pool2d(2) => "", "F.avg_pool2d(digits, 2)";
    }
}

/// One step of Adam: forward, backward and update.
fn training(bench: &mut Bench) {
    let mut time =
        |name, input: &[usize], shapes: &[&[usize]], theirs, model: fn(&Tensor, &[Tensor]) -> Tensor| {
            let set_up = format!(
                "x, y = randn({input:?}), randint(0, 10, ({},))\n\
             p = [(randn(s) * 0.05).requires_grad_() for s in {shapes:?}]; o = torch.optim.Adam(p, 1e-6)",
                input[0]
            );
            let step = format!("o.zero_grad(); F.cross_entropy({theirs}, y).backward(); o.step()");
            let (x, y) = (Tensor::randn(input), Tensor::randint(0, 10, [input[0]]));
            let p: Vec<_> = shapes.iter().map(|shape| (Tensor::randn(shape) * 0.05).with_grad()).collect();
            let mut optimiser = Adam::new(&p, 1e-6);
            bench.row("training", name, &set_up, ["", &step], &mut || {
                optimiser.zero_grad();
                model(&x, &p).cross_entropy(&y).backward();
                optimiser.step();
            });
        };
    let theirs = "F.linear(F.linear(F.linear(x, *p[:2]).relu(), *p[2:4]).relu(), *p[4:])";
    let mlp = |x: &Tensor, p: &[Tensor]| {
        x.linear(&p[0], &p[1]).relu().linear(&p[2], &p[3]).relu().linear(&p[4], &p[5])
    };
    time("small MLP", &[32, 8], &[&[32, 8], &[32], &[32, 32], &[32], &[10, 32], &[10]], theirs, mlp);
    time("MLP", &[128, 784], &[&[256, 784], &[256], &[256, 256], &[256], &[10, 256], &[10]], theirs, mlp);
    time(
        "CNN",
        &[64, 1, 28, 28],
        &[&[16, 1, 3, 3], &[16], &[32, 16, 3, 3], &[32], &[10, 1568], &[10]],
        "F.linear(F.max_pool2d(F.conv2d(F.max_pool2d(F.conv2d(x, *p[:2], 1, 1).relu(), 2), *p[2:4], 1, 1).relu(), 2).flatten(1), *p[4:])",
        |x, p| {
            let stage = |x: &Tensor, p: &[Tensor]| x.conv2d(&p[0], &p[1], 1, 1).relu().max_pool2d(2);
            stage(&stage(x, p), &p[2..]).flatten_dims(1, -1).linear(&p[4], &p[5])
        },
    );
    time(
        "attention",
        &[16, 64, 128],
        &[&[384, 128], &[128], &[128], &[10, 128]],
        "(lambda q, k, v: F.linear(F.gelu((q @ k.mT * 0.1).softmax(-1) @ v + x).mean(1), p[3]))(*F.linear(F.layer_norm(x, (128,), p[1], p[2]), p[0]).chunk(3, -1))",
        |x, p| {
            let qkv = x.layer_norm(&p[1], &p[2], 1e-5).linear(&p[0], None).chunk(3, -1);
            let mixed = (qkv[0].matmul(qkv[1].transpose(-1, -2)) * 0.1).softmax(-1).matmul(&qkv[2]);
            (mixed + x).gelu().mean_dim(1).linear(&p[3], None)
        },
    );
}
