"""Runs 2,000 distinct cells in one kernel, and reports how latency, memory and disk grow. Then times completion.

. tests/bench/env.sh && python tests/bench/cell_soak.py
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from client import Kernel

CELLS = 2000
# Each round adds two variables and two definitions that stay.
ROUND = [
    "let t# = Tensor::ones([4, 4]) * #.5;",
    "fn scale#(t: &Tensor) -> Tensor { t * #.25 }\nscale#(&t#).sum()",
    "#[derive(Debug)] struct Row@(u32);\nlet row@ = Row@(@);",
    "row#.0 + #",
]


def cell(number: int) -> str:
    template = ROUND[number % len(ROUND)]
    return template.replace("@" if "@" in template else "#", str(number // len(ROUND)))


def memory(kernel: Kernel) -> float:
    time.sleep(2)
    return sum(process.memory_info().rss for process in kernel.processes()) / 1e6


def soak(folder: Path) -> None:
    with Kernel(folder, env={**os.environ, "TENSORBOOK_CACHE_DIR": str(folder / "cache")}) as kernel:
        first = median(kernel.run(cell(number)).seconds for number in range(100))
        early = memory(kernel)
        last = median([kernel.run(cell(number)).seconds for number in range(100, CELLS)][-100:])
        disk = sum(file.stat().st_blocks * 512 for file in (folder / "cache").rglob("*")) / 1e6
        print(f"median cell: {first * 1e3:.1f} ms in the first hundred, {last * 1e3:.1f} ms in the last")
        print(
            f"idle kernel and worker: {early:.0f} MB after 100 cells, {memory(kernel):.0f} MB after {CELLS}"
        )
        print(f"cache: {disk:.0f} MB")


def completion(folder: Path) -> None:
    with Kernel(folder) as kernel:
        kernel.run("let x = Tensor::ones([2]); let words = vec![String::new()];")

        def complete(code: str) -> float:
            start = time.perf_counter()
            assert kernel.collect(kernel.client.complete(code)).reply["matches"], code
            return time.perf_counter() - start

        first = complete("x.res")
        warm = [complete(code) for code in ["x.t().su", "Tensor::ra", "let y = wor"] * 5]
        print(f"completion from the index: {first * 1e3:.0f} ms at first, then {median(warm) * 1e3:.0f} ms")
        start = kernel.run(":doc Vec").seconds
        warm = [complete(code) for code in ["words.it", "std::collections::Ha", "words[0].to_"] * 3]
        print(f"completion by evcxr: {start:.1f} s to start, then {median(warm) * 1e3:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        soak(Path(temporary))
        completion(Path(temporary))
