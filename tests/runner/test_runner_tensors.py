"""Tensors, plots and `//` marks, on our own kernel."""

import os

import pytest
from runner_support import Edit, code, judge, notebook, run, write

SETUP = """
manual_seed(1);
let small = Tensor::randn([4, 5]);
let large = Tensor::randn([1000, 1000]);
let counts = Tensor::arange(1_000_000).reshape([1000, 1000]);

fn noisy(x: &Tensor) -> Tensor {
    x * (x.randn_like() * 3e-7 + 1.0)
}

fn bumped(x: &Tensor, row: usize, column: usize, by: f64) -> Tensor {
    let copy = x.clone();
    copy.slice(s![row, column]).add_(Tensor::new(by).to(x.dtype()));
    copy
}

fn masked(side: usize, scale: f64, mask: f64) -> Tensor {
    manual_seed(2);
    (Tensor::randn([side, side]) * scale).masked_fill(&Tensor::ones([side, side]).triu(0).gt(0), mask)
}

/// The same product, summed in another order if `flip`.
fn product(a: &Tensor, b: &Tensor, flip: bool) -> Tensor {
    if flip { a.flip(1).clone().matmul(&b.flip(0).clone()) } else { a.matmul(b) }
}

/// An orthogonal matrix times its transpose: ones, and sums that cancel.
fn identity(side: usize, flip: bool) -> Tensor {
    manual_seed(3);
    let v = Tensor::randn([side, 1]);
    let q = Tensor::eye(side) - v.matmul(&v.t()) * 2.0 / (&v * &v).sum();
    product(&q, &q.t(), flip)
}

/// Sums of centred values, each of which should be zero.
fn cancelled(count: usize, flip: bool) -> Tensor {
    manual_seed(4);
    let x = Tensor::randn([count, 500]);
    product(&(&x - x.mean_keepdim(1)), &Tensor::ones([500, 1]), flip)
}

fn timed(rows: usize, dtype: DType, wave: fn(&Tensor) -> Tensor) -> Tensor {
    let t = Tensor::arange(rows).to(dtype);
    Tensor::stack([&t + 1.7e9, wave(&t)], 1)
}

fn trained(steps: usize, last: f64) {
    let mut curve = LivePlot::new("loss");
    (0..steps).for_each(|step| curve.push("train", 1.0 / (1.0 + step as f64)));
    curve.push("train", last);
}
"""

HALF = ".to(DType::BF16)"


def swap(name, cell, old, new, reported=None, tags=()):
    assert old in cell
    return Edit(name, cell, cell.replace(old, new), reported, tags)


