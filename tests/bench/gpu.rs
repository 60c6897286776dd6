//! Times ops on a GPU beside PyTorch, in one run. `TORCH_PYTHON` names a Python whose PyTorch has CUDA.
//!
//! With `--rehearse` the tensors are small and PyTorch stays on the CPU. That checks this program on the
//! emulator, and its figures mean nothing.

mod gpu_models;

use std::hint::black_box;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use gpu_models::{Models, resnet};
use tensorbook::prelude::*;

const GPU: Device = Device::Cuda(0);
const SAMPLES: usize = 7;

#[derive(Clone, Copy)]
enum Target {
    /// A share of the bandwidth of a plain copy, for an op that moves this many large matrices.
    Bandwidth(f64),
    /// So many times PyTorch's rate.
    Rate(f64),
    /// PyTorch's rate, for a whole model.
    Model,
}

struct Row<'a> {
    target: Target,
    ours: &'a dyn Fn() -> Tensor,
    theirs: &'static str,
}

macro_rules! rows {
    ($($target:expr, $ours:expr => $theirs:literal;)*) => {
        [$(Row { target: $target, ours: &|| $ours, theirs: $theirs }),*]
    };
}

/// The median time of `calls` calls and the wait for them, as peer.py measures it.
fn our_seconds(row: &Row, calls: usize) -> f64 {
    let time = || {
        let start = Instant::now();
        (0..calls).for_each(|_| drop(black_box((row.ours)())));
        GPU.synchronize().unwrap();
        start.elapsed().as_secs_f64()
    };
    let mut samples: Vec<f64> = (0..=SAMPLES).map(|_| time()).skip(1).collect();
    samples.sort_by(f64::total_cmp);
    samples[SAMPLES / 2]
}

/// PyTorch's time for each expression, repeated so many times.
fn their_seconds(set_up: &str, jobs: &[(&str, usize)]) -> Vec<f64> {
    let mut command = Command::new(std::env::var("TORCH_PYTHON").expect("TORCH_PYTHON is set"));
    command
        .args(["-c", include_str!("tensor/peer.py"), "torch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut python = command.spawn().expect("TORCH_PYTHON starts");
    for (expression, calls) in jobs {
        // The first of each pair is a warm-up.
        let request = serde_json::json!([set_up, format!("for _ in range({calls}): {expression}\nwait()")]);
        writeln!(python.stdin.as_mut().unwrap(), "{request}\n{request}").unwrap();
    }
    let replies = String::from_utf8(python.wait_with_output().unwrap().stdout).unwrap();
    let seconds: Vec<f64> = replies.lines().skip(1).step_by(2).map(|line| line.parse().unwrap()).collect();
    assert_eq!(seconds.len(), jobs.len(), "PyTorch failed");
    seconds
}

fn main() {
    use Target::*;
    println!("{}\n", tensorbook::cuda::report());
    let rehearsal = std::env::args().any(|argument| argument == "--rehearse");
    let (large, side, calls, place) =
        if rehearsal { (64, 32, 1_usize, "cpu") } else { (8192, 4096, 20, "cuda") };
    let sizes = if rehearsal { gpu_models::SMALL } else { gpu_models::REAL };
    let set_up = format!(
        "wait = torch.{place}.synchronize; make = lambda *shape: torch.randn(shape, device='{place}')\n\
         a, b, out, row = make({large}, {large}), make({large}, {large}), make({large}, {large}), make({large})\n\
         m, s = make({side}, {side}), make(16, 16); half, h = a.half(), m.half()\n{}",
        gpu_models::python(sizes, place)
    );
    let models = Models::new(sizes, GPU);
    let Models { full, halves, one, many, convs, image, images, .. } = &models;
    let make = |shape: &[usize]| Tensor::zeros([1]).to(GPU).expand(shape).randn_like();
    let (a, b, row) = (&make(&[large, large]), &make(&[large, large]), &make(&[large]));
    let (m, s) = (&make(&[side, side]), &make(&[16, 16]));
    let (half, h) = (&a.to(DType::F16), &m.to(DType::F16));
    let rows = rows! {
        Bandwidth(3.0), a + b => "a + b";
        Bandwidth(2.0), a + row => "a + row";
        Bandwidth(2.0), a.exp() => "a.exp()";
        Bandwidth(2.0), a.gelu() => "F.gelu(a)";
        Bandwidth(1.0), half * 2.0 => "half * 2.0";
        Bandwidth(1.0), a.sum() => "a.sum()";
        Bandwidth(1.0), a.sum_dim(0) => "a.sum(0)";
        Bandwidth(1.0), a.sum_dim(1) => "a.sum(1)";
        Bandwidth(1.0), a.argmax_dim(1) => "a.argmax(1)";
        Bandwidth(2.0), a.softmax(1) => "a.softmax(1)";
        Bandwidth(2.0), a.layer_norm(None, None, 1e-5) => "F.layer_norm(a, row.shape)";
        Bandwidth(2.0), a.t().contiguous() => "a.t().contiguous()";
        Rate(2.0), s + s => "s + s";
        Rate(2.0), s.relu() => "s.relu()";
        Rate(2.0), s.sum() => "s.sum()";
        Rate(2.0), s.matmul(s) => "s @ s";
        Rate(1.0), m.matmul(m) => "m @ m";
        Rate(1.0), m.t().matmul(m) => "m.t() @ m";
        Rate(1.0), h.matmul(h) => "h @ h";
        Model, models.gpt(full, one) => "gpt(full, one)";
        Model, models.gpt(halves, one) => "gpt(halves, one)";
        Model, models.gpt(full, many) => "gpt(full, many)";
        Model, models.gpt(halves, many) => "gpt(halves, many)";
        Model, no_grad(|| resnet(convs, image)) => "infer(convs, image)";
        Model, no_grad(|| resnet(convs, images)) => "infer(convs, images)";
        Model, gpu_models::train(convs, images) => "train(convs, images)";
    };
    let calls_of = |row: &Row| match row.target {
        Rate(2.0) => 50 * calls,
        Model => calls.div_ceil(4),
        _ => calls,
    };
    let ours: Vec<f64> = rows.iter().map(|row| our_seconds(row, calls_of(row))).collect();
    GPU.empty_cache().unwrap();
    let mut jobs: Vec<_> = rows.iter().map(|row| (row.theirs, calls_of(row))).collect();
    jobs.push(("out.copy_(a)", calls));
    let theirs = their_seconds(&set_up, &jobs);

    let copy = theirs[rows.len()];
    println!("copy bandwidth: {:.0} GB/s", (2 * calls * a.nbytes()) as f64 / copy / 1e9);
    for ((row, ours), theirs) in rows.iter().zip(ours).zip(theirs) {
        let (reached, wanted, unit) = match row.target {
            Bandwidth(matrices) => (matrices / 2.0 * copy / ours, 0.85, "of the copy bandwidth"),
            Model => (theirs / ours, 1.0, "times PyTorch's rate"),
            Rate(wanted) => (theirs / ours, wanted, "times PyTorch's rate"),
        };
        let [ours, theirs] = [ours, theirs].map(|seconds| seconds * 1e6 / calls_of(row) as f64);
        let verdict = if reached >= wanted { "met" } else { "missed" };
        let name = row.theirs;
        println!(
            "{name:27} {ours:9.1} µs, PyTorch {theirs:9.1} µs: {reached:5.2} {unit}, target {wanted} {verdict}"
        );
    }
}
