"""Times numeric loops in a cell, beside the same code under `cargo run --release` with overflow checks.

. tests/bench/env.sh && python tests/bench/cell_loops.py
"""

import subprocess
import tempfile
from pathlib import Path

from client import Kernel

# The set-up, which is a cell of its own, and the work, which leaves `out`.
LOOPS = {
    "float sum": ("let n = 200_000_000u64;", "let mut out = 0.0; for i in 1..n { out += 1.0 / i as f64; }"),
    "vectorised hash": (
        "let n = 800_000_000u32;",
        "let mut out = 0u32; for i in 0..n { out ^= i.wrapping_mul(i).rotate_left(5); }",
    ),
    "axpy": (
        "let x = vec![1.5f32; 4096]; let mut y = vec![0f32; 4096];",
        "for _ in 0..400_000 { for i in 0..x.len() { y[i] += 0.5 * x[i]; } } let out = y[9];",
    ),
    "map with a call": (
        "fn relu(v: f32) -> f32 { v.max(0.0) } let x = vec![1.5f32; 4096]; let mut y = vec![0f32; 4096];",
        "for _ in 0..300_000 { for i in 0..x.len() { y[i] += relu(x[i]); } } let out = y[9];",
    ),
    "matrix product": (
        "let n = 500; let a = vec![1.5f64; n * n]; let mut c = vec![0f64; n * n];",
        (
            "for i in 0..n { for k in 0..n { for j in 0..n { c[i * n + j] += a[i * n + k] * a[k * n + j]; } } }"
            "let out = c[7];"
        ),
    ),
    "collatz": (
        "let n = 1_000_000u64;",
        (
            "let mut out = 0u64; for mut v in 1..n { while v != 1 {"
            "v = if v % 2 == 0 { v / 2 } else { 3 * v + 1 }; out += 1; } }"
        ),
    ),
    "sieve": (
        "let mut prime = vec![true; 30_000_000];",
        (
            "for i in 2..5478 { if prime[i] { let mut j = i * i; while j < prime.len() { prime[j] = false; j += i; } } }"
            "let out = prime.iter().filter(|p| **p).count();"
        ),
    ),
    "recursion": (
        "fn fib(n: u32) -> u64 { if n < 2 { n.into() } else { fib(n - 1) + fib(n - 2) } } let n = 40u32;",
        "let out = fib(n);",
    ),
    "sort": (
        "let mut v: Vec<u64> = (0..5_000_000u64).map(|i| i.wrapping_mul(0x9e3779b97f4a7c15)).collect();",
        "v.sort(); let out = v[3];",
    ),
}
RUNS = 5


def timed(work: str) -> str:
    report = 'std::hint::black_box(out); println!("{}", start.elapsed().as_secs_f64());'
    return f"let start = std::time::Instant::now(); {work} {report}"


def under_cargo(folder: Path, setup: str, work: str) -> float:
    manifest = '[package]\nname = "peer"\nedition = "2024"\n[profile.release]\noverflow-checks = true\n'
    (folder / "Cargo.toml").write_text(manifest)
    (folder / "src").mkdir(exist_ok=True)
    (folder / "src/main.rs").write_text(f"fn main() {{ {setup} {timed(work)} }}")
    command = ["cargo", "run", "--release", "--quiet"]
    return min(float(subprocess.check_output(command, cwd=folder)) for _ in range(RUNS))


def in_cell(kernel: Kernel, setup: str, work: str) -> float:
    def once() -> float:
        kernel.run(setup)
        return float(kernel.run(timed(work)).stream("stdout"))

    return min(once() for _ in range(RUNS))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Kernel(Path(folder)) as kernel:
        for name, (setup, work) in LOOPS.items():
            ours, theirs = in_cell(kernel, setup, work), under_cargo(Path(folder), setup, work)
            print(
                f"{name:18}{ours * 1e3:7.0f} ms in a cell{theirs * 1e3:7.0f} ms under cargo{ours / theirs:6.2f}x"
            )


if __name__ == "__main__":
    main()