SCALES = [
    *(
        swap(f"scores of {side} beside {mask}", f"masked({side}, 1.0, {mask})", "1.0", "1.01", "changed")
        for side in (8, 32, 600)
        for mask in ("-1e4", "-1e9", "f32::MIN.into()")
    ),
    *(
        swap(
            f"{rows} {dtype} timestamps",
            f"timed({rows}, DType::{dtype}, |t| t.sin())",
            "sin",
            "cos",
            "changed",
        )
        for rows in (20, 1000)
        for dtype in ("F32", "F64")
    ),
    *(swap(f"an identity of {n}", f"identity({n}, false)", "false", "true") for n in (4, 16, 64, 300)),
    *(swap(f"{n} sums that cancel", f"cancelled({n}, false)", "false", "true") for n in (1, 20, 2000)),
    swap("a printed identity", 'println!("{}", identity(4, false));', "false", "true"),
    swap("a printed sum that cancels", "cancelled(1, false).item::<f32>()", "false", "true"),
    Edit("an exact identity", "Tensor::eye(64)", "identity(64, true)"),
    swap("a change in an identity", "bumped(&identity(64, false), 3, 9, 0.0)", "0.0", "1e-3", "changed"),
    swap("a score beside masks", "Tensor::new([1.0f32, -1e9, -1e9])", "1.0", "1.01", r"\[0\] was"),
    swap("a tiny f64", "Tensor::new([1e-9f64, 2e-9])", "1e-9", "-7e-9", r"\[0\] was"),
    swap("a small f32 beside 1", "Tensor::new([1.0f32, 1e-6, 1e-7])", "1e-6", "-8e-6", r"\[1\] was"),
    swap("the ninth digit of an f64", "Tensor::new([0.123456789f64])", "89", "88", "changed"),
    swap("a few outliers", "bumped(&(&large * 1.0), 3, 9, 1e12)", "1.0", "1.01", "changed"),
    swap(
        "a small column",
        "large.slice(s![.., ..3]) * Tensor::new([1e4f32, 30.0, 0.1])",
        "0.1",
        "0.11",
        "column 2",
    ),
    swap("widened noise", "product(&small, &small.t(), false).to(DType::F64)", "false", "true"),
    swap("a relative tolerance", "&large * 1.0", "1.0", "1.009", tags=["rtol=1e-2"]),
    swap("beyond a relative tolerance", "&large * 1.0", "1.0", "1.02", "changed", ["rtol=1e-2"]),
    swap("an absolute tolerance", "&large + 0.0", "0.0", "0.009", tags=["atol=1e-2"]),
    swap("no tolerance", "Tensor::new([1.0f32])", "1.0", "1.0000001", "changed", ["rtol=0"]),
]
EDITS = [
    *SCALES,
    swap("another device", "small.slice(s![1.., ..2]).to(Device::Cpu)", "Cpu", "Sim(0)"),
    swap("a digest on a device", "masked(600, 1.0, -1e9).view([-1, 6]).to(Device::Cpu)", "Cpu", "Sim(0)"),
    swap("an offset", "Tensor::ones([4]).slice(s![1..3])", "1..3", "2..4", "offset was"),
    swap("the side of labels", 'Tensor::eye(2).table().row_labels(["a", "b"])', "row_", "col_", "column: a"),
    swap("the axis of a label", 'small.plot().x_label("t")', "x_", "y_", "y label: t"),
    swap("a kind of series", 'small.plot().line_at("k", &small, &small)', "line_at", "points", "points: k"),
    swap("a last digit", 'println!("{}", Tensor::new([0.12344999f32, 0.5]));', "44999", "45001"),
    swap("text past the cut", "let mut v = vec![0u8; 400_000]; v[399_999] = 1; v", "= 1", "= 2", "checksum"),
    Edit("text too long to check", *['"a".repeat(40 << 20)'] * 2, "too long to compare"),
    Edit("noise in a small tensor", "small.clone()", "noisy(&small)"),
    Edit("noise in a large tensor", "large.clone()", "noisy(&large)"),
    Edit("noise in a half type", f"large{HALF}", f"noisy(&large){HALF}"),
    Edit("noise that cancels", "Tensor::eye(4)", "Tensor::eye(4) + small.slice(s![.., ..4]) * 1e-7"),
    Edit("another order of summing", "large.matmul(&large)", "large.flip(1).matmul(large.flip(0))"),
    Edit(
        "a small tensor's element",
        "small.clone()",
        "bumped(&small, 2, 3, 1e-3)",
        r"(?s)1 of 20 .*\[2, 3\] was .*off by 1.00e-3",
    ),
    Edit(
        "an element beside a huge one",
        "Tensor::new([-1e9, 1.0])",
        "Tensor::new([-1e9, 1.001])",
        r"\[1\] was 1.0",
    ),
    Edit("tiny values", "&small * 1e-6", "&small * 2e-6", "elements changed"),
    Edit(
        "a hidden float",
        "large.clone()",
        "bumped(&large, 500, 500, 0.01)",
        r"(?s)1 of its \d+ blocks.*from \[\d+, \d+\] to",
    ),
    Edit("a hidden half", f"large{HALF}", f"bumped(&large, 500, 500, 1.0){HALF}", "1 of its"),
    Edit("a hidden integer", "counts.clone()", "bumped(&counts, 500, 500, 1.0)", "1 of its", ["rtol=0.1"]),
    Edit("a hidden NaN", "large.clone()", "bumped(&large, 500, 500, f64::NAN)", "nan was 0, and is now 1"),
    Edit("a permutation", "large.clone()", "large.roll(1, 1)", "elements changed"),
    Edit("a huge integer", "Tensor::new(i64::MAX)", "Tensor::new(i64::MAX - 1)", "9223372036854775806"),
    Edit("a shape", "small.clone()", "small.reshape([5, 4]).clone()", r"shape was \[4,5\]"),
    Edit("a dtype", "small.clone()", "small.to(DType::F64)", 'dtype was "f32"'),
    Edit("a layout", "small.clone()", "small.t().contiguous().t()", "strides was"),
    Edit(
        "a title", 'small.table().title("one")', 'small.table().title("two")', r"- title: one\n\+ title: two"
    ),
    Edit("a kind of display", "small.table()", "small.heatmap()", "view was"),
    Edit("one tensor of a tuple", "(&small, small.clone())", "(&small, &small + 1.0)", "tensor 2: 20 of 20"),
    Edit("noise in a plot", "large.select(0, 0).clone().plot()", "noisy(&large.select(0, 0)).plot()"),
    Edit("a plot", "large.select(0, 0).plot()", "bumped(&large, 0, 7, 0.1).select(0, 0).plot()", "changed"),
    Edit("a histogram", "large.hist()", "(&large * 1.01).hist()", "changed"),
    Edit("noise in a live curve", "trained(50, 0.25)", "trained(50, 0.25000001)"),
    Edit("a live curve's end", "trained(50, 0.25)", "trained(50, 0.5)", "was 0.25, and is now 0.5"),
    Edit("a tolerance in a comment", "small.clone()", "// TENSORBOOK: rtol=1e-2\n&small * 1.001"),
    Edit("an ignored output", "1", "// NBVAL_IGNORE_OUTPUT\n2"),
    Edit("a panic that stays", "small.view([7])", "\nsmall.view([7])", tags=["raises-exception"]),
    Edit("a panic that is gone", "1", "// NBVAL_RAISES_EXCEPTION\n1", "expected to fail"),
    Edit("a compile error", "1", "missing", "(?s)raised an error.*cannot find value"),
]


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    return judge(EDITS, SETUP, "tensorbook", tmp_path_factory.mktemp("tensors"))


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.name)
def test_edit(edit, verdicts):
    edit.check(verdicts[edit.name])


def test_the_kernel_beside_the_binary_is_found_and_a_missing_gpu_skips(tmp_path):
    book = notebook(code("// TENSORBOOK: requires-cuda\npanic!()"), code('println!("hi");', prints="hi\n"))
    book.metadata.clear()
    env = {**os.environ, "JUPYTER_PATH": "", "JUPYTER_DATA_DIR": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    done = run(write(tmp_path / "a.ipynb", book), env=env)
    assert (done.status, done.kinds) == (0, ["skipped", "passed"])
    assert "found no CUDA device" in done.output
