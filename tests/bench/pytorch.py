"""Times `torch::call` beside the same call from Python, and the guide's model beside Transformers on PyTorch.

Each figure is the best of several runs. An argument, `calls` or `model`, picks one half.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parent.parent), str(Path(__file__).parent.parent / "interop")]

from client import Kernel
from real_model import reference, run_guide

# The operator, its arguments in Rust, and the call in Python, where `torch.ops` is the form that goes by name.
CALLS = [
    ("neg", "&x", "torch.neg(x)"),
    ("add", "(&x, &x)", "torch.add(x, x)"),
    ("add", "(&x, &x)", "torch.ops.aten.add(x, x)"),
    ("mul", "(&x, 2.0)", "torch.mul(x, 2.0)"),
    ("mul_", "(&x, 1.0)", "x.mul_(1.0)"),
    ("sum", '(&x, 1, ("keepdim", true))', "torch.sum(x, 1, keepdim=True)"),
    ("transpose", "(&x, 0, 1)", "x.transpose(0, 1)"),
    ("cat", "([&x, &x, &x], 0)", "torch.cat([x, x, x], 0)"),
    ("mm", "(&x, &x)", "torch.mm(x, x)"),
    ("neg", "&x.t()", "torch.neg(x.t())"),
    ("linalg_svd", "&x", "torch.linalg.svd(x)"),
    ("mm", "(&large, &large)", "torch.mm(large, large)"),
]
BATCHES = [[1, 12], [1, 128], [8, 32], [32, 64], [1, 512]]

BEST = """
fn best(repeats: usize, number: u32, run: &dyn Fn()) -> f64 {
    let once = |_| {
        let start = std::time::Instant::now();
        (0..number).for_each(|_| run());
        start.elapsed().as_secs_f64() / f64::from(number)
    };
    (0..repeats).map(once).fold(f64::INFINITY, f64::min)
}
"""

PYTHON_CALLS = """
import json, sys, timeit, torch
x, large = torch.rand(4, 4), torch.rand(512, 512)
best = lambda code, number: min(timeit.repeat(code, globals=globals(), repeat=50, number=number)) / number
print(json.dumps([best(*call) for call in json.loads(sys.argv[1])]))
"""


def report(label: str, ours: float, theirs: float) -> None:
    print(
        f"{label:34} {ours * 1e6:11.2f} µs   PyTorch {theirs * 1e6:11.2f} µs   {theirs / ours:5.2f}x as fast"
    )


def calls(kernel: Kernel) -> None:
    kernel.run("let (x, large) = (Tensor::rand([4, 4]), Tensor::rand([512, 512]));")
    counted = [(python, 3 if "large" in python else 1000) for _, _, python in CALLS]
    command = [os.environ["TORCH_PYTHON"], "-c", PYTHON_CALLS, json.dumps(counted)]
    for (name, arguments, python), (_, number), theirs in zip(
        CALLS, counted, json.loads(subprocess.check_output(command)), strict=True
    ):
        code = f'best(50, {number}, &|| _ = torch::call("{name}", {arguments}).unwrap()[0].numel())'
        report(python, float(kernel.run(code).result or "nan"), theirs)


def model(kernel: Kernel) -> None:
    run_guide(kernel)
    for (rows, length), theirs in zip(BATCHES, reference("seconds", BATCHES), strict=True):
        kernel.run(f"let tokens = Tensor::randint(1000, 30000, [{rows}, {length}]);")
        code = f"best({8 + 4000 // (rows * length)}, 1, &|| drop(encode(&weights, &tokens)))"
        report(f"{rows} x {length} tokens", float(kernel.run(code).result or "nan"), theirs)


if __name__ == "__main__":
    for half in (calls, model):
        if half.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with Kernel(Path.cwd()) as kernel:
                kernel.run(BEST)
                half(kernel)
