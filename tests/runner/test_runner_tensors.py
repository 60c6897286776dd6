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

fn trained(steps: usize, last: f64) {
    let mut curve = LivePlot::new("loss");
    (0..steps).for_each(|step| curve.push("train", 1.0 / (1.0 + step as f64)));
    curve.push("train", last);
}
"""

HALF = ".to(DType::BF16)"
EDITS = [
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
    Edit("a title", 'small.table().title("one")', 'small.table().title("two")', r"- one\n\+ two"),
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
