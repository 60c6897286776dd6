"""Times `tensorbook test` on a 30-cell notebook, beside nbval on its ndarray twin under evcxr.

. tests/bench/env.sh && python tests/bench/notebook_check.py

Each notebook is run once first, which saves its outputs and warms our cache.
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat

# Pairs of cells that do the same, in which K stands for a number that differs from cell to cell.
TWINS = [
    ("let a = Tensor::ones([64, 64]) * K;", "let a = Array2::<f32>::ones((64, 64)) * K;"),
    ("let b = (a.t() - K).tanh();", "let b = (&a.t() - K).mapv(f32::tanh);"),
    ("let c = a.matmul(&b) / K;\nc.shape()", "let c = a.dot(&b) / K;\nc.shape()"),
    ("c.slice(s![..4, ..;16]) + K", "&c.slice(s![..4, ..;16]) + K"),
    ('println!("{}", c.sum().item::<f32>() * K);', 'println!("{}", c.sum() * K);'),
    ("&c * K", "&c * K"),
]
NDARRAY = ':dep ndarray = "0.17"\nuse ndarray::prelude::*;\n'


def write_notebook(path: Path, kernel: str, template: list[str], setup: str = "") -> Path:
    v4: Any = nbformat.v4
    sources = [source.replace("K", f"1.{index:02}1") for index, source in enumerate(template * 5)]
    cells = [v4.new_code_cell(source) for source in [setup + sources[0], *sources[1:]]]
    path.write_text(
        v4.writes(
            v4.new_notebook(cells=cells, metadata={"kernelspec": {"name": kernel, "display_name": kernel}})
        )
    )
    seconds("tensorbook", "test", "--update", path)
    return path


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, check=False, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def main(folder: Path) -> None:
    ours = write_notebook(folder / "ours.ipynb", "tensorbook", [pair[0] for pair in TWINS])
    twin = write_notebook(folder / "twin.ipynb", "rust", [pair[1] for pair in TWINS], NDARRAY)
    runner = statistics.median(seconds("tensorbook", "test", ours) for _ in range(5))
    nbval = seconds(sys.executable, "-m", "pytest", "--nbval", twin)
    print(f"tensorbook test {runner:.3f} s, nbval on evcxr {nbval:.1f} s: {nbval / runner:.0f}x")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary))
