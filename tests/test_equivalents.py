"""The table in docs/equivalents.md is right, and has the whole array API standard."""

import inspect
import json
import os
import re
import subprocess
from pathlib import Path

import array_api_strict as standard

PAGE = (Path(__file__).parents[1] / "docs/equivalents.md").read_text()
ROWS = [
    [cell.strip(" `").replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
    for line in PAGE.splitlines()
    if line.startswith("| `")
]
AS_TENSORS = """
trait Results { fn tensors(self) -> Vec<Tensor>; }
macro_rules! results {
    ($($type:ty => $convert:expr;)*) => {$(
        impl Results for $type { fn tensors(self) -> Vec<Tensor> { ($convert as fn($type) -> Vec<Tensor>)(self) } }
    )*};
}
results! {
    Tensor => |a| vec![a];
    Vec<Tensor> => |all| all;
    (Tensor, Tensor) => |(a, b)| vec![a, b];
    (Tensor, Tensor, Tensor) => |(a, b, c)| vec![a, b, c];
    (Tensor, Tensor, Tensor, Tensor) => |(a, b, c, d)| vec![a, b, c, d];
    tensorbook::Shape => |shape| vec![Tensor::new(shape.to_vec())];
    bool => |value| vec![Tensor::new(value)];
    i64 => |value| vec![Tensor::new(value)];
    f64 => |value| vec![Tensor::new(value)];
}
fn keep(all: &mut NamedTensors, row: usize, results: Vec<Tensor>) {
    for (at, result) in results.iter().enumerate() { all.insert(&format!("{row}.{at}"), result); }
}
let mut all = NamedTensors::default();
"""


def test_every_row_agrees_in_all_three_libraries(kernel):
    [inputs] = re.findall(r"```rust\n(.*?)```", PAGE, re.DOTALL)
    kernel.run(inputs + AS_TENSORS)
    lines = [f'all.insert("{name}", &{name});' for name in re.findall(r"let (\w+)", inputs)]
    lines += [f"keep(&mut all, {number}, ({row[2]}).tensors());" for number, row in enumerate(ROWS)]
    kernel.run("\n".join(lines) + '\nall.save("results.npz")?;')
    script, results = Path(__file__).with_name("equivalents.py"), kernel.folder / "results.npz"
    command = [os.environ["TORCH_PYTHON"], script, results, json.dumps(ROWS)]
    assert subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout == ""


def test_every_function_of_the_standard_has_a_row():
    assert standard.__array_api_version__ == "2025.12"
    listed = set(re.findall(r"np\.([\w.]+)\(", " ".join(row[0] for row in ROWS)))
    for prefix, module in [("", standard), ("linalg.", standard.linalg), ("fft.", standard.fft)]:
        names = {name for name in module.__all__ if inspect.isfunction(getattr(module, name))}
        wanted = {name for name in names if not name.startswith("_") and "array_api_strict" not in name}
        assert len(wanted) >= 14
        assert {name for name in wanted if not {name, prefix + name} & listed} == set()
