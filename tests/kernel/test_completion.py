"""Completion and inspection: at once from the index, and the rest by evcxr."""

import os
import time

import nbformat
import pytest
from client import Kernel

DEFINITIONS = """
struct Layer { width: u8, weight: Tensor }
impl Layer { /** Doubles it. */ fn widen(&self) -> u8 { 2 } }
/// Makes a layer.
fn build(width: u8) -> Layer { Layer { width, weight: Tensor::ones([2]) } }
use std::collections::HashMap;
"""
VARIABLES = """
impl Layer { fn wilt(&self) {} }
let (layer, layers) = (build(1), vec![build(2)]);
let weights = Tensor::zeros([2, 3]);
let words = vec![String::new()];
let named = HashMap::from([(1, weights.clone())]);
let double = |x: &Tensor| x * 2;
"""


def started(folder, *cells, **options):
    with Kernel(folder, **options) as kernel:
        for cell in (*cells, DEFINITIONS, VARIABLES):
            kernel.run(cell)
        yield kernel


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    """Only the index may answer here."""
    for kernel in started(tmp_path_factory.mktemp("index")):
        yield kernel
        assert not any("assist" in process.name() for process in kernel.processes())


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    for kernel in started(tmp_path_factory.mktemp("evcxr"), ':dep itoa = "1"'):
        assert ask(kernel, "complete", "std::coll|")["matches"] == [], "the reply does not wait for evcxr"
        assert "struct Buffer" in kernel.run(":doc itoa::Buffer").result
        yield kernel


def ask(kernel, method, marked):
    """The cursor is at `|`, or at `‸` in code with closures."""
    mark = "‸" if "‸" in marked else "|"
    return kernel.collect(getattr(kernel.client, method)(marked.replace(mark, ""), marked.index(mark))).reply


def documentation(kernel, marked):
    return ask(kernel, "inspect", marked)["data"].get("text/plain", "")


def eventually(attempt):
    """evcxr may miss a key's deadline on a busy machine."""
    deadline = time.monotonic() + 30
    while not attempt() and time.monotonic() < deadline:
        time.sleep(0.5)
    return attempt()


@pytest.mark.parametrize(
    ("marked", "match"),
    [
        ("weights.transp|", "transpose(a, b)"),
        ("weights.t().softm|", "softmax(dim)"),
        ("weights.sum_k|", "sum_keepdim(dims)"),
        ("weights.exp().clamp_m|", "clamp_min_(low)"),
        ("weights.plot().titl|", "title(title)"),
        ("weights.sort(0).1.fla|", "flatten()"),
        ("(1.0 - &weights).ab|", "abs()"),
        ("weights.grad().unwrap().clo|", "clone()"),
        ('Tensor::load("a")?.nu|', "numel()"),
        ("no_grad(|| weights.t()).nu‸", "numel()"),
        ("Tensor::rand|", "randn(shape)"),
        ("Adam::new([&weights], 0.1).zero|", "zero_grad()"),
        ("DType::B|", "BF16"),
        ("torch::ca|", "call(name, arguments)"),
        ("use tensorbook::nn::{Sgd, clip|", "clip_grad_norm"),
        ("manu|", "manual_seed(seed)"),
        ("wei|", "weights"),
        ("prin|", "println!"),
        ("layer.wi|", "widen()"),
        ("layer.wil|", "wilt()"),
        ("build(3).weight.ex|", "exp()"),
        ("layers[0].wid|", "width"),
        ("named[&1].ex|", "exp()"),
        ("let half = |x: &Tensor| x / 2; half(&weights).ex‸", "exp()"),
        ("for (i, l) in layers.iter().enumerate() { l.wid|", "width"),
        ("layers.iter().map(|l| l.weight.ex‸)", "exp()"),
        ("if let Some(g) = weights.grad() { g.ex| }", "exp()"),
        ("let (values, _) = weights.topk(1, 0); values.ex|", "exp()"),
        ("let weights = build(1); weights.wid|", "width"),
        ("fn f(input: &Tensor) { inp| }", "input"),
        ("impl Net { fn f(&self) { self.bias.ex| } } struct Net { bias: Tensor }", "exp()"),
        ('/* 𝒳 é */ println!("{}", weights.me|);', "mean()"),
        (":opt 1\nlet fresh = weights.t();\nfresh.is_cont|\n1", "is_contiguous()"),
        (":timeit weights.matm|", "matmul(other)"),
        (":doc softm|", "softmax"),
        (":doc Tensor::ey|", "eye(size)"),
        (":time|", ":timeit"),
    ],
)
def test_the_index_completes(indexed, marked, match):
    reply = ask(indexed, "complete", marked)
    assert match in reply["matches"], reply["matches"]
    typed = marked[reply["cursor_start"] : reply["cursor_end"]]
    assert typed and all(match.startswith(typed) for match in reply["matches"])


def test_nothing_private_is_offered(indexed):
    assert ask(indexed, "complete", "weights.resh|")["matches"] == ["reshape(shape)"]
    assert all("(" in match for match in ask(indexed, "complete", "weights.plot().|")["matches"])
    assert {"arg()", "page(room)"}.isdisjoint(ask(indexed, "complete", "weights.|")["matches"])
    assert indexed.run(":doc softmax").result.count("fn softmax") == 1
    modules = set(ask(indexed, "complete", "tensorbook::|")["matches"])
    assert {"nn", "torch", "Tensor"} <= modules and modules.isdisjoint({"backend", "ops", "base"})
    for marked in ['"wei|', "// wei|", "let wei|", "tensorbook::ba|"]:
        assert ask(indexed, "complete", marked)["matches"] == [], marked


