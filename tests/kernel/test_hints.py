"""What users of NumPy and PyTorch type gets a hint, and the hint computes what NumPy or PyTorch does."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from client import Kernel

SPELLINGS = (Path(__file__).parents[2] / "kernel/src/hints/spellings.rs").read_text()
VALUES = {
    "x": [[0.5, -0.25, 0.75], [-0.125, 0.375, 0.25]],
    "y": [[0.5, 2.0, 0.75], [1.0, 4.0, 8.0]],
    "w": [[1.0, 2.0], [3.0, 4.0], [5.0, 7.0]],
    "cube": [[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], [[9.0, 8.0], [7.0, 6.0], [5.0, 0.0]]],
}
TORCH = """
x[0]; x[:, 1]; x[1, 2]; x[-1, 1:]; x[:, ::2]; x[..., None]; x[x > 0]; x[[1, 0]]; x > 0; x == 0.5; x <= y; 0.0 < x
x @ w; x.t() @ y.abs(); x @ y.T; x.abs() * 2 > 1; x.flip(0, 1); x ** 2; y ** 0.5; y ** x; x.T; cube.mT; (x == y).float(); (x == y).sum(); (x != y).any(1)
x.sum(0); x.sum(dim=1); x.mean(dim=0, keepdim=True); x.argmax(1); x.sum(1, keepdim=True); x.max(y); x.softmax(dim=1)
x.reshape(3, 2); x.view(3, -1); cube.permute(2, 0, 1); x.repeat(2, 2); x.unsqueeze(0).squeeze(0)
cube.flatten(1); cube.flatten(0, 1); x.tril(); x.clamp(min=0, max=0.5); x.mm(w); x.amax(0); x.amin(1); x.view_as(w)
x.float(); x.double(); x.half(); x.bfloat16(); y.long(); y.int(); y.short(); y.byte(); x.bool(); x.type_as(y)
x.to(torch.float16); x.type(torch.int64); x.cpu(); x.data; x.requires_grad_(); x.ravel(); x.clip(0, 0.5)
torch.zeros(2, 3); torch.ones((2, 3), dtype=torch.int64); torch.tensor([[1.0, 2.0]], requires_grad=True)
torch.arange(1, 7); torch.arange(1, 7, 2); torch.cat([x, y], dim=1); torch.stack((x, y)); torch.exp(x + y)
torch.where(x > 0, x, y); torch.matmul(x, w); torch.max(x, y); F.relu(x); F.log_softmax(x, dim=0)
"""
NUMPY = """
x[:, ::-1]; x[0, 2:0:-1]; (x == y).mean(); x.astype(np.float16); x.astype("int32"); x.copy(); x.transpose()
cube.transpose((2, 0, 1)); x.sum(axis=0, keepdims=True); cube.sum(axis=(0, 2)); x.swapaxes(0, 1)
np.array([[1, 2], [3, 4]]); np.identity(2); np.linspace(0, 1, 5); np.sum(x, axis=1); np.exp(np.sum(x))
np.concatenate([x, y]); np.dot(x, w); np.sort(x); np.std(x); np.std(x, axis=0); np.var(x); np.var(x, 1); np.size(x)
np.absolute(x); np.arccos(x); np.arcsin(x); np.arctan(x); np.arctan2(x, y); np.broadcast_to(x, (2, 2, 3)); np.pi
np.divide(x, y); np.multiply(x, y); np.subtract(x, y); np.power(y, 2); np.expand_dims(x, 1); np.moveaxis(cube, 0, 2)
np.tile(x, (2, 1))
"""
CASES = [
    (dialect, typed.strip())
    for dialect, text in [("torch", TORCH), ("numpy", NUMPY)]
    for typed in re.split("[;\n]", text.strip())
]
# Python has no such spelling, or its result is no array of fixed values. These only have to run.
OTHERS = {
    "Tensor::zeros(2, 3)": "Tensor::zeros([2, 3])",
    "zeros(2, 3)": "Tensor::zeros([2, 3])",
    "np.random.randn(2, 3)": "Tensor::randn([2, 3])",
    "np.random.seed(1)": "manual_seed(1)",
    "torch.no_grad()": "no_grad(|| { })",
    'np.load("x.npy")': 'Tensor::load("x.npy")?',
    "np.inf": "f64::INFINITY",
    "np.nan": "f64::NAN",
    "np.split(x, 2)": "x.chunk(2, 0)",
    "x.cuda()": "x.to(Device::best())",
    "x.tolist()": "x.to_vec::<f64>()",
    "x.len()": "x.size(0)",
    "x.size()": "x.shape()",
    "x.stride()": "x.strides()",
    "y.ln()": "y.log()",
    "x.max(0.0)": "x.maximum(0.0)",
    "let z = x.clone(); z[0] = 5;": "z.slice(s![0]).copy_(5)",
    "let z = x.clone(); z[z < 0] = 0;": "z.index_put_(s![&z.lt(0)], 0)",
    "let z = 2f64; z ** 0.5": "z.powf(0.5)",
    "fn f(z: &Tensor) -> Tensor { z.sum(0) }": "z.sum_dim(0)",
    ":timeit x.sum(0)": "x.sum_dim(0)",
}
PEER = """
import json, sys
import numpy as np, torch, torch.nn.functional as F
values, cases = json.load(sys.stdin)
def result(dialect, typed):
    make = torch.tensor if dialect == "torch" else np.array
    value = eval(typed, {**globals(), **{name: make(data) for name, data in values.items()}})
    value = value if torch.is_tensor(value) else torch.from_numpy(np.array(value))
    return [str(value.dtype), list(value.shape), value.detach().double().flatten().tolist()]
