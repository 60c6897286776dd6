"""Times cells as a front end feels them, beside evcxr_jupyter with ndarray in the same run.

. tests/bench/env.sh && python tests/bench/cell_latency.py
"""

import random
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from client import Kernel


@dataclass
class Notebook:
    """`#` in a cell stands for a number drawn afresh, so that no cache has seen the cell."""

    kernel: str
    setup: str
    cells: list[str]
    # What differs between the libraries in LAYER.
    words: dict[str, str]


OURS = Notebook(
    "tensorbook",
    "",
    [
        "let x = Tensor::full([48, 80], #f32);",
        "let gram = x.matmul(&x.t()) / #;",
        "let shifted = (&gram - #).exp();",
        "shifted.sum_dim(0) * #",
        "let top = &shifted.slice(s![..8, ..]) + #;\ntop.shape()",
        "&top * #",
    ],
    {"MATRIX": "Tensor", "FULL": "Tensor::full", "TIMES": "matmul"},
)
THEIRS = Notebook(
    "rust",
    ':dep ndarray = "0.17"\nuse ndarray::prelude::*;',
    [
        "let x = Array2::<f32>::from_elem((48, 80), #f32);",
        "let gram = x.dot(&x.t()) / #;",
        "let shifted = (&gram - #).exp();",
        "shifted.sum_axis(Axis(0)) * #",
        "let top = &shifted.slice(s![..8, ..]) + #;\ntop.shape()",
        "&top * #",
    ],
    {"MATRIX": "Array2<f32>", "FULL": "Array2::from_elem", "TIMES": "dot"},
)
PLAIN = [
    "let rate = #f64;",
    "rate.powi(3) + #",
    'let label = format!("{:.2}", rate * #);',
    "let steps: Vec<f64> = (1..50).map(|i| rate / i as f64 + #).collect();",
    'println!("{label}: {}", steps[7] - #);',
]
# A model is twenty of these, each around the one before it: 300 lines. `@` stands for its number.
LAYER = """#[derive(Debug)]
struct Layer@ {
    below: BELOW,
    weight: MATRIX,
    bias: MATRIX,
}
impl Layer@ {
    fn new(width: usize) -> Self {
        Self { below: BELOW::new(width), weight: FULL([width, width], 0.0@f32), bias: FULL([1, width], 0.@f32) }
    }
    fn forward(&self, x: &MATRIX) -> MATRIX {
        let hidden = self.below.forward(x).TIMES(&self.weight) + &self.bias;
        hidden.tanh() * 0.@ + x
    }
}
"""
INPUT_LAYER = """#[derive(Debug)]
struct Layer0;
impl Layer0 { fn new(_: usize) -> Self { Self } fn forward(&self, x: &MATRIX) -> MATRIX { x * 2.0 } }
"""
USE_REGEX = ':dep regex = "1"\nregex::Regex::new("a+").unwrap().is_match("baa")'
# As a person pauses to think.
PAUSE = 3


def drawn(cells: list[str]) -> list[str]:
    return [cell.replace("#", f"{random.uniform(1, 2):.7f}") for cell in cells]


def model(notebook: Notebook) -> str:
    layers = [LAYER.replace("@", str(n + 1)).replace("BELOW", f"Layer{n}") for n in range(20)]
    code = "".join([INPUT_LAYER, *layers, "let model = Layer20::new(80);"])
    for word, spelling in notebook.words.items():
        code = code.replace(word, spelling)
    return code


def measure(notebook: Notebook, folder: Path) -> dict[str, float]:
    cells, seconds = drawn(notebook.cells * 5), {}

    def typical(codes: list[str], pause: float = 0) -> float:
        times = []
        for code in codes:
            time.sleep(pause)
            times.append(kernel.run(code).seconds)
        return median(times)

    start = time.perf_counter()
    with Kernel(folder, notebook.kernel) as kernel:
        typical([notebook.setup, cells[0]])
        seconds["start to first tensor"] = time.perf_counter() - start
        seconds["new tensor cell"] = typical(cells[1:])
        seconds["new tensor cell after a pause"] = typical(drawn(notebook.cells), PAUSE)
        seconds["new plain Rust cell"] = typical(drawn(PLAIN * 3))
        seconds["same cell again"] = typical(cells[-1:] * 9)
        for group in range(0, 150, 5):
            kernel.run("".join(f'let name{n} = String::from("{n}");' for n in range(group, group + 5)))
        seconds["new cell after 150 variables"] = typical(drawn(notebook.cells))

    start = time.perf_counter()
    with Kernel(folder, notebook.kernel) as kernel:
        typical([notebook.setup, *cells])
        seconds["restart and run 30 cells"] = time.perf_counter() - start
        seconds["define a 300-line model"] = typical([model(notebook)])
        seconds["new cell that runs the model"] = typical(drawn(["model.forward(&x).sum() * #"] * 7))
        seconds[":dep regex, and use it"] = typical([USE_REGEX])
    with Kernel(folder, notebook.kernel) as kernel:
        seconds["the same after a restart"] = typical([USE_REGEX])
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = measure(OURS, Path(folder)), measure(THEIRS, Path(folder))
    print(f"{'':32}{'Tensorbook':>12}{'evcxr':>12}")
    for name, took in ours.items():
        print(f"{name:32}{took * 1e3:9.1f} ms{theirs[name] * 1e3:9.0f} ms{theirs[name] / took:7.1f}x")


if __name__ == "__main__":
    main()