@pytest.mark.parametrize(
    ("marked", "part"),
    [
        ("weig|hts", "shape [2, 3], f32 on cpu"),
        ("weights.resh|ape([6])", "fn reshape"),
        ("weights.reshape([6], |", "fn reshape"),
        ("weights.reshape(shape)|", "fn reshape"),
        ("weights.reshape(sha|pe)", "fn reshape"),
        ("weights.matmul(&weights|)", "fn matmul"),
        ("weights.sum_dim(|", "`sum` over `dims`"),
        ("weights.get::<f32>(|", "fn get<T"),
        ('Tensor::load("some (fi|le")', "fn load"),
        ('println!("{}", weights.softmax(|));', "fn softmax"),
        ("fn f(x: &Tensor) -> Tensor { x.relu().softmax(|) }", "fn softmax"),
        ("impl Layer { fn f(&self) { self.weight.narrow(0, |); } }", "fn narrow"),
        ("for _ in 0..2 { layer.widen(|", "Doubles it."),
        ("build(|", "Makes a layer."),
        ("weights.slice(s![1.., |])", "A negative step"),
        ("Tensor::zeros(|", "fn zeros"),
    ],
)
def test_the_index_documents(indexed, marked, part):
    assert part in documentation(indexed, marked)


def test_doc_finds_a_bare_name(indexed):
    for name, part in {
        "softmax": "fn softmax(&self",
        "Plot": "fn x_label",
        "s!": "A negative step",
        "Adam": "fn zero_grad",
        "Tensor::eye": "fn eye",
        "weights.t": "fn t(",
        "Layer": "Doubles it.",
    }.items():
        assert part in indexed.run(f":doc {name}").result, name


def test_evcxr_answers_the_rest(analysed):
    for marked, start in {
        "words[0].to_upp|": "to_uppercase(",
        "std::coll|": "collections",
        "itoa::Buf|": "Buffer",
        "let n = Some(words.le|": "len(",
        'fn f(text: &str) { println!("{}", text.to_upp|); }': "to_uppercase(",
        "std::iter::repeat(&weights).min_by_key(|_| 0).unwrap().softm‸": "softmax(",
    }.items():
        matches = lambda: ask(analysed, "complete", marked)["matches"]  # noqa: B023
        assert eventually(lambda: any(match.startswith(start) for match in matches())), marked  # noqa: B023
    for marked, part in {
        "Some(words.len|())": "number of elements in the vector",
        'fn f(v: Vec<u8>) { println!("{}", v.len(|)); }': "number of elements in the vector",
        "itoa::Buffer|": "struct Buffer",
    }.items():
        assert eventually(lambda: part in documentation(analysed, marked)), marked  # noqa: B023
    assert eventually(lambda: not ask(analysed, "inspect", "no_such_name|")["found"])
    hidden = "std::iter::once(weights.plot()).min_by_key(|_| 0).unwrap().‸"
    assert eventually(lambda: "log_x()" in ask(analysed, "complete", hidden)["matches"])
    assert "series" not in ask(analysed, "complete", hidden)["matches"]


def test_missing_std_source_costs_only_its_completion(tmp_path):
    if "RUST_SRC_PATH" not in os.environ:
        pytest.skip("this toolchain has rust-src")
    for kernel in started(tmp_path, env={**os.environ, "RUST_SRC_PATH": ""}):
        assert ask(kernel, "complete", "weights.t().softm|")["matches"] == ["softmax(dim)"]
        assert kernel.run("1").stream("stderr") == ""
        assert ask(kernel, "complete", "words.pu|")["matches"] == []
        assert "rustup component add rust-src" in documentation(kernel, "Vec|")
        assert "rustup component add rust-src" in kernel.run("1").stream("stderr")


def test_the_first_tab_and_a_flood_in_jupyterlab(lab, tmp_path_factory):
    sources = ["let x = Tensor::ones([2, 3]);", "", 'for i in 0u64.. { println!("line {i}"); }']
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    book.metadata.kernelspec = {"name": "tensorbook", "display_name": "Tensorbook (Rust)"}
    path = tmp_path_factory.mktemp("tab") / "tab.ipynb"
    nbformat.write(book, path)
    page = lab.open(path)
    page.wait_for_selector("text=Tensorbook (Rust) | Idle")
    lab.command("notebook:run-cell-and-select-next")
    editor = page.locator(".jp-CodeCell .cm-content").nth(1)
    editor.click()
    page.keyboard.type("x.t().soft")
    page.keyboard.press("Tab")
    page.locator(".jp-Completer-item", has_text="softmax(dim)").click()
    page.keyboard.press("Shift+Tab")
    page.locator(".jp-Tooltip", has_text="fn softmax").wait_for()
    assert editor.inner_text() == "x.t().softmax(dim)"
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/shift-tab.png")

    page.keyboard.press("Escape")
    page.locator(".jp-CodeCell .cm-content").nth(2).click()
    page.keyboard.press("Control+Enter")
    page.locator(".jp-OutputArea-output", has_text="are left out").wait_for()
    stopped = time.monotonic()
    lab.command("notebook:interrupt-kernel")
    page.locator(".jp-OutputArea-output", has_text="nterrupted").wait_for()
    print(f"The page showed the interrupt after {time.monotonic() - stopped:.1f} s")