json.dump([result(*case) for case in cases], sys.stdout)
"""
SHOW = """
trait Shown { fn shown(self) -> Tensor; }
impl Shown for Tensor { fn shown(self) -> Tensor { self } }
impl Shown for f64 { fn shown(self) -> Tensor { Tensor::new(self) } }
impl Shown for usize { fn shown(self) -> Tensor { Tensor::new(self) } }
"""


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("hints")) as kernel:
        lets = [f"let {name} = Tensor::new({data}).to(DType::F32);" for name, data in VALUES.items()]
        kernel.run("".join(lets) + SHOW + 'x.save("x.npy")?;')
        yield kernel


@pytest.fixture(scope="module")
def expected():
    command = [os.environ["TORCH_PYTHON"], "-c", PEER]
    return dict(
        zip(CASES, json.loads(subprocess.check_output(command, input=json.dumps([VALUES, CASES]), text=True)))
    )


def hint(kernel, typed):
    traceback = kernel.execute(typed).traceback
    assert not re.search("remove the extra|similar name", traceback), traceback
    found = re.search(r"write `([^`]+)`", traceback)
    assert found, traceback
    return found[1]


@pytest.mark.parametrize(("dialect", "typed"), CASES)
def test_the_hint_computes_what_python_does(notebook, expected, dialect, typed):
    spelling = hint(notebook, typed)
    form = notebook.run(f"({spelling}).shown()").data["application/vnd.tensorbook.tensor+json"]
    [got], (dtype, shape, values) = form["tensors"], expected[dialect, typed]
    assert (got["shape"], got["values"]) == (shape, pytest.approx(values, rel=1e-5)), spelling
    if ".to(" in spelling:
        assert got["dtype"] == re.sub(r"torch\.|loat|nt|(?<=u)i", "", dtype), spelling


@pytest.mark.parametrize("typed", OTHERS)
def test_other_hints_run(notebook, typed):
    assert hint(notebook, typed) == OTHERS[typed]
    notebook.run(f"let z = {'2f64' if '2f64' in typed else 'x.clone()'}; let _ = {OTHERS[typed]};")


def test_every_row_is_tried():
    tried = set(re.findall(r"\w+", " ".join([TORCH, NUMPY, *OTHERS])))
    rows = re.findall(r'^    \("([\w ]+)", ', SPELLINGS.split("pub const DTYPES")[0], re.MULTILINE)
    assert len(rows) > 60 and [names for names in rows if tried.isdisjoint(names.split())] == []


def test_operators_of_libtorch_are_pointed_to(notebook):
    assert 'torch::call("sinc", (&x,))?' in notebook.execute("x.sinc()").traceback
    assert 'torch::call("linalg_lu", (&x,))?' in notebook.execute("torch.linalg.lu(x)").traceback
    names = re.findall(r"\w+", SPELLINGS.split("LIBTORCH: &str =")[1].split(";")[0])
    unknown = "filter(|name| torch::signatures(name).map_or(true, |found| found.is_empty()))"
    assert notebook.run(f"Vec::from_iter({json.dumps(names)}.into_iter().{unknown})").result == "[]"


@pytest.mark.parametrize(
    ("typed", "said", "unsaid"),
    [
        (
            "fn scaled() -> Tensor { &x * 2 }",
            "Give `scaled` a parameter `x`, or make it a closure",
            "similar",
        ),
        ("let rate = 2.0;\nfn f(v: f64) -> f64 { v * rate }", "a parameter `rate`", "similar"),
        ("if x.sum() > 0.0 {}", "x.sum().item::<f64>() > 0.0", ".gt("),
        ("x.sofmax(0)", "did you mean `softmax`", "torch::call"),
        ("x.sums_up()", "`:doc Tensor` lists", "similar"),
        ("x.narrow(0, 1)", "pub fn narrow(&self", "provide the argument"),
        ("[1, 2].iter().sum(0)", "remove the extra argument", "sum_dim"),
        ("vec![1].pusj(2)", "similar name", "Tensor"),
        ("struct P; P > P", "PartialOrd", ".gt("),
        ("missing + 1", "cannot find value", "help"),
    ],
)
def test_help_fits_the_error(notebook, typed, said, unsaid):
    traceback = notebook.execute(typed).traceback
    assert said in traceback and unsaid not in traceback, traceback
